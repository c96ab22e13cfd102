"""Aalen-Johansen probabilities in state, and their infinitesimal-jackknife errors.

At each event time the probabilities move by p <- p H, with H = I + dA from the observed transitions.
The errors need each cluster's influence U on p at every time, but that clusters-by-times array is
never built. Join U with the cluster's weight at risk in each state, y. Between the entries and exits
of its rows, every cluster's z = (U, y) moves by the same matrix::

    z <- z K,   K = | H  0 |,   g[j] = -p[j] dA[j] / (weight at risk in state j)
                    | g  I |

So the sum of z'z over clusters, whose corner is the variance, moves by K on both sides, and needs
correcting only where a row enters or exits. The cost is O(n log n).
"""

from typing import NamedTuple

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.caching import cached_property
from survformula.engine.product_limit import inverse
from survformula.engine.recurrences import move_both_sides, range_products, solve_recurrence
from survformula.engine.scatter import sum_by_group
from survformula.engine.timeline import Runs, Timeline
from survformula.errors import DataError

MAX_MATRIX_ENTRIES = 200_000_000


class Transitions(NamedTuple):
    """Each row's state, the state that it ends in (its own if censored), and its weight.

    ``initial`` marks the rows whose states give a curve's starting probabilities.
    """

    source: Ints
    target: Ints
    weight: Floats
    initial: Bools
    cluster: Ints


class _Changes(NamedTuple):
    """The jumps in the clusters' z, by cluster and then in time."""

    cluster: Ints
    step: Ints
    jump: Floats


class AalenJohansen:
    """The curves of all strata of a timeline, computed at *steps*: a stratum's start, then its moves."""

    def __init__(self, line: Timeline, rows: Transitions, n_states: int) -> None:
        self._line, self._rows, self._m = line, rows, n_states
        moved = rows.source != rows.target
        self._is_step = line.leaving(rows.weight * moved) > 0
        self._step = self._is_step.cumsum() + line.runs.owner
        self._origins = (self._step - self._is_step)[line.runs.starts]
        self._steps = Runs(np.append(self._origins, self._step[-1] + 1))
        self._occupied = np.bincount(rows.source).nonzero()[0]
        self._check_size(len(self._steps.owner) * n_states**2, "Merge some levels of the event")
        self._share, self._moves = self._transition_matrices(moved)

        self._curve = line.runs.owner[line.exit]
        starting = np.bincount(
            self._curve * n_states + rows.source, rows.weight * rows.initial, len(line.runs) * n_states
        ).reshape(-1, n_states)
        self._starting_weight = starting.sum(axis=1)
        self.initial = starting / np.where(self._starting_weight > 0, self._starting_weight, np.nan)[:, None]
        offsets = np.zeros((len(self._moves), 1, n_states))
        offsets[self._origins, 0] = np.nan_to_num(self.initial)
        self._p = solve_recurrence(self._moves, offsets)[:, 0]
        self.pstate = self._p[self._step]

    def errors(self) -> tuple[Floats, Floats]:
        """The standard errors of the probabilities in each cell, and of the starting probabilities."""
        matrices, (_, step, jump) = self._influence_matrices, self._changes
        after = solve_recurrence(self._carriers(), jump[:, None])[:, 0]
        before = after - jump
        corrections = np.empty_like(matrices)
        for i, j in zip(*np.triu_indices(matrices.shape[1]), strict=True):
            change = after[:, i] * jump[:, j] + jump[:, i] * before[:, j]
            corrections[:, i, j] = corrections[:, j, i] = np.bincount(step, change, len(matrices))
        moments = solve_recurrence(matrices, corrections, move_both_sides)
        variance = moments.diagonal(axis1=1, axis2=2)[:, : self._m]
        # No weight can move a probability of 0 or 1; the sums would leave a rounding error there.
        error = np.sqrt(np.maximum(variance, 0.0)) * ((self._p > 0) & (self._p < 1 - 1e-13))
        return error[self._step], error[self._origins]

    def area_errors(self, origin: float, limit: float) -> Floats:
        """The standard error of the area under each curve between two times, by stratum and state."""
        m, matrices, (cluster, step, jump) = self._m, self._influence_matrices, self._changes
        time = np.full(len(matrices), origin, dtype=float)
        time[self._step[self._is_step]] = self._line.time[self._is_step]
        until = np.append(time[1:], limit)
        until[self._steps.ends - 1] = limit
        widths = until.clip(origin, limit) - time.clip(origin, limit)
        # Backwards in time: the area that a unit of z adds from each step on.
        onward = np.roll(matrices, -1, axis=0).swapaxes(1, 2)[::-1].copy()
        gain = solve_recurrence(onward, widths[::-1, None, None] * np.eye(m, matrices.shape[1]))[::-1]
        curve = self._steps.owner[step]
        starts = Runs.of(cluster * len(self._steps) + curve).starts
        influence = np.add.reduceat(np.einsum("nsz,nz->ns", gain[step], jump), starts)
        return np.sqrt(np.column_stack([np.bincount(curve[starts], column**2) for column in influence.T]))

    def _check_size(self, entries: int, remedy: str) -> None:
        if entries > MAX_MATRIX_ENTRIES:
            raise DataError(
                f"Curves for {self._m} states on {len(self._rows.source):,} rows need {entries:,} numbers, "
                f"above the limit of {MAX_MATRIX_ENTRIES:,}. {remedy}."
            )

    def _transition_matrices(self, moved: Bools) -> tuple[Floats, Floats]:
        """For each step, 1 / the weight at risk by state, and H, which is zero where a stratum starts."""
        line, rows, m, n_steps = self._line, self._rows, self._m, len(self._steps.owner)
        key = (self._step[line.exit] * m + rows.source) * m + rows.target
        flows = np.bincount(key, rows.weight * moved, n_steps * m * m).reshape(n_steps, m, m)
        share, stay = np.zeros((n_steps, m)), np.ones((n_steps, m))
        steps = self._step[self._is_step]
        for state in self._occupied:
            weight = rows.weight * (rows.source == state)
            at_risk, leaving = (
                line.at_risk(weight)[self._is_step],
                line.leaving(weight * moved)[self._is_step],
            )
            share[steps, state] = inverse(at_risk)
            stay[steps, state] = 1 - leaving / np.where(at_risk > 0, at_risk, np.inf)
        moves = flows * share[:, :, None]
        moves[:, np.arange(m), np.arange(m)] = stay
        moves[self._origins] = 0
        return share, moves

    @cached_property
    def _leverage(self) -> Floats:
        """The probability that a unit of weight at risk in each state carries into each step."""
        return self._steps.previous(self._p, 0.0) * self._share

    @cached_property
    def _influence_matrices(self) -> Floats:
        """K for each step. Only the states that someone occupies have a place in y."""
        m, size = self._m, self._m + len(self._occupied)
        self._check_size(2 * len(self._rows.source) * size**2, "Pass se_fit=False, or merge some states")
        matrices = np.zeros((len(self._moves), size, size))
        matrices[:, :m, :m] = self._moves
        matrices[:, m:, :m] = (self._leverage[:, :, None] * (np.eye(m) - self._moves))[:, self._occupied]
        matrices[:, m:, m:] = np.eye(size - m)
        matrices[self._origins] = 0
        return matrices

    @cached_property
    def _changes(self) -> _Changes:
        line, rows, m = self._line, self._rows, self._m
        n, row = len(rows.source), np.arange(len(rows.source))
        entry, exit_ = (self._step - self._is_step)[line.first_cell()], self._step[line.exit]
        jump = np.zeros((2, n, m + len(self._occupied)))
        place = m + self._occupied.searchsorted(rows.source)
        jump[0, row, place], jump[1, row, place] = rows.weight, -rows.weight
        carried = rows.weight * self._leverage[exit_, rows.source]
        jump[1, row, rows.target] = carried
        jump[1, row, rows.source] -= carried
        # The rows that set the starting probabilities all enter before their curve's first move.
        share = rows.weight * rows.initial * inverse(self._starting_weight)[self._curve]
        jump[0, :, :m] = -share[:, None] * self._p[self._origins][self._curve]
        jump[0, row, rows.source] += share
        cluster, step = np.tile(rows.cluster.astype(np.intp), 2), np.concatenate([entry, exit_])
        # A row's exit and the next one's entry are one change.
        keys, where = np.unique(cluster * len(self._moves) + step, return_inverse=True)
        return _Changes(*np.divmod(keys, len(self._moves)), sum_by_group(where, jump.reshape(2 * n, -1)))

    def _carriers(self) -> Floats:
        """For each change, the product of K since its cluster's previous change; zero for the first."""
        matrices, (cluster, step, _) = self._influence_matrices, self._changes
        carriers = np.zeros((len(step), *matrices.shape[1:]))
        later = np.flatnonzero(cluster[1:] == cluster[:-1]) + 1
        since = step[later - 1]
        # Most stretches begin where their curve does, and running products serve all of those.
        from_origin = since == self._origins[self._steps.owner[step[later]]]
        restarts = np.zeros_like(matrices)
        restarts[self._origins] = np.eye(matrices.shape[1])
        carriers[later[from_origin]] = solve_recurrence(matrices, restarts)[step[later[from_origin]]]
        later, since = later[~from_origin], since[~from_origin]
        if len(later):
            carriers[later] = range_products(matrices, since + 1, step[later] + 1)
        return carriers
