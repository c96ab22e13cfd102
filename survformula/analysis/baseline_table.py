"""The baseline hazard of a piecewise-exponential fit, in a few lines for its summary."""

import numpy as np

from survformula.analysis.summary import NumberTable
from survformula.arrays import Floats
from survformula.engine.linalg import quadratic_forms
from survformula.models.fitted import Fitted
from survformula.models.pem import CurvePem, StepPem
from survformula.ped.labels import interval_labels

MOST_ROWS = 12
MOST_STRATA = 6


def _stratum_rows(fitted: Fitted, stratum: int, bounds: Floats) -> Floats:
    """Between each pair of bounds: the events, the mean hazard and its error."""
    rows, steps = fitted.design.episodes.follow_up, fitted.baseline.increments(stratum, bounds)
    times = np.sort(rows.stop[rows.counted & (rows.stratum_codes == stratum)])
    mass, variance, drift = (
        np.add.reduceat(values, steps.ends[:-1])
        for values in (steps.mass, steps.variance, steps.gradient * steps.mass[:, None])
    )
    se, widths = np.sqrt(variance + quadratic_forms(drift, fitted.covariance)), np.diff(bounds)
    return np.column_stack([np.diff(times.searchsorted(bounds, "right")), mass / widths, se / widths])


def baseline_table(fitted: Fitted) -> tuple[str, NumberTable] | None:
    """A heading, and each interval's events and hazard; None for other kinds of fit.

    Many intervals are pooled into a few, whose hazard is the mean over time.
    """
    model = fitted.model
    if not isinstance(model, StepPem | CurvePem):
        return None
    cuts, strata = model.pieces.cuts, model.design.sample.strata
    levels = [""] if strata is None else [f"{level} " for level in strata.levels]
    shown = levels[:MOST_STRATA]
    count = min(len(cuts) - 1, max(MOST_ROWS // len(shown), 3))
    bounds = cuts[np.linspace(0, len(cuts) - 1, count + 1).round().astype(np.intp)]
    spans = interval_labels(np.array([float(f"{bound:.6g}") for bound in bounds]))
    values = np.vstack([_stratum_rows(fitted, stratum, bounds) for stratum in range(len(shown))])
    heading = "Baseline hazard " + (
        "for a typical row" if model.design.varies_in_time else "at the covariates' means"
    )
    heading += ", averaged over runs of intervals" * (len(bounds) < len(cuts))
    heading += f" (the first {len(shown)} of {len(levels):,} strata)" * (len(shown) < len(levels))
    labels = [level + span for level in shown for span in spans]
    return f"{heading}:", NumberTable(labels, ["events", "hazard", "se(hazard)"], values)
