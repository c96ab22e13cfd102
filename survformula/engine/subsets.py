"""Sums over all the subsets of d rows, of the product of their risks.

That sum is the elementary symmetric polynomial e_d. A running sum gives e_j of every prefix of a
list from e_(j-1), so one list serves all the risk sets that are prefixes of it. Running the same
sums backwards gives each row's chance of being chosen, and forwards again with the columns gives
the second moments. It costs rows x d x columns, for many lists at once.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.caching import cached_property

_SHORT_LIST = 48  # up to here a product with a triangular matrix beats a running sum


@dataclass(frozen=True, eq=False)
class Choices:
    """Each chooses `order` of the first `size` members of one of the `lists`. Sorted by order."""

    lists: Ints
    size: Ints
    order: Ints

    @cached_property
    def by_order(self) -> list[tuple[Ints, Ints]]:
        """For orders from 1, the sizes and lists of those choices."""
        bounds = self.order.searchsorted(np.arange(1, self.order[-1] + 2)).tolist()
        return [(self.size[low:high], self.lists[low:high]) for low, high in pairwise(bounds)]


@cache
def _triangle(length: int) -> Floats:
    return np.tri(length + 1, length, -1)


def _prefixes(values: Floats) -> Floats:
    """From (..., members, lists), the sums of the first 0, 1, ..., all members."""
    *front, length, count = values.shape
    if length <= _SHORT_LIST:
        return _triangle(length) @ values
    sums = np.zeros((*front, length + 1, count))
    values.cumsum(axis=-2, out=sums[..., 1:, :])
    return sums


def _over_longer(by_prefix: Floats) -> Floats:
    """For each member, the sum over the prefixes that hold it."""
    length = len(by_prefix) - 1
    return _triangle(length).T @ by_prefix if length <= _SHORT_LIST else by_prefix[:0:-1].cumsum(axis=0)[::-1]


def subset_sums(risk: Floats, columns: Floats, choices: Choices) -> tuple[float, Floats, Floats]:
    """For subsets drawn in proportion to their risks: log e_d, and the moments of their column sums.

    `risk` is (members, lists) and `columns` is (columns, members, lists). The result has the sum of
    the logs, a column of means for each choice of order 1 or more, and the sum of the second moments.
    """
    # e_j of each prefix is kept as a share of e_j of its whole list, so that nothing overflows.
    shares, log_whole, logs = [np.ones((len(risk) + 1, 1))], np.zeros(risk.shape[1]), 0.0
    steps: list[Floats] = []
    chosen = []  # for each order, the shares of its choices
    for sizes, lists in choices.by_order:
        sums = _prefixes(risk * shares[-1][:-1] if steps else risk)
        whole = sums[-1] + (sums[-1] == 0)
        shares.append(sums / whole)
        steps.append(risk / whole)
        chosen.append(shares[-1][sizes, lists])
        log_whole += np.log(whole)
        logs += (np.log(chosen[-1]) + log_whole[lists]).sum()

    pulls, chance = list[Floats](), np.zeros(risk.shape)
    for j, (sizes, lists) in reversed(list(enumerate(choices.by_order))):
        by_prefix = np.zeros(shares[j + 1].shape)
        by_prefix[sizes, lists] = 1 / chosen[j]
        if pulls:
            by_prefix[:-1] += pulls[-1]
        pulls.append(_over_longer(by_prefix) * steps[j])
        chance += pulls[-1] * shares[j][:-1] if j else pulls[-1]

    paired, means, carried = columns * (chance * 0.5), [], np.empty(0)
    for j, (sizes, lists) in enumerate(choices.by_order):
        terms = columns
        if j:
            paired += carried[:, :-1] * pulls[-1 - j]
            terms = columns * shares[j][:-1] + carried[:, :-1]
        carried = _prefixes(terms * steps[j])
        means.append(carried[:, sizes, lists] / chosen[j])
    half = paired.reshape(len(columns), risk.size).dot(columns.reshape(len(columns), risk.size).T)
    return float(logs), np.concatenate(means, axis=1), half + half.T
