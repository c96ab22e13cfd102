"""Finding exposure records, in a long table or in list columns, and joining them to the subjects."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.errors import ArgumentError, DataError, suggestion
from survformula.formula.columns import holds_arrays
from survformula.formula.context import with_carets
from survformula.formula.exposure_records import Records
from survformula.formula.labels import listing
from survformula.formula.nodes import Node
from survformula.formula.table import Table
from survformula.formula.values import kind_of

EXAMPLES = 5


def read_records(
    tables: Sequence[Table], id: object, tz_var: str, node: Node, known_only: bool = True
) -> Records:
    """The records dated by ``tz_var``, for the term ``node``; ``tables[0]`` holds the subjects.

    Records whose id is not among the subjects are an error, or with ``known_only=False`` are left out.
    """
    subjects, source = tables[0], _table_holding(tables, tz_var, node)
    if source is subjects:
        table, owner = _unnest(subjects, tz_var, node)
        subject = np.arange(subjects.n)
    else:
        table, owner, subject = _join(subjects, source, id, node, known_only)
    records = Records(table, tz_var, _times(table, tz_var, node), owner, subject)
    if len(repeats := records.repeats()):
        shown = repeats[:EXAMPLES]
        owners = subjects.index[owner[shown]] if source is subjects else table.series(str(id)).iloc[shown]
        word = "row" if source is subjects else id
        examples = [f"{word} {who} at {when:g}" for who, when in zip(owners, records.tz[shown], strict=True)]
        raise node.error(
            f"{len(repeats):,} of the records repeat a subject's {tz_var}, such as {', '.join(examples)}.",
            "Keep one record for each subject and time, summing or averaging the repeats.",
            DataError,
        )
    return records


def match_ids(known: pd.Series, wanted: pd.Series, name: str) -> tuple[Ints, Ints]:
    """Number the ``known`` ids as they first appear, and give the ``wanted`` ids those numbers or -1."""
    if holds_arrays(known) or holds_arrays(wanted):
        raise DataError(f"{name} holds arrays, which cannot name subjects. Use numbers or text.")
    codes, labels = known.factorize()
    if (codes < 0).any():
        raise DataError(f"{name} is missing for {np.count_nonzero(codes < 0):,} subjects. Give each an id.")
    wanted_codes, wanted_labels = wanted.factorize()
    labels, wanted_labels = (pd.Index(np.asarray(index)) for index in (labels, wanted_labels))
    if len(labels) and len(wanted_labels) and isinstance(labels[0], str) != isinstance(wanted_labels[0], str):
        raise DataError(
            f"{name} is text in one table and not in the other, so no ids match. Convert one with astype()."
        )
    return codes, np.append(labels.get_indexer(wanted_labels), -1)[wanted_codes]


def some_ids(ids: pd.Series) -> str:
    """The first few distinct ids, for a message."""
    return listing([str(label) for label in ids.unique()], EXAMPLES)


def _table_holding(tables: Sequence[Table], tz_var: str, node: Node) -> Table:
    subjects, *others = tables
    holders = [table for table in others if tz_var in table]
    if tz_var in subjects and holds_arrays(subjects.series(tz_var)):
        holders.append(subjects)
    if not holders:
        names = [*subjects.list_columns(), *(name for table in others for name in table.names)]
        remedy = suggestion(tz_var, names) or (
            f"Give data=[subjects, records], with a row a record and its time in {tz_var}, and id=."
        )
        raise node.error(f"No exposure table or list column has {tz_var}.", remedy, DataError)
    scores = [sum(name in table for name in node.variables) for table in holders]
    if scores.count(max(scores)) > 1:
        message = f"Several tables have {tz_var} and the variables of this term."
        raise node.error(message, "Give the column of times a different name in each.", DataError)
    return holders[scores.index(max(scores))]


def _join(
    subjects: Table, table: Table, id: object, node: Node, known_only: bool
) -> tuple[Table, Ints, Ints]:
    if not isinstance(id, str):
        message = "Joining the exposure records to the subjects needs id=."
        raise node.error(message, 'Name the column that both tables share, as in id="id".', ArgumentError)
    for holder, described in ((subjects, "subjects'"), (table, "exposure")):
        if id not in holder:
            remedy = suggestion(id, holder.names) or "Give the id column the same name in both tables."
            raise node.error(f'id="{id}" is not a column of the {described} table.', remedy, DataError)
    subject, owner = with_carets(node, match_ids, subjects.series(id), table.series(id), id)
    unknown = owner < 0
    if not unknown.any():
        return table, owner, subject
    if known_only:
        raise node.error(
            f"{unknown.sum():,} of the records have an unknown {id}, which no subject has: "
            f"{some_ids(table.series(id)[unknown])}.",
            f"Correct them, or keep records[records[{id!r}].isin(subjects[{id!r}])].",
            DataError,
        )
    return table.take(~unknown), owner[~unknown], subject


def _unnest(subjects: Table, tz_var: str, node: Node) -> tuple[Table, Ints]:
    lengths, times = _flatten(subjects.series(tz_var))
    columns = {tz_var: times}
    for name in node.variables:
        if name not in columns and name in subjects and holds_arrays(subjects.series(name)):
            counts, columns[name] = _flatten(subjects.series(name))
            if (unequal := counts != lengths).any():
                at = unequal.argmax()
                raise node.error(
                    f"Row {subjects.index[at]} has {counts[at]} {name} values for {lengths[at]} times.",
                    "Give one value for each time.",
                    DataError,
                )
    return Table(pd.DataFrame(columns)), np.repeat(np.arange(subjects.n), lengths)


def _flatten(column: pd.Series) -> tuple[Ints, pd.Series]:
    """The length of each cell, 0 if it is missing, and the cells end to end."""
    present = column.notna().to_numpy()
    cells = [cell if pd.api.types.is_list_like(cell) else [cell] for cell in column.to_numpy()[present]]
    lengths = np.zeros(len(column), dtype=np.intp)
    lengths[present] = list(map(len, cells))
    if all(isinstance(cell, np.ndarray) and cell.ndim == 1 for cell in cells):
        return lengths, pd.Series(np.concatenate(cells))
    return lengths, pd.Series(list(chain.from_iterable(cells)))


def _times(table: Table, tz_var: str, node: Node) -> Floats:
    tz = with_carets(node, table.column, tz_var) if table.n else np.empty(0)
    if not isinstance(tz, np.ndarray):
        remedy = "Give a row a record, with its time as a number on the scale of follow-up."
        raise node.error(f"{tz_var} is {kind_of(tz)}, not a column of times.", remedy, DataError)
    if not np.isfinite(tz).all():
        message = f"{tz_var} is missing or infinite in {np.count_nonzero(~np.isfinite(tz)):,} of the records."
        raise node.error(message, "Give those records a time, or drop them.", DataError)
    return tz
