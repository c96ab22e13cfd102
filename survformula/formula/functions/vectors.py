"""Making vectors, matrices and strings."""

import re
from collections.abc import Callable

import numpy as np

from survformula.arrays import Floats
from survformula.formula.arguments import Arguments
from survformula.formula.context import Context, with_carets
from survformula.formula.functions.operators import colon
from survformula.formula.functions.registry import (
    FUNCTIONS,
    builtin,
    check_size,
    common_length,
    concatenate,
    recycled,
)
from survformula.formula.labels import quoted
from survformula.formula.nodes import Call, Name, Node
from survformula.formula.values import Logical, Matrix, Value, as_coded, cross, make_text, take

_STRING_EDITS: dict[str, Callable[[str], str]] = {
    "tolower": str.lower,
    "toupper": str.upper,
    "trimws": str.strip,
}


def _combine(context: Context, call: Call) -> Value:
    values = [context.value(node) for _, node in call.args]
    check_size(context, call, sum(map(len, values)) / max(len(values), 1))
    return concatenate(values)


def _bind(context: Context, call: Call) -> Value:
    if not call.args:
        raise call.error(f"{call.function}() needs at least one variable.")
    by_row = call.function == "rbind"
    blocks, names = [], []
    for name, node in call.args:
        value, array = context.value(node), context.floats(node)
        if isinstance(value, Matrix):
            blocks.append(array.T if by_row else array)
            names += [""] * len(array) if by_row else [suffix or name or "" for suffix in value.names]
        else:
            blocks.append(array.reshape(-1, 1))
            names.append(name or (node.name if isinstance(node, Name) else ""))
    n = common_length(context, call, [len(block) for block in blocks])
    values = np.hstack([block[np.arange(n) % max(len(block), 1)] for block in blocks])
    if by_row:
        return Matrix.numbered(values.T)
    return Matrix(values, tuple(name or str(number) for number, name in enumerate(names, 1)))


# These take any argument names, so they do their own matching.
FUNCTIONS.update(c=_combine, cbind=_bind, rbind=_bind)


def _count(context: Context, call: Call, node: Node) -> int:
    return check_size(context, call, context.integer(node, 0))


@builtin("seq seq.int", "from to by length_out", 0)
def _seq(context: Context, call: Call, args: Arguments) -> Value:
    first, last, step = (
        context.number(args[name]) if name in args else None for name in ("from", "to", "by")
    )
    if "length_out" in args:
        count = _count(context, call, args["length_out"])
        if first is not None and last is not None and step is not None:
            raise call.error("seq() has too many arguments.", "Give either by or length.out.")
        if first is not None and last is not None:
            return np.linspace(first, last, count)
        steps = np.arange(count) * (1.0 if step is None else step)
        return (1.0 if first is None else first) + steps if last is None else last - steps[::-1]
    if len(args) == 1 and first is not None:
        return colon(context, call, 1.0, first)
    first, last = 1.0 if first is None else first, 1.0 if last is None else last
    if step is None or first == last:
        return colon(context, call, first, last)
    if step == 0 or (last > first) != (step > 0):
        raise args["by"].error(f"Steps of {step:g} never lead from {first:g} to {last:g}.")
    values = first + np.arange(check_size(context, call, (last - first) / step + 1 + 1e-10)) * step
    return np.minimum(values, last) if step > 0 else np.maximum(values, last)


@builtin("seq_len", "length_out")
def _seq_len(context: Context, call: Call, args: Arguments) -> Value:
    return np.arange(1.0, _count(context, call, args["length_out"]) + 1)


@builtin("rep", "x times length_out each")
def _rep(context: Context, call: Call, args: Arguments) -> Value:
    value = context.value(args["x"])
    each = _count(context, call, args["each"]) if "each" in args else 1
    check_size(context, call, len(value) * each)
    rows = np.arange(len(value)).repeat(each)
    if "length_out" in args and len(rows):
        return take(value, np.resize(rows, _count(context, call, args["length_out"])))
    times = context.numbers(args["times"]) if "times" in args else np.ones(1)
    if len(times) not in (1, len(rows)) or (times < 0).any():
        raise args["times"].error("times must be one count, or one for each value.")
    check_size(context, call, times[0] * max(len(rows), 1) if len(times) == 1 else times.sum())
    return take(value, np.tile(rows, int(times[0])) if len(times) == 1 else rows.repeat(times.astype(int)))


@builtin("rev", "x")
def _rev(context: Context, call: Call, args: Arguments) -> Value:
    return take(context.value(args["x"]), slice(None, None, -1))


@builtin("cumsum", "x")
def _cumsum(context: Context, call: Call, args: Arguments) -> Value:
    return context.floats(args["x"]).ravel(order="F").cumsum()


@builtin("matrix", "data nrow ncol byrow")
def _matrix(context: Context, call: Call, args: Arguments) -> Value:
    data = context.floats(args["data"]).ravel(order="F")
    rows, columns = (context.integer(args[name], 1) if name in args else 0 for name in ("nrow", "ncol"))
    rows = rows or -(-len(data) // (columns or 1))
    columns = columns or -(-len(data) // (rows or 1))
    size = check_size(context, call, float(rows) * columns)
    if not size or not len(data) or size % len(data):
        raise call.error(f"{len(data)} values do not fill a matrix of {rows} rows and {columns} columns.")
    by_row = context.flag(args.get("byrow"))
    return Matrix.numbered(np.resize(data, size).reshape((rows, columns), order="C" if by_row else "F"))


def _two_dimensional(context: Context, node: Node) -> Floats:
    values = context.floats(node)
    return values if values.ndim == 2 else values.reshape(-1, 1)


@builtin("t", "x")
def _transpose(context: Context, call: Call, args: Arguments) -> Value:
    return Matrix.numbered(_two_dimensional(context, args["x"]).T)


@builtin("rowSums rowMeans", "x na_rm")
def _across(context: Context, call: Call, args: Arguments) -> Value:
    values = _two_dimensional(context, args["x"])
    counted = ~np.isnan(values) if context.flag(args.get("na_rm")) else np.ones(values.shape, dtype=bool)
    sums = values.sum(axis=1, where=counted)
    return sums if call.function == "rowSums" else sums / counted.sum(axis=1)


@builtin("paste", "... sep")
@builtin("paste0", "...")
def _paste(context: Context, call: Call, args: Arguments) -> Value:
    separator = context.text(args["sep"]) if "sep" in args else " " * (call.function == "paste")
    parts = []
    for node, value in zip(args.dots, recycled(context, call, [*map(context.value, args.dots)]), strict=True):
        part = as_coded(concatenate([value]) if isinstance(value, Matrix) else value, context.is_whole(node))
        parts.append(make_text([*part.levels, "NA"], part.codes % (len(part.levels) + 1)))
    if len(set(map(len, parts))) > 1:
        raise call.error(f"{call.function}() joins vectors, not matrices.")
    crossed = cross(parts, separator)
    return make_text(crossed.levels, crossed.codes)


@builtin(" ".join(_STRING_EDITS), "x")
def _edited(context: Context, call: Call, args: Arguments) -> Value:
    text = as_coded(context.value(args["x"]))
    return make_text(map(_STRING_EDITS[call.function], text.levels), text.codes)


@builtin("substr", "x start stop", 3)
def _substr(context: Context, call: Call, args: Arguments) -> Value:
    text = as_coded(context.value(args["x"]), context.is_whole(args["x"]))
    start, stop = (context.integer(args[name], 0) for name in ("start", "stop"))
    return make_text((level[max(start - 1, 0) : stop] for level in text.levels), text.codes)


def _regex(context: Context, args: Arguments, name: str, literal: bool) -> re.Pattern[str]:
    pattern = context.text(args[name])
    flags = re.IGNORECASE if context.flag(args.get("ignore_case")) else re.NOFLAG
    if not literal and "[[" in pattern:
        raise args[name].error("Classes such as [[:digit:]] are not known.", "Write [0-9] or [A-Za-z].")
    try:
        return re.compile(re.escape(pattern) if literal else pattern, flags)
    except (re.error, OverflowError) as error:
        raise args[name].error(f"{quoted(pattern)} is not a regular expression: {error}.") from None


@builtin("grepl", "pattern x ignore_case fixed", 2)
def _grepl(context: Context, call: Call, args: Arguments) -> Value:
    pattern = _regex(context, args, "pattern", context.flag(args.get("fixed")))
    text = as_coded(context.value(args["x"]))
    return Logical(text.spread([bool(pattern.search(level)) for level in text.levels], 0.0))


@builtin("starts_with ends_with contains matches", "match ignore_case")
def _select(context: Context, call: Call, args: Arguments) -> Value:
    def pick() -> list[str]:
        found = _regex(context, args, "match", literal=call.function != "matches")
        template = {"starts_with": "^{}", "ends_with": "{}$"}.get(call.function, "{}")
        pattern = re.compile(template.format(found.pattern), found.flags)
        names = [name for name in context.table.names if pattern.search(name)]
        if not names:
            raise call.error(f"{call.label} picks no column of the data.", "Upper and lower case differ.")
        return names

    names = context.remember("columns", call, pick)
    for name in names:
        if name not in context.table:
            raise context.absent(call, name)
    return with_carets(call, context.table.columns, names)
