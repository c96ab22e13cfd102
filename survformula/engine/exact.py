"""The exact partial likelihood: d tied deaths against every set of d rows at risk.

The sum over those sets is the elementary symmetric polynomial e_d of the risks. Running sums give
e_j of every prefix from e_(j-1), and likewise of every suffix; a prefix and a suffix around a row
give its chance of being in the set, and a prefix that also carries the sum of the columns gives
the second moments. That costs rows x d x columns, for many risk sets at once. Nodes with one death
are left to Breslow's form, which also supplies the baseline hazard, as in R.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine.likelihood import Derivatives, RowCurvature
from survformula.engine.linalg import row_chunks
from survformula.engine.partial import PartialEvaluation, PartialLikelihood
from survformula.engine.risk_sets import FollowUp
from survformula.engine.sweep import Sweep
from survformula.errors import ArgumentError, DataError

MOST_TIED = 500
MOST_WORK = 10**9
_MOST_MEMBERS = 3 * 10**7


@dataclass(frozen=True, eq=False)
class _Batch:
    """Risk sets of similar size that each choose `order` rows.

    Where most of a set dies, it chooses the survivors instead, and its `signs` entry is -1.
    """

    nodes: Ints
    members: Ints  # (sets, most members), padded with -1
    order: int
    signs: Floats


def _batches(sweep: Sweep, nodes: Ints, deaths: Ints) -> Iterator[_Batch]:
    first, last = nodes.searchsorted(sweep.sets.first), nodes.searchsorted(sweep.sets.last)
    sizes = (
        np.bincount(first, minlength=len(nodes) + 1) - np.bincount(last, minlength=len(nodes) + 1)
    ).cumsum()
    sizes = sizes[:-1]
    orders = np.minimum(deaths, sizes - deaths)
    work = float(sizes @ orders.astype(float)) * (sweep.predictor.size + 3)
    if orders.max() > MOST_TIED or work > MOST_WORK or sizes.sum() > _MOST_MEMBERS:
        worst = (sizes * orders).argmax()
        raise DataError(
            f"The exact likelihood is too costly here: {len(nodes):,} risk sets have ties, the worst "
            f'{deaths[worst]:,} events among {sizes[worst]:,} rows. Use "efron", which is close.'
        )
    counts = last - first
    rows = np.arange(len(counts)).repeat(counts)
    sets = np.arange(len(rows)) - (counts.cumsum() - counts - first)[rows]
    members, begins = rows[sets.argsort(kind="stable")], sizes.cumsum() - sizes
    keys = orders * 128 + (2 * np.log2(sizes)).astype(int)
    for key in np.unique(keys):
        alike = (keys == key).nonzero()[0]
        places, order = np.arange(sizes[alike].max()), int(orders[alike[0]])
        for chunk in row_chunks(len(alike), len(places) * (order + sweep.predictor.size), 1 << 17):
            chosen = alike[chunk]
            padded = members.take(begins[chosen, None] + places, mode="clip")
            padded[places >= sizes[chosen, None]] = -1
            yield _Batch(nodes[chosen], padded, order, np.where(orders[chosen] == deaths[chosen], 1.0, -1.0))


def _before(values: Floats) -> Floats:
    """The sum of the earlier members."""
    sums = np.zeros_like(values)
    np.cumsum(values[:, :-1], axis=1, out=sums[:, 1:])
    return sums


def _choose(risk: Floats, columns: Floats, order: int) -> tuple[Floats, Floats, Floats]:
    """log e_order of each set; the mean of the chosen rows' column sums; and its variance, over all sets."""
    after, totals = [np.ones_like(risk)], []  # e_j of the later members, as a share of e_j of all
    for _ in range(order):
        terms = risk * after[-1]
        totals.append(terms.sum(axis=1, keepdims=True))
        after.append(_before(terms[:, ::-1])[:, ::-1] / totals[-1])
    logs = np.cumsum([np.zeros((len(risk), 1)), *np.log(totals)], axis=0)
    before, carried = np.ones_like(risk), np.zeros_like(columns)
    chance, paired = np.zeros_like(risk), np.zeros_like(columns)
    for j in range(order):
        share = risk * after[order - 1 - j] * np.exp(logs[j] + logs[order - 1 - j] - logs[order])
        chance += before * share
        if j:
            paired += carried * share[..., None]
        if j < order - 1:
            scaled = risk / totals[j]
            carried = _before((carried + before[..., None] * columns) * scaled[..., None])
            before = _before(before * scaled)
    own = columns * chance[..., None]
    means, size = own.sum(axis=1), columns.shape[2]
    half = (own / 2 + paired).reshape(risk.size, size).T @ columns.reshape(risk.size, size)
    return logs[order][:, 0], means, half + half.T - means.T @ means


class ExactLikelihood(PartialLikelihood):
    def __init__(self, sweep: Sweep, rows: FollowUp, event_nodes: Ints) -> None:
        super().__init__(sweep, rows, event_nodes, efron=False)
        self.tied = self.deaths > 1
        nodes = self.tied.nonzero()[0]
        self.batches = list(_batches(sweep, nodes, self.deaths[nodes].astype(int))) if len(nodes) else []

    def evaluate(self, coef: Floats, offset: Floats | None = None) -> "ExactEvaluation":
        return ExactEvaluation(self, coef, offset)


class ExactEvaluation(PartialEvaluation):
    def __init__(self, likelihood: ExactLikelihood, coef: Floats, offset: Floats | None) -> None:
        super().__init__(likelihood, coef, offset)
        self._tied = likelihood.tied
        self.loglik += float(likelihood.deaths[self._tied] @ np.log(self._total[self._tied]))
        self._tied_gradient: Floats = self._tied[likelihood.event_nodes] @ likelihood.events.columns()
        self._tied_information = np.zeros((likelihood.size, likelihood.size))
        for batch in likelihood.batches:
            self._add(batch)

    def _add(self, batch: _Batch) -> None:
        predictor, real = self._predictor, batch.members >= 0
        times = self._likelihood.sweep.sets.times[batch.nodes].repeat(real.sum(axis=1))
        rows = batch.members[real]
        varying = predictor.varying_at(rows, times)
        columns, log_risk = np.zeros((*real.shape, predictor.size)), np.zeros(real.shape)
        columns[real] = np.concatenate([predictor.fixed[rows], varying], axis=1)
        log_risk[real] = self._log_hazard[rows] + varying @ self._varying_coef
        flipped = batch.signs < 0
        self.loglik -= float(log_risk[flipped].sum())
        self._tied_gradient -= columns[flipped].sum(axis=(0, 1))
        if batch.order:
            log_risk = np.where(real, log_risk * batch.signs[:, None], -np.inf)
            highest = log_risk.max(axis=1)
            logs, means, variance = _choose(np.exp(log_risk - highest[:, None]), columns, batch.order)
            self.loglik -= float((logs + batch.order * highest).sum())
            self._tied_gradient -= batch.signs @ means
            self._tied_information += variance

    def _differentiate(self) -> Derivatives:
        untied, arrange = self.emphasised(1.0 - self._tied), self._predictor.to_design
        return Derivatives(
            untied.gradient + arrange(self._tied_gradient),
            untied.information + arrange(self._tied_information, True),
            super()._differentiate().magnitude,
        )

    def _require_no_ties(self, what: str) -> None:
        if self._tied.any():
            raise ArgumentError(f'{what} not defined for exact ties. Refit with "efron" for ties.')

    def scores(self) -> Floats:
        self._require_no_ties("Score residuals and robust variances are")
        return super().scores()

    def schoenfeld(self) -> tuple[Ints, Floats]:
        self._require_no_ties("Schoenfeld residuals and their tests are")
        return super().schoenfeld()

    def row_curvature(self) -> RowCurvature:
        self._require_no_ties("Frailties are")
        return super().row_curvature()
