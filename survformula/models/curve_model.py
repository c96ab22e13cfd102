"""What the models with a formula for their baseline share."""

from collections.abc import Sequence
from dataclasses import dataclass

from survformula.arrays import Floats
from survformula.engine.likelihood import Evaluation
from survformula.engine.penalties import Penalty
from survformula.engine.poisson import PoissonLikelihood
from survformula.engine.risk_sets import FollowUp, Pieces, over_pieces
from survformula.engine.solve import Estimate
from survformula.engine.sweep import Sweep
from survformula.models.baseline_formula import BaselineFormula
from survformula.models.baselines import CurveBaseline
from survformula.models.model import Model


@dataclass(frozen=True, eq=False)
class CurveModel(Model):
    pieces: Pieces
    curve: BaselineFormula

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

    def likelihood(self) -> PoissonLikelihood:
        episodes = self.design.episodes
        rows, order = episodes.follow_up.sorted()
        sets, _ = over_pieces(rows, self.pieces)
        events = rows.take(rows.counted.nonzero()[0])
        times = self.read_at(events.stop)
        return PoissonLikelihood(
            Sweep(self.predictor(order), sets),
            rows,
            times,
            self.curve(sets.strata, sets.times),
            self.curve(events.stratum_codes, times),
            self.intercepts,
            self.constant(rows),
            None if episodes.brackets is None else episodes.brackets[order],
        )

    def baseline(self, estimate: Estimate, evaluation: Evaluation) -> CurveBaseline:
        return CurveBaseline(self.curve, estimate.coef, self.pieces)
