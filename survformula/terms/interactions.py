"""The profile of an interaction: each part along its own axes, crossed with the others."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from survformula.terms.axes import by_axis
from survformula.terms.base import Columns, Profile, Rows, Term
from survformula.terms.covariate import Covariate
from survformula.terms.profiles import along_variables, cross_profiles, layers, row_values


def _with_every_level(part: Term) -> Term:
    if part.inner is not None:
        return part.changed(inner=_with_every_level(part.inner))
    return part.changed(compares_levels=False) if isinstance(part, Covariate) else part


def _part_profile(part: Term, contrasts: bool, fitted: Rows, at: Any = None, ref: Any = None) -> Profile:
    own = (part if contrasts else _with_every_level(part)).profile(fitted.data, at, ref)
    return own or along_variables([part], fitted, at, ref, partial(part.columns, contrasts=contrasts))


def _shares(given: Any, argument: str, names: list[list[str]], first: int) -> list[Any] | None:
    """What each part gets of an argument, by the `names` of its axes; None if it cannot be divided."""
    if isinstance(given, pd.DataFrame):
        owners = [j for j, own in enumerate(names) if given.columns.isin(own).any()]
        return [given if j in owners else None for j in range(len(names))] if len(owners) == 1 else None
    if not isinstance(given, Mapping):
        return [given if j == first else None for j in range(len(names))]
    by_axis(given, argument, list(dict.fromkeys(name for own in names for name in own)))
    return [{name: given[name] for name in own if name in given} or None for own in names]


def interaction_profile(
    parts: Sequence[Term],
    contrasts: Sequence[bool],
    columns: Callable[[Rows], Columns],
    fitted: Rows,
    at: Any,
    ref: Any,
) -> Profile:
    """Plain values in `at` and `ref` belong to the first part that is no factor.

    Parts that share a variable cannot move apart, nor can a reference for several be taken a part at a
    time. Then the whole term's `columns` are evaluated along all its variables.
    """
    variables = [
        name for part in parts for name in part.all_variables if row_values(fitted, name) is not None
    ]
    if len(set(variables)) < len(variables):
        return along_variables(parts, fitted, at, ref, columns)
    defaults = [_part_profile(*pair, fitted) for pair in zip(parts, contrasts, strict=True)]
    names = [[*part.all_variables, *profile.axes] for part, profile in zip(parts, defaults, strict=True)]
    first = next((j for j, part in enumerate(parts) if not layers(part)[-1].levels), 0)
    ats, refs = _shares(at, "at", names, first), _shares(ref, "ref", names, first)
    if ats is None or refs is None or sum(one is not None for one in refs) > 1:
        return along_variables(parts, fitted, at, ref, columns)
    profile, *others = (
        _part_profile(part, coding, fitted, *given)
        for part, coding, *given in zip(parts, contrasts, ats, refs, strict=True)
    )
    for part, other in zip(parts[1:], others, strict=True):
        # The columns follow the design's order, in which a function of time varies fastest.
        profile = cross_profiles(profile, other, inner_columns_first=not part.varies_in_time)
    return profile
