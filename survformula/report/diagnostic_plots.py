"""Plots of residuals, which check a fit."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from survformula.analysis.proportionality import Proportionality
from survformula.arrays import Floats
from survformula.formula.values import Factor
from survformula.report import style
from survformula.report.numbers import format_number
from survformula.report.panel_grid import one_or_all, panel_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More points than this are drawn faintly, and as an image inside a vector file.
_MANY_POINTS = 3000
_TIME_TICKS = 6


def _scatter(ax: "Axes", x: Floats, y: Floats) -> None:
    many = len(x) > _MANY_POINTS
    look = {"markersize": 1.5, "alpha": 0.25} if many else {"markersize": 3.5, "alpha": 0.55}
    ax.plot(x, y, "o", color=style.REFERENCE_COLOUR, markeredgewidth=0, rasterized=many, **look)  # type: ignore[arg-type]


def _label_with_times(ax: "Axes", x: Floats, time: Floats) -> None:
    """Put round times on an axis of transformed time, if it keeps their order."""
    times, first = np.unique(time, return_index=True)
    x = x[first]
    if (np.diff(x) < 0).any():
        ax.set_xlabel("Transformed time")
        return
    ax.set_xlabel("Time")
    if not np.array_equal(x, times):
        even = np.interp(np.linspace(x[0], x[-1], 2 * _TIME_TICKS + 1)[1::2], x, times)
        ticks = np.unique([float(f"{one:.2g}") for one in even])
        ticks = ticks[(ticks >= times[0]) & (ticks <= times[-1])]
        ax.set_xticks(np.interp(ticks, times, x), [format_number(tick) for tick in ticks])


def plot_schoenfeld(
    test: Proportionality, units: Sequence[int], p: Floats, ax: Any, df: int, resid: bool, se: bool
) -> Any:
    """For each unit, its scaled residuals, a spline through them and the level of the fitted coefficient."""
    curves = [test.smooth(unit, df) for unit in units]
    axes, named = panel_axes(len(units), ax), list(test.units.items())
    for one, unit, own_p, (grid, curve, error) in zip(axes, units, p, curves, strict=True):
        if resid:
            _scatter(one, test.x, test.scaled[:, unit])
        if se:
            band = curve - 2 * error, curve + 2 * error
            one.fill_between(
                grid, *band, color=style.colour(0), alpha=style.BAND_ALPHA, linewidth=0, zorder=2
            )
        one.plot(grid, curve, color=style.colour(0), linewidth=1.8)
        one.axhline(test.estimates[unit], color=style.colour(1), linestyle="--", linewidth=1)
        _label_with_times(one, test.x, test.time)
        label, columns = named[unit]
        one.set_ylabel("Coefficient" if len(columns) == 1 else "Multiple of the fitted effect")
        one.set_title(f"{style.plain(label)}  ({_p_text(own_p)})", loc="left", fontsize="medium")
    return one_or_all(axes)


def _p_text(p: float) -> str:
    return "p < 0.001" if p < 1e-3 else f"p = {p:.2g}"


def _lowess(x: Floats, y: Floats) -> Floats:
    """R's defaults, but without the steps that discount outliers: these residuals are skewed by nature."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    return lowess(y, x, frac=2 / 3, it=0, delta=0.01 * np.ptp(x)).T


def _by_level(ax: "Axes", x: Factor, y: Floats) -> None:
    seen = x.codes >= 0
    codes, y, levels = x.codes[seen], y[seen], np.arange(len(x.levels))
    _scatter(ax, codes + np.random.default_rng(0).uniform(-0.2, 0.2, len(y)), y)
    ax.hlines(
        np.bincount(codes, y) / np.bincount(codes),
        levels - 0.3,
        levels + 0.3,
        style.colour(0),
        lw=2,
        zorder=3,
    )
    ax.set_xticks(levels, [style.plain(level) for level in x.levels])


def _along_numbers(ax: "Axes", x: Floats, y: Floats, smooth: bool) -> None:
    seen = np.isfinite(x) & np.isfinite(y)
    x, y = x[seen], y[seen]
    _scatter(ax, x, y)
    values, codes = np.unique(x, return_inverse=True)
    if smooth and len(values):
        counts = np.bincount(codes)
        # Lowess has no line to fit where one value fills its window.
        trend = (
            (values, np.bincount(codes, y) / counts)
            if 3 * counts.max() > len(x) and len(values) < 10
            else _lowess(x, y)
        )
        ax.plot(*trend, color=style.colour(0), linewidth=1.8)


def draw_residuals(
    residuals: Mapping[str, Floats], x: Floats | Factor, x_label: str, smooth: bool, ax: Any
) -> Any:
    """A panel for each set of residuals, named by its axis's label."""
    axes = panel_axes(len(residuals), ax)
    for one, (label, y) in zip(axes, residuals.items(), strict=True):
        one.axhline(0, color=style.REFERENCE_COLOUR, linewidth=0.8)
        if isinstance(x, Factor):
            _by_level(one, x, y)
        else:
            _along_numbers(one, x, y, smooth)
        one.set(xlabel=style.plain(x_label), ylabel=style.plain(label))
    return one_or_all(axes)
