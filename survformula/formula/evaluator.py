"""Evaluating an R expression on a table, without ``eval``."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from survformula.arrays import Bools, Floats
from survformula.errors import SurvFormulaError, suggestion
from survformula.formula.columns import read_object
from survformula.formula.context import Context, with_carets
from survformula.formula.functions.operators import operate
from survformula.formula.functions.registry import FUNCTIONS
from survformula.formula.nodes import (
    Argument,
    Boolean,
    Call,
    Empty,
    Function,
    Name,
    Node,
    Null,
    Number,
    String,
)
from survformula.formula.scope import Scope
from survformula.formula.table import Table
from survformula.formula.values import Coded, Logical, Value, make_text
from survformula.formula.values import missing_rows as missing_rows

_FORMULA_WORDS = ("Surv", "offset", "cluster")


class Evaluator(Context):
    """The values of expressions on one table. ``extra_names`` are the special terms, for messages."""

    def __init__(
        self,
        table: Table,
        scope: Scope,
        memory: dict[str, Any] | None = None,
        *,
        extra_names: Iterable[str] = (),
    ) -> None:
        super().__init__(table, scope, memory)
        self.extra_names = tuple(extra_names)
        self._values: dict[str, Value] = {}

    def for_table(self, table: Table) -> Evaluator:
        """An evaluator for new data, which uses what this one learned and learns nothing."""
        evaluator = Evaluator(table, self.scope, self.memory, extra_names=self.extra_names)
        evaluator.learning = False
        return evaluator

    def value(self, node: Node) -> Value:
        """The value of an expression, of any kind and length."""
        label = node.label
        if label not in self._values:
            self._values[label] = self._evaluate(node)
        return self._values[label]

    def made_missing(self, nodes: Iterable[Node]) -> list[tuple[Node, Bools]]:
        """Those of the nodes evaluated so far that have missing rows, with the rows; for messages."""
        values = ((node, self._values.get(node.label)) for node in nodes)
        masks = ((node, missing_rows(v)) for node, v in values if v is not None and len(v) == self.table.n)
        return [(node, mask) for node, mask in masks if mask is not None]

    def function(self, node: Node) -> Callable[..., Floats]:
        """A picklable function of broadcasting arrays: inline, built in, or the caller's own."""
        if isinstance(node, Function):
            self._keep_free_names(node)
            return InlineFunction(node, self.scope)
        if not isinstance(node, Name):
            raise node.error(f"{node.label} is not a function.", "Write its name, or function(t) log(t + 1).")
        if _builtin(node.name):
            place: dict[str, Any] = {"source": node.source, "start": node.start, "end": node.end}
            body = Call(node.name, (Argument(None, Name("x", **place)),), **place)
            return InlineFunction(Function((Argument("x", Empty()),), body, **place), Scope())
        return PythonFunction(node, self._callers_function(node, node.name))

    def _keep_free_names(self, function: Function) -> None:
        """Look up now what an inline function takes from the caller, who is gone when it runs."""
        for name in function.variables:
            if name in self.table and name not in self.scope:
                message = f"An inline function cannot use the column {name}."
                raise function.error(message, "Use only its parameters and constants.")
            _ = name in self.scope
        pending: list[Node] = [function.body, *(default for _, default in function.parameters)]
        while pending:
            node = pending.pop()
            if isinstance(node, Call):
                pending += [value for _, value in node.args]
                if not (node.is_binary or _builtin(node.function)):
                    self._callers_function(node, node.function)

    def _evaluate(self, node: Node) -> Value:
        match node:
            case Name():
                return self.look_up(node)
            case Call():
                with np.errstate(all="ignore"):
                    return self._chain(node) if node.is_binary else self._call(node)
            case Number():
                return np.array([node.value])
            case Boolean():
                return Logical(np.array([node.value], dtype=float))
            case String():
                return make_text([node.value])
            case Null():
                return np.empty(0)
            case Function():
                raise node.error("A function cannot stand here.", "Give a value.")
        raise node.error("An argument is empty.", "Remove the extra comma.")

    def _chain(self, call: Call) -> Value:
        first, steps = call.left_edge()
        value = self.value(first)
        for step in steps:
            value = operate(self, step, value, self.value(step.args[1].value))
        return value

    def _call(self, call: Call) -> Value:
        if run := _builtin(call.function):
            return run(self, call)
        function = self._callers_function(call, call.function)
        positional = [self._array(node) for name, node in call.args if name is None]
        named = {name.replace(".", "_"): self._array(node) for name, node in call.args if name is not None}
        return with_carets(call, read_object, _run(call, function, *positional, **named), call.label)

    def _callers_function(self, node: Node, name: str) -> Callable[..., Any]:
        if name in self.extra_names or name in _FORMULA_WORDS:
            raise node.error(f"{name}() cannot stand inside an expression.", "Write it as a term of its own.")
        function = self.scope.function(name)
        if function is None:
            known = [word for word in (*FUNCTIONS, *self.extra_names, *_FORMULA_WORDS) if word[0].isalpha()]
            hint = suggestion(name.removeprefix("np.").removeprefix("math."), known)
            raise node.error(
                f"There is no function {name}().", hint or "Define it in Python before the call."
            )
        return function

    def _array(self, node: Node) -> Any:
        """An argument for a Python function: an array of its own, or a scalar for a constant."""
        value = self.value(node)
        if isinstance(value, Coded):
            array = value.as_objects()
        else:
            array = self.floats(node)
            array = array.astype(
                bool if isinstance(value, Logical) and missing_rows(value) is None else float
            )
        if array.size != 1 or any(name in self.table or name in self.bound for name in node.variables):
            return array
        scalar = array.item()
        return int(scalar) if isinstance(scalar, float) and scalar.is_integer() else scalar

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_values": {}, "_covariates": {}}


@dataclass(frozen=True)
class InlineFunction:
    """``function(t, tz) expr`` as a Python function of arrays; a logical result comes as 0 and 1."""

    node: Function
    scope: Scope

    def __call__(self, *arrays: Any) -> Floats:
        parameters = self.node.parameters
        if len(arrays) > len(parameters) or any(isinstance(d, Empty) for _, d in parameters[len(arrays) :]):
            raise self.node.error(f"This function must have {len(arrays)} parameters.")
        evaluator = Evaluator(_no_columns(), self.scope)
        shape = np.broadcast_shapes(*map(np.shape, arrays))
        for (name, _), array in zip(parameters, arrays, strict=False):
            evaluator.bound[name or ""] = np.broadcast_to(np.asarray(array, dtype=float), shape).ravel()
        for name, default in parameters[len(arrays) :]:
            evaluator.bound[name or ""] = evaluator.value(default)
        return _broadcast(self.node, evaluator.floats(self.node.body), arrays)


class PythonFunction:
    """One of the caller's functions, giving floats and pickling even if it is a lambda."""

    def __init__(self, node: Node, function: Callable[..., Any]) -> None:
        self.node, self.function = node, function

    def __call__(self, *arrays: Any) -> Floats:
        def as_floats() -> Floats:
            return np.asarray(self.function(*(np.array(array, dtype=float) for array in arrays)), dtype=float)

        return _broadcast(self.node, _run(self.node, as_floats), arrays)

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.__dict__)

    def __setstate__(self, state: bytes) -> None:
        self.__dict__.update(cloudpickle.loads(state))


def _builtin(name: str) -> Callable[[Context, Call], Value] | None:
    return FUNCTIONS.get(name) or FUNCTIONS.get(name.replace("_", "."))


@cache
def _no_columns() -> Table:
    return Table(pd.DataFrame())


def _run(node: Node, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            return function(*args, **keywords)
    except SurvFormulaError:
        raise
    except Exception as error:
        message = f"{node.label} raised {type(error).__name__}: {error}"
        raise node.error(message, "A Python function in a formula is called with numpy arrays.") from error


def _broadcast(node: Node, result: Floats, arrays: tuple[Any, ...]) -> Floats:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    if result.size == math.prod(shape):
        return result.reshape(shape)
    try:
        return np.broadcast_to(result, shape).copy()
    except ValueError:
        raise node.error("This function must give one value for each value that it is given.") from None
