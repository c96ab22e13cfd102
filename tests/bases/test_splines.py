import pickle

import numpy as np
import pytest
from helpers import assert_close, r_values

from survformula.bases.splines import bspline_basis, natural_basis
from survformula.errors import ArgumentError, DataError, SurvFormulaWarning

R = r_values("splines")
X = np.arange(1.0, 11)
either_basis = pytest.mark.parametrize("learn", [bspline_basis, natural_basis])


@pytest.mark.parametrize("case", R["cases"], ids=lambda c: f"{c['kind']}-{c['sample']}-{c['arguments']}")
def test_columns_are_those_of_r(case):
    learn = {"bs": bspline_basis, "ns": natural_basis}[case["kind"]]
    basis = learn(R["samples"][case["sample"]], **case["arguments"])
    assert_close(basis.knots, sorted(case["knots"]), rtol=1e-10)
    assert_close(basis(R["at"]), case["values"], rtol=1e-9)
    assert basis(R["at"]).shape == (len(R["at"]), basis.size)


@either_basis
def test_missing_values_are_ignored_and_give_missing_rows(learn):
    gappy = np.append(X, np.nan)
    columns = pickle.loads(pickle.dumps(learn(gappy, df=5)))(gappy)
    assert_close(columns[:-1], learn(X, df=5)(X))
    assert np.isnan(columns[-1]).all()


def test_steps_are_closed_on_the_right():
    basis = bspline_basis(X, knots=[3, 6], degree=0, intercept=True)
    assert_close(basis([-5, 3, 3.01, 6, 99, np.nan]), [*np.eye(3)[[0, 0, 1, 1, 2]], [np.nan] * 3])
    assert_close(basis.breaks, [3, 6])


def test_only_a_natural_spline_breaks_at_its_boundary():
    assert_close(bspline_basis(X, knots=[3, 3, 6]).breaks, [3, 6])
    assert_close(natural_basis(X, knots=[3, 6]).breaks, [1, 3, 6, 10])


def test_a_knot_beyond_the_boundary_adds_an_empty_column():
    columns = bspline_basis(X, knots=[4, 12])(X)
    assert_close(columns, np.column_stack([bspline_basis(X, knots=[4])(X), 0 * X]))


@either_basis
@pytest.mark.parametrize(
    ("x", "arguments", "error", "words"),
    [
        (X, {"df": 1e9}, ArgumentError, "limit of 1000"),
        (X, {"df": 4.5}, ArgumentError, "whole number"),
        (X, {"df": "four"}, ArgumentError, "whole number"),
        (X, {"knots": [2, np.nan]}, ArgumentError, "knots= has a missing"),
        (X, {"knots": np.linspace(2, 3, 1001)}, ArgumentError, "limit"),
        (X, {"boundary": [1]}, ArgumentError, "two different"),
        (X, {"df": 5, "boundary": [20, 30]}, DataError, "No value lies inside"),
        ([2, 2], {"df": 4}, DataError, "all are 2"),
        ([np.nan], {"df": 4}, DataError, "missing"),
        ([1, -np.inf], {"df": 4}, DataError, "infinite"),
    ],
)
def test_bad_input_is_explained(learn, x, arguments, error, words):
    with pytest.raises(error, match=words):
        learn(x, **arguments)


def test_natural_knots_must_be_inside_the_boundary():
    with pytest.raises(DataError, match="every knot falls on the boundary"):
        natural_basis([0] * 20 + [8], df=3)
    with pytest.raises(ArgumentError, match="knot at 12"):
        natural_basis(X, knots=[4, 12])


def test_a_df_that_cannot_be_met_warns():
    with pytest.warns(SurvFormulaWarning, match="df=3 is used"):
        assert bspline_basis(X, df=2).size == 3
    with pytest.warns(SurvFormulaWarning, match="disagrees"):
        assert natural_basis(X, df=5, knots=[4]).size == 2
