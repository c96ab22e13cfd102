"""What all curves share: their steps laid end to end, counts at any times, and confidence limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from survformula.analysis.inference import normal_multiplier
from survformula.arrays import Bools, Floats, Ints
from survformula.bases.checks import finite_numbers
from survformula.engine.timeline import Runs, Timeline, running_total
from survformula.errors import ArgumentError, choose

CONF_TYPES = ("log", "log-log", "plain", "logit", "arcsin", "none")
MAX_CURVE_TIMES = 100_000_000


@dataclass(frozen=True)
class Confidence:
    """The scale on which a probability's interval is symmetric, and its level."""

    type: str = "log"
    level: float = 0.95

    def __post_init__(self) -> None:
        choose("conf_type", self.type, CONF_TYPES)
        normal_multiplier(self.level, "conf_int")

    def limits(self, p: Floats, se: Floats) -> tuple[Floats, Floats]:
        """Lower and upper limits by the delta method; a probability with no error is its own limits."""
        if self.type == "none":
            return np.full_like(p, np.nan), np.full_like(p, np.nan)
        with np.errstate(all="ignore"):
            half = np.multiply.outer([-1.0, 1.0], ndtri((1 + self.level) / 2) * se)
            if self.type == "log":
                limits = p * np.exp(half / p)
            elif self.type == "log-log":
                limits = p ** np.exp(half / (p * np.log(p)))
            elif self.type == "logit":
                limits = expit(logit(p) + half / (p * (1 - p)))
            elif self.type == "arcsin":
                limits = (
                    np.sin((np.arcsin(p**0.5) + half / (2 * (p * (1 - p)) ** 0.5)).clip(0, np.pi / 2)) ** 2
                )
            else:
                limits = p + half
        lower, upper = np.where(se == 0, p, np.minimum(np.maximum(limits, 0.0), 1.0))
        return lower, upper


@dataclass(frozen=True)
class CurveRows:
    """The rows behind observed curves. ``group`` numbers the curves from 0, with none empty.

    ``status`` is 0 for a censored row; ``subject`` and ``cluster`` are codes from 0.
    """

    stop: Floats
    status: Ints
    start: Floats | None = None
    group: Ints | None = None
    weights: Floats | None = None
    subject: Ints | None = None
    cluster: Ints | None = None

    def take(self, keep: Bools) -> "CurveRows":
        """Some of the rows."""
        return replace(self, **{name: part[keep] for name, part in vars(self).items() if part is not None})


class Places(NamedTuple):
    """Points on curves: the curve, the time, the step in force (-1 before the first), and the counts."""

    curve: Ints
    time: Floats
    step: Ints
    n_risk: Floats
    n_event: Floats

    def read(self, values: Floats, initial: float | Floats) -> Floats:
        """The values in force; ``initial`` is one number, or has a row for each curve."""
        found = np.empty((len(self.step), *values.shape[1:]))
        begun = self.step >= 0
        found[begun] = values[self.step[begun]]
        found[~begun] = initial[self.curve[~begun]] if isinstance(initial, np.ndarray) else initial
        return found


@dataclass(frozen=True)
class Steps:
    """The times of several curves, one curve after another, with the weighted counts at each.

    ``labels`` is None for a lone curve with no name. ``records`` counts each curve's rows and
    ``subjects`` its ids, if there are any. Areas under the curves are taken from ``origin``.
    """

    labels: Sequence[str] | None
    runs: Runs
    time: Floats
    n_risk: Floats
    n_event: Floats
    n_censor: Floats
    records: Ints
    origin: float
    subjects: Ints | None = None
    rows: CurveRows | None = None

    @classmethod
    def observed(
        cls, rows: CurveRows, labels: Sequence[str] | None, line: Timeline, n_risk: Floats, origin: float
    ) -> tuple["Steps", Bools | slice]:
        """The steps of the rows' timeline, and which of its cells they are.

        A time at which subjects only pass from one row to their next is no step.
        """
        weight = 1.0 if rows.weights is None else rows.weights
        records = np.array([len(rows.stop)]) if rows.group is None else np.bincount(rows.group)
        censored, subjects, runs = rows.status == 0, None, line.runs
        cells: Bools | slice = slice(None)
        if rows.subject is not None:
            subjects, continued = _subjects(rows, rows.subject, line)
            censored = censored & ~continued
            cells = line.leaving(censored | (rows.status > 0)) > 0
            runs = Runs(running_total(cells)[runs.bounds])
        n_event, n_censor = line.leaving(weight * (rows.status > 0)), line.leaving(weight * censored)
        time, n_risk, n_event, n_censor = (values[cells] for values in (line.time, n_risk, n_event, n_censor))
        return cls(labels, runs, time, n_risk, n_event, n_censor, records, origin, subjects, rows), cells

    @classmethod
    def stacked(
        cls,
        labels: Sequence[str] | None,
        records: Sequence[int],
        time: Sequence[Floats],
        n_risk: Sequence[Floats],
        n_event: Sequence[Floats],
        n_censor: Sequence[Floats],
    ) -> "Steps":
        """The steps of predicted curves, from one entry for each curve; each has at least one time."""
        runs = Runs(running_total(np.array([len(times) for times in time])))
        times, *counts = (np.concatenate(part, dtype=float) for part in (time, n_risk, n_event, n_censor))
        return cls(
            labels, runs, times, counts[0], counts[1], counts[2], np.asarray(records), min(0, times.min())
        )

    @property
    def names(self) -> Sequence[str]:
        """A name for every curve."""
        return ["all"] if self.labels is None else self.labels

    @property
    def size(self) -> Floats:
        """R's n: each curve's subjects if ids are known, and otherwise its largest risk set."""
        return np.maximum.reduceat(self.n_risk, self.runs.starts) if self.subjects is None else self.subjects

    def total(self, values: Floats) -> Floats:
        """The sum over each curve's steps."""
        return np.add.reduceat(values, self.runs.starts)

    def widths(self, limit: float) -> tuple[Floats, Floats]:
        """For how long, up to ``limit``, each curve keeps its starting value, and each step's value."""
        time = np.minimum(self.time, limit)
        until = np.append(time[1:], limit)
        until[self.runs.ends - 1] = limit
        return time[self.runs.starts] - self.origin, until - time

    def limit(self, limit: float | None) -> float:
        """The end of a restricted mean: by default the last time of any curve."""
        if limit is None:
            return float(self.time.max())
        if not (isinstance(limit, Real) and self.origin < limit < np.inf):
            raise ArgumentError(
                f"limit={limit!r} must be a finite time after the curves' start, {self.origin:g}."
            )
        return float(limit)

    def places(self, times: Any = None, censored: bool = False, extend: bool = False) -> Places:
        """The event times, or the given times in order, with the events since the previous one."""
        runs = self.runs
        if times is None:
            step = np.arange(len(self.time)) if censored else np.flatnonzero(self.n_event > 0)
            return Places(runs.owner[step], self.time[step], step, self.n_risk[step], self.n_event[step])
        times = np.sort(finite_numbers("times", times))
        if len(runs) * len(times) > MAX_CURVE_TIMES:
            raise ArgumentError(
                f"{len(runs):,} curves at {len(times):,} times exceed {MAX_CURVE_TIMES:,} rows. "
                "Give fewer times."
            )
        span = times.searchsorted(self.time, side="left")
        reached = self._by_span(runs.owner, span, times)[:, :-1].cumsum(axis=1)
        step = np.where(reached > 0, runs.starts[:, None] + reached - 1, -1)
        n_event = self._by_span(runs.owner, span, times, self.n_event)[:, :-1]
        keep = extend | (times <= self.time[runs.ends - 1, None])
        curve, column = keep.nonzero()
        return Places(curve, times[column], step[keep], self.at_risk(times)[keep], n_event[keep])

    def at_risk(self, times: Floats) -> Floats:
        """The weight at risk in each curve at each of the sorted times."""
        runs, rows = self.runs, self.rows
        passed = self._by_span(runs.owner, times.searchsorted(self.time, side="right"), times)
        following = runs.starts[:, None] + passed[:, :-1].cumsum(axis=1)
        at_risk = np.where(following < runs.ends[:, None], self.n_risk.take(following, mode="clip"), 0.0)
        if rows is None or rows.start is None:
            return at_risk
        # Rows at risk at the next step may not have entered yet. The earliest count from their start itself.
        start = np.where(rows.start == rows.start.min(), np.nextafter(rows.start, -np.inf), rows.start)
        group = np.zeros(len(start), dtype=np.intp) if rows.group is None else rows.group
        spans = times.searchsorted(start, side="right"), times.searchsorted(rows.stop, side="right")
        entering, leaving = (self._by_span(group, span, times, rows.weights) for span in spans)
        present = np.subtract(*(self._by_span(group, span, times) for span in spans)).cumsum(axis=1) > 0
        return np.where(present, (entering - leaving).cumsum(axis=1), 0.0)[:, :-1]

    def _by_span(self, curve: Ints, span: Ints, times: Floats, weights: Floats | None = None) -> Floats:
        """Totals by curve and by the span between two of the times."""
        width = len(times) + 1
        return np.bincount(curve * width + span, weights, len(self.runs) * width).reshape(-1, width)


def reaching(stop: Floats, start_time: float) -> Bools:
    """The rows that a curve conditional on survival to `start_time` uses."""
    last = stop.max()
    if not (isinstance(start_time, Real) and -np.inf < start_time <= last):
        raise ArgumentError(f"start_time={start_time!r} must be a time no later than the last one, {last:g}.")
    return stop >= start_time


def _subjects(rows: CurveRows, subject: Ints, line: Timeline) -> tuple[Ints, Bools]:
    """The subjects in each curve, and the rows that another row of the same subject and curve carries on."""
    order = (subject.astype(np.intp) * len(line.time) + line.exit).argsort()
    curve, ordered = line.runs.owner[line.exit[order]], subject[order]
    same = (ordered[1:] == ordered[:-1]) & (curve[1:] == curve[:-1])
    continued = np.zeros(len(order), dtype=bool)
    if rows.start is not None:
        continued[order[:-1]] = same & (rows.start[order[1:]] == rows.stop[order[:-1]])
    return np.bincount(curve[np.append(True, ~same)]), continued
