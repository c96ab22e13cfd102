"""``scale``, ``poly``, ``ns``, ``bs`` and ``nsk``: columns whose shape is learned from the fit's data."""

import math
from typing import Any

import numpy as np

from survformula.arrays import Floats
from survformula.bases.knot_values import knot_value_basis
from survformula.bases.splines import bspline_basis, natural_basis
from survformula.errors import DataError
from survformula.formula.arguments import Arguments
from survformula.formula.context import Context, with_carets
from survformula.formula.functions.registry import builtin
from survformula.formula.nodes import Call, Node
from survformula.formula.values import Logical, Matrix, Value

MAX_DEGREE = 25
MAX_DF = 1000


def _finite(call: Call, node: Node, x: Floats) -> Floats:
    if np.isinf(x).any():
        message = (
            f"{call.function}() needs finite values, but {node.label} has {np.isinf(x).sum():,} infinite."
        )
        raise node.error(message, "Recode or drop those rows.", DataError)
    return x


def _observed(call: Call, node: Node, x: Floats) -> Floats:
    if np.isnan(x).all():
        raise node.error(f"{node.label} has no values for {call.function}() to learn from.", kind=DataError)
    return x[~np.isnan(x)]


@builtin("scale", "x center scale")
def _scale(context: Context, call: Call, args: Arguments) -> Value:
    node = args["x"]
    value = context.value(node)
    matrix = value if isinstance(value, Matrix) else Matrix(context.floats(node).reshape(-1, 1), ("",))
    x = _finite(call, node, matrix.values)

    def setting(name: str, learned: Floats, neutral: float) -> Floats:
        if name not in args or isinstance(context.value(args[name]), Logical):
            return learned if context.flag(args.get(name), True) else np.full_like(learned, neutral)
        given = context.numbers(args[name])
        if len(given) != x.shape[1]:
            raise args[name].error(f"{name} must be TRUE, FALSE, or one number for each column.")
        return given

    def learn() -> tuple[Floats, Floats]:
        count = (~np.isnan(x)).sum(axis=0)
        centre = setting("center", np.nansum(x, axis=0) / count, 0)
        spread = setting("scale", np.sqrt(np.nansum((x - centre) ** 2, axis=0) / np.maximum(count - 1, 1)), 1)
        if (spread == 0).any():
            raise node.error(
                f"{node.label} does not vary, so it cannot be scaled.", "Leave it out.", DataError
            )
        return centre, spread

    centre, spread = context.remember("scale", call, learn)
    if len(centre) != x.shape[1]:
        raise node.error(f"{node.label} had {len(centre):,} columns in the fit.", kind=DataError)
    return Matrix((x - centre) / spread, matrix.names)


def _orthogonal(x: Floats, degree: int, steps: list[tuple[float, float]], count: int) -> Floats:
    """Orthonormal polynomials by their three-term recurrence, extending ``steps`` if it is short."""
    columns = [np.zeros_like(x), np.full_like(x, count**-0.5)]
    norm = 0.0
    for order in range(degree):
        learning = order == len(steps)
        centre = float(x @ columns[-1] ** 2) if learning else steps[order][0]
        column = (x - centre) * columns[-1] - norm * columns[-2]
        if learning:
            steps.append((centre, float(np.linalg.norm(column))))
        norm = steps[order][1]
        columns.append(column / norm)
    return np.array(columns[2:]).T


def _powers(context: Context, call: Call, node: Node, degree: int, raw: bool) -> Floats:
    """One variable's polynomials of degree 1 to `degree`."""
    x = _finite(call, node, context.numeric(node))
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)

    def learn() -> tuple[float, list[tuple[float, float]], int]:
        seen = _observed(call, node, x)
        if len(np.unique(seen)) <= degree:
            message = f"{node.label} has too few distinct values for a polynomial of degree {degree}."
            raise call.error(message, "Lower the degree, or use factor().", DataError)
        steps: list[tuple[float, float]] = []
        _orthogonal(seen - seen.mean(), degree, steps, len(seen))
        return seen.mean(), steps, len(seen)

    mean, steps, count = context.remember(f"polynomials in {node.label}", call, learn)
    return _orthogonal(x - mean, degree, steps, count)


@builtin("poly", "x ... degree raw")
def _poly(context: Context, call: Call, args: Arguments) -> Value:
    nodes, given = [args["x"], *args.dots], args.get("degree")
    if given is None and len(nodes) == 2:
        is_degree = context.remember("second is degree", call, lambda: len(context.value(nodes[1])) == 1)
        given = nodes.pop() if is_degree else None
    degree = 1 if given is None else context.integer(given, 1, MAX_DEGREE)
    if math.comb(len(nodes) + degree, degree) - 1 > MAX_DF:
        raise call.error(f"poly() would have more than {MAX_DF:,} columns.", "Lower the degree.")
    first, *others = (_powers(context, call, node, degree, context.flag(args.get("raw"))) for node in nodes)
    if not others:
        return Matrix.numbered(first)
    products: dict[tuple[int, ...], Floats] = {(): np.ones(len(first))}
    for powers in (first, *others):
        products = {
            (*orders, order): column * powers[:, order - 1] if order else column
            for order in range(degree + 1)
            for orders, column in products.items()
            if sum(orders) + order <= degree
        }
    names = tuple(".".join(map(str, orders)) for orders in products)
    return Matrix(np.column_stack(list(products.values())[1:]), names[1:])


@builtin("ns", "x df knots intercept Boundary_knots")
@builtin("bs", "x df knots degree intercept Boundary_knots")
def _spline(context: Context, call: Call, args: Arguments) -> Value:
    node = args["x"]
    x = _finite(call, node, context.numeric(node))

    def learn() -> Any:
        options: dict[str, Any] = {"intercept": context.flag(args.get("intercept"))}
        if "df" in args:
            options["df"] = context.integer(args["df"], 1, MAX_DF)
        elif call.function == "ns" and "knots" not in args:
            options["df"] = 3
        if "knots" in args:
            options["knots"] = context.numbers(args["knots"])
        if "Boundary_knots" in args:
            options["boundary"] = context.numbers(args["Boundary_knots"])
        if "degree" in args:
            options["degree"] = context.integer(args["degree"], 1, MAX_DEGREE)
        build: Any = natural_basis if call.function == "ns" else bspline_basis
        return with_carets(call, build, _observed(call, node, x), **options)

    return Matrix.numbered(with_carets(call, context.remember("basis", call, learn), x))


@builtin("nsk", "x df knots intercept b Boundary_knots")
def _knot_values(context: Context, call: Call, args: Arguments) -> Value:
    node = args["x"]
    x = _finite(call, node, context.numeric(node))

    def boundary(seen: Floats) -> Floats | None:
        if (given := args.get("Boundary_knots")) is None:
            share = context.numbers(args["b"]) if "b" in args else np.array([0.05])
            if len(share) != 1 or not 0 <= share[0] < 0.5:
                raise args["b"].error("b must be one number from 0 up to 0.5, such as 0.05.")
            return np.quantile(seen, [share[0], 1 - share[0]])
        if isinstance(context.value(given), Logical):
            return np.array([seen.min(), seen.max()]) if context.flag(given) else None
        return context.numbers(given)

    def learn() -> Any:
        seen, intercept = _observed(call, node, x), context.flag(args.get("intercept"))
        df = context.integer(args["df"], 1, MAX_DF) if "df" in args else None
        knots = context.numbers(args["knots"]) if "knots" in args else None
        return with_carets(call, knot_value_basis, seen, df, knots, intercept, boundary(seen))

    return Matrix.numbered(with_carets(call, context.remember("basis", call, learn), x))
