"""What ``fit.summary()`` returns."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from survformula.analysis.inference import Test, normal_multiplier
from survformula.analysis.summary import NumberTable, Summary
from survformula.models.fitted import Fitted
from survformula.report.document import Document, Printable
from survformula.report.fit_summary import summary_document


def as_frame(table: NumberTable) -> pd.DataFrame:
    return pd.DataFrame(table.values, table.rows, table.columns)


class FitSummary(Printable):
    """A fit's summary: it prints in R's layout, shows as HTML in a notebook, and has R's fields.

    Each test has ``statistic``, ``df`` and ``p``. ``used_robust`` says whether the variance is robust.
    """

    def __init__(self, fitted: Fitted, call: Mapping[str, str], conf_int: float) -> None:
        self._numbers, self._call, self._level = Summary(fitted), call, conf_int
        self._ratios = self._numbers.ratio_table(normal_multiplier(conf_int, "conf_int"), conf_int)
        self.n, self.nevent = fitted.model.n, fitted.model.nevent
        self.used_robust = fitted.model.clusters is not None

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The table of coefficients with R's columns; those of smooths are left to `smooths`."""
        numbers = self._numbers
        if numbers.fitted.counts_df_by_term:
            return as_frame(numbers.penalised_table())
        return as_frame(numbers.wald_table(numbers.parametric, numbers.model.shows_ratios))

    @cached_property
    def conf_int(self) -> pd.DataFrame:
        """Hazard ratios, their inverses and their limits."""
        return as_frame(self._ratios)

    @cached_property
    def smooths(self) -> pd.DataFrame:
        """Each smooth's effective degrees of freedom and approximate test, as in mgcv."""
        return as_frame(self._numbers.smooth_table)

    @cached_property
    def term_tests(self) -> pd.DataFrame:
        """Wald tests of whole terms, and of whether ``tv()`` and ``vc()`` coefficients vary."""
        return as_frame(self._numbers.term_tests)

    @property
    def logtest(self) -> Test:
        """The likelihood-ratio test against the baseline alone."""
        return self._numbers.logtest

    @property
    def waldtest(self) -> Test:
        """The Wald test of all the terms, by the robust variance if the fit has one."""
        return self._numbers.waldtest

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

    def __reduce__(self) -> tuple[Any, ...]:
        # Only the fit knows how to pickle a user's lambdas.
        return type(self), (self._numbers.fitted, self._call, self._level)

    def _document(self) -> Document:
        return summary_document(self._numbers, self._call, self._ratios)
