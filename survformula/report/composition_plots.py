"""Ternary heat maps and substitution curves."""

from collections.abc import Sequence
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from survformula.analysis.composition import LogContrast, closed, moved
from survformula.arrays import Floats, Ints
from survformula.errors import ArgumentError
from survformula.report import style
from survformula.report.panel_grid import one_or_all

MAX_PANELS = 20
_DEFAULT_CURVES = 6  # parts, where a composition has more and none are chosen
_MOST_POINTS = 1500
_STEPS = 60  # along each side of a triangle, and along each curve
_COLOURS = 14


def _strongest(contrast: LogContrast, count: int) -> list[int]:
    """The parts whose centred log-ratios move the linear predictor most, in the order written."""
    logs = contrast.logs
    spread = (logs - logs.mean(axis=1, keepdims=True)).std(axis=0)
    sizes = np.abs(contrast.coef) * spread
    return sorted(np.argsort(-sizes, kind="stable")[:count].tolist())


def _panels(ax: Any, count: int, size: tuple[float, float], **subplot: Any) -> list[Any]:
    if count > MAX_PANELS:
        raise ArgumentError(f"That is {count} panels, and the limit is {MAX_PANELS}. Give fewer parts=.")
    if ax is not None:
        panels = np.ravel(ax).tolist()
        if len(panels) != count:
            raise ArgumentError(f"The plot has {count} panels, but ax= has {len(panels)}. Give one a panel.")
        return panels
    from matplotlib import pyplot

    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure = pyplot.figure(figsize=(size[0] * columns + 1, size[1] * rows))
    figure.set_layout_engine("constrained", h_pad=0.12)
    return [figure.add_subplot(rows, columns, number + 1, **subplot) for number in range(count)]


def _mesh() -> tuple[Floats, Ints]:
    """Shares of three parts, closer together near the sides where logs change fastest, and their cells."""
    from matplotlib.tri import Triangulation

    i, j = np.triu_indices(_STEPS + 1)
    cells = Triangulation(j - i / 2, i * np.sqrt(3) / 2).triangles
    shares = closed(np.column_stack([i, j - i, _STEPS - j]) ** 2.0)
    return closed(shares + 1e-6), cells


def _ratio_ticks(low: float, high: float) -> Floats:
    """Round ratios between two others, about evenly spaced on the log scale."""
    from matplotlib.ticker import LogLocator, MaxNLocator

    if high / low < 4:
        ticks = MaxNLocator(8, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    else:
        steps = (1, 1.5, 2, 3, 5, 7) if high / low < 12 else (1, 2, 5) if high / low < 1000 else (1,)
        ticks = LogLocator(subs=steps, numticks=9).tick_values(low, high)
    return np.array([tick for tick in ticks if low <= tick <= high])


def _reach(contrast: LogContrast, ref: Floats) -> float:
    """The log-ratio at which the colours end: 99% of the rows fitted are within it."""
    return max(float(np.quantile(np.abs((contrast.logs - np.log(ref)) @ contrast.coef), 0.99)), 1e-3)


def plot_ternary(
    contrast: LogContrast,
    parts: Sequence[int] | None,
    ref: Floats,
    total: float | None,
    points: bool,
    ax: Any,
) -> Any:
    import mpltern  # noqa: F401 - registers the projection

    D = len(contrast.parts)
    if parts is None:
        parts = range(D) if D <= 4 else _strongest(contrast, 3)
    if len(parts) < 3:
        raise ArgumentError("A ternary plot needs three parts. For two, use plot_substitution().")
    count = comb(len(parts), 3)
    panels = _panels(ax, count, (4.8, 4.2), projection="ternary")
    if any(panel.name != "ternary" for panel in panels):
        raise ArgumentError('ax= must be ternary axes. Import mpltern, and use projection="ternary".')
    reach = _reach(contrast, ref)
    for panel, shown in zip(panels, list(combinations(parts, 3))[::-1], strict=True):
        colours = _draw_triangle(panel, contrast, list(shown), ref, reach, points)
        _label_triangle(panel, contrast.parts, list(shown), ref, total)
    bar = panels[0].figure.colorbar(colours, ax=panels, shrink=0.6, pad=0.06, aspect=25)
    ticks = _ratio_ticks(np.exp(-reach), np.exp(reach))
    bar.set_ticks(np.log(ticks), labels=[f"{tick:g}" for tick in ticks])
    bar.set_label(f"{contrast.ratio_name.capitalize()} against the marked point")
    return one_or_all(panels)


def _draw_triangle(
    panel: Any, contrast: LogContrast, shown: list[int], ref: Floats, reach: float, points: bool
) -> Any:
    shares, cells = _mesh()
    change = np.log(shares / closed(ref[shown])) @ contrast.coef[shown]
    # Red is the worse outcome: a higher hazard, or a shorter time.
    palette = "RdBu_r" if contrast.fitted.model.risk_sign > 0 else "RdBu"
    levels = np.linspace(-reach, reach, _COLOURS + 1)
    colours = panel.tricontourf(*shares.T, cells, change, levels=levels, cmap=palette, extend="both")
    if points:
        logs = contrast.logs[:: -(-len(contrast.logs) // _MOST_POINTS), shown]
        panel.scatter(*closed(np.exp(logs)).T, s=3, color="black", alpha=0.25, linewidths=0)
    panel.scatter(*ref[shown, None], s=45, color="white", edgecolors="black", zorder=5, clip_on=False)
    return colours


def _label_triangle(
    panel: Any, names: Sequence[str], shown: list[int], ref: Floats, total: float | None
) -> None:
    from matplotlib.ticker import MaxNLocator

    amounts = ref * (total or 100)
    whole = amounts[shown].sum()
    ticks = [
        tick for tick in MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(0, whole) if 0 < tick < whole
    ]
    for axis, part in zip((panel.taxis, panel.laxis, panel.raxis), shown, strict=True):
        axis.set_ticks(np.array(ticks) / whole * panel.ternary_sum, [f"{tick:g}" for tick in ticks])
        axis.set_label_text(style.plain(names[part]) + " (%)" * (total is None))
        axis.set_label_position("tick1")
    held = [part for part in range(len(names)) if part not in shown]
    if held:
        who = style.plain(names[held[0]]) if len(held) == 1 else f"The other {len(held)} parts"
        panel.set_title(f"{who} held at {_amount(amounts[held].sum())}" + "%" * (total is None), pad=14)


def _amount(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def plot_substitution(
    contrast: LogContrast,
    parts: Sequence[int] | None,
    ref: Floats,
    total: float | None,
    level: float,
    ax: Any,
) -> Any:
    from matplotlib.lines import Line2D

    parts = _strongest(contrast, _DEFAULT_CURVES) if parts is None else parts
    if len(parts) < 2:
        raise ArgumentError("A substitution needs two parts. Give parts= two or more.")
    panels = _panels(ax, len(parts), (4.0, 3.1))
    # A curve ends where either of its parts leaves the middle 95% of its amounts.
    low, high = np.quantile(closed(np.exp(contrast.logs)), [0.025, 0.975], axis=0)
    less, more = np.maximum(ref - low, 0), np.maximum(high - ref, 0)
    looks: dict[int, dict[str, Any]] = {
        part: {"color": style.colour(j), "linestyle": style.line_style(j)} for j, part in enumerate(parts)
    }
    for panel, part in zip(panels, parts, strict=True):
        style.axes(panel).axhline(1, color=style.REFERENCE_COLOUR, linewidth=0.8)
        for other in (other for other in parts if other != part):
            ends = -min(less[part], more[other]), min(more[part], less[other])
            shares = np.union1d(np.linspace(*ends, _STEPS), [0])
            change = contrast.along(np.log(moved(ref, [other], [part], shares) / ref), level)
            ratio, lower, upper = np.exp([change["estimate"], change["lower"], change["upper"]])
            amounts = (ref[part] + shares) * (total or 100)
            panel.plot(amounts, ratio, label=style.plain(contrast.parts[other]), **looks[other])
            panel.fill_between(amounts, lower, upper, color=looks[other]["color"], alpha=0.12, linewidth=0)
        panel.set_xlabel(style.plain(contrast.parts[part]) + " (%)" * (total is None))
        _label_ratios(panel, contrast.ratio_name)
    title = "In exchange for"
    if ax is None:
        keys = [Line2D([], [], label=style.plain(contrast.parts[part]), **looks[part]) for part in parts]
        panels[0].figure.legend(handles=keys, title=title, loc="outside right center", frameon=False)
    else:
        for panel in panels:
            panel.legend(title=title, frameon=False, fontsize="small")
    return one_or_all(panels)


def _label_ratios(panel: Any, name: str) -> None:
    panel.set(yscale="log", ylabel=name.capitalize())
    ticks = _ratio_ticks(*panel.get_ylim())
    panel.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    panel.minorticks_off()
