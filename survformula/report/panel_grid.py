"""Axes for a plot of several panels."""

from typing import Any

import numpy as np

from survformula.errors import ArgumentError
from survformula.report import style

MAX_PANELS = 60
_PANEL_SIZE = (4.2, 3.2)  # inches
_PER_ROW = 3


def panel_axes(count: int, ax: Any) -> list[Any]:
    """`count` styled axes: the first of those given, or those of a new figure."""
    if not 0 < count <= MAX_PANELS:
        raise ArgumentError(
            f"The plot would have {count} panels; the limit is 1 to {MAX_PANELS}. Name terms."
        )
    if ax is not None:
        given = list(np.ravel(ax))
        if len(given) < count or not all(hasattr(one, "spines") for one in given):
            raise ArgumentError(
                f"ax= must hold {count} matplotlib axes, one for each panel. Or name fewer terms."
            )
        return [style.axes(one) for one in given[:count]]
    if count == 1:
        return [style.axes()]
    from matplotlib import pyplot

    columns = 2 if count == 4 else min(count, _PER_ROW)
    rows = -(-count // columns)
    figure = pyplot.figure(figsize=(columns * _PANEL_SIZE[0], rows * _PANEL_SIZE[1]), layout="constrained")
    return [style.axes(figure.add_subplot(rows, columns, place + 1)) for place in range(count)]


def one_or_all(axes: list[Any]) -> Any:
    """What a plot returns: its only axes, or an array of them."""
    return axes[0] if len(axes) == 1 else np.array(axes, dtype=object)
