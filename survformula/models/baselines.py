"""The fitted hazard of the centre row, in a form that any prediction can add terms to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine.blocks import Block, joint_breaks
from survformula.engine.intervals import ROUNDING, distinct
from survformula.engine.partial import Jumps
from survformula.engine.risk_sets import Pieces
from survformula.errors import ArgumentError, DataError

# Variances square the hazard, and e^709 is the largest float.
_LARGEST_LOG_HAZARD = 340.0


@dataclass(frozen=True, eq=False)
class Increments:
    """One stratum's cumulative hazard as a sum: a row's is that of mass x exp(its terms at `times`).

    Attributes
    ----------
    variance
        What each adds to the variance of the sum, were the coefficients known.
    gradient
        The derivative of each log mass by the coefficients.
    ends
        How many of them make up the sum at each time asked for.
    """

    times: Floats
    mass: Floats
    variance: Floats
    gradient: Floats
    ends: Ints


@dataclass(frozen=True, eq=False)
class Rates:
    """Log hazard rates, their own variances, and their derivatives by the coefficients."""

    log_rate: Floats
    variance: Floats
    gradient: Floats


class Baseline(ABC):
    @abstractmethod
    def increments(self, stratum: int, times: Floats) -> Increments: ...

    def knowing(self, blocks: Sequence[Block]) -> "Baseline":
        """The same baseline, ready to be integrated against these blocks."""
        return self

    def rates(self, strata: Ints, times: Floats) -> Rates:
        raise ArgumentError(
            'A Cox model leaves the hazard itself unspecified. Use type="risk", or fit pem() or gcm().'
        )


def out_of_range(what: str) -> DataError:
    return DataError(
        f"The rows' risks differ too much for {what} to be computed. The cause is an infinite coefficient, "
        "an extreme offset, or an outlier such as a code for missing values. Mend it and refit."
    )


def _require_in_range(log_hazards: Floats) -> None:
    if not (np.abs(log_hazards) <= _LARGEST_LOG_HAZARD).all():
        raise out_of_range("a cumulative hazard")


def _require_within(pieces: Pieces, times: Floats) -> None:
    if len(times) and times.max() > pieces.cuts[-1] * (1 + ROUNDING):
        raise ArgumentError(
            f"The model ends at its last cut point, {pieces.cuts[-1]:g}, and has no hazard at time "
            f"{times.max():g}. Ask for earlier times, or extend cut=."
        )


def covering(pieces: Pieces, times: Floats) -> Pieces:
    """Pieces that reach the times. A curve goes on past the end of follow-up, but intervals do not."""
    if pieces.points == 1:
        _require_within(pieces, times)
    elif (last := times.max(initial=0)) > pieces.cuts[-1]:
        return Pieces(np.append(pieces.cuts, np.linspace(pieces.cuts[-1], last, 9)[1:]), pieces.points)
    return pieces


def cut_at_jumps(pieces: Pieces, blocks: Sequence[Block]) -> Pieces:
    """Quadrature pieces that are also cut where the blocks jump, as a carried value does."""
    if pieces.points == 1:
        return pieces
    cuts = pieces.cuts
    jumps = joint_breaks(blocks, np.linspace(cuts[0], cuts[-1], 4097))
    if jumps is None:
        return pieces
    return Pieces(distinct(np.append(cuts, jumps[(jumps > cuts[0]) & (jumps < cuts[-1])])), pieces.points)


def _cut_at(pieces: Pieces, times: Floats) -> tuple[Pieces, Ints]:
    """The pieces up to the last of the times and cut at each, and how many come before each time."""
    times = np.maximum(times, pieces.cuts[0])
    cuts = np.union1d(pieces.cuts[pieces.cuts <= times.max(initial=pieces.cuts[0])], times)
    return Pieces(cuts, pieces.points), cuts.searchsorted(times)


@dataclass(frozen=True, eq=False)
class JumpBaseline(Baseline):
    """A jump at each event time."""

    jumps: Jumps

    def increments(self, stratum: int, times: Floats) -> Increments:
        jumps = self.jumps
        low, high = jumps.strata.searchsorted([stratum, stratum + 1])
        ends = jumps.times[low:high].searchsorted(times, side="right")
        nodes = slice(low, low + ends.max(initial=0))
        _require_in_range(jumps.log_size[nodes])
        mass = np.exp(jumps.log_size[nodes])
        return Increments(
            jumps.times[nodes], mass, mass**2 * jumps.variance[nodes], -jumps.means[nodes], ends
        )


@dataclass(frozen=True, eq=False)
class StepBaseline(Baseline):
    """A free rate in each interval; 0 in one without events."""

    jumps: Jumps
    pieces: Pieces

    def rates(self, strata: Ints, times: Floats) -> Rates:
        _require_within(self.pieces, times)
        jumps, count = self.jumps, self.pieces.count
        keys = jumps.strata * count + self.pieces.containing(jumps.times)
        wanted = strata * count + self.pieces.containing(times)
        nodes = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        found = keys[nodes] == wanted
        log_rate = np.where(found, jumps.log_size[nodes], -np.inf)
        return Rates(log_rate, jumps.variance[nodes] * found, -jumps.means[nodes] * found[:, None])

    def increments(self, stratum: int, times: Floats) -> Increments:
        fine, ends = _cut_at(self.pieces, times)
        low, high = fine.cuts[:-1], fine.cuts[1:]
        rates, interval = self.rates(np.full(fine.count, stratum), high), self.pieces.containing(high)
        _require_in_range(rates.log_rate[rates.log_rate != -np.inf])
        rate, begin = np.exp(rates.log_rate), self.pieces.cuts[interval]
        # The parts of one interval share its rate, so their errors add before they are squared.
        variance = rate**2 * rates.variance * ((high - begin) ** 2 - (low - begin) ** 2)
        return Increments(self.pieces.cuts[interval + 1], rate * (high - low), variance, rates.gradient, ends)


@dataclass(frozen=True, eq=False)
class CurveBaseline(Baseline):
    """A log-hazard that is linear in the first coefficients, with `columns(strata, times)`."""

    columns: Callable[[Ints, Floats], Floats]
    coef: Floats
    pieces: Pieces

    def knowing(self, blocks: Sequence[Block]) -> Baseline:
        return replace(self, pieces=cut_at_jumps(self.pieces, blocks))

    def _read_at(self, times: Floats) -> Floats:
        if self.pieces.points > 1:
            return times
        _require_within(self.pieces, times)
        return self.pieces.end_of(times)

    def rates(self, strata: Ints, times: Floats) -> Rates:
        columns = self.columns(strata, self._read_at(times))
        gradient = np.pad(columns, ((0, 0), (0, len(self.coef) - columns.shape[1])))
        return Rates(gradient @ self.coef, np.zeros(len(times)), gradient)

    def increments(self, stratum: int, times: Floats) -> Increments:
        fine, ends = _cut_at(covering(self.pieces, times), times)
        nodes = self._read_at(fine.times.ravel())
        rates = self.rates(np.full(len(nodes), stratum), nodes)
        # A curve may run off where there are no events, but not everywhere.
        _require_in_range(np.abs(rates.log_rate).min(keepdims=True) if len(nodes) else nodes)
        mass = np.exp(rates.log_rate) * fine.widths.ravel()
        return Increments(nodes, mass, rates.variance, rates.gradient, ends * fine.points)
