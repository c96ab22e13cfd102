"""The standard distributions of a location-scale model's errors.

Each gives the logs of its density and of its two tails, with their first two derivatives, in forms
that keep their digits far from the centre.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from survformula.arrays import Bools, Floats, any_true

Curve = tuple[Floats, Floats, Floats]  # a function of z, and its first two derivatives
_LOG_ROOT_TAU = float(np.log(2 * np.pi)) / 2


class Errors(ABC):
    """Symmetric about 0, unless a subclass says otherwise."""

    spread = 1.0  # about its standard deviation

    @abstractmethod
    def log_density(self, z: Floats) -> Curve: ...

    @abstractmethod
    def log_upper(self, z: Floats) -> Curve:
        """The log of P(Z > z)."""

    @abstractmethod
    def quantile(self, p: Floats) -> Floats: ...

    def log_lower(self, z: Floats) -> Curve:
        """The log of P(Z <= z)."""
        value, slope, bend = self.log_upper(-z)
        return value, -slope, bend

    def better_mirrored(self, low: Floats, high: Floats) -> Bools:
        """The intervals whose mirror images are as likely, and have the smaller upper tails."""
        return low + high < 0

    def likeliest_start(self, width: Floats) -> Floats:
        """Where the likeliest interval of this width begins."""
        return -width / 2

    def rough_location(self, z: Floats, shares: Floats, right: float, left: float) -> float:
        """A first guess for values of unit scale, from their shares and the shares censored on each side."""
        return float(shares @ z + self.spread * (right - left))


class Extreme(Errors):
    """The smallest extreme value: the log of an exponential time."""

    spread = 1.3

    def log_density(self, z: Floats) -> Curve:
        log_tail = -np.exp(z)
        return z + log_tail, 1 + log_tail, log_tail

    def log_upper(self, z: Floats) -> Curve:
        log_tail = -np.exp(z)
        return log_tail, log_tail, log_tail

    def log_lower(self, z: Floats) -> Curve:
        hazard = np.exp(z.clip(-700, 6.5))
        slope = hazard / np.expm1(hazard)
        return np.log(-np.expm1(-hazard)) + np.minimum(z + 700, 0), slope, slope * (1 - slope - hazard)

    def quantile(self, p: Floats) -> Floats:
        return np.log(-np.log1p(-p))

    def better_mirrored(self, low: Floats, high: Floats) -> Bools:
        return np.zeros(len(low), dtype=bool)  # the log of the upper tail is exact on both sides

    def likeliest_start(self, width: Floats) -> Floats:
        return np.log(width / -np.expm1(-width)) - width

    def rough_location(self, z: Floats, shares: Floats, right: float, left: float) -> float:
        # Exact for right-censored data, and it leaves no row with a hazard that overflows.
        highest = z.max()
        return float(highest + np.log(shares @ np.exp(z - highest) / (1 - right)))


class Logistic(Errors):
    spread = 1.8

    def log_density(self, z: Floats) -> Curve:
        value, slope, bend = self.log_upper(z)
        return z + 2 * value, 1 + 2 * slope, 2 * bend

    def log_upper(self, z: Floats) -> Curve:
        odds = np.exp(-np.abs(z))
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        return -np.log1p(odds) - np.maximum(z, 0), -np.where(z > 0, likelier, rarer), -likelier * rarer

    def quantile(self, p: Floats) -> Floats:
        return special.logit(p)


class Gaussian(Errors):
    def log_density(self, z: Floats) -> Curve:
        return z * z * -0.5 - _LOG_ROOT_TAU, -z, np.full_like(z, -1)

    def log_upper(self, z: Floats) -> Curve:
        value = special.log_ndtr(-z)
        with np.errstate(all="ignore"):
            hazard = np.asarray(np.exp(z * z * -0.5 - _LOG_ROOT_TAU - value))
        if any_true(far := z > 5):  # Mills's ratio keeps the digits that the difference of logs loses
            hazard[far] = (2 / np.pi) ** 0.5 / special.erfcx(z[far] * 0.5**0.5)
        return value, -hazard, hazard * (z - hazard)

    def quantile(self, p: Floats) -> Floats:
        return special.ndtri(p)


class Student(Errors):
    """Student's t, with R's default of 4 degrees of freedom."""

    spread = 1.4

    def log_density(self, z: Floats) -> Curve:
        spread = 4 + z * z
        return np.log(12) - 2.5 * np.log(spread), -5 * z / spread, 5 * (spread - 8) / spread**2

    def log_upper(self, z: Floats) -> Curve:
        value, (log_density, slope, _) = np.log(special.stdtr(4, -z)), self.log_density(z)
        hazard = np.exp(log_density - value)
        return value, -hazard, -hazard * (slope + hazard)

    def quantile(self, p: Floats) -> Floats:
        return np.where((p > 0) & (p < 1), special.stdtrit(4, p), np.copysign(np.inf, p - 0.5))
