"""A microbial signature: the elastic net on all log-ratios, after a Cox fit of the other terms."""

from dataclasses import dataclass

from survformula.design.design import Design
from survformula.errors import FormulaError
from survformula.formula.request import Request
from survformula.models.cox import CoxModel
from survformula.models.coxnet import read_wide_design
from survformula.models.fitted import Fitted, fit
from survformula.terms.logratios import LogRatios


@dataclass(frozen=True, eq=False)
class SignatureDesign:
    """The design of the log-ratios alone, and the fit of everything else on the same rows."""

    taxa: Design
    adjustment: Fitted


def _taxa_term(design: Design) -> int:
    found = [j for j, term in enumerate(design.terms) if any(isinstance(x, LogRatios) for x in term.parts)]
    if len(found) != 1 or len(design.terms[found[0]].parts) > 1:
        raise FormulaError(
            "coda_coxnet() needs exactly one logratios() term, in no interaction, as in "
            'Surv(time, status) ~ logratios(starts_with("g_")) + age. For anything else use cv_coxnet().'
        )
    return found[0]


def signature_design(request: Request, ties: str) -> SignatureDesign:
    try:
        design = read_wide_design(request, "coda_coxnet")
    finally:
        request.scope.close()
    taxa = _taxa_term(design)
    others = CoxModel(design.keeping([j for j in range(len(design.terms)) if j != taxa]), False, ties)
    return SignatureDesign(design.keeping([taxa]), fit(lambda _: others, request))
