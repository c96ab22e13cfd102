"""Curves: observed ones from a formula, and predicted ones from a fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.curves import Confidence, CurveRows, reaching
from survformula.analysis.predicted_curves import predicted_survival, reference_profiles, row_profiles
from survformula.analysis.state_curves import current_states, observed_states
from survformula.analysis.survival_curves import observed_survival
from survformula.api.calls import argument_texts, setting_text, variable_name
from survformula.api.curves import StateCurves, SurvivalCurves, curve_names
from survformula.api.estimates import Estimates, fitted_of
from survformula.api.fit import Fit
from survformula.api.r_arguments import explaining
from survformula.arrays import Ints
from survformula.errors import ArgumentError, DataError
from survformula.formula.evaluator import Evaluator
from survformula.formula.groups import group_variables, read_groups
from survformula.formula.request import Request
from survformula.formula.sample import Sample, draw_sample
from survformula.formula.values import Factor, missing_rows
from survformula.report.curves import Heading


@explaining
def survfit(
    formula: str | Estimates,
    data: Any = None,
    *,
    newdata: Any = None,
    weights: Any = None,
    subset: Any = None,
    id: Any = None,
    cluster: Any = None,
    robust: bool | None = None,
    istate: str | None = None,
    conf_type: str = "log",
    conf_int: float = 0.95,
    se_fit: bool = True,
    stype: int | None = None,
    ctype: int | None = None,
    start_time: float | None = None,
    timefix: bool = True,
) -> SurvivalCurves | StateCurves:
    """Kaplan-Meier curves, Aalen-Johansen probabilities in state for a factor event, or a fit's curves.

    Parameters
    ----------
    formula
        ``"Surv(time, status) ~ 1"``, or ``"... ~ sex + rx"`` for a curve in each combination. A row of
        ``Surv(start, stop, event)`` is at risk over ``(start, stop]``. Or a fit.
    data, newdata
        With a fit, either one holds the rows to predict for, a curve each; rows without the strata's
        columns get a curve in every stratum. The default is the row at the fit's ``means``.
    weights, subset, id, cluster
        A column's name, an R expression as text, or an array. ``id`` links a subject's rows, and
        ``cluster`` (default: ``id``) groups them for robust errors. With a fit, only ``id`` applies: it
        joins start-stop rows of ``newdata`` into one curve for each subject's path.
    robust
        Infinitesimal-jackknife errors in place of Greenwood's. They are the default with a factor
        event, a ``cluster``, an ``id`` that has several events, or fractional weights.
    istate
        With a factor event, the column or expression that gives each row's current state. By default
        all subjects start in ``(s0)``.
    conf_type, conf_int
        The scale of the intervals (``"log"``, ``"log-log"``, ``"plain"``, ``"logit"``, ``"arcsin"`` or
        ``"none"``) and their level.
    se_fit
        Whether to compute errors and intervals at all.
    stype, ctype
        ``stype=2`` gives exp(-cumulative hazard) in place of the product limit; ``ctype=2`` gives
        Fleming and Harrington's hazard for ties in place of Nelson-Aalen's. A fit's curves have
        ``stype=2`` and its own treatment of ties by default; ``stype=1`` is Kalbfleisch and Prentice's.
    start_time
        Condition on surviving to this time.
    timefix
        Treat times that differ only by rounding error as tied.
    """
    confidence = Confidence(conf_type, conf_int)
    confidence = confidence if se_fit else replace(confidence, type="none")
    if isinstance(formula, Estimates):
        unusable = {"weights": weights, "subset": subset, "cluster": cluster, "robust": robust}
        _refuse_for_fit(unusable | {"istate": istate, "timefix": None if timefix else False}, data, newdata)
        given = {"se_fit": None if se_fit else False, "start_time": start_time, "id": id}
        given |= {"stype": stype, "ctype": ctype}
        return _predicted(formula, newdata if data is None else data, confidence, given)
    if newdata is not None:
        raise ArgumentError("newdata= goes with a fit, as in survfit(fit, newdata). A formula takes data.")
    request = Request.of(formula, data, weights, subset, cluster, id)
    sample, groups, stated = _read(request, istate, timefix)
    _check_options(sample, robust, istate, stype, ctype)
    options = {"weights": weights, "subset": subset, "id": id, "cluster": cluster, "istate": istate}
    settings = {"robust": robust, "conf_type": conf_type, "conf_int": conf_int, "se_fit": se_fit}
    settings |= {"stype": stype, "ctype": ctype, "start_time": start_time, "timefix": timefix}
    heading = Heading(argument_texts(survfit, request, data, options, settings), sample.n_missing)

    rows = _follow_up(sample, groups)
    states, rows, source = _paths(sample, rows, stated) if sample.response.states else ((), rows, None)
    if start_time is not None:
        rows, source, groups = _still_followed(rows, source, groups, start_time)
    labels = None if groups is None else groups.levels
    common: dict[str, Any] = {"se_fit": se_fit, "start_time": start_time}
    if source is not None:
        return StateCurves(observed_states(rows, source, states, labels, confidence, **common), heading)
    common |= {"robust": robust, "from_hazard": stype == 2, "split_ties": ctype == 2}
    return SurvivalCurves(observed_survival(rows, labels, confidence, **common), heading)


@explaining
def basehaz(fit: Fit, centered: bool = True, *, newdata: Any = None) -> pd.DataFrame:
    """A fit's cumulative baseline hazard: the frame ``hazard time``, with ``strata`` for several curves.

    Parameters
    ----------
    centered
        At the fit's ``means``, or else with every column 0. Either way the offset is its weighted mean.
    newdata
        Rows to give the cumulative hazard of instead, one curve after another as in `survfit`.
    """
    fitted = fitted_of(fit, "basehaz")
    if not isinstance(fit, Fit):
        raise ArgumentError(
            "basehaz() needs a model of one hazard, such as coxph() fits to one kind of event."
        )
    if not isinstance(centered, bool | np.bool_):
        raise ArgumentError("centered= must be True or False. Give rows by name, as newdata=.")
    if newdata is not None and not centered:
        raise ArgumentError("centered=False and newdata= each say whose hazard to give. Use only one.")
    curves = reference_profiles(fitted, centered) if newdata is None else row_profiles(fitted, newdata)[0]
    estimate = predicted_survival(curves, Confidence("none"), se_fit=False)
    steps = estimate.steps
    strata = {} if steps.labels is None else {"strata": curve_names(steps.runs.owner, steps.labels)}
    return pd.DataFrame({"hazard": estimate.cumhaz, "time": steps.time, **strata})


def _refuse_for_fit(arguments: dict[str, Any], data: Any, newdata: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ArgumentError(f"{name}= cannot be used with a fit, whose curves follow its own. Drop it.")
    if data is not None and newdata is not None:
        raise ArgumentError("The rows to predict for are given twice. Give newdata only.")


def _predicted(
    fit: Estimates, newdata: Any, confidence: Confidence, given: dict[str, Any]
) -> SurvivalCurves | StateCurves:
    options = {name: value for name, value in given.items() if value is not None}
    texts = {"formula": variable_name(fit, "fit")}
    texts |= {} if newdata is None else {"newdata": variable_name(newdata, "newdata")}
    for name, value in options.items():
        texts[name] = value if isinstance(value, str) else setting_text(value)
    if confidence.type != "log" and "se_fit" not in options:
        texts["conf_type"] = setting_text(confidence.type)
    if confidence.level != Confidence.level:
        texts["conf_int"] = setting_text(confidence.level)
    return fit._curves(newdata, confidence, Heading(texts), **options)


def _read(request: Request, istate: str | None, timefix: bool) -> tuple[Sample, Factor | None, Factor | None]:
    """The rows used, with their groups and their stated states."""
    if not isinstance(istate, str | None):
        raise ArgumentError(
            f"istate= must be a column's name or an expression as text, not {type(istate).__name__}."
        )
    evaluator = Evaluator(request.tables[0], request.scope)
    factors = (
        read_groups(group_variables(request.parsed, "survfit"), evaluator),
        None if istate is None else evaluator.factor(request.node(istate)),
    )
    missing = [missing_rows(factor) for factor in factors if factor is not None]
    sample = draw_sample(request, request.parsed, evaluator, missing, timefix=timefix)
    groups, stated = (factor and factor.take(sample.rows).without_unused() for factor in factors)
    return sample, groups, stated


def _check_options(
    sample: Sample, robust: bool | None, istate: str | None, stype: int | None, ctype: int | None
) -> None:
    response = sample.response
    if response.lower is not None:
        raise DataError(
            "survfit() cannot use left- or interval-censored times. Fit them with survreg() or gcm()."
        )
    for name, value in (("stype", stype), ("ctype", ctype)):
        if value not in (None, 1, 2) or (value == 2 and response.states):
            raise ArgumentError(
                f"{name}={value!r} cannot be used. Give 1, or 2 unless the event is a factor."
            )
    if robust is not None and not robust and (response.states or sample.cluster is not None):
        reason = "a factor event has only robust errors" if response.states else "it would ignore the cluster"
        raise ArgumentError(f"robust=False cannot be used: {reason}. Leave it out.")
    if istate is not None and not response.states:
        raise ArgumentError("istate= needs a factor as the event, whose first level is censoring.")
    if response.states and response.start is not None and sample.id is None:
        raise ArgumentError("Start-stop rows with a factor event need id=, to follow each subject's states.")


def _follow_up(sample: Sample, groups: Factor | None) -> CurveRows:
    """The sample's rows, in arrays of their own, since the result keeps them."""
    response = sample.response
    start, weights = (
        None if values is None else values.copy() for values in (response.start, sample.weights)
    )
    if weights is not None and not weights.any():
        raise DataError("weights= is 0 in every row used. Give some rows a positive weight.")
    group = None if groups is None else groups.codes.astype(np.intp)
    return CurveRows(
        response.stop.copy(), response.event.astype(np.intp), start, group, weights, sample.id, sample.cluster
    )


def _paths(sample: Sample, rows: CurveRows, stated: Factor | None) -> tuple[tuple[str, ...], CurveRows, Ints]:
    """The states in R's order, the rows with their events numbered by state, and each row's own state."""
    entered = sample.response.states
    only_initial = [state for state in (stated.levels if stated else ["(s0)"]) if state not in entered]
    states = (*only_initial, *entered)
    rows = replace(rows, status=np.where(rows.status > 0, rows.status + len(only_initial), 0))
    source = current_states(rows, None if stated is None else stated.recoded(states), sample.id_values)
    return states, rows, source


def _still_followed(
    rows: CurveRows, source: Ints | None, groups: Factor | None, start_time: float
) -> tuple[CurveRows, Ints | None, Factor | None]:
    """The rows that reach `start_time`, with their states and the groups that are left."""
    keep = reaching(rows.stop, start_time)
    rows, source = rows.take(keep), None if source is None else source[keep]
    if groups is None:
        return rows, source, None
    groups = groups.take(keep).without_unused()
    return replace(rows, group=groups.codes), source, groups
