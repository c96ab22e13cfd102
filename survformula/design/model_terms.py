"""The terms of a formula, each one variable or an interaction of several."""

from dataclasses import dataclass

from survformula.formula.algebra import Formula, term_label, uses_contrasts
from survformula.formula.nodes import Node
from survformula.terms.base import Columns, Rows, Setup, Term
from survformula.terms.products import crossed


@dataclass(eq=False)
class ModelTerm:
    label: str
    parts: tuple[Term, ...]
    contrasts: tuple[bool, ...]

    @property
    def node(self) -> Node:
        """Where an error about the whole term points."""
        return self.parts[0].node

    @property
    def varies_in_time(self) -> bool:
        return any(part.varies_in_time for part in self.parts)

    @property
    def labels(self) -> frozenset[str]:
        return frozenset(part.label for part in self.parts)

    def columns(self, rows: Rows) -> Columns:
        columns = self.parts[0].columns(rows, self.contrasts[0])
        for j, part in enumerate(self.parts[1:], 1):
            following = part.columns(rows, self.contrasts[j])
            # As in R the first variable varies fastest; but functions of time must, to stay a product.
            if part.varies_in_time:
                columns = crossed(part.node, columns, following, rows.n)
            else:
                columns = crossed(part.node, following, columns, rows.n, "{1}:{0}")
        return columns


def read_terms(formula: Formula, setup: Setup, intercept: bool = True) -> list[ModelTerm]:
    """The terms that have columns: not ``strata()`` alone, nor one that another term contains."""
    nodes = dict.fromkeys(node for term in formula.terms for node in term)
    strata = set[Node](formula.strata)
    wanted = [term for term in formula.terms if not (strata and strata.issuperset(term))]
    made = {
        node: setup.term(node) for node in nodes if node not in strata or any(node in one for one in wanted)
    }
    by_label = {node.label: node for node in nodes}
    contained = [
        tuple(by_label[absorbs] if other is node else other for other in term)
        for term in wanted
        for node in term
        if (absorbs := made[node].absorbs) in by_label and absorbs is not None
    ]
    # For coding factors, x counts as present once tv(x) is.
    listed = sorted([*contained, *formula.terms], key=len) if contained else formula.terms
    coding = uses_contrasts(listed, intercept, lambda node: node in made and bool(made[node].levels))
    contrasts, dropped = dict(zip(listed, coding, strict=True)), set(map(frozenset, contained))
    return [
        ModelTerm(term_label(term), tuple(made[node] for node in term), contrasts[term])
        for term in wanted
        if not (dropped and frozenset(term) in dropped)
    ]


def parts_of(terms: list[ModelTerm]) -> list[Term]:
    """Each variable once."""
    return list({part.label: part for term in terms for part in term.parts}.values())
