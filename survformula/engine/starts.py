"""Good places for Newton's method to begin: near an earlier fit, or at the best maximum of a product.

The likelihood of a product b(t) r(x) may have several maxima, and long curved ridges between them.
They are explored on the quadratic that touches the likelihood at its unrestricted maximum, which
takes no pass over the data. Where that quadratic proves untrue, the likelihood itself is explored.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from survformula.arrays import Floats
from survformula.engine.coordinates import RankOne
from survformula.engine.likelihood import Derivatives, Likelihood
from survformula.engine.newton import maximise
from survformula.engine.objective import Objective, Point

# In units of log-likelihood: how far the quadratic may be out, and how close two maxima are to be one.
_TRUSTED_WITHIN = 3.0
_SAME_WITHIN = 1e-3
# A climb that has met this many overflows is stuck, and a start need not be a maximum.
_MOST_SETBACKS = 25


@dataclass(frozen=True, eq=False)
class _Quadratic:
    """A likelihood's expansion about `centre`. It answers as a likelihood and as its evaluation."""

    centre: Floats
    loglik: float
    derivatives: Derivatives

    @property
    def size(self) -> int:
        return len(self.centre)

    def start(self) -> Floats:
        return np.zeros(self.size)

    def evaluate(self, coef: Floats, offset: None = None) -> "_Quadratic":
        move, slope = coef - self.centre, self.derivatives.gradient
        pull = self.derivatives.information @ move
        loglik = self.loglik + float(move @ (slope - pull / 2))
        return _Quadratic(coef, loglik, replace(self.derivatives, gradient=slope - pull))


class _StuckError(Exception):
    pass


def _improves(point: Point, other: Point) -> bool:
    return bool(other.value <= point.value < np.inf and np.isfinite(point.step[1]))


def _climbed(point: Point, tolerance: float = 1e-4) -> Point:
    """As high as Newton's method gets without a struggle."""
    best, setbacks = point, 0

    def objective(where: Floats) -> Point:
        nonlocal best, setbacks
        trial = point.objective(where)
        if _improves(trial, best):
            best = trial
        elif (setbacks := setbacks + (not np.isfinite(trial.value))) > _MOST_SETBACKS:
            raise _StuckError
        return trial

    with suppress(_StuckError):
        maximise(objective, point.where, point, tolerance)
    return best


def _restricted(objective: Objective, products: Sequence[RankOne]) -> Objective:
    free = objective.free.copy()
    for run in products:
        estimable = objective.free[run.columns].reshape(run.shape)
        free[run.columns] = False
        free[run.by_row], free[run.by_time] = estimable.any(axis=1), estimable.any(axis=0)
    return replace(objective, coordinates=replace(objective.coordinates, products=tuple(products)), free=free)


def _leading_time_factor(unrestricted: Point, run: RankOne) -> Floats:
    size = np.sqrt(np.abs(unrestricted.derivatives.information.diagonal()[run.columns])).reshape(run.shape)
    by_row, by_time = size.mean(axis=1), size.mean(axis=0) + 1e-300
    scaled = unrestricted.where[run.columns].reshape(run.shape) * np.outer(by_row, by_time)
    return np.linalg.svd(scaled)[2][0] / by_time


def _maxima(objective: Objective, unrestricted: Point) -> Iterator[Point]:
    """From a constant b(t), a straight r(x) and the leading singular pair, the other factor fitted first."""
    start = np.concatenate([objective.likelihood.start(), 0 * unrestricted.where[len(objective.free) :]])
    for kind in ("constant", "straight", "singular"):
        where, half = start.copy(), objective.free.copy()
        for run in objective.coordinates.products:
            held, guess = (run.by_row, run.row_guess) if kind == "straight" else (run.by_time, run.time_guess)
            guess = _leading_time_factor(unrestricted, run) if kind == "singular" else guess
            where[held], half[held] = guess * objective.free[held], False
        first = _climbed(replace(objective, free=half)(where), 1e-3)
        yield _climbed(objective.at(first.where, first.evaluation))


def _height(point: Point) -> float:
    return float(np.nan_to_num(point.value, nan=-np.inf))


def _maxima_by_quadratic(objective: Objective, unrestricted: Point) -> list[Point]:
    """Empty if the quadratic is not to be trusted."""
    centre, there = (
        unrestricted.objective.coordinates.coefficients(unrestricted.where),
        unrestricted.evaluation,
    )
    quadratic = cast(Likelihood, _Quadratic(centre, there.loglik, there.derivatives))
    guesses = sorted(_maxima(replace(objective, likelihood=quadratic), unrestricted), key=_height)[::-1]
    starts = []
    for guess, higher in zip(guesses, [np.inf, *map(_height, guesses)], strict=False):
        if higher - guess.value > _SAME_WITHIN and guess.value > guesses[0].value - 2 * _TRUSTED_WITHIN:
            starts.append(objective(guess.where))
            if not abs(starts[-1].value - guess.value) < _TRUSTED_WITHIN:
                return []
    return [_climbed(start) for start in starts]


def best_product(point: Point, products: Sequence[RankOne]) -> Point:
    """Close to the highest maximum found under the restriction, from a point that is free of it."""
    unrestricted = _climbed(point, 1e-2)
    objective = _restricted(point.objective, products)
    with np.errstate(all="ignore"):
        found = _maxima_by_quadratic(objective, unrestricted) if objective.groups is None else []
        return max(found or _maxima(objective, unrestricted), key=_height)


def start_near(point: Point, coef: Floats | None, products: Sequence[RankOne]) -> Point | None:
    """The point of these coefficients if it is higher than `point`; penalised fits always start afresh."""
    objective = point.objective
    if coef is None or objective.groups is not None or objective.coordinates.basis is not None:
        return None
    objective, where = _restricted(objective, products), coef.copy()
    for run in products:
        left, sizes, right = np.linalg.svd(coef[run.columns].reshape(run.shape))
        where[run.by_row], where[run.by_time] = left[:, 0] * sizes[0], right[0]
    with np.errstate(all="ignore"):
        nearby = objective(where * objective.free)
        return nearby if _improves(nearby, point) else None
