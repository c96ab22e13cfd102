"""The add_* functions against pammtools, the fit's own predictions and sums made by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values
from scipy.linalg import expm

import survformula as sf

CUTS = np.array([0, 30, 100, 200, 365, 730, 1100, 1500, 2000, 3000])
R = r_values("piecewise")
tumor = sf.datasets.load("tumor")
ped = sf.as_ped("Surv(days, status) ~ age + sex + complications", tumor, cut=CUTS)
fit = sf.pamm("ped_status ~ log(tend) + age + complications", ped)
new = sf.make_newdata(ped, tend=CUTS[1:], age=60, complications="yes")


@pytest.mark.parametrize(
    ("stored", "add"),
    [
        ("hazard", sf.add_hazard),
        ("cumulative", sf.add_cumu_hazard),
        ("survival", sf.add_surv_prob),
        ("term", lambda *given: sf.add_term(*given, "tend")),
    ],
)
def test_pammtools_numbers(stored, add):
    got = add(new, fit)
    assert set(got.columns) - set(new.columns) == set(R[stored])
    for name, want in R[stored].items():
        assert_close(got[name], want, rtol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: sf.pem("Surv(days, status) ~ tv(age, df = 2) + strata(sex)", tumor, CUTS),
        lambda: sf.pem("Surv(days, status) ~ age + sex", tumor, CUTS, "s(tend, k = 5)"),
        lambda: sf.pamm("ped_status ~ sex * interval + age", ped),
        lambda: sf.gcm("Surv(days, status) ~ age + strata(sex)", tumor, "ns(tend, df = 2)"),
    ],
)
def test_each_profile_accumulates_alone_in_any_order(make):
    model, times = make(), [0, 12, 20, 365, 400, 2500]
    rows = sf.make_newdata(ped, tend=times, age=[50, 70], sex=["male", "female"])
    want = model.predict(rows.iloc[:: len(times)], "survival", se_fit=True, time=times)
    shuffled = rows.sample(frac=1, random_state=1)
    got = sf.add_surv_prob(pd.concat([shuffled, shuffled.head(3)]), model, ci_type="delta")
    assert got.index[: len(rows)].equals(shuffled.index)
    got = got.iloc[: len(rows)].sort_index()
    assert_close(got["surv_prob"], want.fit.to_numpy().ravel())
    assert_close((got["surv_upper"] - got["surv_lower"]) / 4, want.se_fit.to_numpy().ravel())
    simulated = sf.add_surv_prob(rows, model, ci_type="sim", nsim=4000, alpha=0.0455)
    assert_close(simulated[["surv_lower", "surv_upper"]], got[["surv_lower", "surv_upper"]], atol=0.025)


def test_pem_and_pamm_add_the_same_columns():
    one = sf.pem("Surv(days, status) ~ age + complications", tumor, CUTS)
    other = sf.pamm("ped_status ~ interval + age + complications", ped)
    for add in (
        sf.add_hazard,
        sf.add_cumu_hazard,
        lambda *given: sf.add_hazard(*given, reference={"age": 50}),
        lambda *given: sf.add_hazard(*given, reference={"tend": 100}, type="link"),
        lambda *given: sf.add_term(*given, "age", reference={"age": 50}),
    ):
        assert_close(
            add(new, one).select_dtypes("number"), add(new, other).select_dtypes("number"), atol=1e-7
        )


def test_simulated_limits_are_seeded_and_approach_the_normal_ones():
    got = sf.add_hazard(new, fit, ci_type="sim", nsim=20_000)
    want = sf.add_hazard(new, fit, se_mult=1.96)
    assert_close(got[["ci_lower", "ci_upper"]], want[["ci_lower", "ci_upper"]], rtol=0.01)
    few = [sf.add_hazard(new, fit, ci_type="sim", seed=seed)["ci_lower"] for seed in (1, 1, 2)]
    assert few[0].equals(few[1])
    assert not few[0].equals(few[2])


def test_incomplete_rows_get_nan_and_the_data_is_unchanged():
    rows = new.assign(age=[np.nan, *[60] * 8], tend=[30, np.nan, *CUTS[3:]])
    before = rows.copy()
    for add, name in (sf.add_hazard, "hazard"), (sf.add_surv_prob, "surv_prob"):
        got = add(rows, fit, ci=False)
        assert list(got.columns) == [*rows.columns, name]
        assert_close(got[name], [np.nan, np.nan, *add(new, fit)[name][2:]])
        assert add(rows.head(1), fit)[name].isna().all()
        assert add(rows.head(0), fit).empty
    pd.testing.assert_frame_equal(rows, before)


@pytest.fixture(scope="module")
def labs():
    subjects = sf.datasets.load("pbc").head(40)[["id", "time", "status"]]
    visits = sf.datasets.load("pbcseq").query("id <= 40").assign(day=lambda d: d["day"] // 365 * 365)
    data = [subjects, visits.drop_duplicates(["id", "day"])]
    formula, cuts = 'Surv(time, status == 2) ~ concurrent(bili, tz_var = "day")', np.arange(9) * 365
    rows = sf.as_ped(formula, data, cuts, "id")
    return rows, sf.pamm("ped_status ~ tend + bili", rows), sf.pem(formula, data, cuts, "tend", id="id")


def test_a_subjects_rows_accumulate_along_its_path(labs):
    rows, split, unsplit = labs
    want = (split.predict(rows, "hazard") * 365).groupby(rows["id"]).cumsum()
    for model in split, unsplit:
        got = sf.add_cumu_hazard(rows.sample(frac=1, random_state=1), model)
        assert_close(got["cumu_hazard"].sort_index(), want)
    by_id = sf.add_cumu_hazard(rows[["id", "tend"]], unsplit)
    assert_close(by_id["cumu_hazard"], want)


def test_a_path_with_gaps_is_refused(labs):
    rows, split, _ = labs
    for broken in rows.query("tend != 730"), rows.query("tend == 730"):
        with pytest.raises(sf.DataError, match="has no row from"):
            sf.add_surv_prob(broken, split)
    with pytest.raises(sf.DataError, match="its own id"):
        sf.add_surv_prob(rows.assign(id=1), split)
    held = sf.add_surv_prob(sf.make_newdata(rows, tend=[730, 1460], bili=[1, 5]), split)
    assert_close(held["surv_prob"], split.survival({"bili": [1, 5]}, [730, 1460]).to_numpy().ravel())


def test_cumulative_incidence_is_a_product_of_matrix_exponentials():
    d = sf.datasets.load("mgus2")
    event = pd.Categorical.from_codes(np.where(d["pstat"] == 1, 1, 2 * d["death"]), ["none", "pcm", "death"])
    d, cuts = d.assign(time=d["ptime"], event=event), np.array([0, 24, 60, 120, 240])
    rows = sf.as_ped("Surv(time, event) ~ sex + age", d, cuts)
    model = sf.pamm("ped_status ~ cause * (log(tend) + sex)", rows)
    grid = sf.make_newdata(rows, tend=cuts[1:], cause=["pcm", "death"], sex="M")
    rates, state, want = sf.add_hazard(grid, model)["hazard"].to_numpy().reshape(2, -1), np.eye(3)[0], []
    for (pcm, death), width in zip(rates.T, np.diff(cuts), strict=True):
        state = state @ expm(np.outer([width, 0, 0], [-pcm - death, pcm, death]))
        want.append(state[1:])
    got = sf.add_cif(grid, model)
    assert_close(got["cif"], np.transpose(want).ravel())
    assert ((got["cif_lower"] < got["cif"]) & (got["cif"] < got["cif_upper"])).all()
    assert_close(sf.add_cif(grid.iloc[[2]], model).iloc[0, -3:], got.iloc[2, -3:])
    own = rows.assign(older=rows["age"] * (rows["cause"] == "death"))
    with pytest.raises(sf.DataError, match="older differs between"):
        sf.add_cif(grid.assign(older=0), sf.pamm("ped_status ~ cause + older", own))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.add_hazard(sf.add_hazard(new, fit), fit), "overwrite=True"),
        (lambda: sf.add_hazard(new, fit, reference={"agee": 1}), "Did you mean age"),
        (lambda: sf.add_hazard(new, fit, alpha=0.1), 'ci_type="sim"'),
        (lambda: sf.add_hazard(new, sf.coxph("Surv(days, status) ~ age", tumor)), "not of coxph"),
        (lambda: sf.add_surv_prob(new.drop(columns="tend"), fit), "no column tend"),
        (lambda: sf.add_surv_prob(new.assign(tend=4000), fit), "last cut point"),
        (lambda: sf.add_term(new, fit, "weight"), "contains weight"),
        (lambda: sf.add_cif(new, fit), "stacked by cause"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        call()


def test_overwrite_leaves_no_stale_limits():
    again = sf.add_hazard(sf.add_hazard(new, fit), fit, type="link", ci=False, overwrite=True)
    assert list(again.columns) == [*new.columns, "hazard"]
    assert_close(again["hazard"], fit.predict(new))
