"""What the terms of a composition read alike: the parts' names, and their detection limits."""

from collections.abc import Sequence
from typing import Any

from survformula.arrays import Floats
from survformula.bases.zeros import METHODS, Replacement, learn_replacement
from survformula.formula.context import with_carets
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Call, Name, Node


def require_distinct(node: Node, names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise node.error(f"The part {repeated} is given twice.", "Give each part once.")


def callers_object(node: Node, evaluator: Evaluator) -> Any:
    """The caller's variable of this name with any labels that it has, or None."""
    if isinstance(node, Name) and node.name not in evaluator.table and node.name in evaluator.scope:
        return evaluator.scope[node.name]
    return None


def _limits(node: Node, evaluator: Evaluator) -> Any:
    """Detection limits in order, or by name from ``c(MVPA = 0.1)``, a dict or a Series."""
    if hasattr(given := callers_object(node, evaluator), "keys"):
        return given
    names = [name for name, _ in node.args] if isinstance(node, Call) and node.function == "c" else []
    if not any(names):
        return evaluator.numbers(node)
    assert isinstance(node, Call)
    if not all(names) or len(set(names)) < len(names):
        raise node.error("dl= must name each of its parts once, or none.", "Write it as c(a = 1, b = 5).")
    return {name: evaluator.number(value) for name, value in node.args}


def read_replacement(
    node: Node, method: str | None, dl: Node | None, evaluator: Evaluator, parts: Floats, names: Sequence[str]
) -> Replacement | None:
    """The learned replacement of zeros; None unless `method` is one that replaces them."""
    if method is not None and method in METHODS:
        limits = None if dl is None else _limits(dl, evaluator)
        return with_carets(node, learn_replacement, parts, method, limits, names)
    if dl is not None:
        raise dl.error("dl= is only used to replace zeros.", 'Add zeros="lrem", or drop dl=.')
    return None
