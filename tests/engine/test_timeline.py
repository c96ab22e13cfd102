import subprocess
import sys
from functools import reduce

import numpy as np
import pytest
from helpers import assert_close

from survformula.engine.recurrences import range_products
from survformula.engine.timeline import Runs, Timeline, dense_codes, running_total


@pytest.mark.parametrize("step", [1, 0.5, 1e6])
def test_codes_equal_those_from_sorting(step):
    values = np.random.default_rng(0).integers(-50, 900, 2000) * step
    for got, want in zip(dense_codes(values), np.unique(values, return_inverse=True), strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("n_runs", [3, 200])
def test_runs_do_not_share_an_infinity(n_runs):
    runs = Runs(running_total(np.random.default_rng(1).integers(1, 6, n_runs)))
    values = np.append(np.inf, np.arange(runs.bounds[-1] - 1.0))
    parts = np.split(values, runs.bounds[1:-1])
    assert_close(runs.accumulate(values), np.concatenate([part.cumsum() for part in parts]))
    backwards = np.concatenate([part[::-1].cumsum()[::-1] for part in parts])
    assert_close(runs.accumulate(values, reverse=True), backwards)


def test_risk_sets_match_their_definition_with_empty_strata():
    rng = np.random.default_rng(2)
    start, strata, weights = rng.integers(0, 9, 90), rng.choice([1, 2, 5], 90), rng.random(90)
    stop = start + rng.integers(1, 4, 90)
    line = Timeline(stop, start, strata)
    time, stratum = line.time[:, None], line.runs.owner[:, None]
    assert_close(line.at_risk(weights), ((start < time) & (time <= stop) & (strata == stratum)) @ weights)


def test_range_products_keep_their_order():
    matrices = np.random.default_rng(3).random((21, 2, 2))
    low, high = np.triu_indices(22)
    want = [reduce(np.matmul, matrices[a:b], np.eye(2)) for a, b in zip(low, high, strict=True)]
    assert_close(range_products(matrices, low, high), want)


def test_small_concordance_does_not_load_numba():
    code = (
        "import sys, numpy; from survformula.engine.concordance import concordance; "
        "x = numpy.arange(5000.0); "
        "assert concordance(-x, x, x > 0).concordance == 1; assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
