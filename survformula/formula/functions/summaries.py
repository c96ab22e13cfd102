"""Functions of a whole column. Each is computed on the fit's data and keeps that value for new data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats
from survformula.errors import DataError
from survformula.formula.arguments import Arguments
from survformula.formula.context import Context
from survformula.formula.functions.registry import Builtin, builtin
from survformula.formula.nodes import Call, Node
from survformula.formula.values import Coded, Logical, Matrix, Value, as_factor, make_text, take

_OF_MANY: dict[str, Callable[[Floats], Any]] = {
    "sum": np.sum,
    "prod": np.prod,
    "min": np.min,
    "max": np.max,
    "range": lambda x: [x.min(), x.max()],
    "any": np.any,
    "all": np.all,
}
_OF_ONE: dict[str, Callable[[Floats], Any]] = {
    "median": np.median,
    "var": lambda x: x.var(ddof=1) if len(x) > 1 else np.nan,
    "sd": lambda x: x.std(ddof=1) if len(x) > 1 else np.nan,
    "IQR": lambda x: np.diff(_quantiles(x, np.array([0.25, 0.75]))),
}
_QUANTILE_TYPES: tuple[Any, ...] = (
    "inverted_cdf",
    "averaged_inverted_cdf",
    "closest_observation",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "linear",
    "median_unbiased",
    "normal_unbiased",
)


def _frozen(function: Builtin) -> Builtin:
    def remembered(context: Context, call: Call, args: Arguments) -> Value:
        return context.remember("summary", call, lambda: function(context, call, args))

    return remembered


def _observed(context: Context, call: Call, args: Arguments, nodes: list[Node]) -> Floats:
    values = np.concatenate([context.floats(node).ravel() for node in nodes])
    missing = np.isnan(values)
    if not context.flag(args.get("na_rm")) and missing.any():
        message = f"{call.label} is NA, because {missing.sum():,} of its values are missing."
        raise call.error(message, "Add na.rm = TRUE.", DataError)
    if missing.all() and call.function not in ("sum", "prod", "any", "all"):
        raise call.error(f"{call.label} has no values to work on.", kind=DataError)
    return values[~missing]


def _quantiles(x: Floats, probs: Floats) -> Floats:
    """Type 7 as R's manual defines it: the last bit decides on which side of a cut a value falls."""
    x = np.sort(x)
    position = 1 + (len(x) - 1) * probs
    low, high = x[np.floor(position).astype(int) - 1], x[np.ceil(position).astype(int) - 1]
    weight = position - np.floor(position)
    return np.where(low == high, low, (1 - weight) * low + weight * high)


@builtin(" ".join(_OF_MANY), "... na_rm")
@_frozen
def _of_many(context: Context, call: Call, args: Arguments) -> Value:
    result = np.array(
        _OF_MANY[call.function](_observed(context, call, args, args.dots)), dtype=float, ndmin=1
    )
    return Logical(result) if call.function in ("any", "all") else result


@builtin(" ".join(_OF_ONE), "x na_rm")
@_frozen
def _of_one(context: Context, call: Call, args: Arguments) -> Value:
    return np.array(_OF_ONE[call.function](_observed(context, call, args, [args["x"]])), ndmin=1)


@builtin("mean", "x trim na_rm")
@_frozen
def _mean(context: Context, call: Call, args: Arguments) -> Value:
    x = _observed(context, call, args, [args["x"]])
    if "trim" in args:
        cut = min(int(len(x) * np.clip(context.number(args["trim"]), 0, 0.5)), (len(x) - 1) // 2)
        x = np.sort(x)[cut : len(x) - cut]
    return np.array([x.mean(dtype=np.longdouble)], dtype=float)


@builtin("quantile", "x probs na_rm names type")
@_frozen
def _quantile(context: Context, call: Call, args: Arguments) -> Value:
    x = _observed(context, call, args, [args["x"]])
    probs = context.numbers(args["probs"]) if "probs" in args else np.linspace(0, 1, 5)
    if (abs(probs - 0.5) > 0.5 + 1e-14).any():
        raise args["probs"].error("Probabilities must lie between 0 and 1.", "Write 0.25 for 25%.")
    probs = probs.clip(0, 1)
    kind = context.integer(args["type"], 1, 9) if "type" in args else 7
    return _quantiles(x, probs) if kind == 7 else np.quantile(x, probs, method=_QUANTILE_TYPES[kind - 1])


@builtin("length nrow ncol", "x")
@_frozen
def _size(context: Context, call: Call, args: Arguments) -> Value:
    value = context.value(args["x"])
    rows, columns = len(value), len(value.names) if isinstance(value, Matrix) else 1
    return np.array([{"length": rows * columns, "nrow": rows, "ncol": columns}[call.function]], dtype=float)


def _vector(context: Context, node: Node) -> tuple[Value, Floats]:
    """A vector, and numbers that sort as it does."""
    value = context.value(node)
    if isinstance(value, Coded):
        factor = as_factor(value)
        return value, factor.spread(range(len(factor.levels)))
    keys = context.floats(node).ravel(order="F")
    return Logical(keys) if isinstance(value, Logical) else keys, keys


@builtin("unique", "x")
@_frozen
def _unique(context: Context, call: Call, args: Arguments) -> Value:
    value, keys = _vector(context, args["x"])
    return take(value, ~pd.Index(keys).duplicated())


@builtin("sort", "x decreasing")
@_frozen
def _sort(context: Context, call: Call, args: Arguments) -> Value:
    value, keys = _vector(context, args["x"])
    order = np.argsort(-keys if context.flag(args.get("decreasing")) else keys, kind="stable")
    return take(value, order[: np.count_nonzero(~np.isnan(keys))])


@builtin("levels", "x")
@_frozen
def _levels(context: Context, call: Call, args: Arguments) -> Value:
    return make_text(as_factor(context.value(args["x"])).levels)


@builtin("rank", "x ties_method")
def _rank(context: Context, call: Call, args: Arguments) -> Value:
    """Ranks among the fit's values. A missing value stays missing, where R ranks it last."""
    x = context.floats(args["x"]).ravel()
    known = context.remember("values", call, lambda: np.sort(x[~np.isnan(x)]))
    method = context.choice(args["ties_method"], ["average", "min", "max"]) if "ties_method" in args else ""
    low, high = np.searchsorted(known, x, "left") + 1.0, np.searchsorted(known, x, "right") + 0.0
    return np.where(np.isnan(x), np.nan, {"min": low, "max": high}.get(method, (low + high) / 2))
