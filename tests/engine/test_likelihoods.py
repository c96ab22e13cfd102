"""The sweep against the definitions, written out over the whole table of rows by times."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_close

from survformula.bases.splines import natural_basis
from survformula.engine.blocks import Fixed, Pointwise, Product
from survformula.engine.exact import ExactLikelihood
from survformula.engine.linalg import weighted
from survformula.engine.partial import PartialLikelihood
from survformula.engine.poisson import PoissonLikelihood
from survformula.engine.predictor import Predictor
from survformula.engine.range_sums import RangeSums
from survformula.engine.risk_sets import FollowUp, Pieces, RiskSets, at_event_times, over_pieces
from survformula.engine.sweep import Sweep


@dataclass
class Wave(Pointwise):
    x: np.ndarray
    size = 2

    def pairs(self, rows, times):
        return np.column_stack([np.sin(self.x[rows] + times / 3), self.x[rows] / (1 + times)])

    def breaks(self, times):
        return np.empty(0)


def simulated(n, kinds, late=False, strata=0, weights=False, digits=1, seed=0):
    rng = np.random.default_rng(seed)
    stop = np.round(rng.exponential(3, n), digits) + 0.1
    rows = FollowUp(
        np.round(stop * rng.uniform(0, 0.4, n), digits + 1) if late else None,
        stop,
        rng.random(n) < 0.6,
        rng.integers(strata, size=n) if strata else None,
        rng.uniform(0.5, 2, n) if weights else None,
    )
    basis = natural_basis(stop, df=3, intercept=True)
    blocks = {
        "f": Fixed(rng.normal(size=(n, 2))),
        "p": Product(rng.normal(size=(n, 1)), basis),
        "q": Product(rng.normal(size=(n, 2)), basis),
        "w": Wave(rng.normal(size=n)),
    }
    return rows, [blocks[kind] for kind in kinds]


def cox(rows, blocks, ties="efron", interpolate=True):
    ordered, order = rows.sorted()
    sets = at_event_times(ordered)
    sweep = Sweep(Predictor(blocks, [block.centre() for block in blocks], order, None), sets, interpolate)
    nodes = sets.last[ordered.counted] - 1
    if ties == "exact":
        return ExactLikelihood(sweep, ordered, nodes)
    return PartialLikelihood(sweep, ordered, nodes, ties == "efron")


def cox_by_definition(rows, blocks, coef, ties):
    strata = np.zeros(rows.n) if rows.strata is None else rows.strata
    weights, total = weighted(np.ones(rows.n), rows.weights), 0
    for stratum, time in set(zip(strata[rows.event], rows.stop[rows.event], strict=True)):
        entered = True if rows.start is None else rows.start < time
        at_risk = np.flatnonzero((strata == stratum) & (rows.stop >= time) & entered)
        eta = np.hstack([block.pairs(at_risk, np.full(len(at_risk), time)) for block in blocks]) @ coef
        dead, w = rows.event[at_risk] & (rows.stop[at_risk] == time), weights[at_risk]
        total += w[dead] @ eta[dead]
        if ties == "exact":
            total -= np.log(sum(np.exp(sum(chosen)) for chosen in itertools.combinations(eta, dead.sum())))
        else:
            share = np.arange(dead.sum()) / dead.sum() * (ties == "efron")
            total -= w[dead].mean() * np.log(w @ np.exp(eta) - share * (w * np.exp(eta))[dead].sum()).sum()
    return total


def check_derivatives(likelihood, coef):
    here, move = likelihood.evaluate(coef).derivatives, np.cos(np.arange(len(coef))) * 1e-5
    ahead, behind = likelihood.evaluate(coef + move), likelihood.evaluate(coef - move)
    assert_close(here.gradient @ move, (ahead.loglik - behind.loglik) / 2, rtol=1e-5)
    slope = (behind.derivatives.gradient - ahead.derivatives.gradient) / 2
    assert_close(here.information @ move, slope, rtol=1e-5)
    matrix = np.eye(len(coef)) + np.outer(move, move) * 1e10
    if (gradient := likelihood.evaluate(coef).trace_gradient(matrix)) is not None:
        change = (ahead.derivatives.information - behind.derivatives.information) / 2
        assert_close(gradient @ move, np.vdot(matrix, change), rtol=1e-5)


def check_row_derivatives(likelihood, coef, rows):
    here, move = likelihood.evaluate(coef), np.sin(np.arange(rows.n)) * 1e-5
    ahead, behind = likelihood.evaluate(coef, move), likelihood.evaluate(coef, -move)
    assert_close(weighted(here.scores(), rows.weights).sum(axis=0), here.derivatives.gradient, atol=1e-7)
    curvature = here.row_curvature()
    slope = (behind.derivatives.gradient - ahead.derivatives.gradient) / 2
    assert_close(move @ curvature.cross, slope, rtol=1e-5)
    slope = (behind.row_curvature().gradient - ahead.row_curvature().gradient) / 2
    assert_close(curvature.information * move - here.shared_curvature(move[:, None])[:, 0], slope, atol=1e-11)
    codes = np.arange(rows.n) % 4
    root, members = here.shared_root(codes, 4), np.eye(4)[codes]
    assert_close(root.T @ root, members.T @ here.shared_curvature(members))


OPTIONS = [{}, {"late": True, "weights": True}, {"strata": 3, "late": True}, {"strata": 120, "weights": True}]


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("kinds", ["f", "pf", "wqfp"])
@pytest.mark.parametrize("options", OPTIONS)
def test_partial_likelihood_is_its_definition(ties, kinds, options):
    rows, blocks = simulated(400, kinds, **options)
    likelihood = cox(rows, blocks, ties)
    coef = np.linspace(-0.4, 0.5, likelihood.size)
    assert_close(likelihood.evaluate(coef).loglik, cox_by_definition(rows, blocks, coef, ties), rtol=1e-11)
    check_derivatives(likelihood, coef)
    check_row_derivatives(likelihood, coef, rows)


@pytest.mark.parametrize("kinds", ["f", "pfw"])
def test_exact_likelihood_sums_over_all_sets_of_deaths(kinds):
    rows, blocks = simulated(90, kinds, late=True, strata=7, digits=0)
    likelihood = cox(rows, blocks, "exact")
    coef = np.linspace(-0.4, 0.5, likelihood.size)
    assert_close(likelihood.evaluate(coef).loglik, cox_by_definition(rows, blocks, coef, "exact"), rtol=1e-11)
    check_derivatives(likelihood, coef)


@pytest.mark.parametrize("strength", [0.3, 3])
@pytest.mark.parametrize(("kinds", "late"), [("fpq", False), ("fpw", True)])
def test_interpolated_sweep_is_the_tiled_one_under_strong_effects_and_skewed_times(strength, kinds, late):
    rows, blocks = simulated(1500, kinds, late=late, digits=9)
    rows = FollowUp(rows.start, rows.stop + rows.stop**3 / 50, rows.event)
    coef = strength * np.cos(np.arange(sum(block.size for block in blocks)))
    fast, slow = cox(rows, blocks), cox(rows, blocks, interpolate=False)
    got, want = fast.evaluate(coef), slow.evaluate(coef)
    assert any(tile.lift is not None for tile in fast.sweep._tiling.tiles)
    assert_close(got.loglik, want.loglik, rtol=1e-12)
    assert_close(got.derivatives.gradient, want.derivatives.gradient, rtol=1e-9, atol=1e-8)
    assert_close(got.derivatives.information, want.derivatives.information, rtol=1e-7, atol=1e-7)
    assert_close(got.expected(), want.expected(), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("points", [1, 12])
@pytest.mark.parametrize("kinds", ["f", "wfp"])
@pytest.mark.parametrize("brackets", [False, True])
def test_poisson_likelihood_integrates_the_hazard(points, kinds, brackets):
    rows, blocks = simulated(300, kinds, late=True, weights=True)
    cuts = np.unique([*np.linspace(0, rows.stop.max(), 40), *simulated(300, "p")[1][0].basis.breaks])
    pieces = Pieces(cuts, points)
    inside = ~rows.event & (np.arange(rows.n) % 2 == 0) & brackets
    ordered, order = rows.sorted()
    sets, _ = over_pieces(ordered, pieces)
    read_at = (lambda t: cuts[1:][pieces.containing(t)]) if points == 1 else (lambda t: t)
    times = read_at(ordered.stop[ordered.event])
    line = lambda t: np.column_stack([np.ones(len(t)), t])  # noqa: E731
    sweep = Sweep(Predictor(blocks, [None] * len(blocks), order, None), sets)
    likelihood = PoissonLikelihood(
        sweep,
        ordered,
        times,
        line(sets.times),
        line(times),
        np.array([1, 0]),
        0,
        inside[order] if brackets else None,
    )
    coef = np.linspace(-0.3, 0.2, likelihood.size)

    def log_hazard(row, t):
        t = read_at(t)
        return np.hstack([line(t), *(block.pairs(np.full(len(t), row), t) for block in blocks)]) @ coef

    want = 0
    for row in range(rows.n):
        fine = Pieces(np.unique(np.clip(cuts, rows.start[row], rows.stop[row])), 20)
        mass = fine.widths.ravel() @ np.exp(log_hazard(row, fine.times.ravel()))
        own = np.log1p(-np.exp(-mass)) if inside[row] else -mass
        want += rows.weights[row] * (own + rows.event[row] * log_hazard(row, rows.stop[[row]])[0])
    assert_close(likelihood.evaluate(coef).loglik, want, rtol=1e-10)
    check_derivatives(likelihood, coef)
    check_row_derivatives(likelihood, coef, rows)


def test_range_sums_keep_their_digits_when_risks_differ_hugely():
    rng = np.random.default_rng(3)
    first = rng.integers(0, 70, 200)
    last = np.minimum(first + rng.integers(0, 30, 200), 70)
    risk = np.exp(4.0 * first)
    sums = RangeSums(RiskSets(np.arange(70.0), np.zeros(70, dtype=int), first, last))
    at_risk = (first[:, None] <= np.arange(70)) & (np.arange(70) < last[:, None])
    method = sums.method(risk)
    assert_close(sums.to_nodes(method, np.ones((200, 1)), risk), risk @ at_risk, rtol=1e-13, atol=0)
    jumps = np.exp(-4.0 * np.arange(70))
    assert_close(sums.to_rows(method, jumps[:, None]), at_risk @ jumps, rtol=1e-13, atol=0)


@pytest.mark.parametrize("kinds", ["f", "fp"])
def test_an_earlier_evaluation_of_a_large_likelihood_gives_the_same_after_a_later_one(kinds, monkeypatch):
    rows, blocks = simulated(400, kinds, late=True, weights=True)
    likelihood = cox(rows, blocks)
    coef = np.linspace(-0.4, 0.5, likelihood.size)
    want = likelihood.evaluate(coef)
    monkeypatch.setattr("survformula.engine.partial._BULKY_CELLS", 0)
    got = likelihood.evaluate(coef)
    likelihood.evaluate(0 * coef)
    assert_close(got.derivatives.information, want.derivatives.information, rtol=1e-12)
    assert_close(got.scores(), want.scores(), rtol=1e-12)
