"""A model with its estimates: plain state that pickles, and that can refit itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np

from survformula.arrays import Bools, Floats, any_true
from survformula.caching import cached_property
from survformula.design.design import Design
from survformula.design.model_terms import parts_of
from survformula.engine.blocks import Fixed
from survformula.engine.likelihood import Evaluation, Likelihood
from survformula.engine.linalg import weighted
from survformula.engine.newton import FULL_TOLERANCE
from survformula.engine.scatter import sum_by_group
from survformula.engine.smoothing import term_df
from survformula.engine.solve import Estimate, solve
from survformula.errors import warn
from survformula.formula.labels import listing
from survformula.formula.request import Request
from survformula.models.baselines import Baseline, out_of_range
from survformula.models.model import Model

Recipe = Callable[[Request], Model]


@dataclass(eq=False)
class Fitted:
    """`recipe` makes the same kind of model from another request."""

    model: Model
    estimate: Estimate
    recipe: Recipe = field(repr=False)

    @property
    def design(self) -> Design:
        return self.model.design

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.model.likelihood()

    @cached_property
    def evaluation(self) -> Evaluation:
        with np.errstate(all="ignore"):  # as in the solver, whose verdict says if the risks ran away
            return self.likelihood.evaluate(
                self.estimate.coef, self.design.group_offsets(self.estimate.groups)
            )

    @cached_property
    def baseline(self) -> Baseline:
        return self.model.baseline(self.estimate, self.evaluation)

    @property
    def coef(self) -> Floats:
        """The design's coefficients, with 0 for aliased ones."""
        return self.estimate.coef[self.model.columns]

    @property
    def episode_offsets(self) -> Floats:
        """Each episode's offset, plus its group's effect."""
        return self.design.offsets_with(self.estimate.groups)

    def run_of(self, term: int) -> slice:
        """Where one term's coefficients lie among all."""
        run, first = self.design.slices[term], self.model.columns.start
        return slice(first + run.start, first + run.stop)

    def cluster_sums(self, scores: Floats) -> Floats:
        """Weighted scores of the episodes, summed over each of the robust variance's clusters."""
        episodes, clusters = self.design.episodes, self.model.clusters
        scores = weighted(scores, episodes.follow_up.weights)
        return (
            episodes.summed(scores) if clusters is None else sum_by_group(episodes.spread(clusters), scores)
        )

    @np.errstate(over="ignore", invalid="ignore")
    def scores(self) -> Floats:
        """Each episode's score, less what the groups' effects would absorb of it."""
        scores, effects, groups = self.evaluation.scores(), self.estimate.groups, self.design.groups
        if not np.isfinite(scores.sum()):
            raise out_of_range("score residuals, or the robust variance that robust=False leaves out,")
        if effects is None or groups is None:
            return scores
        residuals, weights = self.evaluation.row_curvature().gradient, self.design.episodes.follow_up.weights
        residuals = residuals if weights is None else residuals / np.where(weights > 0, weights, 1)
        return scores - residuals[:, None] * effects.response[groups.codes]

    @cached_property
    def covariance(self) -> Floats:
        """Of all the coefficients: robust where the model has clusters, else `estimate.covariance`."""
        if self.model.clusters is None:
            return self.estimate.covariance
        influence = self.cluster_sums(self.scores()) @ self.estimate.covariance
        return influence.T @ influence

    @cached_property
    def uncentring(self) -> Floats | None:
        """The map to the coefficients of uncentred columns, which moves only the intercepts."""
        model = self.model
        if not any(model.intercepts.tolist()):
            return None
        matrix = np.eye(len(model.names))
        means = np.zeros(len(matrix))
        for term, centre in enumerate(model.centres):
            if isinstance(centre, Fixed):
                means[self.run_of(term)] = centre.values[0]
        matrix[: len(model.intercepts)] -= model.intercepts[:, None] * means
        return matrix

    def as_reported(self, covariance: Floats | None = None) -> tuple[Floats, Floats]:
        """All the coefficients of uncentred columns and a covariance of them, with NaN for aliased ones."""
        coef, covariance = self.estimate.coef, self.covariance if covariance is None else covariance
        if self.uncentring is not None:
            coef, covariance = self.uncentring @ coef, self.uncentring @ covariance @ self.uncentring.T
        aliased = self.estimate.aliased
        if not any_true(aliased):
            return coef, covariance
        return np.where(aliased, np.nan, coef), np.where(aliased | aliased[:, None], np.nan, covariance)

    @cached_property
    def is_penalised(self) -> bool:
        return self.estimate.shrinkage is not None

    @cached_property
    def counts_df_by_term(self) -> bool:
        """Whether the penalties are survival's, which counts degrees of freedom a term at a time."""
        if not self.is_penalised:
            return False
        groups = self.design.groups
        return any(one.rule != "reml" for one in self.design.penalties()) or (
            groups is not None and groups.rule != "laplace"
        )

    @cached_property
    def term_df(self) -> list[float]:
        """The effective degrees of freedom of each term."""
        estimate, found = self.estimate, []
        for j in range(len(self.design.terms)):
            run = self.run_of(j)
            if estimate.groups is not None and j == self.design.grouped_term:
                found.append(estimate.groups.df)
            elif (
                self.counts_df_by_term
                and estimate.shrinkage is not None
                and not self.design.columns[j].rank_one
            ):
                found.append(term_df(estimate.covariance, estimate.shrinkage, run))
            else:
                found.append(sum(estimate.edf[run].tolist(), 0.0))
        return found

    @cached_property
    def outer_df(self) -> tuple[float, float]:
        """The effective degrees of freedom of the coefficients before the design's, and of those after."""
        estimate, own, shrinkage = self.estimate, self.model.columns, self.estimate.shrinkage
        runs = slice(0, own.start), slice(own.stop, len(estimate.coef))
        if shrinkage is None or not (self.model.intercept_is_a_term and self.counts_df_by_term):
            return sum(estimate.edf[runs[0]].tolist(), 0.0), sum(estimate.edf[runs[1]].tolist(), 0.0)
        move = np.eye(len(shrinkage)) if self.uncentring is None else self.uncentring
        covariance, shrinkage = (move @ matrix @ move.T for matrix in (estimate.covariance, shrinkage))
        return term_df(covariance, shrinkage, runs[0]), term_df(covariance, shrinkage, runs[1])

    @cached_property
    def df(self) -> float:
        if not self.is_penalised:
            return round(self.model.profiled_df + sum(self.estimate.edf.tolist()))
        return self.model.profiled_df + sum(self.outer_df) + sum(self.term_df)

    @property
    def aic(self) -> float:
        return 2 * self.df - 2 * self.estimate.loglik

    def keeping(self, positions: Sequence[int], tolerance: float = FULL_TOLERANCE) -> Fitted:
        """The fit of some of the terms, on the same rows."""
        if len(positions) == len(self.design.terms):
            return self
        return estimate(
            self.model.with_design(self.design.keeping(positions)), self.recipe, tolerance=tolerance
        )

    @cached_property
    def null(self) -> Fitted:
        """The fit with the baseline alone, close enough for its log-likelihood and coefficients."""
        return self.keeping([], tolerance=1e-10)

    @property
    def loglik_null(self) -> float:
        return self.estimate.start_loglik if self.model.profiled else self.null.estimate.loglik

    @property
    def infinite(self) -> Bools:
        """The reported coefficients that may be infinite; not an intercept that centring dragged along."""
        infinite, covariance = self.estimate.infinite, self.estimate.covariance
        if self.uncentring is None:
            return infinite
        variances = ((self.uncentring @ covariance) * self.uncentring).sum(axis=1)
        return infinite & ~(variances < 1e-3 * covariance.diagonal())

    def problems(self) -> list[str]:
        """What a user must know before trusting the estimates."""
        estimate, found = self.estimate, list[str]()
        if estimate.converged and not any_true(estimate.aliased | estimate.infinite):
            return found
        names = np.array(self.model.names, dtype=object)
        if estimate.aliased.any():
            found.append(
                f"Aliased, and so NaN: {listing(names[estimate.aliased].tolist(), 20)}. "
                "Each is constant, or a combination of the strata and earlier columns. "
                "Drop it, or a term that it depends on."
            )
        if estimate.infinite.any():
            found.append(
                f"May be infinite: {listing(names[self.infinite].tolist(), 20)}. "
                "The likelihood keeps rising along it, as when a group has no events. "
                "Its Wald test and interval mean nothing; merge levels, or use drop1() or ridge()."
            )
        if not estimate.converged:
            doubtful = names[estimate.infinite if estimate.infinite.any() else ~estimate.aliased]
            found.append(
                f"The fit did not converge in {estimate.iterations} iterations, so do not trust "
                f"{listing(doubtful.tolist(), 20)}. Simplify the model, or rescale extreme covariates."
            )
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        # The engine's arrays are rebuilt on demand, and a user's lambdas need cloudpickle.
        return _restore, (cloudpickle.dumps((self.model, self.estimate, self.recipe)),)


def _restore(state: bytes) -> Fitted:
    return Fitted(*cloudpickle.loads(state))


def estimate(
    model: Model, recipe: Recipe, near: Floats | None = None, tolerance: float = FULL_TOLERANCE
) -> Fitted:
    """Fit a model as it stands, without warnings, from the coefficients `near` if they are good."""
    while True:
        problem = model.problem()
        problem.near, problem.tolerance = near, tolerance
        found, evaluation = solve(problem)
        if (finer := model.refined(found)) is None:
            break
        model, near = finer, found.coef if found.converged and not found.infinite.any() else None
    fitted = Fitted(model, found, recipe)
    fitted.likelihood, fitted.evaluation = problem.likelihood, evaluation
    return fitted


def choose_candidates(model: Model, recipe: Recipe) -> Fitted:
    """Give each term that offers candidates its best by AIC, in turn, until none changes."""
    options = {part: found for part in parts_of(model.design.terms) if (found := part.candidates())}
    if not options:
        return estimate(model, recipe)
    fits: dict[tuple[int, ...], Fitted] = {}

    def fit_of(choice: tuple[int, ...]) -> Fitted:
        if choice not in fits:
            design = model.design
            for (part, candidates), number in zip(options.items(), choice, strict=True):
                design = design.substituting(part, candidates[number])
            fits[choice] = estimate(model.with_design(design), recipe)
        return fits[choice]

    best: tuple[int, ...] = (0,) * len(options)
    before = None
    while best != before:
        before = best
        for j, candidates in enumerate(options.values()):
            tried = ((*best[:j], number, *best[j + 1 :]) for number in range(len(candidates)))
            best = min(tried, key=lambda choice: fit_of(choice).aic)
    return fit_of(best)


def fit(recipe: Recipe, request: Request, quietly: bool = False) -> Fitted:
    """Read the request, fit its model and, unless `quietly`, warn of any problem with the estimates."""
    try:
        model = recipe(request)
    finally:
        request.scope.close()
    fitted = choose_candidates(model, recipe)
    fitted.covariance  # noqa: B018 - a robust variance that cannot be had is an error now, not later
    for problem in () if quietly else fitted.problems():
        warn(problem)
    return fitted
