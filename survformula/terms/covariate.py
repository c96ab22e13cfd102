"""An ordinary variable or expression: numbers, a factor or a matrix."""

from typing import Any

import numpy as np

from survformula.engine.blocks import Fixed
from survformula.errors import DataError
from survformula.formula.context import with_carets
from survformula.formula.contrasts import code_factor
from survformula.formula.nodes import Node
from survformula.formula.values import Factor, Matrix
from survformula.terms.base import Columns, Data, Profile, Rows, Setup, Term, limit_columns


class Covariate(Term, name=""):
    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        self.inputs = (node,)
        value = setup.data.evaluator.covariate(node)
        self.levels = value.levels if isinstance(value, Factor) else None
        self.needs_reference = self.levels is None
        self._ordered = isinstance(value, Factor) and value.ordered
        self._names = value.names if isinstance(value, Matrix) else ("",)
        if self.levels is not None and len(self.levels) == 1:
            raise node.error(
                f'{self.label} has only the level "{self.levels[0]}", so there is nothing to compare.',
                "Leave it out of the formula.",
                DataError,
            )

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        value = rows.evaluator.covariate(self.node)
        if isinstance(value, Factor):
            limit_columns(self.node, rows.n, len(value.levels) - contrasts)
            matrix = with_carets(self.node, code_factor, value.take(rows.positions), contrasts)
        else:
            matrix = (value if isinstance(value, Matrix) else Matrix(value[:, None], ("",))).take(
                rows.positions
            )
        return Columns.fixed(matrix.values, [self.label + name for name in matrix.names])

    def profile(self, data: Data, at: Any, ref: Any) -> Profile | None:
        if at is not None or ref is not None:
            return None
        if self.levels is not None:
            coded = code_factor(Factor(np.arange(len(self.levels)), self.levels, self._ordered), True).values
            return Profile({self.label: self.levels}, Fixed(coded - coded[0]))
        if len(self._names) == 1:
            return Profile({}, Fixed(np.ones((1, 1))))
        table = data.evaluator.table
        if any(name in table and not isinstance(table.column(name), Matrix) for name in self.variables):
            return None
        return Profile({self.label: self._names}, Fixed(np.eye(len(self._names))))
