"""``vc()``: a coefficient that is a function of another variable."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats
from survformula.bases.checks import boundary_of
from survformula.bases.smooths import spline_roughness
from survformula.bases.splines import bspline_basis, quantiles
from survformula.engine.blocks import Fixed
from survformula.engine.penalties import Penalty
from survformula.errors import DataError
from survformula.formula.arguments import Arguments, match_arguments
from survformula.formula.context import with_carets
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Node
from survformula.formula.values import Coded
from survformula.terms.axes import axis_values
from survformula.terms.base import Columns, Data, Hypothesis, Profile, Rows, Setup, Term, numbered
from survformula.terms.products import crossed
from survformula.terms.profiles import cross_profiles, spanning_values, variation
from survformula.terms.time_functions import MAX_DEGREE, MAX_DF

_DEFAULT_DF = {False: 6, True: 10}  # by whether the curve is penalised
_TESTED_POINTS = 200


class VaryingCoefficient(Term, name="vc"):
    """Each column of the inner term times each B-spline of ``by``, the latter varying fastest."""

    inner: Term

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        args = match_arguments(self.call, ["z", "by", "df", "degree", "knots", "smooth"], required=2)
        evaluator, self._by = setup.data.evaluator, args["by"]
        self.inner, self.inputs = setup.term(args["z"]), (self._by,)
        self.absorbs, self.varies_in_time = self.inner.label, self.inner.varies_in_time
        if isinstance(evaluator.vector(self._by), Coded):
            remedy = f"For a coefficient a level, write {self.inner.label}:{self._by.label}."
            raise self._by.error(f"by= must be numeric, and {self._by.label} is not.", remedy, DataError)
        by, smooth = evaluator.numeric(self._by), evaluator.flag(args.get("smooth"))
        degree = evaluator.integer(args["degree"], 0, MAX_DEGREE) if "degree" in args else 3
        knots = self._knots(args, evaluator, by, degree, smooth)
        self._basis = with_carets(node, bspline_basis, by, knots=knots, degree=degree, intercept=True)
        self._seen = by
        self._penalties = (Penalty(with_carets(node, spline_roughness, self._basis)),) if smooth else ()

    def _knots(self, args: Arguments, evaluator: Evaluator, by: Floats, degree: int, smooth: bool) -> Floats:
        low, high = with_carets(self._by, boundary_of, by)
        if "knots" not in args:
            df = evaluator.integer(args["df"], degree + 1, MAX_DF) if "df" in args else _DEFAULT_DF[smooth]
            return np.linspace(low, high, max(df - degree, 1) + 1)[1:-1]
        if "df" in args:
            raise args["df"].error("vc() cannot use df= together with knots=.", "Drop one.")
        knots = np.unique(evaluator.numbers(args["knots"]))
        if len(knots) and not low < knots[0] <= knots[-1] < high:
            message = f"The knots must lie inside the range of {self._by.label}, {low:g} to {high:g}."
            raise args["knots"].error(message, "Move or drop the others.")
        return knots

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        names = numbered(f"bs({self._by.label})", self._basis.size)
        curve = Columns.fixed(self._basis(rows.numeric(self._by)), names, self._penalties)
        columns = crossed(self.node, self.inner.columns(rows, contrasts), curve, rows.n)
        return replace(columns, penalties=tuple(replace(one, label=self.label) for one in columns.penalties))

    def _divide(self, given: Any) -> tuple[Any, Any]:
        """The parts of at= or ref= that belong to ``by`` and to the inner term."""
        if not isinstance(given, Mapping):
            return given, None
        others = {name: given[name] for name in given if name != self._by.label}
        return given.get(self._by.label), others or None

    def profile(self, data: Data, at: Any, ref: Any) -> Profile | None:
        if isinstance(at, pd.DataFrame) or isinstance(ref, pd.DataFrame):
            return None
        (by, inner_at), (by_ref, inner_ref) = self._divide(at), self._divide(ref)
        inner = self.inner.profile(data, inner_at, inner_ref)
        if inner is None or (by_ref is not None and inner_ref is not None):
            return None
        by = axis_values(by, "at", np.linspace(*self._basis.boundary, 100))
        curve = self._basis(by) - (0 if by_ref is None else self._basis(axis_values(by_ref, "ref", size=1)))
        return cross_profiles(inner, Profile({self._by.label: by}, Fixed(curve)))

    def hypotheses(self, size: int, others: Collection[str]) -> list[Hypothesis]:
        whole = Hypothesis(self.label, np.eye(size))
        # Without a main effect of u, a(u) z stands in for it, and seems to vary when it does not.
        if self._basis.size == 1 or set(self._by.variables).isdisjoint(others):
            return [whole]
        seen = np.sort(self._seen[~np.isnan(self._seen)])
        values = spanning_values(self._basis, quantiles(seen, np.linspace(0, 1, _TESTED_POINTS)))
        return [whole, variation(f"{self.label} varies with {self._by.label}", values, size)]
