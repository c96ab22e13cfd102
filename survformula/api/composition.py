"""``composition()``: what a fit says about the parts of a whole."""

from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.composition import LogContrast, log_contrast
from survformula.api.fit import Estimates, fitted_of


class CompositionEffect:
    def __init__(self, contrast: LogContrast) -> None:
        self._contrast = contrast

    @property
    def centre(self) -> pd.Series:
        return pd.Series(self._contrast.centre, self._contrast.parts, name="centre")

    @property
    def contrast(self) -> pd.DataFrame:
        parts = list(self._contrast.parts)
        return self._contrast.along(np.eye(len(parts)))[["estimate", "se"]].set_axis(parts)


def composition(
    fit: Estimates, term: str | None = None, at: Any = None, time: Any = None
) -> CompositionEffect:
    """The effect of a fit's ``ilr()`` or ``alr()`` term, by part."""
    return CompositionEffect(log_contrast(fitted_of(fit, "composition"), term, at, time))
