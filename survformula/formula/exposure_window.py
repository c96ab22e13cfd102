"""The lag-lead window of a cumulative effect: which exposure times count at time t, and how much."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.intervals import limit_table, snap
from survformula.errors import ArgumentError, SurvFormulaError

COARSER_GRID = "Round the exposure times to a coarser grid, or give fewer cut points in cut=."


@dataclass(frozen=True, eq=False)
class LagWindow:
    """A grid of exposure times ``tz`` and the rule ``ll_fun(t, tz)``, by default ``t >= tz``.

    It pickles if ``ll_fun`` does, as every function read from a formula will.
    """

    grid: Floats
    ll_fun: Callable[..., Any] | None = None

    @property
    def widths(self) -> Floats:
        """Each point's gap back to the one before; the first takes the mean gap, a lone point 1."""
        gaps = np.diff(self.grid)
        return np.append(gaps.mean() if len(gaps) else 1.0, gaps)

    def weights(self, t: Floats) -> Floats:
        """The integration weights ``LL``, a row a time and a column a grid point."""
        column = self._column(t)
        if self.ll_fun is None:
            return (column >= self.grid) * self.widths
        times, tz = np.broadcast_arrays(column, self.grid)
        return _apply(self.ll_fun, times.flatten(), tz.flatten()).reshape(times.shape) * self.widths

    def latency(self, t: Floats) -> Floats:
        """``t - tz`` with negatives set to 0, a row a time and a column a grid point."""
        return np.maximum(self._column(t) - self.grid, 0.0)

    def _column(self, t: Floats) -> Floats:
        limit_table(len(t), len(self.grid), COARSER_GRID)
        return snap(np.asarray(t, dtype=float), self.grid)[:, None]


def unrecorded_share(recorded: Bools, weights: Floats, first: Ints, last: Ints) -> float:
    """The share of in-window cells that have no record, over the rows at risk.

    Row i of ``recorded`` is at risk at the times that are rows ``first[i] <= j < last[i]`` of ``weights``.
    """
    so_far = np.zeros((len(weights) + 1, weights.shape[1]), dtype=np.int32)
    np.cumsum(weights != 0, axis=0, out=so_far[1:])
    cells = so_far[last] - so_far[first]
    return float(cells.sum(where=~recorded, dtype=np.int64) / max(cells.sum(dtype=np.int64), 1))


def _apply(ll_fun: Callable[..., Any], t: Floats, tz: Floats) -> Floats:
    advice = "It gets two arrays, t and tz, and should act like (t >= tz) & (t <= tz + 10)."
    try:
        inside = np.broadcast_to(np.asarray(ll_fun(t, tz), dtype=float), t.shape)
    except SurvFormulaError:
        raise
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"ll_fun failed: {error}\n{advice}") from error
    if not np.isfinite(inside).all():
        raise ArgumentError(f"ll_fun gave a missing or infinite value. {advice}")
    return inside
