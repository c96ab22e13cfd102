"""The distinct follow-up times of every stratum, laid end to end.

A *cell* is one stratum's distinct stop time. A row is at risk in the consecutive cells from its
``entry`` to its ``exit``, so sums over risk sets are running sums, with no loop over strata::

    stratum  0 0 0 | 1 1        the row (2, 9] of stratum 0 has entry 1 and exit 2
    time     2 5 9 | 4 5
"""

from itertools import pairwise

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.caching import cached_property

_TABLE_FROM_ROWS = 1000
_FEW_RUNS = 16


def dense_codes(values: Floats) -> tuple[Floats, Ints]:
    """The sorted distinct values and each value's place among them; whole numbers need no sorting."""
    if len(values) >= _TABLE_FROM_ROWS:
        low = values.min()
        if values.max() - low < 4 * len(values):
            steps = (values - low).astype(np.intp)
            if (steps + low == values).all():
                present = np.bincount(steps) > 0
                return np.flatnonzero(present) + low, (present.cumsum() - 1)[steps]
    order = values.argsort()
    ordered = values[order]
    is_new = np.empty(len(values), dtype=bool)
    is_new[:1], is_new[1:] = True, ordered[1:] != ordered[:-1]
    codes = np.empty(len(values), dtype=np.intp)
    codes[order] = np.add.accumulate(is_new, dtype=np.intp) - 1
    return ordered[is_new], codes


def running_total(values: Floats) -> Floats:
    """Cumulative sums after a leading zero: entry k is the sum of the first k values."""
    totals = np.zeros(len(values) + 1, dtype=float if values.dtype.kind == "f" else np.intp)
    totals[1:] = values
    np.add.accumulate(totals, out=totals)
    return totals


class Runs:
    """Consecutive stretches of an array, run k being ``bounds[k]:bounds[k + 1]``."""

    def __init__(self, bounds: Ints) -> None:
        self.bounds = bounds
        self.starts, self.ends = bounds[:-1], bounds[1:]
        self.lengths = self.ends - self.starts

    @classmethod
    def of(cls, keys: Ints) -> "Runs":
        """The runs of equal neighbours."""
        return cls(np.concatenate([[0], (keys[1:] != keys[:-1]).nonzero()[0] + 1, [len(keys)]]))

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def owner(self) -> Ints:
        """The run of each position."""
        return np.arange(len(self)).repeat(self.lengths)

    def accumulate(self, values: Floats, ufunc: np.ufunc = np.add, reverse: bool = False) -> Floats:
        """Running sums (or products) along the first axis, begun anew in each run.

        Runs never share a sum, so one's size or infinities cost another no digits.
        """
        result = np.empty_like(values)
        step = -1 if reverse else 1
        for index in self._batches:
            if isinstance(index, slice):
                ufunc.accumulate(values[index][::step], axis=0, out=result[index][::step])
            else:
                result[index[:, ::step]] = ufunc.accumulate(values[index[:, ::step]], axis=1)
        return result

    def previous(self, values: Floats, first: float | Floats) -> Floats:
        """Each position's predecessor in its run, and ``first`` where it has none."""
        result = np.empty_like(values)
        result[1:] = values[:-1]
        filled = self.lengths > 0
        result[self.starts[filled]] = first[filled] if isinstance(first, np.ndarray) else first
        return result

    @cached_property
    def _batches(self) -> list[slice | Ints]:
        """Runs of equal length side by side, so that there are far fewer batches than short runs."""
        if len(self) <= _FEW_RUNS:
            return [slice(*ends) for ends in pairwise(self.bounds.tolist())]
        order = self.lengths.argsort()
        batches: list[slice | Ints] = []
        for runs in np.split(order, np.flatnonzero(np.diff(self.lengths[order])) + 1):
            length, starts = self.lengths[runs[0]], self.starts[runs]
            if len(starts) < 4 or length > 500:
                batches += [slice(start, start + length) for start in starts.tolist()]
            else:
                batches.append(starts[:, None] + np.arange(length))
        return batches


class Timeline:
    """Rows at risk over ``(start, stop]``, placed on the cells of their strata (codes from 0).

    Attributes
    ----------
    time
        The time of each cell.
    runs
        The cells of each stratum.
    entry, exit
        Each row's first and last cell at risk. ``entry`` is None when all rows start together.
    """

    def __init__(self, stop: Floats, start: Floats | None = None, strata: Ints | None = None) -> None:
        self.time, self.exit = dense_codes(stop)
        self.entry = None if start is None else self.time.searchsorted(start, side="right")
        bounds = np.array([0, len(self.time)])
        if strata is not None and len(strata):
            span = len(self.time)
            offsets = strata.astype(np.intp) * span
            keys, self.exit = dense_codes(offsets + self.exit)
            if self.entry is not None:
                self.entry = keys.searchsorted(offsets + self.entry)
            self.time = self.time[keys % span]
            bounds = keys.searchsorted(np.arange(keys[-1] // span + 2) * span)
        self.runs = Runs(bounds)

    def first_cell(self) -> Ints:
        """Each row's first cell at risk, with or without late entry."""
        return self.runs.starts[self.runs.owner[self.exit]] if self.entry is None else self.entry

    def leaving(self, weights: Floats | None) -> Floats:
        """The weight of the rows that end in each cell."""
        return np.bincount(self.exit, weights, len(self.time)).astype(float, copy=False)

    def at_risk(self, weights: Floats | None) -> Floats:
        """The weight of the rows at risk in each cell."""
        leaving = self.leaving(weights)
        if self.entry is None:
            return self.runs.accumulate(leaving, reverse=True)
        entering_next = np.bincount(self.entry, weights, len(self.time) + 1)[1:]
        entering_next[self.runs.ends - 1] = 0
        at_risk = self.runs.accumulate(leaving - entering_next, reverse=True)
        if weights is None:
            return at_risk
        # Where everyone leaves, subtraction must not leave a rounding error behind as a survivor.
        counted = weights != 0
        staying = np.bincount(self.entry, counted, len(self.time)) - self.leaving(counted)
        return np.where(staying.cumsum() == 0, leaving, at_risk)
