"""A call's arguments as text, for the "Call:" header of a printout."""

from collections.abc import Callable, Mapping
from functools import cache
from inspect import Parameter, signature
from numbers import Number
from typing import Any

from survformula.errors import caller_frame
from survformula.formula.parser import parse_expression
from survformula.formula.request import Request

_SCALARS = (str, int, float, type(None))


def variable_name(value: object, fallback: str) -> str:
    """The caller's own name for an object, as R would print it."""
    frame = caller_frame()[0]
    for namespace in (frame.f_locals, frame.f_globals):
        for name, candidate in list(namespace.items()):
            if candidate is value and not name.startswith("_"):
                return name
    return fallback


def setting_text(value: object) -> str:
    """An option as it might have been typed."""
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, Number | None) or (isinstance(value, list | tuple) and len(str(value)) < 60):
        return str(value)
    return variable_name(value, "<function>" if callable(value) else "<array>")


def argument_texts(
    function: Callable[..., Any],
    request: Request,
    data: object,
    along_rows: Mapping[str, object],
    settings: Mapping[str, object],
) -> dict[str, str]:
    """The formula, the data, the arguments that run along the rows, and any changed settings."""
    texts = {"formula": parse_expression(request.formula).label, "data": variable_name(data, "data")}
    for name, value in along_rows.items():
        if value is not None:
            texts[name] = value if isinstance(value, str) else variable_name(value, "<array>")
    defaults = _parameters(function)
    for name, value in settings.items():
        if not (isinstance(value, _SCALARS) and value == defaults[name].default):
            texts[name] = setting_text(value)
    return texts


@cache
def _parameters(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    return signature(function).parameters
