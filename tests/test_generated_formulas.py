"""Generated formulas: R's answer where R has one, and otherwise a result or our own error."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from crossing import FITTERS, case_of, methods_of, with_responses
from helpers import assert_close, r_values
from hypothesis import given, settings
from hypothesis import strategies as st

import survformula as sf

pytestmark = pytest.mark.filterwarnings("ignore::survformula.SurvFormulaWarning")

R = r_values("generated")


@pytest.mark.parametrize("formula", R["fits"])
def test_against_r(formula):
    data, want = pd.DataFrame(R["data"]), R["fits"][formula]
    fit, design = sf.coxph(formula, data), sf.model_matrix(formula, data)
    assert list(fit.coef.index) == want["names"]
    assert_close(np.sin(np.arange(1, fit.n + 1)) @ design, want["design"], atol=1e-7)
    assert_close(fit.coef, want["coef"], rtol=1e-4, atol=1e-6)
    assert_close(fit.loglik, want["loglik"])


def calls(template, *arguments):
    return st.builds(template.format, *arguments)


def one_of(text):
    return st.sampled_from(text.split(";"))


COLUMNS = one_of("x;x;u;u;g;k;b;X;log(u);factor(k)")
SIZES = one_of("1;2;3;4;5")
SPECIALS = st.one_of(
    COLUMNS,
    calls("{}({}, df = {})", one_of("ns;bs;pspline;frailty;ridge"), COLUMNS, SIZES),
    calls("s({}, k = {}{})", COLUMNS, SIZES, one_of(';, by = g;, by = u;, bs = "cr";, bs = "ps"')),
    calls("{}({})", one_of("strata;cluster;offset;frailty;frailty.gaussian;tt"), COLUMNS),
    calls("{}(u, t, {})", one_of("ilr;alr;logratios"), COLUMNS),
    calls("fpc(X, m = {})", one_of('1;2;5;"aic"')),
    one_of('te(x, u, k = 3);s(g, bs = "re");ridge(x, u, theta = 1);poly(x, u, degree = 2)'),
)


def nested(inner):
    return st.one_of(
        calls(
            "tv({}, {})",
            inner,
            one_of("df = 1;df = 2;fun = log;degree = 0, df = 1;smooth = TRUE;df = 1, rank = 1"),
        ),
        calls("vc({}, by = {}, df = 2, degree = 1)", inner, COLUMNS),
        calls("{} {} {}", inner, one_of("+;+;:;*"), inner),
    )


def small_data(seed, n):
    """Simulated, with ties and gaps."""
    rng = np.random.default_rng(seed)
    columns = {
        "t": rng.integers(1, rng.choice([3, 20]), n) / 2,
        "d": rng.binomial(1, rng.choice([0.2, 0.8]), n),
        "x": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n).round(rng.choice([0, 2]))),
        "u": rng.uniform(1, 5, n) * rng.choice([1, 1000]),
        "k": rng.integers(0, 3, n),
        "g": rng.choice(["a", "b", "c"], n),
        "b": rng.random(n) < 0.3,
        "X": list(rng.normal(size=(n, 4))),
    }
    return with_responses(pd.DataFrame(columns))


RIGHT_SIDES = st.recursive(SPECIALS, nested, max_leaves=3)
DATA = st.builds(small_data, st.integers(0, 999), st.sampled_from([30, 60, 12, 3]))


def run_through(fitter, rhs, data):
    options = (
        {"tt": "function(x, t, ...) x * t"}
        if "tt(" in rhs and fitter.startswith(("coxph", "pem", "gcm"))
        else {}
    )
    with suppress(sf.SurvFormulaError):
        fit = FITTERS[fitter](rhs, data, **options)
        case = case_of(fitter, fit, data, "x", rows_predict_alike=False)
        for name, method in methods_of(fitter).items():
            if name not in ("plot", "to_statsmodels", "survfit", "update"):
                with suppress(sf.SurvFormulaError):
                    method(case)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(FITTERS)), RIGHT_SIDES, DATA)
def test_any_formula_in_any_fitter(fitter, rhs, data):
    run_through(fitter, rhs, data)


def test_a_smooths_test_does_not_depend_on_rounding():
    """The unpenalised directions have equal variances, so any rotation of them could be the first."""
    data, formula = small_data(641, 30), "Surv(t, d) ~ tv(s(X, k = 3), df = 1)"
    first, second = (sf.coxph(formula, rows).summary().smooths for rows in (data, data[::-1]))
    assert_close(first, second, rtol=1e-4)
