"""Microbial signatures of survival (Pujolassos, Susin and Calle 2024)."""

from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survformula.analysis.cross_validation import assign_folds, check_options, cross_validate, read_rule
from survformula.analysis.signature import Signature, adjustment_offsets
from survformula.api.calls import argument_texts
from survformula.api.coxnet import ValidatedPath
from survformula.api.r_arguments import explaining
from survformula.api.survfit import survfit
from survformula.bases.checks import whole_number
from survformula.engine.net_path import Grid
from survformula.errors import ArgumentError, choose
from survformula.formula.request import Request
from survformula.models.coxnet import MAX_FEATURES, NetModel, NetSettings, fit_net
from survformula.models.signature import signature_design
from survformula.report import coxnet as printouts
from survformula.report import coxnet_plots
from survformula.report.document import Document, Printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class MicrobialSignature(Printable):
    """A log-contrast of taxa that predicts the hazard.

    Attributes
    ----------
    contrast : Series
        Each taxon's coefficient on the log-hazard scale. They sum to 0.
    signature : Series
        Those above the threshold in size, from the largest down, scaled to absolute sum 2. It may be empty.
    lambda_ : float
        The penalty chosen.
    cv : ValidatedPath
        The path over all the log-ratios, with its cross-validation.
    cv_cindex, cv_cindex_se : float
        The cross-validated C of the microbial score at ``lambda_``.
    """

    def __init__(self, signature: Signature, call: Mapping[str, str]) -> None:
        self._signature, self._call, self.lambda_ = signature, dict(call), signature.solution.lam
        self.contrast = pd.Series(signature.contrast, list(signature.term.parts), name="contrast", copy=True)
        self.signature = pd.Series(signature.balance, dtype=float, name="signature")
        of_path = {
            name: text for name, text in call.items() if name not in ("lambda_", "nvar", "coef_threshold")
        }
        self.cv = ValidatedPath(signature.fit, signature.validation, of_path)
        self.cv_cindex, self.cv_cindex_se = signature.validation.at(self.lambda_)
        self.n, self.nevent = self.cv.n, self.cv.nevent

    @property
    def microbial_score(self) -> pd.Series:
        """``contrast`` times the logs of the taxa, on the index of the rows used."""
        return self.predict()

    @property
    def risk_score(self) -> pd.Series:
        """The microbial score plus the linear predictor of the other terms."""
        return self.predict(type="risk_score")

    @cached_property
    def cindex(self) -> float:
        """The apparent C of the risk score."""
        return self._signature.concordance(with_offset=True)

    @cached_property
    def microbial_cindex(self) -> float:
        """The apparent C of the microbial score, to set beside ``cv_cindex``."""
        return self._signature.concordance(with_offset=False)

    def predict(self, newdata: Any = None, type: str = "microbial_score") -> pd.Series:
        """Score new samples, which need only the taxa whose ``contrast`` is not 0.

        Zeros are treated as in the fit. ``type="risk_score"`` needs the other terms' columns too.
        """
        choose("type", type, ("microbial_score", "risk_score"))
        score, index = self._signature.microbial_scores(newdata)
        return pd.Series(
            score + self._signature.offsets(newdata) if type == "risk_score" else score, index, name=type
        )

    def summary(self) -> "MicrobialSignature":
        """The result itself, whose printout is its summary."""
        return self

    @explaining
    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the signature: a bar for each taxon."""
        return coxnet_plots.plot_signature(self._signature, ax)

    def _threshold(self, given: float | None) -> float:
        if not self._signature.contrast.any():
            raise ArgumentError(f"{printouts.empty_reason(self._signature)} Every sample has the same score.")
        score = self._signature.microbial_scores()[0]
        threshold = float(np.median(score)) if given is None else given
        if not (isinstance(threshold, Real) and score.min() <= threshold < score.max()):
            raise ArgumentError(
                f"threshold={threshold!r} does not split the scores. "
                f"Give a number between {score.min():.4g} and {score.max():.4g}."
            )
        return threshold

    @explaining
    def plot_scores(self, threshold: float | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each sample's time and event in order of microbial score, with a line at ``threshold``."""
        return coxnet_plots.plot_scores(self._signature, self._threshold(threshold), ax)

    def plot_survival(
        self, threshold: float | None = None, *, ax: "Axes | None" = None, **options: Any
    ) -> "Axes":
        """Draw Kaplan-Meier curves for microbial scores above ``threshold`` (the median) and the rest.

        ``options`` are those of a curve's ``plot``. The log-rank test reuses the data that chose the
        score, so its p is too small.
        """
        high, rows = self.microbial_score.to_numpy() > self._threshold(threshold), self._signature.follow_up
        columns = {
            "stop": rows.stop,
            "event": rows.event,
            "score": pd.Categorical.from_codes(high * 1, ["low", "high"]),
        }
        if rows.start is not None:
            columns["start"] = rows.start
        formula = f"Surv({'' if rows.start is None else 'start, '}stop, event) ~ score"
        return survfit(formula, columns, weights=rows.weights).plot(ax=ax, **options)

    def _document(self) -> Document:
        return printouts.signature_document(self._signature, self._call)


def _check_choice(lambda_: Any, nvar: Any, threshold: Any) -> None:
    if isinstance(lambda_, str):
        read_rule(lambda_)
    elif not (isinstance(lambda_, Real) and 0 <= float(lambda_) < np.inf):
        raise ArgumentError(
            f'lambda_={lambda_!r} cannot be used. Give "lambda.1se", "lambda.min" or a number from 0.'
        )
    if nvar is not None:
        whole_number("nvar", nvar, 0, MAX_FEATURES)
    if not (isinstance(threshold, Real) and float(threshold) >= 0):
        raise ArgumentError(f"coef_threshold={threshold!r} cannot be used. Give a number from 0.")


@explaining
def coda_coxnet(
    formula: str,
    data: Any,
    alpha: float = 0.9,
    lambda_: str | float = "lambda.1se",
    *,
    nvar: int | None = None,
    coef_threshold: float = 0,
    nfolds: int = 10,
    foldid: Any = None,
    ties: str = "efron",
    seed: Any = None,
    n_jobs: int | None = None,
    weights: Any = None,
    subset: Any = None,
    id: Any = None,
) -> MicrobialSignature:
    """Find a microbial signature: the elastic net on all pairwise log-ratios, cross-validated by C.

    The other terms are fitted first by `coxph`, and enter as an offset. Arguments that are not listed
    here are those of `cv_coxnet`.

    Parameters
    ----------
    formula
        With one ``logratios()`` term, as in ``'Surv(time, status) ~ logratios(starts_with("g_")) + sex'``.
    lambda_
        ``"lambda.1se"``, ``"lambda.min"`` or a number.
    nvar
        In place of ``lambda_``, take the last step that has at most this many log-ratios.
    coef_threshold
        Leave taxa whose coefficient is no larger than this out of ``signature``. The scores keep them.
    """
    _check_choice(lambda_, nvar, coef_threshold)
    check_options("C", n_jobs)
    settings, rows = NetSettings(alpha, ties, Grid()), {"weights": weights, "subset": subset, "id": id}
    request = Request.of(formula, data, **rows)
    design = signature_design(request, ties)
    model = NetModel(design.taxa, settings, adjustment_offsets(design.adjustment))
    folds, fit = assign_folds(model, nfolds, foldid, seed), fit_net(model)
    validation = cross_validate(fit, folds, "C", n_jobs)
    if nvar is None:
        solution = fit.at(validation.chosen(lambda_) if isinstance(lambda_, str) else float(lambda_))
    else:
        solution = fit.last_within(nvar)
    options = {"alpha": alpha, "lambda_": lambda_, "nvar": nvar, "coef_threshold": coef_threshold}
    options |= {"nfolds": nfolds, "foldid": foldid, "ties": ties, "seed": seed}
    call = argument_texts(coda_coxnet, request, data, rows, options)
    return MicrobialSignature(Signature(fit, validation, design.adjustment, solution, coef_threshold), call)
