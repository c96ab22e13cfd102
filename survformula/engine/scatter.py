"""Adding rows of a matrix into slots: a sparse product or, where setting one up would dominate, a tally."""

import copy
from typing import Any

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.caching import cached_property

# Entries times columns. A tally is slower for each, but has next to no overhead.
SPARSE_FROM_CELLS = 12_000


class Scatter:
    """A fixed sparse matrix of slots by rows, whose columns are rescaled at each use.

    Entry k joins `slots[k]` and `rows[k]`; without `rows`, it joins `slots[k]` and row k.
    """

    def __init__(
        self, slots: Ints, rows: Ints | None, shape: tuple[int, int], values: Floats | None = None
    ) -> None:
        self._slots, self._rows, self._shape, self._values = slots, rows, shape, values
        self._cells: dict[int, Ints] = {}

    @cached_property
    def _matrix(self) -> Any:
        from scipy.sparse import coo_array

        rows = np.arange(len(self._slots)) if self._rows is None else self._rows
        values = np.broadcast_to(1.0, len(rows))  # a use with a scale or values brings its own
        return coo_array((values, (self._slots, rows)), shape=self._shape)

    @cached_property
    def _transposed(self) -> "Scatter":
        rows = np.arange(len(self._slots)) if self._rows is None else self._rows
        return Scatter(rows, self._slots, (self._shape[1], self._shape[0]), self._values)

    def add_up(self, columns: Floats, scale: Floats) -> Floats:
        """The sum in each slot of its rows of `columns`, times a `scale` for each row."""
        return self.add_entries(columns, scale if self._rows is None else scale[self._rows])

    def add_entries(self, columns: Floats, scale: Floats | None = None) -> Floats:
        """The same with a `scale` for each entry of the matrix, if any."""
        if self._values is not None:
            scale = self._values if scale is None else scale * self._values
        if columns.ndim == 2 and 0 < len(self._slots) * columns.shape[1] < SPARSE_FROM_CELLS:
            return self._tally(columns, scale)
        matrix = copy.copy(self._matrix)
        if scale is not None:
            matrix.data = scale
        return (matrix @ columns).reshape(self._shape[0], *columns.shape[1:])

    def _tally(self, columns: Floats, scale: Floats | None) -> Floats:
        width = columns.shape[1]
        if width not in self._cells:
            self._cells[width] = (
                np.arange(self._shape[0] * width).reshape(-1, width).take(self._slots, 0).ravel()
            )
        entries = (columns if self._rows is None else columns.take(self._rows, axis=0)).ravel()
        if scale is not None:
            entries = entries * scale.repeat(width)
        return np.bincount(self._cells[width], entries, self._shape[0] * width).reshape(-1, width)

    def hand_out(self, columns: Floats) -> Floats:
        """For each row, the sum of its slots' `columns`."""
        return self._transposed.add_entries(columns)


def sum_by_group(codes: Ints, columns: Floats, count: int | None = None) -> Floats:
    """The sum of each group's rows, for groups numbered from 0."""
    return Scatter(codes, None, (count or int(codes.max()) + 1, len(codes))).add_entries(columns)
