"""Conditional logistic regression."""

from typing import Any

from survformula.api.fit import Fit
from survformula.api.fitters import run
from survformula.api.r_arguments import explaining
from survformula.models.clogit import clogit_model


@explaining
def clogit(
    formula: str,
    data: Any,
    method: str = "exact",
    *,
    weights: Any = None,
    subset: Any = None,
    cluster: Any = None,
    robust: bool | None = None,
) -> Fit:
    """Fit a logistic regression to matched sets, conditional on the number of cases in each.

    The result is a Cox fit whose ``exp(coef)`` are odds ratios. The other arguments are those of `coxph`.

    Parameters
    ----------
    formula
        Such as ``"case ~ exposure + strata(set)"``, with a 0/1 or logical response.
    method
        ``"exact"`` is the conditional likelihood. ``"efron"`` and ``"breslow"`` (or ``"approximate"``)
        approximate it, and equal it where each set has one case.
    """
    rows = {"weights": weights, "subset": subset, "cluster": cluster}
    return Fit(*run(clogit, clogit_model, formula, data, **rows, method=method, robust=robust))
