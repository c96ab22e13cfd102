"""The design as one frame."""

import numpy as np
import pandas as pd

from survformula.design.reading import open_data, read_design, survival_response
from survformula.engine.blocks import RowFactor
from survformula.formula.nodes import Call
from survformula.formula.request import Request
from survformula.formula.response import Response
from survformula.formula.values import missing_rows


def design_frame(request: Request) -> pd.DataFrame:
    data, left = open_data(request), request.parsed.response
    if isinstance(left, Call) and left.function == "Surv":
        response = survival_response(request, data)
    else:
        missing = None if left is None else missing_rows(data.evaluator.per_row(left))
        present = np.zeros(data.n) if missing is None else np.where(missing, np.nan, 0)
        response = Response(None, present, present)
    design = read_design(request, data, response, timed=False, timefix=False)
    parts = [
        np.empty((0, design.sample.n)),
        *(block.values.T for block in design.blocks if isinstance(block, RowFactor)),
    ]
    return pd.DataFrame(np.concatenate(parts).T, design.sample.index, design.names, copy=False)
