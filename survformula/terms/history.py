"""A term's dated records, in the fit's data or in new data."""

from survformula.errors import DataError
from survformula.formula.evaluator import Evaluator
from survformula.formula.exposure_records import Records
from survformula.formula.exposure_tables import read_records, some_ids
from survformula.formula.nodes import Node
from survformula.terms.base import Data


class History:
    """The records, with a `Data` on which to evaluate expressions of them."""

    def __init__(self, node: Node, tz_var: str, data: Data) -> None:
        self._node, self._fit_tables = node, data.tables
        self.records = read_records(data.tables, data.id, tz_var, node)
        evaluator = Evaluator(
            self.records.table, data.evaluator.scope, extra_names=data.evaluator.extra_names
        )
        self.data = Data(evaluator, [self.records.table])

    def read(self, data: Data) -> tuple[Records, Data]:
        """New data brings its own records, or else names subjects whose records the fit has."""
        if data.evaluator.learning:
            return self.records, self.data
        subjects, tz_var = data.tables[0], self.records.tz_var
        brought = any(tz_var in table for table in data.tables)
        tables = data.tables if brought else [subjects, *self._fit_tables[1:]]
        records = read_records(tables, data.id, tz_var, self._node, known_only=False)
        if not brought:
            ids = subjects.series(data.id)
            strangers = ids[~ids.isin(self._fit_tables[0].series(data.id))]
            if len(strangers):
                raise self._node.error(
                    f"The fit has no records for {data.id} {some_ids(strangers)}.",
                    "Give newdata=[subjects, records].",
                    DataError,
                )
        return records, self.data.replaced([records.table])
