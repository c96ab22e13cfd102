"""Scores of a fit's predicted risks at given times."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survformula.analysis.forecasts import Forecast, forecast
from survformula.analysis.outcomes import fitted_cohort, new_cohort, with_ids
from survformula.api.concordance import scoring_request
from survformula.api.estimates import fitted_of
from survformula.api.r_arguments import explaining
from survformula.api.survfit import survfit
from survformula.api.validation import survival_of
from survformula.bases.checks import whole_number
from survformula.errors import warn
from survformula.report.scores import draw_calibration
from survformula.terms.axes import axis_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_GROUPS = 1000


def _forecast(function: str, fit: Any, times: Any, newdata: Any, **along_rows: Any) -> Forecast:
    fitted, request = fitted_of(fit, function), scoring_request(newdata, **along_rows)
    cohort = fitted_cohort(fitted) if request is None else new_cohort(fitted, with_ids(fitted, request))
    survival = partial(survival_of, type(fit), fitted, None if request is None else request.tables)
    return forecast(cohort, survival, times)


@explaining
def auc(fit: Any, times: Any, newdata: Any = None, *, weights: Any = None, id: Any = None) -> pd.Series:
    """The cumulative/dynamic AUC by time: the chance that a case has a higher predicted risk than a control.

    At time t the risk is 1 - S(t), cases have had the event, and controls are followed beyond t. Both
    are weighted by the inverse of the Kaplan-Meier curve of censoring in the rows scored. Tied risks
    count a half, and pairs are compared across strata.

    Parameters
    ----------
    newdata
        The rows to score; the default is the fit's own, with its weights. All subjects must be
        followed from the same start.
    weights, id
        Of ``newdata``, as in `coxph`. ``id`` joins a subject's start-stop rows, and defaults to the fit's.
    """
    times = axis_values(times, "times")
    values = _forecast("auc", fit, times, newdata, weights=weights, id=id).auc()
    if (undefined := np.isnan(values)).any():
        warn(
            f"The AUC at {times[undefined][0]:g} is NaN: nobody has had the event by then, or everybody has."
        )
    return pd.Series(values, pd.Index(times, name="time"), name="auc")


@explaining
def brier(fit: Any, times: Any, newdata: Any = None, *, weights: Any = None, id: Any = None) -> pd.Series:
    """The Brier score by time: the mean squared error of the predicted risk 1 - S(t).

    The arguments, and the weights that make up for censoring, are those of `auc`.
    """
    times = axis_values(times, "times")
    values = _forecast("brier", fit, times, newdata, weights=weights, id=id).brier()
    return pd.Series(values, pd.Index(times, name="time"), name="brier")


def _calibration(found: Forecast, groups: int) -> pd.DataFrame:
    """For each group of similar risks: the mean prediction, and the observed risk with its limits."""
    rows, risk, time = found.follow_up, found.risk[:, 0].round(12), found.times[0]
    shares = np.arange(1, groups) / groups
    cuts = np.quantile(risk, shares, weights=rows.weights, method="inverted_cdf")
    group = np.unique(cuts.searchsorted(risk), return_inverse=True)[1]
    data = {"time": rows.stop, "event": rows.event, "group": group}
    curves = survfit("Surv(time, event) ~ group", data, weights=rows.weights, conf_type="log-log")
    found_at = curves.summary([time], extend=True)
    weights = np.ones(rows.n) if rows.weights is None else rows.weights
    table = 1 - pd.DataFrame(
        found_at[["surv", "upper", "lower"]].to_numpy(), columns=["observed", "lower", "upper"]
    )
    table["predicted"] = np.bincount(group, weights * risk) / np.bincount(group, weights)
    is_known = ((found_at["n_risk"] > 0) | (found_at["surv"] == 0)).to_numpy()
    if not is_known.all():
        warn(f"{(~is_known).sum()} groups are not followed until {time:g}, and are left out of the plot.")
    return table[is_known]


@explaining
def plot_calibration(
    fit: Any,
    time: float,
    newdata: Any = None,
    groups: int = 10,
    *,
    weights: Any = None,
    id: Any = None,
    label: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the observed risk by ``time`` against the predicted one, and return the axes.

    The rows are cut into ``groups`` at quantiles of their predicted risk; equal risks stay together.
    A group's observed risk is one less its Kaplan-Meier estimate, with 95% log-log limits.
    ``label`` names the fit in a legend. The other arguments are those of `auc`.
    """
    groups, times = whole_number("groups", groups, 1, MAX_GROUPS), axis_values(time, "time", size=1)
    found = _forecast("plot_calibration", fit, times, newdata, weights=weights, id=id)
    table = _calibration(found, groups)
    columns = (table[name].to_numpy() for name in ("predicted", "observed", "lower", "upper"))
    return draw_calibration(*columns, time=times[0], label=label, ax=ax)
