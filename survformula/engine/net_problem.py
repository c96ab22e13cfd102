"""An elastic-net Cox problem on glmnet's scale.

The objective is -loglik / W + lambda * sum(alpha |b| + (1 - alpha) b^2 / 2), with W the sum of the
weights and b the coefficients of standardised *features*. A feature is the difference of two rows of
a *base*, whose last row is 0. So an ordinary column is its own row less the last, and the
D (D - 1) / 2 log-ratios of D parts need only the D logs.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.engine import path_kernel
from survformula.engine.intervals import expand_ranges
from survformula.engine.linalg import row_chunks
from survformula.engine.path_kernel import Cases, Features
from survformula.engine.risk_sets import FollowUp, RiskSets, at_event_times, event_nodes
from survformula.errors import DataError

# A feature is constant when its variance is below this share of the sums whose difference it is.
_CONSTANT_WITHIN = 1e-12


def _runs(sets: RiskSets) -> tuple[Ints, Ints, Ints, Bools]:
    """The `head`, `tail`, `node` and `opens` of `Cases`.

    A range that begins with its stratum is one run. Another is cut at its roundest node, into a run
    forwards and a run backwards; runs that set out from the same cut share a segment.
    """
    opens_stratum, last = np.zeros(sets.size + 1, dtype=bool), sets.last - 1
    opens_stratum[sets.stratum_bounds] = True
    level = np.maximum(np.frexp(sets.first ^ last)[1] - 1, 0)
    cut = np.where(opens_stratum[sets.first] | (last < sets.first), sets.first, last >> level << level)
    segments = np.concatenate([2 * cut, 2 * cut + 1])
    lengths = np.concatenate([sets.last - cut, cut - sets.first])
    longest = np.zeros(2 * sets.size + 2, dtype=np.intp)
    np.maximum.at(longest, segments, lengths)
    segment, step = expand_ranges(0 * longest, longest)
    ends = (longest.cumsum() - longest)[segments] + lengths - 1
    head, tail = np.where(lengths > 0, ends, -1).reshape(2, -1)
    node = segment // 2 + np.where(segment & 1, -1 - step, step)
    return np.where(head < 0, len(node), head), tail, node, step == 0


class RowLikelihood:
    """The partial likelihood of sorted rows, over their total weight, as a function of their log-hazards."""

    def __init__(self, rows: FollowUp, offset: Floats, efron: bool) -> None:
        sets = at_event_times(rows)
        weight = np.ones(rows.n) if rows.weights is None else rows.weights
        self.total_weight = float(weight.sum())
        weight = weight / self.total_weight
        nodes = event_nodes(rows, sets)
        deaths = np.bincount(nodes, weight[rows.counted], sets.size)
        ties = np.bincount(nodes) if efron else np.ones(sets.size, dtype=np.int64)
        self.tolerance = path_kernel.ABSOLUTE_TOLERANCE * float(deaths.sum())
        head, tail, node, opens = _runs(sets)
        by_row = head, tail, np.maximum(sets.last - 1, 0), weight, weight * rows.counted, offset
        self.cases = Cases(*by_row, node, opens, deaths, ties, self.tolerance)

    @cached_property
    def saturated(self) -> float:
        """The log-likelihood were each node's deaths all that is at risk there."""
        deaths, ties = self.cases.deaths, self.cases.ties
        log_factorials = np.log(np.arange(1, ties.max() + 1)).cumsum()[ties - 1]
        return -float(deaths @ (np.log(deaths / ties) + log_factorials / ties))

    def workspace(self) -> tuple[Floats, Floats]:
        """Room for what the kernel keeps by row and by node."""
        return np.empty((3, len(self.cases.head))), np.empty((4, len(self.cases.ties)))

    def _run(self, etas: Floats) -> tuple[Floats, Floats, Floats]:
        (by_row, by_node), logliks = self.workspace(), np.empty(len(etas))
        path_kernel.evaluate(self.cases, np.ascontiguousarray(etas), by_row, by_node, logliks)
        return logliks, by_row, by_node

    def at(self, eta: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and its gradient by the rows' log-hazards."""
        logliks, by_row, _ = self._run(eta[None])
        return float(logliks[0]), by_row[2]

    def deviances(self, etas: Floats) -> Floats:
        """The deviance of each row of `etas`, on the scale of the weights."""
        return 2 * self.total_weight * (self.saturated - self._run(etas)[0])

    def information(self, eta: Floats, columns: Floats) -> Floats:
        """The negative Hessian by the coefficients of `columns`, which are given as rows."""
        bent, (_, by_row, by_node) = np.array(columns, order="C"), self._run(eta[None])
        path_kernel.bend(self.cases, by_row, by_node, bent)
        return columns @ bent.T


@dataclass(frozen=True, eq=False)
class NetProblem:
    """Sorted rows of positive weight. `base` is centred, with a column for each of them.

    Attributes
    ----------
    penalty_factor
        One a feature; infinity leaves it out.
    """

    rows: FollowUp
    offset: Floats
    base: Floats
    plus: Ints
    minus: Ints
    penalty_factor: Floats
    alpha: float
    efron: bool
    standardize: bool

    def take(self, keep: Bools) -> "NetProblem":
        rows = keep.nonzero()[0]
        return replace(
            self, rows=self.rows.take(rows), offset=self.offset[rows], base=self.base.take(rows, 1)
        )

    @cached_property
    def likelihood(self) -> RowLikelihood:
        return RowLikelihood(self.rows, self.offset, self.efron)

    def _variances(self) -> Floats:
        """Each feature's, with the weights' sum as the divisor; 0 for a constant."""
        base, weight = self.base, self.likelihood.cases.weight
        means = base @ weight
        with np.errstate(over="ignore", invalid="ignore"):
            squares = np.concatenate([np.square(base[chunk]) @ weight for chunk in row_chunks(*base.shape)])
        if not np.isfinite(squares).all():
            raise DataError("A covariate is so large that its square overflows. Rescale it.")
        magnitude = squares[self.plus] + squares[self.minus]
        variances = magnitude - (means[self.plus] - means[self.minus]) ** 2
        pairs = (self.minus < len(base) - 1).nonzero()[0]
        if len(pairs):
            plus, minus = self.plus[pairs], self.minus[pairs]
            low = plus.min()
            parts = base[low : minus.max() + 1] * np.sqrt(weight)
            variances[pairs] -= 2 * (parts @ parts.T)[plus - low, minus - low]
        return np.where(variances > _CONSTANT_WITHIN * magnitude, variances, 0)

    @cached_property
    def _scale(self) -> Floats:
        variances, wanted = self._variances(), np.isfinite(self.penalty_factor)
        return np.divide(wanted, np.sqrt(variances), out=np.zeros(len(wanted)), where=variances > 0)

    def penalty_weights(self, power: int = 1) -> Floats:
        """The weights on a power of the standardised coefficients. As in glmnet, the factors average 1."""
        factor = np.where(np.isfinite(self.penalty_factor), self.penalty_factor, 1.0)
        factor /= factor.mean()
        return factor if self.standardize else factor * np.where(self._scale > 0, self._scale, 1) ** power

    @cached_property
    def features(self) -> Features:
        """Always standardised: without `standardize`, the scale goes into the penalties."""
        lasso, ridge = self.alpha * self.penalty_weights(), (1 - self.alpha) * self.penalty_weights(2)
        return Features(self.plus, self.minus, self._scale, lasso, ridge)

    def pulls(self, gradient: Floats) -> Floats:
        """The features' gradient from the base's."""
        return (gradient.take(self.plus) - gradient.take(self.minus)) * self.features.scale

    def on_base(self, chosen: Ints | slice, coef: Floats) -> Floats:
        """The base's coefficients that equal those of some unstandardised features."""
        size = len(self.base)
        return np.bincount(self.plus[chosen], coef, size) - np.bincount(self.minus[chosen], coef, size)

    def log_hazard(self, coef: Floats) -> Floats:
        """Without the offset, from the coefficients of the standardised features."""
        chosen = coef.nonzero()[0]
        shares = self.on_base(chosen, coef[chosen] * self.features.scale[chosen])
        used = shares.nonzero()[0]
        return shares[used] @ self.base[used] if 4 * len(used) < len(shares) else shares @ self.base
