"""How R writes numbers, names and strings, and the order in which it sorts text."""

import math
import re
import unicodedata
from collections.abc import Sequence

RESERVED = frozenset(
    {"if", "else", "function", "TRUE", "FALSE", "NULL", "NA", "NaN", "Inf"}
    | {"NA_real_", "NA_integer_", "NA_character_"}
)
NAME_PATTERN = r"(?:[^\W\d_]|\.(?!\d))[\w.]*"
_NAME = re.compile(NAME_PATTERN)
_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"})

# Unicode's default collation puts these, in this order, before digits and letters.
_PUNCTUATION = "\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~\u2264\u2265$"
_PUNCTUATION_FIRST = {ord(mark): rank for rank, mark in enumerate(_PUNCTUATION)}


def number_label(x: float) -> str:
    """R's ``as.character`` of a double: 15 significant digits, in the shorter notation."""
    x = float(x)
    if not math.isfinite(x):
        return "NA" if math.isnan(x) else "Inf" if x > 0 else "-Inf"
    if x.is_integer() and abs(x) < 1e5:
        return str(int(x))
    mantissa, exponent = f"{x:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = len(mantissa.partition(".")[2]) - int(exponent)
    fixed, scientific = f"{x:.{max(decimals, 0)}f}", f"{mantissa}e{exponent}"
    return fixed if len(fixed) <= len(scientific) else scientific


def name_label(name: str) -> str:
    """A name as a formula spells it: in backquotes unless it is syntactic."""
    return name if _NAME.fullmatch(name) and name not in RESERVED else quoted(name, "`")


def quoted(text: str, mark: str = '"') -> str:
    """Text between quotation marks, with R's escapes."""
    return mark + text.translate(_ESCAPES).replace(mark, "\\" + mark) + mark


def collation_key(text: str) -> tuple[str, str, str]:
    """Sort key for R's usual order of text: letters first, then accents, then lower before upper case."""
    folded = plain = text.casefold()
    if not text.isascii():
        folded = unicodedata.normalize("NFD", folded)
        plain = "".join(char for char in folded if not unicodedata.combining(char))
    return plain.translate(_PUNCTUATION_FIRST), folded, text.swapcase()


def listing(items: Sequence[str], most: int = 8) -> str:
    """The first few items, for a message."""
    return ", ".join(items[:most]) + (f", ... ({len(items):,} in all)" if len(items) > most else "")
