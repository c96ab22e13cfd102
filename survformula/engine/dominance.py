"""Sums over the points that come before a query and lie below it, in O(n log n)."""

import numpy as np

from survformula.arrays import Floats, Ints, all_true
from survformula.engine.compiled import compiled
from survformula.engine.timeline import running_total

# Below this many points and queries, arrays finish well before numba would have loaded.
COMPILED_FROM = 150_000
_MOST_WORDS = 200_000
_BIT = np.array([1 << bit for bit in range(64)], dtype=np.uint64)
_FROM_BIT = ~(_BIT - np.uint64(1))


def sums_below(level: Ints, weight: Floats, prefix: Ints, limit: Ints) -> Floats:
    """For each query q, the total ``weight[i]`` over ``i < prefix[q]`` with ``level[i] < limit[q]``.

    Levels and limits are non-negative, and ``prefix`` does not decrease.
    """
    top = int(max(level.max(initial=0), limit.max(initial=0)))
    if (top + 2) * (len(level) // 64 + 1) <= _MOST_WORDS and all_true(weight == 1):
        return _by_sets(level, prefix, limit, top)
    method = _by_bits if len(level) + len(prefix) < COMPILED_FROM else _by_tree
    return method(level, weight, prefix, limit, top)


def _by_sets(level: Ints, prefix: Ints, limit: Ints, top: int) -> Floats:
    """Counts, from a table of the set of points below each limit, at 64 points to a word."""
    width, points = len(level) // 64 + 1, np.arange(len(level))
    sets = np.zeros((top + 2, width), dtype=np.uint64)
    np.add.at(sets[1:].ravel(), level * width + (points >> 6), _BIT[points & 63])
    np.add.accumulate(sets, out=sets)
    through_word = np.add.accumulate(np.bitwise_count(sets), axis=1, dtype=np.int32)
    word = limit * width + (prefix >> 6)
    return (through_word.take(word) - np.bitwise_count(sets.take(word) & _FROM_BIT[prefix & 63])).astype(
        float
    )


def _by_bits(level: Ints, weight: Floats, prefix: Ints, limit: Ints, top: int) -> Floats:
    """A wavelet matrix: each query follows the stretch of points that share its limit's leading bits."""
    sums = np.zeros(len(prefix))
    stretch = np.stack([np.zeros_like(prefix), prefix])
    for bit in reversed(range(top.bit_length())):
        is_low = level & (1 << bit) == 0
        lows, low_weight = running_total(is_low), running_total(weight * is_low)
        goes_high = limit & (1 << bit) != 0
        passed = low_weight.take(stretch)
        sums += (passed[1] - passed[0]) * goes_high
        among_lows = lows.take(stretch)
        stretch = among_lows + goes_high * (lows[-1] + stretch - 2 * among_lows)
        order = (~is_low).argsort(kind="stable")
        level, weight = level.take(order), weight.take(order)
    return sums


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
