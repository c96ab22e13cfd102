"""The piecewise-exponential model, fitted without splitting a row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from survformula.arrays import Floats
from survformula.caching import cached_property
from survformula.design.design import Design
from survformula.design.reading import open_data, read_design, survival_response
from survformula.engine.intervals import choose_cuts, interval_ranges, range_counts
from survformula.engine.likelihood import Evaluation
from survformula.engine.linalg import weighted
from survformula.engine.partial import PartialEvaluation, PartialLikelihood
from survformula.engine.risk_sets import FollowUp, Pieces, over_pieces
from survformula.engine.solve import Estimate
from survformula.engine.sweep import Sweep
from survformula.errors import ArgumentError, DataError
from survformula.formula.context import with_carets
from survformula.formula.request import Request
from survformula.models.baseline_formula import BaselineFormula
from survformula.models.baselines import StepBaseline
from survformula.models.curve_model import CurveModel
from survformula.models.model import Model, check_robust, require_one_event_type

# More split rows than this are thinned evenly to place knots. One less is divisible by 1 to 16,
# so the usual quantiles fall on the same values.
_MOST_KNOT_ROWS = 720_721


class OnIntervals:
    """A model whose hazard is constant on each of its `pieces`."""

    pieces: Pieces

    @property
    def kind(self) -> tuple[Any, ...]:
        return "pem", self.pieces.cuts.tobytes()

    @property
    def last_time(self) -> float:
        return float(self.pieces.cuts[-1])

    def describe(self) -> list[str]:
        return [f"  {self.pieces.count} intervals, from {self.pieces.cuts[0]:g} to {self.last_time:g}"]

    def read_at(self, times: Floats) -> Floats:
        return self.pieces.end_of(times)

    def constant(self, rows: FollowUp) -> float:
        """The offset's part of the Poisson log-likelihood: each event's log time in its last interval."""
        events = rows.take(rows.counted.nonzero()[0])
        begin = self.pieces.start_of(events.stop)
        begin = begin if events.start is None else np.maximum(begin, events.start)
        return float(weighted(np.log(events.stop - begin), events.weights).sum())


@dataclass(frozen=True, eq=False)
class CurvePem(OnIntervals, CurveModel):
    name = "pem"


@dataclass(frozen=True, eq=False)
class StepPem(OnIntervals, Model):
    pieces: Pieces

    name = "pem"
    profiled = True

    @cached_property
    def profiled_df(self) -> int:
        rows = self.design.episodes.follow_up
        cells = rows.stratum_codes * self.pieces.count + self.pieces.containing(rows.stop)
        return len(np.unique(cells[rows.counted]))

    def likelihood(self) -> PartialLikelihood:
        rows, order = self.design.episodes.follow_up.sorted()
        sets, last_nodes = over_pieces(rows, self.pieces, with_events_only=True)
        likelihood = PartialLikelihood(
            Sweep(self.predictor(order), sets), rows, last_nodes[rows.counted], False
        )
        likelihood.constant = self.constant(rows) + float(likelihood.deaths @ (np.log(likelihood.deaths) - 1))
        return likelihood

    def baseline(self, estimate: Estimate, evaluation: Evaluation) -> StepBaseline:
        assert isinstance(evaluation, PartialEvaluation)
        return StepBaseline(evaluation.jumps(), self.pieces)


def _learn_baseline(text: str, design: Design, cuts: Floats) -> BaselineFormula:
    """Knots and centring count the split rows, as glm() or gam() on them would."""
    rows = design.episodes.follow_up
    counts = range_counts(*interval_ranges(rows.start, rows.stop, cuts), len(cuts) - 1)
    ends, counts = cuts[1:][counts > 0], counts[counts > 0]
    if counts.sum() <= _MOST_KNOT_ROWS:
        sample = ends.repeat(counts)
    else:
        sample = ends[
            counts.cumsum().searchsorted(np.linspace(0, counts.sum() - 1, _MOST_KNOT_ROWS), "right")
        ]
    return BaselineFormula.learn(text, design, sample, ends, counts.astype(float))


def pem_model(
    request: Request,
    cut: Any = None,
    baseline: str = "interval",
    robust: bool | None = None,
    max_time: float | None = None,
    tt: Any = None,
) -> StepPem | CurvePem:
    data = open_data(request)
    response = survival_response(request, data)
    require_one_event_type(request, response, "pem")

    def cutter(changes: Floats) -> Floats:
        known = response.take(~response.missing & np.isfinite(response.stop))
        assert request.parsed.response is not None
        if known.start is None and (known.stop <= 0).any() and request.subset is not None:
            known = known.take(known.stop > 0)  # the subset may leave those rows out
        if not len(known.stop):
            raise request.parsed.response.error("No row has both a time and a status.", kind=DataError)
        return with_carets(
            request.parsed.response, choose_cuts, known.start, known.stop, known.event, cut, max_time, changes
        )

    # As in as_ped(), times are snapped to the cuts, and not to each other.
    design = read_design(request, data, response, timefix=False, tt=tt, cutter=cutter)
    cuts, rows = design.fitting.cuts, design.episodes.follow_up
    assert cuts is not None
    if request.subset is not None:  # refuse any times of 0 that it kept
        choose_cuts(rows.start, rows.stop, rows.event, cuts)
    design.sample.require_events()
    if not rows.counted.any():
        raise ArgumentError(
            f"No event comes before the last cut point, {cuts[-1]:g}. Extend cut= or max_time=."
        )
    robust = check_robust(request, robust)
    if isinstance(baseline, str) and baseline.strip(" ~") == "interval":
        return StepPem(design, robust, Pieces(cuts))
    return CurvePem(design, robust, Pieces(cuts), _learn_baseline(baseline, design, cuts))
