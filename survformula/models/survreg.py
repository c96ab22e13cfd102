"""Parametric regression for a time, or for its log: the accelerated failure time model."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from survformula.arrays import Floats, Ints, all_true, any_true
from survformula.caching import cached_property
from survformula.design.design import Design
from survformula.design.reading import open_data, read_design, survival_response
from survformula.engine.blocks import Block
from survformula.engine.distributions import Errors, Extreme, Gaussian, Logistic, Student
from survformula.engine.likelihood import Evaluation
from survformula.engine.linalg import weighted
from survformula.engine.location_scale import EXACT, LEFT, RIGHT, LocationScaleLikelihood, Observed
from survformula.engine.solve import Estimate
from survformula.errors import ArgumentError, DataError, choose
from survformula.formula.request import Request
from survformula.models.baselines import Baseline
from survformula.models.model import Model, check_robust, require_one_event_type

MAX_SCALES = 2000
_MOST_REFITS = 50


class Distribution(NamedTuple):
    """`logged` if the errors are those of the log of the time; `scale` if the distribution fixes it."""

    title: str
    errors: Errors
    logged: bool
    scale: float | None = None


DISTRIBUTIONS = {
    "weibull": Distribution("Weibull", Extreme(), True),
    "exponential": Distribution("Exponential", Extreme(), True, 1.0),
    "rayleigh": Distribution("Rayleigh", Extreme(), True, 0.5),
    "lognormal": Distribution("Log Normal", Gaussian(), True),
    "loggaussian": Distribution("Log Normal", Gaussian(), True),
    "loglogistic": Distribution("Log logistic", Logistic(), True),
    "extreme": Distribution("Extreme value", Extreme(), False),
    "gaussian": Distribution("Gaussian", Gaussian(), False),
    "logistic": Distribution("Logistic", Logistic(), False),
    "t": Distribution("Student-t (4 df)", Student(), False),
}


class _Allowance(NamedTuple):
    """The degrees of freedom that random effects took in the last fit, and that fit's log scales."""

    df: float
    log_scales: Floats
    refits: int


@dataclass(frozen=True, eq=False)
class SurvregModel(Model):
    """The coefficients are the intercept, the design's, and then each stratum's log(scale) unless fixed."""

    distribution: Distribution
    allowance: _Allowance | None = None

    name = "survreg"
    shows_ratios = False
    risk_sign = -1
    ratio_of = "time"
    intercept_is_a_term = True

    @property
    def kind(self) -> tuple[Any, ...]:
        return self.name, type(self.distribution.errors).__name__, self.distribution.logged

    @property
    def has_intercept(self) -> bool:
        """As in R, the null model has one even if the formula does not."""
        return self.design.formula.intercept or not self.design.terms

    @cached_property
    def baseline_names(self) -> list[str]:
        return ["(Intercept)"] * self.has_intercept

    @property
    def intercepts(self) -> Floats:
        return np.ones(int(self.has_intercept))

    @cached_property
    def centres(self) -> list[Block | None]:
        return [block.centre() if self.has_intercept else None for block in self.design.blocks]

    @cached_property
    def names(self) -> list[str]:
        strata = self.design.sample.strata
        scales = ["Log(scale)"] if strata is None else [f"Log(scale[{level}])" for level in strata.levels]
        return [*self.baseline_names, *self.design.names, *(() if self.distribution.scale else scales)]

    @property
    def reported(self) -> slice:
        return slice(0, self.columns.stop)

    def scales(self, estimate: Estimate) -> Floats:
        """One for each stratum."""
        fixed = self.distribution.scale
        return np.array([fixed]) if fixed else np.exp(estimate.coef[self.columns.stop :])

    def transformed(self, times: Floats) -> Floats:
        """Times on the scale of the linear predictor."""
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(times, 0)) if self.distribution.logged else times

    @cached_property
    def observed(self) -> Observed:
        response = self.design.sample.response
        if response.lower is not None and response.upper is not None:
            return Observed.between(self.transformed(response.lower), self.transformed(response.upper))
        y = self.transformed(response.stop)
        return Observed(np.where(response.event > 0, np.int8(EXACT), np.int8(RIGHT)), y, y)

    def likelihood(self) -> LocationScaleLikelihood:
        observed, rows, distribution = self.observed, self.design.episodes.follow_up, self.distribution
        # The density of a time is that of its log, divided by the time.
        jacobian = -weighted(observed.y, rows.weights)[observed.kind == EXACT].sum()
        likelihood = LocationScaleLikelihood(
            distribution.errors,
            self.predictor(observed.kind.argsort(kind="stable")),
            observed,
            rows.weights,
            rows.strata,
            intercept=self.has_intercept,
            scale=distribution.scale,
            constant=jacobian if distribution.logged else 0,
        )
        if self.allowance is not None:
            sizes = likelihood.by_stratum(np.ones((1, self.n)))[0]
            likelihood.tilt = self.allowance.df * sizes / sizes.sum()
            likelihood.pivot = self.allowance.log_scales
        return likelihood

    def refined(self, estimate: Estimate) -> Self | None:
        """Integrating out random effects adds their df times log(scale), as dividing by n - df would.

        Without it, the effects of small groups would absorb the errors and the scale would collapse.
        """
        if estimate.groups is None or self.distribution.scale or not estimate.converged:
            return None
        last, log_scales = self.allowance, estimate.coef[self.columns.stop :]
        if last and (np.abs(log_scales - last.log_scales).max() < 1e-4 or last.refits == _MOST_REFITS):
            return None
        return replace(
            self, allowance=_Allowance(estimate.groups.df, log_scales, last.refits + 1 if last else 1)
        )

    def with_design(self, design: Design) -> Self:
        return replace(self, design=design, allowance=None)

    def baseline(self, estimate: Estimate, evaluation: Evaluation) -> Baseline:
        raise ArgumentError(
            "The terms of survreg() rescale time, so the model has no baseline hazard. "
            'Use fit.survival(newdata, times) or fit.predict(type="quantile").'
        )

    @cached_property
    def clusters(self) -> Ints | None:
        sample = self.design.sample
        if not (sample.cluster is not None if self.robust is None else self.robust):
            return None
        return np.arange(sample.n) if sample.cluster is None else sample.cluster


def _distribution(dist: str, scale: float) -> Distribution:
    begun = [name for name in DISTRIBUTIONS if isinstance(dist, str) and name.startswith(dist)]
    distribution = DISTRIBUTIONS[choose("dist", begun[0] if len(begun) == 1 else dist, list(DISTRIBUTIONS))]
    if not (isinstance(scale, Real) and 0 <= scale < np.inf):
        raise ArgumentError(f"scale={scale!r} is not a scale. Give a positive number, or 0 to estimate it.")
    if scale and distribution.scale not in (None, scale):
        raise ArgumentError(
            f'dist="{dist}" fixes the scale at {distribution.scale:g}. Drop scale=, or use "weibull".'
        )
    return distribution._replace(scale=float(scale)) if scale else distribution


def _check_times(model: SurvregModel) -> None:
    sample, node, observed = model.design.sample, model.design.formula.response, model.observed
    assert node is not None
    sample.require_events()
    lower = sample.response.lower
    if model.distribution.logged:
        bad = ~np.isfinite(observed.y) | (False if lower is None else (lower < 0) & (lower > -np.inf))
        if any_true(bad):
            raise node.error(
                f"The {model.distribution.title} distribution needs positive times, but {bad.sum():,} of the "
                f"rows have one that is 0 or negative (first: row {sample.index[bad.argmax()]}).",
                'Drop those rows, or give an event at 0 as left-censored, or use dist="gaussian".',
                DataError,
            )
    if all_true(observed.kind == LEFT):
        raise node.error(
            "Every row is left-censored, so no time is bounded below.", "Check the status.", DataError
        )


def _check_terms(model: SurvregModel) -> None:
    design, strata = model.design, model.design.sample.strata
    if strata is not None and (model.distribution.scale or len(strata.levels) > MAX_SCALES):
        problem = "the scale is fixed" if model.distribution.scale else f"the limit is {MAX_SCALES:,} scales"
        raise design.formula.strata[0].error(
            f"In survreg(), strata() gives each stratum a scale of its own, but {problem}.",
            "Use the variable as an ordinary term, or in cluster().",
        )
    if (
        design.grouped_term is not None
        and design.groups is not None
        and design.groups.distribution == "gamma"
    ):
        raise design.terms[design.grouped_term].node.error(
            "A gamma frailty multiplies a hazard, but the terms of survreg() rescale time.",
            'Use distribution = "gaussian" for a random intercept, or cluster().',
        )


def survreg_model(
    request: Request, dist: str = "weibull", scale: float = 0, robust: bool | None = None
) -> SurvregModel:
    distribution, data = _distribution(dist, scale), open_data(request)
    response, formula = survival_response(request, data), request.parsed
    require_one_event_type(request, response, "survreg", intervals=True)
    if response.start is not None and formula.response is not None:
        raise formula.response.error(
            "survreg() cannot use start-stop rows: it models each subject's whole time, from 0.",
            'For late entry, gcm(..., baseline="log(tend)") fits the Weibull model. '
            'For interval censoring, add type = "interval2".',
            DataError,
        )
    design = read_design(request, data, response, timed=False, timefix=False, intercept=formula.intercept)
    model = SurvregModel(design, check_robust(request, robust), distribution)
    _check_times(model)
    _check_terms(model)
    return model
