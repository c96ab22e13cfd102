"""The penalised log-likelihood that Newton's method climbs.

With `groups`, their effects follow the coordinates. Their information is diagonal, or nearly so
under a partial likelihood, so they are eliminated by a Schur complement and no matrix of groups by
groups is formed. Conjugate gradients make good the "nearly" in each step; the variances keep the
diagonal alone, as survival's sparse frailties do, unless `groups.exact`.
"""

from dataclasses import dataclass

import numpy as np

from survformula.arrays import Bools, Floats, all_true
from survformula.caching import cached_property
from survformula.engine.coordinates import Coordinates
from survformula.engine.likelihood import Derivatives, Evaluation, Likelihood
from survformula.engine.linalg import conjugate_gradients, invert, invert_free, weighted
from survformula.engine.penalties import Groups

# Beyond this many rows x groups, each group's share of the risk sets is taken as constant in time.
_EXACT_DIAGONAL_CELLS = 2_000_000


@dataclass(eq=False)
class Objective:
    likelihood: Likelihood
    coordinates: Coordinates
    free: Bools
    penalty: Floats  # the diagonal
    groups: Groups | None = None
    variance: float = 1.0

    def __post_init__(self) -> None:
        self.is_penalised = any(self.penalty.tolist())

    def __call__(self, where: Floats) -> "Point":
        size = self.likelihood.size
        offset = None if self.groups is None else where[size:][self.groups.codes]
        return self.at(where, self.likelihood.evaluate(self.coordinates.coefficients(where[:size]), offset))

    def at(self, where: Floats, evaluation: Evaluation) -> "Point":
        """The point where the likelihood has been evaluated already."""
        return (Point if self.groups is None else GroupedPoint)(self, where, evaluation)


class Point:
    def __init__(self, objective: Objective, where: Floats, evaluation: Evaluation) -> None:
        self.objective, self.where, self.evaluation = objective, where, evaluation
        self.coordinates = where[: objective.likelihood.size]
        self.value = evaluation.loglik
        if objective.is_penalised:
            self.value -= float(objective.penalty @ self.coordinates**2) / 2

    @cached_property
    def _own(self) -> Derivatives:
        objective = self.objective
        return objective.coordinates.derivatives(
            self.coordinates, self.evaluation.derivatives, objective.free
        )

    @property
    def derivatives(self) -> Derivatives:
        """By the coordinates, without their penalty, any groups being eliminated."""
        return self._own

    def _inverse(self, information: Floats) -> Floats:
        if not all_true(np.isfinite(information)):
            return np.full_like(information, np.nan)
        if self.objective.is_penalised:
            information = information + np.diag(self.objective.penalty)
        return invert_free(information, self.objective.free)

    @cached_property
    def covariance(self) -> Floats:
        return self._inverse(self.derivatives.information)

    @cached_property
    def step(self) -> tuple[Floats, float]:
        gradient = self._own.gradient
        if self.objective.is_penalised:
            gradient = gradient - self.objective.penalty * self.coordinates
        step = self.covariance.dot(gradient)
        return step, float(step.dot(gradient))

    @property
    def eliminated_log_determinant(self) -> float:
        """Of the penalised information of any groups."""
        return 0.0

    def extended(self, move: Floats) -> Floats:
        """A move of the coordinates, followed by any groups' response to it."""
        return move

    def log_determinant_slopes(self, moves: Floats) -> Floats:
        """Along columns of moves of the coordinates, each of unit length; in one pass where possible."""
        basis, products = self.objective.coordinates.basis, self.objective.coordinates.products
        if moves.size and basis is not None and not products and self.objective.groups is None:
            gradient = self.evaluation.trace_gradient(basis @ self.covariance @ basis.T)
            if gradient is not None:
                return gradient @ basis @ moves
        return np.array([self.log_determinant_slope(self.extended(move), 1) for move in moves.T])

    def log_determinant_slope(self, move: Floats, standard_errors: float) -> float:
        """The derivative of log|penalised information| along a move of the given length."""
        small = 1e-4 / standard_errors
        moved = self.objective(self.where + small * move)
        change = np.vdot(self.covariance, moved.derivatives.information - self.derivatives.information)
        return float(change + moved.eliminated_log_determinant - self.eliminated_log_determinant) / small


class GroupedPoint(Point):
    def __init__(self, objective: Objective, where: Floats, evaluation: Evaluation) -> None:
        super().__init__(objective, where, evaluation)
        assert objective.groups is not None
        self.groups, self.effects = objective.groups, where[objective.likelihood.size :]
        cost, self._slope, self.bend = self.groups.penalty(self.effects, objective.variance)
        self.value -= cost

    @cached_property
    def _sums(self) -> tuple[Floats, Floats, Floats]:
        """Each group's penalised gradient, own information, and cross information with the coordinates."""
        sums = self.evaluation.group_curvature(self.groups.codes, self.groups.count)
        jacobian = self.objective.coordinates.jacobian(self.coordinates)
        cross = sums.cross if jacobian is None else sums.cross @ jacobian
        return sums.gradient - self._slope, sums.information, cross

    def _shared(self, move: Floats) -> Floats:
        """What a profiled baseline takes back from the groups' information, times a move of theirs."""
        codes = self.groups.codes
        return np.bincount(codes, self.evaluation.shared_curvature(move[codes, None]).ravel(), len(move))

    @cached_property
    def block_inverse(self) -> Floats:
        """The inverse of the groups' penalised information: a matrix, or else its diagonal."""
        own, groups = self._sums[1], self.groups
        if groups.exact:
            root = self.evaluation.shared_root(groups.codes, groups.count)
            return invert(np.diag(own + self.bend) - root.T @ root)
        if len(groups.codes) * groups.count <= _EXACT_DIAGONAL_CELLS:
            root = self.evaluation.shared_root(groups.codes, groups.count)
            shared = np.einsum("ij,ij->j", root, root)
        else:
            shared = self._shared(np.ones(groups.count)) * own / own.sum()
        return 1 / (own - shared + self.bend)

    def solve_groups(self, columns: Floats) -> Floats:
        inverse = self.block_inverse
        return inverse @ columns if inverse.ndim == 2 else weighted(columns, inverse)

    @cached_property
    def response(self) -> Floats:
        """Minus the change in the groups' effects for a unit change in each coordinate."""
        return self.solve_groups(self._sums[2])

    @cached_property
    def derivatives(self) -> Derivatives:
        own, (gradient, _, cross) = self._own, self._sums
        return Derivatives(
            own.gradient - gradient @ self.response, own.information - cross.T @ self.response, own.magnitude
        )

    @cached_property
    def effect_variances(self) -> Floats:
        inverse = self.block_inverse
        own = inverse.diagonal() if inverse.ndim == 2 else inverse
        return own + np.einsum("ij,ij->i", self.response @ self.covariance, self.response)

    @property
    def df(self) -> float:
        return float(self.groups.count - self.effect_variances @ self.bend)

    @property
    def eliminated_log_determinant(self) -> float:
        inverse = self.block_inverse
        own = np.linalg.slogdet(inverse)[1] if inverse.ndim == 2 else np.log(inverse).sum()
        return -float(own)

    def extended(self, move: Floats) -> Floats:
        return np.concatenate([move, -self.response @ move])

    @cached_property
    def step(self) -> tuple[Floats, float]:
        (by_group, own, cross), objective = self._sums, self.objective
        size, diagonal = len(self.coordinates), np.abs(own) + self.bend
        gradient = np.concatenate([self._own.gradient - objective.penalty * self.coordinates, by_group])
        # Most of what a profiled baseline takes back, a single intercept would take too.
        level = own / np.sqrt(own.sum()) if self.evaluation.is_profiled else np.zeros(len(own))
        spread = level / diagonal
        spread /= np.sqrt(max(1 - spread.dot(level), 1e-14))
        response = weighted(cross, 1 / diagonal) + spread[:, None] * spread.dot(cross)
        reduced = self._inverse(self._own.information - cross.T.dot(response))

        def nearly_solve(vector: Floats) -> Floats:
            tail = vector[size:]
            head = reduced.dot(vector[:size] - tail.dot(response))
            return np.concatenate([head, tail / diagonal + spread * spread.dot(tail) - response.dot(head)])

        def remainder(move: Floats) -> Floats:
            tail = move[size:]
            return np.concatenate([np.zeros(size), level * level.dot(tail) - self._shared(tail)])

        step = (
            conjugate_gradients(nearly_solve, remainder, gradient)
            if self.evaluation.is_profiled
            else nearly_solve(gradient)
        )
        return step, float(step @ gradient)
