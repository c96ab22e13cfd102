import numpy as np
import pytest
from helpers import assert_close

from survformula.bases import logratios
from survformula.errors import ArgumentError

NAMES = ["S", "SB", "LIPA", "MVPA"]


def test_pivots_move_one_part_to_the_front():
    assert logratios.pivot_signs(4, 2).tolist() == [[-1, -1, 1, -1], [1, -1, 0, -1], [0, 1, 0, -1]]


def test_text_is_read_outermost_first_and_depth_first():
    signs = logratios.parse_partition("(((a, b), c), (e, d))", list("abcde"))
    described = [logratios.describe_balance(row, list("abcde")) for row in signs]
    assert described == ["a, b, c / d, e", "a, b / c", "a / b", "e / d"]
    matrix = logratios.balance_matrix(logratios.check_partition(signs[::-1], list("abcde")))
    assert_close(matrix @ matrix.T, np.eye(4))
    assert_close(matrix[-1], np.sqrt(6 / 5) * np.array([1 / 3, 1 / 3, 1 / 3, -1 / 2, -1 / 2]))


def test_parts_may_have_awkward_names():
    signs = logratios.parse_partition("(I(a + b), (`in bed`, light.pa))", ["in bed", "light.pa", "I(a + b)"])
    assert signs.tolist() == [[-1, -1, 1], [1, -1, 0]]


def test_deep_nesting_needs_no_recursion():
    names = [f"x{number}" for number in range(1200)]
    text = "".join(f"({name}, " for name in names[:-1]) + names[-1] + ")" * 1199
    assert np.array_equal(logratios.parse_partition(text, names), logratios.pivot_signs(1200))


@pytest.mark.parametrize(
    ("sbp", "words"),
    [
        ("(MVPA, (S, SB))", "leaves out LIPA"),
        ("((MVPA, S), (S, SB))", "leaves out LIPA and repeats S"),
        ("((MVPA, lipa), (S, SB))", "Did you mean LIPA"),
        ("(MVPA, LIPA, (S, SB))", "more than two"),
        ("((MVPA, LIPA), (S, SB)", "bracket open"),
        ("((MVPA, LIPA) (S, SB))", "misplaced"),
        ("((MVPA, LIPA), (S, SB)))", "misplaced"),
        ("", "misplaced"),
        ([[1, -1, 0, -1], [0, 1, 0, -1]], "leaves out LIPA"),
        ([[1, 1, -1, -1], [1, -1, 0, 0]], "2 x 4, not 3 x 4"),
        ([[1, 1, -1, -1], [1, 0, -1, 0], [0, 0, 1, -1]], "row 2"),
        ([[1, 1, -1, -1], [1, -1, 0, 0], [-1, 1, 0, 0]], "row 3"),
        ([[1, 1, -1, -1], [1, 1, 0, 0], [0, 0, 1, -1]], "row 2"),
        ([[1, 1, -1, -1], [2, -2, 0, 0], [0, 0, 1, -1]], "other than signs"),
        ([[1, 1], [1]], "not a matrix"),
    ],
)
def test_anything_but_a_full_partition_is_refused(sbp, words):
    with pytest.raises(ArgumentError, match=f"sbp.*{words}"):
        logratios.partition_signs(NAMES, sbp)


def test_ward_joins_the_parts_that_move_together():
    rng = np.random.default_rng(1)
    logs = rng.normal(size=(200, 2))[:, [0, 1, 0, 1]] + rng.normal(size=(200, 4)) * [0.1, 0.3, 0.1, 0.3]
    logs[0, 0] = np.nan
    signs = logratios.ward_signs(logs + np.array([0, 0, 50, 9]))
    assert [logratios.describe_balance(row, NAMES) for row in signs] == [
        "S, LIPA / SB, MVPA",
        "SB / MVPA",
        "S / LIPA",
    ]
