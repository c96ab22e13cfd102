"""The concordance of a fit, or of the variables of a formula, with survival times."""

from collections.abc import Mapping
from math import isnan
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from survformula.analysis.concordance import fit_concordance
from survformula.analysis.outcomes import new_cohort, require_event_times
from survformula.api.calls import argument_texts, setting_text, variable_name
from survformula.api.estimates import fitted_of
from survformula.api.r_arguments import explaining
from survformula.arrays import Floats
from survformula.engine import concordance as engine
from survformula.errors import ArgumentError, DataError
from survformula.formula.evaluator import Evaluator
from survformula.formula.groups import group_variables
from survformula.formula.nodes import Node
from survformula.formula.request import Request
from survformula.formula.sample import draw_sample
from survformula.formula.values import Coded, Factor
from survformula.report.document import Document, Printable
from survformula.report.scores import PAIR_COUNTS, concordance_document

_MOST_STRATA_SHOWN = 10


class Concordance(Printable):
    """The result of `concordance`.

    Attributes
    ----------
    concordance, se : float
        Series by variable, for a formula that has several.
    n : int
        The rows used.
    """

    def __init__(
        self,
        found: Mapping[str, engine.Concordance],
        strata: Factor | None,
        call: Mapping[str, str],
        n: int,
        n_missing: int = 0,
    ) -> None:
        self._found, self._call, self.n, self._n_missing = found, call, n, n_missing
        first, *others = found.values()
        self.concordance: Any = first.concordance
        self.se: Any = first.se
        self._labels: list[str] | None = None
        self._counts = np.array([one.by_stratum.sum(axis=0) for one in found.values()])
        if others:
            self._labels = list(found)
            self.concordance = pd.Series({name: one.concordance for name, one in found.items()})
            self.se = pd.Series({name: one.se for name, one in found.items()})
        elif strata is not None and 1 < len(first.by_stratum) <= min(_MOST_STRATA_SHOWN, len(strata.levels)):
            self._labels, self._counts = list(strata.levels[: len(first.by_stratum)]), first.by_stratum

    @property
    def count(self) -> pd.Series | pd.DataFrame:
        """The weighted counts of pairs; a frame by variable, or by stratum if there are up to ten."""
        names = [name.replace(".", "_") for name in PAIR_COUNTS]
        if self._labels is None:
            return pd.Series(self._counts[0], names, name="count")
        return pd.DataFrame(self._counts, self._labels, names)

    def _document(self) -> Document:
        return concordance_document(
            self._call, self.n, self._n_missing, self._found, self._labels, self._counts
        )


@explaining
def concordance(
    fit: Any,
    newdata: Any = None,
    timewt: str = "n",
    ymax: float | None = None,
    *,
    data: Any = None,
    reverse: bool = False,
    weights: Any = None,
    cluster: Any = None,
    subset: Any = None,
) -> Concordance:
    """The share of comparable pairs that are ranked in the order of their event times.

    A pair is an event and a row of its stratum that outlives it; tied ranks count a half. A fit with
    time-varying terms ranks both by their hazards at that event. The error is the infinitesimal
    jackknife.

    Parameters
    ----------
    fit
        Any fit, or a formula such as ``"Surv(time, status) ~ score"``.
    newdata, data
        The rows to score, by either name. The default is a fit's own, with its weights and clusters.
    timewt
        The weight of an event time: ``"n"`` (Harrell's C), ``"S"``, ``"S/G"``, ``"n/G2"`` (Uno's) or ``"I"``.
    ymax
        Later events start no pair.
    reverse
        For a formula: a higher value means an earlier event, as with a risk score.
    weights, cluster, subset
        Of the rows given, as in `coxph`. As in R, new data does not inherit those of the fit.
    """
    if data is not None and newdata is not None:
        raise ArgumentError("data= and newdata= are two names for the rows to score. Give one.")
    if ymax is not None and (not isinstance(ymax, Real) or isnan(ymax)):
        raise ArgumentError(f"ymax={ymax!r} must be a time.")
    data = newdata if data is None else data
    along_rows = {"weights": weights, "subset": subset, "cluster": cluster}
    if isinstance(fit, str):
        return _of_formula(Request.of(fit, data, **along_rows), data, along_rows, timewt, ymax, reverse)
    fitted = fitted_of(fit, "concordance")
    if reverse:
        raise ArgumentError("A fit knows which way its predictions run. Drop reverse=.")
    request = scoring_request(data, **along_rows)
    cohort = None if request is None else new_cohort(fitted, request)
    call = {"object": variable_name(fit, "fit")}
    call |= {} if data is None else {"newdata": variable_name(data, "newdata")}
    settings = along_rows | {"ymax": ymax, "timewt": None if timewt == "n" else timewt}
    call |= {name: setting_text(value) for name, value in settings.items() if value is not None}
    found, n = fit_concordance(fitted, cohort, timewt, ymax), fit.n if cohort is None else len(cohort.known)
    return Concordance({"fit": found}, fitted.design.sample.strata, call, n)


def scoring_request(newdata: Any, **along_rows: Any) -> Request | None:
    """New data with the arguments that run along its rows; None stands for the fitted rows."""
    if newdata is not None:
        return Request.of("~ 1", newdata, **along_rows)
    for name, value in along_rows.items():
        if value is not None:
            raise ArgumentError(
                f"{name}= describes the rows of newdata; a fit's own rows keep what the fitter was given. "
                "Pass the data as newdata= too."
            )
    return None


def _of_formula(
    request: Request, data: Any, along_rows: dict[str, Any], timewt: str, ymax: float | None, reverse: bool
) -> Concordance:
    formula, evaluator = request.parsed, Evaluator(request.tables[0], request.scope)
    variables = [node for node in group_variables(formula, "concordance") if node not in formula.strata]
    if not variables:
        raise ArgumentError(f"{request.formula} has nothing to rank by. Name a variable after the ~.")
    scores = {node.label: _ranking(node, evaluator) for node in variables}
    sample = draw_sample(request, formula, evaluator, map(np.isnan, scores.values()))
    response = sample.response
    require_event_times(response)
    if response.states:
        raise DataError(
            "concordance() needs one kind of event, but the status is a factor. "
            f'Pick one, as in Surv(time, event == "{response.states[0]}").'
        )
    sample.require_events()
    options: dict[str, Any] = {"start": response.start, "weights": sample.weights, "cluster": sample.cluster}
    options |= {"strata": None if sample.strata is None else sample.strata.codes}
    options |= {"timewt": timewt, "ymax": ymax}
    sign, event = 1 if reverse else -1, response.event > 0
    found = {
        label: engine.concordance(sign * score[sample.rows], response.stop, event, **options)
        for label, score in scores.items()
    }
    settings = {"ymax": ymax, "timewt": timewt, "reverse": reverse}
    texts = argument_texts(concordance, request, data, along_rows, settings)
    return Concordance(
        found, sample.strata, {"object": texts.pop("formula"), **texts}, sample.n, sample.n_missing
    )


def _ranking(node: Node, evaluator: Evaluator) -> Floats:
    """Numbers in the order of a variable's values."""
    if not isinstance(evaluator.vector(node), Coded):
        values = evaluator.numeric(node)
        # Ties are judged on the scale of the values, which an infinite one would swamp.
        return values if not np.isinf(values).any() else pd.Series(values).rank().to_numpy()
    factor = evaluator.factor(node)
    if len(factor.levels) > 2 and not factor.ordered:
        message = f"{node.label} has {len(factor.levels)} levels in no order, so it ranks nothing."
        raise node.error(message, "Use ordered(), or score a fit of it.", DataError)
    return np.where(factor.codes < 0, np.nan, factor.codes)
