"""What a user asked to have fitted: a formula, its data, and the arguments that run along the rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from survformula.caching import cached_property
from survformula.errors import ArgumentError
from survformula.formula.algebra import Formula, parse_formula, uses_dot
from survformula.formula.nodes import Call, Name, Node
from survformula.formula.parser import parse_expression
from survformula.formula.scope import Scope, copy_data, is_data, take_data
from survformula.formula.table import Table, as_tables
from survformula.formula.values import Rows

ROW_ARGUMENTS = ("weights", "subset", "cluster", "id")


@dataclass(eq=False)
class Request:
    """Enough to fit a model again. The subjects' table comes first.

    ``weights``, ``subset``, ``cluster`` and ``id`` are each None, a column's name, an R expression as
    text, or an array taken by position.
    """

    formula: str
    tables: list[Table]
    scope: Scope
    weights: Any = None
    subset: Any = None
    cluster: Any = None
    id: Any = None

    @classmethod
    def of(
        cls,
        formula: str,
        data: Any,
        weights: Any = None,
        subset: Any = None,
        cluster: Any = None,
        id: Any = None,
    ) -> Request:
        """Check the arguments, and take a snapshot of them and of the caller's scope."""
        if not isinstance(formula, str):
            raise ArgumentError(
                f'formula must be text, such as "Surv(time, status) ~ age", not {type(formula).__name__}. '
                "It comes first, and the data second."
            )
        tables = as_tables(data)
        given = zip(ROW_ARGUMENTS, (weights, subset, cluster, id), strict=True)
        return cls(formula, tables, Scope.of_caller(), *(_checked(*pair, tables[0].n) for pair in given))

    @cached_property
    def parsed(self) -> Formula:
        """The formula, with ``.`` standing for the subjects' columns less the id and any list columns."""
        return parse_formula(self.formula, self.dot if uses_dot(self.formula) else ())

    @property
    def dot(self) -> list[str]:
        """The columns that ``.`` may stand for."""
        left_out = {*self.tables[0].list_columns(), self.id if isinstance(self.id, str) else None}
        pending = [parse_expression(self.formula)]
        while pending:  # a carried value replaces the subjects' own
            if isinstance(node := pending.pop(), Call):
                pending += [value for _, value in node.args]
                if node.function == "concurrent":
                    left_out |= {
                        value.name for key, value in node.args if not key and isinstance(value, Name)
                    }
        return [name for name in self.tables[0].names if name not in left_out]

    def node(self, text: str) -> Node:
        """An argument given as text: a column of any name, or else an R expression."""
        return Name(text) if text in self.tables[0] else parse_expression(text)

    def with_id(self, id: Any) -> Request:
        """The same request with these subjects."""
        return replace(self, id=_checked("id", id, self.tables[0].n))

    def resampled(self, rows: Rows) -> Request:
        """The same request on the given rows of the subjects' table."""
        subjects, *others = self.tables
        arrays = {name: take_data(getattr(self, name), rows, subjects.n) for name in ROW_ARGUMENTS}
        tables = [subjects.take(rows), *others]
        return replace(self, tables=tables, scope=self.scope.take(rows, subjects.n), **arrays)


def _checked(name: str, value: Any, n: int) -> Any:
    if value is None or isinstance(value, str):
        return value
    shape: Any = (len(value),) if isinstance(value, list | tuple | range) else getattr(value, "shape", ())
    if not is_data(value) or len(shape) != 1:
        raise ArgumentError(
            f"{name}= must be a column's name, an expression as text, or an array with one value a row, "
            f"not {type(value).__name__}{f' of shape {shape}' if shape else ''}."
        )
    if shape[0] != n:
        remedy = "Give True or False for each row." if name == "subset" else "Give one value a row."
        raise ArgumentError(f"{name}= has {shape[0]:,} values, but the data has {n:,} rows. {remedy}")
    return pd.Series(copy_data(value))
