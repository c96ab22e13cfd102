"""What a piecewise-exponential frame remembers of how it was made.

pandas deep-copies ``attrs`` at nearly every operation, compares them in ``concat`` and writes them as
JSON in ``to_parquet``. A string suits all three, so ``attrs["ped"]`` holds the record as JSON text.
"""

import base64
import json
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survformula.arrays import Floats
from survformula.engine.intervals import snap
from survformula.errors import DataError
from survformula.ped.labels import label_bounds

INTERVAL_COLUMNS = ("tstart", "tend", "interval", "offset", "ped_status")


@dataclass(frozen=True, eq=False)
class WindowRecord:
    """One ``cumulative()`` term: ``weights`` is its matrix ``column``, with a row for each interval."""

    tz_var: str
    column: str
    grid: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class PedRecord:
    """The cuts, the name of the id column, the lag-lead windows and the competing causes, if any."""

    cuts: Floats
    id: str
    windows: tuple[WindowRecord, ...] = ()
    causes: tuple[str, ...] = ()

    def attach(self, frame: pd.DataFrame) -> None:
        """Store the record on a frame."""
        windows = [[w.tz_var, w.column, _pack(w.grid), _pack(w.weights)] for w in self.windows]
        frame.attrs["ped"] = json.dumps([_pack(self.cuts), self.id, windows, self.causes])


def ped_record(frame: pd.DataFrame) -> PedRecord | None:
    """The record that ``as_ped`` left on a frame, unless an operation such as a merge has dropped it."""
    if "ped" not in frame.attrs:
        return None
    packed_cuts, id_name, packed_windows, causes = json.loads(frame.attrs["ped"])
    cuts = _unpack(packed_cuts)
    windows = tuple(
        WindowRecord(tz_var, column, _unpack(grid), _unpack(weights).reshape(len(cuts) - 1, -1))
        for tz_var, column, grid, weights in packed_windows
    )
    return PedRecord(cuts, id_name, windows, tuple(causes))


def ped_cuts(frame: pd.DataFrame) -> Floats:
    """The bounds of a piecewise-exponential frame's intervals.

    They come from its record, or else from the labels in ``interval``, or else from ``tend``: from the
    first of these that agrees with ``tend``, which the user may have rescaled.
    """
    if "tend" not in frame or not pd.api.types.is_numeric_dtype(frame["tend"]):
        raise DataError("The data has no numeric column tend, so it has no intervals. Make it with as_ped().")
    ends = np.unique(frame["tend"].dropna().unique().astype(float))
    if (record := ped_record(frame)) and np.isin(ends, record.cuts).all():
        return record.cuts
    if "interval" in frame:
        labels = frame["interval"].astype("category").cat.categories
        bounds = np.unique(snap(label_bounds(labels), ends))
        if len(bounds) and np.isin(ends, bounds).all():
            return np.union1d(bounds, min(bounds[0], 0.0))
    if not len(ends):
        raise DataError("The data has no rows, so it has no intervals. Make it with as_ped().")
    return np.union1d(ends, min(0.0, frame["tstart"].min()) if "tstart" in frame else 0.0)


def _pack(values: Floats) -> str:
    return base64.b64encode(zlib.compress(values.astype("<f8").tobytes(), 1)).decode()


def _unpack(text: str) -> Floats:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype="<f8").astype(float)
