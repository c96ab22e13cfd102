"""The one Newton solver, for every smooth objective."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from typing import Generic, Protocol, TypeVar

import numpy as np

from survformula.arrays import Floats

MOST_ITERATIONS = 60
FULL_TOLERANCE = 1e-16  # of twice the log-likelihood that is left to gain
_MOST_HALVINGS = 40
# So many steps in a row, each halved so often, are creeping along the edge of what can be evaluated.
_CREEPING_STEPS, _CREEPING_HALVINGS = 3, 10
# R stops after a step that gains this share of the log-likelihood. We ask for that and more.
_RELATIVE_GAIN = 1e-9


class Iterate(Protocol):
    """An objective at one place: its value, and Newton's step with twice the gain that it promises."""

    @property
    def value(self) -> float: ...

    @property
    def step(self) -> tuple[Floats, float]: ...


P = TypeVar("P", bound=Iterate)


@dataclass(eq=False)
class Maximum(Generic[P]):
    """Where the solver stopped.

    Attributes
    ----------
    where
        Includes the last step, which is too small to be worth evaluating.
    drifting
        The last step, if the gains shrank no faster than on the way to an infinite coefficient.
    """

    where: Floats
    point: P
    iterations: int
    converged: bool
    drifting: Floats | None = None


def maximise(
    objective: Callable[[Floats], P], where: Floats, point: P | None = None, tolerance: float = FULL_TOLERANCE
) -> Maximum[P]:
    """Newton's method with step halving, until the next step is within sqrt(tolerance) standard errors."""
    with np.errstate(all="ignore"):
        point = objective(where) if point is None else point
        promised, creeping = np.inf, 0
        for iteration in range(MOST_ITERATIONS):
            before, (step, promised) = promised, point.step
            if not isfinite(promised):
                break
            value = point.value
            settled = before <= 2 * _RELATIVE_GAIN * max(abs(value), 1)
            if settled and promised > max(before / 5, tolerance):
                return Maximum(where, point, iteration, True, step)
            if promised <= tolerance or (settled and promised <= 1e-10):
                return Maximum(where + step, point, iteration, True)
            for halvings in range(_MOST_HALVINGS):  # noqa: B007
                trial = objective(moved := where + step)
                if value - 1e-11 * max(abs(value), 1) <= trial.value < np.inf and isfinite(trial.step[1]):
                    break
                step = step / 2
            else:
                return Maximum(where, point, iteration, False, point.step[0])
            where, point = moved, trial
            creeping = creeping + 1 if halvings >= _CREEPING_HALVINGS else 0
            if creeping == _CREEPING_STEPS:
                break
        return Maximum(where, point, iteration, False, point.step[0])
