"""A term's share of the log-hazard, along its own axis and along time."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.inference import band_multiplier, normal_multiplier
from survformula.arrays import Bools, Floats
from survformula.design.model_terms import ModelTerm
from survformula.engine.linalg import independent_columns, invert_free, quadratic_forms
from survformula.errors import ArgumentError, FormulaError, suggestion
from survformula.formula.columns import from_polars, is_polars
from survformula.formula.labels import listing
from survformula.formula.nodes import Call, Node
from survformula.formula.parser import parse_expression
from survformula.models.fitted import Fitted, estimate
from survformula.terms.axes import axis_values, crossing
from survformula.terms.base import Profile, Rows
from survformula.terms.interactions import interaction_profile
from survformula.terms.profiles import layers, point_count, profile_of


def _squeezed(label: str) -> str:
    return "".join(label.split())


def _abbreviations(node: Node) -> list[str]:
    """A call without settings, as mgcv writes te(a, b) for te(a, b, k = 4), or with one argument."""
    if not isinstance(node, Call):
        return []
    unnamed = [value.label for name, value in node.args if name is None]
    return [f"{node.function}({','.join(kept)})" for kept in (unnamed, unnamed[:1])]


def _spellings(term: ModelTerm) -> list[list[str]]:
    """The names that may stand for a term, from the surest to the loosest."""
    alone = term.parts if len(term.parts) == 1 else ()
    return [
        [term.label, ":".join(part.label for part in reversed(term.parts))],
        [layer.label for part in alone for layer in layers(part)[1:]],
        [short for part in alone for short in _abbreviations(part.node)],
        [name for part in alone for name in part.variables],
        [name for part in term.parts for name in part.variables],
    ]


def find_term(fitted: Fitted, name: str) -> int:
    """The position of the term with this label, or of the only one that this variable picks out."""
    if not isinstance(name, str):
        raise ArgumentError(f"Name the term by its label or a variable, as text, not {type(name).__name__}.")
    wanted, labels = {_squeezed(name)}, [term.label for term in fitted.design.terms]
    with suppress(FormulaError):
        wanted.add(_squeezed(parse_expression(name).label))
    spellings = [_spellings(term) for term in fitted.design.terms]
    for by_term in zip(*spellings, strict=True):
        found = [j for j, names in enumerate(by_term) if not wanted.isdisjoint(map(_squeezed, names))]
        if len(found) == 1:
            return found[0]
        if found:
            raise ArgumentError(
                f"{name} is in several terms: {listing([labels[j] for j in found])}. Name one."
            )
    advice = suggestion(name, labels + [variable for names in spellings for variable in names[-1]])
    raise ArgumentError(f"The fit has no term {name}. {advice or f'Its terms are {listing(labels, 20)}.'}")


@dataclass(frozen=True, eq=False)
class Effect:
    """At each point of the `axes`, `contrast` times coefficients whose `covariance` is given.

    Attributes
    ----------
    offset, variance
        What each point adds to that: a value (NaN if the point is unknown), and an independent error.
    time
        The name of the axis that runs along follow-up, if one does.
    """

    axes: dict[str, Any]
    contrast: Floats
    coef: Floats
    covariance: Floats
    offset: Floats | float = 0.0
    variance: Floats | float = 0.0
    time: str | None = None

    @cached_property
    def estimate(self) -> Floats:
        """NaN wherever a coefficient that is NaN counts."""
        unknown = (self.contrast[:, np.isnan(self.coef)] != 0).any(axis=1)
        return np.where(unknown, np.nan, self.contrast @ np.nan_to_num(self.coef) + self.offset)

    @cached_property
    def se(self) -> Floats:
        variance = quadratic_forms(self.contrast, np.nan_to_num(self.covariance)) + self.variance
        return np.where(np.isnan(self.estimate), np.nan, np.sqrt(variance))

    def limits(self, level: float = 0.95, simultaneous: bool = False) -> tuple[Floats, Floats]:
        """Of each point, or of a band that holds all the points with probability `level`."""
        if not isinstance(simultaneous, bool | np.bool_):
            raise ArgumentError(f"simultaneous={simultaneous!r} is not known. Use True or False.")
        multiplier, known = normal_multiplier(level), self.se > 0
        if simultaneous and np.any(self.variance):
            # Sidak's bound holds under any correlation, and is exact under none.
            multiplier = normal_multiplier(level ** (1 / max(known.sum(), 1)))
        elif simultaneous:
            multiplier = band_multiplier(self.contrast[known], np.nan_to_num(self.covariance), level)
        return self.estimate - multiplier * self.se, self.estimate + multiplier * self.se

    def frame(self, level: float = 0.95, simultaneous: bool = False) -> pd.DataFrame:
        lower, upper = self.limits(level, simultaneous)
        values = {"estimate": self.estimate, "se": self.se, "lower": lower, "upper": upper}
        axes = {name + "_" * (name in values): axis for name, axis in self.axes.items()}
        return pd.DataFrame({**axes, **values})


def event_times(fitted: Fitted) -> Floats:
    """With ties repeated; for an interval-censored event, the end of its interval."""
    episodes = fitted.design.episodes
    rows = episodes.follow_up
    return rows.stop[rows.event if episodes.brackets is None else rows.event | episodes.brackets]


def event_time_grid(fitted: Fitted, points: int = 100) -> Floats:
    """Even steps from the first event to the last."""
    times = event_times(fitted)
    return np.linspace(times.min(), times.max(), points)


def _group_effects(fitted: Fitted, position: int) -> Effect:
    effects, groups = fitted.estimate.groups, fitted.design.groups
    assert effects is not None and groups is not None
    axes = {":".join(fitted.design.terms[position].parts[0].variables): np.array(groups.levels)}
    return Effect(
        axes, np.empty((groups.count, 0)), np.empty(0), np.empty((0, 0)), effects.effects, effects.variances
    )


def _unknown(fitted: Fitted, run: slice, contrast: Floats) -> Bools:
    """The points that aliased coefficients leave without an estimate.

    What a basis shares with an earlier term goes to that term, and the rest stands. Unknown are the
    points that have only aliased columns, and those that the term's own columns cannot tell.
    """
    aliased = fitted.estimate.aliased[run]
    if not aliased.any():
        return np.zeros(len(contrast), dtype=bool)
    derivatives = fitted.evaluation.derivatives
    information = derivatives.information[run, run]
    free = independent_columns(information, derivatives.magnitude[run]) | ~aliased
    # Each column is a change in the term's coefficients that leaves the likelihood as it is.
    idle = (np.eye(len(free)) - invert_free(information, free) @ information)[:, ~free]
    moved = np.abs(contrast @ idle) > 1e-6 * np.abs(contrast).max(axis=0) @ np.abs(idle)
    return moved.any(axis=1) | (contrast[:, aliased].any(axis=1) & ~contrast[:, ~aliased].any(axis=1))


def _profile(term: ModelTerm, rows: Rows, at: Any, ref: Any) -> Profile:
    at, ref = (from_polars(given) if is_polars(given) else given for given in (at, ref))
    if len(term.parts) == 1:
        return profile_of(term.parts, rows, at, ref)
    return interaction_profile(term.parts, term.contrasts, term.columns, rows, at, ref)


def term_effect(fitted: Fitted, position: int, at: Any = None, time: Any = None, ref: Any = None) -> Effect:
    """One term at the points `at`, less its value at `ref`, and at each `time`."""
    design = fitted.design
    term = design.terms[position]
    if position == design.grouped_term:
        if not (at is None and time is None and ref is None):
            raise ArgumentError(f"{term.label} has one effect for each group. Drop at=, time= and ref=.")
        return _group_effects(fitted, position)
    profile, run = _profile(term, design.fitting.rows, at, ref), fitted.run_of(position)
    if profile.block.size != run.stop - run.start:
        raise ArgumentError(
            f"{term.label} has no effect of its own to show. Add its main effects, or use coef."
        )
    axes, count = {name: np.asarray(axis) for name, axis in profile.axes.items()}, point_count(profile)
    times, time_axis = np.zeros(1), None
    if time is not None or profile.block.varies:
        times = axis_values(time, "time", event_time_grid(fitted, 100 if count <= 20 else 30))
        outer, inner = crossing(count, len(times))
        time_axis = "time" + "_" * ("time" in axes)
        axes = {name: axis[outer] for name, axis in axes.items()} | {time_axis: times[inner]}
    contrast = profile.block.grid(np.arange(count), times).reshape(count * len(times), -1)
    offset = np.where(_unknown(fitted, run, contrast), np.nan, 0)
    coef, covariance = fitted.estimate.coef[run], fitted.covariance[run, run]
    return Effect(axes, contrast, coef, covariance, offset, time=time_axis)


def held_constant(fitted: Fitted, position: int) -> Fitted | None:
    """The fit in which this term's coefficients do not change over time, if it has such a form."""
    design = fitted.design
    term = design.terms[position]
    parts = tuple(part.inner or part if part.varies_in_time else part for part in term.parts)
    if not term.varies_in_time or any(part.varies_in_time for part in parts):
        return None
    terms, columns = list(design.terms), list(design.columns)
    terms[position] = replace(term, parts=parts)
    columns[position] = terms[position].columns(design.fitting.rows)
    return estimate(fitted.model.with_design(replace(design, terms=terms, columns=columns)), fitted.recipe)
