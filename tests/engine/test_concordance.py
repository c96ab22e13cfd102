from dataclasses import astuple

import numpy as np
import pytest
from helpers import assert_close, r_values

from survformula.engine import concordance as module
from survformula.engine import dominance
from survformula.engine.concordance import concordance, varying_concordance
from survformula.errors import ArgumentError

R = r_values("concordance")
DATA = {name: np.array(values) for name, values in R["data"].items()} | {"ymax": 15}


@pytest.fixture(params=["tile", "bits", "stretches", "tree", "varying tiles", "varying crowds"])
def method(request, monkeypatch):
    """Each way to the same numbers, forced on small data."""
    if request.param in ("bits", "stretches", "tree"):
        monkeypatch.setattr(module, "_RANK_FROM_PAIRS", 1)
    if request.param == "stretches":
        monkeypatch.setattr(dominance, "_STRETCH", 25)
    if request.param == "tree":
        monkeypatch.setattr(dominance, "COMPILED_FROM", 0)
        monkeypatch.setattr(dominance, "_STRETCH", 0)
    if not request.param.startswith("varying"):
        return concordance
    monkeypatch.setattr(module, "_TILE_EVENTS", 7)
    monkeypatch.setattr(module, "_TILE_ROWS", 11)
    if request.param == "varying crowds":
        monkeypatch.setattr(module, "_RANK_FROM_TIED_EVENTS", 2)
    return lambda risk, *args, **options: varying_concordance(
        lambda rows, times: risk[rows, None] + 0 * times, *args, **options
    )


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: "-".join([case["timewt"], *case["uses"]]))
def test_matches_r(method, case):
    options = {name: DATA[name] for name in case["uses"]}
    result = method(DATA["risk"], DATA["stop"], DATA["event"], timewt=case["timewt"], **options)
    assert_close(astuple(result)[:7], case["want"])


def test_varying_risks_match_r_on_split_data():
    result = varying_concordance(
        lambda rows, times: np.round(10 * DATA["risk"][rows, None]) + np.outer(DATA["slope"][rows], times),
        DATA["stop"],
        DATA["event"],
        **{name: DATA[name] for name in ("start", "strata", "weights")},
    )
    assert_close(astuple(result)[:7], R["varying"])


def test_untied_data_without_censoring_give_kendalls_tau(method):
    risk, stop = np.random.default_rng(0).random((2, 60))
    tau = (np.sign(risk - risk[:, None]) * np.sign(stop[:, None] - stop)).sum() / (60 * 59)
    result = method(risk, stop, np.ones(60, bool), with_se=False)
    assert result.concordance == pytest.approx((tau + 1) / 2)
    assert np.isnan(result.se)


def test_zero_weights_equal_dropped_rows(method):
    keep = DATA["stop"] % 4 != 1
    columns = [DATA[name] for name in ("risk", "stop", "event")]
    weighted = method(*columns, weights=keep * 1.0, timewt="S")
    dropped = method(*(column[keep] for column in columns), timewt="S")
    assert_close(astuple(weighted)[:7], astuple(dropped)[:7])


@pytest.mark.parametrize("event", [False, True])
def test_no_comparable_pair_gives_nan(method, event):
    assert np.isnan(method(np.arange(3.0), np.ones(3), np.full(3, event)).concordance)


def test_risks_a_rounding_error_apart_are_tied(method):
    assert method(np.array([0.1 + 0.2, 0.3]), np.array([1.0, 2.0]), np.ones(2, bool)).tied_x == 1


def test_censoring_weights_are_refused_for_start_stop_rows():
    with pytest.raises(ArgumentError, match="censoring distribution"):
        concordance(DATA["risk"], DATA["stop"], DATA["event"], start=DATA["start"], timewt="n/G2")
