"""The printouts of a factor event's Cox models, in R's layout."""

from collections.abc import Mapping, Sequence

from survformula.analysis.summary import NumberTable, Summary
from survformula.analysis.transitions import JointSummary
from survformula.design.model_terms import parts_of
from survformula.report.document import Document, call_lines, missing_lines
from survformula.report.numbers import format_number, format_p
from survformula.report.summary_parts import (
    overall_tests,
    penalised_table,
    rounded,
    smooth_lines,
    term_test_lines,
    warning_lines,
)
from survformula.report.tables import TextTable, coefficient_table, number_table

_NO_CONCORDANCE = "Concordance: left out, as the ranks change over time; use concordance(fit.cause(...))"


def _transition_lines(part: Summary, label: str) -> list[str]:
    """R's two-way table: the transition in the corner, above indented names."""
    table = part.wald_table(part.parametric)
    if not table.rows:
        return []
    kept = [j for j, name in enumerate(table.columns) if not (part.is_robust and name == "se(coef)")]
    rows = [f"  {row}".ljust(len(label)) for row in table.rows]
    columns = [*(table.columns[j] for j in kept[:-1]), "p"]
    head, *body = coefficient_table(rows, columns, table.values[:, kept], 4, False).lines()
    return [" " * max(map(len, rows)), label + head[len(label) :], *body, ""]


def _paragraph(lines: Sequence[str | TextTable]) -> list[str | TextTable]:
    return [*lines, ""] if lines else []


def fit_document(summary: JointSummary, call: Mapping[str, str]) -> Document:
    joint, test, document = summary.joint, summary.logtest, Document(*call_lines("coxph", call), "")
    if joint.fits[0].counts_df_by_term:
        document.add(penalised_table(summary.coefficients, False), "")
    else:
        for part, label in zip(summary.parts, joint.labels, strict=True):
            document.add(*_transition_lines(part, label))
    states = ", ".join(f"{number}= {state}" for number, state in enumerate(joint.states, 1))
    document.add(*_paragraph(smooth_lines(summary.smooth_table)), f" States:  {states} ", "")
    if test.df:
        statistic, p = format_number(round(test.statistic, 2), 4), format_p([test.p], 4)[0]
        document.add(f"Likelihood ratio test={statistic}  on {rounded(test.df)} df, p={p}")
    sample = joint.sample
    subjects = "" if sample.id is None else f", unique id= {len(sample.id_values)}"
    counts = f"n= {sample.n}{subjects}, number of events= {summary.nevent} "
    return document.add(counts, *missing_lines(sample.n_missing), *warning_lines(joint.problems()))


def summary_document(summary: JointSummary, call: Mapping[str, str], ratios: NumberTable) -> Document:
    joint, table = summary.joint, summary.coefficients
    counts = f"  n= {joint.sample.n}, number of events= {summary.nevent} "
    document = Document(*call_lines("coxph", call), "", counts, *missing_lines(joint.sample.n_missing), "")
    if joint.fits[0].counts_df_by_term:
        document.add(penalised_table(table, True), "")
    elif table.rows:
        document.add(coefficient_table(table.rows, table.columns, table.values, 4), "")
    if ratios.rows:
        document.add(number_table(ratios.rows, ratios.columns, ratios.values, 4), "")
    document.add(*_paragraph(smooth_lines(summary.smooth_table)))
    document.add(*_paragraph(term_test_lines(summary.term_tests)))
    parts = (part for fitted in joint.fits for part in parts_of(fitted.design.terms))
    document.add(*_paragraph(list(dict.fromkeys(line for part in parts for line in part.notes()))))
    if summary.logtest.df:
        document.add(*overall_tests(summary, [_NO_CONCORDANCE]))
    return document.add(*warning_lines(joint.problems()))
