"""Checks of sizes and values that the bases share."""

from numbers import Real
from typing import Any

import numpy as np

from survformula.arrays import Floats
from survformula.errors import ArgumentError, DataError

MAX_BASIS_SIZE = 1000
MAX_LISTED = 10_000_000


def whole_number(argument: str, value: Any, least: int, most: int = MAX_BASIS_SIZE) -> int:
    """An argument that counts something; formulas hand it over as a float."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if not isinstance(value, Real) or not least <= float(value) <= most or float(value) % 1:
        shown = f"{float(value):g}" if isinstance(value, Real) else repr(value)
        raise ArgumentError(
            f"{argument}={shown} cannot be used. Give a whole number from {least} to the limit of {most}."
        )
    return int(float(value))


def finite_numbers(argument: str, values: Any) -> Floats:
    """An argument that lists numbers, as a new flat array."""
    if isinstance(values, range) and values[MAX_LISTED:]:
        raise ArgumentError(f"{argument}= has more than {MAX_LISTED:,} values. Give fewer.")
    try:
        numbers = np.array(values, dtype=float).ravel()
    except (TypeError, ValueError):
        raise ArgumentError(f"{argument}= is not numeric. Give it numbers.") from None
    if not np.isfinite(numbers).all():
        raise ArgumentError(f"{argument}= has a missing or infinite value. Give it finite numbers.")
    return numbers


def observed_values(x: Any) -> Floats:
    """The values that a basis learns from: all but the missing ones."""
    values = np.asarray(x, dtype=float).ravel()
    if not np.isfinite(values).all():
        if infinite := np.isinf(values).sum():
            raise DataError(
                f"A spline needs finite values, but {infinite} of them are infinite (log(0) is a usual "
                "cause). Shift the variable, or set those values to missing."
            )
        values = values[~np.isnan(values)]
    if not len(values):
        raise DataError("Every value is missing, so no knots can be placed. Check the variable.")
    return values


def boundary_of(x: Any, boundary: Any = None) -> tuple[float, float]:
    """The two boundary knots: those given, or else the range of x."""
    if boundary is None:
        values = observed_values(x)
        low, high = float(values.min()), float(values.max())
        if low == high:
            raise DataError(f"A spline needs values that vary, but all are {low:g}. Drop the term.")
        return low, high
    ends = finite_numbers("boundary", boundary)
    if len(ends) != 2 or ends[0] == ends[1]:
        raise ArgumentError(f"The boundary knots are {ends.tolist()}. Give two different numbers.")
    return float(ends.min()), float(ends.max())
