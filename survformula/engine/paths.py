"""Subjects' paths through states, from their (start, stop] rows."""

from collections.abc import Sequence

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.errors import DataError

_IDS_SHOWN = 5


def states_at_risk(
    subject: Ints | None,
    start: Floats | None,
    stop: Floats,
    status: Ints,
    ids: Sequence[object],
    stated: Ints | None = None,
    allow_gaps: bool = False,
) -> Ints:
    """The state in which each row is at risk: the last one that its subject entered.

    ``status`` is 1 + the state entered, or 0. Subjects begin in the ``stated`` state, or else in
    state 0. ``ids`` names the subjects in errors.
    """
    first = np.zeros(len(stop), dtype=np.intp) if stated is None else stated
    if subject is None or np.bincount(subject).max() == 1:
        return first
    order = np.lexsort((stop, subject))
    subject = subject[order]
    begins = np.append(True, subject[1:] != subject[:-1])

    def refuse(faulty: Bools, problem: str, remedy: str) -> None:
        if faulty.any():
            guilty = np.unique(subject[faulty])
            shown = [str(ids[code]) for code in guilty[:_IDS_SHOWN]] + ["..."] * (len(guilty) > _IDS_SHOWN)
            count = "1 subject" if len(guilty) == 1 else f"{len(guilty):,} subjects"
            raise DataError(f"The rows of {count} {problem} (id {', '.join(shown)}). {remedy}")

    entry, previous_stop = -np.inf if start is None else start[order], np.roll(stop[order], 1)
    remedy = "Each of a subject's rows must be a (start, stop] that starts where the previous one stopped."
    refuse(~begins & (entry < previous_stop), "overlap in time", remedy)
    if not allow_gaps:
        refuse(~begins & (entry > previous_stop), "leave a gap in time", remedy)
    entered = np.where(begins, first[order], np.roll(status[order], 1) - 1)
    current = entered[np.maximum.accumulate(np.where(entered >= 0, np.arange(len(order)), 0))]
    if stated is not None:
        remedy = "After a subject's first row, istate must be the state that the subject last entered."
        refuse(current != stated[order], "change state without an event", remedy)
    source = np.empty_like(current)
    source[order] = current
    return source
