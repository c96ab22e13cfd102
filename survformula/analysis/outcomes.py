"""Rows together with their own follow-up, for questions that compare predictions with what happened."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from survformula.arrays import Ints
from survformula.design.new_rows import NewRows
from survformula.engine.risk_sets import FollowUp
from survformula.errors import ArgumentError
from survformula.models.fitted import Fitted


@dataclass(frozen=True, eq=False)
class Outcomes:
    """`follow_up` is that of the complete `rows`; `known` lists those whose outcome is not missing."""

    rows: NewRows
    follow_up: FollowUp
    known: Ints


def read_outcomes(fitted: Fitted, newdata: Any = None) -> Outcomes:
    """The fitted rows, unsplit and with their weights, or the rows of new data, which have none."""
    rows, sample = fitted.model.rows(newdata), fitted.design.sample
    response = (
        sample.response if newdata is None else fitted.model.response_of(rows.rows.data).take(rows.complete)
    )
    if response.lower is not None:
        raise ArgumentError(
            "This needs each row's event time, and the response is left- or interval-censored."
        )
    strata = None if sample.strata is None else rows.strata
    follow_up = FollowUp(response.start, response.stop, response.event > 0, strata)
    if newdata is None:
        follow_up = replace(follow_up, weights=sample.weights)
    return Outcomes(rows, follow_up, np.flatnonzero(~response.missing))
