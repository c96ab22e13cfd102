"""The three ways to draw estimates with their limits: points, curves and a surface."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from survformula.arrays import Floats
from survformula.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LABELLED_POINTS = 30
MOST_LABELLED_CURVES = 12
_MOST_BANDS = 5
_MOST_TICKS = 400  # of a rug
_BEYOND_BULK = 1.5  # times the range of the band over the middle 90% of the data
_MOST_DOTS = 30  # along each axis of a surface
_MOST_OBSERVED = 2000
_TOO_FAR = 0.12  # from any observation, as a share of the axes' ranges, for a surface to be shown


def _label(text: str, width: int = 44) -> str:
    return style.plain(textwrap.fill(text, width, max_lines=3, placeholder=" ..."))


def _zero_line(ax: "Axes", vertical: bool = False) -> None:
    (ax.axvline if vertical else ax.axhline)(0, color=style.REFERENCE_COLOUR, linewidth=0.7, zorder=0.5)


@dataclass(frozen=True, eq=False)
class Points:
    """`values` has rows of estimates, lower and upper limits. Many points are drawn in order of size."""

    title: str
    labels: Sequence[str]
    values: Floats
    axis: str
    scale: str

    def draw(self, ax: "Axes") -> None:
        many = len(self.labels) > MOST_LABELLED_POINTS
        estimate, lower, upper = self.values[:, self.values[0].argsort()[::-1]] if many else self.values
        places = np.arange(len(estimate))
        _zero_line(ax, vertical=True)
        ax.hlines(
            places, lower, upper, style.colour(0), alpha=0.35 if many else 1, linewidth=1 if many else 1.5
        )
        ax.plot(estimate, places, "o", color=style.colour(0), markersize=2 if many else 5)
        for place in places[np.isnan(estimate)]:
            ax.text(0, place, " not estimable", color=style.REFERENCE_COLOUR, va="center", fontsize="small")
        ax.set_ylim(len(places) - 0.4, -0.6)
        if many:
            ax.set(yticks=[], ylabel=_label(f"{self.axis}, in order of effect"))
        else:
            ax.set_yticks(places, [_label(label, 24) for label in self.labels], fontsize="small")
        ax.set_xlabel(self.scale)
        ax.set_title(_label(self.title), fontsize="medium")


class Curve(NamedTuple):
    """`values` has a row of estimates and, for a band, rows of lower and upper limits."""

    label: str
    x: Floats
    values: Floats
    constant: float | None = None


@dataclass(frozen=True, eq=False)
class Curves:
    """`step` is "pre" or "post" for curves that hold each value before or after its x."""

    title: str
    curves: Sequence[Curve]
    axis: str
    scale: str
    legend: str = ""
    rug: Floats | None = None
    step: Literal["pre", "post"] | None = None
    from_zero: bool = False

    def draw(self, ax: "Axes") -> None:
        for k, curve in enumerate(self.curves):
            self._draw_curve(ax, curve, k)
        if self.from_zero:
            ax.set_ylim(bottom=0)
        else:
            _zero_line(ax)
        self._keep_to_the_bulk(ax)
        if self.rug is not None:
            self._draw_rug(ax, np.sort(self.rug))
        if any(curve.constant is not None for curve in self.curves):
            colour = style.colour(0) if len(self.curves) == 1 else style.REFERENCE_COLOUR
            ax.plot([], [], "--", color=colour, linewidth=1, label="constant effect")
        if ax.get_legend_handles_labels()[0]:
            title = _label(self.legend, 24)
            ax.legend(title=title, frameon=False, fontsize="small", title_fontsize="small")
        ax.set(xlabel=_label(self.axis), ylabel=self.scale)
        ax.set_title(_label(self.title), fontsize="medium")

    def _draw_curve(self, ax: "Axes", curve: Curve, k: int) -> None:
        colour, labelled = style.colour(k), curve.label and len(self.curves) <= MOST_LABELLED_CURVES
        ax.plot(
            curve.x,
            curve.values[0],
            color=colour,
            linestyle=style.line_style(k),
            drawstyle=f"steps-{self.step}" if self.step else "default",
            label=_label(curve.label, 30) if labelled else None,
        )
        if len(curve.values) > 1 and len(self.curves) <= _MOST_BANDS:
            _, lower, upper = curve.values
            alpha = style.BAND_ALPHA * (1 if len(self.curves) < 3 else 0.6)
            ax.fill_between(curve.x, lower, upper, color=colour, alpha=alpha, linewidth=0, step=self.step)
        if curve.constant is not None:
            ax.axhline(curve.constant, color=colour, linestyle="--", linewidth=1)

    def _keep_to_the_bulk(self, ax: "Axes") -> None:
        """Limits that explode where the data run out would flatten the rest, so they may leave the panel."""
        if self.rug is None:
            return
        first, last = np.quantile(self.rug, [0.05, 0.95])
        bulk = np.hstack(
            [[0], *(one.values[:, (one.x >= first) & (one.x <= last)].ravel() for one in self.curves)]
        )
        low, high = np.nanmin(bulk), np.nanmax(bulk)
        if 0 < (room := _BEYOND_BULK * (high - low)) < np.inf:
            bottom, top = ax.get_ylim()
            if top - bottom > 3 * room:
                ax.set_ylim(max(bottom, low - room), min(top, high + room))

    def _draw_rug(self, ax: "Axes", values: Floats) -> None:
        x = self.curves[0].x
        values = values[(values >= x.min()) & (values <= x.max())]
        ticks = np.unique(np.append(values[:: len(values) // _MOST_TICKS + 1], values[-1:]))
        ax.vlines(ticks, 0, 0.025, "black", transform=ax.get_xaxis_transform(), linewidth=0.5, alpha=0.4)


@dataclass(frozen=True, eq=False)
class Surface:
    """`values` is (estimate, lower and upper; x; y). Dots mark where the limits exclude 0.

    With the `observed` pairs of x and y, the parts that lie far from all of them are left blank.
    """

    title: str
    axes: dict[str, Floats]
    values: Floats
    scale: str
    observed: Sequence[Floats] = field(default=())

    def _far(self) -> np.ndarray:
        if not self.observed:
            return np.zeros(self.values.shape[1:], dtype=bool)
        step = len(self.observed[0]) // _MOST_OBSERVED + 1
        across, up = (
            ((grid[:, None] - seen[::step]) / np.ptp(grid)) ** 2
            for grid, seen in zip(self.axes.values(), self.observed, strict=True)
        )
        return np.array([(row + up).min(axis=1) for row in across]) > _TOO_FAR**2

    def draw(self, ax: "Axes") -> None:
        (x_name, x), (y_name, y) = self.axes.items()
        estimate, lower, upper = np.where(self._far(), np.nan, self.values).transpose(0, 2, 1)
        largest = np.abs(np.nan_to_num(estimate)).max() or 1.0
        mesh = ax.pcolormesh(x, y, estimate, cmap="RdBu_r", vmin=-largest, vmax=largest, shading="nearest")
        if len(np.unique(estimate[~np.isnan(estimate)])) > 1:
            lines = ax.contour(x, y, np.ma.masked_invalid(estimate), 6, colors="#333333", linewidths=0.6)
            ax.clabel(lines, fontsize="x-small")
        up, across = (slice(None, None, -(-len(axis) // _MOST_DOTS)) for axis in (y, x))
        rows, columns = ((lower > 0) | (upper < 0))[up, across].nonzero()
        ax.plot(x[across][columns], y[up][rows], ".", color="black", markersize=1, alpha=0.5)
        ax.figure.colorbar(mesh, ax=ax, label=self.scale).outline.set_visible(False)
        ax.set(xlabel=_label(x_name), ylabel=_label(y_name))
        ax.set_title(_label(self.title), fontsize="medium")


Panel = Points | Curves | Surface
