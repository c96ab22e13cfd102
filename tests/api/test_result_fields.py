import pickle
from contextlib import suppress

import numpy as np
import pytest

import survformula as sf


@pytest.fixture(scope="module")
def lung():
    data = sf.datasets.load("lung")
    return data.assign(cause=(data["status"] == 2) * (1 + np.arange(len(data)) % 2))


def test_survreg_naive_var_is_the_covariance_without_clusters(lung):
    plain = sf.survreg("Surv(time, status) ~ age", lung)
    robust = sf.survreg("Surv(time, status) ~ age", lung, robust=True)
    assert list(robust.naive_var.index) == list(plain.vcov.index)
    np.testing.assert_allclose(robust.naive_var, plain.vcov)


def test_causes_have_the_fields_of_their_separate_fits(lung):
    joint = sf.coxph("Surv(time, factor(cause)) ~ age", lung)
    alone = [sf.coxph(f"Surv(time, cause == {k}) ~ age", lung, ties="breslow") for k in (1, 2)]
    np.testing.assert_allclose(joint.naive_var, np.diag([fit.vcov.iloc[0, 0] for fit in alone]))
    assert joint.iterations == max(fit.iterations for fit in alone)


@pytest.mark.parametrize(
    ("fitter", "event"), [(sf.coxph, "status"), (sf.survreg, "status"), (sf.coxph, "factor(cause)")]
)
def test_every_summary_pickles_with_a_local_function(lung, fitter, event):
    def decades(x):
        return x / 10

    summary = fitter(f"Surv(time, {event}) ~ decades(age)", lung).summary()
    assert str(pickle.loads(pickle.dumps(summary))) == str(summary)


def test_relabelling_one_result_leaves_the_next_alone():
    fit = sf.coxph("Surv(time, status) ~ age", sf.datasets.load("lung"))
    limits = fit.confint()
    limits.index.name = "term"
    with suppress(ValueError):  # a pandas that hands out its labels read-only
        limits.columns.values[0] = "from"
    assert fit.confint().columns.tolist() == ["lower", "upper"] and fit.coef.index.name is None
