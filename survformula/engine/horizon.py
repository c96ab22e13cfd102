"""The AUC and the Brier score of predicted risks at a time t, under right censoring.

A *case* has had its event by t, and a *control* is followed beyond t. The rows censored earlier are
made up for by weighting each case and control by the inverse of its chance of staying uncensored.
"""

from typing import NamedTuple

import numpy as np

from survformula.arrays import Bools, Floats
from survformula.engine.pair_tallies import tally_crowd
from survformula.engine.product_limit import inverse
from survformula.engine.timeline import Timeline


class Roles(NamedTuple):
    """Each row's weight as a case and as a control, as shares of the weight of all rows."""

    case: Floats
    control: Floats

    def auc(self, risk: Floats) -> float:
        """NaN without a case or without a control. Tied risks count a half."""
        cases, controls = self.case > 0, self.control > 0
        if not (cases.any() and controls.any()):
            return np.nan
        tally = tally_crowd(risk[controls], self.control[controls], risk[cases], self.case[cases])
        return float(
            self.case[cases] @ (tally.lower + tally.equal / 2) / self.case.sum() / self.control.sum()
        )

    def brier(self, risk: Floats) -> float:
        return float(self.case @ (1 - risk) ** 2 + self.control @ risk**2)


class Censoring:
    """The Kaplan-Meier curve G of the censoring times; an event leaves before a tied censoring."""

    def __init__(self, stop: Floats, event: Bools, weights: Floats | None) -> None:
        self._stop, self._event = stop, event
        self._share = np.full(len(stop), 1 / len(stop)) if weights is None else weights / weights.sum()
        line = Timeline(stop)
        censored = line.leaving(self._share * ~event)
        later = np.append(line.at_risk(self._share)[1:], 0)
        self._times = line.time
        self._weights = inverse(np.append(1, np.cumprod(later * inverse(later + censored))))
        self._as_case = self._share * event * self._weights[line.exit]

    def roles(self, time: float) -> Roles:
        """At the end of follow-up, the rows censored then are the controls."""
        is_last = time == self._times[-1]
        controls = (self._stop == time) & ~self._event if is_last else self._stop > time
        weight = self._weights[self._times.searchsorted(time, "left" if is_last else "right")]
        return Roles(self._as_case * (self._stop <= time), self._share * controls * weight)
