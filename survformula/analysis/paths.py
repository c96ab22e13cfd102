"""Which rows of a prediction frame belong together, and the stretch of time that each describes.

A row asks for a total up to its own time. Rows with the same covariates share one *path*, and so
do the rows of one subject whose covariates change. Along a path, each row describes the time since
the row before, so either kind is summed in the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.engine.intervals import snap
from survformula.engine.risk_sets import Pieces
from survformula.errors import DataError
from survformula.models.fitted import Fitted
from survformula.models.pamm import Pamm
from survformula.models.pamm_rows import used_columns
from survformula.ped.clock import comparable, joint_codes, varies_within
from survformula.ped.record import ped_record


@dataclass(frozen=True, eq=False)
class Paths:
    """The frame's `rows` that have a time, by `path` and then by time; each covers (start, stop]."""

    rows: Ints
    path: Ints
    start: Floats
    stop: Floats

    @classmethod
    def of(cls, codes: Ints, times: Floats, origin: float) -> "Paths":
        rows = np.flatnonzero(~np.isnan(times))
        rows = rows[np.lexsort((times[rows], codes[rows]))]
        fresh, stop = np.diff(codes[rows], prepend=-1) != 0, np.maximum(times[rows], origin)
        return cls(rows, fresh.cumsum() - 1, np.where(fresh, origin, np.roll(stop, 1)), stop)


def _covariates(fitted: Fitted) -> list[str]:
    model = fitted.model
    clock = model.clock.columns if isinstance(model, Pamm) else ()
    return [name for name in used_columns(fitted.design) if name not in clock]


def varying_columns(fitted: Fitted, within: Sequence[str], ignored: Sequence[str] = ()) -> list[str]:
    """The covariates of a pamm that differ between fitted rows of one subject that agree on `within`."""
    model = fitted.model
    if not isinstance(model, Pamm) or model.subjects is None:
        return []
    groups = joint_codes(model.frame, within, model.subjects)
    names = [name for name in _covariates(fitted) if name in model.frame and name not in ignored]
    return [name for name in names if varies_within(groups, comparable(model.frame[name]))]


def _id_name(fitted: Fitted, frame: pd.DataFrame) -> str:
    design = fitted.design
    if isinstance(design.data.id, str):
        return design.data.id
    record = ped_record(design.data.evaluator.table.frame) or ped_record(frame)
    return "id" if record is None else record.id


def find_paths(fitted: Fitted, pieces: Pieces, frame: pd.DataFrame, times: Floats, cause: str) -> Paths:
    """A path for each subject if covariates change along one, and else for each set of covariates."""
    id_name, origin = _id_name(fitted, frame), float(pieces.cuts[0])
    subjects = joint_codes(frame, [id_name, cause])
    profiles = joint_codes(frame, _covariates(fitted), subjects)
    by_profile = Paths.of(profiles, times, origin)
    gaps = [frame[name].array.isna() for name in _covariates(fitted) if name in frame]
    complete = ~reduce(np.logical_or, gaps, np.zeros(len(frame), dtype=bool))
    changes, are_split_rows = varies_within(subjects[complete], profiles[complete]), "ped_status" in frame
    if id_name not in frame or not (changes or are_split_rows):
        return by_profile
    can_change = bool(varying_columns(fitted, [cause]))
    if not (changes or can_change):
        return by_profile
    moments = pd.factorize(subjects * len(frame) + pd.factorize(times, use_na_sentinel=False)[0])[0]
    if not varies_within(moments, profiles):
        by_subject = Paths.of(subjects, times, origin)
        _require_unbroken(by_subject, pieces, frame, id_name)
        return by_subject
    if can_change and not _is_crossing(subjects, profiles, moments):
        raise DataError(
            f"Rows with the same {id_name} and time have different covariates, which also change over time. "
            f"Give each path its own {id_name}, or drop {id_name} to hold each row's values from time 0."
        )
    return by_profile


def _is_crossing(subjects: Ints, profiles: Ints, moments: Ints) -> bool:
    """Whether each subject has every one of its profiles at every one of its times."""
    keys = pd.DataFrame({"profile": profiles, "moment": moments, "both": profiles * len(moments) + moments})
    counts = keys.groupby(subjects).nunique()
    return bool((counts["profile"] * counts["moment"] == counts["both"]).all())


def _require_unbroken(paths: Paths, pieces: Pieces, frame: pd.DataFrame, id_name: str) -> None:
    """Refuse a changing path that says nothing of some of the time that it sums over."""
    if "tstart" in frame:
        known_from = snap(frame["tstart"].to_numpy(dtype=float)[paths.rows], np.unique(paths.start))
    else:  # without intervals, a row holds from the one before
        known_from = pieces.cuts[pieces.containing(paths.stop)] if pieces.points == 1 else paths.start
    if (gaps := (known_from > paths.start) & (paths.stop > paths.start)).any():
        at = gaps.argmax()
        raise DataError(
            f"The covariates change over time, but {id_name} {frame[id_name].iloc[paths.rows[at]]} has no "
            f"row from {paths.start[at]:g} to {known_from[at]:g}. Give a row for every interval from the "
            f"first, or drop {id_name} to hold each row's values from time 0."
        )
