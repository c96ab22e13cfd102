"""A term's columns at the points where its effect is wanted.

Some terms have an axis of their own, such as a factor's levels or the grid of some curves. The others
are evaluated on a small table of their variables, as new data would be.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from survformula.arrays import Floats
from survformula.engine.blocks import Block, Fixed, RowFactor, TimeBasis, interact
from survformula.errors import ArgumentError
from survformula.formula.columns import read_object
from survformula.formula.table import Table
from survformula.formula.values import Coded, Logical, Matrix, Value, as_factor, take
from survformula.terms.axes import by_axis, crossing
from survformula.terms.base import Columns, Hypothesis, Profile, Rows, Term

_FEW_VALUES = 10
_POINTS = {1: 100, 2: 30}  # along each continuous axis, by how many there are
_MOST_AXES = 4


class Components(NamedTuple):
    """Curves on a grid, by their labels."""

    grid: Floats
    curves: dict[str, Floats]


@runtime_checkable
class HasComponents(Protocol):
    """A term whose columns are scores on curves that it learned."""

    def components(self) -> Components: ...


def point_count(profile: Profile) -> int:
    return next(map(len, profile.axes.values()), 1)


def cross_profiles(outer: Profile, inner: Profile, inner_columns_first: bool = False) -> Profile:
    """Every point of one with every point of the other, whose points vary fastest.

    So do its columns, unless `inner_columns_first`.
    """
    axes, blocks = dict[str, Any](), list[Block]()
    for profile, rows in zip((outer, inner), crossing(point_count(outer), point_count(inner)), strict=True):
        axes |= {name + "_" * (name in axes): np.asarray(axis)[rows] for name, axis in profile.axes.items()}
        blocks.append(profile.block.take(rows))
    return Profile(axes, interact(*(blocks[::-1] if inner_columns_first else blocks)))


def row_values(rows: Rows, name: str) -> Value | None:
    """A variable on these rows, be it a column or the caller's; None unless it has a value for each row."""
    table, scope = rows.evaluator.table, rows.evaluator.scope
    if name in table:
        return take(table.column(name), rows.positions)
    given = scope[name] if name in scope else None  # noqa: SIM401 - a scope has no get()
    if isinstance(given, list | np.ndarray | pd.Series | pd.Index | pd.Categorical) and len(given) == table.n:
        return take(read_object(given, name), rows.positions)
    return None


def _distinct(value: Value) -> Any:
    if isinstance(value, Coded):
        return list(as_factor(value).without_unused().levels)
    if isinstance(value, Logical):
        return [False, True]
    numbers = value.values if isinstance(value, Matrix) else value
    return np.unique(numbers[~np.isnan(numbers)])


def _default_axes(values: Mapping[str, Value]) -> dict[str, Any]:
    """Every level or distinct value where they are few, else an even grid over the range fitted."""
    axes = {name: _distinct(value) for name, value in values.items()}
    dense = [name for name, axis in axes.items() if isinstance(axis, np.ndarray) and len(axis) > _FEW_VALUES]
    count = _POINTS.get(len(dense), _FEW_VALUES)
    return axes | {name: np.linspace(axes[name][0], axes[name][-1], count) for name in dense}


def _points(at: Any, values: Mapping[str, Value], names: list[str]) -> pd.DataFrame:
    if isinstance(at, pd.DataFrame):
        axes = {name: at[name].array for name in names if name in at}
    else:
        given = {name: np.ravel(axis) for name, axis in by_axis(at, "at", names).items()}
        known = _default_axes({name: value for name, value in values.items() if name not in given}) | given
        ordered = {name: np.asarray(known[name]) for name in names if name in known}
        places = crossing(*map(len, ordered.values()))
        axes = {name: axis[place] for (name, axis), place in zip(ordered.items(), places, strict=True)}
    points = pd.DataFrame(axes)
    if points.empty:
        raise ArgumentError(f"at= holds no points. Give values of {', '.join(names)}.")
    return points


def _reference(ref: Any, names: list[str]) -> dict[str, Any]:
    given = by_axis(
        {name: ref[name] for name in names if name in ref} if isinstance(ref, pd.DataFrame) else ref,
        "ref",
        names,
    )
    if not given or any(np.size(value) != 1 for value in given.values()):
        raise ArgumentError("ref= must hold one value for one or more of the term's variables.")
    return {name: np.ravel(value)[0] for name, value in given.items()}


def along_variables(
    parts: Sequence[Term], fitted: Rows, at: Any, ref: Any, columns: Callable[[Rows], Columns]
) -> Profile:
    """The `columns` of some parts at values of their variables, less those with `ref` in their place."""
    held = {name: value for part in parts for name, value in part.held().items()}
    used = (name for part in parts for name in part.all_variables if name not in held)
    values = {name: value for name in used if (value := row_values(fitted, name)) is not None}
    if at is None and ref is None and not 0 < len(values) <= _MOST_AXES:
        coefficients = columns(fitted).names
        return Profile({"coefficient": coefficients}, Fixed(np.eye(len(coefficients))))
    if not values:
        raise ArgumentError(f"{parts[0].label} has no variable to run along. Drop at= and ref=.")
    names = [*values, *held]
    points = _points(at, values, names)
    matrices = [name for name in names if isinstance(row_values(fitted, name), Matrix)]

    def block_at(frame: pd.DataFrame) -> Block:
        absent = {name: value for name, value in held.items() if name not in frame}
        frame = frame.assign(**absent)
        # A point on a matrix variable is a sum of one element.
        cells = {name: list(np.vstack(frame[name].tolist())) for name in matrices if name in frame}
        data = fitted.data.replaced([Table(frame.assign(**cells))])
        if not any(mask is not None and mask.any() for part in parts for mask in part.missing(data)):
            block = columns(Rows(data)).block
            if not isinstance(block, RowFactor) or np.isfinite(block.values).all():
                return block
        raise ArgumentError(f"{parts[0].label} is not defined at some values of at= or ref=. Change them.")

    block = block_at(points)
    if ref is not None:
        block = block.less(block_at(points.assign(**_reference(ref, names))))
    return Profile({name: points[name].to_numpy() for name in points}, block)


def profile_of(parts: Sequence[Term], fitted: Rows, at: Any, ref: Any) -> Profile:
    """The profile of a term of one part: around the mean of the fitted rows, if it needs a reference."""
    (part,) = parts
    if (own := part.profile(fitted.data, at, ref)) is not None:
        return own
    profile = along_variables(parts, fitted, at, ref, part.columns)
    if ref is None and part.needs_reference and "coefficient" not in profile.axes:
        whole = part.columns(fitted).block
        if isinstance(whole, RowFactor):
            return Profile(profile.axes, profile.block.minus(whole.centre()))
    return profile


def layers(part: Term) -> list[Term]:
    """A term, then those nested inside it."""
    return [part] if part.inner is None else [part, *layers(part.inner)]


def spanning_values(basis: TimeBasis, seen: Floats) -> Floats:
    """A basis at sorted values like the data's, and at enough others to tell all its functions apart."""
    edges = np.unique([seen[0], seen[-1], *basis.breaks.clip(seen[0], seen[-1])])
    return basis(np.append(seen, np.linspace(edges[:-1], edges[1:], 4)))


def variation(label: str, values: Floats, size: int) -> Hypothesis:
    """That each of the curves in `size` coefficients is flat, given its basis's `values` along its axis."""
    # A constant column must come out as exactly 0, which less its rounded mean it would not.
    centred = np.where(
        np.ptp(values, axis=0) > 1e-12 * np.abs(values).max(axis=0), values - values.mean(axis=0), 0
    )
    root = np.linalg.qr(centred, mode="r")
    return Hypothesis(label, np.kron(np.eye(size // values.shape[1]), root))
