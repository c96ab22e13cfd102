"""Log-ratio transforms and zero replacement as plain functions.

Each takes rows of parts. A pandas or polars frame gives a frame of the same kind (on the same
index), a pandas Series is one composition and gives a Series, and anything else gives an array.
The parts of an array are named x1, x2 and so on. A row with a missing part is missing throughout.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from survformula.api.r_arguments import explaining
from survformula.arrays import Floats
from survformula.bases.checks import finite_numbers
from survformula.bases.logratios import alr_matrix, balance_matrix, part_position, partition_signs
from survformula.bases.zeros import check_parts, learn_replacement
from survformula.errors import ArgumentError, DataError


def closure(x: Any, total: float = 1.0) -> Any:
    """Rescale each row to sum to ``total``. Zeros stay zero.

    Parameters
    ----------
    x : frame, Series or array
        Rows of parts.
    total : float
        The sum of each row of the result, such as 1440 for the minutes of a day.
    """
    parts, names = _read(x)
    check_parts(parts, names, allow_zeros=True)
    return _like(x, read_total(total) * parts / parts.sum(axis=1, keepdims=True))


def clr(x: Any) -> Any:
    """Centred log-ratios: the log of each part over its row's geometric mean.

    Parameters
    ----------
    x : frame, Series or array
        Rows of positive parts.
    """
    logs, _ = _read_logs(x)
    return _like(x, logs - logs.mean(axis=1, keepdims=True))


def alr(x: Any, ref: str | None = None) -> Any:
    """Additive log-ratios: the log of each other part over ``ref``, in columns named like ``S/MVPA``.

    Parameters
    ----------
    x : frame, Series or array
        Rows of positive parts.
    ref : str, optional
        The name of the denominator; by default the last part.
    """
    logs, names = _read_logs(x)
    position = len(names) - 1 if ref is None else part_position("ref", ref, names)
    ratios = logs @ alr_matrix(len(names), position).T
    return _like(x, ratios, [f"{name}/{names[position]}" for name in names if name != names[position]])


def ilr(x: Any, sbp: Any = None, pivot: str | None = None) -> Any:
    """Isometric log-ratios: D - 1 orthonormal balances, in columns ``ilr1``, ``ilr2`` and so on.

    A balance of r parts over s is sqrt(rs / (r + s)) times the difference in their mean logs. By
    default, balance i sets part i against all later parts.

    Parameters
    ----------
    x : frame, Series or array
        Rows of D positive parts.
    sbp : str or matrix, optional
        A sequential binary partition: nested pairs such as ``"((a, b), (c, d))"``, a (D - 1) x D
        matrix of +1, -1 and 0, or ``"ward"`` for Ward's tree of these rows.
    pivot : str, optional
        The part to move to the front of the default order.
    """
    logs, names = _read_logs(x)
    balances = logs @ balance_matrix(partition_signs(names, sbp, pivot, logs)).T
    return _like(x, balances, [f"ilr{number}" for number in range(1, len(names))])


@explaining
def ilr_inverse(z: Any, sbp: Any = None, pivot: str | None = None, parts: Sequence[str] | None = None) -> Any:
    """The compositions, closed to 1, whose balances are ``z``.

    Parameters
    ----------
    z : frame, Series or array
        Rows of D - 1 balances.
    sbp, pivot : optional
        As given to `ilr`.
    parts : list of str, optional
        The names of the D parts, in order; by default x1, x2 and so on.
    """
    balances, _ = _read(z)
    count = balances.shape[1] + 1
    names = _numbered(count) if parts is None else [str(part) for part in parts]
    if len(set(names)) != count or len(names) != count:
        raise ArgumentError(
            f"{count - 1} balances come from {count} parts. Give parts= {count} different names."
        )
    if np.isinf(balances).any():
        raise DataError(
            "A balance is infinite, as when a part is zero. Replace zeros before taking balances."
        )
    logs = balances @ balance_matrix(partition_signs(names, sbp, pivot))
    amounts = np.exp(logs - logs.max(axis=1, keepdims=True))
    return _like(z, amounts / amounts.sum(axis=1, keepdims=True), names)


def lr_em(frame: Any, dl: Any = None) -> Any:
    """Replace zeros by the log-ratio EM algorithm of Palarea-Albaladejo and Martín-Fernández (2008).

    Positive parts are left alone, unless all rows share one total; then rows are rescaled to it.
    No row or part is ever removed.

    Parameters
    ----------
    frame : frame or array
        Rows of parts, of which at least one is never zero.
    dl : float, sequence or dict, optional
        The detection limit in the data's units: one number, or one a part (in order or by name).
        By default each part's smallest positive value.
    """
    return _replace_zeros(frame, "lrem", dl)


def mult_repl(frame: Any, dl: Any = None) -> Any:
    """Replace zeros multiplicatively, so that each is 65% of its limit when its row keeps its total.

    Positive parts are left alone, unless all rows share one total; then rows are rescaled to it.

    Parameters
    ----------
    frame : frame, Series or array
        Rows of parts.
    dl : float, sequence or dict, optional
        As in `lr_em`.
    """
    return _replace_zeros(frame, "multiplicative", dl)


def read_total(total: Any) -> float:
    """The whole that parts sum to."""
    values = finite_numbers("total", total)
    if len(values) != 1 or values[0] <= 0:
        raise ArgumentError(f"total={total!r} cannot be the sum of parts. Give one positive number.")
    return float(values[0])


def _replace_zeros(x: Any, method: str, dl: Any) -> Any:
    parts, names = _read(x)
    return _like(x, learn_replacement(parts, method, dl, names)(parts))


def _read_logs(x: Any) -> tuple[Floats, list[str]]:
    parts, names = _read(x)
    check_parts(parts, names)
    return np.log(parts), names


def _read(x: Any) -> tuple[Floats, list[str]]:
    """A matrix with a row for each composition, and the names of its columns."""
    table = x.to_frame().T if isinstance(x, pd.Series) else x
    if not hasattr(table, "columns"):
        values = np.atleast_2d(_numbers(table, "The array"))
        names = _numbered(values.shape[1])
    else:
        names = [str(label) for label in table.columns]
        if len(set(names)) < len(names):
            raise DataError(f"Two parts share a name among {', '.join(names)}. Give each part once.")
        values = np.array([_numbers(table[label], f"The column {label}") for label in table.columns]).T
    if values.ndim != 2 or not names:
        raise DataError(f"The data has shape {values.shape}. Give a row a composition and a column a part.")
    return values, names


def _numbers(values: Any, what: str) -> Floats:
    try:
        if isinstance(values, pd.Series):
            return values.to_numpy(dtype=float, na_value=np.nan)
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise DataError(f"{what} does not hold one number a cell. Pass only the numeric parts.") from None


def _like(x: Any, values: Floats, labels: Sequence[str] | None = None) -> Any:
    """Values in the kind of container that x is, under its own labels unless others are given."""
    if isinstance(x, pd.Series):
        return pd.Series(values[0], index=labels or x.index, name=x.name)
    if isinstance(x, pd.DataFrame):
        return pd.DataFrame(values, index=x.index, columns=labels or x.columns)
    if hasattr(x, "columns"):
        return type(x)(dict(zip(labels or x.columns, values.T, strict=True)))
    return values[0] if np.ndim(x) == 1 else values


def _numbered(count: int) -> list[str]:
    return [f"x{number}" for number in range(1, count + 1)]
