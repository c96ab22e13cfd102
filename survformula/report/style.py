"""What all plots share. Nothing here changes matplotlib's global settings."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
LINE_STYLES = ("-", "--", ":", "-.")
REFERENCE_COLOUR = "#777777"
BAND_ALPHA = 0.18


def axes(ax: "Axes | None" = None, size: tuple[float, float] = (6.4, 4.2)) -> "Axes":
    """The given axes, or those of a new figure of ``size`` inches, without top and right spines."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def colour(index: int) -> str:
    """The colour of the series with this number."""
    return PALETTE[index % len(PALETTE)]


def line_style(index: int) -> str:
    """A dash pattern that tells series apart once the colours repeat."""
    return LINE_STYLES[index // len(PALETTE) % len(LINE_STYLES)]


def plain(text: object) -> str:
    """A label that matplotlib shows as written: ``$`` starts no mathematics, ``_`` hides no legend entry."""
    label = str(text).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{label}" if label.startswith("_") else label
