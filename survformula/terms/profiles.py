"""A term's columns along its variables, for terms that have no axis of their own."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from survformula.arrays import Floats
from survformula.engine.blocks import Block, RowFactor
from survformula.errors import ArgumentError
from survformula.formula.table import Table
from survformula.formula.values import Coded, Logical, Matrix, as_factor, take
from survformula.terms.axes import by_axis, crossing
from survformula.terms.base import Columns, Profile, Rows, Term

_FEW_VALUES = 10
_POINTS = {1: 100, 2: 30}  # along each continuous axis, by how many there are


class Components(NamedTuple):
    """Curves on a grid, by their labels."""

    grid: Floats
    curves: dict[str, Floats]


@runtime_checkable
class HasComponents(Protocol):
    """A term whose columns are scores on curves that it learned."""

    def components(self) -> Components: ...


def fitted_values(fitted: Rows, name: str) -> Any:
    table = fitted.evaluator.table
    return take(table.column(name), fitted.positions) if name in table else None


def _default_axes(names: Sequence[str], fitted: Rows) -> dict[str, Any]:
    """Every level or distinct value where they are few, else an even grid over the range fitted."""
    axes: dict[str, Any] = {}
    for name in names:
        value = take(fitted.evaluator.table.column(name), fitted.positions)
        if isinstance(value, Coded):
            axes[name] = list(as_factor(value, False).without_unused().levels)
        elif isinstance(value, Logical):
            axes[name] = [False, True]
        else:
            axes[name] = np.unique(value.values if isinstance(value, Matrix) else value)
    continuous = [
        name for name, axis in axes.items() if isinstance(axis, np.ndarray) and len(axis) > _FEW_VALUES
    ]
    for name in continuous:
        axes[name] = np.linspace(
            np.nanmin(axes[name]), np.nanmax(axes[name]), _POINTS.get(len(continuous), 10)
        )
    return axes


def _points(at: Any, names: list[str], held: Mapping[str, float], fitted: Rows) -> pd.DataFrame:
    if isinstance(at, pd.DataFrame):
        return at.reset_index(drop=True)
    given = {name: np.ravel(values) for name, values in by_axis(at, "at", [*names, *held]).items()}
    axes = _default_axes([name for name in names if name not in given], fitted) | given
    axes = {name: np.asarray(axes[name]) for name in (*names, *held) if name in axes}
    places = crossing(*map(len, axes.values()))
    return pd.DataFrame({name: axes[name][place] for name, place in zip(axes, places, strict=True)})


def profile_of(
    parts: Sequence[Term], fitted: Rows, at: Any, ref: Any, columns: Callable[[Rows], Columns] | None = None
) -> Profile:
    """The profile of a term, or of the interaction of several `parts` whose `columns` are given."""
    if len(parts) == 1 and (own := parts[0].profile(fitted.data, at, ref)) is not None:
        return own
    columns = columns or parts[0].columns
    held = {name: value for part in parts for name, value in part.held().items()}
    used = (name for part in parts for name in part.all_variables)
    names = [name for name in dict.fromkeys(used) if name in fitted.evaluator.table and name not in held]
    if not names and not isinstance(at, pd.DataFrame):
        raise ArgumentError(
            f"{parts[0].label} uses no column of the data. Give at= as a frame of its variables."
        )
    points = _points(at, names, held, fitted)

    def block_at(frame: pd.DataFrame) -> Block:
        absent = {name: value for name, value in held.items() if name not in frame}
        data = fitted.data.replaced([Table(frame.assign(**absent))])
        if any(mask is not None and mask.any() for part in parts for mask in part.missing(data)):
            raise ArgumentError(
                f"{parts[0].label} is not defined at some values of at= or ref=. Change them."
            )
        return columns(Rows(data)).block

    block = block_at(points)
    if ref is not None:
        given = by_axis(ref.to_dict() if isinstance(ref, pd.Series) else ref, "ref", [*names, *held])
        if any(np.size(value) != 1 for value in given.values()):
            raise ArgumentError("ref= must hold one value for each variable that it names.")
        block = block.less(
            block_at(points.assign(**{name: np.ravel(value)[0] for name, value in given.items()}))
        )
    elif len(parts) == 1 and parts[0].needs_reference:
        whole = columns(fitted).block
        if isinstance(whole, RowFactor):
            block = block.minus(whole.centre())
    return Profile({name: points[name].to_numpy() for name in points}, block)
