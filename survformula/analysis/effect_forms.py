"""The forms that a predictor's effect may take, and the terms that write them."""

from dataclasses import dataclass
from math import floor, log10

import numpy as np

from survformula.arrays import Floats
from survformula.bases.splines import quantiles
from survformula.formula.labels import number_label

CUBIC = 3


@dataclass(frozen=True)
class Spline:
    degree: int
    knots: tuple[float, ...] = ()

    @property
    def size(self) -> int:
        """The number of coefficients, without the constant."""
        return self.degree + len(self.knots)

    @property
    def knots_text(self) -> str:
        listed = ", ".join(map(number_label, self.knots))
        return f"knots = c({listed})" if len(self.knots) > 1 else f"knots = {listed}"

    def of(self, variable: str) -> str:
        """The call of ``bs()``."""
        if self.knots:
            return f"bs({variable}, {self.knots_text})"
        return f"bs({variable})" if self.degree == CUBIC else f"bs({variable}, degree = {self.degree})"

    def __str__(self) -> str:
        if self.knots:
            return "1 knot" if len(self.knots) == 1 else f"{len(self.knots)} knots"
        return ("constant", "linear", "quadratic", "cubic")[self.degree]


LINE, CONSTANT = Spline(1), Spline(0)


@dataclass(frozen=True)
class Form:
    """The effect b(t) r(x) of one variable: r is the spline `in_x`, and b the spline `in_time`."""

    variable: str
    in_x: Spline = LINE
    in_time: Spline = CONSTANT

    @property
    def model(self) -> str:
        return ("NPH" * (self.in_time != CONSTANT) + "NLL" * (self.in_x != LINE)) or "CM"

    @property
    def term(self) -> str:
        inner, time = self.variable if self.in_x == LINE else self.in_x.of(self.variable), self.in_time
        if time == CONSTANT:
            return inner
        size = time.knots_text if time.knots else f"df = {time.degree}"
        return f"tv({inner}, degree = {time.degree}, {size}{'' if self.in_x == LINE else ', rank = 1'})"


def equal_event_splines(values: Floats) -> list[Spline]:
    """Cubic splines with a knot at the median, and at the tertiles, of the events' values.

    Knots on the boundary or on each other are dropped. A spline needs a distinct value for each of
    its coefficients; if neither has them, the result is the highest polynomial that does.
    """
    ordered = np.sort(values)
    places = quantiles(ordered, np.array([0, 1 / 3, 1 / 2, 2 / 3, 1]))
    count = 1 + np.count_nonzero(np.diff(ordered))
    if count == 1:
        return []
    # Short numbers for the formula, yet close beside the gaps between the knots.
    decimals = 2 - floor(log10(np.diff(np.unique(places)).min()))
    splines = []
    for chosen in (places[[2]], places[[1, 3]]):
        knots = sorted({round(float(x), decimals) for x in chosen if ordered[0] < x < ordered[-1]})
        if knots and CUBIC + len(knots) < count:
            splines.append(Spline(CUBIC, tuple(knots)))
    return list(dict.fromkeys(splines)) or [Spline(min(CUBIC, int(count) - 1))]
