"""The functions of time that ``tv()`` multiplies a term by."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from survformula.arrays import Floats
from survformula.bases.smooths import marginal_smooth
from survformula.bases.splines import bspline_basis, natural_basis, quantiles
from survformula.engine.blocks import TimeBasis
from survformula.engine.intervals import ROUNDING
from survformula.errors import DataError
from survformula.formula.arguments import Arguments
from survformula.formula.context import with_carets
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Name, Node
from survformula.formula.values import number_label
from survformula.terms.base import numbered

MAX_DF = 200
MAX_DEGREE = 10
_DEFAULT_DF = 3
_DEFAULT_SMOOTH_SIZE = 10


@dataclass(frozen=True, eq=False)
class TimeFunctions:
    """A basis that spans the constant, the endings of its coefficients' names, and any roughness."""

    basis: TimeBasis
    names: tuple[str, ...]
    penalty: Floats | None = None


@dataclass(frozen=True, eq=False)
class _Transformed:
    """The constant, and a function of time."""

    node: Node
    function: Callable[..., Floats]
    size = 2
    breaks = np.empty(0)

    def __call__(self, times: Floats) -> Floats:
        values = self.function(times)
        if not np.isfinite(values).all():
            raise self.node.error(
                f"{self.node.label} is not finite at time {times[~np.isfinite(values)][0]:g}.",
                "Shift the times, as in fun = function(t) log(t + 1).",
                DataError,
            )
        return np.column_stack([np.ones(len(times)), values])


def time_functions(node: Node, args: Arguments, evaluator: Evaluator, events: Floats) -> TimeFunctions:
    """What the arguments of ``tv()`` ask for, learned on sorted event times with their ties."""
    if not len(events) or events[0] == events[-1]:
        raise node.error("tv() needs events at two or more different times.", "Drop tv().", DataError)
    if "fun" in args:
        fun = args["fun"]
        name = fun.label if isinstance(fun, Name) else "fun"
        return TimeFunctions(_Transformed(fun, evaluator.function(fun)), ("", f":{name}(t)"))
    if evaluator.flag(args.get("smooth")):
        return _smooth(node, args, evaluator, np.unique(events))
    degree = evaluator.integer(args["degree"], 0, MAX_DEGREE) if "degree" in args else None
    least = 1 if degree is None else degree  # the df without knots
    if "knots" in args:
        knots = _given_knots(args["knots"], evaluator, events, least == 0)
    else:
        df = evaluator.integer(args["df"], max(least, 1), MAX_DF) if "df" in args else max(_DEFAULT_DF, least)
        knots = _quantile_knots(events, df - least, least)
    return with_carets(node, _spline, events, knots, degree)


def _smooth(node: Node, args: Arguments, evaluator: Evaluator, times: Floats) -> TimeFunctions:
    df = evaluator.integer(args["df"], 2, MAX_DF) if "df" in args else _DEFAULT_SMOOTH_SIZE - 1
    if len(times) < 3:
        message = "smooth=TRUE needs events at three or more different times."
        raise node.error(message, "Drop smooth=.", DataError)
    curve = with_carets(node, marginal_smooth, "cr", times, min(df + 1, len(times)))
    return TimeFunctions(curve, numbered(":s(t).", curve.size), curve.penalty)


def _inside(knots: Floats, events: Floats, steps: bool) -> np.ndarray:
    """A step may end at the first event, since steps are closed on the right."""
    return (knots >= events[0] if steps else knots > events[0]) & (knots < events[-1])


def _given_knots(node: Node, evaluator: Evaluator, events: Floats, steps: bool) -> Floats:
    knots = np.unique(evaluator.numbers(node))
    if len(knots) > MAX_DF:
        raise node.error(f"{len(knots):,} knots exceed the limit of {MAX_DF}.", "Give fewer.")
    if len(outside := knots[~_inside(knots, events, steps)]):
        raise node.error(
            f"The knot at {outside[0]:g} is not between the first and last events, at "
            f"{events[0]:g} and {events[-1]:g}.",
            "Move or drop it.",
            DataError,
        )
    return knots


def _quantile_knots(events: Floats, count: int, least: int) -> Floats:
    """Knots that coincide are dropped, and so are any that give more coefficients than event times."""
    knots = np.unique(quantiles(events, np.arange(1, count + 1) / (count + 1)))
    knots = knots[_inside(knots, events, least == 0)]
    distinct = np.unique(events)
    if least == 0:  # a step without an event has no estimate
        return knots[np.unique(distinct.searchsorted(knots, "right"), return_index=True)[1]]
    if len(knots) + least < len(distinct):
        return knots
    return distinct[1:-1][: max(len(distinct) - least - 1, 0)]


def _spline(events: Floats, knots: Floats, degree: int | None) -> TimeFunctions:
    if degree is None:
        spline = natural_basis(events, knots=knots)
        constant = np.ones((len(spline.coefficients), 1))  # B-splines sum to 1
        basis = replace(spline, coefficients=np.hstack([constant, spline.coefficients]))
        return TimeFunctions(basis, ("", *numbered(":ns(t)", spline.size)))
    if degree:
        splines = bspline_basis(events, knots=knots, degree=degree, intercept=True)
        return TimeFunctions(splines, numbered(":bs(t)", splines.size))
    # A time that exceeds a knot only by rounding, as 3 * 0.1 does 0.3, belongs to the step that ends there.
    steps = bspline_basis(events, knots=knots + ROUNDING * np.abs(knots), degree=0, intercept=True)
    ends = ["0" if events[0] > 0 else "-Inf", *map(number_label, knots), "Inf"]
    return TimeFunctions(steps, tuple(f":t({low},{high}]" for low, high in pairwise(ends)))
