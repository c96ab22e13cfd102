"""A data frame read by row position."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from survformula.caching import cached_property
from survformula.errors import DataError
from survformula.formula.columns import from_polars, holds_arrays, is_polars, read_column, read_frame
from survformula.formula.values import Matrix, Rows, Value

_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
_MOST_KEPT_LABELS = 100


def snapshot(data: Any) -> Any:
    """A copy of a pandas frame or series that later changes to the original cannot reach."""
    return data.copy(deep=not _COPY_ON_WRITE)


def label_index(labels: Sequence[str]) -> pd.Index:
    """pandas takes longer over a few text labels than over the table that bears them, so they are kept."""
    if len(labels) > _MOST_KEPT_LABELS:
        return pd.Index(labels)
    return _kept_index(tuple(labels)).copy(deep=True)  # some rename a column through columns.values


@lru_cache(maxsize=256)
def _kept_index(labels: tuple[str, ...]) -> pd.Index:
    return pd.Index(list(labels))


class Table:
    """One frame (pandas, polars or a dict of columns), as it stood when the table was made."""

    def __init__(self, data: Any) -> None:
        self.frame: pd.DataFrame = _as_frame(data)
        self.n = len(self.frame.index)
        self._labels = self.frame.columns
        if self._labels.inferred_type != "string" or self._labels.hasnans:
            self.frame.columns = self._labels = pd.Index(list(map(str, self._labels.tolist())), dtype=object)
        self._values: dict[str, Value] = {}
        self._dtypes: dict[str, Any] = {}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self._labels.tolist())

    @property
    def index(self) -> pd.Index:
        """The frame's row labels."""
        return self.frame.index

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._labels

    def _locate(self, name: str) -> int:
        if name not in self:
            raise DataError(f"The data has no column {name}.")
        position = self._labels.get_loc(name)
        if not isinstance(position, int):
            raise DataError(f"The data has several columns called {name}. Rename or drop all but one.")
        return position

    def series(self, name: str) -> pd.Series:
        """A column as pandas holds it."""
        if not (name in self and self._labels.is_unique):
            self._locate(name)
        return self.frame[name]

    def column(self, name: str) -> Value:
        """A column as numbers, logicals, text, a factor or, if its cells are arrays, a matrix."""
        if name not in self._values:
            series = self.series(name)
            self._values[name], self._dtypes[name] = read_column(series, name), series.dtype
        return self._values[name]

    def dtype(self, name: str) -> Any:
        return self._dtypes[name] if name in self._dtypes else self.series(name).dtype

    def columns(self, names: list[str]) -> Matrix:
        """Numeric columns side by side."""
        return read_frame(self.frame.iloc[:, [self._locate(name) for name in names]])

    def list_columns(self) -> list[str]:
        """The columns whose cells are arrays."""
        objects = [position for position, dtype in enumerate(self.frame.dtypes) if dtype.kind == "O"]
        return [self.names[position] for position in objects if holds_arrays(self.frame.iloc[:, position])]

    def take(self, rows: Rows) -> Table:
        """The rows at the given positions."""
        return Table(self.frame.iloc[rows])

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_values": {}}


def as_tables(data: Any) -> list[Table]:
    """The tables of ``data``: a frame, a dict of columns, or a list of frames with the subjects first."""
    frames = data if isinstance(data, list | tuple) and data else [data]
    return [frame if isinstance(frame, Table) else Table(frame) for frame in frames]


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return snapshot(data)
    if is_polars(data) and type(data).__name__ == "DataFrame":
        return from_polars(data)
    if isinstance(data, Mapping):
        columns = {name: _by_position(column) for name, column in data.items()}
        try:
            return pd.DataFrame(columns, index=None if any(map(np.iterable, _not_text(columns))) else [0])
        except (TypeError, ValueError) as error:
            raise DataError(f"The columns of data do not form a table: {error}.") from None
    remedy = " Call .collect() on it first." if type(data).__name__ == "LazyFrame" else ""
    raise DataError(
        f"data must be a pandas or polars DataFrame or a dict of columns, not {type(data).__name__}.{remedy}"
    )


def _not_text(columns: dict[str, Any]) -> list[Any]:
    return [column for column in columns.values() if not isinstance(column, str)]


def _by_position(column: Any) -> Any:
    if is_polars(column):
        column = from_polars(column)
    if isinstance(column, pd.Series):
        return column.array
    return list(column.copy()) if isinstance(column, np.ndarray) and column.ndim == 2 else column
