"""The operations of ``tmerge``: how dated updates become a column of start-stop rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.engine.time_merge import Merged
from survformula.errors import ArgumentError, DataError
from survformula.formula.arguments import match_arguments
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Call
from survformula.formula.parser import parse_expression
from survformula.ped.frames import column_of, take_rows

COVARIATES, EVENTS = ("tdc", "cumtdc"), ("event", "cumevent")


class Operation(NamedTuple):
    """``name = kind(time, values, initial)``, evaluated on every row of the second table."""

    name: str
    call: Call
    time: Floats
    values: pd.Series | None
    initial: Any

    @property
    def kind(self) -> str:
        """``tdc``, ``cumtdc``, ``event`` or ``cumevent``."""
        return self.call.function


def read_operation(name: str, text: object, evaluator: Evaluator, tdcstart: Any) -> Operation:
    """Evaluate an argument such as ``bili="tdc(day, bili)"``."""
    call = parse_expression(text) if isinstance(text, str) else None
    if not (isinstance(call, Call) and call.function in COVARIATES + EVENTS):
        raise ArgumentError(
            f"{name}= must be text that calls tdc(), cumtdc(), event() or cumevent(), such as "
            f'{name}="tdc(day, {name})". Settings go in options=, as in options={{"delay": 7}}.'
        )
    parameters = ("time", "value", "init") if call.function in COVARIATES else ("time", "value")
    arguments = match_arguments(call, parameters)
    values = None
    if "value" in arguments:
        values = column_of(arguments["value"], evaluator)
        if call.function.startswith("cum") and not (
            isinstance(values.dtype, np.dtype) and values.dtype.kind == "i"
        ):
            values = pd.Series(evaluator.numeric(arguments["value"]))
    initial = 0 if values is None else tdcstart
    if "init" in arguments:
        given = evaluator.constant(arguments["init"])
        if np.size(given) != 1:
            raise arguments["init"].error("The initial value must be a single value.")
        initial = given if isinstance(given, str) else given.item()
    return Operation(name, call, evaluator.numeric(arguments["time"]), values, initial)


def merged_column(
    operation: Operation, used: Ints, subject: Ints, merged: Merged, old: pd.Series | None
) -> pd.Series:
    """The operation's column on the split rows, on top of ``old`` if it updates an earlier one.

    ``used`` are the rows of the second table that ``merged`` was made from, and ``subject`` their subjects.
    """
    if operation.values is None:
        values = pd.Series(np.ones(len(used), dtype=np.int64))
    else:
        values = take_rows(operation.values, used[merged.order])
    subject = subject[merged.order]
    if operation.kind in EVENTS:
        marks, at_stop = values, merged.at_stop
        if operation.kind == "cumevent":
            marks = values.groupby(subject).cumsum(skipna=False)
            at_stop = _unless_zero(at_stop, values.to_numpy(), subject, operation.time[used[merged.order]])
        return _overlay(operation, marks, at_stop, no_event(marks) if old is None else old)
    if operation.kind == "tdc":
        return _overlay(
            operation, values, merged.in_force, _initial(operation, values) if old is None else old
        )
    base = _initial(operation, values) if old is None else old
    totals = np.append(values.groupby(subject).cumsum(skipna=False), 0)[merged.in_force]
    if not pd.api.types.is_numeric_dtype(base):
        raise operation.call.error(f"{operation.name} must start from a number.", kind=DataError)
    before = np.broadcast_to(base.to_numpy(), totals.shape)
    # A total that starts as missing counts from 0 once there is something to count.
    return pd.Series(np.where(pd.isna(before) & (merged.in_force >= 0), 0, before) + totals)


def no_event(column: pd.Series) -> pd.Series:
    """The one value that means censored in an event column: 0, False, "" or a factor's first level."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(pd.Categorical.from_codes([0], dtype=column.dtype))
    if column.dtype.kind in "fiub":
        return pd.Series([False]).astype(column.dtype)
    kind = pd.api.types.infer_dtype(column.dropna())
    return pd.Series([{"string": "", "boolean": False}.get(kind, 0)], dtype=column.dtype)


def overlay(values: pd.Series, picked: Ints, otherwise: pd.Series) -> pd.Series:
    """``values[picked]``, and where that is -1 the same row of ``otherwise``, or its only value."""
    rows = np.arange(len(picked)) if len(otherwise) == len(picked) else 0
    pooled = pd.concat([values, otherwise], ignore_index=True) if len(values) else otherwise
    return take_rows(pooled, np.where(picked >= 0, picked, len(values) + rows))


def _overlay(operation: Operation, values: pd.Series, picked: Ints, otherwise: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values) != pd.api.types.is_numeric_dtype(otherwise):
        raise operation.call.error(
            f"{operation.name} would mix numbers with text or a factor.",
            "Give it values of one kind.",
            DataError,
        )
    if (values.dtype.kind == "b") != (otherwise.dtype.kind == "b") and values.dtype.kind in "fiub":
        values, otherwise = values.astype(float), otherwise.astype(float)
    if isinstance(values.dtype, pd.CategoricalDtype) and isinstance(otherwise.dtype, pd.CategoricalDtype):
        levels = otherwise.cat.categories.union(values.cat.categories, sort=False)
        values, otherwise = values.cat.set_categories(levels), otherwise.cat.set_categories(levels)
    return overlay(values, picked, otherwise)


def _initial(operation: Operation, values: pd.Series) -> pd.Series:
    """The value before a subject's first update, in the dtype of the updates where it fits."""
    initial = operation.initial
    if pd.isna(initial):
        return take_rows(values, np.array([-1]), fill=True)
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values.cat.categories
        levels = levels if initial in levels else levels.append(pd.Index([initial]))
        return pd.Series(pd.Categorical([initial], levels, values.cat.ordered))
    if values.dtype.kind == "b" and initial in (0, 1):
        return pd.Series([bool(initial)])
    return pd.Series([int(initial) if isinstance(initial, float) and initial.is_integer() else initial])


def _unless_zero(at_stop: Ints, values: Floats, subject: Ints, time: Floats) -> Ints:
    """Forget the updates that add nothing at their time: a zero is a censoring, and no event."""
    tie = np.cumsum(np.append(True, (np.diff(subject) != 0) | (np.diff(time) != 0)))[: len(time)]
    counts = np.bincount(tie, values != 0)[tie]
    return np.where(np.append(counts, 0)[at_stop] > 0, at_stop, -1)
