"""The survival curves that a fit predicts: for rows, for a reference row, or along subjects' paths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pandas as pd

from survformula.analysis.cumulative_hazard import along_path, by_stratum, in_stratum
from survformula.analysis.curve_grid import CurveGrid
from survformula.analysis.curves import Confidence, Steps
from survformula.analysis.prediction import RelativeHazard, reference_blocks, row_offsets
from survformula.analysis.survival_curves import SurvivalEstimate
from survformula.arrays import Floats, Ints
from survformula.design.new_rows import NewRows
from survformula.engine.blocks import RowFactor
from survformula.engine.timeline import Runs, running_total
from survformula.errors import ArgumentError, DataError
from survformula.formula.table import as_tables
from survformula.models.fitted import Fitted

MAX_PREDICTED_STEPS = 30_000_000


@dataclass(frozen=True, eq=False)
class Profiles:
    """Curves that each follow one of the hazard's `rows` in one of the `strata`."""

    fitted: Fitted
    hazard: RelativeHazard
    labels: Sequence[str] | None
    rows: Ints
    strata: Ints
    start_time: float | None = None

    def counts(self, grid: CurveGrid) -> list[Floats]:
        return [grid.of(stratum) for stratum in self.strata.tolist()]

    @property
    def first_strata(self) -> Ints:
        return self.strata

    def accumulate(self, times: Sequence[Floats], with_variance: bool) -> list[tuple[Floats, Floats | None]]:
        """Each curve's cumulative hazard and variance at its own times, which a stratum's curves share."""
        found: list[Any] = [None] * len(self.rows)
        for stratum, curves in by_stratum(self.strata):
            stop, start = times[curves[0]][None], None
            if self.start_time is not None:  # an event at the starting time itself counts, as in R
                start = np.full_like(stop, np.nextafter(self.start_time, -np.inf))
                stop = np.maximum(stop, start)
            total, variance = in_stratum(
                self.fitted, self.hazard, self.rows[curves], stratum, stop, start, with_variance
            )
            for j, curve in enumerate(curves.tolist()):
                found[curve] = total[j], None if variance is None else variance[j]
        return found


class _Path(NamedTuple):
    """A subject's rows. `shift` moves each row's times so that it begins where the one before ended."""

    rows: Ints
    strata: Ints
    start: Floats
    stop: Floats
    shift: Floats


@dataclass(frozen=True, eq=False)
class SubjectPaths:
    """Curves that each run through a subject's start-stop rows, laid end to end."""

    fitted: Fitted
    hazard: RelativeHazard
    labels: Sequence[str] | None
    paths: Sequence[_Path]
    start_time: float | None = None

    def counts(self, grid: CurveGrid) -> list[Floats]:
        return [
            np.hstack([self._within(grid, *row) for row in zip(*path[1:], strict=True)])
            for path in self.paths
        ]

    @staticmethod
    def _within(grid: CurveGrid, stratum: int, start: float, stop: float, shift: float) -> Floats:
        counts = grid.of(stratum)
        low, high = counts[0].searchsorted([start, stop], side="right")
        return counts[:, low:high] + np.array([[shift], [0], [0], [0]])

    @cached_property
    def first_strata(self) -> Ints:
        return np.array([path.strata[0] for path in self.paths])

    def accumulate(self, times: Sequence[Floats], with_variance: bool) -> list[tuple[Floats, Floats | None]]:
        found = []
        for path, at in zip(self.paths, times, strict=True):
            own = at - path.shift[:, None]
            own += np.abs(path.shift[:, None]) * 1e-13  # so that rounding cannot lose a shifted jump
            stop = own.clip(path.start[:, None], path.stop[:, None])
            total, variance = along_path(self.fitted, self.hazard, path.rows, path.strata, path.start, stop)
            found.append((total, variance if with_variance else None))
        return found


def _strata_labels(fitted: Fitted) -> Sequence[str] | None:
    strata = fitted.design.sample.strata
    return None if strata is None else strata.levels


def reference_profiles(fitted: Fitted, centred: bool = True) -> Profiles:
    """In each stratum, the row at R's ``means`` or else at 0, with the mean offset."""
    design, sample = fitted.design, fitted.design.sample
    shapeless = [
        t.label for t, b in zip(design.terms, design.blocks, strict=True) if not isinstance(b, RowFactor)
    ]
    if fitted.model.predicts_log_hazard or (centred and shapeless):
        cause = shapeless[0] if shapeless else f"a {fitted.model.name}() fit"
        raise ArgumentError(f"There is no mean row for {cause}. Give newdata with the rows to follow.")
    means = reference_blocks(fitted, "sample" if centred else "zero")
    centres = (block.centre() for block in design.blocks)
    blocks = [
        centre.less(centre) if mean is None else mean for mean, centre in zip(means, centres, strict=True)
    ]
    offset = 0.0 if sample.offset is None else np.average(sample.offset, weights=sample.weights)
    labels = _strata_labels(fitted)
    strata = np.arange(1 if labels is None else len(labels))
    return Profiles(fitted, RelativeHazard(fitted, blocks, np.full(1, offset)), labels, 0 * strata, strata)


def _names_strata(fitted: Fitted, newdata: Any) -> bool:
    """Whether new data has any of the columns that the strata are made of."""
    design, table = fitted.design, as_tables(newdata)[0]
    names = [name for node in design.formula.strata for name in node.variables]
    return not names or any(name in table for name in names)


def _hazard_of(fitted: Fitted, rows: NewRows) -> RelativeHazard:
    if not rows.n:
        raise DataError("newdata has no row with a value for every variable of the model. Fill them in.")
    return RelativeHazard(fitted, rows.blocks, row_offsets(fitted, rows))


def row_profiles(fitted: Fitted, newdata: Any) -> tuple[Profiles, int]:
    """A curve for each complete row, in its stratum or else in every one; and the count of other rows."""
    in_own_stratum = _names_strata(fitted, newdata)
    rows = fitted.model.rows_over_time(newdata, in_own_stratum)
    hazard, levels = _hazard_of(fitted, rows), _strata_labels(fitted)
    names = [str(label) for label in rows.index[rows.complete]]
    if in_own_stratum or levels is None:
        profiles = Profiles(
            fitted, hazard, names if len(rows.index) > 1 else None, rows.everyone, rows.strata
        )
    else:
        labels = (
            levels if len(rows.index) == 1 else [f"{level}, {name}" for name in names for level in levels]
        )
        profiles = Profiles(fitted, hazard, labels, *np.indices((rows.n, len(levels))).reshape(2, -1))
    return profiles, len(rows.index) - rows.n


def subject_paths(fitted: Fitted, newdata: Any, id: Any) -> SubjectPaths:
    """A curve for each `id`, through its rows in their order, or in order of time if they do not overlap."""
    rows = fitted.model.rows(newdata)
    table, response = rows.rows.evaluator.table, fitted.model.response_of(rows.rows.data)
    if response.start is None:
        raise ArgumentError("id= follows a subject through start-stop rows, so it needs a fit to such rows.")
    if isinstance(id, str) and id not in table:
        raise ArgumentError(f'id="{id}" is not a column of newdata. Name one, or give an array.')
    ids = table.series(id) if isinstance(id, str) else pd.Series(id)
    if len(ids) != table.n:
        raise ArgumentError(f"id= has {len(ids):,} values, but newdata has {table.n:,} rows. Give one a row.")
    codes, subjects = ids.factorize()
    if rows.n < table.n or (codes < 0).any() or np.isnan(response.start + response.stop).any():
        raise DataError("A path cannot skip a row, and newdata has missing values or times. Fill them in.")
    paths = []
    for _, own in by_stratum(codes):
        by_time = own[response.start[own].argsort(kind="stable")]
        own = by_time if (response.start[by_time[1:]] >= response.stop[by_time[:-1]]).all() else own
        start, stop = response.start[own], response.stop[own]
        paths.append(_Path(own, rows.strata[own], start, stop, running_total(stop[:-1] - start[1:])))
    labels = [str(subject) for subject in subjects] if len(subjects) > 1 else None
    return SubjectPaths(fitted, _hazard_of(fitted, rows), labels, paths)


def _laid_out(
    curves: Profiles | SubjectPaths, times: Sequence[Floats], se_fit: bool
) -> tuple[Floats, Floats]:
    with np.errstate(over="ignore", invalid="ignore"):
        totals, variances = zip(*curves.accumulate(times, se_fit), strict=True)
    cumhaz = np.concatenate(totals)
    return cumhaz, np.sqrt(np.concatenate(variances)) if se_fit else np.full(len(cumhaz), np.nan)


@dataclass(frozen=True, eq=False)
class _AtAnyTime:
    """Reads continuous curves between their steps."""

    curves: Profiles | SubjectPaths
    se_fit: bool

    def __call__(self, curve: Ints, time: Floats) -> tuple[Floats, Floats]:
        times, column = np.unique(time, return_inverse=True)
        count = len(self.curves.first_strata)
        cumhaz, error = _laid_out(self.curves, [times] * count, self.se_fit)
        return cumhaz[curve * len(times) + column], error[curve * len(times) + column]

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (cloudpickle.dumps((self.curves, self.se_fit)),)  # a term may hold a user's lambda


def _restore(state: bytes) -> _AtAnyTime:
    return _AtAnyTime(*cloudpickle.loads(state))


def predicted_survival(
    curves: Profiles | SubjectPaths,
    confidence: Confidence,
    se_fit: bool = True,
    start_time: float | None = None,
) -> SurvivalEstimate:
    """exp(-cumulative hazard) of each curve, at the times of its stratum's fitted rows."""
    curves, grid = replace(curves, start_time=start_time), CurveGrid(curves.fitted, start_time)
    counts = curves.counts(grid)
    lengths = np.array([block.shape[1] for block in counts])
    if not lengths.all():
        name = "The curve" if curves.labels is None else f"Curve {curves.labels[int(lengths.argmin())]}"
        raise DataError(f"{name} covers none of the fitted rows' times. Leave it out, or start it earlier.")
    if lengths.sum() > MAX_PREDICTED_STEPS:
        raise ArgumentError(
            f"{len(counts):,} curves would have {lengths.sum():,} steps; the limit is "
            f"{MAX_PREDICTED_STEPS:,}. Use fit.survival(newdata, times) at the times that you need."
        )
    time, n_risk, n_event, n_censor = np.hstack(counts)
    origin = min(0.0, float(time.min())) if start_time is None else start_time
    runs, records = Runs(running_total(lengths)), grid.records[curves.first_strata]
    steps = Steps(curves.labels, runs, time, n_risk, n_event, n_censor, records, origin)
    cumhaz, error = _laid_out(curves, [block[0] for block in counts], se_fit)
    between = _AtAnyTime(curves, se_fit) if grid.continuous else None
    return SurvivalEstimate.from_hazard(steps, cumhaz, error, confidence, between)
