"""Smooths against mgcv, and P-splines, ridges and frailties against survival."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values

import survformula as sf

R = r_values("penalties")
# Where a weight runs to infinity, mgcv stops up to this many degrees of freedom short.
SHORT_OF_INFINITY = 0.04
load = sf.datasets.load
gbsg = load("gbsg").astype({"grade": "category"})


def split(name):
    if name == "litters":
        return sf.as_ped("Surv(time, status) ~ .", load("rats").astype({"litter": "category"}), [60, 80, 104])
    if name == "bowel":
        colon = load("colon").query("etype == 2 and id <= 400")
        colon = colon.assign(centre=(colon["id"] // 3).astype("category"))
        return sf.as_ped("Surv(time, status) ~ node4 + centre", colon, np.arange(500, 2501, 500))
    return sf.as_ped("Surv(rfstime, status) ~ .", gbsg, np.arange(300, 2401, 300))


def check_additive(fit, want, tests=True):
    smooths, names = fit.summary().smooths, list(want["coef"])
    assert_close(fit.df, want["df"], atol=SHORT_OF_INFINITY)
    assert_close(smooths["edf"], np.ravel(want["edf"])[-len(smooths) :], atol=SHORT_OF_INFINITY)
    assert_close(fit.coef[names], list(want["coef"].values()), rtol=1e-3, atol=1e-3)
    assert_close(fit.se[names], list(want["se"].values()), rtol=2e-3)
    if tests:
        assert list(smooths.index) == want["labels"]
        assert_close(smooths["Ref.df"], want["ref_df"], atol=2 * SHORT_OF_INFINITY)
        assert_close(smooths["p-value"], want["p"], rtol=0.07, atol=1e-4)


@pytest.mark.parametrize(
    ("case", "rows", "terms", "tests"),
    [
        ("three", "breast", 's(tend, k = 6) + s(age) + s(nodes, bs = "cr") + hormon', True),
        ("by_factor", "breast", "grade + s(tend, k = 5) + s(age, by = grade, k = 6)", True),
        ("by_number", "breast", 's(tend, k = 5, bs = "ps") + s(tend, by = nodes, k = 5)', True),
        ("tensor", "breast", "te(tend, age, k = c(4, 6)) + hormon", True),
        ("three_way", "breast", "te(tend, age, nodes, k = 3)", True),
        ("fixed", "breast", "s(tend, k = 4, fx = TRUE) + s(age)", False),
        ("few_levels", "litters", 'tend + rx + s(litter, bs = "re")', False),
        ("many_levels", "bowel", 's(tend, k = 4) + node4 + s(centre, bs = "re")', False),
    ],
)
def test_additive_poisson_models_match_mgcv(case, rows, terms, tests):
    check_additive(sf.pamm(f"ped_status ~ {terms}", split(rows)), R["gam"][case], tests)


@pytest.mark.parametrize(
    ("case", "terms"),
    [("two", "s(age) + s(nodes, k = 6) + hormon"), ("tensor", "te(age, size, k = 4) + hormon")],
)
def test_additive_cox_models_match_mgcv(case, terms):
    check_additive(sf.coxph(f"Surv(rfstime, status) ~ {terms}", gbsg, ties="breslow"), R["cox_gam"][case])


@pytest.mark.parametrize(
    ("case", "formula", "data", "rtol"),
    [
        ("pspline", "Surv(time, status) ~ sex + pspline(age, theta = 0.8)", "lung", 1e-6),
        ("pspline_df", "Surv(rfstime, status) ~ hormon + pspline(age, df = 4)", "gbsg", 1e-3),
        (
            "pspline_strata",
            "Surv(start, stop, event) ~ pspline(age, theta = 0.5, nterm = 6) + strata(surgery)",
            "heart",
            1e-6,
        ),
        ("ridge", "Surv(time, status) ~ sex + ridge(age, ph.karno, wt.loss, theta = 30)", "lung", 1e-6),
        ("ridge_df", "Surv(futime, fustat) ~ rx + ridge(age, ecog.ps, df = 1.2)", "ovarian", 1e-3),
        ("gamma", "Surv(time, status) ~ age + sex + frailty(id, theta = 0.5)", "kidney", 1e-3),
        (
            "gamma_exact",
            "Surv(time, status) ~ age + sex + frailty(id, theta = 0.5, sparse = FALSE)",
            "kidney",
            1e-4,
        ),
        ("gamma_estimated", "Surv(time, status) ~ rx + frailty(litter)", "rats", 2e-3),
        ("gaussian", "Surv(tstart, tstop, status) ~ treat + frailty.gaussian(id, theta = 0.6)", "cgd", 1e-3),
        ("gaussian_estimated", 'Surv(time, status) ~ rx + frailty(litter, dist = "gauss")', "rats", 2e-3),
    ],
)
def test_survivals_penalties_match_r(case, formula, data, rtol):
    fit, want = (
        sf.coxph(formula, load(data), ties="breslow" if case == "gaussian" else "efron"),
        R["cox"][case],
    )
    assert list(fit.coef.index) == list(want["coef"])
    assert_close(fit.coef, list(want["coef"].values()), rtol, atol=1e-5)
    assert_close(fit.se, np.ravel(want["se"]), rtol)
    assert_close([fit.df, fit.loglik], [np.sum(want["df"]), want["loglik"]], rtol)
    assert_close(fit.summary().coefficients, want["table"], 10 * rtol, atol=1e-5)


@pytest.mark.parametrize(("distribution", "prefix"), [("gamma", "gamma"), ("gaussian", "gauss")])
def test_a_few_frailties_stand_among_the_coefficients_as_in_r(distribution, prefix):
    term = f'frailty(ph.ecog, dist = "{distribution}", theta = 0.5)'
    fit, want = sf.coxph(f"Surv(time, status) ~ age + {term} + sex", load("lung")), R["few"][distribution]
    names, summary = ["age", *(f"{prefix}:{level}" for level in range(4)), "sex"], fit.summary()
    assert list(fit.coef.index) == list(want["coef"]) == names
    assert list(fit.tidy()["term"]) == list(fit.confint().index) == list(summary.conf_int.index) == names
    assert_close(fit.coef, list(want["coef"].values()), 1e-4)
    assert_close(fit.vcov, want["var"], 1e-4, atol=1e-7)
    assert_close(summary.conf_int, want["conf_int"], 1e-4)
    assert_close(summary.coefficients, want["table"], 1e-3, atol=1e-5)


def test_listed_gaussian_frailties_beside_an_intercept_are_a_ridge_on_their_indicators():
    rows = split("breast").assign(**{f"g{k}": lambda d, k=k: 1.0 * (d["grade"] == k) for k in (1, 2, 3)})
    terms = "frailty.gaussian(grade, theta = 0.5)", "ridge(g1, g2, g3, theta = 2, scale = FALSE)"
    frailty, ridge = (sf.pamm(f"ped_status ~ age + {term} + nodes", rows) for term in terms)
    assert_close(frailty.coef.to_numpy(), ridge.coef.to_numpy(), 1e-6)
    assert_close(frailty.vcov.to_numpy(), ridge.vcov.to_numpy(), 1e-5)


def test_a_p_splines_printouts_are_rs_but_for_the_iteration_count():
    lung = load("lung")
    fit = sf.coxph("Surv(time, status) ~ sex + pspline(age, theta = 0.8)", lung)
    for got, want in (str(fit), R["printed"]["fit"]), (str(fit.summary()), R["printed"]["summary"]):
        lines = [
            [line for line in text if line and "Iterations" not in line] for text in (got.split("\n"), want)
        ]
        assert lines[0] == lines[1]


def test_a_smooth_does_not_depend_on_its_variables_units():
    fits = [sf.coxph(f"Surv(rfstime, status) ~ s({x})", gbsg) for x in ("age", "I(1e6 * age + 1e9)")]
    assert_close([fits[1].loglik, fits[1].df], [fits[0].loglik, fits[0].df], rtol=1e-5)


def test_a_straight_effect_is_smoothed_to_a_line():
    data = pd.DataFrame({"x": np.linspace(-2, 2, 400)})
    data = sf.simulate("0.5 * x", data, max_time=3, seed=4)
    smooth, line = (sf.coxph(f"Surv(time, status) ~ {term}", data) for term in ("s(x)", "x"))
    assert_close([smooth.df, smooth.loglik], [1, line.loglik], atol=0.01)


def test_a_smooth_beside_its_own_line_is_the_smooth_alone():
    fits = [sf.coxph(f"Surv(rfstime, status) ~ {terms}", gbsg) for terms in ("s(age)", "age + s(age)")]
    assert_close([fits[1].loglik, fits[1].df], [fits[0].loglik, fits[0].df], atol=0.01)


def test_a_gamma_frailty_with_an_exponential_baseline_has_its_closed_form():
    # Given the rate, a group's frailty is (events + 1 / theta) / (expected + 1 / theta).
    kidney = load("kidney")
    fit = sf.gcm("Surv(time, status) ~ frailty(id, theta = 0.5)", kidney, baseline="1")
    rate = fit.predict(kidney.head(1), type="hazard", time=1).item()
    totals = kidney.groupby("id")[["status", "time"]].sum()
    assert_close(np.exp(fit.frailties["estimate"]), (totals["status"] + 2) / (rate * totals["time"] + 2))


@pytest.mark.parametrize("distribution", ["gamma", "gaussian"])
def test_thousands_of_groups_give_back_their_variance(distribution):
    rng = np.random.default_rng(1)
    effects = np.log(rng.gamma(2, 0.5, 2000)) if distribution == "gamma" else rng.normal(0, 0.5**0.5, 2000)
    data = pd.DataFrame(
        {"g": np.arange(2000).repeat(6), "b": effects.repeat(6), "x": rng.normal(size=12_000)}
    )
    data = sf.simulate("b + 0.5 * x", data, max_time=3, seed=1)
    fit = sf.coxph(f'Surv(time, status) ~ x + frailty(g, dist = "{distribution}")', data)
    assert fit.frailties.attrs["variance"] == pytest.approx(0.5, abs=0.06)
    assert fit.coef["x"] == pytest.approx(0.5, abs=3 * fit.se["x"])


def test_groups_that_do_not_differ_leave_the_plain_fit():
    lung = load("lung")
    fit, plain = (
        sf.coxph(f"Surv(time, status) ~ age{more}", lung, subset="inst > 0")
        for more in ("+ frailty(inst)", "")
    )
    assert fit.frailties.attrs["variance"] < 1e-4
    assert_close([*fit.coef, *fit.se], [*plain.coef, *plain.se], rtol=1e-4)


def test_frailties_count_in_the_fitted_rows_but_not_in_new_ones():
    kidney = load("kidney")
    fit = pickle.loads(pickle.dumps(sf.coxph("Surv(time, status) ~ sex + frailty(id, theta = 1)", kidney)))
    own = fit.frailties["estimate"].to_numpy()[kidney["id"] - 1]
    assert_close(fit.predict() - fit.predict(kidney[["sex"]]), own)
    assert_close(fit.residuals().groupby(kidney["id"]).sum(), np.expm1(fit.frailties["estimate"]), atol=1e-6)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("s(age, size)", "te\\(age,size\\)"),
        ("s(meno)", "distinct values"),
        ('s(pid, bs = "re")', "factor\\(pid\\)"),
        ('s(age, bs = "cc")', "tp, cr, ps"),
        ("s(age, k = 1e6)", "limit"),
        ("frailty(grade) + frailty(meno)", "only one frailty"),
        ("frailty(grade):age", "term of its own"),
        ("pspline(age, theta = 2)", "between 0 and 1"),
        ("ridge(age, size, df = 3)", "at most 2"),
    ],
)
def test_what_cannot_be_fitted_says_why(term, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        sf.coxph(f"Surv(rfstime, status) ~ {term}", gbsg)


def test_groups_that_other_terms_absorb_get_no_variance():
    data = sf.datasets.load("veteran")
    fit = sf.coxph('Surv(time, status) ~ celltype + frailty(celltype, dist = "gaussian")', data)
    assert fit.frailties.attrs["variance"] < 1e-7
    assert_close(fit.loglik, sf.coxph("Surv(time, status) ~ celltype", data).loglik)
