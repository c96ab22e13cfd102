"""The three kinds of columns that a log-hazard is made of.

A term's columns are functions of a row and a time. Most do not depend on the time (`Fixed`), or
are a function of the row times a function of time (`Product`); the sweep exploits both. Anything
else is `Pointwise`, and is evaluated a tile of rows and times at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol, Self

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine.linalg import row_product

ONLY_ROW = np.zeros(1, dtype=np.intp)


class TimeBasis(Protocol):
    """Functions of time, smooth between `breaks`."""

    @property
    def size(self) -> int: ...

    @property
    def breaks(self) -> Floats: ...

    def __call__(self, times: Floats, /) -> Floats: ...


class Block(ABC):
    """Columns of the design, for any of its rows at any time."""

    varies: ClassVar[bool] = True

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of columns."""

    @abstractmethod
    def pairs(self, rows: Ints, times: Floats) -> Floats:
        """The columns of each row at its own time: (len(rows), size)."""

    def grid(self, rows: Ints, times: Floats) -> Floats:
        """The columns of every row at every time: (len(rows), len(times), size)."""
        flat = self.pairs(np.repeat(rows, len(times)), np.tile(times, len(rows)))
        return flat.reshape(len(rows), len(times), self.size)

    def log_hazard(self, rows: Ints, times: Floats, coef: Floats) -> Floats:
        """The block's share of the log-hazard, broadcastable to (len(rows), len(times))."""
        return self.grid(rows, times) @ coef

    @abstractmethod
    def breaks(self, times: Floats) -> Floats | None:
        """Where, within the span of sorted `times`, the columns are not smooth; None if unknown."""

    @abstractmethod
    def centre(self) -> "Block":
        """A block whose first row is a typical one."""

    @abstractmethod
    def minus(self, reference: "Block") -> "Block":
        """The columns less those of the first row of a block of the same term."""

    def less(self, other: "Block") -> "Block":
        """The columns less those of the same rows of another block of the same term."""
        return _Difference(self, other, by_row=True)

    def take(self, rows: Ints) -> "Block":
        """The block of some of the rows."""
        return _Picked(self, rows)


@dataclass(frozen=True, eq=False)
class RowFactor(Block):
    """A block that depends on the row only through `values`, one row each."""

    values: Floats

    def centre(self) -> Self:
        return replace(self, values=self.values.sum(axis=0, keepdims=True) / len(self.values))

    def minus(self, reference: Block) -> Self:
        assert isinstance(reference, RowFactor)
        return replace(self, values=self.values - reference.values[:1])

    def less(self, other: Block) -> Self:
        assert isinstance(other, RowFactor)
        return replace(self, values=self.values - other.values)

    def take(self, rows: Ints) -> Self:
        return replace(self, values=self.values[rows])


class Fixed(RowFactor):
    """Columns that do not vary in time."""

    varies = False

    def centre(self) -> Self:
        return type(self)(np.add.reduce(self.values, keepdims=True) / len(self.values))

    @property
    def size(self) -> int:
        return self.values.shape[1]

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        return self.values[rows]

    def log_hazard(self, rows: Ints, times: Floats, coef: Floats) -> Floats:
        return (self.values[rows] @ coef)[:, None]

    def breaks(self, times: Floats) -> Floats:
        return np.empty(0)


@dataclass(frozen=True, eq=False)
class Product(RowFactor):
    """Each column of `values` times each function of `basis`, the latter varying fastest."""

    basis: TimeBasis

    @property
    def size(self) -> int:
        return self.values.shape[1] * self.basis.size

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        return row_product(self.values[rows], self.basis(times))

    def grid(self, rows: Ints, times: Floats) -> Floats:
        return row_product(self.values[rows, None], self.basis(times))

    def log_hazard(self, rows: Ints, times: Floats, coef: Floats) -> Floats:
        return self.values[rows] @ (coef.reshape(-1, self.basis.size) @ self.basis(times).T)

    def breaks(self, times: Floats) -> Floats:
        return self.basis.breaks


class Pointwise(Block):
    """Columns that are no simple product. A subclass gives `size`, `pairs` and `breaks`."""

    def centre(self) -> Block:
        return self

    def minus(self, reference: Block) -> Block:
        return _Difference(self, reference)


@dataclass(frozen=True, eq=False)
class _Difference(Pointwise):
    block: Block
    reference: Block
    by_row: bool = False

    @property
    def size(self) -> int:
        return self.block.size

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        return self.block.pairs(rows, times) - self.reference.pairs(rows * self.by_row, times)

    def grid(self, rows: Ints, times: Floats) -> Floats:
        return self.block.grid(rows, times) - self.reference.grid(rows if self.by_row else ONLY_ROW, times)

    def log_hazard(self, rows: Ints, times: Floats, coef: Floats) -> Floats:
        reference = self.reference.log_hazard(rows if self.by_row else ONLY_ROW, times, coef)
        return self.block.log_hazard(rows, times, coef) - reference

    def breaks(self, times: Floats) -> Floats | None:
        return self.block.breaks(times)


@dataclass(frozen=True, eq=False)
class _Interaction(Pointwise):
    slow: Block
    fast: Block

    @property
    def size(self) -> int:
        return self.slow.size * self.fast.size

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        return row_product(self.slow.pairs(rows, times), self.fast.pairs(rows, times))

    def grid(self, rows: Ints, times: Floats) -> Floats:
        return row_product(self.slow.grid(rows, times), self.fast.grid(rows, times))

    def breaks(self, times: Floats) -> Floats | None:
        return joint_breaks([self.slow, self.fast], times)


@dataclass(frozen=True, eq=False)
class _Picked(Pointwise):
    """Some rows of a block."""

    block: Block
    rows: Ints

    @property
    def size(self) -> int:
        return self.block.size

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        return self.block.pairs(self.rows[rows], times)

    def breaks(self, times: Floats) -> Floats | None:
        return self.block.breaks(times)


def interact(slow: Block, fast: Block) -> Block:
    """Every column of one block times every column of the other, in the cheapest form."""
    if isinstance(slow, Fixed) and isinstance(fast, RowFactor):
        return replace(fast, values=row_product(slow.values, fast.values))
    return _Interaction(slow, fast)


def joint_breaks(blocks: Iterable[Block], times: Floats) -> Floats | None:
    """The sorted breaks of all the blocks; None if any one's are unknown."""
    found = [np.empty(0)]
    for block in blocks:
        breaks = block.breaks(times)
        if breaks is None:
            return None
        found.append(breaks)
    return np.unique(np.concatenate(found))


def column_slices(sizes: Iterable[int], first: int = 0) -> list[slice]:
    """Where each of several runs of columns lies when they stand side by side."""
    slices = []
    for size in sizes:
        slices.append(slice(first, first + size))
        first += size
    return slices
