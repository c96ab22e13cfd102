"""Tables in R's layout, as text and as HTML."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import repeat
from math import floor, isfinite, isnan, log10
from typing import Any

import numpy as np

from survformula.report.numbers import format_column, format_p

STAR_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


@dataclass
class TextTable:
    """A table of formatted cells, given row by row.

    ``row_labels`` may be None. ``stars`` adds a column of significance marks and, unless ``legend``
    is false, their legend. ``left`` aligns the text as R aligns a matrix of strings.
    """

    row_labels: Sequence[str] | None
    column_labels: Sequence[str]
    cells: Sequence[Sequence[str]]
    stars: Sequence[str] | None = None
    left: bool = False
    legend: bool = True

    @classmethod
    def of_columns(cls, labels: Iterable[object], columns: Mapping[str, Sequence[str]]) -> "TextTable":
        """From formatted columns, by heading."""
        return cls([str(label) for label in labels], list(columns), list(zip(*columns.values(), strict=True)))

    def lines(self) -> list[str]:
        """The table as R prints it on a console wide enough to hold it."""
        labels, rows = ["", *self._labels()], [self.column_labels, *self.cells]
        cell = " %%-%ds" if self.left else " %%%ds"
        widths = [cell % max(map(len, column)) for column in zip(*rows, strict=True)]
        layout = f"%-{max(map(len, labels))}s{''.join(widths)}"
        lines = [layout % (label, *row) for label, row in zip(labels, rows, strict=True)]
        if self.stars is None:
            return lines
        width = max(map(len, self.stars))
        lines = [f"{line} {mark.ljust(width)}" for line, mark in zip(lines, ["", *self.stars], strict=True)]
        return [*lines, "---", STAR_LEGEND] if self.legend else lines

    def html(self) -> str:
        """The table for a notebook."""
        head = "".join(_tag("th", label, "right") for label in self.column_labels)
        rows = ["".join(_tag("td", cell, "right") for cell in row) for row in self.cells]
        if self.row_labels is not None:
            head = "<th></th>" + head
            rows = [_tag("th", label, "left") + row for label, row in zip(self.row_labels, rows, strict=True)]
        legend = ""
        if self.stars is not None:
            head += "<th></th>"
            rows = [row + _tag("td", mark, "left") for row, mark in zip(rows, self.stars, strict=True)]
            legend = f"<div><small>{escape(STAR_LEGEND)}</small></div>" if self.legend else ""
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return (
            '<table style="border-collapse:collapse;font-variant-numeric:tabular-nums;margin:0.5em 0">'
            f'<thead><tr style="border-bottom:1px solid">{head}</tr></thead><tbody>{body}</tbody></table>'
            f"{legend}"
        )

    def _labels(self) -> Sequence[str]:
        return [""] * len(self.cells) if self.row_labels is None else self.row_labels


def _tag(name: str, text: str, side: str) -> str:
    look = f"text-align:{side};padding:0.15em 0.6em;white-space:nowrap"
    return f'<{name} style="{look}">{escape(text.strip())}</{name}>'


def number_table(
    row_labels: Sequence[str] | None,
    column_labels: Sequence[str],
    values: Any,
    digits: int = 7,
    missing: str = "NA",
) -> TextTable:
    """R's ``print()`` of a numeric matrix: each column is formatted on its own."""
    columns = [format_column(column, digits, missing) for column in _columns(values, column_labels)]
    return TextTable(row_labels, column_labels, list(zip(*columns, strict=True)))


def coefficient_table(
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    values: Any,
    digits: int = 4,
    stars: bool = True,
    *,
    estimates: Collection[int] | None = None,
    statistics: Collection[int] | None = None,
    zapped: Collection[int] = (),
    has_p: bool = True,
    missing: str = "NA",
    legend: bool = True,
) -> TextTable:
    """R's ``printCoefmat()``: by default estimates and errors, then a test statistic, then its p-value.

    Parameters
    ----------
    estimates, statistics, zapped
        Column positions from 0, for R's ``cs.ind``, ``tst.ind`` and ``zap.ind``: the columns that
        share their decimals, the test statistics, and those rounded relative to their largest entry.
    has_p
        Whether the last column holds p-values. Stars appear only if one of them is below 0.1.
    """
    columns = _columns(values, column_labels)
    p_values = columns.pop() if has_p else []
    statistics = [len(columns) - 1] if statistics is None else statistics
    estimates = range(len(columns) - len(statistics)) if estimates is None else estimates
    test_digits = max(1, min(5, digits - 1))
    for j in zapped:
        columns[j] = _zap(columns[j], digits)

    n = len(row_labels)
    cells: list[list[str]] = [[] for _ in columns]
    for group in (estimates, statistics):
        joined = [x for j in group for x in columns[j]]
        decimals = _estimate_decimals(joined, digits) if group is estimates else test_digits
        formatted = format_column(list(map(round, joined, repeat(decimals))), digits)
        for place, j in enumerate(group):
            cells[j] = formatted[place * n : (place + 1) * n]
    for j, column in enumerate(columns):
        cells[j] = cells[j] or format_column(column, digits)
        if any(map(isnan, column)):
            cells[j] = [missing if isnan(x) else text for text, x in zip(cells[j], column, strict=True)]

    if has_p:
        cells.append(format_p(p_values, test_digits, missing))
    marks = list(map(_stars, p_values)) if stars and any(p < 0.1 for p in p_values) else None
    return TextTable(row_labels, column_labels, list(zip(*cells, strict=True)), marks, legend=legend)


def anova_table(row_labels: Sequence[str], column_labels: Sequence[str], values: Any) -> TextTable:
    """R's layout for ``anova()`` and ``drop1()``, whose columns are known by R's names for them."""
    has_p = column_labels[-1].startswith(("Pr(", "P("))
    statistics = [j for j, label in enumerate(column_labels) if label in ("Chisq", "F")]
    return coefficient_table(
        row_labels,
        column_labels,
        values,
        digits=5,
        estimates=(),
        statistics=statistics,
        zapped=[j for j in range(len(column_labels) - has_p) if column_labels[j] not in ("Chisq", "F", "Df")],
        has_p=has_p,
        missing="",
    )


def _columns(values: Any, labels: Sequence[str]) -> list[list[float]]:
    return np.asarray(values, dtype=float).reshape(-1, len(labels)).T.tolist()


def _sizes(numbers: list[float]) -> list[float]:
    return [abs(x) for x in numbers if x and isfinite(x)] or [1.0]


def _estimate_decimals(numbers: list[float], digits: int) -> int:
    return max(1, digits - 1 - floor(log10(min(_sizes(numbers)))))


def _zap(numbers: list[float], digits: int) -> list[float]:
    decimals = max(0, floor(digits - log10(max(_sizes(numbers))) + 0.5))
    return [round(x, decimals) for x in numbers]


def _stars(p: float) -> str:
    return "***" if p <= 0.001 else "**" if p <= 0.01 else "*" if p <= 0.05 else "." if p <= 0.1 else " "
