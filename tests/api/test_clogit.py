from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values
from scipy.special import gammaln, logsumexp

import survformula as sf

R = r_values("clogit")


@pytest.fixture(scope="module")
def lung():
    d = sf.datasets.load("lung")
    return d.assign(died=d["status"] == 2, month=np.ceil(d["time"] / 60))


def assert_as_r(fit, want):
    assert_close(fit.coef, want["coef"], 1e-5)
    assert_close(fit.vcov, want["vcov"], 1e-5)
    assert_close([fit.loglik_null, fit.loglik], want["loglik"])


@pytest.mark.parametrize("method", ["exact", "efron", "approximate"])
@pytest.mark.parametrize("response", ["died", "status", "status - 1"])
def test_methods_match_r(lung, method, response):
    assert_as_r(sf.clogit(f"{response} ~ age + sex + strata(inst)", lung, method), R[method])


@pytest.mark.parametrize("response", ["Surv(month, died)", "Surv(0 * month, month, died)"])
def test_exact_ties_match_r_whether_or_not_risk_sets_share_lists(lung, response):
    assert_as_r(sf.coxph(f"{response} ~ age + ph.ecog + strata(sex)", lung, "exact"), R["tied_times"])


@pytest.mark.parametrize("method", ["exact", "efron"])
def test_matched_pairs_give_the_ratio_of_discordant_pairs(method):
    exposed = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [12, 4, 5, 7], axis=0)
    d = pd.DataFrame({"x": exposed.ravel(), "case": np.tile([1, 0], 28), "pair": np.arange(56) // 2})
    fit = sf.clogit("case ~ x + strata(pair)", d, method)
    assert_close([fit.coef["x"], fit.se["x"] ** 2], [np.log(12 / 4), 1 / 12 + 1 / 4])
    assert_close(fit.predict(type="expected")[:2], [0.75, 0.25])
    assert_close(fit.predict(d, type="expected")[:2], [0.75, 0.25])
    assert "clogit(formula = case ~ x" in str(fit.summary())
    assert_close(fit.update(cluster="pair").se, fit.se)


def test_sets_of_every_size_and_share_of_cases_follow_the_definition():
    rng = np.random.default_rng(1)
    sets = np.arange(400).repeat(rng.integers(1, 9, 400))
    d = pd.DataFrame({"set": sets, "x": rng.normal(size=len(sets))})
    d["case"] = rng.logistic(size=len(d)) < d["x"]
    fit, total = sf.clogit("case ~ x + strata(set)", d), 0
    for _, one in d.groupby("set"):
        lp = fit.coef["x"] * one["x"].to_numpy()
        total += lp[one["case"]].sum() - logsumexp([sum(c) for c in combinations(lp, one["case"].sum())])
    assert_close(fit.loglik, total, 1e-10)


def test_hundreds_of_ties_in_nested_risk_sets_do_not_underflow():
    rng = np.random.default_rng(2)
    d = pd.DataFrame({"t": np.arange(2400) // 300 + 1, "x": rng.normal(size=2400)})
    at_risk = np.arange(2400, 0, -300)
    subsets = gammaln(at_risk + 1) - gammaln(301) - gammaln(at_risk - 299)
    assert_close(sf.coxph("Surv(t) ~ x", d, "exact").loglik_null, -subsets.sum(), 1e-10)


def test_a_matching_variable_is_aliased(lung):
    with pytest.warns(sf.SurvFormulaWarning, match="Aliased.*inst"):
        fit = sf.clogit("died ~ age + sex + I(inst) + strata(inst)", lung)
    assert_close(fit.coef[:2], R["exact"]["coef"], 1e-5)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("ph.ecog ~ age", {}, "must be 0/1"),
        ("factor(died) ~ age", {}, "not text or a factor"),
        ("Surv(time, died) ~ age", {}, "no times"),
        ("died ~ tv(age)", {}, "varies over follow-up"),
        ("~ age", {}, "no left-hand side"),
        ("died ~ age", {"weights": "sex"}, "no weighted form"),
        ("died ~ age", {"cluster": "inst"}, "not defined for exact ties"),
        ("died ~ age", {"method": "peto"}, "not known"),
    ],
)
def test_refusals_give_the_reason(lung, formula, options, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        sf.clogit(formula, lung, **options)
