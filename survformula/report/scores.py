"""Printouts of a model's scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats
from survformula.engine.concordance import Concordance
from survformula.report import style
from survformula.report.document import Document, call_lines, missing_lines
from survformula.report.numbers import format_column, format_number
from survformula.report.tables import TextTable, number_table

PAIR_COUNTS = ("concordant", "discordant", "tied.x", "tied.y", "tied.xy")
_MOST_REASONS_SHOWN = 5


def concordance_document(
    call: Mapping[str, str],
    n: int,
    n_missing: int,
    found: Mapping[str, Concordance],
    labels: Sequence[str] | None,
    counts: Floats,
) -> Document:
    """R's layout. `counts` has a row for each of the `labels`, or a single one."""
    size = "".join([f"n={n}", *missing_lines(n_missing, " ")]) if n_missing else f"n= {n}"
    document = Document(*call_lines("concordance", call), "", size)
    estimates = np.array([[one.concordance, one.se] for one in found.values()])
    if len(found) == 1:
        document.add("Concordance= {} se= {}".format(*(format_number(x, 4) for x in estimates[0])))
    else:
        document.add(number_table(list(found), ["concordance", "se"], estimates.round(4)), "")
    if labels is None:
        cells = [cell.rjust(len(PAIR_COUNTS[0])) for cell in format_column(counts[0].round(2))]
        return document.add(TextTable(None, PAIR_COUNTS, [cells]))
    return document.add(number_table(labels, PAIR_COUNTS, counts.round(2)))


def validation_document(
    call: Mapping[str, str],
    what: str,
    count: int,
    failures: Mapping[str, int],
    table: pd.DataFrame,
    level: float,
) -> Document:
    """`count` replicates succeeded; `failures` counts the others by their reason."""
    failed = sum(failures.values())
    cells = [[f"{value:.4f}" for value in row] for row in table.to_numpy()]
    document = Document(*call_lines("validate", call), "", f"{count + failed} resamples of {what}", "")
    document.add(TextTable(list(table.index), list(table.columns), cells), "")
    document.add(f"lower, upper: {100 * level:g}% limits{' of the corrected score' * ('corrected' in table)}")
    if failed:
        document.add("", f"{failed} failed and are left out:")
        document.add(*(f"{n:6d}  {reason}" for reason, n in list(failures.items())[:_MOST_REASONS_SHOWN]))
    return document


def draw_calibration(
    predicted: Floats,
    observed: Floats,
    lower: Floats,
    upper: Floats,
    *,
    time: float,
    label: str | None,
    ax: Any,
) -> Any:
    """A point and an interval for each group, over the diagonal. Further calls on the axes add series."""
    ax = style.axes(ax, (4.8, 4.6))
    number = len(ax.containers)
    if not number:
        ax.axline((0, 0), slope=1, color=style.REFERENCE_COLOUR, linestyle="--", linewidth=1)
    bars = np.nan_to_num([observed - lower, upper - observed])
    name = None if label is None else style.plain(label)
    ax.errorbar(
        predicted,
        observed,
        bars,
        color=style.colour(number),
        marker="o",
        linewidth=1,
        label=name,
        clip_on=False,
    )
    top = min(1, 1.05 * max(ax.dataLim.x1, ax.dataLim.y1)) or 1
    ax.set(xlim=(0, top), ylim=(0, top), aspect="equal")
    ax.set(xlabel=f"Predicted risk by time {time:g}", ylabel="Observed risk (Kaplan-Meier)")
    if label is not None:
        ax.legend(frameon=False, loc="upper left")
    return ax
