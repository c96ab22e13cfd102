"""The tree of an R expression.

Operators are calls, as in R, so ``a + b + c`` leans left: ``+(+(a, b), c)``. A long sum is therefore a
deep tree, and whatever walks one goes down its left edge by a loop (``left_edge``), never by recursion.
Nodes are equal when their labels are.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from survformula.errors import FormulaError, SurvFormulaError
from survformula.formula.labels import name_label, number_label, quoted

_TIGHT = frozenset({"/", "^", ":", "%%", "%/%"})
_SPACED = frozenset({"~", "+", "-", "*", "<", ">", "<=", ">=", "==", "!=", "&", "&&", "|", "||"})
_CONTEXT = 60  # characters of a long line shown on each side of the carets


def is_operator(function: str) -> bool:
    """Whether R writes this function between its two arguments."""
    return function in _SPACED or function in _TIGHT or function.startswith("%")


def underline(source: str, start: int, end: int) -> str:
    """The line of ``source`` that holds ``start``, with carets up to ``end``."""
    before = source[:start].rpartition("\n")[2].lstrip()
    rest = source[start:].partition("\n")[0]
    width = max(1, min(end - start, len(rest), 2 * _CONTEXT))
    if len(before) > _CONTEXT + 20:
        before = "..." + before[-_CONTEXT:]
    if len(rest) > width + _CONTEXT + 20:
        rest = rest[: width + _CONTEXT] + "..."
    return f"    {before}{rest}\n    {' ' * len(before)}{'^' * width}".replace("\t", " ")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Node:
    """A part of an expression, which knows its place in the text it came from."""

    source: str = ""
    start: int = 0
    end: int = 0

    @cached_property
    def label(self) -> str:
        """R's deparse, as it appears in coefficient names."""
        return self._deparse()

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The variable names used, in order, without function names and bound parameters."""
        return tuple(dict.fromkeys(self._variables()))

    def error(
        self, message: str, remedy: str = "", kind: type[SurvFormulaError] = FormulaError
    ) -> SurvFormulaError:
        """An exception to raise: the message, the source with carets under this node, the remedy."""
        place = (self.source, self.start, self.end) if self.source else (self.label, 0, len(self.label))
        return kind("\n".join(filter(None, (message, underline(*place), remedy.strip()))))

    def _deparse(self) -> str:
        return ""

    def _variables(self) -> list[str]:
        return []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.label == other.label

    def __hash__(self) -> int:
        return hash(self.label)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.label}>"


class Empty(Node):
    """An argument left blank, as in ``x[, 1]``."""


class Null(Node):
    """``NULL``."""

    def _deparse(self) -> str:
        return "NULL"


@dataclass(frozen=True, eq=False, repr=False)
class Name(Node):
    """A variable."""

    name: str

    def _deparse(self) -> str:
        return name_label(self.name)

    def _variables(self) -> list[str]:
        return [self.name]


@dataclass(frozen=True, eq=False, repr=False)
class Number(Node):
    """A number, never negative: the sign is a call."""

    value: float

    def _deparse(self) -> str:
        return "NaN" if math.isnan(self.value) else number_label(self.value)


@dataclass(frozen=True, eq=False, repr=False)
class String(Node):
    """Quoted text."""

    value: str

    def _deparse(self) -> str:
        return quoted(self.value)


@dataclass(frozen=True, eq=False, repr=False)
class Boolean(Node):
    """``TRUE``, ``FALSE``, or ``NA`` as None."""

    value: bool | None

    def _deparse(self) -> str:
        return "NA" if self.value is None else str(self.value).upper()


class Argument(NamedTuple):
    """One argument of a call, or one parameter of a function with its default."""

    name: str | None
    value: Node


@dataclass(frozen=True, eq=False, repr=False)
class Call(Node):
    """A function or an operator applied to arguments; ``function`` has no ``pkg::`` prefix."""

    function: str
    args: tuple[Argument, ...]
    prefix: str = field(default="", kw_only=True)

    @property
    def is_binary(self) -> bool:
        """Whether this is an operator between two operands."""
        return len(self.args) == 2 and is_operator(self.function)

    def left_edge(self) -> tuple[Node, list[Call]]:
        """The first operand of a chain of operators, and the operations in the order they apply."""
        node: Node = self
        chain = []
        while isinstance(node, Call) and node.is_binary:
            chain.append(node)
            node = node.args[0].value
        return node, chain[::-1]

    def _deparse(self) -> str:
        function = self.function
        if self.is_binary:
            first, chain = self.left_edge()
            return first.label + "".join(_infix(step.function) + step.args[1].value.label for step in chain)
        parts = [
            value.label if name is None else f"{name_label(name)} = {value.label}"
            for name, value in self.args
        ]
        match function:
            case "+" | "-" | "!" | "~":
                return function + parts[0]
            case "(":
                return f"({parts[0]})"
            case "{":
                return f"{{ {parts[0]} }}"
            case "$":
                return "$".join(parts)
            case "[" | "[[":
                return f"{parts[0]}{function}{', '.join(parts[1:])}{']' * len(function)}"
            case "if":
                return f"if ({parts[0]}) {' else '.join(parts[1:])}"
        return f"{self.prefix}{name_label(function)}({', '.join(parts)})"

    def _variables(self) -> list[str]:
        if self.is_binary:
            first, chain = self.left_edge()
            operands = [first, *(step.args[1].value for step in chain)]
        else:
            operands = [value for _, value in (self.args[:1] if self.function == "$" else self.args)]
        return [name for operand in operands for name in operand.variables]

    def __reduce__(self) -> str | tuple[Any, ...]:
        if not self.is_binary:
            return Call, (self.function, self.args), self.__dict__
        first, chain = self.left_edge()
        steps = [(step.function, step.args[1], step.source, step.start, step.end) for step in chain]
        return _rebuild_chain, (first, steps)


@dataclass(frozen=True, eq=False, repr=False)
class Function(Node):
    """``function(t, tz) expr``; a parameter without a default holds ``Empty``."""

    parameters: tuple[Argument, ...]
    body: Node

    def _deparse(self) -> str:
        parts = (
            name_label(name or "") + (f" = {default.label}" if default.label else "")
            for name, default in self.parameters
        )
        return f"function({', '.join(parts)}) {self.body.label}"

    def _variables(self) -> list[str]:
        bound = {name for name, _ in self.parameters}
        parts = (*(default for _, default in self.parameters), self.body)
        return [name for part in parts for name in part.variables if name not in bound]


def _infix(operator: str) -> str:
    return operator if operator in _TIGHT else f" {operator} "


def _rebuild_chain(node: Node, steps: list[tuple[str, Argument, str, int, int]]) -> Node:
    for function, right, source, start, end in steps:
        node = Call(function, (Argument(None, node), right), source=source, start=start, end=end)
    return node
