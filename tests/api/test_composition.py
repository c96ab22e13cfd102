import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_close
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot

import survformula as sf

PARTS = ["S", "SB", "LIPA", "MVPA"]
ILR = "ilr(S, SB, LIPA, MVPA)"
DATA = sf.datasets.simulated_cohort(300)[0].drop(columns="X")
DATA["sex"] = np.where(DATA["id"] % 2, "F", "M")
DAYS = pd.DataFrame(
    {"MVPA": [30, 2], "S": [480, 360], "SB": [600, 900], "LIPA": [330, 178]}, index=["a", "b"]
)
CUT = np.arange(0, 11, 2)
FITTERS = {
    "coxph": sf.coxph,
    "pem": lambda formula, data: sf.pem(formula, data, cut=CUT),
    "gcm": sf.gcm,
}
examples = settings(max_examples=15, deadline=None, derandomize=True, database=None)


def cox(terms, data=DATA, **options):
    return sf.coxph(f"Surv(t, d) ~ {terms}", data, **options)


@pytest.fixture(scope="module")
def day():
    return sf.composition(cox(f"{ILR} + age"))


def everything(effect):
    tables = [effect.centre, effect.contrast, effect.pivots()]
    ratios = [effect.hazard_ratio(DAYS), effect.substitute("SB", "MVPA", [-5, 20], 1440)]
    tests = [effect.test().statistic, effect.test("wald").statistic, effect.ph_test().statistic]
    return np.concatenate([*(np.ravel(one.loc[PARTS]) for one in tables), *map(np.ravel, ratios), tests])


@st.composite
def partitions(draw):
    groups = list(draw(st.permutations(PARTS)))
    while len(groups) > 1:
        place = draw(st.integers(0, len(groups) - 2))
        groups[place : place + 2] = [f"({groups[place]}, {groups[place + 1]})"]
    return groups[0]


@examples
@given(
    order=st.permutations(PARTS),
    term=st.one_of(
        partitions().map(lambda text: f"ilr(%s, sbp='{text}')"),
        st.sampled_from(PARTS).map(lambda part: f"ilr(%s, pivot='{part}')"),
        st.sampled_from(PARTS).map(lambda part: f"alr(%s, ref='{part}')"),
        st.just("ilr(%s, sbp='ward')"),
    ),
)
def test_nothing_depends_on_the_basis(day, order, term):
    assert_close(everything(sf.composition(cox(f"{term % ', '.join(order)} + age"))), everything(day))


@examples
@given(seed=st.integers(0, 1000), spread=st.floats(0, 10))
def test_nothing_depends_on_the_scale_of_a_row(day, seed, spread):
    scales = np.exp(spread * np.random.default_rng(seed).normal(size=len(DATA)))
    scaled = DATA.assign(**{part: DATA[part] * scales for part in PARTS})
    assert_close(everything(sf.composition(cox(f"{ILR} + age", scaled))), everything(day))
    assert_close(day.hazard_ratio(scaled, ref=scaled[PARTS].iloc[0]), day.hazard_ratio(DATA, ref=DATA[:1]))


def test_the_contrast_is_that_of_plain_log_ratios(day):
    plain = cox("log(S / MVPA) + log(SB / MVPA) + log(LIPA / MVPA) + age")
    assert_close(day.contrast[:3], np.column_stack([plain.coef[:3], plain.se[:3]]))
    assert_close(day.contrast["estimate"].sum(), 0)
    assert_close(day.centre, sf.closure(np.exp(np.log(DATA[PARTS]).mean())))


@pytest.mark.parametrize("part", PARTS)
def test_a_pivot_is_the_first_coefficient_of_its_own_fit(day, part):
    first = cox(f"ilr(S, SB, LIPA, MVPA, pivot='{part}') + age").tidy(True, 0.9).iloc[0]
    assert_close(
        day.pivots(0.9).loc[part, ["se", "hr", "lower", "upper", "p"]],
        first[["std_error", "estimate", "conf_low", "conf_high", "p_value"]],
    )


@pytest.mark.parametrize("fitter", FITTERS)
@pytest.mark.parametrize(
    ("terms", "at", "time"),
    [
        (ILR, None, None),
        ("ilr(S, SB, LIPA, MVPA, keep=c(3, 1))", None, None),
        (f"{ILR} * sex", {"sex": "M"}, None),
        (f"sex + sex:{ILR}", {"sex": "F"}, None),
        (f"{ILR} * sex * scale(age)", {"sex": "M", "age": 70}, None),
        (f"vc({ILR}, by=age, df=4)", {"age": 60}, None),
        (f"tv({ILR}, df=1)", None, 3),
        (f"{ILR} + tv({ILR}, df=2, rank=1)", None, 3),
        (f"sex + tv({ILR}, df=1):sex", {"sex": "M"}, 5),
        ("tv(ilr(S, SB, LIPA, MVPA, keep=1), df=1) + ilr(S, SB, LIPA, MVPA, keep=2:3)", None, 7),
        (f"{ILR} + log(S + SB + LIPA + MVPA + id) + strata(sex)", None, None),
    ],
)
def test_hazard_ratios_are_ratios_of_predictions(fitter, terms, at, time):
    fit = FITTERS[fitter](f"Surv(t, d) ~ {terms}", DATA)
    lp = np.ravel(fit.predict(DAYS.assign(**{"id": 1, "sex": "F", **(at or {})}), time=time))
    ratios = sf.composition(fit, at=at, time=time).hazard_ratio(DAYS, ref=DAYS.loc["b"])
    assert_close(ratios["hr"], np.exp(lp - lp[1]))


def test_limits_within_a_level_are_those_of_the_nested_coding():
    crossed, nested = cox(f"{ILR} * sex"), cox(f"sex + {ILR}:sex")
    men = sf.composition(crossed, at="M")
    assert_close(men.pivots().iloc[0, :2], [nested.coef.iloc[2], nested.se.iloc[2]])
    assert_close([men.test().statistic, men.test().df], [2 * (crossed.loglik - cox("sex").loglik), 6])
    assert_close(men.ph_test().statistic, sf.cox_zph(nested).table["chisq"].iloc[1])


def test_pamm_agrees_with_pem():
    ped = sf.as_ped("Surv(t, d) ~ S + SB + LIPA + MVPA", DATA, cut=CUT)
    split = sf.composition(sf.pamm(f"ped_status ~ interval + {ILR}", ped))
    whole = sf.composition(sf.pem(f"Surv(t, d) ~ {ILR}", DATA, cut=CUT))
    assert_close(split.contrast, whole.contrast)
    assert_close(split.centre, whole.centre)
    assert_close(split.test().statistic, whole.test().statistic)


def test_survreg_gives_time_ratios():
    fit = sf.survreg(f"Surv(t, d) ~ {ILR}", DATA)
    times, effect = fit.predict(DAYS, type="response"), sf.composition(fit)
    assert_close(effect.hazard_ratio(DAYS, ref=DAYS.loc["b"])["time_ratio"], times / times["b"])
    assert_close(effect.test().statistic, 2 * (fit.loglik - fit.loglik_null))
    assert "time ratio" in str(effect)


def test_a_model_of_the_time_itself_has_no_ratios():
    effect = sf.composition(sf.survreg(f"Surv(t, d) ~ {ILR}", DATA, dist="gaussian"))
    assert list(effect.pivots()) == ["estimate", "se", "p"]
    assert "exp(" not in str(effect)
    with pytest.raises(sf.ArgumentError, match="not ratios"):
        effect.hazard_ratio(DAYS)


def test_the_likelihood_ratio_keeps_the_rows():
    gaps = DATA.assign(LIPA=DATA["LIPA"].where(DATA["id"] % 7 > 0))
    fit = cox(f"{ILR} + age", gaps)
    test = sf.composition(fit).test()
    assert_close([test.statistic, test.df], [2 * (fit.loglik - cox("age", gaps.dropna()).loglik), 3])


def test_a_product_is_tested_on_the_df_of_the_free_term():
    product, free = (sf.composition(cox(f"tv({ILR}, df=2{rank})"), time=1) for rank in (", rank=1", ""))
    assert product.test().df == product.test("wald").df == free.test().df == 9
    assert product.test().statistic <= free.test().statistic


def test_a_robust_fit_takes_the_wald_test():
    fit = cox(ILR, robust=True)
    assert_close(sf.composition(fit).test("wald").statistic, fit.summary().waldtest.statistic)
    with pytest.raises(sf.ArgumentError, match="wald"):
        sf.composition(fit).test()


@pytest.mark.parametrize("transform", ["km", "log"])
def test_the_ph_test_is_the_terms_row(day, transform):
    test = day.ph_test(transform)
    assert_close([test.statistic, test.df, test.p], sf.cox_zph(cox(f"{ILR} + age"), transform).table.iloc[0])


def test_substitution_moves_amounts_in_the_users_units(day):
    hours = {"S": 8, "SB": 10, "LIPA": 5, "MVPA": 1}
    after = pd.DataFrame([[8, 9.5, 5, 1.5], [7.2, 9, 6.8, 1]], columns=PARTS)
    moves = [
        day.substitute("SB", "MVPA", 30, 1440, hours),
        day.substitute(["S", "SB"], "LIPA", 1.8, 24, hours),
    ]
    assert_close(pd.concat(moves), day.hazard_ratio(after, hours))


def test_any_usual_container_gives_the_same_ratios(day):
    expected = day.hazard_ratio(DAYS)
    assert list(expected.index) == ["a", "b"]
    for same in (pl.from_dict(DAYS.to_dict("list")), DAYS.to_dict("list"), DAYS.convert_dtypes()):
        assert_close(day.hazard_ratio(same), expected)
    assert_close(day.hazard_ratio(DAYS.assign(S=[480, np.nan])), [expected.iloc[0], [np.nan] * 3])
    assert_close(pickle.loads(pickle.dumps(day)).hazard_ratio(DAYS), expected)


def test_parts_that_are_expressions_are_read_by_name_or_from_their_variables():
    effect = sf.composition(cox("ilr(S, SB, I(LIPA + MVPA))"))
    merged = DAYS[["S", "SB"]].assign(**{"I(LIPA + MVPA)": DAYS["LIPA"] + DAYS["MVPA"]})
    assert_close(effect.hazard_ratio(DAYS), effect.hazard_ratio(merged))


def test_one_of_several_compositions_is_named():
    fit = cox("ilr(S, SB) + alr(LIPA, MVPA)")
    for name in ("MVPA", "alr(LIPA,MVPA)"):
        assert_close(sf.composition(fit, name).contrast["estimate"], fit.coef.iloc[1] * np.array([1, -1]))
    with pytest.raises(sf.ArgumentError, match="several compositions"):
        sf.composition(fit)


@pytest.mark.parametrize("method", ["lrem", "multiplicative"])
def test_new_zeros_are_replaced_by_what_the_fit_learned(method):
    data = DATA.assign(MVPA=DATA["MVPA"].where(DATA["MVPA"] > 12, 0))
    data[PARTS] = sf.closure(data[PARTS], 1440)
    replace = sf.lr_em if method == "lrem" else sf.mult_repl
    limits = {"MVPA": 12}
    plain = cox(ILR, data.assign(**replace(data[PARTS], limits)))
    zero = data[data["MVPA"] == 0].head(2)
    for dl in ("limits", "c(MVPA = 12)", "c(0, 0, 0, 12)"):
        fit = sf.coxph(f"Surv(t, d) ~ ilr(S, SB, LIPA, MVPA, zeros='{method}', dl={dl})", data)
        assert_close(fit.coef, plain.coef)
    assert_close(fit.predict(zero), plain.predict()[zero.index])
    assert_close(fit.predict(zero[PARTS] / 60), plain.predict()[zero.index])
    assert_close(sf.composition(fit).hazard_ratio(zero)["hr"], fit.predict(zero, type="risk"))


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("age", {}, "no ilr"),
        (f"{ILR} + age", {"term": "age"}, "age is not a composition"),
        (f"{ILR} * sex", {}, "depends on sex. Give at="),
        (f"{ILR} * sex", {"at": {"sex": ["F", "M"]}}, "one value of sex"),
        (f"{ILR} * sex", {"at": "X"}, "did not see"),
        (f"{ILR} * sex + age", {"at": {"sex": "F", "age": 60}}, "age, which does not change"),
        (f"{ILR} * age", {"at": np.nan}, "not defined"),
        (f"{ILR} + sex", {"at": {"sex": "F"}}, "Drop at="),
        (f"tv({ILR}, df=1)", {}, "Give time="),
        (f"{ILR} + tv(age, df=1)", {"time": 2}, "Drop time="),
        ("ilr(S, SB, LIPA, keep=1):ilr(S, SB, LIPA, keep=2)", {}, "not linear"),
        ("ilr(S, SB, zeros='lrem', dl=c(1, SB=2))", {}, "name each"),
        ("ilr(S, SB, zeros='lrem', dl=c(sb=2))", {}, "Did you mean SB"),
    ],
)
def test_a_question_without_one_answer_is_refused(terms, options, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        sf.composition(cox(terms), **options)


@pytest.mark.parametrize(
    "other", ["sqrt(MVPA)", "offset(MVPA / 100)", "strata(MVPA > 30)", "factor(MVPA %/% 60)", "ilr(S, age)"]
)
def test_ratios_are_refused_when_another_term_moves_with_the_parts(other):
    with pytest.raises(sf.ArgumentError, match="changes when amounts move"):
        sf.composition(cox(f"{ILR} + {other}"), "SB").hazard_ratio(DAYS)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda day: day.substitute("SB", "MVPA", 10), "total="),
        (lambda day: day.substitute("SB", "MVPA", 10, -1), "positive"),
        (lambda day: day.substitute("SB", "MVPA", [5, -60], 1440), "-60 leaves nothing of MVPA"),
        (lambda day: day.substitute("SB", "SB", 10, 1440), "both source and target"),
        (lambda day: day.substitute("SB", "mvpa", 10, 1440), "Did you mean MVPA"),
        (lambda day: day.hazard_ratio(DAYS.drop(columns="S")), "lacks S"),
        (lambda day: day.hazard_ratio(DAYS.assign(S=0)), "S is zero"),
        (lambda day: day.hazard_ratio(DAYS.to_numpy()), "by part"),
        (lambda day: day.hazard_ratio(DAYS, ref=DAYS), "one composition"),
        (lambda day: day.plot_ternary(["S", "SB"]), "three parts"),
        (lambda day: day.plot_ternary(PARTS[:3], ax=pyplot.gca()), "ternary axes"),
        (lambda day: day.plot_substitution(ax=pyplot.gca()), "4 panels"),
    ],
)
def test_bad_arguments_are_named(day, ask, message):
    with pytest.raises(sf.SurvFormulaError, match=message):
        ask(day)


def test_the_printout_has_a_row_a_part_and_escapes_names():
    effect = sf.composition(cox("ilr(`<b>`, SB, MVPA) * sex", DATA.rename(columns={"S": "<b>"})), at="M")
    assert "at sex = M" in str(effect)
    assert sum(line.startswith(("SB ", "MVPA ")) for line in str(effect).splitlines()) == 2
    assert "<b>" not in effect._repr_html_()
    assert list(effect.centre.index) == ["<b>", "SB", "MVPA"]


def test_substitution_curves_show_what_substitute_gives(day):
    panels = day.plot_substitution(total=1440)
    curve = next(line for line in panels[3].lines if line.get_label() == "SB")
    minutes = curve.get_xdata() - 1440 * day.centre["MVPA"]
    assert_close(curve.get_ydata(), day.substitute("SB", "MVPA", minutes, 1440)["hr"])
    assert [panel.get_xlabel() for panel in panels] == PARTS


def test_ternary_colours_change_where_the_ratio_does(day):
    panel = day.plot_ternary(PARTS[1:], points=False)
    bands = panel.collections[0]
    corners = bands.get_paths()[len(bands.levels) // 2].vertices
    shares = panel.transProjection.inverted().transform(corners)
    inside = shares[shares.min(axis=1) > 0.02] * (1 - day.centre["S"])
    edge = pd.DataFrame(inside, columns=PARTS[1:]).assign(S=day.centre["S"])
    distances = np.abs(np.log(day.hazard_ratio(edge)[["hr"]].to_numpy()) - bands.levels)
    assert len(edge) > 20
    assert distances.min(axis=1).max() < 0.1 * np.diff(bands.levels)[0]


@pytest.mark.parametrize(
    ("parts", "titles"),
    [
        ("S, SB, MVPA", [""]),
        ("S, SB, LIPA, MVPA", [f"{part} held" for part in PARTS]),
        ("S, SB, LIPA, MVPA, bmi", ["The other 2 parts held"]),
    ],
)
def test_ternary_panels_suit_the_number_of_parts(parts, titles):
    panels = np.ravel(sf.composition(cox(f"ilr({parts})")).plot_ternary())
    assert [panel.get_title().partition(" at")[0] for panel in panels] == titles
