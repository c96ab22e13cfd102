"""The sum of exp(log-hazard) over rows and nodes, and its derivatives.

At given coefficients, R[i, k] = weight of row i on node k times exp(log-hazard) is a linear
operator that is never stored. Every likelihood needs the same two passes over it: `totals` sums
over the rows at each node, and `integrals` sums over the nodes for each row, weighted by the
baseline hazard that the totals imply.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.caching import cached_property
from survformula.engine.linalg import row_chunks, weighted, weighted_gram
from survformula.engine.predictor import Predictor
from survformula.engine.range_sums import RangeSums
from survformula.engine.risk_sets import RiskSets
from survformula.engine.tiles import Tile, Tiling

_KEPT_CELLS = 1 << 24
_FEW_NODES = 300
_NO_SQUARE = np.empty((0, 0))


@dataclass(eq=False)
class Integrals:
    """Sums over nodes of R times a weight a node, in the sweep's order of rows and columns.

    Attributes
    ----------
    expected, varying
        For each row, the sum of 1 and of each time-varying column; not weighted by row.
    square
        The sum over rows too, weighted, of the time-varying columns' products.
    """

    expected: Floats
    varying: Floats
    square: Floats


class Hazard(ABC):
    """The operator R at one set of coefficients."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    @abstractmethod
    def totals(self, weights: Floats | None) -> Floats:
        """For each node, the weighted sum over rows of R times 1 and each column."""

    @abstractmethod
    def to_nodes(self, columns: Floats, weights: Floats | None) -> Floats:
        """R' times weighted columns of one value a row."""

    @abstractmethod
    def to_rows(self, columns: Floats) -> Floats:
        """R times columns of one value a node."""

    @abstractmethod
    def integrals(self, jumps: Floats, weights: Floats | None) -> Integrals: ...

    def release(self) -> None:  # noqa: B027
        """Let go of anything kept only to save time."""

    def moments(self, integrals: Integrals, weights: Floats | None) -> Floats:
        """The weighted sum over rows and nodes of the products of 1 and all the columns."""
        leading = self.predictor.leading
        gram = weighted_gram(leading, weighted(integrals.expected, weights))
        if not self.predictor.varies:
            return gram
        cross = leading.T @ weighted(integrals.varying, weights)
        return np.block([[gram, cross], [cross.T, integrals.square]])

    def row_moments(self, integrals: Integrals) -> Floats:
        """For each row, the sum over nodes of each column."""
        fixed = self.predictor.fixed * integrals.expected[:, None]
        return np.concatenate([fixed, integrals.varying], axis=1) if self.predictor.varies else fixed


class _FixedHazard(Hazard):
    def __init__(self, predictor: Predictor, sums: RangeSums, log_hazard: Floats) -> None:
        super().__init__(predictor)
        self._sums, self._risk = sums, np.exp(log_hazard)
        self._method = sums.method(self._risk)

    def totals(self, weights: Floats | None) -> Floats:
        return self.to_nodes(self.predictor.features, weights)

    def to_nodes(self, columns: Floats, weights: Floats | None) -> Floats:
        return self._sums.to_nodes(self._method, columns, weighted(self._risk, weights))

    def to_rows(self, columns: Floats) -> Floats:
        sums = self._sums.to_rows(self._method, columns)
        sums *= self._risk[:, None]
        return sums

    def integrals(self, jumps: Floats, weights: Floats | None) -> Integrals:
        expected = self._sums.to_rows(self._method, jumps[:, None]).ravel() * self._risk
        return Integrals(expected, self.predictor.row_factors, _NO_SQUARE)


def _pair_index(size: int) -> Ints:
    """Where the product of columns a and b stands among `_pairs`."""
    index = np.zeros((size, size), dtype=np.intp)
    index[np.triu_indices(size)] = np.arange(size * (size + 1) // 2)
    return np.maximum(index, index.T)


def _pairs(columns: Floats) -> Floats:
    size, by_column = columns.shape[1], np.ascontiguousarray(columns.T)
    pairs, done = np.empty((size * (size + 1) // 2, len(columns))), 0
    for left in range(size):
        np.multiply(by_column[left], by_column[left:], out=pairs[done : (done := done + size - left)])
    return pairs.T


def _pairs_times(columns: Floats, other: Floats) -> Floats:
    """`_pairs(columns).T @ other`, in bounded memory."""
    chunks = row_chunks(len(columns), columns.shape[1] ** 2, 1 << 18)
    return np.sum([_pairs(columns[chunk]).T @ other[chunk] for chunk in chunks], axis=0)


class _TiledHazard(Hazard):
    def __init__(self, predictor: Predictor, tiling: Tiling, log_hazard: Floats, coef: Floats) -> None:
        super().__init__(predictor)
        self._tiling = tiling
        n_products = len(predictor.row_factor)
        by_time = np.zeros((predictor.row_factors.shape[1], predictor.n_time_columns))
        by_time[predictor.row_factor, predictor.time_factor] = coef[:n_products]
        self._loadings = np.column_stack([predictor.row_factors @ by_time, log_hazard])
        self._pointwise_coef = coef[n_products:]
        self._kept: dict[Tile, Floats] = {}
        self._checked, self._room = False, _KEPT_CELLS

    def release(self) -> None:
        self._kept.clear()

    def _evaluate(self, tile: Tile) -> Floats:
        hazard = self._loadings[tile.rows] @ tile.time_columns.T
        if len(self._pointwise_coef):
            columns = self._tiling.pointwise(tile)
            hazard += (columns.reshape(hazard.size, -1) @ self._pointwise_coef).reshape(hazard.shape)
        np.exp(hazard, out=hazard)
        if tile.lift is None:
            weights = self._tiling.weights(tile)
            if not np.isfinite(hazard.sum()):  # a row's hazard may overflow after it has left
                hazard[weights == 0] = 0
            hazard *= weights
        return hazard

    def _tiles(self) -> Iterator[tuple[Tile, Floats]]:
        waiting, done = self._tiling.tiles[::-1], []
        while waiting:
            tile = waiting.pop()
            hazard = self._kept.get(tile)
            if hazard is None:
                hazard = self._evaluate(tile)
                if not (self._checked or tile.is_accurate(hazard)):
                    waiting += self._tiling.finer(tile)
                    continue
                if hazard.size <= self._room:
                    self._kept[tile], self._room = hazard, self._room - hazard.size
            done.append(tile)
            yield tile, hazard
        self._tiling.tiles, self._checked = done, True

    def _node_sums(self, columns: Floats, weights: Floats | None, with_pointwise: bool) -> Floats:
        width = columns.shape[1] + with_pointwise * self.predictor.n_pointwise
        sums = np.zeros((len(self._tiling.time_columns), width))
        for tile, hazard in self._tiles():
            hazard = hazard if weights is None else hazard * weights[tile.rows, None]
            part = hazard.T @ columns[tile.rows]
            if width > columns.shape[1]:
                pointwise = hazard.T[:, None, :] @ self._tiling.pointwise(tile).transpose(1, 0, 2)
                part = np.concatenate([part, pointwise[:, 0]], axis=1)
            sums[tile.nodes] += tile.raised(part)
        return sums

    def to_nodes(self, columns: Floats, weights: Floats | None) -> Floats:
        return self._node_sums(columns, weights, with_pointwise=False)

    def totals(self, weights: Floats | None) -> Floats:
        predictor = self.predictor
        sums = self._node_sums(predictor.features, weights, with_pointwise=True)
        leading, by_row, pointwise = np.split(
            sums, [1 + predictor.n_fixed, predictor.features.shape[1]], axis=1
        )
        products = by_row[:, predictor.row_factor] * self._tiling.time_columns[:, predictor.time_factor]
        return np.concatenate([leading, products, pointwise], axis=1)

    def to_rows(self, columns: Floats) -> Floats:
        sums = np.zeros((self.predictor.n, columns.shape[1]))
        for tile, hazard in self._tiles():
            sums[tile.rows] += hazard @ tile.lowered(columns)
        return sums

    def integrals(self, jumps: Floats, weights: Floats | None) -> Integrals:
        predictor = self.predictor
        by_row, by_time = predictor.row_factors, self._tiling.time_columns[:, :-1]
        j, q = predictor.row_factor, predictor.time_factor
        # The products' curvature is pairs(by_row)' R pairs(by_time); R goes first on the narrower.
        # With few nodes, summing over the rows first leaves next to nothing to do.
        few_nodes = len(by_time) <= _FEW_NODES and by_row.size * by_row.shape[1] <= _KEPT_CELLS
        time_first = by_time.shape[1] <= by_row.shape[1] + 2 and not few_nodes
        columns = [self._tiling.time_columns, _pairs(by_time)] if time_first else [self._tiling.time_columns]
        sums = self.to_rows(np.concatenate(columns, axis=1) * jumps[:, None])
        if time_first:
            paired = _pairs_times(by_row, weighted(sums[:, by_time.shape[1] + 1 :], weights))
        else:
            paired = _pairs_times(by_time, self.to_nodes(_pairs(by_row), weights) * jumps[:, None]).T
        square = paired[
            _pair_index(by_row.shape[1])[np.ix_(j, j)], _pair_index(by_time.shape[1])[np.ix_(q, q)]
        ]
        varying = np.empty((predictor.n, len(j) + predictor.n_pointwise))
        for chunk in row_chunks(predictor.n, len(j)):
            varying[chunk, : len(j)] = by_row[chunk, j] * sums[chunk, q]
        if predictor.n_pointwise:
            varying[:, len(j) :], cross, own = self._pointwise_integrals(jumps, weights)
            square = np.block([[square, cross], [cross.T, own]])
        return Integrals(sums[:, by_time.shape[1]].copy(), varying, square)

    def _pointwise_integrals(self, jumps: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
        """The pointwise columns' sums by row, and their curvature with the products and each other."""
        predictor, size = self.predictor, self.predictor.n_pointwise
        by_row, own = np.zeros((predictor.n, size)), np.zeros((size, size))
        cross = np.zeros((predictor.row_factors.shape[1], predictor.n_time_columns, size))
        for tile, hazard in self._tiles():
            columns, mass = self._tiling.pointwise(tile), hazard * tile.lowered(jumps)
            by_row[tile.rows] += (mass[:, None, :] @ columns)[:, 0]
            scaled = columns * (mass if weights is None else mass * weights[tile.rows, None])[:, :, None]
            own += scaled.reshape(-1, size).T @ columns.reshape(-1, size)
            if len(cross):
                by_factor = np.tensordot(predictor.row_factors[tile.rows], scaled, axes=(0, 0))
                cross += tile.time_columns[:, :-1].T @ by_factor
        return by_row, cross[predictor.row_factor, predictor.time_factor], own


class Sweep:
    """A predictor over its risk sets, ready for any coefficients.

    `interpolate=False` evaluates every row at every node; it exists to test the interpolation.
    """

    def __init__(self, predictor: Predictor, sets: RiskSets, interpolate: bool = True) -> None:
        self.predictor, self.sets, self._interpolate = predictor, sets, interpolate

    @cached_property
    def _sums(self) -> RangeSums:
        return RangeSums(self.sets)

    @cached_property
    def _tiling(self) -> Tiling:
        return Tiling(self.predictor, self.sets, self._interpolate)

    def at(self, fixed_log_hazard: Floats, varying_coef: Floats) -> Hazard:
        if self.predictor.varies:
            return _TiledHazard(self.predictor, self._tiling, fixed_log_hazard, varying_coef)
        return _FixedHazard(self.predictor, self._sums, fixed_log_hazard)
