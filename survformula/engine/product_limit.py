"""Kaplan-Meier and Nelson-Aalen curves, with model-based or infinitesimal-jackknife errors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.timeline import Runs, Timeline


class KaplanMeier(NamedTuple):
    """One curve at its distinct stop times; ``surv`` includes the events at each time."""

    time: Floats
    n_risk: Floats
    n_event: Floats
    surv: Floats

    def at(self, times: Floats) -> Floats:
        """S(t)."""
        return np.append(1.0, self.surv)[self.time.searchsorted(times, side="right")]

    def before(self, times: Floats) -> Floats:
        """S(t-), the value just before each time."""
        return np.append(1.0, self.surv)[self.time.searchsorted(times, side="left")]


def kaplan_meier(
    stop: Floats, event: Bools, start: Floats | None = None, weights: Floats | None = None
) -> KaplanMeier:
    """The product-limit estimate from rows at risk over ``(start, stop]``."""
    limit = ProductLimit(Timeline(stop, start), np.asarray(event, dtype=bool), weights)
    return KaplanMeier(limit.line.time, limit.n_risk, limit.n_event, limit.survival())


def inverse(values: Floats) -> Floats:
    """1 / values, and 0 for an empty risk set, which adds nothing to any sum."""
    return 1 / np.where(values > 0, values, np.inf)


class ProductLimit:
    """The estimates in every cell of a timeline. Variances are those of log S and of the hazard."""

    def __init__(self, line: Timeline, event: Bools, weights: Floats | None) -> None:
        self.line, self.event, self.weights = line, event, weights
        self.n_risk = line.at_risk(weights)
        self.n_event = line.leaving(event if weights is None else weights * event)
        self.share = inverse(self.n_risk)
        self.survivors = self.n_risk - self.n_event

    def survival(self) -> Floats:
        """Kaplan-Meier."""
        factors = np.divide(self.survivors, self.n_risk, out=np.ones(len(self.share)), where=self.n_risk > 0)
        return self.line.runs.accumulate(factors, np.multiply)

    def greenwood(self) -> Floats:
        """The model-based variance of log S, infinite once the curve has reached zero."""
        terms = self.n_event * self.share * inverse(self.survivors)
        terms[(self.survivors <= 0) & (self.n_event > 0)] = np.inf
        return self.line.runs.accumulate(terms)

    def hazard(self, split_ties: bool = False) -> tuple[Floats, Floats]:
        """The cumulative hazard and its model-based variance.

        It is Nelson-Aalen's, or with ``split_ties`` Fleming-Harrington's, whose tied events leave the
        risk set one by one.
        """
        jumps = self.n_event * self.share
        squares = jumps * self.share
        if split_ties:
            ties = Runs.of(cell := np.sort(self.line.exit[self.event]))
            each = self.n_event[cell] / ties.lengths[ties.owner]
            share = inverse(self.n_risk[cell] - each * (np.arange(len(cell)) - ties.starts[ties.owner]))
            jumps, squares = (np.bincount(cell, each * share**power, len(jumps)) * 1.0 for power in (1, 2))
        return self.line.runs.accumulate(jumps), self.line.runs.accumulate(squares)

    def jackknife(self, cluster: Ints | None) -> tuple[Floats, Floats]:
        """The robust variances of log S and of the cumulative hazard; each row is a cluster by default."""
        changes = _Changes.of(self.line, cluster)
        return self._jackknife(changes, inverse(self.survivors)), self._jackknife(changes, self.share)

    def _jackknife(self, changes: "_Changes", scale: Floats) -> Floats:
        """The sum over clusters of U(t)^2, for U(t) = sum of scale * (events - hazard * at risk) up to t.

        Between the entries and exits of a cluster's rows, U(t) = a - y G(t), where y is its weight at
        risk and G the running sum of scale * hazard. So three running sums, of a^2, a y and y^2, suffice.
        """
        line, runs = self.line, self.line.runs
        weight = np.ones(len(self.event)) if self.weights is None else self.weights
        drift = runs.accumulate(scale * self.n_event * self.share)
        entered = weight * runs.previous(drift, 0.0)[changes.cell[: len(weight)]]
        left = weight * (self.event * scale[line.exit] - drift[line.exit])
        a_before, a = changes.around(np.concatenate([entered, left]))
        y_before, y = changes.around(np.concatenate([weight, -weight]))
        aa, ay, yy = (
            runs.accumulate(np.bincount(changes.cell, step, len(drift)))
            for step in (
                a * a - a_before * a_before,
                a * y - a_before * y_before,
                y * y - y_before * y_before,
            )
        )
        return np.maximum(aa - 2 * drift * ay + drift * drift * yy, 0.0)


@dataclass(frozen=True)
class _Changes:
    """All rows' entries and then all their exits, with their order in time within each curve's clusters."""

    cell: Ints
    clusters: tuple[Ints, Runs] | None

    @classmethod
    def of(cls, line: Timeline, cluster: Ints | None) -> "_Changes":
        cell = np.concatenate([line.first_cell(), line.exit])
        if cluster is None:
            return cls(cell, None)
        offset = np.tile(cluster.astype(np.intp), 2) * len(line.time)
        order = (offset + cell).argsort()
        return cls(cell, (order, Runs.of((offset + line.runs.owner[cell])[order])))

    def around(self, jumps: Floats) -> tuple[Floats, Floats]:
        """The cluster's running sum just before and just after each change."""
        before = np.zeros(len(jumps))
        if self.clusters is None:
            before[len(jumps) // 2 :] = jumps[: len(jumps) // 2]
        else:
            order, runs = self.clusters
            before[order] = runs.previous(runs.accumulate(jumps[order]), 0.0)
        return before, before + jumps
