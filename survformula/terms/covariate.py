"""Any ordinary expression: numbers, a factor or a matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Ints
from survformula.engine.blocks import Fixed
from survformula.errors import DataError
from survformula.formula.context import with_carets
from survformula.formula.contrasts import code_factor
from survformula.formula.nodes import Node
from survformula.formula.values import Factor, Matrix, Text, number_label
from survformula.terms.base import Columns, Data, Fitting, Profile, Rows, Setup, Term
from survformula.terms.limits import limit_columns
from survformula.terms.profiles import row_values


class Covariate(Term, name=""):
    # Whether a factor's effect is that of its contrasts; some interactions have a column for every level.
    compares_levels = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        self.inputs = (node,)
        value = setup.data.evaluator.covariate(node)
        self.levels = value.levels if isinstance(value, Factor) else None
        self.needs_reference = self.levels is None
        self._ordered = isinstance(value, Factor) and value.ordered
        self._names = value.names if isinstance(value, Matrix) else ("",)
        self._is_text = self.levels is not None and isinstance(setup.data.evaluator.per_row(node), Text)
        self._require_two_levels()

    def _require_two_levels(self) -> None:
        if self.levels is not None and len(self.levels) == 1:
            raise self.node.error(
                f'{self.label} has only the level "{self.levels[0]}", so there is nothing to compare.',
                "Leave it out of the formula.",
                DataError,
            )

    def learn(self, fitting: Fitting) -> None:
        if self._is_text:  # unlike a factor, text has only the levels of the rows that are fitted
            factor = fitting.rows.evaluator.factor(self.node)
            self.levels = factor.take(fitting.rows.positions).without_unused().levels
            self._require_two_levels()

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        value = rows.evaluator.covariate(self.node)
        if isinstance(value, np.ndarray):
            return Columns.fixed(value[rows.positions, None], [self.label])
        value = value.take(rows.positions)
        if isinstance(value, Factor):
            if self.levels is not None and value.levels != self.levels:
                value = Factor(rows.evaluator.codes_among(self.node, value, self.levels), self.levels)
            limit_columns(self.node, rows.n, len(value.levels) - contrasts)
            value = with_carets(self.node, code_factor, value, contrasts)
        return Columns.fixed(value.values, [self.label + name for name in value.names])

    def profile(self, data: Data, at: Any, ref: Any) -> Profile | None:
        if self.levels is not None:
            return self._along_levels(self.levels, at, ref)
        if at is not None or ref is not None:
            return None
        if len(self._names) == 1:
            return Profile({}, Fixed(np.ones((1, 1))))
        values = (row_values(Rows(data), name) for name in self.variables)
        if any(value is not None and not isinstance(value, Matrix) for value in values):
            return None  # a basis, such as a spline
        return Profile({self.label: self._names}, Fixed(np.eye(len(self._names))))

    def _codes(self, levels: tuple[str, ...], given: Any) -> Ints | None:
        """The levels that an argument names; None if it holds anything else, such as a variable's values."""
        if isinstance(given, Mapping) and list(given) == [self.label]:
            given = given[self.label]
        if isinstance(given, Mapping | pd.DataFrame) or not np.size(given):
            return None
        labels = [number_label(x) if type(x) in (int, float) else x for x in np.ravel(given).tolist()]
        codes = pd.Index(levels).get_indexer(labels)
        return codes if (codes >= 0).all() else None

    def _along_levels(self, levels: tuple[str, ...], at: Any, ref: Any) -> Profile | None:
        everyone = np.arange(len(levels))
        shown = everyone if at is None else self._codes(levels, at)
        against = everyone[:1] if ref is None else self._codes(levels, ref)
        if shown is None or against is None or len(against) != 1:
            return None
        coded = code_factor(Factor(everyone, levels, self._ordered), self.compares_levels).values
        if self.compares_levels or ref is not None:
            coded = coded - coded[against]
        return Profile({self.label: np.array(levels)[shown]}, Fixed(coded[shown]))
