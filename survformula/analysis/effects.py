"""A term's share of the log-hazard, along its own axis and along time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.inference import band_multiplier, normal_multiplier
from survformula.arrays import Floats
from survformula.engine.linalg import quadratic_forms
from survformula.errors import ArgumentError, FormulaError, suggestion
from survformula.formula.labels import listing
from survformula.formula.parser import parse_expression
from survformula.models.fitted import Fitted
from survformula.terms.axes import axis_values, crossing
from survformula.terms.profiles import profile_of


def _squeezed(label: str) -> str:
    return "".join(label.split())


def find_term(fitted: Fitted, name: str) -> int:
    """The position of the term with this label, or of the only one that this variable picks out."""
    if not isinstance(name, str):
        raise ArgumentError(f"Name the term by its label or a variable, as text, not {type(name).__name__}.")
    terms = fitted.design.terms
    try:
        wanted = {_squeezed(name), _squeezed(parse_expression(name).label)}
    except FormulaError:
        wanted = {_squeezed(name)}

    def names_of(term: Any, rung: int) -> list[str]:
        if rung == 0:
            return [term.label, *([":".join(part.label for part in term.parts[::-1])])]
        parts = term.parts if rung == 4 or len(term.parts) == 1 else []
        if rung == 1:
            return [part.absorbs or "" for part in parts]
        if rung == 2:  # as mgcv and survival abbreviate: s(age) for s(age, k = 5)
            return [f"{part.label.partition(',')[0]})" for part in parts]
        return [name for part in parts for name in part.variables]

    for rung in range(5):
        found = [j for j, term in enumerate(terms) if wanted & set(map(_squeezed, names_of(term, rung)))]
        if len(found) == 1:
            return found[0]
        if found:
            raise ArgumentError(
                f"{name} is in several terms: {listing([terms[j].label for j in found])}. Name one."
            )
    labels = [term.label for term in terms]
    known = labels + [name for term in terms for name in names_of(term, 4)]
    raise ArgumentError(
        f"The fit has no term {name}. {suggestion(name, known) or f'Its terms are {listing(labels, 20)}.'}"
    )


@dataclass(frozen=True, eq=False)
class Effect:
    """`contrast` times the term's coefficients, whose `covariance` is given, at each point of the `axes`."""

    axes: dict[str, Any]
    contrast: Floats
    coef: Floats
    covariance: Floats

    def frame(self, level: float = 0.95, simultaneous: bool = False) -> pd.DataFrame:
        multiplier = normal_multiplier(level)
        # An aliased coefficient is unknown, and so is whatever uses it.
        unknown = (self.contrast[:, np.isnan(self.coef)] != 0).any(axis=1)
        covariance = np.nan_to_num(self.covariance)
        estimate = np.where(unknown, np.nan, self.contrast @ np.nan_to_num(self.coef))
        se = np.where(unknown, np.nan, np.sqrt(quadratic_forms(self.contrast, covariance)))
        if simultaneous:
            multiplier = band_multiplier(self.contrast[~unknown], covariance, level)
        values = {"estimate": estimate, "se": se, "lower": estimate - multiplier * se}
        axes = {name + "_" * (name in (*values, "upper")): axis for name, axis in self.axes.items()}
        return pd.DataFrame({**axes, **values, "upper": estimate + multiplier * se})


def event_time_grid(fitted: Fitted, points: int = 100) -> Floats:
    """Even steps from the first event to the last."""
    episodes = fitted.design.episodes
    rows = episodes.follow_up
    times = rows.stop[rows.event if episodes.brackets is None else rows.event | episodes.brackets]
    return np.linspace(times.min(), times.max(), points)


def term_effect(fitted: Fitted, position: int, at: Any = None, time: Any = None, ref: Any = None) -> Effect:
    design = fitted.design
    term, run = design.terms[position], design.slices[position]
    if position == design.grouped_term:
        raise ArgumentError(
            f"{term.label} has an effect for each group, not a curve. They are in fit.frailties."
        )
    profile = profile_of(
        term.parts, design.fitting.rows, at, ref, None if len(term.parts) == 1 else term.columns
    )
    axes = {name: np.asarray(values) for name, values in profile.axes.items()}
    count = len(next(iter(axes.values()))) if axes else 1
    times = np.zeros(1)
    if time is not None or profile.block.varies:
        times = axis_values(time, "time", event_time_grid(fitted, 100 if count <= 20 else 30))
        outer, inner = crossing(count, len(times))
        axes = {name: values[outer] for name, values in axes.items()} | {
            "time" + "_" * ("time" in axes): times[inner]
        }
    contrast = profile.block.grid(np.arange(count), times).reshape(count * len(times), -1)
    coef, covariance = fitted.as_reported()
    own = fitted.model.columns
    if design.columns[position].block.varies or (len(term.parts) == 1 and not term.parts[0].levels):
        # The other columns of a basis make up for an aliased one.
        coef = fitted.estimate.coef if not np.isnan(coef[own][run]).all() else coef
    return Effect(axes, contrast, coef[own][run], covariance[own, own][run, run])
