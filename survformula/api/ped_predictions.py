"""pammtools' ``add_*`` functions: a frame of rows and times in, the same frame with predictions out."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis import frame_predictions
from survformula.analysis.frame_predictions import Question
from survformula.analysis.hazard_bands import Band, Simulation, pieces_of
from survformula.api.estimates import fitted_of
from survformula.api.fit import Fit
from survformula.api.r_arguments import explaining
from survformula.arrays import Floats
from survformula.errors import ArgumentError, DataError, choose, suggestion
from survformula.formula.table import as_tables

CI_TYPES = ("default", "delta", "sim")
MAX_DRAWS = 100_000


@explaining
def add_hazard(
    newdata: Any,
    fit: Fit,
    reference: Mapping[str, Any] | None = None,
    type: str = "response",
    ci: bool = True,
    se_mult: float = 2,
    ci_type: str = "default",
    overwrite: bool = False,
    time_var: str | None = None,
    nsim: int = 100,
    alpha: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """Add each row's hazard at its ``tend``, as the columns ``hazard se ci_lower ci_upper``.

    The rows keep their order and index, and an incomplete row gets NaN.

    Parameters
    ----------
    newdata
        A frame such as `make_newdata` gives, or ``[rows, records]`` for a fit with exposure histories.
    fit
        From `pamm`, `pem` or `gcm`.
    reference
        Values of some columns. The result is then the ratio to the hazard with those values.
    type
        ``"response"``, or ``"link"`` for the logarithm.
    ci
        Whether to add the error and the limits.
    se_mult
        The limits are this many standard errors away.
    ci_type
        ``"default"`` sets the limits on the log scale, which is also that of ``se``. ``"delta"`` sets
        both on the scale reported. ``"sim"`` takes quantiles over normal draws of the coefficients.
    overwrite
        Whether to replace columns of the same names.
    time_var
        The column of times, if it is not ``tend``.
    nsim, alpha, seed
        For ``"sim"``: the number of draws, the share of them outside the limits, and their seed.
    """
    logarithm = choose("type", type, ("response", "link")) == "link"
    adding = _Adding("add_hazard", newdata, fit, time_var, ci, overwrite)
    band = adding.band(ci_type, se_mult, nsim, alpha, seed)
    names = ("hazard", "se", "ci_lower", "ci_upper")
    return adding.columns(names, frame_predictions.hazards, reference, band, logarithm)


@explaining
def add_cumu_hazard(
    newdata: Any,
    fit: Fit,
    ci: bool = True,
    se_mult: float = 2,
    overwrite: bool = False,
    time_var: str | None = None,
    *,
    ci_type: str = "default",
    nsim: int = 100,
    alpha: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """Add the hazard summed up to each row's ``tend``, as ``cumu_hazard cumu_lower cumu_upper``.

    The sum runs over every interval from the first, whichever times the rows hold, with the row's
    own covariates. Rows of one id whose covariates change over time are summed along that path
    instead. The ``"default"`` limits are the sums of the hazard's limits. The arguments are those
    of `add_hazard`.
    """
    adding = _Adding("add_cumu_hazard", newdata, fit, time_var, ci, overwrite)
    band = adding.band(ci_type, se_mult, nsim, alpha, seed)
    names = ("cumu_hazard", "cumu_lower", "cumu_upper")
    return adding.columns(names, frame_predictions.accumulated, band, survival=False)


@explaining
def add_surv_prob(
    newdata: Any,
    fit: Fit,
    ci: bool = True,
    se_mult: float = 2,
    overwrite: bool = False,
    time_var: str | None = None,
    *,
    ci_type: str = "default",
    nsim: int = 100,
    alpha: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """Add the probability of surviving each row's ``tend``, as ``surv_prob surv_lower surv_upper``.

    It is ``exp(-H)`` for the H of `add_cumu_hazard`. The ``"delta"`` limits are not clipped to [0, 1].
    """
    adding = _Adding("add_surv_prob", newdata, fit, time_var, ci, overwrite)
    band = adding.band(ci_type, se_mult, nsim, alpha, seed)
    names = ("surv_prob", "surv_lower", "surv_upper")
    return adding.columns(names, frame_predictions.accumulated, band, survival=True)


@explaining
def add_term(
    newdata: Any,
    fit: Fit,
    term: str,
    reference: Mapping[str, Any] | None = None,
    ci: bool = True,
    se_mult: float = 2,
    *,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Add the share of the log-hazard of the coefficients whose names contain ``term``.

    The columns are ``fit ci_lower ci_upper``. Only the variables of those coefficients are read, and
    a matrix variable may be a plain column. With ``reference``, the share at those values is
    subtracted. The other arguments are those of `add_hazard`.
    """
    adding = _Adding("add_term", newdata, fit, None, ci, overwrite)
    band = adding.band("default", se_mult)
    return adding.columns(("fit", "ci_lower", "ci_upper"), frame_predictions.term_sums, term, reference, band)


@explaining
def add_cif(
    newdata: Any,
    fit: Fit,
    ci: bool = True,
    overwrite: bool = False,
    alpha: float = 0.05,
    nsim: int = 500,
    cause_var: str = "cause",
    time_var: str | None = None,
    *,
    seed: int = 0,
) -> pd.DataFrame:
    """Add the probability of each row's cause by its ``tend``, as ``cif cif_lower cif_upper``.

    ``fit`` is a `pamm` of rows stacked by cause, which the column ``cause_var`` names. The step
    hazards of all its causes are integrated exactly, along the paths of `add_cumu_hazard`. The limits
    are simulated, and the other arguments are those of `add_hazard`.
    """
    adding = _Adding("add_cif", newdata, fit, time_var, ci, overwrite)
    band = adding.band("sim", nsim=nsim, alpha=alpha, seed=seed)
    return adding.columns(("cif", "cif_lower", "cif_upper"), frame_predictions.incidences, cause_var, band)


class _Adding:
    """The checks and the assembly that the functions share."""

    def __init__(
        self, function: str, newdata: Any, fit: Fit, time_var: str | None, ci: bool, overwrite: bool
    ) -> None:
        fitted = fitted_of(fit, function)
        pieces, (table, *records) = pieces_of(fitted, function), as_tables(newdata)
        self._frame = frame = table.frame
        if time_var is not None:
            if time_var not in table:
                hint = suggestion(str(time_var), table.names)
                raise DataError(f"time_var names {time_var}, which is not a column of newdata. {hint}")
            frame = frame.assign(tend=frame[time_var])
        self._question, self._ci, self._overwrite = Question(fitted, pieces, frame, records), ci, overwrite

    def band(
        self, kind: str, se_mult: float = 2, nsim: int = 100, alpha: float = 0.05, seed: int = 0
    ) -> Band:
        if not (isinstance(se_mult, Real) and 0 <= se_mult < np.inf):
            raise ArgumentError(f"se_mult={se_mult!r} must be a number of standard errors, such as 1.96.")
        if not (isinstance(nsim, Integral) and 1 < nsim <= MAX_DRAWS):
            raise ArgumentError(f"nsim={nsim!r} must be a whole number from 2 to {MAX_DRAWS:,}.")
        if not (isinstance(alpha, Real) and 0 < alpha < 1):
            raise ArgumentError(f"alpha={alpha!r} must lie between 0 and 1, such as 0.05.")
        if not (isinstance(seed, Integral) and seed >= 0):
            raise ArgumentError(f"seed={seed!r} must be a whole number, 0 or more.")
        if choose("ci_type", kind, CI_TYPES) == "sim" and se_mult != 2:
            raise ArgumentError('ci_type="sim" does not use se_mult=. Set its level with alpha=.')
        if kind != "sim" and (nsim, alpha, seed) != (100, 0.05, 0):
            raise ArgumentError('nsim=, alpha= and seed= go with ci_type="sim". Other limits take se_mult=.')
        return Band(kind if self._ci else None, se_mult, Simulation(self._question.fitted, nsim, alpha, seed))

    def columns(
        self, names: Sequence[str], compute: Callable[..., Floats], *arguments: Any, **keywords: Any
    ) -> pd.DataFrame:
        added = names if self._ci else names[:1]
        present = [name for name in names if name in self._frame]
        if not self._overwrite and (clashes := [name for name in added if name in present]):
            raise ArgumentError(
                f"newdata has the column {clashes[0]} already. Pass overwrite=True to replace it."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            values = compute(self._question, *arguments, **keywords)
        # Old limits must not stay beside a new estimate.
        frame = self._frame.drop(columns=present) if self._overwrite else self._frame
        return frame.assign(**dict(zip(added, values, strict=False)))
