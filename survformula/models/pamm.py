"""The piecewise-exponential model on rows that are split already: a Poisson regression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.design.design import Design
from survformula.design.model_terms import ModelTerm
from survformula.design.new_rows import NewRows
from survformula.design.reading import open_data, read_design
from survformula.engine.blocks import Block, Fixed, Pointwise
from survformula.engine.intervals import snap
from survformula.engine.likelihood import Evaluation
from survformula.engine.poisson import PoissonLikelihood
from survformula.engine.predictor import Predictor
from survformula.engine.risk_sets import Pieces, single_node
from survformula.engine.solve import Estimate
from survformula.engine.sweep import Sweep
from survformula.errors import ArgumentError, DataError
from survformula.formula.nodes import Name
from survformula.formula.parser import parse_expression
from survformula.formula.request import Request
from survformula.formula.response import Response
from survformula.formula.table import Table, as_tables
from survformula.formula.values import Matrix
from survformula.models.baselines import CurveBaseline
from survformula.models.model import Model, check_robust
from survformula.models.pem import OnIntervals
from survformula.ped.labels import interval_labels
from survformula.ped.newdata import interval_table
from survformula.ped.record import ped_cuts, ped_record
from survformula.terms.base import Data, Rows

TIME_COLUMNS = ("tstart", "tend", "intlen", "intmid", "interval")


def _variables(term: ModelTerm) -> set[str]:
    return {name for part in term.parts for name in part.all_variables}


@dataclass(frozen=True, eq=False)
class _OnEachInterval(Pointwise):
    """A term of the time columns, for rows that are followed through the intervals."""

    term: ModelTerm
    data: Data
    profiles: pd.DataFrame
    pieces: Pieces
    width: int

    @property
    def size(self) -> int:
        return self.width

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        frame = _with_times(self.profiles.iloc[rows], self.pieces.cuts, self.pieces.containing(times))
        return self.term.columns(Rows(self.data.replaced([Table(frame)]))).block.pairs(
            np.arange(len(rows)), times
        )

    def breaks(self, times: Floats) -> None:
        return None


def _with_times(
    frame: pd.DataFrame, cuts: Floats, intervals: Ints, names: Sequence[str] = TIME_COLUMNS
) -> pd.DataFrame:
    times = interval_table(cuts).iloc[intervals]
    return frame.assign(**{name: times[name].array for name in names})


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
        return [block.centre() if self.design.formula.intercept else None for block in self.design.blocks]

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

    def likelihood(self) -> PoissonLikelihood:
        design, rows = self.design, self.design.episodes.follow_up
        offset = self.exposure if design.offset is None else self.exposure + design.offset
        sweep = Sweep(Predictor(design.blocks, self.centres, np.arange(rows.n), offset), single_node(rows.n))
        times, none = rows.stop[rows.counted], np.empty(0, dtype=np.intp)
        return PoissonLikelihood(
            sweep,
            rows,
            times,
            self._constant(none, np.zeros(1)),
            self._constant(none, times),
            self.intercepts,
        )

    def baseline(self, estimate: Estimate, evaluation: Evaluation) -> CurveBaseline:
        return CurveBaseline(self._constant, estimate.coef, self.pieces)

    def intervals_of(self, frame: pd.DataFrame) -> Ints | None:
        """The interval that each row of new data names, by whichever time column it has."""
        cuts = self.pieces.cuts
        if "tend" in frame:
            return self.pieces.containing(snap(frame["tend"].to_numpy(dtype=float), cuts))
        if "interval" in frame:
            intervals = pd.Index(interval_labels(cuts)).get_indexer(frame["interval"].astype(str))
            if (intervals < 0).any():
                raise DataError(
                    f"{frame['interval'].iloc[intervals.argmin()]} is not an interval of the fit."
                )
            return intervals
        return None

    def rows(self, newdata: Any = None, with_strata: bool = True) -> NewRows:
        if newdata is None:
            return super().rows()
        frame = as_tables(newdata)[0].frame
        used = set().union(*map(_variables, self.design.terms))
        absent = [name for name in TIME_COLUMNS if name in used and name not in frame]
        if absent and (intervals := self.intervals_of(frame)) is not None:
            frame = _with_times(frame, self.pieces.cuts, intervals, absent)
        return super().rows(frame)

    def rows_over_time(self, newdata: Any = None, with_strata: bool = True) -> NewRows:
        design = self.design
        table = design.data.evaluator.table
        record = ped_record(table.frame)
        used = set().union(*map(_variables, design.terms))
        if (record is None or record.windows) and any(
            isinstance(table.column(name), Matrix)
            and (record is None or name in {one.column for one in record.windows})
            for name in used
            if name in table and name.startswith("LL")
        ):
            raise ArgumentError(
                "The matrix columns of a cumulative effect change from interval to interval, "
                "so one row cannot "
                "be followed over time. Give a row for each interval, or put cumulative() in a pem() formula."
            )
        frame = table.frame.iloc[design.sample.rows] if newdata is None else as_tables(newdata)[0].frame
        first = self.pieces.containing(design.episodes.follow_up.stop[:1]).repeat(len(frame))
        rows = super().rows(_with_times(frame, self.pieces.cuts, first))
        profiles = frame.iloc[rows.complete][[name for name in frame if name in used]]
        blocks = [
            _OnEachInterval(term, design.data, profiles, self.pieces, block.size)
            if _variables(term).intersection(TIME_COLUMNS) and isinstance(block, Fixed) and block.size
            else block
            for term, block in zip(design.terms, rows.blocks, strict=True)
        ]
        return replace(rows, blocks=blocks)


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
    response, exposure = _response(request, data)
    formula = replace(formula, offsets=tuple(node for node in formula.offsets if node != Name("offset")))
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
