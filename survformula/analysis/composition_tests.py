"""Tests of a whole composition, in all the terms that hold it."""

import numpy as np

from survformula.analysis.composition import LogContrast
from survformula.analysis.inference import Test
from survformula.analysis.proportionality import Proportionality, Transform
from survformula.engine.linalg import chi_square
from survformula.errors import ArgumentError


def _constraints(contrast: LogContrast) -> float:
    """The df that ``rank=1`` takes away.

    With no effect a product's factors are not identified, and its own df are too few. The statistic is at
    most that of the unconstrained term, so counting these too gives a valid, conservative test.
    """
    fitted = contrast.fitted
    products = (j for j in contrast.positions if fitted.design.columns[j].rank_one)
    return sum(round(fitted.design.columns[j].block.size - fitted.term_df[j]) for j in products)


def likelihood_ratio(contrast: LogContrast) -> Test:
    fitted = contrast.fitted
    if fitted.model.clusters is not None:
        raise ArgumentError(
            "The fit has a robust variance (clusters, or weights that are not counts), so its "
            'likelihood ratio is not chi-squared. Use test("wald").'
        )
    without = fitted.keeping([j for j in range(len(fitted.design.terms)) if j not in contrast.positions])
    gain = 2 * (fitted.estimate.loglik - without.estimate.loglik)
    return Test.of(gain, fitted.df - without.df + _constraints(contrast))


def wald(contrast: LogContrast) -> Test:
    fitted = contrast.fitted
    own = np.r_[tuple(fitted.run_of(j) for j in contrast.positions)]
    statistic, rank = chi_square(fitted.estimate.coef[own], fitted.covariance[np.ix_(own, own)])
    penalised = any(fitted.design.columns[j].penalties for j in contrast.positions)
    df = sum(fitted.term_df[j] for j in contrast.positions) if penalised else rank
    return Test.of(statistic, df + _constraints(contrast))


def proportional_hazards(contrast: LogContrast, transform: Transform) -> Test:
    numbers = Proportionality(contrast.fitted, transform, by_term=True)
    labels = [contrast.fitted.design.terms[j].label for j in contrast.positions]
    columns = [numbers.units[label] for label in labels if label in numbers.units]
    if not columns:
        raise ArgumentError("Every coefficient of the composition is aliased, so there is nothing to test.")
    numbers.units = {contrast.term.label: np.concatenate(columns)}
    return numbers.tests(single_df=False)[0]
