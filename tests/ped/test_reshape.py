import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_close

import survformula as sf

BASE = pd.DataFrame({"id": ["b", "a"], "time": [10, 6], "status": [1, 0]}, index=[3, 3])
VISITS = pd.DataFrame({"id": ["b", "a", "b"], "day": [4, 0, 7], "z": [1, 2, 3]})
RISKS = pd.DataFrame(
    {
        "id": range(6),
        "time": [1, 2, 3, 4, 5, 6],
        "cause": pd.Categorical(["b", "none", "a", "none", "a", "b"], ["none", "a", "b"]),
    }
)


@pytest.fixture
def rows():
    return sf.tmerge(BASE, BASE, id="id", death="event(time, status)")


def test_surv_split_copies_a_row_without_a_time_and_takes_a_subset():
    data = pd.DataFrame({"time": [0.3, None, 1, 2], "status": [1, 1, 1, 1], "x": [1, 2, 3, 4]})
    split = sf.surv_split("Surv(time, status) ~ x", data, [0.1 + 0.2], "part", subset="x < 4", added="new")
    assert list(split.columns) == ["x", "tstart", "time", "status", "part", "new"]
    want = [[1, 0, 0.3, 1, 1, 0], [2, 0, np.nan, 1, np.nan, 0], [3, 0, 0.3, 0, 1, 1], [3, 0.3, 1, 1, 2, 0]]
    assert_close(split, want)


def test_surv_split_censors_a_factor_at_its_first_level():
    split = sf.surv_split("Surv(time, cause) ~ 1", RISKS.tail(1), [3])
    assert split["cause"].tolist() == ["none", "b"]
    assert split["cause"].dtype == RISKS["cause"].dtype


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"episode": "id"}, "two columns called id"),
        ({"zero": 6}, "6 or less"),
        ({"start": "time"}, "called time"),
    ],
)
def test_surv_split_refusals(options, message):
    with pytest.raises(sf.DataError, match=message):
        sf.surv_split("Surv(time, status) ~ .", BASE, [5], **options)


def test_an_event_stays_on_the_last_piece_after_filtering_and_storing(rows, tmp_path):
    rows.query("id == 'b'").to_parquet(tmp_path / "rows.parquet")
    merged = sf.tmerge(
        pd.read_parquet(tmp_path / "rows.parquet"), pl.from_pandas(VISITS), "id", z="tdc(day, z)"
    )
    assert_close(merged[["tstart", "tstop", "death", "z"]], [[0, 4, 0, np.nan], [4, 7, 0, 1], [7, 10, 1, 3]])


@pytest.mark.parametrize(
    ("values", "events", "carried"),
    [
        (pd.Categorical(["y", "x", "x"], ["no", "x", "y"]), ["y", "x", "no", "no"], ["?", "y", "x", "x"]),
        (["y", "x", "x"], ["y", "x", "", ""], ["?", "y", "x", "x"]),
        ([True, True, False], [True, False, False, False], ["?", True, False, True]),
        (pd.array([1, 2, None], "Int64"), [1, 0, 0], ["?", 1, 2]),
    ],
)
def test_tmerge_keeps_the_kind_of_the_values(rows, values, events, carried):
    merged = sf.tmerge(rows, VISITS.assign(z=values), id="id", e="event(day, z)", c="tdc(day, z)")
    assert merged["e"].tolist() == events
    assert [value if pd.notna(value) else "?" for value in merged["c"]] == carried


def test_tmerge_initial_values_and_lists_of_operations(rows):
    visits = VISITS.assign(arm=pd.Categorical(["x", "y", "y"]))
    merged = sf.tmerge(
        rows,
        visits,
        id="id",
        arm='tdc(day, arm, "none")',
        n="cumtdc(day, init = 5)",
        e=["event(day)", "event(day + 1, 2)"],
    ).query("id == 'b'")
    assert merged["tstop"].tolist() == [4, 5, 7, 8, 10]
    assert merged["arm"].tolist() == ["none", "x", "x", "y", "y"]
    assert merged["n"].tolist() == [5, 6, 6, 7, 7]
    assert merged["e"].tolist() == [1, 2, 1, 2, 0]


def test_tmerge_without_any_usable_update(rows):
    kinds = {kind: f"{kind}(day, z)" for kind in ("tdc", "cumtdc", "event", "cumevent")}
    merged = sf.tmerge(rows, VISITS.assign(id="stranger"), id="id", **kinds)
    assert_close(merged[list(kinds)], [[np.nan, np.nan, 0, 0]] * 2)


def test_tmerge_names_and_starts():
    options = {"idname": "who", "tstartname": "a", "tstopname": "b"}
    merged = sf.tmerge(BASE[["id"]], BASE, id="id", tstart=2, tstop="time + 1", options=options)
    assert merged.to_dict("list") == {"id": ["b", "a"], "who": ["b", "a"], "a": [2, 2], "b": [11, 7]}
    assert sf.tmerge(BASE.assign(tstart=[1, 3]), BASE, id="id", tstop="time")["tstart"].tolist() == [1, 3]


def test_tmerge_refusals(rows):
    forgetful = rows.copy()
    forgetful.attrs = {}
    cases = {
        "sets the time at risk": lambda: sf.tmerge(BASE, VISITS, "id", z="tdc(day, z)"),
        "data2 lacks id a": lambda: sf.tmerge(BASE, BASE.head(1), "id", tstop="time"),
        "overlap for id b": lambda: sf.tmerge(BASE, VISITS, "id", tstop="day + 1"),
        "does not end after it starts, for id a": lambda: sf.tmerge(BASE, BASE, "id", tstop="time - 6"),
        "which columns are events": lambda: sf.tmerge(forgetful, VISITS, "id", z="tdc(day, z)"),
        "belong to the first call": lambda: sf.tmerge(rows, BASE, "id", tstop="time"),
        "both an event and": lambda: sf.tmerge(rows, VISITS, "id", death="tdc(day)"),
        "Settings go in options=": lambda: sf.tmerge(rows, VISITS, "id", delay=7),
        "mix numbers with text": lambda: sf.tmerge(rows, VISITS, "id", death="event(day, id)"),
    }
    for message, call in cases.items():
        with pytest.raises(sf.SurvFormulaError, match=message):
            call()
    with pytest.warns(sf.SurvFormulaWarning, match="replaces the column status"):
        sf.tmerge(rows, VISITS, "id", status="tdc(day)")


def test_finegray_by_hand():
    # The censorings at 2 and 4 leave 4/5 and then 4/5 * 2/3 of the subjects under observation.
    first = sf.finegray("Surv(time, cause) ~ id", RISKS).query("id == 0")
    assert_close(first.iloc[:, 1:], [[0, 2, 0, 1], [2, 4, 0, 4 / 5], [4, 6, 0, 8 / 15]])


def test_finegray_strata_keep_every_subject_and_their_own_weights():
    data = RISKS.assign(g=[2, 1, 2, 2, 2, 1], w=np.arange(1.0, 7))
    whole = sf.finegray("Surv(time, cause) ~ id + strata(g)", data, weights="w")
    assert whole["id"].tolist() == [1, 5, 0, 0, 2, 3, 4]
    assert_close(whole["fgwt"], [2, 6, 1, 0.5, 3, 4, 5])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(time, id > 2) ~ 1", {}, "needs competing events"),
        ("Surv(time, cause) ~ 1", {"etype": "c"}, 'Use one of "a", "b"'),
        ("Surv(time, cause) ~ 1", {"subset": "id < 2"}, "no events of type a"),
        ("Surv(time, cause) ~ cluster(id)", {}, "give it to coxph"),
        ("Surv(time - 1, time, cause) ~ 1", {}, "needs id="),
        ("Surv(time - 1, time, cause) ~ 1", {"id": "id %% 2"}, "gap between rows"),
        ("Surv(time - 1, time, cause) ~ 1", {"id": "id"}, "Nobody is at risk"),
    ],
)
def test_finegray_refusals(formula, options, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        sf.finegray(formula, RISKS, **options)


def test_finegray_refuses_a_frame_too_large():
    data = pd.DataFrame({"time": np.arange(1.0, 120_001), "cause": np.arange(120_000) % 3})
    with pytest.raises(sf.DataError, match=r"rows and take about .* Round the times"):
        sf.finegray("Surv(time, factor(cause)) ~ 1", data)
