"""Names for the array types that every layer shares, and quick checks of small arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]


def all_true(mask: Bools) -> bool:
    """``mask.all()`` with a third of its overhead."""
    return bool(np.count_nonzero(mask) == mask.size)


def any_true(mask: Bools) -> bool:
    """``mask.any()`` with a third of its overhead."""
    return bool(np.count_nonzero(mask))
