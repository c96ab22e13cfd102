"""Sums over the points that come before a query and lie below it."""

import numpy as np

from survformula.arrays import Floats, Ints, all_true
from survformula.engine.compiled import compiled
from survformula.engine.timeline import running_total

# Below this many points and queries, arrays finish well before numba would have loaded.
COMPILED_FROM = 150_000
_STRETCH = 6000  # points whose tables stay in the cache
_BIT = np.array([1 << bit for bit in range(64)], dtype=np.uint64)
_BELOW_BIT = _BIT - np.uint64(1)
_BITS_OF_BYTE = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(float)


def sums_below(level: Ints, weight: Floats, prefix: Ints, limit: Ints) -> Floats:
    """For each query q, the total ``weight[i]`` over ``i < prefix[q]`` with ``level[i] < limit[q]``.

    The queries may come as several rows, along each of which ``prefix`` does not decrease. Levels and
    limits are non-negative.
    """
    top = int(max(level.max(initial=0), limit.max(initial=0)))
    if len(level) < _STRETCH:
        return _by_sets(level, weight, prefix, limit, top)
    prefix, limit = np.broadcast_arrays(prefix, limit)
    sums = np.empty(prefix.shape)
    if len(level) + prefix.shape[-1] >= COMPILED_FROM:
        for row in np.ndindex(prefix.shape[:-1]):
            sums[row] = _by_tree(level, weight, prefix[row].copy(), limit[row].copy(), top)
        return sums
    earlier, stretch = np.zeros(top + 1), prefix // _STRETCH
    for low in range(0, len(level) + 1, _STRETCH):
        points, queries = slice(low, low + _STRETCH), stretch == low // _STRETCH
        limits = limit[queries]
        own = _by_sets(level[points], weight[points], prefix[queries] - low, limits, top)
        sums[queries] = own + running_total(earlier)[limits]
        earlier += np.bincount(level[points], weight[points], top + 1)
    return sums


def _weight_of(sets: Ints, words: Ints, weight: Floats) -> Floats:
    """The weight of each set among the 64 points of its word, looked up a byte at a time."""
    total, rows = np.zeros(sets.shape), words << 8
    by_byte = sets.astype("<u8", copy=False).view(np.uint8).reshape(-1, 8).T.reshape(8, *sets.shape)
    for byte, own in zip(by_byte, weight.reshape(-1, 8, 8).swapaxes(0, 1), strict=True):
        total += own.dot(_BITS_OF_BYTE).take(rows + byte)
    return total


def _by_sets(level: Ints, weight: Floats, prefix: Ints, limit: Ints, top: int) -> Floats:
    """By a grid of the points' ranks against their places, in words of 64 of each.

    A query covers whole cells, whose total is in a table, and two strips, which are sets of bits.
    """
    n, width = len(level), len(level) // 64 + 1
    order = level.astype(np.min_scalar_type(top)).argsort(kind="stable")
    ranks = np.arange(64 * width)
    # Row r and column c come to hold the points of the r-th word of ranks that lie before the c-th word.
    cells = (ranks[:n] >> 6) * (width + 1) + (order >> 6) + 1
    sets = np.zeros((width, width + 1), dtype=np.uint64)
    np.add.at(sets.ravel(), cells, _BIT[ranks[:n] & 63])
    np.add.accumulate(sets, axis=1, out=sets)
    counts = np.zeros((width + 1, width + 1), dtype=np.int32)
    np.add.accumulate(np.bitwise_count(sets), dtype=np.int32, out=counts[1:])

    rank, word = running_total(np.bincount(level, minlength=top))[limit], prefix >> 6
    cell, lower = (rank >> 6) * (width + 1) + word, _BELOW_BIT[rank & 63]
    strip = sets.take(cell) & lower
    before = counts.take(cell) + np.bitwise_count(strip)
    within = counts.take(cell + 1) + np.bitwise_count(sets.take(cell + 1) & lower) - before

    # The other strip is the lowest `within` points of the query's own word, as far as its prefix.
    ranks[order] = ranks[:n].copy()
    lowest = np.zeros((width, 65), dtype=np.uint64)
    np.add.accumulate(_BIT[ranks.reshape(-1, 64).argsort(axis=1)], axis=1, out=lowest[:, 1:])
    own = lowest.take(word * 65 + within) & _BELOW_BIT[prefix & 63]
    if all_true(weight == 1):
        return (before + np.bitwise_count(own)).astype(float)
    by_rank, by_place = np.zeros((2, 64 * width))
    by_rank[:n], by_place[:n] = weight[order], weight
    table = np.bincount(cells + width + 1, by_rank[:n], sets.size + width + 1).reshape(-1, width + 1)
    np.add.accumulate(table, axis=1, out=table)
    whole = np.add.accumulate(table, out=table).take(cell)
    return whole + _weight_of(strip, rank >> 6, by_rank) + _weight_of(own, word, by_place)


@compiled
def _by_tree(level: Ints, weight: Floats, prefix: Ints, limit: Ints, top: int) -> Floats:
    """A tree of partial sums over the levels, filled as the prefix grows.

    Every walk has the same length and no branch, which makes it faster than a Fenwick tree's.
    """
    depth = 1
    while 1 << depth <= top:
        depth += 1
    tree = np.zeros(2 << depth)
    sums = np.empty(len(prefix))
    added = 0
    for query in range(len(prefix)):
        while added < prefix[query]:
            node, amount = (1 << depth) + level[added], weight[added]
            for height in range(depth):
                tree[np.uintp(node >> height)] += amount
            added += 1
        leaf, total = (1 << depth) + limit[query], 0.0
        for height in range(depth):
            node = leaf >> height
            total += tree[np.uintp((node - 1) * (node & 1))]  # The left sibling, or the empty node 0.
        sums[query] = total
    return sums
