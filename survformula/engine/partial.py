"""Cox's partial likelihood, with Breslow's or Efron's treatment of ties.

Over the intervals of a piecewise-exponential model, Breslow's form is the Poisson likelihood with
each interval's hazard profiled out, so thousands of intervals cost no coefficients.

Efron's form gives the l-th of d tied deaths the risk set's sum S less l/d of the deaths' own sum
D. Every sum over l that the derivatives need is a sum of u^a f^b, where f = l/d and
u = 1 / (1 - f D/S); they are kept by node, so ties cost no pass over the columns of the rows.
"""

import weakref
from dataclasses import dataclass

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.caching import cached_property
from survformula.engine.likelihood import Derivatives, Evaluation, Events, Likelihood, RowCurvature
from survformula.engine.linalg import quadratic_forms, weighted, weighted_gram
from survformula.engine.risk_sets import FollowUp
from survformula.engine.scatter import Scatter
from survformula.engine.sweep import Integrals, Sweep

# Log-hazards are shifted to straddle 0, but never to exceed this, so that sums do not overflow.
_HIGHEST_LOG_HAZARD = 600.0
_BULKY_CELLS = 1_000_000
_HARMLESS_LOG_HAZARD = 50.0


@dataclass(frozen=True, eq=False)
class Jumps:
    """The profiled baseline hazard of the centre row, a value a node.

    Attributes
    ----------
    log_size
        The log of the jump, or of the hazard rate where nodes are intervals.
    variance
        The variance of `log_size` were the coefficients known.
    means
        Minus the derivative of `log_size` by the coefficients: the risk set's mean columns.
    """

    times: Floats
    strata: Ints
    log_size: Floats
    variance: Floats
    means: Floats


def _recentre(log_hazard: Floats) -> float:
    """Shift log-hazards in place if any could be extreme, and return the shift."""
    if log_hazard.dot(log_hazard) < _HARMLESS_LOG_HAZARD**2:
        return 0.0
    highest = float(log_hazard.max())
    shift = max((highest + float(log_hazard.min())) / 2, highest - _HIGHEST_LOG_HAZARD)
    log_hazard -= shift
    return shift


class _Ties:
    """The nodes with several deaths, and those deaths."""

    def __init__(self, events: Events, nodes: Ints, counts: Ints, deaths: Floats, rows: FollowUp) -> None:
        self.nodes = (counts > 1).nonzero()[0]
        chosen = (counts[nodes] > 1).nonzero()[0]
        self.rows, self.varying = events.rows[chosen], events.varying.take(chosen, axis=0)
        self.sizes = sizes = counts[self.nodes]
        self.begins = np.add.accumulate(sizes) - sizes
        self.group = np.arange(len(sizes)).repeat(sizes)
        self.fraction = (np.arange(len(chosen)) - self.begins[self.group]) / sizes[self.group]
        self.death_weight = (deaths[self.nodes] / sizes)[self.group]
        self.scatter = Scatter(self.group, self.rows, (len(sizes), rows.n))
        self.weights = None if rows.weights is None else rows.weights[self.rows]


class PartialLikelihood(Likelihood):
    """The likelihood of sorted `rows`, whose counted events fall on `event_nodes`."""

    def __init__(
        self, sweep: Sweep, rows: FollowUp, event_nodes: Ints, efron: bool, constant: float = 0
    ) -> None:
        self.sweep, self.rows, self.constant = sweep, rows, constant
        self.size = sweep.predictor.size
        self.latest: weakref.ref[PartialEvaluation] | None = None
        self.event_nodes = event_nodes
        self.events = Events(sweep.predictor, rows, sweep.sets.times[event_nodes])
        self.deaths = np.bincount(event_nodes, self.events.weights, sweep.sets.size)
        self.ties = None
        if efron and len(event_nodes) > sweep.sets.size:
            self.ties = _Ties(self.events, event_nodes, np.bincount(event_nodes), self.deaths, rows)

    def evaluate(self, coef: Floats, offset: Floats | None = None) -> "PartialEvaluation":
        return PartialEvaluation(self, coef, offset)


class PartialEvaluation(Evaluation):
    is_profiled = True

    def __init__(self, likelihood: PartialLikelihood, coef: Floats, offset: Floats | None) -> None:
        self._likelihood, self._weights = likelihood, likelihood.rows.weights
        self._predictor = predictor = likelihood.sweep.predictor
        if predictor.features.size > _BULKY_CELLS:
            # The solver holds on to earlier evaluations, but seldom asks more of them than it has had.
            if likelihood.latest is not None and (before := likelihood.latest()) is not None:
                before._release()
            likelihood.latest = weakref.ref(self)
        coef = predictor.from_design(coef)
        varying_coef = coef[predictor.n_fixed :]
        log_hazard = predictor.fixed_log_hazard(coef)
        if offset is not None:
            log_hazard += offset[predictor.order]
        self._shift = _recentre(log_hazard)
        self._hazard = likelihood.sweep.at(log_hazard, varying_coef)
        self._means = self._hazard.totals(self._weights)  # the first column becomes 1
        self._total = self._means[:, 0].copy()
        self._means /= self._total[:, None]
        self.loglik = likelihood.constant + likelihood.events.loglik(log_hazard, varying_coef)
        self.loglik -= float(likelihood.deaths.dot(np.log(self._total)))
        self._u = self._uu = likelihood.deaths
        if likelihood.ties is not None:
            self._correct_for_ties(likelihood.ties, log_hazard, varying_coef)

    @cached_property
    def _means(self) -> Floats:
        """Each risk set's mean of 1 and of the columns; computed here only after `_release`."""
        return self._hazard.totals(self._weights) / self._total[:, None]

    def _release(self) -> None:
        """Let go of the large arrays, which are computed again if they are needed."""
        vars(self).pop("_means", None)
        self._hazard.release()

    def _correct_for_ties(self, ties: _Ties, log_hazard: Floats, varying_coef: Floats) -> None:
        predictor, own = self._predictor, log_hazard[ties.rows]
        self._tied_risk = np.exp(own + ties.varying @ varying_coef if predictor.varies else own)
        self._tied_mass = risk = weighted(self._tied_risk, ties.weights)
        sums = ties.scatter.add_entries(predictor.features, risk)
        if predictor.varies:
            varying = np.add.reduceat(ties.varying * risk[:, None], ties.begins)
            sums = np.concatenate([sums[:, : 1 + predictor.n_fixed], varying], axis=1)
        self._tied_total = self._total[ties.nodes]
        self._death_means = sums / self._tied_total[:, None]
        kept = self._kept_shares(ties)
        self.loglik -= float(ties.death_weight.dot(np.log(kept)))
        u, f = ties.death_weight / kept, ties.fraction
        uu = u / kept
        uuf = uu * f
        by_node = np.add.reduceat(np.array([u, u * f, uu, uuf, uuf * f]), ties.begins, axis=1)
        self._u, self._uu = self._u.copy(), self._uu.copy()
        self._u[ties.nodes], self._uu[ties.nodes] = by_node[0], by_node[2]
        self._uf, self._uuf, self._uuff = by_node[1], by_node[3], by_node[4]

    def _kept_shares(self, ties: _Ties) -> Floats:
        """1 / u for each tied death."""
        return 1.0 - ties.fraction * self._death_means[:, 0][ties.group]

    def _integrate(self, emphasis: Floats | None = None) -> Integrals:
        integrals = self._hazard.integrals(weighted(self._u / self._total, emphasis), self._weights)
        ties = self._likelihood.ties
        if ties is not None:
            # A tied death is at risk for only part of its own node's jump.
            relief = weighted(self._uf / self._tied_total, None if emphasis is None else emphasis[ties.nodes])
            spared = self._tied_risk * relief[ties.group]
            integrals.expected[ties.rows] -= spared
            if self._predictor.varies:
                integrals.varying[ties.rows] -= ties.varying * spared[:, None]
                integrals.square -= weighted_gram(ties.varying, weighted(spared, ties.weights))
        return integrals

    def _derivatives_with(self, integrals: Integrals, emphasis: Floats | None) -> Derivatives:
        likelihood, ties = self._likelihood, self._likelihood.ties
        moments = self._hazard.moments(integrals, self._weights)
        information = moments - weighted_gram(self._means, weighted(self._uu, emphasis))
        if ties is not None:
            pull = self._means.take(ties.nodes, axis=0).T * self._uuf - self._death_means.T * (
                self._uuff * 0.5
            )
            cross = (pull if emphasis is None else pull * emphasis[ties.nodes]).dot(self._death_means)
            information += cross + cross.T
        events = likelihood.events
        observed = events.total
        if emphasis is not None:
            observed = (events.weights * emphasis[likelihood.event_nodes]) @ events.columns()
        gradient, information, magnitude = (
            observed - moments[0, 1:],
            information[1:, 1:],
            moments.diagonal()[1:],
        )
        if not self._predictor.varies:
            return Derivatives(gradient, information, magnitude)
        arrange = self._predictor.to_design
        return Derivatives(arrange(gradient), arrange(information, True), arrange(magnitude))

    def _differentiate(self) -> Derivatives:
        return self._derivatives_with(self._integrate(), None)

    def emphasised(self, emphasis: Floats) -> Derivatives:
        """The derivatives with each node's share multiplied by its `emphasis`."""
        return self._derivatives_with(self._integrate(emphasis), emphasis)

    @cached_property
    def _integrals(self) -> Integrals:
        return self._integrate()

    def _mixed(self, means: Floats, death_means: Floats | None, squared: bool) -> Floats:
        """The sum over a node's deaths of u, or its square, times (means - f death_means)."""
        mixed = means * (self._uu if squared else self._u)[:, None]
        if (ties := self._likelihood.ties) is not None and death_means is not None:
            mixed[ties.nodes] -= death_means * (self._uuf if squared else self._uf)[:, None]
        return mixed

    def _averaged(self, means: Floats, death_means: Floats | None) -> Floats:
        """For each row, the integral of the risk set's mean against the row's hazard."""
        result = self._hazard.to_rows(self._mixed(means, death_means, squared=True) / self._total[:, None])
        if (ties := self._likelihood.ties) is not None and death_means is not None:
            own = means[ties.nodes] * self._uuf[:, None] - death_means * self._uuff[:, None]
            result[ties.rows] -= (own / self._total[ties.nodes, None])[ties.group] * self._tied_risk[:, None]
        return result

    @property
    def _column_means(self) -> tuple[Floats, Floats | None]:
        return self._means[:, 1:], None if self._likelihood.ties is None else self._death_means[:, 1:]

    def _compensator(self) -> Floats:
        """For each row, the integral of (its columns - the risk set's mean) against its hazard."""
        result = self._hazard.row_moments(self._integrals)
        result -= self._averaged(*self._column_means)
        return result

    def _schoenfeld(self) -> Floats:
        likelihood = self._likelihood
        means = self._mixed(*self._column_means, squared=False) / likelihood.deaths[:, None]
        return likelihood.events.columns() - means[likelihood.event_nodes]

    def _by_design(self, values: Floats) -> Floats:
        return self._predictor.to_design(values.take(self._predictor.position, axis=0))

    def schoenfeld(self) -> tuple[Ints, Floats]:
        """The rows of the events, by stratum, time and row, and their columns less the risk set's mean."""
        rows = self._predictor.order[self._likelihood.events.rows]
        order = np.lexsort((rows, self._likelihood.event_nodes))
        return rows[order], self._predictor.to_design(self._schoenfeld()[order])

    def scores(self) -> Floats:
        scores = self._compensator()
        np.negative(scores, out=scores)
        scores[self._likelihood.events.rows] += self._schoenfeld()
        return self._by_design(scores)

    def expected(self) -> Floats:
        return self._integrals.expected[self._predictor.position]

    def row_curvature(self) -> RowCurvature:
        position = self._predictor.position
        mass = weighted(self._integrals.expected, self._weights)[position]
        cross = self._by_design(weighted(self._compensator(), self._weights))
        return RowCurvature(self._likelihood.events.row_weights[position] - mass, mass, cross)

    def _means_of(self, columns: Floats) -> tuple[Floats, Floats | None]:
        """Of columns in the sweep's order: their share of each risk set, and of its tied deaths."""
        means = self._hazard.to_nodes(columns, self._weights)
        means /= self._total[:, None]
        if (ties := self._likelihood.ties) is None:
            return means, None
        return means, ties.scatter.add_entries(columns, self._tied_mass) / self._tied_total[:, None]

    def shared_curvature(self, columns: Floats) -> Floats:
        shared = self._averaged(*self._means_of(columns.take(self._predictor.order, axis=0)))
        return weighted(shared, self._weights).take(self._predictor.position, axis=0)

    def shared_root(self, codes: Ints, count: int) -> Floats:
        root, of_deaths = self._means_of(np.eye(count).take(codes[self._predictor.order], axis=0))
        if (ties := self._likelihood.ties) is None or of_deaths is None:
            return weighted(root, np.sqrt(self._uu))
        # Completing the square in the sum over a node's deaths of u^2 (means - f of_deaths)^2.
        fraction = self._uuf / self._uu[ties.nodes]
        root[ties.nodes] -= weighted(of_deaths, fraction)
        left = np.sqrt(np.maximum(self._uuff - fraction * self._uuf, 0))
        return np.concatenate([weighted(root, np.sqrt(self._uu)), weighted(of_deaths, left)])

    def trace_gradient(self, matrix: Floats) -> Floats | None:
        """Each death adds the risk set's mean of x'Mx, less m'Mm for its mean m; both move with each row."""
        if self._predictor.varies:
            return None
        columns, (means, of_deaths) = self._predictor.fixed, self._column_means
        pulled, squares = columns @ matrix, quadratic_forms(means, matrix)
        own = np.einsum("ij,ij->i", pulled, columns)
        by_row = own * self._integrals.expected - self._averaged(*self._means_of(own[:, None]))[:, 0]
        by_row -= 2 * np.einsum("ij,ij->i", pulled, self._averaged(means, of_deaths))
        by_node = self._likelihood.deaths * squares
        if (ties := self._likelihood.ties) is not None and of_deaths is not None:
            f, group = ties.fraction, ties.group
            mixed = np.einsum("ij,ij->i", means[ties.nodes] @ matrix, of_deaths)
            of_own = quadratic_forms(of_deaths, matrix)
            each = squares[ties.nodes][group] - 2 * f * mixed[group] + f * f * of_own[group]
            each *= ties.death_weight / self._kept_shares(ties) ** 3
            by_node[ties.nodes], relief = np.add.reduceat(np.array([each, each * f]), ties.begins, axis=1)
            by_row[ties.rows] -= 2 * self._tied_risk * (relief / self._tied_total)[group]
        by_row += 2 * self._hazard.to_rows((by_node / self._total)[:, None])[:, 0]
        return weighted(by_row, self._weights) @ columns

    def jumps(self) -> Jumps:
        sets = self._likelihood.sweep.sets
        means = self._predictor.to_design(self._mixed(*self._column_means, squared=True) / self._u[:, None])
        log_size = np.log(self._u) - np.log(self._total) - self._shift
        return Jumps(sets.times, sets.strata, log_size, self._uu / self._u**2, means)
