import pickle

import numpy as np
import pytest
from helpers import assert_close, r_values

import survformula as sf

R = r_values("porting")
lung, veteran, heart, pbc = map(sf.datasets.load, ["lung", "veteran", "heart", "pbc"])
NEW = veteran.iloc[[7, 19, 99]]
CAUSES = "Surv(time, factor(status)) ~ "


@pytest.fixture(scope="module")
def curves():
    return sf.survfit("Surv(time, status) ~ sex + ph.ecog", lung)


@pytest.fixture(scope="module")
def fit():
    return sf.coxph("Surv(time, status) ~ age + sex + wt.loss", lung)


def test_some_curves_match_r(curves):
    summary = curves[[4, "sex=1,ph.ecog=1"]].summary([100, 400], scale=365)
    assert_close(summary.drop(columns="strata"), R["some_curves"])
    assert_close(curves[:3].table.iloc[:, 1:], R["some_table"])
    assert_close(curves[0].quantile(scale=30)["quantile"], R["quantiles"])
    assert [one.table.index[0] for one in curves] == list(curves.table.index)
    assert len(curves) == 7


def test_a_picked_curve_is_the_curve_fitted_alone():
    formula = "Surv(start, stop, event) ~ surgery"
    picked, alone = sf.survfit(formula, heart)[-1], sf.survfit(formula, heart, subset="surgery == 1")
    assert picked.summary([5, 50, 500]).equals(alone.summary([5, 50, 500]))
    picked, alone = (
        sf.survfit(CAUSES + "sex", pbc)[::-1][0],
        sf.survfit(CAUSES + "sex", pbc, subset="sex == 'f'"),
    )
    assert_close(picked.table, alone.table)
    assert_close(picked.summary([900]).iloc[:, 2:], alone.summary([900]).iloc[:, 2:])


def test_a_picked_continuous_curve_is_still_exact_between_steps():
    model = sf.pem("Surv(time, status) ~ karno", veteran, cut=[0, 50, 1000])
    picked = pickle.loads(pickle.dumps(sf.survfit(model, NEW)["99"]))
    assert_close(picked.summary([33.3]).surv, model.survival(NEW, [33.3]).loc[99])


def test_a_plot_takes_units_and_pens(curves):
    ax = curves[:2].plot(xscale=365.25, xlim=(0, 730.5), col=["red", 2], lty=2, mark_time=False)
    assert ax.get_xlim() == (0, 2)
    assert_close(ax.lines[0].get_xdata()[1:], curves[0].time / 365.25)
    assert [(line.get_color(), line.get_linestyle()) for line in ax.lines] == [
        ("red", "--"),
        ("#D55E00", "--"),
    ]
    at_one_year = [text.get_text() for text in ax.texts if text.xy[0] == 1]
    assert at_one_year == [f"{count:g}" for count in curves[:2].summary(365.25).n_risk]


def test_product_form_matches_r():
    monthly = veteran.assign(time=np.ceil(veteran["time"] / 30))
    plain = sf.coxph("Surv(time, status) ~ karno", monthly)
    crossed = plain.update(". ~ . + offset(age / 50) + strata(trt)", weights="1 + prior / 4")
    for name, model, start in ("plain", plain, None), ("crossed", crossed, None), ("later", plain, 2):
        found = sf.survfit(model, NEW, stype=1, start_time=start).summary([2, 3, 6]).surv
        assert_close(found, R["product_form"][name])


def test_product_form_without_covariates_is_kaplan_meier():
    formula = "Surv(start, stop, event) ~ strata(surgery)"
    found = sf.survfit(sf.coxph(formula, heart, weights="1 + id %% 2"), stype=1)
    assert_close(found.surv, sf.survfit(formula, heart, weights="1 + id %% 2").surv)
    assert sf.survfit(sf.coxph("Surv(time, status) ~ 1", veteran), stype=1).surv[-1] == 0


def test_predictions_follow_rs_conventions():
    model = sf.coxph(
        "Surv(time, status) ~ karno + offset(log(age)) + strata(trt)", veteran, weights="trt + prior"
    )
    assert_close(model.predict(NEW), R["stratified_offset"])
    found = sf.coxph("Surv(start, stop, event) ~ age + year", heart).predict(
        heart[:6], "expected", se_fit=True
    )
    assert_close(found.se_fit, R["expected_se"])
    assert repr(found).split()[:2] == ["fit", "se_fit"]


def test_one_term_of_a_proportionality_test(fit):
    test = sf.cox_zph(fit)[1]
    assert_close(test.table, R["zph"]["table"])
    assert_close(test.y.iloc[:6], R["zph"]["y"])
    assert_close(test.var, R["zph"]["var"])
    assert test.plot().get_title("left") == sf.cox_zph(fit).plot("sex").get_title("left")


def test_an_aliased_term_has_p_of_one():
    with pytest.warns(sf.SurvFormulaWarning, match="Aliased"):
        model = sf.coxph("Surv(time, status) ~ age + I(2 * age) + sex", lung)
    assert_close(sf.anova(model, test="Chisq")["p"], R["aliased_p"])


def test_timefix_can_be_switched_off():
    data = lung.assign(time=lung["time"] + np.arange(1, 229) * 1e-10)
    model = sf.coxph("Surv(time, status) ~ age", data, timefix=False)
    assert_close([model.loglik_null, model.update().loglik], R["untied"])
    assert model.update(timefix=True).loglik == pytest.approx(model.update(data=lung).loglik)


def test_rs_other_names(fit):
    assert fit.coefficients.equals(fit.coef)
    assert fit.var.equals(fit.vcov)
    assert sf.coxph(fit.formula, lung, method="breslow").loglik == fit.update(ties="breslow").loglik
    assert (fit.summary().used_robust, fit.update(robust=True).summary().used_robust) == (False, True)
    ped = sf.as_ped("Surv(time, status) ~ age", lung, cut=[0, 500])
    assert sf.pamm("ped_status ~ age", ped=ped).loglik == sf.pamm("ped_status ~ age", data=ped).loglik


def test_a_fits_design_keeps_its_knots():
    model = sf.coxph("Surv(time, status) ~ ns(age, df = 2) + factor(sex) + wt.loss", lung)
    design = sf.model_matrix(model.formula, lung)
    assert_close(model.model_matrix(), design)
    assert_close(model.model_matrix(lung[:3]), design.reindex(range(3)))


REFUSED = {
    "pads them": lambda f, c: sf.coxph(f.formula, lung, **{"na.action": "exclude"}),
    "model_matrix": lambda f, c: sf.coxph(f.formula, lung, x=True),
    "offset": lambda f, c: sf.coxph(f.formula, lung, init=[0, 0, 0]),
    "Did you mean weights": lambda f, c: sf.coxph(f.formula, lung, weight="age"),
    "Did you mean se_fit": lambda f, c: f.predict(**{"se.fit": True}),
    "two names": lambda f, c: sf.coxph(f.formula, lung, "efron", method="breslow"),
    "Drop timefix": lambda f, c: sf.coxph(CAUSES + "age", pbc, timefix=False),
    "stype=2": lambda f, c: sf.survfit(f, type="fh"),
    "stype=1": lambda f, c: sf.survfit(f.update(". ~ tv(age)"), lung[:1], stype=1),
    "restricted_mean": lambda f, c: c.summary(rmean=365),
    "Chisq": lambda f, c: sf.drop1(f, test="F"),
    "from 0 to 6": lambda f, c: c[7],
    "not among": lambda f, c: c["sex=3"],
    "picks nothing": lambda f, c: c[3:3],
    "one subscript": lambda f, c: c[0, 1],
    "positive": lambda f, c: c.summary(scale=0),
    "colours": lambda f, c: c.plot(col="nothing"),
}


@pytest.mark.parametrize("advice", REFUSED)
def test_what_we_do_not_take_says_what_to_do(fit, curves, advice):
    with pytest.raises(sf.ArgumentError, match=advice):
        REFUSED[advice](fit, curves)


def test_dfbeta_holds_a_frailty_fixed():
    model = sf.coxph("Surv(time, status) ~ age + sex + frailty(id, theta = 0.5)", sf.datasets.load("kidney"))
    assert_close(model.residuals("dfbeta")[:4], R["frailty_dfbeta"], rtol=1e-3)
