import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import survformula as sf

TAXA = 'Surv(time, status) ~ logratios(starts_with("g_"))'


@pytest.fixture(scope="module")
def mice():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.poisson(np.exp(rng.normal(2, 1.5, (160, 10))))).add_prefix("g_")
    data["sex"] = rng.choice(["F", "M"], len(data))
    data = sf.simulate('0.6 * log((g_0 + 1) / (g_1 + 1)) + (sex == "F")', data, max_time=2, seed=1)
    return data.set_index(data.index * 3 + 1)


@pytest.fixture(scope="module")
def fit(mice):
    return sf.coda_coxnet(f"{TAXA} + sex", mice, seed=1)


def test_it_is_the_path_on_pairs_with_the_other_terms_as_offset(mice, fit):
    data = mice.assign(lp=sf.coxph("Surv(time, status) ~ sex", mice).predict())
    path = sf.cv_coxnet(f"{TAXA} + offset(lp)", data, 0.9, foldid=fit.cv.foldid, measure="C")
    assert_close(fit.cv.cvm, path.cvm)
    assert_close(fit.risk_score, path.predict(), rtol=1e-5)
    assert_close(fit.microbial_score, np.log(mice.filter(like="g_") + 1) @ fit.contrast)
    assert_close([fit.contrast.sum(), fit.signature.abs().sum()], [0, 2])
    assert [fit.signature.index[0], fit.signature.index[-1]] == ["g_0", "g_1"]


def test_the_score_goes_on_to_coxph(mice, fit):
    cox = sf.coxph("Surv(time, status) ~ score", mice.assign(score=fit.microbial_score))
    assert_close(fit.microbial_cindex, sf.concordance(cox).concordance)
    assert list(sf.cox_zph(cox).table.index) == ["score", "GLOBAL"]
    assert f"apparent {fit.microbial_cindex:.3f}, cross-validated {fit.cv_cindex:.3f}" in str(fit)


def test_new_samples_need_only_the_selected_taxa(mice, fit):
    fit, selected = pickle.loads(pickle.dumps(fit)), list(fit.signature.index)
    assert len(selected) < 10
    pd.testing.assert_series_equal(fit.predict(mice[selected]), fit.microbial_score)
    assert_close(fit.predict(mice[[*selected, "sex"]], "risk_score"), fit.risk_score)
    assert_close(fit.predict(dict.fromkeys(selected, (0, np.nan))), [0, np.nan])
    with pytest.raises(sf.DataError, match="no column g_0"):
        fit.predict(mice[selected[1:]])


@pytest.mark.parametrize("parts", ["counts", "g_0, g_1, g_2, g_3"])
def test_other_ways_to_give_the_taxa_predict_alike(mice, parts):
    counts = mice.iloc[:, :4]
    fit = sf.coda_coxnet(f"Surv(time, status) ~ logratios({parts})", mice, nvar=1, seed=1)
    assert_close(fit.signature, [1, -1])
    assert_close(fit.predict(counts[["g_1", "g_0"]].head()), fit.microbial_score.head())


def test_each_samples_total_does_not_matter(mice):
    counts = mice.filter(like="g_") + 1
    tables = counts, counts.div(counts.sum(axis=1), axis=0)
    one, other = (sf.coda_coxnet(TAXA, mice.assign(**table), lambda_=0.05, seed=1) for table in tables)
    assert_close(one.contrast, other.contrast, rtol=1e-4)


@pytest.mark.parametrize(
    ("scale", "zeros", "added"), [(1, "", 1), (0.01, "", 0.005), (1, ", zeros = 0.5", 0.5)]
)
def test_zeros_get_a_pseudocount(scale, zeros, added):
    data = pd.DataFrame({"a": [0, 1, 4], "b": [2, 3, 0]}) * scale
    ratios = sf.model_matrix(f"~ logratios(a, b{zeros})", data)["log(a/b)"]
    assert_close(ratios, np.log((data.a + added) / (data.b + added)))


def test_an_empty_signature_says_so(mice):
    fit = sf.coda_coxnet(TAXA, mice, lambda_=10, seed=1)
    assert fit.signature.empty and "signature is empty" in str(fit)
    assert fit.cindex == 0.5 and fit.predict(mice[["sex"]]).eq(0).all()
    assert "empty" in fit.plot().texts[0].get_text()
    with pytest.raises(sf.ArgumentError, match="empty"):
        fit.plot_survival()


def test_plots_show_the_signature_and_the_samples(mice, fit):
    assert_close([bar.get_width() for bar in fit.plot().patches], fit.signature[::-1])
    assert len(fit.plot_scores().collections[1].get_offsets()) == mice.status.sum()
    assert [text.get_text() for text in fit.plot_survival().get_legend().texts] == ["score=low", "score=high"]


@pytest.mark.parametrize("formula", ["Surv(time, status) ~ sex", f"{TAXA} * sex"])
def test_it_needs_one_term_of_log_ratios(mice, formula):
    with pytest.raises(sf.FormulaError, match="exactly one logratios"):
        sf.coda_coxnet(formula, mice)
