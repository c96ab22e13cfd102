"""The log-rank test and its G-rho family (Harrington and Fleming 1982)."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.product_limit import ProductLimit, inverse
from survformula.engine.timeline import Timeline, running_total
from survformula.errors import DataError

MAX_GROUPS = 2_000
MAX_GROUP_TIMES = 200_000_000


class LogRank(NamedTuple):
    """The test, and by group the rows and the (weighted) observed and expected events."""

    statistic: float
    df: int
    p: float
    n: Ints
    observed: Floats
    expected: Floats
    variance: Floats


def log_rank(
    stop: Floats,
    event: Bools,
    group: Ints,
    *,
    start: Floats | None = None,
    strata: Ints | None = None,
    rho: float = 0.0,
) -> LogRank:
    """Compare groups within strata, weighting each event time by the pooled S(t-) to the power ``rho``.

    ``df`` is the rank of the variance, and 0, with a NaN p-value, if no groups meet at any event.
    """
    line = Timeline(stop, start, strata)
    pooled = ProductLimit(line, event, None)
    has_events = pooled.n_event > 0
    weight = line.runs.previous(pooled.survival(), 1.0) ** rho if rho else np.ones(len(has_events))
    n = np.bincount(group)
    observed = np.bincount(group, weight[line.exit] * event)

    at_risk = _at_risk_by_group(line, has_events, group, len(n))
    hazard = weight * pooled.n_event * pooled.share
    expected = hazard[has_events] @ at_risk
    # The hypergeometric variance of each time's events among the groups.
    spread = weight * hazard * pooled.survivors * pooled.share * inverse(pooled.n_risk - 1)
    at_risk *= np.sqrt(spread[has_events])[:, None]
    variance = -(at_risk.T @ at_risk)
    np.fill_diagonal(variance, 0.0)
    np.fill_diagonal(variance, -variance.sum(axis=1))

    # Scaled to correlations, so that a tiny group is not mistaken for a lost degree of freedom.
    scale = np.sqrt(inverse(variance.diagonal()))
    values, vectors = np.linalg.eigh(variance * scale * scale[:, None])
    kept = values > 1e-10
    statistic = float((((observed - expected) * scale @ vectors)[kept] ** 2 / values[kept]).sum())
    df = int(kept.sum())
    return LogRank(
        statistic, df, float(chdtrc(df, statistic)) if df else np.nan, n, observed, expected, variance
    )


def _at_risk_by_group(line: Timeline, has_events: Bools, group: Ints, n_groups: int) -> Floats:
    """A row for each cell with events and a column for each group. Counts add exactly, across strata too."""
    before = running_total(has_events)
    n_times = int(before[-1])
    if n_groups > MAX_GROUPS or n_groups * n_times > MAX_GROUP_TIMES:
        raise DataError(
            f"A log-rank test of {n_groups:,} groups at {n_times:,} event times is past the limits of "
            f"{MAX_GROUPS:,} groups and {MAX_GROUP_TIMES:,} groups x times. "
            "Group a continuous variable with cut(), or test it with coxph()."
        )
    size = (n_times + 1) * n_groups
    change = np.bincount(before[line.first_cell()] * n_groups + group, minlength=size)
    change -= np.bincount(before[1:][line.exit] * n_groups + group, minlength=size)
    return change.reshape(-1, n_groups)[:-1].cumsum(axis=0, dtype=float)
