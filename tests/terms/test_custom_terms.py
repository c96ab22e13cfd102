import pickle
import subprocess
import sys

import numpy as np
import pytest
from helpers import assert_close

import survformula as sf

DATA = sf.datasets.simulated_cohort(250)[0]
DATA["sex"] = np.where(DATA["id"] % 2, "F", "M")
DATA.loc[[4, 9], "bmi"] = np.nan
NEW = DATA.iloc[2:6]
KNOT = DATA["bmi"].median()
BY_HAND = "cbind(pmin(bmi - KNOT, 0), pmax(bmi - KNOT, 0))"
CUT = np.arange(0, 11, 2)


class bend(sf.Term):
    def __init__(self, x, knot=None):
        self.knot = np.median(x) if knot is None else knot

    def columns(self, x):
        sides = np.column_stack([np.minimum(x - self.knot, 0), np.maximum(x - self.knot, 0)])
        return sf.Columns(sides, names=["below", "above"])


class fading(sf.Term):
    def columns(self, x, *, time):
        return x * np.exp(-time / 4)


class shrunk(sf.Term):
    def __init__(self, group):
        self.levels = np.unique(group)

    def columns(self, group):
        return sf.Columns(group[:, None] == self.levels, self.levels, np.eye(len(self.levels)))


def fit_with(fitter, terms):
    if fitter == "pamm":
        ped = sf.as_ped("Surv(t, d) ~ bmi + age", DATA, cut=CUT)
        return sf.pamm(f"ped_status ~ interval + {terms.replace('bend(bmi', 'bend(bmi, KNOT')}", ped)
    return getattr(sf, fitter)(f"Surv(t, d) ~ {terms}", DATA, **({"cut": CUT} if fitter == "pem" else {}))


@pytest.mark.parametrize("fitter", ["coxph", "pem", "pamm", "gcm", "survreg", "coxnet"])
def test_a_term_is_its_columns_in_every_fitter(fitter):
    own, plain = fit_with(fitter, "bend(bmi) + age"), fit_with(fitter, f"{BY_HAND} + age")
    if fitter == "coxnet":
        assert_close(own.coef_at(0.01), plain.coef_at(0.01))
    else:
        assert_close([own.coef, own.se], [plain.coef, plain.se])


@pytest.mark.parametrize("template", ["%s * sex", "tv(%s, df=1)", "vc(%s, by=age, df=4)"])
def test_a_term_composes_and_predicts_with_what_it_learned(template):
    own, plain = fit_with("coxph", template % "bend(bmi)"), fit_with("coxph", template % BY_HAND)
    assert_close(own.survival(NEW, [2, 6]), plain.survival(NEW, [2, 6]))


def test_a_term_is_tested_and_drawn_as_a_whole():
    own, plain = fit_with("coxph", "age + bend(bmi)"), fit_with("coxph", f"age + {BY_HAND}")
    assert list(own.coef.index) == ["age", "bend(bmi)below", "bend(bmi)above"]
    assert_close(sf.anova(own), sf.anova(plain))
    assert_close(sf.cox_zph(own).table, sf.cox_zph(plain).table)
    assert_close(own.effect("bmi", at=[KNOT - 1, KNOT + 1], ref=KNOT)["estimate"], own.coef[1:] * [-1, 1])
    assert own.summary().term_tests.index.tolist() == ["bend(bmi)"]
    assert own.plot("bmi").get_xlabel() == "bmi"


@pytest.mark.parametrize("fitter", ["coxph", "pem", "gcm"])
def test_a_term_of_time_is_the_matching_tt(fitter):
    options = {"cut": CUT} if fitter == "pem" else {}
    own = fit_with(fitter, "fading(adas)")
    same = getattr(sf, fitter)("Surv(t, d) ~ tt(adas)", DATA, tt=lambda x, t: x * np.exp(-t / 4), **options)
    assert_close([own.coef, own.se], [same.coef, same.se])
    assert_close(own.survival(NEW, [3]), same.survival(NEW, [3]))


@pytest.mark.parametrize("fitter", ["coxph", "pem"])
def test_an_identity_penalty_is_a_random_effect(fitter):
    data = DATA.assign(band=(DATA["age"] // 5).astype(str))
    own, same = (
        getattr(sf, fitter)(f"Surv(t, d) ~ {term}", data) for term in ("shrunk(band)", "s(band, bs='re')")
    )
    assert_close([own.loglik, own.df], [same.loglik, same.df], rtol=1e-4)
    assert 1 < own.summary().smooths.iloc[0, 0] < 6


def test_settings_arrive_as_python_values():
    seen, mapping = {}, {"a": 1}

    class probe(sf.Term):
        def __init__(self, *parts, count, share, flag, word, points, given, fun):
            seen.update(count=count, share=share, flag=flag, word=word, given=given)
            seen.update(points=points.tolist(), fun=fun(np.ones(1)).item(), shapes=[x.shape for x in parts])

        def columns(self, *parts):
            return parts[0]

    settings = "count=2, share=0.5, flag=TRUE, word='w', points=1:2, given=mapping, fun=function(x) 3 * x"
    sf.model_matrix(f"~ probe(bmi, X, {settings})", DATA)
    assert [type(seen[name]) for name in ("count", "share", "flag")] == [int, float, bool]
    assert list(seen.values()) == [2, 0.5, True, "w", mapping, [1, 2], 3, [(248,), (248, 30)]]


def test_a_pickled_fit_carries_its_term_to_a_process_that_lacks_it():
    class centred(sf.Term):
        def __init__(self, x):
            self.mean = x.mean()

        def columns(self, x):
            return (x - self.mean) ** 2

    fit = sf.coxph("Surv(t, d) ~ centred(age)", DATA)
    script = (
        "import pickle, sys; fit = pickle.load(sys.stdin.buffer); "
        "print(fit.predict({'age': [55]}).item(), fit.update('. ~ . + adas').loglik)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(fit), capture_output=True, check=True
    )
    expected = [fit.predict({"age": [55]}).item(), fit.update(". ~ . + adas").loglik]
    assert_close(done.stdout.decode().split(), expected)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (lambda self, x: x > np.median(x), "Compute such values in __init__"),
        (lambda self, x: x[:, None] == np.unique(x // 10), "Compute such values in __init__"),
        (lambda self, x: np.array([x, x]), "np.column_stack"),
        (lambda self, x: x * self.absent, "raised AttributeError"),
        (lambda self, x: np.where(x > 60, np.nan, x), "not finite"),
        (lambda self, x: sf.Columns(x, ["a", "b"]), "1 different names"),
        (lambda self, x: sf.Columns(x, penalty=-np.eye(1)), "positive semi-definite"),
        (lambda self, x, z: x * z, "needs its argument z"),
        (lambda self: 1, "columns\\(self, x\\)"),
    ],
)
def test_a_faulty_term_is_explained(columns, message):
    faulty = type("faulty", (sf.Term,), {"columns": columns})
    with pytest.raises(sf.SurvFormulaError, match=message):
        sf.coxph(f"Surv(t, d) ~ {faulty.__name__}(age)", DATA)


@pytest.mark.parametrize(
    ("term", "message"), [("bend(bmi, nkot=3)", "knot"), ("bend(bmi, age)", "column age")]
)
def test_a_faulty_call_is_explained(term, message):
    with pytest.raises(sf.FormulaError, match=message):
        fit_with("coxph", term)
