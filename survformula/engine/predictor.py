"""A design's blocks, centred and laid out for the sweep.

The sweep sees the coefficients as fixed ones, then products, then pointwise ones; `to_design` and
`from_design` translate. Products that share a basis of time share its columns.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine.blocks import Block, Fixed, Product, RowFactor, TimeBasis, column_slices, joint_breaks
from survformula.engine.linalg import row_chunks


def _indices(slices: Sequence[slice]) -> list[int]:
    return [index for run in slices for index in range(run.start, run.stop)]


class Predictor:
    """The log-hazard's columns for the rows in `order`.

    `centres` holds for each block the one to subtract from it, or None.

    Attributes
    ----------
    features
        A column of ones, the fixed columns, then the row factors of the products.
    row_factor, time_factor
        For each product coefficient, its column among the row factors and in `time_columns`.
    """

    def __init__(
        self, blocks: Sequence[Block], centres: Sequence[Block | None], order: Ints, offset: Floats | None
    ) -> None:
        self.order, self.n = order, len(order)
        self.offset = None if offset is None else offset[order]
        kinds = [
            0 if isinstance(block, Fixed) else 1 if isinstance(block, Product) else 2 for block in blocks
        ]
        arranged = sorted(range(len(blocks)), key=kinds.__getitem__)
        columns = column_slices(block.size for block in blocks)
        self._from_design = np.array(_indices([columns[j] for j in arranged]), dtype=np.intp)
        self._to_design = self._from_design.argsort()
        self.size = len(self._from_design)
        self.n_fixed = sum(block.size for block in blocks if isinstance(block, Fixed))
        self.varies = any(kinds)
        self._varying = [block for block in blocks if not isinstance(block, Fixed)]
        self.pointwise = [
            block if centre is None else block.minus(centre)
            for block, centre, kind in zip(blocks, centres, kinds, strict=True)
            if kind == 2
        ]
        self.n_pointwise = sum(block.size for block in self.pointwise)
        self.features = self._stack([(blocks[j], centres[j]) for j in arranged if kinds[j] < 2])
        self._index_products([block for block in blocks if isinstance(block, Product)])

    def _stack(self, centred: list[tuple[Block, Block | None]]) -> Floats:
        parts, shifts = [], [np.zeros(1)]
        for block, centre in centred:
            assert isinstance(block, RowFactor)
            parts.append(block.values)
            shifts.append(centre.values[0] if isinstance(centre, RowFactor) else np.zeros(parts[-1].shape[1]))
        shift = np.concatenate(shifts)
        features = np.empty((self.n, len(shift)))
        for chunk in row_chunks(self.n, len(shift), max(1 << 16, 512 * len(shift))):
            ones = np.ones((chunk.stop - chunk.start, 1))
            stacked = np.concatenate([ones, *(part[chunk] for part in parts)], axis=1)
            stacked -= shift
            features[self.position[chunk]] = stacked
        return features

    def _index_products(self, products: list[Product]) -> None:
        self._bases: list[TimeBasis] = list({id(block.basis): block.basis for block in products}.values())
        time_slices = column_slices(basis.size for basis in self._bases)
        by_basis = {id(basis): run for basis, run in zip(self._bases, time_slices, strict=True)}
        row_slices = column_slices(block.values.shape[1] for block in products)
        pairs = [
            (j, q)
            for block, run in zip(products, row_slices, strict=True)
            for j in _indices([run])
            for q in _indices([by_basis[id(block.basis)]])
        ]
        self.row_factor, self.time_factor = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        self.n_time_columns = sum(basis.size for basis in self._bases)

    @cached_property
    def position(self) -> Ints:
        """Where each of the design's rows stands in the sweep's order."""
        position = np.empty(self.n, dtype=np.intp)
        position[self.order] = np.arange(self.n)
        return position

    @property
    def fixed(self) -> Floats:
        return self.features[:, 1 : 1 + self.n_fixed]

    @property
    def row_factors(self) -> Floats:
        return self.features[:, 1 + self.n_fixed :]

    def from_design(self, coef: Floats) -> Floats:
        return coef[self._from_design]

    def to_design(self, values: Floats, square: bool = False) -> Floats:
        """Put the last axis, or both axes of a square matrix, in the design's order."""
        if not self.varies:
            return values
        return (values[self._to_design] if square else values)[..., self._to_design]

    def time_columns(self, times: Floats) -> Floats:
        return np.concatenate([np.empty((len(times), 0)), *(basis(times) for basis in self._bases)], axis=1)

    def breaks(self, times: Floats) -> Floats | None:
        return joint_breaks(self._varying, times)

    def fixed_log_hazard(self, coef: Floats) -> Floats:
        """The offset plus the fixed columns' share, from coefficients in the sweep's order."""
        share = self.fixed @ coef[: self.n_fixed]
        if self.offset is not None:
            share += self.offset
        return share

    def pointwise_grid(self, rows: Ints | slice, times: Floats) -> Floats:
        grids = [block.grid(self.order[rows], times) for block in self.pointwise]
        return grids[0] if len(grids) == 1 else np.concatenate(grids, axis=2)

    def varying_at(self, rows: Ints, times: Floats) -> Floats:
        """The product and pointwise columns of each row at its own time."""
        if not self.varies:
            return np.empty((len(rows), 0))
        products = self.row_factors[rows][:, self.row_factor] * self.time_columns(times)[:, self.time_factor]
        return np.concatenate(
            [products, *(block.pairs(self.order[rows], times) for block in self.pointwise)], 1
        )
