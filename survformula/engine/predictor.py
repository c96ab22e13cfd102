"""A design's blocks, centred and laid out for the sweep.

The sweep sees the coefficients as fixed ones, then products, then pointwise ones; `to_design` and
`from_design` translate. Products that share a basis of time share its columns.
"""

from collections.abc import Sequence

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.caching import cached_property
from survformula.engine.blocks import Block, Fixed, Product, RowFactor, TimeBasis, column_slices, joint_breaks
from survformula.engine.linalg import row_chunks

_STACKED_CELLS = 1 << 16


def _indices(slices: Sequence[slice]) -> list[int]:
    return [index for run in slices for index in range(run.start, run.stop)]


class Predictor:
    """The log-hazard's columns for the rows in `order`.

    `centres` holds for each block the one to subtract from it, or None.

    Attributes
    ----------
    features
        A column of ones, the `fixed` columns, then the `row_factors` of the products. The first two
        are the `leading` ones.
    row_factor, time_factor
        For each product coefficient, its column among the row factors and in `time_columns`.
    """

    pointwise: Sequence[Block] = ()
    _bases: Sequence[TimeBasis] = ()
    row_factor = time_factor = np.empty(0, dtype=np.intp)
    n_pointwise = n_time_columns = 0

    def __init__(
        self, blocks: Sequence[Block], centres: Sequence[Block | None], order: Ints, offset: Floats | None
    ) -> None:
        self.order, self.n = order, len(order)
        self.offset = None if offset is None else offset[order]
        kinds = [
            0 if isinstance(block, Fixed) else 1 if isinstance(block, Product) else 2 for block in blocks
        ]
        self._sizes, self.varies = [block.size for block in blocks], any(kinds)
        self._arranged = sorted(range(len(blocks)), key=kinds.__getitem__)
        self._varying = [block for block, kind in zip(blocks, kinds, strict=True) if kind]
        self.size = sum(self._sizes)
        self.n_fixed = self.size - sum([block.size for block in self._varying])
        self.features = self._stack([(blocks[j], centres[j]) for j in self._arranged if kinds[j] < 2])
        self.leading = self.features[:, : 1 + self.n_fixed]
        self.fixed, self.row_factors = self.leading[:, 1:], self.features[:, 1 + self.n_fixed :]
        if self.varies:
            self.pointwise = [
                block if centre is None else block.minus(centre)
                for block, centre, kind in zip(blocks, centres, kinds, strict=True)
                if kind == 2
            ]
            self.n_pointwise = sum(block.size for block in self.pointwise)
            self._index_products([block for block in blocks if isinstance(block, Product)])

    def _stack(self, centred: list[tuple[Block, Block | None]]) -> Floats:
        parts, shifts = [np.ones((self.n, 1))], [np.zeros((1, 1))]
        for block, centre in centred:
            assert isinstance(block, RowFactor)
            parts.append(block.values)
            shifts.append(
                centre.values[:1] if isinstance(centre, RowFactor) else np.zeros((1, parts[-1].shape[1]))
            )
        shift = np.concatenate(shifts, axis=1)
        if self.n * shift.size <= _STACKED_CELLS:
            return (np.concatenate(parts, axis=1) - shift).take(self.order, axis=0)
        features = np.empty((self.n, shift.size))
        for chunk in row_chunks(self.n, shift.size, max(_STACKED_CELLS, 512 * shift.size)):
            stacked = np.concatenate([part[chunk] for part in parts], axis=1)
            stacked -= shift
            features[self.position[chunk]] = stacked
        return features

    def _index_products(self, products: list[Product]) -> None:
        self._bases = list({id(block.basis): block.basis for block in products}.values())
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
        position = np.empty(self.n, dtype=np.min_scalar_type(-self.n))
        position[self.order] = np.arange(self.n)
        return position

    @cached_property
    def _from_design(self) -> Ints:
        columns = column_slices(self._sizes)
        return np.array(_indices([columns[j] for j in self._arranged]), dtype=np.intp)

    @cached_property
    def _to_design(self) -> Ints:
        return self._from_design.argsort()

    def from_design(self, coef: Floats) -> Floats:
        return coef[self._from_design] if self.varies else coef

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
