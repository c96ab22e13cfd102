"""Cover the rows at risk at each node with tiles, at a cost nearly linear in the rows.

Halve the nodes again and again. A row at risk throughout a run of nodes on which the log-hazard
is smooth need not be evaluated at each of them: a few Chebyshev points stand in for the run, and a
`lift` matrix carries sums at those points to the real nodes. The other rows go on to the halves,
until a run is short enough to evaluate exactly. Each use of a tile checks its interpolation error,
and a tile that fails is replaced for good by finer ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine.linalg import row_chunks
from survformula.engine.predictor import Predictor
from survformula.engine.risk_sets import RiskSets

# The last two Chebyshev coefficients may reach this share of a tile's sum. They overstate the
# error, which is in the coefficients left out, a hundredfold or more.
TOLERANCE = 1e-10
_ORDERS = (7, 11, 16, 24)
_SHORT_RUN = 24
_LEAF_CELLS = 1 << 14
_MOST_CELLS = 1 << 19
_KEPT_CELLS = 1 << 24


@cache
def _chebyshev(order: int) -> tuple[Floats, Floats]:
    """Points on [-1, 1], and the map from values there to Chebyshev coefficients."""
    angles = np.pi * (np.arange(order) + 0.5) / order
    transform = np.cos(np.outer(np.arange(order), angles)) * (2 / order)
    transform[0] /= 2
    return np.cos(angles), transform


@dataclass(eq=False)
class Tile:
    """Some rows at some times: the nodes themselves, or Chebyshev points with their `lift`."""

    rows: Ints | slice
    nodes: slice
    times: Floats
    time_columns: Floats  # the products' functions of time, then a column of ones
    lift: Floats | None = None
    weights: Floats | None = None
    pointwise: Floats | None = None

    def is_accurate(self, hazard: Floats) -> bool:
        if self.lift is None:
            return True
        error = np.abs(hazard @ _chebyshev(len(self.times))[1][-2:].T).sum()
        # An overflow is the solver's to mend, by a shorter step.
        return not error > TOLERANCE * (np.ones(len(hazard)) @ hazard).min()

    def raised(self, sums: Floats) -> Floats:
        """Sums at the tile's times, carried to its nodes."""
        return sums if self.lift is None else self.lift @ sums

    def lowered(self, columns: Floats) -> Floats:
        """Weights on all nodes, as weights on the tile's times."""
        return columns[self.nodes] if self.lift is None else self.lift.T @ columns[self.nodes]


def _compact(rows: Ints) -> Ints | slice:
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows


class Tiling:
    """The tiles of one predictor and its risk sets."""

    def __init__(self, predictor: Predictor, sets: RiskSets, interpolate: bool = True) -> None:
        self._predictor, self._sets = predictor, sets
        self._latest: tuple[Tile, Floats] | None = None
        self.time_columns = self._time_columns(sets.times)
        self._column_sizes = np.abs(self.time_columns).max(axis=0)
        self._room = _KEPT_CELLS
        self._step = max((edge.weights.shape[1] for edge in sets.edges), default=1)
        breaks = predictor.breaks(np.unique(sets.times)) if interpolate and self._step == 1 else None
        self._smooth = breaks is not None
        ends = sets.strata[1:] != sets.strata[:-1]
        if breaks is not None:
            # A node on a break is a piece of its own, whichever side is closed.
            ends |= np.diff(breaks.searchsorted(sets.times) + breaks.searchsorted(sets.times, "right")) != 0
        self._bounds = np.concatenate([[0], ends.nonzero()[0] + 1, [sets.size]])
        self._find_spans()
        self.tiles = list(self._cover((self._high > self._low).nonzero()[0], 0, sets.size))

    def _time_columns(self, times: Floats) -> Floats:
        return np.column_stack([self._predictor.time_columns(times), np.ones(len(times))])

    def _find_spans(self) -> None:
        """The range of nodes that each row touches, and where its edges are listed."""
        sets = self._sets
        has_range = sets.last > sets.first
        self._low, self._high = np.where(has_range, sets.first, sets.size), np.where(has_range, sets.last, 0)
        self._edge_entries = []
        for edge in sets.edges:
            self._low[edge.rows] = np.minimum(self._low[edge.rows], edge.nodes)
            self._high[edge.rows] = np.maximum(self._high[edge.rows], edge.nodes + self._step)
            entries = np.full(len(sets.last), -1)
            entries[edge.rows] = np.arange(len(edge.rows))
            self._edge_entries.append(entries)

    def _cover(self, rows: Ints, low: int, high: int) -> Iterator[Tile]:
        rows = rows[(self._low[rows] < high) & (self._high[rows] > low)]
        piece, next_piece = self._bounds.searchsorted([low + 1, high])
        if (
            self._smooth
            and piece == next_piece
            and len(rows) * (high - low) > _LEAF_CELLS
            and high - low > _SHORT_RUN
        ):
            whole = (self._sets.first[rows] <= low) & (self._sets.last[rows] >= high)
            share = (high - low) / (self._bounds[piece] - self._bounds[piece - 1])
            yield from self._interpolated(rows[whole], low, high, int(share > 1 / 64) + int(share > 1 / 4))
            rows = rows[~whole]
        if len(rows) * (high - low) <= _LEAF_CELLS or high - low <= max(_SHORT_RUN, self._step):
            yield from self._exact(rows, low, high)
            return
        middle = low + (high - low) // self._step // 2 * self._step
        if piece < next_piece:
            inside = self._bounds[piece:next_piece]
            middle = int(inside[np.abs(inside - middle).argmin()])
        yield from self._cover(rows, low, middle)
        yield from self._cover(rows, middle, high)

    def _in_chunks(self, rows: Ints, points: int, cells: int) -> Iterator[Ints | slice]:
        width = points * (1 + self._predictor.n_pointwise)
        return (_compact(rows[chunk]) for chunk in row_chunks(len(rows), width, cells))

    def _exact(self, rows: Ints, low: int, high: int) -> Iterator[Tile]:
        nodes = slice(low, high)
        for chunk in self._in_chunks(rows, high - low, 8 * _LEAF_CELLS):
            yield Tile(chunk, nodes, self._sets.times[nodes], self.time_columns[nodes])

    def _interpolated(self, rows: Ints, low: int, high: int, rung: int) -> Iterator[Tile]:
        """Tiles for rows at risk throughout, with at least `_ORDERS[rung]` points."""
        if not len(rows):
            return
        if high - low <= _SHORT_RUN:
            yield from self._exact(rows, low, high)
            return
        times, width = self._sets.times[low:high], self._sets.width
        middle, half = (times[0] + times[-1]) / 2, (times[-1] - times[0]) / 2
        for order in _ORDERS[rung:]:
            points, transform = _chebyshev(order)
            lift = np.polynomial.chebyshev.chebvander((times - middle) / half, order - 1) @ transform
            columns = self._time_columns(middle + half * points)
            # A user's function of time may have kinks that its block does not know of.
            if (np.abs(lift @ columns - self.time_columns[low:high]) <= TOLERANCE * self._column_sizes).all():
                lift = lift if width is None else lift * width[low:high, None]
                for chunk in self._in_chunks(rows, order, _MOST_CELLS):
                    yield Tile(chunk, slice(low, high), middle + half * points, columns, lift)
                return
        split = min(max(low + int(times.searchsorted(middle)), low + 1), high - 1)
        yield from self._interpolated(rows, low, split, 2)
        yield from self._interpolated(rows, split, high, 2)

    def finer(self, tile: Tile) -> list[Tile]:
        rows = np.arange(tile.rows.start, tile.rows.stop) if isinstance(tile.rows, slice) else tile.rows
        rung = _ORDERS.index(len(tile.times)) + 1
        return list(self._interpolated(rows, tile.nodes.start, tile.nodes.stop, rung))

    def _keeps(self, values: Floats) -> bool:
        fits = values.nbytes <= 8 * self._room
        self._room -= fits * values.nbytes // 8
        return fits

    def weights(self, tile: Tile) -> Floats:
        """The weight of each row on each node of an exact tile."""
        if tile.weights is not None:
            return tile.weights
        sets, nodes = self._sets, np.arange(tile.nodes.start, tile.nodes.stop)
        weights = (sets.first[tile.rows, None] <= nodes) & (nodes < sets.last[tile.rows, None])
        if sets.width is not None:
            weights = weights * sets.width[tile.nodes]
        for edge, entries in zip(sets.edges, self._edge_entries, strict=True):
            listed = entries[tile.rows]
            column = edge.nodes[listed] - tile.nodes.start
            here = ((listed >= 0) & (column >= 0) & (column < len(nodes))).nonzero()[0]
            weights[here[:, None], column[here, None] + np.arange(self._step)] += edge.weights[listed[here]]
        if self._keeps(weights):
            tile.weights = weights
        return weights

    def pointwise(self, tile: Tile) -> Floats:
        """The pointwise columns: (rows, times, columns)."""
        if tile.pointwise is not None:
            return tile.pointwise
        if self._latest is not None and self._latest[0] is tile:
            return self._latest[1]
        columns = self._predictor.pointwise_grid(tile.rows, tile.times)
        if tile.lift is None and not np.isfinite(columns).all():
            # A function of x and t need not be defined where the row is not at risk.
            columns = np.where(self.weights(tile)[:, :, None] != 0, columns, 0)
        if self._keeps(columns):
            tile.pointwise = columns
        else:  # the sums over a tile follow its evaluation at once
            self._latest = tile, columns
        return columns
