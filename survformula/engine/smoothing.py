"""Choose the weights of penalties.

Around the current estimate the log-likelihood is a quadratic, on which REML, degrees of freedom and
AIC are functions of small matrices; tuning on it costs no pass over the data. Re-estimating and
re-tuning in turn converges to nearly the REML optimum. What the quadratic misses is that the
information moves with the estimate. The likelihood supplies that, or else a finite difference along
each weight's pull does, so the end is a stationary point of the exact Laplace approximation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import exp

import numpy as np

from survformula.arrays import Floats
from survformula.caching import cached_property
from survformula.engine.linalg import invert, weighted
from survformula.engine.newton import FULL_TOLERANCE, Maximum, maximise
from survformula.engine.objective import Point
from survformula.engine.penalties import Penalty

_MOST_ROUNDS = 80
_LONGEST_STEP = 2.0
# Log weights stay this far beyond those at which a penalty starts, or stops, mattering.
_MARGIN = 10.0


def term_df(covariance: Floats, shrinkage: Floats, columns: slice) -> float:
    """survival's df of a term: trace(V_jj^-1 (V H V)_jj), from V and V S V = V - V H V."""
    free = np.arange(len(covariance))[columns]
    free = free[covariance.diagonal()[free] > 0]
    block = np.ix_(free, free)
    return len(free) - float((invert(covariance[block]) * shrinkage[block]).sum())


@dataclass(frozen=True, eq=False)
class _Quadratic:
    """coef' linear - coef' information coef / 2 over the free coordinates.

    `drift` is the gradient of -log|H + S| / 2 by the coordinates, through H.
    """

    information: Floats
    linear: Floats
    diagonals: Floats
    drift: Floats

    def covariance(self, log_weights: Floats) -> Floats:
        return invert(self.information + np.diag(self.diagonals @ np.exp(log_weights)))

    def edf(self, log_weights: Floats) -> Floats:
        """What each penalty takes from the degrees of freedom."""
        return self.covariance(log_weights).diagonal() @ self.diagonals * np.exp(log_weights)


class _Reml:
    """The REML criterion of a quadratic at some log weights, of which the `chosen` may move."""

    def __init__(self, model: _Quadratic, log_weights: Floats, chosen: Floats, bounds: Floats) -> None:
        self._at, self._chosen, self._bounds = log_weights, chosen, bounds
        self._parts = model.diagonals * np.exp(log_weights)
        self._covariance = model.covariance(log_weights)
        self._coef = self._covariance @ model.linear
        self._drifted = self._covariance @ (model.linear + 2 * model.drift)
        total = self._parts.sum(axis=1)
        self._shares = self._parts[total > 0] / total[total > 0, None]
        log_determinants = np.log(total[total > 0]).sum() + np.linalg.slogdet(self._covariance)[1]
        self.value = float(self._drifted @ model.linear + log_determinants) / 2

    @cached_property
    def step(self) -> tuple[Floats, float]:
        parts, covariance, shares = self._parts, self._covariance, self._shares
        gradient = (shares.sum(axis=0) - (self._coef * self._drifted + covariance.diagonal()) @ parts) / 2
        pull = (parts * self._coef[:, None]).T @ covariance @ (parts * self._drifted[:, None])
        hessian = (
            np.diag(gradient) + (pull + pull.T + parts.T @ covariance**2 @ parts - shares.T @ shares) / 2
        )
        lowest, highest = self._bounds
        moving = self._chosen & np.where(gradient > 0, self._at < highest - 1e-9, self._at > lowest + 1e-9)
        step = np.zeros(len(gradient))
        step[moving] = invert(-hessian[np.ix_(moving, moving)]) @ gradient[moving]
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        step[moving] = (np.clip(self._at + step, lowest, highest) - self._at)[moving]
        return step, abs(float(step @ gradient))


class _OneWeight:
    """The fit of a quadratic as one log weight moves, with the df of that penalty's `columns`.

    Adding d to the weight takes G diag(d / (1 + d e)) G' from the covariance, for a G and e found once.
    """

    def __init__(self, model: _Quadratic, log_weights: Floats, j: int, columns: slice) -> None:
        covariance, penalty = model.covariance(log_weights), model.diagonals @ np.exp(log_weights)
        felt = model.diagonals[:, j].nonzero()[0]
        root = np.sqrt(model.diagonals[felt, j])
        pulled = covariance[:, felt] * root
        self._values, vectors = np.linalg.eigh(weighted(pulled[felt], root))
        self._model, self._weight, self._directions = model, exp(log_weights[j]), pulled @ vectors
        self._coef = covariance @ model.linear
        self._df = term_df(covariance, covariance * penalty @ covariance, columns)
        self._df_slopes = penalty @ self._directions**2 - self._values

    def _shares(self, log_weight: float) -> Floats:
        added = exp(log_weight) - self._weight
        return added / (1 + added * self._values)

    def df(self, log_weight: float) -> float:
        return self._df + self._shares(log_weight).dot(self._df_slopes)

    def loglik(self, log_weight: float) -> float:
        model, directions = self._model, self._directions
        coef = self._coef - directions @ (self._shares(log_weight) * (model.linear @ directions))
        return coef @ (model.linear - model.information @ coef / 2)


def _balances(diagonals: Floats, information: Floats) -> list[Floats]:
    """For each penalty, the log weights at which it equals the information on its coordinates."""
    balances = []
    for diagonal in diagonals.T:
        felt = (diagonal > 0) & (information > 0)
        balances.append(np.log(information[felt] / diagonal[felt]) if felt.any() else np.zeros(1))
    return balances


def _pooled(diagonals: Floats, information: Floats) -> Floats:
    """The mean information of the coordinates that a tensor product penalises alike.

    Rounding error picks their basis. REML can have several maxima, so its start must not depend on that.
    """
    if not (np.count_nonzero(diagonals, axis=1) > 1).any():
        return information
    keys = np.log(diagonals, out=np.full_like(diagonals, -np.inf), where=diagonals > 0).round(6)
    groups = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    return (np.bincount(groups, information) / np.bincount(groups))[groups]


class Smoothing:
    """The log weights of some penalties, with their `diagonals`, starting from a point's information."""

    def __init__(self, penalties: Sequence[Penalty], diagonals: Floats, information: Floats) -> None:
        self.penalties, self.diagonals = penalties, diagonals
        balances = _balances(diagonals, information.diagonal())
        typical = _balances(diagonals, _pooled(diagonals, information.diagonal()))
        self._bounds = (
            np.array([(one.min() - _MARGIN, one.max() + _MARGIN) for one in balances]).reshape(-1, 2).T
        )
        self._by_reml = np.array([penalty.rule == "reml" for penalty in penalties], dtype=bool)
        with np.errstate(divide="ignore"):
            self.log_weights = np.array(
                [
                    np.log(penalty.target) if penalty.rule == "fixed" else np.median(balance)
                    for penalty, balance in zip(penalties, typical, strict=True)
                ]
            )

    @property
    def penalty(self) -> Floats:
        return self.diagonals @ np.exp(self.log_weights)

    def _quadratic(self, point: Point, exact: bool) -> _Quadratic:
        free, derivatives = point.objective.free, point.derivatives
        information = derivatives.information[np.ix_(free, free)]
        linear = derivatives.gradient[free] + information @ point.coordinates[free]
        drift = self._drift(point)[free] if exact else np.zeros(len(linear))
        return _Quadratic(information, linear, self.diagonals[free], drift)

    def _drift(self, point: Point) -> Floats:
        """A vector that gives the change in -log|H + S| / 2 along the pull of every REML weight."""
        forces = (self.diagonals * np.exp(self.log_weights) * point.coordinates[:, None])[:, self._by_reml]
        moves = point.covariance @ forces
        lengths = np.sqrt(np.maximum(np.einsum("ij,ij->j", moves, forces), 0))
        felt = lengths > 1e-3
        forces, moves = forces[:, felt] / lengths[felt], moves[:, felt] / lengths[felt]
        slopes = -point.log_determinant_slopes(moves) / 2
        return forces @ (np.linalg.pinv(forces.T @ moves, rcond=1e-6, hermitian=True) @ slopes)

    def _by_df(self, model: _Quadratic, point: Point, log_weights: Floats, j: int) -> float:
        """The log weight of one penalty that meets its df, or has the best AIC."""
        from scipy.optimize import brentq, minimize_scalar

        penalty, free = self.penalties[j], point.objective.free
        columns = slice(free[: penalty.first].sum(), free[: penalty.columns.stop].sum())
        along, (lowest, highest) = _OneWeight(model, log_weights, j, columns), self._bounds[:, j]
        if penalty.rule == "aic":
            return minimize_scalar(lambda at: along.df(at) - along.loglik(at), bounds=(lowest, highest)).x
        if along.df(lowest) <= penalty.target:
            return lowest
        if along.df(highest) >= penalty.target:
            return highest
        return brentq(lambda at: along.df(at) - penalty.target, lowest, highest, xtol=1e-6)

    def _tuned(self, model: _Quadratic, point: Point) -> Floats:
        log_weights = self.log_weights.copy()
        if self._by_reml.any():
            best = maximise(
                lambda at: _Reml(model, at, self._by_reml, self._bounds), log_weights, tolerance=1e-9
            )
            log_weights = best.where
        for j, penalty in enumerate(self.penalties):
            if penalty.rule in ("df", "aic"):
                log_weights[j] = self._by_df(model, point, log_weights, j)
        return log_weights

    def _climb(self, point: Point, tolerance: float) -> Maximum[Point]:
        objective = replace(point.objective, penalty=self.penalty)
        return maximise(objective, point.where, objective.at(point.where, point.evaluation), tolerance)

    def fit(self, point: Point, tolerance: float = FULL_TOLERANCE) -> Maximum[Point]:
        """Estimate the coordinates and the weights together."""
        if all(penalty.rule == "fixed" for penalty in self.penalties):
            return self._climb(point, tolerance)
        exact, iterations, settled, stride, last = False, 0, False, 1.0, np.zeros(len(self.penalties))
        for _ in range(_MOST_ROUNDS):
            best = self._climb(point, 1e-5 if exact else 0.1)
            point, iterations = best.point, iterations + best.iterations
            if not best.converged:
                break
            model = self._quadratic(point, exact and bool(self._by_reml.any()))
            tuned = self._tuned(model, point)
            change = model.edf(tuned) - model.edf(self.log_weights)
            if change @ last < -0.5 * (last @ last):  # the rounds go back and forth
                stride /= 2
            finite = np.isfinite(tuned)
            self.log_weights[finite] += stride * (tuned[finite] - self.log_weights[finite])
            size, last = np.abs(change).max() * stride, change
            if settled := exact and size < 5e-3:
                break
            if not exact and size < 0.05:
                exact, stride, last = True, 1.0, 0 * last
        best = self._climb(point, tolerance)
        return replace(best, iterations=iterations + best.iterations, converged=best.converged and settled)
