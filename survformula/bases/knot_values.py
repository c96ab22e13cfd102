"""survival's ``nsk``: a natural spline whose coefficients are its values at the knots."""

from dataclasses import replace

import numpy as np

from survformula.arrays import Floats
from survformula.bases.splines import NaturalBasis, natural_basis
from survformula.errors import ArgumentError


def knot_value_basis(
    x: Floats, df: int | None, knots: Floats | None, intercept: bool, boundary: Floats | None
) -> NaturalBasis:
    """Without an intercept, the values are relative to the first knot's.

    The outermost of the `knots` replace the `boundary` where they reach it, or if there is none.
    """
    if knots is not None and len(knots):
        every = np.unique(knots)
        if boundary is not None:
            every = np.unique(np.append(every, [min(*boundary, every[0]), max(*boundary, every[-1])]))
        df, knots, boundary = None, every[1:-1], every[[0, -1]]
    if boundary is None or not np.ptp(boundary) > 0:
        raise ArgumentError(
            "nsk() needs two different boundary knots. Give them in knots= or Boundary.knots=."
        )
    basis = natural_basis(x, None if df is None else df + (not intercept), knots, True, boundary)
    points = np.concatenate([basis.boundary[:1], basis.knots, basis.boundary[1:]])
    if (np.diff(points) <= 0).any():
        raise ArgumentError("So many values are tied that knots of nsk() coincide. Lower df, or give knots=.")
    cardinal = basis.coefficients @ np.linalg.inv(basis(points))
    return replace(basis, coefficients=cardinal if intercept else cardinal[:, 1:].copy())
