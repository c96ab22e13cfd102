"""The log-rank test from a formula."""

from collections.abc import Sequence
from math import isfinite
from numbers import Real
from typing import Any

import pandas as pd

from survformula.analysis.logrank import LogRank, log_rank
from survformula.api.calls import argument_texts
from survformula.api.r_arguments import explaining
from survformula.errors import ArgumentError, DataError
from survformula.formula.evaluator import Evaluator
from survformula.formula.groups import group_variables, read_groups
from survformula.formula.request import Request
from survformula.formula.sample import Sample, draw_sample
from survformula.formula.values import missing_rows
from survformula.report.curves import Heading, log_rank_document
from survformula.report.document import Document, Printable


class LogRankTest(Printable):
    """The result of `survdiff`: a chi-squared ``statistic`` on ``df`` degrees of freedom, and its ``p``."""

    def __init__(self, test: LogRank, labels: Sequence[str], heading: Heading) -> None:
        self._test, self._labels, self._heading = test, labels, heading
        self.statistic, self.df, self.p = test.statistic, test.df, test.p

    @property
    def n(self) -> pd.Series:
        """The rows in each group."""
        return pd.Series(self._test.n, self._labels, name="n")

    @property
    def observed(self) -> pd.Series:
        """Each group's events, weighted as in the test and summed over the strata."""
        return pd.Series(self._test.observed, self._labels, name="observed")

    @property
    def expected(self) -> pd.Series:
        """What ``observed`` would be on average if the groups did not differ."""
        return pd.Series(self._test.expected, self._labels, name="expected")

    @property
    def var(self) -> pd.DataFrame:
        """The variance matrix of ``observed - expected``."""
        return pd.DataFrame(self._test.variance, self._labels, self._labels)

    def _document(self) -> Document:
        return log_rank_document(self._test, self._labels, self._heading)


@explaining
def survdiff(
    formula: str, data: Any, rho: float = 0, *, subset: Any = None, timefix: bool = True
) -> LogRankTest:
    """Test whether survival differs between groups.

    Parameters
    ----------
    formula
        ``"Surv(time, status) ~ rx + strata(centre)"`` compares the combinations of the plain variables
        within strata. Start-stop rows give late entry.
    rho
        Each event time has the weight S(t-) ** rho, S being its stratum's Kaplan-Meier curve: 0 is the
        log-rank test, and 1 Peto and Peto's Wilcoxon test.
    subset
        A column's name, an R expression as text, or an array.
    timefix
        Treat times that differ only by rounding error as tied.
    """
    if not (isinstance(rho, Real) and isfinite(rho)):
        raise ArgumentError(f"rho={rho!r} must be a finite number, such as 0 for the log-rank test.")
    request = Request.of(formula, data, subset=subset)
    parsed, evaluator = request.parsed, Evaluator(request.tables[0], request.scope)
    if parsed.clusters:
        raise parsed.clusters[0].error(
            "survdiff() cannot use cluster().", "Use the robust score test of coxph()."
        )
    stratifiers = {node.label for node in parsed.strata}
    variables = [node for node in group_variables(parsed, "survdiff") if node.label not in stratifiers]
    groups = read_groups(variables, evaluator)
    if groups is None:
        raise ArgumentError(
            f"{formula} has no groups to compare. Name a variable after the ~, outside strata()."
        )
    sample = draw_sample(request, parsed, evaluator, [missing_rows(groups)], timefix=timefix)
    groups = groups.take(sample.rows).without_unused()
    _check_sample(sample, groups.levels)
    response, strata = sample.response, None if sample.strata is None else sample.strata.codes
    test = log_rank(
        response.stop, response.event > 0, groups.codes, start=response.start, strata=strata, rho=rho
    )
    if not test.df:
        raise DataError(
            "No two groups are at risk in one stratum at the same time as an event that some survive, so "
            "there is nothing to compare. Check that the groups vary within the strata."
        )
    arguments = argument_texts(survdiff, request, data, {"subset": subset}, {"rho": rho, "timefix": timefix})
    return LogRankTest(test, groups.levels, Heading(arguments, sample.n_missing))


def _check_sample(sample: Sample, groups: Sequence[str]) -> None:
    if sample.response.lower is not None:
        raise DataError(
            "survdiff() cannot use left- or interval-censored times. Compare them with survreg()."
        )
    if states := sample.response.states:
        raise DataError(
            f"survdiff() needs one kind of event, but {sample.response.names['event']} is a factor. "
            f'Test one cause at a time, as in Surv(time, event == "{states[0]}").'
        )
    if len(groups) < 2:
        raise DataError(f"All the rows used are in the group {groups[0]}. The test needs two or more groups.")
    sample.require_events()
