"""The product of two terms' columns, with their penalties."""

from dataclasses import replace

import numpy as np

from survformula.engine.blocks import Fixed, interact
from survformula.engine.penalties import Penalty
from survformula.formula.nodes import Node
from survformula.terms.base import Columns
from survformula.terms.limits import limit_columns


def _spread(penalty: Penalty, size: int, slow: int, fast: int) -> Penalty:
    """A penalty on `size` columns, for each of `slow` x `fast` columns that they are crossed with."""
    whole = np.zeros((size, size))
    whole[penalty.columns, penalty.columns] = penalty.matrix
    target = penalty.target * slow * fast if penalty.rule == "df" else penalty.target
    return replace(
        penalty, matrix=np.kron(np.kron(np.eye(slow), whole), np.eye(fast)), first=0, target=target
    )


def crossed(node: Node, slow: Columns, fast: Columns, rows: int, name: str = "{0}:{1}") -> Columns:
    """The interaction of two sets of columns. `name` joins a slow and a fast name."""
    if slow.groups or fast.groups or slow.rank_one or fast.rank_one:
        what = (
            "a frailty or random effect of many levels" if slow.groups or fast.groups else "a rank-one term"
        )
        raise node.error(
            f"The columns of {what} cannot be multiplied by others.", "Give it a term of its own."
        )
    sizes = slow.block.size, fast.block.size
    limit_columns(node, rows if isinstance(fast.block, Fixed) else 1, sizes[0] * sizes[1])
    penalties = [_spread(penalty, sizes[0], 1, sizes[1]) for penalty in slow.penalties]
    penalties += [_spread(penalty, sizes[1], sizes[0], 1) for penalty in fast.penalties]
    names = tuple(name.format(left, right) for left in slow.names for right in fast.names)
    return Columns(interact(slow.block, fast.block), names, tuple(penalties))
