import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values
from matplotlib.figure import Figure

import survformula as sf

LUNG = sf.datasets.load("lung").assign(w=lambda d: 1 + d["age"] % 3, pair=np.arange(1, 229) // 2)
MONTHLY = LUNG.assign(time=np.ceil(LUNG["time"] / 30), id=range(228))
FORMULA = "Surv(time, status) ~ age + sex"
TIMES = [3, 10.5, 20]


def plain():
    return sf.coxph("Surv(time, status) ~ age + sex + ph.ecog", LUNG)


def grouped():
    return sf.coxph("Surv(time, status) ~ age + strata(sex)", LUNG, weights="w", cluster="pair")


CONCORDANCES = {
    "plain": lambda: sf.concordance(plain()),
    "limited": lambda: sf.concordance(plain(), timewt="S", ymax=365),
    "new": lambda: sf.concordance(plain(), newdata=LUNG[LUNG["age"] > 60]),
    "grouped": lambda: sf.concordance(grouped()),
    "grouped_new": lambda: sf.concordance(grouped(), LUNG),
    "survreg": lambda: sf.concordance(sf.survreg(FORMULA, LUNG)),
    "formula": lambda: sf.concordance("Surv(time, status) ~ age", LUNG),
    "reversed": lambda: sf.concordance(
        "Surv(time, status) ~ age + strata(sex)", data=LUNG, reverse=True, weights="w", cluster="pair"
    ),
    "several": lambda: sf.concordance("Surv(time, status) ~ age + ph.ecog", LUNG),
}


@pytest.mark.parametrize("name", CONCORDANCES)
def test_concordance_has_rs_numbers_and_printout(name):
    found, want = CONCORDANCES[name](), r_values("scores")
    assert_close(
        np.r_[found.concordance, found.se, found.n, np.ravel(found.count)], want["concordance"][name]
    )
    printed = str(found).partition("\n\n")[2].splitlines()
    skip = -5 if name == "grouped_new" else 0  # on new data R numbers the strata, and we name them
    assert [line.split()[skip:] for line in printed] == [
        line.split()[skip:] for line in want["printed"][name]
    ]


@pytest.mark.parametrize("fitter", [sf.coxph, sf.pem, sf.gcm])
def test_concordance_is_the_summarys_and_that_of_the_same_rows_as_new_data(fitter):
    fit = fitter("Surv(time, status) ~ tv(age) + sex", LUNG, weights="w", cluster="pair")
    for found in sf.concordance(fit), sf.concordance(fit, LUNG, weights="w", cluster="pair"):
        assert_close([found.concordance, found.se], fit.summary().concordance)


def by_definition(data, risk, t):
    """(AUC, Brier) from every pair."""
    stop, event = data["time"].to_numpy(), data["status"].to_numpy() == 2

    def uncensored(time, before):
        drops = [u for u in np.unique(stop[~event]) if (u < time if before else u <= time)]
        return np.prod([np.sum(stop > u) / np.sum((stop > u) | (stop == u) & ~event) for u in drops])

    is_last = t == stop.max()
    case = np.array([e * (u <= t) / uncensored(u, True) for u, e in zip(stop, event, strict=True)])
    control = ((stop == t) & ~event if is_last else stop > t) / uncensored(t, is_last)
    wins = np.sign(np.round(risk[:, None] - risk, 12)) / 2 + 0.5
    return case @ wins @ control / case.sum() / control.sum(), np.mean(
        case * (1 - risk) ** 2 + control * risk**2
    )


@pytest.mark.parametrize(
    ("fitter", "terms"), [(sf.coxph, "tv(age) + strata(sex)"), (sf.gcm, "age + sex"), (sf.survreg, "sex")]
)
def test_auc_and_brier_follow_their_definitions(fitter, terms):
    fit = fitter(f"Surv(time, status) ~ {terms}", MONTHLY)
    new = MONTHLY.iloc[::-2].copy()
    new.loc[new["time"] > 20, ["time", "status"]] = 20, 1
    risk = 1 - fit.survival(new, TIMES).to_numpy()
    want = [by_definition(new, risk[:, j], t) for j, t in enumerate(TIMES)]
    incomplete = pd.concat([new.head(2).assign(sex=np.nan), new, new.head(1).assign(time=np.nan)])
    assert_close(np.c_[sf.auc(fit, TIMES, incomplete), sf.brier(fit, TIMES, incomplete)], want)


@pytest.mark.parametrize("score", [sf.auc, sf.brier])
def test_weights_equal_repeated_rows(score):
    data = MONTHLY.assign(w=MONTHLY["age"] % 3)
    fit, repeated = sf.coxph(FORMULA, data, weights="w"), data.loc[data.index.repeat(data["w"])]
    assert_close(score(fit, TIMES), score(fit, TIMES, repeated))
    assert_close(score(fit, TIMES, data, weights="w"), score(fit, TIMES, repeated))


def test_rows_that_were_merely_split_are_joined():
    split = sf.surv_split("Surv(time, status) ~ age + sex + id", MONTHLY, cut=[4, 12]).iloc[::-1]
    fit = sf.coxph("Surv(tstart, time, status) ~ age + sex", split, id="id")
    want = sf.brier(sf.coxph(FORMULA, MONTHLY), TIMES)
    assert_close(sf.brier(fit, TIMES), want)
    assert_close(sf.brier(fit, TIMES, split), want)


def test_a_pamm_is_scored_by_subject():
    cut = [0, 5, 12, 35]
    fit = sf.pamm("ped_status ~ interval + age + sex", sf.as_ped(FORMULA, MONTHLY, cut=cut))
    assert_close(sf.brier(fit, TIMES), sf.brier(sf.pem(FORMULA, MONTHLY, cut=cut), TIMES))


def test_a_common_late_start_scores_the_conditional_risk():
    data = MONTHLY[MONTHLY["time"] > 2].assign(start=2, since=lambda d: d["time"] - 2)
    late, shifted = (sf.coxph(f"Surv({y}, status) ~ age", data) for y in ("start, time", "since"))
    assert_close(sf.brier(late, 10), sf.brier(shifted, 8))


def test_questions_without_an_answer_are_refused():
    heart, formula = sf.datasets.load("heart"), "Surv(start, stop, event) ~ transplant"
    with pytest.raises(sf.ArgumentError, match="enter late"):
        sf.auc(sf.coxph(formula, heart), 100)
    with pytest.raises(sf.ArgumentError, match="change between their rows"):
        sf.auc(sf.coxph(formula, heart, id="id"), 100)
    with pytest.raises(sf.ArgumentError, match="Follow-up ends at 1022"):
        sf.brier(plain(), 2000)
    with pytest.raises(sf.ArgumentError, match="describes the rows of newdata"):
        sf.brier(plain(), 200, weights="w")
    with pytest.raises(sf.DataError, match="no complete row with an event"):
        sf.concordance(plain(), LUNG.assign(time=np.nan))
    with pytest.raises(sf.DataError, match="in no order"):
        sf.concordance("Surv(time, status) ~ factor(ph.ecog)", LUNG)
    with pytest.warns(sf.SurvFormulaWarning, match="AUC at 1 is NaN"):
        assert sf.auc(plain(), [1, 100]).isna().tolist() == [True, False]


def test_calibration_draws_each_groups_kaplan_meier_against_its_prediction():
    fit = sf.coxph("Surv(time, status) ~ sex", LUNG)
    ax = sf.plot_calibration(fit, 365, label="$x$", ax=Figure().subplots())
    points, _, (bars,) = ax.containers[0]
    curves = sf.survfit("Surv(time, status) ~ sex", LUNG, conf_type="log-log").summary([365]).iloc[::-1]
    assert_close(points.get_xdata(), 1 - fit.survival({"sex": [2, 1]}, 365))
    assert_close(points.get_ydata(), 1 - curves["surv"])
    assert_close([bar[:, 1] for bar in bars.get_segments()], 1 - curves[["upper", "lower"]])
    assert ax.get_legend().get_texts()[0].get_text() == r"\$x\$"
