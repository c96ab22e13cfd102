"""What is absurdly large is refused by name, and text that was misread is not made a factor."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import survformula as sf

rng, N = np.random.default_rng(0), 1200
ROW = np.arange(N)
DATA = (
    pd.DataFrame(rng.normal(size=(N, 16)))
    .add_prefix("x")
    .assign(t=rng.exponential(size=N), d=ROW % 2, id=ROW)
)
SMALL = DATA.head(60)


def cox(rhs, data=DATA, **options):
    return sf.coxph(f"Surv(t, d) ~ {rhs}", data, **options)


TOO_LARGE = {
    "x0 + " * 100_001 + "x1": "500,000",
    "I(" * 200 + "x0" + ")" * 200: "nested more than 60",
    "(.)^10": "10,000 interactions",
    "I(1:1e12)": "10,000,000",
    "cut(x0, 1e9)": "100,000",
    "factor(id)": "1,199 columns for 600 events(?s:.*)identifier",
    "x0 * strata(id)": "one for every 5 events",
    "factor(id %% 40):factor(id %/% 40)": "one for every 5 events",
    "tv(factor(id %% 60), df = 80)": "one for every 5 events",
    "tv(factor(id), df = 5)": "the limit is 5,000 columns",
    "ns(x0, df = 1e6)": "1,000",
    "s(x0, k = 1e6)": "1000",
    "te(x0, x1, k = 70)": "1,?000",
    "pspline(x0, nterm = 1e6)": "1000",
    "poly(x0, 1e6)": "25",
    "poly(x0, x1, x2, x3, degree = 25)": "1,000 columns",
    "tv(x0, df = 1e6)": "200",
    "vc(x0, by = x1, df = 1e6)": "200",
}


@pytest.mark.parametrize("rhs", TOO_LARGE, ids=lambda rhs: rhs[:40])
def test_formulas(rhs):
    with pytest.raises(sf.SurvFormulaError, match=TOO_LARGE[rhs]):
        cox(rhs)


FORMULA, MANY = "Surv(t, d) ~ x0 + x1", np.linspace(0.1, 1, 999_000)
CALLS = {
    "exact ties": (lambda: cox("x0", DATA.assign(t=1), ties="exact"), "600 events among 1,200"),
    "cut": (lambda: sf.pem(FORMULA, DATA, cut=range(10**12)), "1,000,000"),
    "split rows": (lambda: sf.as_ped(FORMULA, DATA, cut=MANY), "4 GiB"),
    "a range of times": (lambda: cox("x0").survival(DATA, range(10**12)), "10,000,000"),
    "survival": (lambda: cox("x0").survival(DATA, MANY), "4 GiB"),
    "predict": (lambda: cox("x0").predict(DATA, time=MANY), "4 GiB"),
    "effect": (lambda: cox("tv(x0)").effect("x0", at=MANY[:3000], time=MANY[:3000]), "5,000,000"),
    "B": (lambda: sf.validate(cox("x0"), B=10**9), "100,?000"),
    "nfolds": (lambda: sf.cv_coxnet(FORMULA, DATA, nfolds=10**6), "fewer folds"),
    "nlambda": (lambda: sf.coxnet(FORMULA, DATA, nlambda=10**9), "10,?000"),
    "baselines": (lambda: sf.gcm(f"{FORMULA} + strata(id)", DATA), "2,000"),
    "transitions": (lambda: sf.coxph("Surv(t, factor(id)) ~ x0", DATA), "200"),
}


@pytest.mark.parametrize("name", CALLS)
def test_arguments(name):
    call, message = CALLS[name]
    with pytest.raises(sf.SurvFormulaError, match=message):
        call()


def with_text(values, stray=None):
    text = np.resize(np.array([str(value) for value in values], dtype=object), len(SMALL))
    text[0] = text[0] if stray is None else stray
    return SMALL.assign(z=text)


AGES = np.arange(40, 55)


@pytest.mark.parametrize(
    ("values", "stray"),
    [
        *(([1, 2], stray) for stray in ["NA", "", " ", "nan", "1,200", "1,200.5", "2,5"]),
        *((AGES, stray) for stray in ["#DIV/0!", "<40", "about 50", "1 200", "\uff14\uff15", "45.5"]),
    ],
)
def test_numbers_held_as_text(values, stray):
    with pytest.raises(sf.DataError, match="z is text that looks like numbers"):
        cox("z", with_text(values, stray))


@pytest.mark.parametrize("rhs", ["z", "x0 + strata(z)"])
@pytest.mark.parametrize("stray", ["caf\u00e9 ", "\u00a0caf\u00e9", "cafe\u0301", "caf\u00e9\u200b"])
def test_levels_that_look_the_same(rhs, stray):
    with pytest.raises(sf.DataError, match="differ only in spaces"):
        cox(rhs, with_text(["caf\u00e9", "bar"], stray))


def test_a_blank_level_needs_factor():
    data = with_text(["", "yes", "yes"])
    with pytest.raises(sf.DataError, match="blank"):
        cox("z", data)
    assert list(cox("factor(z)", data).coef.index) == ["factor(z)yes"]


def test_levels_that_differ_in_case():
    with pytest.warns(sf.SurvFormulaWarning, match="count as two"):
        cox("z", with_text(["TRUE", "True", "FALSE"]))


@pytest.mark.parametrize(
    "values", [AGES, ["AA", "Aa", "aa"], ["1", "2", "3a"], ["0", "1", "2+"], ["EU", "NA"]]
)
def test_codes_and_grades_are_factors(values):
    assert sf.model_matrix("~ z", with_text(values)).shape[1] == len(values) - 1


def test_text_has_only_the_levels_of_the_subset():
    data = with_text("abc")
    fit = cox("z", data, subset='z != "a"')
    assert list(fit.coef.index) == ["zc"]
    assert_close(fit.coef, cox("z", data[data["z"] != "a"]).coef)
    with pytest.raises(sf.DataError, match='level "a", which the fit did not see'):
        fit.predict(data)
