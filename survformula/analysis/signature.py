"""Choosing a microbial signature, and scoring samples by it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from survformula.analysis.cross_validation import CrossValidation, harrell
from survformula.analysis.prediction import linear_predictor
from survformula.arrays import Floats
from survformula.engine.net_path import Solution
from survformula.engine.risk_sets import FollowUp
from survformula.formula.table import as_tables
from survformula.models.coxnet import NetFit, stacked
from survformula.models.fitted import Fitted
from survformula.terms.base import Rows
from survformula.terms.logratios import LogRatios


def adjustment_offsets(adjustment: Fitted) -> Floats:
    """The linear predictor of the other terms, for each episode."""
    return adjustment.episode_offsets + stacked(adjustment.design.blocks, adjustment.coef)


@dataclass(frozen=True, eq=False)
class Signature:
    fit: NetFit
    validation: CrossValidation
    adjustment: Fitted
    solution: Solution
    threshold: float

    @property
    def term(self) -> LogRatios:
        term = self.fit.model.design.terms[0].parts[0]
        assert isinstance(term, LogRatios)
        return term

    @cached_property
    def contrast(self) -> Floats:
        return self.fit.by_column(self.solution).astype(float)

    @cached_property
    def balance(self) -> dict[str, float]:
        """The taxa above the threshold, from the largest coefficient down, scaled to absolute sum 2."""
        order = (-self.contrast).argsort(kind="stable")
        kept = order[np.abs(self.contrast[order]) > self.threshold]
        return {self.term.parts[j]: 2 * self.contrast[j] / np.abs(self.contrast[kept]).sum() for j in kept}

    def microbial_scores(self, newdata: Any = None) -> tuple[Floats, Any]:
        """The score of the taxa alone and its index. New data needs only the taxa that count."""
        design, wanted = self.fit.model.design, self.contrast != 0
        if newdata is None:
            rows, index = Rows(design.data, design.sample.rows), design.sample.index
        else:
            rows = Rows(design.data.replaced(as_tables(newdata)))
            index = rows.evaluator.table.index
        return self.term.log_parts(rows, wanted) @ self.contrast[wanted], index

    def offsets(self, newdata: Any = None) -> Floats:
        """The linear predictor of the other terms."""
        rows = self.adjustment.model.rows(newdata, with_strata=False)
        return rows.padded(linear_predictor(self.adjustment, rows, None, "sample").estimate)

    def concordance(self, with_offset: bool) -> float:
        """Harrell's C on the rows fitted."""
        problem = self.fit.model.problem
        score = self.contrast @ problem.base[:-1] + with_offset * problem.offset
        return float(harrell(score[None], problem.rows)[0])

    @property
    def follow_up(self) -> FollowUp:
        """A row for each row of the sample."""
        sample = self.fit.model.design.sample
        response = sample.response
        return FollowUp(response.start, response.stop, response.event > 0, None, sample.weights)
