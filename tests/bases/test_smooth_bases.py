import pickle

import numpy as np
import pytest
from helpers import assert_close, r_values

from survformula.bases import smooths
from survformula.bases.splines import bspline_basis, natural_basis
from survformula.engine.linalg import row_product
from survformula.errors import ArgumentError, DataError, SurvFormulaWarning

R = r_values("smooths")
DATA, NEW = ({name: np.array(column) for name, column in R[part].items()} for part in ("data", "new"))
each_kind = pytest.mark.parametrize("kind", smooths.KINDS)


def penalised_coefficients(columns, penalties, strengths):
    gram = columns.T @ columns
    scaled = (a * S / np.trace(np.linalg.solve(gram, S)) for S, a in zip(penalties, strengths, strict=True))
    return np.linalg.solve(gram + sum(scaled), columns.T @ DATA["y"])


@each_kind
@pytest.mark.parametrize(("name", "k"), [("x", 10), ("z", 6)])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (1e6, 1e12)])
def test_a_penalised_fit_is_mgcvs_in_any_units(kind, name, k, scale, shift):
    x = DATA[name] * scale + shift
    smooth = pickle.loads(pickle.dumps(smooths.marginal_smooth(kind, x, k)))
    coefficients = penalised_coefficients(smooth(x), [smooth.penalty], [50])
    assert_close(smooth(NEW[name] * scale + shift) @ coefficients, R[name][kind])
    assert np.linalg.matrix_rank(smooth.penalty) == smooth.size - smooth.null_dimension


@each_kind
def test_a_tensor_product_fit_is_mgcvs(kind):
    margins = [
        smooths.tensor_margin(smooths.marginal_smooth(kind, DATA[name], k), DATA[name])
        for name, k in (("x", 5), ("z", 4))
    ]
    fitted, new = (row_product(margins[0](at["x"]), margins[1](at["z"])) for at in (DATA, NEW))
    coefficients = penalised_coefficients(fitted, smooths.tensor_penalties(margins), [300, 2000])
    assert_close(new @ coefficients, R["te"][kind])


def test_a_thin_plate_basis_spans_the_leading_eigenvectors():
    knots = np.sort(np.random.default_rng(1).lognormal(size=300))
    kernel = np.abs(knots[:, None] - knots) ** 3 / 12
    values, vectors = np.linalg.eigh(kernel)
    leading = vectors[:, np.argsort(-np.abs(values))[:12]]
    line = np.column_stack([np.ones(300), knots])
    steps = leading @ np.linalg.svd(line.T @ leading)[2][2:].T
    want = np.linalg.qr(np.column_stack([line, kernel @ steps])).Q
    got = smooths.marginal_smooth("tp", knots, 12)(knots)
    assert_close(got.T @ got / 300, np.eye(12))
    assert_close(want @ (want.T @ got), got, atol=1e-6)


def test_a_thin_plate_basis_thins_many_distinct_values():
    x = np.random.default_rng(2).normal(size=5000)
    breaks = smooths.marginal_smooth("tp", x, 10).breaks
    assert len(breaks) == smooths.MAX_THIN_PLATE_KNOTS
    assert_close(breaks[[0, -1]], [x.min(), x.max()])


@each_kind
def test_repeated_and_missing_values_get_their_own_rows(kind):
    values = np.append(np.arange(12.0), np.nan)
    smooth = smooths.marginal_smooth(kind, values, 5)
    picks = np.random.default_rng(3).integers(13, size=9000)
    assert_close(smooth(values[picks]), smooth(values)[picks])
    assert np.isnan(smooth(values)).sum(axis=1).tolist() == [0] * 12 + [5]


@pytest.mark.parametrize(
    ("case", "arguments"),
    [("plain", (5,)), ("narrow", (4, 3, (0, 8))), ("quadratic", (6, 2, (0, 8))), ("linear", (4, 1))],
)
def test_the_pspline_basis_is_survivals(case, arguments):
    assert_close(smooths.pspline_basis(NEW["x"], *arguments)(NEW["x"]), R["pspline"][case])


def test_roughness_of_a_cube_has_its_closed_form():
    # The integral of (6x)^2 from 1 to 3 is 12 * (27 - 1).
    x = np.linspace(1, 3, 30)
    basis = bspline_basis(x, df=7, intercept=True)
    cube = np.linalg.lstsq(basis(x), x**3)[0]
    assert cube @ smooths.spline_roughness(basis) @ cube == pytest.approx(312)
    assert np.linalg.matrix_rank(smooths.spline_roughness(natural_basis(x, df=5, intercept=True))) == 3


def test_centred_columns_sum_to_zero():
    columns = smooths.marginal_smooth("cr", DATA["x"], 6)(DATA["x"])
    null_space = smooths.sum_to_zero(columns.sum(axis=0))
    assert_close((columns @ null_space).sum(axis=0), np.zeros(5))
    assert_close(null_space.T @ null_space, np.eye(5))


def test_sizes_that_cannot_work_are_explained():
    with pytest.raises(DataError, match="Use k=4"):
        smooths.marginal_smooth("tp", [1, 2, 3, 4, 4], 10)
    with pytest.raises(ArgumentError, match="limit"):
        smooths.marginal_smooth("ps", DATA["x"], 10**7)
    with pytest.raises(ArgumentError, match="limit"):
        smooths.tensor_penalties([smooths.marginal_smooth("ps", DATA["x"], 30)] * 3)
    with pytest.warns(SurvFormulaWarning, match="k=3 is used"):
        assert smooths.marginal_smooth("cr", DATA["x"], 2).size == 3
