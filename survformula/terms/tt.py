"""``tt()``: any function of a variable and of time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine.blocks import Pointwise
from survformula.errors import ArgumentError, SurvFormulaError
from survformula.formula.arguments import match_arguments
from survformula.formula.nodes import Node
from survformula.formula.values import Factor, Matrix
from survformula.terms.base import Columns, Fitting, Rows, Setup, Term, numbered

_EXAMPLE = "such as tt=lambda x, t: x * np.log(t)"


def _apply(node: Node, function: Callable[..., Any], x: Floats, times: Floats) -> Floats:
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(function(x, times.copy()), dtype=float)
    except SurvFormulaError:
        raise
    except Exception as error:
        message = f"The function given as tt= raised {type(error).__name__}: {error}"
        raise node.error(message, f"It gets two arrays, {_EXAMPLE}.", ArgumentError) from error
    if values.ndim not in (1, 2) or len(values) != len(times):
        message = "The function given as tt= must give a value, or a row of values, for each x and t."
        raise node.error(message, f"It gets two arrays, {_EXAMPLE}.", ArgumentError)
    return values if values.ndim == 2 else values[:, None]


@dataclass(frozen=True, eq=False)
class _Transformed(Pointwise):
    node: Node
    function: Callable[..., Any]
    x: Floats
    width: int

    @property
    def size(self) -> int:
        return self.width

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        return (
            _apply(self.node, self.function, self.x[rows], times) if len(rows) else np.empty((0, self.width))
        )

    def breaks(self, times: Floats) -> None:
        return None


class TimeTransform(Term, name="tt"):
    varies_in_time = True
    needs_reference = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        setup.require_times(node)
        self.inputs = (match_arguments(self.call, ["x"])["x"],)
        if not setup.tt:
            raise node.error("tt() needs its function.", f"Give the fitter one, {_EXAMPLE}.", ArgumentError)
        self._function = setup.tt.pop(0)

    def _x(self, rows: Rows) -> Floats:
        value = rows.evaluator.covariate(self.inputs[0])
        if isinstance(value, Factor):
            return np.array([*value.levels, None], dtype=object)[value.codes[rows.positions]]
        return (value.values if isinstance(value, Matrix) else value)[rows.positions]

    def learn(self, fitting: Fitting) -> None:
        assert fitting.follow_up is not None
        x, times = self._x(fitting.rows), fitting.follow_up.stop
        whole = _apply(self.node, self._function, x.copy(), times)
        self._width = whole.shape[1]
        if not np.isfinite(whole).all():
            row = np.isfinite(whole).all(axis=1).argmin()
            message = f"The function given as tt= is not finite at x = {x[row]}, t = {times[row]:g}."
            raise self.node.error(message, "Shift the times, as in np.log(t + 1).", ArgumentError)
        some = np.arange(0, len(times), 3)
        if not np.allclose(
            _apply(self.node, self._function, x[some], times[some]), whole[some], rtol=1e-9, atol=0
        ):
            raise self.node.error(
                "The function given as tt= depends on all the values together (their mean or ranks, say).",
                "It is called on parts of the data, so compute such constants beforehand.",
                ArgumentError,
            )

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        names = (self.label,) if self._width == 1 else numbered(self.label, self._width)
        return Columns(_Transformed(self.node, self._function, self._x(rows), self._width), names)
