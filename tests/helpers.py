"""What many tests share."""

import functools
import json
from pathlib import Path

import numpy as np


@functools.cache
def r_values(name):
    """R's output, as stored by tests/r/NAME.R."""
    return json.loads((Path(__file__).parent / "r" / f"{name}.json").read_text(encoding="utf-8"))


def assert_close(got, want, rtol=1e-6, atol=1e-9):
    """Compare numbers of any container type; R's NA, stored as null, equals NaN."""
    got, want = (np.asarray(values, dtype=float).squeeze() for values in (got, want))
    np.testing.assert_allclose(got, want, rtol=rtol, atol=atol, strict=True)
