"""``tv()``: a coefficient that is a function of time."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from survformula.arrays import Floats
from survformula.bases.splines import quantiles
from survformula.engine.blocks import Block, Fixed, Product
from survformula.engine.coordinates import RankOne
from survformula.engine.penalties import Penalty
from survformula.formula.arguments import Arguments, match_arguments
from survformula.formula.nodes import Name, Node
from survformula.terms.base import Columns, Data, Fitting, Hypothesis, Profile, Rows, Setup, Term
from survformula.terms.products import crossed
from survformula.terms.profiles import (
    cross_profiles,
    layers,
    profile_of,
    row_values,
    spanning_values,
    variation,
)
from survformula.terms.time_functions import time_functions

_EXCLUDES = {
    "fun": ("df", "knots", "degree", "smooth"),
    "smooth": ("knots", "degree", "rank"),
    "knots": ("df",),
}
_TESTED_TIMES = 200


def _refuse_conflicts(args: Arguments, smooth: bool) -> None:
    given = args.keys() - (set() if smooth else {"smooth"})
    for name, excluded in _EXCLUDES.items():
        for other in excluded:
            if name in given and other in given:
                raise args[other].error(f"tv() cannot use {other}= together with {name}=.", "Drop one.")


class TimeVarying(Term, name="tv"):
    """Each column of the inner term times each function of time, the latter varying fastest."""

    inner: Term
    varies_in_time = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        if setup.data.split is None:
            setup.require_times(node)
        else:  # each row is read at the end of its own interval
            self.inputs, self.varies_in_time = (Name("tend"),), False
        args = match_arguments(self.call, ["x", "df", "knots", "degree", "fun", "smooth", "rank"])
        evaluator = setup.data.evaluator
        _refuse_conflicts(args, evaluator.flag(args.get("smooth")))
        self.inner = setup.term(args["x"])
        if any(isinstance(layer, TimeVarying) for layer in layers(self.inner)):
            raise args["x"].error("tv() cannot hold another tv().", "Keep one, with a larger df.")
        self.absorbs, self.needs_reference = self.inner.label, self.inner.needs_reference
        self._rank_one = "rank" in args
        if self._rank_one and evaluator.number(args["rank"]) != 1:
            raise args["rank"].error("rank= can only be 1.", "Drop it to give each column its own b(t).")
        events = np.sort(setup.event_times)
        # Terms with the same functions of time share one object, and so one pass of the sweep.
        options = ", ".join(f"{name}={args[name].label}" for name in sorted(args.keys() - {"x", "rank"}))
        if (key := f"functions of time: {options}") not in evaluator.memory:
            evaluator.memory[key] = time_functions(node, args, evaluator, events)
        self._functions = evaluator.memory[key]
        self.basis = self._functions.basis
        self._times = quantiles(events, np.linspace(0, 1, _TESTED_TIMES))

    def learn(self, fitting: Fitting) -> None:
        super().learn(fitting)
        self._fitted = fitting.rows

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        inner, roughness = self.inner.columns(rows, contrasts), self._functions.penalty
        rough = () if roughness is None else (Penalty(roughness),)
        in_time = Columns(self._time_block(rows), self._functions.names, rough)
        columns = crossed(self.node, inner, in_time, rows.n, "{0}{1}")
        penalties = tuple(replace(one, label=self.label) for one in columns.penalties)
        if not self._rank_one or 1 in (inner.block.size, self.basis.size):
            return replace(columns, penalties=penalties)
        if penalties:
            raise self.node.error(
                "rank=1 cannot constrain a penalised term.", "Use bs() or ns() inside tv()."
            )
        values = spanning_values(self.basis, self._times)
        constant = np.linalg.lstsq(values, np.ones(len(values)))[0]
        return replace(columns, rank_one=RankOne(self._straight(rows, inner.block), constant))

    def _time_block(self, rows: Rows) -> Block:
        if self.varies_in_time:
            return Product(np.ones((rows.n, 1)), self.basis)
        ends, where = np.unique(rows.numeric(self.inputs[0]), return_inverse=True)
        return Fixed(self.basis(ends)[where])

    def _straight(self, rows: Rows, inner: Block) -> Floats:
        """The inner term's coefficients that come nearest to a line in its variable, if it has one."""
        if rows.evaluator.learning and isinstance(inner, Fixed) and np.isfinite(inner.values).all():
            for name in self.variables:
                x = row_values(rows, name)
                if isinstance(x, np.ndarray) and np.isfinite(x).all() and np.ptp(x):
                    return np.linalg.lstsq(
                        inner.values - inner.values.mean(axis=0), (x - x.mean()) / x.std()
                    )[0]
        return np.ones(inner.size)

    def profile(self, data: Data, at: Any, ref: Any) -> Profile | None:
        inner = self.inner.profile(data, at, ref)
        if inner is None and not self.varies_in_time:  # keeps tend from becoming an axis beside time
            inner = profile_of([self.inner], self._fitted, at, ref)
        return inner and cross_profiles(inner, Profile({}, Product(np.ones((1, 1)), self.basis)))

    def hypotheses(self, size: int, others: Collection[str]) -> list[Hypothesis]:
        whole = Hypothesis(self.label, np.eye(size))
        if self.basis.size == 1:
            return [whole]
        return [
            whole,
            variation(f"{self.label} varies in time", spanning_values(self.basis, self._times), size),
        ]
