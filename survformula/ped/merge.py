"""Building start-stop rows from dated updates, as R's ``tmerge`` does.

A first call sets each subject's time at risk. Every operation then splits the rows at its own times.
An event must stay on the last piece of a row that a later call splits, so the result remembers in
``attrs["tmerge"]`` which of its columns are events.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.engine.intervals import limit_table, snap
from survformula.engine.time_merge import Spells, merge_times, overlapping
from survformula.errors import ArgumentError, DataError, choose, suggestion, warn
from survformula.formula.evaluator import Evaluator
from survformula.formula.exposure_tables import match_ids, some_ids
from survformula.formula.nodes import Name
from survformula.formula.parser import parse_expression
from survformula.formula.table import Table
from survformula.ped.frames import assemble, refuse_clashes, repeat_rows, take_rows
from survformula.ped.merge_operations import (
    EVENTS,
    Operation,
    merged_column,
    no_event,
    overlay,
    read_operation,
)

_NAME_OPTIONS = ("idname", "tstartname", "tstopname")
_OPTIONS = (*_NAME_OPTIONS, "delay", "na_rm", "tdcstart")


@dataclass
class ColumnRoles:
    """What the columns of a merged frame are."""

    idname: str
    tstartname: str = "tstart"
    tstopname: str = "tstop"
    events: list[str] = field(default_factory=list)
    covariates: list[str] = field(default_factory=list)


@dataclass
class _Rows:
    """The rows so far. Columns that no operation touches are repeated once, at the end, by ``source``."""

    spells: Spells
    source: Ints
    changed: dict[str, pd.Series]


def merge_frames(
    base: Table,
    evaluator: Evaluator,
    id: str,
    span: tuple[Any, Any],
    options: Mapping[str, Any] | None,
    texts: Mapping[str, Any],
) -> pd.DataFrame:
    """Apply the operations in ``texts``, evaluated on the second table, to the rows of ``base``."""
    settings = _checked_options(options or {})
    operations = [
        read_operation(name, text, evaluator, settings.get("tdcstart"))
        for name, given in texts.items()
        for text in (given if isinstance(given, list | tuple) else [given])
    ]
    ids = _column(evaluator.table, id, "data2")
    earlier = _remembered_roles(base)
    is_first = earlier is None
    roles = _first_roles(base, id, settings) if earlier is None else _later_roles(earlier, span, settings)
    base_ids = _column(base, id if is_first else roles.idname, "data1")
    base_subject, subject = match_ids(base_ids, ids, id)
    if is_first:
        rows = _first_rows(base, base_ids, ids, subject, *_span(evaluator, span, operations), roles)
    else:
        rows = _later_rows(base, base_ids, base_subject, roles)

    counts = [] if is_first else list(base.frame.attrs.get("tcount", ()))
    for operation in operations:
        counts.append(_apply(operation, subject, rows, base, roles, settings))
    limit_table(len(rows.source), len(base.names) + len(rows.changed), "Merge fewer columns.")
    new = {roles.tstartname: rows.spells.start, roles.tstopname: rows.spells.stop, **rows.changed}
    old = {name: base.series(name) for name in base.names} | {roles.idname: base_ids}
    copies = repeat_rows({name: column for name, column in old.items() if name not in new}, rows.source)
    frame = assemble(dict.fromkeys(old) | copies | new)
    frame.attrs = {"tmerge": json.dumps(asdict(roles)), "tcount": counts}
    return frame


def _apply(
    operation: Operation,
    subject: Ints,
    rows: _Rows,
    base: Table,
    roles: ColumnRoles,
    settings: Mapping[str, Any],
) -> dict[str, Any]:
    """Split ``rows`` at the operation's times and set its column; return the counts of how they fell."""
    name, is_update = operation.name, _register(operation, roles, base)
    usable = (subject >= 0) & ~np.isnan(operation.time)
    if operation.values is not None and settings.get("na_rm", True):
        usable &= operation.values.notna().to_numpy()
    used = np.flatnonzero(usable)
    time = operation.time[used]
    if operation.kind not in EVENTS and settings.get("delay"):
        entry = np.full(rows.spells.subject.max(initial=0) + 1, np.inf)
        np.minimum.at(entry, rows.spells.subject, rows.spells.start)
        time = np.where(time > entry[subject[used]], time + settings["delay"], time)
    bounds = np.unique(np.concatenate([rows.spells.start, rows.spells.stop]))
    merged = merge_times(rows.spells, subject[used], snap(time, bounds))

    if is_update and name not in rows.changed:
        rows.changed[name] = take_rows(base.series(name), rows.source)
    for other, column in rows.changed.items():
        if len(merged.row) == len(column):
            break
        if other in roles.events:
            rows.changed[other] = overlay(column, np.where(merged.last, merged.row, -1), no_event(column))
        else:
            rows.changed[other] = take_rows(column, merged.row)
    old = rows.changed[name] if is_update else None
    rows.changed[name] = merged_column(operation, used, subject[used], merged, old)
    rows.spells, rows.source = merged.spells, rows.source[merged.row]
    return {"name": name, **merged.counts, "missid": int(np.count_nonzero(subject < 0))}


def _register(operation: Operation, roles: ColumnRoles, base: Table) -> bool:
    """Note the role of the operation's column, and say whether it has had that role before."""
    name = operation.name
    refuse_clashes([roles.idname, roles.tstartname, roles.tstopname, name], "Choose another name.")
    own, other = (roles.events, roles.covariates)[:: 1 if operation.kind in EVENTS else -1]
    if name in other:
        message = f"{name} cannot be both an event and a time-dependent covariate."
        raise operation.call.error(message, "Choose another name.", ArgumentError)
    if name in own:
        return True
    if name in base and operation.kind not in EVENTS:
        warn(f"{operation.kind}() replaces the column {name} of data1. Choose another name to keep both.")
    own.append(name)
    return False


def _checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(options, Mapping):
        raise ArgumentError('options= must be a dict, such as options={"delay": 7}.')
    settings = {choose("option", str(key).replace(".", "_"), _OPTIONS): options[key] for key in options}
    delay = settings.get("delay", 0)
    if not isinstance(delay, int | float | np.number) or not 0 <= float(delay) < np.inf:
        raise ArgumentError(f"The option delay must be a number, 0 or more, not {delay!r}.")
    if np.ndim(settings.get("tdcstart", 0)):
        raise ArgumentError("The option tdcstart must be a single value.")
    return settings


def _column(table: Table, name: str, described: str) -> pd.Series:
    if not isinstance(name, str):
        raise ArgumentError('id= must be the name of a column, such as id="patient".')
    if name not in table:
        raise DataError(f"{described} has no column {name}. {suggestion(name, table.names)}".strip())
    return table.series(name)


def _first_roles(base: Table, id: str, settings: Mapping[str, Any]) -> ColumnRoles:
    names: dict[str, Any] = {"idname": id} | {key: settings[key] for key in _NAME_OPTIONS if key in settings}
    roles = ColumnRoles(**names)
    taken = [name for name in base.names if name not in (id, roles.tstartname)]
    refuse_clashes(
        [*taken, roles.idname, roles.tstartname, roles.tstopname],
        "Rename it in data1. If data1 came from tmerge(), an operation such as merge() has dropped its "
        "attrs, which say which columns are events: copy them back with data1.attrs = earlier.attrs.",
    )
    return roles


def _remembered_roles(base: Table) -> ColumnRoles | None:
    """The roles of the columns that are left, if ``base`` is still the result of an earlier call."""
    if "tmerge" not in base.frame.attrs:
        return None
    roles = ColumnRoles(**json.loads(base.frame.attrs["tmerge"]))
    roles.events = [name for name in roles.events if name in base]
    roles.covariates = [name for name in roles.covariates if name in base]
    return roles if roles.tstartname in base or roles.tstopname in base else None


def _later_roles(roles: ColumnRoles, span: tuple[Any, Any], settings: Mapping[str, Any]) -> ColumnRoles:
    renamed = [key for key in _NAME_OPTIONS if settings.get(key, getattr(roles, key)) != getattr(roles, key)]
    if renamed or any(end is not None for end in span):
        raise ArgumentError(
            "tstart=, tstop= and the names of the id and time columns belong to the first call of tmerge(), "
            "but data1 is the result of one. To start afresh, clear data1.attrs."
        )
    return roles


def _span(evaluator: Evaluator, span: tuple[Any, Any], operations: list[Operation]) -> tuple[Any, Floats]:
    """The starts (None if not given) and the stops of the first call's rows."""
    start, stop = (None if end is None else _times(evaluator, end) for end in span)
    if stop is None:
        if not operations or operations[0].kind not in EVENTS:
            raise ArgumentError(
                "The first call of tmerge() sets the time at risk. Give tstop=, or begin with an event, as "
                'in death="event(futime, status)".'
            )
        stop = operations[0].time
    return start, stop


def _times(evaluator: Evaluator, given: Any) -> Floats:
    if not isinstance(given, str | int | float | np.number):
        raise ArgumentError("tstart= and tstop= must each be a column of data2, an expression or a number.")
    text = str(given)
    return evaluator.numeric(Name(text) if text in evaluator.table else parse_expression(text))


def _first_rows(
    base: Table,
    base_ids: pd.Series,
    ids: pd.Series,
    subject: Ints,
    start: Floats | None,
    stop: Floats,
    roles: ColumnRoles,
) -> _Rows:
    absent = np.bincount(subject + 1, minlength=base.n + 1)[1:] == 0
    problems = {
        "data1 repeats": base_ids[base_ids.duplicated()],
        "data1 lacks": ids[subject < 0],
        "data2 lacks": base_ids[absent],
    }
    for problem, found in problems.items():
        if len(found):
            raise DataError(
                f"{problem} {ids.name} {some_ids(found)}. The first call of tmerge() needs the same subjects "
                "in both tables, and one row for each in data1."
            )
    if start is None:
        own = roles.tstartname in base
        start = _base_times(base, roles.tstartname)[subject] if own else np.zeros(len(stop))
    spells = Spells(subject, start, stop)
    _check_spells(spells, ids)
    order = np.lexsort((start, pd.factorize(subject)[0]))
    return _Rows(Spells(*(part[order] for part in spells)), subject[order], {})


def _later_rows(base: Table, base_ids: pd.Series, subject: Ints, roles: ColumnRoles) -> _Rows:
    spells = Spells(subject, _base_times(base, roles.tstartname), _base_times(base, roles.tstopname))
    _check_spells(spells, base_ids)
    source = np.arange(base.n)
    return _Rows(spells, source, {name: take_rows(base.series(name), source) for name in roles.events})


def _base_times(base: Table, name: str) -> Floats:
    _column(base, name, "data1")
    times = base.column(name)
    if not isinstance(times, np.ndarray):
        raise DataError(f"{name} of data1 must hold times. Convert it to numbers.")
    return times


def _check_spells(spells: Spells, ids: pd.Series) -> None:
    if (empty := ~(spells.start < spells.stop)).any():
        raise DataError(
            f"The time at risk is missing, or does not end after it starts, for {ids.name} "
            f"{some_ids(ids[empty])}. Drop those subjects, or correct their times."
        )
    if len(rows := overlapping(spells)):
        raise DataError(
            f"The times at risk overlap for {ids.name} {some_ids(ids.iloc[rows])}. Give each subject "
            "one row, or rows from tstart= to tstop= that do not overlap."
        )
