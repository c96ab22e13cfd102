"""From a formula's tree to R's list of terms.

Variables are numbered as they first appear, and a term is a set of those numbers: ``a * b`` is
``{0}, {1}, {0, 1}``. Terms are then sorted by how many variables they have, ties keeping their order.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from survformula.errors import ArgumentError
from survformula.formula.arguments import match_arguments
from survformula.formula.nodes import Boolean, Call, Function, Name, Node, Null, Number, String
from survformula.formula.parser import parse_expression
from survformula.formula.tokens import tokenize

MAX_INTERACTIONS = 10_000  # terms that one *, : or ^ may make
MAX_EXPANSION = 1_000_000  # terms formed on the way, over the whole formula

_OPERATORS = frozenset({"+", "-", "*", ":", "/", "^", "%in%"})
_Terms = dict[frozenset[int], None]  # an ordered set


@dataclass(frozen=True)
class Formula:
    """A model formula, expanded as by R's ``terms()``.

    ``terms`` leaves out ``offset()`` and ``cluster()``, whose arguments are in ``offsets`` and
    ``clusters``; it keeps ``strata()``. ``removed`` holds the variables that ``-`` left in no term.
    """

    text: str
    response: Node | None
    terms: tuple[tuple[Node, ...], ...]
    offsets: tuple[Node, ...]
    clusters: tuple[Node, ...]
    strata: tuple[Call, ...]
    intercept: bool
    removed: tuple[Node, ...] = ()


def parse_formula(text: str, dot: Sequence[str] = ()) -> Formula:
    """Read a formula. ``.`` stands for the columns in ``dot`` that the response does not use."""
    return _parse_formula(text, tuple(dot) if uses_dot(text) else ())


def uses_dot(text: str) -> bool:
    """Whether the formula has a ``.`` to expand."""
    return "." in parse_expression(text).variables


def term_label(term: Iterable[Node]) -> str:
    """R's label of a term, such as ``age:sex``."""
    return ":".join(variable.label for variable in term)


def uses_contrasts(
    terms: Sequence[Sequence[Node]],
    intercept: bool = True,
    is_factor: Callable[[Node], bool] = lambda variable: True,
) -> list[tuple[bool, ...]]:
    """By term and variable, whether a factor there is coded by contrasts rather than full dummies.

    It is when the rest of its term is empty or lies within an earlier term. Without an intercept the
    first variable that ``is_factor`` takes the intercept's place and gets full dummies.
    """
    holders: dict[str, set[int]] = defaultdict(set)

    def came_earlier(labels: list[str]) -> bool:
        return not labels or bool(set.intersection(*sorted((holders[label] for label in labels), key=len)))

    coding = []
    for number, term in enumerate(terms):
        labels = [variable.label for variable in term]
        flags = [came_earlier(labels[:at] + labels[at + 1 :]) for at in range(len(labels))]
        for at, variable in enumerate(term):
            holders[variable.label].add(number)
            if not intercept and is_factor(variable):
                flags[at], intercept = False, True
        coding.append(tuple(flags))
    return coding


def update_formula(old_text: str, new_text: str, dot: Sequence[str] = ()) -> str:
    """R's ``update.formula``: each ``.`` of the new formula is that side of the old one."""
    if not isinstance(new_text, str):
        raise ArgumentError(f'formula must be text, such as ". ~ . + age", not {type(new_text).__name__}.')
    old_left, old_right = _sides(old_text)
    left, right = _sides(new_text)
    old_terms = _right_side(parse_formula(old_text, dot)) if uses_dot(old_text) else old_right.label
    response = old_left.label if old_left else ""
    if left:
        response = _replace_dots(left.label, response) if response or left.label == "." else left.label
    formula = parse_formula(f"{response} ~ {_replace_dots(right.label, old_terms)}")
    return parse_expression(f"{response} ~ {_right_side(formula)}").label


def _replace_dots(text: str, replacement: str) -> str:
    tokens = tokenize(text)
    pieces, done = [], 0
    for at, token in enumerate(tokens):
        if token.kind == "name" and token.text == ".":
            alone = tokens[at - 1].kind in ("(", ",", "=", "end") and tokens[at + 1].kind in (")", ",", "end")
            pieces += [text[done : token.start], replacement if alone else f"({replacement})"]
            done = token.end
    return "".join(pieces) + text[done:]


def _right_side(formula: Formula) -> str:
    def spelt(node: Node) -> str:
        loose = isinstance(node, Call) and (node.is_binary or node.function in ("!", "if"))
        return f"({node.label})" if loose else node.label

    parts = [":".join(map(spelt, term)) for term in formula.terms]
    parts += [f"cluster({node.label})" for node in formula.clusters]
    parts += [f"offset({node.label})" for node in formula.offsets]
    return (" + ".join(parts) or "1") + ("" if formula.intercept else " - 1")


def _sides(text: str) -> tuple[Node | None, Node]:
    tree = parse_expression(text)
    if not (isinstance(tree, Call) and tree.function == "~"):
        raise tree.error("A formula needs a ~.", "Write it as Surv(time, status) ~ age + sex.")
    *left, right = (value for _, value in tree.args)
    for side in (*left, right):
        if _is_call(side, "~"):
            raise tree.error("A formula can have only one ~.", "Join terms with +.")
    return (left[0] if left else None), right


def _is_call(node: Node, function: str) -> bool:
    return isinstance(node, Call) and node.function == function


@lru_cache(maxsize=256)
def _parse_formula(text: str, dot: tuple[str, ...]) -> Formula:
    response, right = _sides(text)
    taken = set(response.variables if response else ())
    expansion = _Expansion([name for name in dot if name not in taken])
    ordered = sorted(expansion.expand(right), key=len)
    variables = list(expansion.numbers)
    order = _variable_order(ordered, variables)
    terms = []
    specials: dict[str, list[Node]] = {"offset": [], "cluster": []}
    for numbers in ordered:
        term = tuple(variables[number] for number in sorted(numbers, key=order.__getitem__))
        special = next((node for node in term if isinstance(node, Call) and node.function in specials), None)
        if special is None:
            terms.append(term)
        elif len(term) > 1:
            raise special.error(f"{special.function}() cannot be in an interaction.", "Add it with +.")
        else:
            specials[special.function].append(match_arguments(special, ["x"])["x"])
    kept = set().union(*ordered)
    used = [node for number, node in enumerate(variables) if number in kept]
    return Formula(
        text=parse_expression(text).label,
        response=response,
        terms=tuple(terms),
        offsets=tuple(specials["offset"]),
        clusters=tuple(specials["cluster"]),
        strata=tuple(node for node in used if isinstance(node, Call) and node.function == "strata"),
        intercept=expansion.intercept,
        removed=tuple(node for number, node in enumerate(variables) if number not in kept),
    )


def _variable_order(terms: list[frozenset[int]], variables: list[Node]) -> dict[int, int]:
    """Each variable's place in the name of an interaction.

    Once survival has taken ``cluster()`` or a plain ``strata()`` out of a formula, its variables come in
    the order of the remaining terms: ``a:b + b + strata(c)`` has the coefficient ``b:a``.
    """
    strata = {number for number, node in enumerate(variables) if _is_call(node, "strata")}
    sizes = {len(term) for term in terms if term & strata}
    if sizes != {1} and not any(_is_call(node, "cluster") for node in variables):
        return {number: number for number in range(len(variables))}
    in_order = dict.fromkeys(number for term in terms for number in sorted(term))
    return {number: place for place, number in enumerate(in_order)}


class _Expansion:
    def __init__(self, dot: list[str]) -> None:
        self.dot = dot
        self.numbers: dict[Node, int] = {}
        self.intercept = True
        self.formed = 0

    def expand(self, node: Node, adding: bool = True) -> _Terms:
        """The terms of a subtree; ``adding`` is false under a minus, where 1 and 0 swap meanings."""
        if not isinstance(node, Call):
            return self.leaf(node, adding)
        if node.function == "(" or (node.function == "+" and not node.is_binary):
            return self.expand(node.args[0].value, adding)
        if node.function == "-" and not node.is_binary:
            self.expand(node.args[0].value, not adding)
            return {}
        if node.function == "|" and isinstance(node.args[0].value, Number):
            raise node.error("Random effects are not written with |.", "Use frailty(group).")
        if node.function not in _OPERATORS:
            return self.variable(node)
        first, chain = node.left_edge()
        for at in reversed(range(len(chain))):
            if chain[at].function not in _OPERATORS:
                first, chain = chain[at], chain[at + 1 :]
                break
        terms = self.expand(first, adding)
        for step in chain:
            terms = self.apply(step, terms, adding)
        return terms

    def variable(self, node: Node) -> _Terms:
        return {frozenset([self.numbers.setdefault(node, len(self.numbers))]): None}

    def leaf(self, node: Node, adding: bool) -> _Terms:
        if isinstance(node, Name) and node.name == ".":
            self.spend(node, len(self.dot))
            columns = (Name(name, source=node.source, start=node.start, end=node.end) for name in self.dot)
            return {term: None for column in columns for term in self.variable(column)}
        if isinstance(node, Number | Boolean):
            if node.value not in (0, 1):
                raise node.error(f"{node.label} cannot be a term.", "Wrap arithmetic in I(), as in I(2 * x).")
            self.intercept = bool(node.value) == adding
        elif isinstance(node, String | Function):
            raise node.error(
                f"{node.label} cannot be a term.", "Write a column's name bare or in `backquotes`."
            )
        elif not isinstance(node, Null):
            return self.variable(node)
        return {}

    def apply(self, step: Call, left: _Terms, adding: bool) -> _Terms:
        if step.function == "^":
            return self.power(step, left)
        right = self.expand(step.args[1].value, adding != (step.function == "-"))
        if step.function == "+":
            left.update(right)
            return left
        if step.function == "-":
            for term in right:
                left.pop(term, None)
            return left
        if not (left and right):
            raise step.error(f"{step.function} needs terms on both sides.", "Wrap arithmetic in I().")
        self.limit(step, len(left) * len(right))
        match step.function:
            case ":":
                return self.cross(step, left, right)
            case "*":
                return left | right | self.cross(step, left, right)
            case "/":
                return left | self.cross(step, {frozenset[int]().union(*left): None}, right)
        return self.cross(step, left, {frozenset[int]().union(*right): None})

    def power(self, step: Call, base: _Terms) -> _Terms:
        exponent = step.args[1].value
        if not (isinstance(exponent, Number) and exponent.value >= 1 and exponent.value.is_integer()):
            raise exponent.error(
                "The power of a set of terms must be a whole number.", "For arithmetic, write I(x^0.5)."
            )
        order = min(int(exponent.value), len(base))
        count = 0
        for size in range(2, order + 1):
            count += math.comb(len(base), size)
            self.limit(step, count)
        terms = base
        for _ in range(order - 1):
            terms = self.cross(step, base, terms)
        return terms

    def cross(self, step: Node, left: _Terms, right: _Terms) -> _Terms:
        self.spend(step, len(left) * len(right))
        return dict.fromkeys(one | other for one in left for other in right)

    def limit(self, step: Node, count: int) -> None:
        if count > MAX_INTERACTIONS:
            raise step.error(
                f"This expands to more than {MAX_INTERACTIONS:,} interactions.",
                "Cross fewer terms, or use a lower power.",
            )

    def spend(self, step: Node, count: int) -> None:
        self.formed += count
        if self.formed > MAX_EXPANSION:
            raise step.error("The formula expands to too many terms.", "Cross fewer terms.")
