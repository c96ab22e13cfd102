"""The piecewise-exponential model on rows that are split already: a Poisson regression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints, all_true
from survformula.design.design import Design
from survformula.design.new_rows import NewRows
from survformula.design.reading import open_data, read_design
from survformula.engine.blocks import Block, Fixed
from survformula.engine.intervals import snap
from survformula.engine.likelihood import Evaluation
from survformula.engine.linalg import row_chunks
from survformula.engine.risk_sets import FollowUp, Pieces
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
from survformula.ped.clock import TIME_COLUMNS, Clock, joint_codes
from survformula.ped.record import ped_cuts, ped_record
from survformula.terms.base import Data

_LEAST_ROWS_A_CELL = 2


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

    def _strata(self) -> Ints | None:
        """The combinations of the variables of few values that share a term with time, as in g * interval."""
        frame, strata, known = self.frame, None, set(TIME_COLUMNS)
        for names in (set(term_variables(self.design, j)) for j in range(len(self.design.terms))):
            if names - known and not names.isdisjoint(TIME_COLUMNS):
                finer = joint_codes(frame, sorted(names - known), strata)
                if _LEAST_ROWS_A_CELL * (finer.max() + 1) * self.pieces.count <= len(frame):
                    known, strata = known | names, finer
        return strata

    def _by_cell(self, rows: FollowUp) -> tuple[list[int], Floats]:
        """The terms that the stratum and interval decide; and any intercept, then their centred columns."""
        cells = rows.stratum_codes * self.pieces.count + self.intervals
        example = np.zeros((rows.stratum_codes.max() + 1) * self.pieces.count, dtype=np.intp)
        example[cells] = np.arange(rows.n)
        decided, parts, twins = [], [self._constant(example, example)], example[cells]
        for j, (block, centre) in enumerate(zip(self.design.blocks, self.centres, strict=True)):
            assert isinstance(block, Fixed)
            if _repeats(block.values, twins):
                decided.append(j)
                parts.append(block.values[example] - (centre.values if isinstance(centre, Fixed) else 0))
        return decided, np.hstack(parts)

    def likelihood(self) -> SplitPoisson:
        design, first = self.design, len(self.intercepts)
        rows, own = (
            replace(design.episodes.follow_up, strata=self._strata()),
            np.arange(first, len(self.names)),
        )
        timed, baseline = self._by_cell(rows)
        others = [j for j in range(len(design.terms)) if j not in timed]
        return SplitPoisson(
            rows=rows,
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


def _repeats(values: Floats, twins: Ints) -> bool:
    """Whether each row equals its twin, but for rounding."""
    size = np.abs(values[twins[:: 1 + len(twins) // 1000]]).max(axis=0)
    return all(
        all_true(np.abs(values[chunk] - values[twins[chunk]]) <= 1e-13 * size)
        for chunk in row_chunks(*values.shape)
    )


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
