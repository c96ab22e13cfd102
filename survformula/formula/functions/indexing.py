"""``x[i]``, ``X[i, j]``, ``d$x`` and ``d[["x"]]``. Positions count from 1, as in R."""

import numpy as np
import pandas as pd

from survformula.arrays import Ints
from survformula.errors import suggestion
from survformula.formula.columns import read_object
from survformula.formula.context import Context, with_carets
from survformula.formula.functions.registry import FUNCTIONS, concatenate
from survformula.formula.nodes import Call, Empty, Name, Node
from survformula.formula.values import Coded, Factor, Logical, Matrix, Value, strings, take


def _positions(context: Context, node: Node, size: int, names: tuple[str, ...] = ()) -> Ints:
    """Positions from 0, with -1 where the index is missing."""
    if isinstance(node, Empty):
        return np.arange(size)
    index = context.value(node)
    if isinstance(index, Factor) and not names:
        index = context.frozen(node, index).spread(range(1, len(index.levels) + 1))
    if isinstance(index, Coded):
        for name in strings(index):
            if name not in names:
                raise node.error(f"There is no column {name} to pick.", suggestion(name, names))
        return np.array([names.index(name) for name in strings(index)], dtype=np.intp)
    x = np.trunc(index if isinstance(index, np.ndarray) else index.values).ravel()
    if isinstance(index, Logical):
        if len(x) != size:
            raise context.length_error(node, f"{node.label} has {len(x):,} values, but {size:,} are needed.")
        return np.where(np.isnan(x), -1, np.arange(size))[x != 0]
    if len(x) and (x < 0).all():
        return np.flatnonzero(~np.isin(np.arange(size), -x - 1))
    if ((x < 1) | (x > size)).any():
        raise node.error(f"{node.label} must lie between 1 and {size:,}.", "Positions count from 1, as in R.")
    return np.nan_to_num(x - 1, nan=-1).astype(np.intp)


def _entries(value: Value, positions: Ints) -> Value:
    padded = take(concatenate([value, Logical(np.full(1, np.nan))]), positions)
    if isinstance(value, Factor) and isinstance(padded, Coded):
        return Factor(padded.recoded(value.levels), value.levels, value.ordered)
    return padded


def _holder(context: Context, node: Node) -> pd.DataFrame | dict[str, object] | None:
    """The caller's frame or dict that a node names."""
    if isinstance(node, Name) and node.name not in context.table and node.name in context.scope:
        held = context.scope[node.name]
        return held if isinstance(held, pd.DataFrame | dict) else None
    return None


def _member(context: Context, call: Call, name: str) -> Value:
    node = call.args[0].value
    holder = _holder(context, node)
    if holder is None:
        context.value(node)
        raise node.error(f"{node.label} is not a data frame or a dict.", "Name the column alone.")
    if name not in holder:
        raise call.error(f"{node.label} has no column {name}.", suggestion(name, map(str, holder)))
    if not context.learning and name in context.table and isinstance(holder, pd.DataFrame):
        # R would take the fit's own rows here, whatever the new data holds.
        return context.value(Name(name, source=call.source, start=call.start, end=call.end))
    return with_carets(call, read_object, holder[name], call.label)


def _dollar(context: Context, call: Call) -> Value:
    return _member(context, call, call.args[1].value.variables[0])


def _index(context: Context, call: Call) -> Value:
    if any(name for name, _ in call.args) or len(call.args) not in (2, 3):
        raise call.error("An index takes one or two unnamed parts.", "Write x[i] or X[, j].")
    target, *indices = (node for _, node in call.args)
    whole_columns = len(indices) == 1 or isinstance(indices[0], Empty)
    if whole_columns and _holder(context, target) is not None and not isinstance(indices[-1], Empty):
        name = context.constant(indices[-1])
        if isinstance(name, str):
            return _member(context, call, name)
    value = context.value(target)
    if len(indices) == 1:
        size = value.values.size if isinstance(value, Matrix) else len(value)
        return _entries(value, _positions(context, indices[0], size))
    if not isinstance(value, Matrix):
        raise call.error(f"{target.label} is not a matrix.", "Give it one index.")
    rows = _positions(context, indices[0], len(value))
    columns = _positions(context, indices[1], len(value.names), value.names)
    if (rows < 0).any() or (columns < 0).any():
        raise call.error("The index of a matrix cannot be missing.")
    picked = value.values[np.ix_(rows, columns)]
    if len(columns) == 1 or (len(rows) == 1 and not whole_columns):
        return picked.ravel()
    if value.names == Matrix.numbered(value.values).names:
        return Matrix.numbered(picked)
    return Matrix(picked, tuple(value.names[column] for column in columns))


FUNCTIONS.update({"$": _dollar, "[": _index, "[[": _index})
