"""Bootstrap validation of a fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survformula.analysis.cross_validation import check_jobs
from survformula.analysis.inference import normal_multiplier
from survformula.analysis.outcomes import require_event_times, with_ids
from survformula.analysis.populations import fitted_population, new_population
from survformula.analysis.selection import Selection
from survformula.analysis.validation import (
    Scorer,
    Testbed,
    bootstrap,
    fixed_replicate,
    optimism_replicate,
    with_options,
)
from survformula.api.calls import variable_name
from survformula.api.concordance import scoring_request
from survformula.api.estimates import fitted_of
from survformula.api.r_arguments import explaining
from survformula.api.selection import SelectedEffects
from survformula.arrays import Floats
from survformula.bases.checks import whole_number
from survformula.errors import ArgumentError, DataError, warn
from survformula.formula.labels import number_label
from survformula.formula.request import Request
from survformula.formula.resampling import Population
from survformula.formula.table import Table
from survformula.models import fitted as fitting
from survformula.models.fitted import Fitted
from survformula.report.document import Document, Printable
from survformula.report.scores import validation_document
from survformula.terms.axes import axis_values

MAX_REPLICATES = 100_000


class Validation(Printable):
    """The result of `validate`.

    Attributes
    ----------
    table : DataFrame
        A row a score: ``apparent optimism corrected lower upper``, or on new data ``estimate lower upper``.
    replicates : DataFrame
        A row a replicate that succeeded. The columns are the scores; without new data they stand under
        ``training`` (on the resample) and ``test`` (on the original rows).
    failures : Series
        The reason for each replicate that failed.
    """

    def __init__(
        self,
        scores: pd.Series,
        results: Sequence[Floats | str],
        level: float,
        call: Mapping[str, str],
        what: str,
    ) -> None:
        self._level, self._call, self._what = level, call, what
        reasons = {number: one for number, one in enumerate(results) if isinstance(one, str)}
        self.failures = pd.Series(reasons, dtype=object, name="reason")
        numbers = [number for number in range(len(results)) if number not in reasons]
        if not numbers:
            raise DataError(f"Every replicate failed. The first: {results[0]}")
        draws, tails = np.array([results[number] for number in numbers]), [(1 - level) / 2, (1 + level) / 2]
        if draws.shape[1] == 1:
            self.replicates = pd.DataFrame(draws[:, 0], numbers, scores.index)
            lower, upper = np.quantile(draws[:, 0], tails, axis=0)
            columns = {"estimate": scores}
        else:
            names = pd.MultiIndex.from_product([["training", "test"], scores.index])
            self.replicates = pd.DataFrame(draws.reshape(len(draws), -1), numbers, names)
            optimism = draws[:, 0] - draws[:, 1]
            upper, lower = scores.to_numpy() - np.quantile(optimism, tails, axis=0)
            mean = optimism.mean(axis=0)
            columns = {"apparent": scores, "optimism": mean, "corrected": scores - mean}
        self.table = pd.DataFrame({**columns, "lower": lower, "upper": upper})

    def _document(self) -> Document:
        reasons = self.failures.value_counts().to_dict()
        return validation_document(
            self._call, self._what, len(self.replicates), reasons, self.table, self._level
        )


def survival_of(kind: type, fitted: Fitted, tables: list[Table] | None, times: Floats) -> Floats:
    """The survival that a result of this kind predicts."""
    if not hasattr(kind, "survival"):
        raise ArgumentError(
            f"A {fitted.model.name}() fit predicts no survival, so it has no risks by a time."
        )
    return np.asarray(kind(fitted, {}).survival(tables, times))


def _reselected(repeat: Callable[[Request], Selection], request: Request) -> Fitted:
    return repeat(request).fitted


def _check_settings(seed: Any, n_jobs: Any, level: float) -> None:
    normal_multiplier(level)
    if seed is not None and not (isinstance(seed, Integral) and int(seed) >= 0):
        raise ArgumentError(f"seed={seed!r} is not a seed. Give a whole number, 0 or more.")
    check_jobs(n_jobs)


class _Plan(NamedTuple):
    """Who is resampled, what each resample gives, the fit's own scores, and the method in words."""

    population: Population
    replicate: Callable[[Request], Floats]
    scores: Floats
    method: str


def _refitting(fitted: Fitted, scorer: Scorer, id: Any, selected: SelectedEffects | None) -> _Plan:
    population = fitted_population(fitted, id)
    refit: Callable[[Request], Fitted]
    if selected is None:
        refit = partial(fitting.fit, with_options(fitted.recipe, robust=False), quietly=True)
    else:
        refit = partial(_reselected, selected._repeat)
        asked = replace(population.request, formula=selected._selection.request.formula)
        population = replace(population, request=asked)
    original = Testbed(population.request, fitted.null, population.id)
    replicate = partial(optimism_replicate, refit, scorer, original)
    method = "the model refitted" if selected is None else "the selection repeated"
    return _Plan(population, replicate, scorer.own(fitted, population.id), method)


def _holding(fitted: Fitted, scorer: Scorer, request: Request) -> _Plan:
    population, replicate = (
        new_population(fitted, with_ids(fitted, request)),
        partial(fixed_replicate, fitted, scorer),
    )
    return _Plan(population, replicate, replicate(population.request)[0], "the fit held fixed")


@explaining
def validate(
    fit: Any,
    B: int = 1000,
    times: Any = None,
    newdata: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    *,
    level: float = 0.95,
    id: Any = None,
    weights: Any = None,
    progress: bool = True,
) -> Validation:
    """Bootstrap a fit's C and Nagelkerke's R2, and its AUC and Brier score at ``times``.

    Without ``newdata``, the model is fitted again to each resample, its knots and other learned values
    too, and the scores are corrected for optimism. With it, the fit is fixed and the new rows are
    resampled. Whole clusters are drawn, or else whole subjects.

    Parameters
    ----------
    fit
        A fit, or the result of `select_effects`, whose selection is then repeated on each resample.
    B
        The number of resamples.
    seed
        Fixes the result, whatever ``n_jobs`` is.
    n_jobs
        joblib's number of workers; -1 is all of them.
    level
        Of the percentile intervals.
    id
        The subjects, as in `coxph`; the default is the fit's.
    weights
        The case weights of ``newdata``.
    progress
        Show a bar on runs of more than a few seconds.
    """
    count, selected = whole_number("B", B, 2, MAX_REPLICATES), isinstance(fit, SelectedEffects)
    _check_settings(seed, n_jobs, level)
    result = fit.fit if selected else fit
    fitted, request = fitted_of(result, "validate"), scoring_request(newdata, weights=weights)
    require_event_times(fitted.design.sample.response)
    times = np.empty(0) if times is None else axis_values(times, "times")
    scorer, call = Scorer(times, partial(survival_of, type(result))), {"fit": variable_name(fit, "fit")}
    if request is None:
        population, replicate, scores, what = _refitting(fitted, scorer, id, fit if selected else None)
    else:
        population, replicate, scores, what = _holding(fitted, scorer, request.with_id(id))
        call["newdata"] = variable_name(newdata, "newdata")
    names = ["C", "R2", *(f"{score}({number_label(time)})" for score in ("AUC", "Brier") for time in times)]
    if not np.isfinite(scores).all():
        raise DataError(
            f"{names[np.isfinite(scores).argmin()]} is undefined: the rows hold no pair to compare."
        )
    results = bootstrap(replicate, population, count, seed, n_jobs, progress)
    units = "rows" if population.count == len(population.units) else "subjects or clusters"
    found = Validation(
        pd.Series(scores, names), results, level, call, f"{population.count} {units}, with {what}"
    )
    if len(found.failures):
        warn(f"{len(found.failures)} of the {count} replicates failed and are left out; .failures says why.")
    return found
