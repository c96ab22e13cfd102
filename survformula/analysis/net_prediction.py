"""Predictions from the steps of an elastic-net path."""

from collections.abc import Sequence

import numpy as np

from survformula.analysis.cumulative_hazard import by_stratum
from survformula.arrays import Floats
from survformula.design.new_rows import NewRows
from survformula.engine.net_path import Solution
from survformula.models.baselines import JumpBaseline
from survformula.models.cox import CoxModel
from survformula.models.coxnet import NetFit, stacked


def linear_predictors(fit: NetFit, rows: NewRows, solutions: Sequence[Solution]) -> Floats:
    """Uncentred and with the offset, as in glmnet: (rows, solutions)."""
    shares = stacked(rows.blocks, np.column_stack([fit.by_column(one) for one in solutions]))
    return shares if rows.offset is None else shares + rows.offset[:, None]


def survival(fit: NetFit, rows: NewRows, solution: Solution, times: Floats) -> Floats:
    """Under the baseline of a Cox fit whose coefficients are held at the solution: (rows, times)."""
    model, coef = fit.model, fit.by_column(solution)
    centre = model.centre @ coef
    likelihood = CoxModel(model.design.keeping([]), None, model.settings.ties).likelihood()
    baseline = JumpBaseline(
        likelihood.evaluate(np.empty(0), stacked(model.design.blocks, coef) - centre).jumps()
    )
    relative, log_hazard = linear_predictors(fit, rows, [solution]) - centre, np.empty((rows.n, len(times)))
    with np.errstate(divide="ignore", over="ignore"):
        for stratum, members in by_stratum(rows.strata):
            steps = baseline.increments(stratum, times)
            log_hazard[members] = relative[members] + np.log(np.append(0, steps.mass.cumsum())[steps.ends])
        return np.exp(-np.exp(log_hazard))
