from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_close

from survformula.analysis import cross_validation
from survformula.engine.blocks import Fixed
from survformula.engine.net_path import Grid, fit_path
from survformula.engine.net_problem import NetProblem
from survformula.engine.partial import PartialLikelihood
from survformula.engine.predictor import Predictor
from survformula.engine.risk_sets import FollowUp, at_event_times
from survformula.engine.sweep import Sweep


def simulated(n, width, alpha=1.0, pairs=False, efron=True):
    """Tied, weighted, stratified start-stop rows with an offset."""
    rng = np.random.default_rng(n + width)
    stop = rng.integers(1, 15, n).astype(float)
    start = np.floor(stop * rng.random(n)) * rng.integers(2, size=n)
    rows = FollowUp(
        start, stop, rng.random(n) < 0.7, rng.integers(2, size=n), rng.uniform(0.5, 2, n)
    ).sorted()[0]
    base = np.vstack([rng.normal(size=(width, n)) + rng.normal(size=n), np.zeros(n)])
    base[0] += rows.stop / 5
    plus, minus = np.array(np.triu_indices(width, 1) if pairs else (np.arange(width), np.full(width, width)))
    return NetProblem(rows, rng.normal(size=n) / 3, base, plus, minus, np.ones(len(plus)), alpha, efron, True)


def general(problem, columns, eta):
    """The same likelihood from the engine that coxph uses."""
    rows, sets = problem.rows, at_event_times(problem.rows)
    sweep = Sweep(Predictor([Fixed(columns.T)], [None], np.arange(rows.n), problem.offset), sets)
    likelihood = PartialLikelihood(sweep, rows, sets.last[rows.counted] - 1, problem.efron)
    return likelihood.evaluate(np.zeros(len(columns)), eta)


@pytest.mark.parametrize("efron", [True, False])
@pytest.mark.parametrize("spread", [1, 20])
def test_the_kernel_agrees_with_the_general_likelihood(efron, spread):
    problem = simulated(90, 3, efron=efron)
    columns, eta, likelihood = problem.base[:-1], spread * problem.base[1], problem.likelihood
    want, null, total = (
        general(problem, columns, eta),
        general(problem, columns, 0 * eta),
        likelihood.total_weight,
    )
    loglik, residuals = likelihood.at(eta)
    assert_close(total * (loglik - likelihood.at(0 * eta)[0]), want.loglik - null.loglik)
    assert_close(total * columns @ residuals, want.derivatives.gradient)
    assert_close(total * likelihood.information(eta, columns), want.derivatives.information)


@pytest.mark.parametrize("unpenalised", [0, 2])
@pytest.mark.parametrize("alpha", [1.0, 0.9, 0.02, 0.0])
@pytest.mark.parametrize(("n", "width", "pairs"), [(150, 12, False), (40, 1500, False), (60, 50, True)])
def test_every_step_meets_the_optimality_conditions(n, width, pairs, alpha, unpenalised):
    problem = simulated(n, width, alpha, pairs)
    factor = (np.arange(len(problem.plus)) >= unpenalised) * 1.0
    path = fit_path(replace(problem, penalty_factor=factor), Grid(count=12))
    columns, weights = problem.base[problem.plus] - problem.base[problem.minus], problem.rows.weights
    centred = columns - np.average(columns, 1, weights)[:, None]
    spread = np.sqrt(np.average(centred**2, 1, weights))
    assert path.failed is None and path.df[-1] > 8
    assert alpha == 0 or path.df[0] == unpenalised < path.df[1]
    for lam, chosen, values, _ in path.solutions:
        coef, lam = np.bincount(chosen, values, len(columns)), lam * factor / factor.mean()
        residuals = general(problem, columns[:1], coef @ columns).row_curvature().gradient
        pull = columns @ residuals / weights.sum() / spread - lam * (1 - alpha) * coef * spread
        excess = np.abs(pull - lam * alpha * np.sign(coef)) - lam * alpha * (coef == 0)
        assert excess.max() < 1e-5 * np.abs(pull).max() + 1e-6


def test_both_ways_to_harrells_c_agree(monkeypatch):
    problem = simulated(80, 4)
    scores = problem.base.round()
    at_once = cross_validation.harrell(scores, problem.rows)
    monkeypatch.setattr(cross_validation, "_FEW_PAIRS", 0)
    assert_close(at_once, cross_validation.harrell(scores, problem.rows))
