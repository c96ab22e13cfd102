"""Linear recurrences and products over long sequences of small matrices, with no loop over them."""

from collections.abc import Callable

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine.intervals import halving_levels


def solve_recurrence(
    matrices: Floats, offsets: Floats, move: Callable[[Floats, Floats], Floats] = np.matmul
) -> Floats:
    """All terms of ``x[t] = move(x[t - 1], matrices[t]) + offsets[t]``, where ``x[0] = offsets[0]``.

    Moving by A and then by B must equal moving by ``A @ B``. Merging neighbouring steps halves the
    problem, so the work is linear. A zero matrix starts the recurrence afresh.
    """
    n = len(offsets)
    terms = offsets.copy()
    if n > 1:
        second = matrices[1::2]
        merged = move(offsets[: n - 1 : 2], second) + offsets[1::2]
        terms[1::2] = solve_recurrence(matrices[: n - 1 : 2] @ second, merged, move)
        terms[2::2] += move(terms[1 : n - 1 : 2], matrices[2::2])
    return terms


def move_both_sides(moments: Floats, matrices: Floats) -> Floats:
    """How the second moments of row vectors move when the vectors are multiplied by the matrices."""
    return np.ascontiguousarray(matrices.swapaxes(1, 2)) @ (moments @ matrices)


def range_products(matrices: Floats, low: Ints, high: Ints) -> Floats:
    """The product of ``matrices[low:high]`` for each range, with no inverse.

    A range is the end of one block and the beginning of the next, for blocks of some power of 2.
    """
    size, last = matrices.shape[1], high - 1
    products = np.tile(np.eye(size), (len(low), 1, 1))
    products[low == last] = matrices[low[low == last]]
    levels = np.where(low < last, halving_levels(low, last), -1)
    top = int(levels.max(initial=-1))
    if top < 0:
        return products
    beginnings = np.pad(matrices, ((0, -len(matrices) % (1 << top)), (0, 0), (0, 0)))
    ends = beginnings.copy()
    for level in range(top + 1):
        chosen = (levels == level).nonzero()[0]
        products[chosen] = ends.take(low[chosen], axis=0) @ beginnings.take(last[chosen], axis=0)
        if level < top:
            begun, ended = (table.reshape(-1, 2, 1 << level, size, size) for table in (beginnings, ends))
            begun[:, 1] = begun[:, 0, -1:] @ begun[:, 1]
            ended[:, 0] = ended[:, 0] @ ended[:, 1, :1]
    return products
