"""What the solver and the analyses ask of every likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.caching import cached_property
from survformula.engine.linalg import weighted
from survformula.engine.predictor import Predictor
from survformula.engine.risk_sets import FollowUp
from survformula.engine.scatter import sum_by_group


@dataclass(eq=False, slots=True)
class Derivatives:
    """The gradient, the negative Hessian, and the size of the sums behind the latter's diagonal."""

    gradient: Floats
    information: Floats
    magnitude: Floats


@dataclass(frozen=True, eq=False)
class RowCurvature:
    """Derivatives with respect to each row's own offset, for terms with a coefficient a group.

    Attributes
    ----------
    gradient, information
        One a row. The information leaves out what a profiled baseline takes back.
    cross
        The negative mixed derivatives with the coefficients: (rows, coefficients).
    """

    gradient: Floats
    information: Floats
    cross: Floats


class Evaluation(ABC):
    """A likelihood at one set of coefficients. Rows and columns are in the design's order."""

    loglik: float
    # Whether a baseline has been profiled out, which ties the rows' offsets to each other.
    is_profiled = False
    _by_group: RowCurvature | None = None

    @cached_property
    def derivatives(self) -> Derivatives:
        return self._differentiate()

    @abstractmethod
    def _differentiate(self) -> Derivatives: ...

    @abstractmethod
    def scores(self) -> Floats:
        """Each row's share of the gradient, before weighting: (rows, coefficients)."""

    @abstractmethod
    def expected(self) -> Floats:
        """Each row's cumulative hazard over its follow-up."""

    @abstractmethod
    def row_curvature(self) -> RowCurvature: ...

    def group_curvature(self, codes: Ints, count: int) -> RowCurvature:
        """The sums of `row_curvature` over the model's groups."""
        if self._by_group is None:
            rows = self.row_curvature()
            gradient, information = (np.bincount(codes, x, count) for x in (rows.gradient, rows.information))
            self._by_group = RowCurvature(gradient, information, sum_by_group(codes, rows.cross, count))
        return self._by_group

    def trace_gradient(self, matrix: Floats) -> Floats | None:
        """The gradient of trace(matrix @ information) by the coefficients; None if it has no quick form."""
        return None

    def shared_curvature(self, columns: Floats) -> Floats:
        """What a profiled baseline takes back from the rows' information, times columns of offsets."""
        return np.zeros_like(columns)

    def shared_root(self, codes: Ints, count: int) -> Floats:
        """F, such that F'F is what a profiled baseline takes back from the groups' information."""
        return np.zeros((0, count))


class Likelihood(ABC):
    """A log-likelihood of `size` coefficients."""

    size: int

    def start(self) -> Floats:
        return np.zeros(self.size)

    def concave(self) -> "Likelihood":
        """A likelihood of the same columns that is concave everywhere, to tell which are aliased."""
        return self

    @abstractmethod
    def evaluate(self, coef: Floats, offset: Floats | None = None) -> Evaluation:
        """At these coefficients, with `offset` added to each row's linear predictor."""


class Events:
    """The rows that end in an event, and their part of a log-likelihood, which is linear.

    `rows` are in the sweep's order, and `times` holds the time at which each one's columns are read.
    """

    def __init__(self, predictor: Predictor, rows: FollowUp, times: Floats) -> None:
        self._predictor = predictor
        self.rows = rows.counted.nonzero()[0]
        self.times = times
        self.row_weights = weighted(rows.counted.astype(float), rows.weights)
        self.weights = self.row_weights[self.rows]
        self.varying = predictor.varying_at(self.rows, times)
        self.total = self.row_weights @ predictor.fixed
        if predictor.varies:
            self.total = np.concatenate([self.total, self.weights @ self.varying])

    def loglik(self, fixed_log_hazard: Floats, varying_coef: Floats) -> float:
        fixed = float(self.row_weights.dot(fixed_log_hazard))
        if not len(varying_coef):
            return fixed
        return fixed + float(self.total[self._predictor.n_fixed :].dot(varying_coef))

    def columns(self) -> Floats:
        return np.concatenate([self._predictor.fixed[self.rows], self.varying], axis=1)
