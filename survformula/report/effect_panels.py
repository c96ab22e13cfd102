"""How to draw an effect, judged by its axes alone.

A numeric axis with many values is continuous. With no continuous axis an effect is drawn as points,
with one as a curve for each combination of the other axes, and with more as a surface for each.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.effects import Effect
from survformula.arrays import Floats, Ints
from survformula.report.panels import Curve, Curves, Panel, Points, Surface

_FEW_VALUES = 8
_SLICES = 3  # of a third continuous axis


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e4 else str(value).removesuffix(".0")


def _count(axis: Any) -> int:
    return len(pd.unique(axis))


def _labels(axes: Mapping[str, Any], points: Ints, named: bool) -> list[str]:
    """What each of these points is. Numbers and truth values mean little without their axis's name."""
    stems = {name: f"{name} = " if named and axis.dtype.kind in "biuf" else "" for name, axis in axes.items()}
    return [", ".join(stems[name] + _text(axis[j]) for name, axis in axes.items()) for j in points]


def _groups(axes: Mapping[str, Any], count: int) -> list[Ints]:
    """The points of each combination of the axes' values, in order of appearance."""
    if not axes:
        return [np.arange(count)]
    codes = pd.MultiIndex.from_arrays(list(axes.values())).factorize()[0]
    return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])


def continuous_axes(effect: Effect) -> list[str]:
    """Points that were listed, and form no grid, can be joined only along time."""
    counts = {name: _count(axis) for name, axis in effect.axes.items()}
    names = [name for name in counts if effect.axes[name].dtype.kind in "iuf" and counts[name] > _FEW_VALUES]
    crossed = np.prod([counts[name] for name in names], dtype=float)
    if len(_groups({name: effect.axes[name] for name in names}, 1)) < crossed:
        return [name for name in names if name == effect.time]
    return names


@dataclass(frozen=True, eq=False)
class Drawing:
    """An effect and what is drawn with it.

    Attributes
    ----------
    values
        Rows of estimates, lower and upper limits.
    observed
        The data's own values along an axis, if it has any.
    constant
        At each point, the estimate of a model in which the effect does not change over time.
    """

    title: str
    scale: str
    effect: Effect
    values: Floats
    observed: Callable[[str], Floats | None]
    constant: Floats | None = None

    def panels(self) -> list[Panel]:
        along = continuous_axes(self.effect)[:2]
        others = {name: axis for name, axis in self.effect.axes.items() if name not in along}
        if not along:
            labels = _labels(others, np.arange(self.values.shape[1]), named=True)
            return [Points(self.title, labels, self.values, ", ".join(others), self.scale)]
        return [self._curves(along[0], others)] if len(along) == 1 else list(self._surfaces(along, others))

    def _curves(self, name: str, others: dict[str, Any]) -> Curves:
        x, curves = self.effect.axes[name], []
        for points in _groups(others, len(x)):
            points = points[x[points].argsort(kind="stable")]
            label = _labels(others, points[:1], named=len(others) > 1)[0]
            constant = None if self.constant is None else self.constant[points[0]]
            curves.append(Curve(label, x[points], self.values[:, points], constant))
        # A reference level is the line at 0.
        curves = [curve for curve in curves if curve.values.any()] or curves
        return Curves(self.title, curves, name, self.scale, ", ".join(others), self.observed(name))

    def _surfaces(self, along: list[str], others: dict[str, Any]) -> Iterator[Surface]:
        axes, shown = self.effect.axes, np.ones(self.values.shape[1], dtype=bool)
        for name in continuous_axes(self.effect)[2:]:
            inner = np.quantile(axes[name], (np.arange(_SLICES) + 0.5) / _SLICES, method="nearest")
            shown &= np.isin(axes[name], inner)
        seen = [
            found for name in along if name != self.effect.time and (found := self.observed(name)) is not None
        ]
        groups = [points for points in _groups(others, len(shown)) if shown[points[0]]]
        for points in [points for points in groups if self.values[:, points].any()] or groups:
            (x, across), (y, up) = (np.unique(axes[name][points], return_inverse=True) for name in along)
            values = np.full((3, len(x), len(y)), np.nan)
            values[:, across, up] = self.values[:, points]
            title = ": ".join(filter(None, [self.title, *_labels(others, points[:1], named=True)]))
            yield Surface(
                title, {along[0]: x, along[1]: y}, values, self.scale, seen if len(seen) == 2 else ()
            )
