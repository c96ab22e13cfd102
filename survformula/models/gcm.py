"""The generalized Cox model: the full likelihood, with a curve for the log-baseline.

The hazard is integrated by Gauss-Legendre points between the knots of every term. Pieces on which
the fitted hazard is not yet resolved are split, and the model fitted again.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.bases.splines import quantiles
from survformula.design.design import Design
from survformula.design.reading import open_data, read_design, survival_response
from survformula.engine.blocks import ONLY_ROW, Block, Fixed, Product
from survformula.engine.intervals import distinct
from survformula.engine.quadrature import POINTS, Integrand, QuadratureLikelihood, refine
from survformula.engine.risk_sets import Pieces
from survformula.engine.solve import Estimate
from survformula.errors import DataError, SurvFormulaError, warn
from survformula.formula.nodes import Node
from survformula.formula.request import Request
from survformula.models.baseline_formula import BaselineFormula
from survformula.models.curve_model import CurveModel, stratum_spans
from survformula.models.model import check_robust, require_one_event_type

MAX_PIECES = 5000
_MOST_STRATA_CUT = 30
_LAST_EXITS_CUT = 40
_MOST_ADDED_PIECES = 200
_MOST_REFITS = 8
_LARGE_ERROR = 0.05  # in the log-likelihood
# One less is divisible by 1 to 12, so the usual quantiles of this many quantiles are the data's own.
_KNOT_SAMPLE = 27_721


class Accuracy(NamedTuple):
    """The error in the log-likelihood that a piece may bring, and the fewest pieces to begin with."""

    tolerance: float
    pieces: int


FINE, ROUGH = Accuracy(3e-7, 5), Accuracy(1e-3, 2)


def _spans(columns: Floats, others: Floats) -> bool:
    left_over = others - columns @ np.linalg.lstsq(columns, others)[0]
    return bool(np.abs(left_over).max() <= 1e-11 * np.abs(others).max())


@dataclass(frozen=True, eq=False)
class GeneralizedCox(CurveModel):
    tolerance: float
    added_pieces: int = 0
    refits: int = 0

    name = "gcm"
    likelihood_type = QuadratureLikelihood

    @cached_property
    def centres(self) -> list[Block | None]:
        """A product b(t)x is centred too if the baseline spans b, so that a large x cannot overflow."""
        blocks, times = self.design.blocks, self.pieces.times.ravel()
        products = {id(block.basis): block.basis for block in blocks if isinstance(block, Product)}
        spanned = set[int]()
        if products and not self.curve.penalties:
            curve = self.curve(np.zeros(len(times), dtype=np.intp), times)
            spanned = {key for key, basis in products.items() if _spans(curve, basis(times))}
        return [
            block.centre()
            if isinstance(block, Fixed) or (isinstance(block, Product) and id(block.basis) in spanned)
            else None
            for block in blocks
        ]

    def _integrand(self, estimate: Estimate) -> Integrand:
        design, coef, rows = self.design, estimate.coef[self.columns], self.design.episodes.follow_up
        strata, offsets = np.arange(max(len(self.curve.strata), 1)), design.offsets_with(estimate.groups)

        def baseline(times: Floats) -> Floats:
            columns = self.curve(strata.repeat(len(times)), np.tile(times, len(strata)))
            return (columns @ estimate.coef[: self.columns.start]).reshape(len(strata), -1)

        def terms(chosen: Ints, times: Floats) -> Floats:
            total = offsets[chosen, None]
            for block, centre, run in zip(design.blocks, self.centres, design.slices, strict=True):
                total = total + block.log_hazard(chosen, times, coef[run])
                total -= 0 if centre is None else centre.log_hazard(ONLY_ROW, times, coef[run])
            return total

        return Integrand(rows, baseline, terms)

    def refined_like(self, other: Self) -> Self:
        """With the cuts that a similar model turned out to need."""
        if not other.added_pieces:
            return self
        pieces = Pieces(np.union1d(self.pieces.cuts, other.pieces.cuts), POINTS)
        return replace(self, pieces=pieces, added_pieces=pieces.count - self.pieces.count)

    def refined(self, estimate: Estimate) -> Self | None:
        # Coefficients that are running away need only be kept from feeding on the integral's errors.
        settled = estimate.converged and not estimate.infinite.any()
        room = (_MOST_ADDED_PIECES - self.added_pieces) * (self.refits < _MOST_REFITS)
        tolerance = self.tolerance if settled else _LARGE_ERROR
        pieces, error = refine(self.pieces, self._integrand(estimate), tolerance, room, is_wild=not settled)
        if pieces is not self.pieces:
            added = self.added_pieces + pieces.count - self.pieces.count
            return replace(self, pieces=pieces, added_pieces=added, refits=self.refits + 1)
        if settled and error > _LARGE_ERROR:
            warn("The hazard is too rough in time to integrate accurately. Use pem() or coxph() instead.")
        return None


def _early_cuts(cuts: Floats, events: Floats) -> list[float]:
    """Cuts towards the start, for as long as the first piece's events crowd at its beginning."""
    low, width, added = cuts[0], cuts[1] - cuts[0], list[float]()
    events = events[events > low] - low
    while (count := events.searchsorted(width)) and events[count // 2] < width / 6:
        width /= 3
        added.append(low + width)
    return added


def _pieces(
    design: Design, curve: BaselineFormula, events: Floats, span: tuple[float, float], fewest: int
) -> Pieces:
    low, high = span
    scan = np.linspace(low, high, 4097)
    breaks = [curve.likely_breaks, *(block.breaks(scan) for block in design.blocks)]
    if 1 < len(curve.strata) <= _MOST_STRATA_CUT:
        breaks += stratum_spans(design.episodes.follow_up)
    if design.rank_ones():  # the search for a product goes furthest astray where few rows are left
        breaks.append(np.sort(design.episodes.follow_up.stop)[-_LAST_EXITS_CUT:])
    # A term that does not know its kinks gets many pieces to begin with.
    cuts = np.concatenate([scan[::128] if found is None else found for found in breaks])
    cuts = np.append(low, distinct(np.append(cuts[(cuts > low) & (cuts < high)], high)))
    if len(cuts) > MAX_PIECES:
        raise DataError(
            f"The terms change at {len(cuts):,} different times, and gcm() integrates over at most "
            f"{MAX_PIECES:,} pieces. Round the times of the records, or use coxph() or pem()."
        )
    parts = np.ceil(np.diff(cuts) / (high - low) * fewest).astype(int)
    split = [np.linspace(a, b, count + 1) for a, b, count in zip(cuts, cuts[1:], parts, strict=False)]
    cuts = np.unique(np.concatenate(split))
    return Pieces(np.union1d(cuts, _early_cuts(cuts, events)), POINTS)


def _span(design: Design, response: Node) -> tuple[float, float]:
    """From the first entry, or else from 0, to the last exit."""
    rows, brackets, entry = design.episodes.follow_up, design.episodes.brackets, design.sample.response.start
    if entry is None and ((rows.stop < 0).any() or (brackets is not None and not rows.stop[brackets].all())):
        raise response.error("Follow-up starts at 0, but some times lie before it.", "Shift them.", DataError)
    low, high = 0.0 if entry is None else float(entry.min()), float(rows.stop.max())
    if high <= low:
        raise response.error("There is no time at risk: every follow-up ends at 0.", kind=DataError)
    return low, high


def _event_times(design: Design) -> Floats:
    """In order; an interval's is its middle."""
    rows, brackets = design.episodes.follow_up, design.episodes.brackets
    times = rows.stop[rows.counted]
    if brackets is not None and rows.start is not None:
        times = np.append(times, (rows.start + rows.stop)[brackets] / 2)
    return np.sort(times)


def _learn_curve(baseline: str, design: Design, events: Floats, low: float, high: float) -> BaselineFormula:
    """With knots at quantiles of the event times, and the boundary from `low` to `high`."""
    sample = quantiles(events, np.linspace(0, 1, _KNOT_SAMPLE))
    sample[[0, -1]] = low, high
    return BaselineFormula.learn(baseline, design, sample, np.unique(sample[:: _KNOT_SAMPLE // 120]), None)


def _too_few_times(response: Node, count: int, baseline: str) -> SurvFormulaError:
    times = "is only one event time" if count == 1 else f"are only {count} different event times"
    return response.error(
        f"There {times}, too few for the baseline {baseline}.",
        'Use a simpler one, such as baseline="1"; or pem(), with a step for each interval between visits.',
        DataError,
    )


def gcm_model(
    request: Request,
    baseline: str = "bs(tend, df=5)",
    robust: bool | None = None,
    tt: Any = None,
    accuracy: Accuracy = FINE,
) -> GeneralizedCox:
    data = open_data(request)
    response, node = survival_response(request, data), request.parsed.response
    assert node is not None
    require_one_event_type(request, response, "gcm", intervals=True)
    # Ties mean nothing to a full likelihood, and merging the earliest of very skewed times would bias it.
    design = read_design(request, data, response, timefix=False, tt=tt)
    design.sample.require_events()
    (low, high), times = _span(design, node), _event_times(design)
    count = 1 + int(np.count_nonzero(np.diff(times)))
    try:
        curve = _learn_curve(baseline, design, times, low, high)
    except DataError:  # a spline in log(tend) cannot have its boundary at time 0
        if count == 1:
            raise _too_few_times(node, count, baseline) from None
        curve = _learn_curve(baseline, design, times, times[0], high)
    if count < len(curve.names) // max(len(curve.strata), 1) and not curve.penalties:
        raise _too_few_times(node, count, baseline)
    pieces = _pieces(design, curve, times, (low, high), accuracy.pieces)
    return GeneralizedCox(design, check_robust(request, robust), pieces, curve, accuracy.tolerance)
