"""Cut follow-up into intervals ``(a, b]``.

With cuts 0, 2, 4, 6, a row at risk over (1, 4] meets intervals 0 and 1: its pieces are (1, 2] and
(2, 4]. A row's intervals are consecutive, so a fitter needs only their range, and only a caller who
wants the long table pays for the pieces.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from survformula.arrays import Bools, Floats, Ints, all_true, any_true
from survformula.errors import ArgumentError, DataError

MAX_CUTS = 1_000_000
MAX_TABLE_BYTES = 4 * 2**30
ROUNDING = 1e-11  # Relative: far above the error of arithmetic, far below any clock's precision.
FEWER_CUTS = "Give fewer cut points in cut=."


class SplitRows(NamedTuple):
    """Rows split at cuts: an entry for each row and interval at risk, by row and then by time."""

    row: Ints
    interval: Ints
    start: Floats
    stop: Floats
    last: Bools  # The row ends here, so its event does too. Never true of a row that outlives the cuts.


def choose_cuts(
    start: Floats | None,
    stop: Floats,
    event: Ints,
    cut: ArrayLike | None = None,
    max_time: float | None = None,
    extra: ArrayLike = (),
) -> Floats:
    """The increasing bounds of the intervals, from 0 (or from the first entry, if that is negative).

    Without ``cut`` they are the event times or, given ``start``, every start and stop time.
    ``max_time`` replaces the cuts at or above it. The times in ``extra`` are added where they fall
    inside the range. A cut that differs from an observed time only by rounding becomes that time.
    """
    origin = _origin(start, stop)
    observed = np.sort(stop if start is None else np.concatenate([start, stop]))
    if cut is not None:
        cuts = snap(_cuts_from(origin, cut), observed)
    else:
        cuts = stop[event != 0] if start is None else observed
    if max_time is not None:
        end = snap(_checked_end(max_time, origin), observed)
        cuts = np.append(cuts[cuts < end], end)
    if cut is None and not len(cuts):
        raise DataError("There are no events, whose times are the default cut points. Give cut=.")
    if cuts.max() <= origin:
        raise ArgumentError(f"cut= needs a point after {origin:g}, where follow-up starts.")
    added = np.asarray(extra, dtype=float)
    if len(added):
        added = snap(snap(added, np.sort(cuts)), observed)
        added = added[(added > origin + ROUNDING * np.abs(stop).mean()) & (added < cuts.max())]
    cuts = np.concatenate([[origin], distinct(np.concatenate([cuts[cuts > origin], added]))])
    _limit_cuts(len(cuts))
    return cuts


def checked_cuts(cut: ArrayLike, argument: str = "cut") -> Floats:
    """A user's cut points as distinct, increasing, finite numbers."""
    if isinstance(cut, range):
        _limit_cuts(len(cut))
    cuts = np.atleast_1d(np.asarray(cut))
    if cuts.dtype == object and all(isinstance(point, int | float | np.number) for point in cuts.flat):
        cuts = cuts.astype(float)
    if cuts.dtype.kind not in "iuf" or cuts.ndim != 1 or not len(cuts):
        raise ArgumentError(f"{argument}= must be a list of times, as numbers such as [0, 30, 365].")
    if not all_true(np.isfinite(cuts)):
        raise ArgumentError(f"{argument}= holds a missing or infinite value. Give finite times only.")
    _limit_cuts(len(cuts))
    return distinct(cuts.astype(float))


def distinct(times: Floats) -> Floats:
    """Sorted distinct values; of those that differ only by rounding, the largest."""
    times = np.sort(times, axis=None)
    keep = np.ones(len(times), dtype=bool)
    keep[:-1] = times[1:] - times[:-1] > ROUNDING * np.abs(times[1:])
    return times[keep]


def snap(times: Floats, targets: Floats) -> Floats:
    """Replace each time by the one of the sorted ``targets`` that it equals but for rounding, if any."""
    if not len(targets):
        return times
    slack = ROUNDING * np.abs(times)
    nearest = targets[np.maximum(targets.searchsorted(times + slack, side="right") - 1, 0)]
    return np.where(np.abs(nearest - times) <= slack, nearest, times)


def interval_ranges(start: Floats | None, stop: Floats, cuts: Floats) -> tuple[Ints, Ints]:
    """Each row is at risk in intervals ``first <= j < last``; interval j is ``(cuts[j], cuts[j + 1]]``.

    The range is empty for a row that enters at or after the last cut.
    """
    count = len(cuts) - 1
    last = np.minimum(cuts.searchsorted(stop, side="left"), count)
    if start is None:
        return np.zeros_like(last), last
    return np.minimum(np.maximum(cuts.searchsorted(start, side="right") - 1, 0), last), last


def split_rows(
    start: Floats | None, stop: Floats, cuts: Floats, columns: int = 5, remedy: str = FEWER_CUTS
) -> SplitRows:
    """Split each row at the cuts, dropping time outside them.

    ``columns`` is the width of the table that the caller will build from the pieces, and ``remedy``
    the advice to give if it would be too large.
    """
    first, last = interval_ranges(start, stop, cuts)
    counts = last - first
    limit_table(int(counts.sum()), columns, remedy)
    row, interval = expand_ranges(first, last)
    present = counts.nonzero()[0]
    tails = counts[present].cumsum() - 1
    begins, ends = cuts[interval], cuts[1:][interval]
    if start is not None:
        heads = tails - counts[present] + 1
        begins[heads] = np.maximum(begins[heads], start[present])
    ends[tails] = np.minimum(ends[tails], stop[present])
    is_last = np.zeros(len(row), dtype=bool)
    is_last[tails] = stop[present] <= cuts[-1]
    return SplitRows(row, interval, begins, ends, is_last)


def expand_ranges(first: Ints, last: Ints) -> tuple[Ints, Ints]:
    """Every pair ``(i, j)`` with ``first[i] <= j < last[i]``, in order."""
    counts = last - first
    members = np.arange(counts.sum())
    members += (last - counts.cumsum()).repeat(counts)
    return np.arange(len(counts)).repeat(counts), members


def halving_levels(low: Ints, high: Ints) -> Ints:
    """The log2 of a block size at which ``low..high`` is the end of one block and the start of the next."""
    return np.maximum(np.minimum(np.frexp(low ^ high)[1] - 1, np.frexp(high - low)[1]), 0)


def range_counts(first: Ints, last: Ints, size: int, weights: Floats | None = None) -> Floats:
    """For each j below ``size``, how many ranges have ``first <= j < last``, or their total weight."""
    changes = np.bincount(last, weights, size + 1) - np.bincount(first, weights, size + 1)
    return np.add.accumulate(changes[:0:-1])[::-1]  # from the end, where few are left and digits matter


def limit_table(rows: int, columns: int, remedy: str) -> None:
    """Refuse a table of eight-byte cells that would pass ``MAX_TABLE_BYTES``."""
    size = 8 * rows * columns
    if size > MAX_TABLE_BYTES:
        raise DataError(
            f"The result would have {rows:,} rows and take about {size / 2**30:,.1f} GiB of memory; "
            f"the limit is {MAX_TABLE_BYTES / 2**30:g} GiB. {remedy}"
        )


def _origin(start: Floats | None, stop: Floats) -> float:
    if start is not None:
        return float(start.min(initial=0.0))
    if any_true(stop <= 0):
        raise DataError(
            f"The follow-up time is 0 or negative in {np.count_nonzero(stop <= 0)} of {len(stop)} rows, "
            "which have no time at risk. Drop them, or give them a small positive time."
        )
    return 0.0


def _cuts_from(origin: float, cut: ArrayLike) -> Floats:
    cuts = checked_cuts(cut)
    if origin == 0 and cuts[0] < 0:
        raise ArgumentError(f"cut= holds {cuts[0]:g}, but follow-up starts at 0. Remove the negative points.")
    return cuts


def _checked_end(max_time: object, origin: float) -> Floats:
    end = np.asarray(max_time)
    if end.dtype.kind not in "iuf" or end.size != 1 or not origin < end.item() < np.inf:
        raise ArgumentError(f"max_time={max_time!r} must be one finite number above {origin:g}.")
    return end.astype(float).ravel()


def _limit_cuts(count: int) -> None:
    if count > MAX_CUTS:
        raise ArgumentError(f"There would be {count:,} cut points; the limit is {MAX_CUTS:,}. {FEWER_CUTS}")
