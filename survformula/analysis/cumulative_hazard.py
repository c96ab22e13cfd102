"""Rows' cumulative hazards and their errors, for every kind of baseline and term.

A baseline gives its cumulative hazard as a running sum of increments. A row's is the same sum
with each increment multiplied by the row's relative hazard at that time.
"""

from typing import NamedTuple

import numpy as np

from survformula.analysis.prediction import RelativeHazard, row_offsets
from survformula.arrays import Floats, Ints
from survformula.design.new_rows import NewRows
from survformula.engine.linalg import quadratic_forms, row_chunks
from survformula.engine.predictor import Predictor
from survformula.engine.risk_sets import RiskSets
from survformula.engine.sweep import Sweep
from survformula.engine.timeline import dense_codes, running_total
from survformula.models.baselines import Increments
from survformula.models.fitted import Fitted

# With more rows x increments than this and few times, the sweep's interpolation is the faster way.
_SWEEP_FROM_CELLS = 5_000_000
_FEW_TIMES = 50
# A finite risk, however great, still gives no hazard where the baseline has none.
_HIGHEST_LOG_RISK = 700.0


class _Spans(NamedTuple):
    """Ranges of increments to sum: one row of them for all rows, or one for each."""

    low: Ints
    high: Ints

    def take(self, chunk: slice) -> "_Spans":
        return self if len(self.high) == 1 else _Spans(self.low[chunk], self.high[chunk])

    def of(self, values: Floats) -> Floats:
        """The sums of (1 or rows, increments, ...) values."""
        running = np.zeros((len(values), values.shape[1] + 1, *values.shape[2:]))
        np.cumsum(values, axis=1, out=running[:, 1:])
        rows = np.arange(len(values))[:, None]
        return (
            running[rows, self.high] - running[rows, self.low] if self.low.any() else running[rows, self.high]
        )


def _own_variance(steps: Increments, spans: _Spans, risk: Floats) -> Floats:
    """Of the sums of increments times (1 or rows, increments) risks, were the coefficients known.

    Increments at one time are parts of an interval, and share its error. Their variances hold their
    covariance with the earlier parts, which a span that begins inside the interval must give back.
    """
    variance = spans.of(risk**2 * steps.variance)
    if not spans.low.any() or (np.diff(steps.times) > 0).all():
        return variance
    low, running = np.minimum(spans.low, len(steps.times) - 1), running_total(steps.mass)
    first, end = (steps.times.searchsorted(steps.times[low], side) for side in ("left", "right"))
    before = running[low] - running[first]
    inside = running[end.clip(spans.low, spans.high)] - running[spans.low]
    shared = steps.variance[first] / np.where(before > 0, steps.mass[first], 1) ** 2
    return variance - 2 * shared * before * inside * risk[np.arange(len(risk))[:, None], low] ** 2


def _proportional(
    fitted: Fitted, hazard: RelativeHazard, rows: Ints, steps: Increments, spans: _Spans, with_variance: bool
) -> tuple[Floats, Floats | None]:
    risk = np.exp(np.minimum(hazard.fixed[rows], _HIGHEST_LOG_RISK))[:, None]
    total = spans.of(steps.mass[None])
    if not with_variance:
        return risk * total, None
    columns = np.zeros((len(rows), len(fitted.covariance)))
    if hazard.blocks:
        columns[:, fitted.model.columns] = np.hstack(
            [block.pairs(rows, risk[:, 0]) for block in hazard.blocks]
        )
    drift = spans.of((steps.gradient * steps.mass[:, None])[None])
    pulled = columns @ fitted.covariance
    cross = pulled @ drift[0].T if len(drift) == 1 else (drift @ pulled[:, :, None])[:, :, 0]
    variance = _own_variance(steps, spans, np.ones((1, len(steps.times))))
    variance = variance + quadratic_forms(drift, fitted.covariance)
    variance = variance + total * (2 * cross + total * (pulled * columns).sum(axis=1, keepdims=True))
    return risk * total, risk * (risk * np.maximum(variance, 0))


def _risks(hazard: RelativeHazard, rows: Ints, steps: Increments, spans: _Spans) -> Floats:
    risk = np.exp(np.minimum(hazard(rows, steps.times), _HIGHEST_LOG_RISK))
    if not spans.low.any():
        return risk
    # A row's terms may be undefined before it enters.
    return np.where(np.arange(len(steps.times)) >= spans.low.min(axis=1, keepdims=True), risk, 0)


def _moments(
    fitted: Fitted, hazard: RelativeHazard, rows: Ints, steps: Increments, spans: _Spans
) -> tuple[Floats, Floats, Floats]:
    """The sums, their variance were the coefficients known, and their derivatives by the coefficients."""
    risk = _risks(hazard, rows, steps, spans)
    mass, gradient = risk * steps.mass, np.repeat(steps.gradient[None], len(rows), axis=0)
    if hazard.blocks:
        columns = np.concatenate([block.grid(rows, steps.times) for block in hazard.blocks], axis=2)
        gradient[:, :, fitted.model.columns] += np.where(risk[:, :, None] == 0, 0, columns)
    return spans.of(mass), _own_variance(steps, spans, risk), spans.of(gradient * mass[:, :, None])


def _varying(
    fitted: Fitted, hazard: RelativeHazard, rows: Ints, steps: Increments, spans: _Spans, with_variance: bool
) -> tuple[Floats, Floats | None]:
    if not with_variance:
        return spans.of(_risks(hazard, rows, steps, spans) * steps.mass), None
    total, own, drift = _moments(fitted, hazard, rows, steps, spans)
    return total, own + quadratic_forms(drift, fitted.covariance)


def _swept(hazard: RelativeHazard, rows: Ints, steps: Increments) -> Floats:
    blocks, coefs = zip(*hazard.varying, strict=True)
    predictor = Predictor(blocks, [None] * len(blocks), np.arange(len(hazard.fixed)), None)
    count = len(steps.times)
    last = np.zeros(predictor.n, dtype=np.intp)
    last[rows] = count
    sweep = Sweep(predictor, RiskSets(steps.times, np.zeros(count, dtype=np.intp), 0 * last, last))
    counted = (np.arange(count)[:, None] < steps.ends) * steps.mass[:, None]
    return sweep.at(hazard.fixed, predictor.from_design(np.concatenate(coefs))).to_rows(counted)[rows]


def in_stratum(
    fitted: Fitted,
    hazard: RelativeHazard,
    rows: Ints,
    stratum: int,
    stop: Floats,
    start: Floats | None = None,
    with_variance: bool = False,
) -> tuple[Floats, Floats | None]:
    """The hazard accumulated over (start, stop], which have a row for each of `rows`, or one for all."""
    bounds = stop if start is None else np.stack([start, stop])
    times, where = dense_codes(bounds.ravel())
    steps = fitted.baseline.knowing(hazard.blocks).increments(stratum, times)
    ends = steps.ends[where].reshape(bounds.shape)
    spans = _Spans(np.zeros_like(ends), ends) if start is None else _Spans(*ends)
    if not hazard.varying:
        return _proportional(fitted, hazard, rows, steps, spans, with_variance)
    many = len(rows) * len(steps.times) > _SWEEP_FROM_CELLS and 16 * len(rows) > len(hazard.fixed)
    shared = len(times) <= _FEW_TIMES and start is None and len(stop) == 1
    if many and shared and not with_variance and (np.diff(steps.times) > 0).all():
        return _swept(hazard, rows, steps)[:, where], None
    width = len(steps.times) * (len(fitted.covariance) if with_variance else 4)
    chunks = row_chunks(len(rows), width, 1 << 20)
    parts = [
        _varying(fitted, hazard, rows[chunk], steps, spans.take(chunk), with_variance) for chunk in chunks
    ]
    variances = [variance for _, variance in parts if variance is not None]
    return np.concatenate([part[0] for part in parts]), np.concatenate(variances) if variances else None


def along_path(
    fitted: Fitted, hazard: RelativeHazard, rows: Ints, strata: Ints, start: Floats, stop: Floats
) -> tuple[Floats, Floats]:
    """One subject's hazard and its variance, over rows that each run from `start` to a row of `stop`."""
    total, own = np.zeros((2, stop.shape[1]))
    drift = np.zeros((stop.shape[1], len(fitted.covariance)))
    for j, stratum in enumerate(strata.tolist()):
        times, where = np.unique(np.append(start[j], stop[j]), return_inverse=True)
        steps = fitted.baseline.knowing(hazard.blocks).increments(stratum, times)
        spans = _Spans(np.full((1, len(times)), steps.ends[0]), steps.ends[None])
        parts = _moments(fitted, hazard, rows[j : j + 1], steps, spans)
        for whole, part in zip((total, own, drift), parts, strict=True):
            whole += part[0, where[1:]]
    return total, own + quadratic_forms(drift, fitted.covariance)


def by_stratum(strata: Ints) -> list[tuple[int, Ints]]:
    """Each stratum that occurs, with its rows."""
    order = strata.argsort(kind="stable")
    return [
        (int(strata[rows[0]]), rows)
        for rows in np.split(order, np.diff(strata[order]).nonzero()[0] + 1)
        if len(rows)
    ]


def cumulative_hazard(
    fitted: Fitted, rows: NewRows, stop: Floats, start: Floats | None = None, with_variance: bool = False
) -> tuple[Floats, Floats]:
    """Each row's hazard over (start, stop] and its variance, which is 0 unless asked for.

    `stop` and `start` are (1, times) for times shared by all the rows, or (rows, 1).
    """
    hazard = RelativeHazard(fitted, rows.blocks, row_offsets(fitted, rows))
    return in_strata(fitted, hazard, rows.everyone, rows.strata, stop, start, with_variance)


def in_strata(
    fitted: Fitted,
    hazard: RelativeHazard,
    rows: Ints,
    strata: Ints,
    stop: Floats,
    start: Floats | None = None,
    with_variance: bool = False,
) -> tuple[Floats, Floats]:
    """The same for some of a hazard's `rows`, each in its own stratum."""
    total, variance = np.zeros((len(rows), stop.shape[1])), np.zeros((len(rows), stop.shape[1]))
    with np.errstate(over="ignore", invalid="ignore"):
        for stratum, members in by_stratum(strata):
            own = slice(None) if len(stop) == 1 else members
            begin = None if start is None else start[own]
            total[members], spread = in_stratum(
                fitted, hazard, rows[members], stratum, stop[own], begin, with_variance
            )
            if spread is not None:
                variance[members] = spread
    return total, variance
