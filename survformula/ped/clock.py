"""The columns of split data that the interval alone decides.

Besides ``tend`` and its kin, these are the latency and ``LL`` matrices of a cumulative effect, and
any column such as ``log(tend)`` that the user added. Knowing them, one row of covariates can be
followed through every interval.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.engine.intervals import snap
from survformula.errors import DataError
from survformula.formula.columns import holds_arrays
from survformula.formula.table import Table
from survformula.ped.frames import take_rows
from survformula.ped.labels import interval_labels
from survformula.ped.newdata import interval_columns

TIME_COLUMNS = ("tstart", "tend", "intlen", "intmid", "interval")


def value_codes(column: pd.Series) -> Ints:
    """Equal numbers for equal cells, which may be arrays."""
    if not holds_arrays(column):
        return column.array.factorize()[0] + 1
    cells = column.to_numpy()
    # Split rows share their arrays, so few need to be read.
    _, first, where = np.unique(np.fromiter(map(id, cells), np.intp), return_index=True, return_inverse=True)
    return pd.Series([tuple(np.ravel(cell).tolist()) for cell in cells[first]]).factorize()[0][where]


def joint_codes(frame: pd.DataFrame, names: Sequence[str], codes: Ints | None = None) -> Ints:
    """Equal numbers for rows that agree in `codes` and in those of the columns that the frame has."""
    codes = np.zeros(len(frame), dtype=np.intp) if codes is None else codes
    for name in names:
        if name in frame:
            codes = pd.factorize(codes * (len(frame) + 1) + value_codes(frame[name]))[0]
    return codes


def comparable(column: pd.Series) -> Floats:
    """Numbers that are equal where the cells are: the column's own, if it has no gaps."""
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub"
    return values if is_plain and not np.isnan(values := column.to_numpy()).any() else value_codes(column)


def varies_within(groups: Ints, codes: Ints) -> bool:
    """Whether any group's rows differ in their codes."""
    last = np.zeros(groups.max(initial=0) + 1, dtype=codes.dtype)
    last[groups] = codes
    return bool((last[groups] != codes).any())


def row_times(frame: pd.DataFrame, cuts: Floats, name: str = "tend") -> Floats | None:
    """The time that each row names: its column `name`, or else the end of its ``interval``."""
    if name in frame:
        times = Table(frame).column(name)
        if not isinstance(times, np.ndarray) or np.isinf(times).any():
            raise DataError(f"{name} must hold finite times, as numbers.")
        return snap(times, cuts)
    if "interval" not in frame:
        return None
    labels = frame["interval"]
    intervals = pd.Index(interval_labels(cuts)).get_indexer(labels.astype(str))
    if (unknown := (intervals < 0) & labels.notna().to_numpy()).any():
        raise DataError(f"{labels.iloc[unknown.argmax()]} is not an interval of the fit. See int_info().")
    return np.where(intervals < 0, np.nan, cuts[intervals + 1])


@dataclass(frozen=True, eq=False)
class Clock:
    """`columns` have a row for each interval; the `learned` ones are missing where nobody was at risk."""

    cuts: Floats
    columns: dict[str, pd.Series]
    learned: tuple[str, ...]

    @classmethod
    def learn(cls, frame: pd.DataFrame, intervals: Ints, cuts: Floats, names: Iterable[str]) -> "Clock":
        """Find which of the named columns are decided by each row's interval."""
        example = np.full(len(cuts) - 1, -1)
        example[intervals] = np.arange(len(intervals))
        learned = {}
        for name in names:
            if name in TIME_COLUMNS:
                continue
            column = frame[name]
            values = comparable(column)
            if not varies_within(intervals, values) and ((values != values[0]).any() or holds_arrays(column)):
                learned[name] = take_rows(column, example, fill=True)
        own = {name: pd.Series(values, copy=False) for name, values in interval_columns(cuts).items()}
        return cls(cuts, own | learned, tuple(learned))

    def set(self, frame: pd.DataFrame, intervals: Ints, names: Collection[str]) -> pd.DataFrame:
        """The frame with those of the named columns that are the clock's set to each row's interval."""
        columns = {name: take_rows(self.columns[name], intervals) for name in names if name in self.columns}
        for name, column in columns.items():
            if name in self.learned and (unknown := column.isna().to_numpy()).any():
                label = self.columns["interval"].iloc[intervals[unknown.argmax()]]
                raise DataError(
                    f"{name} is unknown in the interval {label}, where nobody was at risk. "
                    "Ask about other times, or use wider intervals."
                )
        return frame.assign(**{name: column.set_axis(frame.index) for name, column in columns.items()})

    def disagreements(self, frame: pd.DataFrame, intervals: Ints) -> list[str]:
        """The learned columns to which the frame gives values other than those of its rows' intervals."""
        given = [name for name in self.learned if name in frame]
        return [name for name in given if not _same(frame[name], take_rows(self.columns[name], intervals))]


def _same(one: pd.Series, other: pd.Series) -> bool:
    if holds_arrays(one) != holds_arrays(other):
        return False
    if pd.api.types.is_numeric_dtype(one) and pd.api.types.is_numeric_dtype(other):
        return np.allclose(one.astype(float), other.astype(float), rtol=1e-9, atol=0, equal_nan=True)
    codes = value_codes(pd.concat([one.astype(object), other.astype(object)], ignore_index=True))
    return np.array_equal(codes[: len(one)], codes[len(one) :])
