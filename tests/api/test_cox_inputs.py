import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import survformula as sf

FORMULA = "Surv(time, status) ~ I(age * age) + wt.loss + place + heavy + strata(sex)"


@pytest.fixture(scope="module")
def lung():
    data = sf.datasets.load("lung")[["time", "status", "age", "sex", "wt.loss", "ph.ecog", "inst"]]
    place = np.array(["Town", "city", "village"], dtype=object)[data["time"].astype(int) % 3]
    return data.assign(place=np.where(data["age"] > 78, None, place), heavy=data["age"] % 2 == 0)


@pytest.fixture(scope="module")
def fit(lung):
    return sf.coxph("Surv(time, status) ~ age + place + strata(sex)", lung)


def polars(data):
    pl = pytest.importorskip("polars")
    return pl.DataFrame({name: [None if pd.isna(x) else x for x in data[name].tolist()] for name in data})


def arrow(data):
    pytest.importorskip("pyarrow")
    return data.convert_dtypes(dtype_backend="pyarrow")


LAYOUTS = {
    "narrow": lambda d: d.astype({"time": "float32", "status": "int8", "age": "int8", "sex": "uint8"}),
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": arrow,
    "polars": polars,
    "objects": lambda d: d.astype(object),
    "categories": lambda d: d.astype(
        {"place": pd.CategoricalDtype(["city", "Town", "village"]), "sex": "category"}
    ),
    "logical events": lambda d: d.assign(status=d["status"] == 2),
    "nullable events": lambda d: d.assign(status=(d["status"] == 2).astype("boolean")),
    "repeated labels": lambda d: d.set_axis(np.arange(len(d)) % 5),
    "text labels": lambda d: d.set_axis([f"p{-i}" for i in range(len(d))]),
    "two-level labels": lambda d: d.set_index(["inst", "ph.ecog"]),
}


def everything(data):
    fit, new = sf.coxph(FORMULA, data), data[:4]
    parts = fit.coef, fit.se, fit.residuals(), fit.predict(new), fit.survival(new, [200]), sf.drop1(fit)
    return np.concatenate([np.ravel(x) for x in (*parts, sf.survfit(fit, new).table, sf.cox_zph(fit).table)])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_dtype_or_index_gives_the_same_results(lung, layout):
    assert_close(everything(LAYOUTS[layout](lung)), everything(lung))


def test_results_lie_on_the_labels_of_the_rows_used_and_the_data_is_untouched(lung):
    data = LAYOUTS["text labels"](lung)
    before, fit = data.copy(), sf.coxph(FORMULA, data)
    used = data.dropna(subset=["wt.loss", "place"]).index
    assert fit.residuals().index.equals(used)
    assert fit.predict(data).dropna().index.equals(used)
    assert list(fit.coef.index[2:4]) == ["placeTown", "placevillage"]
    assert f"number of events= {(data.loc[used, 'status'] == 2).sum()} " in str(fit.summary())
    pd.testing.assert_frame_equal(data, before)


def test_odd_column_names_and_the_callers_variables(lung):
    limit, older = 65, (lung["age"] > 70).to_numpy(float)
    data = lung.rename(columns={"age": "lambda", "wt.loss": "weight lost (lb)", "sex": "log"})
    formula = "Surv(time, status) ~ pmax(lambda, limit) + `weight lost (lb)` + older + survival::strata(log)"
    plain = lung.assign(a=np.maximum(lung["age"], limit), o=older)
    assert_close(
        sf.coxph(formula, data).coef,
        sf.coxph("Surv(time, status) ~ a + wt.loss + o + strata(sex)", plain).coef,
    )


def test_one_new_row_of_plain_values_is_predicted_as_it_was_fitted(lung):
    fit = sf.coxph("Surv(time, status) ~ scale(wt.loss) + factor(ph.ecog) + poly(age, 2)", lung)
    row = pd.DataFrame({"wt.loss": [15], "ph.ecog": [0], "age": [68]})
    assert_close(fit.predict(row), fit.predict().loc[1])


def test_arguments_as_arrays_equal_arguments_as_text(lung):
    formula = "Surv(time, status) ~ age"
    text = sf.coxph(formula, lung, weights="sqrt(age)", subset="age > 50", cluster="time %% 9")
    arrays = sf.coxph(
        formula, lung, weights=lung["age"] ** 0.5, subset=lung["age"] > 50, cluster=lung["time"] % 9
    )
    assert_close([arrays.coef, arrays.se], [text.coef, text.se])
    assert_close(arrays.residuals("score", collapse=True), text.residuals("score", collapse=True))


def test_collapsing_uses_the_clusters_as_they_were_fitted(lung):
    wards = np.arange(len(lung)) % 4
    fit = sf.coxph("Surv(time, status) ~ age + cluster(wards)", lung)
    wards = wards % 2
    assert_close((fit.residuals("dfbeta", collapse=True) ** 2).sum(), fit.vcov)
    assert len(fit.residuals(collapse="wards")) == len(np.unique(wards))


def test_update_keeps_the_arguments_and_drops_rows_afresh(lung):
    first = sf.coxph("Surv(time, status) ~ age + wt.loss", lung, "breslow", subset="age > 45")
    want = sf.coxph("Surv(time, status) ~ age + sex", lung, "breslow", subset="age > 45")
    assert str(first.update(". ~ . - wt.loss + sex")) == str(want)
    assert first.update(ties="efron", subset=None).loglik == sf.coxph(first.formula, lung).loglik
    assert "subset" not in str(first.update(subset=None))


def test_fits_and_results_work_in_a_fresh_process(lung, tmp_path):
    spots, power = [55, 65], 0.5  # noqa: F841
    formula = "Surv(time, status) ~ ns(age, knots = spots) + tt(sex)"
    fit = sf.coxph(formula, lung, tt=lambda x, t: x * t**power)
    results = fit, sf.survfit(fit, lung[:2]), sf.cox_zph(fit), sf.anova(fit), fit.summary()
    results += (sf.survfit(sf.pem(formula, lung, [0, 300, 900], tt=lambda x, t: x * t), lung[:1]),)
    path = tmp_path / "fit.pickle"
    path.write_bytes(pickle.dumps((results, lung[:2])))
    script = (
        "import pickle, sys; results, new = pickle.load(open(sys.argv[1], 'rb')); fit = results[0]\n"
        "print(*results, fit.survival(new, [300]).round(8), fit.update('. ~ . + wt.loss').coef.round(6))"
    )
    done = subprocess.run([sys.executable, "-c", script, path], check=True, capture_output=True, text=True)
    here = *results, fit.survival(lung[:2], [300]).round(8), fit.update(". ~ . + wt.loss").coef.round(6)
    assert done.stdout == " ".join(map(str, here)) + "\n"


def test_aliased_and_infinite_coefficients_are_named(lung):
    data = lung.assign(one=1.0, lasting=(lung["status"] == 1) & (lung["time"] > 800))
    with pytest.warns(sf.SurvFormulaWarning, match="Aliased.*one"):
        aliased = sf.coxph("Surv(time, status) ~ one + age", data)
    assert aliased.coef.isna().tolist() == [True, False]
    assert sf.anova(aliased)["df"].tolist()[1:] == [0, 1]
    with pytest.warns(sf.SurvFormulaWarning, match="infinite: lastingTRUE"):
        infinite = sf.coxph("Surv(time, status) ~ lasting + age", data)
    assert "May be infinite" in str(infinite.summary())
    assert infinite.plot_forest().get_xlim()[1] < 2


def test_incomplete_rows_have_no_curve_and_are_counted(fit, lung):
    curves = sf.survfit(fit, lung[:3].assign(age=[60, np.nan, 70]))
    assert list(curves.table.index) == ["0", "2"]
    assert "1 observation deleted" in str(curves)


def test_options_of_predictions_and_curves(fit, lung):
    assert_close(fit.predict(type="terms", terms="place"), fit.predict(type="terms")["place"])
    new = lung[:6]
    assert_close(fit.predict(new, collapse="inst"), fit.predict(new).groupby(new["inst"]).sum())
    bare = sf.survfit(fit, new[:1], se_fit=False, stype=2, ctype=2)
    assert np.isnan([bare.std_err, bare.lower]).all()
    assert_close(sf.basehaz(fit, newdata=new[:1])["hazard"], -np.log(bare.surv))


def test_drop1_of_a_robust_fit_says_what_it_assumes(fit):
    assert "assume independent rows" in str(sf.drop1(fit.update(robust=True)))


REFUSALS = {
    "three codes": (lambda f, d: sf.coxph("Surv(time, ph.ecog) ~ age", d), "ph.ecog"),
    "no events": (lambda f, d: sf.coxph("Surv(time, age < 0) ~ sex", d), "no events"),
    "backwards": (lambda f, d: sf.coxph("Surv(time + 1, time, status) ~ sex", d), "time"),
    "misspelt": (lambda f, d: f.update(". ~ . + wt.los"), "wt.loss"),
    "infinite": (lambda f, d: f.update(". ~ log(ph.ecog)"), "ph.ecog.*infinite"),
    "commas": (lambda f, d: f.update(data=d.assign(age=d["age"].astype(str) + ",5")), "age"),
    "exact weights": (lambda f, d: f.update(ties="exact", weights="sex"), "weights"),
    "unknown argument": (lambda f, d: f.update(tie="exact"), "tie"),
    "new level": (lambda f, d: f.predict(d.assign(place="hamlet")), "place.*hamlet"),
    "lost column": (lambda f, d: f.predict(d.drop(columns="age")), "age"),
    "terms": (lambda f, d: f.predict(terms="age"), "terms="),
    "summed errors": (lambda f, d: f.predict(collapse="inst", se_fit=True), "correlated"),
    "short collapse": (lambda f, d: f.residuals(collapse=[1, 2]), "collapse= has 2"),
    "no ids": (lambda f, d: f.residuals(collapse=True), "id= or cluster="),
    "not a fit": (lambda f, d: sf.cox_zph(d), "needs a fit"),
    "transform": (lambda f, d: sf.cox_zph(f, "sqrt"), "transform="),
    "short transform": (lambda f, d: sf.cox_zph(f, np.mean), "one number for each"),
    "log of 0": (lambda f, d: sf.cox_zph(f.update("Surv(time - 5, status) ~ ."), "log"), "event time 0"),
    "nothing to test": (lambda f, d: sf.cox_zph(f.update(". ~ 1")), "coefficient"),
    "zph of gcm": (lambda f, d: sf.cox_zph(sf.gcm(f.formula, d, "1")), "unspecified baseline"),
    "other rows": (lambda f, d: sf.anova(f, f.update(". ~ . + wt.loss")), "different rows"),
    "other outcome": (lambda f, d: sf.anova(f, f.update(weights="sex")), "weights"),
    "other ties": (lambda f, d: sf.anova(f, f.update(ties="breslow")), "likelihoods.*ties"),
    "other fitter": (lambda f, d: sf.anova(f, sf.pem(f.formula, d)), "coxph and pem"),
    "other strata": (lambda f, d: sf.anova(f, f.update(". ~ . - strata(sex)")), "strata"),
    "robust": (lambda f, d: sf.anova(f.update(robust=True)), "robust"),
    "scope": (lambda f, d: sf.drop1(f, "~ agee"), "Did you mean age"),
    "curve weights": (lambda f, d: sf.survfit(f, d, weights="sex"), "weights="),
    "curve stype": (lambda f, d: sf.survfit(f, stype=3), "stype"),
    "curve ctype": (lambda f, d: sf.survfit(f, ctype=3), "ctype"),
    "twice": (lambda f, d: sf.survfit(f, d, newdata=d), "twice"),
    "newdata of a formula": (lambda f, d: sf.survfit(f.formula, newdata=d), "newdata="),
    "path": (lambda f, d: sf.survfit(f, d[:2], id="inst"), "start-stop"),
    "late start": (lambda f, d: sf.survfit(f, start_time=1000), "sex=2 covers none"),
    "no complete row": (lambda f, d: sf.survfit(f, d.assign(age=np.nan)), "no row"),
    "too many curves": (
        lambda f, d: sf.survfit(f, d.sample(400_000, replace=True, random_state=0)),
        "survival",
    ),
    "no mean row": (lambda f, d: sf.survfit(f.update(". ~ tt(age)", tt=lambda x, t: x * t)), "newdata"),
    "rows as centered": (lambda f, d: sf.basehaz(f, d), "newdata="),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_what_cannot_be_done_says_why(fit, lung, name):
    call, words = REFUSALS[name]
    with pytest.raises(sf.SurvFormulaError, match=f"(?s){words}"):
        call(fit, lung)


def test_anova_accepts_the_same_rows_in_another_order(fit, lung):
    smaller = fit.update(". ~ . - age", data=lung[::-1])
    assert_close(sf.anova(fit, smaller).iloc[1, 1:], sf.drop1(fit).loc["age", ["chisq", "df", "p"]])
