"""From what a user asked for to a design."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.design.design import Design, build_columns, require_finite
from survformula.design.episodes import Episodes
from survformula.design.model_terms import ModelTerm, parts_of, read_terms
from survformula.engine.blocks import RowFactor
from survformula.engine.intervals import interval_ranges
from survformula.errors import ArgumentError
from survformula.formula.algebra import Formula
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Call
from survformula.formula.parser import parse_expression
from survformula.formula.request import Request
from survformula.formula.response import Response, read_response
from survformula.formula.sample import Sample, draw_sample
from survformula.terms.base import TERMS, Data, Fitting, Rows, Setup
from survformula.terms.limits import require_enough_events


def open_data(request: Request) -> Data:
    evaluator = Evaluator(request.tables[0], request.scope, extra_names=filter(None, TERMS))
    return Data(evaluator, request.tables, request.id)


def survival_response(request: Request, data: Data) -> Response:
    if request.parsed.response is None:
        message, remedy = "The formula has no left-hand side.", "Write Surv(time, status) before the ~."
        raise parse_expression(request.formula).error(message, remedy)
    return read_response(request.parsed.response, data.evaluator)


def _time_transforms(formula: Formula, tt: Any) -> list[Callable[..., Any] | str]:
    """One function for each tt() in the formula."""
    if tt is None:
        return []
    pending, calls = list({node for term in formula.terms for node in term}), 0
    while pending:
        if isinstance(node := pending.pop(), Call):
            calls += node.function == "tt"
            pending += [value for _, value in node.args]
    functions = list(tt) if isinstance(tt, list | tuple) else [tt] * calls
    if (
        not calls
        or len(functions) != calls
        or not all(callable(one) or isinstance(one, str) for one in functions)
    ):
        raise ArgumentError(
            "tt= must be a function of (x, t), or a list with one for each tt() term; "
            f"the formula has {calls}."
        )
    return functions


def _split(sample: Sample, changes: list[tuple[Ints, Floats]], data: Data) -> Episodes:
    whole, response = Episodes.of(sample), sample.response
    if response.lower is not None and response.upper is not None:
        return whole.bracketed(response.lower, response.upper)
    if not changes:
        return whole
    position = np.full(data.n, -1)
    position[sample.rows] = np.arange(sample.n)
    rows, times = (
        position[np.concatenate([one[0] for one in changes])],
        np.concatenate([one[1] for one in changes]),
    )
    return whole.split_at(rows[rows >= 0], times[rows >= 0])


def _fitting(data: Data, sample: Sample, episodes: Episodes, cuts: Floats | None) -> Fitting:
    follow_up = episodes.follow_up
    positions = sample.rows if episodes.owner is None else np.arange(data.n)[sample.rows][episodes.owner]
    # A bracket's hazard is one integral, so it cannot be split where a carried value changes.
    rows = Rows(data, positions, follow_up.stop if episodes.brackets is None else None)
    if cuts is None:
        return Fitting(rows, follow_up)
    first, last = interval_ranges(follow_up.start, follow_up.stop, cuts)
    return Fitting(rows, follow_up, cuts, (last - first).astype(float))


def _unmeasured(terms: Sequence[ModelTerm], fitting: Fitting) -> Bools:
    """The episodes in which a carried value is missing, or has not been measured yet."""
    missing = np.zeros(fitting.rows.n, dtype=bool)
    for part in parts_of(list(terms)):
        if part.changes(fitting.rows.data) is not None:
            part.learn(fitting)
            block = part.columns(fitting.rows).block
            if isinstance(block, RowFactor):
                missing |= np.isnan(block.values).any(axis=1)
    return missing


def read_design(
    request: Request,
    data: Data,
    response: Response,
    *,
    formula: Formula | None = None,
    timed: bool = True,
    timefix: bool = True,
    intercept: bool = True,
    tt: Any = None,
    cutter: Callable[[Floats], Floats] | None = None,
) -> Design:
    """Learn the terms, and build their columns on the complete rows of the subset.

    Parameters
    ----------
    timed
        Whether the model has a hazard over follow-up, so that terms may vary in time.
    intercept
        Whether factors are coded as beside an intercept.
    cutter
        Gives the cuts of a piecewise-exponential model, from the times at which carried values change.
    """
    formula = formula or request.parsed
    terms = read_terms(
        formula, Setup(data, response if timed else None, _time_transforms(formula, tt)), intercept
    )
    parts = parts_of(terms)
    missing = [mask for part in parts for mask in part.missing(data)]
    changes = [found for part in parts if (found := part.changes(data)) is not None]
    cuts = None if cutter is None else cutter(np.concatenate([np.empty(0), *(times for _, times in changes)]))

    def drawn() -> tuple[Sample, Episodes]:
        sample = draw_sample(request, formula, data.evaluator, missing, response, timefix)
        episodes = _split(sample, changes, data) if timed else Episodes.of(sample)
        return sample, episodes if cuts is None else episodes.censored_at(cuts[-1])

    sample, episodes = drawn()
    while changes and (gaps := _unmeasured(terms, _fitting(data, sample, episodes, cuts))).any():
        lost = episodes.summed(~gaps * 1) == 0
        if not lost.any():
            episodes = episodes.kept(~gaps)
            break
        missing.append(np.isin(np.arange(data.n), np.arange(data.n)[sample.rows][lost]))
        sample, episodes = drawn()
    fitting = _fitting(data, sample, episodes, cuts)
    for part in parts:
        part.learn(fitting)
    columns = build_columns(terms, fitting.rows)
    if not data.wide:
        require_enough_events([term.parts[-1].node for term in terms], columns, sample.response.event)
    require_finite(terms, columns, fitting.rows)
    return Design(request, formula, sample, episodes, fitting, terms, columns)
