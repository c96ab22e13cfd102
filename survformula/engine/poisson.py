"""The full likelihood: log-hazards at the events, less the hazard integrated over follow-up.

The log-baseline is a design of its own, one row a node, whose coefficients come first. Intervals
as nodes give the piecewise-exponential model, quadrature points the generalized Cox model, and a
single node an ordinary Poisson regression.

A row may instead be a *bracket*: the event is known only to lie inside it. With H its integrated
hazard, it adds log(1 - exp(-H)) where an ordinary row adds -H.
"""

import copy

import numpy as np

from survformula.arrays import Bools, Floats
from survformula.caching import cached_property
from survformula.engine.likelihood import Derivatives, Evaluation, Events, Likelihood, RowCurvature
from survformula.engine.linalg import quadratic_forms, weighted, weighted_gram
from survformula.engine.risk_sets import FollowUp
from survformula.engine.sweep import Integrals, Sweep


class PoissonLikelihood(Likelihood):
    """The likelihood of sorted `rows`.

    Parameters
    ----------
    baseline, event_baseline
        The baseline's columns at each node, and at each counted event.
    intercepts
        The baseline's coefficients that add 1 to every log-hazard.
    """

    def __init__(
        self,
        sweep: Sweep,
        rows: FollowUp,
        event_times: Floats,
        baseline: Floats,
        event_baseline: Floats,
        intercepts: Floats,
        constant: float = 0,
        brackets: Bools | None = None,
    ) -> None:
        self.sweep, self.rows, self.constant, self.brackets = sweep, rows, constant, brackets
        self.baseline, self.event_baseline, self._intercepts = baseline, event_baseline, intercepts
        self.size = baseline.shape[1] + sweep.predictor.size
        self.events = Events(sweep.predictor, rows, event_times)
        self.baseline_total = self.events.weights @ event_baseline

    def start(self) -> Floats:
        """The constant hazard that expects as many events as there were."""
        predictor, weights = self.sweep.predictor, self.rows.weights
        coef = np.zeros(predictor.size)
        hazard = self.sweep.at(predictor.fixed_log_hazard(coef), coef[predictor.n_fixed :])
        exposure = hazard.to_nodes(predictor.features[:, :1], weights).sum()
        events = self.events.weights.sum()
        if self.brackets is not None:
            events += weighted(self.brackets, weights).sum()
        return np.concatenate([self._intercepts * np.log(events / exposure), coef])

    def concave(self) -> "PoissonLikelihood":
        """Brackets are not concave in a function of time, so here they count as time without an event."""
        if self.brackets is None:
            return self
        plain = copy.copy(self)
        plain.brackets = None
        return plain

    def evaluate(self, coef: Floats, offset: Floats | None = None) -> "PoissonEvaluation":
        return PoissonEvaluation(self, coef, offset)


class PoissonEvaluation(Evaluation):
    def __init__(self, likelihood: PoissonLikelihood, coef: Floats, offset: Floats | None) -> None:
        self._likelihood = likelihood
        self._predictor = predictor = likelihood.sweep.predictor
        baseline_coef, coef = np.split(coef, [likelihood.baseline.shape[1]])
        coef = predictor.from_design(coef)
        varying_coef = coef[predictor.n_fixed :]
        log_hazard = predictor.fixed_log_hazard(coef)
        if offset is not None:
            log_hazard += offset[predictor.order]
        self._hazard = likelihood.sweep.at(log_hazard, varying_coef)
        self._rates = np.exp(likelihood.baseline @ baseline_coef)
        self.loglik = likelihood.constant + float(likelihood.baseline_total @ baseline_coef)
        self.loglik += likelihood.events.loglik(log_hazard, varying_coef)
        # The weight on each row's integrated hazard in the derivatives; a bracket's is negative.
        self._weights = weights = likelihood.rows.weights
        if likelihood.brackets is None:
            self._totals = self._hazard.totals(weights)
            self.loglik -= float(self._rates @ self._totals[:, 0])
            return
        inside = likelihood.brackets
        mass = self._hazard.to_rows(self._rates[:, None])[:, 0]
        with np.errstate(all="ignore"):  # both branches are computed, also for rows with no time at risk
            self.loglik += float(weighted(np.where(inside, np.log(-np.expm1(-mass)), -mass), weights).sum())
            self._slope = np.where(inside, -1 / np.expm1(mass), 1)
        self._bend = weighted(np.where(inside, self._slope * (self._slope - 1), 0), weights)
        self._weights = weighted(self._slope, weights)
        self._totals = self._hazard.totals(self._weights)

    @cached_property
    def _integrals(self) -> Integrals:
        return self._hazard.integrals(self._rates, self._weights)

    @cached_property
    def _row_moments(self) -> Floats:
        """The derivatives of each row's integrated hazard."""
        baseline = self._hazard.to_rows(self._likelihood.baseline * self._rates[:, None])
        return np.concatenate(
            [baseline, self._predictor.to_design(self._hazard.row_moments(self._integrals))], 1
        )

    def _differentiate(self) -> Derivatives:
        likelihood, arrange = self._likelihood, self._predictor.to_design
        moments = self._hazard.moments(self._integrals, self._weights)
        by_node = likelihood.baseline.T @ (self._totals * self._rates[:, None])
        cross = arrange(by_node[:, 1:])
        own = weighted_gram(likelihood.baseline, self._rates * self._totals[:, 0])
        information = np.block([[own, cross], [cross.T, arrange(moments[1:, 1:], True)]])
        if likelihood.brackets is not None:
            information += weighted_gram(self._row_moments, self._bend)
        gradient = [
            likelihood.baseline_total - by_node[:, 0],
            arrange(likelihood.events.total - moments[0, 1:]),
        ]
        return Derivatives(np.concatenate(gradient), information, np.abs(information.diagonal()))

    def trace_gradient(self, matrix: Floats) -> Floats | None:
        """The sum over rows and nodes of the hazard times z'Mz times z, for the columns z of both."""
        if self._predictor.varies or self._likelihood.brackets is not None:
            return None
        baseline, columns, rates = self._likelihood.baseline, self._predictor.fixed, self._rates[:, None]
        width = baseline.shape[1]
        # z'Mz is a row's 1 and columns times these functions of the node, plus the row's own square.
        of_node = np.column_stack(
            [quadratic_forms(baseline, matrix[:width, :width]), 2 * baseline @ matrix[:width, width:]]
        )
        own = quadratic_forms(columns, matrix[width:, width:])
        by_node = (
            np.einsum("ij,ij->i", of_node, self._totals)
            + self._hazard.to_nodes(own[:, None], self._weights)[:, 0]
        )
        by_row = np.einsum("ij,ij->i", self._hazard.to_rows(of_node * rates), self._predictor.leading)
        by_row += own * self._integrals.expected
        return np.concatenate([by_node * self._rates @ baseline, weighted(by_row, self._weights) @ columns])

    def scores(self) -> Floats:
        likelihood, events = self._likelihood, self._likelihood.events
        scores = -weighted(self._row_moments, None if likelihood.brackets is None else self._slope)
        scores[events.rows] += np.column_stack(
            [likelihood.event_baseline, self._predictor.to_design(events.columns())]
        )
        return scores[self._predictor.position]

    def expected(self) -> Floats:
        return self._integrals.expected[self._predictor.position]

    def row_curvature(self) -> RowCurvature:
        mass, position = self._integrals.expected, self._predictor.position
        gradient = self._likelihood.events.row_weights - weighted(mass, self._weights)
        scale = self._weights if self._likelihood.brackets is None else self._weights + self._bend * mass
        return RowCurvature(
            gradient[position], weighted(mass, scale)[position], weighted(self._row_moments, scale)[position]
        )
