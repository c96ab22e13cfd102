"""``cumulative()``: past exposures, weighted by how long ago they were."""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from survformula.arrays import Floats
from survformula.bases.smooths import tensor_penalties
from survformula.bases.splines import bspline_basis, natural_basis
from survformula.engine.blocks import Block, Fixed, Product, TimeBasis
from survformula.engine.intervals import interval_ranges
from survformula.engine.linalg import row_product
from survformula.engine.penalties import Penalty
from survformula.errors import ArgumentError, DataError
from survformula.formula.context import with_carets
from survformula.formula.exposure_calls import parse_cumulative
from survformula.formula.exposure_records import Records
from survformula.formula.exposure_window import LagWindow, unrecorded_share
from survformula.formula.nodes import Node
from survformula.formula.table import Table
from survformula.terms.axes import axis_values, by_axis, crossing
from survformula.terms.base import Columns, Data, Fitting, Hypothesis, Profile, Rows, Setup, Term, numbered
from survformula.terms.history import History
from survformula.terms.lagged import Kernel, Lagged
from survformula.terms.smooth import learn_margins, smooth_options

_ORDER = ("latency", "tz", "time")
# A smooth of latency is learned on this many of its values when times are not on a grid.
_MOST_DISTINCT = 2000
_THINNED = 60


class Cumulative(Term, name="cumulative"):
    varies_in_time = True

    def __init__(self, node: Node, setup: Setup) -> None:
        super().__init__(node, setup)
        response, evaluator = setup.require_times(node), setup.data.evaluator
        extra = ("knots", "degree", "boundary", "linear", "k", "bs")
        call = parse_cumulative(self.call, evaluator, {*response.names.values(), "tend", "tstart"}, extra)
        args = call.arguments
        if call.suffix is not None:
            raise args["suffix"].error(
                "suffix= names the columns of as_ped(), and a fitter has none.", "Drop it."
            )
        self._history, self._fill = History(node, call.tz_var, setup.data), call.fill
        self._window = LagWindow(self._history.records.grid, call.ll_fun)
        self._exposures = [axis.node for axis in call.axes if axis.kind == "exposure"]
        given = [axis for axis in call.axes if axis.kind != "exposure"]
        self._axes: dict[str, Node] = {
            axis.kind: axis.node for axis in sorted(given, key=lambda axis: _ORDER.index(axis.kind))
        }
        self._linear = evaluator.flag(args.get("linear"), True)
        if not self._exposures or (len(self._exposures) > 1 and not self._linear):
            remedy = f'Write cumulative(latency({call.tz_var}), z, tz_var = "{call.tz_var}").'
            raise node.error("cumulative() needs an exposure, and only one with linear=FALSE.", remedy)
        if len(self._axes) == 3:
            raise node.error("Latency is time less tz, so the three cannot all be axes.", "Name two of them.")
        self._spline = {name: evaluator.numbers(args[name]) for name in extra[:3] if name in args}
        if self._spline and (len(self._axes) != 1 or "k" in args or "bs" in args):
            raise node.error(
                "knots=, degree= and boundary= shape an unpenalised weight along one axis.",
                "Name one axis and drop k= and bs=, or drop these three.",
            )
        # k= and bs= follow the arguments as written; the columns have the exposure first.
        written = [axis.kind for axis in call.axes if axis.kind != "exposure" or not self._linear]
        if not written and ("k" in args or "bs" in args):
            raise node.error("k= and bs= need an axis to smooth along.", f"Add latency({call.tz_var}).")
        options = smooth_options(args, evaluator, len(written), len(written) > 1) if written else []
        self._options: dict[str, tuple[str, int]] = dict(zip(written, options, strict=True))

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for node in self._exposures for name in node.variables))

    def _on_grid(self, records: Records, data: Data) -> Floats:
        """(subjects' rows, exposures, grid)"""
        layers = []
        for node in self._exposures:
            values = data.evaluator.numeric(node) if data.n else np.empty(0)
            if np.isinf(values).any():
                raise node.error(f"{node.label} is infinite in some records.", "Correct them.", DataError)
            layers.append(
                with_carets(
                    node, records.on_grid, values, self._window.grid, self._fill or "zero", node.label
                )
            )
        return np.stack(layers, axis=1)

    def _require_records(self, fitting: Fitting, cuts: Floats, times: Floats) -> None:
        assert fitting.follow_up is not None
        recorded = self._history.records.recorded(self._window.grid)[fitting.rows.positions]
        if self._fill is not None or recorded.all():
            return
        first, last = interval_ranges(fitting.follow_up.start, fitting.follow_up.stop, cuts)
        share = unrecorded_share(recorded, self._window.weights(times), first, last)
        if share > 0.5:
            raise self.node.error(
                f"{share:.0%} of the exposure times in the window have no record for the subject at risk.",
                'Say what that means: fill = "zero" for doses, or fill = "locf" for measurements.',
                DataError,
            )

    def learn(self, fitting: Fitting) -> None:
        follow_up, cuts = fitting.follow_up, fitting.cuts
        assert follow_up is not None
        if cuts is None:
            times = np.unique(follow_up.stop[follow_up.event] if follow_up.event.any() else follow_up.stop)
            times = times[:: len(times) // _MOST_DISTINCT + 1] if len(times) > _MOST_DISTINCT else times
            times = np.unique([*times, follow_up.stop[follow_up.event].max(initial=times[-1])])
            self._require_records(fitting, np.append(-np.inf, times), times)
        else:
            self._require_records(fitting, cuts, cuts[:-1])
            times = cuts[:-1][cuts[:-1] < follow_up.stop.max()]
        self._exposure = self._on_grid(self._history.records, self._history.data)
        axes = {kind: np.unique(Kernel(self._window, {}).axis(kind, times)) for kind in self._axes}
        if not self._linear:
            axes = {"exposure": np.unique(self._exposure[fitting.rows.positions]), **axes}
        self._ranges = {kind: (values[0], values[-1]) for kind, values in axes.items()}
        bases, self._matrices = self._unpenalised(axes) if self._spline else self._smooths(axes)
        self._curve = bases.pop("exposure", None)
        self._kernel = Kernel(self._window, bases, cuts)

    def _unpenalised(self, axes: dict[str, Floats]) -> tuple[dict[str, TimeBasis], list[Floats]]:
        bases: dict[str, TimeBasis] = {}
        for kind, values in axes.items():
            if kind == "exposure":
                bases[kind] = with_carets(self._exposures[0], natural_basis, values, df=3)
            else:
                bases[kind] = with_carets(self.node, bspline_basis, values, intercept=True, **self._spline)
        return bases, []

    def _smooths(self, axes: dict[str, Floats]) -> tuple[dict[str, TimeBasis], list[Floats]]:
        for kind, values in axes.items():
            if len(values) > _MOST_DISTINCT and self._options[kind][0] == "tp":
                axes[kind] = np.quantile(
                    values, np.linspace(0, 1, max(_THINNED, 2 * int(self._options[kind][1])))
                )
        nodes = [self._axes.get(kind, self._exposures[0]) for kind in axes]
        margins = learn_margins([self._options[kind] for kind in axes], list(axes.values()), nodes)
        return dict(zip(axes, margins, strict=True)), with_carets(self.node, tensor_penalties, margins)

    def _block(self, exposure: Floats) -> Lagged:
        if self._curve is not None:
            values = self._curve(exposure.ravel()).reshape(len(exposure), -1, self._curve.size)
            exposure = np.ascontiguousarray(values.transpose(0, 2, 1))
        return Lagged(exposure, self._kernel)

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        exposure = (
            self._exposure if rows.evaluator.learning else self._on_grid(*self._history.read(rows.data))
        )
        block = self._block(exposure[rows.positions])
        size = block.size // len(self._exposures)
        stems = [f"cumulative({node.label})" for node in self._exposures]
        names = stems if size == 1 else [name for stem in stems for name in numbered(stem, size)]
        penalties = [
            Penalty(matrix, first=copy * size, label=stem)
            for copy, stem in enumerate(stems)
            for matrix in self._matrices
        ]
        return Columns(block, tuple(names), tuple(penalties))

    def _of_history(self, history: pd.DataFrame) -> Lagged:
        """The block of one subject whose records are the rows of a frame."""
        table = Table(history)
        tz_var, same = self._history.records.tz_var, np.zeros(table.n, dtype=np.intp)
        if tz_var not in table:
            raise ArgumentError(f"An exposure history needs the column {tz_var}, with a row for each record.")
        records = Records(
            table, tz_var, axis_values(table.series(tz_var), tz_var), same, np.zeros(1, np.intp)
        )
        if len(records.repeats()):
            raise ArgumentError(f"The history repeats a value of {tz_var}. Give one subject's records.")
        return self._block(self._on_grid(records, self._history.data.replaced([table])))

    def profile(self, data: Data, at: Any, ref: Any) -> Profile:
        if isinstance(at, pd.DataFrame):
            if not (ref is None or isinstance(ref, pd.DataFrame)):
                raise ArgumentError(
                    "at= is an exposure history, so ref= must be one too, or None for no exposure."
                )
            other = self._block(0 * self._exposure[:1]) if ref is None else self._of_history(ref)
            return Profile({}, replace(other, exposure=self._of_history(at).exposure - other.exposure))
        labels = {
            "latency": "latency",
            "tz": self._history.records.tz_var,
            "exposure": self._exposures[0].label,
        }
        kinds = [kind for kind in labels if kind in self._ranges]
        if not kinds and at is not None:
            raise ArgumentError(f"{self.label} has no axis for at=. Drop it, or give an exposure history.")
        given = by_axis(at, "at", [labels[kind] for kind in kinds])
        defaults = {kind: np.linspace(*self._ranges[kind], 100 if len(kinds) == 1 else 30) for kind in kinds}
        points = {kind: axis_values(given.get(labels[kind]), "at", defaults[kind]) for kind in kinds}
        which, *places = crossing(len(self._exposures), *map(len, points.values()))
        points = {kind: points[kind][place] for kind, place in zip(points, places, strict=True)}
        axes = {labels[kind]: values for kind, values in points.items()}
        if len(self._exposures) > 1:
            axes = {"exposure": np.array([node.label for node in self._exposures])[which], **axes}
        return Profile(axes, self._surface(np.eye(len(self._exposures))[which], points, ref))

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
