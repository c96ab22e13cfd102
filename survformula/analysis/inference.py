"""Tests and intervals from the normal and chi-squared distributions."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from survformula.arrays import Floats
from survformula.errors import ArgumentError

_BAND_DRAWS = 20_000


@dataclass(frozen=True)
class Test:
    """A chi-squared test."""

    statistic: float
    df: float
    p: float

    __test__ = False  # for pytest, in users' test modules

    @classmethod
    def of(cls, statistic: float, df: float) -> "Test":
        return cls(float(statistic), df, float(chdtrc(df, max(statistic, 0.0))) if df > 0 else np.nan)


def chi_square_p(statistic: Floats | float, df: Floats | float) -> Floats:
    """NaN where there are no degrees of freedom."""
    return chdtrc(np.where(np.asarray(df) > 0, df, np.nan), np.maximum(statistic, 0))


def normal_p(z: Floats) -> Floats:
    return 2 * ndtr(-np.abs(z))


def normal_multiplier(level: float, argument: str = "level") -> float:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ArgumentError(f"{argument}={level!r} is not a level. Give one between 0 and 1, such as 0.95.")
    return float(ndtri((1 + level) / 2))


def covariance_root(covariance: Floats) -> Floats:
    """A matrix R with R R' = covariance, which may be singular and badly scaled."""
    scale = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    values, vectors = np.linalg.eigh(covariance / scale / scale[:, None])
    kept = values > 1e-12 * values.max(initial=0)
    return scale[:, None] * vectors[:, kept] * np.sqrt(values[kept])


def band_multiplier(contrast: Floats, covariance: Floats, level: float) -> float:
    """The `level` quantile of the largest |z| over the rows of a contrast, by seeded simulation."""
    pointwise = normal_multiplier(level)
    loadings = contrast @ covariance_root(covariance)
    errors = np.linalg.norm(loadings, axis=1)
    loadings = (loadings[errors > 0] / errors[errors > 0, None]).astype(np.float32)
    if len(loadings) < 2:
        return pointwise
    draws = np.random.default_rng(0).standard_normal((loadings.shape[1], _BAND_DRAWS), dtype=np.float32)
    largest = np.zeros(_BAND_DRAWS)
    for low in range(0, len(loadings), 64):
        largest = np.maximum(largest, np.abs(loadings[low : low + 64] @ draws).max(axis=0))
    return max(float(np.quantile(largest, level)), pointwise)
