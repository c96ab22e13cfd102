"""Fits of one request under different forms of its predictors, all on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from survformula.analysis.effect_forms import CUBIC, Form, Spline, equal_event_splines
from survformula.analysis.inference import Test
from survformula.arrays import Floats
from survformula.design.design import Design
from survformula.design.model_terms import ModelTerm, parts_of
from survformula.design.reading import open_data, survival_response
from survformula.errors import ArgumentError, choose
from survformula.formula.algebra import update_formula
from survformula.formula.request import Request
from survformula.formula.values import Matrix
from survformula.models.cox import cox_model
from survformula.models.curve_model import CurveModel
from survformula.models.fitted import Fitted, Recipe, estimate, fit
from survformula.models.gcm import ROUGH, GeneralizedCox, gcm_model
from survformula.models.model import Model, require_one_event_type
from survformula.terms.covariate import Covariate

LIKELIHOODS = ("full", "partial")
# A stratum with fewer distinct event times cannot carry a spline baseline of seven coefficients.
FEWEST_TIMES_FOR_FULL = 20
_GRID_ROWS, _GRID_TIMES = 300, 12


@dataclass(frozen=True, eq=False)
class OpenPredictor:
    """A variable whose form is open, with the splines in it that the data can carry."""

    label: str
    splines: list[Spline]


@dataclass(frozen=True, eq=False)
class Search:
    """The models to choose among.

    Attributes
    ----------
    written
        Every term as the user wrote it, ``strata()`` and ``offset()`` last.
    shared
        Those that every model has: the strata and offsets.
    baseline
        Of the full likelihood; None under the partial one.
    """

    request: Request
    used: Request
    recipe: Recipe
    baseline: str | None
    predictors: list[OpenPredictor]
    time_splines: list[Spline]
    written: list[str]
    shared: list[str]

    def _formula(self, terms: Sequence[str]) -> str:
        response = self.request.parsed.response
        assert response is not None
        return update_formula(f"{response.label} ~ {' + '.join(f'({term})' for term in terms)}", ". ~ .")

    def joint_formula(self, forms: Sequence[Form]) -> str:
        chosen = {f"({form.variable})": form.term for form in forms}
        formula = self._formula([chosen.get(term, term) for term in self.written])
        # A subtracted column still decides which rows are complete.
        return " - ".join([formula, *(node.label for node in self.request.parsed.removed)])

    def _rough(self, request: Request, before: Fitted | None = None) -> Fitted:
        """A fit whose log-likelihood is good enough for a test."""
        model = (
            self.recipe(request)
            if self.baseline is None
            else gcm_model(request, self.baseline, accuracy=ROUGH)
        )
        if any(part.candidates() for part in parts_of(model.design.terms)):
            return fit(self.recipe, request, quietly=True)
        if before is not None and before.is_penalised:  # its smoothing needs a converged fit
            return estimate(model, self.recipe)
        if before and isinstance(model, GeneralizedCox) and isinstance(before.model, GeneralizedCox):
            model = model.refined_like(before.model)
        near = None if before is None else _carried_over(before, model)
        return estimate(model, self.recipe, near, ROUGH.tolerance)

    def alone(self, form: Form) -> Fitted:
        return self._rough(replace(self.used, formula=self._formula([form.term, *self.shared])))

    def together(self, forms: Sequence[Form], before: Fitted | None = None) -> Fitted:
        """The fit that the formula gives; or a rough one from `before`, which differs in one term."""
        request = replace(self.request, formula=self.joint_formula(forms))
        return fit(self.recipe, request, quietly=True) if before is None else self._rough(request, before)


def nested_test(larger: Fitted, smaller: Fitted) -> Test:
    statistic = 2 * (larger.estimate.loglik - smaller.estimate.loglik)
    return Test.of(max(statistic, 0), larger.df - smaller.df)


def _predictor(term: ModelTerm, design: Design) -> OpenPredictor | None:
    """None unless the term is one column or factor, and in no interaction."""
    part = term.parts[0]
    if not isinstance(part, Covariate) or any(
        len(t.parts) > 1 and part.label in t.labels for t in design.terms
    ):
        return None
    value = design.data.evaluator.covariate(part.node)
    if isinstance(value, Matrix) and value.values.shape[1] > 1:
        return None
    if part.levels is not None:
        return OpenPredictor(part.label, [])
    sample = design.sample
    at_events = design.data.evaluator.numeric(part.node)[sample.rows][sample.response.event > 0]
    has_room = len(np.unique(at_events)) > CUBIC + 1
    return OpenPredictor(part.label, equal_event_splines(at_events) if has_room else [])


def _fewest_event_times(design: Design) -> int:
    rows = design.episodes.follow_up
    times, codes = np.unique(rows.stop[rows.event], return_inverse=True)
    cells = np.unique(rows.stratum_codes[rows.event] * len(times) + codes)
    return int(np.bincount(cells // len(times), minlength=rows.stratum_codes.max() + 1).min())


def _recipe(likelihood: str, time_splines: Sequence[Spline]) -> tuple[Recipe, str | None]:
    """How every model is fitted, and the baseline of the full likelihood."""
    if choose("likelihood", likelihood, LIKELIHOODS) == "partial":
        return partial(cox_model, ties=None, robust=None, tt=None), None
    # With all their knots the baseline spans every b(t), so no fit depends on where its x is 0.
    knots = tuple(sorted({knot for spline in time_splines for knot in spline.knots}))
    baseline = Spline(CUBIC, knots).of("tend")
    return partial(gcm_model, baseline=baseline, robust=None, tt=None), baseline


def open_search(request: Request, likelihood: str | None) -> Search:
    """Read the formula once, for its complete rows and its predictors' values."""
    try:
        require_one_event_type(request, survival_response(request, open_data(request)), "select_effects")
        model = cox_model(request)
    finally:
        request.scope.close()
    if model.clusters is not None:
        raise ArgumentError(
            "Likelihood-ratio tests take the rows as independent, so select_effects() cannot use cluster() "
            "or subjects with several events. Select on first events, and add the clusters to the final fit."
        )
    design, formula = model.design, request.parsed
    predictors = [found for term in design.terms if (found := _predictor(term, design))]
    if not predictors:
        raise ArgumentError(
            f"{formula.text} has no predictor whose form is open. Name variables plainly, as in age + sex."
        )
    if likelihood is None:
        likelihood = "full" if _fewest_event_times(design) >= FEWEST_TIMES_FOR_FULL else "partial"
    response = design.sample.response
    splines = equal_event_splines(response.stop[response.event > 0])
    recipe, baseline = _recipe(likelihood, splines)
    is_used = np.zeros(request.tables[0].n, dtype=bool)
    is_used[design.sample.rows] = True
    offsets = [f"offset({node.label})" for node in formula.offsets]
    written = [":".join(f"({node.label})" for node in term) for term in formula.terms]
    shared = [*(node.label for node in formula.strata), *offsets]
    used = replace(request, subset=is_used)
    return Search(request, used, recipe, baseline, predictors, splines, written + offsets, shared)


def _carried_over(before: Fitted, model: Model) -> Floats:
    """Coefficients that give nearly the log-hazard of `before`, whose terms are the model's but for one."""
    old, new, coef = before.design, model.design, np.zeros(len(model.names))
    coef[: model.columns.start] = before.estimate.coef[: model.columns.start]
    follow_up = new.episodes.follow_up
    rows = np.unique(np.linspace(0, follow_up.n - 1, _GRID_ROWS).astype(np.intp))
    times = np.quantile(follow_up.stop[follow_up.event], np.linspace(0, 1, _GRID_TIMES))

    def grid(of: Model, j: int) -> Floats:
        block, centre = of.design.blocks[j], of.centres[j]
        return (block if centre is None else block.minus(centre)).grid(rows, times)

    for j, (was, run) in enumerate(zip(old.terms, new.slices, strict=True)):
        kept = before.coef[old.slices[j]]
        if was.label != new.terms[j].label:
            # The differences between rows go to the term, and what all share goes to the baseline.
            target, columns = grid(before.model, j) @ kept, grid(model, j)
            differences = (columns - columns.mean(axis=0)).reshape(target.size, -1)
            kept = np.linalg.lstsq(differences, (target - target.mean(axis=0)).ravel())[0]
            if isinstance(model, CurveModel):
                strata = np.arange(follow_up.stratum_codes.max() + 1)
                curve = model.curve(strata.repeat(len(times)), np.tile(times, len(strata)))
                shared = np.tile((target - columns @ kept).mean(axis=0), len(strata))
                coef[: model.columns.start] += np.linalg.lstsq(curve, shared)[0]
        coef[model.columns][run] = kept
    return coef
