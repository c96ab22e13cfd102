"""``pspline()``: survival's penalised spline."""

import numpy as np

from survformula.arrays import Floats
from survformula.bases.smooths import difference_penalty, pspline_basis
from survformula.engine.penalties import Penalty
from survformula.errors import DataError
from survformula.formula.arguments import match_arguments
from survformula.formula.context import with_carets
from survformula.formula.nodes import Node
from survformula.terms.base import Columns, Rows, Setup, Term, numbered


class PenalisedSpline(Term, name="pspline"):
    needs_reference = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        parameters = ["x", "df", "theta", "nterm", "degree", "eps", "method", "Boundary_knots", "penalty"]
        args = match_arguments(self.call, parameters)
        evaluator = setup.data.evaluator
        self.inputs = (args["x"],)
        number = {name: evaluator.number(args[name]) for name in parameters[1:6] if name in args}
        df = number.get("df", 4)
        by_aic = df == 0 or ("method" in args and evaluator.choice(args["method"], ["aic", "df"]) == "aic")
        self._basis = with_carets(
            node,
            pspline_basis,
            evaluator.numeric(args["x"]),
            number.get("nterm", 15 if by_aic and "theta" not in args else 2.5 * df),
            number.get("degree", 3),
            evaluator.numbers(args["Boundary_knots"]) if "Boundary_knots" in args else None,
        )
        x = evaluator.numeric(args["x"])
        if not ((x > np.nanmin(x)) & (x < np.nanmax(x))).any():
            raise node.error(
                f"{args['x'].label} has only two values, so it has no curve.", "Use it as it is.", DataError
            )
        matrix = difference_penalty(self._basis.size)[1:, 1:]
        if "theta" in args:
            if not 0 < number["theta"] < 1:
                raise args["theta"].error("theta= must lie between 0 and 1.")
            penalty = Penalty(matrix, "fixed", number["theta"] / (1 - number["theta"]))
        elif by_aic:
            penalty = Penalty(matrix, "aic")
        elif not 1 < df <= len(matrix):
            raise node.error(f"df= must be above 1 and at most {len(matrix)}, or 0 to choose it by AIC.")
        else:
            penalty = Penalty(matrix, "df", df)
        self._penalties = (penalty,) if evaluator.flag(args.get("penalty"), True) else ()

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        values = self._basis(rows.numeric(self.inputs[0]))[:, 1:]
        return Columns.fixed(
            values, numbered(f"ps({self.inputs[0].label})", values.shape[1], 3), self._penalties
        )

    def line(self) -> Floats:
        """The coefficients of a straight line of slope 1."""
        low, high = self._basis.boundary
        return np.arange(1, self._basis.size) * (high - low) / (self._basis.size - self._basis.degree)
