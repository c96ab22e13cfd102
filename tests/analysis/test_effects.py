import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_close
from scipy.special import ndtri

import survformula as sf
from survformula.analysis.inference import band_multiplier


@pytest.fixture(scope="module")
def cohort():
    people = sf.datasets.simulated_cohort(300)[0]
    return people.assign(g=np.array(list("abc"))[people["id"] % 3], sex=np.where(people["id"] % 2, "F", "M"))


def fit_of(terms, data):
    return sf.coxph(f"Surv(t, d) ~ {terms}", data)


@pytest.mark.parametrize(
    "terms",
    [
        "ns(bmi) * g",
        "g * ns(bmi)",
        "g:ns(bmi)",
        "sex:g:bmi",
        "ns(age, 2) * ns(bmi, 2)",
        "tv(bmi, df = 2) * g",
        "g * tv(bmi, df = 2)",
        "tv(g, df = 1):bmi",
        "bmi:I(bmi > 25)",
        "vc(ns(bmi, 2), by = age, df = 4)",
    ],
)
def test_effect_is_the_terms_share_of_the_linear_predictor(cohort, terms):
    fit = fit_of(terms, cohort)
    label = fit.predict(type="terms", time=3).columns[-1]
    at = {name: values for name, values in {"bmi": [22, 31], "age": [55, 70]}.items() if name in terms}
    effect = fit.effect(label, at=at, time=3)
    new = cohort.head(len(effect)).assign(**effect.iloc[:, :-5])
    shares = fit.predict(new, type="terms", reference="zero", se_fit=True, time=3)
    assert_close(effect["estimate"], shares.fit[label])
    assert_close(effect["se"], shares.se_fit[label])


def test_an_interaction_keeps_its_parts_own_axes(cohort):
    fit = fit_of("ilr(S, SB, LIPA):sex + fpc(X):sex", cohort)
    ratios = fit.effect("ilr(S, SB, LIPA):sex")
    assert list(ratios["sex"]) == ["F", "M", "F", "M"]
    assert_close(ratios["estimate"], fit.coef.iloc[[0, 2, 1, 3]])
    assert list(fit.effect("X", at=[0.2, 0.4], ref={"sex": "F"})["se"] > 0) == [False, False, True, True]


def test_a_spline_is_centred_unless_it_has_a_reference(cohort):
    fit = fit_of("ns(bmi)", cohort)
    assert_close(fit.effect("bmi", at=cohort["bmi"])["estimate"].mean(), 0)
    want = np.diff(fit.predict(pd.DataFrame({"bmi": [25, 30]})))
    assert_close(fit.effect("bmi", at=30, ref=25)["estimate"], want)


def test_a_factor_is_compared_with_any_level(cohort):
    fit = fit_of("cut(age, c(0, 60, 70, 99))", cohort)
    effect = fit.effect("age", ref="(70,99]")
    assert_close(effect["estimate"], np.append(0, fit.coef) - fit.coef.iloc[1])
    assert_close(effect["se"].iloc[[0, 2]], [fit.se.iloc[1], 0])


def test_variables_may_come_from_the_caller(cohort):
    mass, group = cohort["bmi"].to_numpy(), list(cohort["g"])  # noqa: F841 - in the formula
    fit, same = sf.coxph("Surv(t, d) ~ ns(mass) * group", cohort), fit_of("ns(bmi) * g", cohort)
    for term, other in ("mass", "bmi"), ("ns(mass):group", "ns(bmi):g"):
        assert_close(fit.effect(term).iloc[:, -4:], same.effect(other).iloc[:, -4:])


def test_points_may_be_a_series_or_a_polars_frame(cohort):
    fit, day = fit_of("ilr(S, SB, LIPA)", cohort), {"S": 400, "SB": 500, "LIPA": 300}
    want = np.diff(fit.predict(pd.concat([cohort.head(1)[list(day)], pd.DataFrame([day])])))
    for at in (pd.Series(day), pl.DataFrame([day])):
        assert_close(fit.effect("S", at=at, ref=cohort.head(1))["estimate"], want)


def test_frailties_are_effects(cohort):
    fit = fit_of("age + frailty(id %% 20, theta = 0.5)", cohort)
    assert_close(fit.effect("id")[["estimate", "se"]], fit.frailties)


def test_only_what_aliasing_leaves_unknown_is_nan(cohort):
    with pytest.warns(sf.SurvFormulaWarning, match="Aliased"):
        fit = sf.pem("Surv(t, d) ~ adas + I(2 * adas) + tv(age)", cohort, cut=[0, 5, 10])
    steps = sf.pem("Surv(t, d) ~ adas + tv(age, degree = 0, knots = 5)", cohort, cut=[0, 5, 10])
    assert_close(fit.effect("age", time=[2, 5, 10])["estimate"], [np.nan, *steps.coef.iloc[1:]])
    assert fit.effect("I(2 * adas)")["estimate"].isna().all()


def test_band_of_independent_points_is_sidaks():
    assert_close(band_multiplier(np.eye(10), np.eye(10), 0.95), ndtri((1 + 0.95**0.1) / 2), 0.01)


def test_band_of_a_whole_line_is_scheffes(cohort):
    fit = fit_of("tv(age, df = 1)", cohort)
    times = np.concatenate([-np.geomspace(0.1, 1e4, 200), np.geomspace(0.1, 1e4, 200)]) + 4
    band = fit.effect("age", time=times, simultaneous=True)
    assert_close(
        (band["upper"] - band["estimate"]) / band["se"], np.full(400, np.sqrt(-2 * np.log(0.05))), 0.01
    )


@pytest.mark.parametrize(
    ("term", "options", "message"),
    [
        ("bmj", {}, "Did you mean bmi"),
        ("age", {}, "several terms"),
        ("bmi", {"at": {"age": 60}}, "does not run along"),
        ("bmi", {"ref": [20, 30]}, "one value"),
        ("bmi", {"at": []}, "no points"),
        ("log(age)", {"at": 0}, "not defined"),
        ("X", {"at": 2}, "outside the grid"),
        ("bmi", {"level": 95}, "not a level"),
        ("bmi", {"simultaneous": "yes"}, "True or False"),
    ],
)
def test_errors_name_the_cause(cohort, term, options, message):
    with pytest.raises(sf.ArgumentError, match=message):
        fit_of("ns(bmi) + log(age) + I(age^2) + fpc(X)", cohort).effect(term, **options)
