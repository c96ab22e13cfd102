"""The lag-lead window as a grid of tiles: which exposure times act on which interval."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from survformula.arrays import Floats
from survformula.errors import ArgumentError
from survformula.ped.record import WindowRecord
from survformula.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TICKS = 12
MOST_OUTLINED = 60
OUTSIDE_COLOUR = "#EEEEEE"


def plot_windows(
    cuts: Floats, windows: Sequence[WindowRecord], ax: "Axes | Sequence[Axes] | None"
) -> "list[Axes]":
    """Draw a panel for each window."""
    if ax is None:
        from matplotlib import pyplot

        size = (1.4 + 5 * len(windows), 4.6)
        ax = pyplot.subplots(1, len(windows), figsize=size, layout="constrained")[1]
    panels = list(np.ravel(np.asarray(ax, dtype=object)))
    if len(panels) != len(windows):
        raise ArgumentError(f"ax= holds {len(panels)} axes, but there are {len(windows)} lag-lead windows.")
    for window, panel in zip(windows, panels, strict=True):
        _draw(cuts, window, style.axes(panel))
    return panels


def _draw(cuts: Floats, window: WindowRecord, ax: "Axes") -> None:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    inside = window.weights != 0
    colours = [OUTSIDE_COLOUR, style.colour(0)]
    outline = "white" if max(inside.shape) <= MOST_OUTLINED else "none"
    ax.pcolormesh(inside, cmap=ListedColormap(colours), vmin=0, vmax=1, edgecolors=outline, linewidth=0.5)
    columns, rows = _thinned(inside.shape[1]), _thinned(inside.shape[0])
    ax.set_xticks(columns + 0.5, [f"{window.grid[j]:g}" for j in columns])
    ax.set_yticks(rows + 0.5, [f"({cuts[i]:g},{cuts[i + 1]:g}]" for i in rows])
    ax.set_ylim(len(inside), 0)
    ax.set(xlabel=style.plain(f"Exposure time ({window.tz_var})"), ylabel="Interval of follow-up")
    keys = [Patch(color=colours[1], label="In the window"), Patch(color=colours[0], label="Outside")]
    ax.legend(handles=keys, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)


def _thinned(count: int) -> Floats:
    return np.arange(0, count, -(-count // MOST_TICKS))
