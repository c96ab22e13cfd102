import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import assert_close, r_values
from scipy.integrate import quad
from scipy.optimize import brentq

import survformula as sf

LUNG = sf.datasets.load("lung").assign(w=lambda d: 1 + d["age"] % 3, pair=np.arange(1, 229) // 2)
VETERAN = sf.datasets.load("veteran")
FEW = VETERAN.iloc[::2].assign(entry=lambda d: d["time"] * (d["age"] % 3) / 4)


def nodes_between(low, high, breaks=(), points=30):
    """Each row's own Gauss-Legendre points between the breaks: (rows, times, weights)."""
    ends = np.clip(np.r_[0, breaks, np.inf], low[:, None], high[:, None])
    x, w = np.polynomial.legendre.leggauss(points)
    half = np.diff(ends)[:, :, None] / 2
    times, weights = ends[:, :-1, None] + half * (x + 1), half * w
    return np.nonzero(weights)[0], times[weights > 0], weights[weights > 0]


def loglik_from_predictions(fit, data, breaks):
    """The definition, from the predicted hazard of each row at its own points."""
    total = 0.0
    for i in range(len(data)):
        row = data.iloc[[i]]
        _, times, weights = nodes_between(np.zeros(1), row["time"].to_numpy(), breaks, 12)
        hazard = fit.predict(row, type="hazard", time=[*times, row["time"].item()]).to_numpy()[0]
        total += row["status"].item() * np.log(hazard[-1]) - hazard[:-1] @ weights
    return total


def test_a_constant_baseline_gives_events_over_time_at_risk():
    fit = sf.gcm("Surv(entry, time, status) ~ factor(trt)", FEW, baseline="1")
    by_arm = FEW.assign(exposure=FEW["time"] - FEW["entry"]).groupby("trt")[["status", "exposure"]].sum()
    events, rates = by_arm["status"].to_numpy(), (by_arm["status"] / by_arm["exposure"]).to_numpy()
    assert_close(fit.coef, np.log(rates[1] / rates[0]))
    assert_close(fit.se, np.sqrt((1 / events).sum()))
    assert_close(fit.loglik, events @ (np.log(rates) - 1), rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "options"), [("plain", {}), ("weights", {"weights": "w"}), ("cluster", {"cluster": "pair"})]
)
def test_a_baseline_in_log_time_is_survregs_weibull(name, options):
    fit, want = sf.gcm("Surv(time, status) ~ age + sex", LUNG, "log(tend)", **options), r_values("scores")
    assert_close(fit.coef, want["weibull"][name]["coef"])
    assert_close(fit.se, want["weibull"][name]["se"])
    assert_close([fit.loglik_null, fit.loglik], want["weibull"][name]["loglik"], rtol=0, atol=1e-6)


@pytest.mark.parametrize(("shape", "n"), [(0.3, 2000), (0.7, 200_000), (8, 2000)])
def test_skewed_weibull_times_match_the_profile_likelihood(shape, n):
    times = np.random.default_rng(1).weibull(shape, n)
    logs = np.log(times)
    k = brentq(lambda k: 1 / k + logs.mean() - np.average(logs, weights=times**k), 0.1, 20, xtol=1e-14)
    want = n * (np.log(k / np.mean(times**k)) - 1) + (k - 1) * logs.sum()
    fit = sf.gcm("Surv(time) ~ 1", {"time": times}, "log(tend)")
    assert fit.loglik == pytest.approx(want, abs=1e-6, rel=0)


def test_a_linear_baseline_is_the_gompertz_model():
    stop, start, died = (FEW[name].to_numpy(dtype=float) for name in ("time", "entry", "status"))

    def exposure(slope):
        return (np.exp(slope * stop) - np.exp(slope * start)).sum() / slope

    def score(slope):
        moment = (stop * np.exp(slope * stop) - start * np.exp(slope * start)).sum() / slope
        return died @ stop - died.sum() * (moment / exposure(slope) - 1 / slope)

    slope = brentq(score, -0.02, 0.021, xtol=1e-16)
    level = died.sum() / exposure(slope)
    fit = sf.gcm("Surv(entry, time, status) ~ 1", FEW, "tend")
    assert_close(fit.loglik, died.sum() * (np.log(level) - 1) + slope * died @ stop, rtol=1e-10)
    want = np.exp(-level / slope * (np.exp(slope * 200) - np.exp(slope * start.min())))
    assert_close(fit.survival(FEW.head(1), 200), want)


def test_it_is_a_poisson_regression_on_quadrature_points():
    data = VETERAN.assign(entry=VETERAN["time"] * (VETERAN["age"] % 3) / 4, w=1 + VETERAN["age"] % 2)
    formula = (
        "Surv(entry, time, status) ~ age + tv(karno, degree=1, knots=60) + strata(trt) + offset(prior/20)"
    )
    fit = sf.gcm(formula, data, "bs(tend, degree=1, knots=100)", weights="w")
    rows, times, widths = nodes_between(data["entry"].to_numpy(), data["time"].to_numpy(), [60, 100])
    # An event is a count of 1 in an instant, which adds the log-hazard and the log of its length.
    events, instant = np.flatnonzero(data["status"]), 1e-12
    counts = np.r_[np.zeros(len(rows)), np.ones(len(events))]
    at, t = data.iloc[np.r_[rows, events]], np.r_[times, data["time"].to_numpy()[events]]
    offset = np.log(np.r_[widths, np.full(len(events), instant)]) + at["prior"].to_numpy() / 20
    baseline = [(at["trt"] == arm) * f for arm in (1, 2) for f in (1, t, np.maximum(t - 100, 0))]
    columns = np.column_stack(
        [at["age"], *(at["karno"] * f for f in (1, t, np.maximum(t - 60, 0))), *baseline]
    )
    glm = sm.GLM(counts, columns, sm.families.Poisson(), offset=offset, freq_weights=at["w"].to_numpy())
    start = np.r_[np.zeros(4), -5, 0, 0, -5, 0, 0]
    want = glm.fit(start, method="newton", maxiter=100, disp=False)
    assert_close([fit.coef["age"], fit.se["age"]], [want.params[0], want.bse[0]])
    assert_close(fit.effect("karno", time=30)["estimate"], want.params[1] + 30 * want.params[2])
    assert_close(fit.loglik, want.llf - data["w"] @ data["status"] * np.log(instant), rtol=0, atol=1e-6)
    assert fit.df == 10


def test_steps_in_time_give_the_piecewise_exponential_model():
    formula = "Surv(time, status) ~ trt + tv(karno, degree=0, knots=c(30, 100))"
    fit = sf.gcm(formula, VETERAN, "cut(tend, c(0, 30, 100, 1000))")
    want = sf.pem(formula, VETERAN, cut=[0, 30, 100, 1000])
    assert_close([fit.coef, fit.se], [want.coef, want.se])
    assert_close(fit.survival(FEW, [20, 150]), want.survival(FEW, [20, 150]))
    assert_close(fit.loglik - fit.loglik_null, want.loglik - want.loglik_null)


@pytest.mark.parametrize(
    ("terms", "baseline", "options"),
    [
        ("karno", "s(tend)", {}),
        ("karno", "ns(log(tend), knots=log(50))", {}),
        ("tv(karno, fun=log)", "log(tend)", {}),
        ("karno + tt(karno)", "tend", {"tt": lambda x, t: x * (t > 50)}),
        ("tv(bs(age, degree=2), degree=1, df=1, rank=1)", "tend", {}),
    ],
)
def test_the_loglik_is_that_of_the_predicted_hazard(terms, baseline, options):
    data = VETERAN.iloc[::7]
    fit = sf.gcm(f"Surv(time, status) ~ {terms}", data, baseline, **options)
    singular = "log" in baseline
    breaks = np.sort([50, *(3.0 ** np.arange(-24, 7) if singular else [25, 100, 200])])
    if singular:  # too many points for every row, so they check one row's predicted integral
        expected = np.diagonal(fit.predict(data, type="expected", time=data["time"]))
        want = data["status"] @ np.log(np.diagonal(fit.predict(data, type="hazard", time=data["time"])))
        assert_close(fit.loglik, want - expected.sum(), rtol=0, atol=1e-6)
        data = data.head(1)
        _, times, weights = nodes_between(np.zeros(1), data["time"].to_numpy(), breaks, 6)
        assert_close(expected[0], fit.predict(data, type="hazard", time=times).to_numpy() @ weights)
    else:
        assert_close(fit.loglik, loglik_from_predictions(fit, data, breaks), rtol=0, atol=1e-6)


def test_strata_without_terms_are_separate_fits():
    baseline = "bs(tend, knots=40, Boundary.knots=c(0, 1000))"
    fit = sf.gcm("Surv(time, status) ~ strata(celltype)", VETERAN, baseline)
    parts = [
        sf.gcm("Surv(time, status) ~ 1", part, baseline)
        for _, part in VETERAN.groupby("celltype", observed=True)
    ]
    assert_close(fit.loglik, sum(part.loglik for part in parts), rtol=0, atol=1e-6)


def test_splitting_follow_up_changes_nothing():
    split = sf.surv_split("Surv(time, status) ~ .", VETERAN.assign(id=range(137)), cut=[17, 95.5])
    whole = sf.gcm("Surv(time, status) ~ tv(karno)", VETERAN, robust=True)
    fit = sf.gcm("Surv(tstart, time, status) ~ tv(karno)", split, cluster="id")
    assert_close([fit.coef, fit.se], [whole.coef, whole.se])
    assert_close(fit.loglik, whole.loglik, rtol=0, atol=1e-6)


def test_where_x_is_zero_does_not_matter_if_the_baseline_spans_b():
    terms = "Surv(time, status) ~ tv({}, degree=3, knots=60)"
    fit, far = (sf.gcm(terms.format(x), VETERAN, "bs(tend, knots=60)") for x in ("karno", "I(karno + 1e5)"))
    assert_close(far.coef, fit.coef)
    assert_close(far.survival(FEW, 100), fit.survival(FEW, 100))


def test_a_hazard_that_would_soar_after_exit_does_not_inflate_the_likelihood():
    data = sf.datasets.load("rotterdam").iloc[::2]
    formula = "Surv(rtime, recur) ~ tv(bs(nodes, knots=2), degree=3, knots=900, rank=1)"
    fit = sf.gcm(formula, data, "bs(tend, knots=900)")
    assert fit.converged
    # At the maximum, the hazard's integrals add up to the number of events.
    assert_close(fit.predict(data, type="expected").sum(), fit.nevent)


@pytest.fixture(scope="module")
def exposed():
    subjects = VETERAN.head(60).assign(id=range(60))
    records = pd.DataFrame({"id": np.repeat(range(60), 3), "tz": np.tile([0, 20, 70], 60)})
    return subjects, records.assign(z=np.random.default_rng(2).normal(size=180))


def test_concurrent_is_the_fit_to_start_stop_rows(exposed):
    subjects, records = exposed
    fit = sf.gcm("Surv(time, status) ~ concurrent(z, tz_var='tz')", list(exposed), id="id")
    split = sf.surv_split("Surv(time, status) ~ id", subjects, cut=[20, 70])
    split = split.merge(records.astype({"tz": float}), left_on=["id", "tstart"], right_on=["id", "tz"])
    want = sf.gcm("Surv(tstart, time, status) ~ z", split)
    assert_close([*fit.coef, *fit.se, fit.loglik], [*want.coef, *want.se, want.loglik], rtol=1e-8)


def test_cumulative_integrates_its_own_hazard(exposed):
    subjects, records = exposed
    formula = "Surv(time, status) ~ cumulative(latency(tz), z, tz_var='tz', knots=50, degree=1)"
    fit = sf.gcm(formula, list(exposed), "tend", id="id")
    one = [subjects.iloc[[1]], records[records["id"] == 1]]

    def hazard(t):
        return fit.predict(one, type="hazard", time=t).item()

    want = quad(hazard, 0, 130, points=[20, 50, 70, 120])[0]
    assert_close(-np.log(fit.survival(one, 130)), want)
    assert_close(fit.predict(list(exposed), type="expected").sum(), fit.nevent)


def test_panel_data_are_pointed_to_pem():
    with pytest.raises(sf.DataError, match=r"only 4 different event times[\s\S]*pem\(\)"):
        sf.gcm("Surv(pmin(ceiling(time / 50), 4), status) ~ karno", VETERAN)
