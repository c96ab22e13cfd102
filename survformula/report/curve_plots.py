"""Plots of survival curves and of probabilities in state."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from survformula.analysis.curves import Steps
from survformula.analysis.state_curves import StateEstimate
from survformula.analysis.survival_curves import SurvivalEstimate
from survformula.arrays import Floats
from survformula.errors import ArgumentError, choose
from survformula.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# With more curves than this, bands and risk tables are drawn only on request.
FEW_CURVES = len(style.PALETTE)
MAX_LABELLED_CURVES = FEW_CURVES * len(style.LINE_STYLES)
MAX_POINTS = 2000
_LINE_HEIGHT = 13  # points

Scale = Callable[[Floats], Floats]
_SCALES: dict[str, tuple[Scale, str]] = {
    "surv": (lambda s: s, "Survival probability"),
    "pct": (lambda s: 100 * s, "Survival (%)"),
    "event": (lambda s: 1 - s, "Cumulative incidence"),
    "cumhaz": (lambda s: -np.log(s), "Cumulative hazard"),
    "log": (lambda s: np.where(s > 0, s, np.nan), "Survival probability"),
    "cloglog": (lambda s: np.log(-np.log(s)), "log(-log(survival))"),
}
_R_ALIASES = {"S": "surv", "identity": "surv", "F": "event", "logpct": "pct"}


class _Series(NamedTuple):
    """One line: its times from the origin, rows of estimate, lower and upper, and the censoring times."""

    label: str
    time: Floats
    values: Floats
    censored: Floats
    colour: str
    dashes: str


def plot_survival(
    estimate: SurvivalEstimate,
    ax: "Axes | None",
    fun: str | Scale | None,
    conf_int: bool | None,
    mark_time: bool | None,
    risk_table: bool | None,
    xlim: tuple[float, float] | None,
    p_value: float | None,
    pens: style.Pens,
) -> "Axes":
    """Draw the curves on the scale ``fun``; options left as None are on for a few curves."""
    steps = estimate.steps
    name = "" if callable(fun) else choose("fun", fun or "surv", [*_SCALES, *_R_ALIASES])
    scale, label = (fun, "") if callable(fun) else _SCALES[_R_ALIASES.get(name, name)]
    values = np.stack([estimate.surv, *estimate.limits])
    if name == "cumhaz":  # As in R, the hazard's own estimate, which stays finite where the curve ends at 0.
        surv = np.exp(-estimate.cumhaz)
        values = np.stack([surv, *estimate.confidence.limits(surv, surv * estimate.std_chaz)])
    with np.errstate(divide="ignore", invalid="ignore"):
        values, initial = np.asarray(scale(values), dtype=float), np.asarray(scale(np.ones(3)), dtype=float)
    series = [
        _series(steps, k, label, values, initial, *pens.pick(k, style.colour(k), style.line_style(k)))
        for k, label in enumerate(steps.names)
    ]
    few = len(series) <= FEW_CURVES
    observed = few and steps.rows is not None
    with_table = _has_risk_table(steps, risk_table)
    ax = _axes(ax, steps, with_table)
    ax.set(
        xscale="log" if name == "cloglog" else "linear", yscale="log" if name.startswith("log") else "linear"
    )
    bands = few and name != "cloglog" if conf_int is None else conf_int
    _draw(ax, series, bands, observed if mark_time is None else mark_time)
    ax.set_ylabel(label)
    if name in ("surv", "S", "identity", "pct"):
        ax.set_ylim(0, 1.02 * initial[0])
    elif name in ("event", "F", "cumhaz"):
        ax.set_ylim(bottom=0)
    _time_axis(ax, steps, xlim)
    _legend(ax, len(series) if steps.labels else 0, p_value)
    if with_table:
        _risk_table(ax, steps, [s.colour for s in series])
    return ax


def plot_states(
    estimate: StateEstimate,
    ax: "Axes | None",
    states: Sequence[str] | str | None,
    conf_int: bool | None,
    risk_table: bool | None,
    xlim: tuple[float, float] | None,
    pens: style.Pens,
) -> "Axes":
    """Draw the probability of each state: a colour for each state and a dash pattern for each group."""
    steps, known = estimate.steps, list(estimate.states)
    if states is None:
        states = [state for state in known if state != "(s0)"] or known
    wanted = [states] if isinstance(states, str) else states
    by_group = len(wanted) == 1 or len(steps.runs) > len(style.LINE_STYLES)
    series: list[_Series] = []
    for place, state in enumerate(wanted):
        j = known.index(choose("states", state, known))
        values, initial = (
            np.stack([p[:, j], *estimate.confidence.limits(p[:, j], se[:, j])])
            for p, se in ((estimate.pstate, estimate.std_err), (estimate.initial, estimate.initial_std_err))
        )
        for k, name in enumerate(steps.names):
            hue, pattern = (k, place) if by_group else (place, k)
            dashes = style.LINE_STYLES[pattern % len(style.LINE_STYLES)]
            label = f"{name}, {state}" if steps.labels else state
            look = pens.pick(len(series), style.colour(hue), dashes)
            series.append(_series(steps, k, label, values, initial[:, k], *look))
    with_table = _has_risk_table(steps, risk_table)
    ax = _axes(ax, steps, with_table)
    _draw(ax, series, len(series) <= FEW_CURVES if conf_int is None else conf_int, marks=False)
    ax.set(ylabel="Probability in state", ylim=(0, None))
    _time_axis(ax, steps, xlim)
    _legend(ax, len(series))
    if with_table:
        _risk_table(ax, steps, [one.colour if by_group else None for one in series[: len(steps.runs)]])
    return ax


def _series(
    steps: Steps, k: int, label: str, values: Floats, initial: Floats, colour: str, dashes: str
) -> _Series:
    run = slice(steps.runs.starts[k], steps.runs.ends[k])
    time, values = np.append(steps.origin, steps.time[run]), np.column_stack([initial, values[:, run]])
    values[~np.isfinite(values)] = np.nan
    censored = steps.time[run][steps.n_censor[run] > 0]
    if len(time) > MAX_POINTS:
        # Steps finer than this cannot be seen: keep the last one before each point of two fine grids.
        grid = np.linspace(time[0], time[-1], MAX_POINTS)
        spaced = np.geomspace(1, len(time), MAX_POINTS // 4).astype(np.intp) - 1
        keep = np.unique(
            np.concatenate([time.searchsorted(grid, side="right") - 1, spaced, len(time) - 1 - spaced])
        )
        time, values, censored = time[keep], values[:, keep], censored[:: 1 + len(censored) // MAX_POINTS]
    return _Series(label, time, values, censored, colour, dashes)


def _has_risk_table(steps: Steps, wanted: bool | None) -> bool:
    if wanted and len(steps.runs) > MAX_LABELLED_CURVES:
        raise ArgumentError(
            f"risk_table=True can show {MAX_LABELLED_CURVES} curves, not {len(steps.runs):,}. "
            "Use summary(times) for the numbers at risk."
        )
    return steps.rows is not None and len(steps.runs) <= FEW_CURVES if wanted is None else wanted


def _axes(ax: "Axes | None", steps: Steps, with_table: bool) -> "Axes":
    return style.axes(ax, (6.4, 4.2 + with_table * (len(steps.runs) + 1) * _LINE_HEIGHT / 72))


def _draw(ax: "Axes", series: list[_Series], bands: bool, marks: bool) -> None:
    if len(series) > MAX_LABELLED_CURVES:
        from matplotlib.collections import LineCollection

        corners = [np.column_stack([s.time.repeat(2)[1:], s.values[0].repeat(2)[:-1]]) for s in series]
        ax.add_collection(
            LineCollection(corners, colors=[s.colour for s in series], linewidths=0.6, alpha=0.5)
        )
        ax.autoscale_view()
    for label, time, (estimate, lower, upper), censored, colour, dashes in series:
        if len(series) <= MAX_LABELLED_CURVES:
            ax.step(time, estimate, where="post", color=colour, linestyle=dashes, label=style.plain(label))
        if bands:
            # Each step is written out, so that the band reaches the time at which its limits end.
            edges = time.repeat(2)[1:], lower.repeat(2)[:-1], upper.repeat(2)[:-1]
            ax.fill_between(*edges, color=colour, alpha=style.BAND_ALPHA, linewidth=0)
        if marks:
            heights = estimate[time.searchsorted(censored, side="right") - 1]
            ax.plot(censored, heights, "|", color=colour, markersize=6)


def _time_axis(ax: "Axes", steps: Steps, xlim: tuple[float, float] | None) -> None:
    ax.set_xlabel("Time")
    if xlim is not None:
        ax.set_xlim(*xlim)
    elif ax.get_xscale() == "linear":
        ax.set_xlim(left=steps.origin - 0.02 * (steps.time.max() - steps.origin))


def _legend(ax: "Axes", named: int, p_value: float | None = None) -> None:
    """The test goes in the legend, which is kept clear of the curves."""
    title = None
    if p_value is not None:
        title = "Log-rank p < 0.0001" if p_value < 1e-4 else f"Log-rank p = {p_value:.2g}"
    if 0 < named <= MAX_LABELLED_CURVES:
        style.legend(ax, title=title, alignment="left", ncols=1 + (named - 1) // 12)
    elif title:
        style.legend(ax, title=title, handles=[])


def _risk_table(ax: "Axes", steps: Steps, colours: Sequence[str | None]) -> None:
    """Numbers under the ticks, as annotations of the same axes, so that any layout makes room for them."""
    low, high = sorted(ax.get_xlim())
    ticks = np.array([tick for tick in ax.get_xticks() if low <= tick <= high])
    ax.set_xticks(ticks)  # Fixed, or resizing the figure would move them away from their numbers.

    def write(
        text: str, line: int, x: float, shift: float = 0, along: str = "axes fraction", **look: Any
    ) -> None:
        offset = (shift, -38 - line * _LINE_HEIGHT)
        coordinates: Any = (along, "axes fraction")
        ax.annotate(text, (x, 0), offset, coordinates, "offset points", va="top", size="small", **look)

    write("Number at risk", 0, 0, weight="bold")
    for k, counts in enumerate(steps.at_risk(ticks)):
        if steps.labels:
            write(style.plain(steps.labels[k]), k + 1, 0, -18, ha="right", color=colours[k])
        for tick, count in zip(ticks, counts, strict=True):
            text = f"{count:.0f}" if count >= 100 else f"{round(count, 1):g}"
            outermost = tick in (ticks[0], ticks[-1])  # the layout need not measure the others
            write(text, k + 1, tick, along="data", ha="center", color=colours[k], in_layout=outermost)
