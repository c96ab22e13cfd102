"""Each subject's predicted risk of the event by some times, beside what happened."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survformula.analysis.outcomes import Cohort
from survformula.arrays import Floats, Ints
from survformula.engine.horizon import Censoring
from survformula.engine.intervals import ROUNDING, snap
from survformula.engine.risk_sets import FollowUp
from survformula.errors import ArgumentError


@dataclass(frozen=True, eq=False)
class Forecast:
    """`follow_up` has a row a subject, all from one start; `risk` has a column for each of the `times`."""

    follow_up: FollowUp
    risk: Floats
    times: Floats

    @cached_property
    def _censoring(self) -> Censoring:
        return Censoring(self.follow_up.stop, self.follow_up.event, self.follow_up.weights)

    def auc(self) -> Floats:
        return np.array([self._censoring.roles(t).auc(self.risk[:, j]) for j, t in enumerate(self.times)])

    def brier(self) -> Floats:
        return np.array([self._censoring.roles(t).brier(self.risk[:, j]) for j, t in enumerate(self.times)])


def _refuse(reason: str, remedy: str = "") -> ArgumentError:
    return ArgumentError(
        f"A risk by a given time needs every subject followed from the same start, but {reason}. "
        f"{remedy}concordance() takes any start-stop rows."
    )


def _last_rows(rows: FollowUp, subjects: Ints | None, risk: Floats) -> Ints:
    """Each subject's last row, if its rows are one stretch of follow-up that was merely split."""
    assert rows.start is not None
    subjects = np.arange(rows.n) if subjects is None else subjects
    order = np.lexsort((rows.start, subjects))
    goes_on = np.diff(subjects[order]) == 0
    earlier, later = order[:-1][goes_on], order[1:][goes_on]
    if (rows.start[order[np.append(True, ~goes_on)]] > rows.start.min()).any():
        raise _refuse(
            "some rows enter late", "If they continue a subject's earlier rows, give id=. Otherwise, "
        )
    if rows.event[earlier].any() or not np.allclose(rows.start[later], rows.stop[earlier], ROUNDING, 0):
        raise _refuse("some subjects have gaps in their follow-up, or go on after an event")
    same_weights = rows.weights is None or np.array_equal(rows.weights[earlier], rows.weights[later])
    if not (same_weights and np.allclose(risk[earlier], risk[later], 1e-9, 1e-12)):
        raise ArgumentError(
            "The covariates or weights of some subjects change between their rows, so no one risk is "
            "predicted for them at the start. Use concordance(), or give newdata= with a row a subject."
        )
    return order[np.append(~goes_on, True)]


def forecast(cohort: Cohort, survival: Callable[[Floats], Floats], times: Floats) -> Forecast:
    """`survival(times)` has a row for each row of the cohort's data, complete or not."""
    rows, known = cohort.follow_up, np.arange(len(cohort.rows.index))[cohort.rows.complete][cohort.known]
    subjects = cohort.id
    if rows.weights is not None:
        counted = rows.weights.nonzero()[0]
        rows, known = rows.take(counted), known[counted]
        subjects = None if subjects is None else subjects[counted]
    times = snap(times, np.unique(rows.stop))
    if times.max() > rows.stop.max():
        raise ArgumentError(
            f"Follow-up ends at {rows.stop.max():g}, so nobody's state at {times.max():g} is known. "
            "Ask for earlier times."
        )
    if rows.start is None:
        return Forecast(rows, 1 - survival(times)[known], times)
    origin = rows.start.min()
    surviving = survival(np.append(origin, np.maximum(times, origin)))[known]
    risk = 1 - surviving[:, 1:] / surviving[:, :1]
    last = _last_rows(rows, subjects, risk)
    return Forecast(replace(rows.take(last), start=None), risk[last], times)
