"""Natural cubic splines on [0, 1], held as their derivatives at the knots.

An array of shape (4, knots, columns) has the value and the first three derivatives, from the right.

In one dimension a thin-plate spline, the sum of d_i |x - u_i|^3 / 12 and a line, is such a spline:
its third derivative steps by d_i at each u_i. So running sums integrate it. They also multiply by the
matrix E = |u_i - u_j|^3 / 12 without forming E, and the Lanczos method finds the few eigenvectors
that a regression spline (Wood 2003) keeps in time proportional to the number of knots.
"""

import numpy as np

from survformula.arrays import Floats

_DENSE_UP_TO = 100


def thin_plate_derivatives(knots: Floats, k: int) -> Floats:
    """The thin-plate regression basis: k - 2 curves, the constant and a line, orthogonal over the knots."""
    vectors = _leading_eigenvectors(knots, k)
    line = np.column_stack([np.ones(len(knots)), knots])
    steps = vectors @ np.linalg.qr(vectors.T @ line, mode="complete").Q[:, 2:]
    derivatives = np.zeros((4, len(knots), k))
    derivatives[0, :, :2], derivatives[1, :, 1] = line, 1
    derivatives[:, :, 2:] = _integrate_steps(knots, steps)
    triangle = np.linalg.qr(derivatives[0], mode="r") / np.sqrt(len(knots))
    triangle *= np.sign(triangle.diagonal())[:, None]
    return derivatives @ np.roll(np.linalg.inv(triangle), -2, axis=1)


def cardinal_derivatives(knots: Floats) -> Floats:
    """The natural splines that are 1 at one knot and 0 at the others."""
    from scipy.interpolate import CubicSpline

    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    return np.array([spline(knots, order) for order in range(4)])


def roughness(knots: Floats, derivatives: Floats) -> Floats:
    """The integrals of products of second derivatives, which are straight between knots."""
    left, right = derivatives[2, :-1], derivatives[2, 1:]
    widths = np.diff(knots)[:, None]
    root = np.vstack([(left + right) * np.sqrt(widths / 4), (left - right) * np.sqrt(widths / 12)])
    return root.T @ root


def _integrate_steps(knots: Floats, steps: Floats) -> Floats:
    """The splines that are 0 up to the first knot and whose third derivatives take these steps."""
    widths = np.diff(knots)[:, None]
    derivatives = np.zeros((4, *steps.shape))
    value, slope, curvature, third = derivatives
    np.cumsum(steps, axis=0, out=third)
    bend = widths * third[:-1]
    np.cumsum(bend, axis=0, out=curvature[1:])
    np.cumsum(widths * (curvature[:-1] + bend / 2), axis=0, out=slope[1:])
    np.cumsum(widths * (slope[:-1] + widths * (curvature[:-1] / 2 + bend / 6)), axis=0, out=value[1:])
    return derivatives


def _leading_eigenvectors(knots: Floats, k: int) -> Floats:
    """Those of E with the k eigenvalues largest in size."""
    count = len(knots)
    if count <= max(_DENSE_UP_TO, 4 * k):
        values, vectors = np.linalg.eigh(np.abs(knots[:, None] - knots) ** 3 / 12)
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh

        # (u - v)^3 is a sum of four products, and |u - v|^3 is that to the left of u less that to the right.
        powers = (knots - 0.5) ** np.arange(4)[:, None]
        factors = powers[::-1] * (np.array([[1], [-3], [3], [-1]]) / 6)

        def multiply(vector: Floats) -> Floats:
            sums = np.add.accumulate(powers * vector.ravel(), axis=1)
            sums -= sums[:, -1:] / 2
            return np.einsum("ij,ij->j", factors, sums)

        start = np.random.default_rng(0).standard_normal(count)
        values, vectors = eigsh(LinearOperator((count, count), multiply, dtype=float), k, v0=start)
    vectors = vectors[:, np.argsort(-np.abs(values))[:k]]
    return vectors * np.where(vectors[0] < 0, -1, 1)
