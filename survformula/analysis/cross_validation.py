"""Cross-validation of an elastic-net path, as glmnet scores it."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Bools, Floats, Ints
from survformula.bases.checks import whole_number
from survformula.engine.concordance import concordance
from survformula.engine.linalg import row_chunks
from survformula.engine.net_path import Grid, fit_path, one_blas_thread
from survformula.engine.net_problem import NetProblem, RowLikelihood
from survformula.engine.pair_tallies import tie_tolerance
from survformula.engine.risk_sets import FollowUp
from survformula.errors import ArgumentError, DataError, choose, warn
from survformula.models.coxnet import NetFit, NetModel
from survformula.simulation import random_generator

MEASURES = ("deviance", "C")
DEFAULT_FOLDS = 10
# Up to this many pairs, all the lambdas are compared at once.
_FEW_PAIRS = 40_000


def read_rule(rule: str) -> str:
    return choose("lambda_", rule.replace("_", "."), ("lambda.1se", "lambda.min"))


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The measure's mean and standard error over the folds, at each step of the path."""

    measure: str
    lambdas: Floats
    mean: Floats
    se: Floats
    folds: Ints  # from 1, for each row of the sample

    @property
    def _loss(self) -> Floats:
        return -self.mean if self.measure == "C" else self.mean

    @property
    def best(self) -> int:
        """The first step with the best mean."""
        return int((self._loss <= self._loss.min() + 1e-14).argmax())

    @property
    def within_one_se(self) -> int:
        return int((self._loss <= self._loss[self.best] + self.se[self.best]).argmax())

    def chosen(self, rule: str) -> float:
        return float(self.lambdas[self.best if read_rule(rule) == "lambda.min" else self.within_one_se])

    def at(self, lam: float) -> tuple[float, float]:
        """The mean and its error, interpolated; NaN below the path."""
        mean, se = (float(np.interp(-lam, -self.lambdas, x, right=np.nan)) for x in (self.mean, self.se))
        return mean, se


def _drawn_folds(model: NetModel, nfolds: Any, seed: Any) -> Ints:
    """Subjects are dealt out at random, those with events first, so that the folds share the events."""
    sample = model.design.sample
    subject = np.arange(sample.n) if sample.id is None else sample.id
    weight = np.ones(sample.n) if sample.weights is None else sample.weights
    kind = np.sign(np.bincount(subject, weight)) + np.sign(
        np.bincount(subject, weight * sample.response.event)
    )
    count, available = whole_number("nfolds", nfolds, 3, 10**6), np.count_nonzero(kind)
    if count > available:
        raise ArgumentError(f"nfolds={count} is more than the {available} subjects. Give fewer folds.")
    folds = np.empty(len(kind), dtype=np.intp)
    folds[np.lexsort((random_generator(seed).random(len(kind)), -kind))] = np.arange(len(kind)) % count + 1
    return folds[subject]


def _given_folds(model: NetModel, foldid: Any) -> Ints:
    sample, table = model.design.sample, model.design.request.tables[0]
    labels = table.series(foldid).to_numpy() if isinstance(foldid, str) else np.asarray(foldid)
    if labels.shape not in ((table.n,), (sample.n,)):
        raise ArgumentError(
            f"foldid= has {labels.size:,} values, but the data has {table.n:,} rows. Give one value a row."
        )
    folds = pd.factorize(labels[sample.rows] if len(labels) == table.n else labels, sort=True)[0] + 1
    if folds.min() < 1 or folds.max() < 3:
        raise ArgumentError("foldid= must give every row a fold, and make at least 3 folds.")
    if sample.id is not None:
        of_subject = np.empty(sample.id.max() + 1, dtype=np.intp)
        of_subject[sample.id] = folds
        if (split := of_subject[sample.id] != folds).any():
            raise ArgumentError(
                f"foldid= puts the rows of id {sample.id_values[sample.id[split.argmax()]]} in "
                "several folds, so it would be scored by a fit to itself. Give each subject one fold."
            )
    return folds


def assign_folds(model: NetModel, nfolds: Any, foldid: Any, seed: Any) -> Ints:
    if foldid is None:
        return _drawn_folds(model, nfolds, seed)
    folds = _given_folds(model, foldid)
    if nfolds not in (DEFAULT_FOLDS, folds.max()):
        raise ArgumentError(f"nfolds={nfolds!r}, but foldid= makes {folds.max()} folds. Drop nfolds=.")
    return folds


def harrell(scores: Floats, rows: FollowUp) -> Floats:
    """Harrell's weighted C of each row of `scores`, across strata; NaN if no pair can be compared."""
    events = rows.counted.nonzero()[0]
    if len(events) * rows.n > _FEW_PAIRS:
        options: dict[str, Any] = {"start": rows.start, "weights": rows.weights, "with_se": False}
        return np.array([concordance(one, rows.stop, rows.event, **options).concordance for one in scores])
    time = rows.stop[events, None]
    outlives = (rows.stop > time) | ((rows.stop == time) & ~rows.event)
    early, late = (outlives if rows.start is None else outlives & (rows.start < time)).nonzero()
    early = events[early]
    weight = np.ones(len(late)) if rows.weights is None else rows.weights[early] * rows.weights[late]
    if not weight.any():
        return np.full(len(scores), np.nan)
    found = np.empty(len(scores))
    for chunk in row_chunks(len(scores), len(late)):
        gaps, tolerance = scores[chunk][:, early] - scores[chunk][:, late], tie_tolerance(scores[chunk])
        found[chunk] = ((gaps > tolerance) @ weight + (gaps >= -tolerance) @ weight) / (2 * weight.sum())
    return found


def _score_fold(problem: NetProblem, held: Bools, grid: Grid, lambdas: Floats, measure: str) -> Floats:
    """The measure at each lambda, of the path fitted without the rows `held`."""
    training = problem.take(~held)
    path = fit_path(training, grid, down_to=lambdas[-1])
    if not path.solutions:
        return np.full(len(lambdas), np.nan)
    coefs = path.mixture(lambdas) @ np.array(
        [problem.on_base(one.chosen, one.coef) for one in path.solutions]
    )
    used = coefs.any(axis=0).nonzero()[0]
    coefs, test = coefs[:, used], held.nonzero()[0]
    if measure == "C":
        return harrell(coefs @ problem.base[np.ix_(used, test)], problem.rows.take(test))
    # The held rows' share of the deviance, in the risk sets of all the rows.
    whole, part = (RowLikelihood(one.rows, one.offset, efron=False) for one in (problem, training))
    base, found = problem.base[used], np.empty(len(lambdas))
    for chunk in row_chunks(len(lambdas), len(held), 1 << 22):
        etas = coefs[chunk] @ base
        found[chunk] = whole.deviances(etas) - part.deviances(etas.compress(~held, axis=1))
    return np.where(np.isfinite(found), found, np.inf) / (whole.total_weight - part.total_weight)


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
        raise ArgumentError(f"n_jobs={n_jobs!r} is not a number of workers. Give one, or -1 for every core.")


def check_options(measure: str, n_jobs: Any) -> None:
    choose("measure", measure, MEASURES)
    check_jobs(n_jobs)


def cross_validate(fit: NetFit, folds: Ints, measure: str, n_jobs: int | None) -> CrossValidation:
    from joblib import Parallel, delayed

    model, problem, lambdas = fit.model, fit.model.problem, fit.path.lambdas
    numbers, fold = np.unique(model.design.episodes.spread(folds)[model.order], return_inverse=True)
    if np.count_nonzero(np.bincount(fold, problem.rows.counted)) < 2:
        raise DataError("Every event lies in one fold, so the others have nothing to fit. Use more events.")
    score = delayed(_score_fold)
    tasks = (score(problem, fold == k, model.settings.grid, lambdas, measure) for k in range(len(numbers)))
    with one_blas_thread():
        scores = np.array(Parallel(n_jobs, prefer="threads")(tasks))
    scored = ~np.isnan(scores).any(axis=1)
    if scored.sum() < 2:
        raise DataError(
            f"Only {scored.sum()} of the folds can be scored: C needs an event and a row that outlives it "
            'within the fold. Give fewer folds, or use measure="deviance".'
        )
    if not scored.all():
        warn(f"{(~scored).sum()} of {len(scored)} folds cannot be scored and are left out. Give fewer folds.")
    scores, weights = scores[scored], np.bincount(fold, problem.rows.weights)[scored]
    mean = np.average(scores, axis=0, weights=weights)
    with np.errstate(invalid="ignore"):
        variance = np.average((scores - mean) ** 2, axis=0, weights=weights) / (len(scores) - 1)
    return CrossValidation(measure, lambdas, mean, np.sqrt(variance), folds)
