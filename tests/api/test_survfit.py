import io
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values

import survformula as sf
from survformula.analysis.curves import Confidence, Steps
from survformula.analysis.state_curves import StateEstimate
from survformula.analysis.survival_curves import SurvivalEstimate
from survformula.api.curves import StateCurves, SurvivalCurves
from survformula.engine.product_limit import kaplan_meier
from survformula.errors import SurvFormulaError
from survformula.report.curves import Heading

R = r_values("curves")
d, paths = pd.DataFrame(R["d"]), pd.DataFrame(R["paths"])
SIMPLE = "Surv(time, status) ~ arm"
STATES = "Surv(start, stop, factor(to)) ~ 1"


def run(function, case):
    options = {name.replace(".", "_"): value for name, value in dict(case["options"]).items()}
    return function(case["formula"], paths if case.get("data") == "paths" else d, **options)


def name(case):
    return f"{case['formula']} {case['options'] or ''}"


def below_call(printout):
    lines = printout if isinstance(printout, list) else (str(printout) + "\n").splitlines()
    return lines[lines.index("") :]


@pytest.mark.parametrize("case", R["survival"], ids=name)
def test_survival_matches_r(case):
    curves = run(sf.survfit, case)
    for field in ("time", "n_risk", "n_event", "n_censor", "surv", "std_err", "cumhaz", "std_chaz"):
        assert_close(getattr(curves, field), case[field])
    certain = curves.std_err == 0  # R's limits there depend on a rounding error.
    for field in ("lower", "upper"):
        assert_close(getattr(curves, field), np.where(certain, curves.surv, np.array(case[field], float)))
    assert_close(curves.table.iloc[:, 1:], case["table"])
    for field, want in case["quantiles"].items():
        if field != "upper" or not {"cluster", "weights"} <= set(case["options"]):  # That band rises again.
            assert_close(curves.quantile()[field], want)
    assert below_call(curves) == below_call(case["printed"])


@pytest.mark.parametrize("case", R["states"], ids=name)
def test_states_match_r(case):
    curves = run(sf.survfit, case)
    assert curves.states == case["states"]
    summary = curves.summary(censored=True)
    for field in ("pstate", "std_err", "lower", "upper"):
        by_state = [summary.loc[summary["state"] == state, field] for state in curves.states]
        # R's limits for a probability of 0 depend on a rounding error in its standard error.
        assert_close(np.column_stack(by_state), np.where(curves.pstate > 0, np.array(case[field], float), 0))
    if "subset" in case["options"]:  # R leaves out the time before the first row ends.
        assert_close(curves.table["rmean"].sum(), curves.time.max())
        return
    assert_close(curves.table["rmean"], case["rmean"])
    if case["formula"].endswith("~ 1"):  # R's errors stop at each curve's own last time.
        assert_close(curves.table["se_rmean"], case["se_rmean"])
        assert below_call(curves) == below_call(case["printed"])


@pytest.mark.parametrize("case", R["tests"], ids=name)
def test_log_rank_matches_r(case):
    test = run(sf.survdiff, case)
    for field in ("statistic", "p", "observed", "expected", "var"):
        assert_close(getattr(test, field), case[field])
    assert below_call(test) == below_call(case["printed"])


@pytest.mark.parametrize(
    ("key", "formula", "times"),
    [
        ("events", SIMPLE, None),
        ("times", "Surv(time, status) ~ gappy", [10, 0, 5.5, 99]),
        ("states", "Surv(time, factor(cause)) ~ site", [0, 5.5, 10]),
    ],
)
def test_summaries_print_as_in_r(key, formula, times):
    summary = sf.survfit(formula, d).summary(times)
    assert below_call(summary) == below_call(R["summaries"][key])
    assert "<table" in summary._repr_html_()


def test_recurrent_events_are_all_counted_and_clustered_by_id():
    formula = 'Surv(start, stop, to != "alive") ~ arm'
    by_id, by_cluster = sf.survfit(formula, paths, id="id"), sf.survfit(formula, paths, cluster="id")
    assert by_id.n_event.sum() == (paths["to"] != "alive").sum()
    assert by_id.summary().equals(by_cluster.summary())


def test_a_changed_summary_prints_its_own_values():
    summary = sf.survfit(SIMPLE, d).summary()
    assert "Call:" not in str(summary.head())
    summary["time"] /= 12
    assert "Call:" not in str(summary)


def test_errors_of_states_are_the_derivatives_in_the_subjects_weights():
    data = paths.assign(phase=paths["start"] >= 4)  # Subjects move from one curve to the other.

    def fit(weights):
        return sf.survfit("Surv(start, stop, factor(to)) ~ phase", data, id="id", weights=weights)

    def values(curves):
        return np.append(curves.pstate, curves.restricted_mean(9)["rmean"])

    w, curves = data["w"].to_numpy(), fit("w")
    slopes = [(values(fit(w * (1 + 1e-7 * (data["id"] == i)))) - values(curves)) / 1e-7 for i in range(1, 26)]
    errors = np.append(curves.std_err, curves.restricted_mean(9)["se_rmean"])
    assert_close(errors, np.linalg.norm(slopes, axis=0), rtol=1e-4, atol=1e-7)


def test_many_curves_equal_each_curve_alone():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"t": rng.integers(2, 9, 300), "s": rng.random(300) < 0.7, "g": rng.integers(0, 40, 300)}
    )
    data = data.assign(a=rng.integers(0, 2, 300), w=rng.random(300), id=range(300))
    together = sf.survfit("Surv(a, t, s) ~ g", data, weights="w", id="id")
    alone = [sf.survfit("Surv(a, t, s) ~ 1", part, weights="w", id="id") for _, part in data.groupby("g")]
    assert_close(together.surv, np.concatenate([curve.surv for curve in alone]))
    assert_close(together.std_err, np.concatenate([curve.std_err for curve in alone]))
    assert len(together.plot().collections) == 1


def test_numbers_at_risk_leave_out_those_yet_to_enter():
    data = pd.DataFrame({"a": [0, 0, 1, 5], "t": [2, 3, 8, 10], "s": [1, 0, 1, 0]})
    summary = sf.survfit("Surv(a, t, s) ~ 1", data).summary([0, 1, 1.5, 4, 6, 10, 11], extend=True)
    assert summary["n_risk"].tolist() == [2, 2, 3, 1, 2, 1, 0]


def test_uncensored_data_give_the_ordinary_quantiles_and_mean():
    curves = sf.survfit("Surv(t, s) ~ 1", pd.DataFrame({"t": np.arange(1, 21), "s": 1}))
    assert curves.quantile([0, 0.25, 0.5, 0.52, 1])["quantile"].tolist() == [0, 5.5, 10.5, 11, 20]
    assert_close(curves.restricted_mean(4.5)["rmean"], np.minimum(np.arange(1, 21), 4.5).mean())


def test_plain_kaplan_meier_reads_at_and_before_a_time():
    curve = kaplan_meier(np.array([1.0, 2, 2, 3]), np.array([1, 1, 0, 0]))
    assert_close(curve.at(np.array([0, 1, 2, 9])), [1, 0.75, 0.5, 0.5])
    assert_close(curve.before(np.array([1, 2, 3])), [1, 0.75, 0.5])


def test_splitting_follow_up_leaves_the_log_rank_test_unchanged():
    late = d[d["time"] > 6]
    early = d.assign(start=0, time=d["time"].clip(upper=6), status=d["status"] * (d["time"] <= 6))
    split = sf.survdiff("Surv(start, time, status) ~ arm", pd.concat([early, late.assign(start=6)]), rho=1)
    assert_close(split.statistic, sf.survdiff(SIMPLE, d, rho=1).statistic)


def test_predicted_curves_are_built_from_arrays():
    counts = [[3.0, 2]] * 2, [[1.0, 1]] * 2, [[0.0, 1]] * 2
    steps = Steps.stacked(["1", "2"], [3, 3], [[1.0, 2]] * 2, *counts)
    cumhaz = np.array([0.5, 1, 1, 2])
    curves = SurvivalCurves(
        SurvivalEstimate.from_hazard(steps, cumhaz, cumhaz / 2, Confidence()), Heading({})
    )
    assert_close(curves.summary([0, 1.5])["surv"], np.exp([0, -0.5, 0, -1]))
    assert curves.table["median"].tolist() == [2, 1]
    pstate = np.column_stack([curves.surv, 1 - curves.surv])
    states = StateCurves(
        StateEstimate.predicted(steps, ["(s0)", "x"], pstate, [0, 2], Confidence()), Heading({})
    )
    assert_close(states.table["rmean"][:2], curves.table["rmean"])
    assert "rmean*" in str(states)
    assert len(states.plot().lines) == len(curves.plot().lines) == 2


@pytest.mark.parametrize("formula", [SIMPLE, "Surv(time, factor(cause)) ~ arm"])
def test_results_pickle_and_do_not_follow_later_changes_to_the_data(formula):
    data = d.astype({"time": float})
    curves = sf.survfit(formula, data, weights="w")
    copy = pickle.loads(pickle.dumps(curves))
    data.loc[:, ["time", "w"]] = 1.0
    assert str(copy) == str(curves)
    assert str(pickle.loads(pickle.dumps(curves.summary()))) == str(copy.summary())


@pytest.mark.parametrize("fun", [None, "pct", "event", "cumhaz", "log", "cloglog", np.sqrt])
def test_plot_shows_curves_risk_table_and_test(fun):
    data = d.assign(arm=d["arm"].replace("a", r"$\a$"))
    ax = sf.survfit(SIMPLE, data).plot(fun)
    ax.figure.savefig(io.BytesIO(), dpi=30)
    texts = [text.get_text() for text in ax.texts]
    assert len(ax.get_legend().get_texts()) == 3
    assert "Number at risk" in texts
    assert ax.get_legend().get_title().get_text() == f"Log-rank p = {R['tests'][0]['p']:.2g}"


def test_plot_of_states_draws_each_cause_in_each_group():
    curves = sf.survfit("Surv(time, factor(cause)) ~ site", d)
    lines = curves.plot().lines
    assert [line.get_label() for line in lines] == ["site=1, 1", "site=2, 1", "site=1, 2", "site=2, 2"]
    assert lines[-1].get_ydata()[-1] == curves.pstate[-1, -1]


@pytest.mark.parametrize(("shift", "words"), [(0.5, "leave a gap"), (-0.5, "overlap")])
def test_broken_paths_name_their_ids(shift, words):
    row = paths.index[paths["id"].duplicated()][0]
    data = paths.assign(start=paths["start"] + shift * (paths.index == row), id="p" + paths["id"].astype(str))
    with pytest.raises(SurvFormulaError, match=rf"{words}.*id {data['id'][row]}\)"):
        sf.survfit(STATES, data, id="id")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sf.survfit(STATES, paths), "id="),
        (lambda: sf.survfit(STATES, paths, id="id", robust=False), "robust"),
        (lambda: sf.survfit(SIMPLE, d, istate="site"), "istate"),
        (lambda: sf.survfit(SIMPLE, d, conf_int=95), "conf_int"),
        (lambda: sf.survfit(SIMPLE, d, conf_type="loglog"), "log-log"),
        (lambda: sf.survfit(SIMPLE, d, start_time=99), "start_time"),
        (lambda: sf.survfit(SIMPLE, d, cluster="family", robust=False), "cluster"),
        (lambda: sf.survfit("Surv(time, status) ~ arm * site", d), r"arm \+ site"),
        (lambda: sf.survfit("Surv(entry, time, type='interval2') ~ 1", d), "survreg"),
        (lambda: sf.survfit(SIMPLE, d).summary([np.nan]), "times"),
        (lambda: sf.survfit(SIMPLE, d).quantile(50), "probs"),
        (lambda: sf.survfit(SIMPLE, d, weights="w").plot(p_value=True), "weights"),
        (lambda: sf.survdiff("Surv(time, status) ~ 1", d), "groups"),
        (lambda: sf.survdiff("Surv(time, status) ~ arm + strata(arm)", d), "same time"),
        (lambda: sf.survdiff("Surv(time, factor(cause)) ~ arm", d), "factor"),
    ],
)
def test_bad_requests_name_their_cause(call, words):
    with pytest.raises(SurvFormulaError, match=words):
        call()
