"""The errors and the warning that survformula raises."""

import difflib
import sys
import warnings
from collections.abc import Iterable, Sequence
from types import FrameType


class SurvFormulaError(ValueError):
    """Anything wrong with a formula, the data or an argument."""


class FormulaError(SurvFormulaError):
    """A formula that cannot be read, or a term that cannot be built."""


class DataError(SurvFormulaError):
    """Data that cannot be used as it stands."""


class ArgumentError(SurvFormulaError):
    """An argument that is invalid, or a question that has no single answer without one."""


class SurvFormulaWarning(UserWarning):
    """A result that needs a second look, such as an infinite or aliased coefficient."""


def caller_frame() -> tuple[FrameType, int]:
    """The nearest frame outside this package, and its distance from the function that asks."""
    frame, depth = sys._getframe(1), 0
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def warn(message: str) -> None:
    """Warn at the user's own line."""
    warnings.warn(message, SurvFormulaWarning, stacklevel=caller_frame()[1] + 1)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence offering the known name nearest to a misspelt one, or nothing."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f"Did you mean {by_lower[close[0]]}?" if close else ""


def choose(argument: str, value: object, choices: Sequence[str]) -> str:
    """Check that an argument is one of its choices."""
    if isinstance(value, str) and value in choices:
        return value
    listed = ", ".join(f'"{choice}"' for choice in choices)
    raise ArgumentError(f"{argument}={value!r} is not known. Use one of {listed}.")
