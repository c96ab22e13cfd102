"""``composition()``: what a fit says about the parts of a whole."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis import composition_tests
from survformula.analysis.composition import LogContrast, closed, log_contrast, moved
from survformula.analysis.inference import Test, normal_p
from survformula.api.estimates import Estimates, fitted_of
from survformula.api.logratios import read_total
from survformula.api.r_arguments import explaining
from survformula.arrays import Floats
from survformula.bases.logratios import part_position
from survformula.errors import ArgumentError, DataError, choose
from survformula.formula.labels import listing
from survformula.formula.table import Table
from survformula.report import composition_plots
from survformula.report.composition import composition_document
from survformula.report.document import Document, Printable
from survformula.terms.axes import axis_values
from survformula.terms.base import Rows

Parts = str | Sequence[str]


class CompositionEffect(Printable):
    """The effect of a composition, by part. Nothing here depends on the basis of its log-ratios.

    Tables are indexed by part, in the order written. For an accelerated failure time model the ratios
    are of times, and the column ``hr`` is called ``time_ratio``.
    """

    def __init__(self, contrast: LogContrast) -> None:
        self._contrast, self._parts = contrast, list(contrast.parts)

    @property
    def centre(self) -> pd.Series:
        """The geometric means over the rows fitted, unweighted and after replacing zeros, closed to 1."""
        return pd.Series(self._contrast.centre, self._parts, name="centre", copy=True)

    @property
    def contrast(self) -> pd.DataFrame:
        """The coefficient of each part's log (``estimate``, ``se``). The estimates sum to 0."""
        change = self._contrast.along(np.eye(len(self._parts)))
        return pd.DataFrame({"estimate": change["estimate"], "se": change["se"]}, self._parts)

    def pivots(self, level: float = 0.95) -> pd.DataFrame:
        """Each part's balance against all the others: ``estimate se hr lower upper p``.

        A row is the first coefficient of ``ilr(..., pivot=part)``. The limits bound ``hr``, and ``p`` is
        Wald's.
        """
        D = len(self._parts)
        change = self._contrast.along(np.sqrt(D / (D - 1)) * np.eye(D), level)
        estimate, se = change["estimate"], change["se"]
        ratios = self._ratios(change) if self._contrast.has_ratios else {}
        with np.errstate(invalid="ignore"):  # 0 / 0 for a part that keep= leaves out
            p = normal_p(estimate / se)
        return pd.DataFrame({"estimate": estimate, "se": se, **ratios, "p": p}, self._parts)

    def test(self, method: str = "lr") -> Test:
        """Test that the composition has no effect at all, in any of the terms that hold it.

        Parameters
        ----------
        method
            ``"lr"``, the likelihood ratio against the fit without those terms on the same rows; or
            ``"wald"``, which a fit with a robust variance needs.
        """
        if choose("method", method, ("lr", "wald")) == "wald":
            return composition_tests.wald(self._contrast)
        return composition_tests.likelihood_ratio(self._contrast)

    def ph_test(self, transform: Any = "km") -> Test:
        """`cox_zph`'s test of proportional hazards, for all the composition's coefficients together."""
        return composition_tests.proportional_hazards(self._contrast, transform)

    def hazard_ratio(self, x: Any, ref: Any = None, *, level: float = 0.95) -> pd.DataFrame:
        """Compare compositions with a reference, all else equal: ``hr lower upper`` on the index of ``x``.

        Parameters
        ----------
        x : frame, or Series or dict by part
            On any scale. Zeros are replaced as in the fit, and an incomplete row gives NaN.
        ref : Series or dict by part, optional
            On any scale; by default the centre.
        """
        parts, index = self._read(x, "x")
        return pd.DataFrame(self._compare(parts, self._reference(ref), level), index)

    def substitute(
        self,
        source: Parts,
        target: Parts,
        amounts: Any,
        total: float | None = None,
        ref: Any = None,
        *,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Move each amount from ``source`` to ``target``: ``hr lower upper``, indexed by amount.

        Parameters
        ----------
        source, target : str or list of str
            Parts. Those of a list give or take in proportion to their size.
        amounts : float or list of float
            In the units of ``total``. A negative amount moves the other way.
        total : float
            The whole, such as 1440 for amounts in minutes a day. It must be given.
        ref : Series or dict by part, optional
            The composition to start from and compare with, on any scale; by default the centre.
        """
        if total is None:
            raise ArgumentError(
                "substitute() needs the units of the amounts. Give total=, such as 1440 for minutes a day."
            )
        giving, taking = self._positions(source, "source"), self._positions(target, "target")
        if both := [self._parts[part] for part in giving if part in taking]:
            raise ArgumentError(f"{listing(both)} is both source and target. Give different parts.")
        start, steps = self._reference(ref) * read_total(total), axis_values(amounts, "amounts")
        after = moved(start, giving, taking, steps)
        if len(emptied := np.argwhere(after <= 1e-12 * start)):
            step, part = emptied[0]
            group = giving if part in giving else taking
            raise ArgumentError(
                f"Moving {steps[step]:g} leaves nothing of {listing([self._parts[one] for one in group])}: "
                f"the reference has {start[group].sum():.4g} of {total:g}. Move less, or give another ref=."
            )
        return pd.DataFrame(self._compare(after, start, level), pd.Index(steps, name="amount"))

    @explaining
    def plot_ternary(
        self,
        parts: Sequence[str] | None = None,
        *,
        total: float | None = None,
        ref: Any = None,
        points: bool = True,
        ax: Any = None,
    ) -> Any:
        """Map the ratio against ``ref`` as three parts share their sum; the others stay as in ``ref``.

        Parameters
        ----------
        parts
            There is a panel for every three of these. By default all the parts, or of more than four
            the three that move the prediction most.
        total
            The whole, for axes in your units; by default they are in percent.
        points
            Show the rows fitted (up to 1500, evenly spaced), by the ratios of their three parts.
        ax
            mpltern's ternary axes, one a panel. The result is one axes, or an array of them.
        """
        return composition_plots.plot_ternary(*self._to_plot(parts, ref, total), points, ax)

    @explaining
    def plot_substitution(
        self,
        parts: Sequence[str] | None = None,
        *,
        total: float | None = None,
        ref: Any = None,
        level: float = 0.95,
        ax: Any = None,
    ) -> Any:
        """Draw a panel for each part, with a curve and a band for each other part that it trades with.

        A curve ends where either part leaves the middle 95% of its shares in the rows fitted.

        Parameters
        ----------
        parts
            By default all, or of more than six the six that move the prediction most.
        total
            The whole, for axes in your units; by default they are in percent.
        ax
            Axes, one a panel. The result is an array of them.
        """
        return composition_plots.plot_substitution(*self._to_plot(parts, ref, total), level, ax)

    def _to_plot(
        self, parts: Sequence[str] | None, ref: Any, total: float | None
    ) -> tuple[LogContrast, list[int] | None, Floats, float | None]:
        self._contrast.require_ratios()
        if np.isnan(self._contrast.coef).any():
            raise ArgumentError("The composition has an aliased coefficient, so its effect cannot be drawn.")
        chosen = None if parts is None else self._positions(parts, "parts")
        return self._contrast, chosen, self._reference(ref), None if total is None else read_total(total)

    def _positions(self, parts: Parts, argument: str) -> list[int]:
        names = list(parts) if pd.api.types.is_list_like(parts) else [parts]
        positions = [part_position(argument, name, self._parts) for name in names]
        if not positions or len(set(positions)) < len(positions):
            raise ArgumentError(f"{argument}= must name one or more parts, each once.")
        return positions

    def _read(self, x: Any, argument: str) -> tuple[Floats, pd.Index]:
        """Positive parts, from columns with their names or else from the variables that they are made of."""
        if not (isinstance(x, pd.Series | Mapping) or hasattr(x, "columns")):
            raise ArgumentError(
                f"Give {argument}= as a frame, Series or dict, by part: {listing(self._parts)}."
            )
        term, data = self._contrast.term, self._contrast.fitted.design.data
        table = Table(x.to_frame().T if isinstance(x, pd.Series) else x)
        absent = [part for part in self._parts if part not in table]
        if not absent:
            return term.positive(table.columns(self._parts).values), table.index
        if set(self._parts) <= set(data.evaluator.table.names):
            raise DataError(f"{argument}= lacks {listing(absent)}. Give every part.")
        return np.exp(term.log_parts(Rows(data.replaced([table])))), table.index

    def _reference(self, ref: Any) -> Floats:
        if ref is None:
            return self._contrast.centre
        parts = self._read(ref, "ref")[0]
        if len(parts) != 1 or np.isnan(parts).any():
            raise ArgumentError("ref= must be one composition. Give one amount for each part.")
        return closed(parts[0])

    def _compare(self, parts: Floats, ref: Floats, level: float) -> dict[str, Floats]:
        self._contrast.require_ratios()
        return self._ratios(self._contrast.along(np.log(closed(parts) / closed(ref)), level))

    def _ratios(self, change: dict[str, Floats]) -> dict[str, Floats]:
        name = "hr" if self._contrast.fitted.model.risk_sign > 0 else "time_ratio"
        with np.errstate(over="ignore"):
            ratio, lower, upper = np.exp([change["estimate"], change["lower"], change["upper"]])
        return {name: ratio, "lower": lower, "upper": upper}

    def _document(self) -> Document:
        return composition_document(self._contrast, self.pivots(), self.test("wald"))


@explaining
def composition(
    fit: Estimates, term: str | None = None, at: Any = None, time: Any = None
) -> CompositionEffect:
    """The effect of a fit's ``ilr()`` or ``alr()`` term, by part.

    All the terms with the same parts count as one composition, as in ``ilr(a, b, c) * sex``.

    Parameters
    ----------
    fit
        The result of any regression fitter.
    term : str, optional
        Where there are several compositions, the label of one or a part that only it has.
    at : dict, optional
        One value for each variable that the composition is multiplied by, or that ``vc()`` runs along.
        With one such variable, the bare value will do.
    time : float, optional
        The time of follow-up, for an effect that varies in time.
    """
    return CompositionEffect(log_contrast(fitted_of(fit, "composition"), term, at, time))
