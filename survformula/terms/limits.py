"""How wide and how large a design may be."""

from collections.abc import Sequence

import numpy as np

from survformula.arrays import Floats
from survformula.errors import DataError
from survformula.formula.nodes import Node
from survformula.terms.base import Columns

MAX_COLUMNS = 5000
MAX_CELLS = 10**9
# Past this many unpenalised columns, a fit must have so many events for each.
MOST_UNCHECKED_COLUMNS = 1000
EVENTS_PER_COLUMN = 5
_FEWER_COLUMNS = (
    "If it is an identifier, use strata(), cluster() or frailty() for it; else merge levels or lower df."
)


def limit_columns(node: Node, rows: int, columns: int, wide: bool = False) -> None:
    """Refuse a design too wide or too large, before it is built."""
    if columns > MAX_COLUMNS and not wide:
        limit = f"; the limit is {MAX_COLUMNS:,} columns"
    elif rows * columns > MAX_CELLS:
        limit = f" of {rows:,} rows; the limit is {MAX_CELLS:,} cells"
    else:
        return
    raise node.error(
        f"{node.label} brings the design to {columns:,} columns{limit}.", _FEWER_COLUMNS, DataError
    )


def require_enough_events(nodes: Sequence[Node], built: Sequence[Columns], status: Floats) -> None:
    """Refuse a wide design that would take minutes to show that its coefficients are infinite."""
    sizes = [0 if columns.penalties else columns.block.size for columns in built]
    if sum(sizes) <= MOST_UNCHECKED_COLUMNS:
        return
    if (events := np.count_nonzero(status)) < EVENTS_PER_COLUMN * sum(sizes):
        node = nodes[sizes.index(max(sizes))]
        raise node.error(
            f"{node.label} brings the design to {sum(sizes):,} columns for {events:,} events; past "
            f"{MOST_UNCHECKED_COLUMNS:,} columns, the limit is one for every {EVENTS_PER_COLUMN} events.",
            f"{_FEWER_COLUMNS} To shrink the coefficients, use ridge() or coxnet().",
            DataError,
        )
