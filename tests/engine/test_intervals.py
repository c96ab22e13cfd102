import numpy as np
import pytest

from survformula.engine.intervals import MAX_CUTS, choose_cuts, interval_ranges, split_rows
from survformula.errors import ArgumentError, DataError

STOP = np.array([2.0, 5.0, 4.0, 7.5])
EVENT = np.array([1, 0, 1, 1])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 2, 4, 7.5]),
        ({"max_time": 4}, [0, 2, 4]),
        ({"max_time": 9}, [0, 2, 4, 7.5, 9]),
        ({"cut": [6, 1, 6, 3]}, [0, 1, 3, 6]),
        ({"cut": range(0, 9, 2), "max_time": 5}, [0, 2, 4, 5]),
        ({"cut": [3, 6], "extra": [-1, 0, 1, 3, 6, 7]}, [0, 1, 3, 6]),
    ],
)
def test_cuts(options, expected):
    assert choose_cuts(None, STOP, EVENT, **options).tolist() == expected


def test_start_stop_data_is_cut_at_every_time_and_keeps_time_before_zero():
    assert choose_cuts(np.array([1.0, 0, 3, 3]), STOP, EVENT).tolist() == [0, 1, 2, 3, 4, 5, 7.5]
    assert choose_cuts(np.array([-2.0, 0, 3, 3]), STOP, EVENT, cut=[-5, -1, 8]).tolist() == [-2, -1, 8]


def test_rounding_error_makes_no_sliver():
    stop = np.arange(1, 10) / 10
    for cut in (np.arange(0, 1, 0.1), np.cumsum(np.full(9, 0.1))):
        cuts = choose_cuts(None, stop, np.ones(9), cut, extra=[0.1 + 0.2, 0.3 - 0.1 - 0.2 + 1e-16])
        assert cuts.tolist() == [0, *stop]


@pytest.mark.parametrize(
    "cut", [[], [0], [1, np.nan], [1, np.inf], [-1, 2], ["a"], [[1, 2]], range(MAX_CUTS * 1000)]
)
def test_bad_cuts_are_refused(cut):
    with pytest.raises(ArgumentError, match="cut"):
        choose_cuts(None, STOP, EVENT, cut)


def test_other_refusals():
    with pytest.raises(ArgumentError, match="max_time"):
        choose_cuts(None, STOP, EVENT, max_time=0)
    with pytest.raises(DataError, match="no events"):
        choose_cuts(None, STOP, 0 * EVENT)
    with pytest.raises(DataError, match="0 or negative in 1 of 4"):
        choose_cuts(None, STOP - 2, EVENT)
    with pytest.raises(DataError, match="10,000,000,000 rows"):
        split_rows(None, np.full(100_000, 1e5), np.arange(100_001.0))


def test_pieces_by_hand():
    start, stop, cuts = np.array([1.0, 2, 6, 5]), np.array([4.0, 3, 9, 8]), np.array([0.0, 2, 4, 6])
    assert np.array_equal(interval_ranges(start, stop, cuts), [[0, 1, 3, 2], [2, 2, 3, 3]])
    assert np.column_stack(split_rows(start, stop, cuts)).tolist() == [
        [0, 0, 1, 2, False],
        [0, 1, 2, 4, True],
        [1, 1, 2, 3, True],
        [3, 2, 5, 6, False],
    ]
