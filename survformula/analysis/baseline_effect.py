"""The hazard of a typical row: one whose columns, at each time, are the means of the fitted rows'."""

import numpy as np
from scipy.linalg import block_diag

from survformula.analysis.effects import Effect, event_times
from survformula.analysis.prediction import row_offsets
from survformula.arrays import Floats
from survformula.design.new_rows import NewRows
from survformula.engine.blocks import ONLY_ROW, Block, RowFactor
from survformula.engine.linalg import row_chunks
from survformula.models.fitted import Fitted

_MOST_TIMES = 300
_MOST_INTERVALS = 3000
# Columns that are no product of a row's values and a function of time are averaged over this many rows.
_AVERAGED_ROWS = 100


def _mean_columns(block: Block, n: int, times: Floats) -> Floats:
    if isinstance(block, RowFactor):
        return block.centre().grid(ONLY_ROW, times)[0]
    rows = np.linspace(0, n - 1, min(n, _AVERAGED_ROWS)).astype(np.intp)
    chunks = row_chunks(len(times), len(rows) * block.size, 1 << 21)
    means = [np.ma.masked_invalid(block.grid(rows, times[chunk])).mean(axis=0).filled(0) for chunk in chunks]
    return np.concatenate(means)


def _typical(fitted: Fitted, rows: NewRows, times: Floats) -> tuple[Floats, Floats]:
    """The typical row's log-hazard less the baseline's, and its derivatives by the coefficients."""
    gradient = np.zeros((len(times), len(fitted.estimate.coef)))
    for j, (block, centre) in enumerate(zip(rows.blocks, fitted.model.centres, strict=True)):
        gradient[:, fitted.run_of(j)] = _mean_columns(block, rows.n, times)
        if centre is not None:
            gradient[:, fitted.run_of(j)] -= centre.grid(ONLY_ROW, times)[0]
    return gradient @ fitted.estimate.coef + row_offsets(fitted, rows).mean(), gradient


def _along_time(
    times: Floats, values: Floats, gradient: Floats, covariance: Floats, variance: Floats | float = 0.0
) -> Effect:
    return Effect({"time": times}, gradient, np.zeros(len(covariance)), covariance, values, variance, "time")


def typical_log_hazard(fitted: Fitted, rows: NewRows, stratum: int, times: Floats) -> Effect:
    """NaN where the hazard is 0, as in an interval without events."""
    rates = fitted.baseline.rates(np.full(len(times), stratum), times)
    shift, gradient = _typical(fitted, rows, fitted.model.read_at(times))
    values = np.where(np.isfinite(rates.log_rate), rates.log_rate + shift, np.nan)
    return _along_time(times, values, rates.gradient + gradient, fitted.covariance, rates.variance)


def typical_log_cumulative_hazard(fitted: Fitted, rows: NewRows, stratum: int) -> Effect:
    """At the stratum's event times, or at evenly chosen ones if they are many."""
    steps = fitted.baseline.increments(stratum, event_times(fitted).max(keepdims=True))
    count = len(steps.times)
    if not count:
        return _along_time(steps.times, steps.times, np.empty((0, 0)), np.empty((0, 0)))
    shift, gradient = _typical(fitted, rows, steps.times)
    mass = steps.mass * np.exp(shift)
    kept = np.linspace(0, count - 1, min(count, _MOST_TIMES)).astype(np.intp)
    total = mass.cumsum()[kept]
    drift = ((steps.gradient + gradient) * mass[:, None]).cumsum(axis=0)[kept]
    # Beside the coefficients' errors, the sum gathers an independent error over each step.
    own = np.diff((steps.variance * np.exp(2 * shift)).cumsum()[kept], prepend=0)
    contrast = np.hstack([np.tri(len(kept)), drift]) / total[:, None]
    covariance = block_diag(np.diag(own), fitted.covariance)
    return _along_time(steps.times[kept], np.log(total), contrast, covariance)


def origin(fitted: Fitted) -> float:
    """Where follow-up starts."""
    start = fitted.design.sample.response.start
    return 0.0 if start is None else float(start.min())


def hazard_times(fitted: Fitted, stratum: int) -> Floats:
    """Where to read a stratum's hazard: an even grid, or the ends of the model's intervals."""
    model, rows, events = fitted.model, fitted.design.episodes.follow_up, event_times(fitted)
    last = min(rows.stop[rows.stratum_codes == stratum].max(), model.last_time)
    events = events[events <= last]
    grid = np.linspace(origin(fitted), last, _MOST_TIMES + 1)[1:]
    if np.isinf(model.last_time):
        return grid
    return np.unique(model.read_at(np.append(grid, events[:: len(events) // _MOST_INTERVALS + 1])))
