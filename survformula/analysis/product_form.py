"""Kalbfleisch and Prentice's curves of a Cox model, which without covariates are Kaplan and Meier's.

At each event time a row of risk r survives with probability exp(-h r), where h solves

    sum over the events of w r / (1 - exp(-h r)) = sum over the risk set of w r.

The left side is convex and falls in h, and Breslow's jump lies below the root, so Newton's steps
climb to it from there.
"""

from dataclasses import replace

import numpy as np

from survformula.analysis.cumulative_hazard import by_stratum
from survformula.analysis.predicted_curves import Profiles
from survformula.analysis.prediction import RelativeHazard
from survformula.analysis.survival_curves import SurvivalEstimate
from survformula.analysis.ties import with_ties
from survformula.arrays import Floats, Ints

_MAX_STEPS = 200
_TOLERANCE = 1e-12


def _roots(node: Ints, risk: Floats, weights: Floats, breslow: Floats) -> Floats:
    """h at each event time, from its events' risks and weights; infinite where nobody survives."""
    at_risk = np.bincount(node, weights) / breslow
    nobody_left = np.bincount(node, weights * risk) >= at_risk * (1 - _TOLERANCE)
    h = breslow.copy()
    for _ in range(_MAX_STEPS):
        dying = -np.expm1(-h[node] * risk)
        shares = weights * risk / dying
        excess = np.bincount(node, shares) - at_risk
        moving = ~nobody_left & (excess > _TOLERANCE * at_risk)
        if not moving.any():
            break
        h[moving] += excess[moving] / np.bincount(node, shares * risk * (1 - dying) / dying)[moving]
    return np.where(nobody_left, np.inf, h)


def product_form(curves: Profiles, estimate: SurvivalEstimate, start_time: float | None) -> SurvivalEstimate:
    """The curves' `estimate` with survival in product form. As in R, the error of its log is unchanged."""
    fitted, steps = with_ties(curves.fitted, "breslow"), estimate.steps
    rows = fitted.design.episodes.follow_up
    risk = np.exp(RelativeHazard(fitted, fitted.design.blocks, fitted.episode_offsets).fixed)
    weights = np.ones(rows.n) if rows.weights is None else rows.weights
    events = np.flatnonzero(rows.event & (weights > 0))
    events_of = {stratum: events[own] for stratum, own in by_stratum(rows.stratum_codes[events])}
    baseline = np.zeros(len(steps.time))
    for stratum, cells in by_stratum(curves.strata[steps.runs.owner]):
        if (own := events_of.get(stratum)) is not None:
            jumps = fitted.baseline.increments(stratum, np.array([np.inf]))
            h = _roots(jumps.times.searchsorted(rows.stop[own]), risk[own], weights[own], jumps.mass)
            total = np.append(
                0, (h if start_time is None else np.where(jumps.times < start_time, 0, h)).cumsum()
            )
            baseline[cells] = total[jumps.times.searchsorted(steps.time[cells], side="right")]
    with np.errstate(over="ignore", divide="ignore"):
        surv = np.exp(-np.exp(np.log(baseline) + curves.hazard.fixed[curves.rows][steps.runs.owner]))
    return replace(estimate, surv=surv, std_err=surv * np.where(surv > 0, estimate.std_chaz, np.nan))
