"""The printouts of elastic-net paths, their cross-validation, and signatures."""

from collections.abc import Iterable, Mapping

import numpy as np

from survformula.analysis.cross_validation import CrossValidation
from survformula.analysis.signature import Signature
from survformula.models.coxnet import NetFit
from survformula.report.document import Document, call_lines, missing_lines
from survformula.report.numbers import format_column
from survformula.report.tables import TextTable

MEASURE_NAMES = {"deviance": "Partial Likelihood Deviance", "C": "C-index"}


def _significant(values: Iterable[float]) -> list[str]:
    return format_column([float(f"{value:.4g}") for value in values], 4)


def _heading(function: str, call: Mapping[str, str], fit: NetFit) -> Document:
    sample = fit.model.design.sample
    counts = f"  n= {sample.n}, number of events= {np.count_nonzero(sample.response.event)}"
    return Document(
        *call_lines(function, call, inline=True), "", counts, *missing_lines(sample.n_missing), ""
    )


def path_document(fit: NetFit, call: Mapping[str, str]) -> Document:
    path = fit.path
    columns = {
        "Df": [str(count) for count in path.df],
        "%Dev": [f"{max(100 * share, 0):.2f}" for share in path.explained],
        "Lambda": _significant(path.lambdas),
    }
    document = _heading("coxnet", call, fit).add(TextTable.of_columns(range(1, len(path.df) + 1), columns))
    if path.failed is not None:
        document.add("", f"The path ends early: no solution was reached at lambda = {path.failed:.4g}.")
    return document


def cross_validation_document(fit: NetFit, validation: CrossValidation, call: Mapping[str, str]) -> Document:
    steps = [validation.best, validation.within_one_se]
    columns = {
        "Lambda": _significant(validation.lambdas[steps]),
        "Index": [str(step + 1) for step in steps],
        "Measure": _significant(validation.mean[steps]),
        "SE": _significant(validation.se[steps]),
        "Nonzero": [str(count) for count in fit.path.df[steps]],
    }
    measure = f"Measure: {MEASURE_NAMES[validation.measure]}"
    return _heading("cv_coxnet", call, fit).add(measure, "", TextTable.of_columns(["min", "1se"], columns))


def empty_reason(signature: Signature) -> str:
    reason = f"no log-ratio is selected at lambda = {signature.solution.lam:.4g}"
    if len(signature.solution.chosen):
        reason = f"no taxon's coefficient is above coef_threshold = {signature.threshold:g}"
    return f"The signature is empty: {reason}."


def _concordance_lines(signature: Signature) -> list[str]:
    (mean, se), apparent = signature.validation.at(signature.solution.lam), signature.concordance(False)
    validated = "not known below the path" if np.isnan(mean) else f"{mean:.3f} (se = {se:.3f})"
    lines = [f"C of the microbial score: apparent {apparent:.3f}, cross-validated {validated}"]
    if adjusted := ", ".join(term.label for term in signature.adjustment.design.terms):
        lines.append(
            f"Adjusted for {adjusted}; with that, the apparent C is {signature.concordance(True):.3f}"
        )
    return lines


def signature_document(signature: Signature, call: Mapping[str, str]) -> Document:
    term, solution, balance = signature.term, signature.solution, signature.balance
    document = _heading("coda_coxnet", call, signature.fit)
    if balance:
        contrast = dict(zip(term.parts, signature.contrast, strict=True))
        positive = sum(value > 0 for value in balance.values())
        columns = {"signature": list(balance.values()), "contrast": [contrast[taxon] for taxon in balance]}
        document.add(
            f"{len(balance)} of {len(term.parts)} taxa "
            f"({positive} positive, {len(balance) - positive} negative), "
            f"from {len(solution.chosen):,} of {len(signature.fit.model.problem.plus):,} log-ratios "
            f"at lambda = {solution.lam:.4g}",
            "",
            TextTable.of_columns(
                balance, {name: [f"{value:.4f}" for value in values] for name, values in columns.items()}
            ),
        )
    else:
        document.add(empty_reason(signature))
    return document.add("", *_concordance_lines(signature), *term.notes())
