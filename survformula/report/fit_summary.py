"""The printouts of a fit and of its summary, in the layout of R's coxph, glm and gam."""

from collections.abc import Mapping

import numpy as np

from survformula.analysis.baseline_table import baseline_table
from survformula.analysis.summary import NumberTable, Summary
from survformula.design.model_terms import parts_of
from survformula.report.document import Document, call_lines, missing_lines
from survformula.report.numbers import format_column, format_number
from survformula.report.summary_parts import (
    overall_tests,
    p_text,
    penalised_table,
    rounded,
    smooth_lines,
    term_test_lines,
    warning_lines,
)
from survformula.report.tables import TextTable, coefficient_table, number_table

_COSTLY_CONCORDANCE = "Concordance: left out, as it would cost more than this fit; use concordance(fit)"


def _counts(summary: Summary, indent: str) -> list[str]:
    model = summary.model
    return [
        f"{indent}n= {model.n}, number of events= {model.nevent} ",
        *missing_lines(model.design.sample.n_missing),
    ]


def _penalty_lines(summary: Summary, digits: int) -> list[str]:
    fitted, estimate = summary.fitted, summary.estimate
    lines = [f"Iterations: {estimate.iterations} Newton-Raphson"]
    weights = iter(estimate.penalty_weights[len(summary.model.baseline_penalties) :])
    for term, columns in zip(fitted.design.terms, fitted.design.columns, strict=True):
        for weight in [next(weights) for _ in columns.penalties]:
            if term.parts[0].line() is not None:
                lines.append(f"     Theta= {format_number(weight / (1 + weight), digits)} ")
    if estimate.groups is not None:
        lines.append(f"     Variance of random effect= {format_number(estimate.groups.variance, digits)} ")
    return [*lines, f"Degrees of freedom for terms= {' '.join(format_column(np.round(fitted.term_df, 1)))} "]


def _smooths(summary: Summary) -> list[str | TextTable]:
    if summary.fitted.is_penalised and (lines := smooth_lines(summary.smooth_table)):
        return ["", *lines]
    return []


def _main_table(summary: Summary, in_summary: bool) -> list[TextTable]:
    table = summary.coefficients
    if summary.fitted.counts_df_by_term:
        return [penalised_table(table, in_summary)]
    labels = table.columns if in_summary else [*table.columns[:-1], "p"]
    return [coefficient_table(table.rows, labels, table.values, 4, in_summary)] if table.rows else []


def _likelihood_line(summary: Summary) -> list[str]:
    fitted = summary.fitted
    if not summary.model.has_full_likelihood:
        return []
    return [
        f"Log likelihood= {rounded(summary.estimate.loglik)}  on {rounded(fitted.df)} df,   "
        f"AIC= {rounded(fitted.aic)}"
    ]


def _null_model(summary: Summary, call: Mapping[str, str]) -> Document:
    first, *rest = call_lines(summary.model.name, call, inline=True)
    lines = [first.replace(" ", "  ", 1), *rest, "", "Null model"]
    lines += [f"  log likelihood= {format_number(summary.estimate.loglik)} ", f"  n= {summary.model.n} "]
    return Document(*lines, *missing_lines(summary.model.design.sample.n_missing))


def fit_document(summary: Summary, call: Mapping[str, str]) -> Document:
    """What printing a fit shows."""
    fitted, test = summary.fitted, summary.logtest
    if not fitted.design.terms and not summary.model.has_full_likelihood:
        return _null_model(summary, call)
    document = Document(
        *call_lines(summary.model.name, call), "", *_main_table(summary, False), *_smooths(summary), ""
    )
    if fitted.counts_df_by_term:
        document.add(*_penalty_lines(summary, 3))
        statistic = format_number(round(test.statistic, 2), 3)
        df = format_number(round(test.df, 2), 3)
        p = p_text(test.p, 1)
    else:
        statistic, df, p = rounded(test.statistic), rounded(test.df), p_text(test.p, 4)
    if fitted.design.terms:
        document.add(f"Likelihood ratio test={statistic}  on {df} df, p={p}")
    return document.add(*_likelihood_line(summary), *_counts(summary, ""), *warning_lines(fitted.problems()))


def summary_document(summary: Summary, call: Mapping[str, str], ratios: NumberTable) -> Document:
    fitted, model = summary.fitted, summary.model
    if not fitted.design.terms and not model.has_full_likelihood:
        return _null_model(summary, call)
    document = Document(*call_lines(model.name, call), "", *_counts(summary, "  "), *model.describe(), "")
    document.add(*_main_table(summary, True))
    if model.shows_ratios and ratios.rows:
        document.add("", number_table(ratios.rows, ratios.columns, ratios.values, 4))
    document.add(*_smooths(summary))
    if (baseline := baseline_table(fitted)) is not None:
        heading, hazards = baseline
        document.add("", heading, number_table(hazards.rows, hazards.columns, hazards.values, 4))
    if tests := term_test_lines(summary.term_tests):
        document.add("", *tests)
    if notes := [line for part in parts_of(fitted.design.terms) for line in part.notes()]:
        document.add("", *notes)
    document.add(
        "", *(_penalty_lines(summary, 7) if fitted.counts_df_by_term else ()), *_likelihood_line(summary)
    )
    if fitted.design.terms:
        censored = fitted.design.sample.response.lower is not None  # so that there is no concordance
        document.add(*overall_tests(summary, () if censored else (_COSTLY_CONCORDANCE,)))
    return document.add(*warning_lines(fitted.problems()))
