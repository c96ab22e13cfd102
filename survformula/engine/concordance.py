"""The concordance of risks with survival times, and its infinitesimal-jackknife error.

A pair is an event and a row that outlives it: one still at risk in the same stratum, and not itself
an event at that time. The pair is concordant if the event has the higher risk; tied risks count a half.

Number the distinct event times of all strata as *slots*. A row outlives the events of the slots
``first <= slot < last``. All that the estimate and its error need is then two tallies: for each event
the weight of the lower risks that outlive it, and for each row the weight of the higher risks that
it outlives. Fixed risks are tallied in rank order, in O(n log n); risks that vary in time, by tiles.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.intervals import range_counts
from survformula.engine.pair_tallies import (
    Spans,
    Tally,
    tally_crowd,
    tally_few,
    tally_ranks,
    tally_tile,
    tie_tolerance,
)
from survformula.engine.risk_sets import FollowUp, RiskSets
from survformula.engine.timeline import Timeline, dense_codes, running_total
from survformula.errors import ArgumentError, choose

TIME_WEIGHTS = ("n", "S", "S/G", "n/G2", "I")
_RANK_FROM_PAIRS = 100_000
_RANK_FROM_TIED_EVENTS = 32
_TILE_EVENTS, _TILE_ROWS = 128, 512

RiskAt = Callable[[Ints, Floats], Floats]


@dataclass(frozen=True)
class Concordance:
    """The estimate, its error, and R's weighted counts of pairs (x is the risk and y the time).

    The estimate is NaN where no pair can be compared. ``by_stratum`` has the five counts of each stratum.
    """

    concordance: float
    se: float
    concordant: float
    discordant: float
    tied_x: float
    tied_y: float
    tied_xy: float
    by_stratum: Floats = field(compare=False, repr=False)


def concordance(
    risk: Floats,
    stop: Floats,
    event: Bools,
    *,
    start: Floats | None = None,
    strata: Ints | None = None,
    weights: Floats | None = None,
    cluster: Ints | None = None,
    timewt: str = "n",
    ymax: float | None = None,
    with_se: bool = True,
    with_counts: bool = True,
) -> Concordance:
    """R's ``concordance`` of a Cox fit: a higher ``risk`` (a linear predictor) means an earlier event.

    ``strata`` and ``cluster`` are codes from 0. Events after ``ymax`` start no pair. Without
    ``with_se`` the error is NaN, and so are the counts of pairs without ``with_counts``.
    """
    pairs = _PairsOnTimeline(stop, event, start, strata, weights, timewt, ymax)
    return _fixed_concordance(risk, pairs, cluster, with_se, with_counts)


def concordance_over(risk: Floats, sets: RiskSets, rows: FollowUp, cluster: Ints | None) -> Concordance:
    """The estimate and its error for rows whose risk sets at the event times are at hand."""
    event = rows.counted
    spans = Spans(sets.first, sets.last - event, np.ones(len(risk)) if rows.weights is None else rows.weights)
    survivors = range_counts(spans.first, spans.last, sets.size, spans.weight)
    pairs = _Pairs(spans, event.nonzero()[0], survivors)
    return _fixed_concordance(risk, pairs, cluster, with_se=True, with_counts=False)


def _fixed_concordance(
    risk: Floats, pairs: "_Pairs", cluster: Ints | None, with_se: bool, with_counts: bool
) -> Concordance:
    own = risk[pairs.events]
    if len(risk) * max(len(own), 4) < _RANK_FROM_PAIRS:
        tally = tally_few(risk, pairs.rows, pairs.events, pairs.event_weight)
    else:
        tally = tally_ranks(risk, pairs.rows, pairs.events, pairs.event_weight, with_se)
    return pairs.summarise(tally, own, cluster, with_se, with_counts)


def varying_concordance(
    risk_at: RiskAt,
    stop: Floats,
    event: Bools,
    *,
    start: Floats | None = None,
    strata: Ints | None = None,
    weights: Floats | None = None,
    cluster: Ints | None = None,
    timewt: str = "n",
    ymax: float | None = None,
    with_se: bool = True,
    with_counts: bool = True,
) -> Concordance:
    """The concordance when each pair is ranked by its risks at the event's time.

    ``risk_at(rows, times)`` gives a row for each row and a column for each of the distinct, sorted
    times; its values at times when a row is not at risk are ignored. The result is that of
    `concordance` on the data split at every event time, clustered by row unless ``cluster`` is given.
    """
    pairs = _PairsOnTimeline(stop, event, start, strata, weights, timewt, ymax)
    own = np.empty(len(pairs.events))
    total = Tally(np.zeros(len(own)), np.zeros(len(own)), np.zeros(len(stop)))
    by_last = pairs.rows.last.argsort()
    ordered = pairs.rows.take(by_last)
    for block, is_crowd in _event_blocks(pairs.slot):
        events, slot, event_weight = pairs.events[block], pairs.slot[block], pairs.event_weight[block]
        low, high = ordered.last.searchsorted([slot[0], pairs.stratum_end(slot[-1])], side="right")
        places = low + np.flatnonzero(ordered.first[low:high] <= slot[-1])
        times, column = dense_codes(pairs.time[slot])
        own[block] = risk_at(events, times)[np.arange(len(events)), column]
        size = max(1, len(places)) if is_crowd else _TILE_ROWS
        for begin in range(0, len(places), size):
            chunk = places[begin : begin + size]
            risk, rows = risk_at(by_last[chunk], times), ordered.take(chunk)
            if is_crowd:
                tally = tally_crowd(risk[:, 0], rows.weight, own[block], event_weight)
            else:
                in_order = np.array_equal(column, np.arange(len(column)))
                risk = risk if in_order else risk.take(column, axis=1)
                tally = tally_tile(risk, rows, own[block], slot, event_weight)
            total.lower[block] += tally.lower
            total.equal[block] += tally.equal
            total.outlived[by_last[chunk]] += tally.outlived
    return pairs.summarise(total, own, cluster, with_se, with_counts)


class _Pairs:
    """Who outlives whom, and with what weight: everything that does not depend on the risks."""

    def __init__(self, rows: Spans, events: Ints, survivors: Floats, strata: Ints | None = None) -> None:
        self.rows, self.events, self._survivors, self._strata = rows, events, survivors, strata
        self.slot, self.event_weight = rows.last[events], rows.weight[events]

    def summarise(
        self, tally: Tally, own: Floats, cluster: Ints | None, with_se: bool, with_counts: bool
    ) -> Concordance:
        """The estimate and counts; the error is the norm of the estimate's derivatives in the log weights."""
        survivors = self._survivors[self.slot]
        comparable, outliving = float(self.event_weight.dot(survivors)), tally.lower + tally.equal * 0.5
        ordered = float(self.event_weight.dot(outliving))
        estimate = ordered / comparable if comparable > 0 else np.nan
        se = np.nan
        if with_se and comparable > 0:
            events_before = running_total(np.bincount(self.slot, self.event_weight, len(self._survivors)))
            outlived = events_before[self.rows.last] - events_before[self.rows.first]
            influence = self.rows.weight * (tally.outlived - estimate * outlived)
            influence[self.events] += self.event_weight * (outliving - estimate * survivors)
            if cluster is not None:
                influence = np.bincount(cluster, influence)
            se = float(influence.dot(influence)) ** 0.5 / comparable
        if not with_counts:
            return Concordance(estimate, se, np.nan, np.nan, np.nan, np.nan, np.nan, np.empty((0, 5)))
        counts = self._counts(tally, survivors, own)
        concordant, discordant, tied_x, tied_y, tied_xy = counts.sum(axis=0).tolist()
        return Concordance(estimate, se, concordant, discordant, tied_x, tied_y, tied_xy, counts)

    def _counts(self, tally: Tally, survivors: Floats, own: Floats) -> Floats:
        """R's five counts of pairs, with a row for each stratum."""
        tied_time, tied_both = self._tied(self.slot), self._tied_on_both(own)
        higher = survivors - tally.lower - tally.equal
        by_event = (tally.lower, higher, tally.equal, tied_time - tied_both, tied_both)
        if self._strata is None:
            return np.maximum([[self.event_weight @ pairs for pairs in by_event]], 0)
        strata, size = self._strata[self.events], self._strata.max() + 1
        return np.maximum([np.bincount(strata, self.event_weight * pairs, size) for pairs in by_event], 0).T

    def _tied(self, group: Ints) -> Floats:
        """Half the weight of the other events in each event's group, so that a pair counts once."""
        weight = self.rows.weight[self.events]
        return (np.bincount(group, weight)[group] - weight) / 2

    def _tied_on_both(self, own: Floats) -> Floats:
        is_new = np.diff(np.sort(own)) > tie_tolerance(own)
        if is_new.all():
            return np.zeros(len(own))
        rank = np.empty(len(own), dtype=np.intp)
        rank[own.argsort()] = running_total(is_new)
        return self._tied(dense_codes(rank * len(self._survivors) + self.slot)[1])


class _PairsOnTimeline(_Pairs):
    """The pairs of rows given by their times."""

    def __init__(
        self,
        stop: Floats,
        event: Bools,
        start: Floats | None,
        strata: Ints | None,
        weights: Floats | None,
        timewt: str,
        ymax: float | None,
    ) -> None:
        if choose("timewt", timewt, TIME_WEIGHTS) in ("S/G", "n/G2") and start is not None:
            raise ArgumentError(
                f'timewt="{timewt}" needs the censoring distribution, which (start, stop] rows do not give. '
                'Use "n", "S" or "I".'
            )
        line = Timeline(stop, start, strata)
        weight = np.ones(len(stop)) if weights is None else np.asarray(weights, dtype=float)
        event = np.asarray(event, dtype=bool)
        at_risk, deaths = line.at_risk(weights), line.leaving(weight * event)
        is_slot = deaths > 0 if ymax is None else (deaths > 0) & (line.time <= ymax)
        self._slots_before = running_total(is_slot)
        self._runs, self.time = line.runs, line.time[is_slot]
        counted = event & is_slot[line.exit]
        if line.entry is not None:
            first = self._slots_before[line.entry]
        else:
            first = (
                np.zeros(len(stop), dtype=np.intp)
                if strata is None
                else self._slots_before[line.runs.starts][strata]
            )
        rows = Spans(first, self._slots_before[1:][line.exit] - counted, weight)
        super().__init__(rows, counted.nonzero()[0], (at_risk - deaths)[is_slot], strata)
        if timewt != "n":
            self.event_weight *= _pair_scale(line, weight, at_risk, deaths, timewt)[is_slot][self.slot]

    def stratum_end(self, slot: int) -> int:
        """The slot after the last one of this slot's stratum."""
        cell = self._slots_before.searchsorted(slot, side="right") - 1
        return int(self._slots_before[self._runs.ends[self._runs.owner[cell]]])


def _pair_scale(line: Timeline, weight: Floats, at_risk: Floats, deaths: Floats, timewt: str) -> Floats:
    """The factor on each pair of a cell: the time's weight, shared among those at risk."""
    at_risk = np.where(at_risk > 0, at_risk, np.inf)
    if timewt == "I":
        return 1 / at_risk
    runs = line.runs
    survival = runs.previous(runs.accumulate(1 - deaths / at_risk, np.multiply), 1.0)
    # With right censoring, at_risk = size * S * G, so this is 1 / G.
    scale = np.bincount(runs.owner, line.leaving(weight))[runs.owner] * survival / at_risk
    return scale if timewt == "S" else scale**2


def _event_blocks(slot: Ints) -> list[tuple[Ints, bool]]:
    """Events in slot order: tiles of events with few ties, and each crowd of tied events alone."""
    order = slot.argsort(kind="stable")
    in_crowd = np.bincount(slot)[slot[order]] >= _RANK_FROM_TIED_EVENTS
    few, crowded = order[~in_crowd], order[in_crowd]
    crowds = np.split(crowded, np.flatnonzero(np.diff(slot[crowded])) + 1) if len(crowded) else []
    tiles = [(few[begin : begin + _TILE_EVENTS], False) for begin in range(0, len(few), _TILE_EVENTS)]
    return tiles + [(crowd, True) for crowd in crowds]
