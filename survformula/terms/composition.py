"""``ilr()`` and ``alr()``: the parts of a whole, as log-ratios."""

from collections.abc import Collection
from typing import Any

import numpy as np

from survformula.arrays import Floats
from survformula.bases.logratios import (
    alr_matrix,
    balance_matrix,
    describe_balance,
    part_position,
    partition_signs,
)
from survformula.bases.zeros import METHODS, check_parts, learn_replacement
from survformula.engine.blocks import Fixed
from survformula.errors import ArgumentError
from survformula.formula.arguments import Arguments, match_arguments
from survformula.formula.context import with_carets
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Name, Node
from survformula.terms.base import Columns, Data, Hypothesis, Profile, Rows, Setup, Term


class Composition(Term, name=("ilr", "alr")):
    """The columns are log(parts) @ contrasts.T.

    Attributes
    ----------
    parts
        The parts' names, in the order written.
    """

    needs_reference = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        own = ["sbp", "pivot", "keep"] if self.call.function == "ilr" else ["ref"]
        args = match_arguments(self.call, ["...", *own, "zeros", "dl"])
        evaluator = setup.data.evaluator
        self.inputs = tuple(args.dots)
        matrix = evaluator.matrix(self.inputs)
        self.parts = matrix.names
        if len(set(self.parts)) < len(self.parts):
            repeated = next(part for part in self.parts if self.parts.count(part) > 1)
            raise node.error(f"The part {repeated} is given twice.", "Give each part once.")
        self._replacement = None
        if "zeros" in args:
            method = evaluator.choice(args["zeros"], METHODS)
            limits = evaluator.numbers(args["dl"]) if "dl" in args else None
            self._replacement = with_carets(
                node, learn_replacement, matrix.values, method, limits, self.parts
            )
        elif "dl" in args:
            raise args["dl"].error("dl= is only used to replace zeros.", 'Add zeros="lrem", or drop dl=.')
        self.contrasts = self._contrasts(args, evaluator, matrix.values)
        self._numbers = np.arange(1, len(self.parts))
        if "keep" in args:
            kept = evaluator.numbers(args["keep"])
            if not len(kept) or not np.isin(kept, self._numbers).all() or len(set(kept)) < len(kept):
                raise args["keep"].error(
                    f"keep= must list different balances, from 1 to {len(self._numbers)}."
                )
            self._numbers = kept.astype(int)
            self.contrasts = self.contrasts[self._numbers - 1]

    def _part(self, node: Node, evaluator: Evaluator) -> str:
        """A part named by its text, bare, or by its number."""
        if isinstance(node, Name) and node.label in self.parts:
            return node.label
        if isinstance(evaluator.value(node), np.ndarray):
            return self.parts[evaluator.integer(node, 1, len(self.parts)) - 1]
        return evaluator.text(node)

    def _contrasts(self, args: Arguments, evaluator: Evaluator, parts: Floats) -> Floats:
        if self.call.function == "alr":
            ref = self._part(args["ref"], evaluator) if "ref" in args else self.parts[-1]
            position = with_carets(self.node, part_position, "ref", ref, self.parts)
            return with_carets(self.node, alr_matrix, len(self.parts), position)
        sbp, logs = args.get("sbp"), None
        # A frame's column names say which part each sign belongs to.
        from_caller = (
            isinstance(sbp, Name) and sbp.name not in evaluator.table and sbp.name in evaluator.scope
        )
        given = (
            None if sbp is None else evaluator.scope[sbp.label] if from_caller else evaluator.constant(sbp)
        )
        if isinstance(given, str) and given == "ward":
            with np.errstate(all="ignore"):
                logs = np.log(parts if self._replacement is None else self._replacement(parts))
        pivot = self._part(args["pivot"], evaluator) if "pivot" in args else None
        return balance_matrix(with_carets(sbp or self.node, partition_signs, self.parts, given, pivot, logs))

    def log_parts(self, rows: Rows) -> Floats:
        """The logs of the parts, after any replacement of zeros."""
        everyone = rows.evaluator.matrix(self.inputs).values
        parts = everyone[rows.positions]
        if self._replacement is not None:
            return np.log(with_carets(self.node, self._replacement, parts))
        if not ((parts > 0) & (parts < np.inf)).all():
            used = np.full_like(everyone, np.nan)  # so that the error counts positions in the data
            used[rows.positions] = parts
            faulty = int(((parts <= 0) | (parts == np.inf)).any(axis=0).argmax())
            guilty = self.inputs[faulty] if len(self.inputs) == len(self.parts) else self.node
            with_carets(guilty, check_parts, used[:, faulty, None], self.parts[faulty:])
        return np.log(parts)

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
