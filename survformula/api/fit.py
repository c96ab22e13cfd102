"""The result of a fitter of the hazard."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from survformula.analysis import poisson_glm
from survformula.analysis.curves import Confidence
from survformula.analysis.prediction import column_means, require_time
from survformula.analysis.residuals import residuals
from survformula.analysis.summary import Summary
from survformula.api import residual_plots
from survformula.api.curves import SurvivalCurves
from survformula.api.estimates import Estimates
from survformula.api.predicted_curves import hazard_curves
from survformula.api.predictions import Prediction, predict
from survformula.api.r_arguments import explaining
from survformula.api.summary import FitSummary
from survformula.report import forest_plot
from survformula.report.curves import Heading
from survformula.report.document import Document
from survformula.report.fit_summary import fit_document
from survformula.terms.axes import axis_values


class Fit(Estimates):
    """A fitted model of the hazard."""

    @property
    def means(self) -> pd.Series:
        """R's centre of each column: its mean, but 0 if it holds only -1, 0 and 1."""
        require_time(self._fitted, "The mean of a column", "Compare rows with predict(newdata, time=).")
        return pd.Series(column_means(self._fitted), self._fitted.design.names, name="means")

    @property
    def linear_predictors(self) -> pd.Series:
        """Of the rows used, relative to `means`."""
        return self.predict(reference="sample")

    @explaining
    def summary(self, conf_int: float = 0.95) -> FitSummary:
        """R's summary, with limits at the level ``conf_int``."""
        return FitSummary(Summary(self._fitted), self._call, conf_int)

    @explaining
    def predict(
        self,
        newdata: Any = None,
        type: str = "lp",
        se_fit: bool = False,
        reference: str | None = None,
        time: Any = None,
        *,
        terms: str | Sequence[str] | None = None,
        collapse: Any = None,
    ) -> pd.Series | pd.DataFrame | Prediction:
        """Predict for the rows used, or for ``newdata``; an incomplete row gives NaN.

        Parameters
        ----------
        type
            ``"lp"``, ``"risk"`` (its exponential), ``"terms"`` (its parts), ``"expected"`` (the
            cumulative hazard), ``"survival"`` or, except for a Cox model, ``"hazard"``.
        se_fit
            Return ``.fit`` and ``.se_fit``.
        reference
            What the first three are relative to: the means of the row's ``"strata"`` (the default), of
            the ``"sample"`` (the default for terms), or ``"zero"``. For ``pamm``, the default linear
            predictor is the log-hazard itself.
        time
            One time, or a list for a column each. Without it, ``"expected"`` and ``"survival"`` run over
            each row's own follow-up.
        terms
            With ``type="terms"``, the ones wanted.
        collapse
            Sum within the groups of a column or array, as in `residuals`.
        """
        return predict(self._fitted, newdata, type, se_fit, reference, time, terms, collapse)

    def survival(self, newdata: Any, times: Any) -> pd.DataFrame:
        """Survival probabilities: a row a row of ``newdata`` (None: the rows used), a column a time."""
        return predict(self._fitted, newdata, "survival", time=axis_values(times, "times"))

    @explaining
    def residuals(
        self, type: str = "martingale", *, weighted: bool | None = None, collapse: Any = None
    ) -> pd.Series | pd.DataFrame:
        """R's residuals, on the index of the rows used.

        Parameters
        ----------
        type
            ``"martingale"``, ``"deviance"``, ``"score"``, ``"dfbeta"``, ``"dfbetas"``, ``"partial"``; or
            ``"schoenfeld"`` and ``"scaledsch"``, which have a row an event, by stratum and time.
        weighted
            Multiply by the case weights; by default only ``dfbeta`` and ``dfbetas`` are.
        collapse
            Sum within the groups of a column or array, or with True within the fit's ``id``.
        """
        return residuals(self._fitted, type, weighted, collapse)

    @explaining
    def plot_forest(
        self, terms: str | Sequence[str] | None = None, *, level: float = 0.95, ax: Any = None
    ) -> Any:
        """Draw the hazard ratios with their limits and p-values, and return the axes.

        A factor shows every level against its reference. A spline or time-varying term has no single
        ratio, and its coefficients are drawn only if ``terms`` names it.
        """
        return forest_plot.plot_forest(self._fitted, terms, level, ax)

    @explaining
    def plot_residuals(self, type: str = "deviance", against: Any = None, *, ax: Any = None) -> Any:
        """Draw residuals with their lowess curve, and return the axes: one, or an array of them.

        Parameters
        ----------
        type
            ``"deviance"``, ``"martingale"``; or ``"dfbeta"`` and ``"dfbetas"``, with a panel a coefficient.
        against
            Any column of the data, an R expression as text, or an array. The default is the linear
            predictor or, for ``dfbeta``, the row's number.
        """
        return residual_plots.plot_residuals(self._fitted, type, against, ax)

    def to_statsmodels(self) -> Any:
        """The same ``pem`` or ``pamm`` fit as a statsmodels ``GLMResults``, on the split rows."""
        return poisson_glm.as_glm(self._fitted)

    def _curves(
        self, newdata: Any, confidence: Confidence, heading: Heading, **options: Any
    ) -> SurvivalCurves:
        return hazard_curves(self._fitted, newdata, confidence, heading, **options)

    def _document(self) -> Document:
        return fit_document(Summary(self._fitted), self._call)
