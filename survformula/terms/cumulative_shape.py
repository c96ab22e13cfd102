"""The function that ``cumulative()`` sums over a history: its axes, and a basis along each."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from survformula.arrays import Floats
from survformula.bases.smooths import tensor_penalties
from survformula.bases.splines import bspline_basis, natural_basis
from survformula.engine.blocks import TimeBasis
from survformula.formula.context import with_carets
from survformula.formula.evaluator import Evaluator
from survformula.formula.exposure_calls import CumulativeCall
from survformula.formula.nodes import Node
from survformula.terms.smooth import learn_margins, smooth_options

SPLINE_OPTIONS = ("knots", "degree", "boundary")
OPTIONS = (*SPLINE_OPTIONS, "linear", "k", "bs")
# The order of the columns, the last varying fastest.
_ORDER = ("exposure", "latency", "tz", "time")
# A thin-plate smooth has a knot at each distinct value, up to this many.
MOST_DISTINCT = 2000
_EXPOSURE_DF = 3


@dataclass(frozen=True, eq=False)
class Shape:
    """`axes` holds the argument behind each kind of axis; the exposure is one unless the effect is linear.

    `spline` holds the options of an unpenalised weight, and `margins` each smooth's kind and size.
    """

    node: Node
    axes: Mapping[str, Node]
    spline: Mapping[str, Floats]
    margins: Mapping[str, tuple[str, int]]

    @classmethod
    def read(cls, node: Node, call: CumulativeCall, evaluator: Evaluator) -> "Shape":
        args = call.arguments
        linear = evaluator.flag(args.get("linear"), True)
        exposures = sum(axis.kind == "exposure" for axis in call.axes)
        if not exposures or (exposures > 1 and not linear):
            remedy = f'Write cumulative(latency({call.tz_var}), z, tz_var = "{call.tz_var}").'
            raise node.error("cumulative() needs an exposure, and only one with linear=FALSE.", remedy)
        written: dict[str, Node] = {
            axis.kind: axis.node for axis in call.axes if axis.kind != "exposure" or not linear
        }
        in_time = len(written) - (not linear)
        if in_time == 3:
            raise node.error("Latency is time less tz, so the three cannot all be axes.", "Name two of them.")
        spline = {name: evaluator.numbers(args[name]) for name in SPLINE_OPTIONS if name in args}
        sized = "k" in args or "bs" in args
        if spline and (in_time != 1 or sized):
            raise node.error(
                "knots=, degree= and boundary= shape an unpenalised weight along one axis.",
                "Name one axis and drop k= and bs=, or drop these three.",
            )
        if sized and not written:
            raise node.error("k= and bs= need an axis to smooth along.", f"Add latency({call.tz_var}).")
        # k= and bs= follow the arguments as written.
        margins = smooth_options(args, evaluator, len(written), len(written) > 1) if written else []
        axes = {kind: written[kind] for kind in _ORDER if kind in written}
        return cls(node, axes, spline, dict(zip(written, margins, strict=True)))

    def learn(self, values: Mapping[str, Floats], grid: Floats) -> tuple[dict[str, TimeBasis], list[Floats]]:
        """A basis for each axis from its sorted distinct values, and the penalties of their product."""
        if self.spline:
            return {kind: self._unpenalised(kind, values[kind]) for kind in self.axes}, []
        if not self.axes:
            return {}, []
        options = [self.margins[kind] for kind in self.axes]
        points = [
            _thinned(values[kind], int(size), grid if kind == "latency" else grid[:0])
            if basis == "tp" and len(values[kind]) > MOST_DISTINCT
            else values[kind]
            for kind, (basis, size) in zip(self.axes, options, strict=True)
        ]
        margins = learn_margins(options, points, list(self.axes.values()))
        return dict(zip(self.axes, margins, strict=True)), with_carets(self.node, tensor_penalties, margins)

    def _unpenalised(self, kind: str, values: Floats) -> TimeBasis:
        if kind == "exposure":
            return with_carets(self.axes[kind], natural_basis, values, df=_EXPOSURE_DF)
        return with_carets(self.node, bspline_basis, values, intercept=True, **self.spline)


def _thinned(values: Floats, size: int, grid: Floats) -> Floats:
    """A few dozen knots among many values.

    A knot in latency is a kink in time after each point of the grid. Knots that keep step with an
    even grid share their kinks, which leaves the hazard smooth over long runs of event times.
    """
    count, gaps = max(20, 2 * size), np.diff(grid)
    if not len(gaps) or not np.allclose(gaps, gaps[0]):
        return np.quantile(values, np.linspace(0, 1, 3 * count))
    ratio = (values[-1] - values[0]) / count / gaps[0]
    step = gaps[0] * (np.floor(ratio) if ratio >= 1 else 1 / np.ceil(1 / ratio))
    return step * np.arange(np.floor(values[0] / step), np.ceil(values[-1] / step) + 1)
