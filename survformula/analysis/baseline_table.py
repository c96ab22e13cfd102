"""The baseline hazard of a piecewise-exponential fit, in a few lines for its summary."""

import numpy as np

from survformula.analysis.summary import NumberTable
from survformula.arrays import Ints
from survformula.engine.linalg import quadratic_forms
from survformula.models.fitted import Fitted
from survformula.models.pem import CurvePem, StepPem
from survformula.ped.labels import interval_labels

MOST_ROWS = 12


def _spread(count: int, most: int) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def baseline_table(fitted: Fitted) -> tuple[str, NumberTable] | None:
    """A heading, and each interval's events and hazard at the means; None for other kinds of fit.

    Among many intervals, some that are evenly spread stand for the rest.
    """
    model = fitted.model
    if not isinstance(model, StepPem | CurvePem):
        return None
    pieces, rows, strata = model.pieces, model.design.episodes.follow_up, model.design.sample.strata
    levels = [""] if strata is None else [f"{level} " for level in strata.levels]
    shown = np.arange(min(len(levels), MOST_ROWS // 2))
    intervals = _spread(pieces.count, max(MOST_ROWS // len(shown), 3))
    stratum, interval = shown.repeat(len(intervals)), np.tile(intervals, len(shown))
    cells = (rows.stratum_codes * pieces.count + pieces.containing(rows.stop))[rows.counted]
    events = (cells[:, None] == stratum * pieces.count + interval).sum(axis=0)
    rates = fitted.baseline.rates(stratum, pieces.cuts[interval + 1])
    hazard = np.exp(rates.log_rate)
    se = hazard * np.sqrt(rates.variance + quadratic_forms(rates.gradient, fitted.covariance))
    bounds = (pieces.cuts[j : j + 2] for j in interval)
    labels = [
        levels[code] + interval_labels(np.array([float(f"{end:.6g}") for end in ends]))[0]
        for code, ends in zip(stratum, bounds, strict=True)
    ]
    total = len(levels) * pieces.count
    part = "" if len(labels) == total else f" ({len(labels)} of {total:,} intervals)"
    where = "for a typical row" if model.design.varies_in_time else "at the covariates' means"
    table = NumberTable(labels, ["events", "hazard", "se(hazard)"], np.column_stack([events, hazard, se]))
    return f"Baseline hazard {where}{part}:", table
