"""What an expression evaluates to.

Numbers are float64 arrays with NaN for missing, and a scalar is a vector of length one, as in R. Text is
held as codes into its distinct strings, so that work on a long column is work on a few strings.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survformula.arrays import Bools, Floats, Ints, all_true
from survformula.formula.labels import collation_key
from survformula.formula.labels import number_label as number_label

Rows: TypeAlias = Ints | Bools | slice


@dataclass(frozen=True, eq=False)
class Coded:
    """Positions in ``levels``, with -1 for missing."""

    codes: Ints
    levels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Rows) -> Self:
        """The given rows, with the same levels."""
        return replace(self, codes=self.codes[rows])

    def spread(self, by_level: Sequence[object] | Floats, missing: float = np.nan) -> Floats:
        """Each row's entry of a table that has one entry a level."""
        return np.array([*by_level, missing])[self.codes]

    def as_objects(self) -> NDArray[Any]:
        """Each row's string, or None if it is missing."""
        return np.array([*self.levels, None], dtype=object)[self.codes]

    def recoded(self, levels: Sequence[str]) -> Ints:
        """Codes into other levels, with -1 where they lack the row's."""
        position = {level: code for code, level in enumerate(levels)}
        return self.spread([position.get(level, -1) for level in self.levels], -1)

    def used(self) -> Bools:
        """Which levels occur."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:] > 0

    def without_unused(self) -> Self:
        """The same values, with only the levels that occur."""
        used = self.used()
        if all_true(used):
            return self
        levels = tuple(self.levels[code] for code in np.flatnonzero(used))
        return replace(self, codes=np.append(np.cumsum(used) - 1, -1)[self.codes], levels=levels)


@dataclass(frozen=True, eq=False)
class Factor(Coded):
    """A categorical variable; the first level is the reference."""

    ordered: bool = False


class Text(Coded):
    """Strings; ``levels`` are distinct and in no particular order."""


@dataclass(frozen=True, eq=False)
class Logical:
    """R's three-valued logic, as 0, 1 and NaN."""

    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Logical:
        """The given rows."""
        return Logical(self.values[rows])


@dataclass(frozen=True, eq=False)
class Matrix:
    """Columns of numbers, with the suffixes that R appends to the label in coefficient names."""

    values: Floats
    names: tuple[str, ...]

    @classmethod
    def numbered(cls, values: Floats) -> Matrix:
        """A matrix whose columns are called 1, 2, ..."""
        return cls(values, tuple(map(str, range(1, values.shape[1] + 1))))

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Matrix:
        """The given rows."""
        return Matrix(self.values[rows], self.names)


Value: TypeAlias = Floats | Logical | Coded | Matrix
_KINDS: dict[type, str] = {Logical: "logical", Text: "text", Factor: "a factor", Matrix: "a matrix"}


def take(value: Value, rows: Rows) -> Value:
    """The given rows of any value."""
    return value[rows] if isinstance(value, np.ndarray) else value.take(rows)


def missing_rows(value: Value) -> Bools | None:
    """Which rows have a missing value, or None if none has."""
    if isinstance(value, Coded):
        missing: Any = value.codes < 0
    else:
        missing = np.isnan(value if isinstance(value, np.ndarray) else value.values)
    if not np.count_nonzero(missing):
        return None
    return missing if missing.ndim == 1 else missing.any(axis=1)


def kind_of(value: Value) -> str:
    """The kind of a value, in words that fit after "is"."""
    return _KINDS.get(type(value), "numeric")


def make_text(labels: Iterable[str | None], codes: Ints | None = None) -> Text:
    """Text from labels that may repeat or be None; ``codes`` picks each row's label, -1 for none."""
    position: dict[str, int] = {}
    merged = [-1 if label is None else position.setdefault(label, len(position)) for label in labels]
    lookup = np.array([*merged, -1])
    return Text(lookup[:-1] if codes is None else lookup[codes], tuple(position))


def strings(value: Coded) -> list[str]:
    """Each row's string, "NA" if it is missing."""
    labels = (*value.levels, "NA")
    return [labels[code] for code in value.codes.tolist()]


def parse_number(label: str) -> float:
    """The number that a string spells, or NaN."""
    try:
        return np.nan if "_" in label else float(label)
    except ValueError:
        return np.nan


def as_coded(value: Value, whole: bool = False) -> Coded:
    """Any vector as labelled codes. Numbers are in order; ``whole`` writes them as R writes integers."""
    if isinstance(value, Coded):
        return value
    if isinstance(value, Logical):
        return Factor(np.nan_to_num(value.values.ravel(), nan=-1).astype(np.intp), ("FALSE", "TRUE"))
    codes, distinct = pd.factorize((value.values if isinstance(value, Matrix) else value).ravel(), sort=True)
    if whole:
        return Factor(codes, tuple(map(str, map(int, distinct.tolist()))))
    text = make_text(map(number_label, distinct.tolist()), codes)
    return Factor(text.codes, text.levels)


def as_text(value: Value, whole: bool = False) -> Text:
    """R's ``as.character``."""
    coded = as_coded(value, whole)
    return Text(coded.codes, coded.levels)


def as_factor(value: Value, whole: bool = False) -> Factor:
    """R's ``as.factor``: a factor stays as it is, and anything else takes its sorted values as levels."""
    if isinstance(value, Factor):
        return value
    coded = as_coded(value, whole)
    if isinstance(value, Coded | Logical):
        coded = coded.without_unused()
    if isinstance(coded, Factor):
        return coded
    levels = tuple(sorted(coded.levels, key=collation_key))
    return Factor(coded.recoded(levels), levels)


def respelt(value: Coded, levels: Sequence[str]) -> Text:
    """The same values, spelt as in ``levels`` wherever those write the same number in another way."""
    known = set(levels)
    if known.issuperset(value.levels):
        return Text(value.codes, value.levels)
    truth = {"FALSE": 0.0, "TRUE": 1.0}
    by_number = {truth.get(level, parse_number(level)): level for level in reversed(levels)}
    by_number.pop(np.nan, None)
    numeric = isinstance(value, Factor)  # the text "01" is not the level "1"
    return make_text(
        (
            by_number.get(truth.get(label, parse_number(label)), label)
            if numeric and label not in known
            else label
            for label in value.levels
        ),
        value.codes,
    )


def compact(codes: Ints) -> tuple[Ints, Ints]:
    """Renumber codes from 0 in their own order, keeping -1; also the old code of each new one."""
    renumbered, old = pd.factorize(codes, sort=True)
    return (renumbered - 1, old[1:]) if len(old) and old[0] < 0 else (renumbered, old)


def cross(factors: Sequence[Coded], separator: str) -> Factor:
    """The combinations that occur, in order, the last factor varying fastest."""
    first = factors[0].without_unused()
    codes, levels = first.codes, first.levels
    for factor in factors[1:]:
        width = len(factor.levels)
        codes, pairs = compact(np.where((codes < 0) | (factor.codes < 0), -1, codes * width + factor.codes))
        levels = tuple(
            levels[pair // width] + separator + factor.levels[pair % width] for pair in pairs.tolist()
        )
    return Factor(codes, levels)
