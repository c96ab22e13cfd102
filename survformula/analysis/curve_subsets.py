"""Some of a set of curves, and curves in another unit of time."""

from dataclasses import dataclass, replace

import numpy as np

from survformula.analysis.curves import CurveRows, Steps
from survformula.analysis.state_curves import StateEstimate
from survformula.analysis.survival_curves import Reader, SurvivalEstimate
from survformula.arrays import Floats, Ints
from survformula.engine.aalen_johansen import AalenJohansen
from survformula.engine.timeline import Runs, running_total


def _rows_of(rows: CurveRows | None, chosen: Ints, count: int) -> CurveRows | None:
    if rows is None or rows.group is None:
        return rows
    renumbered = np.full(count, -1)
    renumbered[chosen] = np.arange(len(chosen))
    group = renumbered[rows.group]
    return replace(rows, group=group).take(group >= 0)


def _steps_of(steps: Steps, chosen: Ints) -> tuple[Steps, Ints]:
    """The steps of the chosen curves, and where they lie among all."""
    runs = Runs(running_total(steps.runs.lengths[chosen]))
    kept = np.arange(runs.bounds[-1]) + (steps.runs.starts[chosen] - runs.starts)[runs.owner]
    some = replace(
        steps,
        labels=steps.labels and [steps.labels[k] for k in chosen],
        runs=runs,
        records=steps.records[chosen],
        subjects=None if steps.subjects is None else steps.subjects[chosen],
        rows=_rows_of(steps.rows, chosen, len(steps.runs)),
        **{name: getattr(steps, name)[kept] for name in ("time", "n_risk", "n_event", "n_censor")},
    )
    return some, kept


@dataclass(frozen=True, eq=False)
class _SomeReader:
    read: Reader
    chosen: Ints

    def __call__(self, curve: Ints, time: Floats) -> tuple[Floats, Floats]:
        return self.read(self.chosen[curve], time)


@dataclass(frozen=True, eq=False)
class _SomeAreas:
    jackknife: "AalenJohansen | _SomeAreas"
    chosen: Ints

    def area_errors(self, origin: float, limit: float) -> Floats:
        return self.jackknife.area_errors(origin, limit)[self.chosen]


def some_survival(estimate: SurvivalEstimate, chosen: Ints) -> SurvivalEstimate:
    """The curves at these distinct positions, in that order."""
    steps, kept = _steps_of(estimate.steps, chosen)
    values = {name: getattr(estimate, name)[kept] for name in ("surv", "std_err", "cumhaz", "std_chaz")}
    return replace(
        estimate, steps=steps, between=estimate.between and _SomeReader(estimate.between, chosen), **values
    )


def some_states(estimate: StateEstimate, chosen: Ints) -> StateEstimate:
    """As `some_survival`, with all the states of each curve."""
    steps, kept = _steps_of(estimate.steps, chosen)
    parts = {name: getattr(estimate, name)[kept] for name in ("pstate", "std_err")}
    parts |= {name: getattr(estimate, name)[chosen] for name in ("initial", "initial_std_err", "arrivals")}
    parts["jackknife"] = estimate.jackknife and _SomeAreas(estimate.jackknife, chosen)
    return replace(estimate, steps=steps, **parts)


def in_units(steps: Steps, scale: float) -> Steps:
    """The same steps with every time divided by `scale`."""
    rows = steps.rows
    if rows is not None:
        rows = replace(rows, stop=rows.stop / scale, start=None if rows.start is None else rows.start / scale)
    return replace(steps, time=steps.time / scale, origin=steps.origin / scale, rows=rows)
