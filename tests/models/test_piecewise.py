"""pem() and pamm() against each other, statsmodels' Poisson regression, coxph() and R."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import assert_close, r_values

import survformula as sf
from survformula.analysis.baseline_table import baseline_table
from survformula.api.estimates import fitted_of

CUTS = [0, 30, 100, 200, 365, 730, 1100, 1500, 2000, 3000]
R = r_values("piecewise")
tumor = sf.datasets.load("tumor").assign(id=np.arange(776))
tumor = tumor.assign(
    w=1 + tumor["id"] % 3, share=0.5 + tumor["id"] % 4 / 3, ward=tumor["id"] % 40, entry=tumor["days"] * 0.3
)
ped = sf.as_ped("Surv(days, status) ~ .", tumor, cut=CUTS)
NEW = pd.DataFrame({"age": [45, 70], "sex": ["female", "male"], "charlson_score": [2, 4]})


def assert_same_fit(one, other, names):
    assert_close(one.coef[names], other.coef[names])
    assert_close(one.se[names], other.se[names])
    assert_close([one.loglik, one.df, one.n, one.nevent], [other.loglik, other.df, other.n, other.nevent])


def assert_as_in_r(fit, stored, names):
    assert_close(fit.coef[names], stored["coef"])
    assert_close(fit.se[names], stored["se"])
    assert_close([fit.loglik, fit.df], [stored["loglik"], stored["df"]])


@pytest.mark.parametrize("baseline", ["interval", "ns(tend, df = 3)", "1"])
@pytest.mark.parametrize("response", ["Surv(days, status)", "Surv(entry, days, status)"])
@pytest.mark.parametrize(
    "options",
    [{}, {"weights": "w"}, {"weights": "share"}, {"cluster": "ward", "weights": "w"}, {"robust": True}],
)
def test_pem_is_pamm_and_the_glm_on_split_rows(baseline, response, options):
    terms = "age + sex + offset(charlson_score / 10)"
    rows = sf.as_ped(f"{response} ~ age + sex + charlson_score + w + share + ward", tumor, cut=CUTS)
    unsplit = sf.pem(f"{response} ~ {terms}", tumor, CUTS, baseline, **options)
    split = sf.pamm(f"ped_status ~ {baseline} + {terms}", rows, **options)
    assert_same_fit(unsplit, split, ["age", "sexfemale"])
    for fit in unsplit, split:
        glm = fit.to_statsmodels()
        assert list(glm.params.index) == list(split.coef.index)
        assert_close(glm.params, split.coef)
        assert_close(glm.bse, split.se)
        assert_close(glm.llf, split.loglik)
    for kind in "hazard", "survival":
        one, other = (fit.predict(NEW, kind, se_fit=True, time=[15, 365, 900]) for fit in (unsplit, split))
        assert_close(one.fit, other.fit)
        if options in ({}, {"weights": "w"}) or baseline != "interval":
            assert_close(one.se_fit, other.se_fit)
    assert_close(unsplit.residuals(), split.residuals(collapse="id"), atol=1e-7)
    assert_close(unsplit.residuals("dfbeta")["age"], split.residuals("dfbeta", collapse="id")["age"])


def test_pamm_is_a_glm_built_by_hand():
    columns = sm.add_constant(np.column_stack([np.log(ped["tend"]), ped["age"]]))
    glm = sm.GLM(ped["ped_status"], columns, sm.families.Poisson(), ped["offset"]).fit(tol=1e-12)
    fit = sf.pamm("ped_status ~ log(tend) + age + offset(offset)", ped)
    assert_close([*fit.coef, *fit.se, fit.loglik], [*glm.params, *glm.bse, glm.llf])
    assert_close(fit.predict(type="response"), glm.mu)


@pytest.mark.parametrize("rearranged", [ped.sample(frac=1, random_state=1), ped.drop(columns="tstart")])
def test_the_order_of_rows_and_terms_does_not_matter(rearranged):
    fit = sf.pamm("ped_status ~ s(tend, k = 5) + sex + s(age, k = 4)", ped, cluster="ward")
    other = sf.pamm("ped_status ~ s(age, k = 4) + s(tend, k = 5) + sex", rearranged, cluster="ward")
    assert_same_fit(fit, other, fit.coef.index)


def test_pamm_takes_any_offset_as_it_stands():
    fit, scaled = (sf.pamm("ped_status ~ age + tend", ped.assign(offset=ped["offset"] + by)) for by in (0, 3))
    assert_close(fit.coef - scaled.coef, [3, 0, 0], atol=1e-7)


def test_the_baseline_table_of_a_null_model_is_events_over_time_at_risk():
    events, at_risk = (
        ped.assign(time=np.exp(ped["offset"])).groupby("tend")[["ped_status", "time"]].sum().to_numpy().T
    )
    heading, table = baseline_table(fitted_of(sf.pem("Surv(days, status) ~ 1", tumor, CUTS), "test"))
    assert_close(table.values.T, [events, events / at_risk, np.sqrt(events) / at_risk])
    assert (heading, table.rows[0]) == ("Baseline hazard at the covariates' means:", "(0,30]")


def test_the_baseline_table_pools_many_intervals():
    fit = sf.pem("Surv(days, status) ~ strata(sex)", tumor, np.arange(31) * 100)
    table, times = baseline_table(fitted_of(fit, "test"))[1], np.arange(7) * 500
    assert table.values[:, 0].sum() == fit.nevent
    want = np.diff(fit.predict({"sex": ["male", "female"]}, "expected", time=times)) / 500
    assert_close(table.values[:, 1], want.ravel())


def test_a_dot_does_not_make_the_offset_a_covariate():
    with pytest.raises(sf.FormulaError, match="includes the column offset"):
        sf.pamm("ped_status ~ .", ped)


def test_strata_copy_the_baseline():
    steps = sf.pem("Surv(days, status) ~ age + strata(sex)", tumor, CUTS)
    assert_as_in_r(steps, R["strata"], "age")
    formula = "Surv(days, status) ~ age + strata(sex) + offset(charlson_score / 10)"
    curves = sf.pem(formula, tumor, CUTS, "ns(tend, df = 3)")
    assert_as_in_r(curves, R["curves"], "age")
    for fit in steps, curves:
        glm = fit.to_statsmodels()
        assert_close([glm.params["age"], glm.bse["age"], glm.llf], [*fit.coef, *fit.se, fit.loglik])


def test_pamm_without_an_intercept():
    fit = sf.pamm("ped_status ~ interval + age - 1", ped)
    assert list(fit.coef.index) == R["no_intercept"]["names"]
    assert_as_in_r(fit, R["no_intercept"], fit.coef.index)
    assert_close(fit.survival(NEW, [50, 800]), fit.update(". ~ interval + age").survival(NEW, [50, 800]))
    assert "interval(0,30]" in str(fit.summary())


def test_a_cut_at_every_time_is_breslows_cox_model():
    formula = "Surv(entry, days, status) ~ tv(age, df = 2) + strata(sex)"
    fit = sf.pem(formula, tumor, weights="w", cluster="ward")
    cox = sf.coxph(formula, tumor, "breslow", weights="w", cluster="ward")
    assert_close([*fit.coef, *fit.se], [*cox.coef, *cox.se])
    assert_close(fit.survival(NEW, [365, 1000]), cox.survival(NEW, [365, 1000]), rtol=1e-2)


def test_tv_is_read_at_the_end_of_each_interval():
    fit = sf.pem("Surv(days, status) ~ tv(age, fun = log)", tumor, CUTS)
    split = sf.pamm("ped_status ~ interval + age + age:log(tend)", ped)
    assert_close(fit.coef, split.coef.iloc[-2:])
    one, other = (each.predict(NEW, "survival", se_fit=True, time=[15, 900]) for each in (fit, split))
    assert_close([one.fit, one.se_fit], [other.fit, other.se_fit])
    assert_close(fit.to_statsmodels().llf, split.loglik)


def test_an_interval_without_events_has_no_hazard():
    veteran, cuts = sf.datasets.load("veteran"), [0, 50, 150, 400, 600, 900, 1000]
    fit = sf.pem("Surv(time, status) ~ karno", veteran, cuts)
    rows = sf.as_ped("Surv(time, status) ~ karno", veteran, cuts).query("tend != 900")
    assert_same_fit(fit, sf.pamm("ped_status ~ factor(tend) + karno", rows), ["karno"])
    assert fit.predict({"karno": 60}, "hazard", time=700).item() == 0
    assert "interval(600,900]" not in fit.to_statsmodels().params


def test_default_cuts_are_chosen_before_rows_are_dropped():
    data = tumor.head(120).assign(age=lambda d: d["age"].mask(d["id"] % 7 == 0))
    rows = sf.as_ped("Surv(days, status) ~ age + sex", data)
    fit = sf.pem("Surv(days, status) ~ age", data, baseline="log(tend)", subset='sex == "male"')
    assert_same_fit(fit, sf.pamm("ped_status ~ log(tend) + age", rows, subset='sex == "male"'), ["age"])


@pytest.mark.parametrize("response", ["Surv(time, status)", "Surv(entry, time, status)"])
def test_times_within_rounding_of_a_cut_are_on_it(response):
    steps = 1 + tumor["id"] * 7 % 9
    clean = tumor.assign(time=steps, entry=steps // 2)
    noisy = clean.assign(
        time=np.where(clean["id"] % 2, steps * 0.1, steps / 10), entry=(steps // 2) * 0.7 / 7
    )
    fit = sf.pem(f"{response} ~ age", noisy, np.arange(10) * 0.1)
    want = sf.pem(f"{response} ~ age", clean, np.arange(10))
    assert_close([*fit.coef, fit.loglik], [*want.coef, want.loglik])
    rows = sf.as_ped(f"{response} ~ age", noisy, np.arange(10) * 0.1)
    assert_same_fit(fit, sf.pamm("ped_status ~ interval + age", rows), ["age"])
    got = fit.predict(NEW, "hazard", time=[0.3, 0.1 * 3, 0.7 * 3 / 7, 0.1 * 7, 0.7])
    assert_close(got, 10 * want.predict(NEW, "hazard", time=[3, 3, 3, 7, 7]))


def test_a_column_that_the_interval_decides_follows_time():
    fit = sf.pamm("ped_status ~ log_time + age", ped.assign(log_time=np.log(ped["tend"])))
    want = sf.pamm("ped_status ~ log(tend) + age", ped)
    assert_close(fit.survival(NEW, [50, 800]), want.survival(NEW, [50, 800]))
    with pytest.raises(sf.DataError, match="interval decides log_time"):
        fit.survival(NEW.assign(log_time=5.0), [50])


def test_fits_pickle():
    for fit in (
        sf.pem("Surv(days, status) ~ age", tumor, CUTS, "s(tend, k = 5)"),
        sf.pamm("ped_status ~ interval + age", ped),
    ):
        want = fit.survival(NEW, [50, 800])
        assert_close(pickle.loads(pickle.dumps(fit)).survival(NEW, [50, 800]), want)


def test_to_statsmodels_refuses_what_is_no_glm(monkeypatch):
    with pytest.raises(sf.ArgumentError, match="coxph"):
        sf.coxph("Surv(days, status) ~ age", tumor).to_statsmodels()
    with pytest.raises(sf.ArgumentError, match="penalties"):
        sf.pamm("ped_status ~ s(tend, k = 5)", ped).to_statsmodels()
    fit = sf.pem("Surv(days, status) ~ age", tumor)
    monkeypatch.setattr("survformula.engine.intervals.MAX_TABLE_BYTES", 2**20)
    with pytest.raises(sf.DataError, match="fewer cut points"):
        fit.to_statsmodels()


@pytest.mark.parametrize(
    "terms",
    [
        "sex * interval + age",
        "age + ns(tend, df = 3) * sex + log(tend):factor(w)",
        "age + age:tend + sex * tend",
        "sex + I(tend * rep(0:1, length.out = length(tend)))",
    ],
)
@pytest.mark.parametrize("changing", [False, True])
def test_terms_of_time_and_a_factor_are_the_glm(terms, changing):
    rows = ped.assign(sex=ped["sex"].where(ped["id"] % 9 * 200 < ped["tend"], "male")) if changing else ped
    fit = sf.pamm(f"ped_status ~ {terms}", rows)
    columns = sm.add_constant(sf.model_matrix(f"~ {terms}", rows).to_numpy())
    glm = sm.GLM(rows["ped_status"], columns, sm.families.Poisson(), offset=rows["offset"]).fit(tol=1e-12)
    assert_close(fit.coef, glm.params, rtol=1e-5)
    assert_close(fit.se, glm.bse, rtol=1e-5)
    assert_close(fit.residuals(), glm.resid_response, atol=1e-6)
