"""Tests of a fit: of proportional hazards, and of its terms by likelihood ratio."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from survformula.analysis import nested
from survformula.analysis.proportionality import Proportionality, Transform
from survformula.api.estimates import Estimates, fitted_of
from survformula.api.frames import PrintedFrame
from survformula.api.picking import positions, subscript
from survformula.api.r_arguments import explaining
from survformula.errors import ArgumentError, choose
from survformula.formula.algebra import parse_formula, term_label
from survformula.models.fitted import Fitted
from survformula.report import diagnostic_plots
from survformula.report import diagnostics as printouts
from survformula.report.document import Document, Printable

_TESTS = ("Chisq", "LRT")


class ProportionalHazardsTest(Printable):
    """The result of `cox_zph`. ``test[key]`` keeps some terms, by label or by position from 0.

    Attributes
    ----------
    table : DataFrame
        ``chisq df p`` by term or column, then ``GLOBAL``.
    time, x : ndarray
        Each event's time and transformed time, by stratum and time.
    transform : str
    """

    def __init__(self, numbers: Proportionality, transform: str, singledf: bool, global_: bool) -> None:
        self._numbers, self._labels = numbers, list(numbers.units)
        self._units = list(range(len(self._labels)))
        self.time, self.x, self.transform = numbers.time, numbers.x, transform
        labels = self._labels + ["GLOBAL"] * global_
        values = np.array([(test.statistic, test.df, test.p) for test in numbers.tests(singledf)])
        self.table = pd.DataFrame(values[: len(labels)], labels, ["chisq", "df", "p"])

    def __getitem__(self, key: Any) -> Self:
        chosen, some = subscript(key, self._labels, "test[]"), copy(self)
        some._labels, some._units = [self._labels[j] for j in chosen], [self._units[j] for j in chosen]
        some.table = self.table.iloc[chosen]
        return some

    def __iter__(self) -> Iterator[Self]:
        return (self[j] for j in range(len(self._labels)))

    @property
    def y(self) -> pd.DataFrame:
        """The scaled Schoenfeld residuals: a row an event, NaN where its stratum has no bearing on a term."""
        return pd.DataFrame(
            self._numbers.scaled[:, self._units], pd.Index(self.time, name="time"), self._labels
        )

    @property
    def var(self) -> pd.DataFrame:
        """The covariance of one row of `y`."""
        return pd.DataFrame(
            self._numbers.variance[np.ix_(self._units, self._units)], self._labels, self._labels
        )

    @explaining
    def plot(
        self,
        var: str | int | Sequence[str | int] | None = None,
        *,
        ax: Any = None,
        df: int = 4,
        resid: bool = True,
        se: bool = True,
    ) -> Any:
        """Draw the residuals against time, and return the axes: one, or an array of them.

        Parameters
        ----------
        var
            The rows of the table to draw, by label or position; by default all.
        df
            Of the natural spline through the residuals; 2 is a line.
        resid, se
            Show the residuals themselves, and the band of two standard errors.
        """
        if not (isinstance(df, int | np.integer) and df >= 2):
            raise ArgumentError(f"df={df!r} must be a whole number, 2 or more.")
        chosen = positions(slice(None) if var is None else var, self._labels, "var=")
        units, p = [self._units[j] for j in chosen], self.table["p"].to_numpy()[chosen]
        return diagnostic_plots.plot_schoenfeld(self._numbers, units, p, ax, df, resid, se)

    def _document(self) -> Document:
        return printouts.proportionality_document(list(self.table.index), self.table.to_numpy())


@explaining
def cox_zph(
    fit: Estimates,
    transform: Transform = "km",
    terms: bool = True,
    singledf: bool = False,
    global_: bool = True,
) -> ProportionalHazardsTest:
    """Test proportional hazards: the score test for adding g(t) times each term.

    As in R, the test follows the fit's ties, weights and strata, takes no account of clusters, and
    holds frailties fixed.

    Parameters
    ----------
    fit
        From ``coxph``, or ``pem`` with its interval baseline.
    transform
        g: ``"km"`` (1 less the Kaplan-Meier curve just before t), ``"rank"``, ``"identity"``, ``"log"``,
        or a function of an array of times.
    terms
        Test whole terms; otherwise each column.
    singledf
        Test a term of several columns by its share of the linear predictor, on 1 df.
    global_
        Add the test of all the terms together.
    """
    numbers = Proportionality(fitted_of(fit, "cox_zph"), transform, terms)
    name = transform if isinstance(transform, str) else getattr(transform, "__name__", "function")
    return ProportionalHazardsTest(numbers, name, singledf, bool(global_))


@explaining
def anova(fit: Estimates, *others: Estimates, test: str = "Chisq") -> pd.DataFrame:
    """Likelihood-ratio tests, as the frame ``loglik chisq df p``, which prints as in R.

    One fit gives ``NULL`` and then its terms added in turn, all on the rows that it used. Several
    nested fits are each tested against the one before; they must share their rows and their kind of
    likelihood. As in R, a fit with a robust variance is refused. ``test`` is R's ``"Chisq"`` or ``"LRT"``,
    which are the same.
    """
    choose("test", test, _TESTS)
    fits = [fitted_of(one, "anova") for one in (fit, *others)]
    design, name = fits[0].design, fits[0].model.name
    assert design.formula.response is not None
    response = design.formula.response.label
    labels: Sequence[Any]
    if others:
        values, labels = nested.compared(fits), range(1, len(fits) + 1)
        sides = [one.design.formula.text.partition(" ~ ")[2] for one in fits]
        document = partial(printouts.comparison_document, name, response, sides, values)
    else:
        values, labels = nested.sequential(fits[0]), ["NULL", *(term.label for term in design.terms)]
        values[values[:, 2] == 0, 3] = 1  # an aliased term, as in R
        document = partial(printouts.sequential_document, name, response, labels, values)
    return PrintedFrame.of(values, document, index=labels, columns=["loglik", "chisq", "df", "p"])


@explaining
def drop1(fit: Estimates, scope: str | Sequence[str] | None = None, *, test: str = "Chisq") -> pd.DataFrame:
    """The fit without each term in turn, on the same rows: the frame ``df aic chisq p``, printed as in R.

    Parameters
    ----------
    scope
        The terms to drop: a list of labels, or a formula such as ``"~ age + sex"``, where ``.`` is every
        term. By default, those that no interaction contains.
    test
        As in `anova`.
    """
    choose("test", test, _TESTS)
    fitted = fitted_of(fit, "drop1")
    terms = fitted.design.terms
    dropped = nested.droppable(terms) if scope is None else _in_scope(fitted, scope)
    values, labels = nested.deletions(fitted, dropped), ["<none>", *(terms[j].label for j in dropped)]
    robust = fitted.model.clusters is not None
    document = partial(printouts.deletion_document, fit.formula, labels, values, robust)
    return PrintedFrame.of(values, document, index=labels, columns=["df", "aic", "chisq", "p"])


def _in_scope(fitted: Fitted, scope: str | Sequence[str]) -> list[int]:
    terms = fitted.design.terms
    labels = [term.label for term in terms]
    if isinstance(scope, str):
        side = scope.rpartition("~")[2].strip()
        if side == ".":
            return list(range(len(terms)))
        by_parts = {term.labels: term.label for term in terms}  # b:a is a:b
        scope = [
            by_parts.get(frozenset(node.label for node in term), term_label(term))
            for term in parse_formula(f"~ {side}", ()).terms
        ]
    return positions(scope, labels, "scope=")
