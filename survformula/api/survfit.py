"""Kaplan-Meier and Aalen-Johansen curves from a formula."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from survformula.analysis.curves import Confidence, FollowUp
from survformula.analysis.state_curves import current_states, observed_states
from survformula.analysis.survival_curves import observed_survival
from survformula.api.calls import argument_texts
from survformula.api.curves import StateCurves, SurvivalCurves
from survformula.arrays import Bools, Ints
from survformula.errors import ArgumentError, DataError
from survformula.formula.evaluator import Evaluator
from survformula.formula.groups import group_variables, read_groups
from survformula.formula.sample import Request, Sample, draw_sample
from survformula.formula.values import Factor, missing_rows
from survformula.report.curves import Heading


def survfit(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    id: Any = None,
    cluster: Any = None,
    robust: bool | None = None,
    istate: str | None = None,
    conf_type: str = "log",
    conf_int: float = 0.95,
    se_fit: bool = True,
    stype: int = 1,
    ctype: int = 1,
    start_time: float | None = None,
    timefix: bool = True,
) -> SurvivalCurves | StateCurves:
    """Kaplan-Meier curves or, if the event is a factor, Aalen-Johansen probabilities in state.

    Parameters
    ----------
    formula
        ``"Surv(time, status) ~ 1"``, or ``"... ~ sex + rx"`` for a curve in each combination. A row of
        ``Surv(start, stop, event)`` is at risk over ``(start, stop]``.
    weights, subset, id, cluster
        A column's name, an R expression as text, or an array. ``id`` links a subject's rows, and
        ``cluster`` (default: ``id``) groups them for robust errors.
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
        Fleming and Harrington's hazard for ties in place of Nelson-Aalen's.
    start_time
        Condition on surviving to this time.
    timefix
        Treat times that differ only by rounding error as tied.
    """
    request = Request.of(formula, data, weights, subset, cluster, id)
    confidence = Confidence(conf_type, conf_int)
    confidence = confidence if se_fit else replace(confidence, type="none")
    sample, groups, stated = _read(request, istate, timefix)
    _check_options(sample, robust, istate, stype, ctype)
    options = {"weights": weights, "subset": subset, "id": id, "cluster": cluster, "istate": istate}
    settings = {"robust": robust, "conf_type": conf_type, "conf_int": conf_int, "se_fit": se_fit}
    settings |= {"stype": stype, "ctype": ctype, "start_time": start_time, "timefix": timefix}
    heading = Heading(argument_texts(survfit, request, data, options, settings), sample.n_missing)

    rows, labels = _follow_up(sample, groups), None if groups is None else groups.levels
    states, rows, source = _paths(sample, rows, stated) if sample.response.states else ((), rows, None)
    if start_time is not None:
        keep = _reaching(rows, start_time)
        rows, source = rows.take(keep), None if source is None else source[keep]
        if groups is not None:
            groups = groups.take(keep).without_unused()
            rows, labels = replace(rows, group=groups.codes), groups.levels
    common: dict[str, Any] = {"se_fit": se_fit, "start_time": start_time}
    if source is not None:
        return StateCurves(observed_states(rows, source, states, labels, confidence, **common), heading)
    common |= {"robust": robust, "from_hazard": stype == 2, "split_ties": ctype == 2}
    return SurvivalCurves(observed_survival(rows, labels, confidence, **common), heading)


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


def _check_options(sample: Sample, robust: bool | None, istate: str | None, stype: int, ctype: int) -> None:
    response = sample.response
    if response.lower is not None:
        raise DataError(
            "survfit() cannot use left- or interval-censored times. Fit them with survreg() or gcm()."
        )
    for name, value in (("stype", stype), ("ctype", ctype)):
        if value not in (1, 2) or (value == 2 and response.states):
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


def _follow_up(sample: Sample, groups: Factor | None) -> FollowUp:
    """The sample's rows, in arrays of their own, since the result keeps them."""
    response = sample.response
    start, weights = (
        None if values is None else values.copy() for values in (response.start, sample.weights)
    )
    if weights is not None and not weights.any():
        raise DataError("weights= is 0 in every row used. Give some rows a positive weight.")
    group = None if groups is None else groups.codes.astype(np.intp)
    return FollowUp(
        response.stop.copy(), response.event.astype(np.intp), start, group, weights, sample.id, sample.cluster
    )


def _paths(sample: Sample, rows: FollowUp, stated: Factor | None) -> tuple[tuple[str, ...], FollowUp, Ints]:
    """The states in R's order, the rows with their events numbered by state, and each row's own state."""
    entered = sample.response.states
    only_initial = [state for state in (stated.levels if stated else ["(s0)"]) if state not in entered]
    states = (*only_initial, *entered)
    rows = replace(rows, status=np.where(rows.status > 0, rows.status + len(only_initial), 0))
    source = current_states(rows, None if stated is None else stated.recoded(states), sample.id_values)
    return states, rows, source


def _reaching(rows: FollowUp, start_time: float) -> Bools:
    last = rows.stop.max()
    if not (isinstance(start_time, Real) and -np.inf < start_time <= last):
        raise ArgumentError(f"start_time={start_time!r} must be a time no later than the last one, {last:g}.")
    return rows.stop >= start_time
