"""The likelihood of y = lp + scale * error, where y may be censored on either side or both.

A row depends on the coefficients only through z = (y - lp) / scale at its one or two ends. Moving
lp shifts every z, and moving log(scale) stretches it, so five derivatives of a row by a shift and a
stretch give all the others. Rows are sorted by how they are censored, and each kind is one slice.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from survformula.arrays import Floats, Ints, any_true
from survformula.caching import cached_property
from survformula.engine.distributions import Errors
from survformula.engine.likelihood import Derivatives, Evaluation, Likelihood, RowCurvature
from survformula.engine.linalg import cholesky, independent_columns, weighted, weighted_gram
from survformula.engine.predictor import Predictor
from survformula.engine.scatter import sum_by_group

EXACT, RIGHT, LEFT, INTERVAL = range(4)
# A row's terms: its log-likelihood, and the derivatives as each z becomes (1 + stretch) z + shift.
VALUE, SHIFT, SHIFT_SHIFT, STRETCH, SHIFT_STRETCH, STRETCH_STRETCH = range(6)
_AMPLE = 0.83  # below this share of the concave form's curvature, Newton's step tends to overshoot


@dataclass(eq=False)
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


def _pivots(information: Floats) -> Floats | None:
    """The information that each coefficient adds to the earlier ones; None unless all are positive."""
    factor = cholesky(information)
    return None if factor is None else factor.diagonal() ** 2


def _rank(information: Floats) -> int:
    return int(independent_columns(information, np.abs(information.diagonal())).sum())


def _fill_stretches(terms: Floats, z: Floats) -> None:
    """Complete the terms of a function of one z, from the first three."""
    np.multiply(z, terms[SHIFT:STRETCH], out=terms[STRETCH:STRETCH_STRETCH])
    np.multiply(z, terms[SHIFT_STRETCH], out=terms[STRETCH_STRETCH])


def two_ends(errors: Errors, low: Floats, high: Floats) -> Floats:
    """The terms of the probability of (low, high], as a difference of upper tails.

    An interval is mirrored where that keeps more digits.
    """
    mirrored, ends = errors.better_mirrored(low, high), np.array([low, high])
    ends, tails = np.where(mirrored, -ends[::-1], ends), np.empty((6, 2, len(low)))
    tails[:3] = errors.log_upper(ends)
    _fill_stretches(tails, ends)
    near, apart = tails[:, 0], tails[:, 0] - tails[:, 1]
    gap = apart[VALUE].copy()
    odds = 1 / np.expm1(gap)  # of the far tail to the interval
    if any_true(unbounded := odds == 0):
        apart[:, unbounded] = 0
    terms = near + odds * apart
    terms[VALUE] = near[VALUE] + np.log(-np.expm1(-gap))
    spread = np.sqrt(odds * (1 + odds))
    shift, stretch = apart[SHIFT] * spread, apart[STRETCH] * spread
    terms[SHIFT_SHIFT] -= shift * shift
    terms[SHIFT_STRETCH] -= shift * stretch
    terms[STRETCH_STRETCH] -= stretch * stretch
    terms[SHIFT :: SHIFT_STRETCH - SHIFT] *= np.where(mirrored, -1.0, 1.0)  # the two that are odd in z
    return terms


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
        self._ones = np.ones((predictor.n, 1))
        self.exact_counts = self.by_stratum(self.is_exact[None])[0]
        # Added to the gradient of the log scales, by a line that is 0 at `pivot`.
        self.tilt: Floats | None = None
        self.pivot = np.zeros(self.n_scales)

    def by_stratum(self, values: Floats) -> Floats:
        """Weighted sums, from (values, sorted rows) to (values, strata)."""
        values = values if self.weights is None else values * self.weights
        if self.strata is None:
            return values.dot(self._ones)
        return np.array([np.bincount(self.strata, row) for row in values])

    def column_sums(self, factors: Floats) -> Floats:
        """Weighted sums of the columns times a factor for each sorted row: (strata, columns)."""
        factors = weighted(factors, self.weights)
        if self.strata is None:
            return factors.dot(self.columns)[None]
        return sum_by_group(self.strata, weighted(self.columns, factors))

    def start(self) -> Floats:
        y, weights = self.y.copy(), np.ones(len(self.y)) if self.weights is None else self.weights
        y[self.kinds[INTERVAL]] += (self.upper - y[self.kinds[INTERVAL]]) / 2
        y -= 0 if self.predictor.offset is None else self.predictor.offset
        total = weights.sum()
        around = y - weights @ y / total if self._intercept else y
        right, left = (min(weights[self.kinds[kind]].sum() / total, 0.95) for kind in (RIGHT, LEFT))
        # Censoring hides part of the spread.
        spread = np.sqrt(weights @ around**2 / total / (1 - max(right, left))) / self.errors.spread
        scale = self.fixed_scale or spread or 1.0
        coef = np.zeros(self.size)
        coef[self.columns.shape[1] :] = np.log(scale)
        if self._intercept:
            coef[0] = scale * self.errors.rough_location(y / scale, weights / total, right, left)
        return coef

    def evaluate(self, coef: Floats, offset: Floats | None = None) -> "LocationScaleEvaluation":
        return LocationScaleEvaluation(self, coef, offset)


class LocationScaleEvaluation(Evaluation):
    def __init__(self, likelihood: LocationScaleLikelihood, coef: Floats, offset: Floats | None) -> None:
        self._likelihood, predictor, width = likelihood, likelihood.predictor, likelihood.columns.shape[1]
        location = likelihood.columns.dot(coef[:width])
        if predictor.offset is not None:
            location += predictor.offset
        if offset is not None:
            location += offset[predictor.order]
        log_scales = coef[width:] if likelihood.fixed_scale is None else np.log([likelihood.fixed_scale])
        self._precisions = np.exp(-log_scales)
        self._precision = self._precisions[0 if likelihood.strata is None else likelihood.strata]
        self._z = (likelihood.y - location) * self._precision
        with np.errstate(all="ignore"):
            self._terms = self._row_terms(location)
        self._totals = likelihood.by_stratum(self._terms)
        self.loglik = (
            likelihood.constant
            + sum(self._totals[VALUE].tolist())
            - float(likelihood.exact_counts.dot(log_scales))
        )
        if likelihood.tilt is not None:
            self.loglik += float(likelihood.tilt @ (log_scales - likelihood.pivot))

    def _row_terms(self, location: Floats) -> Floats:
        likelihood, z, errors = self._likelihood, self._z, self._likelihood.errors
        terms = np.zeros((6, len(z)))
        curves = errors.log_density, errors.log_upper, errors.log_lower
        for rows, curve in zip(likelihood.kinds, curves, strict=False):
            if rows.stop > rows.start:
                terms[VALUE, rows], terms[SHIFT, rows], terms[SHIFT_SHIFT, rows] = curve(z[rows])
        _fill_stretches(terms, z)
        if len(likelihood.upper):
            rows = likelihood.kinds[INTERVAL]
            precision = self._precision if likelihood.strata is None else self._precision[rows]
            terms[:, rows] = two_ends(errors, z[rows], (likelihood.upper - location[rows]) * precision)
        return terms

    def _information(self, by_shift: Floats, mixed: Floats, by_scale: Floats) -> Floats:
        """From the rows' curvature in a shift, and each stratum's sums of the other two curvatures."""
        likelihood, width = self._likelihood, self._likelihood.columns.shape[1]
        curvature = weighted(by_shift * -(self._precision * self._precision), likelihood.weights)
        own = weighted_gram(likelihood.columns, curvature)
        if not likelihood.n_scales:
            return own
        matrix = np.zeros((likelihood.size, likelihood.size))
        matrix[:width, :width] = own
        matrix[width:, :width] = cross = mixed * -self._precisions[:, None]
        matrix[:width, width:] = cross.T
        matrix.ravel()[width * (likelihood.size + 1) :: likelihood.size + 1] = -by_scale
        return matrix

    def _concave_information(self) -> Floats:
        """The information by lp / scale and 1 / scale, in which a log-concave row is concave everywhere."""
        likelihood, terms = self._likelihood, self._terms * (self._terms[SHIFT_SHIFT] < 0)
        by_scale = likelihood.by_stratum(terms[STRETCH_STRETCH:])[0] - likelihood.exact_counts
        return self._information(terms[SHIFT_SHIFT], likelihood.column_sums(terms[SHIFT_STRETCH]), by_scale)

    def _differentiate(self) -> Derivatives:
        likelihood, terms, totals = self._likelihood, self._terms, self._totals
        shifts = likelihood.column_sums(terms[SHIFT])
        gradient = -self._precisions.dot(shifts)
        if likelihood.n_scales:
            pull = (
                likelihood.exact_counts
                if likelihood.tilt is None
                else likelihood.exact_counts - likelihood.tilt
            )
            gradient = np.concatenate([gradient, -totals[STRETCH] - pull])
        mixed = shifts + likelihood.column_sums(terms[SHIFT_STRETCH])
        information = self._information(terms[SHIFT_SHIFT], mixed, totals[STRETCH] + totals[STRETCH_STRETCH])
        information = self._guarded(information, gradient)
        return Derivatives(gradient, information, np.abs(information.diagonal()))

    def _guarded(self, information: Floats, gradient: Floats) -> Floats:
        """Far from the maximum, slight curvature makes wild steps and negative passes for aliasing."""
        own, scales = _pivots(information), slice(self._likelihood.columns.shape[1], None)
        if own is None:
            return max(information, self._concave_information(), key=_rank)
        by_scale = zip(
            own[scales].tolist(),
            information.diagonal()[scales].tolist(),
            gradient[scales].tolist(),
            strict=True,
        )
        checks = [(pivot > _AMPLE * whole, slope * slope < 1e-6 * whole) for pivot, whole, slope in by_scale]
        if all(ample for ample, _ in checks) or all(level for _, level in checks):
            return information
        concave = self._concave_information()
        other = _pivots(concave)
        return concave if other is not None and any_true(own < _AMPLE * other) else information

    @cached_property
    def by_row(self) -> Floats:
        """R's ``g dg ddg ds dds dsg``: each row's log-likelihood, with derivatives by lp and log(scale)."""
        value, shift, shift_shift, stretch, shift_stretch, stretch_stretch = self._terms
        precision, exact = self._precision, self._likelihood.is_exact
        columns = [
            value + exact * np.log(precision),
            -shift * precision,
            shift_shift * precision**2,
            -stretch - exact,
            stretch + stretch_stretch,
            (shift + shift_stretch) * precision,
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
