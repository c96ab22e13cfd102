"""A term's dated records, in the fit's data or in new data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survformula.arrays import Bools, Floats
from survformula.errors import ArgumentError, DataError
from survformula.formula.columns import holds_arrays
from survformula.formula.context import with_carets
from survformula.formula.evaluator import Evaluator
from survformula.formula.exposure_records import Records
from survformula.formula.exposure_tables import read_records, some_ids
from survformula.formula.nodes import Node
from survformula.formula.table import Table
from survformula.formula.values import Coded
from survformula.terms.axes import axis_values
from survformula.terms.base import Data


class History:
    """The records, with a `Data` on which to evaluate `expressions` of them.

    New data brings its own records, or gives plain values that hold throughout, or names subjects
    whose records the fit has. A plain value is `repeated` at each time of the grid, or else recorded once.
    """

    def __init__(
        self, node: Node, tz_var: str, data: Data, expressions: Sequence[Node], repeated: bool = False
    ) -> None:
        self._node, self._fit_tables = node, data.tables
        self.records = records = read_records(data.tables, data.id, tz_var, node)
        if not len(records.grid):
            raise node.error(f"There are no records of {tz_var}.", "Check the table.", DataError)
        evaluator = Evaluator(records.table, data.evaluator.scope, extra_names=data.evaluator.extra_names)
        self.data = Data(evaluator, [records.table])
        names = dict.fromkeys(name for expression in expressions for name in expression.variables)
        self.variables = tuple(name for name in names if name in records.table)
        self._plain_times = records.grid if repeated else np.minimum(records.grid[:1], 0)

    def _brings_records(self, data: Data) -> bool:
        subjects, *others = data.tables
        tz_var = self.records.tz_var
        return any(tz_var in table for table in others) or (
            tz_var in subjects and holds_arrays(subjects.series(tz_var))
        )

    def _names_subjects(self, data: Data) -> bool:
        joined = self.records.tz_var not in self._fit_tables[0].list_columns()
        return joined and data.id in data.tables[0]

    def _is_plain(self, data: Data) -> bool:
        subjects = data.tables[0]
        given = [
            name for name in self.variables if name in subjects and not holds_arrays(subjects.series(name))
        ]
        if data.evaluator.learning or self._brings_records(data) or not given:
            return False
        if self.records.tz_var in subjects:
            raise self._node.error(
                f"The new data has {self.records.tz_var}, so its rows are records and not subjects.",
                "Give newdata=[subjects, records].",
                DataError,
            )
        return not (self._names_subjects(data) and self._repeats_subjects(subjects, data.id, given))

    def _repeats_subjects(self, subjects: Table, id: str, names: list[str]) -> bool:
        """Whether these values are just those of the fit's subjects, such as a baseline measurement."""
        fitted, keys = self._fit_tables[0], [id, *names]
        if not all(name in fitted for name in keys):
            return False
        theirs, ours = (pd.MultiIndex.from_frame(table.frame[keys]) for table in (subjects, fitted))
        if (same := theirs.isin(ours)).all() or not subjects.series(id).isin(fitted.series(id)).any():
            return bool(same.all())
        raise self._node.error(
            f"The new data names subjects of the fit, but gives them other values of {names[0]}.",
            f"Drop {id} to hold those values throughout, or drop {names[0]} to use the subjects' records.",
            DataError,
        )

    def _gaps(self, subjects: Table) -> Bools:
        return (
            subjects.frame[[name for name in self.variables if name in subjects]]
            .isna()
            .to_numpy()
            .any(axis=1)
        )

    def missing(self, data: Data) -> list[Bools | None]:
        return [self._gaps(data.tables[0])] if self._is_plain(data) else []

    def _plain_records(self, subjects: Table) -> Records:
        times, rows = self._plain_times, np.flatnonzero(~self._gaps(subjects))
        owner = rows.repeat(len(times))
        table = Table(subjects.frame[[name for name in self.variables if name in subjects]].iloc[owner])
        return Records(table, self.records.tz_var, np.tile(times, len(rows)), owner, np.arange(subjects.n))

    def _known_records(self, data: Data) -> Records:
        subjects, remedy = data.tables[0], "Give newdata=[subjects, records], or a column of constant values."
        if not self._names_subjects(data):
            message = f"The new data has no records of {', '.join(self.variables)}."
            raise self._node.error(message, remedy, DataError)
        ids, tables = subjects.series(data.id), [subjects, *self._fit_tables[1:]]
        records = read_records(tables, data.id, self.records.tz_var, self._node, known_only=False)
        if len(strangers := ids[~ids.isin(self._fit_tables[0].series(data.id))]):
            message = f"The fit has no records for {data.id} {some_ids(strangers)}."
            raise self._node.error(message, remedy, DataError)
        return records

    def read(self, data: Data) -> tuple[Records, Data]:
        if data.evaluator.learning:
            return self.records, self.data
        if self._brings_records(data):
            records = read_records(data.tables, data.id, self.records.tz_var, self._node, known_only=False)
        else:
            records = (
                self._plain_records(data.tables[0]) if self._is_plain(data) else self._known_records(data)
            )
        return records, self.data.replaced([records.table])

    def of_one_subject(self, history: pd.DataFrame) -> tuple[Records, Data]:
        """The rows of a frame as one subject's records."""
        table, tz_var = Table(history), self.records.tz_var
        if tz_var not in table:
            raise ArgumentError(f"An exposure history needs the column {tz_var}, with a row for each record.")
        owner = np.zeros(table.n, dtype=np.intp)
        records = Records(table, tz_var, axis_values(table.series(tz_var), tz_var), owner, owner[:1])
        if len(records.repeats()):
            raise ArgumentError(f"The history repeats a value of {tz_var}. Give one subject's records.")
        return records, self.data.replaced([table])


def _exposure_columns(node: Node, data: Data) -> dict[str, Floats]:
    """Numbers as they are, and for a factor an indicator of each level after the first."""
    if not isinstance(data.evaluator.per_row(node), Coded):
        values = data.evaluator.numeric(node)
        if np.isinf(values).any():
            raise node.error(f"{node.label} is infinite in some records.", "Correct them.", DataError)
        return {node.label: values}
    factor = data.evaluator.factor(node)
    if len(factor.levels) < 2:
        raise node.error(f"{node.label} has only one level.", "Code it as 1, with 0 for none.", DataError)
    codes = np.where(factor.codes < 0, np.nan, factor.codes)
    return {
        node.label + level: np.where(codes == code, 1, codes * 0)
        for code, level in enumerate(factor.levels[1:], start=1)
    }


def exposures_on_grid(
    nodes: Sequence[Node], records: Records, data: Data, grid: Floats, fill: str
) -> tuple[list[str], Floats]:
    """The exposures' labels, and their values: (subjects' rows, exposures, grid)."""
    layers = {
        label: with_carets(node, records.on_grid, values, grid, fill, node.label)
        for node in nodes
        for label, values in _exposure_columns(node, data).items()
    }
    return list(layers), np.stack(list(layers.values()), axis=1)
