"""Functions that make factors. Their levels are those of the fit."""

import itertools
import math
from dataclasses import replace

import numpy as np

from survformula.arrays import Floats
from survformula.errors import DataError, suggestion
from survformula.formula.arguments import Arguments, match_arguments
from survformula.formula.context import Context
from survformula.formula.functions.registry import FUNCTIONS, builtin
from survformula.formula.labels import listing, quoted
from survformula.formula.nodes import Call, Node
from survformula.formula.values import (
    Coded,
    Factor,
    Matrix,
    Value,
    as_coded,
    as_factor,
    cross,
    make_text,
    missing_rows,
    respelt,
    strings,
)

MAX_LEVELS = 100_000  # that cut() and interaction() may make


def _vector(context: Context, node: Node) -> Value:
    value = context.value(node)
    return context.vector(node) if isinstance(value, Matrix) else value


def _as_factor(context: Context, node: Node) -> Factor:
    value = _vector(context, node)
    return as_factor(value, isinstance(value, np.ndarray) and context.is_whole(node))


def _with_missing_level(factor: Factor) -> Factor:
    if missing_rows(factor) is None:
        return factor
    text = make_text([*factor.levels, "NA"], factor.codes % (len(factor.levels) + 1))
    return Factor(text.codes, text.levels, factor.ordered)


def _labelled(context: Context, factor: Factor, node: Node) -> Factor:
    labels, count = strings(as_coded(context.value(node))), len(factor.levels)
    if len(labels) == 1 and count > 1:
        labels = [f"{labels[0]}{number}" for number in range(1, count + 1)]
    if len(labels) != count:
        message = f"There are {len(labels)} labels for the {count} levels {listing(factor.levels)}."
        raise node.error(message, "Give one label a level.")
    text = make_text(labels, factor.codes)
    return Factor(text.codes, text.levels, factor.ordered)


@builtin("factor", "x levels labels exclude ordered")
@builtin("ordered", "x levels labels exclude")
def _factor(context: Context, call: Call, args: Arguments) -> Value:
    factor = _as_factor(context, args["x"]).without_unused()
    excluded = as_coded(context.value(args["exclude"])) if "exclude" in args else None
    if "exclude" in args.nulls or (excluded is not None and missing_rows(excluded) is None):
        factor = _with_missing_level(factor)
    levels = factor.levels
    if "levels" in args:
        levels = _stated_levels(context, args["levels"], factor)
    if excluded is not None:
        unwanted = set(respelt(excluded.without_unused(), levels).levels)
        levels = tuple(level for level in levels if level not in unwanted)
    if levels != factor.levels:
        factor = Factor(factor.recoded(levels), levels, factor.ordered)
    ordered = context.flag(args.get("ordered"), call.function == "ordered" or factor.ordered)
    # Labels go by position, so the levels under them are the ones to freeze.
    factor = context.frozen(call, replace(factor, ordered=ordered), "unlabelled levels")
    return _labelled(context, factor, args["labels"]) if "labels" in args else factor


def _stated_levels(context: Context, node: Node, factor: Factor) -> tuple[str, ...]:
    stated = respelt(as_coded(context.value(node)), factor.levels)
    levels = tuple(strings(stated.take(stated.codes >= 0)))
    if len(set(levels)) < len(levels):
        raise node.error("A level is given twice.", "To merge levels, repeat a label instead.")
    if context.learning and factor.levels and set(levels).isdisjoint(factor.levels):
        remedy = f"The values are {listing(factor.levels)}. To rename them, use labels =."
        raise node.error("None of these levels occurs in the data.", remedy, DataError)
    return levels


@builtin("as.factor as.ordered droplevels addNA", "x")
def _converted(context: Context, call: Call, args: Arguments) -> Value:
    factor = _as_factor(context, args["x"])
    if call.function == "droplevels":
        factor = factor.without_unused()
    elif call.function == "addNA":
        factor = _with_missing_level(factor)
    return context.frozen(call, replace(factor, ordered=factor.ordered or call.function.endswith("ordered")))


@builtin("relevel", "x ref", 2)
def _relevel(context: Context, call: Call, args: Arguments) -> Value:
    node, value = args["x"], _vector(context, args["x"])
    if not isinstance(value, Coded):
        raise node.error(f"relevel() needs a factor, and {node.label} is not one.", "Wrap it in factor().")
    factor = context.frozen(node, value)
    if factor.ordered:
        raise node.error("An ordered factor has no reference level.", "Use factor(x, ordered = FALSE).")
    if isinstance(context.value(args["ref"]), Coded):
        reference = context.text(args["ref"])
    else:
        reference = factor.levels[context.integer(args["ref"], 1, len(factor.levels)) - 1]
    if reference not in factor.levels:
        remedy = f"{suggestion(reference, factor.levels)} Its levels are {listing(factor.levels)}."
        raise args["ref"].error(f"{quoted(reference)} is not a level of {node.label}.", remedy)
    levels = tuple(dict.fromkeys((reference, *factor.levels)))
    return Factor(factor.recoded(levels), levels)


@builtin("interaction", "... drop sep lex_order")
def _interaction(context: Context, call: Call, args: Arguments) -> Value:
    factors = [context.factor(node) for node in args.dots]
    separator = context.text(args["sep"]) if "sep" in args else "."
    if math.prod(len(factor.levels) for factor in factors) > MAX_LEVELS:
        raise call.error(
            f"{call.label} has more than {MAX_LEVELS:,} combinations.", "Use strata() or paste()."
        )
    order = 1 if context.flag(args.get("lex_order")) else -1
    combinations = itertools.product(*(factor.levels for factor in factors[::order]))
    levels = tuple(dict.fromkeys(separator.join(parts[::order]) for parts in combinations))
    factor = Factor(cross(factors, separator).recoded(levels), levels)
    return context.frozen(call, factor.without_unused()) if context.flag(args.get("drop")) else factor


def _strata(context: Context, call: Call) -> Value:
    """R's labels: ``sex=1, ph.ecog=0`` with later parts padded, or bare levels if all are categorical."""
    settings = ("na_group", "shortlabel", "sep")
    variables = [arg for arg in call.args if (arg.name or "").replace(".", "_") not in settings]
    unnamed = tuple(arg._replace(name=None) if arg in variables else arg for arg in call.args)
    args = match_arguments(replace(call, args=unnamed), ("...", *settings))
    categorical = all(name is None and isinstance(context.value(node), Coded) for name, node in variables)
    short = context.remember("short", call, lambda: context.flag(args.get("shortlabel"), categorical))
    factors: list[Factor] = []
    for name, node in variables:
        factor = context.factor(node)
        levels, codes = factor.levels, factor.codes
        if context.flag(args.get("na_group")):
            levels, codes = (*levels, "NA"), codes % (len(levels) + 1)
        if not short:
            width = max(map(len, factor.levels), default=0) if factors else 0
            prefix = f"{name or node.label}="
            levels = tuple([prefix + level.ljust(width) for level in levels])
        factors.append(Factor(codes, levels))
    return cross(factors, context.text(args["sep"]) if "sep" in args else ", ")


FUNCTIONS["strata"] = _strata


def _breaks(context: Context, node: Node, x: Floats) -> Floats:
    breaks = np.sort(context.floats(node).ravel())
    if len(breaks) == 1:
        count = context.integer(node, 2, MAX_LEVELS)
        if not np.isfinite(x).any():
            raise node.error("cut() has no finite values to divide.", kind=DataError)
        low, high = x[np.isfinite(x)].min(), x[np.isfinite(x)].max()
        margin = (high - low or abs(low) or 1) / 1000
        breaks = (
            np.linspace(low, high, count + 1)
            if high > low
            else np.linspace(low - margin, high + margin, count + 1)
        )
        breaks[[0, -1]] = low - margin, high + margin
    if not 2 <= len(breaks) <= MAX_LEVELS + 1 or np.isnan(breaks).any():
        raise node.error(f"cut() needs from 2 to {MAX_LEVELS:,} breaks, none of them missing.")
    if (breaks[1:] == breaks[:-1]).any():
        raise node.error(
            "The breaks are not all different.", "Use fewer, or wrap them in unique().", DataError
        )
    return breaks


def _interval_labels(breaks: Floats, digits: int, right: bool, closed: bool) -> tuple[str, ...]:
    for shown in range(digits, max(digits, 17) + 1):
        ends = [f"{end + 0:.{shown}g}".replace("inf", "Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    if ends[0] == "-Inf" and ends[-1] == "Inf":
        ends[-1] = " Inf"  # R pads the two to one width
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in itertools.pairwise(ends)]
    if closed:
        outer = 0 if right else -1
        labels[outer] = f"[{labels[outer][1:-1]}]"
    return tuple(labels)


@builtin("cut", "x breaks labels include_lowest right dig_lab ordered_result", 2)
def _cut(context: Context, call: Call, args: Arguments) -> Value:
    x = context.floats(args["x"]).ravel()
    breaks = context.remember("breaks", call, lambda: _breaks(context, args["breaks"], x))
    right, closed = context.flag(args.get("right"), True), context.flag(args.get("include_lowest"))
    codes = np.searchsorted(breaks, x, "left" if right else "right") - 1
    if closed:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[codes == len(breaks) - 1] = -1
    digits = context.integer(args["dig_lab"], 1, 22) if "dig_lab" in args else 3
    factor = Factor(
        codes, _interval_labels(breaks, digits, right, closed), context.flag(args.get("ordered_result"))
    )
    if "labels" not in args:
        return factor
    labels = context.value(args["labels"])
    if not isinstance(labels, Coded | np.ndarray) and len(labels) == 1 and not context.flag(args["labels"]):
        return np.where(codes < 0, np.nan, codes + 1)
    return _labelled(context, factor, args["labels"])


@builtin("findInterval", "x vec rightmost_closed all_inside left_open", 2)
def _find_interval(context: Context, call: Call, args: Arguments) -> Value:
    x, ends = context.floats(args["x"]).ravel(), context.floats(args["vec"]).ravel()
    if not len(ends) or np.isnan(ends).any() or (ends[1:] < ends[:-1]).any():
        raise args["vec"].error("findInterval() needs sorted breaks, none of them missing.")
    left_open = context.flag(args.get("left_open"))
    found = np.searchsorted(ends, x, "left" if left_open else "right")
    if context.flag(args.get("rightmost_closed")):
        found[x == ends[0 if left_open else -1]] = 1 if left_open else len(ends) - 1
    if context.flag(args.get("all_inside")):
        found = found.clip(1, len(ends) - 1)
    return np.where(np.isnan(x), np.nan, found)
