"""``ridge()``: coefficients shrunk towards zero."""

from typing import Any

import numpy as np

from survformula.arrays import Floats
from survformula.engine.blocks import Fixed
from survformula.engine.penalties import Penalty
from survformula.formula.arguments import match_arguments
from survformula.formula.nodes import Node
from survformula.terms.base import Columns, Data, Profile, Rows, Setup, Term
from survformula.terms.limits import limit_columns


def _variances(values: Floats) -> Floats:
    """Of each column's finite values; 0 if it has fewer than two."""
    finite = np.isfinite(values.T)
    counts, kept = finite.sum(axis=1), np.where(finite, values.T, 0)
    deviations = finite * (kept - (kept.sum(axis=1) / np.maximum(counts, 1))[:, None])
    return np.einsum("ij,ij->i", deviations, deviations) / np.maximum(counts - 1, 1)


class Ridge(Term, name="ridge"):
    needs_reference = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        args = match_arguments(self.call, ["...", "theta", "df", "eps", "scale"])
        evaluator = setup.data.evaluator
        self.inputs = tuple(args.dots)
        matrix = evaluator.matrix(self.inputs)
        size = len(matrix.names)
        limit_columns(node, len(matrix), size)
        self._names = tuple(f"ridge({name})" for name in matrix.names)
        scales = np.ones(size)
        if evaluator.flag(args.get("scale"), True):
            scales = _variances(matrix.values)
        if "theta" in args and "df" in args:
            raise args["df"].error("theta= and df= each fix the penalty.", "Give only one.")
        given = args.get("theta") or args.get("df")
        target = size / 2 if given is None else evaluator.number(given)
        if given is not None and (target < 0 or ("df" in args and not 0 < target <= size)):
            raise given.error(f"theta= cannot be negative, and df= must be above 0 and at most {size}.")
        self._penalty = Penalty(np.diag(scales), "fixed" if "theta" in args else "df", target)

    def profile(self, data: Data, at: Any, ref: Any) -> Profile | None:
        if at is not None or ref is not None:
            return None
        return Profile({"coefficient": self._names}, Fixed(np.eye(len(self._names))))

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        return Columns.fixed(
            rows.evaluator.matrix(self.inputs).values[rows.positions], self._names, [self._penalty]
        )
