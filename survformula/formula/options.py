"""Reading the arguments that are settings, such as ``df = 3`` or ``bs = "cr"``."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from survformula.arrays import Floats
from survformula.errors import suggestion
from survformula.formula.labels import listing, quoted
from survformula.formula.nodes import Node
from survformula.formula.values import Coded, Logical, Matrix, Value, kind_of, strings


class OptionReader(ABC):
    """Typed readers of an expression's value, each raising an error with carets."""

    @abstractmethod
    def value(self, node: Node) -> Value:
        """The value of an expression, of any kind and length."""

    def floats(self, node: Node) -> Floats:
        """Numbers or logicals as an array of any length and rank."""
        return as_floats(self.value(node), node)

    def numbers(self, node: Node) -> Floats:
        """A vector of finite numbers."""
        values = self.floats(node)
        if sum(size > 1 for size in values.shape) > 1 or not np.isfinite(values).all():
            raise node.error(f"{node.label} must be a vector of finite numbers.", "Write it as c(1, 2, 3).")
        return values.ravel()

    def number(self, node: Node) -> float:
        """One finite number."""
        values = self.floats(node)
        if values.size != 1 or not np.isfinite(values).all():
            raise node.error(f"Expected one finite number, not {node.label}.")
        return float(values.item())

    def integer(self, node: Node, low: float = -np.inf, high: float = np.inf) -> int:
        """One whole number from ``low`` to ``high``, inclusive."""
        value = self.number(node)
        if not (value.is_integer() and low <= value <= high):
            bounds = f" from {low:,}" * (low > -np.inf) + f" up to {high:,}" * (high < np.inf)
            raise node.error(f"Expected a whole number{bounds}, not {value:g}.")
        return int(value)

    def flag(self, node: Node | None, default: bool = False) -> bool:
        """``TRUE`` or ``FALSE``; the default if the argument is absent."""
        if node is None:
            return default
        value = self.value(node)
        if isinstance(value, Coded) or self.floats(node).ravel().tolist() not in ([0], [1]):
            raise node.error(f"Expected TRUE or FALSE, not {node.label}.")
        return bool(self.floats(node).item())

    def text(self, node: Node) -> str:
        """One string."""
        value = self.value(node)
        if not (isinstance(value, Coded) and len(value) == 1 and value.codes[0] >= 0):
            raise node.error(f"Expected one string, not {node.label}.", "Put it in quotes.")
        return strings(value)[0]

    def choice(self, node: Node, choices: Sequence[str]) -> str:
        """One of ``choices``, of which an unambiguous beginning is enough."""
        word = self.text(node)
        matches = [word] if word in choices else [choice for choice in choices if choice.startswith(word)]
        if len(matches) != 1:
            remedy = f"{suggestion(word, choices)} Use one of {listing([quoted(c) for c in choices], 20)}."
            raise node.error(f"{quoted(word)} is {'ambiguous' if matches else 'not known'}.", remedy)
        return matches[0]

    def constant(self, node: Node) -> Any:
        """A string, a list of strings, or a float array of any rank (a number has shape (1,))."""
        value = self.value(node)
        if isinstance(value, Coded):
            return strings(value)[0] if len(value) == 1 else strings(value)
        return self.floats(node)


def as_floats(value: Value, node: Node) -> Floats:
    """The numbers in the value of ``node``, which must not be text or a factor."""
    if isinstance(value, Logical | Matrix):
        return value.values
    if isinstance(value, Coded):
        examples = listing([quoted(level) for level in value.levels[:4]])
        raise node.error(
            f"{node.label} is {kind_of(value)} ({examples}), but numbers are needed here.",
            "Convert it to numbers, or compare it with ==.",
        )
    return value
