"""A factor's columns in the design."""

import numpy as np

from survformula.errors import DataError
from survformula.formula.values import Factor, Matrix

MAX_ORDERED_LEVELS = 95  # as in R: higher polynomials cannot be represented accurately


def code_factor(factor: Factor, contrasts: bool) -> Matrix:
    """Treatment contrasts, polynomial ones for an ordered factor, or one dummy a level.

    A missing value gives a row of NaN. The columns are contiguous in memory.
    """
    if contrasts and factor.ordered and len(factor.levels) > 1:
        return _polynomial(factor)
    first = int(contrasts)
    names = factor.levels[first:]
    columns = (factor.codes == np.arange(first, first + len(names))[:, None]).astype(float)
    missing = factor.codes < 0
    if np.count_nonzero(missing):
        columns[:, missing] = np.nan
    return Matrix(columns.T, names)


def _polynomial(factor: Factor) -> Matrix:
    from formulaic.transforms.contrasts import PolyContrasts

    count = len(factor.levels)
    if count > MAX_ORDERED_LEVELS:
        raise DataError(
            f"An ordered factor has {count:,} levels, and polynomial contrasts allow {MAX_ORDERED_LEVELS}. "
            "Use it as a number, or as a factor that is not ordered."
        )
    coding = np.asarray(PolyContrasts().get_coding_matrix(range(count)), dtype=float)
    names = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count)))[: count - 1]
    by_level = np.column_stack([coding.T, np.full(count - 1, np.nan)])
    return Matrix(by_level.take(factor.codes, axis=1).T, names)
