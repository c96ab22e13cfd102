"""Names for the array types that every layer shares, and quick checks of small arrays."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]


def all_true(mask: Bools) -> bool:
    """``mask.all()`` of booleans, with a tenth of its overhead."""
    return 0 not in mask.tobytes()


def any_true(mask: Bools) -> bool:
    """``mask.any()`` of booleans, likewise."""
    return 1 in mask.tobytes()
