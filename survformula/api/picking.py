"""Picking curves, or the rows of a table, by label or by position."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from survformula.errors import ArgumentError, suggestion
from survformula.formula.labels import listing


def positions(wanted: Any, labels: Sequence[str], what: str) -> list[int]:
    """The distinct places of a slice, of positions from 0, or of labels whatever their spaces."""
    everything = range(len(labels))
    if isinstance(wanted, slice):
        if not all(isinstance(end, int | np.integer | None) for end in (wanted.start, wanted.stop)):
            raise ArgumentError(f"{what} takes a slice of positions only. List the labels instead.")
        return list(everything[wanted])
    known: dict[str, list[int]] = {}
    for place, label in enumerate(labels):
        known.setdefault(label.replace(" ", ""), []).append(place)
    found: list[int] = []
    for one in np.asarray(wanted, dtype=object).ravel():
        if isinstance(one, int | np.integer) and not isinstance(one, bool):
            if not -len(labels) <= one < len(labels):
                raise ArgumentError(f"{what} has no position {one}: they run from 0 to {len(labels) - 1}.")
            found.append(everything[one])
        elif (name := str(one).replace(" ", "")) in known:
            found += known[name]
        else:
            message = f"{what} names {one}, which is not among {listing(list(labels), 20)}. "
            raise ArgumentError((message + suggestion(str(one), labels)).strip())
    return list(dict.fromkeys(found))


def subscript(key: Any, labels: Sequence[str], what: str) -> list[int]:
    """The places that ``result[key]`` keeps, of which there must be some."""
    if isinstance(key, tuple):
        raise ArgumentError(
            f"{what} takes one subscript. Put several in a list; pick states with plot(states=) or from "
            "summary()."
        )
    if not (found := positions(key, labels, what)):
        raise ArgumentError(f"{what} picks nothing. Give a label, or a position from 0 to {len(labels) - 1}.")
    return found
