"""Survival curves, observed or predicted, with their quantiles and restricted means."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel

from survformula.analysis.curves import Confidence, CurveRows, Places, Steps
from survformula.arrays import Bools, Floats, Ints
from survformula.engine.product_limit import ProductLimit, inverse
from survformula.engine.timeline import Timeline
from survformula.formula.sample import needs_robust_errors

_ON_THE_LINE = float(np.finfo(float).eps) ** 0.5

# The cumulative hazard and its error, of some curves each at one time.
Reader = Callable[[Ints, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class SurvivalEstimate:
    """Survival and cumulative hazard at each step, each with its own standard error.

    Curves that are continuous in time have `between`, which reads them at any time.
    """

    steps: Steps
    surv: Floats
    std_err: Floats
    cumhaz: Floats
    std_chaz: Floats
    confidence: Confidence
    robust: bool = False
    between: Reader | None = None

    @classmethod
    def from_hazard(
        cls,
        steps: Steps,
        cumhaz: Floats,
        std_chaz: Floats,
        confidence: Confidence,
        between: Reader | None = None,
    ) -> "SurvivalEstimate":
        """The curves exp(-cumhaz), from values laid end to end like the steps."""
        return cls(steps, *_survival(cumhaz, std_chaz), cumhaz, std_chaz, confidence, between=between)

    def at(self, places: Places) -> tuple[Floats, Floats]:
        """Survival and its error at some points on the curves."""
        if self.between is None or not len(places.time):
            return places.read(self.surv, 1.0), places.read(self.std_err, 0.0)
        last = self.steps.time[self.steps.runs.ends - 1]
        return _survival(*self.between(places.curve, np.minimum(places.time, last[places.curve])))

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """The pointwise confidence limits of survival."""
        return self.confidence.limits(self.surv, self.std_err)

    def quantiles(self, probability: float, flat_end_halved: bool = False) -> Floats:
        """A row for each curve: when it, its lower limit and its upper limit fall to 1 - probability.

        A curve that runs along that height gives the middle of the stretch. If it ends there, R's
        printed median takes the start of the stretch and R's ``quantile`` the middle.
        """
        steps, height = self.steps, 1 - probability
        if probability == 0:
            return np.full((len(steps.runs), 3), steps.origin)
        curves = np.stack([self.surv, *self.limits])
        reaches = self._first(curves <= height + _ON_THE_LINE)
        passes = self._first(curves < height - _ON_THE_LINE)
        if self.between is not None:
            return self._crossings(curves, reaches, height).T
        last = steps.runs.ends - 1 if flat_end_halved else reaches
        time = np.append(steps.time, np.nan)
        return ((time[reaches] + time[np.where(passes < len(steps.time), passes, last)]) / 2).T

    def _crossings(self, curves: Floats, reaches: Ints, height: float) -> Floats:
        """When continuous curves reach a height, with the hazard constant over the step in which they do."""
        steps, step = self.steps, np.minimum(reaches, len(self.surv) - 1)
        begin, end = steps.runs.previous(steps.time, steps.origin)[step], steps.time[step]
        before = np.take_along_axis(np.stack([steps.runs.previous(one, 1.0) for one in curves]), step, 1)
        with np.errstate(all="ignore"):
            share = np.log(before / height) / np.log(before / np.take_along_axis(curves, step, 1))
        return np.where(reaches == step, begin + share.clip(0, 1) * (end - begin), np.nan)

    def _areas(self, limit: float) -> tuple[Floats, Floats]:
        """The area up to ``limit`` before each curve's first step, and from each step to the next."""
        steps, runs = self.steps, self.steps.runs
        lead, widths = steps.widths(limit)
        if self.between is None:
            return lead, self.surv * widths
        with np.errstate(all="ignore"):
            rates = (self.cumhaz - runs.previous(self.cumhaz, 0.0)) / (
                steps.time - runs.previous(steps.time, steps.origin)
            )
        rates = np.nan_to_num(rates)
        following = np.append(rates[1:], 0.0)
        following[runs.ends - 1] = 0
        return lead * exprel(-rates[runs.starts] * lead), self.surv * widths * exprel(-following * widths)

    def restricted_mean(self, limit: float) -> tuple[Floats, Floats]:
        """The area under each curve up to ``limit``, and its Greenwood-type error."""
        steps = self.steps
        lead, areas = self._areas(limit)
        remaining = steps.runs.accumulate(areas, reverse=True)
        terms = steps.n_event * inverse(steps.n_risk * (steps.n_risk - steps.n_event))
        return lead + remaining[steps.runs.starts], np.sqrt(steps.total(remaining**2 * terms))

    def _first(self, holds: Bools) -> Ints:
        """Each curve's first step at which a condition holds, or the number of all steps."""
        n = holds.shape[1]
        return np.minimum.reduceat(np.where(holds, np.arange(n), n), self.steps.runs.starts, axis=1)


def _survival(cumhaz: Floats, std_chaz: Floats) -> tuple[Floats, Floats]:
    surv = np.exp(-cumhaz)
    return surv, surv * np.where(surv > 0, std_chaz, 0.0)


def observed_survival(
    rows: CurveRows,
    labels: Sequence[str] | None,
    confidence: Confidence,
    *,
    robust: bool | None = None,
    from_hazard: bool = False,
    split_ties: bool = False,
    se_fit: bool = True,
    start_time: float | None = None,
) -> SurvivalEstimate:
    """Kaplan-Meier curves or, with ``from_hazard``, exp(-cumulative hazard)."""
    line = Timeline(rows.stop, rows.start, rows.group)
    limit = ProductLimit(line, rows.status > 0, rows.weights)
    earliest = (line.time if rows.start is None else rows.start).min()
    origin = min(0.0, float(earliest)) if start_time is None else start_time
    steps, cells = Steps.observed(rows, labels, line, limit.n_risk, origin)
    if robust is None:
        robust = needs_robust_errors(rows.status, rows.cluster, rows.subject, rows.weights)
    cumhaz, hazard_variance = limit.hazard(split_ties)
    if not se_fit:
        variance = hazard_variance = np.full(len(cumhaz), np.nan)
    elif robust:
        variance, hazard_variance = limit.jackknife(rows.subject if rows.cluster is None else rows.cluster)
    else:
        variance = limit.greenwood()
    surv, variance = (np.exp(-cumhaz), hazard_variance) if from_hazard else (limit.survival(), variance)
    std_err = surv * np.sqrt(np.where(variance < np.inf, variance, np.nan))
    return SurvivalEstimate(
        steps, surv[cells], std_err[cells], cumhaz[cells], np.sqrt(hazard_variance[cells]), confidence, robust
    )
