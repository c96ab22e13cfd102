"""Variables on the rows of one table, and what a fit remembers about them.

Whatever depends on the data as a whole (levels, knots, a mean) passes through ``remember``: it is learned
on the fit's table and read back on every other, so one new row gets the columns it would have had in the fit.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.errors import DataError, SurvFormulaError, suggestion
from survformula.formula.columns import read_object
from survformula.formula.labels import listing, name_label, quoted
from survformula.formula.misread import check_spellings, check_text_covariate, refuse_numbers_as_text
from survformula.formula.nodes import Name, Node
from survformula.formula.options import OptionReader, as_floats
from survformula.formula.scope import Scope
from survformula.formula.table import Table
from survformula.formula.values import (
    Coded,
    Factor,
    Logical,
    Matrix,
    Text,
    Value,
    as_coded,
    as_factor,
    kind_of,
    parse_number,
    respelt,
    take,
)

T = TypeVar("T")

_CONSTANTS = {"T": True, "F": False, "True": True, "False": False, "pi": np.pi}


class Context(OptionReader):
    """A table, the caller's scope behind it, and the memory of a fit."""

    def __init__(self, table: Table, scope: Scope, memory: dict[str, Any] | None = None) -> None:
        self.table = table
        self.scope = scope
        self.memory: dict[str, Any] = {} if memory is None else memory
        self.learning = True
        self.bound: dict[str, Value] = {}  # the parameters of an inline function
        self._covariates: dict[str, Floats | Factor | Matrix] = {}

    def remember(self, what: str, node: Node, learn: Callable[[], T]) -> T:
        """What the fit learned about a node, learning it now if need be."""
        key = f"{what}: {node.label}"
        if key in self.memory:
            return self.memory[key]
        learned = learn()
        if self.learning:
            self.memory[key] = learned
        return learned

    def look_up(self, node: Name) -> Value:
        """A variable: a parameter, a column, one of the caller's, or a constant such as ``pi``."""
        name = node.name
        if name in self.bound:
            return self.bound[name]
        if name in self.table:
            return self._as_fitted(node, with_carets(node, self.table.column, name))
        if f"column: {node.label}" in self.memory:
            raise self.absent(node, name)
        if name in self.scope:
            return with_carets(node, read_object, self.scope[name], name)
        if name in _CONSTANTS:
            return read_object(_CONSTANTS[name], name)
        hint = suggestion(name, map(name_label, self.table.names))
        raise node.error(
            f"{node.label} is neither a column of the data nor a variable of the caller.",
            hint or (f"The columns are {listing(self.table.names, 20)}." if self.table.names else ""),
        )

    def absent(self, node: Node, name: str) -> SurvFormulaError:
        """The error for new data that lacks one of the fit's columns."""
        return node.error(f"The new data has no column {name}, which the model uses.", "Add it.", DataError)

    def _as_fitted(self, node: Name, value: Value) -> Value:
        """A column, converted to the kind that it had in the fit."""
        known = (value.levels, value.ordered) if isinstance(value, Factor) else ((), False)
        found = (kind_of(value), *known)
        kind, levels, ordered = self.remember("column", node, lambda: found)
        if (kind, levels, ordered) == found:
            return value
        if not isinstance(value, Matrix) and kind != "a matrix":
            coded = as_coded(value).without_unused()
            if kind == "text":
                return coded if isinstance(coded, Text) else respelt(coded, self._fitted_levels(node))
            if kind == "a factor":
                text = respelt(coded, levels)
                extended = tuple(dict.fromkeys(levels + text.levels))
                return Factor(text.recoded(extended), extended, ordered)
            numbers = [parse_number(label) for label in respelt(coded, ("0", "1")).levels]
            if kind == "numeric" and not np.isnan(numbers).any():
                return coded.spread(numbers)
            if kind == "logical" and set(numbers) <= {0, 1}:
                return Logical(coded.spread(numbers))
        message = f"{node.label} was {kind} in the fit, but is {kind_of(value)} in the new data."
        raise node.error(message, "Give it as it was given in the fit.", DataError)

    def _fitted_levels(self, node: Node) -> tuple[str, ...]:
        return self.memory.get(f"levels: {node.label}", ((), False))[0]

    def is_whole(self, node: Node) -> bool:
        """Whether this is an integer column, which R labels 100000 where a double is 1e+05."""
        return isinstance(node, Name) and node.name in self.table and self.table.dtype(node.name).kind in "iu"

    def frozen(self, node: Node, value: Value, what: str = "levels") -> Factor:
        """The value of a node as a factor with the levels that it had in the fit."""
        factor = as_factor(value, isinstance(value, np.ndarray) and self.is_whole(node))
        levels, ordered = self.remember(what, node, lambda: (factor.levels, factor.ordered))
        if levels == factor.levels:
            return Factor(factor.codes, levels, ordered)
        text = respelt(value if isinstance(value, Text) else factor, levels)
        return Factor(self.codes_among(node, text, levels), levels, ordered)

    def codes_among(self, node: Node, value: Coded, levels: Sequence[str]) -> Ints:
        """Codes into the fit's levels; any other level that occurs is an error."""
        known = set(levels)
        unseen = [quoted(level) for level in value.without_unused().levels if level not in known]
        if unseen:
            raise node.error(
                f"{node.label} has the level {listing(unseen)}, which the fit did not see.",
                f"Its levels are {listing([quoted(level) for level in levels])}.",
                DataError,
            )
        return value.recoded(levels)

    def per_row(self, node: Node) -> Value:
        """A value with one entry a row; a single one is repeated."""
        if self.bound and not self.table.n:
            raise node.error("An inline function can only use functions that work entry by entry.")
        value, n = self.value(node), self.table.n
        if isinstance(value, np.ndarray) and value.ndim != 1:
            raise node.error(f"{node.label} has {value.ndim} dimensions.", "Give a vector or a matrix.")
        if len(value) == n:
            return value
        if len(value) == 1 and not isinstance(value, Matrix):
            return take(value, np.zeros(n, dtype=np.intp))
        raise self.length_error(node, f"{node.label} has {len(value):,} values, but the data has {n:,} rows.")

    def length_error(self, node: Node, message: str) -> SurvFormulaError:
        """The error for a wrong length; it asks for a column if a vector of the caller's is to blame."""
        for name in node.variables:
            outside = name not in self.table and name not in self.bound and name in self.scope
            if outside and isinstance(self.scope[name], list | np.ndarray | pd.Series | pd.DataFrame):
                where = "data" if self.learning else "new data"
                remedy = f"{name} comes from outside the data. Give the {where} a column called {name}."
                return node.error(message, remedy, DataError)
        return node.error(message, "Give one value, or one a row. To test for several values, use %in%.")

    def vector(self, node: Node) -> Value:
        """One entry a row, of any kind but a matrix of several columns."""
        value = self.per_row(node)
        if not isinstance(value, Matrix):
            return value
        if len(value.names) != 1:
            message = f"{node.label} has {len(value.names)} columns, but one variable is needed here."
            raise node.error(message, "Pick a column, as in X[, 1].")
        return value.values[:, 0]

    def numeric(self, node: Node) -> Floats:
        """One number a row; logicals count as 0 and 1."""
        value = self.vector(node)
        if isinstance(value, Text):
            refuse_numbers_as_text(node, value.levels)
        return as_floats(value, node)

    def factor(self, node: Node) -> Factor:
        """Any vector as a factor with the fit's levels."""
        value = self.vector(node)
        if isinstance(value, Text) and f"levels: {node.label}" not in self.memory:
            check_spellings(node, value.levels)
        return self.frozen(node, value)

    def covariate(self, node: Node) -> Floats | Factor | Matrix:
        """A variable as the design takes it: numbers, a factor (from logicals and text too) or a matrix."""
        if node.label not in self._covariates:
            self._covariates[node.label] = self._as_covariate(node)
        return self._covariates[node.label]

    def _as_covariate(self, node: Node) -> Floats | Factor | Matrix:
        value = self.per_row(node)
        width = len(value.names) if isinstance(value, Matrix) else 1
        self._check_width(node, width)
        if isinstance(value, Matrix):
            return Matrix(
                value.values, self.remember("names", node, lambda: value.names if width != 1 else ("",))
            )
        if not self.remember("is categorical", node, lambda: not isinstance(value, np.ndarray)):
            return as_floats(value, node)
        if isinstance(value, Text) and self.learning and f"levels: {node.label}" not in self.memory:
            check_text_covariate(node, value.levels)
        return self.frozen(node, as_coded(value) if isinstance(value, Logical) else value)

    def matrix(self, nodes: Iterable[Node]) -> Matrix:
        """Vectors and matrix variables side by side; unnamed columns of ``X`` are ``X1``, ``X2``, ..."""
        blocks: list[Floats] = []
        names: list[str] = []
        for node in nodes:
            value = self.per_row(node)
            if not isinstance(value, Matrix):
                value = Matrix(self.numeric(node)[:, None], ("",))
            self._check_width(node, len(value.names))
            unnamed = value.names in (("",), Matrix.numbered(value.values).names)
            names += [node.label + name for name in value.names] if unnamed else value.names
            blocks.append(value.values)
        values = blocks[0] if len(blocks) == 1 else np.hstack([np.empty((self.table.n, 0)), *blocks])
        return Matrix(values, tuple(names))

    def _check_width(self, node: Node, width: int) -> None:
        fitted = self.remember("width", node, lambda: width)
        if width != fitted:
            message = f"{node.label} has {width:,} columns in the new data, but had {fitted:,} in the fit."
            raise node.error(message, "Give it on the same grid.", DataError)


def with_carets(node: Node, function: Callable[..., T], *args: Any, **keywords: Any) -> T:
    """Call code that knows no formula, and point any error of ours at a node."""
    try:
        return function(*args, **keywords)
    except SurvFormulaError as error:
        raise node.error(str(error), kind=type(error)) from None
