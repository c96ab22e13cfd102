"""The elastic net's path of solutions.

Few of many features are ever non-zero. So several steps at a time are solved on a working set of the
likeliest ones, and then checked against all the features in one pass over the data. The steps that
pass are kept; the features that fail the others join the set.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine import path_kernel
from survformula.engine.net_dense import DenseSolver
from survformula.engine.net_problem import NetProblem
from survformula.engine.path_kernel import ActiveSystem, Features

_STEPS_AT_ONCE = 6
_TINY_CELLS = 10_000  # a step then costs less than a call of the kernel
_ALL_IN_THE_SET = 1000
_LEAST_RESERVE = 400
# Newton's method needs a near start, so a longer stride than this is taken in parts.
_LONGEST_STRIDE = 0.7
# Without a penalty, explaining this share of the deviance takes infinite coefficients.
_PERFECT_FIT = 0.9999
# glmnet's conventions.
_LEAST_ALPHA, _LEAST_STEPS, _MOST_EXPLAINED, _LEAST_GAIN = 1e-3, 5, 0.99, 1e-3


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 - loads the BLAS that numba calls, so that the controller finds it
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """A path makes thousands of small BLAS calls, and on a busy machine each would wait for its threads."""
    return _thread_pools().limit(limits=1, user_api="blas")


class Solution(NamedTuple):
    """The non-zero coefficients at one lambda, for the features as they were given."""

    lam: float
    chosen: Ints
    coef: Floats
    loglik: float


@dataclass(frozen=True, eq=False)
class Path:
    """`explained` is each step's share of the null deviance; `failed` a lambda that had no solution."""

    solutions: list[Solution]
    explained: Floats
    failed: float | None

    @property
    def lambdas(self) -> Floats:
        return np.array([one.lam for one in self.solutions])

    @property
    def df(self) -> Ints:
        return np.array([len(one.chosen) for one in self.solutions])

    def mixture(self, lambdas: Floats) -> Floats:
        """The weights on the steps that interpolate linearly in lambda, and hold beyond the ends."""
        steps = np.arange(len(self.solutions))
        places = np.interp(-lambdas, -self.lambdas, steps)
        return np.maximum(1 - np.abs(places[:, None] - steps), 0)


class _Walker:
    """Holds the last solution, as coefficients of the standardised features."""

    def __init__(self, problem: NetProblem, start: Solution | None = None) -> None:
        self._problem, self._features = problem, problem.features
        self._coef = np.zeros(len(problem.plus))
        if start is not None:
            self._coef[start.chosen] = start.coef / self._features.scale[start.chosen]
        # Beyond a few times the data's rank the dense solver is the faster; sooner under a ridge.
        self._room = room = min(int((2 + 3 * problem.alpha) * min(problem.base.shape)) + 100, len(self._coef))
        risks = problem.likelihood.workspace()
        self._factor = ActiveSystem(np.empty((room, room)), np.empty(room, dtype=np.int64), *risks)
        self._size, self._debt = 0, np.inf
        self._dense: DenseSolver | None = None
        self.first_loglik, residuals = problem.likelihood.at(problem.log_hazard(self._coef))
        self._pull = self._pull_of(residuals)

    def _pull_of(self, residuals: Floats) -> Floats:
        return np.abs(self._problem.pulls(self._problem.base @ residuals))

    def largest_lambda(self) -> float:
        """Fit the unpenalised features, and give the least lambda that holds all the others at 0."""
        weight, alpha = self._problem.penalty_weights(), self._problem.alpha
        if (weight == 0).any():
            members = (weight == 0).nonzero()[0]
            coefs, results = self._descend(members, np.zeros(1))
            self._forget_factor()
            if len(coefs):
                self._coef[members], self._pull = coefs[0], self._pull_of(results[0, :-1])
        pull = np.where(self._pull > self._problem.likelihood.tolerance, self._pull, 0)
        return float((pull[weight > 0] / weight[weight > 0]).max(initial=0)) / max(alpha, _LEAST_ALPHA)

    def _descend(self, members: Ints, lambdas: Floats) -> tuple[Floats, Floats]:
        """For each lambda solved, the members' coefficients; and the residuals, then the log-likelihood."""
        base, features = self._problem.base, self._features
        if len(members) < len(self._coef):
            ends = np.concatenate([features.plus[members], features.minus[members], [len(base) - 1]])
            used, ends = np.unique(ends, return_inverse=True)
            plus, minus = ends[:-1].reshape(2, -1)
            base, features = base[used], Features(plus, minus, *(values[members] for values in features[2:]))
        coefs = np.zeros((len(lambdas) + 1, len(members)))
        coefs[0], results = self._coef[members], np.zeros((len(lambdas), base.shape[1] + 1))
        cases, active = self._problem.likelihood.cases, self._factor.active
        active[: self._size] = members.searchsorted(active[: self._size])
        solved, self._size, self._debt = path_kernel.descend(
            cases, base, features, lambdas, coefs, results, self._factor, self._size, self._debt
        )
        active[: self._size] = members[active[: self._size]]
        if solved < len(lambdas):
            self._forget_factor()
        return coefs[1 : solved + 1], results[:solved]

    def _forget_factor(self) -> None:
        """It is valid only for the coefficients at which the kernel left it."""
        self._size, self._debt = 0, np.inf

    def _working_set(self, lam: float, kept: Ints) -> Ints:
        """The non-zero features, those `kept`, and those that are nearest to being pulled from 0."""
        if len(self._coef) <= _ALL_IN_THE_SET:
            return np.arange(len(self._coef))
        excess = np.where(self._coef != 0, np.inf, self._pull - lam * self._features.lasso)
        excess[kept] = np.inf
        # Log-ratios share the rows of the base, so more of them cost little.
        count = (
            _LEAST_RESERVE
            + len(kept)
            + np.count_nonzero(self._coef) * (2 if len(self._coef) < len(self._problem.base) else 8)
        )
        first = max(len(excess) - int(count), 0)
        return np.sort(excess.argpartition(first)[first:])

    def _solution(self, lam: float, members: Ints, coef: Floats, loglik: float) -> Solution:
        chosen = members[places := coef.nonzero()[0]]
        return Solution(float(lam), chosen, coef[places] * self._features.scale[chosen], float(loglik))

    def _holds_outside(self, members: Ints, lam: float, gradient: Floats) -> bool:
        """Whether every feature outside the working set stays at 0."""
        tolerance, inside = (
            self._problem.likelihood.tolerance,
            Features(*(x[members] for x in self._features)),
        )
        pulled = path_kernel.count_pulled(self._features, lam, tolerance, gradient, self._pull)
        return pulled == path_kernel.count_pulled(inside, lam, tolerance, gradient, np.empty(len(members)))

    def _sparse_steps(self, lambdas: Floats) -> Iterator[Solution]:
        """At least one solution, unless the active set cannot reach it."""
        members, passed = np.empty(0, dtype=np.intp), False
        while not passed:
            members = self._working_set(lambdas[0], members)
            coefs, results = self._descend(members, lambdas)
            if not len(coefs):
                return
            gradients = results[:, :-1] @ self._problem.base.T if len(members) < len(self._coef) else None
            for step, (lam, coef) in enumerate(zip(lambdas, coefs, strict=False)):
                if gradients is not None and not self._holds_outside(members, lam, gradients[step]):
                    self._forget_factor()
                    break
                self._coef[members], passed = coef, True
                yield self._solution(lam, members, coef, results[step, -1])

    def walk(self, lambdas: Floats) -> Iterator[Solution]:
        """The solutions in turn, up to the first that cannot be reached."""
        done, count = 0, _STEPS_AT_ONCE * (3 if self._problem.base.size < _TINY_CELLS else 1)
        while done < len(lambdas) and self._dense is None:
            found = list(self._sparse_steps(lambdas[done : done + count]))
            yield from found
            done += len(found)
            if not found:
                if len(self._coef) <= self._room or self._problem.alpha == 1:
                    return
                self._dense = DenseSolver(self._problem)
        for lam in lambdas[done:]:
            if self._dense is None or (result := self._dense.solve(self._coef, lam)) is None:
                return
            self._coef = result[0]
            yield self._solution(lam, np.arange(len(self._coef)), *result)


def _bridged(lambdas: Floats, above: float) -> Floats:
    """Decreasing `lambdas`, with more between any that lie far apart or far below `above`."""
    bridged, floor = [], above * 1e-4
    for lam in lambdas.tolist():
        while above * _LONGEST_STRIDE > max(lam, floor):
            bridged.append(above := above * _LONGEST_STRIDE)
        bridged.append(lam)
        above = min(above, lam)
    return np.array(bridged)


def _has_levelled(explained: list[float]) -> bool:
    if len(explained) < _LEAST_STEPS:
        return False
    last = explained[-1]
    return last > _MOST_EXPLAINED or last - explained[-_LEAST_STEPS] < _LEAST_GAIN * last


@dataclass(frozen=True, eq=False)
class Grid:
    """The lambdas `given`, in decreasing order; or else `count` that fall by `ratio` in all."""

    given: Floats | None = None
    count: int = 100
    ratio: float | None = None


def fit_path(problem: NetProblem, grid: Grid, down_to: float = 0.0) -> Path:
    """A given grid is fitted in full. The default one ends where the fit levels off, or passes `down_to`."""
    walker, likelihood = _Walker(problem), problem.likelihood
    null, top = walker.first_loglik, walker.largest_lambda()
    if not np.isfinite(null):
        return Path([], np.empty(0), np.inf)
    lambdas = grid.given
    if lambdas is None:
        ratio = grid.ratio or (0.01 if problem.rows.n < len(problem.plus) else 1e-4)
        lambdas = top * ratio ** np.linspace(0, 1, grid.count if top else 1)
        lambdas = lambdas[: np.count_nonzero(lambdas > down_to) + 1]
    solutions, explained = list[Solution](), list[float]()
    for solution in walker.walk(_bridged(lambdas, top)):
        if solution.lam == lambdas[len(solutions)]:
            share = (solution.loglik - null) / max(likelihood.saturated - null, 1e-300)
            if solution.lam == 0 and share > _PERFECT_FIT:
                break
            solutions.append(solution)
            explained.append(share)
            if len(solutions) == len(lambdas) or (grid.given is None and _has_levelled(explained)):
                return Path(solutions, np.array(explained), None)
    return Path(solutions, np.array(explained), float(lambdas[len(solutions)]))


def solve_at(problem: NetProblem, path: Path, lam: float) -> Solution | None:
    """The minimiser at any lambda, from the nearest step above it; None if it cannot be reached."""
    start = path.solutions[max(int((path.lambdas >= lam).sum()) - 1, 0)]
    if abs(start.lam - lam) <= 1e-12 * lam:
        return start
    found = list(_Walker(problem, start).walk(_bridged(np.array([lam]), start.lam)))
    return found[-1] if found and found[-1].lam == lam else None
