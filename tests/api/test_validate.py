import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import survformula as sf

VETERAN = sf.datasets.load("veteran")
FORMULA = "Surv(time, status) ~ ns(karno, df=3) + trt"


def drawn(count, replicate=0, seed=1):
    stream = np.random.SeedSequence(seed).spawn(replicate + 1)[replicate]
    return np.sort(np.random.default_rng(stream).integers(count, size=count))


def scores(fit, data=None, fitter=sf.coxph):
    """C, R2, AUC and Brier; on other data R2 is that of the regression on the linear predictor."""
    judge = fit if data is None else fitter("Surv(time, status) ~ lp", data.assign(lp=fit.predict(data)))
    at_100 = [score(fit, 100, data).item() for score in (sf.auc, sf.brier)]
    return [sf.concordance(fit, data).concordance, judge.summary().nagelkerke, *at_100]


@pytest.mark.parametrize("fitter", [sf.coxph, sf.pem, sf.gcm])
def test_a_replicate_is_the_whole_analysis_of_a_resample(fitter):
    fit = fitter(FORMULA, VETERAN)
    found, again = sf.validate(fit, 4, 100, seed=1), fitter(FORMULA, VETERAN.iloc[drawn(137, 2)])
    assert_close(found.replicates.loc[2], [*scores(again), *scores(again, VETERAN, fitter)])
    optimism = found.replicates["training"] - found.replicates["test"]
    assert_close(found.table["apparent"], scores(fit))
    assert_close(found.table["corrected"], scores(fit) - optimism.mean())
    assert_close(found.table["lower"], scores(fit) - optimism.quantile(0.975))


def test_new_rows_are_resampled_under_a_fixed_fit():
    fit, new = sf.coxph(FORMULA, VETERAN.iloc[::2]), VETERAN.iloc[1::2]
    found = sf.validate(fit, 4, 100, pd.concat([new.head(1).assign(trt=np.nan), new]), seed=1, level=0.5)
    assert_close(found.table["estimate"], scores(fit, new))
    assert_close(found.replicates.loc[0], scores(fit, new.iloc[drawn(68)]))
    assert_close(found.table["upper"], found.replicates.quantile(0.75))


def test_start_stop_rows_are_drawn_by_subject():
    split = sf.surv_split("Surv(time, status) ~ .", VETERAN.assign(who=range(137)), cut=[30, 90])
    formula = "Surv(tstart, time, status) ~ karno + trt"
    want = sf.validate(sf.coxph("Surv(time, status) ~ karno + trt", VETERAN), 3, 100, seed=1)
    rows = ["C", "AUC(100)", "Brier(100)"]  # R2 counts rows
    for at_fit, here in [("who", None), (None, "who"), (None, split["who"].to_numpy())]:
        found = sf.validate(sf.coxph(formula, split, id=at_fit), 3, 100, seed=1, id=here)
        assert_close(found.table.loc[rows], want.table.loc[rows])
    with pytest.raises(sf.ArgumentError, match="Give id="):
        sf.validate(sf.coxph(formula, split), 3)


@pytest.mark.parametrize("label", [int, str])
def test_a_subject_drawn_twice_has_its_records_twice(label):
    rng, ids = np.random.default_rng(0), np.array([label(i) for i in range(137)])
    subjects = VETERAN.assign(id=ids)
    records = pd.DataFrame({"id": np.tile(ids, 2), "tz": np.repeat([0, 40], 137), "z": rng.normal(size=274)})
    formula = "Surv(time, status) ~ karno + concurrent(z, tz_var='tz')"
    found = sf.validate(sf.coxph(formula, [subjects, records], id="id", subset="age > 45"), 2, seed=1)
    used = subjects[subjects["age"] > 45]
    resample = used.iloc[drawn(len(used))].assign(copy=range(len(used)))
    again = sf.coxph(formula, [resample, records.merge(resample[["id", "copy"]])], id="copy")
    assert_close(
        found.replicates.loc[0, "training"], [again.summary().concordance[0], again.summary().nagelkerke]
    )
    original = [
        used.assign(copy=used["id"]),
        records[records["id"].isin(used["id"])].assign(copy=lambda d: d["id"]),
    ]
    assert_close(found.replicates.loc[0, ("test", "C")], sf.concordance(again, original).concordance)


def test_a_cluster_drawn_twice_is_two_strata():
    rats, formula = sf.datasets.load("rats"), "Surv(time, status) ~ rx + strata(litter)"
    found = sf.validate(sf.coxph(formula, rats, cluster="litter"), 2, seed=1)
    resample = pd.concat(rats[rats["litter"] == k + 1].assign(litter=i) for i, k in enumerate(drawn(100)))
    assert_close(
        found.replicates.loc[0, ("training", "R2")], sf.coxph(formula, resample).summary().nagelkerke
    )


def test_matched_sets_are_drawn_whole():
    rats, formula = sf.datasets.load("rats"), "status ~ rx + strata(litter)"
    found = sf.validate(sf.clogit(formula, rats), 2, seed=1)
    resample = pd.concat(rats[rats["litter"] == k + 1].assign(litter=i) for i, k in enumerate(drawn(100)))
    assert_close(
        found.replicates.loc[0, ("training", "R2")], sf.clogit(formula, resample).summary().nagelkerke
    )


def test_the_callers_arrays_are_resampled_with_the_rows():
    score, weights = VETERAN["karno"].to_numpy(), 1 + VETERAN["age"].to_numpy() % 2
    outside = sf.coxph("Surv(time, status) ~ score", VETERAN, weights=weights)
    inside = sf.coxph("Surv(time, status) ~ x", VETERAN.assign(x=score, w=weights), weights="w")
    assert_close(sf.validate(outside, 3, 100, seed=1).table, sf.validate(inside, 3, 100, seed=1).table)


def test_a_selection_is_repeated():
    lung, formula = sf.datasets.load("lung"), "Surv(time, status) ~ age + sex"
    found = sf.validate(sf.select_effects(formula, lung, likelihood="partial", alpha=0.3), 2, seed=1)
    again = sf.select_effects(formula, lung.iloc[drawn(228)], likelihood="partial", alpha=0.3).fit
    assert_close(found.replicates.loc[0, ("test", "C")], sf.concordance(again, lung).concordance)
    assert "the selection repeated" in str(found)


def test_noise_is_corrected_to_chance():
    noise = np.random.default_rng(3).normal(size=(137, 15))  # noqa: F841 - the formula reads it
    table = sf.validate(sf.coxph("Surv(time, status) ~ noise", VETERAN), 30, seed=1).table
    assert table.loc["C", "apparent"] > 0.58
    assert table.loc["C", "corrected"] == pytest.approx(0.5, abs=0.05)


def test_failed_replicates_are_reported(capsys):
    data = VETERAN.assign(site=["rare", *["a", "b"] * 68])
    with pytest.warns(sf.SurvFormulaWarning, match="of the 10 replicates failed"):
        found = sf.validate(sf.coxph("Surv(time, status) ~ site", data), 10, seed=1)
    assert list(found.failures.index) == [i for i in range(10) if 0 not in drawn(137, i)]
    assert len(found.replicates) + len(found.failures) == 10
    assert "rare" in str(found)
    assert capsys.readouterr().err == ""  # too short a run for a progress bar


@pytest.mark.parametrize("bad", [{"B": 1}, {"seed": -1}, {"n_jobs": 0}, {"level": 95}, {"weights": "age"}])
def test_bad_settings_are_named(bad):
    with pytest.raises(sf.ArgumentError, match=f"{next(iter(bad))}="):
        sf.validate(sf.coxph(FORMULA, VETERAN), **bad)


def test_processes_give_the_same_result():
    fit = sf.coxph("Surv(time, status) ~ karno + tt(karno)", VETERAN, tt=lambda x, t: x * np.log(t))
    one, two = (sf.validate(fit, 6, 100, seed=1, n_jobs=n, progress=False).replicates for n in (1, 2))
    assert_close(two, one, rtol=1e-12)


def test_it_runs_unchanged_on_a_dask_cluster():
    from dask.distributed import Client

    fit = sf.coxph(FORMULA, VETERAN)
    # Without a host, Dask looks for its own address by the route to a public one.
    pages = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    cluster = Client(processes=False, protocol="tcp", host="127.0.0.1", **pages)
    with cluster, joblib.parallel_config(backend="dask"):
        found = sf.validate(fit, 6, 100, seed=1, n_jobs=-1)
    assert_close(found.replicates, sf.validate(fit, 6, 100, seed=1).replicates, rtol=1e-12)
