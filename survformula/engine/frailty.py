"""Choose the variance of the groups' effects: the root of one equation in its log."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from survformula.arrays import Floats
from survformula.engine.newton import FULL_TOLERANCE, Maximum
from survformula.engine.objective import GroupedPoint, Point

_LOG_VARIANCES = (np.log(1e-8), np.log(1e3))
_STRIDE = 1.2
_ROUGH_TOLERANCE = 1e-2


def _excess(best: Maximum[Point], events: Floats) -> float:
    """Positive while the variance should grow. The effects include the last step, so the fit may be rough."""
    point = best.point
    assert isinstance(point, GroupedPoint)
    groups, variance, effects = point.groups, point.objective.variance, best.where[len(point.coordinates) :]
    if groups.rule == "df":
        return groups.target - point.df
    if groups.rule == "marginal":
        # The gamma frailty integrates out, leaving the penalised likelihood plus a function of the
        # groups' event counts (Therneau, Grambsch and Pankratz, 2003).
        from scipy.special import digamma

        shape = 1 / variance
        by_counts = digamma(shape + events) - digamma(shape) - np.log1p(events / shape)
        return float((np.expm1(effects) - effects - by_counts).sum()) / variance
    excess = float(effects @ effects) / variance - point.df
    if groups.rule == "laplace":
        pull = effects / variance
        head = -point.covariance @ (pull @ point.response)
        move = point.extended(head)
        move[len(head) :] += point.solve_groups(pull)
        excess -= point.log_determinant_slope(move, float(np.sqrt(move[len(head) :] @ pull)) + 1e-8)
    return excess


def fit_with_groups(
    point: Point, climb: Callable[[Point, float], Maximum[Point]], events: Floats
) -> Maximum[Point]:
    """Maximise by `climb` at the variance that the groups' rule asks for. `events` counts them by group."""
    from scipy.optimize import brentq

    groups, iterations, known = point.objective.groups, 0, dict[float, float]()
    assert groups is not None

    def fit(variance: float, tolerance: float) -> Maximum[Point]:
        nonlocal point, iterations
        best = climb(replace(point.objective, variance=variance).at(point.where, point.evaluation), tolerance)
        point, iterations = best.point, iterations + best.iterations
        return replace(best, iterations=iterations)

    def excess(log_variance: float) -> float:
        if log_variance not in known:
            best = fit(np.exp(log_variance), _ROUGH_TOLERANCE)
            known[log_variance] = _excess(best, events) / min(np.exp(log_variance), 1)
        return known[log_variance]

    if groups.rule == "fixed":
        return fit(groups.target, FULL_TOLERANCE)
    near = np.log(0.3)
    stride = _STRIDE * np.sign(excess(near))
    while (far := float(np.clip(near + stride, *_LOG_VARIANCES))) != near:
        if excess(far) * stride < 0:
            near = brentq(excess, near, far, xtol=1e-3)
            break
        near, stride = far, 1.5 * stride
        if near < np.log(1e-4):  # the data ask for no frailty, and the equation is mostly rounding
            near = _LOG_VARIANCES[0]
    return fit(float(np.exp(near)), FULL_TOLERANCE)
