"""Piecewise-exponential data, with the names and conventions of R's pammtools."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survformula.api.r_arguments import explaining
from survformula.arrays import Floats
from survformula.engine.intervals import checked_cuts
from survformula.errors import ArgumentError
from survformula.formula.columns import is_polars
from survformula.formula.exposure import LagWindow
from survformula.formula.request import Request
from survformula.formula.table import Table
from survformula.ped.build import build_ped
from survformula.ped.newdata import crossed_frame, interval_columns
from survformula.ped.record import WindowRecord, ped_cuts, ped_record
from survformula.report.laglead_plot import plot_windows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@explaining
def as_ped(
    formula: str,
    data: Any,
    cut: ArrayLike | None = None,
    id: str | None = None,
    max_time: float | None = None,
) -> pd.DataFrame:
    """Split follow-up into one row for each subject and interval at risk.

    Intervals are ``(tstart, tend]``: an event exactly on a cut belongs to the interval that ends there.
    Follow-up past the last cut is discarded, and an event there becomes a censoring.

    Parameters
    ----------
    formula : str
        ``Surv(time, status)`` or ``Surv(start, stop, status)``, then the columns to keep and any
        ``concurrent()`` and ``cumulative()`` terms. A factor status stacks the rows by cause.
    data : DataFrame or list of DataFrame
        The subjects, then any long tables of exposure records. List columns can stand in for those.
    cut : array_like, optional
        The bounds of the intervals; 0 is added. By default the event times or, for start-stop data,
        every start and stop time.
    id : str, default "id"
        The column that names the subjects and joins the tables. If absent, it numbers the rows from 1.
    max_time : float, optional
        The last cut, replacing those at or above it.

    Returns
    -------
    DataFrame
        The id, ``tstart``, ``tend`` (always a cut), ``interval``, ``offset`` (the log of the time at
        risk), ``ped_status``, then the covariates. ``np.stack(ped["LL"])`` gives a matrix column.
    """
    return build_ped(Request.of(formula, data, id=id), cut, max_time)


@explaining
def int_info(x: Any, min_time: float | None = None) -> pd.DataFrame:
    """List the intervals, as a frame with ``tstart``, ``tend``, ``intlen``, ``intmid`` and ``interval``.

    Parameters
    ----------
    x : DataFrame or array_like
        A frame from `as_ped`, or cut points, to which 0 is added.
    min_time : float, optional
        Leave out the intervals that start earlier. With cut points, it is added instead of 0.
    """
    if min_time is not None and not isinstance(min_time, int | float | np.number):
        raise ArgumentError(f"min_time={min_time!r} must be a number.")
    cuts = ped_cuts(Table(x).frame) if _is_frame(x) else _bounds(x, min_time or 0.0)
    table = pd.DataFrame(interval_columns(cuts))
    return table if min_time is None else table[table["tstart"] >= min_time].reset_index(drop=True)


def make_newdata(x: Any, /, **values: Any) -> pd.DataFrame:
    """Cross values of some columns, holding the others at their mean or most frequent level.

    Parameters
    ----------
    x : DataFrame
        Any data. On a frame from `as_ped`, means are over rows and not subjects; ``tstart``,
        ``interval``, ``offset`` and ``ped_status`` are left out; ``tend`` defaults to the first
        interval's; and a matrix column becomes one number, its mean entry (1 for ``LL``).
    **values : list or scalar
        The values of each column to cross, the first varying fastest.
    """
    return crossed_frame(Table(x), values)


@explaining
def gg_laglead(
    x: Any,
    tz: ArrayLike | None = None,
    ll_fun: Callable[..., Any] | None = None,
    ax: "Axes | Sequence[Axes] | None" = None,
) -> "Axes | list[Axes]":
    """Plot which exposure times can act on the hazard in each interval.

    Parameters
    ----------
    x : DataFrame or array_like
        A frame from `as_ped` with ``cumulative()`` terms, or cut points.
    tz : array_like, optional
        With cut points: the exposure times.
    ll_fun : callable, optional
        With cut points: the window, a function of the arrays ``t`` (each interval's start) and ``tz``.
        By default ``t >= tz``.
    ax : Axes or sequence of Axes, optional
        Where to draw, one for each term.

    Returns
    -------
    Axes, or a list of them if there are several terms.
    """
    if _is_frame(x):
        if tz is not None or ll_fun is not None:
            raise ArgumentError("tz= and ll_fun= go with cut points; a frame from as_ped() has its own.")
        record = ped_record(Table(x).frame)
        if record is None or not record.windows:
            raise ArgumentError(
                "The data has no lag-lead window. Give the result of as_ped() with a cumulative() term, "
                "or cut points with tz= and ll_fun=."
            )
        cuts, windows = record.cuts, record.windows
    else:
        cuts, grid = _bounds(x, 0.0), checked_cuts(() if tz is None else tz, "tz")
        windows = (WindowRecord("tz", "LL", grid, LagWindow(grid, ll_fun).weights(cuts[:-1])),)
    panels = plot_windows(cuts, windows, ax)
    return panels[0] if len(panels) == 1 else panels


def _is_frame(x: Any) -> bool:
    return isinstance(x, pd.DataFrame) or (is_polars(x) and hasattr(x, "columns"))


def _bounds(cut: ArrayLike, origin: float) -> Floats:
    cuts = checked_cuts(cut, "x")
    cuts = np.append(origin, cuts) if cuts[0] > origin else cuts
    if len(cuts) < 2:
        raise ArgumentError(f"The cut points make no interval. Give one after {origin:g}.")
    return cuts
