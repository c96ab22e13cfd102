"""The rows that the engine sees: the sample's own, or pieces of them.

A row is split where a carried value changes. An interval-censored row becomes the time known to be
free of the event, and a bracket that holds it.
"""

from dataclasses import dataclass, replace

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.intervals import ROUNDING
from survformula.engine.risk_sets import FollowUp
from survformula.formula.sample import Sample


@dataclass(eq=False)
class Episodes:
    """`owner` is each episode's row of the sample, in order; None if the rows are not split."""

    follow_up: FollowUp
    owner: Ints | None = None
    brackets: Bools | None = None

    @classmethod
    def of(cls, sample: Sample) -> "Episodes":
        response, strata = sample.response, None if sample.strata is None else sample.strata.codes
        return cls(FollowUp(response.start, response.stop, response.event > 0, strata, sample.weights))

    def spread(self, by_row: Floats) -> Floats:
        """A value of each row of the sample, for each of its episodes."""
        return by_row if self.owner is None else by_row[self.owner]

    def summed(self, values: Floats) -> Floats:
        """The sum of each row's episodes."""
        if self.owner is None:
            return values
        return np.add.reduceat(values, np.diff(self.owner, prepend=-1).nonzero()[0])

    def kept(self, keep: Bools) -> "Episodes":
        index = keep.nonzero()[0]
        return Episodes(self.follow_up.take(index), index if self.owner is None else self.owner[index])

    def censored_at(self, end: float) -> "Episodes":
        rows = self.follow_up
        return replace(self, follow_up=replace(rows, event=rows.event & (rows.stop <= end)))

    def split_at(self, rows: Ints, times: Floats) -> "Episodes":
        """Split unsplit rows at those of their own times that lie inside their follow-up."""
        whole = self.follow_up
        begin = np.zeros(whole.n) if whole.start is None else whole.start
        slack = ROUNDING * np.abs(times)
        inside = (times - slack > begin[rows]) & (times + slack < whole.stop[rows])
        owner, stop = (
            np.concatenate([rows[inside], np.arange(whole.n)]),
            np.concatenate([times[inside], whole.stop]),
        )
        order = np.lexsort((stop, owner))
        owner, stop = owner[order], stop[order]
        distinct = (np.diff(owner, append=-1) != 0) | (np.diff(stop, append=0) > ROUNDING * np.abs(stop))
        owner, stop = owner[distinct], stop[distinct]
        is_first, is_last = np.diff(owner, prepend=-1) != 0, np.diff(owner, append=-1) != 0
        start = np.where(is_first, -np.inf if whole.start is None else whole.start[owner], np.roll(stop, 1))
        pieces = whole.take(owner)
        return Episodes(replace(pieces, start=start, stop=stop, event=pieces.event & is_last), owner)

    def bracketed(self, lower: Floats, upper: Floats) -> "Episodes":
        """Unsplit rows whose event lies in (lower, upper], with time running from 0."""
        lower, inside = np.maximum(lower, 0), np.isfinite(upper) & (lower < upper)
        owner = np.arange(len(lower)).repeat(1 + inside)
        brackets = np.diff(owner, prepend=-1) == 0
        lower, upper = lower[owner], upper[owner]
        start, stop = np.where(brackets, lower, 0), np.where(brackets, upper, lower)
        rows = replace(self.follow_up.take(owner), start=start, stop=stop, event=lower == upper)
        return Episodes(rows, owner, brackets)
