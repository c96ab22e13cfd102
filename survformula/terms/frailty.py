"""``frailty()``: a random log-hazard for each group."""

from dataclasses import replace
from typing import Literal

import numpy as np

from survformula.engine.penalties import Groups
from survformula.errors import DataError
from survformula.formula.arguments import match_arguments
from survformula.formula.nodes import Node
from survformula.terms.base import Columns, Data, Fitting, Rows, Setup, Term

MOST_EXACT_GROUPS = 1000
_DEFAULT_RULES: dict[str, Literal["marginal", "reml"]] = {"gamma": "marginal", "gaussian": "reml"}


class Frailty(Term, name=("frailty", "frailty.gamma", "frailty.gaussian")):
    """As in survival, a prediction for new data is for a frailty of 0."""

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        named = self.call.function.partition(".")[2]
        parameters = ["x", *(["distribution"] * (not named)), "sparse", "theta", "df", "method", "eps"]
        args = match_arguments(self.call, parameters)
        evaluator = setup.data.evaluator
        self.inputs = (args["x"],)
        if "distribution" in args:
            named = evaluator.choice(args["distribution"], list(_DEFAULT_RULES))
        distribution: Literal["gamma", "gaussian"] = "gaussian" if named == "gaussian" else "gamma"
        if "theta" in args and "df" in args:
            raise args["df"].error("theta= and df= each fix the variance.", "Give only one.")
        given = args.get("theta") or args.get("df")
        target = 0.0 if given is None else evaluator.number(given)
        if given is not None and target <= 0:
            raise given.error("theta= and df= must be positive.", "For no frailty, drop the term.")
        rule: Literal["fixed", "df", "marginal", "reml"]
        rule = "fixed" if "theta" in args else "df" if "df" in args else _DEFAULT_RULES[distribution]
        if "method" in args:
            evaluator.choice(args["method"], ["em" if rule == "marginal" else rule])
        self._sparse = evaluator.flag(args["sparse"]) if "sparse" in args else None
        self._groups = Groups(np.empty(0, dtype=np.intp), (), distribution, rule, target)

    def missing(self, data: Data) -> list[np.ndarray | None]:
        return super().missing(data) if data.evaluator.learning else []

    def learn(self, fitting: Fitting) -> None:
        factor = fitting.rows.evaluator.factor(self.inputs[0])
        levels = factor.take(fitting.rows.positions).without_unused().levels
        exact = len(levels) <= 5 if self._sparse is None else not self._sparse
        if len(levels) < 2:
            raise self.node.error("A frailty needs two or more groups.", "Drop the term.", DataError)
        if exact and len(levels) > MOST_EXACT_GROUPS:
            raise self.node.error(f"sparse=FALSE allows {MOST_EXACT_GROUPS:,} groups.", "Drop it.", DataError)
        if self._groups.rule == "df" and self._groups.target >= len(levels) - 1:
            raise self.node.error(f"df= must be below {len(levels) - 1}, one less than the groups.")
        self._groups = replace(self._groups, codes=factor.recoded(levels), levels=levels, exact=exact)

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        columns = Columns.fixed(np.empty((rows.n, 0)), ())
        if not rows.evaluator.learning:
            return columns
        return replace(columns, groups=replace(self._groups, codes=self._groups.codes[rows.positions]))
