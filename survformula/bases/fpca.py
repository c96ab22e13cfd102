"""Functional principal components of curves observed on one grid.

With trapezoid weights w, the components are the right singular vectors of the centred curves times
sqrt(w), divided by sqrt(w). They come from the Gram matrix of the shorter side, at a fraction of
the cost of an SVD. Squaring loses the small singular values, so the directions that one Gram matrix
cannot resolve are projected out of the data and get a Gram matrix of their own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from survformula.arrays import Floats
from survformula.bases.checks import finite_numbers, whole_number
from survformula.errors import ArgumentError, DataError

MAX_SHORTER_SIDE = 10_000
RANK_TOLERANCE = 1e-11  # of the size of the centred curves
_CENTRING_NOISE = 1e-14  # of the size of their mean
_RESOLVED = 1e-5  # of a Gram matrix's largest eigenvalue: above it, vectors are accurate
_COUNTED = 1e-8  # likewise: above it, an eigenvalue surely counts towards the rank


@dataclass(frozen=True, eq=False)
class PrincipalCurves:
    """The mean curve and the components, which are orthonormal under the trapezoid rule."""

    grid: Floats
    mean: Floats
    components: Floats  # a column each; the entry largest in size is positive
    explained: Floats  # shares of the total variance, for all `rank` components, kept or not

    @property
    def rank(self) -> int:
        """The number of independent directions in which the curves vary."""
        return len(self.explained)

    def scores(self, curves: Floats, m: int) -> Floats:
        """Integrals of the centred curves against the first m components; NaN for a curve with a gap."""
        if curves.ndim != 2 or curves.shape[1] != len(self.grid):
            raise DataError(
                f"The curves have {curves.shape[-1]} points, but the components were learned on "
                f"{len(self.grid)}. Give curves on the same grid."
            )
        _refuse_infinite(curves)
        return (curves - self.mean) @ (trapezoid_weights(self.grid)[:, None] * self._leading(m))

    def at(self, points: Any, m: int) -> Floats:
        """The first m components between the grid's points, by linear interpolation."""
        points = np.asarray(points, dtype=float).ravel()
        low, high = self.grid[[0, -1]]
        if (outside := np.abs(points - np.clip(points, low, high)) > 1e-12 * (high - low)).any():
            raise ArgumentError(
                f"{points[outside][0]:g} is outside the grid. Ask for points from {low:g} to {high:g}."
            )
        return np.column_stack([np.interp(points, self.grid, column) for column in self._leading(m).T])

    def count_for(self, pve: float) -> int:
        """The fewest components that explain the share ``pve`` of the variance."""
        share = finite_numbers("pve", pve)
        if len(share) != 1 or not 0 < share[0] <= 1:
            raise ArgumentError(f"pve={pve} is not a share. Give a number above 0 and up to 1, such as 0.95.")
        return min(int(np.searchsorted(np.cumsum(self.explained), share[0] - 1e-14)) + 1, self.rank)

    def _leading(self, m: int) -> Floats:
        count, kept = whole_number("m", m, 1, MAX_SHORTER_SIDE), self.components.shape[1]
        if count > kept:
            cause = f"the curves have rank {kept}" if kept == self.rank else f"only {kept} were kept"
            raise ArgumentError(f"m={count} asks for too many components: {cause}. Use m={kept} or fewer.")
        return self.components[:, :count]


def principal_curves(curves: Floats, grid: Any = None, most: int | None = None) -> PrincipalCurves:
    """Learn from the complete rows, keeping at ``most`` that many components.

    ``grid`` is equally spaced on [0, 1] unless given.
    """
    curves = np.asarray(curves, dtype=float)
    if curves.ndim != 2 or curves.shape[1] < 2:
        raise DataError("Curves need at least two points each. Give a matrix with a row for each subject.")
    grid = _checked_grid(grid, curves.shape[1])
    curves = _complete_rows(curves)
    root_weights = np.sqrt(trapezoid_weights(grid))
    # Measured from the first curve, the mean is not blurred by a large common level.
    centred = curves - curves[0]
    offset = np.ones(len(curves)) @ centred / len(curves)
    centred -= offset
    centred *= root_weights
    mean = curves[0] + offset
    wide = centred.shape[1] > len(centred)
    noise = _CENTRING_NOISE * np.sqrt(len(curves)) * float(np.linalg.norm(mean * root_weights))
    kept = min(centred.shape) if most is None else whole_number("m", most, 1, MAX_SHORTER_SIDE)
    variances, vectors = _singular_pairs(centred.T if wide else centred, noise, kept)
    if not len(variances):
        raise DataError("The curves are all the same, so they have no components. Drop the term.")
    vectors = vectors[:, :kept]
    if wide:
        vectors = _other_side(centred, vectors, variances)
    components = _fix_signs(vectors / root_weights[:, None])
    return PrincipalCurves(grid, mean, components, variances / variances.sum())


def trapezoid_weights(grid: Floats) -> Floats:
    """The weights whose sum against a curve is its integral by the trapezoid rule."""
    return np.convolve(np.diff(grid), [0.5, 0.5])


def _singular_pairs(tall: Floats, noise: float, kept: int) -> tuple[Floats, Floats]:
    """Squared singular values that stand clear of rounding, largest first, and their right vectors."""
    values, vectors = np.linalg.eigh(tall.T @ tall)
    values, vectors = values[::-1], np.ascontiguousarray(vectors[:, ::-1])
    noise = max(noise, RANK_TOLERANCE * np.sqrt(values[0]))
    all_kept_resolved = (values[: max(kept, 0)] > _RESOLVED * values[0]).all()
    floor = (_COUNTED if all_kept_resolved else _RESOLVED) * values[0]
    resolved = int(np.count_nonzero(values > max(floor, noise**2)))
    if resolved < len(values) and floor > noise**2:
        rest = tall @ vectors[:, resolved:]
        if np.linalg.norm(rest) > noise:
            small, rotation = _singular_pairs(rest, noise, kept - resolved)
            turned = vectors[:, resolved:] @ rotation
            return np.append(values[:resolved], small), np.hstack([vectors[:, :resolved], turned])
    return values[:resolved], vectors[:, :resolved]


def _other_side(matrix: Floats, left: Floats, variances: Floats) -> Floats:
    """Right singular vectors from left ones."""
    right = (left.T @ matrix).T / np.sqrt(variances[: left.shape[1]])
    # Dividing by a small singular value magnifies what leaked in from the large ones.
    large = np.count_nonzero(variances > _RESOLVED * variances[0])
    right[:, large:] -= right[:, :large] @ (right[:, :large].T @ right[:, large:])
    right[:, large:] /= np.linalg.norm(right[:, large:], axis=0)
    return right


def _fix_signs(components: Floats) -> Floats:
    sizes = np.abs(components)
    # Of peaks that differ only by rounding, as in a sine wave, the first decides.
    peaks = (sizes >= (1 - 1e-9) * sizes.max(axis=0)).argmax(axis=0)
    return components * np.sign(components[peaks, np.arange(len(peaks))])


def _checked_grid(grid: Any, size: int) -> Floats:
    if grid is None:
        return np.linspace(0, 1, size)
    points = finite_numbers("grid", grid)
    if len(points) != size:
        raise ArgumentError(f"grid= has {len(points)} points but the curves have {size}. Give one for each.")
    if (np.diff(points) <= 0).any():
        raise ArgumentError("grid= is not increasing. Put the curves' points in order, each once.")
    return points


def _complete_rows(curves: Floats) -> Floats:
    if not np.isfinite(curves).all():
        _refuse_infinite(curves)
        curves = curves[~np.isnan(curves).any(axis=1)]
    if len(curves) < 2:
        raise DataError(
            "Fewer than two curves are complete. Fill the gaps, or drop the points that have them."
        )
    if min(curves.shape) > MAX_SHORTER_SIDE:
        raise DataError(
            f"Both the curves and their points exceed the limit of {MAX_SHORTER_SIDE}. Use a coarser grid."
        )
    return curves


def _refuse_infinite(curves: Floats) -> None:
    if np.isinf(curves).any():
        raise DataError("The curves hold infinite values. Correct them, or set them to missing.")
