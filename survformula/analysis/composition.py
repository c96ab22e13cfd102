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
from survformula.errors import ArgumentError, DataError, suggestion
from survformula.formula.labels import listing
from survformula.formula.nodes import Node
from survformula.formula.options import as_floats
from survformula.formula.table import Table
from survformula.formula.values import Coded
from survformula.models.fitted import Fitted
from survformula.models.pamm import Pamm
from survformula.models.survreg import SurvregModel
from survformula.terms.axes import axis_values
from survformula.terms.base import Columns, Data, Rows, Term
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
    given
        The values of the other variables, and the time, at which it holds.
    """

    fitted: Fitted
    term: Composition
    positions: list[int]
    gradient: Floats
    given: list[tuple[str, Any]]

    @property
    def parts(self) -> tuple[str, ...]:
        return self.term.parts

    @cached_property
    def logs(self) -> Floats:
        """The logs of the parts on the rows fitted, before any splitting in time."""
        model, design = self.fitted.model, self.fitted.design
        logs = self.term.log_parts(Rows(design.data, design.sample.rows))
        if isinstance(model, Pamm) and model.subjects is not None:
            return logs[~pd.DataFrame(logs).assign(subject=model.subjects).duplicated().to_numpy()]
        return logs

    @cached_property
    def centre(self) -> Floats:
        return closed(np.exp(self.logs.mean(axis=0)))

    @cached_property
    def coef(self) -> Floats:
        return self.along(np.eye(len(self.parts)))["estimate"]

    @property
    def ratio_name(self) -> str:
        """What the exponential of a change in the linear predictor is."""
        return "hazard ratio" if self.fitted.model.risk_sign > 0 else "time ratio"

    @property
    def has_ratios(self) -> bool:
        """False for a model of the time itself, whose effects are differences."""
        model = self.fitted.model
        return not isinstance(model, SurvregModel) or model.distribution.logged

    def along(self, differences: Floats, level: float = 0.95) -> dict[str, Floats]:
        """``estimate se lower upper`` of the change in the linear predictor for each change in the logs."""
        used = self.gradient.any(axis=0)
        coef, covariance = self.fitted.as_reported()
        effect = Effect({}, differences @ self.gradient[:, used], coef[used], covariance[np.ix_(used, used)])
        frame = effect.frame(level)
        return dict(zip(frame.columns, frame.to_numpy().T, strict=True))

    def require_ratios(self) -> None:
        """Refuse to compare compositions where the log-contrast is not the whole of the difference."""
        if not self.has_ratios:
            raise ArgumentError(
                "The fit models the time and not its log, so its effects are not ratios. "
                'Use fit.predict(), or a distribution such as "weibull".'
            )
        if self.entangled:
            raise ArgumentError(
                f"The model also uses {listing(self.entangled)}, which changes when amounts move between "
                "the parts. Drop it, or compare whole rows with fit.predict()."
            )

    @cached_property
    def entangled(self) -> list[str]:
        """The variables, outside the composition, that change when amounts move between its parts."""
        design = self.fitted.design
        table = design.data.evaluator.table
        own = [name for name in dict.fromkeys([*self.term.variables, *self.parts]) if name in table]
        others = [*design.formula.strata, *design.formula.offsets]
        for part in parts_of(design.terms):
            others += _inputs_beside(part, self.parts)
        suspects = [node for node in dict.fromkeys(others) if set(node.variables) & set(own)]
        if not suspects or set(own) & set(table.list_columns()):
            return [node.label for node in suspects]
        # Their sum is a usual covariate, and an innocent one: it survives sharing it out evenly.
        share = table.columns(own).values.mean(axis=1)
        even = design.data.replaced([Table(table.frame.assign(**dict.fromkeys(own, share)))])
        return [node.label for node in suspects if not _same(node, design.data, even)]


def _inputs_beside(part: Term | None, parts: Sequence[str]) -> list[Node]:
    if part is None or (isinstance(part, Composition) and _holds(part, parts)):
        return []
    return [*part.inputs, *_inputs_beside(part.inner, parts)]


def _same(node: Node, first: Data, second: Data) -> bool:
    try:
        one, other = (data.evaluator.per_row(node) for data in (first, second))
    except DataError:  # a level that the fit did not see
        return False
    if isinstance(one, Coded) and isinstance(other, Coded):
        return np.array_equal(one.codes, other.recoded(one.levels))
    return np.allclose(as_floats(one, node), as_floats(other, node), equal_nan=True)


def closed(amounts: Floats) -> Floats:
    """Each row as shares of its total."""
    return amounts / amounts.sum(axis=-1, keepdims=True)


def moved(ref: Floats, source: Sequence[int], target: Sequence[int], amounts: Floats) -> Floats:
    """A composition for each amount moved. The parts of a group give or take in proportion to their size."""
    direction = np.zeros(len(ref))
    direction[source], direction[target] = -closed(ref[source]), closed(ref[target])
    return ref + np.outer(amounts, direction)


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

    def __init__(self, term: Composition, logs: Mapping[str, Floats]) -> None:
        self.node, self.label = term.node, term.label
        self._values = np.column_stack([logs[part] for part in term.parts]) @ term.contrasts.T

    def columns(self, rows: Rows, contrasts: bool = True) -> Columns:
        return Columns.fixed(self._values, [""] * self._values.shape[1])


def _probing(term: ModelTerm, logs: Mapping[str, Floats]) -> ModelTerm:
    def swapped(part: Term) -> Term:
        if isinstance(part, Composition):
            return _Probe(part, logs)
        assert part.inner is not None
        return part.changed(inner=swapped(part.inner))

    names = list(logs)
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
    logs = dict(zip(term.parts, np.hstack([np.eye(D), -2 * np.eye(D)]), strict=True))
    probes = [_probing(design.terms[j], logs) for j in positions]
    given = _modifiers(fitted, probes, at)
    values = {name: [value] * 2 * D for name, value in given.items()}
    data = design.data.replaced([Table(pd.DataFrame(values, index=range(2 * D)))])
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
    return LogContrast(
        fitted, term, positions, gradient, [*given.items(), *[("time", time)] * (time is not None)]
    )
