"""Linear predictors, terms and hazards of rows, with their errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.design.new_rows import NewRows
from survformula.engine.blocks import Block, RowFactor
from survformula.engine.linalg import quadratic_forms, weighted
from survformula.engine.scatter import sum_by_group
from survformula.errors import ArgumentError
from survformula.models.fitted import Fitted

REFERENCES = ("strata", "sample", "zero")


@dataclass(frozen=True, eq=False)
class Linear:
    """Estimates with their derivatives by all the coefficients, and any variance of their own."""

    estimate: Floats
    gradient: Floats
    variance: Floats | float = 0.0

    def se(self, fitted: Fitted) -> Floats:
        return np.sqrt(quadratic_forms(self.gradient, fitted.covariance) + self.variance)


def _sample_means(values: Floats, weights: Floats | None) -> Floats:
    """R's ``means``, which are 0 for a column of nothing but -1, 0 and 1."""
    means = np.average(values, axis=0, weights=weights) if values.size else np.zeros(values.shape[1])
    for j in np.flatnonzero(np.isin(values[:50], (-1, 0, 1)).all(axis=0)):
        means[j] *= not np.isin(values[:, j], (-1, 0, 1)).all()
    return means[None]


def reference_blocks(fitted: Fitted, reference: str) -> list[Block | None]:
    """For each term, what a prediction is relative to: one row, or one for each stratum."""
    rows = fitted.design.episodes.follow_up
    # R weights its means only in an unpenalised fit to right-censored rows.
    weights = rows.weights if rows.start is None and not fitted.counts_df_by_term else None
    found: list[Block | None] = []
    for block in fitted.design.blocks:
        if reference == "zero" or not isinstance(block, RowFactor) or not block.size:
            found.append(None)
        elif reference == "sample" or rows.strata is None:
            found.append(replace(block, values=_sample_means(block.values, weights)))
        else:
            sums = sum_by_group(
                rows.strata, weighted(np.column_stack([np.ones(rows.n), block.values]), rows.weights)
            )
            found.append(replace(block, values=sums[:, 1:] / np.where(sums[:, :1] > 0, sums[:, :1], 1)))
    return found


def column_means(fitted: Fitted) -> Floats:
    """R's ``means``, of a design that does not vary in time."""
    blocks = reference_blocks(fitted, "sample")
    return np.concatenate([np.empty(0), *(one.values[0] for one in blocks if isinstance(one, RowFactor))])


def require_time(fitted: Fitted, what: str = "The linear predictor", remedy: str = "Give time=.") -> None:
    """Refuse a question that has a different answer at each time."""
    if fitted.design.varies_in_time:
        label = next(term.label for term in fitted.design.terms if term.varies_in_time)
        raise ArgumentError(f"{what} changes over follow-up, because of {label}. {remedy}")


def _columns(block: Block, centre: Block | None, rows: NewRows, at: Ints, times: Floats) -> Floats:
    values = block.pairs(rows.everyone, times)
    return values if centre is None else values - centre.pairs(at, times)


def term_columns(
    fitted: Fitted,
    rows: NewRows,
    times: Floats | None,
    centres: Sequence[Block | None],
    by_stratum: bool = False,
) -> list[Floats]:
    """Each term's columns for each row at its own time, less the centre's."""
    times = np.zeros(rows.n) if times is None else fitted.model.read_at(times)
    at = rows.strata if by_stratum else np.zeros(rows.n, dtype=np.intp)
    return [
        _columns(block, centre, rows, at, times) for block, centre in zip(rows.blocks, centres, strict=True)
    ]


def row_offsets(fitted: Fitted, rows: NewRows) -> Floats:
    """Each row's offset, plus its group's effect."""
    offsets = np.zeros(rows.n) if rows.offset is None else rows.offset
    effects = fitted.estimate.groups
    return offsets if rows.groups is None or effects is None else offsets + effects.effects[rows.groups]


def _combined(fitted: Fitted, rows: NewRows, columns: list[Floats]) -> Linear:
    gradient = np.zeros((rows.n, len(fitted.estimate.coef)))
    if columns:
        np.concatenate(columns, axis=1, out=gradient[:, fitted.model.columns])
    estimate, effects = gradient @ fitted.estimate.coef + row_offsets(fitted, rows), fitted.estimate.groups
    if rows.groups is None or effects is None:
        return Linear(estimate, gradient)
    own = effects.variances - quadratic_forms(effects.response, fitted.estimate.covariance)
    return Linear(estimate, gradient - effects.response[rows.groups], own[rows.groups])


def linear_predictor(fitted: Fitted, rows: NewRows, times: Floats | None, reference: str) -> Linear:
    columns = term_columns(fitted, rows, times, reference_blocks(fitted, reference), reference == "strata")
    return _combined(fitted, rows, columns)


def log_hazard(fitted: Fitted, rows: NewRows, times: Floats) -> Linear:
    """Of each row at its own time."""
    rates = fitted.baseline.rates(rows.strata, times)
    terms = _combined(fitted, rows, term_columns(fitted, rows, times, fitted.model.centres))
    return Linear(
        terms.estimate + rates.log_rate, terms.gradient + rates.gradient, terms.variance + rates.variance
    )


def term_shares(fitted: Fitted, rows: NewRows, times: Floats | None, reference: str) -> tuple[Floats, Floats]:
    """Each term's share of the linear predictor, and its error: (rows, terms)."""
    columns = term_columns(fitted, rows, times, reference_blocks(fitted, reference), reference == "strata")
    return shares_of_columns(fitted, rows, columns)


def shares_of_columns(fitted: Fitted, rows: NewRows, columns: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The same, from each term's columns, however they are centred."""
    shares, variances = np.zeros((2, rows.n, len(columns)))
    for j, values in enumerate(columns):
        run = fitted.run_of(j)
        shares[:, j] = values @ fitted.estimate.coef[run]
        variances[:, j] = quadratic_forms(values, fitted.covariance[run, run])
    if rows.groups is not None and (effects := fitted.estimate.groups) is not None:
        shares[:, fitted.design.grouped_term] = effects.effects[rows.groups]
        variances[:, fitted.design.grouped_term] = effects.variances[rows.groups]
    return shares, np.sqrt(variances)


class RelativeHazard:
    """The log-hazard of some rows as a function of time, relative to the centre row's if `centred`."""

    def __init__(
        self, fitted: Fitted, blocks: Sequence[Block], offsets: Floats, centred: bool = True
    ) -> None:
        self.fixed = offsets.copy()
        self.blocks, self.varying = [], list[tuple[Block, Floats]]()
        for block, centre, run in zip(blocks, fitted.model.centres, fitted.design.slices, strict=True):
            block = block if centre is None or not centred else block.minus(centre)
            self.blocks.append(block)
            if block.varies:
                self.varying.append((block, fitted.coef[run]))
            else:
                assert isinstance(block, RowFactor)
                self.fixed += block.values.dot(fitted.coef[run])

    def __call__(self, rows: Ints, times: Floats) -> Floats:
        """(rows, times)"""
        total = np.repeat(self.fixed[rows, None], len(times), axis=1)
        for block, coef in self.varying:
            total += block.log_hazard(rows, times, coef)
        return total
