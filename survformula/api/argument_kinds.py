"""Checks that follow from a public function's annotations: switches, names and axes."""

from collections.abc import Callable, Sequence
from inspect import Parameter
from numbers import Integral
from typing import Any

import numpy as np

from survformula.errors import ArgumentError

Kind = tuple[Callable[[Any], bool], str]


def _is_switch(value: Any) -> bool:
    return isinstance(value, Integral | np.bool_) and value in (0, 1)


def _are_names(value: Any) -> bool:
    return np.iterable(value) and all(isinstance(name, str) for name in value)


def _are_axes(value: Any) -> bool:
    from matplotlib.axes import Axes

    return all(isinstance(one, Axes) for one in np.ravel(np.asarray(value, dtype=object)))


_SWITCH: Kind = _is_switch, "True or False"
_TEXT: Kind = lambda value: isinstance(value, str), "text"
_NAMES: Kind = _are_names, "a name or a list of names"
_BY_ANNOTATION: dict[Any, Kind] = {
    bool: _SWITCH,
    bool | None: _SWITCH,
    str: _TEXT,
    str | None: _TEXT,
    str | Sequence[str] | None: _NAMES,
    Sequence[str] | None: _NAMES,
}


def _refusal(name: str, value: Any, wanted: str, parameters: Sequence[Parameter]) -> ArgumentError:
    shown = repr(value) if isinstance(value, str | float | int | None) else type(value).__name__
    misplaced = shown == "DataFrame" and any(one.name == "newdata" for one in parameters)
    return ArgumentError(f"{name}= must be {wanted}, not {shown}." + " Give rows as newdata=." * misplaced)


def argument_checker(parameters: Sequence[Parameter]) -> Callable[[tuple[Any, ...], dict[str, Any]], None]:
    """What checks the optional arguments of a call, so that ``se_fit="no"`` is not taken for True."""
    checks: dict[str, tuple[Any, Kind]] = {}
    for one in parameters:
        kind = (_are_axes, "matplotlib axes") if one.name == "ax" else _BY_ANNOTATION.get(one.annotation)
        if kind is not None and one.default is not one.empty:
            checks[one.name] = one.default, kind
    positional = [one.name for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]

    def check(args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        for name, value in (*zip(positional, args, strict=False), *keywords.items()):
            if name in checks:
                default, (accepts, wanted) = checks[name]
                if value is not default and not accepts(value):
                    raise _refusal(name, value, wanted, parameters)

    return check
