"""Frames to predict on: the intervals, and grids of covariate values."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats
from survformula.engine.intervals import limit_table
from survformula.errors import ArgumentError, suggestion
from survformula.formula.columns import from_polars, holds_arrays, is_polars
from survformula.formula.labels import collation_key, listing
from survformula.formula.table import Table
from survformula.ped.frames import assemble, take_rows
from survformula.ped.labels import interval_factor, interval_labels
from survformula.ped.record import INTERVAL_COLUMNS, ped_cuts

_WEIGHTS = re.compile(r"LL(_.+)?")


def interval_columns(cuts: Floats) -> dict[str, Any]:
    """With a row for each interval."""
    lengths = np.diff(cuts)
    return {
        "tstart": cuts[:-1],
        "tend": cuts[1:],
        "intlen": lengths,
        "intmid": cuts[:-1] + lengths / 2,
        "interval": interval_factor(cuts, np.arange(len(lengths))),
    }


def crossed_frame(table: Table, given: Mapping[str, Any]) -> pd.DataFrame:
    """Every combination of the given values, the first varying fastest; other columns are typical."""
    if not table.n:
        raise ArgumentError("make_newdata() needs data with at least one row.")
    axes = {name: _axis(table, name, values) for name, values in given.items()}
    size = math.prod(map(len, axes.values()))
    limit_table(size, len(table.names), "Cross fewer values.")
    columns, step = {}, 1
    for name, values in axes.items():
        columns[name] = take_rows(values, np.arange(size) // step % len(values))
        step *= len(values)
    names = list(table.names)
    if {"tend", "ped_status"} <= set(names):
        names = [name for name in names if name in given or name == "tend" or name not in INTERVAL_COLUMNS]
        if "tend" not in given:
            columns["tend"] = _default_tend(ped_cuts(table.frame), columns, size)
    everywhere = np.zeros(size, dtype=np.intp)
    return assemble(
        {
            name: columns[name] if name in columns else take_rows(_typical(table.series(name)), everywhere)
            for name in names
        }
    )


def _default_tend(cuts: Floats, columns: Mapping[str, pd.Series], size: int) -> pd.Series:
    """The end of the interval named by ``interval`` or begun by ``tstart``, else of the first."""
    if "interval" in columns:
        ends = dict(zip(interval_labels(cuts), cuts[1:], strict=True))
        return columns["interval"].astype(str).map(ends)
    start = columns["tstart"].to_numpy(dtype=float) if "tstart" in columns else np.full(size, cuts[0])
    return pd.Series(cuts[np.searchsorted(cuts, start, side="right").clip(1, len(cuts) - 1)])


def _axis(table: Table, name: str, given: Any) -> pd.Series:
    if name not in table:
        hint = suggestion(name, table.names) or f"Its columns are {listing(table.names, 20)}."
        raise ArgumentError(f"The data has no column {name}. {hint}")
    if is_polars(given):
        given = from_polars(given)
    values = pd.Series(list(given) if pd.api.types.is_list_like(given) else [given])
    if not len(values):
        raise ArgumentError(f"{name}= is empty. Give at least one value.")
    dtype = table.series(name).dtype
    if not isinstance(dtype, pd.CategoricalDtype):
        return values
    codes = dtype.categories.get_indexer(values)
    if (codes < 0).any():
        raise ArgumentError(
            f"{name} has no level {values[codes < 0].tolist()[0]!r}. "
            f"Its levels are {listing([repr(level) for level in dtype.categories.tolist()])}."
        )
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))


def _typical(column: pd.Series) -> pd.Series:
    """One value: the mean of numbers, else the most frequent, ties going to the first level."""
    if holds_arrays(column):
        return pd.Series([1.0 if _WEIGHTS.fullmatch(str(column.name)) else _mean_entry(column)])
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind in "fiumM":
        return pd.Series([column.mean()])
    modes = column.mode()
    if len(modes) > 1 and not isinstance(column.dtype, pd.CategoricalDtype):
        modes = modes.iloc[[min(range(len(modes)), key=lambda at: collation_key(str(modes.iloc[at])))]]
    return modes.iloc[:1] if len(modes) else column.iloc[:1]


def _mean_entry(column: pd.Series) -> float:
    return float(pd.to_numeric(pd.Series(np.concatenate(column.dropna().tolist())), errors="coerce").mean())
