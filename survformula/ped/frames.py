"""What the transformations share: reading follow-up, picking columns and repeating rows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.errors import ArgumentError, DataError, warn
from survformula.formula.algebra import Formula
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Name, Node
from survformula.formula.request import Request
from survformula.formula.response import Response, read_response
from survformula.formula.sample import Sample, draw_sample, left_side
from survformula.formula.table import Table
from survformula.formula.values import Factor, Logical, Matrix, Text


def one_table(request: Request, function: str) -> Table:
    """The request's only table."""
    if len(request.tables) > 1:
        raise ArgumentError(f"{function}() takes one table. Merge them first, as with tmerge().")
    return request.tables[0]


def read_follow_up(formula: Formula, evaluator: Evaluator) -> Response:
    """The response on every row, which must be right-censored, with or without entry times."""
    node = left_side(formula)
    response = read_response(node, evaluator)
    if response.lower is not None:
        message = "Follow-up cannot be split when events are left- or interval-censored."
        raise node.error(message, "Fit such data with gcm() or survreg().")
    return response


def usable_rows(
    request: Request, formula: Formula, evaluator: Evaluator, response: Response, timefix: bool = True
) -> Sample:
    """The rows of the subset that have a response, with a warning if any has none.

    A row with a missing covariate stays, for the fitter to drop.
    """
    bare = replace(formula, offsets=(), clusters=(), removed=())
    sample = draw_sample(request, bare, evaluator, response=response, timefix=timefix)
    if sample.n_missing:
        warn(
            f"{sample.n_missing:,} of the rows were left out, as they lack a time or status "
            "(or a stratum, weight or id in use)."
        )
    return sample


def formula_variables(formula: Formula) -> list[Node]:
    """The variables of the right-hand side, in the order written."""
    nodes = [*(node for term in formula.terms for node in term), *formula.offsets, *formula.clusters]
    return sorted(dict.fromkeys(nodes), key=lambda node: node.start)


def column_name(node: Node) -> str:
    """A variable's own name, without backquotes, or else the text of the expression."""
    return node.name if isinstance(node, Name) else node.label


def column_of(node: Node, evaluator: Evaluator) -> pd.Series:
    """A variable as a column: as the data holds it, or else evaluated."""
    if isinstance(node, Name) and node.name in evaluator.table:
        return evaluator.table.series(node.name)
    match value := evaluator.per_row(node):
        case Factor():
            return pd.Series(pd.Categorical.from_codes(value.codes, value.levels, value.ordered))
        case Text():
            return pd.Series(value.as_objects())
        case Logical():
            return pd.Series(value.values).astype("boolean" if np.isnan(value.values).any() else bool)
        case Matrix():
            return matrix_cells(value.values) if len(value.names) > 1 else pd.Series(value.values[:, 0])
    return pd.Series(value)


def columns_of(nodes: Iterable[Node], evaluator: Evaluator) -> dict[str, pd.Series]:
    """Variables as columns, by name."""
    return {column_name(node): column_of(node, evaluator) for node in nodes}


def matrix_cells(matrix: Floats) -> pd.Series:
    """A column whose cells are a matrix's rows, read-only because repeated rows will share them."""
    rows = np.array(matrix, order="C")
    rows.flags.writeable = False
    return pd.Series(np.fromiter(rows, dtype=object, count=len(rows)), dtype=object, copy=False)


def take_rows(column: pd.Series, rows: Ints, fill: bool = False) -> pd.Series:
    """The column at the given positions, on a fresh index. With ``fill``, -1 gives a missing value."""
    if fill and column.dtype == bool and (rows < 0).any():
        column = column.astype("boolean")
    values = column.array.take(rows, allow_fill=fill)
    return pd.Series(values, dtype=object if column.dtype == object else None, copy=False)


def repeat_rows(columns: Mapping[str, pd.Series], rows: Ints) -> dict[str, Any]:
    """Columns at the given positions, for ``assemble``; plain numbers skip the cost of a Series."""
    return {
        name: column.values[rows]
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub"
        else take_rows(column, rows)
        for name, column in columns.items()
    }


def assemble(columns: Mapping[str, Any]) -> pd.DataFrame:
    """A frame of freshly made columns, without copying them."""
    return pd.DataFrame(columns, copy=False)


def refuse_clashes(names: Iterable[str], remedy: str) -> None:
    """Refuse a result in which one column would overwrite another."""
    seen: set[str] = set()
    for name in names:
        if not isinstance(name, str):
            raise ArgumentError(f"The name of a new column must be text, not {name!r}.")
        if name in seen:
            raise DataError(f"The result would have two columns called {name}. {remedy}")
        seen.add(name)
