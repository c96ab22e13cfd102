"""The forest plot: a fit's hazard ratios with their limits, as a figure and a table in one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from survformula.analysis.effects import find_term, term_effect
from survformula.analysis.inference import normal_multiplier, normal_p
from survformula.design.model_terms import ModelTerm
from survformula.errors import ArgumentError
from survformula.models.fitted import Fitted
from survformula.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS = 200
_ROW_HEIGHT = 0.27  # inches
_INDENT = "    "
# Limits beyond this log hazard ratio run off the axis, and do not set its range.
_WIDEST = float(np.log(1000))


class _Row(NamedTuple):
    """A line of the plot. One without an estimate may say why in its `note`."""

    label: str
    estimate: float = np.nan
    se: float = np.nan
    note: str = ""


def _is_curve(fitted: Fitted, term: ModelTerm) -> bool:
    """Whether a term has more columns than variables, so that no one coefficient is a hazard ratio."""
    rows = fitted.design.fitting.rows
    return term.varies_in_time or any(
        part.levels is None and part.columns(rows).block.size > max(len(part.variables), 1)
        for part in term.parts
    )


def _row(label: str, estimate: float, se: float) -> _Row:
    return _Row(label, estimate, se, "not estimable" * bool(np.isnan(estimate)))


def _term_rows(fitted: Fitted, position: int, named: bool) -> list[_Row]:
    term, run = fitted.design.terms[position], fitted.run_of(position)
    levels = term.parts[0].levels
    if run.start == run.stop:
        return []
    if not named and _is_curve(fitted, term):
        return [_Row(term.label, note="no single ratio")]
    if len(term.parts) == 1 and levels is not None and not _is_curve(fitted, term):
        effect = term_effect(fitted, position)
        rows = [
            _row(_INDENT + level, *pair)
            for level, *pair in zip(levels, effect.estimate, effect.se, strict=True)
        ]
        return [_Row(term.label), *(row._replace(note="reference") if row.se == 0 else row for row in rows)]
    coef, covariance = fitted.as_reported()
    errors = np.sqrt(covariance.diagonal())
    return [_row(fitted.model.names[j], coef[j], errors[j]) for j in range(run.start, run.stop)]


def _ratio_text(log_ratios: Sequence[float]) -> str:
    """The ratio and its limits, with the decimals that it takes to tell them apart."""
    with np.errstate(over="ignore"):
        ratios = np.exp(log_ratios)
    decimals = int(np.clip(np.ceil(-np.log10(np.clip(ratios[2] - ratios[1], 1e-9, 1) / 2)), 2, 6))
    texts = [f"{x:.{decimals}f}" if 0.01 <= x < 1000 else f"{x:.2g}" for x in ratios]
    return "{} ({} to {})".format(*texts)


def _write_table(ax: "Axes", rows: Sequence[_Row], limits: Any, level: float) -> None:
    from matplotlib import rcParams

    def write(text: str, row: int, x: float, shift: float, align: str, bold: bool = False) -> None:
        where: dict[str, Any] = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        weight = "bold" if bold else "normal"
        ax.annotate(
            text, (x, row), (shift, 0), ha=align, va="center", weight=weight, annotation_clip=False, **where
        )

    ratios = [
        row.note or ("" if np.isnan(row.estimate) else _ratio_text([row.estimate, *ends]))
        for row, ends in zip(rows, limits, strict=True)
    ]
    heading, letter = f"HR ({100 * level:g}% CI)", 0.58 * rcParams["font.size"]
    p_shift = letter * (max(map(len, [heading, *ratios])) + 9)
    write(heading, -1, 1, 10, "left", bold=True)
    write("p", -1, 1, p_shift, "right", bold=True)
    for place, (row, ratio) in enumerate(zip(rows, ratios, strict=True)):
        write(ratio, place, 1, 10, "left")
        if row.se > 0:
            p = float(normal_p(np.array(row.estimate / row.se)))
            write("<0.001" if p < 1e-3 else f"{p:.3f}", place, 1, p_shift, "right")
    labels = [style.plain(row.label) for row in rows]
    ax.set_yticks(range(len(rows)), labels, ha="left")
    widest = max(label.get_window_extent().width for label in ax.get_yticklabels())
    ax.tick_params(axis="y", length=0, pad=widest * 72 / ax.figure.dpi + 8)


def _ratio_axis(ax: "Axes", log_ratios: Any) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

    shown = np.append(log_ratios[np.abs(log_ratios) < _WIDEST], 0)
    span = np.ptp(shown) or 1.0
    ax.set(xscale="log", xlim=np.exp([shown.min() - 0.06 * span, shown.max() + 0.06 * span]))
    ticks = MaxNLocator(5) if span < 1.5 else LogLocator(subs=(1, 2, 5) if span < 5 else (1,))
    ax.xaxis.set(
        major_locator=ticks, minor_locator=NullLocator(), major_formatter=FuncFormatter(lambda x, _: f"{x:g}")
    )


def plot_forest(fitted: Fitted, terms: str | Sequence[str] | None, level: float, ax: "Axes | None") -> "Axes":
    """A line for each coefficient, and for each level of a factor."""
    multiplier, names = normal_multiplier(level), [terms] if isinstance(terms, str) else terms
    positions = (
        range(len(fitted.design.terms)) if names is None else [find_term(fitted, name) for name in names]
    )
    rows = [row for position in positions for row in _term_rows(fitted, position, names is not None)]
    estimates, errors = np.array([row[1:3] for row in rows]).reshape(-1, 2).T
    if not (errors > 0).any():
        raise ArgumentError("No term has one hazard ratio to draw. Use fit.plot() for curves.")
    if len(rows) > MAX_ROWS:
        raise ArgumentError(
            f"The plot would have {len(rows):,} rows; the limit is {MAX_ROWS}. Name fewer terms."
        )
    limits = estimates[:, None] + np.outer(errors, [-multiplier, multiplier])
    ax, places = style.axes(ax, (8.0, 0.9 + _ROW_HEIGHT * (len(rows) + 1))), np.arange(len(rows))
    _ratio_axis(ax, np.append(estimates, limits))
    ax.set_xlabel(f"{fitted.model.ratio_of.capitalize()} ratio")
    ax.vlines(1, -0.5, len(rows), color=style.REFERENCE_COLOUR, linewidth=0.8, linestyle="--")
    ax.hlines(places, *np.exp(limits.clip(-50, 50)).T, color=style.colour(0), linewidth=1.5)
    for chosen, face in ((errors > 0, style.colour(0)), (errors == 0, "white")):
        ax.plot(
            np.exp(estimates[chosen].clip(-50, 50)),
            places[chosen],
            "s",
            color=style.colour(0),
            mfc=face,
            ms=5.5,
        )
    ax.set_ylim(len(rows) - 0.3, -1.5)
    ax.spines["left"].set_visible(False)
    _write_table(ax, rows, limits, level)
    return ax
