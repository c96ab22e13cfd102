"""R's expression grammar, by precedence climbing."""

import math
from functools import lru_cache
from typing import Any

from survformula.errors import FormulaError
from survformula.formula.labels import name_label
from survformula.formula.nodes import (
    Argument,
    Boolean,
    Call,
    Empty,
    Function,
    Name,
    Node,
    Null,
    Number,
    String,
)
from survformula.formula.tokens import Token, syntax_error, tokenize

MAX_NESTING = 60

_COMPARISON = 5
_SPECIAL = 8  # %in%, %% and their like
_BINARY = {"~": 1, "|": 2, "||": 2, "&": 3, "&&": 3, "+": 6, "-": 6, "*": 7, "/": 7, ":": 9, "^": 11}
_BINARY |= dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), _COMPARISON)
_UNARY = {"~": 1, "!": 4, "+": 10, "-": 10}
_BOOLEANS = {"TRUE": True, "FALSE": False, "NA": None, "NA_character_": None}
_NUMBERS = {"Inf": math.inf, "NaN": math.nan, "NA_real_": math.nan, "NA_integer_": math.nan}
_HINTS = {
    "=": "Write == to compare.",
    "<-": "A formula cannot assign. To compare with a negative number, write < -.",
    "[": "Write a vector as c(1, 2, 3).",
    "name": "Join terms with +, and put a name that has spaces in `backquotes`.",
}


@lru_cache(maxsize=256)
def parse_expression(text: str) -> Node:
    """The tree of one R expression."""
    parser = _Parser(text)
    node = parser.expression()
    parser.expect("end")
    return node


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens = tokenize(source)
        self.position = 0
        self.depth = 0

    @property
    def ahead(self) -> Token:
        return self.tokens[self.position]

    def accept(self, kind: str) -> bool:
        found = self.ahead.kind == kind
        self.position += found
        return found

    def expect(self, kind: str) -> Token:
        token = self.ahead
        if not self.accept(kind):
            raise self.unexpected(token, "" if kind == "end" else f"Expected {kind} here.")
        return token

    def fail(self, token: Token, message: str, remedy: str) -> FormulaError:
        return syntax_error(self.source, token.start, token.end, message, remedy)

    def unexpected(self, token: Token, remedy: str = "") -> FormulaError:
        if token.kind == "end":
            return self.fail(token, "The formula ends too early.", remedy or "Complete the last term.")
        remedy = _HINTS.get(token.kind) or remedy or "Check the operators and brackets around it."
        return self.fail(token, f"Unexpected {self.source[token.start : token.end][:40]}.", remedy)

    def since(self, start: int) -> dict[str, Any]:
        """The place of a node that began at ``start`` and ends with the last token read."""
        return {"source": self.source, "start": start, "end": self.tokens[self.position - 1].end}

    def call(self, function: str, start: int, *operands: Node) -> Call:
        return Call(function, tuple(Argument(None, operand) for operand in operands), **self.since(start))

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            message = f"The formula is nested more than {MAX_NESTING} deep."
            raise self.fail(self.ahead, message, "Compute the inner part as a column of the data.")

    def expression(self, above: int = 0) -> Node:
        """An expression whose operators all bind more tightly than ``above``."""
        depth = self.depth
        self.descend()
        node = self.operand()
        previous = 0
        while True:
            token = self.ahead
            power = _SPECIAL if token.kind.startswith("%") else _BINARY.get(token.kind, 0)
            if power <= above:
                self.depth = depth
                return node
            if power == previous == _COMPARISON:
                raise self.fail(token, "Comparisons cannot be chained.", "Write a < x & x < b.")
            self.position += 1
            right = self.expression(power - 1 if token.kind == "^" else power)
            node, previous = self.call(token.kind, node.start, node, right), power

    def operand(self) -> Node:
        token = self.ahead
        if token.kind in _UNARY:
            self.position += 1
            return self.call(token.kind, token.start, self.expression(_UNARY[token.kind]))
        node = self.primary()
        while self.ahead.kind in ("[", "[[", "$"):
            self.descend()
            node = self.indexed(node)
        return node

    def indexed(self, node: Node) -> Call:
        if self.accept("$"):
            token = self.expect("name")
            return self.call("$", node.start, node, Name(token.text, **self.since(token.start)))
        bracket = self.expect(self.ahead.kind).kind
        args = (Argument(None, node), *self.arguments("]"))
        if bracket == "[[":
            self.expect("]")
        return Call(bracket, args, **self.since(node.start))

    def primary(self) -> Node:
        token = self.ahead
        kind, text, start, _ = token
        self.position += 1
        if kind == "name":
            return self.name_or_call(token)
        if kind == "number":
            digits = text.removesuffix("L")
            return Number(float(int(digits, 16) if "x" in digits.lower() else digits), **self.since(start))
        if kind == "string":
            return String(text, **self.since(start))
        if kind in _BOOLEANS:
            return Boolean(_BOOLEANS[kind], **self.since(start))
        if kind in _NUMBERS:
            return Number(_NUMBERS[kind], **self.since(start))
        if kind == "NULL":
            return Null(**self.since(start))
        if kind in ("(", "{"):
            inner = self.expression()
            self.expect(")" if kind == "(" else "}")
            return self.call(kind, start, inner)
        if kind == "function":
            return self.function(start)
        if kind == "if":
            return self.conditional(start)
        raise self.unexpected(token)

    def name_or_call(self, token: Token) -> Node:
        start, prefix = token.start, ""
        if self.accept("::"):
            prefix, token = name_label(token.text) + "::", self.expect("name")
        if not self.accept("("):
            return Name(token.text, **self.since(start))
        if name_label(token.text) != token.text:
            raise self.fail(token, f"`{token.text}` is not the name of a function.", "Join terms with +.")
        return Call(token.text, self.arguments(")"), prefix=prefix, **self.since(start))

    def arguments(self, closing: str) -> tuple[Argument, ...]:
        if self.accept(closing):
            return ()
        args = [self.argument(closing)]
        while self.accept(","):
            args.append(self.argument(closing))
        self.expect(closing)
        return tuple(args)

    def argument(self, closing: str) -> Argument:
        name = None
        if self.ahead.kind in ("name", "string") and self.tokens[self.position + 1].kind == "=":
            name = self.ahead.text
            self.position += 2
        if self.ahead.kind in (",", closing):
            return Argument(name, Empty(source=self.source, start=self.ahead.start, end=self.ahead.end))
        return Argument(name, self.expression())

    def function(self, start: int) -> Function:
        self.expect("(")
        parameters = []
        for name, value in self.arguments(")"):
            if name is not None:
                parameters.append(Argument(name, value))
            elif isinstance(value, Name):
                parameters.append(Argument(value.name, Empty()))
            else:
                raise value.error("A function's parameter must be a name.", "Write function(t, tz) t >= tz.")
        return Function(tuple(parameters), self.expression(), **self.since(start))

    def conditional(self, start: int) -> Call:
        self.expect("(")
        test = self.expression()
        self.expect(")")
        yes = self.expression()
        self.expect("else")
        return self.call("if", start, test, yes, self.expression())
