"""The standard distributions of a location-scale model's errors.

Each gives the logs of its density and of its two tails, with their first two derivatives, in forms
that keep their digits far from the centre.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from survformula.arrays import Floats

Curve = tuple[Floats, Floats, Floats]  # a function of z, and its first two derivatives


class Errors(ABC):
    """Symmetric about 0, unless a subclass says otherwise."""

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

    def likeliest_start(self, width: Floats) -> Floats:
        """Where the likeliest interval of this width begins."""
        return -width / 2

    def rough_location(self, z: Floats, weights: Floats, events: float) -> float:
        """A first guess at the location of values of unit scale, of which `events` are not censored."""
        return float(weights @ z / weights.sum())


class Extreme(Errors):
    """The smallest extreme value: the log of an exponential time."""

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

    def likeliest_start(self, width: Floats) -> Floats:
        return np.log(width / -np.expm1(-width)) - width

    def rough_location(self, z: Floats, weights: Floats, events: float) -> float:
        # Exact for right-censored data, and it leaves no row with a hazard that overflows.
        highest = z.max()
        return float(highest + np.log(weights @ np.exp(z - highest) / events))


class Logistic(Errors):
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
        return -(z * z + np.log(2 * np.pi)) / 2, -z, np.full_like(z, -1)

    def log_upper(self, z: Floats) -> Curve:
        hazard = np.sqrt(2 / np.pi) / special.erfcx(z / np.sqrt(2))
        return special.log_ndtr(-z), -hazard, hazard * (z - hazard)

    def quantile(self, p: Floats) -> Floats:
        return special.ndtri(p)


class Student(Errors):
    """Student's t, with R's default of 4 degrees of freedom."""

    def log_density(self, z: Floats) -> Curve:
        spread = 4 + z * z
        return np.log(12) - 2.5 * np.log(spread), -5 * z / spread, 5 * (spread - 8) / spread**2

    def log_upper(self, z: Floats) -> Curve:
        value, (log_density, slope, _) = np.log(special.stdtr(4, -z)), self.log_density(z)
        hazard = np.exp(log_density - value)
        return value, -hazard, -hazard * (slope + hazard)

    def quantile(self, p: Floats) -> Floats:
        return np.where((p > 0) & (p < 1), special.stdtrit(4, p), np.copysign(np.inf, p - 0.5))
