"""``logratios()``: the log-ratio of every pair of parts."""

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.bases.zeros import METHODS, check_parts, learn_pseudocount
from survformula.formula.arguments import match_arguments
from survformula.formula.context import with_carets
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Call, Name, Node
from survformula.terms.base import Columns, Rows, Setup, Term
from survformula.terms.limits import limit_columns
from survformula.terms.parts import read_replacement, require_distinct

MAX_PARTS = 5000
_SELECTORS = ("starts_with", "ends_with", "contains", "matches")


def _zero_treatment(zeros: Node | None, evaluator: Evaluator, parts: Floats) -> tuple[str | None, float]:
    """The method that replaces zeros, or else the amount to add to every part."""
    if zeros is not None and isinstance(evaluator.value(zeros), np.ndarray):
        given = evaluator.numbers(zeros)
        if len(given) != 1 or not 0 <= given[0] < np.inf:
            raise zeros.error("zeros= must be a method, or one amount from 0 to add to every part.")
        return None, float(given[0])
    method = "pseudocount" if zeros is None else evaluator.choice(zeros, ("pseudocount", *METHODS))
    return (None, learn_pseudocount(parts)) if method == "pseudocount" else (method, 0.0)


class LogRatios(Term, name="logratios"):
    """The columns are log(a/b) for each part a and each later part b.

    On wide data they are the logs of the parts instead, and the fitter takes their differences.
    """

    needs_reference = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        args, evaluator = match_arguments(self.call, ["...", "zeros", "dl"]), setup.data.evaluator
        self.inputs = tuple(args.dots)
        matrix = evaluator.matrix(self.inputs)
        self.parts = matrix.names
        self._source = np.arange(len(self.inputs)).repeat(
            [len(evaluator.matrix([x]).names) for x in self.inputs]
        )
        if not 2 <= len(self.parts) <= MAX_PARTS:
            remedy = "Add parts." if len(self.parts) < 2 else "Leave out the rarest, or merge them."
            raise node.error(f"logratios() takes 2 to {MAX_PARTS:,} parts, not {len(self.parts):,}.", remedy)
        require_distinct(node, self.parts)
        method, self.pseudocount = _zero_treatment(args.get("zeros"), evaluator, matrix.values)
        self._replacement = read_replacement(
            node, method, args.get("dl"), evaluator, matrix.values, self.parts
        )

    def pairs(self) -> tuple[Ints, Ints]:
        """The positions of each log-ratio's upper and lower part."""
        upper, lower = np.triu_indices(len(self.parts), 1)
        return upper, lower

    def _read(self, evaluator: Evaluator, wanted: Bools) -> Floats:
        """Some of the parts, from data that may lack the others."""
        blocks = [np.empty((evaluator.table.n, 0))]
        for number in np.unique(self._source[wanted]):
            node, own = self.inputs[number], self._source == number
            names = [self.parts[j] for j in (own & wanted).nonzero()[0]]
            absent = [name for name in names if name not in evaluator.table]
            selects = isinstance(node, Call) and node.function in _SELECTORS
            if selects and absent:
                raise evaluator.absent(node, absent[0])
            if selects or (isinstance(node, Name) and node.name not in evaluator.table and not absent):
                blocks.append(with_carets(node, evaluator.table.columns, names).values)
            else:
                blocks.append(evaluator.matrix([node]).values[:, wanted[own]])
        return np.hstack(blocks)

    def log_parts(self, rows: Rows, wanted: Bools | None = None) -> Floats:
        """The logs of the parts, or of those `wanted`, after the treatment of zeros."""
        if self._replacement is not None:
            parts = rows.evaluator.matrix(self.inputs).values[rows.positions]
            logs = np.log(with_carets(self.node, self._replacement, parts))
            return logs if wanted is None else logs[:, wanted]
        parts = (
            rows.evaluator.matrix(self.inputs).values
            if wanted is None
            else self._read(rows.evaluator, wanted)
        )
        used = np.full(parts.shape, np.nan)  # so that an error counts positions in the data
        used[rows.positions] = parts[rows.positions]
        used[used == 0] = self.pseudocount
        names = self.parts if wanted is None else [self.parts[j] for j in wanted.nonzero()[0]]
        with_carets(self.node, check_parts, used, names)
        return np.log(parts[rows.positions] + self.pseudocount)

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        if rows.data.wide:
            return Columns.fixed(self.log_parts(rows), (f"log({part})" for part in self.parts))
        limit_columns(self.node, rows.n, len(self.parts) * (len(self.parts) - 1) // 2)
        logs, (upper, lower) = self.log_parts(rows), self.pairs()
        names = (f"log({self.parts[a]}/{self.parts[b]})" for a, b in zip(upper, lower, strict=True))
        return Columns.fixed(logs[:, upper] - logs[:, lower], names)

    def notes(self) -> list[str]:
        return [f"{self.pseudocount:g} is added to every part of {self.label}"] if self.pseudocount else []
