"""Linear recurrences and products over long sequences of small matrices, with no loop over them."""

from collections.abc import Callable

import numpy as np

from survformula.arrays import Floats, Ints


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
    """The product of ``matrices[low:high]`` for each range, from a tree and so with no inverse."""
    left = np.tile(np.eye(matrices.shape[1]), (len(low), 1, 1))
    right = left.copy()
    while (is_open := low < high).any():
        ends = np.flatnonzero(is_open & (low & 1 == 1))
        left[ends] = left.take(ends, axis=0) @ matrices.take(low[ends], axis=0)
        ends = np.flatnonzero(is_open & (high & 1 == 1))
        right[ends] = matrices.take(high[ends] - 1, axis=0) @ right.take(ends, axis=0)
        low, high = (low + 1) >> 1, high >> 1
        matrices = matrices[:-1:2] @ matrices[1::2]
    return left @ right
