"""Dense linear algebra that does not mind how the columns are scaled."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from survformula.arrays import Bools, Floats, all_true

# A column is aliased when less than this share of its mean square is left by the earlier ones.
ALIAS_TOLERANCE = 5e-12
_CACHED_CELLS = 1 << 15
# Up to this size numpy's checks cost more than the factorisation. Beyond it, scipy's LAPACK would
# start threads that compete with numpy's.
_SMALL_MATRIX = 60
_MOST_DIRECTIONS = 50
_NEGLIGIBLE_GAIN = 1e-12


def row_chunks(n: int, width: int, cells: int = _CACHED_CELLS) -> Iterator[slice]:
    """Slices of about `cells` numbers each; by default they stay in the processor's cache."""
    step = max(cells // max(width, 1), 1)
    return (slice(low, min(low + step, n)) for low in range(0, n, step))


def weighted(values: Floats, weights: Floats | None) -> Floats:
    """Each row of `values` times its weight, if there are weights."""
    return values if weights is None else (values.T * weights).T


def weighted_gram(columns: Floats, weights: Floats) -> Floats:
    """X' diag(w) X, with no temporary the size of X."""
    n, width = columns.shape
    if width <= 16 and n * width <= _CACHED_CELLS:
        return (columns.T * weights).dot(columns)
    gram = np.zeros((width, width))
    # X'X is half the work of X'Y, which repays the square roots once the matrix is wide.
    symmetric = width > 12 and n > 0 and weights.min() >= 0
    factors = np.sqrt(weights) if symmetric else weights
    for chunk in row_chunks(n, width, max(_CACHED_CELLS, 1024 * width)):
        scaled = columns[chunk] * factors[chunk, None]
        gram += scaled.T @ (scaled if symmetric else columns[chunk])
    return gram


def row_product(left: Floats, right: Floats) -> Floats:
    """Every column of `left` times every column of `right`, the latter varying fastest."""
    product = left[..., :, None] * right[..., None, :]
    return product.reshape(*product.shape[:-2], left.shape[-1] * right.shape[-1])


def quadratic_forms(rows: Floats, matrix: Floats) -> Floats:
    """x' M x for each row x, never below 0."""
    return np.maximum(np.einsum("...i,...i->...", rows @ matrix, rows), 0)


def _unit_scale(diagonal: Floats) -> Floats:
    return 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))


def cholesky(matrix: Floats) -> Floats | None:
    """The lower factor, or None if the matrix is not positive definite."""
    if 0 < len(matrix) <= _SMALL_MATRIX:
        factor, failed = dpotrf(matrix, 1)
        return None if failed else factor
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None


def independent_columns(matrix: Floats, magnitude: Floats, tolerance: float = ALIAS_TOLERANCE) -> Bools:
    """Which columns of a positive semi-definite matrix add something to the earlier ones.

    `magnitude` is the size of the sums whose difference made each diagonal entry, so that
    what rounding leaves of a cancelled entry is not taken for information.
    """
    if (factor := cholesky(matrix)) is not None:
        pivots = zip(factor.diagonal().tolist(), magnitude.tolist(), strict=True)
        if all(kept := [pivot * pivot > tolerance * size > 0 for pivot, size in pivots]):
            return np.array(kept, dtype=bool)
    scale = _unit_scale(magnitude)
    scaled = matrix * scale * scale[:, None]
    factor = np.zeros_like(scaled)
    for j in range(len(scaled)):
        left = scaled[j:, j] - factor[j:, :j] @ factor[j, :j]
        if left[0] > tolerance:
            factor[j:, j] = left / np.sqrt(left[0])
    return factor.diagonal() > 0


def _invert_triangle(lower: Floats) -> Floats:
    """By halves, since numpy has no triangular solver."""
    if len(lower) <= _SMALL_MATRIX:
        return dtrtri(lower, 1)[0] if len(lower) else lower
    half, inverse = len(lower) // 2, np.zeros(lower.shape)
    first = inverse[:half, :half] = _invert_triangle(lower[:half, :half])
    second = inverse[half:, half:] = _invert_triangle(lower[half:, half:])
    inverse[half:, :half] = second @ (lower[half:, :half] @ -first)
    return inverse


def invert(matrix: Floats) -> Floats:
    """The inverse of a symmetric matrix, with curvature of the wrong sign or none made positive.

    A Newton step by it goes uphill even where the objective is not concave.
    """
    if (factor := cholesky(matrix)) is not None:
        root = _invert_triangle(factor)
        return root.T.dot(root)
    scale = _unit_scale(np.abs(matrix.diagonal()))
    scales = scale * scale[:, None]
    values, vectors = np.linalg.eigh(matrix * scales)
    inverse = (vectors / np.maximum(np.abs(values), 1e-14)) @ vectors.T
    return (inverse + inverse.T) * (scales / 2)


def invert_free(matrix: Floats, free: Bools) -> Floats:
    """The inverse over the free coefficients, with zeros for the others."""
    if all_true(free):
        return invert(matrix)
    inverse = np.zeros_like(matrix)
    block = np.ix_(free, free)
    inverse[block] = invert(matrix[block])
    return inverse


def conjugate_gradients(
    nearly_solve: Callable[[Floats], Floats], remainder: Callable[[Floats], Floats], gradient: Floats
) -> Floats:
    """Newton's step by the information P + R, from solving by P and multiplying by R.

    It is only as accurate as Newton's method can use: roughly far from the maximum, and finely near it.
    """
    residual, direction = gradient, nearly_solve(gradient)
    step, by_near, left = np.zeros(len(gradient)), gradient, float(gradient.dot(direction))
    enough = max(1e-4 * left * min(left, 1), 1e-18)
    if not left > _NEGLIGIBLE_GAIN:
        return direction
    for _ in range(_MOST_DIRECTIONS):
        pushed = by_near + remainder(direction)
        length = left / direction.dot(pushed)
        step, residual = step + length * direction, residual - length * pushed
        guided = nearly_solve(residual)
        before, left = left, float(residual.dot(guided))
        if not left > enough:
            break
        direction, by_near = guided + left / before * direction, residual + left / before * by_near
    return step


def chi_square(vector: Floats, variance: Floats) -> tuple[float, int]:
    """v' V^-1 v and its degrees of freedom, over the columns in which V is not singular."""
    kept = independent_columns(variance, variance.diagonal())
    return float(vector.dot(invert_free(variance, kept)).dot(vector)), sum(kept.tolist())
