"""The times at which cumulative hazards reach given levels.

Every row walks forward through follow-up, a piece at a time, spending its level. On a piece, the
hazard per unit of *log* time is interpolated by a Chebyshev series; on that scale a Weibull hazard
is smooth, even one that is infinite at 0. If the last coefficients are not negligible the piece is
halved, which also closes in on jumps. In the piece where a row's level runs out, the integrated
series is solved for the time.

All rows are evaluated at every step, so a log-hazard may use whole columns (a mean, say), and
memory is a fixed multiple of the number of rows.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from survformula.arrays import Bools, Floats, Ints
from survformula.errors import ArgumentError

LogHazard = Callable[[Floats, Ints], Floats]

TOLERANCE = 1e-8  # on the cumulative hazard of one piece
MAX_STEPS_PER_PIECE = 200
_SHARED_HALVINGS = 64
_NARROWEST = 1e-12
_LARGEST_LOG = 500.0
_CELLS = 2**19

# The outer nodes sit just inside the piece: they see any jump within it, but not one on its edge.
_NODES = chebyshev.chebpts2(12) * (1 - 1e-7)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_TO_INTEGRAL = chebyshev.chebint(_TO_SERIES, lbnd=-1)
_TO_TOTAL_AND_TAIL = np.vstack([_TO_INTEGRAL.sum(axis=0), _TO_SERIES[-2:]])


def hitting_times(log_hazard: LogHazard, levels: Floats, entry: Floats, end: float, breaks: Floats) -> Floats:
    """When each row's hazard, integrated from its entry, reaches its level; infinite if after ``end``.

    ``log_hazard(t, rows)`` gets times of shape (k, 1), or (k, all rows), and returns the values for
    ``rows``, of shape (k, len(rows)). ``breaks`` are times at which it is known not to be smooth.
    """
    edges = _first_edges(end, breaks)
    times, remaining = np.full(len(levels), np.inf), levels.copy()
    start = np.maximum(entry, edges[0])
    stop = _next_edge(edges, start)
    trouble = stop.copy()  # the end of the last piece that had to be halved
    rows, shared_halvings = np.arange(len(levels)), 0
    for _ in range(MAX_STEPS_PER_PIECE * len(edges)):
        low, high = start[rows], stop[rows]
        shared = low.min() == low.max() and high.min() == high.max()
        spans = np.log(high / low)
        values = _integrand(log_hazard, (low[:1], high[:1]) if shared else (start, stop), rows)
        total, *tail = _TO_TOTAL_AND_TAIL @ values * (spans / 2)
        accurate = (np.abs(tail).sum(axis=0) <= TOLERANCE) | (spans < _NARROWEST)
        if shared and shared_halvings < _SHARED_HALVINGS and not accurate.all():
            # Times that all rows share are far cheaper, and most jumps are the same for everyone.
            accurate[:], shared_halvings = False, shared_halvings + 1

        ends: Bools = accurate & (total >= remaining[rows])
        if ends.any():
            position = _solve(values[:, ends] * (spans[ends] / 2), remaining[rows[ends]])
            times[rows[ends]] = np.minimum(low[ends] * np.exp(spans[ends] * (position + 1) / 2), high[ends])

        halved, passed = rows[~accurate], rows[accurate]
        trouble[halved] = stop[halved]
        stop[halved] = np.sqrt(start[halved]) * np.sqrt(stop[halved])
        remaining[passed] -= total[accurate]
        rows = rows[~(ends | (accurate & (high == end)))]
        if not len(rows):
            return times
        passed = passed[stop[passed] < end]
        start[passed] = reached = stop[passed]
        stop[passed] = np.where(trouble[passed] > reached, trouble[passed], _next_edge(edges, reached))
    raise ArgumentError(
        f"The log-hazard is too rough in time to integrate in {MAX_STEPS_PER_PIECE * len(edges)} steps. "
        "List the times at which it jumps in breaks=, and draw any random numbers outside it."
    )


def _first_edges(end: float, breaks: Floats) -> Floats:
    """Eighths of follow-up, the first of them graded towards 0, and the breaks."""
    edges = end * np.append(np.exp(-np.array([230, 40, 20, 12, 7, 4.0])), np.arange(1, 9) / 8)
    return np.union1d(edges, breaks[(breaks > edges[0]) & (breaks < end)])


def _next_edge(edges: Floats, times: Floats) -> Floats:
    return edges[np.searchsorted(edges, times, side="right")]


def _integrand(log_hazard: LogHazard, piece: tuple[Floats, Floats], rows: Ints) -> Floats:
    """t h(t) at the nodes of each row's piece, or of the one piece that all share."""
    start, stop = piece
    spans, first = np.log(stop / start), np.nextafter(start, np.inf)
    values = np.empty((len(_NODES), len(rows)))
    together = max(_CELLS // max(len(start), len(rows)), 1)
    for node in range(0, len(_NODES), together):
        part = slice(node, node + together)
        t = np.maximum(start * np.exp((_NODES[part, None] + 1) / 2 * spans), first)
        np.minimum(log_hazard(t, rows), _LARGEST_LOG, out=values[part])
        np.exp(values[part], out=values[part])
        values[part] *= t if len(start) == 1 else t[:, rows]
    return values


def _solve(values: Floats, levels: Floats) -> Floats:
    """Where on [-1, 1] the integral of each column's interpolant reaches its level."""
    series, integral = _TO_SERIES @ values, _TO_INTEGRAL @ values
    low, high = np.full(len(levels), -1.0), np.ones(len(levels))
    position = np.clip(2 * levels / integral.sum(axis=0) - 1, -1, 1)
    for _ in range(60):
        excess = chebyshev.chebval(position, integral, tensor=False) - levels
        unsettled = np.abs(excess) > 1e-13 * (levels + np.abs(integral[0]))
        if not unsettled.any():
            break
        low, high = np.where(excess < 0, position, low), np.where(excess < 0, high, position)
        newton = position - excess / np.maximum(chebyshev.chebval(position, series, tensor=False), 1e-100)
        step = np.where((newton > low) & (newton < high), newton, (low + high) / 2)
        position = np.where(unsettled, step, position)
    return position
