import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values
from scipy import stats

import survformula as sf
from survformula.models.survreg import DISTRIBUTIONS

R = r_values("survreg")
NEW = pd.DataFrame({"age": [50, 70], "sex": [2, 1]})
INTERVAL = "Surv(left, right, type='interval2')"


@pytest.fixture(scope="module")
def lung():
    d = sf.datasets.load("lung")
    died = d["status"] == 2
    dated = died & (d["age"] % 4 == 0)
    d["w"] = 0.5 + d["age"] % 4 / 2
    d["right"] = d["time"].where(dated, 100 * np.ceil(d["time"] / 100)).where(died)
    d["left"] = d["time"].where(dated | ~died, (d["right"] - 100).where(d["right"] > 100))
    return d


def assert_as_r(fit, want):
    assert_close(fit.coef, want["coef"], 1e-5)
    assert_close(fit.vcov, want["vcov"], 1e-5)
    assert_close([fit.loglik_null, fit.loglik], want["loglik"])
    assert_close(fit.df, want["df"], 1e-5)


@pytest.mark.parametrize("dist", R["dists"])
def test_every_distribution_with_every_kind_of_censoring(lung, dist):
    fit, want = sf.survreg(f"{INTERVAL} ~ age + sex", lung, dist), R["dists"][dist]
    assert_as_r(fit, want)
    quantiles = fit.predict(NEW, "quantile", se_fit=True, p=[0.2, 0.7])
    assert_close(quantiles.fit, want["fit"], 1e-5)
    assert_close(quantiles.se_fit, want["se.fit"], 1e-5)
    assert_close(fit.survival(NEW.head(1), quantiles.fit.iloc[0]), [0.8, 0.3])


@pytest.mark.parametrize(
    ("name", "terms", "options"),
    [
        ("weighted_clusters", "age + strata(sex) + cluster(inst)", {"weights": "w"}),
        ("offset", "age + offset(sex / 2)", {"subset": "age > 50"}),
        ("no_intercept", "factor(sex) + age - 1", {}),
        ("fixed_scale", "age", {"dist": "lognormal", "scale": 2}),
        ("ridge", "ridge(age, sex, theta = 20)", {}),
        ("pspline", "pspline(age, theta = 0.8) + sex", {}),
    ],
)
def test_options_and_penalties_match_r(lung, name, terms, options):
    assert_as_r(sf.survreg(f"Surv(time, status) ~ {terms}", lung, **options), R[name])


@pytest.mark.parametrize(("dist", "terms"), [("weibull", "age + sex"), ("lognormal", "age + strata(sex)")])
@pytest.mark.parametrize("kind", R["residuals"]["weibull"])
def test_residuals_match_r(lung, dist, terms, kind):
    fit = sf.survreg(f"Surv(time, status) ~ {terms}", lung, dist)
    assert_close(fit.residuals(kind).head(6), R["residuals"][dist][kind], 1e-5)


def test_terms_and_bic_match_r(lung):
    fit = sf.survreg("Surv(time, status) ~ age + sex", lung)
    terms = fit.predict(type="terms", se_fit=True)
    assert_close(terms.fit.head(6), R["terms"])
    assert_close(terms.se_fit["age"], abs(lung["age"] - lung["age"].mean()) * fit.se["age"])
    assert_close(fit.bic, R["bic"])


@pytest.mark.parametrize("name", R["printed"])
def test_printouts_are_rs(name):
    lung, veteran = sf.datasets.load("lung"), sf.datasets.load("veteran")
    if name == "wide":
        fit = sf.survreg("Surv(time, status) ~ celltype + trt", veteran)
    else:
        terms, options = {
            "missing": ("age + sex + ph.ecog", {}),
            "strata": ("age + strata(sex)", {"dist": "lognormal", "cluster": "inst"}),
            "null": ("1", {"dist": "exponential"}),
            "ridge": ("ridge(age, sex, theta = 1)", {}),
        }[name]
        fit = sf.survreg(f"Surv(time, status) ~ {terms}", lung, **options)

    def comparable(lines):  # the solvers count their own steps
        return [line for line in lines if "Iterations" not in line]

    assert comparable(str(fit).split("\n")) == comparable(R["printed"][name]["fit"])
    assert comparable(str(fit.summary()).split("\n")) == comparable(R["printed"][name]["summary"])


def test_uncensored_gaussian_is_least_squares_however_well_it_fits():
    rng = np.random.default_rng(1)
    d = pd.DataFrame({"x": rng.normal(size=50)})
    d["y"] = 1e6 + 1e3 * d["x"] + 1e-2 * rng.normal(size=50)
    fit, (slope, intercept) = sf.survreg("Surv(y) ~ x", d, "gaussian"), np.polyfit(d["x"], d["y"], 1)
    assert_close(fit.coef, [intercept, slope], 1e-10)
    assert_close(fit.scale, np.std(d["y"] - intercept - slope * d["x"]))


@pytest.mark.parametrize("side", [1, -1])
def test_an_interval_far_in_a_tail_keeps_its_digits(side):
    ends = np.sort(side * np.array([[60.0, 61.0]] + [[0.0, 0.0]] * 99))
    d = pd.DataFrame(ends, columns=["left", "right"])
    fit = sf.survreg(f"{INTERVAL} ~ 1", d, "gaussian", scale=1)
    mean = side * fit.coef.iloc[0]
    assert_close(fit.loglik, stats.norm.logsf(60 - mean) + 99 * stats.norm.logpdf(mean))
    assert_close(99 * mean, stats.truncnorm.mean(60 - mean, 61 - mean))


@pytest.mark.parametrize("dist", ["weibull", "loglogistic", "gaussian", "t"])
def test_each_rows_derivatives_are_those_of_its_likelihood(lung, dist):
    fitted = sf.survreg(f"{INTERVAL} ~ 1", lung, dist)._fitted
    at, step = fitted.estimate.coef + np.array([0.3, -0.2]), 1e-5

    def slopes(direction):
        up, down = (fitted.likelihood.evaluate(at + sign * step * np.array(direction)) for sign in (1, -1))
        return (up.by_row - down.by_row) / (2 * step)

    rows = fitted.likelihood.evaluate(at).by_row
    assert_close(slopes([1, 0])[:, [0, 1, 3]], rows[:, [1, 2, 5]], 1e-4, 1e-7)
    assert_close(slopes([0, 1])[:, [0, 3]], rows[:, [3, 4]], 1e-4, 1e-7)


def test_an_intervals_residuals_vanish_where_it_is_likeliest():
    d = pd.DataFrame({"left": [1.0, 1.0], "right": [4.0, 4.0]})
    for dist in DISTRIBUTIONS.keys() - {"exponential", "rayleigh"}:
        fit = sf.survreg(f"{INTERVAL} ~ 1", d, dist, scale=0.7)
        assert_close([fit.residuals(), fit.residuals("deviance")], np.zeros((2, 2)), atol=1e-6)


def test_fpc_equals_its_scores_and_other_terms_give_effects():
    subjects = sf.datasets.simulated_cohort(300)[0]
    fit = sf.survreg("Surv(t, d) ~ fpc(X, m=2) + ilr(S, SB, LIPA, MVPA) + s(bmi)", subjects)
    scores = sf.model_matrix("~ fpc(X, m=2)", subjects).to_numpy()
    by_hand = subjects.assign(a=scores[:, 0], b=scores[:, 1])
    same = sf.survreg("Surv(t, d) ~ a + b + ilr(S, SB, LIPA, MVPA) + s(bmi)", by_hand)
    assert_close(fit.coef, same.coef, 1e-4, 1e-6)
    assert (fit.coef.iloc[1:3].abs() > 0).all()
    two = subjects.iloc[[0, 0]].assign(bmi=[35, 26])
    assert_close(fit.effect("bmi", at=[35], ref=26)["estimate"], -fit.predict(two, "lp").diff().iloc[1])
    assert sf.composition(fit).contrast.loc["MVPA", "estimate"] > 0  # it lowers the hazard
    assert "s(bmi)" in str(fit.summary())
    assert fit.plot("bmi").get_ylabel().startswith("Log time")


def test_a_random_intercept_gives_the_variance_components_of_balanced_pairs():
    rng = np.random.default_rng(2)
    y = rng.normal(size=(150, 1)) + 0.7 * rng.normal(size=(150, 2))
    d = pd.DataFrame({"y": y.ravel(), "pair": np.arange(300) // 2})
    fit, within = sf.survreg("Surv(y) ~ frailty.gaussian(pair)", d, "gaussian"), y.var(axis=1, ddof=1).mean()
    assert fit.scale**2 == pytest.approx(within, rel=0.02)
    assert fit.frailties.attrs["variance"] == pytest.approx(y.mean(axis=1).var(ddof=1) - within / 2, rel=0.03)


def test_aliased_and_infinite_coefficients_are_named(lung):
    with pytest.warns(sf.SurvFormulaWarning, match=r"Aliased.*I\(2 \* age\)"):
        fit = sf.survreg("Surv(time, status) ~ age + I(2 * age)", lung)
    assert_close(fit.coef[:2], sf.survreg("Surv(time, status) ~ age", lung).coef)
    with pytest.warns(sf.SurvFormulaWarning, match="infinite.*safe"):
        sf.survreg("Surv(time, status) ~ safe", lung.assign(safe=(lung["status"] == 1) & (lung["age"] > 65)))


def test_a_fit_pickles_updates_and_predicts_with_its_offset(lung):
    fit = pickle.loads(pickle.dumps(sf.survreg("Surv(time, status) ~ age + offset(sex / 2)", lung)))
    assert_close(fit.predict(lung, "lp"), fit.coef.iloc[0] + fit.coef["age"] * lung["age"] + lung["sex"] / 2)
    assert fit.update(dist="exponential").scale == 1
    assert fit.predict(NEW.assign(age=[np.nan, 60])).isna().tolist() == [True, False]
    assert sf.drop1(fit)["chisq"]["age"] == pytest.approx(2 * (fit.loglik - fit.loglik_null))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(time, status) ~ tv(age)", {}, "varies over follow-up"),
        ("Surv(time - 5, status) ~ age", {}, "needs positive times"),
        ("Surv(time / 2, time, status) ~ age", {}, "start-stop"),
        ("Surv(time, factor(ph.ecog)) ~ age", {}, "one kind of event"),
        ("Surv(time, status) ~ frailty(inst)", {}, "multiplies a hazard"),
        ("Surv(time, status) ~ strata(sex)", {"dist": "exp"}, "scale is fixed"),
        ("Surv(time, status) ~ age", {"dist": "log"}, "not known"),
        ("Surv(time, status) ~ age", {"dist": "exponential", "scale": 2}, "fixes the scale"),
        ("Surv(time, status) ~ age", {"scale": -1}, "not a scale"),
        ("Surv(time, status > 2) ~ age", {}, "no events"),
    ],
)
def test_refusals_give_the_reason(lung, formula, options, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        sf.survreg(formula, lung, **options)
