"""Piecewise-exponential data: a row for each subject and interval at risk."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survformula.arrays import Floats, Ints
from survformula.engine.intervals import SplitRows, choose_cuts, interval_ranges, limit_table, split_rows
from survformula.errors import ArgumentError, DataError
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Call, Name, Node
from survformula.formula.request import Request
from survformula.formula.response import Response
from survformula.ped import frames
from survformula.ped.histories import ConcurrentColumns, CumulativeColumns
from survformula.ped.labels import interval_factor
from survformula.ped.record import INTERVAL_COLUMNS, PedRecord

SMALLER = "Give fewer cut points in cut=, or fit with pem(), which never builds these rows."


def build_ped(request: Request, cut: ArrayLike | None, max_time: float | None) -> pd.DataFrame:
    """Split the subjects' follow-up, and attach their covariates and exposure histories."""
    request = _with_id(request)
    formula, evaluator = request.parsed, Evaluator(request.tables[0], request.scope)
    response = frames.read_follow_up(formula, evaluator)
    sample = frames.usable_rows(replace(request, id=None), replace(formula, strata=()), evaluator, response)
    response, kept = sample.response, np.arange(evaluator.table.n)[sample.rows]
    nodes = frames.formula_variables(formula)
    concurrent, cumulative = _exposure_terms(nodes, request, evaluator, response)
    covariates = _covariates(nodes, evaluator, request.id, [n for term in concurrent for n in term.names])
    names = [request.id, *INTERVAL_COLUMNS, *covariates]
    names += [name for term in concurrent for name in term.names]
    names += [name for term in cumulative for name in term.names] + ["cause"] * bool(response.states)
    frames.refuse_clashes(names, "Rename that column, or tell cumulative() terms apart with suffix=.")

    changes = np.concatenate([np.empty(0), *(term.change_times() for term in concurrent)])
    cuts = choose_cuts(response.start, response.stop, response.event, cut, max_time, changes)
    first, last = interval_ranges(response.start, response.stop, cuts)
    if (first == last).all():
        raise ArgumentError(f"Nobody is at risk before the last cut, {cuts[-1]:g}. Give later cut points.")
    limit_table(int((last - first).sum()) * max(len(response.states), 1), len(names), SMALLER)
    pieces, status = _stack_causes(split_rows(response.start, response.stop, cuts), response)
    rows = kept[pieces.row]

    columns = _ids(request, rows) | _interval_columns(pieces, status, cuts)
    columns |= frames.repeat_rows(covariates, rows)
    for carried in concurrent:
        columns |= carried.columns(rows, columns["tend"])
    windows = tuple(term.window_at(cuts) for term in cumulative)
    for term, window in zip(cumulative, windows, strict=True):
        term.warn_if_sparse(window, kept, first, last)
        columns |= term.columns(rows, pieces.interval, cuts, window)
    if causes := response.states:
        codes = np.repeat(np.arange(len(causes)), len(rows) // len(causes))
        columns["cause"] = pd.Categorical.from_codes(codes, causes, validate=False)
    ped = frames.assemble(columns)
    PedRecord(cuts, request.id, windows, causes).attach(ped)
    return ped


def _with_id(request: Request) -> Request:
    if request.id is None:
        return replace(request, id="id")
    if not isinstance(request.id, str):
        raise ArgumentError('id= must be the name of a column, such as id="patient".')
    return request


def _ids(request: Request, rows: Ints) -> dict[str, Any]:
    subjects = request.tables[0]
    if request.id not in subjects:
        return {request.id: rows + 1}
    return frames.repeat_rows({request.id: subjects.series(request.id)}, rows)


def _calls(nodes: list[Node], *functions: str) -> list[Call]:
    return [node for node in nodes if isinstance(node, Call) and node.function in functions]


def _exposure_terms(
    nodes: list[Node], request: Request, evaluator: Evaluator, response: Response
) -> tuple[list[ConcurrentColumns], list[CumulativeColumns]]:
    concurrent = [ConcurrentColumns(call, request, evaluator) for call in _calls(nodes, "concurrent")]
    calls = _calls(nodes, "cumulative")
    time_names = [label for role, label in response.names.items() if role != "event"]
    cumulative = [CumulativeColumns(call, request, evaluator, time_names, len(calls) > 1) for call in calls]
    if len(request.tables) > 1 and not (concurrent or cumulative):
        raise DataError(
            "data lists exposure tables, but no term reads them. Add concurrent() or cumulative() to the "
            "formula, or give the subjects' table alone."
        )
    return concurrent, cumulative


def _covariates(
    nodes: list[Node], evaluator: Evaluator, id: str, replaced: Collection[str]
) -> dict[str, pd.Series]:
    """The columns that the formula mentions, untransformed, for the model's own formula to use."""
    table, exposures = evaluator.table, _calls(nodes, "concurrent", "cumulative")
    columns: dict[str, pd.Series] = {}
    for node in nodes:
        from_dot = isinstance(node, Name) and node.source[node.start : node.end] == "."
        if node in exposures or (from_dot and frames.column_name(node) in replaced):
            continue
        inside = [name for name in node.variables if name in table]
        columns |= (
            {name: table.series(name) for name in inside} if inside else frames.columns_of([node], evaluator)
        )
        for name in node.variables:
            if name not in table:  # A constant such as the k of ns(age, df = k), or else a misspelling.
                evaluator.look_up(Name(name, source=node.source, start=node.start, end=node.end))
    columns.pop(id, None)
    return columns


def _stack_causes(pieces: SplitRows, response: Response) -> tuple[SplitRows, Ints]:
    """The pieces once for each cause, and whether each ends in an event of its cause."""
    ends = np.flatnonzero(pieces.last)
    causes = np.arange(1, max(len(response.states), 1) + 1)
    status = np.zeros((len(causes), len(pieces.row)), dtype=np.int64)
    status[:, ends] = response.event[pieces.row[ends]] == causes[:, None]
    if len(causes) > 1:
        pieces = SplitRows(*(np.tile(part, len(causes)) for part in pieces))
    return pieces, status.ravel()


def _interval_columns(pieces: SplitRows, status: Ints, cuts: Floats) -> dict[str, Any]:
    return {
        "tstart": pieces.start,
        "tend": cuts[1:][pieces.interval],
        "interval": interval_factor(cuts, pieces.interval),
        "offset": np.log(pieces.stop - pieces.start),
        "ped_status": status,
    }
