"""The table of built-in functions, and the rules of length and type that they share."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from survformula.arrays import Floats
from survformula.formula.arguments import Arguments, match_arguments
from survformula.formula.context import Context
from survformula.formula.nodes import Call, Node
from survformula.formula.values import Coded, Logical, Matrix, Value, as_coded, make_text, take

MAX_VECTOR = 10_000_000  # entries that seq(), rep() and their like may make, unless the data has more rows

Builtin: TypeAlias = Callable[[Context, Call, Arguments], Value]

FUNCTIONS: dict[str, Callable[[Context, Call], Value]] = {}


def builtin(names: str, parameters: str, required: int = 1) -> Callable[[Builtin], Builtin]:
    """Register a function under R's names, with its parameters; both are separated by spaces."""
    listed = parameters.split()

    def register(function: Builtin) -> Builtin:
        def run(context: Context, call: Call) -> Value:
            return function(context, call, match_arguments(call, listed, required))

        FUNCTIONS.update(dict.fromkeys(names.split(), run))
        return function

    return register


def check_size(context: Context, call: Node, size: float) -> int:
    """Refuse to make an absurdly long vector."""
    if not size <= max(MAX_VECTOR, context.table.n):
        message = f"{call.label} would have {size:.3g} entries, and the limit is {MAX_VECTOR:,}."
        raise call.error(message, "Use a shorter range or a larger step.")
    return int(size)


def common_length(context: Context, call: Node, lengths: Sequence[int]) -> int:
    """The length of a result. R's recycling applies to constants, but never along the data's rows."""
    longest = max(lengths) if all(lengths) else 0
    for length in lengths:
        if (
            longest
            and length not in (1, longest)
            and (longest % length or context.table.n in (longest, length))
        ):
            raise context.length_error(call, f"{call.label} combines {longest:,} values with {length:,}.")
    return longest


def recycled(context: Context, call: Node, values: Sequence[Value]) -> list[Value]:
    """Values repeated to their common length."""
    n = common_length(context, call, [len(value) for value in values])
    return [value if len(value) == n else take(value, np.arange(n) % max(len(value), 1)) for value in values]


def aligned(context: Context, call: Node, arrays: Sequence[Floats]) -> Sequence[Floats]:
    """Arrays that numpy will combine as R does: a vector runs down the columns of a matrix."""
    shapes = {array.shape for array in arrays if array.shape != (1,)}
    if len(shapes) <= 1:
        return arrays
    n = common_length(context, call, [len(array) for array in arrays])
    rank = max(array.ndim for array in arrays)
    arrays = [np.resize(x, n).reshape(n, *[1] * (rank - 1)) if x.ndim == 1 else x for x in arrays]
    try:
        return np.broadcast_arrays(*arrays)
    except ValueError:
        raise call.error(f"{call.label} combines arrays of the shapes {sorted(shapes)}.") from None


def like(result: Floats, *sources: Value) -> Value:
    """The result of elementwise work, as a matrix if it came from one."""
    for source in sources:
        if isinstance(source, Matrix) and result.shape[1:] == source.values.shape[1:]:
            return Matrix(result, source.names)
    return result


def truth(result: Floats, *sources: Value) -> Value:
    """The result of an elementwise test. Inside a matrix, logicals are plain 0 and 1."""
    shaped = like(result, *sources)
    if isinstance(shaped, Matrix):
        return Logical(result[:, 0]) if len(shaped.names) == 1 else shaped
    return Logical(result)


def concatenate(values: Sequence[Value]) -> Value:
    """R's ``c``: the result is text if any part is, and logical only if all are."""
    if any(isinstance(value, Coded) for value in values):
        labels: list[str] = []
        codes = []
        for part in map(as_coded, values):
            codes.append(np.where(part.codes < 0, -1, part.codes + len(labels)))
            labels += part.levels
        return make_text(labels, np.concatenate(codes))
    arrays = [value.values if isinstance(value, Logical | Matrix) else value for value in values]
    joined = np.concatenate([np.empty(0), *(np.ravel(np.asarray(array), order="F") for array in arrays)])
    return Logical(joined) if values and all(isinstance(value, Logical) for value in values) else joined
