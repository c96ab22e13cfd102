"""``fit.predict()`` and ``fit.survival()``: checked arguments in, labelled results out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survformula.analysis.cumulative_hazard import cumulative_hazard
from survformula.analysis.effects import find_term
from survformula.analysis.outcomes import read_outcomes
from survformula.analysis.prediction import (
    REFERENCES,
    linear_predictor,
    log_hazard,
    require_time,
    term_shares,
)
from survformula.analysis.residuals import collapsed_groups, observed_and_expected
from survformula.analysis.ties import ties_of
from survformula.arrays import Floats, Ints
from survformula.design.new_rows import NewRows
from survformula.engine.intervals import limit_table
from survformula.engine.scatter import sum_by_group
from survformula.errors import ArgumentError, choose
from survformula.models.fitted import Fitted
from survformula.terms.axes import axis_values

TYPES = ("lp", "risk", "terms", "expected", "survival", "hazard")
_GLM_NAMES = {"link": "lp", "response": "expected"}


class Prediction(NamedTuple):
    """Predictions and their standard errors, each shaped as the predictions alone would be."""

    fit: pd.Series | pd.DataFrame
    se_fit: pd.Series | pd.DataFrame

    def _side_by_side(self) -> pd.DataFrame:
        return pd.concat(self._asdict(), axis=1)

    def __repr__(self) -> str:
        return repr(self._side_by_side())

    def _repr_html_(self) -> str | None:
        return self._side_by_side()._repr_html_()


def labelled(rows: NewRows, values: Floats, columns: Any, name: str) -> pd.Series | pd.DataFrame:
    """Values of the complete rows on the index of all: a Series if there are no `columns`."""
    return _labelled(rows.padded(values), rows.index, columns, name)


def _labelled(values: Floats, index: pd.Index, columns: Any, name: str) -> pd.Series | pd.DataFrame:
    if columns is None:
        return pd.Series(values.ravel(), index, name=name)
    return pd.DataFrame(values, index, columns, copy=False)


def _added_variance(fitted: Fitted, rows: NewRows, start: Floats, stop: Floats) -> Floats:
    """R's convention for start-stop rows: the variances of a subject's intervals add up to the whole's."""
    before, after = (cumulative_hazard(fitted, rows, end, with_variance=True)[1] for end in (start, stop))
    return np.where(after >= before, after - before, np.nan)


def _accumulated(
    fitted: Fitted, newdata: Any, times: Floats | None, with_se: bool
) -> tuple[NewRows, Floats, Floats]:
    """Cumulative hazards up to `times`, or else over each row's own follow-up."""
    if times is not None:
        rows = fitted.model.rows_over_time(newdata)
        limit_table(len(rows.index), len(times), "Ask for fewer rows or times.")
        total, variance = cumulative_hazard(fitted, rows, times[None], with_variance=with_se)
        return rows, total, np.sqrt(variance)
    outcomes = read_outcomes(fitted, newdata)
    rows, known, follow_up = outcomes.rows, np.zeros((outcomes.rows.n, 1), dtype=bool), outcomes.follow_up
    known[outcomes.known] = True
    total = variance = np.zeros((rows.n, 1))
    if newdata is not None or with_se:
        end = fitted.model.last_time
        start, stop = (
            None if x is None else np.nan_to_num(np.minimum(x, end))[:, None]
            for x in (follow_up.start, follow_up.stop)
        )
        assert stop is not None
        total, variance = cumulative_hazard(fitted, rows, stop, start, with_se)
        if with_se and start is not None and ties_of(fitted) and not fitted.design.varies_in_time:
            variance = _added_variance(fitted, rows, start, stop)
    if newdata is None:
        total = observed_and_expected(fitted)[1][:, None]  # tied events share their last jump, as in R
    return rows, np.where(known, total, np.nan), np.where(known, np.sqrt(variance), np.nan)


def _instantaneous(
    fitted: Fitted, newdata: Any, kind: str, reference: str | None, times: Floats | None, with_se: bool
) -> tuple[NewRows, Floats, Floats]:
    model = fitted.model
    absolute = kind == "hazard" or (model.predicts_log_hazard and kind != "terms" and reference is None)
    reference = reference or ("sample" if kind == "terms" else "strata")
    with_strata = absolute or reference == "strata"
    rows = model.rows(newdata, with_strata) if times is None else model.rows_over_time(newdata, with_strata)
    if times is None:
        require_time(fitted)
        if absolute and not model.predicts_log_hazard:
            fitted.baseline.rates(rows.strata[:0], np.empty(0))  # a Cox model has a better reason to refuse
            raise ArgumentError("The hazard changes over follow-up. Give time=.")
    else:
        limit_table(len(rows.index), 3 * len(times), "Ask for fewer rows or times.")
    at_times = [None] if times is None else [np.full(rows.n, time) for time in times]
    if kind == "terms":
        if len(at_times) > 1:
            raise ArgumentError('type="terms" has a column for each term, so give one time=.')
        return rows, *term_shares(fitted, rows, at_times[0], reference)
    values, errors = np.zeros((2, rows.n, len(at_times)))
    for j, at in enumerate(at_times):
        if absolute:
            found = log_hazard(fitted, rows, np.full(rows.n, model.last_time) if at is None else at)
        else:
            found = linear_predictor(fitted, rows, at, reference)
        values[:, j], errors[:, j] = found.estimate, found.se(fitted) if with_se else 0
    sample = fitted.design.sample
    if not absolute and reference == "strata" and sample.strata is not None and sample.offset is not None:
        values -= sample.offset.mean()  # as in R: unweighted, and over all the strata
    if kind == "lp":
        return rows, values, errors
    with np.errstate(over="ignore", invalid="ignore"):
        return rows, np.exp(values), np.exp(values) * errors


def _groups(fitted: Fitted, newdata: Any, rows: NewRows, collapse: Any) -> tuple[Ints, pd.Index]:
    if newdata is None:
        return collapsed_groups(fitted, collapse)
    table = rows.rows.evaluator.table
    labels = table.series(collapse) if isinstance(collapse, str) and collapse in table else collapse
    if np.shape(labels) != (table.n,):
        raise ArgumentError(
            "collapse= must name a column of newdata, or give one value for each of its rows."
        )
    return pd.Series(labels).factorize(sort=True, use_na_sentinel=False)


def predict(
    fitted: Fitted,
    newdata: Any,
    kind: str,
    se_fit: bool = False,
    reference: str | None = None,
    time: Any = None,
    terms: str | Sequence[str] | None = None,
    collapse: Any = None,
) -> pd.Series | pd.DataFrame | Prediction:
    kind = choose("type", _GLM_NAMES.get(kind, kind) if fitted.model.predicts_log_hazard else kind, TYPES)
    if reference is not None:
        choose("reference", reference, REFERENCES)
        if kind not in ("lp", "risk", "terms"):
            raise ArgumentError(f'type="{kind}" is not relative to anything. Drop reference=.')
    if terms is not None and kind != "terms":
        raise ArgumentError('terms= picks among the columns of type="terms". Give that type, or drop terms=.')
    times = None if time is None else axis_values(time, "time")
    columns: Any = None if np.ndim(time) == 0 else pd.Index(times, name="time")
    if kind in ("expected", "survival"):
        rows, values, errors = _accumulated(fitted, newdata, times, se_fit)
        if kind == "survival":
            values = np.exp(-values)
            errors = np.where(values == 0, 0, errors) * values
    else:
        rows, values, errors = _instantaneous(fitted, newdata, kind, reference, times, se_fit)
    if kind == "terms":
        columns = [term.label for term in fitted.design.terms]
        if terms is not None:
            chosen = [find_term(fitted, name) for name in np.ravel(terms).tolist()]
            values, errors, columns = values[:, chosen], errors[:, chosen], [columns[j] for j in chosen]
    index, values, errors = rows.index, rows.padded(values), rows.padded(errors)
    if collapse is not None and collapse is not False:
        if se_fit:
            raise ArgumentError(
                "The rows' errors are correlated, so collapse= cannot sum them. Drop se_fit=."
            )
        codes, index = _groups(fitted, newdata, rows, collapse)
        values = sum_by_group(codes, values)
    result = _labelled(values, index, columns, kind)
    return Prediction(result, _labelled(errors, index, columns, "se")) if se_fit else result
