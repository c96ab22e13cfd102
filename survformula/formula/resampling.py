"""A request on subjects drawn with replacement. A subject drawn twice is two subjects."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survformula.arrays import Ints
from survformula.formula.exposure_tables import match_ids
from survformula.formula.request import Request
from survformula.formula.table import Table


def _members(groups: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """The rows of each wanted group in turn, and for each row the place of its group in `wanted`."""
    sizes = np.bincount(groups, minlength=wanted.max() + 1)
    place = np.arange(len(wanted)).repeat(sizes[wanted])
    shift = sizes.cumsum()[wanted] - sizes[wanted].cumsum()
    return groups.argsort(kind="stable")[np.arange(len(place)) + shift[place]], place


def _relabelled(labels: pd.Series, rows: Ints, copy: Ints) -> pd.Index:
    """The labels of the rows. A first copy keeps its own, and each later one gets a label that is free."""
    codes, known = labels.factorize()
    known, cells = pd.Index(np.asarray(known)), codes[rows] + copy * len(known)
    if known.dtype.kind in "iuf":
        own = known.to_numpy(dtype=np.int64 if known.dtype.kind in "iu" else float)
        return pd.Index(np.where(copy == 0, own[codes[rows]], own.max() + 1 + cells))
    own_text = known.astype(str)[codes[rows]]
    return own_text.where(copy == 0, own_text + pd.Index(cells).map(" (copy {})".format))


@dataclass(frozen=True, eq=False)
class Population:
    """A request whose rows are all used, and each row's unit: its cluster or subject, numbered from 0.

    `labels` are the columns that name units or subjects, and `id` numbers the subjects.
    """

    request: Request
    units: Ints
    labels: Collection[str]
    id: Ints | None

    @property
    def count(self) -> int:
        return int(self.units.max()) + 1

    def draw(self, rng: np.random.Generator) -> Request:
        drawn = np.sort(rng.integers(self.count, size=self.count))
        rows, place = _members(self.units, drawn)
        copy = (np.arange(len(drawn)) - drawn.searchsorted(drawn))[place]
        request, before = self.request.resampled(rows), self.request.tables[0]
        labels = {name: _relabelled(before.series(name), rows, copy) for name in self.labels}
        subjects = Table(request.tables[0].frame.assign(**labels)) if labels else request.tables[0]
        records = [self._records(table, rows, subjects) for table in request.tables[1:]]
        if self.id is not None and not (isinstance(request.id, str) and request.id in labels):
            request = replace(request, id=pd.Series(self.id[rows] + copy * len(self.id)))
        return replace(request, tables=[subjects, *records])

    def _records(self, table: Table, rows: Ints, subjects: Table) -> Table:
        """The drawn subjects' exposure records, under their new ids."""
        name = self.request.id
        if not (isinstance(name, str) and name in table and name in subjects):
            return table
        subject, owner = match_ids(self.request.tables[0].series(name), table.series(name), name)
        firsts = np.flatnonzero(~subjects.series(name).duplicated())
        chosen, place = _members(owner, subject[rows[firsts]])
        return Table(table.frame.iloc[chosen].assign(**{name: subjects.series(name).array[firsts[place]]}))


def restricted(request: Request, rows: Ints) -> Request:
    """The request on some rows alone, with the exposure records of their subjects."""
    request, name = replace(request, subset=None).resampled(rows), request.id
    subjects, *others = request.tables
    if isinstance(name, str) and name in subjects:
        others = [
            table.take(match_ids(subjects.series(name), table.series(name), name)[1] >= 0)
            if name in table
            else table
            for table in others
        ]
    return replace(request, tables=[subjects, *others])
