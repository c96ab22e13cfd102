"""R's residuals of a Cox fit, for every hazard model."""

from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.prediction import require_time, term_shares
from survformula.arrays import Floats, Ints
from survformula.engine.linalg import weighted as times_weights
from survformula.engine.partial import PartialEvaluation
from survformula.engine.scatter import sum_by_group
from survformula.errors import ArgumentError, choose
from survformula.formula.evaluator import Evaluator
from survformula.formula.sample import group_labels
from survformula.formula.scope import Scope
from survformula.models.fitted import Fitted

TYPES = ("martingale", "deviance", "score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas", "partial")


def observed_and_expected(fitted: Fitted) -> tuple[Floats, Floats]:
    """Each row's count of events, and its cumulative hazard."""
    episodes = fitted.design.episodes
    if episodes.brackets is not None:
        raise ArgumentError(
            "An interval-censored row has no one time at which to total its hazard. "
            'Use type="score" or "dfbeta".'
        )
    observed, expected = episodes.follow_up.event.astype(float), fitted.evaluation.expected()
    return episodes.summed(observed), episodes.summed(expected)


def partial_evaluation(fitted: Fitted, what: str) -> PartialEvaluation:
    if not isinstance(fitted.evaluation, PartialEvaluation):
        raise ArgumentError(
            f"{what} compare each event with its risk set, which needs an unspecified baseline. "
            'Fit with coxph(), or pem() with baseline="interval"; or test a tv() term with anova().'
        )
    return fitted.evaluation


def schoenfeld(fitted: Fitted) -> tuple[Ints, Floats]:
    """The episodes that end in events, by stratum, time and row, with their residuals."""
    rows, values = partial_evaluation(fitted, "Schoenfeld residuals").schoenfeld()
    follow_up = fitted.design.episodes.follow_up
    order = np.lexsort((follow_up.stop[rows], follow_up.stratum_codes[rows]))
    return rows[order], values[order]


def _by_event(fitted: Fitted, scaled: bool, weighted: bool) -> pd.DataFrame:
    rows, values = schoenfeld(fitted)
    follow_up = fitted.design.episodes.follow_up.take(rows)
    values = times_weights(values, follow_up.weights if weighted else None)
    if scaled:
        values = values @ fitted.estimate.covariance * len(rows) + fitted.as_reported()[0]
    return pd.DataFrame(values, pd.Index(follow_up.stop, name="time"), fitted.design.names)


def _influence(fitted: Fitted, kind: str) -> Floats:
    source = fitted.evaluation if fitted.counts_df_by_term else fitted  # as in R, a frailty() is held fixed
    scores, reported = fitted.design.episodes.summed(source.scores()), fitted.model.reported
    uncentring, covariance = fitted.uncentring, fitted.estimate.covariance
    if kind == "score":
        return (scores if uncentring is None else scores @ np.linalg.inv(uncentring))[:, reported]
    change = covariance if uncentring is None else covariance @ uncentring.T
    if kind == "dfbetas":
        variances = fitted.as_reported(covariance)[1].diagonal()
        change = change / np.sqrt(np.where(variances > 0, variances, np.nan))
    return scores @ change[:, reported]


def of_rows_used(fitted: Fitted, given: Any, argument: str, evaluator: Evaluator | None = None) -> pd.Series:
    """A column, an expression as text, or an array along the data's rows or along the rows used.

    Without an `evaluator`, text sees the caller's names as they are now.
    """
    design, sample = fitted.design, fitted.design.sample
    table = design.data.evaluator.table
    if isinstance(given, str):
        values = group_labels(design.request.node(given), evaluator or Evaluator(table, Scope.of_caller()))
    elif isinstance(given, pd.DataFrame) or getattr(given, "ndim", 1) > 1:
        raise ArgumentError(f"{argument}= has several columns. Give one, or its name.")
    else:
        values = pd.Series(given)
    if len(values) not in (table.n, sample.n):
        raise ArgumentError(
            f"{argument}= has {len(values):,} values. Give one for each of the {sample.n:,} rows."
        )
    return values.iloc[sample.rows] if len(values) == table.n else values


def collapsed_groups(fitted: Fitted, collapse: Any) -> tuple[Ints, pd.Index]:
    """Each used row's group, and the groups' labels; True is the fit's ``id``, or else its clusters."""
    design, evaluator = fitted.design, None
    if collapse is True:
        clusters, evaluator = design.formula.clusters, design.data.evaluator
        options = design.request.id, design.request.cluster, clusters[0].label if clusters else None
        collapse = next((option for option in options if option is not None), None)
        if collapse is None:
            raise ArgumentError("collapse=True needs a fit with id= or cluster=. Name a column instead.")
    return of_rows_used(fitted, collapse, "collapse", evaluator).factorize(sort=True, use_na_sentinel=False)


def by_row_or_group(fitted: Fitted, values: Floats, weighted: bool, collapse: Any) -> tuple[Floats, pd.Index]:
    """Residuals of the rows used, weighted and summed as asked, and their index."""
    sample = fitted.design.sample
    values = times_weights(values, sample.weights if weighted else None)
    if collapse is None or collapse is False:
        return values, sample.index
    codes, index = collapsed_groups(fitted, collapse)
    return sum_by_group(codes, values), index


def _deviance(observed: Floats, expected: Floats) -> Floats:
    martingale = observed - expected
    with np.errstate(all="ignore"):
        saturated = np.where(observed > 0, observed * np.log(observed / expected), 0)
    return np.sign(martingale) * np.sqrt(2 * np.maximum(saturated - martingale, 0))


def _partial(fitted: Fitted) -> Floats:
    require_time(fitted, "A partial residual", "Plot fit.effect() instead.")
    martingale = np.subtract(*observed_and_expected(fitted))
    return martingale[:, None] + term_shares(fitted, fitted.model.rows(), None, "sample")[0]


def residuals(fitted: Fitted, kind: str, weighted: bool | None, collapse: Any) -> pd.Series | pd.DataFrame:
    """Deviance residuals are those of the weighted and collapsed counts; the other kinds are summed."""
    choose("type", kind, TYPES)
    weighted = kind in ("dfbeta", "dfbetas") if weighted is None else weighted
    if kind in ("schoenfeld", "scaledsch"):
        if collapse is not None and collapse is not False:
            raise ArgumentError("Schoenfeld residuals belong to events, so they cannot be collapsed by row.")
        return _by_event(fitted, kind == "scaledsch", weighted)
    design, names = fitted.design, None
    if kind == "partial":
        values, names = _partial(fitted), [term.label for term in design.terms]
    elif kind in ("martingale", "deviance"):
        values = np.column_stack(observed_and_expected(fitted))
    else:
        values, names = _influence(fitted, kind), fitted.model.names[fitted.model.reported]
    values, index = by_row_or_group(fitted, values, weighted, collapse)
    if names is not None:
        return pd.DataFrame(values, index, names, copy=False)
    return pd.Series(_deviance(*values.T) if kind == "deviance" else np.subtract(*values.T), index, name=kind)
