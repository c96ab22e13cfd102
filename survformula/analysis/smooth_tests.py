"""Approximate tests that a penalised term is zero.

A smooth's test is that of Wood (2013, Biometrika 100: 221): a Wald statistic on the leading
directions of the fitted curve's covariance, with a fractional rank. A term with no unpenalised
part, such as a random effect, gets a Wald statistic held against its first two moments.
"""

import numpy as np
from scipy.special import chdtrc

from survformula.analysis.inference import Test, covariance_root
from survformula.arrays import Floats
from survformula.engine.linalg import chi_square

_POINTS = 24


def _mixture_p(statistic: float, whole: int, fraction: float) -> float:
    """The upper tail of chi2(whole - 1) + a chi2(1) + b chi2(1), by integrating over directions."""
    a = (1 + fraction + np.sqrt(1 - fraction**2)) / 2
    angles = (np.arange(_POINTS) + 0.5) * np.pi / (2 * _POINTS)
    last_two = a * np.cos(angles) ** 2 + (1 + fraction - a) * np.sin(angles) ** 2
    if whole == 1:
        return float(chdtrc(2, statistic / last_two).mean())
    points, weights = np.polynomial.legendre.leggauss(_POINTS)
    root = (points + 1) / 2  # of the others' share of the squared length
    scale = root[:, None] ** 2 + (1 - root[:, None] ** 2) * last_two
    return float(
        (weights / 2 * (whole - 1) * root ** (whole - 2)) @ chdtrc(whole + 1, statistic / scale).mean(axis=1)
    )


def _evened(z: Floats, variances: Floats) -> Floats:
    """Directions of equal variance are any rotation of one another, so they share their squares equally."""
    group = np.cumsum(np.diff(variances, prepend=variances[:1]) < -1e-7 * variances)
    return np.sqrt(np.bincount(group, z**2) / np.bincount(group))[group]


def smooth_test(coef: Floats, covariance: Floats, gram: Floats, rank: float) -> Test:
    """`gram` is the cross-product of the columns that turn the coefficients into the curve."""
    root = covariance_root(gram).T
    values, vectors = np.linalg.eigh(root @ covariance @ root.T)
    kept = (values > 1e-13 * values.max(initial=0)).nonzero()[0][::-1]
    z = _evened((root @ coef) @ vectors[:, kept] / np.sqrt(values[kept]), values[kept])
    rank = min(max(rank, 1), len(z))
    whole, fraction = int(rank), rank % 1
    if fraction < 1e-6:
        return Test.of(float(z[:whole] @ z[:whole]), whole)
    statistic = z[:whole] @ z[:whole] + fraction * z[whole] ** 2
    # The sign of the last two directions' cross term is arbitrary, so both are tried.
    cross = np.sqrt(2 * fraction * (1 - fraction)) * z[whole - 1] * z[whole]
    p = np.mean([_mixture_p(statistic + sign * cross, whole, fraction) for sign in (-1, 1)])
    return Test(float(statistic), rank, min(float(p), 1.0))


def random_effect_test(coef: Floats, covariance: Floats, edf: float, reference_df: float) -> Test:
    """Were the effect absent, the statistic would have mean edf and variance 2 (2 edf - reference_df)."""
    statistic, scale = chi_square(coef, covariance)[0], max(2 * edf - reference_df, 1e-12) / max(edf, 1e-12)
    return Test(statistic, len(coef), float(chdtrc(max(edf, 1e-12) / scale, statistic / scale)))
