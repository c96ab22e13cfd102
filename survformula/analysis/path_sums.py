"""Cumulative hazards and cumulative incidences along paths, with their limits.

Each row's stretch of time is cut into *cells*: the model's intervals, or its quadrature points.
Some paths at a time are laid out as a matrix of paths by cells, so that a running sum never mixes two.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from survformula.analysis.hazard_bands import Band, LogHazards, Shock, log_hazards
from survformula.analysis.paths import Paths
from survformula.arrays import Bools, Floats, Ints
from survformula.design.new_rows import NewRows
from survformula.engine.intervals import expand_ranges, interval_ranges
from survformula.engine.linalg import quadratic_forms
from survformula.engine.risk_sets import Pieces
from survformula.models.baselines import covering, cut_at_jumps
from survformula.models.fitted import Fitted

_BATCH_NUMBERS = 1 << 21


@dataclass(frozen=True, eq=False)
class _Batch:
    """The cells of some paths, in order.

    Attributes
    ----------
    rows, ends
        The frame's rows on these paths, and the (path, number of cells) that each sums.
    owner, times, widths, places
        Each cell's row of the frame, its time and weight, and its (path, place on the path from 1).
    """

    rows: Ints
    ends: tuple[Ints, Ints]
    owner: Ints
    times: Floats
    widths: Floats
    places: tuple[Ints, Ints]

    def _running(self, values: Floats) -> Floats:
        running = np.zeros((self.ends[0][-1] + 1, self.ends[1].max() + 1, *values.shape[1:]))
        running[self.places] = values
        return running.cumsum(axis=1, out=running)

    def totals(self, values: Floats) -> Floats:
        """For each row, the sum over its path's cells so far."""
        return self._running(values)[self.ends]

    def before(self, values: Floats) -> Floats:
        """For each cell, the sum over those before it on its path."""
        return self._running(values)[self.places[0], self.places[1] - 1]


def _lay_out(paths: Paths, run: slice, pieces: Pieces, first: Ints, last: Ints) -> _Batch:
    segment, piece = expand_ranges(first[run], last[run])
    low = np.maximum(paths.start[run][segment], pieces.cuts[piece])
    high = np.minimum(paths.stop[run][segment], pieces.cuts[piece + 1])
    unit = Pieces(np.array([0.0, 1.0]), pieces.points)
    times = high if pieces.points == 1 else (low[:, None] + np.outer(high - low, unit.times)).ravel()
    path, counts = paths.path[run] - paths.path[run][0], (last - first)[run] * pieces.points
    begins = (counts.cumsum() - counts)[path.searchsorted(path)]
    segment = segment.repeat(pieces.points)
    return _Batch(
        rows=paths.rows[run],
        ends=(path, counts.cumsum() - begins),
        owner=paths.rows[run][segment],
        times=times,
        widths=np.outer(high - low, unit.widths).ravel(),
        places=(path[segment], np.arange(1, len(segment) + 1) - begins[segment]),
    )


def _batches(paths: Paths, pieces: Pieces, rows: NewRows, numbers_a_cell: int) -> Iterator[_Batch]:
    if not len(paths.rows):
        return
    pieces = cut_at_jumps(covering(pieces, paths.stop), rows.blocks)
    first, last = interval_ranges(paths.start, paths.stop, pieces.cuts)
    last = np.where(paths.stop > paths.start, last, first)
    longest = int(np.bincount(paths.path, last - first).max()) * pieces.points + 1
    step = max(_BATCH_NUMBERS // (longest * numbers_a_cell), 1)
    for low in range(0, paths.path[-1] + 1, step):
        yield _lay_out(paths, slice(*paths.path.searchsorted([low, low + step])), pieces, first, last)


def _complete(rows: NewRows) -> Bools:
    complete = np.zeros(len(rows.index), dtype=bool)
    complete[rows.complete] = True
    return complete


def _cell_hazards(fitted: Fitted, pieces: Pieces, rows: NewRows, batch: _Batch) -> LogHazards:
    """NaN in the cells of an incomplete row, and so in every sum that includes them."""
    known = _complete(rows)[batch.owner]
    stand_in = np.where(known, batch.owner, rows.rows.index[0])
    hazards = log_hazards(fitted, pieces, rows, stand_in, batch.times)
    hazards.estimate[~known] = np.nan
    return hazards


def _shock_variance(batch: _Batch, shock: Shock, mass: Floats) -> Floats:
    """Neighbouring cells that share a source of error add their errors before they are squared."""
    error, places = np.nan_to_num(mass * shock.scale), np.arange(len(mass))
    fresh = (batch.places[1] == 1) | (np.diff(shock.source, prepend=-1) != 0)
    before = batch.before(error)
    shared = before - before[np.maximum.accumulate(places * fresh)]
    return batch.totals(error * (error + 2 * shared))


def _hazard_totals(fitted: Fitted, batch: _Batch, hazards: LogHazards, band: Band, survival: bool) -> Floats:
    def totals(log_rates: Floats) -> Floats:
        summed = batch.totals(np.exp(log_rates) * batch.widths[:, None])
        return np.exp(-summed) if survival else summed

    value = totals(hazards.estimate[:, None])[:, 0]
    if band.kind == "default":
        limits = totals(band.around(hazards.estimate, hazards.se(fitted)).T).T[:: -1 if survival else 1]
    elif band.kind == "delta":
        mass = np.exp(hazards.estimate) * batch.widths
        variance = quadratic_forms(batch.totals(hazards.gradient * mass[:, None]), fitted.covariance)
        variance += sum(_shock_variance(batch, shock, mass) for shock in hazards.shocks)
        limits = band.around(value, np.sqrt(variance) * (value if survival else 1))
    elif band.kind == "sim":
        limits = band.simulation.limits(totals(band.simulation.draws(hazards)))
    else:
        limits = np.stack([value, value])
    return np.vstack([value, limits])


def cumulative_hazards(
    fitted: Fitted, pieces: Pieces, rows: NewRows, paths: Paths, band: Band, survival: bool
) -> Floats:
    """(3, rows of the frame): the cumulative hazard or the survival probability, and its limits."""
    found = np.full((3, len(rows.index)), np.nan)
    for batch in _batches(paths, pieces, rows, band.cells) if rows.n else ():
        hazards = _cell_hazards(fitted, pieces, rows, batch)
        found[:, batch.rows] = _hazard_totals(fitted, batch, hazards, band, survival)
    return np.where(_complete(rows), found, np.nan)


def _incidence(batch: _Batch, log_rates: Floats, wanted: Ints) -> Floats:
    """From (causes, cells, draws) to (rows, draws). In a cell the causes share the deaths by their rates."""
    rates = np.exp(np.minimum(log_rates, 300))
    total = rates.sum(axis=0)
    mass = total * batch.widths[:, None]
    leaving = np.exp(-batch.before(mass)) * -np.expm1(-mass)
    share = rates[wanted[batch.owner], np.arange(len(total))] / np.where(total == 0, 1, total)
    return batch.totals(share * leaving)


def cumulative_incidences(
    fitted: Fitted, pieces: Pieces, by_cause: Sequence[NewRows], wanted: Ints, paths: Paths, band: Band
) -> Floats:
    """(3, rows of the frame): the incidence of each row's `wanted` cause, and its limits.

    `by_cause` holds the frame's rows once for each cause. The rows of a path want the same one.
    """
    complete = _complete(by_cause[0]) & (wanted >= 0)
    found = np.full((3, len(wanted)), np.nan)
    for batch in _batches(paths, pieces, by_cause[0], band.cells * len(by_cause)) if complete.any() else ():
        hazards = [_cell_hazards(fitted, pieces, rows, batch) for rows in by_cause]
        found[:, batch.rows] = _incidence(
            batch, np.stack([one.estimate[:, None] for one in hazards]), wanted
        ).T
        if band.kind is not None:
            draws = np.stack([band.simulation.draws(one) for one in hazards])
            found[1:, batch.rows] = band.simulation.limits(_incidence(batch, draws, wanted))
    return np.where(complete, found, np.nan)
