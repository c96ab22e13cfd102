"""``s()`` and ``te()``: mgcv's penalised smooths."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from survformula.arrays import Floats
from survformula.bases.smooths import (
    KINDS,
    Smooth,
    marginal_smooth,
    sum_to_zero,
    tensor_margin,
    tensor_penalties,
)
from survformula.engine.linalg import row_chunks, row_product, weighted
from survformula.engine.penalties import Groups, Penalty
from survformula.errors import DataError
from survformula.formula.arguments import Arguments, match_arguments
from survformula.formula.context import with_carets
from survformula.formula.contrasts import code_factor
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Node
from survformula.formula.values import Factor, Matrix
from survformula.terms.base import Columns, Fitting, Rows, Setup, Term, numbered
from survformula.terms.limits import limit_columns

# A random effect with more levels is held as groups, with no column a level.
MOST_DENSE_LEVELS = 100


def smooth_options(args: Arguments, evaluator: Evaluator, count: int, tensor: bool) -> list[tuple[str, int]]:
    """The kind and size of each of `count` margins."""
    sizes = evaluator.numbers(args["k"]).tolist() if "k" in args else [-1]
    kinds = np.ravel(evaluator.constant(args["bs"])).tolist() if "bs" in args else ["cr" if tensor else "tp"]
    for name, given in ("k", sizes), ("bs", kinds):
        if len(given) not in (1, count):
            raise args[name].error(f"{name}= must have one value, or one for each of the {count} margins.")
    if not set(kinds) <= set(KINDS):
        raise args["bs"].error(f"bs= must be one of {', '.join(KINDS)}{'' if tensor else ' or re'}.")
    sizes = [(5 if tensor else 10) if size == -1 else size for size in sizes]
    return list(zip(kinds * (count // len(kinds)), sizes * (count // len(sizes)), strict=True))


def learn_margins(
    options: Sequence[tuple[str, int]], values: Sequence[Floats], nodes: Sequence[Node]
) -> list[Smooth]:
    margins = []
    for (kind, size), x, node in zip(options, values, nodes, strict=True):
        margin = with_carets(node, marginal_smooth, kind, x, size)
        margins.append(tensor_margin(margin, x) if len(options) > 1 else margin)
    return margins


class PenalisedSmooth(Term, name=("s", "te")):
    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        args = match_arguments(self.call, ["...", "k", "bs", "by", "fx"])
        evaluator, tensor = setup.data.evaluator, self.call.function == "te"
        self._axes, self._by = tuple(args.dots), args.get("by")
        self.inputs = self._axes if self._by is None else (*self._axes, self._by)
        self._stem = f"{self.call.function}({','.join(axis.label for axis in self._axes)})"
        self._penalised = not evaluator.flag(args.get("fx"))
        self._by_factor = self._by is not None and isinstance(evaluator.covariate(self._by), Factor)
        self._random = not tensor and "bs" in args and np.array_equal(evaluator.constant(args["bs"]), "re")
        if self._random:
            self._check_random(args, evaluator)
            return
        if len(self._axes) > 1 and not tensor:
            raise node.error("s() smooths one variable.", f"Write te{self._stem[1:]} for a surface.")
        self._options = smooth_options(args, evaluator, len(self._axes), tensor)

    def _check_random(self, args: Arguments, evaluator: Evaluator) -> None:
        for name in {"k", "fx"} & args.keys():
            raise args[name].error(f'A smooth with bs="re" has no use for {name}=.', "Drop it.")
        if not any(isinstance(evaluator.covariate(axis), Factor) for axis in self._axes):
            remedy = f"Write factor({self._axes[0].label}) if its numbers name groups."
            raise self.node.error("A random effect needs a factor.", remedy, DataError)

    def held(self) -> dict[str, float]:
        return {} if self._by is None or self._by_factor else dict.fromkeys(self._by.variables, 1.0)

    def _matrices(self, rows: Rows) -> list[Floats]:
        """The axes, then any numeric ``by``, each with a column for every element of the sum."""
        nodes = self._axes if self._by_factor else self.inputs
        values = [rows.evaluator.per_row(node) for node in nodes]
        matrices = [
            (value.values if isinstance(value, Matrix) else rows.evaluator.numeric(node)[:, None])[
                rows.positions
            ]
            for node, value in zip(nodes, values, strict=True)
        ]
        if len({matrix.shape[1] for matrix in matrices} - {1}) > 1:
            raise self.node.error("The matrix arguments differ in their number of columns.", kind=DataError)
        return list(np.broadcast_arrays(*matrices))

    def _basis(self, matrices: list[Floats]) -> Floats:
        (n, width), count = matrices[0].shape, len(self._margins)
        size = int(np.prod([margin.size for margin in self._margins]))
        limit_columns(self.node, n, size)
        if width == count == len(matrices) == 1:
            return self._margins[0](matrices[0])
        basis = np.empty((n, size))
        for chunk in row_chunks(n, width * size, 1 << 21):
            parts = [
                margin(matrix[chunk]).reshape(-1, width, margin.size)
                for margin, matrix in zip(self._margins, matrices, strict=False)
            ]
            by = matrices[-1][chunk] if len(matrices) > count else np.ones((1, width))
            leading = reduce(row_product, parts[:-1], by[:, :, None])
            basis[chunk] = (leading.transpose(0, 2, 1) @ parts[-1]).reshape(-1, size)
        return basis

    def learn(self, fitting: Fitting) -> None:
        if self._random:
            return
        matrices = self._matrices(fitting.rows)
        self._margins = learn_margins(self._options, matrices[: len(self._axes)], self._axes)
        self._matrix_penalties = with_carets(self.node, tensor_penalties, self._margins)
        self._centring: Floats | None = None
        totals = matrices[-1].sum(axis=1) if len(matrices) > len(self._axes) else np.ones(1)
        if np.ptp(totals) <= 1e-13 * np.abs(totals).max():
            basis = self._basis(matrices)
            self._centring = sum_to_zero(weighted(np.ones(len(basis)), fitting.counts) @ basis)
            self._matrix_penalties = [
                self._centring.T @ one @ self._centring for one in self._matrix_penalties
            ]

    def _random_columns(self, rows: Rows) -> Columns:
        values = [rows.evaluator.covariate(axis) for axis in self._axes]
        first = values[0]
        if len(self.inputs) == 1 and isinstance(first, Factor) and len(first.levels) > MOST_DENSE_LEVELS:
            groups = Groups(first.codes[rows.positions], first.levels, "gaussian", "laplace")
            return replace(Columns.fixed(np.empty((rows.n, 0)), ()), groups=groups)
        limit_columns(
            self.node, rows.n, int(np.prod([len(getattr(value, "levels", "1")) for value in values]))
        )
        parts = [
            code_factor(value.take(rows.positions), False).values
            if isinstance(value, Factor)
            else rows.numeric(axis)[:, None]
            for axis, value in zip(self._axes, values, strict=True)
        ]
        basis = reduce(row_product, parts[::-1])
        if self._by is not None and not self._by_factor:
            basis = basis * rows.numeric(self._by)[:, None]
        return self._by_level(rows, basis, [np.eye(basis.shape[1])])

    def _by_level(self, rows: Rows, basis: Floats, matrices: list[Floats]) -> Columns:
        """A copy of the smooth for each level of a factor ``by``."""
        stems, size = [self._stem if self._by is None else f"{self._stem}:{self._by.label}"], basis.shape[1]
        if self._by is not None and self._by_factor:
            factor = rows.evaluator.factor(self._by).take(rows.positions)
            limit_columns(self.node, rows.n, size * len(factor.levels))
            skipped = int(factor.ordered)
            basis = row_product(code_factor(factor, False).values[:, skipped:], basis)
            stems = [stems[0] + level for level in factor.levels[skipped:]]
        penalties = [
            Penalty(matrix, first=copy * size, label=stem)
            for copy, stem in enumerate(stems)
            for matrix in matrices
            if self._penalised
        ]
        return Columns.fixed(
            basis, (name for stem in stems for name in numbered(f"{stem}.", size)), penalties
        )

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        if self._random:
            return self._random_columns(rows)
        basis = self._basis(self._matrices(rows))
        return self._by_level(
            rows, basis if self._centring is None else basis @ self._centring, self._matrix_penalties
        )
