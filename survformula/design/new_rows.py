"""Rows to predict for: those that were fitted, or those of new data."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.caching import cached_property
from survformula.design.design import Design, build_columns, require_finite
from survformula.design.model_terms import parts_of
from survformula.engine.blocks import Block
from survformula.engine.penalties import Groups
from survformula.formula.sample import read_offset, read_strata
from survformula.formula.table import as_tables
from survformula.terms.base import Rows


@dataclass(frozen=True, eq=False)
class NewRows:
    """The complete rows among those asked for, with a block for each term.

    Attributes
    ----------
    index
        The labels of all the rows asked for.
    complete
        The positions of the complete ones among them.
    groups
        Each row's group, where the model has an effect for it.
    """

    rows: Rows
    index: pd.Index
    complete: Ints | slice
    blocks: list[Block]
    strata: Ints
    offset: Floats | None = None
    groups: Ints | None = None

    @property
    def n(self) -> int:
        return self.rows.n

    @cached_property
    def everyone(self) -> Ints:
        return np.arange(self.n)

    def padded(self, values: Floats) -> Floats:
        """Values of the complete rows, with NaN for the others."""
        if isinstance(self.complete, slice):
            return values
        padded = np.full((len(self.index), *values.shape[1:]), np.nan)
        padded[self.complete] = values
        return padded


def _codes(groups: Groups | None) -> Ints | None:
    return None if groups is None else groups.codes


def fitted_rows(design: Design) -> NewRows:
    sample = design.sample
    rows = Rows(design.data, sample.rows)
    columns = design.columns if design.episodes.owner is None else build_columns(design.terms, rows)
    groups = None if design.grouped_term is None else columns[design.grouped_term].groups
    strata = np.zeros(sample.n, dtype=np.intp) if sample.strata is None else sample.strata.codes
    blocks = [one.block for one in columns]
    return NewRows(rows, sample.index, slice(None), blocks, strata, sample.offset, _codes(groups))


def read_rows(design: Design, newdata: Any, with_strata: bool = True) -> NewRows:
    """The rows of new data; without `with_strata` it need not have the strata's columns."""
    data, strata = design.data.replaced(as_tables(newdata)), design.sample.strata
    offset = read_offset(design.formula, data.evaluator)
    codes = np.zeros(data.n, dtype=np.intp)
    if strata is not None and with_strata:
        codes = read_strata(design.formula, data.evaluator, strata.levels)
    masks = [mask for part in parts_of(design.terms) for mask in part.missing(data) if mask is not None]
    missing = reduce(np.logical_or, masks, (codes < 0) | (False if offset is None else np.isnan(offset)))
    complete = np.flatnonzero(~missing) if missing.any() else slice(None)
    rows = Rows(data, complete)
    columns = build_columns(design.terms, rows)
    require_finite(design.terms, columns, rows)
    groups = None if design.grouped_term is None else columns[design.grouped_term].groups
    return NewRows(
        rows,
        data.evaluator.table.index,
        complete,
        [one.block for one in columns],
        codes[complete],
        None if offset is None else offset[complete],
        _codes(groups),
    )
