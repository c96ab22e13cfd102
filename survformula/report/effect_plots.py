"""Plots of a fit's terms and of its baseline, a panel for each."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from survformula.analysis import baseline_effect
from survformula.analysis.effects import Effect, event_times, find_term, held_constant, term_effect
from survformula.arrays import Floats
from survformula.errors import ArgumentError, suggestion
from survformula.models.fitted import Fitted
from survformula.report.effect_panels import Drawing, continuous_axes
from survformula.report.panel_grid import one_or_all, panel_axes
from survformula.report.panels import Curve, Curves, Panel
from survformula.terms.axes import axis_values
from survformula.terms.profiles import HasComponents, layers, row_values

_TIME_QUANTILES = (0.1, 0.5, 0.9)
_POINT_OPTIONS = ("at", "time", "ref")
_OPTIONS = (*_POINT_OPTIONS, "level", "simultaneous", "components")


def plot_effects(fitted: Fitted, terms: str | Sequence[str] | None, ax: Any = None, **options: Any) -> Any:
    """Draw the named terms, or all of them, and return the axes: one, or an array of several."""
    for name in options.keys() - _OPTIONS:
        advice = suggestion(name, _OPTIONS) or f"Its options are {', '.join(_OPTIONS)}."
        raise ArgumentError(f"plot() has no option {name}=. {advice}")
    positions = _positions(fitted, terms)
    points = {name: value for name in _POINT_OPTIONS if (value := options.pop(name, None)) is not None}
    if len(positions) > 1 and points.keys() - {"time"}:
        raise ArgumentError("at= and ref= belong to one term. Name it, as in fit.plot('age', at=...).")
    if options.pop("components", False):
        return _draw(_component_panels(fitted, positions, [*points, *options]), ax)
    panels: list[Panel] = []
    for position in positions:
        if position is None:
            panels.append(_baseline_panel(fitted, points, options))
        else:
            timeless = len(positions) > 1 and not fitted.design.terms[position].varies_in_time
            panels += _term_panels(fitted, position, {} if timeless else points, options)
    return _draw(panels, ax)


def _positions(fitted: Fitted, terms: str | Sequence[str] | None) -> list[int | None]:
    """The terms' positions, with None for the baseline."""
    if terms is None:
        return list(range(len(fitted.design.terms))) or [None]
    names = [terms] if isinstance(terms, str) or not isinstance(terms, Iterable) else list(terms)
    if not names:
        raise ArgumentError("terms= is empty. Name a term, or leave it out to draw them all.")
    labels = [term.label for term in fitted.design.terms]
    return [None if name == "baseline" and name not in labels else find_term(fitted, name) for name in names]


def _scale(fitted: Fitted, position: int, effect: Effect, at: Any) -> str:
    """An effect that does not run along one of its numeric variables is for one unit of it."""
    cores = [layers(part)[-1] for part in fitted.design.terms[position].parts]
    per_unit = not isinstance(at, pd.DataFrame) and any(
        core.held() or not (core.levels or effect.axes.keys() & core.variables) for core in cores
    )
    return f"Log {fitted.model.ratio_of} ratio" + " per unit" * per_unit


def _observed(fitted: Fitted, effect: Effect, name: str) -> Floats | None:
    if name == effect.time:
        return event_times(fitted)
    values = row_values(fitted.design.fitting.rows, name)
    return values if isinstance(values, np.ndarray) else None


def _several_times(fitted: Fitted) -> Floats:
    """Early, middling and late event times, rounded to about a hundredth of their range."""
    times = event_times(fitted)
    digits = 1 - int(np.floor(np.log10(np.ptp(times) or 1)))
    rounded = np.quantile(times, _TIME_QUANTILES).round(digits)
    return np.unique(rounded.clip(times.min(), times.max()))


def _term_panels(fitted: Fitted, position: int, points: dict[str, Any], band: dict[str, Any]) -> list[Panel]:
    effect, constant = term_effect(fitted, position, **points), None
    along = continuous_axes(effect)
    if effect.time is not None and "time" not in points and along != [effect.time]:
        effect = term_effect(fitted, position, **points, time=_several_times(fitted))
    elif along == [effect.time] and (simpler := held_constant(fitted, position)) is not None:
        times = points.get("time", np.unique(effect.axes[along[0]]))
        constant = term_effect(simpler, position, **points | {"time": times}).estimate
    return Drawing(
        fitted.design.terms[position].label,
        _scale(fitted, position, effect, points.get("at")),
        effect,
        np.array([effect.estimate, *effect.limits(**band)]),
        partial(_observed, fitted, effect),
        constant,
    ).panels()


def _component_panels(fitted: Fitted, positions: list[int | None], others: list[str]) -> list[Panel]:
    if others:
        raise ArgumentError(f"Components are drawn whole and without limits. Drop {others[0]}=.")
    terms = [fitted.design.terms[position] for position in positions if position is not None]
    found = {
        layer.label: layer.components()
        for term in terms
        for part in term.parts
        for layer in layers(part)
        if isinstance(layer, HasComponents)
    }
    if not found:
        raise ArgumentError("components=True needs a term with principal components. Name an fpc() term.")
    return [
        Curves(label, [Curve(name, grid, y[None]) for name, y in curves.items()], "grid", "Component")
        for label, (grid, curves) in found.items()
    ]


def _baseline_curve(effect: Effect, label: str, band: dict[str, Any], origin: float | None = None) -> Curve:
    """From a log scale. With an `origin`, the first value holds from there."""
    with np.errstate(over="ignore"):
        times, values = effect.axes["time"], np.exp([effect.estimate, *effect.limits(**band)])
    values = np.where(np.isnan(values), 0, np.where(np.isinf(values), np.nan, values))
    if origin is None:
        return Curve(label, times, values)
    return Curve(label, np.append(origin, times), np.hstack([values[:, :1], values]))


def _baseline_panel(fitted: Fitted, points: dict[str, Any], band: dict[str, Any]) -> Curves:
    """The hazard where the model describes it, else the cumulative hazard; a curve a stratum."""
    model, strata = fitted.model, fitted.design.sample.strata
    if model.ratio_of != "hazard":
        raise ArgumentError(
            f"{model.name}() gives {model.ratio_of} ratios, and has no baseline hazard. Name a term."
        )
    for name in points.keys() - ({"time"} if model.has_full_likelihood else set()):
        raise ArgumentError(f"The baseline of {model.name}() has no use for {name}=. Drop it.")
    rows, stepped, curves = model.rows_over_time(), np.isfinite(model.last_time) and not points, []
    for stratum in np.unique(rows.strata).tolist():
        if model.has_full_likelihood:
            times = axis_values(points.get("time"), "time", baseline_effect.hazard_times(fitted, stratum))
            effect = baseline_effect.typical_log_hazard(fitted, rows, stratum, np.unique(times))
        else:
            effect = baseline_effect.typical_log_cumulative_hazard(fitted, rows, stratum)
        label = "" if strata is None else strata.levels[stratum]
        curves.append(
            _baseline_curve(effect, label, band, baseline_effect.origin(fitted) if stepped else None)
        )
    step: Literal["pre", "post"] | None = "pre" if stepped else None if model.has_full_likelihood else "post"
    scale = "Hazard" if model.has_full_likelihood else "Cumulative hazard"
    return Curves(
        "Baseline: a typical row", curves, "time", scale, "", event_times(fitted), step, from_zero=True
    )


def _draw(panels: list[Panel], ax: Any) -> Any:
    axes = panel_axes(len(panels), ax)
    for panel, one in zip(panels, axes, strict=True):
        panel.draw(one)
    return one_or_all(axes)
