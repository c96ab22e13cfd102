"""The elastic-net Cox model and its cross-validation."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survformula.analysis import net_prediction
from survformula.analysis.cross_validation import CrossValidation, assign_folds, check_options, cross_validate
from survformula.api.calls import argument_texts
from survformula.api.predictions import labelled
from survformula.api.r_arguments import explaining
from survformula.arrays import Floats
from survformula.design.new_rows import NewRows, fitted_rows, read_rows
from survformula.engine.intervals import limit_table
from survformula.errors import ArgumentError, choose
from survformula.formula.request import Request
from survformula.formula.table import label_index
from survformula.models.coxnet import NetFit, NetSettings, fit_net, net_model, read_grid, read_lambdas
from survformula.report import coxnet as printouts
from survformula.report import coxnet_plots
from survformula.report.document import Document, Printable
from survformula.terms.axes import axis_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CoxnetPath(Printable):
    """The solutions along a path of penalties.

    Attributes
    ----------
    lambda_, df, dev_ratio : ndarray
        At each step: the penalty, the count of non-zero coefficients, and the share of deviance explained.
    n, nevent : int
    """

    def __init__(self, fit: NetFit, call: Mapping[str, str]) -> None:
        self._fit, self._call, sample = fit, dict(call), fit.model.design.sample
        self.lambda_, self.df, self.dev_ratio = fit.path.lambdas, fit.path.df, fit.path.explained.copy()
        self.n, self.nevent = sample.n, int(np.count_nonzero(sample.response.event))

    @cached_property
    def _names(self) -> pd.Index:
        return label_index(self._fit.model.names_of(slice(None)))

    def _resolved(self, lambda_: Any) -> Any:
        """One lambda or several, from what a method was given."""
        if lambda_ is None:
            return self._fit.path.lambdas.squeeze()
        if isinstance(lambda_, str):
            raise ArgumentError(f'lambda_="{lambda_}" needs cv_coxnet(). Give a number.')
        return lambda_

    def _lambdas(self, lambda_: Any) -> tuple[Floats, pd.Index | None]:
        """The lambdas, and the columns of a result unless one number was given."""
        lambda_ = self._resolved(lambda_)
        lambdas = read_lambdas(lambda_)
        return lambdas, pd.Index(lambdas, name="lambda") if np.ndim(lambda_) else None

    def _rows(self, newdata: Any, with_strata: bool) -> NewRows:
        design = self._fit.model.design
        return fitted_rows(design) if newdata is None else read_rows(design, newdata, with_strata)

    def coef_at(self, lambda_: Any = None, *, exact: bool = True) -> pd.Series | pd.DataFrame:
        """The coefficients on the columns' own scale: a Series for one lambda, else a column for each.

        Parameters
        ----------
        lambda_
            By default the whole path or, after cross-validation, ``"lambda.1se"``.
        exact
            Solve at a lambda that is no step of the path. With False, interpolate as glmnet does.
        """
        (lambdas, columns), fit = self._lambdas(lambda_), self._fit
        limit_table(len(fit.model.problem.plus), len(lambdas), "Ask for fewer lambda_.")
        values = np.column_stack(
            [fit.coefficients(fit.at(lam)) if exact else fit.interpolated(lam) for lam in lambdas]
        )
        if columns is None:
            return pd.Series(values[:, 0], self._names, name="coef")
        return pd.DataFrame(values, self._names, columns)

    def predict(
        self, newdata: Any = None, type: str = "lp", *, lambda_: Any = None
    ) -> pd.Series | pd.DataFrame:
        """The linear predictor (``"lp"``) or its exponential (``"risk"``); an incomplete row gives NaN.

        As in glmnet it is not centred, and includes the offset. ``lambda_`` is as in `coef_at`.
        """
        choose("type", type, ("lp", "risk"))
        (lambdas, columns), rows = self._lambdas(lambda_), self._rows(newdata, with_strata=False)
        limit_table(len(rows.index), len(lambdas), "Ask for fewer rows or lambda_.")
        values = net_prediction.linear_predictors(self._fit, rows, [self._fit.at(lam) for lam in lambdas])
        with np.errstate(over="ignore"):
            return labelled(rows, values if type == "lp" else np.exp(values), columns, type)

    def survival(self, newdata: Any, times: Any, *, lambda_: Any = None) -> pd.DataFrame:
        """Survival probabilities at one lambda: a row a row of ``newdata``, a column a time."""
        lambdas, times = self._lambdas(lambda_)[0], axis_values(times, "times")
        if len(lambdas) > 1:
            raise ArgumentError("Each lambda has its own survival curves. Give one, as lambda_=.")
        rows = self._rows(newdata, with_strata=True)
        limit_table(len(rows.index), len(times), "Ask for fewer rows or times.")
        values = net_prediction.survival(self._fit, rows, self._fit.at(lambdas[0]), times)
        return labelled(rows, values, pd.Index(times, name="time"), "survival")

    @explaining
    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the coefficients against log lambda, naming the largest on the standardised scale."""
        return coxnet_plots.plot_path(self._fit, ax)

    def _document(self) -> Document:
        return printouts.path_document(self._fit, self._call)


class ValidatedPath(CoxnetPath):
    """A path with its cross-validation. ``lambda_=`` also takes ``"lambda.min"`` and ``"lambda.1se"``.

    Attributes
    ----------
    cvm, cvsd : ndarray
        The measure's mean over the folds at each step, and its standard error.
    lambda_min, lambda_1se : float
        The largest lambda with the best mean, and the largest within one standard error of that.
    foldid : Series
        The fold of each row used, from 1.
    path : CoxnetPath
        The path alone, for its printout and plot.
    """

    def __init__(self, fit: NetFit, validation: CrossValidation, call: Mapping[str, str]) -> None:
        super().__init__(fit, call)
        self._validation, self.measure = validation, validation.measure
        self.cvm, self.cvsd = validation.mean.copy(), validation.se.copy()
        self.lambda_min, self.lambda_1se = map(validation.chosen, ("lambda.min", "lambda.1se"))
        self.foldid = pd.Series(validation.folds, fit.model.design.sample.index, name="foldid", copy=True)
        of_folds = ("nfolds", "foldid", "measure", "seed", "n_jobs")
        self.path = CoxnetPath(fit, {name: text for name, text in call.items() if name not in of_folds})

    def _resolved(self, lambda_: Any) -> Any:
        if lambda_ is None or isinstance(lambda_, str):
            return self._validation.chosen("lambda.1se" if lambda_ is None else lambda_)
        return lambda_

    @explaining
    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the measure with its standard errors against log lambda."""
        return coxnet_plots.plot_validation(self._fit, self._validation, ax)

    def _document(self) -> Document:
        return printouts.cross_validation_document(self._fit, self._validation, self._call)


@explaining
def coxnet(
    formula: str,
    data: Any,
    alpha: float = 1,
    lambda_: Any = None,
    ties: str = "efron",
    *,
    weights: Any = None,
    subset: Any = None,
    id: Any = None,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    penalty_factor: Any = None,
    standardize: bool = True,
) -> CoxnetPath:
    """Fit a Cox model along a path of elastic-net penalties, on glmnet's scale.

    Each step minimises ``-loglik / W + lambda * sum(alpha * |b| + (1 - alpha) * b**2 / 2)``, where W is
    the sum of the weights and b the coefficients of the standardised columns.

    Parameters
    ----------
    formula, data, weights, subset, id
        As in `coxph`, with terms that neither vary in time nor have a penalty of their own.
    alpha
        From 0 (ridge) to 1 (lasso).
    lambda_
        The penalties to fit. By default ``nlambda`` fall geometrically from the least that selects
        nothing to ``lambda_min_ratio`` of it (0.01 with more columns than rows, else 0.0001), and the
        path ends where the fit levels off.
    ties
        ``"efron"`` or ``"breslow"``.
    penalty_factor
        A multiple of the penalty for each coefficient, or a dict by term or coefficient whose default
        is 1. With 0 a column is always in, and with infinity never. They are scaled to average 1.
    standardize
        With False, the penalty falls on the coefficients of the columns as they are.
    """
    settings = NetSettings(
        alpha, ties, read_grid(lambda_, nlambda, lambda_min_ratio), standardize, penalty_factor
    )
    rows = {"weights": weights, "subset": subset, "id": id}
    request = Request.of(formula, data, **rows)
    fit = fit_net(net_model(request, settings, "coxnet"))
    options = {"alpha": alpha, "lambda_": lambda_, "ties": ties, "nlambda": nlambda}
    options |= {
        "lambda_min_ratio": lambda_min_ratio,
        "penalty_factor": penalty_factor,
        "standardize": standardize,
    }
    return CoxnetPath(fit, argument_texts(coxnet, request, data, rows, options))


@explaining
def cv_coxnet(
    formula: str,
    data: Any,
    alpha: float = 1,
    lambda_: Any = None,
    ties: str = "efron",
    *,
    nfolds: int = 10,
    foldid: Any = None,
    measure: str = "deviance",
    seed: Any = None,
    n_jobs: int | None = None,
    weights: Any = None,
    subset: Any = None,
    id: Any = None,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    penalty_factor: Any = None,
    standardize: bool = True,
) -> ValidatedPath:
    """Fit `coxnet`'s path, and score each step by cross-validation. Other arguments are `coxnet`'s.

    Parameters
    ----------
    nfolds, seed
        The folds are drawn at random, with the events shared out evenly. A seed fixes them.
    foldid
        The folds themselves: a column's name, or an array with a value for each row.
    id
        Keeps a subject's rows in one fold.
    measure
        ``"deviance"``, or ``"C"`` for Harrell's concordance without the offset.
    n_jobs
        How many folds joblib fits at once. It does not change the result.
    """
    check_options(measure, n_jobs)
    settings = NetSettings(
        alpha, ties, read_grid(lambda_, nlambda, lambda_min_ratio), standardize, penalty_factor
    )
    rows = {"weights": weights, "subset": subset, "id": id}
    request = Request.of(formula, data, **rows)
    model = net_model(request, settings, "cv_coxnet")
    folds, fit = assign_folds(model, nfolds, foldid, seed), fit_net(model)
    options = {"alpha": alpha, "lambda_": lambda_, "ties": ties, "nfolds": nfolds, "foldid": foldid}
    options |= {"measure": measure, "seed": seed, "nlambda": nlambda, "lambda_min_ratio": lambda_min_ratio}
    options |= {"penalty_factor": penalty_factor, "standardize": standardize}
    call = argument_texts(cv_coxnet, request, data, rows, options)
    return ValidatedPath(fit, cross_validate(fit, folds, measure, n_jobs), call)
