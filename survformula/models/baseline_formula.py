"""``baseline=``: a right-hand side in ``tend``, with a copy for each stratum."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.design.design import Design
from survformula.design.model_terms import ModelTerm, parts_of, read_terms
from survformula.engine.blocks import Fixed, column_slices
from survformula.engine.linalg import row_product
from survformula.engine.penalties import Penalty
from survformula.errors import ArgumentError, DataError
from survformula.formula.algebra import parse_formula
from survformula.formula.evaluator import Evaluator
from survformula.formula.parser import parse_expression
from survformula.formula.table import Table
from survformula.terms.base import TERMS, Columns, Data, Fitting, Rows, Setup
from survformula.terms.limits import MAX_CELLS

MAX_BASELINE_COLUMNS = 2000


def _at(data: Data, times: Floats) -> Rows:
    return Rows(data.replaced([Table({"tend": times})]))


@dataclass(frozen=True, eq=False)
class BaselineFormula:
    """`example` holds the terms' columns at some times, for their names and penalties."""

    text: str
    data: Data
    terms: list[ModelTerm]
    example: list[Columns]
    strata: tuple[str, ...]

    @classmethod
    def learn(
        cls, text: object, design: Design, sample: Floats, distinct: Floats, counts: Floats | None
    ) -> "BaselineFormula":
        """Knots come from the `sample` of times; smooths from the `distinct` ones and their `counts`."""
        if not isinstance(text, str):
            raise ArgumentError(
                f'baseline= must be text such as "ns(tend, df=4)", not {type(text).__name__}.'
            )
        source = text if text.lstrip().startswith("~") else f"~ {text}"
        formula, subjects = parse_formula(source), design.data.evaluator
        strangers = [
            name for name in parse_expression(source).variables if name != "tend" and name in subjects.table
        ]
        if strangers or formula.offsets or formula.strata or formula.clusters:
            raise parse_expression(source).error(
                f"baseline= is a function of tend alone{f', but names {strangers[0]}' if strangers else ''}.",
                "Call time tend here, and put everything else in the main formula.",
            )
        table = Table({"tend": sample})
        data = Data(Evaluator(table, subjects.scope, extra_names=filter(None, TERMS)), [table])
        terms = read_terms(formula, Setup(data))
        rows = _at(data, distinct)
        for part in parts_of(terms):
            part.missing(data)  # evaluates its inputs, so that they learn from the sample
            part.learn(Fitting(rows, counts=counts))
        strata = () if design.sample.strata is None else design.sample.strata.levels
        baseline = cls(text, rows.data, terms, [term.columns(rows) for term in terms], strata)
        if len(baseline.names) > MAX_BASELINE_COLUMNS:
            raise DataError(
                f"The baseline would have {len(baseline.names):,} coefficients in all its strata; "
                f"the limit is {MAX_BASELINE_COLUMNS:,}. "
                'Use fewer strata, or coxph(), or pem() with baseline="interval".'
            )
        return baseline

    @cached_property
    def _own_names(self) -> list[str]:
        return ["(Intercept)", *(name for columns in self.example for name in columns.names)]

    @cached_property
    def names(self) -> list[str]:
        if not self.strata:
            return self._own_names
        return [
            f"{level}:{name}".removesuffix(":(Intercept)")
            for level in self.strata
            for name in self._own_names
        ]

    @property
    def intercepts(self) -> Floats:
        return (np.arange(len(self.names)) % len(self._own_names) == 0).astype(float)

    @property
    def penalties(self) -> list[Penalty]:
        runs = column_slices((len(columns.names) for columns in self.example), first=1)
        own = [
            one.moved(run.start)
            for columns, run in zip(self.example, runs, strict=True)
            for one in columns.penalties
        ]
        return [
            replace(one.moved(copy * len(self._own_names)), label=f"{level}:{one.label}".lstrip(":"))
            for copy, level in enumerate(self.strata or [""])
            for one in own
        ]

    @property
    def likely_breaks(self) -> Floats:
        """The knots and cut points that the formula learned."""
        learned = self.data.evaluator.memory.items()
        found = [
            value if key.startswith("breaks") else getattr(value, "breaks", ()) for key, value in learned
        ]
        return np.concatenate([np.empty(0), *found])

    def __call__(self, strata: Ints, times: Floats) -> Floats:
        if len(times) * len(self.names) > MAX_CELLS // 4:
            raise DataError(
                "The baseline has too many strata for so many times. Use fewer strata or cut points."
            )
        distinct, where = np.unique(times, return_inverse=True)
        rows, parts = _at(self.data, distinct), [np.ones((len(distinct), 1))]
        for term in self.terms:
            block = term.columns(rows).block
            assert isinstance(block, Fixed)
            if not np.isfinite(block.values).all():
                at = distinct[np.isfinite(block.values).all(axis=1).argmin()]
                raise term.node.error(f"The baseline is not finite at tend = {at:g}.", kind=DataError)
            parts.append(block.values)
        columns = np.concatenate(parts, axis=1)[where]
        return row_product(np.eye(len(self.strata))[strata], columns) if self.strata else columns
