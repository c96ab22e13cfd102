"""The names of intervals, such as ``(0.5,1.25]``."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from survformula.arrays import Floats, Ints
from survformula.formula.labels import number_label
from survformula.formula.table import label_index

_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[+-]\d+)?)"
_LABEL = re.compile(rf"\({_NUMBER}, ?{_NUMBER}\]")


def interval_labels(cuts: Floats) -> list[str]:
    """A label for each interval, with up to 15 significant digits."""
    return [f"({low},{high}]" for low, high in pairwise(map(number_label, cuts.tolist()))]


def interval_factor(cuts: Floats, interval: Ints) -> pd.Categorical:
    """Interval numbers as a categorical whose levels run in time order."""
    return pd.Categorical.from_codes(interval, label_index(interval_labels(cuts)), validate=False)


def label_bounds(labels: Iterable[object]) -> Floats:
    """The numbers in those labels that name an interval."""
    matches = (_LABEL.fullmatch(str(label)) for label in labels)
    return np.array([float(bound) for match in matches if match for bound in match.groups()])
