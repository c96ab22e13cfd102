"""The maximum of a likelihood when a run of its coefficients may only be rescaled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from survformula.arrays import Floats
from survformula.caching import cached_property
from survformula.engine.likelihood import Derivatives, Evaluation, Likelihood
from survformula.engine.penalties import Penalty
from survformula.engine.solve import Problem, solve


@dataclass(frozen=True, eq=False)
class _Projected:
    """An evaluation, with derivatives along the columns of `basis`."""

    whole: Evaluation
    basis: Floats

    @property
    def loglik(self) -> float:
        return self.whole.loglik

    @cached_property
    def derivatives(self) -> Derivatives:
        whole, basis = self.whole.derivatives, self.basis
        return Derivatives(
            whole.gradient @ basis, basis.T @ whole.information @ basis, whole.magnitude @ basis**2
        )


class _Subspace(Likelihood):
    def __init__(self, whole: Likelihood, basis: Floats) -> None:
        self._whole, self._basis, self.size = whole, basis, basis.shape[1]

    def start(self) -> Floats:
        return np.append(self._whole.start() @ self._basis[:, :-1], 0)

    def evaluate(self, coef: Floats, offset: Floats | None = None) -> Evaluation:
        return cast(Evaluation, _Projected(self._whole.evaluate(self._basis @ coef, offset), self._basis))


def best_slope(
    likelihood: Likelihood, run: slice, direction: Floats, penalties: Sequence[Penalty]
) -> tuple[float, float]:
    """The best multiple of `direction` for the `run`, with the other coefficients free; and its loglik.

    The `penalties` are on coefficients before the run.
    """
    along = np.zeros(likelihood.size)
    along[run] = direction
    basis = np.column_stack([np.delete(np.eye(likelihood.size), run, axis=1), along])
    estimate = solve(Problem(_Subspace(likelihood, basis), penalties))[0]
    return float(estimate.coef[-1]), estimate.loglik
