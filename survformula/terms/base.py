"""What every term is: something that learns its state once, and then gives columns for any rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.blocks import Block, Fixed
from survformula.engine.coordinates import RankOne
from survformula.engine.penalties import Groups, Penalty
from survformula.engine.risk_sets import FollowUp
from survformula.formula.evaluator import Evaluator
from survformula.formula.functions.registry import FUNCTIONS
from survformula.formula.nodes import Call, Node
from survformula.formula.response import Response
from survformula.formula.table import Table
from survformula.formula.values import missing_rows
from survformula.terms import interface

TERMS: dict[str, type[Term]] = {}
CUSTOM = "<custom>"  # the entry that handles users' own terms


@dataclass(frozen=True, eq=False)
class Data:
    """The fit's data or new data: an evaluator on the subjects' table, and all the tables."""

    evaluator: Evaluator
    tables: Sequence[Table]
    id: Any = None
    wide: bool = False  # read for a fitter that selects among any number of columns
    split: Response | None = None  # the follow-up of rows that each lie in the interval ending at tend

    @property
    def n(self) -> int:
        return self.evaluator.table.n

    def replaced(self, tables: Sequence[Table]) -> Data:
        """New data, to be read with what was learned from this."""
        return Data(self.evaluator.for_table(tables[0]), tables, self.id, self.wide)


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of the data, by position. With `at`, each is read at one time of its own."""

    data: Data
    positions: Ints | slice = field(default_factory=lambda: slice(None))
    at: Floats | None = None

    @property
    def evaluator(self) -> Evaluator:
        return self.data.evaluator

    @cached_property
    def n(self) -> int:
        return self.data.n if isinstance(self.positions, slice) else len(self.positions)

    @property
    def index(self) -> Ints:
        return np.arange(self.data.n)[self.positions]

    def numeric(self, node: Node) -> Floats:
        return self.evaluator.numeric(node)[self.positions]


@dataclass(frozen=True, eq=False)
class Setup:
    """What a term sees when it is made: all rows, before `subset` and the dropping of incomplete ones."""

    data: Data
    response: Response | None = None
    tt: list[Callable[..., Any] | str] = field(default_factory=list)

    @cached_property
    def event_times(self) -> Floats:
        response = self.response or self.data.split
        assert response is not None
        return response.stop[(response.event > 0) & ~response.missing]

    def require_times(self, node: Node) -> Response:
        if self.data.split is not None:
            raise node.error(
                f"{node.label} varies over follow-up, but pamm() takes each split row as it stands.",
                "Write a function of tend; put concurrent() or cumulative() in as_ped(); or use pem().",
            )
        if self.response is None:
            raise node.error(
                f"{node.label} varies over follow-up, which this model does not describe.",
                "Use coxph(), pem() or gcm() with Surv() on the left of the formula.",
            )
        return self.response

    def term(self, node: Node) -> Term:
        """The term that a variable of the formula stands for."""
        return TERMS[self._kind(node.function) if isinstance(node, Call) else ""](node, self)

    def _kind(self, function: str) -> str:
        if function in TERMS:
            return function
        # A user's term is found in the caller's scope, as a function is, and so travels with the fit.
        found = None if function in FUNCTIONS else self.data.evaluator.scope.function(function)
        return CUSTOM if isinstance(found, type) and issubclass(found, interface.Term) else ""


@dataclass(frozen=True, eq=False)
class Fitting:
    """The rows that will be fitted.

    Attributes
    ----------
    cuts
        The intervals of a piecewise-exponential model.
    counts
        How many rows each would be in that model's split data.
    """

    rows: Rows
    follow_up: FollowUp | None = None
    cuts: Floats | None = None
    counts: Floats | None = None


@dataclass(frozen=True, eq=False)
class Columns:
    """A term's block and its coefficients' names, with any penalty or constraint on them."""

    block: Block
    names: tuple[str, ...]
    penalties: tuple[Penalty, ...] = ()
    rank_one: RankOne | None = None
    groups: Groups | None = None

    @classmethod
    def fixed(cls, values: Floats, names: Iterable[str], penalties: Iterable[Penalty] = ()) -> Columns:
        """Columns that do not vary in time, from a matrix with a row for each row."""
        return cls(Fixed(values), tuple(names), tuple(penalties))


@dataclass(frozen=True, eq=False)
class Profile:
    """A term along its own axes: the block has a row for each entry of the `axes`."""

    axes: Mapping[str, Any]
    block: Block


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """That `contrast` times the term's coefficients is zero."""

    label: str
    contrast: Floats


class Term(ABC):
    """One variable of a formula. A subclass declared with ``name="f"`` handles calls of ``f()``.

    Attributes
    ----------
    inputs
        The expressions read on each row; a row is dropped if one of them is missing.
    inner
        The term that this one wraps, if any.
    absorbs
        The label of a term that this one contains, and that is dropped beside it.
    levels
        The levels of a factor.
    """

    inputs: tuple[Node, ...] = ()
    inner: Term | None = None
    absorbs: str | None = None
    levels: tuple[str, ...] | None = None
    varies_in_time: bool = False
    # Whether an effect with no reference is shown around the mean of the fitted rows.
    needs_reference: bool = False

    def __init_subclass__(cls, name: str | tuple[str, ...] = ()) -> None:
        for one in (name,) if isinstance(name, str) else name:
            TERMS[one] = cls

    def __init__(self, node: Node, setup: Setup) -> None:
        self.node, self.label = node, node.label

    @property
    def call(self) -> Call:
        assert isinstance(self.node, Call)
        return self.node

    @property
    def variables(self) -> tuple[str, ...]:
        """The variables whose effect this term describes, its main axis first."""
        if self.inner is not None:
            return self.inner.variables
        return tuple(dict.fromkeys(name for node in self.inputs for name in node.variables))

    @property
    def all_variables(self) -> tuple[str, ...]:
        """`variables`, and then any others that the term reads."""
        inner = () if self.inner is None else self.inner.all_variables
        return tuple(
            dict.fromkeys([*self.variables, *inner, *(name for one in self.inputs for name in one.variables)])
        )

    @abstractmethod
    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        """The columns of these rows; a factor gets `contrasts`, or else a column for every level."""

    def missing(self, data: Data) -> list[Bools | None]:
        masks = [missing_rows(data.evaluator.per_row(node)) for node in self.inputs]
        return masks if self.inner is None else masks + self.inner.missing(data)

    def learn(self, fitting: Fitting) -> None:
        """Learn whatever depends on the rows that are fitted, and not on all the rows."""
        if self.inner is not None:
            self.inner.learn(fitting)

    def changes(self, data: Data) -> tuple[Ints, Floats] | None:
        """The rows and times at which the term's columns jump, if it is a step function of time."""
        return None if self.inner is None else self.inner.changes(data)

    def profile(self, data: Data, at: Any, ref: Any) -> Profile | None:
        """The term along an axis of its own; None to have it evaluated along its variables."""
        return None

    def held(self) -> dict[str, float]:
        """Values for the variables that an effect is not drawn along, such as a numeric ``by``."""
        return {} if self.inner is None else self.inner.held()

    def candidates(self) -> Sequence[Term]:
        """Versions of the term to choose among by AIC."""
        if self.inner is None:
            return ()
        return [self.changed(inner=inner) for inner in self.inner.candidates()]

    def hypotheses(self, size: int, others: Collection[str]) -> list[Hypothesis]:
        """Wald tests for the summary. `others` are the variables with a term of their own."""
        return []

    def line(self) -> Floats | None:
        """The coefficients of a line of slope 1, for a summary that tests the line and the rest."""
        return None

    def notes(self) -> list[str]:
        """Lines for the summary that say what the columns are."""
        return [] if self.inner is None else self.inner.notes()

    def changed(self, **attributes: Any) -> Term:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, **attributes)
        return other


def numbered(stem: str, count: int, first: int = 1) -> tuple[str, ...]:
    return tuple(f"{stem}{number}" for number in range(first, first + count))
