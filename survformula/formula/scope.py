"""The caller's variables, of which a fit keeps those that it used."""

from __future__ import annotations

import copy
import datetime
from collections.abc import Callable, Mapping
from numbers import Number
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from survformula.errors import caller_frame
from survformula.formula.columns import from_polars, is_polars
from survformula.formula.table import snapshot
from survformula.formula.values import Rows

_ARRAYS = (np.ndarray, pd.Index, pd.api.extensions.ExtensionArray)
_PLAIN = (
    Number,
    np.generic,
    str,
    list,
    tuple,
    range,
    set,
    frozenset,
    dict,
    datetime.date,
    datetime.timedelta,
)
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")


def is_data(value: object) -> bool:
    """Whether a formula can read this object; the module ``time``, say, is no stand-in for a column."""
    if is_polars(value):
        return type(value).__name__ in ("Series", "DataFrame")
    return value is None or isinstance(value, (*_PLAIN, *_ARRAYS, pd.Series, pd.DataFrame))


def copy_data(value: Any) -> Any:
    """A copy that later changes to the original cannot reach."""
    if is_polars(value):
        return from_polars(value)
    return snapshot(value) if isinstance(value, pd.Series | pd.DataFrame) else copy.deepcopy(value)


def take_data(value: Any, rows: Rows, n: int) -> Any:
    """The given rows of something with ``n`` rows; anything else as it is."""
    if isinstance(value, dict):
        return {key: take_data(entry, rows, n) for key, entry in value.items()}
    if isinstance(value, list | tuple | range):
        return [value[row] for row in np.arange(n)[rows]] if len(value) == n else value
    if getattr(value, "shape", ())[:1] != (n,):
        return value
    return value.iloc[rows] if isinstance(value, pd.Series | pd.DataFrame) else value[rows]


class Scope:
    """Names beyond the data's columns. Each is copied when first looked up, and stays after ``close()``."""

    def __init__(self, *namespaces: Mapping[str, Any]) -> None:
        self._live = namespaces
        self._values: dict[str, Any] = {}
        self._functions: dict[str, Callable[..., Any]] = {}

    @classmethod
    def of_caller(cls) -> Scope:
        """The locals and globals of the nearest frame outside this package."""
        frame = caller_frame()[0]
        namespaces = [frame.f_locals]
        # A comprehension's own frame does not hold the names that only a formula's text mentions.
        while frame.f_code.co_name in _COMPREHENSIONS and frame.f_back:
            frame = frame.f_back
            namespaces.append(frame.f_locals)
        return cls(*namespaces, frame.f_globals)

    def __contains__(self, name: str) -> bool:
        if name in self._values:
            return True
        for namespace in self._live:
            if name in namespace and is_data(namespace[name]):
                self._values[name] = copy_data(namespace[name])
                return True
        return False

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self._values[name]

    def function(self, name: str) -> Callable[..., Any] | None:
        """The callable of this name, if there is one."""
        if name not in self._functions:
            found = next((space[name] for space in self._live if callable(space.get(name))), None)
            if found is None:
                return None
            self._functions[name] = found
        return self._functions[name]

    def close(self) -> None:
        """Let go of the caller's frame, keeping what was looked up."""
        self._live = ()

    def reopened(self, stale_rows: int | None = None) -> Scope:
        """A scope with the values kept so far, and the present caller's behind them.

        Values with ``stale_rows`` rows belong to data that is being replaced, and are looked up afresh.
        """
        scope = Scope.of_caller()
        scope._functions = dict(self._functions)
        scope._values = {
            name: x for name, x in self._values.items() if getattr(x, "shape", ())[:1] != (stale_rows,)
        }
        return scope

    def take(self, rows: Rows, n: int) -> Scope:
        """A closed scope in which each kept value of length ``n`` is cut down to ``rows``."""
        scope = Scope()
        scope._values, scope._functions = take_data(self._values, rows, n), dict(self._functions)
        return scope

    def __getstate__(self) -> tuple[dict[str, Any], bytes]:
        return self._values, cloudpickle.dumps(self._functions)

    def __setstate__(self, state: tuple[dict[str, Any], bytes]) -> None:
        self._live, self._values, self._functions = (), state[0], cloudpickle.loads(state[1])
