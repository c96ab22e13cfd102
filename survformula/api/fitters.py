"""The fitters of hazard models."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from survformula.api.calls import argument_texts
from survformula.api.fit import Fit
from survformula.api.r_arguments import explaining
from survformula.api.transitions import MultiStateFit
from survformula.design.matrix import design_frame
from survformula.errors import ArgumentError, choose
from survformula.formula.request import ROW_ARGUMENTS, Request
from survformula.models.cox import TIES, cox_model
from survformula.models.fitted import Fitted, fit
from survformula.models.gcm import gcm_model
from survformula.models.model import FactorEventError, Model
from survformula.models.pamm import pamm_model
from survformula.models.pem import pem_model


def run(
    fitter: Callable[..., Any], model: Callable[..., Model], formula: str, data: Any, **arguments: Any
) -> tuple[Fitted, dict[str, str]]:
    """Fit a public fitter's model to its arguments, and write out its call."""
    along_rows = {name: arguments.pop(name) for name in ROW_ARGUMENTS if name in arguments}
    request = Request.of(formula, data, **along_rows)
    fitted = fit(partial(model, **arguments), request)
    return fitted, argument_texts(fitter, request, data, along_rows, arguments)


@explaining
def coxph(
    formula: str,
    data: Any,
    ties: str | None = None,
    *,
    weights: Any = None,
    subset: Any = None,
    cluster: Any = None,
    id: Any = None,
    robust: bool | None = None,
    tt: Any = None,
    method: str | None = None,
    timefix: bool = True,
) -> Fit | MultiStateFit:
    """Fit a Cox model by partial likelihood.

    A factor event, whose first level is censoring, gives a model for each cause; where a subject has
    rows after an event, one for each transition. Its ties default to Breslow's, and its variance to robust.

    Parameters
    ----------
    formula
        R's, such as ``"Surv(time, status) ~ age + strata(sex)"``.
    data
        A pandas or polars frame, or ``[subjects, records, ...]`` joined on ``id``.
    ties
        ``"efron"`` (the default), ``"breslow"`` or ``"exact"``.
    weights, subset, cluster, id
        A column's name, an R expression as text, or an array taken by position.
    robust
        Whether to use the sandwich variance. As in R, the default is to use it with clusters,
        fractional weights, or an ``id`` that has several events.
    tt
        The function ``(x, t)`` of the ``tt()`` terms, or a list with one for each.
    method
        R's other name for ``ties``.
    timefix
        Treat times that differ only by rounding error as tied.
    """
    if method is not None and ties is not None:
        raise ArgumentError("ties= and method= are two names for the treatment of ties. Give one.")
    ties = ties if method is None else choose("method", method, TIES)
    rows = {"weights": weights, "subset": subset, "cluster": cluster, "id": id}
    settings = {"ties": ties, "robust": robust, "tt": tt}
    with suppress(FactorEventError):  # raised before any term is read
        return Fit(*run(coxph, cox_model, formula, data, **rows, **settings, timefix=timefix))
    if not timefix:
        raise ArgumentError("With a factor event, near-equal times are always tied. Drop timefix=.")
    request = Request.of(formula, data, **rows)
    return MultiStateFit._of(request, settings, argument_texts(coxph, request, data, rows, settings))


@explaining
def pem(
    formula: str,
    data: Any,
    cut: Any = None,
    baseline: str = "interval",
    *,
    max_time: float | None = None,
    id: Any = None,
    weights: Any = None,
    subset: Any = None,
    cluster: Any = None,
    robust: bool | None = None,
    tt: Any = None,
) -> Fit:
    """Fit the piecewise-exponential model: the Poisson regression on `as_ped`'s rows, without making them.

    ``tv()`` is evaluated at the end of each interval, and ``cumulative()`` at its start. ``loglik``
    and ``df`` are the Poisson regression's. The other arguments are those of `coxph`.

    Parameters
    ----------
    cut, max_time
        As in `as_ped`; the default cuts are the event times.
    baseline
        A right-hand side in ``tend``, such as ``"ns(tend, df=4)"`` or ``"s(tend)"``; or
        ``"interval"`` for a free rate in each. Each stratum has a copy of its own.
    """
    rows = {"weights": weights, "subset": subset, "cluster": cluster, "id": id}
    options = {"cut": cut, "baseline": baseline, "max_time": max_time, "robust": robust, "tt": tt}
    return Fit(*run(pem, pem_model, formula, data, **rows, **options))


@explaining
def pamm(
    formula: str,
    ped: Any = None,
    *,
    data: Any = None,
    weights: Any = None,
    subset: Any = None,
    cluster: Any = None,
    robust: bool | None = None,
) -> Fit:
    """Fit a Poisson regression or additive model to the rows of `as_ped`.

    The formula is the one that R's ``glm`` or ``gam`` would take, such as
    ``"ped_status ~ s(tend) + age"``. The offset is implied, and counts once if it is written too.
    ``data`` is R's name for ``ped``. The other arguments are those of `coxph`.
    """
    if (ped is None) == (data is None):
        raise ArgumentError("pamm() needs the rows of as_ped(), as either ped= or data=. Give one.")
    rows = {"weights": weights, "subset": subset, "cluster": cluster}
    return Fit(*run(pamm, pamm_model, formula, data if ped is None else ped, **rows, robust=robust))


@explaining
def gcm(
    formula: str,
    data: Any,
    baseline: str = "bs(tend, df=5)",
    *,
    id: Any = None,
    weights: Any = None,
    subset: Any = None,
    cluster: Any = None,
    robust: bool | None = None,
    tt: Any = None,
) -> Fit:
    """Fit the generalized Cox model: the full likelihood, with a curve for the log-baseline.

    The response may be interval-censored. The other arguments are those of `coxph`.

    Parameters
    ----------
    baseline
        A right-hand side in ``tend``, the time. Default knots are at quantiles of the event times,
        with the boundary at the range of follow-up. ``"1"`` is the exponential model, and
        ``"log(tend)"`` the Weibull.
    """
    rows = {"weights": weights, "subset": subset, "cluster": cluster, "id": id}
    return Fit(*run(gcm, gcm_model, formula, data, **rows, baseline=baseline, robust=robust, tt=tt))


@explaining
def model_matrix(formula: str, data: Any) -> pd.DataFrame:
    """The design of a formula, with R's column names, on the index of the complete rows.

    The left-hand side is optional. Factors are coded as beside an intercept, which is left out.
    """
    return design_frame(Request.of(formula, data))
