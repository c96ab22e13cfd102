import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_close

import survformula as sf
from survformula.ped.record import ped_cuts, ped_record

SUBJECTS = pd.DataFrame(
    {"id": ["b", "a", "c"], "time": [2, 5, 7.5], "status": [1, 1, 1], "x": [1, None, 3]}, index=[4, 4, 0]
)
DOSES = pd.DataFrame({"id": list("abacbca"), "day": [3, 0, 0, 1, 1, 3, 1], "z": [1.0, 2, 3, 4, 5, 6, 7]})
CUMULATIVE = 'Surv(time, status) ~ x + cumulative(time, latency(day), z, tz_var = "day")'


def test_rows_by_hand():
    ped = sf.as_ped("Surv(time, status) ~ .", SUBJECTS, cut=[6, 2])
    assert list(ped.columns) == ["id", "tstart", "tend", "interval", "offset", "ped_status", "x"]
    assert ped["id"].tolist() == list("baacc")
    assert ped["interval"].tolist() == ["(0,2]", "(0,2]", "(2,6]", "(0,2]", "(2,6]"]
    assert ped["ped_status"].tolist() == [1, 0, 1, 0, 0]
    assert_close(np.exp(ped["offset"]), [2, 2, 3, 2, 4])
    assert_close(ped["x"], [1, np.nan, np.nan, 3, 3])


def test_late_entry_conserves_events_and_person_time():
    heart = sf.datasets.load("heart")
    ped = sf.as_ped("Surv(start, stop, event) ~ age", heart, cut=[10, 100.5, 1000])
    at_risk = (heart["stop"].clip(upper=1000) - heart["start"]).groupby(heart["id"]).sum()
    assert_close(np.exp(ped["offset"]).groupby(ped["id"]).sum(), at_risk)
    assert ped["ped_status"].sum() == heart["event"][heart["stop"] <= 1000].sum()


def test_expressions_keep_their_columns_and_rows_are_numbered():
    k = 2  # noqa: F841
    data = SUBJECTS.drop(columns="id").assign(g=list("uvu"), status=[2, 1, 2])
    ped = sf.as_ped("Surv(time, status) ~ g:ns(x, df = k) + strata(g)", data)
    assert list(ped.columns[-2:]) == ["g", "x"]
    assert ped[["id", "tend", "ped_status"]].to_numpy().tolist() == [
        [1, 2, 1], [2, 2, 0], [2, 7.5, 0], [3, 2, 0], [3, 7.5, 1]
    ]  # fmt: skip


def test_a_row_without_a_time_is_dropped_with_a_warning():
    with pytest.warns(sf.SurvFormulaWarning, match="1 of the rows were left out"):
        ped = sf.as_ped(CUMULATIVE, [SUBJECTS.assign(time=[None, 5, 7.5]), DOSES], cut=[4])
    assert np.stack(ped["z"]).tolist() == [[3, 7, 1], [0, 4, 6]]


def test_causes_are_stacked_in_level_order():
    data = SUBJECTS.assign(status=pd.Categorical(["y", "none", "x"], ["none", "y", "x"]))
    ped = sf.as_ped("Surv(time, status) ~ 1", data)
    assert ped["cause"].tolist() == ["y"] * 5 + ["x"] * 5
    assert ped["ped_status"].tolist() == [1, 0, 0, 0, 0, 0, 0, 0, 0, 1]
    assert ped_record(ped).causes == ("y", "x")


@pytest.mark.parametrize("lag", [0, 30])
def test_concurrent_equals_an_as_of_join(lag):
    subjects = sf.datasets.load("pbc").head(15)[["id", "time", "status", "chol"]].iloc[::-1]
    visits = sf.datasets.load("pbcseq").query("id <= 15").sample(frac=0.9, random_state=1)
    formula = f'Surv(time, status == 2) ~ . + concurrent(chol, sex, tz_var = "day", lag = {lag})'
    ped = sf.as_ped(formula, [subjects, visits], cut=[1000, 2000], id="id").sort_values("tstart")
    visits["from"] = np.where(visits["day"] > 0, visits["day"] + lag, 0.0)
    want = pd.merge_asof(
        ped[["id", "tstart"]], visits.sort_values("from"), left_on="tstart", right_on="from", by="id"
    )
    assert_close(ped["chol"], want["chol"])
    assert ped["sex"].array.equals(want["sex"].array)
    assert set(ped["tend"]) == {1000, 2000} | set(visits["from"][visits["from"].between(1, 2000)])


def test_cumulative_matrices_by_hand():
    ped = sf.as_ped(CUMULATIVE, [SUBJECTS, DOSES], cut=[1, 4, 6]).query("id == 'c'")
    assert list(ped.columns[-4:]) == ["time_mat", "day_latency", "z", "LL"]
    assert np.stack(ped["time_mat"]).tolist() == [[0] * 3, [1] * 3, [4] * 3]
    assert np.stack(ped["day_latency"]).tolist() == [[0, 0, 0], [1, 0, 0], [4, 3, 1]]
    assert np.stack(ped["z"]).tolist() == [[0, 4, 6]] * 3
    assert np.stack(ped["LL"]).tolist() == [[1.5, 0, 0], [1.5, 1, 0], [1.5, 1, 2]]
    with pytest.raises(ValueError, match="read-only"):
        ped["z"].iloc[0][0] = 1


def test_names_of_several_terms():
    formula = """Surv(time, status) ~ cumulative(time, day, z, tz_var = "day") +
        cumulative(time, latency(day), z, tz_var = "day", suffix = "a") + concurrent(z, tz_var = "day")"""
    names = ["z", "time_day_mat", "day", "z_day", "LL_day", "time_a_mat", "day_a", "z_a", "LL_a"]
    assert list(sf.as_ped(formula, [SUBJECTS, DOSES]).columns[6:]) == names


def test_list_columns_and_polars_give_the_same_frame():
    subjects, doses = SUBJECTS.reset_index(drop=True), DOSES[DOSES["id"] != "b"]
    nested = subjects.join(doses.groupby("id").agg(list), on="id")
    want = sf.as_ped(CUMULATIVE, [subjects, doses])
    for data in (nested, [pl.from_pandas(subjects), pl.from_pandas(doses)], pl.from_pandas(nested)):
        pd.testing.assert_frame_equal(sf.as_ped(CUMULATIVE, data), want, check_dtype=False)


def test_sparse_records_warn_until_fill_is_given():
    doses = DOSES.assign(day=np.arange(7) / 10)
    with pytest.warns(sf.SurvFormulaWarning, match="have no record"):
        sf.as_ped(CUMULATIVE, [SUBJECTS, doses])
    ped = sf.as_ped(CUMULATIVE[:-1] + ', fill = "locf")', [SUBJECTS, doses])
    assert ped["z"].iloc[0].tolist() == [0, 2, 2, 2, 5, 5, 5]


def test_the_record_survives_pandas(tmp_path):
    ped = sf.as_ped(CUMULATIVE, [SUBJECTS, DOSES], cut=[1, 4, 6, 20, 30])
    ped.to_parquet(tmp_path / "ped.parquet")
    copies = [pd.read_parquet(tmp_path / "ped.parquet"), pickle.loads(pickle.dumps(ped))]
    for frame in (*copies, pd.concat([ped, ped]), ped[ped["tend"] == 4]):
        assert ped_record(frame).cuts.tolist() == [0, 1, 4, 6, 20, 30]
        assert ped_record(frame).windows[0].weights[1].tolist() == [1.5, 1, 0]


def test_cuts_without_the_record_or_after_rescaling():
    ped = sf.as_ped("Surv(time, status) ~ x", SUBJECTS, cut=[1 / 3, 4, 6])
    assert ped_cuts(ped.assign(tend=ped["tend"] * 3, tstart=ped["tstart"] * 3)).tolist() == [0, 1, 12, 18]
    ped.attrs = {}
    assert ped_cuts(ped).tolist() == ped_cuts(ped[["tstart", "tend"]]).tolist() == [0, 1 / 3, 4, 6]
    assert_close(ped_cuts(ped[ped["tend"] == 6]), [0, 1 / 3, 4, 6])


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("Surv(time, status) ~ y", SUBJECTS, "y is neither a column"),
        ("Surv(time, status) ~ I(x + y)", SUBJECTS, "y is neither a column"),
        ("~ x", SUBJECTS, "no left-hand side"),
        ("Surv(time - 2, status) ~ x", SUBJECTS, "0 or negative"),
        ('Surv(time, time, type = "interval2") ~ x', SUBJECTS, "interval-censored"),
        ("Surv(time, status) ~ .", SUBJECTS.assign(offset=1), "two columns called offset"),
        ("Surv(time, status) ~ x", [SUBJECTS, DOSES], "no term reads them"),
        (CUMULATIVE, SUBJECTS.assign(day=[[1, 2]] * 3, z=[[1]] * 3), "1 z values for 2 times"),
        (CUMULATIVE.replace("latency(day)", "latency(z)"), [SUBJECTS, DOSES], r"latency\(day\)"),
    ],
)
def test_refusals(formula, data, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        sf.as_ped(formula, data)


def test_a_frame_too_large_is_refused_before_it_is_built():
    data = pd.DataFrame({"time": np.arange(1.0, 50_001), "status": 1})
    with pytest.raises(sf.DataError, match=r"1,250,025,000 rows.*cut=.*pem\(\)"):
        sf.as_ped("Surv(time, status) ~ 1", data)


def test_int_info():
    table = sf.int_info([2.5, 1, 1e5])
    assert table.iloc[1].tolist() == [1, 2.5, 1.5, 1.75, "(1,2.5]"]
    assert table["interval"].tolist() == ["(0,1]", "(1,2.5]", "(2.5,1e+05]"]
    pd.testing.assert_frame_equal(
        sf.int_info(sf.as_ped("Surv(time, status) ~ x", SUBJECTS, [1, 2.5, 1e5])), table
    )
    assert sf.int_info([1, 2, 3], min_time=2)["tend"].tolist() == [3]


def test_make_newdata_crosses_and_averages_over_rows():
    data = SUBJECTS.assign(g=pd.Categorical(list("uvv"), ["v", "u"]))
    ped = sf.as_ped(CUMULATIVE + " + g", [data, DOSES], cut=[2, 6])
    new = sf.make_newdata(ped, day_latency=[0, 1], g=["u", "v"])
    assert list(new.columns) == ["id", "tend", "x", "g", "time_mat", "day_latency", "z", "LL"]
    assert new[["day_latency", "g"]].to_numpy().tolist() == [[0, "u"], [1, "u"], [0, "v"], [1, "v"]]
    assert new["g"].dtype == data["g"].dtype
    assert_close(new.loc[0, ["tend", "x", "z", "LL"]], [2, 7 / 3, np.stack(ped["z"]).mean(), 1])
    assert sf.make_newdata(ped, x=5, interval="(2,6]").loc[0, ["id", "g", "tend"]].tolist() == ["a", "v", 6]
    with pytest.raises(sf.ArgumentError, match="no level 'w'"):
        sf.make_newdata(ped, g=["w"])
    with pytest.raises(sf.ArgumentError, match="Did you mean tend"):
        sf.make_newdata(ped, tned=[1])


def test_gg_laglead_shows_the_window():
    ped = sf.as_ped(CUMULATIVE, [SUBJECTS, DOSES], cut=[1, 4, 6])
    for ax in (sf.gg_laglead(ped.head(1)), sf.gg_laglead([1, 4, 6], tz=[0, 1, 3])):
        assert ax.collections[0].get_array().tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
        assert [label.get_text() for label in ax.get_yticklabels()] == ["(0,1]", "(1,4]", "(4,6]"]
    with pytest.raises(sf.ArgumentError, match="no lag-lead window"):
        sf.gg_laglead(SUBJECTS)
    with pytest.raises(sf.ArgumentError, match="two arrays"):
        sf.gg_laglead([1, 2], tz=[0, 1], ll_fun=lambda t, tz: tz <= t <= tz + 1)
