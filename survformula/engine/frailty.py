"""Choose the variance of the groups' effects: the root of one equation.

Each rule asks that the effects' spread equal what the variance expects of it. In balanced groups the
ratio of the two is a straight line in the variance, so the secant method needs only a few fits.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf, sqrt

import numpy as np

from survformula.arrays import Floats
from survformula.engine.newton import FULL_TOLERANCE, Maximum
from survformula.engine.objective import GroupedPoint, Point

# Below the least variance that is tried the equation is mostly rounding, and the data ask for none.
_NONE, _LEAST_TRIED, _FIRST_TRIED, _MOST = 1e-8, 1e-4, 0.3, 1e3
_LONGEST_STRIDE = 4.0
_ROUGH_TOLERANCE, _FINE_TOLERANCE, _NEAR_ROOT = 1e-2, 1e-7, 0.2
_VARIANCE_TOLERANCE, _AT_ROOT = 1e-3, 1e-2
_MOST_SECANTS, _MOST_FITS = 12, 40  # the later fits bisect
_NO_DF = 1e-8


def _surplus(best: Maximum[Point], events: Floats) -> float:
    """Negative while the variance should grow."""
    point = best.point
    assert isinstance(point, GroupedPoint)
    groups, variance, effects = point.groups, point.objective.variance, best.where[len(point.coordinates) :]
    if groups.rule == "df":
        expected, seen = point.df / (groups.count - point.df), groups.target / (groups.count - groups.target)
    elif groups.rule == "marginal":
        # The gamma frailty integrates out, leaving the penalised likelihood plus a function of the
        # groups' event counts (Therneau, Grambsch and Pankratz, 2003).
        from scipy.special import digamma

        shape = 1 / variance
        expected = float((digamma(shape + events) - digamma(shape) - np.log1p(events / shape)).sum())
        seen = float((np.expm1(effects) - effects).sum())
    elif abs(point.df) < _NO_DF:  # other terms absorb the groups, so any variance would fit as well
        return 1.0
    else:
        expected, seen = point.df, float(effects @ effects) / variance
    if groups.rule == "laplace":
        pull = effects / variance
        head = -point.covariance @ (pull @ point.response)
        move = point.extended(head)
        move[len(head) :] += point.solve_groups(pull)
        expected += point.log_determinant_slope(move, float(np.sqrt(move[len(head) :] @ pull)) + 1e-8)
    return expected / max(seen, 1e-100) - 1


def _root(surplus: Callable[[float], float]) -> float:
    """By secants, which are kept between the variances known to be too small and too large."""
    low, high, variance, last = 0.0, inf, _FIRST_TRIED, (0.0, -0.5)
    for count in range(_MOST_FITS):
        value = surplus(variance)
        low, high = (variance, high) if value < 0 else (low, variance)
        if high <= _LEAST_TRIED * (1 + _VARIANCE_TOLERANCE):
            return _NONE
        slope = (value - last[1]) / (variance - last[0])
        guess = variance - value / slope if slope > 0 else inf if value < 0 else 0.0
        guess = min(max(guess, _LEAST_TRIED), _LONGEST_STRIDE * variance, _MOST)
        stalled = abs(guess - variance) <= _VARIANCE_TOLERANCE * variance
        if stalled and (abs(value) < _AT_ROOT or min(high, _MOST) <= low * (1 + 2 * _VARIANCE_TOLERANCE)):
            return guess
        if stalled or count > _MOST_SECANTS or not low < guess < high:
            guess = sqrt(max(low, _LEAST_TRIED) * min(high, _MOST))
        variance, last = guess, (variance, value)
    return variance


def fit_with_groups(
    point: Point, climb: Callable[[Point, float], Maximum[Point]], events: Floats
) -> Maximum[Point]:
    """Maximise by `climb` at the variance that the groups' rule asks for. `events` counts them by group."""
    groups, iterations = point.objective.groups, 0
    assert groups is not None

    def fit(variance: float, tolerance: float) -> Maximum[Point]:
        nonlocal point, iterations
        best = climb(replace(point.objective, variance=variance).at(point.where, point.evaluation), tolerance)
        point, iterations = best.point, iterations + best.iterations
        return replace(best, iterations=iterations)

    def surplus(variance: float) -> float:
        best = fit(variance, _ROUGH_TOLERANCE)
        value = _surplus(best, events)
        # Only the effects include the last step, so near the root the other rules need a finer fit.
        if groups.rule != "marginal" and abs(value) < _NEAR_ROOT and best.point.step[1] > _FINE_TOLERANCE:
            return _surplus(fit(variance, _FINE_TOLERANCE), events)
        return value

    return fit(groups.target if groups.rule == "fixed" else _root(surplus), FULL_TOLERANCE)
