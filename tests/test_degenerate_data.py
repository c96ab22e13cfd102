"""Degenerate data gives a fit that says what is wrong with it, or an error that names the cause."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from crossing import FITTERS, case_of, methods_of, numbers, with_responses

import survformula as sf

rng, N = np.random.default_rng(0), 40
ROW = np.arange(N)
PLAIN = pd.DataFrame(rng.normal(size=(N, 2)), columns=["x", "z"]).assign(
    t=rng.uniform(0.1, 10, N), d=(rng.random(N) < 0.7) * 1, g=ROW % 3, w=1.0
)
WIDE = pd.DataFrame(rng.normal(size=(N, 50))).add_prefix("v")
t, d, x, g = (PLAIN[name] for name in "tdxg")

# The data, the right-hand side and any other arguments.
CASES = {
    "plain": (PLAIN, "x"),
    "one event": (PLAIN.assign(d=(ROW == 3) * 1), "x"),
    "no events": (PLAIN.assign(d=0), "x"),
    "all times tied": (PLAIN.assign(t=5.0), "x"),
    "all die at once": (PLAIN.assign(t=5.0, d=1), "x"),
    "a stratum with no events": (PLAIN.assign(d=d * (g > 0)), "x + strata(g)"),
    "a level with no events": (PLAIN.assign(d=d * (g < 2)), "x + factor(g)"),
    "a constant column": (PLAIN.assign(z=3.0), "x + z"),
    "only a constant": (PLAIN.assign(x=0.1), "x"),
    "separation by time": (PLAIN.assign(x=-t), "x + z"),
    "separation by rank": (PLAIN.assign(x=-t.rank(), d=1), "x"),
    "separation by status": (PLAIN.assign(x=d), "x + z"),
    "a separated smooth": (PLAIN.assign(x=-t), "s(x, k = 4)"),
    "a separated changing effect": (PLAIN.assign(x=d), "tv(x, df = 1)"),
    "more columns than rows": (PLAIN.join(WIDE), 'x + starts_with("v")'),
    "a zero time": (PLAIN.assign(t=t * (ROW != 1), d=d | (ROW == 1)), "x"),
    "negative times": (PLAIN.assign(t=t - 2), "x"),
    "some zero weights": (PLAIN.assign(w=(g > 0) * 1.0), "x + factor(g)", {"weights": "w"}),
    "all weights zero": (PLAIN.assign(w=0.0), "x", {"weights": "w"}),
    "events of zero weight": (PLAIN.assign(w=1.0 - d), "x", {"weights": "w"}),
    "early risks of e^700": (PLAIN.assign(z=700.0 * (t < 3)), "x + offset(z)"),
    "late risks of e^700": (PLAIN.assign(z=700.0 * (t > 3)), "x + offset(z)"),
    "an outlier": (PLAIN.assign(x=x.mask(ROW == 1, 1e6)), "x"),
    "huge values": (PLAIN.assign(x=x * 1e200), "x"),
    "tiny values": (PLAIN.assign(x=x * 1e-200), "x"),
    "one row": (PLAIN[d == 1].head(1), "x"),
    "no rows": (PLAIN.head(0), "x"),
    "no complete row": (PLAIN.assign(x=np.nan), "x"),
}


def fit_of(name, fitter):
    data, rhs, *options = CASES[name]
    data = with_responses(data)
    fit = FITTERS[fitter](rhs, data, **dict(*options))
    # Efron's tied events share their last jump in the fit, but not as new rows.
    return case_of(fitter, fit, data, "x", rows_predict_alike=name != "all die at once")


HAZARDS = "coxph|pem.*|pamm|gcm.*|causes"
ON_INTERVALS = "pem.*|pamm"
CURVES = "pem-curve|pamm|gcm.*"
NO_EVENTS = [(".*", "error: There are no events")]
NO_SPREAD = [("gcm.*", "error: There is only one event time"), ("pem-curve|pamm|survreg", "May be infinite")]
NO_SANDWICH = "causes", "error: .*robust=False.*infinite coefficient"
ALIASED = [("(?!coxnet).*", "Aliased, and so NaN")]

# For some fitters, what the error or the warnings must say. The others must fit without a word.
SAID = {
    "one event": [("gcm.*", "error: There is only one event time"), ("pem-curve|clogit", "May be infinite")],
    "no events": NO_EVENTS,
    "all times tied": NO_SPREAD,
    "all die at once": [*NO_SPREAD, ("clogit", "Aliased")],
    "a stratum with no events": [
        ("pamm", "error: .*stratify"),
        (f"{CURVES}|survreg", "May be infinite: .*g=0"),
    ],
    "a level with no events": [("(?!coxnet).*", r"May be infinite: factor\(g\)2\. ")],
    "a constant column": ALIASED,
    "only a constant": ALIASED,
    "separation by time": [NO_SANDWICH, ("coxph|gcm.*", "May be infinite: .*x")],
    "separation by rank": [("coxph|causes", "May be infinite: x"), ("clogit", "Aliased")],
    "separation by status": [("(?!coxnet).*", "May be infinite: .*x")],
    "a separated smooth": [NO_SANDWICH, ("coxph|gcm.*", "did not converge"), ("coxnet", "error: .*penalty")],
    "a separated changing effect": [
        (HAZARDS, "May be infinite: .*x"),
        (".*", "error: .*varies over follow-up"),
    ],
    "more columns than rows": [NO_SANDWICH, ("(?!coxnet).*", "Aliased.*May be infinite")],
    "a zero time": [(ON_INTERVALS, "error: .*0 or negative"), ("survreg", "error: .*positive times")],
    "negative times": [
        (ON_INTERVALS, "error: .*0 or negative"),
        ("survreg", "error: .*positive times"),
        ("gcm", "error: Follow-up starts at 0"),
        ("gcm-interval", "left is after right"),
    ],
    "some zero weights": [("clogit", "error: .*no weighted form"), *ALIASED],
    "all weights zero": NO_EVENTS,
    "events of zero weight": NO_EVENTS,
    "early risks of e^700": [(CURVES, "Aliased|did not converge|error: .*an offset")],
    "late risks of e^700": [("gcm-interval", "error: .*an offset")],
    "huge values": [(".*", "error: .*overflows")],
    "tiny values": ALIASED,
    "one row": [("gcm.*", "error: There is only one event time"), *ALIASED],
    "no rows": [(".*", "error: (The data has no rows|No row has)")],
    "no complete row": [(".*", "error: .*x in ")],
}


@pytest.mark.parametrize("fitter", FITTERS)
@pytest.mark.parametrize("name", CASES)
def test_the_fit_names_the_trouble_and_its_methods_raise_only_our_errors(name, fitter):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", sf.SurvFormulaWarning)
        try:
            case, said = fit_of(name, fitter), " ".join(str(one.message) for one in caught)
        except sf.SurvFormulaError as error:
            case, said = None, f"error: {error}"
        expected = next((text for fitters, text in SAID.get(name, ()) if re.fullmatch(fitters, fitter)), "^$")
        assert re.search(expected, said) and expected.count("error") >= (case is None)
        if case is None:
            return
        if fitter != "coxnet" and not case.fit.converged:
            assert "did not converge" in said and "did not converge" in " ".join(
                str(case.fit.summary()).split()
            )
        for method, call in methods_of(fitter).items():
            # statsmodels has warnings of its own, and plots are slow.
            if method != "to_statsmodels" and (method != "plot" or fitter == "coxph"):
                with suppress(sf.SurvFormulaError):
                    call(case)


@pytest.mark.parametrize("fitter", FITTERS)
@pytest.mark.parametrize("rows", [0, 2])
def test_new_data_with_no_complete_row_predicts_nan(fitter, rows):
    case = fit_of("plain", fitter)
    new = case.data.head(rows).assign(x=np.nan)
    predicted = numbers(case.fit.predict(new))
    assert len(predicted) == rows and np.isnan(predicted).all()
    if fitter != "coxnet":
        with pytest.raises(sf.SurvFormulaError):
            sf.survfit(case.fit, new)


def test_an_outlier_that_underflows_the_baseline_is_named():
    fit = sf.coxph("Surv(t, d) ~ x", PLAIN.assign(x=(x - t / 3).mask(ROW == 0, -1e6)))
    with pytest.raises(sf.DataError, match="outlier"):
        fit.survival(PLAIN, [4])


def test_a_coefficient_that_runs_away_in_one_step_is_named():
    """The only exposed row dies first, so that Newton's first step is about the number of rows."""
    with pytest.warns(sf.SurvFormulaWarning, match="May be infinite: z"):
        sf.coxph("Surv(t, d) ~ x + z", PLAIN.assign(z=(t == t.min()) * 1, d=1))
