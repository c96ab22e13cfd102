"""Functions that work entry by entry, and conversions between kinds."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from survformula.arrays import Floats
from survformula.errors import warn
from survformula.formula.arguments import Arguments
from survformula.formula.context import Context
from survformula.formula.functions.operators import days_since_1970
from survformula.formula.functions.registry import aligned, builtin, like, truth
from survformula.formula.labels import listing, quoted
from survformula.formula.nodes import Call
from survformula.formula.values import Coded, Factor, Logical, Matrix, Text, Value, as_text, parse_number

_ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    **{name: getattr(np, name) for name in ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign")},
    **{name: getattr(np, name) for name in ("floor", "trunc", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "ceiling": np.ceil,
}
_SPECIAL = {"plogis": "expit", "qlogis": "logit", "pnorm": "ndtr", "qnorm": "ndtri"}
_TRUTH = dict.fromkeys(("TRUE", "True", "true", "T"), 1.0) | dict.fromkeys(
    ("FALSE", "False", "false", "F"), 0.0
)
_UNITS_A_DAY = {"days": 1, "weeks": 1 / 7, "hours": 24, "mins": 1440, "secs": 86400}


def _apply(
    context: Context, call: Call, args: Arguments, function: Callable[..., Floats], **defaults: float
) -> Value:
    """Apply a function to the first of ``defaults``' arguments, and to the others or their defaults."""
    arrays = [context.floats(args[name]) if name in args else np.array([x]) for name, x in defaults.items()]
    return like(function(*aligned(context, call, arrays)), *map(context.value, args.values()))


@builtin(" ".join(_ELEMENTWISE), "x")
def _elementwise(context: Context, call: Call, args: Arguments) -> Value:
    return like(_ELEMENTWISE[call.function](context.floats(args["x"])), context.value(args["x"]))


@builtin("log", "x base")
def _log(context: Context, call: Call, args: Arguments) -> Value:
    def log(x: Floats, base: Floats) -> Floats:
        exact = {(np.e,): np.log, (2,): np.log2, (10,): np.log10}.get(tuple(base.flat[:2]))
        return exact(x) if exact else np.log(x) / np.log(base)

    return _apply(context, call, args, log, x=np.nan, base=np.e)


def _round(x: Floats, digits: Floats) -> Floats:
    """The nearer of the two neighbours as doubles, or the even one: 0.15 is below a half, and gives 0.1."""
    digits = np.floor(digits + 0.5)
    up, down = 10.0 ** np.maximum(digits, 0), 10.0 ** np.maximum(-digits, 0)
    scaled = x * up / down
    below, above = np.floor(scaled) * down / up, np.ceil(scaled) * down / up
    lower = (x - below < above - x) | ((x - below == above - x) & (np.floor(scaled) % 2 == 0))
    return np.where(abs(scaled) < 1e15, np.where(lower, below, above), x + 0 * digits)


@builtin("round", "x digits")
def _rounded(context: Context, call: Call, args: Arguments) -> Value:
    return _apply(context, call, args, _round, x=np.nan, digits=0.0)


@builtin("signif", "x digits")
def _significant(context: Context, call: Call, args: Arguments) -> Value:
    def signif(x: Floats, digits: Floats) -> Floats:
        decimals = np.maximum(np.round(digits), 1) - 1 - np.floor(np.log10(abs(x)))
        up, down = 10.0 ** np.maximum(decimals, 0), 10.0 ** np.maximum(-decimals, 0)
        return np.where(np.isfinite(up * down), np.round(x * up / down) * down / up, x)

    return _apply(context, call, args, signif, x=np.nan, digits=6.0)


@builtin("pnorm qnorm", "x mean sd")
@builtin("plogis qlogis", "x location scale")
def _distribution(context: Context, call: Call, args: Arguments) -> Value:
    from scipy import special

    standard = getattr(special, _SPECIAL[call.function])

    def shifted(x: Floats, centre: Floats, spread: Floats) -> Floats:
        return standard((x - centre) / spread) if call.function[0] == "p" else centre + spread * standard(x)

    defaults = {"mean": 0.0, "sd": 1.0} if call.function.endswith("norm") else {"location": 0.0, "scale": 1.0}
    return _apply(context, call, args, shifted, x=np.nan, **defaults)


@builtin("pmin pmax", "... na_rm")
def _parallel(context: Context, call: Call, args: Arguments) -> Value:
    choices = (np.fmin, np.fmax) if context.flag(args.get("na_rm")) else (np.minimum, np.maximum)
    arrays = aligned(context, call, [context.floats(node) for node in args.dots])
    return like(reduce(choices[call.function == "pmax"], arrays), *map(context.value, args.dots))


@builtin("is.na is.nan", "x")
def _is_na(context: Context, call: Call, args: Arguments) -> Value:
    value = context.value(args["x"])
    missing = value.codes < 0 if isinstance(value, Coded) else np.isnan(context.floats(args["x"]))
    return truth(missing.astype(float), value)


@builtin("is.finite is.infinite", "x")
def _is_finite(context: Context, call: Call, args: Arguments) -> Value:
    test = np.isinf if call.function.endswith("infinite") else np.isfinite
    return truth(test(context.floats(args["x"])).astype(float), context.value(args["x"]))


@builtin("as.numeric as.double as.integer unclass", "x")
def _as_numeric(context: Context, call: Call, args: Arguments) -> Value:
    node = args["x"]
    value = context.value(node)
    if isinstance(value, Factor):
        numbers = context.frozen(node, value).codes + 1.0
        numbers[numbers == 0] = np.nan
    elif isinstance(value, Text):
        numbers = _converted(call, value, lambda levels: [parse_number(level) for level in levels], "numbers")
    else:
        numbers = context.floats(node)
        numbers = numbers.ravel(order="F") if isinstance(value, Matrix) else numbers
    return np.trunc(numbers) if call.function.endswith("integer") else numbers


@builtin("as.Date", "x")
def _as_date(context: Context, call: Call, args: Arguments) -> Value:
    value = context.value(args["x"])
    if isinstance(value, Coded):
        return _converted(call, value, days_since_1970, "dates such as 2020-12-31")
    return like(np.floor(context.floats(args["x"])), value)


@builtin("difftime", "time1 time2 tz units", 2)
def _difftime(context: Context, call: Call, args: Arguments) -> Value:
    if "tz" in args:
        raise args["tz"].error("difftime() takes no time zone.", 'Name the units, as in units = "days".')
    units = context.choice(args["units"], list(_UNITS_A_DAY)) if "units" in args else "days"
    later, earlier = aligned(context, call, [context.floats(args[name]) for name in ("time1", "time2")])
    return (later - earlier) * _UNITS_A_DAY[units]


def _converted(
    call: Call, text: Coded, convert: Callable[[tuple[str, ...]], list[float]], what: str
) -> Floats:
    text = text.without_unused()
    numbers = convert(text.levels)
    lost = [
        quoted(level)
        for level, number in zip(text.levels, numbers, strict=True)
        if np.isnan(number) and level.strip() not in ("", "NA")
    ]
    if lost:
        warn(f"In {call.label}, {listing(lost)} could not be read as {what}, and count as missing.")
    return text.spread(numbers)


@builtin("as.logical", "x")
def _as_logical(context: Context, call: Call, args: Arguments) -> Value:
    value = context.value(args["x"])
    if isinstance(value, Coded):
        return Logical(value.spread([_TRUTH.get(level, np.nan) for level in value.levels]))
    return truth(abs(np.sign(context.floats(args["x"]))), value)


@builtin("as.character", "x")
def _as_character(context: Context, call: Call, args: Arguments) -> Value:
    return as_text(context.value(args["x"]), context.is_whole(args["x"]))


@builtin("as.matrix", "x")
def _as_matrix(context: Context, call: Call, args: Arguments) -> Value:
    value = context.value(args["x"])
    return value if isinstance(value, Matrix) else Matrix(context.floats(args["x"]).reshape(-1, 1), ("",))
