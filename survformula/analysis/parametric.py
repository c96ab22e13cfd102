"""Predictions and residuals of a `survreg` fit."""

from dataclasses import dataclass

import numpy as np

from survformula.analysis.prediction import row_offsets, shares_of_columns, term_columns
from survformula.arrays import Floats
from survformula.caching import cached_property
from survformula.design.new_rows import NewRows
from survformula.engine.linalg import quadratic_forms
from survformula.engine.location_scale import EXACT, INTERVAL, LocationScaleEvaluation, two_ends
from survformula.models.fitted import Fitted
from survformula.models.survreg import SurvregModel

RESIDUALS = ("response", "deviance", "working", "dfbeta", "dfbetas", "ldcase", "ldresp", "ldshape", "matrix")
MATRIX_COLUMNS = ("g", "dg", "ddg", "ds", "dds", "dsg")


@dataclass(frozen=True, eq=False)
class Parametric:
    """The fitted distribution of some rows. Results have a row for each."""

    fitted: Fitted
    rows: NewRows

    @property
    def model(self) -> SurvregModel:
        assert isinstance(self.fitted.model, SurvregModel)
        return self.fitted.model

    @property
    def scale(self) -> Floats:
        return self.model.scales(self.fitted.estimate)[self.rows.strata]

    @cached_property
    def _columns(self) -> Floats:
        """The derivatives of the linear predictor by all the coefficients."""
        model, n = self.model, self.rows.n
        terms = term_columns(self.fitted, self.rows, None, model.centres)
        scales = np.zeros((n, len(model.names) - model.columns.stop))
        return np.concatenate([np.ones((n, model.columns.start)), *terms, scales], axis=1)

    def location(self) -> Floats:
        return self._columns @ self.fitted.estimate.coef + row_offsets(self.fitted, self.rows)

    def shifted(self, z: Floats) -> Floats:
        """The linear predictor plus the scale times each z."""
        return self.location()[:, None] + np.outer(self.scale, z)

    def shifted_errors(self, z: Floats) -> Floats:
        fitted, rows, columns = self.fitted, self.rows, self._columns
        covariance, effects, own = fitted.covariance, fitted.estimate.groups, np.zeros(rows.n)
        if effects is not None and rows.groups is not None:
            own = (effects.variances - quadratic_forms(effects.response, fitted.estimate.covariance))[
                rows.groups
            ]
            columns = columns - effects.response[rows.groups]
        variance = (own + quadratic_forms(columns, covariance))[:, None] + np.zeros(len(z))
        if not self.model.distribution.scale:
            place, by_scale = self.model.columns.stop + rows.strata, np.outer(self.scale, z)
            cross = np.einsum("ij,ij->i", columns, covariance[place])
            variance += by_scale * (2 * cross[:, None] + by_scale * covariance[place, place, None])
        return np.sqrt(variance)

    def cumulative_hazard(self, times: Floats) -> Floats:
        """At `times`, which are (1, times) or (rows, 1)."""
        z = (self.model.transformed(times) - self.location()[:, None]) / self.scale[:, None]
        with np.errstate(all="ignore"):
            return -self.model.distribution.errors.log_upper(z)[0]

    def term_shares(self) -> tuple[Floats, Floats]:
        """Each term's share of the linear predictor and its error; centred if there is an intercept."""
        columns = term_columns(self.fitted, self.rows, None, self.model.centres)
        return shares_of_columns(self.fitted, self.rows, columns)


def _saturated(own: Parametric) -> tuple[Floats, Floats]:
    """The linear predictor that suits each row best, and the log-likelihood there.

    A row censored on one side has no best, and stands at its one end.
    """
    observed, errors, scale = own.model.observed, own.model.distribution.errors, own.scale
    location, inside = observed.y.copy(), observed.kind == INTERVAL
    loglik = np.where(observed.kind == EXACT, errors.log_density(np.zeros(1))[0] - np.log(scale), 0)
    width = (observed.upper - observed.y)[inside] / scale[inside]
    start = errors.likeliest_start(width)
    location[inside] -= start * scale[inside]
    loglik[inside] = two_ends(errors, start, start + width)[0]
    return location, loglik


def _influence(fitted: Fitted, kind: str) -> Floats:
    covariance, uncentring = fitted.estimate.covariance, fitted.uncentring
    change = covariance if uncentring is None else covariance @ uncentring.T
    if kind == "dfbetas":
        change = change / np.sqrt(fitted.as_reported(covariance)[1].diagonal())
    return np.where(fitted.estimate.aliased, np.nan, fitted.scores() @ change)


@np.errstate(all="ignore")
def parametric_residuals(fitted: Fitted, kind: str) -> Floats:
    """R's residuals; the three ``ld`` kinds are Escobar and Meeker's (1992) likelihood displacements."""
    own, evaluation = Parametric(fitted, fitted.model.rows()), fitted.evaluation
    assert isinstance(evaluation, LocationScaleEvaluation)
    g, dg, ddg, ds, dds, dsg = evaluation.by_row.T
    if kind == "matrix":
        return evaluation.by_row.copy()
    if kind == "working":
        return -dg / ddg
    if kind in ("dfbeta", "dfbetas"):
        return _influence(fitted, kind)
    if kind == "deviance":
        return np.sign(dg) * np.sqrt(2 * np.maximum(_saturated(own)[1] - g, 0))
    if kind == "response":
        best, location = _saturated(own)[0], own.location()
        return np.exp(best) - np.exp(location) if own.model.distribution.logged else best - location
    perturbed = {"ldcase": (dg, ds), "ldresp": (ddg * own.scale, dsg * own.scale), "ldshape": (dsg, dds)}
    return quadratic_forms(evaluation.by_coefficient(*perturbed[kind]), fitted.estimate.covariance)
