"""concurrent() and cumulative() in fitters, against fits of data that was split beforehand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values
from scipy.integrate import quad

import survformula as sf

GRID, CUTS = np.arange(6.0), np.arange(9.0)


def simulated(n, seed=1, log_hazard="-2.5 + 0.4 * x", **effect):
    rng, ids = np.random.default_rng(seed), np.arange(n)
    records = pd.DataFrame({"id": ids.repeat(6), "tz": np.tile(GRID, n), "z": rng.uniform(0, 2, 6 * n)})
    subjects = pd.DataFrame({"id": ids, "x": rng.normal(size=n), "g": np.where(ids % 2, "a", "b")})
    acting = sf.cumulative_effect(records, **effect or {"weight": lambda latency: 0.5 * np.exp(-latency)})
    return [sf.simulate(log_hazard, subjects, max_time=8, cumulative=acting, id="id", seed=seed), records]


subjects, records = data = simulated(150)
z = records["z"].to_numpy().reshape(-1, 6)
LINE = 'cumulative(latency(tz), z, tz_var = "tz", degree = 1, boundary = c(0, 8))'


def fitted(terms, fitter=sf.coxph, data=data, **options):
    options = {"cut": CUTS, "baseline": "log(tend)", **options} if fitter is sf.pem else options
    options = {"baseline": "tend", **options} if fitter is sf.gcm else options
    return fitter(f"Surv(time, status) ~ x + {terms}", data, id="id", **options)


@pytest.fixture(scope="module")
def at_every_event():
    """Each row's columns are those at its stop time, worked out here."""
    rows = sf.surv_split("Surv(time, status) ~ .", subjects, cut=subjects["time"].unique())
    t, doses = rows["time"].to_numpy()[:, None], z[rows["id"]]
    inside, late = t >= GRID, (t >= GRID + 1) & (t <= GRID + 3.5)
    return rows.assign(
        near=(doses * inside * (1 - (t - GRID) / 8)).sum(axis=1),
        far=(doses * inside * (t - GRID) / 8).sum(axis=1),
        late=(doses * late).sum(axis=1),
        high=((doses > 1) * inside).sum(axis=1),
        now=doses[np.arange(len(rows)), np.minimum(np.ceil(t[:, 0]) - 1, 5).astype(int)],
        before=doses[np.arange(len(rows)), np.clip(np.ceil(t[:, 0] - 1.5) - 1, 0, 5).astype(int)],
    )


def window(t, tz):
    return (t >= tz + 1) & (t <= tz + 3.5)


@pytest.mark.parametrize(
    ("terms", "by_hand"),
    [
        (LINE, "near + far"),
        ('cumulative(z, tz_var = "tz", ll_fun = window)', "late"),
        ('cumulative(z, tz_var = "tz", ll_fun = function(t, tz) t >= tz + 1 & t <= tz + 3.5):g', "late:g"),
        ('cumulative(z > 1, tz_var = "tz")', "high"),
        ('cumulative(cut(z, c(0, 1, 2)), tz_var = "tz")', "high"),
        ('concurrent(z, tz_var = "tz") + concurrent(z, tz_var = "tz", lag = 1.5)', "now + before"),
        ('concurrent(z, tz_var = "tz") * g', "now * g"),
        ('tv(concurrent(z, tz_var = "tz"), fun = log)', "now + now:log(time)"),
        ('tv(cumulative(z, tz_var = "tz", ll_fun = window), fun = log)', "late + late:log(time)"),
        (f'concurrent(z, tz_var = "tz") + {LINE}', "now + near + far"),
    ],
)
def test_coxph_is_the_fit_on_rows_split_at_every_event(terms, by_hand, at_every_event):
    fit = fitted(terms, cluster="id")
    want = sf.coxph(f"Surv(tstart, time, status) ~ x + {by_hand}", at_every_event, cluster="id")
    assert_close([*fit.coef, *fit.se, fit.loglik], [*want.coef, *want.se, want.loglik])
    assert_close(fit.residuals(), want.residuals(collapse="id"), atol=1e-7)
    assert_close(
        fit.predict(data, "expected"), want.predict(type="expected").groupby(at_every_event["id"]).sum()
    )
    assert fit.coef.index.is_unique


@pytest.mark.parametrize(
    ("term", "columns", "smooth"),
    [
        ("latency(tz), z", "latency(tz), z", "s(tz_latency, by = z * LL)"),
        ("latency(tz), z, linear = FALSE, k = 4", "latency(tz), z", "te(tz_latency, z, by = LL, k = 4)"),
        (
            "time, latency(tz), z, linear = FALSE, k = 3",
            "time, latency(tz), z",
            "te(time_mat, tz_latency, z, by = LL, k = 3)",
        ),
        ("time, tz, z, linear = FALSE, k = 3", "time, tz, z", "te(time_mat, tz, z, by = LL, k = 3)"),
    ],
)
def test_pem_is_pamm_on_the_matrices(term, columns, smooth):
    more, cuts = simulated(400), np.arange(17) / 2
    fit = fitted(f'cumulative({term}, tz_var = "tz")', sf.pem, more, cut=cuts)
    rows = sf.as_ped(f'Surv(time, status) ~ x + cumulative({columns}, tz_var = "tz")', more, cuts, "id")
    want = sf.pamm(f"ped_status ~ log(tend) + x + {smooth}", rows)
    assert_close([fit.coef["x"], fit.loglik, fit.df], [want.coef["x"], want.loglik, want.df], rtol=2e-3)
    first = rows.query("id < 3 and tend == 0.5")
    assert_close(fit.survival(more[0].head(3), [2, 7.2]), want.survival(first, [2, 7.2]), rtol=2e-3)
    held = {"x": [0.0], "z": [1.5]}
    assert_close(fit.survival(held, [2, 7.2]), want.survival(held, [2, 7.2]), rtol=2e-3)
    own = rows.query("id < 3")
    got = sf.add_cumu_hazard(own, want)["cumu_hazard"]
    assert_close(got, (want.predict(own, "hazard") / 2).groupby(own["id"]).cumsum())


@pytest.mark.parametrize(
    ("stored", "term"),
    [
        ("weight", "latency(Study_Day), caloriesPercentage"),
        ("surface", "latency(Study_Day), caloriesPercentage, linear = FALSE, k = 4"),
        ("by_time", "survhosp, Study_Day, caloriesPercentage, k = 3"),
    ],
)
def test_pem_is_mgcvs_fit(stored, term):
    few, daily = sf.datasets.load("patient").head(300), sf.datasets.load("daily")
    fit = sf.pem(
        f'Surv(survhosp, PatientDied) ~ Age + cumulative({term}, tz_var = "Study_Day")',
        [few, daily[daily["CombinedID"].isin(few["CombinedID"])]],
        range(0, 31, 2),
        "log(tend)",
        id="CombinedID",
    )
    want = r_values("piecewise")[stored]
    assert_close([fit.coef["Age"], fit.df, fit.loglik], [want["age"], want["df"], want["loglik"]], rtol=3e-3)


def test_pem_with_lags_is_pamm():
    terms = 'concurrent(z, tz_var = "tz", lag = 0.25) + concurrent(v, tz_var = "visit")'
    visits = records.query("tz in [0, 3]").assign(
        visit=lambda d: d["tz"] * (1 + d["id"] % 3 / 10), v=lambda d: d["z"]
    )
    tables = [subjects, records, visits[["id", "visit", "v"]]]
    fit, rows = (
        fitted(terms, sf.pem, tables),
        sf.as_ped(f"Surv(time, status) ~ x + {terms}", tables, CUTS, "id"),
    )
    want = sf.pamm("ped_status ~ log(tend) + x + z + v", rows)
    assert_close([*fit.coef, fit.loglik, fit.n], [*want.coef[2:], want.loglik, want.n])
    assert_close(fit.to_statsmodels().params, want.coef)
    assert_close(fit.predict(tables, "expected"), want.predict(type="expected").groupby(rows["id"]).sum())


def test_time_without_a_value_is_left_out_as_its_split_rows_would_be():
    gaps = records.assign(z=records["z"].mask(records.index % 11 == 0)).drop(records.index[::18])
    tables, terms = [subjects.assign(z=1.0), gaps], 'concurrent(z, tz_var = "tz")'
    rows = sf.as_ped(f"Surv(time, status) ~ x + {terms}", tables, CUTS, "id")
    fit = fitted(terms, sf.pem, tables, baseline="ns(tend, df = 2)")
    want = sf.pamm("ped_status ~ ns(tend, df = 2) + x + z", rows.dropna())
    assert_close(
        [*fit.coef, fit.loglik, fit.n, fit.nevent], [*want.coef[3:], want.loglik, want.n, want.nevent]
    )


def test_a_variable_that_appears_twice_gets_a_longer_name():
    tables = [subjects.assign(z=z[:, 0]), records]
    fit = fitted('z + concurrent(z, tz_var = "tz", lag = 1)', data=tables)
    assert list(fit.coef.index) == ["x", "z", "concurrent(z, lag = 1)"]
    with pytest.raises(sf.DataError, match="other values of z"):
        fit.survival(tables[0].assign(z=5.0), [2])


@pytest.mark.parametrize("terms", [LINE, 'concurrent(z, tz_var = "tz", lag = 0.3)'])
def test_gcm_integrates_its_hazard_across_the_jumps(terms):
    fit, one = fitted(terms, sf.gcm), subjects.head(1)
    want = quad(lambda t: fit.predict(one, "hazard", time=t).item(), 0, 2.7, points=[1, 1.3, 2, 2.3])[0]
    assert_close(fit.predict(one, "expected", time=2.7), want)
    assert_close(sf.add_cumu_hazard(one.assign(tend=2.7), fit)["cumu_hazard"], want)


@pytest.mark.parametrize("fitter", [sf.coxph, sf.pem, sf.gcm])
@pytest.mark.parametrize("terms", [LINE, 'concurrent(z, tz_var = "tz")'])
def test_histories_in_any_form_predict_alike(fitter, terms):
    fit, times = fitted(terms, fitter), [1.5, 6]
    nested = subjects.join(records.groupby("id").agg(list), on="id")
    want = fit.survival(subjects.head(3), times)
    renamed = [table.assign(id=table["id"] + 1000) for table in (subjects.head(3), records[::-1])]
    assert_close(fit.survival(renamed, times), want)
    assert_close(fit.survival(nested.head(3), times), want)
    assert_close(
        pickle.loads(pickle.dumps(fitted(terms, fitter, nested))).survival(nested.head(3), times), want
    )
    plain = fit.survival({"x": [0, 0], "z": [2, np.nan]}, times)
    assert_close(plain.iloc[0], fit.survival([{"id": 1, "x": 0}, {"id": 1, "tz": GRID, "z": 2}], times))
    assert plain.iloc[1].isna().all()
    for rows, message in ({"x": 0}, "no records of z"), ({"x": 0, "id": -1}, "no records for id -1"):
        with pytest.raises(sf.DataError, match=message):
            fit.survival(rows, times)


def test_a_new_record_never_acts_before_its_time():
    fit, one = fitted('concurrent(z, tz_var = "tz")', sf.pem), {"id": 1, "x": 0}
    steady, jumps = ({"id": 1, "tz": [0, 2.5], "z": [0, value]} for value in (0, 2))
    assert_close(fit.survival([one, jumps], [2.4]), fit.survival([one, steady], [2.4]))


def test_the_effect_of_one_history_against_another():
    fit = fitted('cumulative(latency(tz), z, tz_var = "tz", linear = FALSE, k = 3)')
    high, low = (pd.DataFrame({"id": 1, "tz": GRID, "z": dose}) for dose in (1.8, 0.2))
    got = fit.effect("z", at=high, ref=low, time=[0.5, 4.2])["estimate"]
    lp = [fit.predict([{"id": 1, "x": 0}, history], time=[0.5, 4.2]) for history in (high, low)]
    assert_close(got, lp[0] - lp[1])
    parts = fit.effect("z", at={"latency": 4.2 - GRID[:5], "z": 1.8}, ref=0.2)["estimate"]
    assert_close(got[1], parts.sum())


def test_gaps_need_fill_to_say_what_they_mean():
    sparse = [subjects, records[(records["id"] + records["tz"]) % 4 == 0]]
    with pytest.raises(sf.DataError, match="no record"):
        fitted(LINE, data=sparse)
    carried = records.assign(z=sparse[1]["z"]).groupby("id").ffill().fillna(0).assign(id=records["id"])
    fit = fitted(LINE.replace("degree", 'fill = "locf", degree'), data=sparse)
    assert_close(fit.coef, fitted(LINE, data=[subjects, carried]).coef)


@pytest.mark.parametrize("fitter", [sf.coxph, sf.pem])
def test_a_known_latency_weight_is_recovered(fitter):
    def weight(latency):
        return 0.6 * np.exp(-((latency - 2) ** 2) / 3)

    options = {"cut": np.arange(81) / 10, "baseline": "interval"} if fitter is sf.pem else {}
    more = simulated(2500, log_hazard="-3.5 + 0.4 * x", weight=weight)
    got = fitted('cumulative(latency(tz), z, tz_var = "tz")', fitter, more, **options).effect(
        "z", at=GRID + 0.5
    )
    assert (np.abs(got["estimate"] - weight(GRID + 0.5)) < 3 * got["se"]).all()
    assert got["se"].max() < 0.08


def test_a_known_lag_surface_is_recovered():
    def surface(latency, z):
        return 0.9 * np.exp(-latency / 3) * (z - 1) ** 2

    more = simulated(4000, log_hazard="-3 + 0.4 * x", surface=surface)
    term = 'cumulative(latency(tz), z, tz_var = "tz", linear = FALSE)'
    fit = fitted(term, sf.pem, more, cut=np.arange(33) / 4, baseline="interval")
    got = fit.effect("z", at={"latency": [0.5, 2, 5], "z": [0.2, 0.6, 1.8]}, ref=1)
    assert (np.abs(got["estimate"] - surface(got["latency"], got["z"])) < 3 * got["se"]).all()
    assert got["se"].max() < 0.08


def test_a_dot_leaves_out_what_concurrent_replaces():
    fit = sf.coxph(
        'Surv(time, status) ~ . + concurrent(z, tz_var = "tz")',
        [subjects.assign(z=z[:, 0]), records],
        id="id",
    )
    assert list(fit.coef.index) == ["x", "gb", "z"]


def test_the_effect_of_a_smooth_of_matrices_is_the_weight():
    term, cuts = 'cumulative(latency(tz), z, tz_var = "tz")', np.arange(17) / 2
    rows = sf.as_ped(f"Surv(time, status) ~ x + {term}", data, cuts, "id")
    got = sf.pamm("ped_status ~ log(tend) + x + s(tz_latency, by = z * LL)", rows).effect(
        "tz_latency", at=GRID
    )
    assert_close(got["estimate"], fitted(term, sf.pem, cut=cuts).effect("z", at=GRID)["estimate"], rtol=1e-3)
