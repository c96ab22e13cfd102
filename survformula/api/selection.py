"""Testing and relaxing proportional hazards and log-linearity, for each predictor."""

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.selection import COMPARISONS, MODELS, Selection, select
from survformula.api.calls import argument_texts, setting_text
from survformula.api.fit import Fit
from survformula.api.r_arguments import explaining
from survformula.errors import ArgumentError, warn
from survformula.formula.request import Request
from survformula.report.document import Document, Printable
from survformula.report.selection import selection_document


class SelectedEffects(Printable):
    """The result of `select_effects`.

    Attributes
    ----------
    formula : str
        The chosen model. With `baseline`, `gcm` gives `fit` from it.
    baseline : str or None
        None under the partial likelihood, when `coxph` gives `fit`.
    fit : Fit
    """

    def __init__(
        self,
        selection: Selection,
        repeat: partial[Selection],
        call: Mapping[str, str],
        along_rows: Mapping[str, Any],
    ) -> None:
        self._selection, self._repeat, self._call = selection, repeat, call
        self.formula, self.baseline = selection.fitted.design.request.formula, selection.baseline
        shared = {"formula": self.formula, "data": call["data"]}
        shared |= {} if self.baseline is None else {"baseline": setting_text(self.baseline)}
        given = {name: value for name, value in along_rows.items() if value is not None}
        self._final = shared | {name: setting_text(value) for name, value in given.items()}
        self.fit = Fit(selection.fitted, shared | {name: call[name] for name in given})

    @property
    def table(self) -> pd.DataFrame:
        """By predictor: its final ``model`` and ``term``, its choice ``alone``, the p-values and the AICs."""
        rows = {}
        for ladder, form in zip(self._selection.ladders, self._selection.forms, strict=True):
            row: dict[str, Any] = {"model": form.model, "term": form.term, "alone": ladder.form.model}
            for pair in COMPARISONS:
                row["p_{}_{}".format(*pair).lower()] = (
                    ladder.tests[pair].p if pair in ladder.tests else np.nan
                )
            rows[form.variable] = row | {f"aic_{one.lower()}": ladder.aic.get(one, np.nan) for one in MODELS}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("predictor")

    @property
    def tests(self) -> pd.DataFrame:
        """The ladders' tests, a row each: ``predictor model against chisq df p``."""
        rows = [
            (ladder.form.variable, *pair, test.statistic, test.df, test.p)
            for ladder in self._selection.ladders
            for pair, test in ladder.tests.items()
        ]
        return pd.DataFrame(rows, columns=["predictor", "model", "against", "chisq", "df", "p"])

    @property
    def steps(self) -> pd.DataFrame:
        """The attempts to shrink a spline, in order; ``p`` is NaN where no test decided."""
        rows = [
            (
                s.variable,
                s.axis,
                str(s.before),
                str(s.after),
                s.test.p if s.test else np.nan,
                s.aic_change,
                s.kept,
            )
            for s in self._selection.steps
        ]
        return pd.DataFrame(
            rows, columns=["predictor", "axis", "before", "after", "p", "aic_change", "shrunk"]
        )

    def _document(self) -> Document:
        return selection_document(self._selection, self._call, self._final)


@explaining
def select_effects(
    formula: str,
    data: Any,
    *,
    likelihood: str | None = None,
    alpha: float = 0.05,
    eliminate: bool = True,
    subset: Any = None,
    id: Any = None,
) -> SelectedEffects:
    """Choose for each predictor whether its effect is linear, and whether it is constant in time.

    Each predictor alone is tested up the ladder CM (bx), NPH (b(t)x), NLL (r(x)), NPHNLL (b(t)r(x)),
    with cubic splines whose knots leave equal numbers of events between them. The chosen forms are
    fitted together. No predictor is dropped, and every fit uses the rows complete in the whole formula.

    Parameters
    ----------
    formula
        Strata and offsets are in every model. Interactions, their variables and special terms enter
        the joint model as written.
    likelihood
        ``"full"`` fits by `gcm`, and ``"partial"`` by `coxph`. The default is the full one, unless a
        stratum has fewer than 20 distinct event times.
    alpha
        The level of every test.
    eliminate
        In the joint model, shrink splines that have several non-significant coefficients.
    subset, id
        As in `coxph`.
    """
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise ArgumentError(f"alpha={alpha!r} is not a level. Give one between 0 and 1, such as 0.05.")
    along_rows = {"subset": subset, "id": id}
    request = Request.of(formula, data, **along_rows)
    repeat = partial(select, likelihood=likelihood, alpha=alpha, eliminate=eliminate)
    selection = repeat(request)
    for problem in selection.fitted.problems():
        warn(problem)
    call = argument_texts(select_effects, request, data, along_rows, repeat.keywords)
    # A resample has fewer distinct times, which must not change the likelihood.
    repeat = partial(repeat, likelihood="partial" if selection.baseline is None else "full")
    return SelectedEffects(selection, repeat, call, along_rows)
