"""Likelihood-ratio tests between fits on the same rows."""

from collections.abc import Sequence

import numpy as np

from survformula.analysis.inference import chi_square_p
from survformula.arrays import Bools, Floats
from survformula.design.model_terms import ModelTerm
from survformula.engine.coordinates import Coordinates
from survformula.engine.linalg import invert_free
from survformula.engine.newton import maximise
from survformula.engine.objective import Objective
from survformula.errors import ArgumentError
from survformula.models.fitted import Fitted

# What a promised gain this small gets wrong is of the order of its power 1.5.
_LAST_GAIN = 1e-5


def _require_model_variance(fitted: Fitted) -> None:
    if fitted.model.clusters is not None:
        raise ArgumentError(
            "anova() compares likelihoods, which take rows as independent and weights as counts, but the "
            "fit has a robust variance. Use the Wald tests of its summary, or refit with robust=False."
        )


def _steps(loglik: Floats, df: Floats) -> Floats:
    """Rows of ``loglik chisq df p``, each tested against the one before, whichever is the larger model."""
    gain, added = 2 * np.diff(loglik, prepend=np.nan), np.diff(df, prepend=np.nan)
    chisq = np.where(added == 0, np.abs(gain), gain * np.sign(added))
    return np.column_stack([loglik, chisq, np.abs(added), chi_square_p(chisq, np.abs(added))])


def _without_terms(fitted: Fitted) -> tuple[float, float]:
    return fitted.loglik_null, fitted.model.profiled_df if fitted.model.profiled else fitted.null.df


def _is_plain(fitted: Fitted) -> bool:
    """Whether a smaller model is this one with some coefficients at 0, and about as costly to evaluate."""
    estimate = fitted.estimate
    regular = estimate.converged and not (estimate.aliased | estimate.infinite).any()
    return regular and fitted.model.profiled and not (fitted.is_penalised or fitted.design.varies_in_time)


def _held_at_zero(fitted: Fitted, free: Bools) -> float | None:
    """The highest log-likelihood with only these coefficients, from the fit's own risk sets.

    The search starts at the top of the fit's quadratic approximation, and its last step is not taken:
    the gain that the step promises is added instead. None if it does not converge.
    """
    information = fitted.evaluation.derivatives.information
    guess = invert_free(information, free) @ information @ fitted.estimate.coef
    objective = Objective(fitted.likelihood, Coordinates(None), free, np.zeros(len(free)), None)
    best = maximise(objective, guess, tolerance=_LAST_GAIN)
    return best.point.value + best.point.step[1] / 2 if best.converged else None


def _loglik_and_df(fitted: Fitted, positions: Sequence[int]) -> tuple[float, float]:
    if not positions:
        return _without_terms(fitted)
    if len(positions) < len(fitted.design.terms) and _is_plain(fitted):
        free = np.zeros(len(fitted.coef), dtype=bool)
        for j in positions:
            free[fitted.run_of(j)] = True
        if (loglik := _held_at_zero(fitted, free)) is not None:
            return loglik, fitted.model.profiled_df + int(free.sum())
    smaller = fitted.keeping(positions)
    return smaller.estimate.loglik, smaller.df


def sequential(fitted: Fitted) -> Floats:
    """The model without terms, and then with each term added in turn."""
    _require_model_variance(fitted)
    sizes = range(len(fitted.design.terms) + 1)
    return _steps(*np.array([_loglik_and_df(fitted, range(size)) for size in sizes], dtype=float).T)


def _outcomes(fitted: Fitted) -> Floats:
    """What the likelihood is of: a column for each row."""
    sample, episodes = fitted.design.sample, fitted.design.episodes
    response, entry = sample.response, episodes.follow_up.start
    if entry is not None and episodes.owner is not None:
        entry = entry[np.diff(episodes.owner, prepend=-1) != 0]
    parts = [
        response.stop,
        response.event,
        np.zeros(sample.n) if entry is None else np.where(np.isinf(entry), 0, entry),
        np.ones(sample.n) if sample.weights is None else sample.weights,
        *(ends for ends in (response.lower, response.upper) if ends is not None),
    ]
    return np.array(parts, dtype=float) if len(parts[2]) == sample.n else np.array(parts[:2] + parts[3:])


def _same_columns(one: Floats, other: Floats) -> bool:
    """Whether two tables hold the same columns, in any order."""
    return np.array_equal(one, other, equal_nan=True) or np.array_equal(
        one[:, np.lexsort(one)], other[:, np.lexsort(other)], equal_nan=True
    )


def _strata_marks(fitted: Fitted) -> Floats:
    """Each stratum's count and total time, which its label and the order of rows leave alone."""
    sample = fitted.design.sample
    codes = np.zeros(sample.n, dtype=np.intp) if sample.strata is None else sample.strata.codes
    ranks = np.unique(sample.response.stop, return_inverse=True)[1]
    return np.array([np.bincount(codes), np.bincount(codes, ranks)])


def _require_comparable(first: Fitted, other: Fitted, number: int) -> None:
    pair = f"Fits 1 and {number}"
    if first.model.kind != other.model.kind:
        names = first.model.name, other.model.name
        how = (
            "ties, cut points or distribution" if names[0] == names[1] else f"fitter ({' and '.join(names)})"
        )
        raise ArgumentError(
            f"{pair} have different likelihoods, which cannot be compared: they differ in their {how}. "
            "Fit both in the same way."
        )
    sizes = first.design.sample.n, other.design.sample.n
    if sizes[0] != sizes[1]:
        raise ArgumentError(
            f"{pair} use different rows ({sizes[0]:,} and {sizes[1]:,}), as when a term has missing "
            "values. Fit both to the same complete rows, or use anova() or drop1() of the larger alone."
        )
    if not _same_columns(_outcomes(first), _outcomes(other)):
        raise ArgumentError(
            f"{pair} use different rows, responses or weights. Fit both to the same outcomes."
        )
    if not first.model.has_full_likelihood and not _same_columns(_strata_marks(first), _strata_marks(other)):
        raise ArgumentError(
            f"{pair} have different strata, and so different partial likelihoods. Give both the same."
        )


def compared(fits: Sequence[Fitted]) -> Floats:
    """Each fit against the one before."""
    for number, other in enumerate(fits[1:], 2):
        _require_comparable(fits[0], other, number)
    for fitted in fits:
        _require_model_variance(fitted)
    return _steps(np.array([one.estimate.loglik for one in fits]), np.array([1.0 * one.df for one in fits]))


def droppable(terms: Sequence[ModelTerm]) -> list[int]:
    """The terms that no interaction contains; ``tv(x)`` stands for the x that it holds."""
    sets = [{part.absorbs or part.label for part in term.parts} for term in terms]
    return [j for j, own in enumerate(sets) if not any(own < other for other in sets)]


def deletions(fitted: Fitted, dropped: Sequence[int]) -> Floats:
    """Rows of ``df aic chisq p``: the fit itself, and then the fit without each of these terms."""
    everything = range(len(fitted.design.terms))
    kept = [everything, *([j for j in everything if j != gone] for gone in dropped)]
    loglik, df = np.array([_loglik_and_df(fitted, positions) for positions in kept], dtype=float).T
    chisq, lost = 2 * (loglik[0] - loglik), df[0] - df
    chisq[0] = lost[0] = np.nan
    return np.column_stack([lost, 2 * df - 2 * loglik, chisq, chi_square_p(chisq, lost)])
