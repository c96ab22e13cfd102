"""The printouts of ``cox_zph``, ``anova`` and ``drop1``, in R's layout."""

from collections.abc import Sequence

from survformula.arrays import Floats
from survformula.report.document import Document
from survformula.report.tables import anova_table, coefficient_table

_ANOVA_COLUMNS = ["loglik", "Chisq", "Df", "Pr(>|Chi|)"]


def proportionality_document(labels: Sequence[str], values: Floats) -> Document:
    """Rows of ``chisq df p``."""
    columns = ["chisq", "df", "p"]
    return Document(coefficient_table(labels, columns, values, 3, False, estimates=[0], statistics=[1]))


def _opening(fitter: str, response: str) -> Document:
    model = "Cox" if fitter in ("coxph", "clogit") else fitter
    return Document("Analysis of Deviance Table", f" {model} model: response is {response}")


def sequential_document(fitter: str, response: str, labels: Sequence[str], values: Floats) -> Document:
    """Rows of ``loglik chisq df p``, one for each term added."""
    table = anova_table(labels, _ANOVA_COLUMNS, values)
    return _opening(fitter, response).add("Terms added sequentially (first to last)", "", table)


def comparison_document(fitter: str, response: str, sides: Sequence[str], values: Floats) -> Document:
    """The same rows, one for each of the fits with these right-hand `sides`."""
    labels = [str(number) for number in range(1, len(sides) + 1)]
    models = [f" Model {label}: ~ {side}" for label, side in zip(labels, sides, strict=True)]
    return _opening(fitter, f" {response}").add(*models, anova_table(labels, _ANOVA_COLUMNS, values))


def deletion_document(formula: str, labels: Sequence[str], values: Floats, robust: bool) -> Document:
    """Rows of ``df aic chisq p``."""
    table = anova_table(labels, ["Df", "AIC", "LRT", "Pr(>Chi)"], values)
    document = Document("Single term deletions", "", "Model:", formula, table)
    if robust:
        document.add("  (Note: these tests assume independent rows; the Wald tests of the summary do not).")
    return document
