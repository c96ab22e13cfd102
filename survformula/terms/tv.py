"""``tv()``: a coefficient that is a function of time."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from survformula.arrays import Floats
from survformula.bases.smooths import marginal_smooth
from survformula.bases.splines import bspline_basis, natural_basis, quantiles
from survformula.engine.blocks import Fixed, Product, TimeBasis, interact
from survformula.engine.coordinates import RankOne
from survformula.engine.penalties import Penalty
from survformula.errors import DataError
from survformula.formula.arguments import Arguments, match_arguments
from survformula.formula.context import with_carets
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Node
from survformula.formula.values import number_label
from survformula.terms.base import Columns, Data, Hypothesis, Profile, Rows, Setup, Term, crossed, numbered

_MAX_DF = 200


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


def _knots(times: Floats, count: int, on_first: bool) -> Floats:
    """Quantiles of the event times, less those that coincide with each other or the boundary."""
    knots = np.unique(quantiles(np.sort(times), np.arange(1, count + 1) / (count + 1)))
    return knots[((knots > times.min()) | on_first) & (knots < times.max())]


class TimeVarying(Term, name="tv"):
    varies_in_time = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        setup.require_times(node)
        args = match_arguments(self.call, ["x", "df", "knots", "degree", "fun", "smooth", "rank"])
        evaluator = setup.data.evaluator
        self.inner = setup.term(args["x"])
        self.absorbs, self.needs_reference = self.inner.label, self.inner.needs_reference
        self._rank_one = "rank" in args and bool(evaluator.integer(args["rank"], 1, 1))
        self._penalties: tuple[Penalty, ...] = ()
        self._event_times = times = np.unique(setup.event_times)
        if len(times) < 2:
            raise node.error("tv() needs events at two or more different times.", "Drop tv().", DataError)
        smooth = evaluator.flag(args.get("smooth"))
        for given, excluded in (
            ("fun", "df knots degree smooth"),
            ("smooth", "knots degree rank"),
            ("knots", "df"),
        ):
            for other in excluded.split():
                if {given, other} <= args.keys() and (smooth or "smooth" not in (given, other)):
                    raise args[other].error(f"tv() cannot use {other}= together with {given}=.", "Drop one.")
        self.basis: TimeBasis
        if "fun" in args:
            self.basis = _Transformed(args["fun"], evaluator.function(args["fun"]))
            self._names: tuple[str, ...] = (
                "",
                f":{args['fun'].label if args['fun'].variables else 'fun'}(t)",
            )
        elif smooth:
            size = evaluator.integer(args["df"], 2, _MAX_DF) + 1 if "df" in args else min(10, len(times))
            self.basis = curve = with_carets(node, marginal_smooth, "cr", times, size)
            self._names = numbered(":s(t).", curve.size)
            self._penalties = (Penalty(curve.penalty, label=self.label),)
        else:
            with_carets(node, self._learn_spline, args, evaluator, setup.event_times)
        # Terms with the same functions of time share one object, and so one pass of the sweep.
        options = ", ".join(
            f"{name}={args[name].label}" for name in sorted(args) if name not in ("x", "rank")
        )
        self.basis = evaluator.memory.setdefault(f"time basis: {options}", self.basis)

    def _learn_spline(self, args: Arguments, evaluator: Evaluator, times: Floats) -> None:
        degree = evaluator.integer(args["degree"], 0, 10) if "degree" in args else None
        least = 1 if degree is None else degree
        if "knots" in args:
            knots = np.unique(evaluator.numbers(args["knots"]))
            outside = knots[
                (knots >= times.max()) | (knots < times.min()) | (knots == times.min()) & (least > 0)
            ]
            if len(outside):
                raise DataError(
                    f"The knot at {outside[0]:g} is not between the first and last events, at "
                    f"{times.min():g} and {times.max():g}. Move or drop it."
                )
        else:
            df = evaluator.integer(args["df"], max(least, 1), _MAX_DF) if "df" in args else max(3, least)
            knots = _knots(times, df - least, on_first=degree == 0)
        if degree is None:
            spline = natural_basis(times, knots=knots)
            # B-splines sum to 1, so these coefficients give the constant.
            constant = np.ones((len(spline.coefficients), 1))
            self.basis = replace(spline, coefficients=np.hstack([constant, spline.coefficients]))
            self._names = ("", *numbered(":ns(t)", spline.size))
            return
        self.basis = bspline_basis(times, knots=knots, degree=degree, intercept=True)
        self._names = numbered(":bs(t)", self.basis.size)
        if degree == 0:
            ends = ["0", *map(number_label, knots), "Inf"]
            self._names = tuple(f":t({low},{high}]" for low, high in pairwise(ends))

    def _in_time(self, rows: int) -> Product:
        return Product(np.ones((rows, 1)), self.basis)

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        assert self.inner is not None
        inner = self.inner.columns(rows, contrasts)
        in_time = Columns(self._in_time(rows.n), self._names, self._penalties)
        columns = crossed(self.node, inner, in_time, rows.n, "{0}{1}")
        columns = replace(
            columns, penalties=tuple(replace(one, label=self.label) for one in columns.penalties)
        )
        if not self._rank_one or 1 in (inner.block.size, self.basis.size):
            return columns
        if inner.penalties:
            raise self.node.error(
                "rank=1 cannot constrain a penalised term.", "Use bs() or ns() inside tv()."
            )
        guesses = self._straight(rows, inner), self._constant()
        return replace(columns, rank_one=RankOne(*guesses))

    def _constant(self) -> Floats:
        """The coefficients of b(t) = 1."""
        times = np.linspace(self._event_times[0], self._event_times[-1], 50 * self.basis.size)
        return np.linalg.lstsq(self.basis(times), np.ones(len(times)))[0]

    def _straight(self, rows: Rows, inner: Columns) -> Floats:
        """The inner term's coefficients that come nearest to a line in its variable."""
        table = rows.evaluator.table
        x = next((table.column(name) for name in self.variables if name in table), None)
        if not (rows.evaluator.learning and isinstance(inner.block, Fixed) and isinstance(x, np.ndarray)):
            return np.ones(inner.block.size)
        values, x = inner.block.values, np.nan_to_num(x[rows.positions])
        return np.linalg.lstsq(values - values.mean(axis=0), (x - x.mean()) / (x.std() or 1))[0]

    def profile(self, data: Data, at: Any, ref: Any) -> Profile | None:
        assert self.inner is not None
        inner = self.inner.profile(data, at, ref)
        if inner is None:
            return None
        count = len(next(iter(inner.axes.values()))) if inner.axes else 1
        return Profile(inner.axes, interact(inner.block, self._in_time(count)))

    def hypotheses(self, size: int, others: Collection[str]) -> list[Hypothesis]:
        if self._rank_one and size > self.basis.size:
            return []
        values = self.basis(np.linspace(self._event_times[0], self._event_times[-1], 200))
        varies = np.kron(np.eye(size // self.basis.size), values - values.mean(axis=0))
        return [Hypothesis(self.label, np.eye(size)), Hypothesis(f"{self.label} varies in time", varies)]
