"""The generalized Cox model: the full likelihood, with a curve for the log-baseline.

The hazard is integrated by Gauss-Legendre points between the knots of every term. Pieces on which
the fitted hazard is not yet resolved are split, and the model fitted again.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from survformula.arrays import Floats
from survformula.bases.splines import quantiles
from survformula.design.design import Design
from survformula.design.reading import open_data, read_design, survival_response
from survformula.engine.blocks import ONLY_ROW
from survformula.engine.intervals import distinct
from survformula.engine.risk_sets import Pieces
from survformula.engine.solve import Estimate
from survformula.errors import DataError, warn
from survformula.formula.request import Request
from survformula.models.baseline_formula import BaselineFormula
from survformula.models.curve_model import CurveModel
from survformula.models.model import check_robust, require_one_event_type

POINTS = 12
MAX_PIECES = 5000
_MOST_ADDED_PIECES = 150
_TOLERANCE = 1e-7  # of the mean cumulative hazard, for an estimate that overstates the error
_PROBE_ROWS = 200
# One less is divisible by 1 to 12, so the usual quantiles of this many quantiles are the data's own.
_KNOT_SAMPLE = 27_721


@dataclass(frozen=True, eq=False)
class GeneralizedCox(CurveModel):
    added_pieces: int = 0

    name = "gcm"

    def _errors(self, pieces: Pieces, estimate: Estimate) -> Floats:
        """Each piece's share of the error in the cumulative hazards of some typical rows."""
        design, rows = self.design, self.design.episodes.follow_up
        probe = np.unique(np.linspace(0, rows.n - 1, _PROBE_ROWS).astype(np.intp))
        chosen, times = rows.take(probe), pieces.times.ravel()
        strata, where = np.unique(chosen.stratum_codes, return_inverse=True)
        baseline = self.curve(strata.repeat(len(times)), np.tile(times, len(strata)))
        log_hazard = (baseline @ estimate.coef[: baseline.shape[1]]).reshape(len(strata), -1)[where]
        for block, centre, run in zip(design.blocks, self.centres, design.slices, strict=True):
            coef = estimate.coef[self.columns][run]
            log_hazard += block.log_hazard(probe, times, coef)
            log_hazard -= 0 if centre is None else centre.log_hazard(ONLY_ROW, times, coef)
        log_hazard += 0 if design.offset is None else design.offset[probe, None]
        start = pieces.cuts[0] if chosen.start is None else chosen.start[:, None]
        at_risk = (pieces.cuts[:-1] < chosen.stop[:, None]) & (pieces.cuts[1:] > start)
        with np.errstate(all="ignore"):
            errors = np.where(at_risk, pieces.error(np.exp(log_hazard).reshape(len(probe), -1, POINTS)), 0)
        return np.nan_to_num(errors.mean(axis=0), posinf=0) / (self.nevent / rows.n)

    def refined(self, estimate: Estimate) -> Self | None:
        pieces, room = self.pieces, _MOST_ADDED_PIECES - self.added_pieces
        if not estimate.converged or estimate.infinite.any():
            return None
        tolerance = _TOLERANCE
        while (errors := self._errors(pieces, estimate)).max() > tolerance and room > 0:
            tolerance = _TOLERANCE / 10  # a margin, since the next fit moves a little
            worst = np.argsort(-errors)[: min(room, np.count_nonzero(errors > tolerance))]
            low, high = pieces.cuts[worst], pieces.cuts[worst + 1]
            # A hazard that is infinite at time 0 needs pieces that shrink geometrically.
            added = np.where(
                low == 0, high / 16, np.where(high > 4 * low, np.sqrt(np.abs(low * high)), (low + high) / 2)
            )
            pieces, room = (
                Pieces(np.union1d(pieces.cuts, np.where(low < 0, (low + high) / 2, added)), POINTS),
                room - len(worst),
            )
        if pieces is not self.pieces:
            return replace(self, pieces=pieces, added_pieces=_MOST_ADDED_PIECES - room)
        if errors.sum() > 1e-3:
            warn(
                "The hazard is too rough in time to integrate accurately. "
                "Use pem() or coxph() for this model."
            )
        return None


def _pieces(design: Design, curve: BaselineFormula, low: float, high: float) -> Pieces:
    scan = np.linspace(low, high, 4097)
    breaks = [curve.likely_breaks, *(block.breaks(scan) for block in design.blocks)]
    # A term that does not know its kinks gets many pieces to begin with.
    cuts = np.concatenate([scan[::128] if found is None else found for found in breaks])
    cuts = np.append(low, distinct(np.append(cuts[(cuts > low) & (cuts < high)], high)))
    if len(cuts) > MAX_PIECES:
        raise DataError(
            f"The terms change at {len(cuts):,} different times, and gcm() integrates over at most "
            f"{MAX_PIECES:,} pieces. Round the times of the records, or use coxph() or pem()."
        )
    parts = np.ceil(np.diff(cuts) / (high - low) * 5).astype(int)
    split = [np.linspace(a, b, count + 1) for a, b, count in zip(cuts, cuts[1:], parts, strict=False)]
    return Pieces(np.unique(np.concatenate(split)), POINTS)


def gcm_model(
    request: Request, baseline: str = "bs(tend, df=5)", robust: bool | None = None, tt: Any = None
) -> GeneralizedCox:
    data = open_data(request)
    response, node = survival_response(request, data), request.parsed.response
    assert node is not None
    require_one_event_type(request, response, "gcm", intervals=True)
    design = read_design(request, data, response, tt=tt)
    design.sample.require_events()
    rows, brackets = design.episodes.follow_up, design.episodes.brackets
    enters_late = design.sample.response.start is not None
    if not enters_late and (
        (rows.stop < 0).any() or (brackets is not None and not rows.stop[brackets].all())
    ):
        raise node.error("Follow-up starts at 0, but some times lie before it.", "Shift them.", DataError)
    low = float(rows.start.min()) if enters_late and rows.start is not None else 0.0
    events = rows.stop[rows.event]
    if brackets is not None and rows.start is not None:
        events = np.append(events, (rows.start + rows.stop)[brackets] / 2)
    high, times = float(rows.stop.max()), np.unique(events)
    if high <= low:
        raise node.error("There is no time at risk: every follow-up ends at 0.", kind=DataError)
    sample = quantiles(np.sort(events), np.linspace(0, 1, _KNOT_SAMPLE))
    sample[[0, -1]] = low, high
    curve = BaselineFormula.learn(baseline, design, sample, np.unique(sample[:: _KNOT_SAMPLE // 120]), None)
    if len(times) < len(curve.names) // max(len(curve.strata), 1) and not curve.penalties:
        raise node.error(
            f"There are only {len(times)} different event times, too few for the baseline {baseline}.",
            "Use pem(), whose baseline has a step for each interval between visits.",
            DataError,
        )
    return GeneralizedCox(design, check_robust(request, robust), _pieces(design, curve, low, high), curve)
