"""``fit.plot_residuals()``: checked arguments in, axes out."""

from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.prediction import linear_predictor, require_time
from survformula.analysis.residuals import of_rows_used, residuals
from survformula.api.calls import variable_name
from survformula.arrays import Floats
from survformula.errors import ArgumentError, choose
from survformula.formula.values import Factor
from survformula.models.fitted import Fitted
from survformula.report import diagnostic_plots

MAX_LEVELS = 100
TYPES = ("deviance", "martingale", "dfbeta", "dfbetas")
_CHANGES = {"dfbeta": "Change in {}", "dfbetas": "Change in {} (standard errors)"}


def _variable(fitted: Fitted, against: Any) -> tuple[Floats | Factor, str]:
    """A column, an expression or an array, on the rows used."""
    values = of_rows_used(fitted, against, "against")
    label = against if isinstance(against, str) else str(values.name or variable_name(against, ""))
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        return values.to_numpy(float, na_value=np.nan), label
    codes, levels = values.factorize(sort=True)
    if len(levels) > MAX_LEVELS:
        raise ArgumentError(f"against= has {len(levels):,} levels; the limit is {MAX_LEVELS}. Give numbers.")
    return Factor(codes, tuple(map(str, levels))), label


def plot_residuals(fitted: Fitted, kind: str, against: Any, ax: Any) -> Any:
    values = residuals(fitted, choose("type", kind, TYPES), None, None)
    if isinstance(values, pd.DataFrame):
        panels = {_CHANGES[kind].format(name): column.to_numpy() for name, column in values.items()}
    else:
        panels = {f"{kind.capitalize()} residual": values.to_numpy()}
    if against is not None:
        x, label = _variable(fitted, against)
    elif kind in _CHANGES:
        x, label = np.arange(1.0, len(values) + 1), "Row"
    else:
        require_time(fitted, remedy="Give against=, such as a column's name.")
        x, label = linear_predictor(fitted, fitted.model.rows(), None, "sample").estimate, "Linear predictor"
    smooth = against is not None or kind not in _CHANGES  # row numbers have no trend to show
    return diagnostic_plots.draw_residuals(panels, x, label, smooth, ax)
