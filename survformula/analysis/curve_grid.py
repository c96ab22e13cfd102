"""The times at which a fit's curves step, with the counts of the fitted rows at each."""

from dataclasses import fields, replace

import numpy as np

from survformula.analysis.curves import reaching
from survformula.arrays import Bools, Floats
from survformula.engine.risk_sets import FollowUp
from survformula.engine.timeline import Timeline
from survformula.models.baselines import CurveBaseline, StepBaseline
from survformula.models.fitted import Fitted

# A continuous curve also has steps at this many even times, for its quantiles, area and plot.
_EVEN_TIMES = 500


def _followed(fitted: Fitted, start_time: float | None) -> tuple[FollowUp, Bools]:
    """The episodes that the curves cover, and which of them are the last of their rows."""
    episodes = fitted.design.episodes
    rows = episodes.follow_up
    rows = replace(
        rows,
        stop=np.minimum(rows.stop, fitted.model.last_time),
        event=rows.event if episodes.brackets is None else rows.event | episodes.brackets,
        weights=np.ones(rows.n) if rows.weights is None else rows.weights,
    )
    is_last = np.ones(rows.n, bool) if episodes.owner is None else np.diff(episodes.owner, append=-1) != 0
    kept = np.ones(rows.n, bool) if start_time is None else reaching(rows.stop, start_time)
    if rows.start is not None:
        kept &= rows.start < rows.stop
    return (rows, is_last) if kept.all() else (rows.take(kept.nonzero()[0]), is_last[kept])


def _with_steps(rows: FollowUp, cuts: Floats, begin: float, n_strata: int) -> FollowUp:
    """Add rows of no weight that end at the cut points, and at even times."""
    last = rows.stop.max()
    times = np.union1d(cuts, np.linspace(begin, last, _EVEN_TIMES + 1))
    times = times[(times > begin) & (times <= last)]
    stop, strata = np.tile(times, n_strata), np.arange(n_strata).repeat(len(times))
    added = FollowUp(
        np.nextafter(stop, -np.inf), stop, np.zeros(len(stop), bool), strata, np.zeros(len(stop))
    )
    present = [field.name for field in fields(rows) if getattr(rows, field.name) is not None]
    return replace(rows, **{name: np.append(getattr(rows, name), getattr(added, name)) for name in present})


class CurveGrid:
    """`records` counts each stratum's rows, and `continuous` says whether curves move between steps."""

    def __init__(self, fitted: Fitted, start_time: float | None) -> None:
        n_strata = int(fitted.design.episodes.follow_up.stratum_codes.max()) + 1
        rows, is_step = _followed(fitted, start_time)
        self.records = np.bincount(rows.stratum_codes[is_step], minlength=n_strata)
        self.continuous = False
        if isinstance(fitted.baseline, StepBaseline | CurveBaseline):
            self.continuous, cuts = True, fitted.baseline.pieces.cuts
            rows = _with_steps(rows, cuts, cuts[0] if start_time is None else start_time, n_strata)
            is_step = np.append(is_step, np.ones(rows.n - len(is_step), bool))
        line, weights = Timeline(rows.stop, rows.start, rows.strata), rows.weights
        assert weights is not None
        leaving = (line.leaving(weights * chosen) for chosen in (rows.event, is_step & ~rows.event))
        shown = line.leaving(1.0 * (is_step | rows.event)) > 0
        self._counts = np.array([line.time, line.at_risk(weights), *leaving])[:, shown]
        self._bounds = line.runs.owner[shown].searchsorted(np.arange(n_strata + 1))

    def of(self, stratum: int) -> Floats:
        """The rows ``time n_risk n_event n_censor``."""
        return self._counts[:, self._bounds[stratum] : self._bounds[stratum + 1]]
