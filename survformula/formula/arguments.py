"""R's matching of a call's arguments to parameters: by exact name, by prefix, then by position."""

from collections.abc import Sequence

from survformula.errors import suggestion
from survformula.formula.nodes import Call, Empty, Node, Null

DOTS = "..."


class Arguments(dict[str, Node]):
    """The arguments given, by parameter. One given as ``NULL`` is absent, but noted in ``nulls``."""

    def __init__(self) -> None:
        super().__init__()
        self.dots: list[Node] = []
        self.nulls: set[str] = set()


def match_arguments(call: Call, parameters: Sequence[str], required: int = 1) -> Arguments:
    """Match a call against parameters in Python spelling, of which the first ``required`` must be given.

    ``.`` and ``_`` are the same in a name. A parameter ``"..."`` collects the unnamed arguments left
    over (at least one, if it is required); those after it can be given only by name.
    """
    given = _match_names(call, [parameter for parameter in parameters if parameter != DOTS])
    arguments = Arguments()
    free = (parameter for parameter in parameters if parameter not in given)
    slot = None
    for name, value in call.args:
        if name is not None:
            continue
        if slot != DOTS:
            slot = next(free, None)
        if slot is None:
            raise value.error(f"{call.function}() has too many arguments.", _usage(call, parameters))
        if slot != DOTS:
            given[slot] = value
        elif not isinstance(value, Empty | Null):
            arguments.dots.append(value)
    for parameter, value in given.items():
        if isinstance(value, Null):
            arguments.nulls.add(parameter)
        elif not isinstance(value, Empty):
            arguments[parameter] = value
    for parameter in parameters[:required]:
        if not (arguments.dots if parameter == DOTS else parameter in arguments):
            wanted = "at least one variable" if parameter == DOTS else f"its argument {parameter}"
            raise call.error(f"{call.function}() needs {wanted}.", _usage(call, parameters))
    return arguments


def _match_names(call: Call, parameters: list[str]) -> dict[str, Node]:
    named = [(name, value) for name, value in call.args if name is not None]
    given: dict[str, Node] = {}
    if not named:
        return given
    spelt = {parameter.replace(".", "_"): parameter for parameter in parameters}
    for name, value in sorted(named, key=lambda pair: pair[0].replace(".", "_") not in spelt):
        key = name.replace(".", "_")
        matches = [spelt[key]] if key in spelt else [spelt[full] for full in spelt if full.startswith(key)]
        if not matches:
            remedy = f"{suggestion(key, parameters)} {_usage(call, parameters)}"
            raise value.error(f"{call.function}() has no argument {name}.", remedy)
        unused = [parameter for parameter in matches if parameter not in given]
        if not unused:
            raise value.error(f"{call.function}() is given {matches[0]} twice.", "Give it once.")
        if len(unused) > 1:
            raise value.error(
                f"In {call.function}(), {name} could be {' or '.join(unused)}.", "Spell it out."
            )
        given[unused[0]] = value
    return given


def _usage(call: Call, parameters: Sequence[str]) -> str:
    return f"{call.function}() takes {', '.join(parameters) or 'no named arguments'}."
