"""What ``fit.summary()`` returns."""

from collections.abc import Mapping
from functools import cached_property
from typing import Generic, TypeVar

import pandas as pd

from survformula.analysis.inference import Test, normal_multiplier
from survformula.analysis.summary import NumberTable, Summary
from survformula.analysis.transitions import JointSummary
from survformula.formula.table import label_index
from survformula.report import fit_summary, survreg, transitions
from survformula.report.document import Document, Printable

Numbers = TypeVar("Numbers", bound=Summary | JointSummary)


def _frame(table: NumberTable) -> pd.DataFrame:
    return pd.DataFrame(table.values, label_index(table.rows), label_index(table.columns))


class _Summary(Printable, Generic[Numbers]):
    """What the summary of every regression has."""

    _numbers: Numbers

    @cached_property
    def smooths(self) -> pd.DataFrame:
        """Each smooth's effective degrees of freedom and approximate test, as in mgcv."""
        return _frame(self._numbers.smooth_table)

    @cached_property
    def term_tests(self) -> pd.DataFrame:
        """Wald tests of whole terms, and of whether ``tv()`` and ``vc()`` coefficients vary."""
        return _frame(self._numbers.term_tests)

    @property
    def logtest(self) -> Test:
        """The likelihood-ratio test against the baseline, or the intercept, alone."""
        return self._numbers.logtest

    @property
    def waldtest(self) -> Test:
        """The Wald test of all the terms, by the robust variance if the fit has one."""
        return self._numbers.waldtest


class _HazardSummary(_Summary[Numbers]):
    """The fields of R's summary of a Cox model."""

    def __init__(self, numbers: Numbers, call: Mapping[str, str], conf_int: float) -> None:
        self._numbers, self._call = numbers, call
        self._ratios = numbers.ratio_table(normal_multiplier(conf_int, "conf_int"), conf_int)
        self.n, self.nevent, self.used_robust = numbers.n, numbers.nevent, numbers.is_robust

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The table of coefficients with R's columns; those of smooths are left to `smooths`."""
        return _frame(self._numbers.coefficients)

    @cached_property
    def conf_int(self) -> pd.DataFrame:
        """Hazard ratios, their inverses and their limits."""
        return _frame(self._ratios)

    @property
    def sctest(self) -> Test | None:
        """The score test of all the terms; None with penalties or ``rank=1``."""
        return self._numbers.sctest

    @property
    def robscore(self) -> Test | None:
        """The robust score test; None unless the variance is robust."""
        return self._numbers.robscore

    @property
    def concordance(self) -> tuple[float, float] | None:
        """(C, se); None for interval-censored data, and where it would cost much more than the fit."""
        return self._numbers.concordance

    @property
    def rsq(self) -> tuple[float, float]:
        """Cox and Snell's R2, and the most that it could be."""
        return self._numbers.rsq

    @property
    def nagelkerke(self) -> float:
        """The ratio of the two numbers of `rsq`."""
        return self.rsq[0] / self.rsq[1] if self.rsq[1] else float("nan")


class FitSummary(_HazardSummary[Summary]):
    """A fit's summary: it prints in R's layout, shows as HTML in a notebook, and has R's fields.

    Each test has ``statistic``, ``df`` and ``p``. ``used_robust`` says whether the variance is robust.
    """

    def _document(self) -> Document:
        return fit_summary.summary_document(self._numbers, self._call, self._ratios)


class MultiStateSummary(_HazardSummary[JointSummary]):
    """It prints in R's layout, and has the tables and tests of a Cox model's summary, for all causes."""

    def _document(self) -> Document:
        return transitions.summary_document(self._numbers, self._call, self._ratios)


class SurvregSummary(_Summary[Summary]):
    """It prints in R's layout, and shows as HTML in a notebook."""

    def __init__(self, numbers: Summary, call: Mapping[str, str]) -> None:
        self._numbers, self._call, self.n = numbers, call, numbers.n

    @cached_property
    def table(self) -> pd.DataFrame:
        """The coefficients and log scales, with R's columns."""
        return _frame(survreg.wald_table(self._numbers))

    @property
    def coefficients(self) -> pd.DataFrame:
        """The same as `table`, under the name that other summaries use."""
        return self.table

    def _document(self) -> Document:
        return survreg.summary_document(self._numbers, self._call)
