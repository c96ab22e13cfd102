import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values

import survformula as sf

TERMS = "trt + celltype + karno + diagtime + age + prior"
FORMULA = f"Surv(time, status) ~ {TERMS}"
OFFSET = f"{FORMULA} + offset(age / 50)"
RATIOS = "logratios(karno, diagtime, age, prior)"


@pytest.fixture(scope="module")
def veteran():
    d = sf.datasets.load("veteran")
    entry, fold = np.where(d.age % 2 == 0, d.time // 3, 0), np.arange(1, len(d) + 1) % 4 + 1
    return d.assign(w=1 + d.age % 4 / 2, entry=entry, fold=fold)


PATHS = {
    "lasso": (FORMULA, {}),
    "breslow": (FORMULA, {"ties": "breslow", "alpha": 0.5}),
    "ridge": (FORMULA, {"alpha": 0}),
    "weights": (FORMULA, {"alpha": 0.5, "weights": "w"}),
    "offset": (OFFSET, {}),
    "strata": (f"{FORMULA} + strata(age > 60)", {}),
    "start_stop": (f"Surv(entry, time, status) ~ {TERMS}", {}),
    "factors": (
        FORMULA,
        {"alpha": 0.5, "penalty_factor": {"trt": 0, "karno": 3, "age": np.inf, "prior": 0.5}},
    ),
    "unstandardised": (FORMULA, {"alpha": 0.5, "standardize": False}),
    "short": (FORMULA, {"nlambda": 30, "lambda_min_ratio": 0.1}),
    "pairs": (f"Surv(time, status) ~ {RATIOS}", {"alpha": 0.5}),
}


@pytest.mark.parametrize("name", PATHS)
def test_paths_match_glmnet(veteran, name):
    (formula, options), want, steps = PATHS[name], r_values("coxnet")[name], [2, 11, 24]
    fit = sf.coxnet(formula, veteran, **options)
    assert_close(fit.lambda_[steps], want["lambda"], rtol=1e-5)
    assert_close(fit.coef_at().iloc[:, steps], want["beta"], rtol=1e-3, atol=1e-6)
    assert_close(fit.dev_ratio[steps], want["dev"], rtol=1e-3)
    assert len(fit.lambda_) == want["count"]


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("deviance", OFFSET, {"ties": "breslow", "weights": "w"}),
        ("efron_deviance", FORMULA, {}),
        ("C", OFFSET, {"measure": "C", "weights": "w"}),
    ],
)
def test_cross_validation_matches_glmnet(veteran, name, formula, options):
    fit, want = sf.cv_coxnet(formula, veteran, foldid="fold", **options), r_values("coxnet")[name]
    assert_close(fit.cvm[1:20], want["cvm"], rtol=1e-4)
    assert_close(fit.cvsd[1:20], want["cvsd"], rtol=1e-3)
    assert_close([fit.lambda_min, fit.lambda_1se], want["chosen"])
    assert_close(fit.coef_at(), fit.coef_at(fit.lambda_1se))


def test_predictions_match_r_and_survive_pickling(veteran):
    fit = pickle.loads(pickle.dumps(sf.coxnet(FORMULA, veteran, lambda_=[0.05, 0.2], ties="breslow")))
    want, new = r_values("coxnet")["held"], veteran.head(3)
    assert_close(fit.predict(new, lambda_=0.05), want["lp"], rtol=1e-3)
    assert_close(fit.coef_at(0.1, exact=False), want["between"], rtol=2e-3)
    assert_close(fit.survival(new, [30, 100], lambda_=0.05), want["survival"], rtol=1e-3)
    assert_close(
        fit.coef_at(0.1), sf.coxnet(FORMULA, veteran, lambda_=0.1, ties="breslow").coef_at(), rtol=1e-4
    )
    assert fit.predict(new.assign(age=[1, np.nan, 3]), "risk").isna().sum(axis=1).tolist() == [0, 2, 0]


def test_no_penalty_gives_coxph(veteran):
    formula = "Surv(entry, time, status) ~ ns(karno) + trt * age + strata(celltype) + offset(prior / 20)"
    rows = {"weights": "w * (age > 40)", "subset": "diagtime < 30"}
    fit, cox = sf.coxnet(formula, veteran, lambda_=0, **rows), sf.coxph(formula, veteran, **rows)
    pd.testing.assert_series_equal(fit.coef_at(), cox.coef, rtol=1e-6)
    assert_close(fit.survival(veteran[::20], [20, 90]), cox.survival(veteran[::20], [20, 90]))


@pytest.mark.parametrize("terms", [RATIOS, f"age + {RATIOS} * trt", f"celltype:{RATIOS}"])
def test_log_ratios_equal_their_matrix(veteran, terms):
    X = sf.model_matrix(f"~ {terms}", veteran)
    options = {"alpha": 0.5, "lambda_": [0.1, 0.02]}
    fit = sf.coxnet(f"Surv(time, status) ~ {terms}", veteran, **options)
    formed = sf.coxnet("Surv(time, status) ~ X", veteran, **options)
    assert list(fit.coef_at().index) == list(X.columns)
    assert_close(fit.coef_at(), formed.coef_at(), rtol=1e-4, atol=1e-7)
    assert_close(fit.predict(veteran), X.to_numpy() @ fit.coef_at().to_numpy())


def test_more_columns_than_other_fitters_take():
    X = np.random.default_rng(1).normal(size=(40, 6000))
    data = sf.simulate("2 * x", pd.DataFrame({"x": X[:, 5500]}), max_time=5, seed=1)
    fit = sf.coxnet("Surv(time, status) ~ X", data, nlambda=10, lambda_min_ratio=0.3)
    assert fit.coef_at(fit.lambda_[2]).idxmax() == "X5501"


def test_folds_are_seeded_keep_subjects_together_and_ignore_n_jobs():
    heart, formula = sf.datasets.load("heart"), "Surv(start, stop, event) ~ age + year + surgery + transplant"
    one, two = (sf.cv_coxnet(formula, heart, id="id", nfolds=4, seed=1, n_jobs=jobs) for jobs in (1, 2))
    assert one.cvm.tolist() == two.cvm.tolist()
    assert (one.foldid.groupby(heart.id).nunique() == 1).all()
    assert np.ptp(heart.event.groupby(one.foldid).sum()) <= 1
    with pytest.raises(sf.ArgumentError, match="several folds"):
        sf.cv_coxnet(formula, heart, id="id", foldid=np.arange(len(heart)) % 3)


def test_a_path_that_overflows_ends_early():
    data = pd.DataFrame({"t": np.arange(1.0, 301), "d": 1, "x": -np.arange(300.0)})
    with pytest.warns(sf.SurvFormulaWarning, match="path ends"):
        fit = sf.coxnet("Surv(t, d) ~ x", data, lambda_=[0.1, 0.01, 0])
    assert fit.lambda_.tolist() == [0.1, 0.01]
    assert "ends early" in str(fit)


def test_constant_and_repeated_columns_change_nothing(veteran):
    data = veteran.assign(same=0.1, again=veteran.karno)
    fit, plain = (sf.coxnet(f"{FORMULA}{extra}", data, lambda_=0.02) for extra in (" + same + again", ""))
    assert fit.coef_at()["same"] == 0
    assert_close(fit.predict(), plain.predict(), rtol=1e-5)


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("tv(karno)", {}, "varies over follow-up"),
        ("pspline(age)", {}, "penalty of its own"),
        ("age + frailty(celltype)", {}, "penalty of its own"),
        ("age + cluster(trt)", {}, "no standard errors"),
        ("1", {}, "no column"),
        ("age", {"alpha": 2}, "alpha=2"),
        ("age", {"ties": "exact"}, "ties="),
        ("age", {"lambda_": -1}, "negative"),
        ("age", {"lambda_": 1, "nlambda": 5}, "nlambda"),
        ("age", {"penalty_factor": [1, 2]}, "2 values"),
        ("age", {"penalty_factor": {"agee": 0}}, "Did you mean age"),
        ("age", {"nfolds": 500}, "fewer folds"),
        ("age", {"foldid": [1, 2, 3]}, "3 values"),
        ("age", {"nfolds": 137, "measure": "C"}, "can be scored"),
        ("logratios(age, prior, zeros = 0)", {}, "prior is zero"),
        ("logratios(age, -karno)", {}, "negative"),
        ("logratios(age)", {}, "takes 2 to"),
    ],
)
def test_refusals_give_the_reason(veteran, terms, options, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        sf.cv_coxnet(f"Surv(time, status) ~ {terms}", veteran, **options)


def test_printouts_and_plots_show_the_path(veteran):
    fit = sf.cv_coxnet(FORMULA, veteran, foldid="fold")
    assert ["2", "1", "0.79", "0.408000"] in [line.split() for line in str(fit.path).splitlines()]
    assert "Partial Likelihood Deviance" in fit._repr_html_()
    assert_close(fit.plot().lines[0].get_ydata(), fit.cvm)
    (karno,) = (line for line in fit.path.plot().lines if line.get_label() == "karno")
    assert_close(karno.get_ydata(), fit.path.coef_at().loc["karno"])
