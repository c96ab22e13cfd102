"""Grambsch and Therneau's test of proportional hazards, as an exact score test.

Give each column x a partner g(t) x, whose coefficient is 0 under proportional hazards. The
partners' score and information are the fit's own with each event time's share multiplied by g or
by its square, so the test costs two passes over the data and no refit.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from survformula.analysis.inference import Test
from survformula.analysis.residuals import partial_evaluation, schoenfeld
from survformula.analysis.ties import ties_of, with_ties
from survformula.arrays import Bools, Floats, Ints
from survformula.bases.splines import natural_basis
from survformula.engine.blocks import RowFactor
from survformula.engine.linalg import independent_columns, invert, invert_free, quadratic_forms
from survformula.engine.product_limit import ProductLimit
from survformula.engine.scatter import sum_by_group
from survformula.engine.smoothing import term_df
from survformula.engine.timeline import Timeline, dense_codes
from survformula.errors import ArgumentError, DataError, choose
from survformula.models.fitted import Fitted

TRANSFORMS = ("km", "rank", "identity", "log")
_NOTHING_NEW = 1e-9  # the share of its information that the model may leave to a partner that it holds
_NAME = "The tests of cox_zph()"
Transform = str | Callable[[Floats], Any]


def _transformed(fitted: Fitted, times: Floats, transform: Transform) -> Floats:
    """g of every episode's last time. As in R, "km" and "rank" disregard strata and weights."""
    rows = fitted.design.episodes.follow_up
    if callable(transform):
        values = np.asarray(transform(times.copy()), dtype=float)
        if values.shape != times.shape:
            raise ArgumentError("transform= must give one number for each time, as np.sqrt does.")
        return values
    if choose("transform", transform, TRANSFORMS) == "km":
        line = Timeline(times, rows.start)
        return 1 - np.append(1.0, ProductLimit(line, rows.event, None).survival())[line.exit]
    if transform == "rank":
        codes = dense_codes(times)[1]
        counts = np.bincount(codes)
        return (counts.cumsum() - (counts - 1) / 2)[codes]
    return np.log(times) if transform == "log" else times


def _penalty_matrix(fitted: Fitted) -> Floats:
    matrix = np.zeros_like(fitted.estimate.covariance)
    for penalty, weight in zip(fitted.design.penalties(), fitted.estimate.penalty_weights, strict=True):
        matrix[penalty.columns, penalty.columns] += weight * penalty.matrix
    return matrix


class Proportionality:
    """The tests of a fit's terms or columns, and the scaled Schoenfeld residuals that picture them.

    Attributes
    ----------
    units
        The columns of each term, or each column alone, by label; aliased ones are left out.
    time, x, strata
        Of each event, by stratum and time; ``x`` is the transformed time.
    """

    def __init__(self, fitted: Fitted, transform: Transform, by_term: bool) -> None:
        partial_evaluation(fitted, _NAME)
        # As in R, exact ties are tested with Breslow's risk sets.
        self._fitted = fitted = with_ties(fitted, "breslow") if ties_of(fitted) == "exact" else fitted
        self.units = self._units(by_term)
        events, self._residuals = schoenfeld(fitted)
        rows = fitted.design.episodes.follow_up
        times = fitted.model.read_at(rows.stop)
        with np.errstate(all="ignore"):
            self.x = _transformed(fitted, times, transform)[events]
        self.time, self.strata = times[events], rows.stratum_codes[events]
        if not np.isfinite(self.x).all():
            bad = self.time[np.isfinite(self.x).argmin()]
            raise ArgumentError(f'transform= is not finite at the event time {bad:g}. Use "km" or "rank".')
        if self.x.min() == self.x.max():
            raise DataError("Every event has the same transformed time, so no change over time can be seen.")

    def _units(self, by_term: bool) -> dict[str, Ints]:
        design, free = self._fitted.design, ~self._fitted.estimate.aliased
        if not free.any():
            raise ArgumentError("cox_zph() needs a fit with a coefficient to test. Add a term.")
        if not by_term:
            return {design.names[j]: np.array([j]) for j in np.flatnonzero(free)}
        runs = zip(design.terms, design.slices, strict=True)
        return {term.label: run.start + np.flatnonzero(free[run]) for term, run in runs if free[run].any()}

    @cached_property
    def _penalty(self) -> Floats:
        return _penalty_matrix(self._fitted)

    @cached_property
    def _information(self) -> Floats:
        return self._fitted.evaluation.derivatives.information + self._penalty

    @cached_property
    def _covariance(self) -> Floats:
        """Of the coefficients, with any frailties held fixed."""
        estimate = self._fitted.estimate
        if self._fitted.design.rank_ones():  # the information is that of unrestricted columns
            return estimate.covariance
        return invert_free(self._information, estimate.covariance.diagonal() > 0)

    @cached_property
    def _partners(self) -> tuple[Floats, Floats, Floats]:
        """Their score, its variance given the fitted coefficients, and the size of the latter's sums."""
        is_first = np.append(True, (np.diff(self.time) != 0) | (np.diff(self.strata) != 0))
        g = (self.x - self.x.mean())[is_first]
        evaluation = partial_evaluation(self._fitted, _NAME)
        once, twice = evaluation.emphasised(g), evaluation.emphasised(g**2)
        explained = once.information @ self._covariance @ once.information
        return once.gradient, twice.information + self._penalty - explained, twice.magnitude

    def _test(self, columns: Ints, df: float | None) -> Test:
        """A partner that the model holds already, as ``tv()`` may, adds nothing to the test or its df."""
        score, variance, magnitude = self._partners
        score, variance = score[columns], variance[np.ix_(columns, columns)]
        if len(columns) == 1 and variance[0, 0] > _NOTHING_NEW * magnitude[columns[0]]:
            return Test.of(score[0] ** 2 / variance[0, 0], 1 if df is None else df)
        kept = independent_columns(variance, magnitude[columns], _NOTHING_NEW)
        return Test.of(score @ invert_free(variance, kept) @ score, int(kept.sum()) if df is None else df)

    def _single_test(self, columns: Ints) -> Test:
        """Of one partner: g(t) times the term's share of the linear predictor."""
        score, variance, _ = self._partners
        coef = self._fitted.coef[columns]
        return Test.of((coef @ score[columns]) ** 2 / (coef @ variance[np.ix_(columns, columns)] @ coef), 1)

    def _effective_df(self) -> list[float | None]:
        if not self._penalty.any():
            return [None] * (len(self.units) + 1)
        covariance = self._covariance
        shrinkage = covariance @ self._penalty @ covariance

        def of(columns: Ints) -> float:
            block = np.ix_(columns, columns)
            return term_df(covariance[block], shrinkage[block], slice(None))

        whole = sum(of(columns) for columns in self._units(by_term=True).values())
        return [*map(of, self.units.values()), whole]

    def tests(self, single_df: bool) -> list[Test]:
        """One for each unit, and then one of all together."""
        *dfs, whole = self._effective_df()
        found = [
            self._single_test(columns) if single_df and len(columns) > 1 else self._test(columns, df)
            for columns, df in zip(self.units.values(), dfs, strict=True)
        ]
        return [*found, self._test(np.concatenate(list(self.units.values())), whole)]

    @cached_property
    def _loadings(self) -> Floats:
        """The map from columns to units: a term of several columns is its share of the linear predictor."""
        loadings = np.zeros((len(self._fitted.coef), len(self.units)))
        for j, columns in enumerate(self.units.values()):
            loadings[columns, j] = 1 if len(columns) == 1 else self._fitted.coef[columns]
        return loadings

    @cached_property
    def _informed(self) -> Bools:
        """(strata, units): where a unit varies, so that the stratum's events bear on it."""
        design = self._fitted.design
        strata = design.episodes.follow_up.stratum_codes
        varies = np.ones((strata.max() + 1, len(design.names)), dtype=bool)
        if len(varies) > 1:
            one_row = np.zeros(len(varies), dtype=np.intp)
            one_row[strata] = np.arange(len(strata))
            for block, run in zip(design.blocks, design.slices, strict=True):
                if isinstance(block, RowFactor) and block.size:
                    unlike = sum_by_group(strata, 1.0 * (block.values != block.values[one_row[strata]]))
                    varies[:, run] = (unlike > 0).repeat(block.size // unlike.shape[1], axis=1)
        return np.column_stack([varies[:, columns].any(axis=1) for columns in self.units.values()])

    @cached_property
    def _event_information(self) -> Floats:
        """The mean information of an event that bears on both of two units."""
        informed = self._informed
        events = (informed.T * np.bincount(self.strata, minlength=len(informed))) @ informed
        return self._loadings.T @ self._information @ self._loadings / np.maximum(events, 1)

    @cached_property
    def variance(self) -> Floats:
        """Of one event's scaled residuals."""
        return invert(self._event_information)

    @cached_property
    def estimates(self) -> Floats:
        """Where each unit's residuals lie under proportional hazards."""
        return np.array([self._fitted.coef[run[0]] if len(run) == 1 else 1.0 for run in self.units.values()])

    @cached_property
    def scaled(self) -> Floats:
        """(events, units): each event's estimate of the coefficient at its time; NaN where it has none."""
        values = self._residuals @ self._loadings
        patterns, which = np.unique(self._informed, axis=0, return_inverse=True)
        for number, informed in enumerate(patterns):
            events = np.flatnonzero(which.ravel()[self.strata] == number)
            scaled = values[events] @ invert_free(self._event_information, informed)
            values[events] = np.where(informed, scaled, np.nan)
        return values + self.estimates

    def smooth(self, unit: int, df: int, points: int = 200) -> tuple[Floats, Floats, Floats]:
        """A grid of x, the least-squares natural spline through a unit's residuals, and its error."""
        seen = ~np.isnan(self.scaled[:, unit])
        x, y = self.x[seen], self.scaled[seen, unit]
        if len(np.unique(x)) < df:
            raise ArgumentError(f"df={df} needs as many distinct event times. Give a lower df.")
        grid = np.linspace(x.min(), x.max(), points)
        basis = natural_basis(np.concatenate([np.linspace(x.min(), x.max(), 40), x]), df=df, intercept=True)
        at_events, at_grid = basis(x), basis(grid)
        inverse = invert(at_events.T @ at_events)
        variances = quadratic_forms(at_grid, inverse) * self.variance[unit, unit]
        return grid, at_grid @ inverse @ (y @ at_events), np.sqrt(variances)
