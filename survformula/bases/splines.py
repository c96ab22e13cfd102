"""B-spline and natural spline bases, with the columns of R's ``bs`` and ``ns``.

Each column of a basis is a combination of the B-splines on one knot sequence. The combinations
are the coefficients of one vector-valued spline, so a single pass evaluates every column.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from survformula.arrays import Floats
from survformula.bases.checks import (
    MAX_BASIS_SIZE,
    boundary_of,
    finite_numbers,
    observed_values,
    whole_number,
)
from survformula.errors import ArgumentError, DataError, warn

MAX_DEGREE = 20


@dataclass(frozen=True, eq=False)
class BSplineBasis:
    """Piecewise polynomials that go on as their end pieces beyond the boundary."""

    knots: Floats
    boundary: tuple[float, float]
    degree: int
    sequence: Floats
    coefficients: Floats  # a row for each B-spline on `sequence`, a column for each of the basis

    @property
    def size(self) -> int:
        """The number of columns."""
        return self.coefficients.shape[1]

    @property
    def breaks(self) -> Floats:
        """The points at which the basis is not smooth, in order."""
        inner = self.sequence[self.degree + 1 : -self.degree - 1]
        return np.unique(inner)

    def __call__(self, x: Any) -> Floats:
        """A row for each value; a missing value gives a row of NaN."""
        x = np.asarray(x, dtype=float).ravel()
        if self.degree:
            return self.derivative(x, 0)
        steps = self.coefficients[np.searchsorted(self.knots, x)]
        steps[np.isnan(x)] = np.nan
        return steps

    def derivative(self, x: Any, order: int) -> Floats:
        """A derivative of the polynomial pieces."""
        from scipy.interpolate import BSpline

        return BSpline.construct_fast(self.sequence, self.coefficients, self.degree)(x, order)


@dataclass(frozen=True, eq=False)
class NaturalBasis(BSplineBasis):
    """Piecewise polynomials that go on as straight lines beyond the boundary."""

    @property
    def breaks(self) -> Floats:
        """The points at which the basis is not smooth, in order."""
        return np.unique(self.sequence[self.degree : -self.degree])

    def __call__(self, x: Any) -> Floats:
        """A row for each value; a missing value gives a row of NaN."""
        x = np.asarray(x, dtype=float).ravel()
        low, high = self.boundary
        inside = np.minimum(np.maximum(x, low), high)
        columns = self.derivative(inside, 0)
        beyond = np.flatnonzero(x != inside)
        if len(beyond):
            with np.errstate(invalid="ignore"):
                columns[beyond] += (x - inside)[beyond, None] * self.derivative(inside[beyond], 1)
        return columns


def bspline_basis(
    x: Any,
    df: float | None = None,
    knots: Any = None,
    degree: float = 3,
    intercept: bool = False,
    boundary: Any = None,
) -> BSplineBasis:
    """Learn R's ``bs``. Degree 0 gives steps that are closed on the right.

    ``df`` places knots at quantiles of the x within the boundary. As in R, a knot on or beyond
    the boundary gives a column of zeros.
    """
    degree = whole_number("degree", degree, 0, MAX_DEGREE)
    ends = boundary_of(x, boundary)
    inner = _interior_knots(x, df, knots, ends, degree + bool(intercept))
    sequence, columns = _bsplines(inner, ends, degree)
    if not intercept:
        columns = columns[:, 1:].copy()
    if not columns.shape[1]:
        raise ArgumentError("Steps (degree=0) need somewhere to step. Give knots= or df=.")
    return BSplineBasis(inner, ends, degree, sequence, columns)


def natural_basis(
    x: Any, df: float | None = None, knots: Any = None, intercept: bool = False, boundary: Any = None
) -> NaturalBasis:
    """Learn R's ``ns``: the cubic B-splines, rotated to have no curvature at the boundary."""
    ends = boundary_of(x, boundary)
    inner = _interior_knots(x, df, knots, ends, 1 + bool(intercept))
    if knots is None and len(inner) and (inner[-1] == ends[0] or inner[0] == ends[1]):
        raise DataError(
            f"So many values equal {inner[0]:g} that every knot falls on the boundary. "
            "Place the knots with knots=, or use the variable without a spline."
        )
    if len(inner) and inner[-1] >= ends[1]:
        raise ArgumentError(
            f"The knot at {inner[-1]:g} is not inside the boundary, {ends[0]:g} to {ends[1]:g}. "
            "Remove it, or widen the boundary."
        )
    sequence, columns = _bsplines(inner, ends, 3)
    if not intercept:
        columns = columns[:, 1:].copy()
    # Adding zero clears a negative zero, whose sign would turn a Householder reflection around.
    curvature = BSplineBasis(inner, ends, 3, sequence, columns).derivative(ends, 2) + 0.0
    straight_ends = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    return NaturalBasis(inner, ends, 3, sequence, columns @ straight_ends)


def quantiles(ordered: Floats, probabilities: Floats) -> Floats:
    """R's default (type 7) quantiles of sorted values."""
    position = 1 + (len(ordered) - 1) * probabilities
    below, above = ordered[position.astype(int) - 1], ordered[np.ceil(position).astype(int) - 1]
    return below + position % 1 * (above - below)


def _bsplines(knots: Floats, ends: tuple[float, float], degree: int) -> tuple[Floats, Floats]:
    """The knot sequence, and the matrix that picks each column's B-spline from it."""
    inside = knots[(knots > ends[0]) & (knots < ends[1])] if degree else knots
    sequence = np.concatenate([[ends[0]] * (degree + 1), inside, [ends[1]] * (degree + 1)])
    empty_on_left = np.count_nonzero(knots <= ends[0]) if degree else 0
    return sequence, np.eye(len(inside) + degree + 1, len(knots) + degree + 1, k=int(empty_on_left))


def _interior_knots(x: Any, df: float | None, knots: Any, ends: tuple[float, float], least: int) -> Floats:
    """The knots given, or those that make ``df`` columns; ``least`` columns need none."""
    size = None if df is None else whole_number("df", df, 1)
    if knots is not None:
        given = np.sort(finite_numbers("knots", knots))
        if len(given) > MAX_BASIS_SIZE:
            raise ArgumentError(f"{len(given)} knots exceed the limit of {MAX_BASIS_SIZE}. Give fewer.")
        if size not in (None, len(given) + least):
            warn(f"df={size} disagrees with knots=, which gives {len(given) + least} columns. Drop df=.")
        return given
    if size is not None and size < least:
        warn(f"df={size} is too small for this spline, so df={least} is used.")
    if size is None or size <= least:
        return np.empty(0)
    ordered = np.sort(observed_values(x))
    ordered = ordered[np.searchsorted(ordered, ends[0]) : np.searchsorted(ordered, ends[1], side="right")]
    if not len(ordered):
        raise DataError(f"No value lies inside the boundary, {ends[0]:g} to {ends[1]:g}. Widen it.")
    count = size - least
    return _move_inside(quantiles(ordered, np.arange(1, count + 1) * (1 / (count + 1))), ends)


def _move_inside(knots: Floats, ends: tuple[float, float]) -> Floats:
    """Move knots on the boundary an eighth of the way to the next knot, as R 4.5 does."""
    for end, outermost, nearest in ((ends[0], 0, 0), (ends[1], -1, -1)):
        if knots[outermost] == end and len(others := knots[knots != end]):
            knots[knots == end] = end + (others[nearest] - end) / 8
    return knots
