"""The lines and tables that the printouts of several kinds of fit share."""

from collections.abc import Sequence

import numpy as np

from survformula.analysis.inference import Test
from survformula.analysis.summary import NumberTable, Summary
from survformula.analysis.transitions import JointSummary
from survformula.report.numbers import SMALLEST_P, format_column, format_number, format_p
from survformula.report.tables import TextTable, coefficient_table

SMOOTHS_HEADING = "Approximate significance of smooth terms:"
_LABEL_WIDTH = 25


def rounded(x: float, decimals: int = 2) -> str:
    return format_number(round(x, decimals))


def p_text(p: float, digits: int) -> str:
    return format_number(p, digits) if p >= SMALLEST_P else format_p([p], digits)[0]


def penalised_table(table: NumberTable, in_summary: bool) -> TextTable:
    rows = [
        label[:_LABEL_WIDTH] if np.isnan(row[0]) or ", linear" in label else label
        for label, row in zip(table.rows, table.values, strict=True)
    ]
    if not in_summary:
        return coefficient_table(rows, table.columns, table.values, 3, False, missing="")
    values = table.values.T
    p = [float(f"{one:.2g}") for one in values[5]]
    columns = [format_column(column, 4, "") for column in (*values[:3], *values[3:5].round(2), p)]
    return TextTable(rows, table.columns, list(zip(*columns, strict=True)), left=True)


def smooth_lines(table: NumberTable) -> list[str | TextTable]:
    if not table.rows:
        return []
    cells = coefficient_table(table.rows, table.columns, table.values, 4, estimates=[0, 1], statistics=[2])
    return [SMOOTHS_HEADING, cells]


def term_test_lines(tests: NumberTable) -> list[str | TextTable]:
    if not tests.rows:
        return []
    cells = coefficient_table(tests.rows, tests.columns, tests.values, 3, False, estimates=[], statistics=[0])
    return ["Wald tests of whole terms:", cells]


def _test_line(label: str, test: Test) -> str:
    statistic = format_number(round(test.statistic, 2), 4)
    return f"{label}= {statistic}  on {rounded(test.df)} df,   p={p_text(test.p, 1)}"


def overall_tests(summary: Summary | JointSummary, without_concordance: Sequence[str]) -> list[str]:
    """The closing lines of R's summary of a Cox model."""
    lines = list(without_concordance)
    if (found := summary.concordance) is not None:
        lines = [f"Concordance= {rounded(found[0], 3)}  (se = {rounded(found[1], 3)} )"]
    lines.append(_test_line("Likelihood ratio test", summary.logtest))
    if summary.sctest is not None:
        lines.append(_test_line("Wald test            ", summary.waldtest))
        lines.append(_test_line("Score (logrank) test ", summary.sctest))
    if (robust := summary.robscore) is not None:
        lines[-1] += f",   Robust = {format_number(round(robust.statistic, 2), 4)}  p={p_text(robust.p, 1)}"
        lines += [
            "",
            "  (Note: the likelihood ratio and score tests assume independence of",
            "     observations within a cluster, the Wald and robust score tests do not).",
        ]
    return lines


def warning_lines(problems: Sequence[str]) -> list[str]:
    return ["", *(f"Warning: {problem}" for problem in problems)] if problems else []
