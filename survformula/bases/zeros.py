"""Replacing the zeros of compositions, which stand for amounts below a detection limit.

The multiplicative method puts 65% of the limit in their place. The log-ratio EM algorithm
(Palarea-Albaladejo and Martín-Fernández 2008) takes the log-ratios to be normal, and gives a zero
its expected value given the rest of its row and that it lies below the limit. Neither changes the
ratios between positive parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.bases.checks import finite_numbers
from survformula.bases.logratios import part_position
from survformula.errors import ArgumentError, DataError, choose

METHODS = ("lrem", "multiplicative")
SHARE_OF_LIMIT = 0.65
CLOSED_WITHIN = 2e-5
EM_TOLERANCE = 1e-4
EM_STEPS = 50


@dataclass(frozen=True, eq=False)
class Replacement:
    """What was learned about zeros; call it on any rows of the same parts."""

    names: tuple[str, ...]
    limits: Floats
    total: float | None  # shared by the training rows, if they were closed
    reference: int = 0
    normal: tuple[Floats, Floats] | None = None  # mean and covariance of log(parts / reference part)

    def __call__(self, parts: Floats) -> Floats:
        """Positive parts, as a new array. A row with a missing part is missing throughout."""
        check_parts(parts, self.names, allow_zeros=True)
        filled = np.array(parts, dtype=float)
        totals = filled.sum(axis=1)
        filled[np.isnan(totals)] = np.nan
        if self.total is not None:
            # The limits are shares of that total, so a new row in other units is brought to it first.
            on_scale = np.abs(totals - self.total) <= CLOSED_WITHIN
            filled *= np.where(on_scale, 1, self.total / totals)[:, None]
            totals[on_scale] = self.total
        for zero, rows in _zero_patterns(filled):
            filled[np.ix_(rows, zero)] = self._impute(filled[rows], zero)[0]
        if self.total is not None:
            filled *= (totals / filled.sum(axis=1))[:, None]
        return filled

    def _impute(self, rows: Floats, zero: Bools) -> tuple[Floats, Floats | float]:
        """Values for the zeros that rows share, and the residual covariance of their logs."""
        seen = np.flatnonzero(~zero)
        if self.normal is None or len(seen) == 1:
            return self._multiplicative(rows, zero), 0.0
        # A new row may lack the reference part; the same normal law holds against any other.
        base = int(seen[0]) if zero[self.reference] else self.reference
        mean, covariance = self.normal
        mean = mean - mean[base]
        covariance = covariance - covariance[base] - covariance[:, [base]] + covariance[base, base]
        seen = seen[seen != base]
        across = covariance[np.ix_(seen, zero)]
        slopes = np.linalg.lstsq(covariance[np.ix_(seen, seen)], across)[0]
        residual = covariance[np.ix_(zero, zero)] - across.T @ slopes
        scale = rows[:, [base]]
        expected = mean[zero] + (np.log(rows[:, seen] / scale) - mean[seen]) @ slopes
        below = _mean_below(expected, residual.diagonal(), np.log(self.limits[zero] / scale))
        return scale * np.exp(below), residual

    def _multiplicative(self, rows: Floats, zero: Bools) -> Floats:
        amounts = SHARE_OF_LIMIT * self.limits[zero]
        totals = rows.sum(axis=1, keepdims=True)
        if totals.min() <= amounts.sum():
            parts = ", ".join(np.array(self.names)[zero])
            raise DataError(
                f"Replacing the zeros of {parts} takes {amounts.sum():g}, but a row's total is only "
                f"{totals.min():g}. Give a smaller dl=, in the units of the data."
            )
        return amounts / (1 - amounts.sum() / totals)


def learn_replacement(parts: Floats, method: str, dl: Any, names: Sequence[str]) -> Replacement:
    """Learn to replace zeros from the complete rows.

    ``dl`` is one detection limit, one a part (in order or by name), or None for each part's
    smallest positive value.
    """
    choose("zeros", method, METHODS)
    check_parts(parts, names, allow_zeros=True)
    rows = np.asarray(parts, dtype=float)[~np.isnan(parts).any(axis=1)]
    if not len(rows):
        raise DataError(f"No row has all of {', '.join(names)}. Check those columns.")
    totals = rows.sum(axis=1)
    closed = np.abs(totals - totals.mean()).max() <= CLOSED_WITHIN
    simple = Replacement(tuple(names), _limits(rows, dl, names), float(totals.mean()) if closed else None)
    return _fit_normal(simple, rows) if method == "lrem" else simple


def learn_pseudocount(counts: Floats) -> float:
    """What to add to every cell: 0 without zeros, 1 for counts, else half the least positive value."""
    if not (counts == 0).any():
        return 0.0
    smallest = float(np.min(np.asarray(counts, dtype=float), where=counts > 0, initial=np.inf))
    return 1.0 if smallest >= 1 else smallest / 2


def check_parts(parts: Floats, names: Sequence[str], allow_zeros: bool = False) -> None:
    """Refuse parts that are not amounts; missing values pass."""
    if not parts.size or (parts.min() > 0 and parts.max() < np.inf):
        return
    faults = [
        (parts < 0, "negative", "Parts are amounts: correct those values, or set them to missing."),
        (np.isinf(parts), "infinite", "Correct those values, or set them to missing."),
    ]
    if not allow_zeros:
        remedy = "Replace the zeros (lr_em, mult_repl, or zeros= in a formula), or merge it with another."
        faults.append((parts == 0, "zero", remedy))
    for cells, fault, remedy in faults:
        if cells.any():
            part = int(cells.any(axis=0).argmax())
            raise DataError(f"The part {names[part]} is {fault} in {_count_rows(cells[:, part])}. {remedy}")
    empty: Any = ~parts.any(axis=1)
    if empty.any():
        raise DataError(
            f"Every part is zero in {_count_rows(empty)}. Drop those rows, or set them to missing."
        )


def _count_rows(rows: Bools) -> str:
    count = int(rows.sum())
    return f"{count} row{'s' * (count > 1)} (first at position {rows.argmax()})"


def _limits(rows: Floats, dl: Any, names: Sequence[str]) -> Floats:
    smallest = np.min(rows, axis=0, where=rows > 0, initial=np.inf)
    if dl is None:
        if np.isinf(smallest).any():
            raise DataError(
                f"The part {names[smallest.argmax()]} is zero in every row. Drop it, or give dl=."
            )
        return smallest
    if hasattr(dl, "keys") and any(isinstance(key, str) for key in dict(dl)):
        given = np.zeros(len(names))
        given[[part_position("dl", key, names) for key in dict(dl)]] = finite_numbers(
            "dl", [*dict(dl).values()]
        )
    else:
        given = finite_numbers("dl", dl)
    if len(given) not in (1, len(names)):
        raise ArgumentError(f"dl= has {len(given)} values. Give one, or one for each of {', '.join(names)}.")
    # As in zCompositions, a limit of 0 marks a part that has no zeros.
    if (unusable := (given < 0) | ((given == 0) & (rows == 0).any(axis=0))).any():
        raise ArgumentError(f"dl= is not positive for {names[unusable.argmax()]}. Give a limit above zero.")
    return np.where(given > 0, given, smallest)


def _zero_patterns(parts: Floats) -> list[tuple[Bools, Ints]]:
    """Each set of parts that are zero together, with its rows."""
    zero = parts == 0
    rows = np.flatnonzero(zero.any(axis=1))
    if not len(rows):
        return []
    keys = np.packbits(zero[rows], axis=1)
    order = np.lexsort(keys.T)
    starts = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1
    return [(zero[group[0]], group) for group in np.split(rows[order], starts)]


def _fit_normal(simple: Replacement, rows: Floats) -> Replacement:
    """Run the EM algorithm. The result keeps the law that made the last imputation."""
    positive = rows > 0
    whole: Any = positive.all(axis=1)
    _check_em_can_start(positive, whole)
    reference = int(positive.all(axis=0).argmax())
    ratios = np.log(np.where(positive, rows, np.nan) / rows[:, [reference]])
    mean = np.nanmean(ratios, axis=0)
    # Rows without zeros never change, so they enter each step through their sums alone.
    count, whole_mean = whole.sum(), ratios[whole].mean(axis=0)
    centred = ratios[whole] - whole_mean
    whole_scatter = centred.T @ centred
    covariance = whole_scatter / max(count - 1, 1)
    rows, ratios = rows[~whole], ratios[~whole]
    patterns = _zero_patterns(rows)
    for _ in range(EM_STEPS):
        model = replace(simple, reference=reference, normal=(mean, covariance))
        scatter = whole_scatter.copy()
        for zero, members in patterns:
            values, residual = model._impute(rows[members], zero)
            ratios[np.ix_(members, zero)] = np.log(values / rows[members, reference, None])
            scatter[np.ix_(zero, zero)] += len(members) * residual
        new_mean = (count * whole_mean + ratios.sum(axis=0)) / len(whole)
        centred, shift = ratios - new_mean, whole_mean - new_mean
        new_covariance = (scatter + centred.T @ centred + count * np.outer(shift, shift)) / max(
            len(whole) - 1, 1
        )
        if max(np.abs(new_mean - mean).max(), np.abs(new_covariance - covariance).max()) < EM_TOLERANCE:
            break
        mean, covariance = new_mean, new_covariance
    return model


def _check_em_can_start(positive: Bools, whole: Bools) -> None:
    remedy = 'Use the multiplicative method (mult_repl, or zeros="multiplicative"), or merge rare parts.'
    if not positive.all(axis=0).any():
        raise DataError(f"The log-ratio EM algorithm needs a part with no zeros, and there is none. {remedy}")
    if not whole.all() and whole.sum() < positive.shape[1]:
        raise DataError(
            f"The log-ratio EM algorithm needs as many rows without zeros as there are parts "
            f"({positive.shape[1]}), but found {whole.sum()}. {remedy}"
        )


def _mean_below(mean: Floats, variance: Floats, limit: Floats) -> Floats:
    """The mean of a normal variable, given that it is below a limit."""
    from scipy.special import erfcx

    spread = np.sqrt(np.maximum(variance, 1e-30))
    # The scaled error function keeps the density over the distribution function finite in the tail.
    return mean - spread * np.sqrt(2 / np.pi) / erfcx((mean - limit) / (spread * np.sqrt(2)))
