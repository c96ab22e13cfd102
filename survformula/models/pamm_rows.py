"""New rows for a model of split data: each in the interval that it names, or followed through all."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.design.design import Design
from survformula.design.new_rows import NewRows, read_rows
from survformula.engine.blocks import Pointwise
from survformula.engine.risk_sets import Pieces
from survformula.errors import DataError
from survformula.formula.table import Table
from survformula.ped.clock import Clock, row_times
from survformula.terms.base import Rows


def term_variables(design: Design, position: int) -> list[str]:
    return [name for part in design.terms[position].parts for name in part.all_variables]


def used_columns(design: Design) -> list[str]:
    """The columns of the subjects' table that the terms, the offsets or the strata read."""
    names = [name for position in range(len(design.terms)) for name in term_variables(design, position)]
    names += [name for node in (*design.formula.offsets, *design.formula.strata) for name in node.variables]
    return list(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class _OnEachInterval(Pointwise):
    """A term that reads the clock. `profiles` holds its other variables."""

    design: Design
    position: int
    profiles: pd.DataFrame
    clock: Clock

    @property
    def size(self) -> int:
        return len(self.design.columns[self.position].names)

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        pieces = Pieces(self.clock.cuts)
        # A term of time alone is the same for every row.
        keys = pieces.containing(times) + pieces.count * rows * bool(self.profiles.shape[1])
        keys, where = np.unique(keys, return_inverse=True)
        rows, intervals = np.divmod(keys, pieces.count)
        frame = self.clock.set(
            self.profiles.iloc[rows], intervals, term_variables(self.design, self.position)
        )
        columns = self.design.terms[self.position].columns(Rows(self.design.data.replaced([Table(frame)])))
        return columns.block.pairs(where, times)

    def breaks(self, times: Floats) -> None:
        return None


def rows_in_their_intervals(design: Design, clock: Clock, frame: pd.DataFrame) -> NewRows:
    """Any of the clock's columns that the frame lacks are those of the interval that each row names."""
    absent = [name for name in used_columns(design) if name in clock.columns and name not in frame]
    if absent and (times := row_times(frame, clock.cuts)) is not None:
        frame = clock.set(frame, Pieces(clock.cuts).containing(times), absent)
        if np.isnan(times).any():
            frame = frame.assign(**{name: frame[name].mask(np.isnan(times)) for name in absent})
    return read_rows(design, frame)


def rows_through_intervals(design: Design, clock: Clock, frame: pd.DataFrame, any_interval: int) -> NewRows:
    """Rows whose clock columns follow the time at which they are read."""
    _require_clock_time(clock, frame)
    used = used_columns(design)
    for node in design.formula.offsets:
        if timed := [name for name in node.variables if name in clock.columns]:
            raise node.error(
                f"This offset changes with {timed[0]}, so a row cannot be followed over time.",
                "Predict the hazard of a row for each interval.",
                DataError,
            )
    rows = read_rows(design, clock.set(frame, np.full(len(frame), any_interval), used))
    blocks, complete = list(rows.blocks), frame.iloc[rows.complete]
    for position, block in enumerate(blocks):
        names = dict.fromkeys(term_variables(design, position))
        if block.size and not names.keys().isdisjoint(clock.columns):
            own = [name for name in names if name in frame and name not in clock.columns]
            blocks[position] = _OnEachInterval(design, position, complete[own], clock)
    return replace(rows, blocks=blocks)


def _require_clock_time(clock: Clock, frame: pd.DataFrame) -> None:
    """Refuse values of the clock's columns that following the rows over time would overrule."""
    times = row_times(frame, clock.cuts) if clock.learned else None
    if times is None:
        overruled = [name for name in clock.learned if name in frame]
    else:
        known = ~np.isnan(times)
        overruled = clock.disagreements(frame[known], Pieces(clock.cuts).containing(times[known]))
    if overruled:
        raise DataError(
            f"In the fitted data the interval decides {' and '.join(overruled)}, but the new data has other "
            "values there. Drop those columns, and each interval will take its own."
        )
