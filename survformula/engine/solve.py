"""From a likelihood and its penalties to estimates, their covariance and what went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite

import numpy as np

from survformula.arrays import Bools, Floats, all_true, any_true
from survformula.engine.coordinates import Coordinates, RankOne
from survformula.engine.frailty import fit_with_groups
from survformula.engine.likelihood import Derivatives, Evaluation, Likelihood
from survformula.engine.linalg import chi_square, independent_columns, invert_free
from survformula.engine.newton import FULL_TOLERANCE, Maximum, maximise
from survformula.engine.objective import GroupedPoint, Objective, Point
from survformula.engine.penalties import Groups, Penalty, diagonalise
from survformula.engine.smoothing import Smoothing
from survformula.engine.starts import best_product, start_near
from survformula.errors import DataError

_LOST_PRECISION = 1e8  # the factor by which a variance must have grown since the start


@dataclass(eq=False)
class Problem:
    """`group_events` is the weighted count of events in each of the `groups`; `near` guesses the solution."""

    likelihood: Likelihood
    penalties: Sequence[Penalty] = ()
    products: Sequence[RankOne] = ()
    groups: Groups | None = None
    group_events: Floats = field(default_factory=lambda: np.empty(0))
    near: Floats | None = None
    tolerance: float = FULL_TOLERANCE


@dataclass(eq=False)
class GroupEffects:
    effects: Floats
    variances: Floats  # of the estimates
    variance: float  # of the distribution
    df: float
    response: Floats  # minus their change for a unit change in each coefficient
    conditional: Floats | None  # their covariance were the coefficients known; None if they are sparse

    def covariance(self, of_coefficients: Floats) -> Floats:
        """Of effects that are not sparse."""
        assert self.conditional is not None
        return self.conditional + self.response @ of_coefficients @ self.response.T

    def wald_statistic(self, of_coefficients: Floats) -> float:
        """That all are 0. As in survival, sparse effects count as uncorrelated."""
        if self.conditional is None:
            return float((self.effects**2 / self.variances).sum())
        return chi_square(self.effects, self.covariance(of_coefficients))[0]


@dataclass(eq=False)
class Estimate:
    """The solution of a problem.

    Attributes
    ----------
    coef, covariance
        0 for aliased coefficients. The covariance is V = (H + S)^-1.
    shrinkage
        V S V, if anything is penalised: V less this is the sampling variance V H V.
    edf
        The diagonal of V H; its sum over a term is the term's effective degrees of freedom.
    reference_df
        The diagonal of 2 V H - V H V H, which mgcv's tests use.
    start_loglik, start
        The likelihood where the solver began.
    """

    coef: Floats
    covariance: Floats
    shrinkage: Floats | None
    edf: Floats
    reference_df: Floats
    aliased: Bools
    infinite: Bools
    loglik: float
    converged: bool
    iterations: int
    penalty_weights: Floats
    groups: GroupEffects | None
    start_loglik: float
    start: Derivatives


def _infinite(best: Maximum[Point], jacobian: Floats | None, coef: Floats, start: Derivatives) -> Bools:
    """The coefficients that were still moving by a good part of their first standard error."""
    if best.drifting is None:
        return np.zeros(len(coef), dtype=bool)
    step = best.drifting[: len(coef)]
    step = np.abs(step if jacobian is None else jacobian @ step)
    return (step * np.sqrt(start.magnitude) > 1e-2) & (step > 1e-3 * np.abs(coef))


def _flattened(coef: Floats, covariance: Floats, start: Derivatives) -> Bools:
    """The coefficients that one long step took so far towards infinity that nothing was left to gain."""
    variances = covariance.diagonal()
    lost = variances * start.magnitude > _LOST_PRECISION
    if not any_true(lost):
        return lost
    at_start = invert_free(start.information, independent_columns(start.information, start.magnitude))
    return lost & (variances > _LOST_PRECISION * at_start.diagonal()) & (variances > 1e6 * coef**2)


def _first_point(problem: Problem) -> tuple[Point, Smoothing | None]:
    likelihood, groups = problem.likelihood, problem.groups
    where, penalty, basis, smoothing = likelihood.start(), np.zeros(likelihood.size), None, None
    evaluation = likelihood.evaluate(where)
    derivatives = evaluation.derivatives
    if not (isfinite(evaluation.loglik) and all_true(np.isfinite(derivatives.information))):
        raise DataError(
            "The likelihood overflows before any fitting: an offset, a weight or a covariate is too "
            "extreme. Rescale it."
        )
    if (concave := likelihood.concave()) is not likelihood:
        derivatives = concave.evaluate(where).derivatives
    information = derivatives.information
    if problem.penalties:
        basis, diagonals = diagonalise(problem.penalties, likelihood.size)
        where = np.linalg.solve(basis, where)
        derivatives = Coordinates(basis).derivatives(where, derivatives, np.ones(len(where), dtype=bool))
        smoothing = Smoothing(problem.penalties, diagonals, derivatives.information)
        penalty = smoothing.penalty
        information = derivatives.information + np.diag(penalty)
    free = independent_columns(information, derivatives.magnitude)
    where = where if groups is None else np.concatenate([where, np.zeros(groups.count)])
    return Objective(likelihood, Coordinates(basis), free, penalty, groups).at(where, evaluation), smoothing


@np.errstate(all="ignore")
def solve(problem: Problem) -> tuple[Estimate, Evaluation]:
    """The estimate, and the likelihood evaluated at it."""
    point, smoothing = _first_point(problem)
    start_loglik, start = point.evaluation.loglik, point.evaluation.derivatives
    aliased = ~point.objective.free
    for run in [one.columns for one in problem.penalties] + [one.columns for one in problem.products]:
        aliased[run] = False

    def climb(point: Point, tolerance: float = problem.tolerance) -> Maximum[Point]:
        if smoothing is not None:
            return smoothing.fit(point, tolerance)
        return maximise(point.objective, point.where, point, tolerance)

    if (nearby := start_near(point, problem.near, problem.products)) is not None:
        point = nearby
    elif problem.products:
        point = best_product(point, problem.products)
    best = climb(point) if problem.groups is None else fit_with_groups(point, climb, problem.group_events)
    weights = np.empty(0) if smoothing is None else np.exp(smoothing.log_weights)
    return _estimate(best, aliased, weights, start_loglik, start), best.point.evaluation


def _group_effects(point: GroupedPoint, effects: Floats) -> GroupEffects:
    groups = point.groups
    # The point's own response is to the coordinates, and this one is to the coefficients.
    cross = point.evaluation.group_curvature(groups.codes, groups.count).cross
    return GroupEffects(
        effects=effects,
        variances=point.effect_variances,
        variance=point.objective.variance,
        df=point.df,
        response=point.solve_groups(cross),
        conditional=point.block_inverse if groups.exact else None,
    )


def _estimate(
    best: Maximum[Point], aliased: Bools, weights: Floats, start_loglik: float, start: Derivatives
) -> Estimate:
    point, objective = best.point, best.point.objective
    where, covariance = best.where[: len(aliased)], point.covariance
    edf, reference_df = objective.free.astype(float), objective.free.astype(float)
    if objective.is_penalised:
        edf -= covariance.diagonal() * objective.penalty
        reference_df -= objective.penalty * (covariance**2 @ objective.penalty)
    for run in objective.coordinates.products:
        edf[run.first] -= 1
    shrinkage, groups = (covariance * objective.penalty) @ covariance if len(weights) else None, None
    if isinstance(point, GroupedPoint):
        groups = _group_effects(point, best.where[len(where) :])
        spread = point.response @ covariance
        shrinkage = (0 if shrinkage is None else shrinkage) + spread.T @ (spread * point.bend[:, None])
    coef, jacobian = objective.coordinates.coefficients(where), objective.coordinates.jacobian(where)
    if jacobian is not None:
        covariance = jacobian @ covariance @ jacobian.T
        shrinkage = None if shrinkage is None else jacobian @ shrinkage @ jacobian.T
    infinite = _infinite(best, jacobian, coef, start)
    if jacobian is None:
        infinite |= _flattened(coef, covariance, start)
    return Estimate(
        coef=coef,
        covariance=covariance,
        shrinkage=shrinkage,
        edf=edf,
        reference_df=reference_df,
        aliased=aliased,
        infinite=infinite,
        loglik=point.evaluation.loglik,
        converged=best.converged,
        iterations=best.iterations,
        penalty_weights=weights,
        groups=groups,
        start_loglik=start_loglik,
        start=start,
    )
