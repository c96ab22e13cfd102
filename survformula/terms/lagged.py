"""The columns of a cumulative effect: exposures on a grid, summed against a kernel in time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine.blocks import Block, Pointwise, TimeBasis
from survformula.engine.linalg import row_chunks, row_product
from survformula.engine.risk_sets import Pieces
from survformula.formula.exposure_window import LagWindow


def _changes(state: Callable[[Floats], Floats], times: Floats) -> Floats:
    """The neighbouring floats between which a step function changes, wherever `times` straddle a change."""
    chunks = (times[max(chunk.start - 1, 0) : chunk.stop] for chunk in row_chunks(len(times), 1, 4096))
    at = np.concatenate([(np.diff(state(chunk), axis=0) != 0).any(axis=1) for chunk in chunks]).nonzero()[0]
    low, high = times[at], times[at + 1]
    if 4 * len(at) < len(times):
        before = state(low)
        for _ in range(60 * bool(len(at))):
            middle = (low + high) / 2
            same = (state(middle) == before).all(axis=1)
            low, high = np.where(same, middle, low), np.where(same, high, middle)
    return np.concatenate([low, high])


@dataclass(frozen=True, eq=False)
class Kernel:
    """The window's weights times a tensor product of bases in latency, ``tz`` and time.

    With `cuts`, a time stands for the start of its interval.
    """

    window: LagWindow
    bases: Mapping[str, TimeBasis]
    cuts: Floats | None = None

    @property
    def size(self) -> int:
        return int(np.prod([basis.size for basis in self.bases.values()]))

    def clock(self, times: Floats) -> Floats:
        return times if self.cuts is None else Pieces(self.cuts).start_of(times)

    def axis(self, kind: str, times: Floats) -> Floats:
        """One axis at times on the clock, broadcastable to (times, grid)."""
        if kind == "latency":
            return self.window.latency(times)
        return self.window.grid[None] if kind == "tz" else times[:, None]

    def __call__(self, times: Floats) -> Floats:
        """(times, grid, size)"""
        times = self.clock(times)
        axes = [(basis, self.axis(kind, times)) for kind, basis in self.bases.items()]
        parts = [basis(axis.ravel()).reshape(*axis.shape, basis.size) for basis, axis in axes]
        return reduce(row_product, parts, self.window.weights(times)[:, :, None])

    def breaks(self, times: Floats) -> Floats | None:
        if self.cuts is not None:
            return None
        grid, found = self.window.grid, [self.window.grid]
        if self.window.ll_fun is not None:
            found.append(_changes(self.window.weights, times))
        for kind, basis in self.bases.items():
            if kind != "tz":
                found.append((basis.breaks + (grid[:, None] if kind == "latency" else 0)).ravel())
        return np.concatenate(found)


@dataclass(frozen=True, eq=False)
class Lagged(Pointwise):
    """Column (j, q) is the sum over the grid of exposure[row, :, j] x kernel(time)[:, q]."""

    exposure: Floats  # (rows, exposure columns, grid)
    kernel: Kernel

    @property
    def size(self) -> int:
        return self.exposure.shape[1] * self.kernel.size

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        columns = np.empty((len(rows), self.size))
        for chunk in row_chunks(len(rows), self.exposure.shape[2] * self.kernel.size, 1 << 20):
            distinct, where = np.unique(times[chunk], return_inverse=True)
            columns[chunk] = (self.exposure[rows[chunk]] @ self.kernel(distinct)[where]).reshape(
                -1, self.size
            )
        return columns

    def grid(self, rows: Ints, times: Floats) -> Floats:
        kernel = self.kernel(times)
        acting = np.flatnonzero(kernel.any(axis=(0, 2)))
        window = slice(acting[0], acting[-1] + 1) if len(acting) else slice(0)
        sums = np.tensordot(self.exposure[rows, :, window], kernel[:, window], axes=(2, 1))
        return sums.transpose(0, 2, 1, 3).reshape(len(rows), len(times), self.size)

    def log_hazard(self, rows: Ints, times: Floats, coef: Floats) -> Floats:
        weights = self.kernel(times) @ coef.reshape(-1, self.kernel.size).T
        return np.tensordot(self.exposure[rows], weights, axes=((1, 2), (2, 1)))

    def breaks(self, times: Floats) -> Floats | None:
        return self.kernel.breaks(times)

    def centre(self) -> Block:
        return replace(self, exposure=self.exposure.mean(axis=0, keepdims=True))

    def minus(self, reference: Block) -> Block:
        assert isinstance(reference, Lagged)
        return replace(self, exposure=self.exposure - reference.exposure[:1])

    def less(self, other: Block) -> Block:
        assert isinstance(other, Lagged)
        return replace(self, exposure=self.exposure - other.exposure)
