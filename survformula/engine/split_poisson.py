"""The Poisson likelihood of rows that each lie in one interval.

Columns that the stratum and interval decide are held once for each such *cell*. Neighbouring rows
that agree in all the others are joined again, so a subject split into fifty rows costs the solver one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.caching import cached_property
from survformula.engine.blocks import Block, Fixed
from survformula.engine.likelihood import Derivatives, Evaluation, Likelihood, RowCurvature
from survformula.engine.linalg import weighted
from survformula.engine.poisson import PoissonLikelihood
from survformula.engine.predictor import Predictor
from survformula.engine.risk_sets import FollowUp, Pieces, RiskSets, over_pieces
from survformula.engine.sweep import Sweep


@dataclass(eq=False)
class SplitPoisson(Likelihood):
    """`baseline` has a row for each cell, and `exposure` is the log of each row's time at risk.

    `columns` says which coefficient each of the baseline's columns has, and then each of the blocks'.
    """

    rows: FollowUp
    intervals: Ints
    exposure: Floats
    offset: Floats | None
    pieces: Pieces
    baseline: Floats
    intercepts: Floats
    blocks: Sequence[Block]
    centres: Sequence[Block | None]
    columns: Ints

    def __post_init__(self) -> None:
        self.size = len(self.columns)
        self._cells = self.rows.stratum_codes * self.pieces.count + self.intervals

    def _likelihood(self, sweep: Sweep, rows: FollowUp, last: Ints, constant: float = 0) -> PoissonLikelihood:
        at_events = self.baseline[last[rows.counted]]
        times = rows.stop[rows.counted]
        return PoissonLikelihood(sweep, rows, times, self.baseline, at_events, self.intercepts, constant)

    @cached_property
    def by_row(self) -> PoissonLikelihood:
        order, count = self._cells.argsort(kind="stable"), len(self.baseline)
        nodes, offset = self._cells[order], self.exposure + (0 if self.offset is None else self.offset)
        # A stratum for each node keeps one cell's sums apart from another's.
        sets = RiskSets(np.zeros(count), np.arange(count), nodes, nodes + 1)
        sweep = Sweep(Predictor(self.blocks, self.centres, order, offset), sets)
        return self._likelihood(sweep, self.rows.take(order), nodes)

    def _run_heads(self) -> Ints | None:
        """The first row of each run that can be joined; None if joining is unsafe or gains little."""
        rows, cuts = self.rows, self.pieces.cuts
        assert rows.start is not None
        if (rows.start < cuts[self.intervals]).any() or (rows.stop > cuts[self.intervals + 1]).any():
            return None
        if (np.abs(np.exp(-self.exposure) * (rows.stop - rows.start) - 1) > 1e-10).any():
            return None
        goes_on = (rows.start[1:] == rows.stop[:-1]) & ~rows.event[:-1]
        tables = [
            column[:, None] for column in (rows.weights, rows.strata, self.offset) if column is not None
        ]
        for block in self.blocks:
            assert isinstance(block, Fixed)
            tables.append(block.values)
        for values in tables:
            goes_on &= (values[1:] == values[:-1]).all(axis=1)
        heads = np.flatnonzero(np.append(True, ~goes_on))
        return heads if 2 * len(heads) <= rows.n else None

    @cached_property
    def _joined(self) -> PoissonLikelihood | None:
        if (heads := self._run_heads()) is None:
            return None
        assert self.rows.start is not None
        tails = np.append(heads[1:], self.rows.n) - 1
        runs, order = replace(self.rows.take(tails), start=self.rows.start[heads]).sorted()
        blocks = [Fixed(block.pairs(heads, runs.stop)) for block in self.blocks]
        predictor = Predictor(
            blocks, self.centres, order, None if self.offset is None else self.offset[heads]
        )
        constant = float(weighted(self.exposure, self.rows.weights) @ self.rows.counted)
        sweep = Sweep(predictor, over_pieces(runs, self.pieces)[0])
        return self._likelihood(sweep, runs, self._cells[tails[order]], constant)

    def start(self) -> Floats:
        return (self._joined or self.by_row).start()[self.columns.argsort()]

    def evaluate(self, coef: Floats, offset: Floats | None = None) -> Evaluation:
        joined = None if offset is not None else self._joined
        return _Evaluation(self, joined, coef[self.columns], None if offset is None else offset.copy())


class _Evaluation(Evaluation):
    """Totals come from any joined rows; the split ones are then visited only for figures of their own."""

    def __init__(
        self, likelihood: SplitPoisson, joined: Likelihood | None, coef: Floats, offset: Floats | None
    ) -> None:
        self._likelihood, self._coef, self._offset = likelihood, coef, offset
        self._back = likelihood.columns.argsort()
        self._whole = self._by_row if joined is None else joined.evaluate(coef)
        self.loglik = self._whole.loglik

    @cached_property
    def _by_row(self) -> Evaluation:
        return self._likelihood.by_row.evaluate(self._coef, self._offset)

    def _differentiate(self) -> Derivatives:
        found, back = self._whole.derivatives, self._back
        return Derivatives(found.gradient[back], found.information[np.ix_(back, back)], found.magnitude[back])

    def trace_gradient(self, matrix: Floats) -> Floats | None:
        columns = self._likelihood.columns
        gradient = self._whole.trace_gradient(matrix[np.ix_(columns, columns)])
        return None if gradient is None else gradient[self._back]

    def scores(self) -> Floats:
        return self._by_row.scores()[:, self._back]

    def expected(self) -> Floats:
        return self._by_row.expected()

    def row_curvature(self) -> RowCurvature:
        found = self._by_row.row_curvature()
        return replace(found, cross=found.cross[:, self._back])
