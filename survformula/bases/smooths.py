"""Penalised bases: mgcv's smooths of one variable, their tensor products, and survival's P-spline.

A smooth spans the same functions as mgcv's, under a proportional penalty, so penalised fits agree.
It is built on x rescaled to [0, 1], so neither its columns nor its penalty depend on x's units.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from survformula.arrays import Floats
from survformula.bases.checks import boundary_of, finite_numbers, observed_values, whole_number
from survformula.bases.cubics import cardinal_derivatives, roughness, thin_plate_derivatives
from survformula.bases.splines import MAX_DEGREE, BSplineBasis, NaturalBasis, quantiles
from survformula.errors import ArgumentError, DataError, choose, warn

KINDS = ("tp", "cr", "ps")
MAX_THIN_PLATE_KNOTS = 2000
MAX_TENSOR_SIZE = 1000
_SAMPLE = 2000  # values looked at to tell whether a variable has few distinct ones


@dataclass(frozen=True, eq=False)
class Smooth:
    """Cubic pieces that go on as straight lines beyond the outer knots, and their penalty."""

    origin: float
    width: float
    edges: Floats  # the knots on the scale (x - origin) / width, with one more point on each side
    pieces: Floats  # (power from 3 down to 0, piece, column)
    penalty: Floats
    by_values: bool  # whether the coefficients are the function's values at some points
    null_dimension: int = 2

    @property
    def size(self) -> int:
        """The number of columns."""
        return len(self.penalty)

    @property
    def breaks(self) -> Floats:
        """The knots; a thin-plate smooth has one at every distinct value."""
        return self.origin + self.width * self.edges[1:-1]

    def __call__(self, x: Any) -> Floats:
        """A row for each value; a missing value gives a row of NaN."""
        from scipy.interpolate import PPoly

        curve = PPoly.construct_fast(self.pieces, self.edges)
        scaled = (np.asarray(x, dtype=float).ravel() - self.origin) / self.width
        if len(scaled) > 2 * _SAMPLE and len(np.unique(scaled[:: len(scaled) // _SAMPLE])) < _SAMPLE / 2:
            distinct = np.unique(scaled)
            return curve(distinct).take(np.searchsorted(distinct, scaled), axis=0)
        return curve(scaled)


def marginal_smooth(kind: str, x: Any, k: float) -> Smooth:
    """Learn an uncentred smooth with k columns: thin-plate, cubic regression or P-spline."""
    choose("bs", kind, KINDS)
    size, least = whole_number("k", k, 1), 4 if kind == "ps" else 3
    if size < least:
        warn(f'k={size} is too small for bs="{kind}", so k={least} is used.')
        size = least
    values = observed_values(x)
    low, high = boundary_of(values)
    if kind == "ps":
        basis = pspline_basis(values, size - 3, boundary=(-0.001, 1.001))
        knots = basis.breaks
        derivatives = np.array([basis.derivative(knots, order) for order in range(4)])
        return Smooth(low, high - low, *_pieces(knots, derivatives), difference_penalty(size), False)
    distinct = np.unique((values - low) / (high - low))
    if len(distinct) < size:
        remedy = f"Use k={len(distinct)} or less" if len(distinct) >= least else "Use it without a smooth"
        raise DataError(
            f"k={size} needs as many distinct values, but the variable has {len(distinct)}. {remedy}."
        )
    if kind == "cr":
        knots = quantiles(distinct, np.linspace(0, 1, size))
        derivatives = cardinal_derivatives(knots)
    else:
        spread = np.linspace(0, len(distinct) - 1, min(len(distinct), MAX_THIN_PLATE_KNOTS))
        knots = distinct[spread.round().astype(int)]
        derivatives = thin_plate_derivatives(knots, size)
    return Smooth(low, high - low, *_pieces(knots, derivatives), roughness(knots, derivatives), kind == "cr")


def tensor_margin(smooth: Smooth, x: Any) -> Smooth:
    """The same smooth with its values at evenly spaced points as coefficients, as ``te`` needs."""
    if smooth.by_values:
        return smooth
    values = smooth(np.linspace(*boundary_of(x), smooth.size))
    if np.linalg.cond(values) > np.finfo(float).eps ** -0.66:
        warn('A margin cannot be expressed by its values and keeps its own coefficients. Use bs="cr".')
        return smooth
    change = np.linalg.inv(values)
    penalty = change.T @ smooth.penalty @ change
    return replace(smooth, pieces=smooth.pieces @ change, penalty=(penalty + penalty.T) / 2, by_values=True)


def tensor_penalties(margins: Sequence[Smooth]) -> list[Floats]:
    """A penalty for each margin of their tensor product, whose last margin varies fastest."""
    sizes = [margin.size for margin in margins]
    if (size := math.prod(sizes)) > MAX_TENSOR_SIZE:
        raise ArgumentError(f"The margins give {size} columns, over the limit of {MAX_TENSOR_SIZE}. Lower k.")
    return [
        np.kron(np.kron(np.eye(math.prod(sizes[:j])), margin.penalty), np.eye(math.prod(sizes[j + 1 :])))
        for j, margin in enumerate(margins)
    ]


def sum_to_zero(column_sums: Floats) -> Floats:
    """Orthonormal columns Z such that every column of ``basis @ Z`` sums to zero."""
    return np.linalg.qr(np.reshape(column_sums, (-1, 1)), mode="complete").Q[:, 1:]


def difference_penalty(size: int, order: int = 2) -> Floats:
    """The sum of squared differences of neighbouring coefficients."""
    differences = np.diff(np.eye(size), order, axis=0)
    return differences.T @ differences


def spline_roughness(basis: BSplineBasis) -> Floats:
    """The integral of the squared second derivative between the boundary knots, in x's units."""
    if basis.degree < 2:
        raise ArgumentError(f"A spline of degree {basis.degree} has no curvature to penalise. Use degree=3.")
    edges = np.unique(np.clip(basis.sequence, *basis.boundary))
    nodes, weights = np.polynomial.legendre.leggauss(basis.degree - 1)
    halves = np.diff(edges)[:, None] / 2
    points = edges[:-1, None] + halves * (1 + nodes)
    root = basis.derivative(points.ravel(), 2) * np.sqrt(halves * weights).reshape(-1, 1)
    return root.T @ root


def pspline_basis(x: Any, nterm: float, degree: float = 3, boundary: Any = None) -> NaturalBasis:
    """All ``nterm + degree`` B-splines of survival's ``pspline``, on evenly spaced knots."""
    steps = whole_number("nterm", finite_numbers("nterm", nterm).round(), 1)
    degree = whole_number("degree", degree, 1, MAX_DEGREE)
    low, high = boundary_of(x, boundary)
    sequence = low + (high - low) / steps * np.arange(-degree, steps + degree + 1)
    sequence[degree + steps] = high
    return NaturalBasis(
        sequence[degree + 1 : degree + steps], (low, high), degree, sequence, np.eye(steps + degree)
    )


def _pieces(knots: Floats, derivatives: Floats) -> tuple[Floats, Floats]:
    """Edges and polynomial coefficients, with a straight piece added at each end."""
    pieces = np.zeros((4, len(knots) + 1, derivatives.shape[2]))
    pieces[:, 1:] = derivatives[::-1] / np.array([6, 2, 1, 1])[:, None, None]
    pieces[:2, -1] = 0
    pieces[2:, 0] = derivatives[1, 0], derivatives[0, 0] - derivatives[1, 0]
    return np.concatenate([knots[:1] - 1, knots, knots[-1:] + 1]), pieces
