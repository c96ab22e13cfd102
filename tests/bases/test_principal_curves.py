import numpy as np
import pytest
from helpers import assert_close

from survformula.bases.fpca import principal_curves, trapezoid_weights
from survformula.errors import ArgumentError, DataError

tall_and_wide = pytest.mark.parametrize("shape", [(200, 30), (25, 300)])


def curves_with(sizes, shape, grid):
    """Curves whose weighted singular values and components are known."""
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(shape[0], len(sizes)))
    scores = np.linalg.qr(scores - scores.mean(axis=0)).Q * sizes
    components = np.linalg.qr(rng.normal(size=(shape[1], len(sizes)))).Q
    components /= np.sqrt(trapezoid_weights(grid))[:, None]
    signs = np.sign(components[np.abs(components).argmax(axis=0), range(len(sizes))])
    return np.sin(grid) + scores @ components.T, scores * signs, components * signs


@tall_and_wide
def test_components_of_very_different_sizes_are_recovered(shape):
    sizes = np.array([1, 0.3, 1e-2, 2e-3, 1e-4, 1e-6, 1e-9])
    grid = np.linspace(0, 2, shape[1]) ** 2
    curves, scores, components = curves_with(sizes, shape, grid)
    learned = principal_curves(curves, grid)
    assert learned.rank == principal_curves(curves, grid, most=2).rank == 7
    assert_close(learned.mean, np.sin(grid))
    assert_close(learned.explained, sizes**2 / (sizes**2).sum(), rtol=1e-5, atol=0)
    assert_close(learned.components[:, :5], components[:, :5], rtol=0, atol=1e-9)
    assert_close(learned.components, components, atol=1e-4)
    assert_close(learned.scores(curves, 4), scores[:, :4], rtol=0, atol=1e-11)


@tall_and_wide
def test_rank_ignores_rounding_under_a_large_mean(shape):
    curves, _, _ = curves_with(np.array([3.0, 2, 1]), shape, np.linspace(0, 1, shape[1]))
    assert principal_curves(curves + 1e8).rank == 3
    assert principal_curves(np.random.default_rng(2).normal(size=shape)).rank == min(shape[0] - 1, shape[1])


def test_weights_integrate_by_trapezoids():
    grid = np.array([0, 1, 3, 7.0])
    assert trapezoid_weights(grid) @ grid**2 == pytest.approx(np.trapezoid(grid**2, grid))


def test_counts_interpolation_and_gaps():
    curves, _, components = curves_with(np.sqrt([6, 3, 1]), (40, 5), np.linspace(0, 1, 5))
    gappy = np.vstack([curves, [9, 9, np.nan, 9, 9]])
    learned = principal_curves(gappy, most=2)
    assert [learned.count_for(share) for share in (0.5, 0.6, 0.61, 0.9, 1)] == [1, 1, 2, 2, 3]
    assert_close(learned.at([0.125, 1], 2), [components[:2, :2].mean(axis=0), components[-1, :2]])
    assert np.isnan(learned.scores(gappy, 2)).sum(axis=1).tolist() == [0] * 40 + [2]


def test_bad_input_is_explained():
    curves, _, _ = curves_with(np.array([2.0, 1]), (10, 5), np.linspace(0, 1, 5))
    learned = principal_curves(curves)
    for call, error, words in [
        (lambda: learned.scores(curves, 3), ArgumentError, "rank 2"),
        (lambda: learned.scores(curves[:, :4], 1), DataError, "4 points"),
        (lambda: learned.at([1.1], 1), ArgumentError, "outside"),
        (lambda: learned.count_for(95), ArgumentError, "pve"),
        (lambda: principal_curves(curves, [1, 2, 3]), ArgumentError, "3 points"),
        (lambda: principal_curves(curves, [1, 2, 2, 3, 4]), ArgumentError, "increasing"),
        (lambda: principal_curves(curves[[0, 0, 0]]), DataError, "all the same"),
        (lambda: principal_curves(curves[:1]), DataError, "two curves"),
        (lambda: principal_curves(curves + np.inf), DataError, "infinite"),
    ]:
        with pytest.raises(error, match=words):
            call()
