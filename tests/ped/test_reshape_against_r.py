import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values

import survformula as sf

SPLIT, MERGE, FINE_GRAY = (r_values("reshape")[part] for part in ("split", "merge", "fine_gray"))
EVERY_KIND = {
    "value": "tdc(day, z)",
    "seen": "tdc(day)",
    "count": "cumtdc(day)",
    "total": "cumtdc(day, z, 10)",
    "mark": "event(day, z)",
    "visit": "event(day)",
    "number": "cumevent(day)",
    "running": "cumevent(day, z)",
}


def assert_frame(frame, want):
    assert list(frame.columns) == list(want)
    for name in want:
        assert_close(frame[name], want[name], rtol=1e-10)


def assert_digest(frame, want):
    assert (list(frame.columns), len(frame)) == (want["names"], want["rows"])
    for name, sums in want["sums"].items():
        x = frame[name].to_numpy(dtype=float, na_value=np.nan)
        order = np.sqrt(np.arange(1, len(x) + 1))
        assert_close([np.nansum(x), np.nansum(x * order), np.isnan(x).sum()], sums, rtol=1e-10)


def assert_merged(frame, want):
    assert_frame(frame, want["frame"])
    assert pd.DataFrame(frame.attrs["tcount"]).drop(columns="name").to_numpy().tolist() == want["tcount"]


def test_surv_split_names_and_missing_values():
    small = pd.DataFrame(SPLIT["small"])
    assert_frame(sf.surv_split("Surv(time, status) ~ .", small, [5, 8], "period"), SPLIT["dot"])
    options = {"zero": -0.5, "id": "who", "start": "a", "end": "b"}
    named = sf.surv_split("Surv(time, status == 2) ~ log(x)", small, [8, -1, 0, 5], "period", **options)
    assert_frame(named, SPLIT["named"])


def test_surv_split_on_bundled_data():
    veteran, heart = sf.datasets.load("veteran"), sf.datasets.load("heart")
    assert_digest(sf.surv_split("Surv(time, status) ~ .", veteran, [60, 120], "period"), SPLIT["veteran"])
    assert_digest(sf.surv_split("Surv(start, stop, event) ~ age + id", heart, [16, 50, 365]), SPLIT["heart"])


@pytest.fixture
def first():
    base, spells = pd.DataFrame(MERGE["base"]), pd.DataFrame(MERGE["spells"])
    return sf.tmerge(base, spells, id="id", tstart="from", tstop="to")


@pytest.mark.parametrize(("name", "options"), [("plain", None), ("delayed", {"delay": 2})])
def test_tmerge_with_ties_gaps_and_strangers(first, name, options):
    visits = pd.DataFrame(MERGE["visits"])
    assert_merged(sf.tmerge(first, visits, id="id", options=options, **EVERY_KIND), MERGE[name])


def test_tmerge_keeping_missing_values(first):
    operations = {"value": "tdc(day, z)", "total": "cumtdc(day, z)", "mark": "event(day, z)"}
    options = {"na.rm": False, "tdcstart": -9}
    merged = sf.tmerge(first, pd.DataFrame(MERGE["visits"]), id="id", options=options, **operations)
    assert_merged(merged, MERGE["keep_missing"])


def test_tmerge_updates_earlier_columns(first):
    merged = sf.tmerge(first, pd.DataFrame(MERGE["visits"]), id="id", **EVERY_KIND)
    again = {name: EVERY_KIND[name] for name in ("value", "seen", "count", "mark")}
    assert_merged(sf.tmerge(merged, pd.DataFrame(MERGE["later"]), id="id", **again), MERGE["updated"])


def test_tmerge_of_laboratory_values():
    subjects = sf.datasets.load("pbc").head(312)[["id", "time", "status", "age"]]
    rows = sf.tmerge(subjects, subjects, id="id", death="event(time, status)")
    labs = {name: f"tdc(day, {name})" for name in ("bili", "chol", "ascites")}
    assert_digest(sf.tmerge(rows, sf.datasets.load("pbcseq"), id="id", **labs), MERGE["pbc"])


def test_tmerge_of_recurrent_infections():
    cgd = sf.datasets.load("cgd")
    ends = cgd.groupby("id", as_index=False).agg(futime=("tstop", "max"))
    rows = sf.tmerge(ends, ends, id="id", tstop="futime")
    rows = sf.tmerge(rows, cgd[cgd["status"] == 1], id="id", infect="event(tstop)")
    assert_digest(sf.tmerge(rows, rows, id="id", enum="cumtdc(tstart)"), MERGE["cgd"])


def test_tmerge_rebuilds_the_heart_transplant_rows():
    heart = sf.datasets.load("heart")
    ends = heart.groupby("id", as_index=False).agg(futime=("stop", "max"), dead=("event", "max"))
    ends["waited"] = ends["id"].map(heart[heart["start"] > 0].set_index("id")["start"])
    rows = sf.tmerge(ends, ends, id="id", death="event(futime, dead)", transplant="tdc(waited)")
    want = heart[["start", "stop", "event", "transplant"]].astype(float)
    assert_close(rows[["tstart", "tstop", "death", "transplant"]], want)


@pytest.fixture
def risks():
    frame = pd.DataFrame(FINE_GRAY["risks"])
    return frame.assign(cause=pd.Categorical(frame["cause"], ["none", "a", "b"]))


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("plain", "Surv(exit, cause) ~ id", {"count": "count"}),
        ("weighted", "Surv(exit, cause) ~ id", {"weights": "w", "etype": "b", "prefix": "b_"}),
        ("strata", "Surv(exit, cause) ~ id + strata(group)", {}),
        ("late", "Surv(entry, exit, cause) ~ id", {"id": "id"}),
    ],
)
def test_finegray(risks, name, formula, options):
    want = {column: values for column, values in FINE_GRAY[name].items() if column != "(weights)"}
    assert_frame(sf.finegray(formula, risks, **options), want)


def test_finegray_with_several_rows_a_subject(risks):
    pieces = sf.surv_split("Surv(entry, exit, cause) ~ id", risks, [3, 6.5])
    assert_frame(sf.finegray("Surv(entry, exit, cause) ~ id", pieces, id="id"), FINE_GRAY["pieces"])


def test_finegray_on_mgus2():
    data = sf.datasets.load("mgus2")
    data["etime"] = np.where(data["pstat"] == 1, data["ptime"], data["futime"])
    codes = np.where(data["pstat"] == 1, 1, 2 * data["death"])
    data["event"] = pd.Categorical.from_codes(codes, ["censor", "pcm", "death"])
    assert_digest(sf.finegray("Surv(etime, event) ~ age + hgb + strata(sex)", data), FINE_GRAY["mgus2"])
