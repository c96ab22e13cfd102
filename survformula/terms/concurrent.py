"""``concurrent()``: the last value measured, carried forward."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.blocks import Fixed, Pointwise
from survformula.engine.intervals import ROUNDING
from survformula.engine.risk_sets import Pieces
from survformula.formula.algebra import parse_formula, uses_dot
from survformula.formula.exposure_calls import parse_concurrent
from survformula.formula.exposure_records import Records
from survformula.formula.nodes import Call, Name, Node
from survformula.formula.values import number_label
from survformula.terms.base import Columns, Data, Fitting, Profile, Rows, Setup, Term
from survformula.terms.history import History
from survformula.terms.profiles import profile_of


@dataclass(frozen=True, eq=False)
class _Carried(Pointwise):
    values: Floats  # a row for each record, then one of NaN for "none yet"
    records: Records
    subjects: Ints
    lag: float
    cuts: Floats | None = None

    @property
    def size(self) -> int:
        return self.values.shape[1]

    def pairs(self, rows: Ints, times: Floats) -> Floats:
        if self.cuts is not None:
            # A new record inside an interval waits for the next, so that it never acts before its time.
            start = Pieces(self.cuts).start_of(times)
            times = np.minimum(times, start + 4 * ROUNDING * np.maximum(np.abs(start), self.cuts[-1]))
        return self.values[self.records.latest(self.subjects[rows], times, self.lag)]

    def breaks(self, times: Floats) -> Floats:
        return self.records.change_times(self.lag)


def _other_labels(node: Node, data: Data) -> set[str]:
    """The formula's other variables, and those that its other ``concurrent()`` terms carry."""
    formula = parse_formula(node.source, data.tables[0].names if uses_dot(node.source) else ())
    labels = set()
    for other in {variable for term in formula.terms for variable in term} - {node}:
        if isinstance(other, Call) and other.function == "concurrent":
            labels |= {variable.label for variable in parse_concurrent(other, data.evaluator).variables}
        elif not isinstance(other, Name) or node.source[other.start : other.end] != ".":
            labels.add(other.label)
    return labels


class Concurrent(Term, name="concurrent"):
    varies_in_time = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        setup.require_times(node)
        call = parse_concurrent(self.call, setup.data.evaluator)
        self._lag, self._history = call.lag, History(node, call.tz_var, setup.data, call.variables)
        self._carried = [Setup(self._history.data).term(variable) for variable in call.variables]
        # A variable that is in the formula twice, at baseline or at another lag, needs a longer name.
        taken, lag = _other_labels(node, setup.data), f", lag = {number_label(call.lag)}" if call.lag else ""
        self._stems = [
            f"concurrent({term.label}{lag})" if term.label in taken else term.label for term in self._carried
        ]

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self._carried for name in term.variables))

    def missing(self, data: Data) -> list[Bools | None]:
        return self._history.missing(data)

    def _complete(self, data: Data) -> Rows:
        missing = [mask for term in self._carried for mask in term.missing(data) if mask is not None]
        return Rows(data, np.flatnonzero(~np.any(missing, axis=0)) if missing else slice(None))

    def learn(self, fitting: Fitting) -> None:
        self._cuts = fitting.cuts
        for term in self._carried:
            term.learn(Fitting(self._complete(self._history.data)))

    def changes(self, data: Data) -> tuple[Ints, Floats]:
        return self._history.read(data)[0].changes(self._lag)

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        records, data = self._history.read(rows.data)
        complete = self._complete(data)
        parts = [term.columns(complete, contrasts) for term in self._carried]
        names = tuple(
            name.replace(term.label, stem, 1)
            for term, stem, part in zip(self._carried, self._stems, parts, strict=True)
            for name in part.names
        )
        values, penalties, first = np.full((data.n + 1, len(names)), np.nan), [], 0
        for part in parts:
            if part.groups or not isinstance(part.block, Fixed):
                raise self.node.error("concurrent() cannot carry a frailty.", "Give it a term of its own.")
            values[:-1][complete.positions, first : first + part.block.size] = part.block.values
            penalties += [penalty.moved(first) for penalty in part.penalties]
            first += part.block.size
        carried = _Carried(values, records, rows.index, self._lag, self._cuts if rows.at is None else None)
        block = carried if rows.at is None else Fixed(carried.pairs(np.arange(rows.n), rows.at))
        return Columns(block, names, tuple(penalties))

    def profile(self, data: Data, at: Any, ref: Any) -> Profile:
        if len(self._carried) == 1:
            return profile_of([self._carried[0]], self._complete(self._history.data), at, ref)
        if at is not None or ref is not None:
            raise self.node.error("This term has several variables.", "Give each a concurrent() of its own.")
        names = self.columns(Rows(data, np.zeros(1, dtype=np.intp))).names
        return Profile({"coefficient": names}, Fixed(np.eye(len(names))))
