"""A right-hand side read as groups to compare, as in ``survfit`` and ``survdiff``."""

from collections.abc import Sequence

from survformula.formula.algebra import Formula, term_label
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Argument, Boolean, Call, Node
from survformula.formula.values import Factor


def group_variables(formula: Formula, function: str) -> list[Node]:
    """The variables of the right-hand side, ``strata()`` among them."""
    for term in formula.terms:
        if len(term) > 1:
            remedy = f"Write {' + '.join(node.label for node in term)}: every combination is a group."
            raise term[0].error(f"{function}() cannot use the interaction {term_label(term)}.", remedy)
    if formula.offsets:
        raise formula.offsets[0].error(f"{function}() cannot use an offset().", "Remove it, or use coxph().")
    return [term[0] for term in formula.terms]


def read_groups(variables: Sequence[Node], evaluator: Evaluator) -> Factor | None:
    """The combinations of the variables on every row, with R's labels (``sex=1, rx=A``)."""
    if not variables:
        return None
    arguments = (*(Argument(None, node) for node in variables), Argument("shortlabel", Boolean(False)))
    first = variables[0]
    return evaluator.factor(Call("strata", arguments, source=first.source, start=first.start, end=first.end))
