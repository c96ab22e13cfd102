"""What all plots share. Nothing here changes matplotlib's global settings."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from survformula.errors import ArgumentError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
LINE_STYLES = ("-", "--", ":", "-.")
REFERENCE_COLOUR = "#777777"
BAND_ALPHA = 0.18
_PLACES: Any = (
    ("lower left", "lower center", "lower right"),
    ("center left", "center", "center right"),
    ("upper left", "upper center", "upper right"),
)


def axes(ax: "Axes | None" = None, size: tuple[float, float] = (6.4, 4.2)) -> "Axes":
    """The given axes, or those of a new figure of ``size`` inches, without top and right spines."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: "Axes", **look: Any) -> None:
    """A legend where it hides least. matplotlib would search the data again at each pass of the layout."""
    made = ax.legend(loc="best", frameon=False, **look)
    ax.get_xlim(), ax.get_ylim()  # reading the limits brings any automatic ones up to date
    box = made.get_window_extent().transformed(ax.transAxes.inverted())
    across, up = np.sign(np.round(box.get_points().sum(axis=0) - 1, 3)).astype(int) + 1
    made.set_loc(_PLACES[up][across])


def colour(index: int) -> str:
    """The colour of the series with this number."""
    return PALETTE[index % len(PALETTE)]


def line_style(index: int) -> str:
    """A dash pattern that tells series apart once the colours repeat."""
    return LINE_STYLES[index // len(PALETTE) % len(LINE_STYLES)]


class Pens(NamedTuple):
    """The colours and dashes that a user chose, recycled over the series; either may be empty."""

    colours: list[str]
    dashes: list[str]

    @classmethod
    def of(cls, col: Any, lty: Any) -> "Pens":
        """From R's arguments: matplotlib's names, or numbers that count ours from 1."""
        from matplotlib.colors import is_color_like

        colours, dashes = _numbered(col, PALETTE), _numbered(lty, LINE_STYLES)
        if not all(isinstance(one, str) and is_color_like(one) for one in colours):
            raise ArgumentError(f'col={col!r} must be colours such as "red", or numbers from 1.')
        if not all(one in (*LINE_STYLES, "solid", "dashed", "dotted", "dashdot") for one in dashes):
            raise ArgumentError(f'lty={lty!r} must be dashes such as "dashed", or numbers from 1.')
        return cls(colours, dashes)

    def pick(self, index: int, colour: str, dashes: str) -> tuple[str, str]:
        """The look of a series: the user's choice, or else the one given."""
        return (
            self.colours[index % len(self.colours)] if self.colours else colour,
            self.dashes[index % len(self.dashes)] if self.dashes else dashes,
        )


def _numbered(given: Any, ours: tuple[str, ...]) -> list[Any]:
    listed: Any = [] if given is None else np.asarray(given, dtype=object).ravel()
    return [ours[(one - 1) % len(ours)] if isinstance(one, int) and one > 0 else one for one in listed]


def plain(text: object) -> str:
    """A label that matplotlib shows as written: ``$`` starts no mathematics, ``_`` hides no legend entry."""
    label = str(text).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{label}" if label.startswith("_") else label
