"""Who is at risk when, without a table of rows by times.

Every likelihood here sums exp(log-hazard) over rows and *nodes*: the event times of a partial
likelihood, the intervals of a piecewise-exponential one, or quadrature points. Nodes are numbered
by stratum, then time, so a row is at risk over one range of them. A row that enters or leaves
inside an interval also has an *edge*: its own weights on that interval's nodes.
"""

from dataclasses import dataclass

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.caching import cached_property


@dataclass(eq=False)
class FollowUp:
    """Rows at risk on (start, stop]; with no `start`, from the beginning of time."""

    start: Floats | None
    stop: Floats
    event: Bools
    strata: Ints | None = None
    weights: Floats | None = None

    @property
    def n(self) -> int:
        return len(self.stop)

    @property
    def stratum_codes(self) -> Ints:
        return np.zeros(self.n, dtype=np.int64) if self.strata is None else self.strata.astype(np.int64)

    @property
    def counted(self) -> Bools:
        """The events that count: one of weight 0 makes no node and no tie."""
        return self.event if self.weights is None else self.event & (self.weights > 0)

    def take(self, rows: Ints | slice) -> "FollowUp":
        start, strata, weights = self.start, self.strata, self.weights
        return FollowUp(
            None if start is None else start[rows],
            self.stop[rows],
            self.event[rows],
            None if strata is None else strata[rows],
            None if weights is None else weights[rows],
        )

    def sorted(self) -> tuple["FollowUp", Ints]:
        """The rows by stratum, then stop time, and their positions before."""
        order = self.stop.argsort()
        if self.strata is not None:
            narrow = self.strata.astype(np.min_scalar_type(self.strata.max()))  # sorts by radix
            order = order[narrow[order].argsort(kind="stable")]
        return self.take(order), order


@dataclass(eq=False)
class Edge:
    """For some rows, weights on the nodes from `nodes` onwards: (len(rows), nodes a piece)."""

    rows: Ints
    nodes: Ints
    weights: Floats


@dataclass(eq=False)
class RiskSets:
    """The nodes, and each row's weight on them.

    A row weighs `width` (by default 1) on the nodes `first <= k < last`, plus its edges.
    """

    times: Floats
    strata: Ints
    first: Ints
    last: Ints
    width: Floats | None = None
    edges: tuple[Edge, ...] = ()

    @property
    def size(self) -> int:
        return len(self.times)

    @cached_property
    def stratum_bounds(self) -> Ints:
        """Where each stratum's nodes begin, and the last one's end."""
        if not self.size or self.strata[0] == self.strata[-1]:
            return np.array([0, self.size])
        return np.concatenate([[0], (self.strata[1:] != self.strata[:-1]).nonzero()[0] + 1, [self.size]])


def at_event_times(rows: FollowUp) -> RiskSets:
    """The risk sets of a partial likelihood, for sorted rows."""
    strata = rows.stratum_codes
    fresh = np.empty(rows.n, dtype=bool)
    fresh[:1], fresh[1:] = True, rows.stop[1:] != rows.stop[:-1]
    if rows.strata is not None:
        fresh[1:] |= strata[1:] != strata[:-1]
    begins = fresh.nonzero()[0]
    node_rows = begins[np.logical_or.reduceat(rows.counted, begins)]
    times, node_strata = rows.stop[node_rows], strata[node_rows]
    last = np.add.accumulate(np.bincount(node_rows, minlength=rows.n))
    if rows.start is None:
        first = strata if rows.strata is None else node_strata.searchsorted(strata)
    else:
        distinct, rank = np.unique(times, return_inverse=True)
        span = len(distinct) + 1
        entry = distinct.searchsorted(rows.start, side="right")
        first = (node_strata * span + rank).searchsorted(strata * span + entry)
    return RiskSets(times, node_strata, first, last)


def event_nodes(rows: FollowUp, sets: RiskSets) -> Ints:
    """The node of each counted event, among the risk sets `at_event_times`."""
    return sets.last[rows.counted] - 1


@dataclass(eq=False)
class Pieces:
    """Intervals of time, each with the same rule for integrating over it or a part of it.

    One point a piece, at its end, is the piecewise-exponential model. Several are Gauss-Legendre
    points, and a part of a piece integrates the polynomial through them.
    """

    cuts: Floats
    points: int = 1

    @property
    def count(self) -> int:
        return len(self.cuts) - 1

    @cached_property
    def _rule(self) -> tuple[Floats, Floats, Floats]:
        """Points and weights on [-1, 1], and the map from values there to Legendre coefficients."""
        points, weights = np.polynomial.legendre.leggauss(self.points)
        legendre = np.polynomial.legendre.legvander(points, self.points - 1)
        return points, weights, (legendre * weights[:, None] * (np.arange(self.points) + 0.5)).T

    @cached_property
    def times(self) -> Floats:
        """(count, points)"""
        if self.points == 1:
            return self.cuts[1:, None]
        return self.cuts[:-1, None] + np.outer(np.diff(self.cuts), (self._rule[0] + 1) / 2)

    @cached_property
    def widths(self) -> Floats:
        """(count, points)"""
        return np.outer(np.diff(self.cuts), self._rule[1] / 2)

    def containing(self, times: Floats) -> Ints:
        """The piece (a, b] of each time; the first or last for a time outside them all."""
        return np.clip(self.cuts.searchsorted(times) - 1, 0, self.count - 1)

    def start_of(self, times: Floats) -> Floats:
        """Where each time's piece begins."""
        return self.cuts[self.containing(times)]

    def end_of(self, times: Floats) -> Floats:
        """Where each time's piece ends."""
        return self.cuts[self.containing(times) + 1]

    def part(self, pieces: Ints, low: Floats, high: Floats) -> Floats:
        """The weights that integrate from `low` to `high` inside each of the pieces."""
        if self.points == 1:
            return (high - low)[:, None]
        legendre = np.polynomial.legendre
        begin, half = self.cuts[pieces], np.diff(self.cuts)[pieces] / 2
        upper, lower = (legendre.legvander((end - begin) / half - 1, self.points) for end in (high, low))
        return (upper - lower) @ legendre.legint(self._rule[2]) * half[:, None]


def over_pieces(rows: FollowUp, pieces: Pieces, with_events_only: bool = False) -> tuple[RiskSets, Ints]:
    """The risk sets of a Poisson likelihood, and the first node of the piece in which each row ends.

    Time outside the pieces is not at risk.
    """
    cuts, count, points = pieces.cuts, pieces.count, pieces.points
    start = np.full(rows.n, cuts[0]) if rows.start is None else np.clip(rows.start, cuts[0], cuts[-1])
    stop = np.clip(rows.stop, cuts[0], cuts[-1])
    base = rows.stratum_codes * count
    leaves = pieces.containing(stop)
    enters = np.minimum(cuts.searchsorted(start, side="right") - 1, count - 1)
    keys = np.unique((base + leaves)[rows.counted]) if with_events_only else np.arange(base.max() + count)

    def edge(chosen: Bools, piece: Ints) -> Edge:
        where = np.minimum(keys.searchsorted(base + piece), len(keys) - 1)
        index = (chosen & (stop > start) & (keys[where] == base + piece)).nonzero()[0]
        piece = piece[index]
        low, high = np.maximum(start[index], cuts[piece]), np.minimum(stop[index], cuts[piece + 1])
        return Edge(index, where[index] * points, pieces.part(piece, low, high))

    late, early = start > cuts[enters], stop < cuts[leaves + 1]
    edges = edge(early, leaves), edge(late & ~(early & (enters == leaves)), enters)
    first = keys.searchsorted(base + enters + late)
    last = np.maximum(keys.searchsorted(base + leaves + 1 - early), first)
    sets = RiskSets(
        pieces.times[keys % count].ravel(),
        np.repeat(keys // count, points),
        first * points,
        last * points,
        pieces.widths[keys % count].ravel(),
        tuple(one for one in edges if len(one.rows)),
    )
    return sets, keys.searchsorted(base + leaves) * points
