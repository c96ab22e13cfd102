"""Survival data drawn from a stated hazard.

Each subject draws a standard exponential level, and has the event when the hazard, integrated from
entry, reaches it.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.bases.checks import finite_numbers, whole_number
from survformula.engine.inversion import hitting_times
from survformula.errors import ArgumentError, DataError
from survformula.formula.stated_hazard import (
    CumulativeEffect,
    ExposureDoses,
    StatedHazard,
    numeric_column,
    stated_hazard,
)
from survformula.formula.table import Table

MAX_SUBJECTS = 100_000_000


def simulate(
    log_hazard: Any,
    data: Any,
    *,
    max_time: float,
    censoring: float = 0.0,
    entry: Any = None,
    cumulative: CumulativeEffect | Sequence[CumulativeEffect] = (),
    id: str | None = None,
    breaks: Any = (),
    seed: Any = None,
) -> pd.DataFrame:
    """Draw an event time for each row from a log-hazard of time and covariates.

    Parameters
    ----------
    log_hazard : str or callable
        An R expression in ``t``, the columns and the caller's variables, or a function
        ``log_hazard(t, data)``. There ``data.age`` or ``data["age"]`` is a whole column, of shape
        (n,), and ``t`` has shape (k, 1) or (k, n), so write it as if ``t`` were one number.
    data : frame or int
        A row for each subject, or the number of subjects if there are no covariates.
    max_time : float
        The end of follow-up. It may be infinite if the log-hazard does not use ``t``.
    censoring : float
        The expected share of subjects who drop out, at an exponential time, before their event and
        before ``max_time``. Those censored at ``max_time`` come on top.
    entry : str, float or array, optional
        When follow-up starts, or the column that says so. Everyone is event-free at entry.
    cumulative : result of `cumulative_effect`, or a list of them
        Effects of exposure histories, added to the log-hazard.
    id : str, optional
        The column that joins the subjects to those histories.
    breaks : sequence of float
        Times at which the hazard jumps. Jumps are found without it, but more slowly, and a spike
        briefer than 2.5% of ``max_time`` may be missed.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same result.

    Returns
    -------
    pandas.DataFrame
        A copy of the data with ``time``, ``status`` (1 for an event) and, if given, ``entry``.
    """
    if isinstance(data, Real):
        data = pd.DataFrame(index=range(whole_number("data", data, 1, MAX_SUBJECTS)))
    table, rng = Table(data), random_generator(seed)
    _check_arguments(table, max_time, censoring, entry)
    start = _entry_times(table, entry, max_time)
    hazard, histories = stated_hazard(log_hazard, table), _histories(cumulative, table, id)
    levels = rng.standard_exponential(table.n)
    with np.errstate(all="ignore"):
        events = _event_times(hazard, histories, levels, start, max_time, finite_numbers("breaks", breaks))
    times = np.minimum(events, max_time)
    if np.isinf(times).any():
        raise ArgumentError("Some subjects have no hazard and never have the event. Give a finite max_time=.")
    if censoring:
        rate = _dropout_rate(times - start, censoring)
        times = np.minimum(times, start + rng.standard_exponential(table.n) / rate)
    columns = {
        "time": np.maximum(times, np.nextafter(start, np.inf)),
        "status": (events <= times).astype(int),
    }
    return table.frame.assign(**(columns if entry is None else {"entry": start, **columns}))


def cumulative_effect(
    exposures: Any,
    *,
    weight: Any = None,
    surface: Any = None,
    z: str = "z",
    tz_var: str = "tz",
    ll_fun: Any = None,
) -> CumulativeEffect:
    """State the effect of an exposure history, for `simulate`'s ``cumulative=``.

    At time t it is the sum over the exposure times in the window of ``weight(t - tz) * z``, or of
    ``surface(t - tz, z)``, times the gap back to the previous exposure time: what the
    ``cumulative()`` term fits. The first time takes the mean gap, and no record means z = 0.

    Parameters
    ----------
    exposures : frame
        A row for each subject and exposure time.
    weight, surface : callable
        Give one: a function of latency, or of latency and z. Both get broadcasting arrays.
    z, tz_var : str
        The columns of the exposure and of its time.
    ll_fun : callable, optional
        ``ll_fun(t, tz)`` tells whether an exposure counts at time t; by default ``t >= tz``.
    """
    if (weight is None) == (surface is None):
        raise ArgumentError("Give one of weight=, a function of latency, and surface=, of latency and z.")
    for name, function in (("weight", weight), ("surface", surface), ("ll_fun", ll_fun)):
        if function is not None and not callable(function):
            raise ArgumentError(f"{name}= is a {type(function).__name__}. Give a function of numpy arrays.")
    return CumulativeEffect(Table(exposures), z, tz_var, weight, surface, ll_fun)


def random_generator(seed: Any) -> np.random.Generator:
    """A generator of its own, so that covariates drawn with the same seed are independent of it."""
    try:
        return np.random.default_rng(np.random.default_rng(seed).integers(2**63, size=4))
    except (TypeError, ValueError):
        raise ArgumentError(
            f"seed={seed!r} cannot be used. Give an integer from 0, or a Generator."
        ) from None


def _event_times(
    hazard: StatedHazard,
    histories: list[ExposureDoses],
    levels: Floats,
    start: Floats,
    end: float,
    breaks: Floats,
) -> Floats:
    probe = np.tile(start + min(end - start.max(), 1.0) / 2, (2, 1))
    if not histories and (values := hazard(probe)).ndim < 2:
        return start + levels * np.exp(-_checked(np.broadcast_to(values, (1, len(levels))), None)[0])
    if np.isinf(end):
        raise ArgumentError(
            "A hazard that varies in time needs a finite max_time=. Give the end of follow-up."
        )

    def total(t: Floats, rows: Ints) -> Floats:
        values = np.broadcast_to(hazard(t), (len(t), len(levels))).take(rows, axis=1)
        for history in histories:
            values += history(t, rows)
        return _checked(values, t, rows)

    return hitting_times(
        total, levels, start, end, np.concatenate([breaks, *(h.window.grid for h in histories)])
    )


def _checked(values: Floats, t: Floats | None, rows: Ints | None = None) -> Floats:
    """Log-hazards, a row a time and a column a subject, if none is missing or infinitely large."""
    if values.max() < np.inf:
        return values
    node, column = np.argwhere(~(values < np.inf))[0]
    row = column if rows is None else rows[column]
    when = "" if t is None else f" at t = {t[node, min(row, t.shape[1] - 1)]:g}"
    raise DataError(
        f"The log-hazard is {'missing' if np.isnan(values[node, column]) else 'infinite'} for the row at "
        f"position {row}{when}. Check that row's covariates, and that no log is taken of a negative number."
    )


def _dropout_rate(durations: Floats, share: float) -> float:
    """The rate at which that share of exponential times is expected to cut follow-up short."""
    from scipy.optimize import brentq

    def excess(log_rate: float) -> float:
        return -np.expm1(-np.exp(np.minimum(log_rate + log_durations, 10))).mean() - share

    log_durations = np.log(np.maximum(durations, np.finfo(float).tiny))
    # The rates that would give the share if everyone had the longest, or the shortest, follow-up.
    level = np.log(-np.log1p(-share))
    return np.exp(brentq(excess, level - log_durations.max() - 1, level - log_durations.min() + 1, xtol=1e-8))


def _check_arguments(table: Table, max_time: Any, censoring: Any, entry: Any) -> None:
    if not isinstance(max_time, Real) or not float(max_time) > 0:
        raise ArgumentError(f"max_time={max_time!r} cannot end follow-up. Give a positive number.")
    if not isinstance(censoring, Real) or not 0 <= float(censoring) < 1:
        raise ArgumentError(f"censoring={censoring!r} is not a share. Give a number from 0 to below 1.")
    if not table.n:
        raise DataError("The data has no rows. Give a row for each subject.")
    keeps_entry = entry is None or (isinstance(entry, str) and entry == "entry")
    for name in ("time", "status") if keeps_entry else ("time", "status", "entry"):
        if name in table:
            raise DataError(f"The data has a column named {name}, which the result needs. Rename or drop it.")


def _entry_times(table: Table, entry: Any, max_time: float) -> Floats:
    if entry is None:
        return np.zeros(table.n)
    times = finite_numbers("entry", numeric_column(table, entry) if isinstance(entry, str) else entry)
    if len(times) not in (1, table.n):
        raise ArgumentError(f"entry= has {len(times)} values for {table.n} rows. Give one, or one a row.")
    if times.min() < 0 or times.max() >= max_time:
        raise ArgumentError(
            f"entry= runs from {times.min():g} to {times.max():g}. Give times from 0 to below max_time."
        )
    return np.broadcast_to(times, table.n).copy()


def _histories(cumulative: Any, table: Table, id: str | None) -> list[ExposureDoses]:
    effects = list(cumulative) if isinstance(cumulative, list | tuple) else [cumulative]
    if not all(isinstance(effect, CumulativeEffect) for effect in effects):
        raise ArgumentError("cumulative= takes what cumulative_effect() returns, or a list of those.")
    if id is None:
        if effects:
            raise ArgumentError(
                "cumulative= needs id=, the column that joins subjects and exposures. Give it."
            )
        return []
    if not effects:
        raise ArgumentError("id= joins the subjects to the exposures of cumulative=. Give both, or neither.")
    return [effect.history(table, id) for effect in effects]
