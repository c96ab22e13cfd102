"""Numbers as R prints them.

R formats a column as a whole: it finds the fewest decimals that show every entry to ``digits``
significant digits, and turns to scientific notation only if that is narrower. With 3 digits,
``[0.5, 12.345]`` is ``[" 0.5", "12.3"]`` and ``[0.5, 1e-9]`` is ``["5e-01", "1e-09"]``.
"""

import sys
from collections.abc import Iterable
from functools import cache
from itertools import repeat
from math import inf, isfinite, isnan

import numpy as np

SMALLEST_P = sys.float_info.epsilon


def plain_floats(values: Iterable[float]) -> list[float]:
    """Python floats, which format several times faster than numpy's."""
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def format_column(values: Iterable[float], digits: int = 7, missing: str = "NA") -> list[str]:
    """R's ``format()`` of a vector: one notation and one width. NaN is written as ``missing``."""
    numbers = plain_floats(values)
    layout = _layout(numbers, digits)
    # Adding zero turns -0.0 into 0.0.
    cells = [layout % (x + 0.0) if isfinite(x) else _not_finite(x, missing) for x in numbers]
    return list(map(str.rjust, cells, repeat(max(map(len, cells))))) if cells else cells


def format_number(x: float, digits: int = 7) -> str:
    """R's ``format()`` of one number; the default is what ``cat()`` writes."""
    # Fixed notation is always the narrower in the first range, and scientific in the second.
    if 0.001 <= abs(x) < 10_000 and "e" not in (text := f"{x:.{digits}g}"):
        return text
    if 0 < abs(x) < 1e-5:
        return f"{x:.{digits}g}"
    return _layout([x], digits) % (x + 0.0) if isfinite(x) else _not_finite(x, "NA")


def format_p(values: Iterable[float], digits: int = 5, missing: str = "NA") -> list[str]:
    """R's ``format.pval()``: ordinary, small and vanishing p-values are each formatted apart."""
    numbers = plain_floats(values)
    small = 1e-4 if digits > 1 else 1e-3
    cells = [missing] * len(numbers)
    widest = 0
    for low, high in ((small, inf), (SMALLEST_P, small)):
        if places := [i for i, p in enumerate(numbers) if low <= p < high]:
            for i, cell in zip(places, format_column([numbers[i] for i in places], digits), strict=True):
                cells[i] = cell
            widest = max(widest, len(cell))
    if places := [i for i, p in enumerate(numbers) if p < SMALLEST_P]:
        bound = _vanishing_p(digits, widest)
        for i in places:
            cells[i] = bound
    return cells


@cache
def _vanishing_p(digits: int, room: int) -> str:
    """The bound on a vanishing p-value, shortened to suit the width of the other p-values."""
    digits = max(1, digits - 2)
    if 0 < room < digits + 6:
        digits = max(1, room - 7)
    gap = "" if digits == 1 and room <= 6 else " "
    return f"<{gap}{format_number(SMALLEST_P, digits)}"


def _not_finite(x: float, missing: str) -> str:
    return missing if isnan(x) else "Inf" if x > 0 else "-Inf"


def _layout(numbers: list[float], digits: int) -> str:
    """The %-format for a column's finite numbers."""
    probe = f"%#.{digits - 1}e"
    before, after, significant, sign, power_width = 1, 0, 0, 0, 4
    by_size = sorted(filter(isfinite, filter(None, numbers)), key=abs)
    if not by_size:
        return "%.0f"
    extremes = min(by_size), by_size[-1]
    if abs(by_size[-1]) < 10_000 and not any(x % 1 for x in by_size):  # counts
        return "%.0f"
    for x in by_size:
        # Once a number has needed every digit, a larger one can only widen the whole part.
        if significant == digits and x not in extremes:
            continue
        mantissa, _, power = (probe % abs(x)).partition("e")
        needed, exponent = len(mantissa.rstrip("0")) - 1, int(power)
        whole = exponent + 1 if exponent > 0 else 1
        if needed == 1 and digits <= exponent < 23 and abs(x) < 10.0**exponent - 0.5:
            whole -= 1  # 99996 rounds up to 1e+05, but is written in full with five digits.
        if x < 0:
            whole, sign = whole + 1, 1
        if whole > before:
            before = whole
        if needed - exponent - 1 > after:
            after = needed - exponent - 1
        if needed > significant:
            significant = needed
        if len(power) > 3:
            power_width = 5
    fixed_width = before + after + (after > 0)
    scientific_width = sign + significant + (significant > 1) + power_width
    if fixed_width <= scientific_width:
        return f"%.{after}f"
    return f"%{scientific_width}.{significant - 1}e"
