"""Sums over risk sets, against the table of rows by nodes."""

import numpy as np
import pytest
from helpers import assert_close

from survformula.engine.range_sums import RangeSums
from survformula.engine.risk_sets import FollowUp, at_event_times


@pytest.mark.parametrize("late_entry", [False, True])
@pytest.mark.parametrize(
    "sizes",
    [[2] * 300, [1, 3, 7, 20] * 15, [3] * 40 + [700] + [2] * 40, [150] * 17],
    ids=["pairs", "short", "one long", "all long"],
)
def test_strata_of_any_sizes_keep_their_sums_apart(sizes, late_entry):
    rng = np.random.default_rng(0)
    strata = np.arange(len(sizes)).repeat(sizes)
    stop = rng.random(len(strata))
    start = stop * rng.random(len(stop)) if late_entry else None
    rows = FollowUp(start, stop, rng.random(len(stop)) < 0.8, strata).sorted()[0]
    sets = at_event_times(rows)
    table = (rows.strata[:, None] == sets.strata) & (sets.times <= rows.stop[:, None])
    if late_entry:
        table &= rows.start[:, None] < sets.times
    risk = 10.0 ** rng.uniform(-30, 30, len(sizes))[rows.strata]
    by_row, by_node = 1 + rng.random((rows.n, 3)), 1 + rng.random((sets.size, 2))
    sums = RangeSums(sets)
    method = sums.method(risk)
    assert_close(sums.to_nodes(method, by_row, risk) / ((table.T * risk) @ by_row), np.ones((sets.size, 3)))
    assert_close(sums.to_rows(method, by_node), table @ by_node)
