"""A printout, written once and shown as text or as notebook HTML."""

import re
from collections.abc import Mapping
from functools import lru_cache
from html import escape
from itertools import groupby

from survformula.report.tables import TextTable

CALL_WIDTH = 60
_CALL_PIECES = re.compile(r"""("[^"]*"|'[^']*'|`[^`]*`|[()]|, | (?:[-+*<>]|[<>=!]=|&&?|\|\|?) )""")


class Document:
    """Lines of text and tables, in order: ``Document("Call:", call, "", table)``."""

    def __init__(self, *parts: str | TextTable) -> None:
        self.parts = list(parts)

    def add(self, *parts: str | TextTable) -> "Document":
        """Append lines and tables; an empty string is a blank line."""
        self.parts += parts
        return self

    def __str__(self) -> str:
        return "\n".join([part if isinstance(part, str) else "\n".join(part.lines()) for part in self.parts])

    def html(self) -> str:
        """The same content for a notebook, with all text escaped."""
        blocks = []
        for _, run in groupby(self.parts, type):
            parts = list(run)
            blocks += [part.html() for part in parts if isinstance(part, TextTable)]
            if text := "\n".join(part for part in parts if isinstance(part, str)).strip("\n"):
                blocks.append(f'<pre style="margin:0.5em 0">{escape(text)}</pre>')
        # The classes stop Jupyter from typesetting whatever stands between two dollar signs.
        return f'<div class="survformula tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


class Printable:
    """Gives a result that defines ``_document()`` its text and notebook forms.

    A dataclass must say ``repr=False`` to keep this ``__repr__``.
    """

    def _document(self) -> Document:
        raise NotImplementedError

    def __str__(self) -> str:
        return str(self._document())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._document().html()


def call_lines(function: str, arguments: Mapping[str, str], inline: bool = False) -> list[str]:
    """The "Call:" header, on a line of its own or, with ``inline``, in front of the call.

    As in R, a line that has passed 60 characters ends at the next comma or operator.
    """
    call = f"{function}({', '.join(f'{name} = {value}' for name, value in arguments.items())})"
    lines = _wrapped(call) if len(call) > CALL_WIDTH else (call,)
    return [f"Call: {lines[0]}", *lines[1:]] if inline else ["Call:", *lines]


@lru_cache(maxsize=64)
def _wrapped(call: str) -> tuple[str, ...]:
    lines = [""]
    # For each open bracket: whether its arguments, and its current operand, are on continuation lines.
    continued = [[False, False]]
    for place, piece in enumerate(_CALL_PIECES.split(call)):
        lines[-1] += piece
        if place % 2 == 0 or piece[0] in "\"'`":
            continue
        if piece == "(":
            continued.append([False, False])
        elif piece == ")":
            continued = continued[:-1] or continued
        else:
            if piece != " * ":
                continued[-1][1] = False
            if len(lines[-1]) > CALL_WIDTH:
                continued[-1][piece != ", "] = True
                lines.append("    " * sum(map(sum, continued)))
    return tuple(lines)


def missing_text(dropped: int) -> str:
    """R's words for rows dropped for missing values."""
    return f"{dropped} observation{'s' * (dropped != 1)} deleted due to missingness"


def missing_lines(dropped: int, indent: str = "   ") -> list[str]:
    """Those words as a line in brackets, if any rows were dropped."""
    return [f"{indent}({missing_text(dropped)})"] if dropped else []
