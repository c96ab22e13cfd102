"""Sums over risk sets when nothing varies in time, in one pass over the rows.

With W[i, k] the weight of row i on node k, `to_nodes` multiplies by W' and `to_rows` by W. A row's
range of nodes is a running sum from its last node back to its stratum's first, less one from the
node before its entry. Subtracting loses digits when the risks of rows differ hugely; then each
range is cut in two at a multiple of a power of 2, and both halves are running sums within blocks of
that size.
"""

from itertools import pairwise

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.caching import cached_property
from survformula.engine.intervals import halving_levels
from survformula.engine.risk_sets import RiskSets
from survformula.engine.scatter import Scatter

# Subtraction is trusted while a risk set keeps this share of all that was added to reach it.
_LEAST_SHARE_KEPT = 1e-6
_ROWS_WORTH_A_LOOP = 100  # a step in Python costs about as much as summing these
_FEW_SEGMENTS = 16
_RUN_LENGTH = 2048
_WORTH_PAIRING = 1500  # cells


def _longest_worth_padding(lengths: Ints) -> int:
    """Weighs the padded rows and a step for each position against a step for each longer segment."""
    padded = np.bincount(lengths).cumsum()
    limits = np.arange(len(padded))
    return int((limits * padded + (limits + len(lengths) - padded) * _ROWS_WORTH_A_LOOP).argmin())


def _accumulate(values: Floats, out: Floats) -> None:
    """Down the rows. Each sum waits for the one before, so two columns at once, as complex, cost no more."""
    paired = values.shape[1] // 2 * 2
    if paired and values.size > _WORTH_PAIRING and values.dtype == float and values.strides[1] == 8:
        np.add.accumulate(values[:, :paired].view(complex), out=out[:, :paired].view(complex))
        values, out = values[:, paired:], out[:, paired:]
    if values.size:
        np.add.accumulate(values, out=out)


class _RunningSums:
    """Running sums within each segment of an array.

    Short segments are padded, laid side by side and summed a position at a time. Each of the others is
    summed alone, in runs short enough to stay in the cache.
    """

    def __init__(self, bounds: Ints) -> None:
        self._is_one_run = len(bounds) == 2 and bounds[1] <= _RUN_LENGTH
        self._padded: Ints | None = None
        if len(bounds) <= _FEW_SEGMENTS:
            self._alone = list(pairwise(bounds.tolist()))
            return
        begins, lengths = bounds[:-1], np.diff(bounds)
        longest = _longest_worth_padding(lengths)
        is_short = lengths <= longest
        self._alone = list(zip(begins[~is_short].tolist(), bounds[1:][~is_short].tolist(), strict=True))
        if is_short.any():
            places = np.arange(longest)[:, None]
            self._padded = np.minimum(begins[is_short] + places, bounds[-1] - 1)
            # In the array's own order, which is a segment at a time.
            segment, place = (places < lengths[is_short]).T.nonzero()
            self._sources = place * self._padded.shape[1] + segment
            self._targets = self._padded[place, segment] if self._alone else slice(None)

    def __call__(self, values: Floats, out: Floats | None = None) -> None:
        """By default in place."""
        if self._is_one_run:
            _accumulate(values, values if out is None else out)
            return
        if out is not None:
            out[:], values = values, out
        if self._padded is not None:
            sums = values.take(self._padded, axis=0)
            for before, current in pairwise(sums):
                current += before
            values[self._targets] = sums.reshape(self._padded.size, -1).take(self._sources, axis=0)
        for begin, end in self._alone:
            for low in range(begin, end, _RUN_LENGTH):
                run = values[max(low - 1, begin) : min(low + _RUN_LENGTH, end)]
                _accumulate(run, run)


def _late_entries(sets: RiskSets, has_range: Bools) -> Ints:
    """The rows whose range begins after their stratum's first node."""
    late = sets.first.nonzero()[0]
    if not len(late):
        return late
    late = late[has_range[late]]
    return late[sets.strata[sets.first[late]] == sets.strata[sets.first[late] - 1]]


class _BySubtraction:
    def __init__(self, sets: RiskSets) -> None:
        self._sets = sets
        bounds = sets.stratum_bounds
        self._forward = _RunningSums(bounds)
        self._backward = self._forward if len(bounds) == 2 else _RunningSums(sets.size - bounds[::-1])
        # Slot `size` stays 0, for rows with no range and entries at the very beginning.
        has_range, shape = sets.last > sets.first, (sets.size + 1, len(sets.last))
        self._leave = np.where(has_range, sets.last - 1, sets.size)
        self._late = _late_entries(sets, has_range)
        if not len(self._late):
            self._scatter = Scatter(self._leave, None, shape)
            return
        self._enter = np.full(shape[1], sets.size)
        self._enter[self._late] = sets.first[self._late] - 1
        rows = has_range.nonzero()[0]
        self._scatter = Scatter(
            np.concatenate([self._leave[rows], self._enter[self._late]]),
            np.concatenate([rows, self._late]),
            shape,
            np.repeat([1.0, -1.0], [len(rows), len(self._late)]),
        )

    def _added_and_removed(self, risk: Floats | None) -> tuple[Floats, Floats]:
        size = self._sets.size
        sums = np.column_stack([np.bincount(at, risk, size + 1)[:size] for at in (self._leave, self._enter)])
        self._backward(sums[::-1])
        return sums[:, 0], sums[:, 1]

    @cached_property
    def _empty(self) -> Floats:
        added, removed = self._added_and_removed(None)
        return added == removed

    def is_accurate(self, risk: Floats) -> bool:
        if not len(self._late):
            return True
        added, removed = self._added_and_removed(risk)
        return bool((self._empty | (added - removed >= _LEAST_SHARE_KEPT * added)).all())

    def to_nodes(self, columns: Floats, scale: Floats) -> Floats:
        sums = self._scatter.add_up(columns, scale)[:-1]
        self._backward(sums[::-1])
        if len(self._late):
            sums[self._empty] = 0
        return sums

    def to_rows(self, columns: Floats) -> Floats:
        sums = np.zeros((len(columns) + 1, columns.shape[1]))
        self._forward(columns, sums[:-1])
        total = sums.take(self._leave, axis=0)
        if len(self._late):
            total -= sums.take(self._enter, axis=0)
        return total


class _ByHalves:
    def __init__(self, sets: RiskSets) -> None:
        self._shape = sets.size, len(sets.last)
        rows = (sets.last > sets.first).nonzero()[0]
        low, high = sets.first[rows], sets.last[rows] - 1
        levels = halving_levels(low, high)
        self._halves: list[tuple[int, int, int, Scatter]] = []
        for level in np.unique(levels).tolist():
            block = 1 << level
            padded = -(-sets.size // block) * block
            for direction, ends, chosen in (
                (1, low, levels == level),
                (-1, high, (levels == level) & (high > low)),
            ):
                scatter = Scatter(ends[chosen], rows[chosen], (padded, len(sets.last)))
                self._halves.append((block, padded, direction, scatter))

    @staticmethod
    def _within_blocks(values: Floats, block: int, direction: int) -> Floats:
        blocks = values.reshape(-1, block, values.shape[1])
        if block > 1:
            np.add.accumulate(blocks[:, ::direction], axis=1, out=blocks[:, ::direction])
        return blocks.reshape(values.shape)

    def to_nodes(self, columns: Floats, scale: Floats) -> Floats:
        total = np.zeros((self._shape[0], columns.shape[1]))
        for block, _, direction, scatter in self._halves:
            total += self._within_blocks(scatter.add_up(columns, scale), block, direction)[: len(total)]
        return total

    def to_rows(self, columns: Floats) -> Floats:
        total = np.zeros((self._shape[1], columns.shape[1]))
        for block, padded, direction, scatter in self._halves:
            values = np.pad(columns, ((0, padded - len(columns)), (0, 0)))
            total += scatter.hand_out(self._within_blocks(values, block, -direction))
        return total


class RangeSums:
    """Multiplication by the weights of rows on nodes, for rows of given risks."""

    def __init__(self, sets: RiskSets) -> None:
        self._sets = sets
        self._by_subtraction = _BySubtraction(sets)
        self._edges = [
            Scatter(
                (edge.nodes[:, None] + np.arange(edge.weights.shape[1])).ravel(),
                np.repeat(edge.rows, edge.weights.shape[1]),
                (sets.size, len(sets.last)),
                edge.weights.ravel(),
            )
            for edge in sets.edges
        ]

    @cached_property
    def _by_halves(self) -> _ByHalves:
        return _ByHalves(self._sets)

    def method(self, risk: Floats) -> _BySubtraction | _ByHalves:
        """The fastest way that keeps its digits under these risks."""
        if self._by_subtraction.is_accurate(risk):
            return self._by_subtraction
        return self._by_halves

    def to_nodes(self, method: _BySubtraction | _ByHalves, columns: Floats, scale: Floats) -> Floats:
        sums = method.to_nodes(columns, scale)
        if self._sets.width is not None:
            sums *= self._sets.width[:, None]
        for edge in self._edges:
            sums += edge.add_up(columns, scale)
        return sums

    def to_rows(self, method: _BySubtraction | _ByHalves, columns: Floats) -> Floats:
        width = self._sets.width
        sums = method.to_rows(columns if width is None else columns * width[:, None])
        for edge in self._edges:
            sums += edge.hand_out(columns)
        return sums
