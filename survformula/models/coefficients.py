"""The coefficients that a fit lists, which as in R include frailties that are not sparse."""

from typing import NamedTuple

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.models.fitted import Fitted

_PREFIXES = {"gamma": "gamma", "gaussian": "gauss"}


class Coefficients(NamedTuple):
    names: list[str]
    values: Floats
    covariance: Floats


def listed_coefficients(
    fitted: Fitted, chosen: Ints | slice | None = None, covariance: Floats | None = None
) -> Coefficients:
    """The `chosen` of the model's coefficients, with any frailties that are not sparse in their term's place.

    By default they are the reported ones, and the `covariance` of all is the fit's own.
    """
    model, effects, groups = fitted.model, fitted.estimate.groups, fitted.design.groups
    covariance = fitted.covariance if covariance is None else covariance
    order = np.arange(len(model.names))[model.reported if chosen is None else chosen]
    names, (values, joint) = model.names, fitted.as_reported(covariance)
    if groups is not None and groups.exact:
        assert effects is not None
        assert fitted.design.grouped_term is not None
        cross = -effects.response @ covariance
        if fitted.uncentring is not None:
            cross = cross @ fitted.uncentring.T
        cross[:, fitted.estimate.aliased] = np.nan
        place = order.searchsorted(fitted.run_of(fitted.design.grouped_term).start)
        order = np.insert(order, place, len(names) + np.arange(groups.count))
        names = [*names, *(f"{_PREFIXES[groups.distribution]}:{level}" for level in groups.levels)]
        values = np.concatenate([values, effects.effects])
        joint = np.block([[joint, cross.T], [cross, effects.covariance(covariance)]])
    return Coefficients(
        [names[j] for j in order.tolist()], values[order], joint.take(order, 0).take(order, 1)
    )
