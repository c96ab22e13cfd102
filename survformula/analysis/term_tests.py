"""The Wald tests that terms ask for, such as whether a coefficient varies."""

from functools import cache

import numpy as np
from scipy.special import chdtrc

from survformula.analysis.inference import Test, covariance_root
from survformula.analysis.smooth_tests import smooth_test
from survformula.arrays import Floats
from survformula.engine.coordinates import RankOne
from survformula.engine.linalg import chi_square
from survformula.models.fitted import Fitted

_MOST_DRAWS = 2000
_MOST_CELLS = 1_000_000


def term_tests(fitted: Fitted) -> dict[str, Test]:
    """By label. The table of smooths has the test of a whole penalised term, so it is left out here."""
    alone = {j: term.parts[0] for j, term in enumerate(fitted.design.terms) if len(term.parts) == 1}
    main_effects = {name for part in alone.values() for name in part.variables if name not in part.held()}
    tests = {}
    for j, part in alone.items():
        columns = fitted.design.columns[j]
        for hypothesis in part.hypotheses(columns.block.size, main_effects)[bool(columns.penalties) :]:
            tests[hypothesis.label] = _test(fitted, j, hypothesis.contrast)
    return tests


def _test(fitted: Fitted, position: int, contrast: Floats) -> Test:
    run, columns = fitted.run_of(position), fitted.design.columns[position]
    coef, covariance, gram = fitted.estimate.coef[run], fitted.covariance[run, run], contrast.T @ contrast
    root = covariance_root(gram).T
    if columns.penalties:
        rank = fitted.estimate.reference_df[run].sum() - (len(coef) - len(root))
        return smooth_test(coef, covariance, gram, float(rank))
    if columns.rank_one and len(root) == len(coef):
        return _product_test(coef, covariance, columns.rank_one)
    if columns.rank_one:
        information = fitted.evaluation.derivatives.information[run, run]
        root = _for_time_factor(gram, coef, information, columns.rank_one)
    return Test.of(*chi_square(root @ coef, root @ covariance @ root.T))


def _for_time_factor(gram: Floats, coef: Floats, information: Floats, product: RankOne) -> Floats:
    """A hypothesis about every column's b(t), as one about the single b(t) of a product.

    That is the columns' b(t) averaged with the weights that make it most precise.
    """
    size = product.shape[1]
    weights = (information @ coef).reshape(product.shape) @ np.linalg.svd(coef.reshape(product.shape))[2][0]
    return np.kron(weights, covariance_root(gram[:size, :size]).T)


@cache
def _leading_shares(shape: tuple[int, int]) -> Floats:
    """Seeded draws of the share of a normal matrix's sum of squares that its best product explains."""
    count = int(np.clip(_MOST_CELLS // (shape[0] * shape[1]), 20, _MOST_DRAWS))
    squares = np.linalg.svd(np.random.default_rng(0).standard_normal((count, *shape)), compute_uv=False) ** 2
    return squares[:, 0] / squares.sum(axis=1)


def _product_test(coef: Floats, covariance: Floats, product: RankOne) -> Test:
    """That a product is zero.

    Neither factor is then identified, and the fit picks the pair that suits the noise best. So the
    statistic follows the largest root of a Wishart matrix, and not a chi-squared. That root is the
    matrix's trace, a chi-squared, times a share that is independent of it.
    """
    root = covariance_root(covariance)
    scale = np.linalg.norm(root, axis=1)
    known = scale > 0
    z = np.linalg.lstsq(root[known] / scale[known, None], coef[known] / scale[known])[0]
    statistic = float(z @ z)
    p = chdtrc(len(coef), statistic / _leading_shares(product.shape)).mean()
    return Test(statistic, len(z), float(p))
