"""A fit's composition as a log-contrast.

However a formula writes it (in any basis, with ``keep=``, times a factor, inside ``tv()`` or ``vc()``),
at given values of the other variables and of time the linear predictor is c . log(parts) plus
something free of the parts. So c is a linear map of the coefficients. To find that map, each term's
columns are built on D rows, where row j has log part j equal to 1 and the others equal to 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.effects import Effect, find_term
from survformula.arrays import Floats
from survformula.design.model_terms import ModelTerm, parts_of
from survformula.errors import ArgumentError, suggestion
from survformula.formula.labels import listing
from survformula.formula.table import Table
from survformula.models.fitted import Fitted
from survformula.terms.axes import axis_values
from survformula.terms.base import Columns, Rows, Term
from survformula.terms.composition import Composition


@dataclass(frozen=True, eq=False)
class LogContrast:
    """`coef` multiplies the log of each part, and sums to 0.

    Attributes
    ----------
    term
        The first ``ilr()`` or ``alr()`` of these parts, which gives their order and replaces their zeros.
    positions
        The model's terms that hold the composition.
    gradient
        The derivatives of `coef` by all the model's coefficients.
    """

    fitted: Fitted
    term: Composition
    positions: list[int]
    gradient: Floats

    @property
    def parts(self) -> tuple[str, ...]:
        return self.term.parts

    @cached_property
    def logs(self) -> Floats:
        """The logs of the parts on the rows fitted."""
        design = self.fitted.design
        return self.term.log_parts(Rows(design.data, design.sample.rows))

    @cached_property
    def centre(self) -> Floats:
        means = self.logs.mean(axis=0)
        amounts = np.exp(means - means.max())
        return amounts / amounts.sum()

    def along(self, differences: Floats, level: float = 0.95) -> pd.DataFrame:
        """The change in the linear predictor for each row of changes in the log parts."""
        used = self.gradient.any(axis=0)
        coef, covariance = self.fitted.as_reported()
        effect = Effect({}, differences @ self.gradient[:, used], coef[used], covariance[np.ix_(used, used)])
        return effect.frame(level)


def _composition_in(part: Term | None) -> Composition | None:
    while part is not None and not isinstance(part, Composition):
        part = part.inner
    return part


def _compositions(terms: Sequence[ModelTerm]) -> list[Composition]:
    """One term for each set of parts."""
    found: dict[frozenset[str], Composition] = {}
    for part in parts_of(list(terms)):
        if (one := _composition_in(part)) is not None:
            found.setdefault(frozenset(one.parts), one)
    return list(found.values())


def _choose(fitted: Fitted, name: str | None) -> Composition:
    """The composition that a part, a term's label or a term's variable picks out."""
    found = _compositions(fitted.design.terms)
    if not found:
        raise ArgumentError("The fit has no ilr() or alr() term. Add one, as in ilr(a, b, c).")
    if name is not None:
        named = [one for one in found if name in (*one.parts, one.label)]
        found = named or _compositions([fitted.design.terms[find_term(fitted, name)]])
    if len(found) == 1:
        return found[0]
    if not found:
        raise ArgumentError(f"{name} is not a composition. Give term= an ilr() or alr() term, or a part.")
    raise ArgumentError(
        f"There are several compositions: {listing([one.label for one in found])}. "
        "Give term= the label of one, or a part that only it has."
    )


def _holds(part: Term, parts: Sequence[str]) -> bool:
    return (found := _composition_in(part)) is not None and set(found.parts) == set(parts)


class _Probe(Term):
    """Stands in for a composition, with given log parts."""

    def __init__(self, term: Composition, logs: pd.DataFrame) -> None:
        self.node, self.label = term.node, term.label
        self._values = logs[list(term.parts)].to_numpy() @ term.contrasts.T

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        return Columns.fixed(self._values, [""] * self._values.shape[1])


def _probing(term: ModelTerm, logs: pd.DataFrame) -> ModelTerm:
    def swapped(part: Term) -> Term:
        if isinstance(part, Composition):
            return _Probe(part, logs)
        assert part.inner is not None
        return part.changed(inner=swapped(part.inner))

    names = list(logs.columns)
    return replace(term, parts=tuple(swapped(one) if _holds(one, names) else one for one in term.parts))


def _modifiers(fitted: Fitted, terms: list[ModelTerm], at: Any) -> dict[str, Any]:
    """One value for each variable that the composition's effect depends on."""
    table = fitted.design.data.evaluator.table
    used = dict.fromkeys(name for part in parts_of(terms) for name in part.all_variables)
    needed = [name for name in used if name in table or name in _names_in(at)]
    if at is not None and not needed:
        raise ArgumentError("The composition's effect depends on no other variable. Drop at=.")
    if at is None or isinstance(at, Mapping | pd.Series):
        given = {} if at is None else dict(at)
    elif len(needed) == 1:
        given = {needed[0]: at}
    else:
        raise ArgumentError(f"Give at= as a dict, with one value for each of {listing(needed)}.")
    for name, value in given.items():
        if name not in needed:
            advice = suggestion(str(name), needed) or f"It depends on {listing(needed)}."
            raise ArgumentError(f"at= names {name}, which does not change the composition's effect. {advice}")
        if np.ndim(value) and not (name in table and name in table.list_columns()):
            raise ArgumentError(f"at= must hold one value of {name}. Call composition() once for each.")
    if absent := [name for name in needed if name not in given]:
        example = ", ".join(f'"{name}": ...' for name in needed)
        raise ArgumentError(f"The composition's effect depends on {listing(absent)}. Give at={{{example}}}.")
    return given


def _names_in(at: Any) -> list[str]:
    return list(dict(at)) if isinstance(at, Mapping | pd.Series) else []


def _time(fitted: Fitted, terms: list[ModelTerm], time: Any) -> float:
    varying = [term.label for term in terms if term.varies_in_time]
    if time is None and varying:
        raise ArgumentError(f"The effect of {varying[0]} changes over follow-up. Give time=.")
    if time is not None and not varying:
        raise ArgumentError("The composition's effect does not change over follow-up. Drop time=.")
    return 0.0 if time is None else float(fitted.model.read_at(axis_values(time, "time", size=1))[0])


def log_contrast(fitted: Fitted, name: str | None = None, at: Any = None, time: Any = None) -> LogContrast:
    term = _choose(fitted, name)
    design, D = fitted.design, len(term.parts)
    positions = [j for j, one in enumerate(design.terms) if any(_holds(p, term.parts) for p in one.parts)]
    # The second D rows show whether the columns are linear in the log parts.
    logs = pd.DataFrame(np.vstack([np.eye(D), -2 * np.eye(D)]), columns=list(term.parts))
    probes = [_probing(design.terms[j], logs) for j in positions]
    values = {name: [value] * 2 * D for name, value in _modifiers(fitted, probes, at).items()}
    data = design.data.replaced([Table(pd.DataFrame(values, index=logs.index))])
    if any(mask is not None and mask.any() for part in parts_of(probes) for mask in part.missing(data)):
        raise ArgumentError("The composition's effect is not defined at the values of at=. Change them.")
    times = np.full(2 * D, _time(fitted, probes, time))
    gradient = np.zeros((D, len(fitted.estimate.coef)))
    for position, probe in zip(positions, probes, strict=True):
        columns = probe.columns(Rows(data)).block.pairs(np.arange(2 * D), times)
        if not np.allclose(columns[D:], -2 * columns[:D]):
            raise ArgumentError(
                f"{probe.label} is not linear in the log-ratios, so the fit has no log-contrast. "
                "Compare compositions with fit.predict()."
            )
        gradient[:, fitted.run_of(position)] = columns[:D]
    return LogContrast(fitted, term, positions, gradient)
