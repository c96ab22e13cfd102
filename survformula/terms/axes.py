"""The points at which an effect is asked for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.bases.checks import finite_numbers
from survformula.errors import ArgumentError, suggestion

MAX_POINTS = 5_000_000


def axis_values(given: Any, argument: str, default: Floats | None = None, size: int | None = None) -> Floats:
    """A user's numbers along one axis, or the default."""
    if given is None and default is not None:
        return default
    values = finite_numbers(argument, given)
    if not len(values) or size not in (None, len(values)):
        raise ArgumentError(f"{argument}= has {len(values)} values. Give {'one' if size else 'one or more'}.")
    return values


def crossing(*sizes: int) -> list[Ints]:
    """For every combination of points, its place on each axis; the last axis varies fastest."""
    if np.prod(sizes, dtype=float) > MAX_POINTS:
        raise ArgumentError(f"The axes cross to over {MAX_POINTS:,} points. Give fewer in at= and time=.")
    return list(np.indices(sizes).reshape(len(sizes), -1))


def by_axis(given: Any, argument: str, names: list[str]) -> dict[str, Any]:
    """An argument by axis name; plain values belong to the first axis."""
    if given is None:
        return {}
    if isinstance(given, pd.Series) and given.index.isin(names).any():
        given = given.to_dict()
    if not isinstance(given, Mapping):
        return {names[0]: given}
    for name in given:
        if name not in names:
            advice = suggestion(str(name), names) or f"Its axes are {', '.join(names)}."
            raise ArgumentError(f"{argument}= names {name}, which the term does not run along. {advice}")
    return dict(given)
