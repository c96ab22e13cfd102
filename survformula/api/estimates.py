"""What the result of every regression fitter has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from survformula.analysis.curves import Confidence
from survformula.analysis.effects import find_term, term_effect
from survformula.analysis.inference import normal_multiplier, normal_p
from survformula.analysis.prediction import require_time, term_columns
from survformula.analysis.summary import Summary
from survformula.api.calls import setting_text, variable_name
from survformula.api.curves import StateCurves, SurvivalCurves
from survformula.api.r_arguments import explaining
from survformula.arrays import Floats
from survformula.errors import ArgumentError
from survformula.formula.algebra import update_formula
from survformula.formula.request import ROW_ARGUMENTS, Request
from survformula.formula.table import label_index
from survformula.models.coefficients import Coefficients, listed_coefficients
from survformula.models.fitted import Fitted, fit
from survformula.models.model import Model
from survformula.report import effect_plots
from survformula.report.curves import Heading
from survformula.report.document import Printable


class Estimates(Printable):
    """What every fitted regression has.

    A fit pickles, with its data and the values that it took from the caller. A pickled fit is for
    the version of survformula that made it.

    Attributes
    ----------
    loglik : float
        Without any penalty.
    df : float
        Leaves out aliased coefficients, counts any baseline, and is the effective df under penalties.
    n, nevent : int
        The rows used, before any splitting in time, and their events.
    converged : bool
    iterations : int
        Newton steps taken.
    """

    def __init__(self, fitted: Fitted, call: Mapping[str, str]) -> None:
        self._fitted, self._call = fitted, dict(call)
        self.loglik, self.converged = fitted.estimate.loglik, fitted.estimate.converged
        self.n, self.nevent, self.df = fitted.model.n, fitted.model.nevent, fitted.df
        self.iterations = fitted.estimate.iterations

    @property
    def formula(self) -> str:
        """The formula, as R would print it."""
        return self._fitted.design.formula.text

    @cached_property
    def _listed(self) -> Coefficients:
        return listed_coefficients(self._fitted)

    @property
    def _names(self) -> pd.Index:
        return label_index(self._listed.names)

    @property
    def coef(self) -> pd.Series:
        """The coefficients under R's names; aliased ones are NaN."""
        return pd.Series(self._listed.values, self._names, name="coef", copy=True)

    @property
    def vcov(self) -> pd.DataFrame:
        """Their covariance: robust whenever R's would be, and Bayesian under penalties."""
        return self._labelled(self._fitted.covariance)

    @property
    def coefficients(self) -> pd.Series:
        """R's other name for `coef`."""
        return self.coef

    @property
    def var(self) -> pd.DataFrame:
        """R's other name for `vcov`."""
        return self.vcov

    @property
    def naive_var(self) -> pd.DataFrame:
        """The model-based covariance, even where `vcov` is robust."""
        return self._labelled(self._fitted.estimate.covariance)

    def _labelled(self, covariance: Floats) -> pd.DataFrame:
        values = listed_coefficients(self._fitted, covariance=covariance).covariance
        return pd.DataFrame(values, self._names, self._names, copy=True)

    @property
    def _errors(self) -> Floats:
        return np.sqrt(self._listed.covariance.diagonal())

    @property
    def se(self) -> pd.Series:
        """Their standard errors, from `vcov`."""
        return pd.Series(self._errors, self._names, name="se")

    @property
    def loglik_null(self) -> float:
        """The log-likelihood without the terms, on the same rows."""
        return self._fitted.loglik_null

    @property
    def aic(self) -> float:
        return self._fitted.aic

    @property
    def bic(self) -> float:
        """Counts events, not rows."""
        return float(np.log(self.nevent) * self.df - 2 * self.loglik)

    @property
    def frailties(self) -> pd.DataFrame:
        """Each group's log-hazard (``estimate``, ``se``), with their variance in ``attrs["variance"]``."""
        effects, groups = self._fitted.estimate.groups, self._fitted.design.groups
        if effects is None or groups is None:
            raise AttributeError("The fit has no frailty() term, nor a random effect held by group.")
        frame = pd.DataFrame(
            {"estimate": effects.effects, "se": np.sqrt(effects.variances)}, list(groups.levels)
        )
        frame.attrs["variance"] = effects.variance
        return frame

    def model_matrix(self, newdata: Any = None) -> pd.DataFrame:
        """The terms' uncentred columns, with the fit's own knots and levels, for its rows or new ones.

        There is no intercept, nor `pem`'s or `gcm`'s baseline. An incomplete row of ``newdata`` is NaN.
        """
        fitted = self._fitted
        require_time(fitted, "The design", "Use effect(term, time=) for a term's part in the model.")
        rows = fitted.model.rows(newdata, False)
        columns = term_columns(fitted, rows, None, [None] * len(rows.blocks))
        values = np.hstack([np.empty((rows.n, 0)), *columns])
        return pd.DataFrame(rows.padded(values), rows.index, label_index(fitted.design.names))

    @explaining
    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Wald limits of the coefficients, in the columns ``lower`` and ``upper``."""
        limits = self._listed.values[:, None] + normal_multiplier(level) * np.outer(self._errors, [-1, 1])
        return pd.DataFrame(limits, self._names, label_index(("lower", "upper")))

    @explaining
    def tidy(self, exponentiate: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
        """A row a coefficient, with broom's columns; ``exponentiate`` gives hazard ratios."""
        coef, se, scale = self._listed.values, self._errors, np.exp if exponentiate else np.asarray
        half = normal_multiplier(conf_level, "conf_level") * se
        with np.errstate(all="ignore"):
            columns = {"term": self._names, "estimate": scale(coef), "std_error": se, "statistic": coef / se}
            limits = {"conf_low": scale(coef - half), "conf_high": scale(coef + half)}
            return pd.DataFrame({**columns, "p_value": normal_p(coef / se), **limits})

    def glance(self) -> pd.DataFrame:
        """One row of the figures that describe the whole fit."""
        summary, row = Summary(self._fitted), dict[str, Any](n=self.n, nevent=self.nevent)
        tests = {
            "log": summary.logtest,
            "sc": summary.sctest,
            "wald": summary.waldtest,
            "robust": summary.robscore,
        }
        for name, test in tests.items():
            row[f"statistic_{name}"], row[f"p_value_{name}"] = (
                (test.statistic, test.p) if test else (np.nan, np.nan)
            )
        row["r_squared"], row["r_squared_max"] = summary.rsq
        row["concordance"], row["std_error_concordance"] = summary.concordance or (np.nan, np.nan)
        return pd.DataFrame([row | {"loglik": self.loglik, "df": self.df, "aic": self.aic, "bic": self.bic}])

    def effect(
        self,
        term: str,
        at: Any = None,
        time: Any = None,
        ref: Any = None,
        *,
        level: float = 0.95,
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """One term's share of the linear predictor: its axes, then ``estimate se lower upper``.

        Parameters
        ----------
        term
            Its label (spaces are ignored), or a variable that picks out one term.
        at
            Points on the term's own axis: x for a spline, ``by`` for ``vc``, the grid for ``fpc``,
            latency for ``cumulative``. A dict crosses several axes. A frame lists the points or, for
            ``cumulative``, is an exposure history. A plain or ``tv`` variable defaults to one unit.
        time
            Times of follow-up; with ``at``, they vary fastest.
        ref
            What ``at`` is compared with. A spline defaults to the mean over the fitted rows.
        simultaneous
            Make the limits a band that holds the whole curve with probability ``level``.
        """
        return term_effect(self._fitted, find_term(self._fitted, term), at, time, ref).frame(
            level, simultaneous
        )

    def plot(self, terms: str | Sequence[str] | None = None, *, ax: Any = None, **options: Any) -> Any:
        """Draw each term's effect with its band, and return the axes: one, or an array of them.

        ``options`` are those of `effect`: ``at``, ``time`` and ``ref`` for a single term, ``level`` and
        ``simultaneous``. The term ``"baseline"`` is the hazard of a typical row (for a Cox model, its
        cumulative hazard); ``components=True`` draws the principal components of ``fpc()``.
        """
        return effect_plots.plot_effects(self._fitted, terms, ax, **options)

    def update(self, formula: str = ". ~ .", data: Any = None, **arguments: Any) -> Self:
        """Fit again with changes: each ``.`` in ``formula`` is that side of this fit's formula.

        ``data`` and any other argument of the fitter replace the fit's own.
        """
        recipe, request, call = self._updated(formula, data, arguments)
        return type(self)(fit(recipe, request), call)

    def _updated(
        self, formula: str, data: Any, arguments: dict[str, Any]
    ) -> tuple[partial[Model], Request, dict[str, str]]:
        """The recipe, the request and the call that `update` fits."""
        before, recipe, call = self._fitted.design.request, self._fitted.recipe, dict(self._call)
        assert isinstance(recipe, partial)
        for name, value in arguments.items():
            if name not in (*ROW_ARGUMENTS, *recipe.keywords):
                raise ArgumentError(f"{self._fitted.model.name}() has no argument {name}.")
            call[name] = value if name in ROW_ARGUMENTS and isinstance(value, str) else setting_text(value)
            if value is None:
                del call[name]
        along_rows = {name: arguments.pop(name, getattr(before, name)) for name in ROW_ARGUMENTS}
        text = update_formula(before.formula, formula, before.dot)
        request = Request.of(text, before.tables if data is None else data, **along_rows)
        request = replace(
            request, scope=before.scope.reopened(before.tables[0].n if data is not None else None)
        )
        call |= {"formula": text} | ({} if data is None else {"data": variable_name(data, "data")})
        return partial(recipe, **arguments), request, call

    def _curves(
        self, newdata: Any, confidence: Confidence, heading: Heading, **options: Any
    ) -> SurvivalCurves | StateCurves:
        """What ``survfit(self, newdata)`` returns.

        ``options`` holds any of ``se_fit``, ``start_time``, ``id``, ``stype`` and ``ctype`` that were set.
        """
        raise ArgumentError(
            f"survfit() needs a model of the hazard, which {self._fitted.model.name}() does not give. "
            "Use the fit's predict()."
        )


def fitted_of(result: object, function: str) -> Fitted:
    """The state behind a fit that a user hands to one of our functions."""
    if not isinstance(result, Estimates):
        raise ArgumentError(
            f"{function}() needs a fit, such as the result of coxph() or pem(), not {type(result).__name__}."
        )
    return result._fitted
