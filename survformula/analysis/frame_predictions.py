"""Predictions for the rows of a frame that names each row's time, as pammtools makes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.effects import find_term
from survformula.analysis.hazard_bands import Band, hazard_limits, log_hazards, log_ratios
from survformula.analysis.path_sums import cumulative_hazards, cumulative_incidences
from survformula.analysis.paths import find_paths, varying_columns
from survformula.analysis.prediction import term_columns
from survformula.arrays import Floats
from survformula.design.new_rows import NewRows
from survformula.engine.linalg import quadratic_forms, row_chunks
from survformula.engine.risk_sets import Pieces
from survformula.errors import ArgumentError, DataError, suggestion
from survformula.formula.labels import listing
from survformula.formula.table import Table
from survformula.models.fitted import Fitted
from survformula.models.pamm import Pamm
from survformula.models.pamm_rows import used_columns
from survformula.ped.clock import TIME_COLUMNS, row_times
from survformula.ped.frames import take_rows


@dataclass(frozen=True, eq=False)
class Question:
    """A fit and the rows to predict for; `records` are any tables of exposures."""

    fitted: Fitted
    pieces: Pieces
    frame: pd.DataFrame
    records: Sequence[Table]

    @property
    def data(self) -> list[Any]:
        return [self.frame, *self.records]

    def times(self) -> Floats:
        times = row_times(self.frame, self.pieces.cuts)
        if times is None:
            raise DataError("newdata has no column tend. Add each row's time, as make_newdata(tend=) does.")
        if (times < self.pieces.cuts[0]).any():
            raise DataError(f"tend holds {np.nanmin(times):g}, but time starts at {self.pieces.cuts[0]:g}.")
        return times

    def reading_times(self) -> Floats:
        """A pamm's rows hold their times in their columns, and need no other."""
        if isinstance(self.fitted.model, Pamm) and "tend" not in self.frame:
            return np.full(len(self.frame), self.pieces.cuts[-1])
        return self.times()

    def at(self, reference: Any) -> "Question":
        """The same rows with some columns set to reference values."""
        if not isinstance(reference, Mapping | pd.DataFrame):
            raise ArgumentError('reference= must be a dict of values, such as {"age": 50}.')
        known, columns = [*used_columns(self.fitted.design), "tend"], {}
        for name, value in reference.items():
            if name not in known and name not in self.frame:
                hint = suggestion(str(name), known) or f"The fit reads {listing(known, 20)}."
                raise ArgumentError(f"reference= names {name}, which is not a variable of the fit. {hint}")
            values = pd.Series(list(value) if pd.api.types.is_list_like(value) else [value])
            if len(values) not in (1, len(self.frame)):
                raise ArgumentError(f"reference= needs one value of {name}, or one for each row of newdata.")
            columns[str(name)] = take_rows(values, np.arange(len(self.frame)) % len(values)).array
        # The other time columns follow a reference time.
        stale = list(TIME_COLUMNS) if {"tend", "interval"} & columns.keys() else []
        return replace(self, frame=self.frame.drop(columns=stale, errors="ignore").assign(**columns))


def hazards(question: Question, reference: Any, band: Band, logarithm: bool) -> Floats:
    """(4, rows): the hazard or hazard ratio, its error and its limits."""
    fitted, pieces = question.fitted, question.pieces
    asked = [question] if reference is None else [question, question.at(reference)]
    sides = [(fitted.model.rows(one.data), one.reading_times()) for one in asked]
    known = np.flatnonzero(~np.isnan(sum(rows.padded(np.zeros(rows.n)) + times for rows, times in sides)))
    found = np.full((4, len(question.frame)), np.nan)
    for chunk in row_chunks(len(known), band.cells, 1 << 21):
        at, (rows, times) = known[chunk], sides[0]
        if reference is None:
            estimates = log_hazards(fitted, pieces, rows, at, times[at])
        else:
            estimates = log_ratios(fitted, pieces, sides, at)
        found[:, at] = hazard_limits(fitted, estimates, band, logarithm)
    return found


def accumulated(question: Question, band: Band, survival: bool) -> Floats:
    """(3, rows): the cumulative hazard or the survival probability, and its limits."""
    fitted, pieces = question.fitted, question.pieces
    paths = find_paths(fitted, pieces, question.frame, question.times(), "cause")
    return cumulative_hazards(
        fitted, pieces, fitted.model.rows_over_time(question.data), paths, band, survival
    )


def _causes(question: Question, name: str) -> pd.Series:
    fitted, design = question.fitted, question.fitted.design
    if question.pieces.points > 1 or name not in used_columns(design) or name not in design.data.tables[0]:
        raise ArgumentError(
            f"add_cif() needs a pamm() of rows stacked by cause, whose formula has the column {name}. "
            "Give as_ped() a factor status, or name the column in cause_var=."
        )
    if name not in question.frame:
        raise DataError(f"newdata has no column {name}. Say which cause each row is about.")
    if own := varying_columns(fitted, ["tend"], ignored=[name]):
        raise DataError(
            f"In the fitted data {own[0]} differs between a subject's causes, so one row does not give the "
            f"hazards of all. Write it in the formula, as an interaction with {name}."
        )
    return design.data.tables[0].series(name).iloc[design.sample.rows].drop_duplicates()


def incidences(question: Question, cause_var: str, band: Band) -> Floats:
    """(3, rows): the cumulative incidence of each row's cause, and its limits."""
    fitted, frame, causes = question.fitted, question.frame, _causes(question, cause_var)
    wanted = pd.Index(causes.astype(object)).get_indexer(frame[cause_var].astype(object))
    if (unknown := (wanted < 0) & frame[cause_var].notna().to_numpy()).any():
        raise DataError(
            f"{cause_var} has no level {frame[cause_var].iloc[unknown.argmax()]} in the fit. "
            f"Its levels are {listing([str(cause) for cause in causes])}."
        )
    by_cause = [fitted.model.rows_over_time(question.at({cause_var: cause}).data) for cause in causes]
    paths = find_paths(fitted, question.pieces, frame, question.times(), cause_var)
    return cumulative_incidences(fitted, question.pieces, by_cause, wanted, paths, band)


def _chosen_columns(question: Question, chosen: Any) -> Floats:
    """The uncentred columns of the chosen coefficients, for which only their own variables are read."""
    fitted = question.fitted
    model, design = fitted.model, fitted.design
    positions = [j for j in range(len(design.terms)) if chosen[fitted.run_of(j)].any()]
    part = design.keeping(positions)
    part = replace(part, formula=replace(part.formula, offsets=()))
    of_baseline = bool(chosen[: model.columns.start].any())
    rows: NewRows = model.with_design(part).rows(question.data, with_strata=of_baseline)
    timed = of_baseline or part.varies_in_time
    times = question.reading_times()[rows.complete] if timed else np.zeros(rows.n)
    known = np.nan_to_num(times, nan=question.pieces.cuts[-1])
    columns = np.zeros((rows.n, len(chosen)))
    if of_baseline:
        columns += fitted.baseline.rates(rows.strata, known).gradient
    for j, values in zip(positions, term_columns(fitted, rows, known, [None] * len(positions)), strict=True):
        columns[:, fitted.run_of(j)] = values
    return rows.padded(np.where(np.isnan(times)[:, None], np.nan, columns[:, chosen]))


def _run_of_term(fitted: Fitted, term: str) -> slice:
    """The coefficients of a term whose label is not part of their names, as that of ``tv(x)`` is not."""
    try:
        position = find_term(fitted, term)
    except ArgumentError:
        labels = listing([one.label for one in fitted.design.terms], 20)
        raise ArgumentError(f"No coefficient's name contains {term}. The terms are {labels}.") from None
    if position == fitted.design.grouped_term:
        raise ArgumentError(f"{term} has an effect for each group, and no coefficients. Use fit.frailties.")
    return fitted.run_of(position)


def term_sums(question: Question, term: str, reference: Any, band: Band) -> Floats:
    """(3, rows): the share of the coefficients whose names contain `term`, and its limits."""
    fitted = question.fitted
    if not isinstance(term, str):
        raise ArgumentError(f'term= must be text, such as "age", not {type(term).__name__}.')
    wanted = "".join(term.split())
    chosen = np.array([wanted in "".join(name.split()) for name in fitted.model.names], dtype=bool)
    if not chosen.any():
        chosen[_run_of_term(fitted, term)] = True
    columns = _chosen_columns(question, chosen)
    if reference is not None:
        columns = columns - _chosen_columns(question.at(reference), chosen)
    coef, covariance = map(np.nan_to_num, fitted.as_reported())
    estimate = columns @ coef[chosen]
    se = np.sqrt(quadratic_forms(columns, covariance[np.ix_(chosen, chosen)]))
    return np.vstack([estimate, band.around(estimate, se)])
