"""The piecewise-exponential model on rows that are split already: a Poisson regression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.design.design import Design
from survformula.design.new_rows import NewRows
from survformula.design.reading import open_data, read_design
from survformula.engine.blocks import Block
from survformula.engine.intervals import snap
from survformula.engine.likelihood import Evaluation
from survformula.engine.risk_sets import Pieces
from survformula.engine.solve import Estimate
from survformula.engine.split_poisson import SplitPoisson
from survformula.errors import ArgumentError, DataError
from survformula.formula.algebra import uses_dot
from survformula.formula.nodes import Name
from survformula.formula.parser import parse_expression
from survformula.formula.request import Request
from survformula.formula.response import Response
from survformula.formula.table import as_tables
from survformula.models.baselines import CurveBaseline
from survformula.models.model import Model, check_robust
from survformula.models.pamm_rows import (
    rows_in_their_intervals,
    rows_through_intervals,
    term_variables,
    used_columns,
)
from survformula.models.pem import OnIntervals
from survformula.ped.clock import Clock, value_codes, varies_within
from survformula.ped.record import ped_cuts, ped_record
from survformula.terms.base import Data


@dataclass(frozen=True, eq=False)
class Pamm(OnIntervals, Model):
    """`exposure` is the log of each row's time at risk, and `subjects` numbers the rows' subjects."""

    pieces: Pieces
    exposure: Floats
    subjects: Ints | None

    name = "pamm"
    shows_ratios = False
    predicts_log_hazard = True

    @property
    def baseline_names(self) -> Sequence[str]:
        return ("(Intercept)",) * self.design.formula.intercept

    @property
    def intercepts(self) -> Floats:
        return np.ones(len(self.baseline_names))

    @property
    def reported(self) -> slice:
        return slice(0, len(self.names))

    @property
    def n(self) -> int:
        return self.design.sample.n if self.subjects is None else int(self.subjects.max()) + 1

    @cached_property
    def centres(self) -> list[Block | None]:
        # A centred factor would drag the intercept along with a level that has no events.
        design = self.design
        return [
            block.centre()
            if design.formula.intercept and not all(part.levels for part in term.parts)
            else None
            for term, block in zip(design.terms, design.blocks, strict=True)
        ]

    @cached_property
    def clusters(self) -> Ints | None:
        clusters = super().clusters
        by_row = self.design.sample.cluster is None and self.design.sample.id is None
        return self.subjects if clusters is not None and by_row and self.subjects is not None else clusters

    @property
    def independent_rows(self) -> Ints | None:
        return self.subjects if self.clusters is None else self.clusters

    def response_of(self, data: Data) -> Response:
        return _response(self.design.request, data)[0]

    def _constant(self, strata: Ints, times: Floats) -> Floats:
        return np.ones((len(times), len(self.baseline_names)))

    def _terms_of_time(self) -> list[int]:
        """The terms that are the same for all the rows of an interval."""
        frame, ends = self.frame, self.pieces.cuts[self.intervals + 1]
        timed = {"tend"} if np.array_equal(frame["tend"].to_numpy(dtype=float), ends) else set()
        if "interval" in frame and not varies_within(self.intervals, value_codes(frame["interval"])):
            timed.add("interval")
        variables = (set(term_variables(self.design, j)) for j in range(len(self.design.terms)))
        return [j for j, names in enumerate(variables) if names and names <= timed]

    def _by_interval(self, positions: list[int]) -> Floats:
        """Any intercept and the centred columns of those terms, with a row for each interval."""
        example, ends = np.zeros(self.pieces.count, dtype=np.intp), self.pieces.cuts[1:]
        example[self.intervals] = np.arange(len(self.intervals))
        parts = [self._constant(example, ends)]
        for j in positions:
            values, centre = self.design.blocks[j].pairs(example, ends), self.centres[j]
            parts.append(values if centre is None else values - centre.pairs(0 * example, ends))
        return np.hstack(parts)

    def likelihood(self) -> SplitPoisson:
        design, timed, first = self.design, self._terms_of_time(), len(self.intercepts)
        others = [j for j in range(len(design.terms)) if j not in timed]
        baseline, own = self._by_interval(timed), np.arange(first, len(self.names))
        return SplitPoisson(
            rows=design.episodes.follow_up,
            intervals=self.intervals,
            exposure=self.exposure,
            offset=design.offset,
            pieces=self.pieces,
            baseline=baseline,
            intercepts=np.pad(self.intercepts, (0, baseline.shape[1] - first)),
            blocks=[design.blocks[j] for j in others],
            centres=[self.centres[j] for j in others],
            columns=np.concatenate([np.arange(first), *(own[design.slices[j]] for j in timed + others)]),
        )

    def baseline(self, estimate: Estimate, evaluation: Evaluation) -> CurveBaseline:
        return CurveBaseline(self._constant, estimate.coef, self.pieces)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The rows that were fitted."""
        return self.design.data.evaluator.table.frame.iloc[self.design.sample.rows]

    @cached_property
    def intervals(self) -> Ints:
        """The interval of each of them."""
        return self.pieces.containing(snap(self.frame["tend"].to_numpy(dtype=float), self.pieces.cuts))

    @cached_property
    def clock(self) -> Clock:
        names = [name for name in used_columns(self.design) if name in self.frame]
        return Clock.learn(self.frame, self.intervals, self.pieces.cuts, names)

    def rows(self, newdata: Any = None, with_strata: bool = True) -> NewRows:
        if newdata is None:
            return super().rows()
        return rows_in_their_intervals(self.design, self.clock, _one_frame(newdata))

    def rows_over_time(self, newdata: Any = None, with_strata: bool = True) -> NewRows:
        frame = self.frame if newdata is None else _one_frame(newdata)
        return rows_through_intervals(self.design, self.clock, frame, self.intervals[0])


def _one_frame(data: Any) -> pd.DataFrame:
    first, *others = as_tables(data)
    if others:
        raise ArgumentError("A pamm() fit reads one frame of split rows. Join the tables with as_ped().")
    return first.frame


def _response(request: Request, data: Data) -> tuple[Response, Floats]:
    """The status with each row's time at risk, and the log of that time."""
    node, table = request.parsed.response, data.evaluator.table
    if node is None or node.label.startswith("Surv("):
        raise (node or parse_expression(request.formula)).error(
            "pamm() takes the formula of a Poisson regression on split rows.",
            "Write ped_status on the left; or give pem() the unsplit data and Surv().",
        )
    for name in ("tend", "offset"):
        if name not in table:
            raise DataError(f"The data has no column {name}. Give pamm() a frame made by as_ped().")
    status, exposure, end = (data.evaluator.numeric(one) for one in (node, Name("offset"), Name("tend")))
    if not ((status == 0) | (status == 1) | np.isnan(status)).all():
        raise node.error(f"{node.label} must be 0 or 1 in each row.", "Use the column ped_status.", DataError)
    if np.isinf(exposure).any():
        raise DataError("The column offset is infinite in some rows, which have no time at risk. Drop them.")
    start = data.evaluator.numeric(Name("tstart")) if "tstart" in table else end - np.exp(exposure)
    stop = start + np.exp(exposure)
    stop = np.where(np.abs(stop - end) <= 1e-9 * np.abs(end), end, stop)
    return Response(start, stop, status, names={"event": node.label, "stop": "tend"}), exposure


def pamm_model(request: Request, robust: bool | None = None) -> Pamm:
    data, formula = open_data(request), request.parsed
    if formula.strata:
        raise formula.strata[0].error(
            "pamm() has no baseline of its own to stratify.",
            "Cross the variable with the terms in time, as in g * interval or g + s(tend, by = g).",
        )
    if uses_dot(request.formula) and (Name("offset"),) in formula.terms:
        raise parse_expression(request.formula).error(
            "Here . includes the column offset, which reveals when each row ended.", "Name the terms."
        )
    response, exposure = _response(request, data)
    formula = replace(formula, offsets=tuple(node for node in formula.offsets if node != Name("offset")))
    data = replace(data, split=response)
    design: Design = read_design(
        request, data, response, formula=formula, timed=False, timefix=False, intercept=formula.intercept
    )
    design.sample.require_events()
    table, rows = data.evaluator.table, design.sample.rows
    record, subjects = ped_record(table.frame), design.sample.id
    if subjects is None and (name := "id" if record is None else record.id) in table:
        subjects = table.series(name).iloc[rows].factorize(use_na_sentinel=False)[0]
    return Pamm(
        design, check_robust(request, robust), Pieces(ped_cuts(table.frame)), exposure[rows], subjects
    )
