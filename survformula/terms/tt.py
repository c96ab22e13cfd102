"""``tt()``: any function of a variable and of time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.engine.blocks import Pointwise
from survformula.errors import ArgumentError, SurvFormulaError
from survformula.formula.arguments import match_arguments
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Function, Node
from survformula.formula.parser import parse_expression
from survformula.formula.scope import Scope
from survformula.formula.table import Table
from survformula.formula.values import Factor, Logical, Matrix
from survformula.terms.base import Columns, Fitting, Rows, Setup, Term, numbered

_EXAMPLE = "such as tt=lambda x, t: x * np.log(t)"


class _WrittenInR:
    """``"function(x, t, ...) x * log(t)"``, evaluated on a table of its two arguments."""

    def __init__(self, text: str, scope: Scope) -> None:
        node = parse_expression(text)
        names = [name for name, _ in node.parameters if name != "..."] if isinstance(node, Function) else []
        if not isinstance(node, Function) or len(names) != 2:
            remedy = 'Write tt="function(x, t, ...) x * log(t)".'
            raise node.error("As text, tt= must be a function of two arguments.", remedy, ArgumentError)
        self._names, self._body, self._scope = names, node.body, scope

    def __call__(self, x: Any, times: Floats) -> Any:
        columns = dict(zip(self._names, (list(x) if x.ndim > 1 else x, times), strict=True))
        evaluator = Evaluator(Table(pd.DataFrame(columns, copy=False)), self._scope)
        if isinstance(value := evaluator.per_row(self._body), Matrix):
            return pd.DataFrame(value.values, columns=value.names, copy=False)
        return evaluator.numeric(self._body)


@dataclass(frozen=True, eq=False)
class _Transform:
    """A user's function, with its faults turned into our errors."""

    node: Node
    function: Callable[..., Any]

    def named(self, x: Any, times: Floats) -> tuple[Floats, Any]:
        """A row of values for each x and time, and the names of a frame's columns."""
        try:
            with np.errstate(all="ignore"):
                result = self.function(x, times.copy())
                values = np.asarray(result, dtype=float)
        except SurvFormulaError:
            raise
        except Exception as error:
            message = f"The function given as tt= raised {type(error).__name__}: {error}"
            raise self.node.error(message, f"It gets two arrays, {_EXAMPLE}.", ArgumentError) from error
        if values.ndim not in (1, 2) or len(values) != len(times) or not values.size:
            message = "The function given as tt= must give a value, or a row of values, for each x and t."
            raise self.node.error(message, "For several columns, use np.column_stack().", ArgumentError)
        return values.reshape(len(times), -1), getattr(result, "columns", None)

    def __call__(self, x: Any, times: Floats) -> Floats:
        return self.named(x, times)[0]


@dataclass(frozen=True, eq=False)
class _Transformed(Pointwise):
    transform: _Transform
    x: Any
    width: int

    @property
    def size(self) -> int:
        return self.width

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        return self.transform(self.x[rows], times) if len(rows) else np.empty((0, self.width))

    def grid(self, rows: Ints, times: Floats) -> Floats:
        if not len(rows) * len(times):
            return np.empty((len(rows), len(times), self.width))
        values = self.transform(self.x[rows].repeat(len(times), axis=0), np.tile(times, len(rows)))
        return values.reshape(len(rows), len(times), self.width)

    def breaks(self, times: Floats) -> None:
        return None


class TimeTransform(Term, name="tt"):
    varies_in_time = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        setup.require_times(node)
        self.inputs = (match_arguments(self.call, ["x"])["x"],)
        if not setup.tt:
            raise node.error("tt() needs its function.", f"Give the fitter one, {_EXAMPLE}.", ArgumentError)
        given = setup.tt.pop(0)
        function = _WrittenInR(given, setup.data.evaluator.scope) if isinstance(given, str) else given
        self._transform = _Transform(node, function)

    def _x(self, rows: Rows) -> Any:
        """Numbers, with logicals as 0 and 1; or a factor's labels."""
        (node,) = self.inputs
        if isinstance(rows.evaluator.per_row(node), Logical):
            return rows.numeric(node)
        value = rows.evaluator.covariate(node)
        if isinstance(value, Factor):
            return value.as_objects()[rows.positions]
        return (value.values if isinstance(value, Matrix) else value)[rows.positions]

    def learn(self, fitting: Fitting) -> None:
        rows = fitting.follow_up
        assert rows is not None
        # A row that leaves before the first event may do so where the function is undefined, as at 0.
        x, times = (
            self._x(fitting.rows),
            np.maximum(rows.stop, rows.stop[rows.event].min(initial=rows.stop.max())),
        )
        whole, names = self._transform.named(x.copy(), times)
        if whole.shape[1] == 1:
            self._names: tuple[str, ...] = (self.label,)
        elif names is None or isinstance(names, pd.RangeIndex):
            self._names = numbered(self.label, whole.shape[1])
        else:
            self._names = tuple(f"{self.label}{name}" for name in names)
        if not (finite := np.isfinite(whole).all(axis=1)).all():
            row = finite.argmin()
            message = f"The function given as tt= is not finite at x = {x[row]}, t = {times[row]:g}."
            raise self.node.error(message, "Shift the times, as in np.log(t + 1).", ArgumentError)
        self._require_row_by_row(x, times, whole)

    def _require_row_by_row(self, x: Any, times: Floats, whole: Floats) -> None:
        order = times.argsort()
        for some in (order[::3], order[: len(order) // 2 + 1], order[len(order) // 2 :]):
            part = self._transform(x[some], times[some])
            if (
                part.shape != whole[some].shape
                or (np.abs(part - whole[some]) > 1e-9 * np.abs(whole).max(axis=0)).any()
            ):
                raise self.node.error(
                    "The function given as tt= uses all the values together, as a mean or a rank does.",
                    "It is called on parts of the data, so compute such constants and any knots beforehand.",
                    ArgumentError,
                )

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        return Columns(_Transformed(self._transform, self._x(rows), len(self._names)), self._names)
