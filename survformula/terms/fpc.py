"""``fpc()``: a curve for each row, through its scores on the first principal components."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survformula.bases.fpca import principal_curves
from survformula.engine.blocks import Fixed
from survformula.formula.arguments import match_arguments
from survformula.formula.context import with_carets
from survformula.formula.nodes import Node
from survformula.formula.values import Coded
from survformula.terms.axes import axis_values, by_axis
from survformula.terms.base import Columns, Data, Hypothesis, Profile, Rows, Setup, Term, numbered
from survformula.terms.profiles import Components

_DEFAULT_M = 3
_MOST_BY_AIC = 10


class FunctionalComponents(Term, name="fpc"):
    """`curves` holds the mean curve and the components, of which the first `m` are used."""

    needs_reference = True
    _among = 0  # how many values of m were compared

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        args = match_arguments(self.call, ["X", "m", "grid", "pve"])
        evaluator, self.inputs = setup.data.evaluator, (args["X"],)
        if "m" in args and "pve" in args:
            raise args["pve"].error("m= and pve= each choose the number of components.", "Give only one.")
        self._by_aic = "m" in args and isinstance(evaluator.value(args["m"]), Coded)
        if self._by_aic:
            evaluator.choice(args["m"], ["aic"])
            self.m = _MOST_BY_AIC
        else:
            self.m = evaluator.integer(args["m"], 1) if "m" in args else _DEFAULT_M
        grid = evaluator.numbers(args["grid"]) if "grid" in args else None
        curves = evaluator.matrix(self.inputs).values
        self.curves = with_carets(node, principal_curves, curves, grid, None if "pve" in args else self.m)
        if "pve" in args:
            self.m = with_carets(args["pve"], self.curves.count_for, evaluator.number(args["pve"]))
        elif self._by_aic:
            self.m = min(self.m, self.curves.rank)
        # Kept, so that each candidate for m costs no pass over the curves.
        self._scores = with_carets(node, self.curves.scores, curves, self.m)

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        scores = self._scores
        if not rows.evaluator.learning:
            scores = with_carets(
                self.node, self.curves.scores, rows.evaluator.matrix(self.inputs).values, self.m
            )
        return Columns.fixed(scores[rows.positions, : self.m], numbered(self.label, self.m))

    def candidates(self) -> Sequence[Term]:
        if not self._by_aic:
            return ()
        return [self.changed(m=m, _by_aic=False, _among=self.m) for m in range(1, self.m + 1)]

    def profile(self, data: Data, at: Any, ref: Any) -> Profile | None:
        if isinstance(at, pd.DataFrame):
            return None
        points = axis_values(by_axis(at, "at", ["grid"]).get("grid"), "at", self.curves.grid)
        values = self.curves.at(points, self.m)
        if ref is not None:
            values -= self.curves.at(
                axis_values(by_axis(ref, "ref", ["grid"]).get("grid"), "ref", size=1), self.m
            )
        return Profile({"grid": points}, Fixed(values))

    def components(self) -> Components:
        shares = enumerate(self.curves.explained[: self.m], 1)
        labels = [f"{number} ({share:.1%})" for number, share in shares]
        return Components(self.curves.grid, dict(zip(labels, self.curves.components.T, strict=False)))

    def hypotheses(self, size: int, others: Collection[str]) -> list[Hypothesis]:
        return [Hypothesis(self.label, np.eye(size))]

    def notes(self) -> list[str]:
        shares = self.curves.explained[: self.m]
        each = ", ".join(f"{share:.1%}" for share in shares[:_MOST_BY_AIC]) + ", ..." * (
            self.m > _MOST_BY_AIC
        )
        chosen = f", chosen by AIC from 1 to {self._among}," if self._among else ""
        return [
            f"{self.label}: m = {self.m}{chosen} explains {shares.sum():.1%} of the curves' variance",
            f"  by component: {each}",
        ]
