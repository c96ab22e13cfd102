"""The printouts of a fit and of its summary, in the layout of R's coxph, glm and gam."""

from collections.abc import Mapping

import numpy as np

from survformula.analysis.baseline_table import baseline_table
from survformula.analysis.inference import Test
from survformula.analysis.summary import NumberTable, Summary
from survformula.design.model_terms import parts_of
from survformula.report.document import Document, call_lines, missing_lines
from survformula.report.numbers import SMALLEST_P, format_column, format_number, format_p
from survformula.report.tables import TextTable, coefficient_table, number_table

_LABEL_WIDTH = 25


def _rounded(x: float, decimals: int = 2) -> str:
    return format_number(round(x, decimals))


def _p(p: float, digits: int) -> str:
    return format_number(p, digits) if p >= SMALLEST_P else format_p([p], digits)[0]


def _test_line(label: str, test: Test) -> str:
    statistic = format_number(round(test.statistic, 2), 4)
    return f"{label}= {statistic}  on {_rounded(test.df)} df,   p={_p(test.p, 1)}"


def _counts(summary: Summary, indent: str) -> list[str]:
    model = summary.model
    return [
        f"{indent}n= {model.n}, number of events= {model.nevent} ",
        *missing_lines(model.design.sample.n_missing),
    ]


def _coefficients(table: NumberTable, stars: bool = True) -> list[TextTable]:
    labels = table.columns if stars else [*table.columns[:-1], "p"]
    return [coefficient_table(table.rows, labels, table.values, 4, stars)] if table.rows else []


def _penalised(table: NumberTable, in_summary: bool) -> TextTable:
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
    if not (summary.fitted.is_penalised and (table := summary.smooth_table).rows):
        return []
    cells = coefficient_table(table.rows, table.columns, table.values, 4, estimates=[0, 1], statistics=[2])
    return ["", "Approximate significance of smooth terms:", cells]


def _main_table(summary: Summary, in_summary: bool) -> list[str | TextTable]:
    if summary.fitted.counts_df_by_term:
        return [_penalised(summary.penalised_table(), in_summary)]
    return [*_coefficients(summary.wald_table(summary.parametric, summary.model.shows_ratios), in_summary)]


def _likelihood_line(summary: Summary) -> list[str]:
    fitted = summary.fitted
    if not summary.model.has_full_likelihood:
        return []
    return [
        f"Log likelihood= {_rounded(summary.estimate.loglik)}  on {_rounded(fitted.df)} df,   "
        f"AIC= {_rounded(fitted.aic)}"
    ]


def _warnings(summary: Summary) -> list[str]:
    problems = summary.fitted.problems()
    return ["", *(f"Warning: {problem}" for problem in problems)] if problems else []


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
        statistic, df, p = (
            format_number(round(test.statistic, 2), 3),
            format_number(round(test.df, 2), 3),
            _p(test.p, 1),
        )
    else:
        statistic, df, p = _rounded(test.statistic), _rounded(test.df), _p(test.p, 4)
    if fitted.design.terms:
        document.add(f"Likelihood ratio test={statistic}  on {df} df, p={p}")
    return document.add(*_likelihood_line(summary), *_counts(summary, ""), *_warnings(summary))


def _overall_tests(summary: Summary) -> list[str]:
    lines = []
    if summary.concordance is not None:
        lines.append(
            f"Concordance= {_rounded(summary.concordance[0], 3)}  (se = "
            f"{_rounded(summary.concordance[1], 3)} )"
        )
    elif summary.fitted.design.sample.response.lower is None:
        lines.append("Concordance: left out, as it would cost more than this fit; use concordance(fit)")
    lines.append(_test_line("Likelihood ratio test", summary.logtest))
    if summary.sctest is not None:
        lines += [
            _test_line("Wald test            ", summary.waldtest),
            _test_line("Score (logrank) test ", summary.sctest),
        ]
    if (robust := summary.robscore) is not None:
        lines[-1] += f",   Robust = {format_number(round(robust.statistic, 2), 4)}  p={_p(robust.p, 1)}"
    return lines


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
    if (tests := summary.term_tests).rows:
        table = coefficient_table(
            tests.rows, tests.columns, tests.values, 3, False, estimates=[], statistics=[0]
        )
        document.add("", "Wald tests of whole terms:", table)
    if notes := [line for part in parts_of(fitted.design.terms) for line in part.notes()]:
        document.add("", *notes)
    document.add(
        "", *(_penalty_lines(summary, 7) if fitted.counts_df_by_term else ()), *_likelihood_line(summary)
    )
    if fitted.design.terms:
        document.add(*_overall_tests(summary))
    if summary.robscore is not None:
        document.add(
            "",
            "  (Note: the likelihood ratio and score tests assume independence of",
            "     observations within a cluster, the Wald and robust score tests do not).",
        )
    return document.add(*_warnings(summary))
