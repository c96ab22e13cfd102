"""Every term in every fitter, through every method: each works, unless a rule here says why it cannot."""

import functools
import re

import numpy as np
import pandas as pd
import pytest
from crossing import CUT, FITTERS, case_of, methods_of, numbers, with_responses
from helpers import assert_close

import survformula as sf

TERMS = [
    "x",
    "g",
    "x:g",
    "ns(x, df = 2)",
    "ilr(a, b, c)",
    "alr(a, b, c)",
    "logratios(a, b)",
    "fpc(X, m = 2)",
    "vc(x, by = u, df = 4)",
    "s(x, k = 4)",
    "s(x, by = g, k = 4)",
    "te(x, u, k = 3)",
    's(centre, bs = "re")',
    "pspline(x, df = 2)",
    "ridge(x, u, theta = 1)",
    "frailty(centre, theta = 0.5)",
    'frailty(centre, distribution = "gaussian")',
    "tt(x)",
    "tv(x, df = 2)",
    "tv(g, fun = log)",
    "tv(x, smooth = TRUE)",
    "tv(ns(x, df = 2), df = 1)",
    "tv(ns(x, df = 2), df = 1, rank = 1)",
    "tv(ilr(a, b, c), df = 1)",
    "tv(fpc(X, m = 2), df = 1)",
    "tv(x, df = 1):g",
    "ilr(a, b, c):g",
    "fpc(X, m = 2):g",
    "vc(ilr(a, b, c), by = u, df = 2, degree = 1)",
    'concurrent(z, tz_var = "tz")',
    'tv(concurrent(z, tz_var = "tz"), df = 1)',
    'cumulative(latency(tz), z, tz_var = "tz", knots = 4, degree = 1)',
    "offset(x)",
    "strata(g)",
    "x:strata(g)",
    "cluster(centre)",
]


@functools.cache
def simulated():
    rng, n = np.random.default_rng(1), 96
    people = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "u", "age"])
    people = people.assign(
        id=np.arange(n), g=rng.choice(["f", "m"], n), centre=rng.choice(list("ABCDEFGH"), n)
    )
    people[["a", "b", "c"]] = rng.dirichlet([4, 4, 4], n)
    people["X"] = list(rng.normal(size=(n, 6)).cumsum(axis=1))
    t = rng.exponential(7 * np.exp(-0.4 * people["x"] - 0.3 * people["age"])).round(1) + 0.1
    end = np.minimum(rng.uniform(4, 20, n).round(1), 10)
    people = with_responses(people.assign(t=np.minimum(t, end), d=(t <= end) * 1))
    doses = {
        "id": np.repeat(np.arange(n), 4),
        "tz": np.tile([0, 2, 4, 6], n),
        "z": rng.exponential(size=4 * n),
    }
    return people, pd.DataFrame(doses)


def fitted_case(term, fitter):
    people, doses = simulated()
    data, options = ([people, doses], {"id": "id"}) if "tz" in term else (people, {})
    if term == "tt(x)" and fitter in ("coxph", "pem", "pem-curve", "gcm", "gcm-interval", "causes"):
        options["tt"] = lambda x, t: x * np.sqrt(t + 1)
    fit = FITTERS[fitter](f"{term} + age", data, **options)
    shown = "age" if term.startswith(("offset", "strata", "cluster")) else term
    # As in R, a new row has a frailty of 0.
    return case_of(fitter, fit, data, shown, rows_predict_alike="frailty" not in term)


IN_TIME = r"tv|tt|concurrent|cumulative"
PENALISED = r"s\(|te|pspline|ridge|frailty|tv.*smooth"
PARTIAL = "coxph|clogit|causes"

# The start of a term, a fitter, a method, and the reason given. The first rule to match holds.
REFUSED = [
    (IN_TIME, "survreg|clogit", "fit", "varies over follow-up, which this model does not describe"),
    ("tt", "coxnet", "fit", "needs its function"),
    (IN_TIME, "coxnet", "fit", "time-fixed columns only"),
    ("tt|cumulative|.*concurrent", "pamm", "fit", "takes each split row as it stands"),
    (".*strata", "pamm", "fit", "no baseline of its own to stratify"),
    (PENALISED, "coxnet", "fit", "has a penalty of its own"),
    ("cluster", "coxnet", "fit", "no standard errors"),
    ("frailty.*theta", "survreg", "fit", "gamma frailty multiplies a hazard"),
    ("frailty|cluster", "clogit", "fit", "not defined for exact ties"),
    ("", "clogit", "residuals-(score|dfbetas?|schoenfeld|scaledsch)", "not defined for exact ties"),
    ("", "clogit", "cox_zph", "no change over time"),
    ("", "clogit", "auc|brier", "Follow-up ends at 1"),
    ("", PARTIAL, "predict-hazard", "leaves the hazard itself unspecified"),
    ("", "causes", "predict-survival", "The causes compete"),
    ("", f"{PARTIAL}|survreg", "add_.*", "needs a fit of pem"),
    ("frailty", ".*", "add_term", "an effect for each group"),
    ("", f"{PARTIAL}|gcm.*", "to_statsmodels", "not a Poisson regression"),
    (PENALISED, ".*", "to_statsmodels", "GLM has no penalties"),
    (".*rank", ".*", "to_statsmodels", "not linear in its coefficients"),
    (IN_TIME, "(?!pamm).*", "residuals-partial", "changes over follow-up"),
    ("", "gcm-interval", "residuals-(martingale|deviance|partial)", "no one time"),
    ("", "gcm-interval", "concordance|auc|brier|predict-(expected|survival)", "needs each row's event time"),
    ("", "pem-curve|pamm|gcm.*|survreg", "cox_zph|residuals-.*sch.*", "needs an unspecified baseline"),
    ("", "survreg", "survfit|basehaz", "needs a model of (the|one) hazard"),
    ("", "pamm", "basehaz", "no mean row"),
    ("tt|cumulative", ".*", "basehaz", "no mean row"),
    (".*concurrent", "gcm-interval", "basehaz", "no mean row"),
    ("cluster", ".*", "anova", "robust variance"),
    ("", "causes", "anova", "robust variance"),
    ("(?!.*[ai]lr)", ".*", "composition", "has no ilr"),
]


def outcome(term, fitter, method, call):
    """The call's result; or None, if it is refused for the reason that a rule gives."""
    for terms, fitters, methods, reason in REFUSED:
        if re.match(terms, term) and re.fullmatch(fitters, fitter) and re.fullmatch(methods, method):
            with pytest.raises(sf.SurvFormulaError, match=reason):
                call()
            return None
    return call()


@pytest.mark.parametrize("fitter", FITTERS)
@pytest.mark.parametrize("term", TERMS)
def test_each_method_works_or_says_why_not(term, fitter):
    case = outcome(term, fitter, "fit", functools.partial(fitted_case, term, fitter))
    for name, method in methods_of(fitter).items() if case else ():
        result = outcome(term, fitter, name, functools.partial(method, case))
        assert result is None or np.isfinite(numbers(result)).all(), name


@pytest.mark.parametrize(
    "term", ["tv(x, df = 2)", "tv(g, fun = log)", "tv(poly(x, 2, raw = TRUE), df = 1, rank = 1)"]
)
def test_a_changing_effect_in_pamm_is_that_of_pem(term):
    people, _ = simulated()
    whole = FITTERS["pem"](term, people)
    split = sf.pamm(f"ped_status ~ interval + {term}", sf.as_ped("Surv(t, d) ~ x + g", people, cut=CUT))
    points = {"time": [2, 6]} | ({} if "(g" in term else {"at": [0.5, 1], "ref": 0})
    assert_close(split.coef[whole.coef.index], whole.coef, rtol=1e-5)
    assert_close(*(numbers(fit.effect(term, **points)) for fit in (split, whole)), rtol=1e-5)
    assert_close(*(fit.survival(people[["x", "g"]], [3, 7]) for fit in (split, whole)), rtol=1e-5)
