"""The solver's own coordinates, and the coefficients that they stand for.

There are as many coordinates as coefficients. Penalised runs are rotated. A run of J x Q
coefficients of rank one is held as J row loadings, then Q time loadings; the rest of it is idle.
"""

from dataclasses import dataclass

import numpy as np

from survformula.arrays import Bools, Floats
from survformula.engine.likelihood import Derivatives


@dataclass(frozen=True, eq=False)
class RankOne:
    """A run of coefficients that is the outer product of two vectors, with a plain guess at each."""

    row_guess: Floats
    time_guess: Floats
    first: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_guess), len(self.time_guess)

    @property
    def columns(self) -> slice:
        return slice(self.first, self.first + self.shape[0] * self.shape[1])

    @property
    def by_row(self) -> slice:
        return slice(self.first, self.first + self.shape[0])

    @property
    def by_time(self) -> slice:
        return slice(self.by_row.stop, self.by_row.stop + self.shape[1])


@dataclass(eq=False)
class Coordinates:
    basis: Floats | None = None
    products: tuple[RankOne, ...] = ()

    def coefficients(self, where: Floats) -> Floats:
        coef = where.copy() if self.basis is None else self.basis @ where
        for run in self.products:
            coef[run.columns] = np.outer(where[run.by_row], where[run.by_time]).ravel()
        return coef

    def jacobian(self, where: Floats) -> Floats | None:
        """The coefficients' derivatives; None for the identity."""
        if not self.products:
            return self.basis
        jacobian = np.eye(len(where)) if self.basis is None else self.basis.copy()
        for run in self.products:
            jacobian[run.columns, run.columns] = 0
            jacobian[run.columns, run.by_row] = np.kron(np.eye(run.shape[0]), where[run.by_time, None])
            jacobian[run.columns, run.by_time] = np.kron(where[run.by_row, None], np.eye(run.shape[1]))
        return jacobian

    def derivatives(self, where: Floats, by_coef: Derivatives, free: Bools) -> Derivatives:
        jacobian = self.jacobian(where)
        if jacobian is None:
            return by_coef
        information = jacobian.T @ by_coef.information @ jacobian
        for run in self.products:
            bend = by_coef.gradient[run.columns].reshape(run.shape)
            information[run.by_row, run.by_time] -= bend
            information[run.by_time, run.by_row] -= bend.T
            if free[run.by_row].any() and free[run.by_time].any():
                # Growing one factor and shrinking the other changes nothing; curvature holds it still.
                idle = np.zeros(len(where))
                idle[run.by_row], idle[run.by_time] = where[run.by_row], -where[run.by_time]
                pull = information.diagonal() * idle
                information += np.outer(pull, pull) / (pull @ idle)
        return Derivatives(by_coef.gradient @ jacobian, information, by_coef.magnitude @ jacobian**2)
