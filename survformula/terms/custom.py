"""A user's own term, which deals in arrays, as a term of the design."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.engine.blocks import Fixed, Pointwise
from survformula.engine.penalties import Penalty
from survformula.errors import DataError, SurvFormulaError
from survformula.formula.arguments import DOTS, match_arguments
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Function, Name, Node
from survformula.formula.values import Coded, Logical, Matrix
from survformula.terms import interface
from survformula.terms.base import CUSTOM, Columns, Fitting, Hypothesis, Rows, Setup, Term, numbered
from survformula.terms.limits import limit_columns

Parameter = inspect.Parameter


def _run(node: Node, method: str, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    try:
        return function(*args, **keywords)
    except SurvFormulaError as error:
        raise node.error(str(error), kind=type(error)) from error
    except Exception as error:
        raise node.error(f"{method}() of {node.label} raised {type(error).__name__}: {error}") from error


def _parameters(method: Callable[..., Any]) -> list[Parameter]:
    """Those after ``self``."""
    return list(inspect.signature(method).parameters.values())[1:]


def _setting(node: Node, evaluator: Evaluator) -> Any:
    """A setting as the Python value that its writer would expect."""
    if isinstance(node, Function):
        return evaluator.function(node)
    if column := next((name for name in node.variables if name in evaluator.table), None):
        raise node.error(
            f"A setting cannot use the column {column}.", "Make it a parameter of columns(), or give a value."
        )
    if isinstance(node, Name) and node.name in evaluator.scope:
        return evaluator.scope[node.name]
    if isinstance(node, Name) and (function := evaluator.scope.function(node.name)):
        return function
    value = evaluator.constant(node)
    if not isinstance(value, np.ndarray) or value.size != 1:
        return value
    if isinstance(evaluator.value(node), Logical):
        return evaluator.flag(node)
    return int(value.item()) if value.item().is_integer() else value.item()


def _variable(node: Node, rows: Rows) -> Any:
    """A new array: numbers, a matrix, or a factor's labels."""
    value = rows.evaluator.per_row(node)
    if isinstance(value, Coded):
        return rows.evaluator.factor(node).as_objects()[rows.index]
    if isinstance(value, Matrix) and len(value.names) > 1:
        return rows.evaluator.matrix([node]).values[rows.index]
    return rows.evaluator.numeric(node)[rows.index]


@dataclass(frozen=True, eq=False)
class _Evaluation(Pointwise):
    """The user's columns on the rows whose `variables` are given."""

    node: Node
    own: Any
    variables: list[Any]
    width: int | None = None

    @property
    def size(self) -> int:
        assert self.width is not None
        return self.width

    def columns(self, rows: Ints, times: Floats | None) -> interface.Columns:
        if self.width is not None and not len(rows):
            return interface.Columns(np.empty((0, self.width)))
        keywords = {} if times is None else {"time": times.copy()}
        result = _run(self.node, "columns", self.own.columns, *(x[rows] for x in self.variables), **keywords)
        result = result if isinstance(result, interface.Columns) else interface.Columns(result)
        values = _run(self.node, "columns", np.asarray, result.values, dtype=float)
        matrix = values[:, None] if values.ndim == 1 else values
        if matrix.ndim != 2 or len(matrix) != len(rows) or not matrix.size:
            raise self.node.error(
                f"columns() of {self.node.label} gave the shape {values.shape} for {len(rows):,} rows.",
                "Return a row for each, as np.column_stack does.",
            )
        if self.width not in (None, matrix.shape[1]):
            raise _not_by_row(self.node)
        return replace(result, values=matrix)

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        return self.columns(rows, times).values

    def breaks(self, times: Floats) -> None:
        return None


def _not_by_row(node: Node) -> SurvFormulaError:
    return node.error(
        f"columns() of {node.label} depends on all its rows together (their mean or levels, say), "
        "so new data would get other columns.",
        "Compute such values in __init__, and keep them on self.",
    )


class Custom(Term, name=CUSTOM):
    needs_reference = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        evaluator = setup.data.evaluator
        kind = evaluator.scope.function(self.call.function)
        self.inputs, settings = self._match(kind)
        if self.varies_in_time:
            setup.require_times(node)
        masks = [mask for mask in self.missing(setup.data) if mask is not None]
        rows = Rows(setup.data, np.flatnonzero(~np.any([np.zeros(setup.data.n), *masks], axis=0)))
        if not rows.n:
            raise node.error(f"{self.label} has no complete row to learn from.", kind=DataError)
        values = {name: _setting(value, evaluator) for name, value in settings.items()}
        assert kind is not None
        self._own = _run(node, "__init__", kind, *(_variable(one, rows) for one in self.inputs), **values)

    def _match(self, kind: Any) -> tuple[tuple[Node, ...], dict[str, Node]]:
        """The call's variables, which are the parameters of ``columns``, and its settings."""
        taken = _parameters(kind.columns) if hasattr(kind, "columns") else []
        variables = [
            DOTS if one.kind is Parameter.VAR_POSITIONAL else one.name
            for one in taken
            if one.kind not in (Parameter.KEYWORD_ONLY, Parameter.VAR_KEYWORD)
        ]
        if not variables:
            raise self.node.error(
                f"The class {kind.__name__} does not say what its columns are.",
                "Give it a method columns(self, x), with a parameter for each variable.",
            )
        self.varies_in_time = any(one.name == "time" and one.kind is Parameter.KEYWORD_ONLY for one in taken)
        settings = [
            one.name
            for place, one in enumerate(_parameters(kind.__init__))
            if one.kind is Parameter.KEYWORD_ONLY
            or (one.kind is Parameter.POSITIONAL_OR_KEYWORD and place >= len(variables))
        ]
        args = match_arguments(self.call, [*variables, *settings], required=len(variables))
        inputs = (*(args[name] for name in variables if name != DOTS), *args.dots)
        return inputs, {name: args[name] for name in settings if name in args}

    def _evaluation(self, rows: Rows, width: int | None = None) -> _Evaluation:
        return _Evaluation(self.node, self._own, [_variable(one, rows) for one in self.inputs], width)

    def learn(self, fitting: Fitting) -> None:
        times = fitting.follow_up.stop if self.varies_in_time and fitting.follow_up is not None else None
        evaluation, everyone = self._evaluation(fitting.rows), np.arange(fitting.rows.n)
        whole = evaluation.columns(everyone, times)
        width = whole.values.shape[1]
        limit_columns(self.node, len(everyone), width)
        if not np.isfinite(whole.values).all():
            row = fitting.rows.index[np.isfinite(whole.values).all(axis=1).argmin()]
            label = fitting.rows.evaluator.table.index[row]
            message = f"columns() of {self.label} is not finite in row {label}."
            raise self.node.error(message, "Change the term, or drop such rows.", DataError)
        # A single row shows up a median or a range, which a part of the rows may share with the whole.
        for some in (everyone[::3], everyone[:1], everyone[-1:]):
            part = replace(evaluation, width=width).columns(some, None if times is None else times[some])
            if not np.allclose(part.values, whole.values[some], 1e-6, 1e-9 * np.abs(whole.values).max()):
                raise _not_by_row(self.node)
        self._names = self._checked_names(whole.names, width)
        self._penalties = () if whole.penalty is None else (self._checked_penalty(whole.penalty, width),)

    def _checked_names(self, names: Any, width: int) -> tuple[str, ...]:
        if names is None:
            return (self.label,) if width == 1 else numbered(self.label, width)
        labels = tuple(f"{self.label}{name}" for name in np.atleast_1d(names))
        if not len(labels) == len(set(labels)) == width:
            raise self.node.error(f"{self.label} has {width} columns.", f"Give {width} different names.")
        return labels

    def _checked_penalty(self, penalty: Any, width: int) -> Penalty:
        matrix = _run(self.node, "columns", np.array, penalty, dtype=float)
        if matrix.shape == (width, width) and np.isfinite(matrix).all() and matrix.any():
            rounding = 1e-9 * np.abs(matrix).max()
            if np.abs(matrix - matrix.T).max() <= rounding and np.linalg.eigvalsh(matrix)[0] >= -rounding:
                return Penalty(matrix, label=self.label)
        raise self.node.error(
            f"The penalty of {self.label} must be a {width} x {width} matrix that is symmetric, "
            "positive semi-definite and not zero.",
            "For differences D of the coefficients, give D.T @ D.",
        )

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        evaluation = self._evaluation(rows, len(self._names))
        if self.varies_in_time:
            return Columns(evaluation, self._names, self._penalties)
        return Columns(
            Fixed(evaluation.columns(np.arange(rows.n), None).values), self._names, self._penalties
        )

    def hypotheses(self, size: int, others: Collection[str]) -> list[Hypothesis]:
        return [Hypothesis(self.label, np.eye(size))] if size > 1 and not self._penalties else []
