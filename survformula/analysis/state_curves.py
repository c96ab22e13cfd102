"""Probabilities in state, observed or predicted, and the subjects' paths through the states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survformula.analysis.curves import Confidence, CurveRows, Steps
from survformula.arrays import Bools, Floats, Ints
from survformula.engine.aalen_johansen import AalenJohansen, Transitions
from survformula.engine.paths import states_at_risk
from survformula.engine.timeline import Runs, Timeline
from survformula.errors import DataError


@dataclass(frozen=True)
class StateEstimate:
    """Probabilities with a row for each step and a column for each state.

    ``initial``, its errors, and ``arrivals`` (the events that lead into each state) have a row for
    each curve. ``jackknife`` gives the errors of the time in state, where they are known.
    """

    steps: Steps
    states: Sequence[str]
    pstate: Floats
    std_err: Floats
    initial: Floats
    initial_std_err: Floats
    arrivals: Floats
    confidence: Confidence
    jackknife: AalenJohansen | None = None

    @classmethod
    def predicted(
        cls,
        steps: Steps,
        states: Sequence[str],
        pstate: Floats,
        arrivals: Floats,
        confidence: Confidence,
        std_err: Floats | None = None,
    ) -> "StateEstimate":
        """Curves that start in the first state, from values laid end to end like the steps."""
        initial = np.tile(np.eye(1, len(states)), (len(steps.runs), 1))
        if std_err is None:
            std_err, confidence = np.full_like(pstate, np.nan), Confidence("none", confidence.level)
        arrivals = np.broadcast_to(arrivals, initial.shape)
        return cls(steps, states, pstate, std_err, initial, np.zeros_like(initial), arrivals, confidence)

    def restricted_mean(self, limit: float) -> tuple[Floats, Floats]:
        """The mean time in each state up to ``limit``, and its error, with a row for each curve."""
        lead, widths = self.steps.widths(limit)
        mean = lead[:, None] * self.initial + self.steps.total(widths[:, None] * self.pstate)
        if self.jackknife is None:
            return mean, np.full_like(mean, np.nan)
        return mean, self.jackknife.area_errors(self.steps.origin, limit)


def current_states(rows: CurveRows, stated: Ints | None, ids: Sequence[object]) -> Ints:
    """The state in which each row is at risk. ``rows.status`` is 1 + the state entered, or 0."""
    return states_at_risk(rows.subject, rows.start, rows.stop, rows.status, ids, stated)


def observed_states(
    rows: CurveRows,
    source: Ints,
    states: Sequence[str],
    labels: Sequence[str] | None,
    confidence: Confidence,
    *,
    se_fit: bool = True,
    start_time: float | None = None,
) -> StateEstimate:
    """Aalen-Johansen curves. Each row is at risk in its ``source``, and ``rows.status`` is as above."""
    n, m = len(source), len(states)
    line = Timeline(rows.stop, rows.start, rows.group)
    curve = line.runs.owner[line.exit]
    weight = np.ones(n) if rows.weights is None else rows.weights
    target = np.where(rows.status > 0, rows.status - 1, source)
    origin, initial = _beginning(rows, source, target != source, curve, start_time)
    cluster = next(codes for codes in (rows.cluster, rows.subject, np.arange(n)) if codes is not None)
    fit = AalenJohansen(line, Transitions(source, target, weight, initial, cluster), m)
    if np.isnan(fit.initial).any():
        raise DataError(
            "A curve has no weight at risk at its start. Drop the rows of weight 0, or set start_time=."
        )
    errors = fit.errors() if se_fit else (np.full_like(fit.pstate, np.nan), np.full_like(fit.initial, np.nan))
    arrivals = np.bincount(curve * m + target, weight * (rows.status > 0), len(line.runs) * m).reshape(-1, m)
    steps, cells = Steps.observed(rows, labels, line, line.at_risk(rows.weights), origin)
    jackknife = fit if se_fit else None
    return StateEstimate(
        steps,
        states,
        fit.pstate[cells],
        errors[0][cells],
        fit.initial,
        errors[1],
        arrivals,
        confidence,
        jackknife,
    )


def _beginning(
    rows: CurveRows, source: Ints, moved: Bools, curve: Ints, start_time: float | None
) -> tuple[float, Bools]:
    """When the curves start, and the rows whose states give the starting probabilities."""
    if rows.start is None:
        origin = min(0.0, float(rows.stop.min())) if start_time is None else start_time
        return origin, np.ones(len(source), dtype=bool)

    def earliest(times: Floats) -> Floats:
        by_curve = np.full(curve.max() + 1, np.inf)
        np.minimum.at(by_curve, curve, times)
        return by_curve[curve]

    entry = earliest(rows.start)
    if start_time is not None:
        return start_time, (rows.start < start_time) | (rows.start == entry)
    # Subjects who all enter together, or all in one state, settle the start; otherwise the first move does.
    order = np.lexsort((rows.start, rows.subject)) if rows.subject is not None else np.arange(len(source))
    entering = order if rows.subject is None else order[Runs.of(rows.subject[order]).starts]
    if np.ptp(source[entering]) == 0 or np.ptp(rows.start[entering]) == 0:
        return float(rows.start.min()), rows.start == entry
    first_move = earliest(np.where(moved, rows.stop, np.inf))
    moment = np.where(entry < first_move.min(), first_move.min(), first_move)
    moment = np.minimum(moment, -earliest(-rows.stop))
    return float(rows.stop.min()), (rows.start < moment) & (moment <= rows.stop)
