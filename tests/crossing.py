"""Every fitter and every method of a fit, for the tests that cross them with terms and with data."""

import pickle
import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from helpers import assert_close
from matplotlib import pyplot

import survformula as sf

CUT = [0, 2, 4, 6, 8, 10]


def _pamm(rhs, data, cut=CUT, **options):
    people = data[0] if isinstance(data, list) else data
    columns = " + ".join(people.columns.drop(["t", "d", "id"], errors="ignore"))
    ped = sf.as_ped(f"Surv(t, d) ~ {columns}", people, cut=cut, id=options.pop("id", None))
    return sf.pamm(f"ped_status ~ log(tend) + {rhs}", ped, **options)


def _fitter(function, left, **fixed):
    def fit(rhs, data, **options):
        if function in (sf.survreg, sf.clogit) and isinstance(data, list):  # they have no id=
            data, _ = data[0], options.pop("id")
        return function(f"{left} {rhs}", data, **fixed | options)

    return fit


# Each takes a right-hand side, and data with the columns that its response names.
FITTERS = {
    "coxph": _fitter(sf.coxph, "Surv(t, d) ~"),
    "pem": _fitter(sf.pem, "Surv(t, d) ~", cut=CUT),
    "pem-curve": _fitter(sf.pem, "Surv(t, d) ~", cut=CUT, baseline="ns(tend, df = 2)"),
    "pamm": _pamm,
    "gcm": _fitter(sf.gcm, "Surv(t, d) ~", baseline="ns(tend, df = 2)"),
    "gcm-interval": _fitter(sf.gcm, 'Surv(left, right, type = "interval2") ~', baseline="tend"),
    "survreg": _fitter(sf.survreg, "Surv(t, d) ~"),
    "clogit": _fitter(sf.clogit, "d ~ strata(set) +"),
    "causes": _fitter(sf.coxph, "Surv(t, state) ~"),
    "coxnet": _fitter(sf.coxnet, "Surv(t, d) ~", nlambda=4, lambda_min_ratio=0.1),
}


def with_responses(frame):
    """Visits, causes and matched sets, from the columns t and d."""
    t, d, row = frame["t"].to_numpy(), frame["d"].to_numpy(), np.arange(len(frame))
    state = pd.Categorical.from_codes((d * (1 + row % 2)).astype(int), ["none", "a", "b"])
    visits = {"left": np.where(d, t * 0.8, t), "right": np.where(d, t, np.nan)}
    return frame.assign(state=state, set=row // 8, **visits)


@dataclass
class Case:
    """A fit, with its data and that data's first row as new data."""

    fitter: str
    fit: object
    data: object
    row: object
    time: float
    term: str
    rows_predict_alike: bool = True

    def at_a_time(self, method):
        """The method, told the time if the fit asks for one."""
        try:
            return method()
        except sf.ArgumentError as error:
            if "time=" not in str(error):
                raise
        return method(time=self.time)


def numbers(result):
    if hasattr(result, "se_fit"):
        return np.column_stack([numbers(result.fit), numbers(result.se_fit)])
    return pd.DataFrame(result).select_dtypes("number").to_numpy(dtype=float)


def _shown(result):
    assert len(str(result)) > 50 and "<" in result._repr_html_()


def _predict(case, type):
    """One row alone gets what it got in the fit."""
    options = {"type": type} if case.fitter == "coxnet" else {"type": type, "se_fit": True}
    whole, one = (case.at_a_time(partial(case.fit.predict, new, **options)) for new in (None, case.row))
    if case.rows_predict_alike:
        assert_close(numbers(one)[0], numbers(whole)[0], atol=1e-7)
    return numbers(whole)


def _survival(case, fit=None):
    options = {"lambda_": case.fit.lambda_[-1]} if case.fitter == "coxnet" else {}
    return (fit or case.fit).survival(case.row, [case.time / 2, case.time], **options).to_numpy()


def _pickle(case):
    copy = pickle.loads(pickle.dumps(case.fit))
    # Where coefficients ran away, rounding decides the robust errors that are printed.
    assert str(copy) == str(case.fit) or any(np.abs(case.fit.coef) > 10)
    assert_close(*(numbers(case.at_a_time(partial(one.predict, case.row))) for one in (copy, case.fit)))


def _update(case):
    again = case.fit.update()
    assert_close(again.coef, case.fit.coef)


def _survfit(case):
    table = sf.survfit(case.fit, case.row).summary([case.time / 2, case.time])
    if case.fitter == "causes":
        assert_close(table.groupby("time")["pstate"].sum(), np.ones(table["time"].nunique()))
        table = table[table["state"] == "(s0)"].rename(columns={"pstate": "surv"})
    assert_close(table["surv"], _survival(case)[0, : len(table)], atol=1e-6)
    return table["surv"]


def _composition(case):
    at = {"g": "m"} if case.term.endswith(":g") else {"u": 0} if "by = u" in case.term else None
    if case.fitter == "pamm" and case.term.startswith("tv"):
        at = {"tend": case.time}
    found = case.at_a_time(partial(sf.composition, case.fit, at=at))
    assert_close(found.contrast["estimate"].sum(), 0)
    _shown(found)
    return found.pivots()


def _plot(case):
    try:
        assert np.size(case.fit.plot() if case.fitter == "coxnet" else case.fit.plot(case.term))
    finally:
        pyplot.close("all")


def _statsmodels(case):
    glm = case.fit.to_statsmodels()
    assert_close(glm.llf, case.fit.loglik)


def _added(case, function, *arguments):
    if case.fitter == "pamm":
        rows = case.data[case.data["id"] == case.data["id"].iloc[0]]
    else:
        first = case.row[0] if isinstance(case.row, list) else case.row
        rows = first.iloc[[0, 0]].assign(tstart=[0, case.time / 2], tend=[case.time / 2, case.time])
    return function(rows, case.fit, *arguments).drop(columns=rows.columns)


def _residuals(case, type):
    return case.fit.residuals(type)


PREDICTIONS = ["lp", "risk", "terms", "expected", "survival", "hazard"]
RESIDUALS = ["martingale", "deviance", "score", "dfbeta", "dfbetas", "schoenfeld", "scaledsch", "partial"]

# Each checks its own identities, and returns numbers that ordinary data leaves finite.
_OF_REGRESSIONS = {
    "print": lambda case: _shown(case.fit),
    "summary": lambda case: _shown(case.fit.summary()),
    "tidy": lambda case: case.fit.tidy(),
    "glance": lambda case: case.fit.glance()[["loglik", "aic", "bic"]],
    "confint": lambda case: case.fit.confint(),
    "survival": _survival,
    "effect": lambda case: case.fit.effect(case.term)[["estimate", "se"]],
    "plot": _plot,
    "update": _update,
    "pickle": _pickle,
    "anova": lambda case: sf.anova(case.fit)["loglik"],
    "drop1": lambda case: sf.drop1(case.fit)["aic"],
    "cox_zph": lambda case: sf.cox_zph(case.fit).table,
    "concordance": lambda case: [sf.concordance(case.fit).concordance],
    "auc": lambda case: sf.auc(case.fit, [case.time]),
    "brier": lambda case: sf.brier(case.fit, [case.time]),
    "survfit": _survfit,
    "basehaz": lambda case: sf.basehaz(case.fit),
    "composition": _composition,
    "add_hazard": partial(_added, function=sf.add_hazard),
    "add_cumu_hazard": partial(_added, function=sf.add_cumu_hazard),
    "add_surv_prob": partial(_added, function=sf.add_surv_prob),
    "add_term": lambda case: _added(case, sf.add_term, case.term),
}


_OF_ONE_CAUSE = "plot|anova|drop1|cox_zph|concordance|auc|brier|basehaz|composition|add_|to_|residuals-.*sch"


def _for_one_cause(method, case):
    return method(replace(case, fit=case.fit.cause("a")))


def methods_of(fitter):
    """The methods that a fitter's result has, by name."""
    predictions, residuals, methods = PREDICTIONS, RESIDUALS, dict(_OF_REGRESSIONS)
    if fitter == "coxnet":
        predictions, residuals = ["lp", "risk"], []
        methods = {name: methods[name] for name in ("print", "survival", "plot", "pickle")}
        methods["coef_at"] = lambda case: case.fit.coef_at(case.fit.lambda_[-1])
    elif fitter == "survreg":
        predictions = ["response", "lp", "terms", "quantile", "uquantile"]
        residuals = [
            "response",
            "deviance",
            "dfbeta",
            "dfbetas",
            "working",
            "ldcase",
            "ldresp",
            "ldshape",
            "matrix",
        ]
    else:
        methods["to_statsmodels"] = _statsmodels
    methods |= {f"predict-{type}": partial(_predict, type=type) for type in predictions}
    methods |= {f"residuals-{type}": partial(_residuals, type=type) for type in residuals}
    if fitter == "causes":
        methods |= {
            name: partial(_for_one_cause, methods[name]) for name in methods if re.match(_OF_ONE_CAUSE, name)
        }
    return methods


def case_of(fitter, fit, data, term, **settings):
    if fitter == "pamm":
        data = fit._fitted.design.request.tables[0].frame
    row = [data[0].iloc[:1], *data[1:]] if isinstance(data, list) else data.iloc[:1]
    return Case(fitter, fit, data, row, 4, term, **settings)
