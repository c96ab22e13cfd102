"""The likelihood of y = lp + scale * error, where y may be censored on either side or both.

A row depends on the coefficients only through z = (y - lp) / scale at its one or two ends. Moving
lp shifts every z, and moving log(scale) stretches it, so five derivatives of a row by a shift and a
stretch give all the others. Rows are sorted by how they are censored, and each kind is one slice.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine.distributions import Curve, Errors
from survformula.engine.likelihood import Derivatives, Evaluation, Likelihood, RowCurvature
from survformula.engine.linalg import independent_columns, weighted_gram
from survformula.engine.predictor import Predictor
from survformula.engine.range_sums import sum_by_group
from survformula.engine.sweep import weighted

EXACT, RIGHT, LEFT, INTERVAL = range(4)


@dataclass(frozen=True, eq=False)
class Observed:
    """Each row's `kind` of censoring, and `y`: its only finite end, or else the lower one."""

    kind: Ints
    y: Floats
    upper: Floats

    @classmethod
    def between(cls, lower: Floats, upper: Floats) -> "Observed":
        kind = np.full(len(lower), INTERVAL, dtype=np.int8)
        # Ends that differ only by rounding error leave no digits in the probability between them.
        kind[upper - lower <= 1e-13 * np.abs(lower)] = EXACT
        kind[lower == -np.inf] = LEFT
        kind[upper == np.inf] = RIGHT
        return cls(kind, np.where(kind == LEFT, upper, lower), upper)


class RowTerms(NamedTuple):
    """Log-likelihoods, and their derivatives as each z becomes (1 + stretch) z + shift."""

    value: Floats
    shift: Floats
    shift_shift: Floats
    stretch: Floats
    shift_stretch: Floats
    stretch_stretch: Floats


def _one_end(z: Floats, curve: Curve) -> RowTerms:
    value, slope, bend = curve
    mixed = z * bend
    return RowTerms(value, slope, bend, z * slope, mixed, z * mixed)


def two_ends(errors: Errors, low: Floats, high: Floats) -> RowTerms:
    """The log-probability of (low, high], as a difference of whichever tails are the smaller."""
    above = low + high > 0
    near, far = np.empty((2, 6, len(low)))
    for rows, tail, ends in ((above, errors.log_upper, (low, high)), (~above, errors.log_lower, (high, low))):
        for terms, end in zip((near, far), ends, strict=True):
            z = end[rows]
            terms[:, rows] = _one_end(z, tail(z))
    gap = near[0] - far[0]
    odds = 1 / np.expm1(gap)  # of the far tail to the interval
    apart = np.where(odds > 0, near - far, 0)
    terms = near + odds * apart
    terms[0] = near[0] + np.log(-np.expm1(-gap))
    shift, stretch = apart[[1, 3]] * np.sqrt(odds * (1 + odds))
    terms[[2, 4, 5]] -= shift * shift, shift * stretch, stretch * stretch
    return RowTerms(*terms)


class LocationScaleLikelihood(Likelihood):
    """The coefficients are any intercept, the predictor's, and each stratum's log(scale) unless fixed.

    Parameters
    ----------
    predictor
        Its order must sort the rows by their kind.
    observed, weights, strata
        In the design's order.
    constant
        Added to the log-likelihood.
    """

    def __init__(
        self,
        errors: Errors,
        predictor: Predictor,
        observed: Observed,
        weights: Floats | None = None,
        strata: Ints | None = None,
        *,
        intercept: bool = True,
        scale: float | None = None,
        constant: float = 0,
    ) -> None:
        self.errors, self.predictor, self.fixed_scale, self.constant = errors, predictor, scale, constant
        order, self._intercept = predictor.order, intercept
        self.columns = predictor.features if intercept else predictor.fixed
        self.weights = None if weights is None else weights[order]
        self.strata = None if strata is None else strata[order]
        bounds = observed.kind[order].searchsorted(np.arange(5)).tolist()
        self.kinds = [slice(*ends) for ends in pairwise(bounds)]
        self.y, self.upper = observed.y[order], observed.upper[order[self.kinds[INTERVAL]]]
        self.n_scales = 0 if scale is not None else 1 if strata is None else int(strata.max()) + 1
        self.size = self.columns.shape[1] + self.n_scales
        self.is_exact = np.zeros(predictor.n)
        self.is_exact[self.kinds[EXACT]] = 1
        self.exact_counts = self.by_stratum(self.is_exact)
        # Added to the gradient of the log scales, by a line that is 0 at `pivot`.
        self.tilt = self.pivot = np.zeros(self.n_scales)

    def by_stratum(self, values: Floats) -> Floats:
        """Weighted sums of the sorted rows."""
        values = weighted(values, self.weights)
        return values.sum(keepdims=True) if self.strata is None else np.bincount(self.strata, values)

    def start(self) -> Floats:
        y, weights = self.y.copy(), np.ones(len(self.y)) if self.weights is None else self.weights
        y[self.kinds[INTERVAL]] += (self.upper - y[self.kinds[INTERVAL]]) / 2
        y -= 0 if self.predictor.offset is None else self.predictor.offset
        total = weights.sum()
        around = y - weights @ y / total if self._intercept else y
        scale = self.fixed_scale or np.sqrt(weights @ around**2 / total) or 1.0
        coef = np.zeros(self.size)
        coef[self.columns.shape[1] :] = np.log(scale)
        if self._intercept:
            events = total - weights[self.kinds[RIGHT]].sum()
            coef[0] = scale * self.errors.rough_location(y / scale, weights, events)
        return coef

    def evaluate(self, coef: Floats, offset: Floats | None = None) -> "LocationScaleEvaluation":
        return LocationScaleEvaluation(self, coef, offset)


class LocationScaleEvaluation(Evaluation):
    def __init__(self, likelihood: LocationScaleLikelihood, coef: Floats, offset: Floats | None) -> None:
        self._likelihood, predictor, width = likelihood, likelihood.predictor, likelihood.columns.shape[1]
        location = likelihood.columns @ coef[:width]
        if predictor.offset is not None:
            location += predictor.offset
        if offset is not None:
            location += offset[predictor.order]
        log_scales = coef[width:] if likelihood.fixed_scale is None else np.log([likelihood.fixed_scale])
        self._precision = np.exp(-log_scales)[0 if likelihood.strata is None else likelihood.strata]
        self._z = (likelihood.y - location) * self._precision
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            self._terms = self._row_terms(location)
        self.loglik = float(
            weighted(self._terms.value, likelihood.weights).sum()
            - likelihood.exact_counts @ log_scales
            + likelihood.tilt @ (coef[width:] - likelihood.pivot)
            + likelihood.constant
        )

    def _row_terms(self, location: Floats) -> RowTerms:
        likelihood, z, errors = self._likelihood, self._z, self._likelihood.errors
        terms = np.empty((6, len(z)))
        curves = errors.log_density, errors.log_upper, errors.log_lower
        for rows, curve in zip(likelihood.kinds, curves, strict=False):
            if rows.stop > rows.start:
                terms[0, rows], terms[1, rows], terms[2, rows] = curve(z[rows])
        np.multiply(z, terms[1:3], out=terms[3:5])
        np.multiply(z, terms[4], out=terms[5])
        if len(likelihood.upper):
            rows = likelihood.kinds[INTERVAL]
            precision = self._precision if likelihood.strata is None else self._precision[rows]
            terms[:, rows] = two_ends(errors, z[rows], (likelihood.upper - location[rows]) * precision)
        return RowTerms(*terms)

    def _information(self, location: Floats, mixed: Floats, scale: Floats) -> Floats:
        """From the rows' negative second derivatives; those by lp are in units of the scale."""
        likelihood, columns, width = (
            self._likelihood,
            self._likelihood.columns,
            self._likelihood.columns.shape[1],
        )
        matrix = np.zeros((likelihood.size, likelihood.size))
        matrix[:width, :width] = weighted_gram(
            columns, weighted(location * self._precision**2, likelihood.weights)
        )
        if likelihood.n_scales:
            mixed = weighted(mixed * self._precision, likelihood.weights)
            strata = likelihood.strata
            matrix[width:, :width] = (
                mixed @ columns if strata is None else sum_by_group(strata, weighted(columns, mixed))
            )
            matrix[:width, width:] = matrix[width:, :width].T
            np.fill_diagonal(matrix[width:, width:], likelihood.by_stratum(scale))
        return matrix

    def _concave_information(self) -> Floats:
        """The information by lp / scale and 1 / scale, in which a log-concave row is concave everywhere."""
        terms = self._terms
        sign = -1.0 * (terms.shift_shift < 0)
        scale = sign * terms.stretch_stretch + self._likelihood.is_exact
        return self._information(sign * terms.shift_shift, sign * terms.shift_stretch, scale)

    def _differentiate(self) -> Derivatives:
        likelihood, terms = self._likelihood, self._terms
        gradient = -(weighted(terms.shift * self._precision, likelihood.weights) @ likelihood.columns)
        if likelihood.n_scales:
            by_scale = likelihood.tilt - likelihood.by_stratum(terms.stretch) - likelihood.exact_counts
            gradient = np.concatenate([gradient, by_scale])
        information = -self._information(
            terms.shift_shift, terms.shift + terms.shift_stretch, terms.stretch + terms.stretch_stretch
        )
        # Far from the maximum the curvature can have the wrong sign, which would pass for aliasing.
        if not (curved := independent_columns(information, np.abs(information.diagonal()))).all():
            concave = self._concave_information()
            if independent_columns(concave, concave.diagonal()).sum() > curved.sum():
                information = concave
        return Derivatives(gradient, information, np.abs(information.diagonal()))

    @cached_property
    def by_row(self) -> Floats:
        """R's ``g dg ddg ds dds dsg``: each row's log-likelihood, with derivatives by lp and log(scale)."""
        terms, precision, exact = self._terms, self._precision, self._likelihood.is_exact
        columns = [
            terms.value + exact * np.log(precision),
            -terms.shift * precision,
            terms.shift_shift * precision**2,
            -terms.stretch - exact,
            terms.stretch + terms.stretch_stretch,
            (terms.shift + terms.shift_stretch) * precision,
        ]
        return np.column_stack(columns)[self._likelihood.predictor.position]

    def by_coefficient(self, by_location: Floats, by_scale: Floats) -> Floats:
        """Each row's derivatives by the coefficients, from those by its lp and its log(scale)."""
        likelihood, position = self._likelihood, self._likelihood.predictor.position
        width, result = likelihood.columns.shape[1], np.zeros((len(position), likelihood.size))
        result[:, :width] = weighted(likelihood.columns[position], by_location)
        if likelihood.n_scales:
            strata = 0 if likelihood.strata is None else likelihood.strata[position]
            result[np.arange(len(position)), width + strata] = by_scale
        return result

    def scores(self) -> Floats:
        return self.by_coefficient(self.by_row[:, 1], self.by_row[:, 3])

    def expected(self) -> Floats:
        return -self._likelihood.errors.log_upper(self._z)[0][self._likelihood.predictor.position]

    def row_curvature(self) -> RowCurvature:
        weights, position = self._likelihood.weights, self._likelihood.predictor.position
        rows = weighted(self.by_row, None if weights is None else weights[position])
        return RowCurvature(rows[:, 1], -rows[:, 2], -self.by_coefficient(rows[:, 2], rows[:, 5]))
