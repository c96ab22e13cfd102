"""Match dated updates to the ``(start, stop]`` rows of the same subjects.

A (subject, time) pair becomes one integer, the subject's number times the count of distinct times plus
the time's rank. One sorted search then serves every subject at once.
"""

from typing import NamedTuple

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.intervals import expand_ranges


class Spells(NamedTuple):
    """Rows in any order; those of one subject do not overlap."""

    subject: Ints
    start: Floats
    stop: Floats


class Merged(NamedTuple):
    """The rows after splitting at the updates. Updates are numbered by their place in ``order``."""

    spells: Spells
    row: Ints
    last: Bools  # The piece ends where its row did.
    order: Ints  # The updates by subject and time, ties in the order given.
    in_force: Ints  # The subject's last update at or before the piece's start, or -1.
    at_stop: Ints  # The subject's last update exactly at the piece's stop, or -1.
    counts: dict[str, int]  # How the updates fell against the rows before splitting.


def merge_times(spells: Spells, subject: Ints, time: Floats) -> Merged:
    """Split each row at those of its subject's update times that fall strictly inside it."""
    times, rank = np.unique(np.concatenate([spells.start, spells.stop, time]), return_inverse=True)
    size, n = len(times), len(spells.start)
    starts, stops = spells.subject * size + rank[:n], spells.subject * size + rank[n : 2 * n]
    keys = subject * size + rank[2 * n :]
    order = np.argsort(keys, kind="stable")
    keys = np.append(-1, keys[order])  # The sentinel is what a search finds before the first update.
    distinct = keys[np.append(np.diff(keys) > 0, True)]

    low, high = np.searchsorted(distinct, starts, side="right"), np.searchsorted(distinct, stops)
    row, position = expand_ranges(low, high + 1)
    last = position == high[row]
    piece_starts = np.where(position == low[row], starts[row], distinct[position - 1])
    piece_stops = np.where(last, stops[row], distinct.take(position, mode="clip"))
    pieces = Spells(spells.subject[row], times[piece_starts % size], times[piece_stops % size])

    before = np.searchsorted(keys, piece_starts, side="right") - 1
    ending = np.searchsorted(keys, piece_stops, side="right") - 1
    in_force = np.where(keys[before] // size == pieces.subject, before - 1, -1)
    at_stop = np.where(keys[ending] == piece_stops, ending - 1, -1)
    counts = _classify(keys[1:], np.sort(starts), np.sort(stops), size)
    return Merged(pieces, row, last, order, in_force, at_stop, counts | {"tied": len(keys) - len(distinct)})


def overlapping(spells: Spells) -> Ints:
    """The rows that begin before the same subject's previous row has ended."""
    order = np.lexsort((spells.start, spells.subject))
    earlier, later = order[:-1], order[1:]
    same = spells.subject[earlier] == spells.subject[later]
    return later[same & (spells.start[later] < spells.stop[earlier])]


def _classify(keys: Ints, starts: Ints, stops: Ints, size: int) -> dict[str, int]:
    starts, stops = np.append(starts, -1), np.append(stops, -1)
    begun = np.searchsorted(starts[:-1], keys)  # Rows that start before the update.
    leading, trailing = starts[begun] == keys, stops[begun - 1] == keys
    within = stops[begun - 1] > keys
    outside = ~(leading | trailing | within)
    has_earlier, has_later = (starts[at] // size == keys // size for at in (begun - 1, begun))
    kinds = {
        "early": outside & ~has_earlier,
        "late": outside & ~has_later,
        "gap": outside & has_earlier & has_later,
        "within": within,
        "boundary": leading & trailing,
        "leading": leading & ~trailing,
        "trailing": trailing & ~leading,
    }
    return {kind: int(np.count_nonzero(found)) for kind, found in kinds.items()}
