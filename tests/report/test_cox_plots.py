import numpy as np
import pytest
from helpers import assert_close
from matplotlib import pyplot

import survformula as sf


@pytest.fixture(scope="module")
def veteran():
    data = sf.datasets.load("veteran")
    return data.assign(fee=np.where(data["trt"] == 1, "$1 to $5", "_free"))


@pytest.fixture(scope="module")
def fit(veteran):
    return sf.coxph("Surv(time, status) ~ fee + karno + ns(age, df = 2)", veteran)


def test_forest_shows_ratios_limits_and_reference_levels(fit):
    ax = fit.plot_forest(level=0.9)
    ax.figure.canvas.draw()
    labels = [label.get_text().strip() for label in ax.get_yticklabels()]
    assert labels == ["fee", "_free", r"\$1 to \$5", "karno", "ns(age, df = 2)"]
    assert_close(ax.lines[0].get_xdata(), np.exp(fit.coef[:2]))
    bars = [bar[:, 0] for bar in ax.collections[1].get_segments() if len(bar)]
    assert_close(bars[1:], np.exp(fit.confint(0.9)[:2]))
    assert {"HR (90% CI)", "reference", "no single ratio", "<0.001"} <= {text.get_text() for text in ax.texts}
    assert len(fit.plot_forest("age").get_yticks()) == 2


def test_residuals_are_drawn_against_the_linear_predictor_or_any_variable(fit, veteran):
    _, given = pyplot.subplots()
    assert fit.plot_residuals(ax=given) is given
    assert_close(given.lines[1].get_data(), [fit.linear_predictors, fit.residuals("deviance")])
    shift = 2
    for against in ("log(diagtime + shift)", np.log(veteran["diagtime"] + shift)):
        points, smooth = fit.plot_residuals("martingale", against).lines[1:]
        assert_close(points.get_xdata(), np.log(veteran["diagtime"] + shift))
        assert np.abs(smooth.get_ydata()).max() < 1
    means = [bar[0, 1] for bar in fit.plot_residuals("martingale", "celltype").collections[0].get_segments()]
    assert_close(means, fit.residuals().groupby(veteran["celltype"], observed=True).mean())
    assert_close(fit.plot_residuals("martingale", "trt").lines[2].get_ydata(), [0, 0], atol=1e-7)


def test_influence_has_a_panel_for_each_coefficient(fit):
    axes = fit.plot_residuals("dfbeta")
    assert_close([ax.lines[1].get_ydata() for ax in axes], fit.residuals("dfbeta").T)


def test_schoenfeld_plot_labels_its_axis_in_time(fit):
    test = sf.cox_zph(fit, "log")
    ax = test.plot()[1]
    assert_close(ax.lines[0].get_data(), [test.x, test.y["karno"]])
    assert_close(np.exp(ax.get_xticks()), [float(label.get_text()) for label in ax.get_xticklabels()], 0.07)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.plot_residuals("score"), "type="),
        (lambda fit: fit.plot_residuals("dfbeta", ax=pyplot.gca()), "4 matplotlib axes"),
        (lambda fit: fit.update(". ~ tv(karno)").plot_residuals(), "against="),
        (lambda fit: fit.update(". ~ tv(karno)").plot_forest(), "No term"),
        (lambda fit: sf.cox_zph(fit).plot("carno"), "Did you mean karno"),
        (lambda fit: sf.cox_zph(fit).plot(df=1), "df=1"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(fit, call, words):
    with pytest.raises(sf.ArgumentError, match=words):
        call(fit)


@pytest.mark.parametrize(("fun", "high"), [("surv", True), ("event", False)])
def test_the_legend_keeps_clear_of_the_curves(veteran, fun, high):
    ax = sf.survfit("Surv(time, status) ~ trt", veteran).plot(fun)
    ax.figure.canvas.draw()
    box = ax.get_legend().get_window_extent().transformed(ax.transAxes.inverted())
    assert (box.y0 > 0.5) == high
