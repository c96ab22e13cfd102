"""The learned terms, and their columns on the rows that are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survformula.arrays import Floats, all_true
from survformula.caching import cached_property
from survformula.design.episodes import Episodes
from survformula.design.model_terms import ModelTerm
from survformula.engine.blocks import Block, RowFactor, column_slices
from survformula.engine.coordinates import RankOne
from survformula.engine.penalties import Groups, Penalty
from survformula.engine.solve import GroupEffects
from survformula.errors import DataError
from survformula.formula.algebra import Formula
from survformula.formula.request import Request
from survformula.formula.sample import Sample
from survformula.terms.base import Columns, Data, Fitting, Rows, Term
from survformula.terms.limits import limit_columns


@dataclass(eq=False)
class Design:
    """`columns` has an entry for each of the `terms`, with a row for each episode."""

    request: Request
    formula: Formula
    sample: Sample
    episodes: Episodes
    fitting: Fitting
    terms: list[ModelTerm]
    columns: list[Columns]

    @property
    def data(self) -> Data:
        return self.fitting.rows.data

    @cached_property
    def blocks(self) -> list[Block]:
        return [columns.block for columns in self.columns]

    @cached_property
    def names(self) -> list[str]:
        return [name for columns in self.columns for name in columns.names]

    @cached_property
    def slices(self) -> list[slice]:
        """Each term's run of coefficients."""
        return column_slices(len(columns.names) for columns in self.columns)

    @cached_property
    def varies_in_time(self) -> bool:
        return any(term.varies_in_time for term in self.terms)

    @property
    def offset(self) -> Floats | None:
        return None if self.sample.offset is None else self.episodes.spread(self.sample.offset)

    def group_offsets(self, effects: GroupEffects | None) -> Floats | None:
        """The effect of each episode's group, if there are groups."""
        return None if self.groups is None or effects is None else effects.effects[self.groups.codes]

    def offsets_with(self, effects: GroupEffects | None) -> Floats:
        """Each episode's offset, plus its group's effect."""
        offsets = np.zeros(self.episodes.follow_up.n) if self.offset is None else self.offset
        return offsets if (own := self.group_offsets(effects)) is None else offsets + own

    def penalties(self, first: int = 0) -> list[Penalty]:
        """Placed as if `first` coefficients came before the design's."""
        placed = zip(self.columns, self.slices, strict=True)
        return [penalty.moved(first + run.start) for columns, run in placed for penalty in columns.penalties]

    def rank_ones(self, first: int = 0) -> list[RankOne]:
        placed = zip(self.columns, self.slices, strict=True)
        return [
            replace(columns.rank_one, first=first + run.start) for columns, run in placed if columns.rank_one
        ]

    @cached_property
    def grouped_term(self) -> int | None:
        """The position of the term that has an effect for each group, if any."""
        found = [j for j, columns in enumerate(self.columns) if columns.groups]
        if len(found) > 1:
            raise self.terms[found[1]].node.error(
                "A model can hold only one frailty, or one random effect of many levels.",
                "Keep one; cluster() or strata() may serve for the other.",
            )
        return found[0] if found else None

    @property
    def groups(self) -> Groups | None:
        return None if self.grouped_term is None else self.columns[self.grouped_term].groups

    def keeping(self, positions: Sequence[int]) -> "Design":
        """The design of some of the terms, on the same rows."""
        return replace(
            self, terms=[self.terms[j] for j in positions], columns=[self.columns[j] for j in positions]
        )

    def substituting(self, old: Term, new: Term) -> "Design":
        terms, columns = list(self.terms), list(self.columns)
        for j, term in enumerate(terms):
            if old in term.parts:
                terms[j] = replace(term, parts=tuple(new if part is old else part for part in term.parts))
                columns[j] = terms[j].columns(self.fitting.rows)
        return replace(self, terms=terms, columns=columns)


@np.errstate(invalid="ignore", over="ignore")
def build_columns(terms: Sequence[ModelTerm], rows: Rows) -> list[Columns]:
    built, width = [], 0
    for term in terms:
        built.append(term.columns(rows))
        width += built[-1].block.size
        limit_columns(term.parts[-1].node, rows.n, width, rows.data.wide)
    return built


def require_finite(terms: Sequence[ModelTerm], built: Sequence[Columns], rows: Rows) -> None:
    for term, columns in zip(terms, built, strict=True):
        if isinstance(columns.block, RowFactor) and not all_true(np.isfinite(columns.block.values)):
            bad = np.unique(rows.index[~np.isfinite(columns.block.values).all(axis=1)])
            raise term.node.error(
                f"{term.label} is infinite in {len(bad):,} of the rows (first: row "
                f"{rows.evaluator.table.index[bad[0]]}).",
                "The log of 0 is a usual cause. Shift the variable, or correct or drop those rows.",
                DataError,
            )
