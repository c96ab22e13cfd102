"""A fit's scores on its own rows and on others, and their bootstrap.

Efron's bootstrap of optimism repeats the whole analysis on each resample. The amount by which that
model scores better on its resample than on the original rows estimates how much the original model
flatters itself.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from survformula.analysis.concordance import fit_concordance
from survformula.analysis.forecasts import forecast
from survformula.analysis.outcomes import Cohort, fitted_cohort
from survformula.arrays import Floats, Ints
from survformula.design.design import build_columns
from survformula.engine.held import best_slope
from survformula.errors import DataError, SurvFormulaError, SurvFormulaWarning
from survformula.formula.request import Request
from survformula.formula.resampling import Population
from survformula.formula.table import Table
from survformula.models.fitted import Fitted, Recipe, fit
from survformula.terms.base import Rows

# A fit's survival for the rows of some tables (None: its own), as (rows, times).
Survival = Callable[[Fitted, list[Table] | None, Floats], Floats]


def with_options(recipe: Recipe, **options: object) -> Recipe:
    """The recipe with those of the options that its fitter has."""
    known = cast(partial, recipe).keywords
    return partial(recipe, **{name: value for name, value in options.items() if name in known})


@dataclass(frozen=True, eq=False)
class Testbed:
    """Complete rows to score fits on, and `null`, the model without terms that was fitted to just them."""

    request: Request
    null: Fitted
    id: Ints | None = None

    @classmethod
    def read(cls, fitted: Fitted, request: Request) -> "Testbed":
        formula = fitted.design.formula
        assert formula.response is not None
        terms = [
            "1",
            *(node.label for node in formula.strata),
            *(f"offset({n.label})" for n in formula.offsets),
        ]
        text = f"{formula.response.label} ~ {' + '.join(terms)}{'' if formula.intercept else ' - 1'}"
        recipe = with_options(fitted.recipe, tt=None, robust=False)
        return cls(request, fit(recipe, replace(request, formula=text), quietly=True))

    @cached_property
    def _cohort(self) -> Cohort:
        return fitted_cohort(self.null, self.id)

    def cohort(self, fitted: Fitted) -> Cohort:
        """The rows as the fit reads them."""
        rows = fitted.model.rows(self.request.tables, with_strata=False)
        if rows.n < len(rows.index):
            raise DataError("The terms that were learned from the resample leave some original rows missing.")
        return replace(self._cohort, rows=rows)

    def rows(self, fitted: Fitted) -> Rows:
        """The null model's episodes, as the fit reads them."""
        design = self.null.design
        owner = design.episodes.owner
        data = fitted.design.data.replaced(self.request.tables)
        return Rows(data, slice(None) if owner is None else owner, design.fitting.rows.at)


def _loglik(fitted: Fitted, null: Fitted, rows: Rows) -> float:
    """Of the regression on the fit's linear predictor, with a baseline fitted to the rows of `null`.

    A free slope keeps one wild prediction from taking R2 to minus infinity; a negative one explains nothing.
    """
    columns = [
        # The baseline would otherwise have to undo b(t) times the mean of x.
        replace(one, block=one.block.minus(one.block.centre())) if one.block.varies else one
        for one in build_columns(fitted.design.terms, rows)
    ]
    model = null.model.with_design(replace(null.design, terms=fitted.design.terms, columns=columns))
    slope, loglik = best_slope(model.likelihood(), model.columns, fitted.coef, model.baseline_penalties)
    return loglik if slope > 0 else null.estimate.loglik


def _nagelkerke(loglik: float, null_loglik: float, n: int) -> float:
    with np.errstate(all="ignore"):
        return float(np.expm1(2 * (null_loglik - loglik) / n) / np.expm1(2 * null_loglik / n))


@dataclass(frozen=True, eq=False)
class Scorer:
    """Gives C and R2, then the AUC at each of the `times`, then the Brier score at each."""

    times: Floats
    survival: Survival

    def _at_times(self, fitted: Fitted, cohort: Cohort, tables: list[Table] | None) -> list[float]:
        found = forecast(cohort, partial(self.survival, fitted, tables), self.times)
        return [*found.auc(), *found.brier()]

    def own(self, fitted: Fitted, id: Ints | None = None, loglik: float | None = None) -> Floats:
        concordance = fit_concordance(fitted, with_se=False).concordance
        r2 = _nagelkerke(
            fitted.estimate.loglik if loglik is None else loglik, fitted.loglik_null, fitted.model.n
        )
        at_times = self._at_times(fitted, fitted_cohort(fitted, id), None) if len(self.times) else []
        return np.array([concordance, r2, *at_times])

    def on(self, fitted: Fitted, test: Testbed) -> Floats:
        cohort, null = test.cohort(fitted), test.null
        concordance = fit_concordance(fitted, cohort, ymax=null.model.last_time, with_se=False).concordance
        r2 = _nagelkerke(_loglik(fitted, null, test.rows(fitted)), null.estimate.loglik, null.model.n)
        at_times = self._at_times(fitted, cohort, test.request.tables) if len(self.times) else []
        return np.array([concordance, r2, *at_times])


def optimism_replicate(
    refit: Callable[[Request], Fitted], scorer: Scorer, original: Testbed, resample: Request
) -> Floats:
    """The scores of the resample's own model: on the resample, and on the original rows."""
    fitted = refit(resample)
    if not fitted.estimate.converged:
        raise DataError("The fit did not converge.")
    design, loglik = fitted.design, None
    # Only for these fits does the regression on their own predictor differ from the fit itself.
    if design.groups is None and (
        fitted.is_penalised or (design.varies_in_time and not fitted.model.profiled)
    ):
        loglik = _loglik(fitted, fitted.null, design.fitting.rows)
    training = scorer.own(fitted, loglik=loglik)
    # Arrays that the formula took from the caller were resampled too.
    design.data.evaluator.scope = original.request.scope
    return np.array([training, scorer.on(fitted, original)])


def fixed_replicate(fitted: Fitted, scorer: Scorer, resample: Request) -> Floats:
    """The scores of a fixed model on resampled new data."""
    return scorer.on(fitted, Testbed.read(fitted, resample))[None]


def _attempt(
    replicate: Callable[[Request], Floats], population: Population, seed: np.random.SeedSequence
) -> Floats | str:
    """A replicate's scores, or why there are none."""
    with warnings.catch_warnings(action="ignore", category=SurvFormulaWarning):
        try:
            scores = replicate(population.draw(np.random.default_rng(seed)))
        except SurvFormulaError as error:
            return str(error).partition("\n")[0]
    return (
        scores if np.isfinite(scores).all() else "A score is undefined, as when no event comes early enough."
    )


def bootstrap(
    replicate: Callable[[Request], Floats],
    population: Population,
    count: int,
    seed: int | None,
    n_jobs: int | None,
    progress: bool,
) -> list[Floats | str]:
    """Each replicate has its own stream of random numbers, so it does not matter who runs it."""
    from joblib import Parallel, delayed
    from tqdm import tqdm

    tasks = (
        delayed(_attempt)(replicate, population, one) for one in np.random.SeedSequence(seed).spawn(count)
    )
    # Threads share the filters of warnings, and may restore them out of turn.
    with warnings.catch_warnings(action="ignore", category=SurvFormulaWarning):
        results = Parallel(n_jobs, return_as="generator")(tasks)
        return list(tqdm(results, "bootstrap", count, leave=False, delay=3, disable=not progress))
