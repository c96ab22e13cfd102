"""Rows together with their own follow-up, for questions that compare predictions with what happened."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from survformula.arrays import Ints
from survformula.design.new_rows import NewRows
from survformula.engine.risk_sets import FollowUp
from survformula.errors import ArgumentError, DataError
from survformula.formula.evaluator import Evaluator
from survformula.formula.request import Request
from survformula.formula.response import Response
from survformula.formula.sample import draw_sample
from survformula.models.fitted import Fitted
from survformula.models.pamm import Pamm
from survformula.ped.record import ped_record


@dataclass(frozen=True, eq=False)
class Outcomes:
    """`follow_up` is that of the complete `rows`; `known` lists those whose outcome is not missing."""

    rows: NewRows
    follow_up: FollowUp
    known: Ints


@dataclass(frozen=True, eq=False)
class Cohort:
    """The rows on which a fit is scored: those of `rows` listed in `known`, which the rest describes.

    `cluster` and `id` number the groups from 0, where there are any.
    """

    rows: NewRows
    known: Ints
    follow_up: FollowUp
    cluster: Ints | None
    id: Ints | None


def require_event_times(response: Response) -> None:
    if response.lower is not None:
        raise ArgumentError(
            "This needs each row's event time, and the response is left- or interval-censored."
        )


def read_outcomes(fitted: Fitted, newdata: Any = None) -> Outcomes:
    """The fitted rows, unsplit and with their weights, or the rows of new data, which have none."""
    rows, sample = fitted.model.rows(newdata), fitted.design.sample
    response = (
        sample.response if newdata is None else fitted.model.response_of(rows.rows.data).take(rows.complete)
    )
    require_event_times(response)
    strata = None if sample.strata is None else rows.strata
    follow_up = FollowUp(response.start, response.stop, response.event > 0, strata)
    if newdata is None:
        follow_up = replace(follow_up, weights=sample.weights)
    return Outcomes(rows, follow_up, np.flatnonzero(~response.missing))


def fitted_cohort(fitted: Fitted, id: Ints | None = None) -> Cohort:
    """The rows that were fitted, with their weights and groups; `id` replaces their subjects."""
    outcomes, sample = read_outcomes(fitted), fitted.design.sample
    if id is None:
        id = fitted.model.subjects if isinstance(fitted.model, Pamm) else sample.id
    return Cohort(outcomes.rows, outcomes.known, tied(fitted, outcomes.follow_up), sample.cluster, id)


def tied(fitted: Fitted, rows: FollowUp) -> FollowUp:
    """The unsplit rows with near-equal times made equal, which a full likelihood has had no need of."""
    if not fitted.model.has_full_likelihood:
        return rows
    response = fitted.design.sample.response.with_ties_merged()
    return replace(rows, start=response.start, stop=response.stop)


def id_column(fitted: Fitted) -> str | None:
    """The column that names the fit's subjects."""
    request = fitted.design.request
    if request.id is None and isinstance(fitted.model, Pamm):
        record = ped_record(request.tables[0].frame)
        return "id" if record is None else record.id
    return request.id if isinstance(request.id, str) else None


def with_ids(fitted: Fitted, request: Request) -> Request:
    """A request on new data, whose subjects are named as the fit's unless it says otherwise."""
    name = id_column(fitted)
    return replace(request, id=name) if request.id is None and name in request.tables[0] else request


def new_cohort(fitted: Fitted, request: Request) -> Cohort:
    """The complete rows of a request's data, with its weights and groups; its formula is not read."""
    rows = fitted.model.rows(request.tables)
    response = fitted.model.response_of(rows.rows.data)
    require_event_times(response)
    position = np.full(len(rows.index), -1)
    position[rows.complete] = rows.everyone
    if not (response.event[(position >= 0) & ~response.missing] > 0).any():
        raise DataError("newdata has no complete row with an event, so the fit cannot be scored on it.")
    bare = replace(request, formula="~ 1")
    sample = draw_sample(bare, bare.parsed, Evaluator(bare.tables[0], bare.scope), [position < 0], response)
    known, response = position[sample.rows], sample.response
    strata = None if fitted.design.sample.strata is None else rows.strata[known]
    follow_up = FollowUp(response.start, response.stop, response.event > 0, strata, sample.weights)
    return Cohort(rows, known, follow_up, sample.cluster, sample.id)
