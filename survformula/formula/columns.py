"""From pandas, polars, numpy and plain Python data to the formula layer's values.

Dates become days since 1970 and durations become days, which is what R's ``Date`` arithmetic gives.
"""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from survformula.arrays import Floats
from survformula.errors import DataError
from survformula.formula.values import Factor, Logical, Matrix, Text, Value, make_text, number_label

_CELLS = (np.ndarray, list, tuple, pd.Series)
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_DAY = pd.Timedelta(days=1)


def is_polars(data: object) -> bool:
    """Whether an object comes from polars, which is never imported here."""
    return type(data).__module__.partition(".")[0] == "polars"


def from_polars(data: Any) -> Any:
    """A polars frame or series as pandas, without pyarrow. An Enum keeps its order of levels."""
    if hasattr(data, "get_columns"):
        return pd.DataFrame({column.name: from_polars(column) for column in data.get_columns()})
    kind = type(data.dtype).__name__
    if kind == "Enum":
        codes = data.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Series(pd.Categorical.from_codes(codes, data.dtype.categories.to_list()))
    if kind in ("List", "Array"):
        # Older polars gives an empty array for a null.
        return pd.Series(list(data.to_numpy()), dtype=object).mask(data.is_null().to_numpy())
    if data.dtype.is_integer() and data.null_count():
        return pd.Series(data.fill_null(0).to_numpy()).convert_dtypes().mask(data.is_null().to_numpy())
    return pd.Series((data.cast(str) if kind == "Categorical" else data).to_numpy())


def holds_arrays(column: pd.Series) -> bool:
    """Whether this is a list column: one whose cells are arrays."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
        return False
    present = column.notna().to_numpy()
    return bool(present.any()) and isinstance(column.iloc[present.argmax()], _CELLS)


def read_column(column: pd.Series, name: str) -> Value:
    """A column of any dtype as a value; float64 comes through as a read-only view."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        values = column.values.astype(float, copy=False).view()
        values.setflags(write=False)
        return values
    if isinstance(dtype, pd.CategoricalDtype):
        return _factor(column.array)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return read_column(column.array.__arrow_array__().to_pandas(), name)
    if dtype.kind in "fiu":
        return _floats(column)
    if dtype.kind == "b":
        return Logical(_floats(column))
    if dtype.kind in "mM":
        return _days(column, dtype.kind == "M")
    if dtype.kind == "U" or types.infer_dtype(column) == "string":
        return _text(column)
    return _read_objects(column.astype(object), name)


def read_object(data: Any, name: str) -> Value:
    """A Python scalar, sequence, array, series or frame as a value."""
    if is_polars(data):
        data = from_polars(data)
    if isinstance(data, pd.DataFrame):
        return read_frame(data)
    if isinstance(data, np.ma.MaskedArray):
        data = data.tolist() if data.ndim == 1 else np.ma.filled(data.astype(float), np.nan)
    if isinstance(data, np.ndarray) and data.ndim > 1:
        values = _numbers(data, name)
        return Matrix.numbered(values) if values.ndim == 2 else values
    if data is None:
        return np.empty(0)
    if isinstance(data, set | frozenset | range):
        data = list(data)
    if isinstance(data, dict):
        raise DataError(f"{name} is a dict. Pick one entry with {name}$key.")
    if isinstance(data, np.ndarray):
        data = np.atleast_1d(data)
    return read_column(pd.Series(data if types.is_list_like(data) else [data]), name)


def read_frame(frame: pd.DataFrame) -> Matrix:
    """Numeric columns side by side."""
    names = tuple(map(str, frame.columns))
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in set(frame.dtypes)):
        return Matrix(frame.to_numpy(dtype=float), names)
    columns = []
    for name, (_, column) in zip(names, frame.items(), strict=True):
        value = read_column(column, name)
        if not isinstance(value, np.ndarray | Logical):
            raise DataError(f"{name} is not numeric, so it cannot be a column of a matrix. Leave it out.")
        columns.append(value.values if isinstance(value, Logical) else value)
    return Matrix(np.column_stack(columns), names)


def _read_objects(column: pd.Series, name: str) -> Value:
    if holds_arrays(column):
        return _stack(column, name)
    kind = types.infer_dtype(column.dropna())
    if kind in _NUMERIC:
        return _floats(column)
    if kind == "boolean":
        return Logical(_floats(column))
    if kind in ("date", "datetime", "datetime64"):
        return _days(pd.to_datetime(column, utc=True), dates=True)
    if kind in ("timedelta", "timedelta64"):
        return _days(pd.to_timedelta(column), dates=False)
    if kind in ("string", "interval", "period") or all(
        isinstance(cell, str | Real) for cell in column.dropna()
    ):
        return _text(column)
    raise DataError(f"{name} holds {kind} values, which a formula cannot use. Convert it to numbers or text.")


def _floats(column: pd.Series) -> Floats:
    return column.to_numpy(dtype=float, na_value=np.nan)


def _factor(column: pd.Categorical) -> Factor:
    levels, ordered = column.categories.tolist(), bool(column.ordered)
    if set(map(type, levels)) == {str}:  # their own labels, and so distinct
        return Factor(column.codes.astype(np.intp), tuple(levels), ordered)
    text = make_text(map(_label, levels), column.codes)
    return Factor(text.codes, text.levels, ordered)


def _text(column: pd.Series) -> Text:
    codes, distinct = column.array.factorize()
    return make_text(map(_label, distinct.tolist()), codes)


def _label(level: object) -> str:
    if isinstance(level, bool | np.bool_):
        return "TRUE" if level else "FALSE"
    return number_label(float(level)) if isinstance(level, float | np.floating) else str(level)


def _days(column: pd.Series, dates: bool) -> Floats:
    if dates:
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    return _floats(column / _DAY)


def _numbers(data: Any, name: str) -> Floats:
    try:
        return np.asarray(data, dtype=float)
    except (TypeError, ValueError):
        raise DataError(f"{name} must hold only numbers, with NaN for a missing one.") from None


def _stack(column: pd.Series, name: str) -> Matrix:
    present = column.notna().to_numpy()
    cells = column.to_numpy()[present].tolist()
    lengths = {len(cell) if isinstance(cell, list | tuple) else np.size(cell) for cell in cells}
    if len(lengths) > 1:
        raise DataError(
            f"The arrays in {name} are of unequal length, from {min(lengths)} to {max(lengths)}. "
            "Put every row on the same grid."
        )
    stacked = _numbers(cells, name)
    if stacked.ndim != 2:
        raise DataError(f"Each cell of {name} must be a one-dimensional array.")
    if present.all():
        return Matrix.numbered(stacked)
    values = np.full((len(column), stacked.shape[1]), np.nan)
    values[present] = stacked
    return Matrix.numbered(values)
