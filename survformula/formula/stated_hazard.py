"""A log-hazard that the user states for simulation: R text, a Python function, or an exposure history.

Each becomes a function of times with a row for each time, and one column or one for each subject.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine.intervals import distinct
from survformula.errors import ArgumentError, DataError, SurvFormulaError, suggestion
from survformula.formula.evaluator import Evaluator
from survformula.formula.exposure_records import Records
from survformula.formula.exposure_tables import match_ids
from survformula.formula.exposure_window import LagWindow
from survformula.formula.parser import parse_expression
from survformula.formula.scope import Scope
from survformula.formula.table import Table
from survformula.formula.values import Coded, Logical, Matrix

StatedHazard = Callable[[Floats], Floats]
_CELLS = 2**17


def stated_hazard(log_hazard: Any, table: Table) -> StatedHazard:
    """A function of t whose result has fewer than two dimensions if it does not depend on t."""
    if isinstance(log_hazard, str):
        return _from_text(log_hazard, table)
    if not callable(log_hazard):
        raise ArgumentError('log_hazard must be a function of (t, data), or text such as "-2 + 0.5 * x".')
    columns = SubjectColumns(table)
    return lambda t: _call("log_hazard", log_hazard, (len(t), table.n), t, columns)


class SubjectColumns:
    """A table's columns as read-only numpy arrays, by attribute or by key."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._arrays: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._arrays:
            self._arrays[name] = _as_array(self._table, _known(self._table, name)).view()
            self._arrays[name].flags.writeable = False
        return self._arrays[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]

    def __len__(self) -> int:
        return self._table.n


@dataclass(frozen=True, eq=False)
class CumulativeEffect:
    """An exposure table with the latency weight or lag surface that acts on it."""

    exposures: Table
    z: str
    tz_var: str
    weight: Callable[..., Any] | None
    surface: Callable[..., Any] | None
    ll_fun: Callable[..., Any] | None

    def history(self, subjects: Table, id: str) -> "ExposureDoses":
        """Join the records to the subjects."""
        known, wanted = (table.series(_known(table, id)) for table in (subjects, self.exposures))
        subject, owner = match_ids(known, wanted, id)
        tz, z = numeric_column(self.exposures, self.tz_var), numeric_column(self.exposures, self.z)
        if not np.isfinite(tz).all():
            raise DataError(f"{self.tz_var} has missing values. Fill them in, or drop those rows.")
        if (owner < 0).all():
            raise DataError(
                f"No {id} of the exposures is among the subjects'. Give both the same kind of id."
            )
        grid, ours = distinct(tz), np.flatnonzero(owner >= 0)
        records = Records(self.exposures.take(ours), self.tz_var, tz[ours], owner[ours], subject)
        if len(records.repeats()):
            raise DataError(f"A subject has two exposures at one {self.tz_var}. Combine them into one row.")
        return ExposureDoses(self, LagWindow(grid, self.ll_fun), records.on_grid(z[ours], grid, label=self.z))


@dataclass(frozen=True, eq=False)
class ExposureDoses:
    """A cumulative effect on particular subjects, whose doses have a column for each exposure time."""

    effect: CumulativeEffect
    window: LagWindow
    doses: Floats

    def __call__(self, t: Floats, rows: Ints) -> Floats:
        """The share of the log-hazard for those rows."""
        step = max(_CELLS // (len(t) * len(self.window.grid)), 1)
        if t.shape[1] == 1 and self.effect.weight is not None:
            step = len(rows)
        chunks = (rows[first : first + step] for first in range(0, len(rows), step))
        return np.hstack([self._share(t if t.shape[1] == 1 else t[:, part], part) for part in chunks])

    def _share(self, t: Floats, rows: Ints) -> Floats:
        shape, doses = (*t.shape, len(self.window.grid)), self.doses[rows]
        widths, latency = (f(t.ravel()).reshape(shape) for f in (self.window.weights, self.window.latency))
        if self.effect.weight is None:
            heights = _call("surface", self.effect.surface, (len(t), *doses.shape), latency, doses)
            return (np.where(widths != 0, heights, 0) * widths).sum(axis=2)
        weights = np.where(widths != 0, _call("weight", self.effect.weight, shape, latency), 0) * widths
        return weights[:, 0] @ doses.T if t.shape[1] == 1 else np.einsum("krg,rg->kr", weights, doses)


def numeric_column(table: Table, name: str) -> Floats:
    """A column that an argument names, as numbers."""
    value = table.column(_known(table, name))
    if isinstance(value, Coded | Matrix):
        raise DataError(f"The column {name} does not hold one number a row. Convert it to numbers.")
    return value.values if isinstance(value, Logical) else value


def _as_array(table: Table, name: str) -> Any:
    """A column as Python code expects it: labels, booleans and integers stay what they are."""
    value, series = table.column(name), table.series(name)
    if isinstance(value, Coded) or series.dtype in (np.bool, np.int64):
        return series.to_numpy()
    return value if isinstance(value, np.ndarray) else value.values


def _from_text(text: str, table: Table) -> StatedHazard:
    node, scope = parse_expression(text), Scope.of_caller()
    memory: dict[str, Any] = {}
    if "t" not in node.variables:
        return lambda t: Evaluator(table, scope, memory).numeric(node)
    if "t" in table:
        raise DataError("The data has a column named t, but in the log-hazard t is time. Rename the column.")

    def at(times: Floats) -> Floats:
        evaluator = Evaluator(table, scope, memory)
        evaluator.bound["t"] = times
        return evaluator.numeric(node)

    return lambda t: np.array([at(times) for times in t])


def _call(name: str, function: Any, shape: tuple[int, ...], *arguments: Any) -> Floats:
    """The result of one of the user's functions, which must broadcast to ``shape``."""
    try:
        result = np.asarray(function(*arguments), dtype=float)
    except SurvFormulaError:
        raise
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"{name} failed: {error}\nIt gets arrays: use numpy's functions, and np.where for a choice."
        ) from error
    if result.ndim > len(shape) or any(
        a not in (1, b) for a, b in zip(result.shape[::-1], shape[::-1], strict=False)
    ):
        raise ArgumentError(
            f"{name} gave shape {result.shape}, where {shape} is needed. Combine its arguments as they "
            "come, without reshaping them."
        )
    return result


def _known(table: Table, name: str) -> str:
    if not isinstance(name, str) or name not in table:
        advice = suggestion(str(name), table.names) or f"Use one of {', '.join(table.names[:20])}."
        raise DataError(f"The data has no column {name}. {advice}")
    return name
