"""R's arithmetic, comparisons and three-valued logic."""

import re

import numpy as np

from survformula.arrays import Floats
from survformula.formula.arguments import Arguments
from survformula.formula.context import Context
from survformula.formula.functions.registry import aligned, builtin, check_size, like, truth
from survformula.formula.labels import collation_key, listing, quoted
from survformula.formula.nodes import Call, Node
from survformula.formula.options import as_floats
from survformula.formula.values import (
    Coded,
    Factor,
    Logical,
    Matrix,
    Text,
    Value,
    as_coded,
    missing_rows,
    parse_number,
    respelt,
)

_ARITHMETIC: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def operate(context: Context, call: Call, left: Value, right: Value) -> Value:
    """Apply a binary operator to its evaluated operands."""
    operator = call.function
    if operator == "%in%":
        return _member(left, right)
    if operator in _COMPARISONS and (isinstance(left, Coded) or isinstance(right, Coded)):
        x, y = _comparable(context, call, left, right)
    else:
        x, y = as_floats(left, call.args[0].value), as_floats(right, call.args[1].value)
    if operator == ":":
        return _range(context, call, x, y)
    if operator == "%*%":
        return _product(context, call, x, y)
    if operator in ("&&", "||") and (x.size != 1 or y.size != 1):
        raise call.error(f"{operator} compares single values.", f"Use {operator[0]} for columns.")
    x, y = aligned(context, call, [x, y])
    if operator in _ARITHMETIC:
        return like(_ARITHMETIC[operator](x, y), left, right)
    unknown = np.isnan(x) | np.isnan(y)
    if operator in _COMPARISONS:
        result = np.where(unknown, np.nan, _COMPARISONS[operator](x, y))
    elif operator in ("&", "&&"):
        result = np.where((x == 0) | (y == 0), 0.0, np.where(unknown, np.nan, 1.0))
    elif operator in ("|", "||"):
        result = np.where((abs(x) > 0) | (abs(y) > 0), 1.0, np.where(unknown, np.nan, 0.0))
    else:
        raise call.error(
            f"The operator {operator} cannot be used here.", "Compute this as a column of the data."
        )
    return truth(result, left, right)


def colon(context: Context, call: Node, first: float, last: float) -> Floats:
    """R's ``first:last``."""
    count = check_size(context, call, abs(last - first) + 1 + 1e-10)
    return first + np.copysign(1.0, last - first) * np.arange(count)


def days_since_1970(labels: tuple[str, ...]) -> list[float]:
    """Dates written as 2020-12-31 in days, and NaN for any other text."""

    def days(label: str) -> float:
        try:
            return float(np.datetime64(label, "D").astype(int)) if _ISO_DATE.fullmatch(label) else np.nan
        except ValueError:
            return np.nan

    return [days(label) for label in labels]


def _range(context: Context, call: Call, x: Floats, y: Floats) -> Floats:
    if x.size != 1 or y.size != 1 or not np.isfinite([x.item(), y.item()]).all():
        raise call.error("Inside a call, : makes a range from one number to another.", "Use * for a product.")
    return colon(context, call, x.item(), y.item())


def _product(context: Context, call: Call, x: Floats, y: Floats) -> Matrix:
    x, y = np.atleast_2d(x), y[:, None] if y.ndim == 1 else y
    if x.ndim != 2 or y.ndim != 2 or x.shape[1] != y.shape[0]:
        raise call.error(f"Matrices of the shapes {x.shape} and {y.shape} cannot be multiplied.")
    check_size(context, call, len(x) * y.shape[1] - x.size)
    return Matrix.numbered(x @ y)


def _comparable(context: Context, call: Call, left: Value, right: Value) -> tuple[Floats, Floats]:
    """Operands of which at least one is text or a factor, as numbers that compare in the same way."""
    sides = [(call.args[0].value, left), (call.args[1].value, right)]
    if not any(isinstance(value, Factor | Logical) for _, value in sides) and type(left) is not type(right):
        x, y = (
            _spelt_numbers(value) if isinstance(value, Text) else as_floats(value, node)
            for node, value in sides
        )
        if x is not None and y is not None:
            return x, y
    one, other = as_coded(left), as_coded(right)
    if not isinstance(right, Coded):
        other = respelt(other, one.levels)
    if not isinstance(left, Coded):
        one = respelt(one, other.levels)
    order = list(dict.fromkeys(one.levels + other.levels))
    if call.function not in ("==", "!="):
        order = _order(context, call, sides, order)
    rank = {level: float(at) for at, level in enumerate(order)}
    left_ranks, right_ranks = (side.spread([rank[level] for level in side.levels]) for side in (one, other))
    return left_ranks, right_ranks


def _spelt_numbers(text: Text) -> Floats | None:
    for numbers in ([parse_number(level) for level in text.levels], days_since_1970(text.levels)):
        if not np.isnan(numbers).any():
            return text.spread(numbers)
    return None


def _order(context: Context, call: Call, sides: list[tuple[Node, Value]], labels: list[str]) -> list[str]:
    if all(isinstance(value, Text) for _, value in sides):
        return sorted(labels, key=collation_key)
    for node, value in sides:
        if isinstance(value, Factor) and value.ordered:
            levels = context.frozen(node, value).levels
            if strange := [quoted(label) for label in labels if label not in levels]:
                raise call.error(f"{listing(strange)} is not a level of {node.label}.")
            return list(levels)
    raise call.error(
        f"{call.function} has no meaning for categories without an order.", "Use %in%, or an ordered factor."
    )


def _member(left: Value, right: Value) -> Value:
    if isinstance(left, Coded) or isinstance(right, Coded):
        items, pool = as_coded(left), as_coded(right).without_unused()
        known = set((pool if isinstance(right, Coded) else respelt(pool, items.levels)).levels)
        found = items.spread([level in known for level in items.levels], missing_rows(pool) is not None)
        return Logical(found.astype(float))
    x, y = (value if isinstance(value, np.ndarray) else value.values for value in (left, right))
    return truth((np.isin(x, y) | (np.isnan(x) & np.isnan(y).any())).astype(float), left)


@builtin("( { I + identity return", "x")
def _identity(context: Context, call: Call, args: Arguments) -> Value:
    return context.value(args["x"])


@builtin("-", "x")
def _negative(context: Context, call: Call, args: Arguments) -> Value:
    value = context.value(args["x"])
    return like(-as_floats(value, args["x"]), value)


@builtin("!", "x")
def _not(context: Context, call: Call, args: Arguments) -> Value:
    value = context.value(args["x"])
    return truth(1 - abs(np.sign(as_floats(value, args["x"]))), value)


@builtin("xor", "x y", 2)
def _xor(context: Context, call: Call, args: Arguments) -> Value:
    x, y = aligned(context, call, [abs(np.sign(context.floats(args[name]))) for name in "xy"])
    return truth(abs(x - y), context.value(args["x"]), context.value(args["y"]))


@builtin("isTRUE isFALSE", "x")
def _is_true(context: Context, call: Call, args: Arguments) -> Value:
    value = context.value(args["x"])
    if len(value) > 1:
        raise call.error(f"{call.function}() tests one value, not a column.", "Write x %in% TRUE.")
    wanted = [call.function == "isTRUE"]
    return Logical(np.array([isinstance(value, Logical) and value.values.tolist() == wanted], dtype=float))


@builtin("if", "test yes no", 3)
def _if(context: Context, call: Call, args: Arguments) -> Value:
    if context.floats(args["test"]).size != 1:
        raise args["test"].error("if () tests one value, not a column.", "Use ifelse(test, yes, no).")
    return context.value(args["yes" if context.number(args["test"]) else "no"])


@builtin("ifelse", "test yes no", 3)
def _ifelse(context: Context, call: Call, args: Arguments) -> Value:
    condition, yes, no = (context.value(args[name]) for name in ("test", "yes", "no"))
    test = as_floats(condition, args["test"])
    if isinstance(yes, Coded) or isinstance(no, Coded):
        # Factors give their labels, where R gives their codes.
        one, other = as_coded(yes), as_coded(no)
        levels = tuple(dict.fromkeys(one.levels + other.levels))
        codes = [test.ravel(), one.recoded(levels), other.recoded(levels)]
        test, x, y = aligned(context, call, codes)
        return Text(np.where(np.isnan(test), -1, np.where(test != 0, x, y)), levels)
    test, x, y = aligned(context, call, [test, as_floats(yes, args["yes"]), as_floats(no, args["no"])])
    result = np.where(np.isnan(test), np.nan, np.where(test != 0, x, y))
    shaped = truth if isinstance(yes, Logical) and isinstance(no, Logical) else like
    return shaped(result, condition, yes, no)
