"""Each subject's dated records, looked up by time.

Records are matched to subjects by id and to follow-up by time, never by position, so the order of
the rows in either table does not matter.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.intervals import ROUNDING, distinct, expand_ranges, limit_table, snap
from survformula.errors import DataError, choose, warn
from survformula.formula.exposure_window import COARSER_GRID
from survformula.formula.table import Table

FILLS = ("zero", "locf")


@dataclass(frozen=True, eq=False)
class Records:
    """The long table of records, joined to the rows of the subjects' table.

    Attributes
    ----------
    table : Table
        A row a record; evaluate expressions such as ``log(z)`` on it.
    tz_var : str
        The name of the column of times.
    tz : array
        Each record's time.
    owner : array
        Each record's subject, numbered from 0.
    subject : array
        The subject of each row of the subjects' table.
    """

    table: Table
    tz_var: str
    tz: Floats
    owner: Ints
    subject: Ints

    @cached_property
    def grid(self) -> Floats:
        """The sorted distinct times of all the records."""
        return distinct(self.tz)

    def on_grid(self, values: Floats, grid: Floats, fill: str = "zero", label: str = "") -> Floats:
        """Lay out a value for each record as a matrix: the subjects' rows by the points of ``grid``.

        A point with no record holds 0 or, with ``fill="locf"``, the subject's previous value (0 before
        the first). A missing value counts as no record, with a warning that names ``label``.
        """
        choose("fill", fill, FILLS)
        missing = np.isnan(values)
        if missing.any():
            instead = "0" if fill == "zero" else "the previous value"
            warn(
                f"{label or 'The exposure'} is missing in {missing.sum()} of {len(values)} records, which "
                f"count as {instead}. Fill in or drop those records to say what is meant."
            )
        record = self._record_at(grid, np.flatnonzero(~missing))
        if fill == "locf":
            source = np.maximum.accumulate(np.where(record >= 0, np.arange(len(grid)), 0), axis=1)
            record = np.take_along_axis(record, source, axis=1)
        return np.append(values, 0.0)[record][self.subject]

    def recorded(self, grid: Floats) -> Bools:
        """Whether each of the subjects' rows has a record at each point of ``grid``."""
        return (self._record_at(grid, np.arange(len(self.tz))) >= 0)[self.subject]

    def change_times(self, lag: float = 0.0) -> Floats:
        """When each point of the grid takes effect: ``tz + lag``, except for baseline records.

        Baseline records are those at the table's earliest time, if that is 0 or before. They hold
        from the start of follow-up whatever the lag.
        """
        times = self.grid + lag
        if self._has_baseline:
            times[0] = self.grid[0]
        return times

    def changes(
        self, lag: float = 0.0, start: Floats | None = None, stop: Floats | None = None
    ) -> tuple[Ints, Floats]:
        """The subjects' rows and the times at which their own values change, by row and then by time.

        Given ``start`` and ``stop`` for every row, only the changes strictly between them are listed.
        """
        everyone = np.arange(len(self.subject))
        times = self.change_times(lag)
        low = 0 if start is None else np.searchsorted(times, start + ROUNDING * np.abs(start), side="right")
        high = len(times) if stop is None else np.searchsorted(times, stop - ROUNDING * np.abs(stop))
        first, last = self._position(everyone, low), self._position(everyone, high)
        rows, position = expand_ranges(first, np.maximum(first, last))
        return rows, times[self._keys[position] % len(times)]

    def latest(self, rows: Ints, times: Floats, lag: float = 0.0) -> Ints:
        """The record in force for each of the subjects' rows at each time, or -1 if there is none yet.

        That is the last with ``tz + lag`` strictly before the time. The arguments broadcast.
        """
        passed = np.searchsorted(self.change_times(lag), times - ROUNDING * np.abs(times))
        if self._has_baseline:
            passed = np.maximum(passed, times >= self.grid[0])
        record = np.append(-1, self._order)[self._position(rows, passed)]
        return np.where(np.append(self.owner, -1)[record] == self.subject[rows], record, -1)

    def repeats(self) -> Ints:
        """The records whose subject has an earlier record at the same time."""
        return self._order[1:][np.diff(self._keys) == 0]

    @property
    def _has_baseline(self) -> bool:
        return len(self.grid) > 0 and self.grid[0] <= 0

    @cached_property
    def _unsorted_keys(self) -> Ints:
        """Subject and time as one integer, so that one sorted search serves every subject."""
        return self.owner * len(self.grid) + np.searchsorted(self.grid, self.tz)

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self._unsorted_keys, kind="stable")

    @cached_property
    def _keys(self) -> Ints:
        return self._unsorted_keys[self._order]

    def _position(self, rows: Ints, point: Ints | int) -> Ints:
        """How many sorted records come before that grid point of each row's subject."""
        return np.searchsorted(self._keys, self.subject[rows] * len(self.grid) + point)

    def _record_at(self, grid: Floats, records: Ints) -> Ints:
        """Subjects by grid points: which of ``records`` is there, or -1."""
        limit_table(len(self.subject), len(grid), COARSER_GRID)
        times = snap(self.grid, grid)
        off_grid = times[~np.isin(times, grid)]
        if len(off_grid):
            raise DataError(
                f"{self.tz_var} has times that are not on the grid of the fitted data, such as "
                f"{off_grid[0]:g}. Record the exposure at the same times: {len(grid)} points "
                f"from {grid[0]:g} to {grid[-1]:g}."
            )
        point = np.searchsorted(grid, times)[self._unsorted_keys[records] % max(len(times), 1)]
        found = np.full((self.subject.max(initial=-1) + 1, len(grid)), -1)
        found[self.owner[records], point] = records
        return found
