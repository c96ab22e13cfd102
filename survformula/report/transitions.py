"""The printouts of a factor event's Cox models, in R's layout."""

from collections.abc import Mapping

from survformula.analysis.summary import NumberTable, Summary
from survformula.analysis.transitions import JointSummary
from survformula.design.model_terms import parts_of
from survformula.report.document import Document, call_lines, missing_lines
from survformula.report.fit_summary import _penalised, _rounded, _test_line
from survformula.report.numbers import format_number, format_p
from survformula.report.tables import TextTable, coefficient_table, number_table


def _warnings(summary: JointSummary) -> list[str]:
    problems = summary.joint.problems()
    return ["", *(f"Warning: {problem}" for problem in problems)] if problems else []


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


def _smooths(summary: JointSummary) -> list[str | TextTable]:
    table = summary.stacked([part.smooth_table for part in summary.parts])
    if not table.rows:
        return []
    cells = coefficient_table(table.rows, table.columns, table.values, 4, estimates=[0, 1], statistics=[2])
    return ["Approximate significance of smooth terms:", cells, ""]


def fit_document(summary: JointSummary, call: Mapping[str, str]) -> Document:
    joint, test, document = summary.joint, summary.logtest, Document(*call_lines("coxph", call), "")
    if joint.fits[0].counts_df_by_term:
        document.add(_penalised(summary.coefficients, False), "")
    else:
        for part, label in zip(summary.parts, joint.labels, strict=True):
            document.add(*_transition_lines(part, label))
    states = ", ".join(f"{number}= {state}" for number, state in enumerate(joint.states, 1))
    document.add(*_smooths(summary), f" States:  {states} ", "")
    if test.df:
        statistic, p = format_number(round(test.statistic, 2), 4), format_p([test.p], 4)[0]
        document.add(f"Likelihood ratio test={statistic}  on {_rounded(test.df)} df, p={p}")
    sample, events = joint.sample, sum(fitted.model.nevent for fitted in joint.fits)
    subjects = "" if sample.id is None else f", unique id= {len(sample.id_values)}"
    counts = f"n= {sample.n}{subjects}, number of events= {events} "
    return document.add(counts, *missing_lines(sample.n_missing), *_warnings(summary))


def _overall_tests(summary: JointSummary) -> list[str]:
    lines = ["Concordance: left out, as the ranks change over time; use concordance(fit.cause(...))"]
    if summary.concordance is not None:
        found, error = (_rounded(x, 3) for x in summary.concordance)
        lines = [f"Concordance= {found}  (se = {error} )"]
    lines.append(_test_line("Likelihood ratio test", summary.logtest))
    if summary.sctest is not None:
        lines.append(_test_line("Wald test            ", summary.waldtest))
        lines.append(_test_line("Score (logrank) test ", summary.sctest))
    if (robust := summary.robscore) is not None:
        lines[-1] += (
            f",   Robust = {format_number(round(robust.statistic, 2), 4)}  p={format_p([robust.p], 1)[0]}"
        )
        lines += [
            "",
            "  (Note: the likelihood ratio and score tests assume independence of",
            "     observations within a cluster, the Wald and robust score tests do not).",
        ]
    return lines


def summary_document(summary: JointSummary, call: Mapping[str, str], ratios: NumberTable) -> Document:
    joint, table = summary.joint, summary.coefficients
    counts = f"  n= {joint.sample.n}, number of events= {sum(fitted.model.nevent for fitted in joint.fits)} "
    document = Document(*call_lines("coxph", call), "", counts, *missing_lines(joint.sample.n_missing), "")
    if joint.fits[0].counts_df_by_term:
        document.add(_penalised(table, True), "")
    elif table.rows:
        document.add(coefficient_table(table.rows, table.columns, table.values, 4), "")
    if ratios.rows:
        document.add(number_table(ratios.rows, ratios.columns, ratios.values, 4), "")
    document.add(*_smooths(summary))
    if (tests := summary.stacked([part.term_tests for part in summary.parts])).rows:
        cells = coefficient_table(
            tests.rows, tests.columns, tests.values, 3, False, estimates=[], statistics=[0]
        )
        document.add("Wald tests of whole terms:", cells, "")
    parts = (part for fitted in joint.fits for part in parts_of(fitted.design.terms))
    if notes := dict.fromkeys(line for part in parts for line in part.notes()):
        document.add(*notes, "")
    return document.add(*(_overall_tests(summary) if summary.logtest.df else ()), *_warnings(summary))
