"""Penalties, and the coordinates in which all of them are diagonal.

A penalty of weight 1e12 added to the information would swamp the directions that it leaves free.
On the diagonal it does no harm, and its determinant is a plain product.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from survformula.arrays import Floats, Ints

_NULL_EIGENVALUE = 1e-13


@dataclass(frozen=True, eq=False)
class Penalty:
    """weight x coef' matrix coef / 2 on a run of coefficients.

    The `rule` chooses the weight: by REML, as `target` itself, so that the run has `target`
    degrees of freedom, or by AIC. Penalties on the same run must be diagonal in one basis, as those
    of a tensor product are.
    """

    matrix: Floats
    rule: Literal["reml", "fixed", "df", "aic"] = "reml"
    target: float = 0.0
    first: int = 0
    label: str = ""

    @property
    def columns(self) -> slice:
        return slice(self.first, self.first + len(self.matrix))

    def moved(self, by: int) -> "Penalty":
        return replace(self, first=self.first + by)


@dataclass(frozen=True, eq=False)
class Groups:
    """A log-hazard of its own for each group of rows, drawn from one distribution.

    Attributes
    ----------
    rule
        Chooses the variance: as `target` itself; for `target` degrees of freedom; by the marginal
        likelihood of a gamma frailty; by the approximate REML of survival's Gaussian frailty; or by
        mgcv's Laplace approximation to REML.
    exact
        Whether variances use the whole of the groups' information, and not only its diagonal.
    """

    codes: Ints
    levels: tuple[str, ...]
    distribution: Literal["gamma", "gaussian"]
    rule: Literal["fixed", "df", "marginal", "reml", "laplace"]
    target: float = 0.0
    exact: bool = False

    @property
    def count(self) -> int:
        return len(self.levels)

    def penalty(self, effects: Floats, variance: float) -> tuple[float, Floats, Floats]:
        """Its value, gradient and the diagonal of its Hessian."""
        if self.distribution == "gaussian":
            return (
                float(effects @ effects) / (2 * variance),
                effects / variance,
                np.full(self.count, 1 / variance),
            )
        excess = np.expm1(effects)
        return float((excess - effects).sum()) / variance, excess / variance, (excess + 1) / variance


def _joint_basis(matrices: Sequence[Floats]) -> tuple[Floats, Floats]:
    """A basis, unpenalised directions first, and each matrix's diagonal in it."""
    sizes = np.array([np.abs(matrix).max() or 1 for matrix in matrices])
    scaled = [matrix / size for matrix, size in zip(matrices, sizes, strict=True)]
    total = np.sum(scaled, axis=0)
    if np.array_equal(total, np.diag(total.diagonal())):
        return np.eye(len(total)), np.column_stack([matrix.diagonal() for matrix in matrices])
    values, basis = np.linalg.eigh(total)
    penalised = values > _NULL_EIGENVALUE * values[-1]
    diagonals = np.where(penalised, values, 0)[:, None]
    if len(matrices) > 1:
        whitened = basis[:, penalised] / np.sqrt(values[penalised])
        generic = np.sum([matrix * np.sqrt(2 + j) for j, matrix in enumerate(scaled)], axis=0)
        whitened = whitened @ np.linalg.eigh(whitened.T @ generic @ whitened)[1]
        shares = np.column_stack([np.einsum("ij,ij->j", whitened, matrix @ whitened) for matrix in scaled])
        basis[:, penalised] = whitened
        diagonals = np.zeros((len(values), len(matrices)))
        diagonals[penalised] = np.where(shares > 1e-9, shares, 0)
    return basis, diagonals * sizes


def diagonalise(penalties: Sequence[Penalty], size: int) -> tuple[Floats, Floats]:
    """A basis for all the coefficients, and each penalty's diagonal in it: (size, penalties)."""
    basis, diagonals = np.eye(size), np.zeros((size, len(penalties)))
    for first in {penalty.first for penalty in penalties}:
        together = [j for j, penalty in enumerate(penalties) if penalty.first == first]
        run = penalties[together[0]].columns
        basis[run, run], diagonals[run, together] = _joint_basis([penalties[j].matrix for j in together])
    return basis, diagonals
