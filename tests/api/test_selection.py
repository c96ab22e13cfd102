import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import survformula as sf
from survformula.analysis.effect_forms import Spline, equal_event_splines

LUNG = sf.datasets.load("lung")
TRUTHS = {
    "CM": lambda t, x: 0.5 * x,
    "NPH": lambda t, x: x * (1 - 0.5 * t),
    "NLL": lambda t, x: 0.5 * x**2 - 0.7,
    "NPHNLL": lambda t, x: (x**2 - 1) * (0.9 - 0.4 * t),
}


def simulated(truth, n=1500):
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": rng.uniform(-2, 2, n), "g": rng.choice(["a", "b", "c"], n)})
    return sf.simulate(lambda t, d: TRUTHS[truth](t, d.x) - 1.5, data, max_time=4, censoring=0.1, seed=4)


def ratio(larger, smaller):
    return 2 * (larger.loglik - smaller.loglik)


@pytest.mark.parametrize("likelihood", ["full", "partial"])
@pytest.mark.parametrize("truth", TRUTHS)
def test_the_true_form_is_found(truth, likelihood):
    found = sf.select_effects(
        "Surv(time, status) ~ x + g", simulated(truth), likelihood=likelihood, alpha=0.01
    )
    assert found.table["model"].to_dict() == {"x": truth, "g": "CM"}


def test_the_tests_are_those_of_fits_on_the_rows_complete_in_the_whole_formula():
    others = "strata(sex) + offset(age / 100)"
    found = sf.select_effects(f"Surv(time, status) ~ ph.karno + meal.cal + {others}", LUNG, subset="age > 45")
    used = LUNG.dropna(subset=["ph.karno", "meal.cal"]).query("age > 45")
    events = used[used["status"] == 2]

    def fit(term):
        return sf.gcm(f"Surv(time, status) ~ {term} + {others}", used, found.baseline)

    def best(template, values):
        knots = [", ".join(f"{k:.0f}" for k in values.quantile(q)) for q in ([1 / 2], [1 / 3, 2 / 3])]
        return min((fit(template.format(one)) for one in knots), key=lambda one: one.aic)

    cm, nph = fit("meal.cal"), best("tv(meal.cal, degree=3, knots=c({}))", events["time"])
    nll = best("bs(meal.cal, knots=c({}))", events["meal.cal"])
    tests = found.tests.set_index(["predictor", "model", "against"]).loc["meal.cal"]
    assert found.fit.n == len(used)
    assert_close(tests["chisq"].iloc[:2], [ratio(nph, cm), ratio(nll, cm)], atol=0.02)
    assert tests["df"].tolist() == [nph.df - cm.df, nll.df - cm.df] * 2


@pytest.mark.parametrize("likelihood", ["full", "partial"])
def test_the_printed_call_gives_the_fit(likelihood):
    data = (
        simulated("NPHNLL").rename(columns={"x": "x 1"}).assign(z=lambda d: np.where(d.index % 9, 1, np.nan))
    )
    found = sf.select_effects('Surv(time, status) ~ `x 1` + (g == "a") - z', data, likelihood=likelihood)
    pasted = eval(str(found).partition("The chosen model\n")[2], {"sf": sf, "data": data})
    pd.testing.assert_series_equal(pasted.coef, found.fit.coef)
    assert pasted.n == data["z"].count()
    assert pickle.loads(pickle.dumps(found)).formula == found.formula
    assert "<table" in found._repr_html_()


def test_each_step_of_elimination_is_the_comparison_of_two_joint_fits():
    data, formula = simulated("NPHNLL"), "Surv(time, status) ~ x + g"
    found, whole = sf.select_effects(formula, data), sf.select_effects(formula, data, eliminate=False)
    steps = found.steps
    assert whole.steps.empty
    assert found.fit.df < whole.fit.df
    assert_close(steps.loc[steps["shrunk"], "aic_change"].sum(), found.fit.aic - whole.fit.aic, atol=0.01)
    assert steps["shrunk"].equals((steps["p"] >= 0.05) | (steps["p"].isna() & (steps["aic_change"] <= 0)))


def test_the_choice_does_not_depend_on_units():
    data, formula = simulated("NPHNLL"), "Surv(time, status) ~ x"
    want = sf.select_effects(formula, data)
    found = sf.select_effects(formula, data.assign(x=2000 + data["x"] / 100, time=data["time"] * 1000))
    assert_close(found.tests["chisq"], want.tests["chisq"], atol=0.01)
    assert found.steps["after"].equals(want.steps["after"])


@pytest.mark.parametrize(("visits", "df"), [(4, 3), (2, 1), (1, None)])
def test_panel_data_get_the_partial_likelihood_and_splines_that_fit(visits, df):
    data = simulated("NPH").assign(time=lambda d: np.ceil(d["time"] / 4 * visits))
    found = sf.select_effects("Surv(time, status) ~ x", data)
    assert found.baseline is None
    assert found.tests.query("model == 'NPH'")["df"].tolist() == ([] if df is None else [df])


@pytest.mark.parametrize("likelihood", ["full", "partial"])
def test_a_group_whose_follow_up_ends_early_is_still_tested(likelihood):
    veteran = sf.datasets.load("veteran")
    found = sf.select_effects("Surv(time, status) ~ celltype", veteran, likelihood=likelihood)
    assert found.fit.converged
    assert found.tests["chisq"].item() > 5  # cox_zph() finds 8.9 for one function of time


def test_other_terms_stay_as_written():
    formula = "Surv(time, status) ~ scale(age) + ph.ecog + ns(wt.loss) + sex * ph.karno"
    found = sf.select_effects(formula, LUNG, alpha=1e-6)
    assert list(found.table.index) == ["scale(age)", "ph.ecog"]
    assert np.isnan(found.table.loc["ph.ecog", "p_nll_cm"])  # four values are too few for a spline
    assert found.formula.endswith("ns(wt.loss) + sex + ph.karno + sex:ph.karno")


def test_knots_on_the_boundary_are_dropped():
    assert equal_event_splines(np.arange(101.0)) == [Spline(3, (50,)), Spline(3, (33.3, 66.7))]
    assert equal_event_splines(np.r_[np.zeros(60), 1:41]) == [Spline(3, (7,))]
    assert equal_event_splines(np.r_[np.zeros(90), 1:11]) == [Spline(3)]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(time, status) ~ age + cluster(inst)", {}, "independent"),
        ("Surv(time, status) ~ ns(age)", {}, "no predictor"),
        ("Surv(time, factor(status)) ~ age", {}, r"select_effects\(\) models one kind"),
        ("Surv(time, status) ~ age", {"alpha": 5}, "alpha="),
        ("Surv(time, status) ~ age", {"likelihood": "cox"}, "likelihood="),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        sf.select_effects(formula, LUNG, **options)
