import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values

import survformula as sf

R = r_values("cox")
load = sf.datasets.load


def digest(*columns):
    """As in cox.R: the first rows, a sum in which every row counts, and the counts of gaps and rows."""
    x = np.column_stack([np.asarray(column, dtype=float) for column in columns])
    total = (2 + np.cos(np.arange(1, len(x) + 1))) @ np.nan_to_num(x)
    return np.vstack([x[:2], total, np.isnan(x).sum(axis=0), np.full(x.shape[1], len(x))])


def fit_of(case):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Aliased")
        return sf.coxph(
            case["formula"], load(case["data"]), **(case["rows"] or {}), **(case["settings"] or {})
        )


def curve_values(c):
    return digest(c.time, c.n_risk, c.n_event, c.n_censor, c.surv, c.std_err, c.lower, c.upper)


def assert_same_test(test, want):
    assert list(test.table.index) == want["labels"]
    assert_close(test.table, want["table"], rtol=1e-5)
    assert_close(digest(test.time, test.x), want["x"])
    assert_close(test.var, want["var"], rtol=1e-5)
    by_time = np.add.reduceat(test.y.to_numpy(), np.flatnonzero(np.diff(test.time, prepend=-1)))
    assert_close(digest(by_time), want["y"], rtol=1e-5)


@pytest.mark.parametrize("name", R["fits"])
def test_estimates(name):
    want = R["fits"][name]
    fit = fit_of(want)
    summary = fit.summary()
    assert list(fit.coef.index) == want["names"]
    assert_close(fit.coef, want["coef"])
    assert_close(fit.se, want["se"])
    assert_close([fit.loglik_null, fit.loglik], want["loglik"])
    assert [fit.n, fit.nevent] == want["counts"]
    assert_close([fit.aic, fit.bic], want["criteria"])
    tests = summary.logtest, summary.sctest, summary.waldtest, summary.robscore
    assert_close([test.statistic for test in tests if test], want["tests"])
    assert_close(summary.concordance, want["concordance"], rtol=1e-3)  # rounding breaks some of R's ties
    assert_close(summary.rsq, want["rsq"])
    assert_close(fit.means, want["means"])
    assert_close(fit.predict(load(want["data"]).iloc[[2, 10, 19]], reference="zero"), want["lp"])


@pytest.fixture(scope="module", params=range(len(R["options"])))
def crossed(request):
    """Ties, weights, strata, start-stop rows, clusters and an offset, met in every pair."""
    want = R["options"][request.param]
    return fit_of(want), load("cgd").iloc[[1, 29, 76, 149]], want


def test_residuals(crossed):
    fit, _, want = crossed
    for kind, values in want["residuals"].items():
        assert_close(digest(fit.residuals(kind)), values, atol=1e-7)
    assert_close(digest(fit.residuals(weighted=True)), want["weighted"])
    assert_close(digest(fit.residuals("dfbeta", collapse="id")), want["collapsed"])
    assert_close(fit.naive_var, want["naive_var"])


def test_linear_predictors(crossed):
    fit, new, want = crossed
    for reference, values in want["lp"].items():
        assert_close(digest(*fit.predict(new, se_fit=True, reference=reference)), values)
    assert_close(digest(fit.linear_predictors), want["linear_predictors"])
    assert_close(digest(*fit.predict(new, "terms", se_fit=True)), want["terms"])


def test_expected_events(crossed):
    fit, new, want = crossed
    assert_close(digest(fit.predict(type="expected")), want["expected"])
    assert_close(digest(*fit.predict(new, "expected", se_fit=True)), want["new_expected"])


def test_curves(crossed):
    fit, new, want = crossed
    assert_close(curve_values(sf.survfit(fit)), want["mean_curve"])
    assert_close(curve_values(sf.survfit(fit, new, conf_type="log-log")), want["curves"])
    assert_close(digest(sf.basehaz(fit, centered=False)[["hazard", "time"]]), want["basehaz"])


def test_proportional_hazards(crossed):
    fit, _, want = crossed
    assert_same_test(sf.cox_zph(fit), want["zph"])


@pytest.mark.parametrize("name", [name for name in R["zph"] if name != "frailty"])
def test_kinds_of_proportionality_test(name):
    want = R["zph"][name]
    assert_same_test(sf.cox_zph(fit_of(want), **(want["options"] or {})), want)


def test_frailties_are_held_fixed_and_take_no_degrees_of_freedom():
    want = R["zph"]["frailty"]
    table = sf.cox_zph(fit_of(want)).table
    assert_close(table["chisq"], np.array(want["table"])[:, 0], rtol=1e-4)
    assert table["df"].tolist() == [1, 1, 2]


def test_the_plotted_smooth_and_band():
    ax = sf.cox_zph(fit_of(R["zph"]["rank"])).plot("karno", resid=False)
    x, *want = np.array(R["smooth"]).T
    assert_close(np.interp(x, *ax.lines[0].get_data()), want[0], atol=1e-5)
    band = ax.collections[0].get_paths()[0].vertices
    assert_close(np.unique(band[band[:, 0] == band[:, 0].max(), 1]), sorted(np.array(want)[1:, -1]))


@pytest.fixture(scope="module")
def strata_fit():
    return sf.coxph("Surv(time, status) ~ karno + age + strata(trt)", load("veteran"))


ROWS = pd.DataFrame({"karno": [40, 80], "age": [70, 50]}, ["frail", "well"])


def test_rows_without_strata_get_a_curve_in_each(strata_fit):
    curves = sf.survfit(strata_fit, newdata=ROWS)
    assert_close(curve_values(curves), R["curves"]["every_stratum"])
    assert_close(curves.table.iloc[:, 1:], R["curves"]["table"])
    assert_close(curve_values(sf.survfit(strata_fit, ROWS, ctype=1)), R["curves"]["ctype"])
    later = sf.survfit(strata_fit, ROWS, start_time=100, conf_type="plain", conf_int=0.9)
    assert_close(curve_values(later), R["curves"]["start_time"])


def test_paths_through_strata_and_gaps():
    fit = sf.coxph("Surv(start, stop, event) ~ age + transplant + strata(surgery)", load("heart"))
    paths = pd.DataFrame(R["curves"]["path_rows"])
    assert_close(curve_values(sf.survfit(fit, paths, id="who")), R["curves"]["paths"])
    shuffled = paths.iloc[[1, 4, 0, 2, 3]]
    assert_close(curve_values(sf.survfit(fit, shuffled, id=shuffled["who"])), R["curves"]["paths"])


def test_anova_and_drop1():
    formula = "Surv(rfstime, status) ~ age * hormon + factor(grade) + log(nodes) + strata(meno)"
    fit = sf.coxph(formula, load("gbsg"), weights="1 + pid %% 2")
    table = sf.anova(fit)
    assert list(table.index) == ["NULL", "age", "hormon", "factor(grade)", "log(nodes)", "age:hormon"]
    assert_close(table["loglik"], R["loglik"])
    assert_close(
        table[["chisq", "df"]][1:], np.column_stack([2 * np.diff(R["loglik"]), [1, 1, 2, 1, 1]]), 1e-5
    )
    assert_close(sf.drop1(fit), R["drop1"])
    assert_close(sf.drop1(fit, "~ factor(grade) + log(nodes) + hormon:age"), R["drop1"])
    assert_close(sf.drop1(fit, ["log( nodes )"]), [R["drop1"][0], R["drop1"][2]])
    assert len(sf.drop1(fit, ". ~ .")) == 6


@pytest.fixture(scope="module")
def printouts(strata_fit):
    veteran, lung, cgd, rows = load("veteran"), load("lung"), load("cgd"), ROWS
    plain = sf.coxph("Surv(time, status) ~ trt + celltype + karno", veteran)
    smaller = sf.coxph("Surv(time, status) ~ trt + karno", veteran)
    gaps = sf.coxph("Surv(time, status) ~ age + meal.cal + strata(sex)", lung)
    clustered = sf.coxph("Surv(tstart, tstop, status) ~ treat + age", cgd, cluster="id")
    return {
        "plain": plain,
        "summary(plain)": plain.summary(),
        "gaps": gaps,
        "summary(gaps)": gaps.summary(),
        "clustered": clustered,
        "summary(clustered)": clustered.summary(),
        "null": sf.coxph("Surv(time, status) ~ 1", veteran),
        "cox.zph(plain)": sf.cox_zph(plain),
        "cox.zph(gaps)": sf.cox_zph(gaps),
        "anova(plain)": sf.anova(plain),
        "anova(gaps)": sf.anova(gaps),
        "anova(smaller, plain)": sf.anova(smaller, plain),
        "drop1(plain, test = 'Chisq')": sf.drop1(plain),
        "survfit(plain)": sf.survfit(plain),
        "survfit(strata_fit, newdata = rows)": sf.survfit(strata_fit, rows),
        "survfit(clustered)": sf.survfit(clustered),
        "summary(survfit(smaller), times = c(30, 90))": sf.survfit(smaller).summary([30, 90]),
    }


@pytest.mark.parametrize("code", R["printouts"])
def test_printouts_character_for_character(printouts, code):
    assert str(printouts[code]).rstrip("\n") == "\n".join(R["printouts"][code]).rstrip("\n")
    assert "survformula" in printouts[code]._repr_html_()


def test_confint_tidy_and_glance(printouts):
    fit = printouts["plain"]
    assert_close(fit.confint(0.8), R["confint"])
    tidy, summary = fit.tidy(exponentiate=True, conf_level=0.8), fit.summary()
    assert_close(tidy[["conf_low", "conf_high"]], np.exp(R["confint"]))
    assert_close(tidy[["estimate", "std_error", "statistic", "p_value"]], summary.coefficients.iloc[:, 1:])
    row = fit.glance().iloc[0]
    assert (row["n"], row["nevent"], row["aic"]) == (137, 128, fit.aic)
    assert (row["statistic_log"], row["concordance"]) == (summary.logtest.statistic, summary.concordance[0])
