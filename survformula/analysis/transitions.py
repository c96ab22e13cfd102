"""The joint summary of a factor event's Cox models, and their probabilities in state."""

from functools import cached_property
from typing import Any

import numpy as np

from survformula.analysis.cumulative_hazard import in_strata
from survformula.analysis.curves import Confidence, Steps
from survformula.analysis.inference import Test
from survformula.analysis.prediction import RelativeHazard, row_offsets
from survformula.analysis.state_curves import StateEstimate
from survformula.analysis.summary import NumberTable, Summary, cox_snell
from survformula.arrays import Floats, Ints
from survformula.design.new_rows import NewRows
from survformula.engine.concordance import concordance
from survformula.engine.intervals import limit_table
from survformula.engine.linalg import chi_square, row_chunks
from survformula.engine.recurrences import solve_recurrence
from survformula.engine.timeline import Timeline
from survformula.errors import DataError
from survformula.models.transitions import Transitions

_CELLS_AT_ONCE = 1 << 19


class JointSummary:
    """The likelihoods are separate, so their tests add up; the robust ones are taken jointly."""

    def __init__(self, joint: Transitions) -> None:
        self.joint, self.parts = joint, [Summary(fitted) for fitted in joint.fits]
        self.n, self.nevent = joint.sample.n, sum(part.nevent for part in self.parts)
        self.is_robust = joint.is_robust

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.joint,)

    def _stacked(self, tables: list[NumberTable]) -> NumberTable:
        """A table of each transition, one under another."""
        pairs = zip(tables, self.joint.labels, strict=True)
        rows = [f"{row}_{label}" for table, label in pairs for row in table.rows]
        return NumberTable(rows, tables[0].columns, np.concatenate([table.values for table in tables]))

    @cached_property
    def coefficients(self) -> NumberTable:
        return self._stacked([part.coefficients for part in self.parts])

    def ratio_table(self, multiplier: float, level: float) -> NumberTable:
        return self._stacked([part.ratio_table(multiplier, level) for part in self.parts])

    @property
    def smooth_table(self) -> NumberTable:
        return self._stacked([part.smooth_table for part in self.parts])

    @property
    def term_tests(self) -> NumberTable:
        return self._stacked([part.term_tests for part in self.parts])

    @property
    def rsq(self) -> tuple[float, float]:
        return cox_snell(self.logtest.statistic, sum(one.loglik_null for one in self.joint.fits), self.n)

    @cached_property
    def logtest(self) -> Test:
        tests = [part.logtest for part in self.parts]
        return Test.of(sum(test.statistic for test in tests), sum(test.df for test in tests))

    @cached_property
    def waldtest(self) -> Test:
        coef = np.concatenate([fitted.estimate.coef for fitted in self.joint.fits])
        statistic, rank = chi_square(coef, self.joint.covariance)
        return Test.of(statistic, self.logtest.df if self.joint.fits[0].is_penalised else rank)

    @cached_property
    def sctest(self) -> Test | None:
        tests = [test for part in self.parts if (test := part.sctest) is not None]
        return Test.of(sum(test.statistic for test in tests), self.logtest.df) if tests else None

    @cached_property
    def robscore(self) -> Test | None:
        joint = self.joint
        if not joint.is_robust or self.sctest is None:
            return None
        scores = [fitted.likelihood.evaluate(np.zeros_like(fitted.coef)).scores() for fitted in joint.fits]
        sums = joint.cluster_sums(scores)[
            :, np.concatenate([~fitted.estimate.aliased for fitted in joint.fits])
        ]
        return Test.of(chi_square(sums.sum(axis=0), sums.T @ sums)[0], self.logtest.df)

    @cached_property
    def concordance(self) -> tuple[float, float] | None:
        """Over the pairs of every transition; None if the hazards' ranks change over time."""
        joint, stacks, first_stratum = self.joint, list[dict[str, Any]](), 0
        for fitted in joint.fits:
            design, rows = fitted.design, fitted.design.episodes.follow_up
            hazard = RelativeHazard(fitted, design.blocks, fitted.episode_offsets, centred=False)
            if hazard.varying:
                return None
            strata, cluster = first_stratum + rows.stratum_codes, joint.clusters[joint.rows_of(fitted)]
            stacks.append(
                {"risk": hazard.fixed, "stop": rows.stop, "event": rows.event, "start": rows.start}
                | {"strata": strata, "weights": rows.weights, "cluster": design.episodes.spread(cluster)}
            )
            first_stratum = strata.max() + 1
        whole: dict[str, Any] = {
            name: np.concatenate([one[name] for one in stacks])
            for name, first in stacks[0].items()
            if first is not None
        }
        found = concordance(whole.pop("risk"), whole.pop("stop"), whole.pop("event"), **whole)
        return found.concordance, found.se


def _occupancy(joint: Transitions, jumps: Floats) -> Floats:
    """From hazard jumps of (transitions, rows, times), the products of their matrix exponentials."""
    (_, n, count), (sources, targets) = jumps.shape, np.array(joint.ends).T
    size = len(joint.states)
    if not sources.any():  # competing risks, whose exponentials have a closed form
        total, pstate = jumps.sum(axis=0), np.zeros((size, n, count))
        pstate[0] = np.exp(-total.cumsum(axis=1))
        leaving = -np.expm1(-total) / np.where(total > 0, total, 1)
        leaving[:, 1:] *= pstate[0, :, :-1]
        pstate[targets] = (jumps * leaving).cumsum(axis=2)
        return pstate.transpose(1, 2, 0)
    from scipy.linalg import expm

    rates = np.zeros((n, count, size, size))
    rates[:, :, sources, targets] = jumps.transpose(1, 2, 0)
    rates -= np.eye(size) * rates.sum(axis=3, keepdims=True)
    steps, moving = np.tile(np.eye(size), (n, count, 1, 1)), jumps.any(axis=0)
    steps[moving] = expm(rates[moving])
    first = np.zeros((n, count, 1, size))
    first[:, 0] = steps[:, 0, :1]
    steps[:, 0] = 0  # each row starts afresh
    return solve_recurrence(steps.reshape(-1, size, size), first.reshape(-1, 1, size)).reshape(n, count, size)


def _probabilities(joint: Transitions, rows: list[NewRows], grid: Floats, wanted: Ints | slice) -> Floats:
    """At the `wanted` times of a `grid` that has every event's: (rows, times, states), some rows at once."""
    size, count = len(joint.states), len(grid[wanted])
    limit_table(rows[0].n * count, size, "Ask for fewer rows.")
    found = np.empty((rows[0].n, count, size))
    hazards = [
        (fitted, RelativeHazard(fitted, own.blocks, row_offsets(fitted, own)), own.strata)
        for fitted, own in zip(joint.fits, rows, strict=True)
    ]
    for chunk in row_chunks(len(found), len(grid) * size * size, _CELLS_AT_ONCE):
        chosen = rows[0].everyone[chunk]
        totals = [
            in_strata(fitted, own, chosen, strata[chunk], grid[None])[0] for fitted, own, strata in hazards
        ]
        found[chunk] = _occupancy(joint, np.diff(np.array(totals), prepend=0))[:, wanted]
    return found


def state_probabilities(joint: Transitions, newdata: Any, times: Floats) -> tuple[NewRows, Floats]:
    """Of rows that start in the first state: (complete rows, times, states)."""
    rows, response = [fitted.model.rows_over_time(newdata) for fitted in joint.fits], joint.sample.response
    events = response.stop[response.event > 0]
    grid = np.union1d(events[events <= times.max()], times)
    return rows[0], _probabilities(joint, rows, grid, grid.searchsorted(times))


def _strata_of(joint: Transitions, rows: NewRows) -> Ints:
    """New rows' strata, numbered as in the whole sample."""
    own, whole = joint.fits[0].design.sample.strata, joint.sample.strata
    if own is None or whole is None:
        return rows.strata
    return np.array([whole.levels.index(level) for level in own.levels])[rows.strata]


def predicted_states(joint: Transitions, newdata: Any, confidence: Confidence) -> StateEstimate:
    """A curve for each row of `newdata`, at the times of its stratum."""
    rows, sample = [fitted.model.rows_over_time(newdata) for fitted in joint.fits], joint.sample
    if not len(rows[0].index):
        raise DataError("newdata has no rows, so there is no curve to predict.")
    if rows[0].n < len(rows[0].index):
        label = rows[0].index.delete(rows[0].complete)[0]
        raise DataError(
            f"Row {label} of newdata has a missing value, so it has no curve. Complete or drop it."
        )
    response = sample.response
    group = np.zeros(sample.n, dtype=np.intp) if sample.strata is None else sample.strata.codes
    line = Timeline(response.stop, response.start, group)
    weight = 1.0 if sample.weights is None else sample.weights
    times, strata = np.unique(line.time), _strata_of(joint, rows[0])
    pstate, runs = _probabilities(joint, rows, times, slice(None)), line.runs
    cells = [slice(runs.starts[stratum], runs.ends[stratum]) for stratum in strata]
    counts = [line.leaving(weight * happened) for happened in (response.event > 0, response.event == 0)]
    columns = (
        [values[run] for run in cells] for values in (line.time, line.at_risk(sample.weights), *counts)
    )
    labels = None if len(cells) == 1 else [str(label) for label in rows[0].index]
    steps = Steps.stacked(labels, np.bincount(group)[strata].tolist(), *columns)
    size, entered = len(joint.states), response.event.astype(np.intp)
    arrivals = np.bincount(group.astype(np.intp) * size + entered, weight * (entered > 0), len(runs) * size)
    along = pstate[steps.runs.owner, times.searchsorted(steps.time)]
    return StateEstimate.predicted(steps, joint.states, along, arrivals.reshape(-1, size)[strata], confidence)
