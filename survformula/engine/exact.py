"""The exact partial likelihood: d tied deaths against every set of d rows at risk.

Each risk set is the start of a list of rows, and `subset_sums` does many lists at once. Where rows
only ever leave and their risks are fixed, a stratum's risk sets are nested and share their lists.
Otherwise each tied risk set has a list of its own, and single deaths are left to Breslow's form.
That form also supplies the baseline hazard and the residuals, as in R.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from survformula.arrays import Bools, Floats, Ints, all_true, any_true
from survformula.caching import cached_property
from survformula.engine.intervals import expand_ranges, range_counts
from survformula.engine.likelihood import Derivatives, RowCurvature
from survformula.engine.linalg import row_chunks
from survformula.engine.partial import Jumps, PartialEvaluation, PartialLikelihood
from survformula.engine.risk_sets import FollowUp
from survformula.engine.subsets import Choices, subset_sums
from survformula.engine.sweep import Sweep
from survformula.errors import ArgumentError, DataError

MOST_TIED = 500
MOST_WORK = 10**9
_MOST_CELLS = 3 * 10**7
_ONE_BATCH_CELLS = 10_000
# Nested sets share a list while log(size) x order differs by less than this, far from any underflow.
_LOG_RANGE = 30


@dataclass(eq=False)
class _Batch:
    """Lists of similar length, each a column of `members`, which `real` tells from the padding.

    Where most of a risk set dies, its list is `flipped`: it chooses the survivors instead.
    """

    members: Ints
    real: Bools
    times: Floats
    flipped: Bools
    choices: Choices

    def __post_init__(self) -> None:
        self.signs = 1.0 - 2.0 * self.flipped
        self.choice_signs = self.signs[self.choices.lists[self.choices.order > 0]]


class _Lists:
    """The risk sets at some nodes, as prefixes of lists. A list's first node is its longest."""

    def __init__(self, sweep: Sweep, rows: FollowUp, nodes: Ints, deaths: Ints, nested: bool) -> None:
        self.width = sweep.predictor.size
        self.times, strata = sweep.sets.times[nodes], sweep.sets.strata[nodes]
        first, last = nodes.searchsorted(sweep.sets.first), nodes.searchsorted(sweep.sets.last)
        self.sizes = sizes = range_counts(first, last, len(nodes))
        self.orders, self.flipped = np.minimum(deaths, sizes - deaths), 2 * deaths > sizes
        opens = np.ones(len(nodes), dtype=bool)
        if nested:
            band = np.log(sizes) * self.orders.max() // _LOG_RANGE
            opens[1:] = (
                (strata[1:] != strata[:-1]) | (band[1:] != band[:-1]) | self.flipped[1:] | self.flipped[:-1]
            )
        self.heads, self.owner = opens.nonzero()[0], opens.cumsum() - 1
        self.lengths, self.depths = sizes[self.heads], np.maximum.reduceat(self.orders, self.heads)
        self._refuse_if_costly(deaths)
        if nested:  # from the stratum's last row backwards
            self.rows = np.arange(rows.n)[::-1]
            self.begins = rows.n - rows.stratum_codes.searchsorted(strata[self.heads], side="right")
        else:
            members, sets = expand_ranges(first, last)
            self.rows, self.begins = members[sets.argsort(kind="stable")], sizes.cumsum() - sizes

    def _refuse_if_costly(self, deaths: Ints) -> None:
        cells = self.lengths * self.depths.astype(float)
        too_large = max(cells.max(), self.lengths.sum()) > _MOST_CELLS
        if too_large or self.orders.max() > MOST_TIED or cells.sum() * (self.width + 3) > MOST_WORK:
            worst = (self.sizes * self.orders).argmax()
            raise DataError(
                f"The exact likelihood is too costly here: {(deaths > 1).sum():,} risk sets have ties, the "
                f"worst {deaths[worst]:,} events among {self.sizes[worst]:,} rows. "
                'Use "efron", which is close.'
            )

    def _alike(self) -> list[Ints]:
        """The lists in groups that need little padding, unless there are too few for it to matter."""
        if len(self.heads) * float(self.lengths.max()) * self.depths.max() <= _ONE_BATCH_CELLS:
            return [np.arange(len(self.heads))]
        keys = (2 * np.log2(self.depths + 1)).astype(int) * 128 + (2 * np.log2(self.lengths)).astype(int)
        return [(keys == key).nonzero()[0] for key in np.unique(keys)]

    def batches(self) -> Iterator[_Batch]:
        counts = np.bincount(self.owner)
        for alike in self._alike():
            places = np.arange(self.lengths[alike].max())[:, None]
            for chunk in row_chunks(
                len(alike), len(places) * (self.depths[alike].max() + self.width), 1 << 16
            ):
                chosen = alike[chunk]
                heads = self.heads[chosen]
                lists, nodes = expand_ranges(heads, heads + counts[chosen])
                by_order = self.orders[nodes].argsort(kind="stable")
                nodes, lists = nodes[by_order], lists[by_order]
                real = places < self.lengths[chosen]
                members = self.rows[self.begins[chosen] + places * real]
                choices = Choices(lists, self.sizes[nodes], self.orders[nodes])
                yield _Batch(members, real, self.times[heads], self.flipped[heads], choices)


class ExactLikelihood(PartialLikelihood):
    """`listed` marks the nodes that the `batches` hold."""

    def __init__(self, sweep: Sweep, rows: FollowUp, event_nodes: Ints) -> None:
        super().__init__(sweep, rows, event_nodes, efron=False)
        nested = rows.start is None and not sweep.predictor.varies
        self.has_ties, self.listed = bool(self.deaths.max() > 1), self.deaths > (not nested)
        nodes, self.batches = self.listed.nonzero()[0], list[_Batch]()
        if len(nodes):
            self.batches += _Lists(sweep, rows, nodes, self.deaths[nodes].astype(int), nested).batches()
        self.listed_total: Floats = self.listed[event_nodes] @ self.events.columns()
        self.fixed_by_column = np.ascontiguousarray(sweep.predictor.fixed.T)

    def evaluate(self, coef: Floats, offset: Floats | None = None) -> "ExactEvaluation":
        return ExactEvaluation(self, coef, offset)


class ExactEvaluation(PartialEvaluation):
    def __init__(self, likelihood: ExactLikelihood, coef: Floats, offset: Floats | None) -> None:
        self._exact, self._arguments, predictor = likelihood, (coef, offset), likelihood.sweep.predictor
        coef = predictor.from_design(coef)
        log_hazard, varying_coef = predictor.fixed_log_hazard(coef), coef[predictor.n_fixed :]
        if offset is not None:
            log_hazard += offset[predictor.order]
        self.loglik = likelihood.events.loglik(log_hazard, varying_coef)
        self._gradient = likelihood.listed_total.copy()
        square = likelihood.size, likelihood.size
        self._second, self._squared_means = np.zeros(square), np.zeros(square)
        for batch in likelihood.batches:
            self._add(batch, log_hazard, varying_coef)
        if not all_true(likelihood.listed):
            self.loglik -= float((np.log(self._total) + self._shift)[~likelihood.listed].sum())

    @cached_property
    def _breslow(self) -> PartialEvaluation:
        with np.errstate(all="ignore"):
            return PartialEvaluation(self._exact, *self._arguments)

    def _require_in_range(self) -> None:
        """The exact sums are scaled set by set, and so reach further than Breslow's."""
        if not np.isfinite(self._breslow.loglik):
            raise DataError(
                "The rows' risks differ too much for a baseline hazard to be computed. Look for an outlier, "
                "such as a code for missing values, or an infinite coefficient."
            )

    def expected(self) -> Floats:
        self._require_in_range()
        return super().expected()

    def jumps(self) -> Jumps:
        self._require_in_range()
        return super().jumps()

    def __getattr__(self, name: str) -> Any:
        """Breslow's sums, which the inherited methods read, are made only when one of them is wanted."""
        if name.startswith("__") or name == "_breslow":
            raise AttributeError(name)
        return getattr(self._breslow, name)

    def _add(self, batch: _Batch, log_hazard: Floats, varying_coef: Floats) -> None:
        predictor, choices = self._exact.sweep.predictor, batch.choices
        columns, log_risk = self._exact.fixed_by_column.take(batch.members, axis=1), log_hazard[batch.members]
        if predictor.varies:
            varying = predictor.varying_at(batch.members.ravel(), np.tile(batch.times, len(log_risk)))
            columns = np.concatenate([columns, varying.T.reshape(-1, *log_risk.shape)])
            log_risk += (varying @ varying_coef).reshape(log_risk.shape)
        if any_true(batch.flipped):
            whole = batch.real & batch.flipped
            self.loglik -= float(log_risk[whole].sum())
            self._gradient -= columns[:, whole].sum(axis=1)
        if choices.order[-1]:
            log_risk = np.where(batch.real, log_risk * batch.signs, -np.inf)
            highest = log_risk.max(axis=0)
            logs, means, second = subset_sums(np.exp(log_risk - highest), columns, choices)
            self.loglik -= logs + float(highest[choices.lists].dot(choices.order))
            self._gradient -= means.dot(batch.choice_signs)
            self._second += second
            self._squared_means += means.dot(means.T)

    def _differentiate(self) -> Derivatives:
        arrange, listed = self._exact.sweep.predictor.to_design, self._exact.listed
        gradient, magnitude = arrange(self._gradient), arrange(self._second.diagonal())
        information = arrange(self._second - self._squared_means, True)
        if all_true(listed):
            return Derivatives(gradient, information, magnitude)
        rest = self.emphasised(1.0 - listed)
        return Derivatives(
            gradient + rest.gradient, information + rest.information, magnitude + rest.magnitude
        )

    def trace_gradient(self, matrix: Floats) -> None:
        return None

    def _require_no_ties(self, what: str) -> None:
        if self._exact.has_ties:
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
