"""An argument of the wrong type or of an absurd size gets our own error, in every public function."""

import functools
import inspect
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import survformula as sf

FORMULA = "Surv(t, d) ~ x + u"


def alike(names, arguments):
    return dict.fromkeys(names, arguments)


@functools.cache
def examples():
    """Each function or method, with arguments that it accepts."""
    rng, n = np.random.default_rng(2), 40
    data = pd.DataFrame(rng.uniform(1, 5, (n, 6)), columns=list("txuabc"))
    data = data.assign(d=np.arange(n) % 4 // 3 ^ 1, id=np.arange(n), set=np.arange(n) // 4)
    data["state"] = pd.Categorical.from_codes(np.arange(n) % 3, ["none", "a", "b"])
    model, causes = {"formula": FORMULA, "data": data}, {"formula": "Surv(t, state) ~ x", "data": data}
    fit, ped, parts = sf.coxph(**model), sf.as_ped(**model, cut=[0, 2, 5]), data[["a", "b", "c"]]
    hazards = {"newdata": ped.head(2), "fit": sf.pamm("ped_status ~ tend + x", ped)}
    stacked = sf.as_ped(**causes, cut=[0, 2, 5])
    by_cause = {"newdata": stacked[stacked["id"] == 1], "fit": sf.pamm("ped_status ~ cause", stacked)}
    balanced = sf.coxph("Surv(t, d) ~ ilr(a, b, c)", data)
    zeros = {"frame": parts.assign(a=parts["a"].mask(parts["a"] < 1.5, 0)), "dl": 1.5}
    calls = {
        **alike(["coxph", "gcm", "survreg", "model_matrix", "as_ped"], model),
        **alike(["anova", "drop1", "cox_zph", "concordance", "basehaz"], {"fit": fit}),
        **alike(["add_hazard", "add_cumu_hazard", "add_surv_prob"], hazards),
        **alike(["ilr", "alr", "clr", "closure"], {"x": parts}),
        **alike(["survfit", "survdiff"], model | {"formula": "Surv(t, d) ~ I(x > 3)"}),
        **alike(["auc", "brier"], {"fit": fit, "times": [3]}),
        "int_info": {"x": ped},
        **alike(["pem", "surv_split"], model | {"cut": [0, 2, 5]}),
        "gg_laglead": {"x": [0, 1, 2], "tz": [0, 1], "ll_fun": lambda t, tz: t >= tz},
        "pamm": {"formula": "ped_status ~ tend", "data": ped},
        "clogit": model | {"formula": "d ~ x + strata(set)"},
        "coxnet": model | {"nlambda": 3},
        "cv_coxnet": model | {"nlambda": 3, "nfolds": 3},
        "coda_coxnet": model | {"formula": "Surv(t, d) ~ logratios(a, b, c)", "nfolds": 3, "lambda_": 0.01},
        "select_effects": model | {"formula": "Surv(t, d) ~ I(x > 3)"},
        "finegray": causes,
        "add_term": hazards | {"term": "x"},
        "add_cif": by_cause,
        "composition": {"fit": balanced},
        "ilr_inverse": {"z": parts},
        "lr_em": zeros,
        "mult_repl": zeros,
        "plot_calibration": {"fit": fit, "time": 3, "groups": 2},
        "validate": {"fit": fit, "B": 3, "progress": False, "n_jobs": 1},
        "simulate": {"log_hazard": "-1", "data": data[["id", "x"]], "max_time": 5},
        "cumulative_effect": {"exposures": data.assign(tz=0, z=1), "weight": np.cos},
        "tmerge": {"data1": data[["id"]], "data2": data, "id": "id", "tstop": "t"},
    }
    found = {name: (getattr(sf, name), arguments) for name, arguments in calls.items()}
    results = [
        fit,
        sf.survreg(**model),
        sf.coxph(**causes),
        sf.coxnet(**calls["coxnet"]),
        sf.composition(balanced),
    ]
    results += [sf.survfit(**calls["survfit"]), sf.survfit(**causes), sf.cox_zph(fit)]
    needed = {"newdata": data.head(2), "times": [3], "term": "x", "name": "a", "x": parts, "lambda_": 0.01}
    needed |= {"cause": "a", "limit": 3, "source": "a", "target": "b", "amounts": [0.1], "total": 9}
    for result in results:
        for name, _ in inspect.getmembers(type(result), inspect.isfunction):
            if not name.startswith("_") and name != "to_statsmodels":
                method = getattr(result, name)
                arguments = {
                    key: needed[key] for key in inspect.signature(method).parameters if key in needed
                }
                found[f"{type(result).__name__}.{name}"] = method, arguments
    return found


def wrong_values():
    fit = examples()["anova"][1]["fit"]
    return {
        "None": None,
        "text": "3",
        "fit": fit,
        "list": ["a", None],
        "nan": np.nan,
        "huge": 10**12,
        "negative": -1,
    }


def calls_of(name):
    """Each way to spoil one argument."""
    function, given = examples()[name]
    for key, parameter in inspect.signature(function).parameters.items():
        if key == "n_jobs" or parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            continue
        for kind, value in wrong_values().items():
            if not (value is None and key not in given and parameter.default is None):
                yield key, kind, functools.partial(function, **given | {key: value})


@pytest.mark.filterwarnings("ignore::survformula.SurvFormulaWarning")
def test_a_spoilt_argument_gives_a_result_or_our_error():
    stray = []
    for name, (function, given) in examples().items():
        with suppress(sf.SurvFormulaError):  # but not a TypeError, for an example that lacks an argument
            function(**given)
        for key, kind, call in calls_of(name):
            try:
                call()
            except sf.SurvFormulaError:
                pass
            except Exception as error:
                stray.append(f"{name}({key}={kind}): {type(error).__name__}: {error}"[:110])
            pyplot.close("all")
    assert not stray, "\n".join(stray)


def test_every_public_function_has_an_example():
    functions = {name for name in sf.__all__ if inspect.isfunction(getattr(sf, name))}
    assert functions - set(examples()) == {"make_newdata"}  # whose arguments are the data's columns


@pytest.mark.parametrize("value", ["no", "FALSE", 2, [False]])
def test_a_switch_is_not_read_from_text(value):
    fit = examples()["anova"][1]["fit"]
    with pytest.raises(sf.ArgumentError, match="se_fit= must be True or False"):
        fit.predict(se_fit=value)
