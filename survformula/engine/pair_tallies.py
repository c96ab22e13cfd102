"""Ways to compare the risks of events with those of the rows that outlive them."""

from typing import NamedTuple

import numpy as np

from survformula.arrays import Floats, Ints, all_true, any_true
from survformula.engine.dominance import sums_below
from survformula.engine.timeline import running_total

# Equal covariates can get risks a few bits apart from BLAS; this close, relative to the largest, is a tie.
_TIE_TOLERANCE = 1e-14


class Spans(NamedTuple):
    """Rows, by the slots that they outlive. An event's own slot is its ``last``."""

    first: Ints
    last: Ints
    weight: Floats

    def take(self, index: Ints | slice) -> "Spans":
        return Spans(self.first[index], self.last[index], self.weight[index])


class Tally(NamedTuple):
    """By event, the lower and the equal risks that outlive it; by row, its concordant weight as survivor."""

    lower: Floats
    equal: Floats
    outlived: Floats


def tie_tolerance(risk: Floats) -> float:
    return _TIE_TOLERANCE * max(risk.item(risk.argmax()), -risk.item(risk.argmin())) if len(risk) else 0.0


def tally_tile(risk: Floats, rows: Spans, own: Floats, slot: Ints, event_weight: Floats) -> Tally:
    """Compare every row with every event. ``risk``, or its rank, has a column an event or one for all."""
    if risk.dtype.kind == "i":
        lower, equal = risk < own, risk == own
    else:
        tolerance = tie_tolerance(own)
        lower, equal = risk < own - tolerance, risk <= own + tolerance
        equal ^= lower
    if not len(slot):
        return Tally(np.zeros(0), np.zeros(0), np.zeros(len(risk)))
    highest = slot.item(slot.argmax())
    kind = np.int16 if highest < 32_000 else np.int32  # narrow integers compare faster
    narrow = slot.astype(kind)
    if any_true(rows.last <= highest):
        outlives = narrow < np.minimum(rows.last, highest + 1).astype(kind)[:, None]
        lower &= outlives
        equal &= outlives
    if any_true(rows.first > slot.item(slot.argmin())):
        entered = narrow >= np.minimum(rows.first, highest + 1).astype(kind)[:, None]
        lower &= entered
        equal &= entered
    weight = rows.weight
    if all_true(weight == 1) and all_true(event_weight == 1) and max(lower.shape) < 1 << 24:
        weight, event_weight = weight.astype(np.float32), event_weight.astype(np.float32)  # counts stay exact
    pairs = lower.astype(weight.dtype)
    lower_weight, outlived = weight.dot(pairs).astype(float), pairs.dot(event_weight).astype(float)
    if not any_true(equal):
        return Tally(lower_weight, np.zeros(len(own)), outlived)
    pairs[:] = equal
    return Tally(lower_weight, weight.dot(pairs).astype(float), outlived + pairs.dot(event_weight) / 2)


def tally_few(risk: Floats, rows: Spans, events: Ints, event_weight: Floats) -> Tally:
    """Fixed risks of fewer than 2**15 rows, as one tile of ranks, which compare faster than floats."""
    order, rank = risk.argsort(), np.zeros(len(risk), dtype=np.int16)
    ordered = risk[order]
    is_new = ordered[1:] - ordered[:-1] > tie_tolerance(risk[events])
    rank[order[1:]] = np.add.accumulate(is_new, dtype=np.int16)
    return tally_tile(rank[:, None], rows, rank[events], rows.last[events], event_weight)


def tally_crowd(risk: Floats, weight: Floats, own: Floats, event_weight: Floats) -> Tally:
    """Compare rows with events of one time, all of which they outlive, by placing them among the events."""
    order, tolerance = own.argsort(), tie_tolerance(own)
    not_above = (own[order] - tolerance).searchsorted(risk, side="right")
    below = (own[order] + tolerance).searchsorted(risk, side="left")
    lower, not_higher = np.empty((2, len(own)))
    lower[order] = np.bincount(not_above, weight, len(own) + 1).cumsum()[:-1]
    not_higher[order] = np.bincount(below, weight, len(own) + 1).cumsum()[:-1]
    before = running_total(event_weight[order])
    return Tally(lower, not_higher - lower, before[-1] - (before[not_above] + before[below]) / 2)


def tally_ranks(risk: Floats, rows: Spans, events: Ints, event_weight: Floats, with_se: bool) -> Tally:
    """Tally in order of risk, so that the risks lower than any row's are a prefix."""
    n = len(risk)
    order = risk.argsort()
    number = np.full(n, -1, dtype=np.int32)
    number[events] = np.arange(len(events))
    number = number[order]
    is_event = number >= 0
    places = is_event.nonzero()[0]
    number = number[places]
    ordered = risk[order]
    is_new = ordered[1:] - ordered[:-1] > tie_tolerance(risk[events])
    # For each row, how many rows have a lower risk, and then how many have no higher one.
    prefixes = np.arange(n)[None]
    if not all_true(is_new):
        bounds, rank = np.concatenate([[0], is_new.nonzero()[0] + 1, [n]]), running_total(is_new)
        prefixes = bounds[np.array([rank, rank + 1])]
    has_first = any_true(rows.first > 0)
    first, last, weight = rows.first[order] if has_first else rows.first, rows.last[order], rows.weight[order]
    slot = last[places]
    prefix = prefixes.take(places, axis=1)
    entered = sums_below(first, weight, prefix, slot + 1) if has_first else running_total(weight)[prefix]
    sums = entered - sums_below(last, weight, prefix, slot + 1)
    tally = Tally(np.empty(len(events)), np.empty(len(events)), np.zeros(n))
    tally.lower[number], tally.equal[number] = sums[0], sums[-1] - sums[0]
    if with_se:
        amount, events_before = event_weight[number], running_total(is_event)
        in_slots = running_total(np.bincount(slot, amount, last.max()).astype(float))
        outlived = in_slots[last] - in_slots[first]
        limits = np.array([last, first])[:, None] if has_first else last[None, None]
        lower = sums_below(slot, amount, events_before[prefixes], limits).sum(axis=1) / len(prefixes)
        outlived -= lower[0] - lower[1] if has_first else lower[0]
        tally.outlived[order] = outlived
    return tally
