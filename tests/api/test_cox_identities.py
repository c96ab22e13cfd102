import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import survformula as sf

FORMULA = "Surv(start, time, status) ~ x + z + group + strata(site)"
NEW = pd.DataFrame({"x": [-1.0, 0.5], "z": [2.0, 0.0], "group": ["c", "a"], "site": [0, 1]})


def simulated(seed, n=120):
    """Tied times, late entry, two strata and whole-number weights."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.gamma(2, size=n), "id": np.arange(n)})
    data["group"], data["site"] = rng.choice(list("abc"), n), rng.integers(2, size=n)
    data["start"], data["w"] = rng.integers(3, size=n) * 1.0, rng.integers(1, 4, size=n)
    data["time"] = data["start"] + np.ceil(8 * rng.exponential(np.exp(-0.5 * data["x"])))
    return data.assign(status=(rng.random(n) < 0.75) * 1)


def results(fit, new=NEW):
    """What must not depend on how the same information is laid out."""
    curves = sf.survfit(fit, new).summary([3, 6, 12])[["surv", "std_err"]]
    test = sf.cox_zph(fit, "log").table
    return np.concatenate([np.ravel(x) for x in (fit.loglik, fit.coef / fit.se, curves, test)])


@pytest.fixture(params=range(3))
def data(request):
    return simulated(request.param)


@pytest.fixture(params=["efron", "breslow"])
def ties(request):
    return request.param


def test_row_order(data, ties):
    fit = sf.coxph(FORMULA, data, ties, weights="w", cluster="id %/% 2")
    shuffled = fit.update(data=data.sample(frac=1, random_state=1))
    assert_close(results(shuffled), results(fit))
    for kind in ("martingale", "deviance", "dfbetas", "partial"):
        assert_close(shuffled.residuals(kind).sort_index(), fit.residuals(kind))


@pytest.mark.parametrize(("shift", "scale"), [(1e7, 1), (0, 1e-8), (-3e9, 1e9)])
def test_shifting_and_scaling_a_covariate(data, shift, scale):
    fit = sf.coxph(FORMULA, data)
    moved = sf.coxph(FORMULA, data.assign(x=shift + scale * data["x"]))
    assert_close(results(moved, NEW.assign(x=shift + scale * NEW["x"])), results(fit), atol=1e-7)
    assert_close(moved.coef["x"] * scale, fit.coef["x"])
    assert_close(moved.predict(), fit.predict(), atol=1e-7)


def test_splitting_follow_up(data, ties):
    whole = sf.coxph(FORMULA, data, ties, cluster="id")
    split = whole.update(data=sf.surv_split("Surv(start, time, status) ~ .", data, cut=[2, 4.5, 9]))
    assert_close(results(split), results(whole))
    for kind in ("martingale", "deviance", "dfbeta"):
        assert_close(split.residuals(kind, collapse=True), whole.residuals(kind), atol=1e-7)
    assert_close(split.predict(type="expected", collapse="id"), whole.predict(type="expected"))


def test_whole_weights_are_repeated_rows_under_breslow_ties(data):
    weighted = sf.coxph(FORMULA, data, "breslow", weights="w")
    repeated = sf.coxph(FORMULA, data.loc[data.index.repeat(data["w"])], "breslow")
    assert_close(results(weighted), results(repeated))
    assert_close(sf.anova(weighted), sf.anova(repeated))
    assert_close(sf.drop1(weighted), sf.drop1(repeated))


def test_a_row_of_weight_zero_is_no_row(data, ties):
    keep = data["id"] % 5 > 0
    zeroed = sf.coxph(FORMULA, data, ties, weights=keep * 1.0)
    assert_close(results(zeroed), results(sf.coxph(FORMULA, data[keep], ties)))


def test_three_deaths_match_the_closed_form():
    # With r = exp(beta), L = r / ((2r + 1)(r + 1)), which peaks at r**2 = 1/2.
    fit = sf.coxph("Surv(t, d) ~ x", pd.DataFrame({"t": [1, 2, 3], "d": 1, "x": [1, 0, 1]}))
    r = 0.5**0.5
    hazard = np.cumsum([1 / (2 * r + 1), 1 / (r + 1), 1 / r])
    means = np.array([2 * r / (2 * r + 1), r / (r + 1), 1])
    assert_close(fit.coef, np.log(r))
    assert_close(fit.vcov, 1 / (means @ (1 - means)))
    assert_close(sf.basehaz(fit, centered=False)["hazard"], hazard)
    assert_close(fit.residuals(), 1 - hazard * [r, 1, r])
    assert_close(fit.residuals("schoenfeld"), [1, 0, 1] - means)


def test_without_terms_the_curve_is_nelson_aalen(data):
    fit = sf.coxph("Surv(start, time, status) ~ strata(site)", data, "breslow", weights="w")
    observed = sf.survfit("Surv(start, time, status) ~ site", data, weights="w", stype=2)
    assert_close(sf.survfit(fit).surv, observed.surv)
    assert_close(sf.survfit(fit).std_err, observed.std_err)
    assert_close(fit.residuals(weighted=True).sum(), 0)


def test_the_score_test_without_ties_is_the_log_rank_test(data):
    data["time"] += data["id"] / 1000
    formula = "Surv(time, status) ~ group"
    assert_close(sf.coxph(formula, data).summary().sctest.statistic, sf.survdiff(formula, data).statistic)


def test_each_row_of_drop1_is_a_refit(data, ties):
    fit = sf.coxph(FORMULA, data, ties, weights="w")
    refits = [fit.update(f". ~ . - {term}") for term in ("x", "z", "group")]
    assert_close(sf.drop1(fit)["aic"], [one.aic for one in (fit, *refits)], rtol=1e-10)


def test_extreme_risks_give_probabilities(data):
    fit = sf.coxph(FORMULA, data)
    extreme = NEW.assign(x=[-5e3, 5e3])
    assert_close(fit.survival(extreme, [0, 10]), [[1, 1], [1, 0]])
    assert_close(sf.survfit(fit, extreme).summary([0, 10])["surv"], [1, 1, 1, 0])


@pytest.mark.parametrize("fitter", [sf.coxph, lambda *a: sf.pem(*a, cut=[0, 3, 6, 10, 20])])
def test_zph_is_the_score_test_of_a_time_varying_coefficient(fitter):
    data = simulated(5)
    fit = fitter("Surv(time, status) ~ z + x", data)
    wider = fitter("Surv(time, status) ~ z + tv(x, fun = log)", data)
    at_fit = wider._fitted.likelihood.evaluate(np.append(fit.coef, 0)).derivatives
    want = at_fit.gradient @ np.linalg.solve(at_fit.information, at_fit.gradient)
    assert_close(sf.cox_zph(fit, np.log).table.loc["x", "chisq"], want)
    # log(t) x is in the wider model already, which leaves only log(t)^2 x to test.
    assert sf.cox_zph(wider, "log").table["df"].tolist() == [1, 1, 2]


def test_one_df_for_a_term_is_free_of_its_coding_and_within_the_full_test(data):
    fit = sf.coxph("Surv(time, status) ~ x + ns(z, df = 3)", data)
    rescaled = sf.coxph("Surv(time, status) ~ x + I(ns(z, df = 3) * 100)", data)
    single = sf.cox_zph(fit, singledf=True, global_=False).table
    assert_close(single, sf.cox_zph(rescaled, singledf=True).table[:2])
    assert single["df"].tolist() == [1, 1]
    assert single["chisq"].iloc[1] <= sf.cox_zph(fit).table["chisq"].iloc[1]


def test_zph_under_a_vanishing_penalty(data):
    plain = sf.cox_zph(sf.coxph("Surv(time, status) ~ x + z", data))
    ridge = sf.cox_zph(sf.coxph("Surv(time, status) ~ ridge(x, z, theta = 1e-8)", data), terms=False)
    assert_close(ridge.table, plain.table, rtol=1e-5)


def test_a_heavily_penalised_smooth_is_tested_as_its_line():
    data = simulated(0, 400)
    fit = sf.coxph("Surv(time, status) ~ s(x)", data)
    assert_close(sf.cox_zph(fit).table["df"], [fit.df, fit.df], rtol=1e-4)


MODELS = {
    "tv": lambda d: sf.coxph("Surv(time, status) ~ tv(x, df = 2) + z + strata(site)", d),
    "tt": lambda d: sf.coxph("Surv(time, status) ~ tt(x) + z", d, id="id", tt=lambda x, t: x * np.sqrt(t)),
    "pem": lambda d: sf.pem("Surv(time, status) ~ tv(x, fun = log) + strata(site)", d, cut=[0, 4, 9, 30]),
    "spline pem": lambda d: sf.pem("Surv(time, status) ~ x + z", d, baseline="ns(tend, df = 2)"),
    "pamm": lambda d: sf.pamm("ped_status ~ ns(tend, 2) + x", sf.as_ped("Surv(time, status) ~ x", d)),
    "gcm": lambda d: sf.gcm("Surv(time, status) ~ tv(x, df = 2) + z", d, baseline="log(tend)"),
}


@pytest.mark.parametrize("name", MODELS)
def test_curves_agree_with_predictions_in_every_model(name):
    fit, times = MODELS[name](simulated(3)), [0.5, 4, 7.3, 15]
    want = fit.predict(NEW, "survival", se_fit=True, time=times)
    curves = sf.survfit(fit, NEW)
    assert_close(curves.summary(times)["surv"], np.ravel(want.fit))
    assert_close(curves.summary(times)["std_err"], np.ravel(want.se_fit))
    later = sf.survfit(fit, NEW, start_time=4.5).summary(15)["surv"]
    assert_close(later, want.fit[15] / fit.survival(NEW, [4.5])[4.5])
    assert_close(sf.anova(fit)["loglik"].iloc[[0, -1]], [fit.loglik_null, fit.loglik])
    assert_close(sf.drop1(fit).iloc[-1][["df", "chisq"]], sf.anova(fit).iloc[-1][["df", "chisq"]])


def test_an_exponential_curve_has_its_closed_forms(data):
    fit = sf.pem("Surv(time, status) ~ 1", data, cut=[0, 100])
    events = data["status"].sum()
    rate = events / data["time"].sum()
    curves = sf.survfit(fit)
    assert_close(curves.table["median"], np.log(2) / rate)
    assert_close(curves.restricted_mean(10.3)["rmean"], -np.expm1(-10.3 * rate) / rate)
    later = sf.survfit(fit, start_time=2.5).summary(6)
    assert_close(later["std_err"] / later["surv"], 3.5 * rate / events**0.5)


@pytest.mark.parametrize("fitter", [sf.coxph, lambda *a: sf.pem(*a, cut=[0, 4, 9, 30])])
def test_a_path_that_never_changes_is_one_row(fitter):
    fit = fitter("Surv(start, time, status) ~ tv(x, fun = log) + z", simulated(1))
    path = pd.DataFrame({"start": [0, 4], "time": [4, 20], "status": 0, "x": 1.0, "z": 2.0, "id": 7})
    along, fixed = (
        curves.summary([3, 5.5, 12]) for curves in (sf.survfit(fit, path, id="id"), sf.survfit(fit, path[:1]))
    )
    assert_close(along[["surv", "std_err"]], fixed[["surv", "std_err"]])


@pytest.mark.parametrize(
    "term",
    [
        'concurrent(dose, tz_var = "day")',
        'cumulative(latency(day), dose, tz_var = "day", knots = 5, degree = 1)',
    ],
)
def test_curves_follow_exposure_histories(term):
    subjects = simulated(2)
    records = pd.DataFrame(
        {"id": np.repeat(subjects["id"].to_numpy(), 6), "day": np.tile(np.arange(6) * 2, 120)}
    )
    records["dose"] = np.random.default_rng(0).gamma(2, size=len(records))
    fit = sf.coxph(f"Surv(time, status) ~ x + {term}", [subjects, records], id="id")
    new = [subjects[:2], records[:12]]
    assert_close(sf.survfit(fit, new).summary([3, 9])["surv"], np.ravel(fit.survival(new, [3, 9])))
    observed, one = (
        sf.survfit("Surv(time, status) ~ 1", subjects),
        sf.survfit(fit, [subjects[:1], records[:6]]),
    )
    for name in ("time", "n_risk", "n_event", "n_censor"):
        assert_close(getattr(one, name), getattr(observed, name))
    assert sf.cox_zph(fit).table["df"].iloc[-1] == len(fit.coef)


@pytest.mark.parametrize("extra", ["", " + frailty(id %/% 6, theta = 0.5)"])
def test_the_summary_has_the_fits_concordance(data, extra):
    fit = sf.coxph(FORMULA + extra, data, weights="w * (id %% 7 > 0) / 2")
    found = sf.concordance(fit)
    assert_close(fit.summary().concordance, [found.concordance, found.se])
