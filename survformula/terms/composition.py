"""``ilr()`` and ``alr()``: the parts of a whole, as log-ratios."""

from collections.abc import Collection
from typing import Any

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.bases.logratios import (
    alr_matrix,
    balance_matrix,
    describe_balance,
    part_position,
    partition_signs,
)
from survformula.bases.zeros import METHODS, check_parts
from survformula.engine.blocks import Fixed
from survformula.errors import ArgumentError
from survformula.formula.arguments import Arguments, match_arguments
from survformula.formula.context import with_carets
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Name, Node
from survformula.terms.base import Columns, Data, Hypothesis, Profile, Rows, Setup, Term
from survformula.terms.parts import callers_object, read_replacement, require_distinct


class Composition(Term, name=("ilr", "alr")):
    """The columns are log(parts) @ contrasts.T.

    Attributes
    ----------
    parts
        The parts' names, in the order written.
    contrasts
        A row for each column, and a column for each part.
    """

    needs_reference = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        own = ["sbp", "pivot", "keep"] if self.call.function == "ilr" else ["ref"]
        args = match_arguments(self.call, ["...", *own, "zeros", "dl"])
        evaluator = setup.data.evaluator
        self.inputs = tuple(args.dots)
        matrix = evaluator.matrix(self.inputs)
        unquoted = {part.label: part.name for part in self.inputs if isinstance(part, Name)}
        self.parts = tuple(unquoted.get(name, name) for name in matrix.names)
        require_distinct(node, self.parts)
        method = evaluator.choice(args["zeros"], METHODS) if "zeros" in args else None
        self._replacement = read_replacement(
            node, method, args.get("dl"), evaluator, matrix.values, self.parts
        )
        self._numbers = self._kept(args.get("keep"), evaluator)
        self.contrasts = self._contrasts(args, evaluator, matrix.values)[self._numbers - 1]

    def _kept(self, keep: Node | None, evaluator: Evaluator) -> Ints:
        """The numbers of the coordinates that get a column."""
        numbers = np.arange(1, len(self.parts))
        if keep is None:
            return numbers
        kept = evaluator.numbers(keep)
        if not len(kept) or not np.isin(kept, numbers).all() or len(set(kept)) < len(kept):
            raise keep.error(f"keep= must list different balances, from 1 to {len(numbers)}.")
        return kept.astype(int)

    def _part(self, node: Node, evaluator: Evaluator) -> str:
        """A part named by its text, bare, or by its number."""
        if isinstance(node, Name) and node.name in self.parts:
            return node.name
        if isinstance(evaluator.value(node), np.ndarray):
            return self.parts[evaluator.integer(node, 1, len(self.parts)) - 1]
        return evaluator.text(node)

    def _contrasts(self, args: Arguments, evaluator: Evaluator, parts: Floats) -> Floats:
        if self.call.function == "alr":
            ref = self._part(args["ref"], evaluator) if "ref" in args else self.parts[-1]
            position = with_carets(self.node, part_position, "ref", ref, self.parts)
            return with_carets(self.node, alr_matrix, len(self.parts), position)
        sbp, given, logs = args.get("sbp"), None, None
        if sbp is not None and (given := callers_object(sbp, evaluator)) is None:
            given = evaluator.constant(sbp)
        if isinstance(given, str) and given == "ward":
            with np.errstate(all="ignore"):
                logs = np.log(parts if self._replacement is None else self._replacement(parts))
        pivot = self._part(args["pivot"], evaluator) if "pivot" in args else None
        return balance_matrix(with_carets(sbp or self.node, partition_signs, self.parts, given, pivot, logs))

    def positive(self, parts: Floats) -> Floats:
        """Any rows of the parts, with their zeros replaced as in the fit, or else refused."""
        if self._replacement is not None:
            return self._replacement(parts)
        check_parts(parts, self.parts)
        return parts

    def log_parts(self, rows: Rows) -> Floats:
        """The logs of the parts, after any replacement of zeros."""
        everyone = rows.evaluator.matrix(self.inputs).values
        parts = everyone[rows.positions]
        faulty = (parts <= 0 if self._replacement is None else parts < 0) | (parts == np.inf)
        if faulty.any():
            used = np.full_like(everyone, np.nan)  # so that the error counts positions in the data
            used[rows.positions] = parts
            part = int(faulty.any(axis=0).argmax())
            guilty = self.inputs[part] if len(self.inputs) == len(self.parts) else self.node
            with_carets(guilty, check_parts, used[:, [part]], self.parts[part:])
        return np.log(with_carets(self.node, self.positive, parts))

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        return Columns.fixed(
            self.log_parts(rows) @ self.contrasts.T, (f"{self.label}{j}" for j in self._numbers)
        )

    def _descriptions(self) -> list[str]:
        return [describe_balance(row, self.parts) for row in self.contrasts]

    def profile(self, data: Data, at: Any, ref: Any) -> Profile | None:
        if at is None and ref is None:
            return Profile({"log-ratio": self._descriptions()}, Fixed(np.eye(len(self.contrasts))))
        if not hasattr(at, "keys"):
            raise ArgumentError(f"{self.label} has no single axis. Give at= as a frame with a column a part.")
        return None

    def hypotheses(self, size: int, others: Collection[str]) -> list[Hypothesis]:
        return [Hypothesis(self.label, np.eye(size))]

    def notes(self) -> list[str]:
        lines = zip(self._numbers, self._descriptions(), strict=True)
        return [f"{self.label} compares", *(f"  {number}: {text}" for number, text in lines)]
