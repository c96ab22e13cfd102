"""The time-dependent columns of a piecewise-exponential frame."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.engine.intervals import limit_table
from survformula.errors import DataError, warn
from survformula.formula.evaluator import Evaluator
from survformula.formula.exposure import (
    Axis,
    LagWindow,
    parse_concurrent,
    parse_cumulative,
    read_records,
    unrecorded_share,
)
from survformula.formula.exposure_window import COARSER_GRID
from survformula.formula.nodes import Call
from survformula.formula.request import Request
from survformula.ped.frames import column_name, columns_of, matrix_cells, take_rows
from survformula.ped.record import WindowRecord


class ConcurrentColumns:
    """A ``concurrent()`` term: each row holds the values in force during its interval."""

    def __init__(self, call: Call, request: Request, evaluator: Evaluator) -> None:
        variables, tz_var, self.lag = parse_concurrent(call, evaluator)
        self.records = read_records(request.tables, request.id, tz_var, call)
        self.values = columns_of(variables, Evaluator(self.records.table, request.scope))
        self.names = list(self.values)

    def change_times(self) -> Floats:
        """The times that must be cuts for the values to be constant within intervals."""
        return self.records.change_times(self.lag)

    def columns(self, rows: Ints, tend: Floats) -> dict[str, pd.Series]:
        """The columns for the given rows of the subjects' table and ends of intervals."""
        record = self.records.latest(rows, tend, self.lag)
        return {name: take_rows(values, record, fill=True) for name, values in self.values.items()}


class CumulativeColumns:
    """A ``cumulative()`` term: a matrix column for each argument, then the weights ``LL``."""

    def __init__(
        self, call: Call, request: Request, evaluator: Evaluator, time_names: Collection[str], several: bool
    ) -> None:
        self.call = parse_cumulative(call, evaluator, time_names)
        self.records = read_records(request.tables, request.id, self.call.tz_var, call)
        if not len(self.records.grid):
            raise call.error(f"There are no records of {self.call.tz_var}.", "Check the table.", DataError)
        self.evaluator = Evaluator(self.records.table, request.scope)
        self.window = LagWindow(self.records.grid, self.call.ll_fun)
        suffix = self.call.suffix or (self.call.tz_var if several else "")
        self.suffix = f"_{suffix}" if suffix else ""
        self.names = [self._name(axis) for axis in self.call.axes]
        if self.call.ll_fun or any(axis.kind != "exposure" for axis in self.call.axes):
            self.names.append(f"LL{self.suffix}")

    def window_at(self, cuts: Floats) -> WindowRecord:
        """The window at the start of each interval, so that nothing measured inside it explains it."""
        grid = self.window.grid
        limit_table(len(cuts) + len(self.records.subject), len(grid) * len(self.names), COARSER_GRID)
        return WindowRecord(self.call.tz_var, f"LL{self.suffix}", grid, self.window.weights(cuts[:-1]))

    def warn_if_sparse(self, window: WindowRecord, rows: Ints, first: Ints, last: Ints) -> None:
        """Warn when zeros would stand in for most of the exposure, unless ``fill`` asked for that."""
        if self.call.fill is None and any(axis.kind == "exposure" for axis in self.call.axes):
            share = unrecorded_share(self.records.recorded(window.grid)[rows], window.weights, first, last)
            if share > 0.5:
                warn(
                    f"{share:.0%} of the times {window.tz_var} in the lag-lead windows have no record, and "
                    'count as no exposure. In cumulative(), write fill = "zero" if that is meant, or '
                    'fill = "locf" to carry values forward.'
                )

    def columns(self, rows: Ints, interval: Ints, cuts: Floats, window: WindowRecord) -> dict[str, pd.Series]:
        """The columns for the given rows of the subjects' table and intervals."""
        matrices = [
            (self._matrix(axis, cuts[:-1]), rows if axis.kind == "exposure" else interval)
            for axis in self.call.axes
        ]
        matrices.append((window.weights, interval))
        return {
            name: take_rows(matrix_cells(matrix), picked)
            for name, (matrix, picked) in zip(self.names, matrices, strict=False)
        }

    def _matrix(self, axis: Axis, t: Floats) -> Floats:
        grid = self.window.grid
        if axis.kind == "exposure":
            values = self.evaluator.numeric(axis.node)
            return self.records.on_grid(values, grid, self.call.fill or "zero", axis.node.label)
        if axis.kind == "latency":
            return self.window.latency(t)
        return np.broadcast_to(t[:, None] if axis.kind == "time" else grid, (len(t), len(grid)))

    def _name(self, axis: Axis) -> str:
        if axis.kind == "time":
            return f"{column_name(axis.node)}{self.suffix}_mat"
        if axis.kind == "exposure":
            return column_name(axis.node) + self.suffix
        if self.call.suffix:
            return self.call.tz_var + self.suffix
        return self.call.tz_var + ("_latency" if axis.kind == "latency" else "")
