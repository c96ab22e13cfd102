import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import survformula as sf

LEFT = "Surv(t, d) ~ age + "
FITTERS = [(sf.coxph, {}), (sf.pem, {"cut": range(11)}), (sf.gcm, {})]


@pytest.fixture(scope="module")
def cohort():
    people = sf.datasets.simulated_cohort(300)[0]
    return people.assign(g=np.array(list("abc"))[people["id"] % 3])


def by_svd(curves, grid, m):
    """Scores and components, from the definition."""
    weights = np.trapezoid(np.eye(len(grid)), grid)
    centred = curves - curves.mean(axis=0)
    components = (
        np.linalg.svd(centred * np.sqrt(weights), full_matrices=False)[2][:m].T / np.sqrt(weights)[:, None]
    )
    return centred * weights @ components, components


@pytest.mark.parametrize(("fitter", "options"), FITTERS)
@pytest.mark.parametrize("points", [30, 700])
def test_fpc_is_a_regression_on_the_scores(cohort, fitter, options, points):
    grid = 24 * np.linspace(0, 1, points) ** 2
    curves = np.array([np.interp(grid / 24, np.linspace(0, 1, 30), one) for one in cohort["X"]])
    scores, components = by_svd(curves, grid, 3)  # noqa: RUF059 - in the formula
    fit, plain = (fitter(LEFT + term, cohort, **options) for term in ("fpc(curves, grid = grid)", "scores"))
    effect = fit.effect("curves")
    assert_close(effect["grid"], grid)
    assert_close(effect["estimate"], components @ plain.coef.iloc[1:])
    assert_close(
        effect["se"] ** 2, ((components @ plain.vcov.iloc[1:, 1:].to_numpy()) * components).sum(axis=1)
    )
    wald = plain.coef.iloc[1:] @ np.linalg.solve(plain.vcov.iloc[1:, 1:], plain.coef.iloc[1:])
    assert_close(fit.summary().term_tests.iloc[0, :2], [wald, 3])


@pytest.mark.parametrize("given", ["array", "frame", 'starts_with("w")', 'matches("^w[0-9]+$")'])
def test_every_kind_of_matrix_variable_gives_one_fit(cohort, given):
    array = np.stack(cohort["X"])
    frame = pd.DataFrame(array).add_prefix("w")
    fit = sf.coxph(LEFT + f"fpc({given})", cohort.join(frame))
    assert_close(fit.coef, sf.coxph(LEFT + "fpc(X)", cohort).coef)


def test_m_by_variance_explained(cohort):
    variances = by_svd(np.stack(cohort["X"]), np.linspace(0, 1, 30), 6)[0].var(axis=0)
    shares = variances.cumsum() / variances.sum()
    fit = sf.coxph(LEFT + "fpc(X, pve = 0.95)", cohort)
    assert fit.df - 1 == (m := np.sum(shares < 0.95) + 1)
    assert f"m = {m} explains {shares[m - 1]:.1%}" in str(fit.summary())


def test_m_by_aic_is_the_best_for_each_of_several_terms(cohort):
    other = np.random.default_rng(1).normal(size=(len(cohort), 3)) * [3, 2, 1]
    other[:, 1] += cohort["adas"]
    aics = []
    for m, k in np.ndindex(6, 3):
        aics.append(sf.coxph(LEFT + f"fpc(X, m = {m + 1}) + fpc(other, m = {k + 1})", cohort).aic)
    fit = sf.coxph(LEFT + 'fpc(X, m = "aic") + fpc(other, m = "aic")', cohort)
    assert_close(fit.aic, min(aics))
    assert "chosen by AIC from 1 to 6" in str(fit.summary())


def test_missing_curves_are_dropped_and_new_ones_use_the_fitted_components(cohort):
    curves = list(np.stack(cohort["X"]))
    curves[0], curves[1][4] = None, np.nan
    gappy = cohort.assign(X=curves)
    fit, complete = sf.coxph(LEFT + "fpc(X)", gappy), sf.coxph(LEFT + "fpc(X)", cohort.iloc[2:])
    assert_close(fit.coef, complete.coef)
    assert_close(fit.predict(gappy.head(4)), [np.nan, np.nan, *complete.predict().head(2)])


def test_effect_of_one_curve_against_another_is_the_integral_of_their_difference(cohort):
    fit = sf.coxph(LEFT + "fpc(X)", cohort)
    beta, curves = fit.effect("X"), np.stack(cohort["X"].head(2))
    want = np.trapezoid((curves[1] - curves[0]) * beta["estimate"], beta["grid"])
    assert_close(np.diff(fit.effect("X", at=cohort.head(2))["estimate"]), want)


def test_curves_that_cannot_be_used_are_refused(cohort):
    with pytest.raises(sf.SurvFormulaError, match="rank 6"):
        sf.coxph(LEFT + "fpc(X, m = 7)", cohort)
    ragged = cohort.assign(X=[curve[: 30 - (row == 5)] for row, curve in enumerate(cohort["X"])])
    with pytest.raises(sf.DataError, match="length"):
        sf.coxph(LEFT + "fpc(X)", ragged)
    with pytest.raises(sf.DataError, match="same grid"):
        sf.coxph(LEFT + "fpc(X)", cohort).predict(ragged.iloc[[5]])


@pytest.mark.parametrize(("fitter", "options"), FITTERS)
def test_vc_is_an_interaction_with_b_splines(cohort, fitter, options):
    knots = np.linspace(cohort["age"].min(), cohort["age"].max(), 4)[1:-1]  # noqa: F841 - in the formula
    fit = fitter(
        LEFT + "adas + vc(adas, by = age) + vc(g, by = bmi, df = 2, degree = 1) + bmi", cohort, **options
    )
    plain = fitter(LEFT + "adas + adas:bs(age, knots = knots) + g * bmi", cohort, **options)
    assert_close([fit.loglik, fit.df], [plain.loglik, plain.df], 1e-9)
    slopes = plain.coef.index.str.startswith("adas:")
    wald = plain.coef[slopes] @ np.linalg.solve(plain.vcov.loc[slopes, slopes], plain.coef[slopes])
    assert_close(fit.summary().term_tests.loc["vc(adas, by = age) varies with age"].iloc[:2], [wald, 5])
    effect = fit.effect("g", at=[25])
    assert list(effect["g"]) == ["a", "b", "c"]
    assert_close(effect["estimate"][1], plain.coef["gb"] + 25 * plain.coef["gb:bmi"], 1e-5)


@pytest.mark.parametrize(
    ("others", "tested"), [("bmi", False), ("s(bmi, by = age)", False), ("ns(age)", True), ("tv(age)", True)]
)
def test_variation_is_tested_only_beside_a_main_effect(cohort, others, tested):
    tests = sf.coxph(f"Surv(t, d) ~ {others} + vc(adas, by = age)", cohort).summary().term_tests
    assert ("vc(adas, by = age) varies with age" in tests.index) == tested


def test_smooth_vc_shrinks_a_straight_coefficient_to_a_line():
    people = sf.datasets.simulated_cohort(1500, seed=2)[0]
    fit, line = (
        sf.coxph(LEFT + term, people) for term in ("vc(adas, by = age, smooth = TRUE)", "adas * age")
    )
    effect = fit.effect("adas", at=[55, 65, 75])
    assert_close(effect["estimate"], line.coef["adas"] + effect["age"] * line.coef["age:adas"], 0, 0.05)
    assert fit.summary().smooths.loc["vc(adas, by = age, smooth = TRUE)", "edf"] < 4
    assert fit.summary().term_tests["p"].item() < 0.01


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("vc(adas, by = g)", "adas:g"),
        ("vc(adas)", "needs its argument by"),
        ("vc(adas, by = age, knots = 20)", "inside the range of age"),
        ("vc(adas, by = age, df = 5, knots = 60)", "df= together with knots="),
        ("vc(adas, by = age, degree = 1, smooth = TRUE)", "no curvature"),
        ("fpc(X, m = 2, pve = 0.9)", "only one"),
        ("fpc(X, grid = 1:5)", "5 points"),
        ("fpc(bmi)", "at least two points"),
    ],
)
def test_errors_name_the_cause(cohort, term, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        sf.coxph(LEFT + term, cohort)
