"""Conditional logistic regression: a Cox model in which each matched set is one risk set."""

from dataclasses import dataclass

import numpy as np

from survformula.design.reading import open_data, read_design
from survformula.errors import DataError, choose
from survformula.formula.labels import listing, number_label
from survformula.formula.nodes import Node
from survformula.formula.parser import parse_expression
from survformula.formula.request import Request
from survformula.formula.response import Response
from survformula.formula.values import Coded
from survformula.models.cox import TIES, CoxModel
from survformula.models.model import check_robust
from survformula.terms.base import Data


@dataclass(frozen=True, eq=False)
class ClogitModel(CoxModel):
    name = "clogit"
    ratio_of = "odds"

    @property
    def is_exact(self) -> bool:
        """With one case a set the methods agree, and the exact one is the fastest on many small sets."""
        rows = self.design.episodes.follow_up
        return super().is_exact or (
            rows.weights is None and np.bincount(rows.stratum_codes[rows.event]).max() == 1
        )

    def response_of(self, data: Data) -> Response:
        assert self.design.formula.response is not None
        return _cases(self.design.formula.response, data)


def _cases(node: Node, data: Data) -> Response:
    """Everyone leaves at time 1, the cases by an event."""
    remedy = "Say which rows are the cases, as in status == 2 ~ ..."
    if node.label.startswith("Surv("):
        raise node.error("clogit() takes no times.", "Write case ~ ..., or use coxph().")
    if isinstance(data.evaluator.vector(node), Coded):
        raise node.error(
            f"The response {node.label} must be 0/1 or logical, not text or a factor.", remedy, DataError
        )
    case = data.evaluator.numeric(node)
    if data.evaluator.remember("coded 1/2", node, lambda: bool((case == 2).any() and not (case == 0).any())):
        case = case - 1
    if ((case != 0) & (case != 1) & ~np.isnan(case)).any():
        codes = np.unique(data.evaluator.numeric(node)[~np.isnan(case)])[:50]
        found = listing([number_label(code) for code in codes])
        message = f"The response {node.label} must be 0/1 or logical, but has the values {found}."
        raise node.error(message, remedy, DataError)
    return Response(None, np.ones(len(case)), case, names={"event": node.label})


def clogit_model(request: Request, method: str = "exact", robust: bool | None = None) -> ClogitModel:
    choose("method", method, [*TIES, "approximate"])
    data, node = open_data(request), request.parsed.response
    if node is None:
        message, remedy = "The formula has no left-hand side.", "Write the 0/1 case indicator before the ~."
        raise parse_expression(request.formula).error(message, remedy)
    design = read_design(request, data, _cases(node, data), timed=False, timefix=False)
    return ClogitModel(
        design, check_robust(request, robust), "breslow" if method == "approximate" else method
    )
