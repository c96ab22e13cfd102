"""The printout of a composition's effect."""

import numpy as np
import pandas as pd

from survformula.analysis.composition import LogContrast
from survformula.analysis.inference import Test
from survformula.report.document import Document
from survformula.report.numbers import format_column, format_number, format_p
from survformula.report.tables import TextTable


def composition_document(contrast: LogContrast, pivots: pd.DataFrame, wald: Test) -> Document:
    model = contrast.fitted.model
    labels = ", ".join(contrast.fitted.design.terms[j].label for j in contrast.positions)
    document = Document(f"Composition in {model.name}(): {labels}")
    if contrast.given:
        document.add("  at " + ", ".join(f"{name} = {value}" for name, value in contrast.given))
    document.add(f"  n= {model.n}, number of events= {model.nevent}", "", _by_part(contrast, pivots), "")
    if contrast.has_ratios:
        document.add(
            f"exp(pivot) is the {contrast.ratio_name} for one unit of the part's balance against the others."
        )
    return document.add(
        f"Wald test of the whole composition = {format_number(wald.statistic, 4)} on "
        f"{format_number(wald.df, 3)} df, p={format_p([wald.p], 2)[0]}"
    )


def _by_part(contrast: LogContrast, pivots: pd.DataFrame) -> TextTable:
    logs = contrast.along(np.eye(len(contrast.parts)))
    numbers = {"log-contrast": logs["estimate"], "se": logs["se"]}
    if contrast.has_ratios:
        numbers |= {
            "exp(pivot)": pivots.iloc[:, 2],
            "lower .95": pivots["lower"],
            "upper .95": pivots["upper"],
        }
    columns = {
        "centre": [f"{share}%" for share in format_column(100 * contrast.centre, 3)],
        **{head: format_column(column, 3) for head, column in numbers.items()},
        "p": format_p(pivots["p"], 2),
    }
    return TextTable.of_columns(contrast.parts, columns)
