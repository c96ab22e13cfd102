"""The numbers of a fit's summary."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from survformula.analysis.concordance import is_cheap, summary_concordance
from survformula.analysis.inference import Test, chi_square_p, normal_p
from survformula.analysis.smooth_tests import random_effect_test, smooth_test
from survformula.analysis.term_tests import term_tests
from survformula.arrays import Floats, Ints
from survformula.caching import cached_property
from survformula.engine.linalg import chi_square, invert, invert_free
from survformula.engine.penalties import Penalty
from survformula.models.coefficients import listed_coefficients
from survformula.models.fitted import Fitted

_NO_ESTIMATE = (np.nan,) * 3


@dataclass(eq=False)
class NumberTable:
    rows: list[str]
    columns: list[str]
    values: Floats


def _table(columns: list[str], rows: dict[str, list[float]]) -> NumberTable:
    if not rows:
        return NumberTable([], columns, np.empty((0, len(columns))))
    return NumberTable(
        list(rows), columns, np.array(list(rows.values()), dtype=float).reshape(-1, len(columns))
    )


def cox_snell(chisq: float, loglik_null: float, n: int) -> tuple[float, float]:
    """Cox and Snell's R2 from the likelihood-ratio statistic, and the most that it could be."""
    return float(-np.expm1(-chisq / n)), float(-np.expm1(2 * loglik_null / n))


class Summary:
    """Each figure is computed when first asked for."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.model, self.estimate = fitted, fitted.model, fitted.estimate
        self.coef, covariance = fitted.as_reported()
        self.se = np.sqrt(covariance.diagonal())
        self.is_robust = self.model.clusters is not None
        self.n, self.nevent = self.model.n, self.model.nevent

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.fitted,)  # only the fit knows how to pickle a user's lambdas

    @cached_property
    def _smooth_runs(self) -> dict[str, Penalty]:
        """The runs of coefficients that mgcv would list as smooths, each with its penalties summed."""
        runs: dict[int, Penalty] = {}
        if not self.fitted.is_penalised:
            return {}
        for one in (*self.model.baseline_penalties, *self.fitted.design.penalties(self.model.columns.start)):
            if one.rule == "reml":
                matrix = one.matrix / np.abs(one.matrix).max() + (
                    runs[one.first].matrix if one.first in runs else 0
                )
                runs[one.first] = Penalty(matrix, first=one.first, label=one.label)
        return {one.label: one for one in runs.values()}

    @cached_property
    def parametric(self) -> Ints:
        """The reported coefficients that belong to no smooth."""
        if not self._smooth_runs:
            return np.arange(len(self.coef))[self.model.reported]
        shown = np.zeros(len(self.coef), dtype=bool)
        shown[self.model.reported] = True
        for run in self._smooth_runs.values():
            shown[run.columns] = False
        return shown.nonzero()[0]

    def _names(self, chosen: Ints) -> list[str]:
        names = self.model.names
        return [names[j] for j in chosen.tolist()]

    def wald_table(self, chosen: Ints, ratios: bool = True) -> NumberTable:
        coef, se = self.coef[chosen], self.se[chosen]
        with np.errstate(all="ignore"):
            z = coef / se
            if not ratios:
                labels, columns = ["Estimate", "Std. Error", "z value"], [coef, se, z]
            elif self.is_robust:
                naive = np.sqrt(self.fitted.as_reported(self.estimate.covariance)[1].diagonal())[chosen]
                labels = ["coef", "exp(coef)", "se(coef)", "robust se", "z"]
                columns = [coef, np.exp(coef), naive, se, z]
            else:
                labels, columns = ["coef", "exp(coef)", "se(coef)", "z"], [coef, np.exp(coef), se, z]
        return NumberTable(self._names(chosen), [*labels, "Pr(>|z|)"], np.array([*columns, normal_p(z)]).T)

    @property
    def coefficients(self) -> NumberTable:
        """R's table, without the coefficients of smooths."""
        if self.fitted.counts_df_by_term:
            return self.penalised_table()
        return self.wald_table(self.parametric, self.model.shows_ratios)

    def ratio_table(self, multiplier: float, level: float) -> NumberTable:
        if self.estimate.groups is None:
            names = self._names(self.parametric)
            coef = self.coef[self.parametric]
            se = self.se[self.parametric]
        else:
            names, coef, covariance = listed_coefficients(self.fitted, self.parametric)
            se = np.sqrt(covariance.diagonal())
        half, share = multiplier * se, f"{level:.4g}".lstrip("0")
        with np.errstate(over="ignore"):
            values = np.exp(np.array([coef, -coef, coef - half, coef + half])).T
        return NumberTable(names, ["exp(coef)", "exp(-coef)", f"lower {share}", f"upper {share}"], values)

    def penalised_table(self) -> NumberTable:
        """survival's table: a P-spline's line and the rest, a frailty's test, and each other coefficient."""
        fitted, rows = self.fitted, dict[str, list[float]]()
        for j, (term, df) in enumerate(zip(fitted.design.terms, fitted.term_df, strict=True)):
            run, line = fitted.run_of(j), term.parts[0].line() if len(term.parts) == 1 else None
            if j == fitted.design.grouped_term and self.estimate.groups is not None:
                rows[term.label] = [*_NO_ESTIMATE, self._group_statistic, df]
            elif line is not None and fitted.design.columns[j].penalties:
                rows[f"{term.label}, linear"], rows[f"{term.label}, nonlin"] = self._spline_rows(
                    run, line, df
                )
            else:
                for k in np.intersect1d(np.arange(run.start, run.stop), self.parametric).tolist():
                    rows[self.model.names[k]] = self._contrast_row(slice(k, k + 1), np.ones(1))
        rows = {label: [*row, float(chi_square_p(row[3], max(row[4], 0.5)))] for label, row in rows.items()}
        return _table(["coef", "se(coef)", "se2", "Chisq", "DF", "p"], rows)

    def _contrast_row(self, run: slice, contrast: Floats) -> list[float]:
        """A contrast's estimate, its Bayesian and its sampling error, and its test on 1 df."""
        estimate = self.estimate
        assert estimate.shrinkage is not None
        value = float(contrast @ self.coef[run])
        sampling = estimate.covariance[run, run] - estimate.shrinkage[run, run]
        se, se2 = (
            np.sqrt(max(contrast @ one @ contrast, 0)) for one in (self.fitted.covariance[run, run], sampling)
        )
        return [value, se, se2, (value / se) ** 2 if se else np.nan, 1]

    def _spline_rows(self, run: slice, line: Floats, df: float) -> tuple[list[float], list[float]]:
        """The slope of the generalised least-squares line through the coefficients, and what it leaves."""
        coef, precision = self.coef[run], invert(self.fitted.covariance[run, run])
        both = np.column_stack([np.ones(len(line)), line])
        linear = self._contrast_row(run, (invert(both.T @ precision @ both) @ both.T @ precision)[1])
        return linear, [*_NO_ESTIMATE, coef @ precision @ coef - linear[3], df - 1]

    @property
    def _group_statistic(self) -> float:
        groups = self.estimate.groups
        assert groups is not None
        return groups.wald_statistic(self.fitted.covariance)

    @cached_property
    def smooth_table(self) -> NumberTable:
        estimate, fitted, rows = self.estimate, self.fitted, {}
        for label, penalty in self._smooth_runs.items():
            run = penalty.columns
            edf, rank = float(estimate.edf[run].sum()), float(estimate.reference_df[run].sum())
            coef, covariance = estimate.coef[run], fitted.covariance[run, run]
            if np.linalg.eigvalsh(penalty.matrix)[0] > 1e-11:
                test = random_effect_test(coef, covariance, edf, rank)
            else:
                test = smooth_test(
                    coef, covariance, fitted.evaluation.derivatives.information[run, run], rank
                )
            rows[label] = [edf, test.df, test.statistic, test.p]
        if (
            estimate.groups is not None
            and not fitted.counts_df_by_term
            and fitted.design.grouped_term is not None
        ):
            test = Test.of(self._group_statistic, max(estimate.groups.df, 0.5))
            label = fitted.design.terms[fitted.design.grouped_term].label
            rows[label] = [estimate.groups.df, len(estimate.groups.effects), test.statistic, test.p]
        return _table(["edf", "Ref.df", "Chi.sq", "p-value"], rows)

    @cached_property
    def term_tests(self) -> NumberTable:
        tests = term_tests(self.fitted)
        return _table(
            ["chisq", "df", "p"], {label: [one.statistic, one.df, one.p] for label, one in tests.items()}
        )

    @cached_property
    def logtest(self) -> Test:
        fitted = self.fitted
        null_df = self.model.profiled_df if self.model.profiled else fitted.null.df
        return Test.of(2 * (self.estimate.loglik - fitted.loglik_null), fitted.df - null_df)

    @cached_property
    def waldtest(self) -> Test:
        own = self.model.columns
        statistic, rank = chi_square(self.estimate.coef[own], self.fitted.covariance[own, own])
        return Test.of(statistic, self.logtest.df if self.fitted.is_penalised else rank)

    @cached_property
    def _null_coef(self) -> Floats:
        """The null model's coefficients, with zeros for the design's."""
        coef, own = np.zeros(len(self.coef)), self.model.columns
        if not self.model.profiled:
            null = self.fitted.null.estimate.coef
            coef[: own.start], coef[own.stop :] = null[: own.start], null[own.start :]
        return coef

    @property
    def _has_score_test(self) -> bool:
        return not (self.fitted.is_penalised or self.fitted.design.rank_ones())

    @cached_property
    def sctest(self) -> Test | None:
        if not self._has_score_test:
            return None
        null = (
            self.estimate.start
            if self.model.profiled
            else self.fitted.likelihood.evaluate(self._null_coef).derivatives
        )
        statistic = null.gradient.dot(invert_free(null.information, ~self.estimate.aliased)).dot(
            null.gradient
        )
        return Test.of(statistic, self.logtest.df)

    @cached_property
    def robscore(self) -> Test | None:
        if not (self.is_robust and self._has_score_test):
            return None
        null, free = self.fitted.likelihood.evaluate(self._null_coef), ~self.estimate.aliased
        sums, tested = self.fitted.cluster_sums(null.scores()), np.zeros(len(free), dtype=bool)
        tested[self.model.columns] = True
        if not self.model.profiled:  # leave out what the baseline's own scores explain
            information = null.derivatives.information
            sums = sums - sums @ invert_free(information, free & ~tested) @ information
        sums = sums[:, free & tested]
        return Test.of(chi_square(sums.sum(axis=0), sums.T @ sums)[0], self.logtest.df)

    @cached_property
    def concordance(self) -> tuple[float, float] | None:
        """None where it is not defined, or would cost much more than the fit."""
        if self.fitted.design.sample.response.lower is not None or not is_cheap(self.fitted):
            return None
        found = summary_concordance(self.fitted)
        return found.concordance, found.se

    @cached_property
    def rsq(self) -> tuple[float, float]:
        return cox_snell(self.logtest.statistic, self.fitted.loglik_null, self.n)
