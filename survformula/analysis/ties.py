"""A Cox fit's estimates under another treatment of ties."""

from dataclasses import replace

from survformula.models.cox import CoxModel
from survformula.models.fitted import Fitted


def ties_of(fitted: Fitted) -> str | None:
    """None for a model that has no ties to treat."""
    return fitted.model.ties if isinstance(fitted.model, CoxModel) else None


def with_ties(fitted: Fitted, ties: str) -> Fitted:
    """The same coefficients and covariance, with risk sets and a baseline that treat ties another way."""
    assert isinstance(fitted.model, CoxModel)
    if ties == fitted.model.ties:
        return fitted
    other = replace(fitted, model=replace(fitted.model, ties=ties))
    other.covariance = fitted.covariance
    return other
