"""Splitting rows at given times, with the columns of R's ``survSplit``."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.intervals import SplitRows, checked_cuts, distinct, snap, split_rows
from survformula.errors import ArgumentError, DataError
from survformula.formula.algebra import Formula, parse_formula
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Name
from survformula.formula.parser import parse_expression
from survformula.formula.request import Request
from survformula.formula.response import Response
from survformula.ped import frames

_DEFAULT_NAMES = {"start": "tstart", "stop": "tstop", "event": "event"}


class NewNames(NamedTuple):
    """The names asked for; None leaves a column out, or lets the response name it."""

    id: str | None
    start: str | None
    stop: str | None
    event: str | None
    episode: str | None
    added: str | None


def split_frame(
    request: Request, cut: ArrayLike, names: NewNames, zero: float | None, timefix: bool
) -> pd.DataFrame:
    """Split each row of the request's table at the cuts."""
    table = frames.one_table(request, "surv_split")
    formula, evaluator = parse_formula(request.formula, table.names), Evaluator(table, request.scope)
    response = frames.read_follow_up(formula, evaluator)
    kept = _subset(request, formula, evaluator)
    response = response.take(kept).with_ties_merged() if timefix else response.take(kept)
    start, cuts = _start(response, zero), checked_cuts(cut)
    if timefix:
        times = np.concatenate([start, response.stop])
        cuts = distinct(snap(cuts, np.sort(times[np.isfinite(times)])))

    old = _kept_columns(formula, evaluator)
    if names.id is not None and names.id not in old:
        old[names.id] = table.series(names.id) if names.id in table else pd.Series(np.arange(1, table.n + 1))
    untimed = np.isnan(start) | np.isnan(response.stop)
    pieces = _split(start, response.stop, cuts, untimed, len(old) + len(names))
    new, extra = _response_columns(pieces, response, names, evaluator), _extra_columns(pieces, untimed, names)
    own = {frames.column_name(parse_expression(label)) for label in response.names.values()}
    overwritten = own.intersection(name for name, _ in new)
    copies = {name: column for name, column in old.items() if name not in overwritten}
    frames.refuse_clashes(
        [*copies, *(name for name, _ in new + extra)],
        "Choose another name with start=, end=, event=, episode= or added=.",
    )
    return frames.assemble(
        dict.fromkeys(old) | frames.repeat_rows(copies, kept[pieces.row]) | dict(new + extra)
    )


def _split(start: Floats, stop: Floats, cuts: Floats, untimed: Bools, columns: int) -> SplitRows:
    """A row that lacks a time passes through as one piece of the last interval, and gets its times back."""
    bounds = np.concatenate([[-np.inf], cuts, [np.inf]])
    pieces = split_rows(
        np.where(untimed, cuts[-1], start), np.where(untimed, np.inf, stop), bounds, columns=columns
    )
    copied = untimed[pieces.row]
    pieces.start[copied], pieces.stop[copied] = start[untimed], stop[untimed]
    return pieces


def _extra_columns(pieces: SplitRows, untimed: Bools, names: NewNames) -> list[tuple[str, Any]]:
    extra: list[tuple[str, Any]] = []
    if names.episode is not None:
        episode = pieces.interval + 1
        extra.append(
            (names.episode, np.where(untimed[pieces.row], np.nan, episode) if untimed.any() else episode)
        )
    if names.added is not None:
        extra.append((names.added, ~pieces.last))
    return extra


def _subset(request: Request, formula: Formula, evaluator: Evaluator) -> Ints:
    """The positions of the rows in the subset, whatever they lack."""
    if request.subset is None and evaluator.table.n:
        return np.arange(evaluator.table.n)
    complete = Response(None, *np.ones((2, evaluator.table.n)))
    sample = frames.usable_rows(request, replace(formula, strata=()), evaluator, complete, timefix=False)
    return np.arange(evaluator.table.n)[sample.rows]


def _start(response: Response, zero: float | None) -> Floats:
    if response.start is not None:
        if zero is not None:
            raise ArgumentError("zero= has no use with Surv(start, stop, event), which has its own starts.")
        return response.start
    if zero is None:
        zero = 0.0
    if not isinstance(zero, int | float | np.number) or not np.isfinite(zero):
        raise ArgumentError(f"zero={zero!r} must be a finite number.")
    if early := np.count_nonzero(response.stop <= zero):
        raise DataError(
            f"{response.names['stop']} is {zero:g} or less in {early:,} of the rows, which have no time at "
            "risk. Drop them, or start follow-up earlier with zero=."
        )
    return np.full(len(response.stop), float(zero))


def _kept_columns(formula: Formula, evaluator: Evaluator) -> dict[str, pd.Series]:
    """The formula's variables; for a lone dot, the whole table in its own order."""
    if formula.text.endswith("~ ."):
        return {name: evaluator.table.series(name) for name in evaluator.table.names}
    return frames.columns_of(frames.formula_variables(formula), evaluator)


def _response_columns(
    pieces: SplitRows, response: Response, names: NewNames, evaluator: Evaluator
) -> list[tuple[str, Any]]:
    event = np.where(pieces.last, response.event[pieces.row], 0.0)
    status: Any = event if np.isnan(event).any() else event.astype(np.int64)
    if response.states:
        levels = evaluator.factor(parse_expression(response.names["event"])).levels
        status = pd.Categorical.from_codes(np.nan_to_num(event, nan=-1).astype(np.intp), levels)
    values = {"start": pieces.start, "stop": pieces.stop, "event": status}
    return [(getattr(names, role) or _own_name(response, role), values[role]) for role in values]


def _own_name(response: Response, role: str) -> str:
    node = parse_expression(response.names[role]) if role in response.names else None
    return node.name if isinstance(node, Name) else _DEFAULT_NAMES[role]
