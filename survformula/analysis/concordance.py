"""The concordance of a fit with its own data or with new data."""

from typing import Any

import numpy as np

from survformula.analysis.outcomes import Cohort, require_event_times, tied
from survformula.analysis.prediction import RelativeHazard, row_offsets
from survformula.arrays import Floats, Ints
from survformula.engine.concordance import Concordance, concordance, concordance_over, varying_concordance
from survformula.engine.partial import PartialLikelihood
from survformula.models.cox import CoxModel
from survformula.models.fitted import Fitted

# A time-varying concordance compares every row at every event time.
_CHEAP_CELLS = 50_000_000
_CHEAP_TIMES = 100


def is_cheap(fitted: Fitted) -> bool:
    """Whether the concordance costs little beside the fit."""
    if not any(block.varies for block in fitted.design.blocks):
        return True
    rows = fitted.design.episodes.follow_up
    times = np.unique(rows.stop[rows.event])
    at_risk = times.searchsorted(rows.stop, "right") - (
        0 if rows.start is None else times.searchsorted(rows.start)
    )
    return len(times) <= _CHEAP_TIMES or 2 * at_risk.sum() <= _CHEAP_CELLS


def summary_concordance(fitted: Fitted) -> Concordance:
    """The estimate and its error on the fit's own rows; a plain Cox fit lends its risk sets."""
    likelihood, episodes = fitted.likelihood, fitted.design.episodes
    if (
        not (isinstance(fitted.model, CoxModel) and isinstance(likelihood, PartialLikelihood))
        or likelihood.sweep.predictor.varies
        or episodes.owner is not None
    ):
        return fit_concordance(fitted, with_counts=False)
    predictor, clusters = likelihood.sweep.predictor, fitted.model.independent_rows
    risk = predictor.fixed_log_hazard(fitted.coef)
    if (effects := fitted.design.group_offsets(fitted.estimate.groups)) is not None:
        risk += effects[predictor.order]
    return concordance_over(
        risk,
        likelihood.sweep.sets,
        likelihood.rows,
        None if clusters is None else clusters[predictor.order],
    )


def fit_concordance(
    fitted: Fitted,
    cohort: Cohort | None = None,
    timewt: str = "n",
    ymax: float | None = None,
    with_se: bool = True,
    with_counts: bool = True,
) -> Concordance:
    """Pairs are compared within strata, by their hazards at the earlier one's event."""
    design, model = fitted.design, fitted.model
    if cohort is None:
        require_event_times(design.sample.response)
        episodes = design.episodes
        rows, known = episodes.follow_up, None
        rows = tied(fitted, rows) if episodes.owner is None else rows
        hazard = RelativeHazard(fitted, design.blocks, fitted.episode_offsets, centred=False)
        clusters = model.independent_rows
        cluster = episodes.owner if clusters is None else episodes.spread(clusters)
    else:
        rows, known, cluster = cohort.follow_up, cohort.known, cohort.cluster
        hazard = RelativeHazard(fitted, cohort.rows.blocks, row_offsets(fitted, cohort.rows), centred=False)
    options: dict[str, Any] = {"start": rows.start, "strata": rows.strata, "weights": rows.weights}
    options |= {
        "cluster": cluster,
        "timewt": timewt,
        "ymax": ymax,
        "with_se": with_se,
        "with_counts": with_counts,
    }
    if not hazard.varying:
        risk = hazard.fixed if known is None else hazard.fixed[known]
        return concordance(model.risk_sign * risk, rows.stop, rows.event, **options)

    def risk_at(chosen: Ints, times: Floats) -> Floats:
        return hazard(chosen if known is None else known[chosen], model.read_at(times))

    return varying_concordance(risk_at, rows.stop, rows.event, **options)
