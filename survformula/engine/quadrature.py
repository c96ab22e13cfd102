"""Keeping the integral of a smooth hazard accurate.

On each piece of time the hazard is known at Gauss-Legendre points. A row at risk throughout the
piece is integrated to twice the degree of the polynomial through them. A row that enters or leaves
inside it integrates that polynomial, which is less accurate, and can even be negative if the row's
hazard would soar after it has left. The decay of the polynomial's Legendre coefficients tells both
errors, and so which pieces to split.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.caching import cached_property
from survformula.engine.linalg import row_chunks
from survformula.engine.poisson import PoissonEvaluation, PoissonLikelihood
from survformula.engine.risk_sets import FollowUp, Pieces

POINTS = 12
_PROBE_ROWS = 200
_MOST_NEGATIVE = -0.1
_FEW_ENDS = 40
_NODES = np.polynomial.legendre.leggauss(POINTS)[0]
_TO_LEGENDRE = np.linalg.inv(np.polynomial.legendre.legvander(_NODES, POINTS - 1))


class QuadratureLikelihood(PoissonLikelihood):
    """Refuses coefficients that give a row a negative integral: such errors would be climbed without end."""

    def evaluate(self, coef: Floats, offset: Floats | None = None) -> PoissonEvaluation:
        evaluation = super().evaluate(coef, offset)
        if np.isfinite(evaluation.loglik) and evaluation.expected().min() < _MOST_NEGATIVE:
            evaluation.loglik = -np.inf
        return evaluation


@dataclass(frozen=True, eq=False)
class Integrand:
    """The log-hazard of `rows`, as the baseline's by (stratum, time) plus the terms' by (row, time)."""

    rows: FollowUp
    baseline: Callable[[Floats], Floats]
    terms: Callable[[Ints, Floats], Floats]

    @cached_property
    def _ends(self) -> list[tuple[Floats, Ints]]:
        """The times at which rows leave, and those at which they enter, in order and with the rows."""
        ends = [times for times in (self.rows.stop, self.rows.start) if times is not None]
        return [(times[order := times.argsort()], order) for times in ends]

    @cached_property
    def _weights(self) -> Floats:
        weights = self.rows.weights
        return np.ones(self.rows.n) if weights is None else weights / weights.mean()

    @cached_property
    def _strata(self) -> Ints:
        return self.rows.stratum_codes

    def _ending_inside(self, low: float, high: float) -> Ints:
        runs = [
            rows[times.searchsorted(low, "right") : times.searchsorted(high)] for times, rows in self._ends
        ]
        return np.concatenate(runs)

    def ends_inside(self, low: float, high: float) -> Floats:
        """The distinct times within a piece at which rows enter or leave."""
        return np.unique(np.concatenate([times[(times > low) & (times < high)] for times, _ in self._ends]))

    def _staying(self, low: float, high: float) -> tuple[Ints, float]:
        """Some of the rows at risk throughout, and how many rows each stands for."""
        times, rows = self._ends[0]
        later = rows[times.searchsorted(high) :]
        if self.rows.start is not None:
            later = later[self.rows.start[later] <= low]
        step = 1 + len(later) // _PROBE_ROWS
        return later[::step], step

    def _total(self, rows: Ints, times: Floats, baseline: Floats) -> Floats:
        total = np.zeros(POINTS)
        for chunk in row_chunks(len(rows), POINTS) if len(rows) else ():
            some = rows[chunk]
            log_hazard = baseline[self._strata[some]] + self.terms(some, times)
            # fmin drops the NaN of a term that is undefined where its row is not at risk.
            total += self._weights[some] @ (np.exp(np.fmin(log_hazard, 300)) * ~np.isnan(log_hazard))
        return total

    def errors(self, low: Floats, high: Floats) -> Floats:
        """Roughly, the error that each of these pieces brings to the log-likelihood."""
        times = low[:, None] + np.outer(high - low, (_NODES + 1) / 2)
        baselines = self.baseline(times.ravel()).reshape(-1, *times.shape)
        totals = np.empty((2, *times.shape))
        with np.errstate(all="ignore"):
            for k, piece in enumerate(zip(low, high, strict=True)):
                staying, step = self._staying(*piece)
                totals[0, k] = self._total(self._ending_inside(*piece), times[k], baselines[:, k])
                totals[1, k] = self._total(staying, times[k], baselines[:, k]) * step
        sizes = np.abs(totals @ _TO_LEGENDRE.T)
        last, before = sizes[..., -4:].sum(axis=-1), sizes[..., -8:-4].sum(axis=-1)
        decay = last / np.maximum(np.maximum(before, last), 1e-300)  # over four degrees
        tail = sizes[..., -2:].sum(axis=-1) * (high - low) / POINTS
        return tail[0] * decay[0] + tail[1] * decay[1] ** 2


def _splits(low: float, high: float, integrand: Integrand, is_wild: bool) -> list[float]:
    # However wild a row's hazard becomes after its exit, a cut there keeps it out of the integral.
    if is_wild and 0 < len(ends := integrand.ends_inside(low, high)) <= _FEW_ENDS:
        return ends.tolist()
    if low == 0:  # a hazard that is infinite at time 0 needs pieces that shrink geometrically
        return [high / 4**power for power in (4, 3, 2, 1)]
    return [(low * high) ** 0.5 if 0 < 3 * low < high else (low + high) / 2]


def refine(
    pieces: Pieces, integrand: Integrand, tolerance: float, room: int, is_wild: bool
) -> tuple[Pieces, float]:
    """Split until no piece's error exceeds `tolerance` or `room` is used up; also give the error before.

    `is_wild` says that the coefficients had not settled, and may go much further.
    """
    cuts = pieces.cuts
    low, high = cuts[:-1], cuts[1:]
    errors = integrand.errors(low, high)
    before = float(errors.sum())
    if errors.max() <= tolerance:
        return pieces, before
    # A margin, since the next fit moves a little.
    while room > 0 and (count := np.count_nonzero(errors > tolerance / 10)):
        worst = np.argsort(-errors)[: min(room, count)]
        added = np.concatenate(
            [_splits(a, b, integrand, is_wild) for a, b in zip(low[worst], high[worst], strict=True)]
        )
        cuts, room = np.union1d(cuts, added), room - len(added)
        fresh = np.isin(cuts[:-1], added) | np.isin(cuts[1:], added)
        low, high = cuts[:-1][fresh], cuts[1:][fresh]
        errors = integrand.errors(low, high)
    return Pieces(cuts, POINTS) if len(cuts) > len(pieces.cuts) else pieces, before
