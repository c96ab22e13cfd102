"""The primitives that choose a method by size give the same answers on either side."""

import numpy as np
import pytest

import survformula as sf
from survformula.arrays import all_true, any_true
from survformula.engine import dominance, scatter
from survformula.engine.dominance import sums_below
from survformula.engine.linalg import conjugate_gradients, independent_columns, invert
from survformula.report.numbers import format_column


@pytest.mark.parametrize("sparse_from", [0, 10**9])
def test_scatter_is_a_matrix_product(monkeypatch, sparse_from):
    monkeypatch.setattr(scatter, "SPARSE_FROM_CELLS", sparse_from)
    rng = np.random.default_rng(0)
    slots, rows, values = rng.integers(6, size=40), rng.integers(9, size=40), rng.normal(size=40)
    dense = np.zeros((7, 9))
    np.add.at(dense, (slots, rows), values)
    matrix, scale = scatter.Scatter(slots, rows, dense.shape, values), rng.normal(size=9)
    for width in (1, 3):
        by_row, by_slot = rng.normal(size=(9, width)), rng.normal(size=(7, width))
        assert matrix.add_up(by_row, scale) == pytest.approx(dense * scale @ by_row)
        assert matrix.hand_out(by_slot) == pytest.approx(dense.T @ by_slot)


@pytest.mark.parametrize("n", [1, 63, 64, 65, 128, 300, 400])
@pytest.mark.parametrize("levels", [20, 1000])
@pytest.mark.parametrize("weighted", [False, True])
def test_sums_below_counts_the_points(monkeypatch, n, levels, weighted):
    monkeypatch.setattr(dominance, "_STRETCH", 200)
    rng = np.random.default_rng(n)
    level, limit, prefix = (
        rng.integers(levels, size=n),
        rng.integers(levels + 2, size=n + 1),
        np.arange(n + 1),
    )
    weight = rng.random(n) if weighted else np.ones(n)
    below = (np.arange(n) < prefix[:, None]) & (level < limit[:, None])
    assert sums_below(level, weight, prefix, limit) == pytest.approx(below @ weight)


def test_conjugate_gradients_solve_finely_near_the_maximum():
    rng = np.random.default_rng(1)
    diagonal, root, gradient = rng.uniform(1, 2, 30), rng.normal(size=(5, 30)), rng.normal(size=30) * 1e-4
    step = conjugate_gradients(lambda x: x / diagonal, lambda x: root.T @ (root @ x), gradient)
    assert step == pytest.approx(np.linalg.solve(np.diag(diagonal) + root.T @ root, gradient), abs=1e-9)


@pytest.mark.parametrize("size", [1, 5, 60, 61, 125])
def test_inverse_and_rank_do_not_mind_the_scale(size):
    rng = np.random.default_rng(size)
    columns, scale = rng.normal(size=(200, size)), 10.0 ** rng.uniform(-40, 40, size)
    gram, scales = columns.T @ columns, np.outer(scale, scale)
    assert invert(gram * scales) * scales == pytest.approx(np.linalg.inv(gram), abs=1e-14)
    repeated = np.column_stack([columns * scale, columns.sum(axis=1)])
    gram = repeated.T @ repeated
    assert independent_columns(gram, gram.diagonal()).tolist() == [True] * size + [False]


@pytest.mark.parametrize("mask", [[], [True], [False], [[True, False], [True, True]]])
def test_quick_checks_agree_with_numpy(mask):
    mask = np.array(mask, dtype=bool).T
    assert (all_true(mask), any_true(mask)) == (mask.all(), mask.any())


@pytest.mark.parametrize("n", [80, 900])
@pytest.mark.parametrize("ties", ["efron", "exact"])
@pytest.mark.parametrize("response", ["Surv(stop, status)", "Surv(start, stop, status)"])
@pytest.mark.parametrize("terms", ["x + z", "z + strata(g) + offset(g * z)", "x + strata(g) + cluster(id)"])
def test_the_summary_has_the_concordance_of_the_fit(n, ties, response, terms):
    rng = np.random.default_rng(n)
    start, x, z, g = rng.integers(30, size=n), rng.normal(size=n), *rng.integers(3, size=(2, n))
    data = {"start": start, "stop": start + rng.integers(1, 60, n), "status": rng.random(n) < 0.6}
    data |= {"x": x, "z": z, "g": g, "id": rng.integers(40, size=n)}
    fit = sf.coxph(f"{response} ~ {terms}", data, ties="efron" if "cluster" in terms else ties)
    whole = sf.concordance(fit)
    assert fit.summary().concordance == pytest.approx((whole.concordance, whole.se), rel=1e-12)


def test_the_smallest_number_sets_the_decimals_even_at_one_digit():
    assert format_column([30.0, 0.2, 4.0], 1) == ["30.0", " 0.2", " 4.0"]
