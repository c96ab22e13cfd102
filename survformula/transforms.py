"""``ilr``, ``alr``, ``ns``, ``fpc`` and ``vc`` for formulaic, patsy, statsmodels and lifelines.

Each call is rewritten as a term of our own formulas, on a table of the values that the host passes.
The host keeps that term between fitting and prediction, in its own way.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, stateful_transform

from survformula.arrays import Floats
from survformula.engine.blocks import Fixed
from survformula.errors import ArgumentError
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Argument, Boolean, Call, Name, Node, Number, String
from survformula.formula.scope import Scope
from survformula.formula.table import Table
from survformula.terms.base import Data, Fitting, Rows, Setup, Term

__all__ = ["alr", "fpc", "ilr", "ns", "register", "vc"]

# A call's variables, each with its parameter's name (None for a part), and its settings.
_Arguments = tuple[list[tuple[str | None, Any]], dict[str, Any]]
_VARIABLES = ("x", "X", "z", "by")


def _arguments(
    signature: inspect.Signature, args: tuple[Any, ...], keywords: Mapping[str, Any]
) -> _Arguments:
    given = signature.bind(*args, **keywords).arguments
    variables: list[tuple[str | None, Any]] = [(None, _readable(part)) for part in given.pop("parts", ())]
    variables += [(name, _readable(given.pop(name))) for name in _VARIABLES if name in given]
    return variables, {name: value for name, value in given.items() if value is not None}


def _readable(variable: Any) -> Any:
    """formulaic hands over the columns of a polars frame inside a narwhals series."""
    return variable.to_native() if hasattr(variable, "to_native") else variable


def _literal(name: str, value: Any) -> Node:
    """A setting as a formula would write it, or else a name to look it up by."""
    if isinstance(value, str):
        return String(value)
    if isinstance(value, bool):
        return Boolean(value)
    return Number(float(value)) if isinstance(value, Real) and not value < 0 else Name(name)


class _LearnedTerm:
    """A term, and what was learned for it. It does not keep the table that it learned from."""

    def __init__(self, function: str, arguments: _Arguments) -> None:
        variables, settings = arguments
        self._names: list[str] = []
        for number, (parameter, value) in enumerate(variables, 1):
            name = getattr(value, "name", None) if np.ndim(value) == 1 else None
            if not isinstance(name, str) or not name:
                name = parameter or ("x" if np.ndim(value) == 2 and len(variables) == 1 else f"x{number}")
            self._names.append(f"{name}_{number}" if name in (*self._names, *settings) else name)
        args = [Argument(one, Name(name)) for (one, _), name in zip(variables, self._names, strict=True)]
        args += [Argument(name, _literal(name, value)) for name, value in settings.items()]
        self._memory: dict[str, Any] = {}
        data = self._data(arguments, learning=True)
        self._term: Term = Setup(data).term(Call(function, tuple(args)))
        self._term.learn(Fitting(self._complete(data)))
        if self._term.candidates():
            raise ArgumentError('m="aic" needs one of survformula\'s own fitters. Give m= or pve=.')

    def _data(self, arguments: _Arguments, learning: bool) -> Data:
        variables, settings = arguments
        values = {name: value for name, (_, value) in zip(self._names, variables, strict=True)}
        matrices = {name: value for name, value in values.items() if np.ndim(value) == 2}
        vectors = {name: value for name, value in values.items() if name not in matrices}
        table = Table(vectors or pd.DataFrame(index=range(len(variables[0][1]))))
        evaluator = Evaluator(table, Scope(settings | matrices), self._memory)
        evaluator.learning = learning
        return Data(evaluator, [table])

    def _complete(self, data: Data) -> Rows:
        masks = [mask for mask in self._term.missing(data) if mask is not None]
        return Rows(data, np.flatnonzero(~np.any(masks, axis=0))) if masks else Rows(data)

    def __call__(self, arguments: _Arguments) -> Floats:
        """The columns, with NaN in an incomplete row for the host to deal with."""
        rows = self._complete(self._data(arguments, learning=False))
        block = self._term.columns(rows).block
        assert isinstance(block, Fixed)
        values = np.full((rows.data.n, block.size), np.nan)
        values[rows.positions] = block.values
        return values


def _joined(chunks: list[Any]) -> Any:
    if len(chunks) == 1:
        return chunks[0]
    return pd.concat(chunks) if isinstance(chunks[0], pd.Series | pd.DataFrame) else np.concatenate(chunks)


class _ForPatsy:
    """patsy's protocol for stateful transforms."""

    def __init__(self, function: str, signature: inspect.Signature) -> None:
        self._function, self._signature = function, signature
        self._chunks: list[_Arguments] = []

    def memorize_chunk(self, *args: Any, **keywords: Any) -> None:
        self._chunks.append(_arguments(self._signature, args, keywords))

    def memorize_finish(self) -> None:
        first, settings = self._chunks[0]
        variables = [
            (parameter, _joined([chunk[j][1] for chunk, _ in self._chunks]))
            for j, (parameter, _) in enumerate(first)
        ]
        self._learned, self._chunks = _LearnedTerm(self._function, (variables, settings)), []

    def transform(self, *args: Any, **keywords: Any) -> Floats | pd.DataFrame:
        arguments = _arguments(self._signature, args, keywords)
        values = self._learned(arguments)
        # patsy takes its rows' labels from the terms, and statsmodels aligns predictions by them.
        labelled = (one for _, one in arguments[0] if isinstance(one, pd.Series | pd.DataFrame))
        source = next(labelled, None)
        return values if source is None else pd.DataFrame(values, source.index, copy=False)


class _Stateless:
    """The result of a call whose state no host keeps, which is an error to use.

    The call itself cannot raise: formulaic makes one, and discards it, when it lists the variables of a
    nested transform.
    """

    def __init__(self, function: str) -> None:
        self._function = function

    def __repr__(self) -> str:
        return (
            f"{self._function}() was called where no formula keeps what it learns, so new data would get "
            f"other columns. Import it from survformula.transforms, and write the bare name in the formula. "
            "For the columns alone, use survformula.model_matrix()."
        )

    def __array__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise ArgumentError(repr(self))

    __iter__ = __len__ = __array__


def _transform(declaration: Callable[..., None]) -> Callable[..., Floats]:
    """Make a signature and a docstring into the transform of that name."""
    function, signature = declaration.__name__, inspect.signature(declaration)

    def for_formulaic(*args: Any, _state: dict[str, Any], _context: Any, **keywords: Any) -> Any:
        if _context is None:
            return _Stateless(function)
        arguments = _arguments(signature, args, keywords)
        if "term" not in _state:
            _state["term"] = _LearnedTerm(function, arguments)
        return _state["term"](arguments)

    transform: Any = functools.wraps(declaration)(stateful_transform(for_formulaic))
    transform.__patsy_stateful_transform__ = functools.partial(_ForPatsy, function, signature)
    return transform


@_transform
def ilr(
    *parts: Any,
    sbp: Any = None,
    pivot: str | None = None,
    keep: Any = None,
    zeros: str | None = None,
    dl: Any = None,
) -> None:
    """Balances of the parts, as our ``ilr()`` term. It keeps Ward's tree and what replaces zeros."""


@_transform
def alr(*parts: Any, ref: str | None = None, zeros: str | None = None, dl: Any = None) -> None:
    """Log-ratios of the parts to ``ref``, as our ``alr()`` term. It keeps what replaces zeros."""


@_transform
def ns(
    x: Any, df: int | None = None, knots: Any = None, intercept: bool = False, Boundary_knots: Any = None
) -> None:
    """R's natural cubic spline, with ``df=3`` by default. It keeps its knots."""


@_transform
def fpc(X: Any, m: int | None = None, grid: Any = None, pve: float | None = None) -> None:
    """Scores of curves on their first ``m`` (3) principal components. It keeps the mean and components."""


@_transform
def vc(z: Any, by: Any, df: int | None = None, degree: int = 3, knots: Any = None) -> None:
    """``z`` times ``df`` (6) B-splines in ``by`` that include the constant. It keeps its knots."""


def register() -> None:
    """Add the five transforms to formulaic's registry, for the rest of this process.

    lifelines, and statsmodels under its formulaic engine, find a transform only there.
    """
    TRANSFORMS.update(ilr=ilr, alr=alr, ns=ns, fpc=fpc, vc=vc)
