import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import survformula as sf

INTERVAL = "Surv(left, right, type='interval2')"


def seen_at_visits(d, time, status, gap, seed=1):
    """Each subject is seen every `gap`, from a first visit of its own."""
    first = np.random.default_rng(seed).uniform(0.1, 1, len(d)) * gap
    after = first + gap * np.ceil((d[time] - first) / gap)
    event = d[status] == 1
    return d.assign(left=(after - gap).where(after > first).where(event, d[time]), right=after.where(event))


@pytest.fixture(scope="module")
def cohort():
    subjects, exposures = sf.datasets.simulated_cohort(200)
    return subjects.assign(site=subjects["id"] % 8), exposures


@pytest.mark.parametrize(("dist", "baseline"), [("exponential", "1"), ("weibull", "log(tend)")])
def test_gcm_is_survreg_where_the_two_families_meet(cohort, dist, baseline):
    d = seen_at_visits(cohort[0], "t", "d", 2)
    d.loc[::5, "left"] = d["right"].fillna(d["left"])  # some exact times
    d["w"] = 1 + d["id"] % 2
    formula = f"{INTERVAL} ~ age + ilr(S, SB, LIPA, MVPA)"
    hazards, times = sf.gcm(formula, d, baseline, weights="w"), sf.survreg(formula, d, dist, weights="w")
    assert_close(hazards.loglik, times.loglik)
    assert_close(hazards.coef, -times.coef[1:] / times.scale, 1e-5)
    assert_close(hazards.survival(d.head(3), [1, 5]), times.survival(d.head(3), [1, 5]), 1e-5)
    by_time = np.array([-1, times.coef["age"]]) / times.scale
    block = times.vcov.reindex(index=["age", "Log(scale)"], columns=["age", "Log(scale)"], fill_value=0)
    assert_close(hazards.se["age"] ** 2, by_time @ block @ by_time, 1e-4)


@pytest.mark.parametrize(
    "term",
    [
        "ns(bmi)",
        "s(bmi, k=5)",
        "te(bmi, age, k=3)",
        "pspline(bmi)",
        "ridge(age, bmi, theta=5)",
        "age + frailty.gaussian(site, theta=0.2)",
        "age + frailty(site, theta=0.2) + cluster(site)",
        "ilr(S, SB, LIPA, MVPA)",
        "fpc(X, m=2)",
        "vc(adas, by=age, df=4)",
        "tv(age, df=2)",
        "tv(ns(bmi, df=2), df=1, rank=1)",
        "tt(age)",
        "age + strata(site > 3) + offset(bmi / 50)",
        "concurrent(z, tz_var='tz')",
        "cumulative(latency(tz), z, tz_var='tz', knots=5, degree=1)",
    ],
)
def test_narrow_intervals_give_the_fit_of_exact_times_with_every_term(cohort, term):
    subjects, exposures = cohort
    event = subjects["d"] == 1
    d = subjects.assign(left=subjects["t"] - 1e-5 * event, right=subjects["t"].where(event))
    options = {"id": "id", "baseline": "tend"} | ({"tt": lambda x, t: x * t} if "tt(" in term else {})
    exact, narrow = (sf.gcm(f"{y} ~ {term}", [d, exposures], **options) for y in ("Surv(t, d)", INTERVAL))
    got, want = (fit.predict([d.head(5), exposures], "expected", True, time=6) for fit in (narrow, exact))
    assert_close(got.fit, want.fit, 2e-3)
    assert_close(got.se_fit, want.se_fit, 5e-3)
    assert_close(narrow.loglik - event.sum() * np.log(1e-5), exact.loglik, 1e-4)


def test_gcm_recovers_an_effect_that_imputing_the_visit_misses():
    d = pd.DataFrame({"x": np.arange(3000) % 2})
    d = sf.simulate("log(0.2) + 0.3 * log(t) + 2 * x", d, max_time=12, seed=1)
    d = seen_at_visits(d, "time", "status", 4)
    bracketed = sf.gcm(f"{INTERVAL} ~ x", d)
    imputed = sf.coxph("Surv(visit, status) ~ x", d.assign(visit=d["right"].fillna(d["left"])))
    assert abs(bracketed.coef["x"] - 2) < 3 * bracketed.se["x"]
    assert 2 - imputed.coef["x"] > 5 * imputed.se["x"]


def test_ilr_in_a_fine_gray_model_equals_its_coordinates(cohort):
    parts, d = ["S", "SB", "LIPA", "MVPA"], cohort[0].drop(columns="X")
    d["cause"] = pd.Categorical(d["d"] * (1 + d["id"] % 2))
    long = sf.finegray("Surv(t, cause) ~ id + S + SB + LIPA + MVPA", d)
    long[["a", "b", "c"]] = np.asarray(sf.ilr(long[parts]))
    fit, by_hand = (
        sf.coxph(f"Surv(fgstart, fgstop, fgstatus) ~ {terms}", long, weights="fgwt", cluster="id")
        for terms in ("ilr(S, SB, LIPA, MVPA)", "a + b + c")
    )
    assert_close(fit.coef, by_hand.coef)
    assert_close(
        sf.composition(fit).pivots().loc["S", ["estimate", "se"]], [by_hand.coef["a"], by_hand.se["a"]]
    )
