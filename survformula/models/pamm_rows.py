"""New rows for a model of split data: each in the interval that it names, or followed through all."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from survformula.arrays import Floats, Ints
from survformula.design.design import Design
from survformula.design.new_rows import NewRows, read_rows
from survformula.engine.blocks import Pointwise
from survformula.engine.risk_sets import Pieces
from survformula.errors import DataError
from survformula.formula.columns import holds_arrays
from survformula.formula.table import Table
from survformula.ped.clock import Clock, row_times
from survformula.ped.frames import matrix_cells
from survformula.terms.base import Rows


def term_variables(design: Design, position: int) -> list[str]:
    return [name for part in design.terms[position].parts for name in part.all_variables]


def used_columns(design: Design) -> list[str]:
    """The columns of the subjects' table that the terms, the offsets or the strata read."""
    names = [name for position in range(len(design.terms)) for name in term_variables(design, position)]
    names += [name for node in (*design.formula.offsets, *design.formula.strata) for name in node.variables]
    return list(dict.fromkeys(names))


def _plain_matrices(design: Design, frame: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """The named columns that held arrays in the fit, and hold plain numbers in the frame."""
    fitted = design.data.tables[0]
    matrices = [name for name in names if name in fitted and holds_arrays(fitted.series(name))]
    return [name for name in matrices if name in frame and is_numeric_dtype(frame[name])]


def _as_matrices(design: Design, frame: pd.DataFrame, positions: Iterable[int]) -> pd.DataFrame:
    """Plain numbers for a matrix fill a row as long as the term's other matrices, or else stand alone."""
    columns = {}
    for position in positions:
        names = [name for name in term_variables(design, position) if name in frame]
        arrays = [frame[name].dropna().iloc[0] for name in names if holds_arrays(frame[name])]
        for name in _plain_matrices(design, frame, names):
            values = frame[name].to_numpy(dtype=float, na_value=np.nan)[:, None]
            cells = matrix_cells(values.repeat(len(arrays[0]) if arrays else 1, axis=1))
            columns[name] = cells.set_axis(frame.index)
    return frame.assign(**columns) if columns else frame


def _read(design: Design, frame: pd.DataFrame) -> NewRows:
    return read_rows(design, _as_matrices(design, frame, range(len(design.terms))))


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
        data = self.design.data.replaced([Table(_as_matrices(self.design, frame, [self.position]))])
        columns = self.design.terms[self.position].columns(Rows(data))
        return columns.block.pairs(where, times)

    def breaks(self, times: Floats) -> None:
        return None


def rows_in_their_intervals(design: Design, clock: Clock, frame: pd.DataFrame) -> NewRows:
    """Any of the clock's columns that the frame lacks are those of the interval that each row names."""
    absent = [name for name in used_columns(design) if name in clock.columns and name not in frame]
    if _plain_matrices(design, frame, clock.learned):  # one element of a sum is asked for, not a whole window
        absent = [name for name in absent if not holds_arrays(clock.columns[name])]
    if absent and (times := row_times(frame, clock.cuts)) is not None:
        frame = clock.set(frame, Pieces(clock.cuts).containing(times), absent)
        if np.isnan(times).any():
            frame = frame.assign(**{name: frame[name].mask(np.isnan(times)) for name in absent})
    return _read(design, frame)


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
    rows = _read(design, clock.set(frame, np.full(len(frame), any_interval), used))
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
