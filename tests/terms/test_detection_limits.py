"""Every term of a composition reads ``dl=`` alike."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import survformula as sf


@pytest.mark.parametrize("term", ["ilr", "alr", "logratios"])
def test_named_limits_go_to_their_parts_in_any_order(term):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.gamma(9, 1, (80, 3)), columns=["a", "b", "t"])
    data.loc[:9, "a"] = data.loc[10:14, "b"] = 0
    in_order, by_name = (
        sf.coxph(f'Surv(t) ~ {term}(a, b, zeros = "multiplicative", dl = {limits})', data).coef.to_numpy()
        for limits in ("c(0.1, 1)", "c(b = 1, a = 0.1)")
    )
    assert_close(by_name, in_order)
