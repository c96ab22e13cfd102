"""The data sets of R's survival and pammtools that ship with the package; see data/NOTICE.md."""

import functools
import json
from importlib.resources import files

import pandas as pd

from survformula.errors import ArgumentError, suggestion

_FOLDER = files(__package__) / "data"
_DATES = {"cgd": ["random"]}


@functools.cache
def _levels() -> dict[str, dict[str, list[str]]]:
    return json.loads((_FOLDER / "levels.json").read_text(encoding="utf-8"))


def names() -> list[str]:
    """The names that `load` knows."""
    return list(_levels())


def load(name: str) -> pd.DataFrame:
    """Read a bundled data set.

    Parameters
    ----------
    name : str
        Its name in R, such as ``"lung"``; `names` lists them.

    Returns
    -------
    pandas.DataFrame
        A fresh copy, with R's column names and coding. Factors are Categoricals with R's levels
        in R's order.
    """
    if name not in names():
        advice = f"{suggestion(str(name), names())} The data sets are {', '.join(names())}."
        raise ArgumentError(f"There is no data set named {name!r}. {advice.lstrip()}")
    factors = {column: pd.CategoricalDtype(levels) for column, levels in _levels()[name].items()}
    with (_FOLDER / f"{name}.csv.gz").open("rb") as file:
        return pd.read_csv(file, compression="gzip", dtype=factors, parse_dates=_DATES.get(name, False))
