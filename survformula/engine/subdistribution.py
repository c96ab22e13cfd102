"""The rows and weights that turn a Cox fit into Fine and Gray's (1999) subdistribution model.

A subject who has a competing event at T stays in the risk set, weighted at time t by the chance of
still being observed: G(t-) H(t-) / G(T-) H(T-). G is the Kaplan-Meier curve of censoring and H the
product-limit distribution of entry times (Geskus 2011). The weight is constant between censoring and
entry times, so the subject needs one row for each such segment that holds an event of interest.
At tied times, events come first, then censorings, then entries.
"""

from typing import NamedTuple

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.intervals import limit_table
from survformula.errors import DataError

COARSER_TIMES = "Round the times, so that there are fewer distinct ones, or fit cause-specific models."


class CompetingRows(NamedTuple):
    """Rows ``(start, stop]`` and how each begins and ends; a row between two others has no flag set."""

    start: Floats
    stop: Floats
    enters: Bools
    censored: Bools
    of_interest: Bools
    competing: Bools


class Extended(NamedTuple):
    """The new rows: the row each came from, and 0 for that row itself or 1, 2, ... for its extensions."""

    row: Ints
    repeat: Ints
    start: Floats
    stop: Floats
    weight: Floats


class _Plan(NamedTuple):
    """One stratum's rows, each followed by the segments ``first <= j < last``."""

    rows: Ints
    stop: Floats
    log_observed: Floats
    first: Ints
    last: Ints
    segment_start: Floats
    segment_stop: Floats
    segment_log_observed: Floats


def extend_rows(follow_up: CompetingRows, strata: Ints, columns: int) -> Extended:
    """Extend the rows that end in a competing event, stratum after stratum.

    ``columns`` is the width of the table that the caller will build.
    """
    order = np.argsort(strata, kind="stable")
    delayed = bool(follow_up.start[follow_up.enters].max() > follow_up.stop.min())
    plans, segments = [], 0
    for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        plans.append(_plan(CompetingRows(*(part[rows] for part in follow_up)), rows, segments, delayed))
        segments += len(plans[-1].segment_start)
    plan = _Plan(*map(np.concatenate, zip(*plans, strict=True)))
    counts = plan.last - plan.first + 1
    limit_table(int(counts.sum()), columns, COARSER_TIMES)

    heads = np.cumsum(counts) - counts
    repeat = np.arange(counts.sum())
    repeat -= np.repeat(heads, counts)
    segment = np.repeat(plan.first, counts)
    segment += repeat
    # Position 0 stands in for the segment before the first; the rows themselves overwrite what it gives.
    start, stop = np.append(0.0, plan.segment_start)[segment], np.append(0.0, plan.segment_stop)[segment]
    weight = np.exp(np.append(0.0, plan.segment_log_observed))[segment]
    weight *= np.repeat(np.exp(-plan.log_observed), counts)
    start[heads], stop[heads], weight[heads] = follow_up.start[plan.rows], plan.stop, 1.0
    return Extended(np.repeat(plan.rows, counts), repeat, start, stop, weight)


def _plan(data: CompetingRows, rows: Ints, segments_before: int, delayed: bool) -> _Plan:
    breaks, log_observed, restarts = _chance_of_being_observed(data, delayed)
    ends = np.append(breaks, data.stop.max())
    own = np.searchsorted(breaks, data.stop, side="left")
    needed = np.unique(own[data.of_interest])
    if data.competing.any() and len(needed) and restarts[own[data.competing].min()] < restarts[needed[-1]]:
        entry = breaks[np.searchsorted(restarts, restarts[needed[-1]]) - 1]
        raise DataError(
            f"Nobody is at risk just before the entry at time {entry:g}, so the "
            "weights of those with an earlier competing event are not defined. Start follow-up later."
        )
    first = np.where(data.competing, np.searchsorted(needed, own, side="right"), len(needed))
    return _Plan(
        rows,
        np.where(data.competing, ends[own], data.stop),
        log_observed[own],
        first + segments_before,
        np.full(len(rows), len(needed) + segments_before),
        np.append(np.nan, breaks)[needed],
        ends[needed],
        log_observed[needed],
    )


def _chance_of_being_observed(data: CompetingRows, delayed: bool) -> tuple[Floats, Floats, Ints]:
    """The times at which G H changes; its log on each segment; how often the risk set has emptied.

    H counts only if entry is ``delayed``, that is, if someone enters after another has left.
    """
    censorings, entries = np.sort(data.stop[data.censored]), np.sort(data.start[data.enters])
    breaks = np.union1d(censorings, entries) if delayed else np.unique(censorings)
    leaving, joining = (
        np.searchsorted(times, breaks, side="right") - np.searchsorted(times, breaks)
        for times in (censorings, entries)
    )
    after = np.searchsorted(np.sort(data.start), breaks, side="right")
    after -= np.searchsorted(np.sort(data.stop), breaks, side="right")
    staying = after - joining
    # G falls by staying / (staying + leaving), and H rises by (staying + joining) / staying.
    step = np.divide(
        after if delayed else staying, staying + leaving, out=np.ones(len(breaks)), where=staying > 0
    )
    restarts = np.cumsum((staying == 0) & (joining > 0))
    return breaks, np.append(0.0, np.cumsum(np.log(step))), np.append(0, restarts)
