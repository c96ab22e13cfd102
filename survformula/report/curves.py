"""The printouts of curves and of the log-rank test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from survformula.analysis.curves import Confidence, Places, Steps
from survformula.analysis.logrank import LogRank
from survformula.analysis.state_curves import StateEstimate
from survformula.analysis.survival_curves import SurvivalEstimate
from survformula.arrays import Floats
from survformula.engine.product_limit import inverse
from survformula.report.document import Document, call_lines, missing_text
from survformula.report.numbers import format_number, format_p
from survformula.report.tables import TextTable, number_table

DIGITS = 3


@dataclass(frozen=True)
class Heading:
    """The arguments of the call as text, and the number of rows dropped for missing values."""

    arguments: Mapping[str, str]
    dropped: int = 0

    def document(self, indent: str) -> Document:
        """The opening lines of a curve's printouts."""
        document = Document(*call_lines("survfit", self.arguments, inline=True), "")
        return document.add(f"{indent}{missing_text(self.dropped)} ") if self.dropped else document


def survival_document(estimate: SurvivalEstimate, heading: Heading) -> Document:
    """Counts and the median of each curve."""
    steps, confidence = estimate.steps, estimate.confidence
    size, at_start = steps.size, steps.n_risk[steps.runs.starts]
    if steps.subjects is None and (size != at_start).any():
        columns = {"records": steps.records, "n.max": size, "n.start": at_start}
    elif steps.subjects is None and (size == steps.records).all():
        columns = {"n": size}
    else:
        columns = {"records": steps.records, "n": size}
    median, lower, upper = estimate.quantiles(0.5).T
    columns |= {"events": steps.total(steps.n_event), "median": median}
    if confidence.type != "none":
        columns |= {f"{confidence.level:g}LCL": lower, f"{confidence.level:g}UCL": upper}
    return heading.document("   ").add(_table(steps.labels or ["[1,]"], columns, DIGITS))


def state_document(estimate: StateEstimate, heading: Heading) -> Document:
    """Counts and the mean time in each state."""
    steps, limit = estimate.steps, estimate.steps.limit(None)
    mean, error = estimate.restricted_mean(limit)
    columns = {"n": np.tile(steps.records, len(estimate.states)), "nevent": estimate.arrivals.T.ravel()}
    if estimate.jackknife is None:
        columns["rmean*"] = mean.T.ravel()
    else:
        columns |= {"rmean": mean.T.ravel(), "se(rmean)*": error.T.ravel()}
    return heading.document("   ").add(
        _table(state_labels(estimate), columns, 7),
        f"   *restricted mean time in state (max time = {format_number(limit)} )",
    )


def state_labels(estimate: StateEstimate) -> list[str]:
    """R's names for the curves of every state, state after state."""
    labels = estimate.steps.labels
    return (
        [f"{label}, {state}" for state in estimate.states for label in labels]
        if labels
        else [*estimate.states]
    )


def survival_columns(values: Mapping[str, Floats], confidence: Confidence) -> dict[str, Floats]:
    """A summary's estimates under R's headings."""
    columns = {"survival": values["surv"]}
    if not np.isnan(values["std_err"]).all() or confidence.type != "none":
        columns["std.err"] = values["std_err"]
    if confidence.type != "none":
        columns |= {f"{side} {100 * confidence.level:g}% CI": values[side] for side in ("lower", "upper")}
    return columns


def summary_document(
    steps: Steps, places: Places, estimates: Mapping[str, Floats], heading: Heading
) -> Document:
    """A table for each curve, with a row for each time."""
    names = ["time", "n.risk", "n.event", *estimates]
    values = np.column_stack([places.time, places.n_risk, places.n_event, *estimates.values()])
    document = heading.document("")
    bounds = places.curve.searchsorted(np.arange(1, len(steps.runs)))
    for label, block in zip(steps.names, np.split(values, bounds), strict=True):
        table = number_table(None, names, block, DIGITS)
        # The error of a curve that has reached zero is 0/0, which R writes NaN.
        if "std.err" in estimates and np.isnan(block[:, 4]).any():
            cells = [[*row[:4], row[4].replace("NA", "NaN").strip(), *row[5:]] for row in table.cells]
            table = replace(table, cells=cells)
        document.add(*([table] if steps.labels is None else [f"{' ' * 16}{label} ", table, ""]))
    return document


def log_rank_document(test: LogRank, labels: Sequence[str], heading: Heading) -> Document:
    """Observed and expected events by group, and the test."""
    document = Document(*call_lines("survdiff", heading.arguments), "")
    if heading.dropped:
        document.add(f"n={test.n.sum()}, {missing_text(heading.dropped)}.", "")
    squares = (test.observed - test.expected) ** 2
    columns = {"N": test.n, "Observed": test.observed, "Expected": test.expected}
    for name, divisor in (("E", test.expected), ("V", test.variance.diagonal())):
        columns[f"(O-E)^2/{name}"] = np.where(divisor > 0, squares * inverse(divisor), np.nan)
    statistic, p = format_number(round(test.statistic, 1)), format_p([test.p], 1)[0]
    return document.add(
        _table(labels, columns, DIGITS, "NaN"),
        "",
        f" Chisq= {statistic}  on {test.df} degrees of freedom, p= {p} ",
    )


def _table(
    labels: Sequence[str], columns: Mapping[str, Floats], digits: int, missing: str = "NA"
) -> TextTable:
    return number_table(labels, list(columns), np.array(list(columns.values())).T, digits, missing)
