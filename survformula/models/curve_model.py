"""What the models with a formula for their baseline share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from survformula.arrays import Bools, Floats
from survformula.engine.likelihood import Evaluation
from survformula.engine.penalties import Penalty
from survformula.engine.poisson import PoissonLikelihood
from survformula.engine.risk_sets import FollowUp, Pieces, RiskSets, over_pieces
from survformula.engine.solve import Estimate
from survformula.engine.sweep import Sweep
from survformula.models.baseline_formula import BaselineFormula
from survformula.models.baselines import CurveBaseline
from survformula.models.model import Model


def stratum_spans(rows: FollowUp) -> tuple[Floats, Floats]:
    """Each stratum's first entry and last exit."""
    strata = rows.stratum_codes
    first, last = np.full(strata.max() + 1, np.inf), np.full(strata.max() + 1, -np.inf)
    np.minimum.at(first, strata, -np.inf if rows.start is None else rows.start)
    np.maximum.at(last, strata, rows.stop)
    return first, last


@dataclass(frozen=True, eq=False)
class CurveModel(Model):
    pieces: Pieces
    curve: BaselineFormula

    likelihood_type: ClassVar[type[PoissonLikelihood]] = PoissonLikelihood

    @property
    def baseline_names(self) -> Sequence[str]:
        return self.curve.names

    @property
    def baseline_penalties(self) -> Sequence[Penalty]:
        return self.curve.penalties

    @property
    def intercepts(self) -> Floats:
        return self.curve.intercepts

    def constant(self, rows: FollowUp) -> float:
        """The part of the log-likelihood that no coefficient changes."""
        return 0.0

    def _is_reached(self, rows: FollowUp, sets: RiskSets) -> Bools:
        """The nodes of pieces within their stratum's follow-up; beyond it, the curve may overflow."""
        (first, last), cuts = stratum_spans(rows), self.pieces.cuts
        piece = self.pieces.containing(sets.times)
        return (cuts[piece] < last[sets.strata]) & (cuts[piece + 1] > first[sets.strata])

    def likelihood(self) -> PoissonLikelihood:
        episodes = self.design.episodes
        rows, order = episodes.follow_up.sorted()
        sets, _ = over_pieces(rows, self.pieces)
        events = rows.take(rows.counted.nonzero()[0])
        times = self.read_at(events.stop)
        return self.likelihood_type(
            Sweep(self.predictor(order), sets),
            rows,
            times,
            self.curve(sets.strata, sets.times) * self._is_reached(rows, sets)[:, None],
            self.curve(events.stratum_codes, times),
            self.intercepts,
            self.constant(rows),
            None if episodes.brackets is None else episodes.brackets[order],
        )

    def baseline(self, estimate: Estimate, evaluation: Evaluation) -> CurveBaseline:
        return CurveBaseline(self.curve, estimate.coef, self.pieces)
