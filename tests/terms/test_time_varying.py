import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values

import survformula as sf

R = r_values("time_varying")
CUTS = [0, 20, 50, 100, 200, 400]
TV = "Surv(time, status) ~ trt + tv(karno)"
PRODUCT = "Surv(time, status) ~ trt + tv(ns(karno, knots = 60), fun = log, rank = 1)"


@pytest.fixture(scope="module")
def veteran():
    data = sf.datasets.load("veteran")
    data = data.assign(time=data["time"].clip(upper=400), status=data["status"] * (data["time"] <= 400))
    id = np.arange(1, len(data) + 1)
    return data.assign(id=id, w=1 + data["age"] % 3 / 2, entry=np.where(id % 3 == 0, data["time"] // 3, 0))


def assert_same_estimates(fit, want, rtol=1e-6):
    assert_close(fit.coef, np.asarray(want["coef"]), rtol)
    assert_close(fit.se, np.asarray(want["se"]), rtol)


@pytest.mark.parametrize(
    ("case", "formula", "options"),
    [
        ("efron", TV, {}),
        ("breslow", TV, {"ties": "breslow"}),
        ("weights", TV, {"weights": "w"}),
        ("entry", "Surv(entry, time, status) ~ trt + tv(karno)", {}),
        ("strata_cluster", TV + " + strata(celltype)", {"cluster": "id %% 20"}),
    ],
)
def test_tv_is_the_fit_of_r_to_split_data(veteran, case, formula, options):
    fit, want = sf.coxph(formula, veteran, **options), R[case]
    assert_same_estimates(fit, want)
    assert_close(fit.loglik, want["loglik"])
    assert_close(fit.residuals().head(8), want["martingale"])
    assert_close(fit.residuals("dfbeta").head(4), want["dfbeta"], 1e-5)
    assert_close((fit.residuals("schoenfeld") ** 2).sum(), want["schoenfeld"])
    assert_close(sf.concordance(fit).concordance, want["concordance"])


def test_exact_ties_are_a_conditional_logistic_regression(veteran):
    fit = sf.coxph(TV, veteran, ties="exact")
    assert_same_estimates(fit, R["exact"])
    assert_close(fit.loglik, R["exact"]["loglik"])


def test_curve_follows_the_changing_effect(veteran):
    fit, new = sf.coxph(TV, veteran), pd.DataFrame({"trt": [2], "karno": [70]})
    curve = sf.survfit(fit, new).summary([10, 100, 300])
    assert_close(curve["surv"], R["curve"]["surv"])
    assert_close(curve["std_err"], R["curve"]["std_err"])
    assert_close(fit.survival(new, [10, 100, 300]), R["curve"]["surv"])


def test_pem_reads_the_effect_at_each_interval_end(veteran):
    fit = sf.pem(TV, veteran, cut=CUTS)
    assert_same_estimates(fit, R["pem"], 1e-5)
    assert_close(fit.loglik, R["pem"]["loglik"])


@pytest.mark.parametrize(
    ("term", "by_hand"),
    [
        ("tv(celltype, fun = log)", "celltype + celltype:log(time)"),
        ("tv(karno, fun = sqrt) * factor(trt)", "(karno + karno:sqrt(time)) * factor(trt)"),
        ("tv(poly(age, 2, raw = TRUE), degree = 1, df = 1)", "age + I(age^2) + (age + I(age^2)):I(time + 0)"),
        ("tv(karno, degree = 0, knots = 90)", "karno + I(karno * (time > 90))"),
    ],
)
def test_tv_is_our_own_fit_to_split_data(veteran, term, by_hand):
    split = sf.surv_split("Surv(time, status) ~ .", veteran, cut=np.unique(veteran["time"]))
    by_hand = by_hand.replace("celltype:log(time)", "I(others * log(time))")
    others = pd.get_dummies(split["celltype"], drop_first=True).to_numpy(float)  # noqa: F841 - in the formula
    fit = sf.coxph(f"Surv(time, status) ~ {term}", veteran)
    plain = sf.coxph(f"Surv(tstart, time, status) ~ {by_hand}", split)
    assert (fit.df, fit.n) == (plain.df, len(veteran))
    assert_close(fit.loglik, plain.loglik, 1e-9)
    assert_close(fit.summary().waldtest.statistic, plain.summary().waldtest.statistic)


def test_gcm_with_steps_is_pem(veteran):
    formula = "Surv(time, status) ~ trt + tv(karno, degree = 0, knots = c(50, 100)) + strata(prior)"
    options = {"weights": "w", "cluster": "id"}
    full = sf.gcm(formula, veteran, baseline="1", **options)
    pieces = sf.pem(formula, veteran, cut=[0, 50, 100, 400], baseline="1", **options)
    assert_same_estimates(full, {"coef": pieces.coef, "se": pieces.se})


@pytest.mark.parametrize(("fitter", "options"), [(sf.coxph, {}), (sf.pem, {"cut": CUTS}), (sf.gcm, {})])
def test_tt_of_a_product_is_tv(veteran, fitter, options):
    options = options | {"weights": "w", "cluster": "id"}
    left, new = "Surv(entry, time, status) ~ strata(trt) + ", veteran.head(3)
    tv = fitter(left + "tv(karno, fun = function(t) log(t + 20))", veteran, **options)
    tt = fitter(left + "karno + tt(karno)", veteran, tt=lambda x, t, *_: x * np.log(t + 20), **options)
    tt = pickle.loads(pickle.dumps(tt))
    assert_same_estimates(tt, {"coef": tv.coef, "se": tv.se}, 1e-5)
    assert_close(tt.residuals("score"), tv.residuals("score"), 1e-4, 1e-4)
    assert_close(tt.survival(new, [30, 200]), tv.survival(new, [30, 200]), 1e-5)
    assert_close(np.diff(tt.predict(new, time=50)), np.diff(tv.predict(new, time=50)), 1e-5)
    assert_close(sf.concordance(tt).concordance, sf.concordance(tv).concordance)


@pytest.mark.parametrize(
    ("case", "terms", "tt"),
    [
        ("tt_matrix", "karno + tt(karno)", lambda x, t: pd.DataFrame({"a": x * np.log(t), "b": x * t**0.5})),
        ("tt_matrix", "karno + tt(karno)", "function(x, t, ...) cbind(a = x * log(t), b = x * sqrt(t))"),
        (
            "tt_spline",
            "karno + tt(karno)",
            "function(x, t, ...) x * ns(t, knots = c(30, 100), Boundary.knots = c(1, 999))",
        ),
        (
            "tt_two",
            "tt(age) + tt(celltype) + strata(trt)",
            [lambda x, t: (x + t / 365) ** 2, 'function(x, t, ...) (x == "adeno") * log(t)'],
        ),
    ],
)
def test_tt_agrees_with_r(veteran, case, terms, tt):
    fit = sf.coxph(f"Surv(time, status) ~ {terms}", veteran, tt=tt)
    assert list(fit.coef.index) == R[case]["names"]
    assert_same_estimates(fit, R[case])


def test_tt_need_only_be_defined_while_a_row_is_at_risk(veteran):
    formula = "Surv(entry, time, status) ~ karno + tt(entry)"
    fit = sf.coxph(formula, veteran, tt=lambda x, t: np.log(t - x))
    padded = sf.coxph(formula, veteran, tt=lambda x, t: np.log(np.maximum(t - x, 0.5)))
    assert_close(fit.coef, padded.coef)
    assert_close(fit.residuals("score"), padded.residuals("score"))
    assert_close(fit.summary().concordance, padded.summary().concordance)


def test_tt_takes_a_logical_as_a_number_and_a_row_censored_at_zero(veteran):
    data = veteran.assign(time=veteran["time"].mask(veteran["status"] == 0, 0))
    fit = sf.coxph("Surv(time, status) ~ I(trt == 2) + tt(trt == 2)", data, tt=lambda x, t: x * np.log(t))
    assert_close(fit.coef, sf.coxph("Surv(time, status) ~ tv(trt == 2, fun = log)", data).coef)


def test_anova_tests_the_change_over_time(veteran):
    constant, varying = sf.coxph("Surv(time, status) ~ trt + karno", veteran), sf.coxph(TV, veteran)
    test = sf.anova(constant, varying).iloc[1]
    assert_close([test["chisq"], test["df"]], [2 * (R["efron"]["loglik"] - constant.loglik), 3])
    assert list(sf.anova(varying)["df"].iloc[1:]) == [1, 4]


def test_summary_tests_do_not_depend_on_the_basis(veteran):
    natural, splines = (
        sf.coxph(f"Surv(time, status) ~ tv(karno, df = 1{degree})", veteran)
        for degree in ("", ", degree = 1")
    )
    tests = natural.summary().term_tests
    assert_close(tests, splines.summary().term_tests)
    assert_close(tests.iloc[1, :2], [(natural.coef.iloc[1] / natural.se.iloc[1]) ** 2, 1])


def test_product_maximises_the_likelihood(veteran):
    fit, want = sf.coxph(PRODUCT, veteran), R["product"]
    assert fit.df == 4
    assert_close(fit.loglik, want["loglik"], 1e-10)
    assert_close(fit.coef, [want["coef"][0], *np.outer(want["coef"][1:], [1, want["b"]]).ravel()], 1e-4)


def test_product_has_the_errors_of_its_own_parameters(veteran):
    # The inverse Hessian in (trt, r1, r2, b), by differences of fits with the whole predictor as an offset.
    split = sf.surv_split("Surv(time, status) ~ .", veteran, cut=np.unique(veteran["time"]))
    columns = sf.model_matrix("~ ns(karno, knots = 60)", split).to_numpy()

    def loglik(theta):
        lp = theta[0] * split["trt"] + columns @ theta[1:3] * (1 + theta[3] * np.log(split["time"]))
        return sf.coxph("Surv(tstart, time, status) ~ offset(lp)", split.assign(lp=lp)).loglik

    best, steps = np.array([*R["product"]["coef"], R["product"]["b"]]), 1e-4 * np.diag([10, 10, 10, 0.3])
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    differences = [
        [sum(p * q * loglik(best + p * u + q * v) for p, q in signs) for v in steps] for u in steps
    ]
    covariance = np.linalg.inv(-np.array(differences) / (4 * np.outer(steps.diagonal(), steps.diagonal())))
    assert_close(sf.coxph(PRODUCT, veteran).se.iloc[[0, 1, 3]], np.sqrt(covariance.diagonal()[:3]), 1e-3)


@pytest.mark.parametrize(("fitter", "options"), [(sf.coxph, {"ties": "breslow"}), (sf.pem, {"cut": CUTS})])
def test_weights_of_a_product_are_repeated_rows(veteran, fitter, options):
    counts = 1 + veteran["age"].astype(int) % 2
    weighted = fitter(PRODUCT, veteran, weights=counts, robust=True, **options)
    repeated = fitter(PRODUCT, veteran.loc[veteran.index.repeat(counts)], cluster="id", **options)
    assert_same_estimates(weighted, {"coef": repeated.coef, "se": repeated.se}, 1e-5)
    assert_close(weighted.summary().term_tests, repeated.summary().term_tests, 1e-4)


def test_product_is_held_against_the_largest_root(veteran):
    tests = sf.coxph(PRODUCT.replace("karno, knots = 60", "age, df = 2"), veteran).summary().term_tests
    assert list(tests["df"]) == [3, 1]
    # For 2 x 2, the root is a chi-squared on 4 df times (1 + sqrt(1 - u^2)) / 2, with u uniform.
    x = tests["chisq"].iloc[0] / (1 + np.sqrt(1 - np.linspace(0, 1, 10_001) ** 2))
    assert_close(tests["p"].iloc[0], np.mean(np.exp(-x) * (1 + x)), 0.02)


def test_smooth_effect_lies_between_a_line_and_the_full_spline(veteran):
    fit = sf.coxph("Surv(time, status) ~ tv(karno, smooth = TRUE)", veteran)
    assert 2 <= fit.df < 10
    assert fit.loglik >= sf.coxph("Surv(time, status) ~ tv(karno, df = 1)", veteran).loglik - 1e-6
    assert fit.summary().term_tests.loc["tv(karno, smooth = TRUE) varies in time", "p"] < 0.05


@pytest.mark.parametrize("options", ["", ", df = 8", ", df = 8, degree = 0", ", df = 8, degree = 2"])
def test_few_event_times_give_each_its_own_coefficient(veteran, options):
    panel = veteran.assign(time=np.digitize(veteran["time"], [30, 90, 200]) + 1)
    fit = sf.coxph(f"Surv(time, status) ~ tv(karno{options})", panel)
    saturated = sf.coxph("Surv(time, status) ~ tv(karno, degree = 0, knots = 1:3)", panel)
    assert fit.df == 4
    assert_close(fit.effect("karno", time=[1, 2, 3, 4])["estimate"], saturated.coef)


def test_a_cut_that_differs_from_a_knot_by_rounding_ends_its_step(veteran):
    data, formula = (
        veteran.assign(time=veteran["time"] / 500),
        "Surv(time, status) ~ tv(karno, degree = 0, knots = 0.3)",
    )
    cuts = np.arange(21) * 0.1
    assert cuts[3] > 0.3
    assert_close(sf.pem(formula, data, cut=cuts).coef, sf.pem(formula, data, cut=cuts.round(1)).coef)


@pytest.mark.parametrize(
    ("term", "tt", "message"),
    [
        ("tv(karno, knots = 2000)", None, "not between the first and last events"),
        ("tv(karno, df = 2, knots = 50)", None, "df= together with knots="),
        ("tv(karno, fun = log, smooth = TRUE)", None, "smooth= together with fun="),
        ("tv(karno, fun = function(t) log(t - 1))", None, "not finite at time 1"),
        ("tv(ns(karno), rank = 2)", None, "rank= can only be 1"),
        ("tv(s(karno), rank = 1)", None, "penalised"),
        ("tv(ns(karno), rank = 1):trt", None, "rank-one"),
        ("tv(tv(karno))", None, "another tv"),
        ("tt(karno)", None, "needs its function"),
        ("tt(karno)", lambda x, t: x * (t - t.mean()), "all the values together"),
        ("tt(karno)", "function(x, t, ...) x * ns(t, df = 3)", "all the values together"),
        ("tt(karno)", lambda x, t: [x, x * t], "column_stack"),
        ("tt(karno)", lambda x: x, "raised TypeError"),
        ("tt(karno)", lambda x, t: x * np.log(t - 1), "not finite"),
        ("tt(karno)", "x * log(t)", "function of two arguments"),
    ],
)
def test_errors_name_the_cause(veteran, term, tt, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        sf.coxph(f"Surv(time, status) ~ {term}", veteran, tt=tt)
