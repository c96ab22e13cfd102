"""Text columns that were not meant as they read: numbers held as text, and one level spelt in two ways.

R makes a factor of either without a word. ``factor()`` says that the levels are meant as they stand.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence

from survformula.errors import DataError, warn
from survformula.formula.labels import quoted
from survformula.formula.nodes import Node

# More numbers than this are measurements rather than grades, unless all are whole, as codes are.
_MOST_GRADES = 10
_MISSING = frozenset({"", ".", "na", "n/a", "#n/a", "nan", "<na>", "null"})
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_WITH_COMMAS = re.compile(r"[-+]?\d*(?:[.,]\d{3})*,\d+(?:\.\d+)?")
_DRESSED_NUMBER = re.compile(r"[-+\u2212<>\u2264\u2265$\u20ac\u00a3 ]*\d[\d.,' \u2019]*%?")


def _as_seen(level: str) -> str:
    """Without the differences that a reader cannot see."""
    if not (level.isascii() and level.isprintable()):
        level = "".join(c for c in unicodedata.normalize("NFKC", level) if c.isprintable() or c.isspace())
    return " ".join(level.split())


def _without_case(level: str) -> str:
    # In short codes, such as the genotypes Aa and AA, case is meant.
    return level.casefold().removesuffix(".") if len(level) > 2 else level


def _alike(levels: Sequence[str], key: Callable[[str], str]) -> str | None:
    """The first two levels with one key."""
    first: dict[str, str] = {}
    for level in levels:
        if (other := first.setdefault(key(level), level)) != level:
            return f"{other!a} and {level!a}" if key is _as_seen else f"{quoted(other)} and {quoted(level)}"
    return None


def _spoiling_value(levels: Sequence[str]) -> str | None:
    """If the text is numbers, a value that shows why it was not read as such."""
    seen = {level: _as_seen(level) for level in levels}
    numbers = [level for level in levels if _NUMBER.fullmatch(level.strip())]
    others = [level for level in levels if not _NUMBER.fullmatch(level.strip())]
    gaps = [level for level in others if seen[level].lower() in _MISSING]
    commas = [level for level in others if _WITH_COMMAS.fullmatch(seen[level])]
    if others and len(others) == len(gaps) + len(commas) and (numbers or commas):
        return (commas + gaps)[0]
    count = len(numbers) + sum(bool(_DRESSED_NUMBER.fullmatch(seen[level])) for level in others)
    if count <= _MOST_GRADES or count < 0.8 * len(levels):
        return None
    return next(iter(others + [level for level in numbers if not level.strip().isdigit()]), None)


def refuse_numbers_as_text(node: Node, levels: Sequence[str]) -> None:
    if (value := _spoiling_value(levels)) is not None:
        raise node.error(
            f"{node.label} is text that looks like numbers, with values such as {quoted(value)}.",
            'Read the file with decimal=",", thousands= or na_values=, or use pandas.to_numeric(). '
            f"If these are categories, write factor({node.label}).",
            DataError,
        )


def check_spellings(node: Node, levels: Sequence[str]) -> None:
    """Refuse levels that look the same, and warn of those that differ only in case."""
    as_meant = f"If they do differ, write factor({node.label})."
    if pair := _alike(levels, _as_seen):
        raise node.error(
            f"{node.label} has the levels {pair}, which differ only in spaces or in how they are encoded.",
            f'Clean it with .str.strip().str.normalize("NFKC"). {as_meant}',
            DataError,
        )
    if pair := _alike(levels, _without_case):
        warn(f"{node.label} has the levels {pair}, which count as two. Spell them alike. {as_meant}")


def check_text_covariate(node: Node, levels: Sequence[str]) -> None:
    refuse_numbers_as_text(node, levels)
    check_spellings(node, levels)
    if any(not level.strip() for level in levels):
        raise node.error(
            f"{node.label} is blank in some rows, and the blank would be its reference level.",
            f'Set those to missing with .replace("", None). If it is a category, write factor({node.label}).',
            DataError,
        )
