"""The maximum of a likelihood while some of its coefficients are held."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from survformula.arrays import Bools, Floats
from survformula.engine.likelihood import Derivatives, Evaluation, Likelihood
from survformula.engine.penalties import Penalty
from survformula.engine.solve import Problem, solve


@dataclass(frozen=True, eq=False)
class _Slice:
    """An evaluation, with derivatives by the `free` coefficients alone."""

    whole: Evaluation
    free: Bools

    @property
    def loglik(self) -> float:
        return self.whole.loglik

    @cached_property
    def derivatives(self) -> Derivatives:
        whole, free = self.whole.derivatives, self.free
        return Derivatives(whole.gradient[free], whole.information[np.ix_(free, free)], whole.magnitude[free])


class _Held(Likelihood):
    def __init__(self, whole: Likelihood, coef: Floats, free: Bools) -> None:
        self._whole, self._coef, self._free, self.size = whole, coef, free, int(free.sum())

    def start(self) -> Floats:
        return self._coef[self._free]

    def evaluate(self, coef: Floats, offset: Floats | None = None) -> Evaluation:
        full = self._coef.copy()
        full[self._free] = coef
        return cast(Evaluation, _Slice(self._whole.evaluate(full, offset), self._free))


def held_loglik(likelihood: Likelihood, held: slice, values: Floats, penalties: Sequence[Penalty]) -> float:
    """With the run `held` at `values`. The `penalties` are on coefficients before that run."""
    coef, free = likelihood.start(), np.ones(likelihood.size, dtype=bool)
    coef[held], free[held] = values, False
    if free.any():
        return solve(Problem(_Held(likelihood, coef, free), penalties))[0].loglik
    with np.errstate(all="ignore"):
        return likelihood.evaluate(coef).loglik
