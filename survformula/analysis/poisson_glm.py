"""A piecewise-exponential fit as statsmodels' Poisson regression on the split rows."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.intervals import interval_ranges, limit_table, split_rows
from survformula.errors import ArgumentError
from survformula.models.fitted import Fitted
from survformula.models.pamm import Pamm
from survformula.models.pem import CurvePem, StepPem
from survformula.ped.labels import interval_labels

_SMALLER = "Fit with fewer cut points in cut=, or use the fit's own methods, which never build these rows."
# statsmodels holds this many copies of the design while it fits.
_COPIES = 4


@dataclass(frozen=True, eq=False)
class _Rows:
    """The split rows: each one's episode, interval, status and log time at risk."""

    episode: Ints
    interval: Ints
    status: Bools
    exposure: Floats

    def take(self, keep: Bools) -> "_Rows":
        return _Rows(self.episode[keep], self.interval[keep], self.status[keep], self.exposure[keep])


def _require_plain(fitted: Fitted) -> Pamm | StepPem | CurvePem:
    model = fitted.model
    if not isinstance(model, Pamm | StepPem | CurvePem):
        raise ArgumentError(
            f"A fit of {model.name}() is not a Poisson regression on split rows. Use pem() or pamm()."
        )
    if fitted.is_penalised or fitted.design.groups is not None:
        raise ArgumentError(
            "A statsmodels GLM has no penalties, and this fit has a smooth, ridge or frailty. "
            "Use ns() or bs() in their place, or knots= in cumulative()."
        )
    if fitted.design.rank_ones():
        raise ArgumentError("A tv() term with rank=1 is not linear in its coefficients. Drop rank=.")
    return model


def _split(model: Pamm | StepPem | CurvePem) -> _Rows:
    rows, cuts = model.design.episodes.follow_up, model.pieces.cuts
    if isinstance(model, Pamm):
        limit_table(rows.n, _COPIES * len(model.names), _SMALLER)
        return _Rows(np.arange(rows.n), model.intervals, rows.event, model.exposure)
    start = None if rows.start is None else np.maximum(rows.start, cuts[0])
    first, last = interval_ranges(start, rows.stop, cuts)
    limit_table(int((last - first).sum()), _COPIES * (len(model.names) + model.profiled_df), _SMALLER)
    pieces = split_rows(start, rows.stop, cuts)
    status = pieces.last & rows.event[pieces.row]
    return _Rows(pieces.row, pieces.interval, status, np.log(pieces.stop - pieces.start))


def _step_baseline(model: StepPem, rows: _Rows) -> tuple[_Rows, Floats, list[str]]:
    """glm's coding of ``interval``, or of ``stratum / interval``, on the intervals that have events."""
    follow_up, count, strata = model.design.episodes.follow_up, model.pieces.count, model.design.sample.strata
    cells = follow_up.stratum_codes[rows.episode] * count + rows.interval
    kept = np.unique(cells[rows.status & follow_up.counted[rows.episode]])
    at_risk = np.isin(cells, kept)
    rows, cells = rows.take(at_risk), cells[at_risk]
    first = np.diff(kept // count, prepend=-1) != 0
    columns = np.where(first, cells[:, None] // count == kept // count, cells[:, None] == kept)
    labels, names = interval_labels(model.pieces.cuts), []
    for cell, is_first in zip(kept, first, strict=True):
        interval = f"interval{labels[cell % count]}"
        if strata is None:
            names.append("(Intercept)" if is_first else interval)
        else:
            names.append(strata.levels[cell // count] + ("" if is_first else f":{interval}"))
    return rows, columns, names


def _design(fitted: Fitted, model: Pamm | StepPem | CurvePem) -> tuple[_Rows, pd.DataFrame]:
    rows, names, free = _split(model), model.names, ~fitted.estimate.aliased
    if isinstance(model, StepPem):
        rows, baseline, own = _step_baseline(model, rows)
        names, free = [*own, *names], np.append(np.ones(len(own), dtype=bool), free)
    times = model.pieces.cuts[rows.interval + 1]
    if isinstance(model, CurvePem):
        baseline = model.curve(model.design.episodes.follow_up.stratum_codes[rows.episode], times)
    elif isinstance(model, Pamm):
        baseline = np.ones((len(times), len(model.baseline_names)))
    values = np.hstack([baseline, *(block.pairs(rows.episode, times) for block in model.design.blocks)])
    return rows, pd.DataFrame(values[:, free], columns=pd.Index(names)[free], dtype=float)


def as_glm(fitted: Fitted) -> Any:
    """The ``GLMResults`` of a pem or pamm, without its aliased columns and its rows of weight 0.

    The intervals of ``baseline="interval"`` that have no events, and so a hazard of 0, are left out too.
    """
    model = _require_plain(fitted)
    from statsmodels.genmod.families import Poisson
    from statsmodels.genmod.generalized_linear_model import GLM

    (rows, columns), design = _design(fitted, model), model.design
    weights = design.episodes.follow_up.weights
    if weights is not None:
        counted = weights[rows.episode] > 0
        rows, columns = rows.take(counted), columns[counted].reset_index(drop=True)
        weights = weights[rows.episode]
    offset = rows.exposure + (0 if design.offset is None else design.offset[rows.episode])
    status = pd.Series(rows.status, name="ped_status", dtype=float)
    glm = GLM(status, columns, family=Poisson(), offset=offset, var_weights=weights)
    if model.clusters is None:
        return glm.fit(tol=1e-11)
    groups = pd.factorize(design.episodes.spread(model.clusters)[rows.episode])[0]
    with warnings.catch_warnings():
        # Its scores and Hessian both carry the weights, which is the sandwich that the fit has.
        warnings.filterwarnings("ignore", "cov_type not fully supported with var_weights")
        return glm.fit(tol=1e-11, cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
