"""R's tokens."""

import re
import sys
from typing import NamedTuple

from survformula.errors import FormulaError
from survformula.formula.labels import NAME_PATTERN, RESERVED
from survformula.formula.nodes import underline

MAX_LENGTH = 500_000

_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
      | (?P<number>(?:0[xX][0-9a-fA-F]{{1,16}}|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)L?)
      | (?P<name>{NAME_PATTERN})
      | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
      | (?P<backquoted>`(?:[^`\\]|\\.)++`)
      | (?P<symbol>%[^%\n]*%|:::?|\*\*|<-|[<>=!]=|&&|\|\||\[\[|[-+*/^:~<>=!&|$,()\[\]{{}}\\])
      | (?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'", "`": "`"}
_SYNONYMS = {"**": "^", "\\": "function", ":::": "::"}


class Token(NamedTuple):
    """``kind`` is "number", "name", "string", "end", or the symbol or reserved word itself."""

    kind: str
    text: str
    start: int
    end: int


def syntax_error(source: str, start: int, end: int, message: str, remedy: str) -> FormulaError:
    """An error with carets under a stretch of text."""
    return FormulaError(f"{message}\n{underline(source, start, end)}\n{remedy}")


def tokenize(source: str) -> list[Token]:
    """Split text into tokens, closed by one of kind "end". Line breaks count as spaces."""
    if len(source) > MAX_LENGTH:
        raise FormulaError(
            f"The formula has {len(source):,} characters, and the limit is {MAX_LENGTH:,}. "
            "Name many columns at once with . or starts_with()."
        )
    tokens = []
    for match in _TOKEN.finditer(source):
        kind, text = match.lastgroup or "", match.group()
        if kind == "space":
            continue
        if kind == "stray":
            raise _stray(source, match.start())
        if kind == "symbol" or text in RESERVED:
            kind = _SYNONYMS.get(text, text)
        elif kind in ("string", "backquoted"):
            kind, text = "string" if kind == "string" else "name", _ESCAPE.sub(_unescape, text[1:-1])
        tokens.append(Token(kind, text, *match.span()))
    last = tokens[-1].end if tokens else 0
    return [*tokens, Token("end", "", last, last + 1)]


def _unescape(match: re.Match[str]) -> str:
    code = match.group(1)
    if len(code) > 1 and int(code[1:], 16) <= sys.maxunicode:
        return chr(int(code[1:], 16))
    # Python has often eaten one backslash of R's "\\d" already, so an unknown escape stays as written.
    return _ESCAPED.get(code, match.group())


def _stray(source: str, at: int) -> FormulaError:
    char = source[at]
    if char in "\"'`":
        return syntax_error(source, at, at + 1, f"This {char} is never closed.", f"Add the closing {char}.")
    remedy = "Write %% for a remainder." if char == "%" else "Put an unusual column name in `backquotes`."
    return syntax_error(source, at, at + 1, f"{char!r} has no meaning here.", remedy)
