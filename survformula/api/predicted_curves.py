"""``survfit`` of a hazard model: checked options in, curves out."""

from dataclasses import replace
from typing import Any

from survformula.analysis.curves import Confidence
from survformula.analysis.predicted_curves import (
    Profiles,
    SubjectPaths,
    predicted_survival,
    reference_profiles,
    row_profiles,
    subject_paths,
)
from survformula.analysis.product_form import product_form
from survformula.analysis.ties import ties_of, with_ties
from survformula.api.curves import SurvivalCurves
from survformula.errors import ArgumentError
from survformula.models.fitted import Fitted
from survformula.report.curves import Heading


def hazard_curves(
    fitted: Fitted,
    newdata: Any,
    confidence: Confidence,
    heading: Heading,
    *,
    se_fit: bool = True,
    start_time: float | None = None,
    id: Any = None,
    stype: int = 2,
    ctype: int | None = None,
) -> SurvivalCurves:
    """The curves of new rows, of subjects' paths through them, or of the mean row."""
    _check_stype(fitted, stype, id)
    fitted = _with_ctype(fitted, ctype)
    curves: Profiles | SubjectPaths
    if id is not None:
        if newdata is None or start_time is not None:
            raise ArgumentError("id= needs newdata, and no start_time: a path starts with its first row.")
        curves = subject_paths(fitted, newdata, id)
    elif newdata is None:
        curves = reference_profiles(fitted)
    else:
        curves, dropped = row_profiles(fitted, newdata)
        heading = replace(heading, dropped=dropped)
    estimate = predicted_survival(curves, confidence, se_fit, start_time)
    if stype == 1:
        assert isinstance(curves, Profiles)
        estimate = product_form(curves, estimate, start_time)
    return SurvivalCurves(estimate, heading)


def _check_stype(fitted: Fitted, stype: int, id: Any) -> None:
    has_product_form = ties_of(fitted) is not None and not fitted.design.varies_in_time and id is None
    if stype != 2 and not (stype == 1 and has_product_form):
        raise ArgumentError(
            f"stype={stype!r} cannot be used. Give 2, or 1 with a Cox model whose rows stay the same over "
            "time, with no id=."
        )


def _with_ctype(fitted: Fitted, ctype: int | None) -> Fitted:
    if ctype is None:
        return fitted
    if ctype not in (1, 2) or ties_of(fitted) is None:
        raise ArgumentError(
            f"ctype={ctype!r} cannot be used. Give 1 or 2 with a Cox model, and else drop it."
        )
    return with_ties(fitted, "efron" if ctype == 2 else "breslow")
