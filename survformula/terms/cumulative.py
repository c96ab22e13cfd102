"""``cumulative()``: past exposures, weighted by how long ago they were."""

from collections.abc import Collection
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Bools, Floats
from survformula.engine.blocks import Block, Fixed, Product
from survformula.engine.intervals import interval_ranges, range_counts
from survformula.engine.linalg import row_product
from survformula.engine.penalties import Penalty
from survformula.errors import ArgumentError, DataError
from survformula.formula.exposure_calls import parse_cumulative
from survformula.formula.exposure_records import Records
from survformula.formula.exposure_window import LagWindow, unrecorded_share
from survformula.formula.nodes import Node
from survformula.terms.axes import axis_values, by_axis, crossing
from survformula.terms.base import Columns, Data, Fitting, Hypothesis, Profile, Rows, Setup, Term, numbered
from survformula.terms.cumulative_shape import MOST_DISTINCT, OPTIONS, Shape
from survformula.terms.history import History, exposures_on_grid
from survformula.terms.lagged import Kernel, Lagged


def _reading_times(fitting: Fitting) -> tuple[Floats, Floats]:
    """The times at which the fit reads the term, and the bounds of the intervals that they stand for."""
    rows, cuts = fitting.follow_up, fitting.cuts
    assert rows is not None
    if cuts is not None:
        used = np.flatnonzero(range_counts(*interval_ranges(rows.start, rows.stop, cuts), len(cuts) - 1))
        return cuts[used], np.append(cuts[used[:1]], cuts[used + 1])
    times = np.unique(rows.stop[rows.event] if rows.event.any() else rows.stop)
    times = times[np.linspace(0, len(times) - 1, min(len(times), MOST_DISTINCT + 1)).astype(np.intp)]
    return times, np.append(-np.inf, times)


class Cumulative(Term, name="cumulative"):
    varies_in_time = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        response, evaluator = setup.require_times(node), setup.data.evaluator
        times = {label for role, label in response.names.items() if role != "event"} | {"tend", "tstart"}
        call = parse_cumulative(self.call, evaluator, times, OPTIONS)
        if call.suffix is not None:
            raise call.arguments["suffix"].error(
                "suffix= names the columns of as_ped(), and a fitter has none.", "Drop it."
            )
        self._shape, self._fill = Shape.read(node, call, evaluator), call.fill
        self._exposures = [axis.node for axis in call.axes if axis.kind == "exposure"]
        self._history = History(node, call.tz_var, setup.data, self._exposures, repeated=True)
        self._window = LagWindow(self._history.records.grid, call.ll_fun)

    @property
    def variables(self) -> tuple[str, ...]:
        return self._history.variables

    def missing(self, data: Data) -> list[Bools | None]:
        return self._history.missing(data)

    def _on_grid(self, records: Records, data: Data) -> tuple[list[str], Floats]:
        return exposures_on_grid(self._exposures, records, data, self._window.grid, self._fill or "zero")

    def _require_records(self, fitting: Fitting, times: Floats, bounds: Floats) -> None:
        weights = self._window.weights(times)
        if not weights.any():
            raise self.node.error(
                "No exposure time lies in the window at any time of follow-up.",
                f"Check ll_fun=, and that {self._history.records.tz_var} is on the scale of follow-up.",
                DataError,
            )
        recorded = self._history.records.recorded(self._window.grid)[fitting.rows.positions]
        if self._fill is not None or recorded.all():
            return
        assert fitting.follow_up is not None
        first, last = interval_ranges(fitting.follow_up.start, fitting.follow_up.stop, bounds)
        if (share := unrecorded_share(recorded, weights, first, last)) > 0.5:
            raise self.node.error(
                f"{share:.0%} of the exposure times in the window have no record for the subject at risk.",
                'Say what that means: fill = "zero" for doses, or fill = "locf" for measurements.',
                DataError,
            )

    def learn(self, fitting: Fitting) -> None:
        times, bounds = _reading_times(fitting)
        self._require_records(fitting, times, bounds)
        self._labels, self._exposure = self._on_grid(self._history.records, self._history.data)
        if "exposure" in self._shape.axes and self._labels != [self._exposures[0].label]:
            raise self._exposures[0].error("A factor has no curve to fit.", "Drop linear=FALSE.", DataError)
        plain = Kernel(self._window, {})
        values = {
            kind: np.unique(
                self._exposure[fitting.rows.positions] if kind == "exposure" else plain.axis(kind, times)
            )
            for kind in self._shape.axes
        }
        self._ranges = {kind: (points[0], points[-1]) for kind, points in values.items()}
        if "latency" in values:  # only latencies inside the window have been seen to act
            acting = plain.axis("latency", times)[self._window.weights(times) != 0]
            self._ranges["latency"] = acting.min(), acting.max()
        bases, self._matrices = self._shape.learn(values, self._window.grid)
        self._curve = bases.pop("exposure", None)
        self._kernel = Kernel(self._window, bases, fitting.cuts)

    def _block(self, exposure: Floats) -> Lagged:
        if self._curve is not None:
            values = self._curve(exposure.ravel()).reshape(len(exposure), exposure.shape[2], self._curve.size)
            exposure = np.ascontiguousarray(values.transpose(0, 2, 1))
        return Lagged(exposure, self._kernel)

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        learning = rows.evaluator.learning
        exposure = self._exposure if learning else self._on_grid(*self._history.read(rows.data))[1]
        block = self._block(exposure[rows.positions])
        stems, size = [f"cumulative({label})" for label in self._labels], block.size // len(self._labels)
        names = stems if size == 1 else [name for stem in stems for name in numbered(stem, size)]
        penalties = [
            Penalty(matrix, first=copy * size, label=stem)
            for copy, stem in enumerate(stems)
            for matrix in self._matrices
        ]
        return Columns(block, tuple(names), tuple(penalties))

    def profile(self, data: Data, at: Any, ref: Any) -> Profile:
        if isinstance(at, pd.DataFrame):
            return Profile({}, self._history_against(at, ref))
        names = {"latency": "latency", "tz": self._history.records.tz_var, "exposure": self._labels[0]}
        names = {kind: name for kind, name in names.items() if kind in self._ranges}
        if not names and at is not None:
            raise ArgumentError(f"{self.label} has no axis for at=. Drop it, or give an exposure history.")
        given, count = by_axis(at, "at", list(names.values())), 100 if len(names) == 1 else 30
        points = {
            kind: axis_values(given.get(name), "at", np.linspace(*self._ranges[kind], count))
            for kind, name in names.items()
        }
        which, *places = crossing(len(self._labels), *map(len, points.values()))
        points = {kind: points[kind][place] for kind, place in zip(points, places, strict=True)}
        axes = {"exposure": np.array(self._labels)[which]} if len(self._labels) > 1 else {}
        axes |= {names[kind]: values for kind, values in points.items()}
        return Profile(axes, self._surface(np.eye(len(self._labels))[which], points, ref))

    def _history_against(self, at: pd.DataFrame, ref: Any) -> Block:
        """The whole effect of one subject's records, less that of another's or of no exposure."""
        if not (ref is None or isinstance(ref, pd.DataFrame)):
            raise ArgumentError(
                "at= is an exposure history, so ref= must be one too, or None for no exposure."
            )
        exposure = self._on_grid(*self._history.of_one_subject(at))[1]
        other = 0 * exposure if ref is None else self._on_grid(*self._history.of_one_subject(ref))[1]
        return self._block(exposure).less(self._block(other))

    def _surface(self, units: Floats, points: dict[str, Floats], ref: Any) -> Block:
        """The weight of one unit of exposure or, if not linear, of each exposure against `ref`."""
        if self._curve is not None:
            reference = axis_values(ref, "ref", np.clip([0.0], *self._ranges["exposure"]), size=1)
            units = self._curve(points["exposure"]) - self._curve(reference)
        elif ref is not None:
            raise ArgumentError(f"The effect of {self.label} is for one unit of exposure, so drop ref=.")
        bases = self._kernel.bases
        values = reduce(row_product, [bases[kind](points[kind]) for kind in bases if kind != "time"], units)
        return Product(values, bases["time"]) if "time" in bases else Fixed(values)

    def hypotheses(self, size: int, others: Collection[str]) -> list[Hypothesis]:
        return [] if self._matrices else [Hypothesis(self.label, np.eye(size))]
