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
from survformula.engine.linalg import invert, invert_free, weighted
from survformula.engine.penalties import Groups
from survformula.engine.scatter import sum_by_group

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
    def log_determinant(self) -> float:
        """Of the penalised information."""
        free = self.objective.free
        return -float(np.linalg.slogdet(self.covariance[np.ix_(free, free)])[1])

    def extended(self, move: Floats) -> Floats:
        """A move of the coordinates, followed by any groups' response to it."""
        return move

    def log_determinant_slope(self, move: Floats, standard_errors: float) -> float:
        """The derivative of `log_determinant` along a move of the given length."""
        small = 1e-4 / standard_errors
        return (self.objective(self.where + small * move).log_determinant - self.log_determinant) / small


class GroupedPoint(Point):
    def __init__(self, objective: Objective, where: Floats, evaluation: Evaluation) -> None:
        super().__init__(objective, where, evaluation)
        assert objective.groups is not None
        self.groups, self.effects = objective.groups, where[objective.likelihood.size :]
        cost, self._slope, self.bend = self.groups.penalty(self.effects, objective.variance)
        self.value -= cost

    def _by_group(self, columns: Floats) -> Floats:
        return sum_by_group(self.groups.codes, columns, self.groups.count)

    @cached_property
    def _sums(self) -> tuple[Floats, Floats, Floats]:
        """Each group's penalised gradient, own information, and cross information with the coordinates."""
        rows = self.evaluation.row_curvature()
        sums = self._by_group(np.column_stack([rows.gradient, rows.information, rows.cross]))
        jacobian = self.objective.coordinates.jacobian(self.coordinates)
        return (
            sums[:, 0] - self._slope,
            sums[:, 1],
            sums[:, 2:] if jacobian is None else sums[:, 2:] @ jacobian,
        )

    def _shared(self, columns: Floats) -> Floats:
        return self._by_group(self.evaluation.shared_curvature(columns[self.groups.codes]))

    @cached_property
    def block_inverse(self) -> Floats:
        """The inverse of the groups' penalised information: a matrix, or else its diagonal."""
        own, groups = self._sums[1], self.groups
        if groups.exact:
            return invert(np.diag(own + self.bend) - self._shared(np.eye(groups.count)))
        if len(groups.codes) * groups.count <= _EXACT_DIAGONAL_CELLS:
            shared = self._shared(np.eye(groups.count)).diagonal()
        else:
            shared = self._shared(np.ones((groups.count, 1)))[:, 0] * own / own.sum()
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
    def log_determinant(self) -> float:
        inverse = self.block_inverse
        own = np.linalg.slogdet(inverse)[1] if inverse.ndim == 2 else np.log(inverse).sum()
        return super().log_determinant - float(own)

    def extended(self, move: Floats) -> Floats:
        return np.concatenate([move, -self.response @ move])

    @cached_property
    def step(self) -> tuple[Floats, float]:
        from scipy.sparse.linalg import LinearOperator, cg

        (by_group, own, cross), objective = self._sums, self.objective
        size, diagonal = len(self.coordinates), np.abs(own) + self.bend
        information = self._own.information + np.diag(objective.penalty)
        reduced = self._inverse(self._own.information - cross.T @ weighted(cross, 1 / diagonal))
        cross, information = cross * objective.free, information * np.outer(objective.free, objective.free)

        def times_information(move: Floats) -> Floats:
            head, tail = move[:size], move[size:]
            by_groups = cross @ head + diagonal * tail - self._shared(tail[:, None])[:, 0]
            return np.concatenate([information @ head + tail @ cross, by_groups])

        def nearly_solve(vector: Floats) -> Floats:
            head = reduced @ (vector[:size] - (vector[size:] / diagonal) @ cross)
            return np.concatenate([head, (vector[size:] - cross @ head) / diagonal])

        by_coordinate = (self._own.gradient - objective.penalty * self.coordinates) * objective.free
        gradient = np.concatenate([by_coordinate, by_group])
        # On the scale of standard errors, the solver's relative tolerance means the same for all.
        scale = 1 / np.sqrt(
            np.concatenate([np.where(objective.free, np.abs(information.diagonal()), 1), diagonal])
        )
        shape = (len(gradient), len(gradient))
        matrix = LinearOperator(shape, lambda move: scale * times_information(scale * move), dtype=float)
        guide = LinearOperator(shape, lambda vector: nearly_solve(vector / scale) / scale, dtype=float)
        step = scale * cg(matrix, scale * gradient, rtol=1e-4, maxiter=50, M=guide)[0]
        return step, float(step @ gradient)
