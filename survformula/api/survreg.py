"""Parametric survival regression, and its result."""

from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.parametric import MATRIX_COLUMNS, RESIDUALS, Parametric, parametric_residuals
from survformula.analysis.residuals import by_row_or_group
from survformula.analysis.summary import Summary
from survformula.api.estimates import Estimates
from survformula.api.fitters import run
from survformula.api.predictions import Prediction, labelled
from survformula.api.r_arguments import explaining
from survformula.api.summary import SurvregSummary
from survformula.arrays import Floats
from survformula.engine.intervals import limit_table
from survformula.errors import ArgumentError, choose
from survformula.models.coefficients import listed_coefficients
from survformula.models.survreg import SurvregModel, survreg_model
from survformula.report import survreg as printouts
from survformula.report.document import Document
from survformula.terms.axes import axis_values

PREDICTIONS = ("response", "lp", "linear", "link", "quantile", "uquantile", "terms")


class SurvregFit(Estimates):
    """A parametric model of the time. Coefficients and effects add to the time, or to its log.

    So a positive one means a later event, and for a model of log time ``exp(coef)`` is a ratio of times.
    """

    @property
    def _model(self) -> SurvregModel:
        assert isinstance(self._fitted.model, SurvregModel)
        return self._fitted.model

    @property
    def scale(self) -> float | pd.Series:
        """The errors' scale, or with ``strata()`` a Series of them. A Weibull's shape is its inverse."""
        scales, strata = self._model.scales(self._fitted.estimate), self._fitted.design.sample.strata
        return float(scales[0]) if strata is None else pd.Series(scales, list(strata.levels), name="scale")

    @property
    def vcov(self) -> pd.DataFrame:
        """Of the coefficients and then the estimated log scales; robust with clusters."""
        return super().vcov

    def _labelled(self, covariance: Floats) -> pd.DataFrame:
        names, _, values = listed_coefficients(self._fitted, slice(None), covariance=covariance)
        return pd.DataFrame(values, names, names, copy=True)

    @property
    def bic(self) -> float:
        """Counts rows, as R does for this model."""
        return float(np.log(self.n) * self.df - 2 * self.loglik)

    @explaining
    def summary(self) -> SurvregSummary:
        """R's summary."""
        return SurvregSummary(Summary(self._fitted), self._call)

    @explaining
    def predict(
        self, newdata: Any = None, type: str = "response", se_fit: bool = False, p: Any = None
    ) -> pd.Series | pd.DataFrame | Prediction:
        """Predict for the rows used, or for ``newdata``; an incomplete row gives NaN.

        Parameters
        ----------
        type
            ``"lp"`` (uncentred, with any offset); ``"response"``, the same on the scale of time, which
            is not the mean time; ``"quantile"`` of the time; ``"uquantile"``, the same on the scale of
            the linear predictor; or ``"terms"``.
        se_fit
            Return ``.fit`` and ``.se_fit``.
        p
            For quantiles, a probability or a list for a column each. As in R, the default is 0.1 and 0.9.
        """
        model, of_quantiles = self._model, choose("type", type, PREDICTIONS).endswith("quantile")
        if p is not None and not of_quantiles:
            raise ArgumentError(f'type="{type}" does not use p=. Drop it, or use type="quantile".')
        found = Parametric(self._fitted, model.rows(newdata, with_strata=of_quantiles))
        z, columns = (
            self._quantiles(found, (0.1, 0.9) if p is None else p) if of_quantiles else (np.zeros(1), None)
        )
        with np.errstate(over="ignore", invalid="ignore"):
            if type == "terms":
                (values, errors), columns = found.term_shares(), [term.label for term in model.design.terms]
            else:
                values, errors = found.shifted(z), found.shifted_errors(z) if se_fit else np.zeros(1)
            if model.distribution.logged and type in ("response", "quantile"):
                values = np.exp(values)
                errors = errors * values
        result = labelled(found.rows, values, columns, type)
        return Prediction(result, labelled(found.rows, errors, columns, "se")) if se_fit else result

    def _quantiles(self, found: Parametric, p: Any) -> tuple[Any, Any]:
        """The errors' quantiles, and the labels of their columns."""
        chances = axis_values(p, "p")
        if ((chances < 0) | (chances > 1)).any():
            raise ArgumentError(f"p must be probabilities between 0 and 1, not {chances.tolist()}.")
        limit_table(len(found.rows.index), len(chances), "Ask for fewer rows or quantiles.")
        with np.errstate(divide="ignore"):
            z = self._model.distribution.errors.quantile(chances)
        return z, None if np.ndim(p) == 0 else pd.Index(chances, name="p")

    def survival(self, newdata: Any, times: Any) -> pd.DataFrame:
        """Survival probabilities: a row a row of ``newdata`` (None: the rows used), a column a time."""
        rows, times = self._model.rows(newdata), axis_values(times, "times")
        limit_table(len(rows.index), len(times), "Ask for fewer rows or times.")
        survival = np.exp(-Parametric(self._fitted, rows).cumulative_hazard(times[None]))
        return labelled(rows, survival, pd.Index(times, name="time"), "survival")

    @explaining
    def residuals(
        self, type: str = "response", *, weighted: bool = False, collapse: Any = None
    ) -> pd.Series | pd.DataFrame:
        """R's residuals, on the index of the rows used.

        Parameters
        ----------
        type
            ``"response"``, ``"deviance"``, ``"working"``; ``"dfbeta"`` and ``"dfbetas"``, with the columns
            of `vcov`; the likelihood displacements ``"ldcase"``, ``"ldresp"`` and ``"ldshape"``; or
            ``"matrix"``, each row's log-likelihood and its derivatives.
        weighted
            Multiply by the case weights.
        collapse
            Sum within the groups of a column or array, or with True within the fit's clusters.
        """
        values = parametric_residuals(self._fitted, choose("type", type, RESIDUALS))
        values, index = by_row_or_group(self._fitted, values, weighted, collapse)
        if values.ndim == 1:
            return pd.Series(values, index, name=type)
        return pd.DataFrame(values, index, list(MATRIX_COLUMNS) if type == "matrix" else self._model.names)

    def _document(self) -> Document:
        return printouts.fit_document(Summary(self._fitted), self._call)


@explaining
def survreg(
    formula: str,
    data: Any,
    dist: str = "weibull",
    *,
    weights: Any = None,
    subset: Any = None,
    scale: float = 0,
    robust: bool | None = None,
    cluster: Any = None,
) -> SurvregFit:
    """Fit a parametric model: the time, or its log, is the linear predictor plus scale x error.

    The response may be censored on the right, on the left or in an interval. ``strata()`` gives each
    stratum a scale of its own. The other arguments are those of `coxph`.

    Parameters
    ----------
    dist
        For the log of the time, ``"weibull"``, ``"exponential"``, ``"rayleigh"``, ``"lognormal"`` or
        ``"loglogistic"``. For the time itself, ``"gaussian"``, ``"logistic"``, ``"extreme"`` or ``"t"``.
    scale
        A fixed scale; 0 estimates it.
    robust
        Whether to use the sandwich variance. As in R, the default is to use it only with clusters.
    """
    rows = {"weights": weights, "subset": subset, "cluster": cluster}
    fitted, call = run(survreg, survreg_model, formula, data, **rows, dist=dist, scale=scale, robust=robust)
    if "cluster" in call:  # R prints it last
        call["cluster"] = call.pop("cluster")
    return SurvregFit(fitted, call)
