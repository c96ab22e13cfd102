import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_close

import survformula as sf
from survformula.simulation import cumulative_effect

N = 300
RNG = np.random.default_rng(1)
DATA = pd.DataFrame(
    {"id": np.arange(N), "x": RNG.normal(size=N), "wait": RNG.uniform(0, 5, N), "arm": ["a", "b"] * (N // 2)},
    index=np.arange(N) // 2,
)
X, WAIT = DATA["x"].to_numpy(), DATA["wait"].to_numpy()
# Under a hazard of 1, the times are the very levels that any other hazard spends with the same seed.
LEVELS = sf.simulate("0", DATA, max_time=np.inf, seed=5)["time"].to_numpy()

CLOSED_FORMS = {
    "exponential": (lambda t, d: d.x - 2, "x - 2", lambda t: t * np.exp(X - 2)),
    "falling Weibull": (
        lambda t, d: np.log(0.3 * t**-0.7) + d["x"],
        "log(0.3 * t^-0.7) + x",
        lambda t: t**0.3 * np.exp(X),
    ),
    "rising Weibull": (
        lambda t, d: np.log(4 / 6 * (t / 6) ** 3),
        "log(4/6 * (t/6)^3)",
        lambda t: (t / 6) ** 4,
    ),
    "Gompertz with a varying effect": (
        lambda t, d: -3 + 0.3 * (d.x - d.x.mean()) * t,
        "-3 + 0.3 * (x - mean(x)) * t",
        lambda t: np.exp(-3) * np.expm1(0.3 * (X - X.mean()) * t) / (0.3 * (X - X.mean())),
    ),
    "step": (
        lambda t, d: -2 + (d.arm == "b") * (t > 3),
        '-2 + (arm == "b") * (t > 3)',
        lambda t: np.exp(-2) * (np.minimum(t, 3) + np.exp(np.arange(N) % 2) * np.maximum(t - 3, 0)),
    ),
    "no hazard until a time of one's own": (
        lambda t, d: np.where(t > d.wait, -1, -np.inf),
        "ifelse(t > wait, -1, -Inf)",
        lambda t: np.exp(-1) * np.maximum(t - WAIT, 0),
    ),
}


def assert_spends_levels(drawn, cumulative_hazard, entry=0.0):
    spent = cumulative_hazard(drawn["time"].to_numpy()) - cumulative_hazard(entry)
    event = drawn["status"].to_numpy() == 1
    assert_close(spent[event], LEVELS[event], rtol=0, atol=1e-6)
    assert (spent[~event] < LEVELS[~event]).all()
    assert (drawn["time"].to_numpy()[~event] == 10).all()
    assert drawn["time"][event].nunique() == event.sum() > 50


@pytest.mark.parametrize("entry", [None, "wait"])
@pytest.mark.parametrize("form", [0, 1], ids=["function", "text"])
@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_times_invert_the_cumulative_hazard(name, form, entry):
    drawn = sf.simulate(CLOSED_FORMS[name][form], DATA, max_time=10, entry=entry, seed=5)
    assert_spends_levels(drawn, CLOSED_FORMS[name][2], 0.0 if entry is None else WAIT)


def test_a_constant_hazard_gives_exponential_times():
    times = sf.simulate("log(2)", 40_000, max_time=np.inf, seed=1)["time"]
    assert_close([times.mean(), (times > 1).mean()], [0.5, np.exp(-2)], rtol=0, atol=0.008)


def test_covariates_drawn_with_the_same_seed_do_not_leak_into_the_times():
    noise = {"u": np.random.default_rng(1).exponential(size=5000)}
    drawn = sf.simulate("0", noise, max_time=np.inf, seed=1)
    assert abs(drawn["time"].corr(drawn["u"])) < 0.05


def test_breaks_reveal_a_brief_spike():
    drawn = sf.simulate(
        lambda t, d: np.where((t > 3) & (t < 3.001), 7, -np.inf), DATA, max_time=10, breaks=[3, 3.001], seed=5
    )
    assert_spends_levels(drawn, lambda t: np.exp(7) * np.clip(t - 3, 0, 0.001))


def test_the_share_that_drops_out_is_the_one_asked_for():
    drawn = sf.simulate("0", 40_000, max_time=np.inf, censoring=0.3, seed=1)
    # Competing exponential times end at the sum of their rates.
    assert_close([drawn["status"].mean(), drawn["time"].mean()], [0.7, 0.7], rtol=0, atol=0.012)
    drawn = sf.simulate("-1", 40_000, max_time=3, entry=1, censoring=0.3, seed=1)
    assert ((drawn["status"] == 0) & (drawn["time"] < 3)).mean() == pytest.approx(0.3, abs=0.01)
    assert (drawn["time"] > drawn["entry"]).all()


@pytest.mark.parametrize(
    "effect", [{"weight": lambda latency: 0.2 + 0 * latency}, {"surface": lambda latency, z: 0.2 * z}]
)
@pytest.mark.parametrize("entry", [None, "wait"])
def test_a_cumulative_effect_sums_weighted_doses_in_its_window(effect, entry):
    doses = np.random.default_rng(2).uniform(size=(N, 3))
    doses[::7, 1] = 0
    table = pd.DataFrame({"id": np.repeat(np.arange(N), 3), "tz": [0, 1, 4] * N, "z": doses.ravel()})
    table = table[table["z"] > 0].sample(frac=1, random_state=1)
    past = cumulative_effect(table, ll_fun=lambda t, tz: (t >= tz) & (t <= tz + 3.3), **effect)
    drawn = sf.simulate("-2", DATA, max_time=10, cumulative=past, id="id", entry=entry, seed=5)

    edges = np.array([0, 1, 3.3, 4, 4.3, 7.3, 10])
    in_window = np.array([[1, 1, 0, 0, 0, 0], [0, 1, 1, 1, 0, 0], [0, 0, 0, 1, 1, 0]])
    rates = np.exp(-2 + 0.2 * (doses * [2, 1, 3]) @ in_window)

    def cumulative_hazard(t):
        return (rates * np.clip(np.reshape(t, (-1, 1)) - edges[:-1], 0, np.diff(edges))).sum(axis=1)

    assert_spends_levels(drawn, cumulative_hazard, 0.0 if entry is None else WAIT)


def test_a_latency_weight_acts_on_time_since_exposure():
    table = pd.DataFrame({"id": np.arange(N), "tz": 2, "z": np.abs(X)})
    past = cumulative_effect(table, weight=np.log1p)
    drawn = sf.simulate("-3", DATA, max_time=10, cumulative=[past, past], id="id", seed=5)
    power = 2 * np.abs(X) + 1
    assert_spends_levels(
        drawn, lambda t: np.exp(-3) * (np.minimum(t, 2) + (np.maximum(t - 1, 1) ** power - 1) / power)
    )


def test_matrix_columns_have_a_row_for_each_subject():
    curves = DATA.assign(curve=list(np.outer(X, [1, 2, 3])))
    drawn = sf.simulate(lambda t, d: d.curve @ [2, 1, -1] - 2 + 0 * t, curves, max_time=10, seed=5)
    assert_spends_levels(drawn, CLOSED_FORMS["exponential"][2])


def test_text_sees_the_callers_variables():
    beta = 1.0  # noqa: F841
    assert_spends_levels(
        sf.simulate("beta * x - 2", DATA, max_time=10, seed=5), CLOSED_FORMS["exponential"][2]
    )


def test_the_data_is_kept_and_not_changed():
    before = DATA.copy()
    drawn = sf.simulate("x", DATA, max_time=10, entry=WAIT, seed=1)
    pd.testing.assert_frame_equal(DATA, before)
    pd.testing.assert_frame_equal(drawn.drop(columns=["entry", "time", "status"]), before)
    polars = sf.simulate("x", pl.from_pandas(DATA), max_time=10, entry="wait", seed=1)
    assert_close(polars["time"], drawn["time"])
    assert not drawn["time"].equals(sf.simulate("x", DATA, max_time=10, entry=WAIT, seed=2)["time"])


@pytest.mark.parametrize(
    ("log_hazard", "arguments", "words"),
    [
        ("x", {"max_time": 0}, "max_time"),
        ("x * t", {"max_time": np.inf}, "finite max_time"),
        ("-Inf", {"max_time": np.inf}, "never"),
        ("x", {"censoring": 30}, "censoring"),
        ("x", {"entry": 10}, "entry"),
        ("x", {"entry": [1, 2]}, "entry"),
        ("x", {"entry": "wiat"}, "Did you mean wait"),
        ("x", {"seed": "one"}, "seed"),
        ("x", {"id": "id"}, "cumulative"),
        ("x", {"data": DATA.assign(time=1)}, "column named time"),
        ("t", {"data": DATA.assign(t=1)}, "column named t"),
        ("x", {"data": DATA.assign(x=np.nan)}, "missing"),
        ("x", {"data": 10**12}, "limit"),
        ("arm", {}, "number"),
        (lambda t, d: d.wiat, {}, "Did you mean wait"),
        (lambda t, d: np.log(5 - t) - 5, {}, "missing"),
        (lambda t, d: 1 if t > 3 else 0, {}, "arrays"),
        (lambda t, d: d.x[:, None], {}, "shape"),
        (lambda t, d: np.sin(1e9 * t) - 5, {"data": 2}, "too rough"),
        (None, {}, "function"),
    ],
)
def test_bad_input_is_explained(log_hazard, arguments, words):
    with pytest.raises(sf.SurvFormulaError, match=words):
        sf.simulate(log_hazard, **{"data": DATA, "max_time": 10, "seed": 1, **arguments})


def test_a_cumulative_effect_needs_one_form_and_an_id():
    table = pd.DataFrame({"id": np.arange(N), "tz": 0, "z": 1.0})
    with pytest.raises(sf.ArgumentError, match="one of weight"):
        cumulative_effect(table)
    with pytest.raises(sf.SurvFormulaError, match="id"):
        sf.simulate("x", DATA, max_time=1, cumulative=cumulative_effect(table, weight=np.exp))
