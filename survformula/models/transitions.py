"""Cox models of a factor event: one for each transition between states.

The partial likelihood is a product over the transitions, and no coefficient is shared, so each is an
ordinary Cox model of the rows in its first state, with other events censored. Only the robust
variance joins them, through each subject's influence on every fit.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.design.design import Design
from survformula.design.reading import open_data, read_design, survival_response
from survformula.engine.blocks import column_slices
from survformula.engine.linalg import weighted
from survformula.engine.paths import states_at_risk
from survformula.engine.scatter import sum_by_group
from survformula.errors import ArgumentError, DataError, SurvFormulaError
from survformula.formula.request import Request
from survformula.formula.response import Response
from survformula.formula.sample import Sample, draw_sample
from survformula.models.cox import CoxModel
from survformula.models.fitted import Fitted, choose_candidates
from survformula.models.model import check_robust
from survformula.terms.base import Data

FIRST_STATE = "(s0)"
MAX_TRANSITIONS = 200


class Transition(NamedTuple):
    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source} -> {self.target}"


def _entering(response: Response, state: str) -> Response:
    """The response in which any other event is a censoring."""
    code = response.states.index(state) + 1 if state in response.states else -1
    event = np.where(np.isnan(response.event), np.nan, response.event == code)
    names = response.names | {"event": f'{response.names["event"]} == "{state}"'}
    return replace(response, event=event, states=(), names=names)


@dataclass(frozen=True, eq=False)
class TransitionModel(CoxModel):
    transition: Transition
    competing: bool  # whether every row is in the first state

    def describe(self) -> list[str]:
        return [f"  Transition: {self.transition}"]

    def response_of(self, data: Data) -> Response:
        if not self.competing:
            raise ArgumentError(
                f"Only rows in {self.transition.source} are at risk of {self.transition}, and the states of "
                "new rows are not known. Fit and score that state's rows with a 0/1 event."
            )
        return _entering(super().response_of(data), self.transition.target)


class _Paths:
    """The rows of all the transitions, and the state in which each row of the table is at risk."""

    def __init__(self, request: Request, tt: Any) -> None:
        self.request, self.tt, data = request, tt, open_data(request)
        self.response = response = survival_response(request, data)
        self.states = (FIRST_STATE, *response.states)
        if not response.states:
            raise ArgumentError("The event is not a factor, so it has no causes. Call coxph() afresh.")
        if response.start is not None and request.id is None:
            raise ArgumentError(
                "Start-stop rows with a factor event need id=, to follow each subject's states."
            )
        self.design = read_design(request, data, response, tt=tt)
        self.design.sample.require_events()
        self.source, self._by_source = np.zeros(data.n, dtype=np.intp), dict[str, Design]()
        if response.start is not None or self._has_repeats(self.design.sample):
            # A row that lacks a covariate still moves its subject to another state.
            bare = replace(request.parsed, strata=(), offsets=(), clusters=(), removed=())
            plain = replace(request, weights=None, cluster=None)
            self._follow(draw_sample(plain, bare, data.evaluator, (), response))

    @staticmethod
    def _has_repeats(sample: Sample) -> bool:
        return sample.id is not None and len(sample.id_values) < sample.n

    def _follow(self, sample: Sample) -> None:
        rows, event = sample.response, sample.response.event.astype(np.intp)
        self.source[sample.rows] = states_at_risk(
            sample.id, rows.start, rows.stop, event + (event > 0), sample.id_values, allow_gaps=True
        )

    @cached_property
    def competing(self) -> bool:
        return not self.source[self.design.sample.rows].any()

    def transitions(self) -> list[Transition]:
        """Those that occur, in R's order: by the state entered, then the state left."""
        sample, count = self.design.sample, len(self.states)
        happened = weighted(sample.response.event, sample.weights) > 0
        keys = np.unique((sample.response.event.astype(np.intp) * count + self.source[sample.rows])[happened])
        if len(keys) > MAX_TRANSITIONS:
            raise DataError(
                f"{sample.response.names['event']} gives {len(keys):,} kinds of transition, and the limit is "
                f"{MAX_TRANSITIONS}. Check that it is the event, and merge its rare levels."
            )
        return [Transition(self.states[key % count], self.states[key // count]) for key in keys.tolist()]

    def _read(self, source: str, response: Response) -> Design:
        """The design of the rows that are in one state."""
        request = self.request
        if not self.competing:
            at_risk, in_source = (
                np.zeros(len(self.source), dtype=bool),
                self.source == self.states.index(source),
            )
            at_risk[self.design.sample.rows] = True
            response = replace(response, event=response.event * in_source)
            request = replace(request, subset=pd.Series(at_risk & in_source))
        return replace(read_design(request, open_data(request), response, tt=self.tt), request=self.request)

    def _design(self, transition: Transition) -> Design:
        source, target = transition
        if self.design.varies_in_time:  # read afresh, so that knots in time lie among its own events
            return self._read(source, _entering(self.response, target))
        if source not in self._by_source:
            self._by_source[source] = self.design if self.competing else self._read(source, self.response)
        design = self._by_source[source]
        sample = replace(design.sample, response=_entering(design.sample.response, target))
        rows = design.episodes.follow_up
        rows = replace(rows, event=rows.event & design.episodes.spread(sample.response.event > 0))
        episodes, fitting = replace(design.episodes, follow_up=rows), replace(design.fitting, follow_up=rows)
        return replace(design, sample=sample, episodes=episodes, fitting=fitting)

    def model(self, transition: Transition, ties: str | None, robust: bool | None) -> TransitionModel:
        try:
            design, ties = self._design(transition), "breslow" if ties is None else ties
            return TransitionModel(design, robust is not False, ties, transition, self.competing)
        except SurvFormulaError as error:
            raise type(error)(f"In the transition {transition}: {error}") from None


def transition_model(
    transition: Transition,
    request: Request,
    ties: str | None = None,
    robust: bool | None = None,
    tt: Any = None,
) -> TransitionModel:
    return _Paths(request, tt).model(transition, ties, check_robust(request, robust))


@dataclass(eq=False)
class Transitions:
    """The fits of all the transitions. `sample` has every row, and the factor event."""

    request: Request
    sample: Sample
    states: tuple[str, ...]
    transitions: list[Transition]
    fits: list[Fitted]

    @property
    def is_robust(self) -> bool:
        return self.fits[0].model.clusters is not None

    @cached_property
    def ends(self) -> list[tuple[int, int]]:
        """Each transition's two states, by position."""
        return [(self.states.index(one.source), self.states.index(one.target)) for one in self.transitions]

    @cached_property
    def labels(self) -> list[str]:
        """R's: ``1:2`` leads from the first state to the second."""
        return [f"{source + 1}:{target + 1}" for source, target in self.ends]

    @cached_property
    def names(self) -> list[str]:
        pairs = zip(self.fits, self.labels, strict=True)
        return [f"{name}_{label}" for fitted, label in pairs for name in fitted.model.names]

    @cached_property
    def slices(self) -> list[slice]:
        return column_slices(len(fitted.model.names) for fitted in self.fits)

    @cached_property
    def clusters(self) -> Ints:
        sample = self.sample
        return next(codes for codes in (sample.cluster, sample.id, np.arange(sample.n)) if codes is not None)

    def rows_of(self, fitted: Fitted) -> Ints:
        """Where one transition's rows lie among all."""
        table = np.arange(len(self.sample.table_index))
        own = fitted.design.sample
        return (
            np.arange(own.n)
            if own.n == self.sample.n
            else table[self.sample.rows].searchsorted(table[own.rows])
        )

    def cluster_sums(self, scores: list[Floats]) -> Floats:
        """The weighted scores of each transition's episodes, summed by cluster and set side by side."""
        sums, count = [], int(self.clusters.max()) + 1
        for fitted, values in zip(self.fits, scores, strict=True):
            episodes = fitted.design.episodes
            codes = episodes.spread(self.clusters[self.rows_of(fitted)])
            sums.append(sum_by_group(codes, weighted(values, episodes.follow_up.weights), count))
        return np.concatenate(sums, axis=1)

    @cached_property
    def covariance(self) -> Floats:
        """Of all the coefficients, with 0 for aliased ones."""
        naive = np.zeros((len(self.names), len(self.names)))
        for fitted, run in zip(self.fits, self.slices, strict=True):
            naive[run, run] = fitted.estimate.covariance
        if not self.is_robust:
            return naive
        influence = self.cluster_sums([fitted.scores() for fitted in self.fits]) @ naive
        covariance = influence.T @ influence
        for fitted, run in zip(self.fits, self.slices, strict=True):
            fitted.covariance = covariance[run, run]  # its own, which it need not compute again
        return covariance

    def problems(self) -> list[str]:
        pairs = zip(self.transitions, self.fits, strict=True)
        return [
            f"In the transition {one}: {problem}" for one, fitted in pairs for problem in fitted.problems()
        ]


def fit_transitions(request: Request, ties: str | None, robust: bool | None, tt: Any) -> Transitions:
    try:
        paths, robust = _Paths(request, tt), check_robust(request, robust)
        transitions = paths.transitions()
        models = [paths.model(one, ties, robust) for one in transitions]
    finally:
        request.scope.close()
    fits = [
        choose_candidates(model, partial(transition_model, model.transition, ties=ties, robust=robust, tt=tt))
        for model in models
    ]
    return Transitions(request, paths.design.sample, paths.states, transitions, fits)
