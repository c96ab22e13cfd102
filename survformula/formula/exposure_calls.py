"""The arguments of ``concurrent()`` and ``cumulative()``."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

from survformula.arrays import Floats
from survformula.formula.arguments import DOTS, Arguments, match_arguments
from survformula.formula.evaluator import Evaluator
from survformula.formula.exposure_records import FILLS
from survformula.formula.nodes import Call, Name, Node


class ConcurrentCall(NamedTuple):
    """``concurrent(variables..., tz_var, lag)``."""

    variables: tuple[Node, ...]
    tz_var: str
    lag: float


class Axis(NamedTuple):
    """One unnamed argument of ``cumulative()``, and what it stands for."""

    kind: Literal["time", "latency", "tz", "exposure"]
    node: Node


class CumulativeCall(NamedTuple):
    """``cumulative(axes..., tz_var, ll_fun, suffix, fill)``, with None for what was not given."""

    axes: tuple[Axis, ...]
    tz_var: str
    ll_fun: Callable[..., Floats] | None
    suffix: str | None
    fill: str | None
    arguments: Arguments


def parse_concurrent(call: Call, evaluator: Evaluator) -> ConcurrentCall:
    """Read a call of ``concurrent()``; its variables are left to be evaluated on the records."""
    arguments = match_arguments(call, (DOTS, "tz_var", "lag"), required=2)
    lag = evaluator.number(arguments["lag"]) if "lag" in arguments else 0.0
    if lag < 0:
        message = "A negative lag would let a value act before it was measured."
        raise arguments["lag"].error(message, "Give a lag of 0 or more.")
    return ConcurrentCall(tuple(dict.fromkeys(arguments.dots)), _tz_var(arguments["tz_var"], evaluator), lag)


def parse_cumulative(
    call: Call, evaluator: Evaluator, time_names: Collection[str], extra_parameters: Sequence[str] = ()
) -> CumulativeCall:
    """Read a call of ``cumulative()``. ``time_names`` are the labels that mean follow-up time."""
    parameters = (DOTS, "tz_var", "ll_fun", "suffix", "fill", *extra_parameters)
    arguments = match_arguments(call, parameters, required=2)
    tz_var = _tz_var(arguments["tz_var"], evaluator)
    return CumulativeCall(
        axes=tuple(_axis(node, tz_var, time_names) for node in dict.fromkeys(arguments.dots)),
        tz_var=tz_var,
        ll_fun=evaluator.function(arguments["ll_fun"]) if "ll_fun" in arguments else None,
        suffix=evaluator.text(arguments["suffix"]) if "suffix" in arguments else None,
        fill=evaluator.choice(arguments["fill"], FILLS) if "fill" in arguments else None,
        arguments=arguments,
    )


def _tz_var(node: Node, evaluator: Evaluator) -> str:
    if isinstance(node, Name) and node.name not in evaluator.scope:
        raise node.error("tz_var must be a column's name in quotes.", f'Write tz_var = "{node.name}".')
    return evaluator.text(node)


def _axis(node: Node, tz_var: str, time_names: Collection[str]) -> Axis:
    if isinstance(node, Call) and node.function == "latency":
        if match_arguments(node, ["x"])["x"] != Name(tz_var):
            raise node.error("latency() takes the column of exposure times.", f"Write latency({tz_var}).")
        return Axis("latency", node)
    if node == Name(tz_var):
        return Axis("tz", node)
    return Axis("time" if node.label in time_names else "exposure", node)
