"""``vc()``: a coefficient that is a function of another variable."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from survformula.bases.checks import boundary_of
from survformula.bases.smooths import spline_roughness
from survformula.bases.splines import bspline_basis
from survformula.engine.blocks import Fixed, RowFactor
from survformula.engine.linalg import row_product
from survformula.engine.penalties import Penalty
from survformula.errors import ArgumentError
from survformula.formula.arguments import match_arguments
from survformula.formula.context import with_carets
from survformula.formula.nodes import Node
from survformula.terms.axes import axis_values, crossing
from survformula.terms.base import Columns, Data, Hypothesis, Profile, Rows, Setup, Term, crossed, numbered


class VaryingCoefficient(Term, name="vc"):
    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        args = match_arguments(self.call, ["z", "by", "df", "degree", "knots", "smooth"], required=2)
        evaluator = setup.data.evaluator
        self.inner, self._by = setup.term(args["z"]), args["by"]
        self.inputs, self.absorbs, self.varies_in_time = (
            (self._by,),
            self.inner.label,
            self.inner.varies_in_time,
        )
        smooth = evaluator.flag(args.get("smooth"))
        degree = evaluator.integer(args["degree"], 0, 10) if "degree" in args else 3
        by = evaluator.numeric(self._by)
        low, high = with_carets(self._by, boundary_of, by)
        if "knots" in args:
            if "df" in args:
                raise args["df"].error("vc() cannot use df= together with knots=.", "Drop one.")
            knots = np.unique(evaluator.numbers(args["knots"]))
            if len(knots) and not low < knots[0] <= knots[-1] < high:
                message = f"The knots must lie inside the range of {self._by.label}, {low:g} to {high:g}."
                raise args["knots"].error(message, "Move or drop the others.")
        else:
            df = evaluator.integer(args["df"], degree + 1, 200) if "df" in args else 10 if smooth else 6
            knots = np.linspace(low, high, max(df - degree, 1) + 1)[1:-1]
        self._basis = with_carets(node, bspline_basis, by, knots=knots, degree=degree, intercept=True)
        self._penalties: tuple[Penalty, ...] = ()
        if smooth:
            self._penalties = (Penalty(with_carets(node, spline_roughness, self._basis), label=self.label),)

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        assert self.inner is not None
        names = numbered(f"bs({self._by.label})", self._basis.size)
        curve = Columns.fixed(
            with_carets(self._by, self._basis, rows.numeric(self._by)), names, self._penalties
        )
        return crossed(self.node, self.inner.columns(rows, contrasts), curve, rows.n)

    def profile(self, data: Data, at: Any, ref: Any) -> Profile | None:
        assert self.inner is not None
        inner = self.inner.profile(data, None, None)
        if isinstance(at, dict) or inner is None or not isinstance(inner.block, Fixed):
            if at is not None and not isinstance(at, dict):
                raise ArgumentError(f"{self.label} has several axes. Give at= as a dict, by variable.")
            return None
        by = axis_values(at, "at", np.linspace(*self._basis.boundary, 100))
        outer, within = crossing(len(inner.block.values), len(by))
        curve = self._basis(by) - (0 if ref is None else self._basis(axis_values(ref, "ref", size=1)))
        axes = {name: np.asarray(values)[outer] for name, values in inner.axes.items()}
        block: RowFactor = replace(inner.block, values=row_product(inner.block.values[outer], curve[within]))
        return Profile({**axes, self._by.label: by[within]}, block)

    def hypotheses(self, size: int, others: Collection[str]) -> list[Hypothesis]:
        whole = [Hypothesis(self.label, np.eye(size))]
        # Without a main effect of u, a(u) z stands in for it, and seems to vary when it does not.
        if not set(self._by.variables) & set(others):
            return whole
        values = self._basis(np.linspace(*self._basis.boundary, 200))
        varies = np.kron(np.eye(size // self._basis.size), values - values.mean(axis=0))
        return [*whole, Hypothesis(f"{self.label} varies with {self._by.label}", varies)]
