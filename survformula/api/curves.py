"""The results of `survfit`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from survformula.analysis.curve_subsets import in_units, some_states, some_survival
from survformula.analysis.curves import Places, Steps
from survformula.analysis.logrank import log_rank
from survformula.analysis.state_curves import StateEstimate
from survformula.analysis.survival_curves import SurvivalEstimate
from survformula.api.frames import PrintedFrame
from survformula.api.picking import subscript
from survformula.api.r_arguments import explaining
from survformula.arrays import Floats, Ints
from survformula.bases.checks import finite_numbers
from survformula.errors import ArgumentError
from survformula.formula.table import label_index
from survformula.report import curve_plots
from survformula.report import curves as printouts
from survformula.report.curves import Heading
from survformula.report.document import Document, Printable
from survformula.report.style import Pens

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Curves(Printable):
    """What both kinds of curves offer: R's vectors, with one curve after another.

    ``curves[key]`` keeps some curves, by a label such as ``"sex=1"``, a position from 0, a slice or a list.
    """

    def __init__(self, steps: Steps, heading: Heading) -> None:
        self._steps, self._heading = steps, heading
        self.time, self.n_risk = steps.time, steps.n_risk
        self.n_event, self.n_censor = steps.n_event, steps.n_censor

    def __len__(self) -> int:
        return len(self._steps.runs)

    def __iter__(self) -> Iterator[Self]:
        return (self._keeping(np.array([k])) for k in range(len(self)))

    def __getitem__(self, key: Any) -> Self:
        return self._keeping(np.array(subscript(key, self._steps.names, "curves[]")))

    def _keeping(self, chosen: Ints) -> Self:
        raise NotImplementedError

    @property
    def strata(self) -> pd.Series:
        """The number of times in each curve."""
        return pd.Series(self._steps.runs.lengths, index=self._index(), name="times")

    def _index(self) -> pd.Index:
        return pd.Index(self._steps.names, name="strata")

    def _drawn(
        self, xlim: tuple[float, float] | None, xscale: float
    ) -> tuple[Steps, tuple[float, float] | None]:
        """The steps and the range of time in the plot's unit."""
        unit = _unit("xscale", xscale)
        if xlim is None:
            return in_units(self._steps, unit), None
        if len(ends := finite_numbers("xlim", xlim) / unit) != 2:
            raise ArgumentError(f"xlim={xlim!r} must be two times, as in (0, 365).")
        return in_units(self._steps, unit), (ends[0], ends[1])

    def _printout(self, places: Places, columns: dict[str, Floats]) -> Callable[[], Document]:
        return partial(printouts.summary_document, self._steps, places, columns, self._heading)


class SurvivalCurves(_Curves):
    """Survival curves, observed or predicted.

    Attributes
    ----------
    time, n_risk, n_event, n_censor, surv, std_err, lower, upper, cumhaz, std_chaz : ndarray
        Values at every event or censoring time, one curve after another. ``std_err`` is the error of
        ``surv``, and ``std_chaz`` that of ``cumhaz``.
    """

    def __init__(self, estimate: SurvivalEstimate, heading: Heading) -> None:
        super().__init__(estimate.steps, heading)
        self._estimate = estimate
        self.surv, self.std_err = estimate.surv, estimate.std_err
        self.cumhaz, self.std_chaz = estimate.cumhaz, estimate.std_chaz

    def _keeping(self, chosen: Ints) -> Self:
        return type(self)(some_survival(self._estimate, chosen), self._heading)

    @property
    def lower(self) -> Floats:
        return self._estimate.limits[0]

    @property
    def upper(self) -> Floats:
        return self._estimate.limits[1]

    @cached_property
    def table(self) -> pd.DataFrame:
        """By curve: ``n events rmean se_rmean``, then the ``median`` with its ``lower`` and ``upper``."""
        steps, estimate = self._steps, self._estimate
        counts = steps.size, steps.total(steps.n_event)
        values = np.column_stack(
            [*counts, *estimate.restricted_mean(steps.limit(None)), estimate.quantiles(0.5)]
        )
        return pd.DataFrame(
            values, self._index(), ["n", "events", "rmean", "se_rmean", "median", "lower", "upper"]
        )

    @explaining
    def summary(
        self, times: Any = None, *, censored: bool = False, extend: bool = False, scale: float = 1
    ) -> pd.DataFrame:
        """The frame ``strata time n_risk n_event surv std_err lower upper``, which prints as in R.

        Parameters
        ----------
        times
            Default: each curve's event times, and with ``censored`` its censoring times too.
            ``n_event`` counts the events since the previous time.
        extend
            Keep the times past a curve's end, at its last value.
        scale
            Divides the times reported, as 365.25 turns days into years. ``times`` is in the data's unit.
        """
        places = self._steps.places(times, censored, extend)
        values = dict(zip(("surv", "std_err"), self._estimate.at(places), strict=True))
        values["lower"], values["upper"] = self._estimate.confidence.limits(values["surv"], values["std_err"])
        places = places._replace(time=places.time / _unit("scale", scale))
        counts = {"time": places.time, "n_risk": places.n_risk, "n_event": places.n_event}
        return PrintedFrame.of(
            {"strata": curve_names(places.curve, self._steps.names), **counts, **values},
            self._printout(places, printouts.survival_columns(values, self._estimate.confidence)),
        )

    @explaining
    def quantile(self, probs: Any = (0.25, 0.5, 0.75), *, scale: float = 1) -> pd.DataFrame:
        """The frame ``strata prob quantile lower upper``: when each curve falls to ``1 - prob``.

        A curve that runs along that height gives the middle of the stretch; one above it gives NaN.
        ``scale`` divides the times.
        """
        probs = finite_numbers("probs", probs)
        if not len(probs) or probs.min() < 0 or probs.max() > 1:
            raise ArgumentError(f"probs must be probabilities between 0 and 1, not {probs.tolist()}.")
        values = np.stack([self._estimate.quantiles(prob, flat_end_halved=True) for prob in probs], axis=1)
        values /= _unit("scale", scale)
        curve, prob = np.indices(values.shape[:2]).reshape(2, -1)
        columns = dict(zip(("quantile", "lower", "upper"), values.reshape(-1, 3).T, strict=True))
        return pd.DataFrame({"strata": curve_names(curve, self._steps.names), "prob": probs[prob], **columns})

    def restricted_mean(self, limit: float | None = None) -> pd.DataFrame:
        """By curve, ``rmean`` and ``se_rmean``: the area up to ``limit`` (default: the last time of all)."""
        mean, error = self._estimate.restricted_mean(self._steps.limit(limit))
        return pd.DataFrame({"rmean": mean, "se_rmean": error}, self._index())

    @explaining
    def plot(
        self,
        fun: str | Callable[[Floats], Floats] | None = None,
        *,
        ax: "Axes | None" = None,
        conf_int: bool | None = None,
        mark_time: bool | None = None,
        risk_table: bool | None = None,
        p_value: bool | None = None,
        xlim: tuple[float, float] | None = None,
        xscale: float = 1,
        col: Any = None,
        lty: Any = None,
    ) -> "Axes":
        """Draw the curves, and return the axes.

        Parameters
        ----------
        fun
            ``"surv"``, ``"pct"``, ``"event"``, ``"cumhaz"``, ``"log"``, ``"cloglog"``, or a function of S.
        conf_int, mark_time, risk_table, p_value
            Bands, censoring marks, numbers at risk and the log-rank test. By default each is shown
            where it applies, for up to eight curves.
        xlim
            The range of time, in the data's unit. Set it here, since the risk table follows the ticks.
        xscale
            Divides the times drawn, as 365.25 turns days into years.
        col, lty
            Colours and dashes, recycled over the curves: matplotlib's, or numbers from 1 as in R.
        """
        p = self._log_rank_p(required=bool(p_value)) if p_value or p_value is None else None
        steps, xlim = self._drawn(xlim, xscale)
        estimate, pens = replace(self._estimate, steps=steps), Pens.of(col, lty)
        return curve_plots.plot_survival(estimate, ax, fun, conf_int, mark_time, risk_table, xlim, p, pens)

    def _log_rank_p(self, required: bool) -> float | None:
        rows, n_curves = self._steps.rows, len(self._steps.runs)
        if not required and n_curves > curve_plots.FEW_CURVES:
            return None
        if (
            rows
            and n_curves > 1
            and rows.group is not None
            and rows.weights is None
            and not self._estimate.robust
        ):
            test = log_rank(rows.stop, rows.status > 0, rows.group, start=rows.start)
            if test.df:
                return test.p
        if required:
            raise ArgumentError(
                "p_value=True needs two or more observed groups with events, and no weights or clusters. "
                "Otherwise use the robust score test of coxph()."
            )
        return None

    def _document(self) -> Document:
        return printouts.survival_document(self._estimate, self._heading)


class StateCurves(_Curves):
    """Probabilities in state for competing risks or multi-state data, observed or predicted.

    Attributes
    ----------
    states : list of str
    time, n_risk, n_event, n_censor : ndarray
        Values at every event or censoring time, one curve after another, summed over the states.
    pstate, std_err : ndarray
        A row for each of those times and a column for each state.
    """

    def __init__(self, estimate: StateEstimate, heading: Heading) -> None:
        super().__init__(estimate.steps, heading)
        self._estimate = estimate
        self.states, self.pstate, self.std_err = list(estimate.states), estimate.pstate, estimate.std_err

    def _keeping(self, chosen: Ints) -> Self:
        return type(self)(some_states(self._estimate, chosen), self._heading)

    @cached_property
    def table(self) -> pd.DataFrame:
        """By state and curve: ``n`` rows, the ``events`` that enter the state, ``rmean`` and ``se_rmean``."""
        counts = {
            "n": np.tile(self._steps.records, len(self.states)),
            "events": self._estimate.arrivals.T.ravel(),
        }
        return self._with_means(counts, None)

    @explaining
    def summary(
        self, times: Any = None, *, censored: bool = False, extend: bool = False, scale: float = 1
    ) -> pd.DataFrame:
        """The frame ``strata state time pstate std_err lower upper``, by curve, then state, then time.

        It prints as in R. The arguments are those of `SurvivalCurves.summary`.
        """
        estimate, places = self._estimate, self._steps.places(times, censored, extend)
        pstate = places.read(estimate.pstate, estimate.initial)
        std_err = places.read(estimate.std_err, estimate.initial_std_err)
        places = places._replace(time=places.time / _unit("scale", scale))
        order = np.tile(places.curve, len(self.states)).argsort(kind="stable")
        state, place = np.divmod(order, max(1, len(pstate)))
        values = {
            "time": places.time[place],
            "pstate": pstate[place, state],
            "std_err": std_err[place, state],
        }
        values["lower"], values["upper"] = estimate.confidence.limits(values["pstate"], values["std_err"])
        labels = {
            "strata": curve_names(places.curve[place], self._steps.names),
            "state": curve_names(state, self.states),
        }
        printed = {f"Pr({name})": column for name, column in zip(self.states, pstate.T, strict=True)}
        return PrintedFrame.of(labels | values, self._printout(places, printed))

    def restricted_mean(self, limit: float | None = None) -> pd.DataFrame:
        """``rmean`` and ``se_rmean``: the mean time in each state up to ``limit``, or the last time."""
        return self._with_means({}, limit)

    def _with_means(self, columns: dict[str, Floats], limit: float | None) -> pd.DataFrame:
        mean, error = self._estimate.restricted_mean(self._steps.limit(limit))
        columns = columns | {"rmean": mean.T.ravel(), "se_rmean": error.T.ravel()}
        return pd.DataFrame(columns, label_index(printouts.state_labels(self._estimate)))

    @explaining
    def plot(
        self,
        states: Sequence[str] | str | None = None,
        *,
        ax: "Axes | None" = None,
        conf_int: bool | None = None,
        risk_table: bool | None = None,
        xlim: tuple[float, float] | None = None,
        xscale: float = 1,
        col: Any = None,
        lty: Any = None,
    ) -> "Axes":
        """Draw the ``states`` (default: all but ``(s0)``); the options are those of `SurvivalCurves.plot`."""
        steps, xlim = self._drawn(xlim, xscale)
        estimate, pens = replace(self._estimate, steps=steps), Pens.of(col, lty)
        return curve_plots.plot_states(estimate, ax, states, conf_int, risk_table, xlim, pens)

    def _document(self) -> Document:
        return printouts.state_document(self._estimate, self._heading)


def _unit(argument: str, value: float) -> float:
    if not (isinstance(value, Real) and 0 < value < np.inf):
        raise ArgumentError(f"{argument}={value!r} must be a positive number, such as 365.25.")
    return float(value)


def curve_names(codes: Ints, names: Sequence[str]) -> pd.Categorical:
    """A column of names that sorts in the curves' order. Predicted curves may share a name."""
    distinct = {name: code for code, name in enumerate(dict.fromkeys(names))}
    return pd.Categorical.from_codes(
        np.array([distinct[name] for name in names])[codes], label_index(list(distinct)), validate=False
    )
