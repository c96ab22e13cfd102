import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values

import survformula as sf

R = r_values("transitions")
TIMES = [12, 60, 200]


@pytest.fixture(scope="module")
def mgus():
    d = sf.datasets.load("mgus2")
    d["etime"] = np.where(d["pstat"] == 1, d["ptime"] - 0.5 * (d["ptime"] == d["futime"]), d["futime"])
    codes = np.where(d["pstat"] == 1, 1, 2 * d["death"])
    return d.assign(
        event=pd.Categorical.from_codes(codes, ["censor", "pcm", "death"]), w=0.5 + d["id"] % 3 / 2
    )


@pytest.fixture(scope="module")
def paths(mgus):
    ill = mgus[mgus["pstat"] == 1]
    event = pd.Categorical.from_codes(2 * ill["death"], dtype=mgus["event"].dtype)
    ill = ill.assign(tstart=ill["etime"], tstop=ill["futime"], event=event)
    return pd.concat([mgus.assign(tstart=0.0, tstop=mgus["etime"]), ill], ignore_index=True)


@pytest.fixture(scope="module")
def fit(mgus):
    return sf.coxph("Surv(etime, event) ~ age + sex + mspike", mgus, id="id")


def assert_as_r(fit, want):
    summary = fit.summary()
    assert list(fit.coef.index) == want["names"]
    assert_close(fit.coef, want["coef"])
    assert_close(fit.vcov, want["vcov"])
    assert_close([fit.loglik_null, fit.loglik], want["loglik"])
    tests = summary.logtest, summary.waldtest, summary.sctest, summary.robscore
    assert_close([test.statistic for test in tests], want["tests"])
    assert_close(summary.concordance, want["concordance"])


def curves(fit, newdata):
    """(times, rows, states), as R holds them."""
    values = sf.survfit(fit, newdata).summary(TIMES)["pstate"].to_numpy().reshape(-1, 3, len(TIMES))
    assert_close(np.stack(list(fit.pstate(newdata, TIMES).values()), axis=1), values)
    return values.transpose(2, 0, 1)


def test_weights_and_strata(mgus):
    fit = sf.coxph("Surv(etime, event) ~ age + strata(sex)", mgus, id="id", weights="w")
    assert_as_r(fit, R["weighted_strata"])
    want = np.array(R["weighted_strata"]["pstate"])
    assert_close(curves(fit, pd.DataFrame({"age": [60, 80], "sex": "F"})), want[:3])
    assert_close(curves(fit, pd.DataFrame({"age": [60, 80], "sex": "M"})), want[3:])


def test_efron_ties(mgus):
    fit = sf.coxph("Surv(etime, event) ~ age", mgus, "efron", id="id")
    assert_as_r(fit, R["efron"])
    # R's curves for this fit disagree with its own fits of one cause at a time, which are the standard.
    assert_close(fit.survival(pd.DataFrame({"age": [60]}), TIMES), np.prod(R["efron_by_cause"], axis=0))


def test_rows_after_an_event_are_fitted_by_transition(paths):
    fit = sf.coxph("Surv(tstart, tstop, event) ~ age", paths.sample(frac=1, random_state=1), id="id")
    assert_as_r(fit, R["illness_death"])
    assert_close(curves(fit, pd.DataFrame({"age": [60, 80]})), R["illness_death"]["pstate"])
    assert fit.transitions["2:3"] == ("pcm", "death")
    assert fit.cause("2:3").n == fit.predict()["2:3"].count() == 115
    with pytest.raises(sf.ArgumentError, match='"1:3", "2:3"'):
        fit.cause("death")


def test_a_row_that_lacks_a_covariate_still_moves_its_subject(paths):
    lacking = paths.assign(age=paths["age"].mask((paths["event"] == "pcm") & (paths["id"] < 700)))
    fit = sf.coxph("Surv(tstart, tstop, event) ~ age", lacking, id="id")
    assert_close(fit.coef["age_2:3"], R["illness_death"]["coef"][2])


def test_printouts_residuals_and_predictions_are_rs(fit):
    assert str(fit).split("\n") == R["printed"]["fit"]
    assert str(fit.summary()).split("\n") == R["printed"]["summary"]
    assert_close(fit.residuals().head(6), R["martingale"], 1e-5)
    assert_close(fit.residuals("dfbeta").head(6), R["dfbeta"], 1e-5)
    assert_close(fit.predict().head(6), R["lp"], 1e-5)
    tables = [sf.cox_zph(fit.cause(name), "identity", global_=False).table for name in ("pcm", "death")]
    assert_close(pd.concat(tables), R["zph"][:-1], 1e-5)


@pytest.mark.parametrize("terms", ["tv(age) + sex", "s(age, k=5)", "pspline(age) + ns(hgb)"])
def test_each_cause_is_the_fit_that_censors_the_others(mgus, terms):
    fit = sf.coxph(f"Surv(etime, event) ~ {terms}", mgus, id="id")
    for cause, label in (("pcm", "1:2"), ("death", "1:3")):
        alone = sf.coxph(f"Surv(etime, event == '{cause}') ~ {terms}", mgus, "breslow", cluster="id")
        names = alone.coef.index + f"_{label}"
        assert_close(fit.coef[names], alone.coef)
        assert_close(fit.vcov.loc[names, names], alone.vcov)
        assert_close(fit.effect("age", at=[70], cause=cause), alone.effect("age", at=[70]))
    assert_close(sum(fit.pstate(mgus.head(2), TIMES).values()), np.ones((2, 3)))
    assert "1:3" in str(fit) and "_1:3" in str(fit.summary())


def test_exposure_terms_and_compositions_by_cause():
    subjects, exposures = sf.datasets.simulated_cohort(200)
    subjects["cause"] = subjects["d"] * (1 + subjects["id"] % 2)
    terms = "ilr(S, SB, LIPA, MVPA) + concurrent(z, tz_var='tz') + cumulative(latency(tz), z, tz_var='tz')"
    fit = sf.coxph(f"Surv(t, factor(cause)) ~ {terms}", [subjects, exposures], id="id")
    alone = sf.coxph(f"Surv(t, cause == 2) ~ {terms}", [subjects, exposures], "breslow", id="id", robust=True)
    assert_close(sf.composition(fit.cause(2)).contrast, sf.composition(alone).contrast)


def test_a_fit_pickles_and_updates(fit, mgus):
    smaller = pickle.loads(pickle.dumps(fit)).update(". ~ . - mspike", ties="efron")
    assert_close(smaller.vcov, sf.coxph("Surv(etime, event) ~ age + sex", mgus, "efron").vcov)
    assert_close(fit.cause("death").update(". ~ age", ties="efron").coef, R["efron"]["coef"][1])
    own, new = (sf.concordance(fit.cause("pcm"), newdata=data) for data in (None, mgus))
    assert own.concordance == pytest.approx(new.concordance)


def test_without_terms_the_incidences_are_close_to_aalen_johansen(mgus):
    fit = sf.coxph("Surv(etime, event) ~ 1", mgus)
    observed = sf.survfit("Surv(etime, event) ~ 1", mgus).summary(TIMES)["pstate"]
    assert_close(sf.survfit(fit).summary(TIMES)["pstate"], observed, atol=3e-3)
    assert "States" in str(fit) and "n= 1384" in str(fit.summary())


def test_refusals_say_what_to_do(fit, paths):
    with pytest.raises(sf.ArgumentError, match=r'fit.cause\("pcm"\)'):
        sf.concordance(fit)
    with pytest.raises(sf.ArgumentError, match="need id="):
        sf.coxph("Surv(tstart, tstop, event) ~ age", paths)
    with pytest.raises(sf.DataError, match="overlap in time"):
        sf.coxph("Surv(tstop, event) ~ age", paths, id="id")
    with pytest.raises(sf.DataError, match=r"one kind of event"):
        sf.coxph("Surv(futime, death) ~ age", paths).update("Surv(etime, event) ~ .")
    with pytest.warns(sf.SurvFormulaWarning, match=r"transition .*Aliased"):
        fit.update(". ~ . + I(2 * age)")
