"""Survival curves, observed or predicted, with their quantiles and restricted means."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survformula.analysis.curves import Confidence, FollowUp, Steps
from survformula.arrays import Bools, Floats, Ints
from survformula.engine.product_limit import ProductLimit, inverse
from survformula.engine.timeline import Timeline

_ON_THE_LINE = float(np.finfo(float).eps) ** 0.5


@dataclass(frozen=True)
class SurvivalEstimate:
    """Survival and cumulative hazard at each step, each with its own standard error."""

    steps: Steps
    surv: Floats
    std_err: Floats
    cumhaz: Floats
    std_chaz: Floats
    confidence: Confidence
    robust: bool = False

    @classmethod
    def from_hazard(
        cls, steps: Steps, cumhaz: Floats, std_chaz: Floats, confidence: Confidence
    ) -> "SurvivalEstimate":
        """The curves exp(-cumhaz), from values laid end to end like the steps."""
        surv = np.exp(-cumhaz)
        return cls(steps, surv, surv * np.where(surv > 0, std_chaz, 0.0), cumhaz, std_chaz, confidence)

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
        reaches, passes = (
            self._first(curves <= height + _ON_THE_LINE),
            self._first(curves < height - _ON_THE_LINE),
        )
        last = steps.runs.ends - 1 if flat_end_halved else reaches
        time = np.append(steps.time, np.nan)
        return ((time[reaches] + time[np.where(passes < len(steps.time), passes, last)]) / 2).T

    def restricted_mean(self, limit: float) -> tuple[Floats, Floats]:
        """The area under each curve up to ``limit``, and its Greenwood-type error."""
        steps = self.steps
        lead, widths = steps.widths(limit)
        remaining = steps.runs.accumulate(self.surv * widths, reverse=True)
        terms = steps.n_event * inverse(steps.n_risk * (steps.n_risk - steps.n_event))
        return lead + remaining[steps.runs.starts], np.sqrt(steps.total(remaining**2 * terms))

    def _first(self, holds: Bools) -> Ints:
        """Each curve's first step at which a condition holds, or the number of all steps."""
        n = holds.shape[1]
        return np.minimum.reduceat(np.where(holds, np.arange(n), n), self.steps.runs.starts, axis=1)


def observed_survival(
    rows: FollowUp,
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
    robust = _needs_robust_errors(rows) if robust is None else robust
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


def _needs_robust_errors(rows: FollowUp) -> bool:
    """R's rule: clusters, a subject with several events, or fractional weights."""
    if rows.cluster is not None:
        return True
    if rows.subject is not None and np.bincount(rows.subject, rows.status > 0).max() > 1:
        return True
    return rows.weights is not None and bool((rows.weights != np.floor(rows.weights)).any())
