"""The elastic net when far more coefficients are non-zero than the data has rank, as under a ridge.

Each Newton step minimises a quadratic model plus the penalty. With the information written M M', the
model's dual has one unknown y for each row (or each row of the base, if fewer): the coefficients are
the soft-thresholded gradient that is left after M y, and y minimises a convex piecewise quadratic.
"""

from collections import deque

import numpy as np

from survformula.arrays import Bools, Floats
from survformula.engine.net_problem import NetProblem
from survformula.engine.path_kernel import RELATIVE_TOLERANCE, ROUNDING

_MOST_STEPS = 50
_LENGTHS = 0.5 ** np.arange(30)
# A coefficient without a ridge is held to its last value by this curvature, which moves no solution.
_ANCHOR = 1e-6


class DenseSolver:
    """The base is `loadings @ basis`, where one of the two is the identity."""

    def __init__(self, problem: NetProblem) -> None:
        self._problem, base = problem, problem.base
        identity = np.eye(min(base.shape))
        self._basis: Floats = base if len(base) <= base.shape[1] else identity
        self._loadings: Floats = identity if self._basis is base else base
        self._counted, self._gram = np.zeros(len(problem.plus), dtype=bool), np.zeros_like(identity)
        self._solved: deque[tuple[float, Floats]] = deque(maxlen=3)

    def _gram_of(self, chosen: Bools, curvature: Floats) -> Floats:
        """The sum of z z' / curvature over the chosen features z, on the basis."""
        from scipy.sparse import csr_array

        features, index = self._problem.features, chosen.nonzero()[0]
        used, places = np.unique([features.plus[index], features.minus[index]], return_inverse=True)
        scale = features.scale[index] / np.sqrt(curvature[index])
        cells = np.tile(np.arange(len(index)), 2), places.ravel()
        signed = csr_array((np.concatenate([scale, -scale]), cells), shape=(len(index), len(used)))
        return self._loadings[used].T @ (signed.T @ signed @ self._loadings[used])

    def _spread(self, chosen: Bools, lam: float, curvature: Floats) -> Floats:
        """`_gram_of`, with the part that only scales with lambda kept from call to call."""
        ridge = self._problem.features.ridge
        counted = chosen & (lam * ridge > 0)
        for sign, change in ((1, counted & ~self._counted), (-1, self._counted & ~counted)):
            if change.any():
                self._gram += sign * self._gram_of(change, ridge)
        self._counted, anchored = counted, chosen & ~counted
        return self._gram / (lam or 1) + (self._gram_of(anchored, curvature) if anchored.any() else 0)

    def _newton_target(self, coef: Floats, lam: float, eta: Floats, pull: Floats) -> Floats:
        problem, features = self._problem, self._problem.features
        information = problem.likelihood.information(eta, self._basis)
        # The information is singular, as a constant changes no likelihood.
        root = np.linalg.cholesky(
            information + np.eye(len(information)) * (1e-10 * abs(information.trace()) + ROUNDING)
        )
        anchor = _ANCHOR * (lam * features.ridge == 0)
        hold, curvature, pull = lam * features.lasso, lam * features.ridge + anchor, pull + anchor * coef

        def reduced(coef: Floats) -> Floats:
            return problem.on_base(slice(None), coef * features.scale) @ self._loadings @ root

        def dual(y: Floats) -> tuple[float, Floats]:
            left = pull - problem.pulls(self._loadings @ (root @ y)) if y.any() else pull
            target = (left - np.clip(left, -hold, hold)) / curvature
            return float(y @ (y / 2 + start) + target @ (target * curvature) / 2), target

        start, y = eta @ root if self._basis is not problem.base else reduced(coef), np.zeros(len(root))
        value, target = dual(y)
        for _ in range(_MOST_STEPS):
            signs = np.sign(target * hold)
            hessian = root.T @ self._spread(target != 0, lam, curvature) @ root + np.eye(len(y))
            move = np.linalg.solve(hessian, reduced(target) - start - y)
            for length in _LENGTHS:
                trial, target = dual(y + length * move)
                if trial <= value + ROUNDING * abs(value):
                    break
            y, value = y + length * move, trial
            if length == 1 and (np.sign(target * hold) == signs).all():
                break
        return target

    def _start(self, coef: Floats, lam: float) -> Floats:
        """On a geometric grid, the parabola through the last three solutions."""
        if len(self._solved) < 3:
            return coef
        (first, a), (second, b), (third, c) = self._solved
        if not np.allclose([third / second, lam / third], second / first):
            return coef
        guess = a - 3 * b + 3 * c
        return np.where(guess * c > 0, guess, 0)

    def solve(self, coef: Floats, lam: float) -> tuple[Floats, float] | None:
        """The minimiser and its log-likelihood, from a nearby `coef`; None if it cannot be reached."""
        problem, features = self._problem, self._problem.features
        hold, spring = lam * features.lasso, lam * features.ridge

        def penalty(coef: Floats) -> float:
            return float(hold @ np.abs(coef) + spring @ coef**2 / 2)

        coef = self._start(coef, lam)
        eta = problem.log_hazard(coef)
        loglik, residuals = problem.likelihood.at(eta)
        for _ in range(_MOST_STEPS):
            pull = problem.pulls(problem.base @ residuals)
            excess = np.abs(pull - spring * coef - hold * np.sign(coef)) - hold * (coef == 0)
            if (
                excess <= RELATIVE_TOLERANCE * (hold + spring * np.abs(coef)) + problem.likelihood.tolerance
            ).all():
                self._solved.append((lam, coef))
                return coef, loglik
            least = loglik - penalty(coef) - ROUNDING * (1 + abs(loglik))
            target = self._newton_target(coef, lam, eta, pull)
            for length in _LENGTHS:
                trial = (1 - length) * coef + length * target
                loglik, residuals = problem.likelihood.at(eta := problem.log_hazard(trial))
                if least <= loglik - penalty(trial) < np.inf:
                    break
            else:
                return None
            coef = trial
        return None
