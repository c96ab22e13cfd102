"""A design under one likelihood."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.caching import cached_property
from survformula.design.design import Design
from survformula.design.new_rows import NewRows, fitted_rows, read_rows
from survformula.engine.blocks import Block, Fixed
from survformula.engine.likelihood import Evaluation, Likelihood
from survformula.engine.penalties import Penalty
from survformula.engine.predictor import Predictor
from survformula.engine.solve import Estimate, Problem
from survformula.errors import ArgumentError, DataError, warn
from survformula.formula.request import Request
from survformula.formula.response import Response, read_response
from survformula.formula.sample import needs_robust_errors
from survformula.models.baselines import Baseline
from survformula.terms.base import Data


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """The coefficients are the baseline's, if it has any, and then the design's.

    The design's columns are centred, so the baseline is the hazard of a typical row.
    """

    design: Design
    robust: bool | None

    name: ClassVar[str]
    # A profiled baseline absorbs any function of time, and takes no coefficients.
    profiled: ClassVar[bool] = False
    has_full_likelihood: ClassVar[bool] = True
    # Whether the exponentials of the reported coefficients are all hazard ratios.
    shows_ratios: ClassVar[bool] = True
    # Whether the design includes the baseline, so that its linear predictor is the log-hazard.
    predicts_log_hazard: ClassVar[bool] = False
    # -1 where a higher linear predictor means a later event.
    risk_sign: ClassVar[int] = 1
    # What the exponential of an effect multiplies.
    ratio_of: ClassVar[str] = "hazard"
    # Whether survival's count of degrees of freedom by term covers the intercept and the scales too.
    intercept_is_a_term: ClassVar[bool] = False

    @abstractmethod
    def likelihood(self) -> Likelihood: ...

    @abstractmethod
    def baseline(self, estimate: Estimate, evaluation: Evaluation) -> Baseline: ...

    @property
    def kind(self) -> tuple[Any, ...]:
        """Equal for models whose log-likelihoods on the same rows can be compared."""
        return (self.name,)

    @property
    def baseline_names(self) -> Sequence[str]:
        return ()

    @property
    def baseline_penalties(self) -> Sequence[Penalty]:
        return ()

    @property
    def intercepts(self) -> Floats:
        """The baseline's coefficients that add 1 to every log-hazard."""
        return np.empty(0)

    @property
    def profiled_df(self) -> int:
        """The degrees of freedom of a baseline that is counted but has no coefficients."""
        return 0

    @cached_property
    def names(self) -> list[str]:
        return [*self.baseline_names, *self.design.names]

    @cached_property
    def columns(self) -> slice:
        """Where the design's coefficients lie."""
        return slice(len(self.baseline_names), len(self.baseline_names) + len(self.design.names))

    @property
    def reported(self) -> slice:
        """The coefficients that a fit shows as ``coef``."""
        return self.columns

    @property
    def n(self) -> int:
        return self.design.sample.n

    @cached_property
    def nevent(self) -> int:
        episodes = self.design.episodes
        return int(np.count_nonzero(episodes.follow_up.event)) + (
            0 if episodes.brackets is None else int(episodes.brackets.sum())
        )

    @cached_property
    def centres(self) -> list[Block | None]:
        """What is subtracted from each block: only what the baseline can absorb."""
        return [
            block.centre() if self.profiled or isinstance(block, Fixed) else None
            for block in self.design.blocks
        ]

    def predictor(self, order: Ints) -> Predictor:
        return Predictor(self.design.blocks, self.centres, order, self.design.offset)

    def problem(self) -> Problem:
        design, first, groups = self.design, self.columns.start, self.design.groups
        penalties = [*self.baseline_penalties, *design.penalties(first)]
        problem = Problem(self.likelihood(), penalties, design.rank_ones(first))
        if groups is None:
            return problem
        rows = design.episodes.follow_up
        if groups.rule == "marginal" and design.episodes.brackets is not None:
            raise ArgumentError(
                "A gamma frailty's variance cannot be estimated from interval-censored times. "
                'Give theta=, or use distribution = "gaussian".'
            )
        events = np.bincount(
            groups.codes, rows.event * (1 if rows.weights is None else rows.weights), groups.count
        )
        return replace(problem, groups=groups, group_events=events)

    def refined(self, estimate: Estimate) -> Self | None:
        """The model with a finer numerical approximation, if these estimates show that it needs one."""
        return None

    def with_design(self, design: Design) -> Self:
        return replace(self, design=design)

    def rows(self, newdata: Any = None, with_strata: bool = True) -> NewRows:
        """The rows to predict for."""
        return fitted_rows(self.design) if newdata is None else read_rows(self.design, newdata, with_strata)

    def rows_over_time(self, newdata: Any = None, with_strata: bool = True) -> NewRows:
        """The same, to be followed over time."""
        return self.rows(newdata, with_strata)

    def response_of(self, data: Data) -> Response:
        """The outcomes of new data."""
        assert self.design.formula.response is not None
        return read_response(self.design.formula.response, data.evaluator)

    def describe(self) -> list[str]:
        """Lines about the baseline, for the summary."""
        return []

    @property
    def last_time(self) -> float:
        """Where the model's hazard ends."""
        return np.inf

    @property
    def independent_rows(self) -> Ints | None:
        """The groups of rows that vary independently, if they are not single rows."""
        return self.clusters

    def read_at(self, times: Floats) -> Floats:
        """The times at which the terms are evaluated, to give the hazard at `times`."""
        return times

    @cached_property
    def clusters(self) -> Ints | None:
        """The groups of rows that the robust variance takes as independent; None if it is not used."""
        sample = self.design.sample
        wanted = self.robust
        if wanted is None:
            wanted = needs_robust_errors(sample.response.event, sample.cluster, sample.id, sample.weights)
        if not wanted:
            return None
        return next(
            (codes for codes in (sample.cluster, sample.id) if codes is not None), np.arange(sample.n)
        )


class FactorEventError(DataError):
    """A factor event, in a model of one kind of event."""


def check_robust(request: Request, robust: object) -> bool | None:
    if robust not in (None, True, False):
        raise ArgumentError(f"robust={robust!r} is not known. Use True or False, or leave it out.")
    if robust is False and (request.cluster is not None or request.parsed.clusters):
        warn("With robust=False the clusters are not used. Drop robust= to use them.")
    return None if robust is None else bool(robust)


def require_one_event_type(
    request: Request, response: Response, function: str, intervals: bool = False
) -> None:
    node = request.parsed.response
    assert node is not None
    if response.states:
        raise node.error(
            f"{function}() models one kind of event, but the status is a factor of "
            f"{len(response.states)} kinds.",
            "Pick one, as in status == 1; or use coxph(), or as_ped() and pamm(), for competing risks.",
            FactorEventError,
        )
    if response.lower is not None and not intervals:
        message = f"{function}() cannot use left- or interval-censored times."
        raise node.error(message, "Use gcm() or survreg().", DataError)
