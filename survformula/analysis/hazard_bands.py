"""Log-hazards with all that is uncertain about them: coefficients, free rates and groups' effects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survformula.analysis.inference import covariance_root
from survformula.analysis.prediction import Linear, linear_predictor, log_hazard
from survformula.arrays import Floats, Ints
from survformula.design.new_rows import NewRows
from survformula.engine.linalg import quadratic_forms
from survformula.engine.risk_sets import Pieces
from survformula.errors import ArgumentError
from survformula.models.curve_model import CurveModel
from survformula.models.fitted import Fitted
from survformula.models.pem import OnIntervals


def pieces_of(fitted: Fitted, function: str) -> Pieces:
    """The pieces on which the model has a hazard."""
    if not isinstance(fitted.model, OnIntervals | CurveModel):
        raise ArgumentError(
            f"{function}() needs a fit of pem(), pamm() or gcm(), not of {fitted.model.name}(). "
            "Use the fit's predict() or survival(), or survfit()."
        )
    return fitted.model.pieces


def _picked(rows: NewRows, positions: Ints) -> NewRows:
    """Some of the frame's rows, which must be complete."""
    index = positions if isinstance(rows.complete, slice) else rows.complete.searchsorted(positions)
    return replace(
        rows,
        rows=replace(rows.rows, positions=positions),
        blocks=[block.take(index) for block in rows.blocks],
        strata=rows.strata[index],
        offset=None if rows.offset is None else rows.offset[index],
        groups=None if rows.groups is None else rows.groups[index],
    )


@dataclass(frozen=True, eq=False)
class Shock:
    """An error independent of the coefficients': `scale` times a standard normal for each `source`."""

    source: Ints
    scale: Floats


@dataclass(frozen=True, eq=False)
class LogHazards:
    """Estimates whose errors are `gradient` times the coefficients', plus the shocks."""

    estimate: Floats
    gradient: Floats
    shocks: tuple[Shock, ...]

    def se(self, fitted: Fitted) -> Floats:
        own = sum(shock.scale**2 for shock in self.shocks)
        return np.sqrt(quadratic_forms(self.gradient, fitted.covariance) + own)


def _rate_sources(pieces: Pieces, rows: NewRows, times: Floats) -> Ints:
    """Odd numbers for the strata's intervals; the groups have the even ones."""
    return 2 * (rows.strata * pieces.count + pieces.containing(times)) + 1


def _shocks(fitted: Fitted, pieces: Pieces, rows: NewRows, times: Floats, whole: Linear) -> list[Shock]:
    shocks, rate_variance = [], np.zeros(rows.n)
    if fitted.model.profiled:
        rate_variance = fitted.baseline.rates(rows.strata, times).variance
        shocks.append(Shock(_rate_sources(pieces, rows, times), np.sqrt(rate_variance)))
    if rows.groups is not None:
        shocks.append(Shock(2 * rows.groups, np.sqrt(np.maximum(whole.variance - rate_variance, 0))))
    return shocks


def log_hazards(fitted: Fitted, pieces: Pieces, rows: NewRows, positions: Ints, times: Floats) -> LogHazards:
    """Of the frame's rows at `positions`, which must be complete, each at its own time."""
    rows = _picked(rows, positions)
    whole = log_hazard(fitted, rows, times)
    return LogHazards(whole.estimate, whole.gradient, tuple(_shocks(fitted, pieces, rows, times, whole)))


def log_ratios(
    fitted: Fitted, pieces: Pieces, sides: list[tuple[NewRows, Floats]], positions: Ints
) -> LogHazards:
    """The first side's log-hazards less the second's; each side is rows and their times."""
    sides = [(rows, times[positions]) for rows, times in sides]
    top, bottom = (log_hazards(fitted, pieces, rows, positions, times) for rows, times in sides)
    shocks = [
        Shock(shock.source, sign * shock.scale * (upper.source != lower.source))
        for upper, lower in zip(top.shocks, bottom.shocks, strict=True)
        for sign, shock in ((1, upper), (-1, lower))
    ]
    estimate = top.estimate - bottom.estimate
    if fitted.model.profiled:  # a shared rate cancels, even if it is 0
        left, right = (
            linear_predictor(fitted, _picked(rows, positions), times, "zero").estimate
            for rows, times in sides
        )
        estimate = np.where(top.shocks[0].source == bottom.shocks[0].source, left - right, estimate)
    return LogHazards(estimate, top.gradient - bottom.gradient, tuple(shocks))


@dataclass(frozen=True, eq=False)
class Simulation:
    """Normal draws of a fit's estimates, the same whichever rows they are applied to."""

    fitted: Fitted
    count: int
    alpha: float
    seed: int

    @cached_property
    def _coefficients(self) -> Floats:
        root = covariance_root(self.fitted.covariance)
        return root @ np.random.default_rng(self.seed).standard_normal((root.shape[1], self.count))

    def draws(self, hazards: LogHazards) -> Floats:
        """The log-hazards, with a column for each draw."""
        draws = hazards.gradient @ self._coefficients + hazards.estimate[:, None]
        for shock in hazards.shocks:
            sources, where = np.unique(shock.source, return_inverse=True)
            streams = (np.random.default_rng([self.seed, 1 + source]) for source in sources.tolist())
            normals = np.reshape([stream.standard_normal(self.count) for stream in streams], (-1, self.count))
            draws += shock.scale[:, None] * normals[where]
        return draws

    def limits(self, draws: Floats) -> Floats:
        """(2, rows): R's quantiles of type 6."""
        return np.quantile(draws, [self.alpha / 2, 1 - self.alpha / 2], axis=1, method="weibull")


@dataclass(frozen=True, eq=False)
class Band:
    """How limits are found: `kind` is "default", "delta" or "sim", or None for no limits."""

    kind: str | None
    multiplier: float
    simulation: Simulation

    @property
    def cells(self) -> int:
        """The numbers held for each log-hazard."""
        return len(self.simulation.fitted.covariance) + self.simulation.count * (self.kind == "sim") + 4

    def around(self, estimate: Floats, se: Floats) -> Floats:
        """(2, rows)"""
        return estimate + np.outer([-self.multiplier, self.multiplier], se)


def hazard_limits(fitted: Fitted, hazards: LogHazards, band: Band, logarithm: bool) -> Floats:
    """(4, rows): the hazard or its logarithm, its error, and its limits."""
    scale = np.asarray if logarithm else np.exp
    value, se = scale(hazards.estimate), hazards.se(fitted)
    if band.kind == "delta" and not logarithm:
        se = se * value
        limits = band.around(value, se)
    elif band.kind == "sim":
        limits = band.simulation.limits(scale(band.simulation.draws(hazards)))
    else:
        limits = scale(band.around(hazards.estimate, se))
    return np.vstack([value, np.where(np.isinf(hazards.estimate), np.nan, se), limits])
