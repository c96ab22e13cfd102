"""The printouts of a `survreg` fit and of its summary, in R's layout."""

from collections.abc import Mapping, Sequence

import numpy as np

from survformula.analysis.inference import normal_p
from survformula.analysis.summary import NumberTable, Summary
from survformula.arrays import Floats
from survformula.design.model_terms import parts_of
from survformula.models.survreg import SurvregModel
from survformula.report.document import Document, call_lines, missing_lines
from survformula.report.numbers import format_column, format_number, format_p
from survformula.report.summary_parts import (
    SMOOTHS_HEADING,
    rounded,
    term_test_lines,
)
from survformula.report.tables import TextTable, coefficient_table

_CONSOLE_WIDTH = 80


def _model(summary: Summary) -> SurvregModel:
    assert isinstance(summary.model, SurvregModel)
    return summary.model


def wald_table(summary: Summary) -> NumberTable:
    """The coefficients and the log scales; R labels the latter by their strata alone."""
    model, fitted, strata = summary.model, summary.fitted, summary.fitted.design.sample.strata
    names = model.names if strata is None else [*model.names[model.reported], *strata.levels]
    errors = {"Std. Error": summary.se}
    if summary.is_robust:
        naive = np.sqrt(fitted.as_reported(fitted.estimate.covariance)[1].diagonal())
        errors = {"Std. Err": summary.se, "(Naive SE)": naive}
    with np.errstate(all="ignore"):
        z = summary.coef / summary.se
    values = np.column_stack([summary.coef, *errors.values(), z, normal_p(z)])
    return NumberTable(names, ["Value", *errors, "z", "p"], values)


def _named_vector(names: Sequence[str], values: Floats, digits: int) -> list[str]:
    """Names above numbers, in columns of one width that wrap as on R's console."""
    cells = format_column(values, digits)
    width = max(map(len, [*names, *cells]))
    count = max(_CONSOLE_WIDTH // (width + 1), 1)
    return [
        "".join(f"{text:>{width}} " for text in row[first : first + count])
        for first in range(0, len(cells), count)
        for row in (names, cells)
    ]


def _scale_lines(summary: Summary, digits: int) -> list[str]:
    model, strata = _model(summary), summary.fitted.design.sample.strata
    scales = model.scales(summary.estimate)
    if model.distribution.scale:
        return [f"Scale fixed at {format_number(scales[0])} "]
    if strata is None or len(scales) == 1:
        return [f"Scale= {format_number(scales[0], digits)} "]
    return ["Scale:", *_named_vector(strata.levels, scales, digits)]


def _likelihood_lines(summary: Summary, p_digits: int) -> list[str]:
    model, null, test = summary.estimate.loglik, summary.fitted.loglik_null, summary.logtest
    lines = [f"Loglik(model)= {rounded(model, 1)}   Loglik(intercept only)= {rounded(null, 1)}"]
    if test.df > 0:
        p = format_p([test.p], p_digits)[0] if p_digits > 2 else format_number(test.p, p_digits)
        lines.append(
            f"\tChisq= {rounded(test.statistic, 2)} on {rounded(test.df, 1)} degrees of freedom, p= {p} "
        )
    return lines


def _count_line(summary: Summary) -> str:
    n, dropped = summary.model.n, missing_lines(summary.fitted.design.sample.n_missing, "")
    return f"n={n} {dropped[0]}" if dropped else f"n= {n} "


def _warnings(summary: Summary) -> list[str]:
    return [f"Warning: {problem}" for problem in summary.fitted.problems()]


def _random_effect_lines(summary: Summary) -> list[str]:
    groups = summary.estimate.groups
    return [] if groups is None else [f"     Variance of random effect= {format_number(groups.variance, 3)} "]


def _all_term_df(summary: Summary) -> list[float]:
    """With the intercept first and the scales last."""
    model, (intercept, scales) = _model(summary), summary.fitted.outer_df
    return (
        [intercept] * model.has_intercept + summary.fitted.term_df + [scales] * (not model.distribution.scale)
    )


def _penalised_document(summary: Summary) -> list[str | TextTable]:
    fitted, table, test = summary.fitted, summary.penalised_table(), summary.logtest
    rows, values, estimate = table.rows, table.values, fitted.estimate
    if _model(summary).has_intercept and estimate.shrinkage is not None:
        coef, se = summary.coef[0], summary.se[0]
        sampling = np.sqrt(fitted.as_reported(estimate.covariance - estimate.shrinkage)[1][0, 0])
        first = [coef, se, sampling, (coef / se) ** 2, 1, float(normal_p(coef / se))]
        rows, values = ["(Intercept)", *rows], np.vstack([first, values])
    columns = [*values.T[:3], *values.T[3:5].round(2), [float(f"{p:.2g}") for p in values[:, 5]]]
    cells = list(zip(*(format_column(column, 3, "") for column in columns), strict=True))
    return [
        TextTable(rows, table.columns, cells, left=True),
        "",
        *_scale_lines(summary, 3),
        "",
        f"Iterations: {estimate.iterations} Newton-Raphson",
        *_random_effect_lines(summary),
        f"Degrees of freedom for terms= {' '.join(format_column(np.round(_all_term_df(summary), 1)))} ",
        f"Likelihood ratio test={format_number(test.statistic, 3)}  on {rounded(test.df, 1)} df, "
        f"p={format_p([test.p], 1)[0]}  {_count_line(summary)}",
    ]


def fit_document(summary: Summary, call: Mapping[str, str]) -> Document:
    model, document = summary.model, Document(*call_lines("survreg", call), "")
    if summary.fitted.counts_df_by_term:
        return document.add(*_penalised_document(summary), *_warnings(summary))
    aliased = int(summary.estimate.aliased[model.reported].sum())
    return document.add(
        "Coefficients:" + f" ({aliased} not defined because of singularities)" * (aliased > 0),
        *_named_vector(model.names[model.reported], summary.coef[model.reported], 7),
        "",
        *_scale_lines(summary, 7),
        "",
        *_likelihood_lines(summary, 3),
        _count_line(summary),
        *_warnings(summary),
    )


def _term_lines(summary: Summary) -> list[str | TextTable]:
    """What R has no terms for: the tests of smooths and of whole terms, and the terms' notes."""
    parts: list[str | TextTable] = []
    if (smooths := summary.smooth_table).rows:
        table = coefficient_table(smooths.rows, smooths.columns, smooths.values, 3, False, estimates=[0, 1])
        parts += ["", SMOOTHS_HEADING, table]
    if tests := term_test_lines(summary.term_tests):
        parts += ["", *tests]
    notes = [line for part in parts_of(summary.fitted.design.terms) for line in part.notes()]
    return [*parts, "", *notes] if notes else parts


def summary_document(summary: Summary, call: Mapping[str, str]) -> Document:
    table, model = wald_table(summary), _model(summary)
    shown = [*summary.parametric.tolist(), *range(model.columns.stop, len(table.rows))]
    return Document(
        "",
        *call_lines("survreg", call),
        coefficient_table([table.rows[j] for j in shown], table.columns, table.values[shown], 3, False),
        *_term_lines(summary),
        "",
        *_scale_lines(summary, 3),
        *_random_effect_lines(summary),
        "",
        f"{model.distribution.title} distribution",
        *_likelihood_lines(summary, 2),
        *["(Loglikelihood assumes independent observations)"] * summary.is_robust,
        f"Number of Newton-Raphson Iterations: {summary.estimate.iterations} ",
        _count_line(summary),
        *_warnings(summary),
        "",
    )
