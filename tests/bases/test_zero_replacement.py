import pickle

import numpy as np
import pytest
from helpers import assert_close
from scipy.stats import norm

from survformula.bases.zeros import METHODS, learn_pseudocount, learn_replacement
from survformula.errors import ArgumentError, DataError

NAMES = list("abcd")
LIMITS = np.array([0.01, 0.5, 0.4, 0.6])


def censored(n=80):
    rng = np.random.default_rng(1)
    truth = np.exp(
        rng.normal(size=(n, 4)) * 0.6 + rng.normal(size=(n, 1)) * [0, 0.5, 0.5, -0.3] + [2, 0, 0, 0]
    )
    return np.where(truth < LIMITS, 0, truth)


def em_row_by_row(x):
    """The published algorithm, with the first part as the reference."""
    zero = x[:, 1:] == 0
    y = np.log(np.where(zero, np.nan, x[:, 1:]) / x[:, :1])
    mean, covariance = np.nanmean(y, axis=0), np.cov(y[~zero.any(axis=1)].T)
    for _ in range(50):
        extra = np.zeros((3, 3))
        for row, lost, parts in zip(y, zero, x, strict=True):
            if lost.all():
                row[:] = np.log(0.65 * LIMITS[1:] / (parts[0] - 0.65 * LIMITS[1:].sum()))
            elif lost.any():
                slopes = covariance[lost][:, ~lost] @ np.linalg.inv(covariance[~lost][:, ~lost])
                residual = covariance[lost][:, lost] - slopes @ covariance[~lost][:, lost]
                m, s = mean[lost] + slopes @ (row - mean)[~lost], np.sqrt(np.diag(residual))
                u = (np.log(LIMITS[1:][lost] / parts[0]) - m) / s
                row[lost] = m - s * norm.pdf(u) / norm.cdf(u)
                extra[np.ix_(lost, lost)] += residual
        old = np.append(mean, covariance)
        mean, covariance = y.mean(axis=0), np.cov(y.T) + extra / (len(y) - 1)
        if np.abs(np.append(mean, covariance) - old).max() < 1e-4:
            break
    return np.column_stack([x[:, 0], x[:, :1] * np.exp(y)])


def test_em_is_the_published_algorithm():
    x = np.vstack([censored(), [9, 0, 0, 0]])
    assert_close(learn_replacement(x, "lrem", LIMITS, NAMES)(x), em_row_by_row(x), rtol=1e-10)


def test_em_does_not_depend_on_a_parts_unit():
    x, units = censored()[:40], np.array([1, 60, 0.1, 7])
    x = x[np.count_nonzero(x, axis=1) > 1]
    rescaled = learn_replacement(x * units, "lrem", LIMITS * units, NAMES)(x * units)
    assert_close(rescaled / units, learn_replacement(x, "lrem", LIMITS, NAMES)(x))


def test_multiplicative_replacement_has_its_closed_form():
    closed, unclosed = np.array([[0, 40, 60.0], [20, 30, 50]]), np.array([[0, 40, 60.0], [2, 3, 5]])
    assert_close(learn_replacement(closed, "multiplicative", 2, "abc")(closed)[0], [1.3, 39.48, 59.22])
    assert_close(
        learn_replacement(unclosed, "multiplicative", None, "abc")(unclosed)[0], [1.3 / 0.987, 40, 60]
    )


@pytest.mark.parametrize("method", METHODS)
def test_new_rows_use_what_was_learned(method):
    x = np.vstack([censored(), [1, np.nan, 0, 1]])
    replacement = pickle.loads(pickle.dumps(learn_replacement(x, method, LIMITS, NAMES)))
    together = replacement(x)
    assert_close(np.vstack([replacement(row[None]) for row in x]), together, rtol=1e-12)
    assert np.isnan(together[-1]).all()
    assert replacement(x[:0]).shape == (0, 4)
    assert 0 < replacement(np.array([[0, 1, 2, 1.0]]))[0, 0] < LIMITS[0]


def test_limits_may_be_named_or_zero_where_unused():
    x = censored()
    named = learn_replacement(x, "lrem", {"d": 0.6, "b": 0.5, "c": 0.4}, NAMES)
    assert_close(named(x), learn_replacement(x, "lrem", [0, 0.5, 0.4, 0.6], NAMES)(x))
    assert_close(named.limits, [x[:, 0].min(), 0.5, 0.4, 0.6])


@pytest.mark.parametrize(
    ("rows", "method", "dl", "error", "words"),
    [
        ([[1, -1], [1, 2]], "lrem", 1, DataError, "b is negative in 1 row"),
        ([[0, 0], [1, 2]], "multiplicative", 1, DataError, "Every part is zero"),
        ([[1, 0], [2, 0]], "multiplicative", None, DataError, "b is zero in every row"),
        ([[1, 0], [1, 2]], "multiplicative", 5, DataError, "smaller dl"),
        ([[1, 0], [0, 2]], "lrem", 0.1, DataError, "a part with no zeros"),
        ([[1, 0], [1, 2]], "lrem", 0.1, DataError, "rows without zeros"),
        ([[1, 0], [1, 2]], "lrem", [1, 0], ArgumentError, "not positive for b"),
        ([[1, 0], [1, 2]], "lrem", [1, 1, 1], ArgumentError, "3 values"),
        ([[1, 0], [1, 2]], "bayes", 1, ArgumentError, "zeros"),
    ],
)
def test_bad_input_is_explained(rows, method, dl, error, words):
    x = np.array(rows, dtype=float)
    with pytest.raises(error, match=words):
        learn_replacement(x, method, dl, "ab")(x)


@pytest.mark.parametrize(("cells", "added"), [([3, 0.2], 0), ([0, 1, 7], 1), ([0, 0.2, np.nan], 0.1)])
def test_the_pseudocount_suits_counts_and_shares(cells, added):
    assert learn_pseudocount(np.array([cells])) == added
