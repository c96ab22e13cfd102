"""Plots of elastic-net paths, their cross-validation, and signatures."""

from typing import TYPE_CHECKING

import numpy as np

from survformula.analysis.cross_validation import CrossValidation
from survformula.analysis.signature import Signature
from survformula.arrays import Bools, Floats, Ints
from survformula.errors import ArgumentError
from survformula.models.coxnet import NetFit
from survformula.report import style
from survformula.report.coxnet import MEASURE_NAMES, empty_reason

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LINES = 1000
MAX_BARS = 60
_HARMFUL, _PROTECTIVE = style.PALETTE[1], style.PALETTE[0]
_EVENT, _CENSORED = style.PALETTE[4], style.PALETTE[7]


def _lambda_axes(ax: "Axes | None", lambdas: Floats, df: Ints, counted: str) -> tuple["Axes", Floats, Bools]:
    """Axes in log lambda with the counts along the top, and the steps that can stand on them."""
    shown = lambdas > 0
    if not shown.any():
        raise ArgumentError("The plot runs along log(lambda), and no lambda is positive. Fit a path.")
    ax, x = style.axes(ax), np.log(lambdas[shown])
    ticks = np.unique(np.abs(x[:, None] - np.linspace(x[0], x[-1], 10)).argmin(axis=0))
    top = ax.secondary_xaxis("top")
    top.set_xticks(x[ticks], [str(count) for count in df[ticks]])
    top.set_xlabel(f"Non-zero {counted}")
    ax.set_xlabel("log(\N{GREEK SMALL LETTER LAMDA})")
    return ax, x, shown


def plot_path(fit: NetFit, ax: "Axes | None") -> "Axes":
    """The largest standardised coefficients get a colour and a name."""
    path, problem = fit.path, fit.model.problem
    ax, x, shown = _lambda_axes(style.axes(ax, (8.4, 4.2)), path.lambdas, path.df, "coefficients")
    largest = np.zeros(len(problem.plus))
    for one in path.solutions:
        largest[one.chosen] = np.maximum(
            largest[one.chosen], np.abs(one.coef) / problem.features.scale[one.chosen]
        )
    drawn = (-largest).argsort(kind="stable")[: min(np.count_nonzero(largest), MAX_LINES)]
    lines = np.array([fit.coefficients(one)[drawn] for one in path.solutions])[shown]
    named = len(style.PALETTE) - (len(drawn) > len(style.PALETTE))
    ax.axhline(0, color=style.REFERENCE_COLOUR, linewidth=0.8)
    ax.plot(x, lines[:, named:], color=_CENSORED, linewidth=0.6, alpha=0.6)
    for j, name in enumerate(fit.model.names_of(drawn[:named])):
        ax.plot(x, lines[:, j], color=style.colour(j), marker="o" * (len(x) == 1), label=style.plain(name))
    if len(drawn):
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    ax.set_ylabel("Coefficient")
    return ax


def plot_validation(fit: NetFit, validation: CrossValidation, ax: "Axes | None") -> "Axes":
    problem = fit.model.problem
    counted = "log-ratios" if (problem.minus < len(problem.base) - 1).all() else "coefficients"
    ax, x, shown = _lambda_axes(ax, validation.lambdas, fit.path.df, counted)
    mean, se = (
        np.where(np.isfinite(values), values, np.nan)[shown] for values in (validation.mean, validation.se)
    )
    ax.errorbar(x, mean, se, fmt="o", markersize=3, color=_HARMFUL, ecolor=_CENSORED, elinewidth=0.8)
    marks = ("lambda_min", validation.best, "--"), ("lambda_1se", validation.within_one_se, "-.")
    for label, step, dashes in marks:
        if shown[step]:
            ax.axvline(x[step], color="black", linestyle=dashes, linewidth=0.8, label=label)
    if shown[validation.within_one_se]:
        ax.legend(frameon=False)
    ax.set_ylabel(MEASURE_NAMES[validation.measure])
    return ax


def plot_signature(signature: Signature, ax: "Axes | None") -> "Axes":
    balance = signature.balance
    largest = set(sorted(balance, key=lambda taxon: -abs(balance[taxon]))[:MAX_BARS])
    taxa = [taxon for taxon in reversed(balance) if taxon in largest]
    ax, values = style.axes(ax, (6.4, max(2.5, 1 + 0.2 * len(taxa)))), [balance[taxon] for taxon in taxa]
    ax.barh(range(len(taxa)), values, color=[_HARMFUL if value > 0 else _PROTECTIVE for value in values])
    ax.set_yticks(range(len(taxa)), [style.plain(taxon) for taxon in taxa], size="small")
    left_out = f" (largest {len(taxa)} of {len(balance)})" if len(taxa) < len(balance) else ""
    ax.set_xlabel(f"Coefficient in the signature{left_out}")
    if taxa:
        ax.axvline(0, color=style.REFERENCE_COLOUR, linewidth=0.8)
        ax.set_ylim(-0.8, len(taxa) - 0.2)
    else:
        text = empty_reason(signature).replace(": ", ":\n")
        ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes)
    return ax


def plot_scores(signature: Signature, threshold: float, ax: "Axes | None") -> "Axes":
    """A row a sample, highest score on top: a strip of the score, its time, and a strip of the events."""
    from matplotlib.colors import CenteredNorm, ListedColormap

    score = signature.microbial_scores()[0]
    order = score.argsort(kind="stable")
    score, rows, height = score[order], signature.follow_up.take(order), np.arange(len(order)) + 0.5
    ax = style.axes(ax, (6.4, 5.2))
    for chosen, colour, label in ((~rows.event, _CENSORED, "Censored"), (rows.event, _EVENT, "Event")):
        ax.scatter(rows.stop[chosen], height[chosen], 12, colour, linewidths=0, label=label)
    ax.axhline(float((score <= threshold).sum()), color=style.REFERENCE_COLOUR, linestyle="--", linewidth=0.8)
    ax.set(xlabel="Time", yticks=[], ylim=(0, rows.n))
    ax.spines["left"].set_visible(False)
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    left, right = (ax.inset_axes((x, 0, 0.04, 1)) for x in (-0.05, 1.01))
    left.pcolormesh(score[:, None], cmap="RdBu_r", norm=CenteredNorm(threshold))
    right.pcolormesh(rows.event[:, None] * 1, cmap=ListedColormap([_CENSORED, _EVENT]), vmin=0, vmax=1)
    ticks = np.linspace(0, rows.n - 1, 5).astype(int)
    left.set_yticks(height[ticks], [f"{value:.2f}" for value in score[ticks]])
    left.set(xticks=[], ylabel="Microbial score, by rank")
    right.set(xticks=[], yticks=[])
    right.set_title("Event", size="medium")
    return ax
