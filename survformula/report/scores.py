"""Printouts of a model's scores."""

from collections.abc import Mapping, Sequence

import numpy as np

from survformula.arrays import Floats
from survformula.engine.concordance import Concordance
from survformula.report.document import Document, call_lines, missing_lines
from survformula.report.numbers import format_column, format_number
from survformula.report.tables import TextTable, number_table

PAIR_COUNTS = ("concordant", "discordant", "tied.x", "tied.y", "tied.xy")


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
