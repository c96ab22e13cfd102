"""``Surv()``: the times and events of a formula's left-hand side."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from survformula.arrays import Bools, Floats, all_true, any_true
from survformula.errors import DataError, warn
from survformula.formula.arguments import match_arguments
from survformula.formula.evaluator import Evaluator
from survformula.formula.labels import listing, number_label, quoted
from survformula.formula.nodes import Call, Node
from survformula.formula.values import Factor, Logical, Rows, Text

TIE_TOLERANCE = float(np.sqrt(np.finfo(float).eps))

_TIMES = ("start", "stop", "lower", "upper")
_ROLES = {
    "right": ("stop", "event"),
    "left": ("stop", "event"),
    "counting": ("start", "stop", "event"),
    "interval": ("lower", "upper", "event"),
    "interval2": ("lower", "upper"),
}


@dataclass(eq=False)
class Response:
    """Follow-up over ``(start, stop]``, one entry a row, NaN where missing.

    ``event`` is 0 for censored, else 1 or the position from 1 in ``states``. Left- and interval-censored
    data has the event in ``(lower, upper]``, with infinite open ends; ``stop`` is then ``upper``, or
    ``lower`` for a right-censored row. ``names`` holds the label of each argument by its role.
    """

    start: Floats | None
    stop: Floats
    event: Floats
    states: tuple[str, ...] = ()
    lower: Floats | None = None
    upper: Floats | None = None
    names: dict[str, str] = field(default_factory=dict)

    @property
    def missing(self) -> Bools:
        """Which rows lack a time or the event."""
        missing = np.isnan(self.stop) | np.isnan(self.event)
        return missing if self.start is None else missing | np.isnan(self.start)

    def _times(self) -> dict[str, Floats]:
        return {role: times for role in _TIMES if (times := getattr(self, role)) is not None}

    def _with(self, arrays: dict[str, Floats]) -> Response:
        return replace(self, **arrays)  # type: ignore[arg-type]

    def take(self, rows: Rows) -> Response:
        """The given rows."""
        start, lower, upper = (None if x is None else x[rows] for x in (self.start, self.lower, self.upper))
        return Response(start, self.stop[rows], self.event[rows], self.states, lower, upper, self.names)

    def with_ties_merged(self) -> Response:
        """Give times that differ only by rounding error the smallest of their values, as ``aeqSurv`` does."""
        times = self._times()
        pooled = self.stop if len(times) == 1 else np.concatenate(list(times.values()))
        if all_true((pooled == np.rint(pooled)) & (abs(pooled) < 1 / TIE_TOLERANCE)):
            return self
        ordered = pooled[np.isfinite(pooled)]
        ordered.sort()
        distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
        if len(distinct) < 2:
            return self
        # R's tolerance is absolute for small times, which on a tiny scale would tie them all.
        size = float(abs(distinct).sum()) / len(distinct)
        apart = distinct[1:] - distinct[:-1] > TIE_TOLERANCE * max(size, min(1, 1000 * size))
        if all_true(apart):
            return self
        moved = distinct[1:][~apart]
        kept = distinct[np.append(True, apart)]
        targets = kept[np.searchsorted(kept, moved) - 1]

        def merged(x: Floats) -> Floats:
            at = pd.Index(moved).get_indexer(x)
            return np.where(at < 0, x, targets[at])

        result = self._with({role: merged(x) for role, x in times.items()})
        if result.start is not None and (empty := np.count_nonzero(result.start == result.stop)):
            raise DataError(
                f"{self.names.get('start', 'start')} and {self.names.get('stop', 'stop')} differ only by "
                f"rounding error in {empty:,} rows. Round the times, and drop the rows of no length."
            )
        return result


def read_response(node: Node, evaluator: Evaluator) -> Response:
    """Evaluate ``Surv(...)`` on every row, with R's arguments and coding of events."""
    if not (isinstance(node, Call) and node.function == "Surv"):
        raise node.error("The left-hand side must be a call of Surv().", "Write Surv(time, status) ~ ...")
    args = match_arguments(node, ("time", "time2", "event", "type", "origin"))
    given = [args[name] for name in ("time", "time2", "event") if name in args]
    kind = evaluator.choice(args["type"], [*_ROLES, "mstate"]) if "type" in args else ""
    as_states = kind == "mstate"
    if kind in ("", "mstate"):
        kind = "counting" if len(given) == 3 else "right"
    if len(given) != len(_ROLES[kind]) and (kind, len(given)) != ("right", 1):
        raise node.error(
            f'Surv(type = "{kind}") takes {len(_ROLES[kind])} variables: {", ".join(_ROLES[kind])}.'
        )
    nodes = dict(zip(_ROLES[kind], given, strict=False))
    names = {role: argument.label for role, argument in nodes.items()}
    times = {role: evaluator.numeric(argument) for role, argument in nodes.items() if role != "event"}
    if "origin" in args:
        times = {role: x - evaluator.numeric(args["origin"]) for role, x in times.items()}
    if kind.startswith("interval"):
        lower, upper = _interval_ends(nodes.get("event"), evaluator, times["lower"], times["upper"])
        return _censored(node, lower, upper, {"stop": names["upper"], "event": names["upper"], **names})
    stop = times["stop"]
    if "event" not in nodes:
        return Response(None, stop, np.ones(len(stop)), names={**names, "event": "1"})
    event, states = _events(nodes["event"], evaluator, as_states)
    if kind == "left":
        if states:
            raise nodes["event"].error("Left-censored data cannot have a factor as its event.")
        return _censored(node, np.where(event == 0, -np.inf, stop * event), stop, names)
    start = _checked_start(node, times["start"], stop, names) if kind == "counting" else None
    return Response(start, stop, event, states, names=names)


def _events(node: Node, evaluator: Evaluator, as_states: bool) -> tuple[Floats, tuple[str, ...]]:
    value = evaluator.vector(node)
    if as_states or isinstance(value, Factor):
        factor = evaluator.factor(node)
        return np.where(factor.codes < 0, np.nan, factor.codes), factor.levels[1:]
    if isinstance(value, Text):
        raise node.error(
            f"The event {node.label} is text: {listing([quoted(level) for level in value.levels])}.",
            f"Say which is the event, as in {node.label} == {quoted(max(value.levels, default='dead'))}, "
            "or make it a factor whose first level is censoring.",
            DataError,
        )
    status = evaluator.numeric(node)
    if isinstance(value, Logical):
        return status, ()
    shifted = evaluator.remember("coded 1/2", node, lambda: any_true(status == 2))
    # New rows with a status of 0 are censored under any coding; with a 1 beside it, they are coded 0/1.
    if shifted and not evaluator.learning and (status == 0).any() and not (status == 2).any():
        shifted = False
    event = status - 1 if shifted else status
    if any_true((event != 0) & (event != 1) & (event == event)):
        codes = listing([number_label(code) for code in np.unique(status[~np.isnan(status)])[:50]])
        expected = (
            "0/1, 1/2 or FALSE/TRUE" if evaluator.learning else f"{'1/2' if shifted else '0/1'} as in the fit"
        )
        raise node.error(
            f"The event {node.label} has the status codes {codes}, but must be coded {expected}.",
            f"Say which is the event, as in {node.label} == 2, "
            f"or write factor({node.label}) for competing risks.",
            DataError,
        )
    return event, ()


def _checked_start(call: Call, start: Floats, stop: Floats, names: dict[str, str]) -> Floats:
    backwards = stop <= start
    if not backwards.any():
        return start
    problem = f"{names['stop']} is not after {names['start']}"
    if not (stop > start).any():
        raise call.error(f"{problem} in any row.", "The order is Surv(start, stop, event).", DataError)
    warn(f"{problem} in {backwards.sum():,} of the rows, which count as missing.")
    return np.where(backwards, np.nan, start)


def _interval_ends(
    node: Node | None, evaluator: Evaluator, left: Floats, right: Floats
) -> tuple[Floats, Floats]:
    if node is None:
        return np.where(np.isnan(left), -np.inf, left), np.where(np.isnan(right), np.inf, right)
    status = evaluator.numeric(node)
    if not np.isin(status[~np.isnan(status)], (0, 1, 2, 3)).all():
        remedy = "Use 0 for right-censored, 1 for exact, 2 for left-censored and 3 for an interval."
        raise node.error(f"{node.label} has codes other than 0, 1, 2 and 3.", remedy, DataError)
    upper = np.select([status == 0, status < 3, status == 3], [np.inf, left, right], np.nan)
    return np.where(status == 2, -np.inf, left), upper


def _censored(call: Call, lower: Floats, upper: Floats, names: dict[str, str]) -> Response:
    backwards = lower > upper
    if backwards.any():
        problem = f"{names['lower']} is after {names['upper']}"
        if not ((lower < upper) & np.isfinite(lower) & np.isfinite(upper)).any() and backwards.sum() > 1:
            raise call.error(f"{problem} in every interval.", "Give the earlier end first.", DataError)
        warn(f"{problem} in {backwards.sum():,} of the rows, which count as missing.")
    missing = backwards | np.isnan(lower) | np.isnan(upper) | (np.isinf(lower) & np.isinf(upper))
    lower, upper = np.where(missing, np.nan, lower), np.where(missing, np.nan, upper)
    open_ended = np.isinf(upper)
    event = np.where(missing, np.nan, ~open_ended)
    return Response(None, np.where(open_ended, lower, upper), event, (), lower, upper, names)
