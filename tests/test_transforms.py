import pickle

import formulaic
import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest
import statsmodels.formula.api as smf
from formulaic.transforms import TRANSFORMS
from helpers import assert_close

import survformula as sf
from survformula import transforms
from survformula.transforms import alr, fpc, ilr, ns, vc

NAMES = {"alr": alr, "fpc": fpc, "ilr": ilr, "ns": ns, "vc": vc}
DATA = sf.datasets.simulated_cohort(200)[0].set_axis(np.arange(200)[::-1] * 3)
DATA["brisk"] = DATA["MVPA"].where(DATA["MVPA"] > 15, 0)
DATA["group"] = np.array(["a", "b", "c"])[DATA["id"] % 3]
SOME = DATA.iloc[[7, 3, int(DATA["brisk"].argmin())]]
SIGNS, KNOTS, LIMITS = [[1, 1, -1], [1, -1, 0]], [24, 28], {"brisk": 15}
TERMS = [
    "ilr(S, SB, LIPA, MVPA, sbp='ward')",
    "ilr(S, SB, LIPA, sbp=SIGNS, keep=2)",
    "ilr(S, SB, LIPA + MVPA, pivot='SB')",
    "ilr(S, SB, brisk, zeros='lrem', dl=LIMITS)",
    "alr(S, SB, brisk, ref='S', zeros='multiplicative')",
    "ns(bmi)",
    "ns(bmi, 4)",
    "ns(bmi, knots=KNOTS)",
    "fpc(X, m=2)",
    "fpc(X, pve=0.9)",
    "vc(adas, by=age, df=5)",
    "vc(group, age, 4)",
    "vc(ilr(S, SB, LIPA, sbp='ward'), by=age, df=4)",
]
MODEL = "ilr(S, SB, brisk, zeros='lrem') + alr(LIPA, MVPA) + ns(bmi) + fpc(X, m=2) + vc(adas, by=age, df=4)"


@pytest.fixture
def registered():
    transforms.register()
    yield
    for name in NAMES:
        del TRANSFORMS[name]


def by_formulaic(term, data, new):
    matrix = formulaic.model_matrix(f"0 + {term}", data, context=globals())
    spec = pickle.loads(pickle.dumps(matrix.model_spec))
    return matrix, spec.get_model_matrix(new, context=globals())


def by_patsy(term, data, new):
    matrix = patsy.dmatrix(f"0 + {term}", data, return_type="dataframe")
    return matrix, patsy.build_design_matrices([matrix.design_info], new, return_type="dataframe")[0]


@pytest.mark.parametrize("host", [by_formulaic, by_patsy])
@pytest.mark.parametrize("term", TERMS)
def test_a_host_gets_our_columns_and_keeps_what_they_learned(host, term):
    ours = sf.model_matrix(f"~ {term}", DATA)
    fitted, new = host(term, DATA, SOME)
    assert_close(fitted, ours)
    assert_close(new, ours.loc[SOME.index])
    assert list(new.index) == list(SOME.index)


@pytest.mark.parametrize("host", [by_formulaic, by_patsy])
@pytest.mark.parametrize("term", ["ilr(S, SB, LIPA, sbp='ward')", "ns(S)", "vc(adas, by=S)"])
def test_incomplete_rows_are_left_to_the_host(host, term):
    gaps = DATA.assign(S=DATA["S"].where(DATA["id"] % 10 > 0))
    ours, theirs = sf.model_matrix(f"~ {term}", gaps), host(term, gaps, SOME)[0]
    assert_close(theirs, ours)
    assert list(theirs.index) == list(ours.index)


@pytest.mark.parametrize("term", ["fpc(curves)", "ilr(parts, pivot='SB')"])
def test_a_matrix_is_a_variable(term):
    data = {"curves": np.stack(DATA["X"]), "parts": DATA[["S", "SB", "LIPA"]]}
    design = patsy.dmatrix(f"0 + {term}", data).design_info
    (first,) = patsy.build_design_matrices([design], {name: rows[:2] for name, rows in data.items()})
    ours = sf.model_matrix("~ " + term.replace("curves", "X").replace("parts", "S, SB, LIPA"), DATA)
    assert_close(first, ours[:2])


def test_formulaic_reads_polars():
    frame = pl.from_dict(DATA[["S", "SB", "bmi"]].to_dict("list"))
    matrix = formulaic.model_matrix("0 + alr(S, SB, ref='S') + ns(bmi)", frame, output="numpy")
    assert_close(matrix, sf.model_matrix("~ alr(S, SB, ref='S') + ns(bmi)", DATA))


def test_patsy_learns_from_all_its_chunks():
    design = patsy.incr_dbuilder("0 + ns(bmi)", lambda: iter([DATA[:50], DATA[50:]]))
    assert_close(patsy.build_design_matrices([design], DATA)[0], sf.model_matrix("~ ns(bmi)", DATA))


def wrapped(x):
    return ns(x)


@pytest.mark.parametrize(
    ("host", "term"),
    [(by_patsy, "transforms.ns(bmi)"), (by_patsy, "wrapped(bmi)"), (by_formulaic, "wrapped(bmi)")],
)
def test_a_call_that_would_forget_its_state_is_refused(host, term):
    with pytest.raises(ValueError, match="bare name" if host is by_patsy else "wrapped"):
        host(term, DATA, SOME)


@pytest.mark.parametrize(
    ("term", "message"), [("ilr(S, brisk)", "brisk is zero"), ("fpc(X, m='aic')", "own")]
)
def test_our_errors_reach_the_user(term, message):
    with pytest.raises((patsy.PatsyError, sf.SurvFormulaError), match=message):
        patsy.dmatrix(term, DATA)


def test_only_register_touches_the_registry():
    assert not NAMES.keys() & TRANSFORMS.keys()


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
def test_statsmodels_predicts_with_the_state_of_its_fit(engine, registered, monkeypatch):
    from statsmodels import formula

    if hasattr(formula, "options"):
        monkeypatch.setattr(formula.options, "formula_engine", engine)
    elif engine == "formulaic":
        pytest.skip("statsmodels 0.14 has only patsy")
    model = smf.ols(f"t ~ {MODEL}", DATA).fit()
    columns = sf.model_matrix(f"~ {MODEL}", DATA).assign(one=1)
    expected = pd.Series(columns.to_numpy() @ np.linalg.lstsq(columns, DATA["t"])[0], DATA.index)
    assert_close(model.predict(SOME), expected[SOME.index])


@pytest.mark.filterwarnings("ignore:Starting with pandas version 4")  # lifelines' own calls
def test_lifelines_fits_our_model_and_predicts(registered):
    lifelines = pytest.importorskip("lifelines")
    theirs = lifelines.CoxPHFitter().fit(DATA, "t", "d", formula=MODEL)
    ours = sf.coxph(f"Surv(t, d) ~ {MODEL}", DATA)
    assert_close(theirs.log_likelihood_, ours.loglik)
    assert_close(theirs.predict_log_partial_hazard(SOME), ours.predict(SOME), atol=1e-3)
