"""The search for a frailty's variance, on equations whose root is known."""

import numpy as np
import pytest

from survformula.engine.frailty import _root


@pytest.mark.parametrize("root", [3e-4, 0.02, 0.3, 7, 400])
@pytest.mark.parametrize(
    "shape",
    [lambda x: x - 1, lambda x: 0.1 * np.log(x), lambda x: x**6 - 1, lambda x: np.sign(x - 1)],
    ids=["line", "flat", "steep", "jump"],
)
def test_the_root_is_found(shape, root):
    assert _root(lambda variance: float(shape(variance / root))) == pytest.approx(root, rel=5e-3)


@pytest.mark.parametrize(("surplus", "limit"), [(0.2, 1e-8), (-0.2, 1e3)])
def test_without_a_root_the_variance_ends_at_its_limit(surplus, limit):
    assert _root(lambda variance: surplus) == limit
