import numpy as np
import pandas as pd
import pytest
from helpers import assert_close
from matplotlib import pyplot

import survformula as sf

PAST = 'cumulative(latency(tz), z, tz_var = "tz", knots = 4)'


@pytest.fixture(scope="module")
def tables():
    people, doses = sf.datasets.simulated_cohort(300)
    return people.assign(g=np.array(["$a", "_b", "$c$"])[people["id"] % 3]), doses


@pytest.fixture(scope="module")
def fit(tables):
    terms = f"ilr(S, SB, LIPA, MVPA) + tv(age) + ns(bmi) + fpc(X) + vc(adas, by = age) + {PAST}"
    return sf.coxph(f"Surv(t, d) ~ {terms}", list(tables), id="id")


def cox(terms, tables):
    return sf.coxph(f"Surv(t, d) ~ {terms}", tables[0])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_each_term_gets_a_panel_along_its_own_axis(fit):
    axes = fit.plot()
    assert [ax.get_xlabel() for ax in axes[1:]] == ["time", "bmi", "grid", "age", "latency"]
    assert [ax.get_ylabel() for ax in axes[1:3]] == ["Log hazard ratio per unit", "Log hazard ratio"]
    assert_close(axes[0].lines[1].get_xdata(), fit.coef.iloc[:3])
    for ax, term in zip(axes[1:], ["age", "bmi", "X", "adas", "z"], strict=True):
        assert_close(ax.lines[0].get_ydata(), fit.effect(term)["estimate"])


def test_band_is_the_effects(fit):
    options = {"ref": 25, "level": 0.9, "simultaneous": True}
    drawn = fit.plot("bmi", **options).collections[0].get_paths()[0].vertices[:, 1]
    effect = fit.effect("bmi", **options)
    assert_close(np.unique(drawn), np.unique(effect[["lower", "upper"]]))


def test_a_changing_effect_stands_beside_the_constant_one(tables):
    ax = cox("adas + tv(age)", tables).plot("age")
    assert legend(ax) == ["constant effect"]
    assert_close(ax.lines[1].get_ydata()[0], cox("adas + age", tables).coef["age"])


def test_a_changing_curve_is_drawn_at_several_times(tables):
    fit = cox("tv(ns(bmi), df = 1)", tables)
    assert len(legend(fit.plot())) == 3
    ax = fit.plot(time=[1, 5])
    assert legend(ax) == ["1", "5"]
    assert_close(ax.lines[1].get_ydata(), fit.effect("bmi", time=5)["estimate"])


def test_levels_get_a_curve_each_and_keep_their_text(tables):
    ax = cox("s(age, by = g, k = 4)", tables).plot()
    ax.figure.canvas.draw()
    assert sorted(legend(ax)) == [r"\$a", r"\$c\$", "\N{ZERO WIDTH SPACE}_b"]


def test_two_continuous_axes_give_a_surface(tables):
    fit = cox("te(age, bmi, k = 3)", tables)
    drawn, want = fit.plot().collections[0].get_array().T.ravel(), fit.effect("age")["estimate"].to_numpy()
    assert 0 < drawn.mask.sum() < len(want) / 2  # the corners without data
    assert_close(drawn.compressed(), want[~drawn.mask])
    assert len(cox("te(age, bmi, adas, k = 3)", tables).plot()) == 3


def test_an_exposure_history_runs_along_time(fit):
    history = pd.DataFrame({"tz": range(10), "z": 1.0})
    ax = fit.plot("z", at=history)
    assert_close(ax.lines[0].get_ydata(), fit.effect("z", at=history)["estimate"])


def test_many_frailties_are_sorted(tables):
    fit = cox("frailty(id %% 50, theta = 0.3)", tables)
    assert_close(fit.plot().lines[1].get_xdata(), np.sort(fit.frailties["estimate"])[::-1])


def test_components_are_orthonormal(fit):
    lines = fit.plot("X", components=True).lines[:3]
    curves = np.array([line.get_ydata() for line in lines])
    assert_close(np.trapezoid(curves[:, None] * curves, lines[0].get_xdata()), np.eye(3))


def test_cox_baseline_is_the_curve_of_the_mean_row(tables):
    fit = cox("adas + tv(age)", tables)
    ax = fit.plot("baseline")
    times, hazard = ax.lines[0].get_data()
    curve = sf.survfit(fit, tables[0][["adas", "age"]].mean().to_frame().T).summary(times)
    assert_close(hazard, -np.log(curve["surv"]))
    upper = hazard * np.exp(1.959964 * curve["std_err"] / curve["surv"] / hazard)
    assert_close(ax.collections[0].get_paths()[0].vertices[:, 1].max(), upper.max())


@pytest.mark.parametrize(("fitter", "options"), [(sf.pem, {"cut": range(11)}), (sf.gcm, {})])
def test_baseline_is_the_hazard_of_the_mean_row(tables, fitter, options):
    fit = fitter("Surv(t, d) ~ tv(age) + strata(adas > 0)", tables[0], **options)
    times, hazard = (values[1:] for values in fit.plot("baseline").lines[1].get_data())
    row = pd.DataFrame({"age": [tables[0]["age"].mean()], "adas": 1})
    assert_close(hazard, fit.predict(row, type="hazard", time=times))


def test_effects_of_survreg_are_on_log_time(tables):
    fit = sf.survreg("Surv(t, d) ~ ns(bmi)", tables[0])
    assert fit.plot().get_ylabel() == "Log time ratio"
    with pytest.raises(sf.ArgumentError, match="no baseline hazard"):
        fit.plot("baseline")


def test_given_axes_are_used(fit):
    given = pyplot.subplots(1, 2)[1]
    assert list(fit.plot(["bmi", "baseline"], ax=given)) == list(given)


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        (None, {"at": [1, 2]}, "belong to one term"),
        ("bmi", {"simultanous": True}, "Did you mean simultaneous"),
        ("bmi", {"components": True}, "fpc"),
        ("baseline", {"ref": 1}, "no use for ref="),
        ([], {}, "empty"),
    ],
)
def test_errors_name_the_cause(fit, terms, options, message):
    with pytest.raises(sf.ArgumentError, match=message):
        fit.plot(terms, **options)
