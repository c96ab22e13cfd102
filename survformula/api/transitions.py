"""The result of `coxph` with a factor event."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from survformula.analysis.curves import Confidence
from survformula.analysis.transitions import JointSummary, predicted_states, state_probabilities
from survformula.api.curves import StateCurves
from survformula.api.estimates import Estimates
from survformula.api.fit import Fit
from survformula.api.predictions import Prediction, labelled
from survformula.api.r_arguments import explaining
from survformula.api.summary import MultiStateSummary
from survformula.arrays import Floats
from survformula.errors import ArgumentError, warn
from survformula.formula.request import Request
from survformula.models.coefficients import Coefficients
from survformula.models.transitions import FIRST_STATE, Transitions, fit_transitions
from survformula.report import transitions as printouts
from survformula.report.curves import Heading
from survformula.report.document import Document
from survformula.terms.axes import axis_values


class MultiStateFit(Estimates):
    """A Cox model for each cause, or for each transition between states.

    Coefficients carry R's suffixes: ``age_1:2`` belongs to the move from the first of the `states` to
    the second. `cause` gives any one model as an ordinary fit.

    Attributes
    ----------
    states : list of str
    transitions : dict
        For each suffix, the state left and the state entered.
    """

    def __init__(self, joint: Transitions, call: Mapping[str, str]) -> None:
        self._joint, self._call, fits = joint, dict(call), joint.fits
        joint.covariance  # noqa: B018 - a robust variance that cannot be had is an error now, not later
        self.states = list(joint.states)
        self.transitions = {
            label: tuple(one) for label, one in zip(joint.labels, joint.transitions, strict=True)
        }
        self.loglik, self.df = sum(one.estimate.loglik for one in fits), sum(one.df for one in fits)
        self.n, self.nevent = joint.sample.n, sum(one.model.nevent for one in fits)
        self.converged = all(one.estimate.converged for one in fits)
        self.iterations = max(one.estimate.iterations for one in fits)

    @classmethod
    def _of(cls, request: Request, settings: Mapping[str, Any], call: Mapping[str, str]) -> Self:
        joint = fit_transitions(request, **settings)
        for problem in joint.problems():
            warn(problem)
        return cls(joint, call)

    @cached_property
    def _choices(self) -> dict[str, int]:
        """Each transition by its suffix, and by the state entered if no other leads there."""
        targets = [one.target for one in self._joint.transitions]
        by_state = {state: j for j, state in enumerate(targets) if targets.count(state) == 1}
        return by_state | {label: j for j, label in enumerate(self._joint.labels)}

    def _refuse(self) -> NoReturn:
        raise ArgumentError(
            "The fit holds a model for each cause, and this needs one of them. "
            f'Use fit.cause("{next(iter(self._choices))}") in its place; the choices are {self._choice_list}.'
        )

    @property
    def _choice_list(self) -> str:
        return ", ".join(f'"{name}"' for name in self._choices)

    @property
    def _fitted(self) -> NoReturn:  # type: ignore[override]
        self._refuse()

    def cause(self, name: str) -> Fit:
        """One model as an ordinary fit, by the state entered (``"death"``) or by its suffix (``"1:3"``)."""
        if str(name) not in self._choices:
            raise ArgumentError(
                f"{name!r} does not pick out one cause of the fit. Use one of {self._choice_list}."
            )
        return Fit(self._joint.fits[self._choices[str(name)]], self._call)

    def _each(self) -> dict[str, Fit]:
        return {label: self.cause(label) for label in self.transitions}

    @property
    def formula(self) -> str:
        return self._joint.fits[0].design.formula.text

    @cached_property
    def _listed(self) -> Coefficients:
        values = np.concatenate([fitted.as_reported()[0] for fitted in self._joint.fits])
        return Coefficients(self._joint.names, values, self._masked(self._joint.covariance))

    @property
    def vcov(self) -> pd.DataFrame:
        """Robust by ``cluster``, ``id`` or else row, which also gives the covariances between causes."""
        return self._labelled(self._joint.covariance)

    @property
    def naive_var(self) -> pd.DataFrame:
        """The model-based covariance, which is 0 between causes."""
        return self._labelled(block_diag(*(fitted.estimate.covariance for fitted in self._joint.fits)))

    def _masked(self, covariance: Floats) -> Floats:
        aliased = np.concatenate([fitted.estimate.aliased for fitted in self._joint.fits])
        return np.where(aliased | aliased[:, None], np.nan, covariance)

    def _labelled(self, covariance: Floats) -> pd.DataFrame:
        return pd.DataFrame(self._masked(covariance), self._names, self._names)

    @property
    def loglik_null(self) -> float:
        return sum(fitted.loglik_null for fitted in self._joint.fits)

    @property
    def aic(self) -> float:
        return 2 * self.df - 2 * self.loglik

    @property
    def frailties(self) -> pd.DataFrame:
        """By cause and group."""
        return pd.concat({label: fit.frailties for label, fit in self._each().items()}, names=["transition"])

    def glance(self) -> pd.DataFrame:
        """A row for each cause."""
        return pd.concat([fit.glance() for fit in self._each().values()]).set_axis(list(self.transitions))

    @explaining
    def summary(self, conf_int: float = 0.95) -> MultiStateSummary:
        """R's summary, with limits at the level ``conf_int``."""
        return MultiStateSummary(JointSummary(self._joint), self._call, conf_int)

    def effect(self, term: str, *args: Any, cause: str | None = None, **options: Any) -> pd.DataFrame:
        """`Fit.effect` for one ``cause``, or for all in turn under a first column ``transition``."""
        if cause is not None:
            return self.cause(cause).effect(term, *args, **options)
        frames = {label: fit.effect(term, *args, **options) for label, fit in self._each().items()}
        return pd.concat(frames, names=["transition"]).reset_index(0).reset_index(drop=True)

    def plot(self, terms: Any = None, *, ax: Any = None, cause: str | None = None, **options: Any) -> Any:
        """`Fit.plot` for one ``cause``."""
        return (self._refuse() if cause is None else self.cause(cause)).plot(terms, ax=ax, **options)

    def _side_by_side(self, parts: list[pd.Series | pd.DataFrame], on_own_rows: bool) -> pd.DataFrame:
        """Each cause's Series or frame as columns. Of the fit's own rows, those not at risk get NaN."""
        blocks, names, joint = [], [], self._joint
        for label, part, fitted in zip(joint.labels, parts, joint.fits, strict=True):
            values = pd.DataFrame(part).to_numpy()
            if on_own_rows:
                blocks.append(np.full((self.n, values.shape[1]), np.nan))
                blocks[-1][joint.rows_of(fitted)] = values
            else:
                blocks.append(values)
            names += [label] if part.ndim == 1 else [f"{name}_{label}" for name in part.columns]
        return pd.DataFrame(np.hstack(blocks), joint.sample.index if on_own_rows else parts[0].index, names)

    @explaining
    def predict(
        self,
        newdata: Any = None,
        type: str = "lp",
        se_fit: bool = False,
        reference: str | None = None,
        time: Any = None,
        *,
        cause: str | None = None,
    ) -> pd.Series | pd.DataFrame | Prediction:
        """`Fit.predict` for one ``cause``, or with a column for each. For probabilities see `pstate`."""
        if type == "survival":
            raise ArgumentError(
                "The causes compete, so no one hazard gives survival. Use fit.pstate(newdata, times)."
            )
        if cause is not None:
            return self.cause(cause).predict(newdata, type, se_fit, reference, time)
        parts: list[Any] = [
            fit.predict(newdata, type, se_fit, reference, time) for fit in self._each().values()
        ]
        joined: Callable[[Any], pd.DataFrame] = partial(self._side_by_side, on_own_rows=newdata is None)
        return Prediction(*map(joined, zip(*parts, strict=True))) if se_fit else joined(parts)

    def pstate(self, newdata: Any, times: Any) -> dict[str, pd.DataFrame]:
        """For each state, the probability of being in it: a row a row of ``newdata``, a column a time.

        Everyone starts in ``(s0)``. With competing risks, a cause's entry is its cumulative incidence.
        ``newdata=None`` stands for the rows used.
        """
        times = axis_values(times, "times")
        if newdata is None and any(one.design.sample.n < self.n for one in self._joint.fits):
            raise ArgumentError("Not all the fit's rows start in the first state. Give newdata.")
        rows, values = state_probabilities(self._joint, newdata, times)
        columns = pd.Index(times, name="time")
        return {state: labelled(rows, values[:, :, j], columns, state) for j, state in enumerate(self.states)}

    def survival(self, newdata: Any, times: Any) -> pd.DataFrame:
        """The probability of having had no event of any kind."""
        return self.pstate(newdata, times)[FIRST_STATE]

    @explaining
    def residuals(
        self,
        type: str = "martingale",
        *,
        weighted: bool | None = None,
        collapse: Any = None,
        cause: str | None = None,
    ) -> pd.Series | pd.DataFrame:
        """`Fit.residuals` for one ``cause``, or with columns for each; 0 where a row is not at risk."""
        if cause is not None:
            return self.cause(cause).residuals(type, weighted=weighted, collapse=collapse)
        if type in ("schoenfeld", "scaledsch"):
            self._refuse()
        parts = [fit.residuals(type, weighted=weighted, collapse=collapse) for fit in self._each().values()]
        if collapse is None or collapse is False:
            return self._side_by_side(parts, True).fillna(0)
        if any(one.design.sample.n < self.n for one in self._joint.fits):
            self._refuse()
        return self._side_by_side(parts, False)

    def update(self, formula: str = ". ~ .", data: Any = None, **arguments: Any) -> Self:
        recipe, request, call = self.cause(self._joint.labels[0])._updated(formula, data, arguments)
        return self._of(request, recipe.keywords, call)

    def _curves(self, newdata: Any, confidence: Confidence, heading: Heading, **options: Any) -> StateCurves:
        options.pop("se_fit", None)  # as in R, these curves have no errors
        if options:
            raise ArgumentError(
                f"The curves of a fit with a factor event do not take {next(iter(options))}=. Drop it."
            )
        if newdata is None and self._joint.names:
            raise ArgumentError("The curves of a fit with a factor event need newdata, with a row for each.")
        newdata = pd.DataFrame(index=[0]) if newdata is None else newdata
        estimate = predicted_states(self._joint, newdata, confidence)
        return StateCurves(estimate, heading)

    def _document(self) -> Document:
        return printouts.fit_document(JointSummary(self._joint), self._call)
