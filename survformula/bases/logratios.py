"""Contrast matrices V that turn positive parts x into log-ratios, ``z = log(x) @ V.T``.

A sequential binary partition splits the D parts in two, and each group again, until single parts
remain. It is held as D - 1 rows of signs: "((a, b), c)" is [[1, 1, -1], [1, -1, 0]].
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from survformula.arrays import Floats, Ints
from survformula.errors import ArgumentError, DataError, suggestion

MAX_PARTS = 5000
_EXAMPLE = 'Write nested pairs, such as "((a, b), (c, d))".'


def pivot_signs(D: int, first: int = 0) -> Ints:
    """Each part against all later ones, after moving part ``first`` to the front."""
    _check_count(D)
    signs = np.empty((D - 1, D), dtype=int)
    order = [first, *range(first), *range(first + 1, D)]
    signs[:, order] = np.eye(D - 1, D, dtype=int) + np.tri(D - 1, D, dtype=int) - 1
    return signs


def parse_partition(text: str, names: Sequence[str]) -> Ints:
    """Signs from nested pairs: left over right, the outermost split first, depth first."""
    _check_count(len(names))
    positions = {name: position for position, name in enumerate(names)}
    written: list[int] = []
    splits = []  # (where the group opens, then the bounds of its two sides in `written`)
    groups = [[-1, 0]]
    wants_member = True
    for place, token in enumerate([*_tokens(text, names), ")"]):
        if not groups or wants_member == (token in (",", ")")):
            raise ArgumentError(f"sbp={text!r} has a misplaced comma or bracket. {_EXAMPLE}")
        wants_member = token in (",", "(")
        if token == "(":
            groups.append([place, len(written)])
        elif token == ",":
            groups[-1].append(len(written))
        elif token == ")":
            group = groups.pop()
            if len(group) > 3:
                raise ArgumentError(f"sbp={text!r} splits a group in more than two. {_EXAMPLE}")
            if len(group) == 3:
                splits.append((*group, len(written)))
        else:
            name = token if token in positions else token.strip("`")
            written.append(positions[name] if name in positions else part_position("sbp", name, names))
    if groups:
        raise ArgumentError(f"sbp={text!r} leaves a bracket open. {_EXAMPLE}")
    _check_each_once(written, names)
    signs = np.zeros((len(splits), len(names)), dtype=int)
    for row, (_, start, middle, end) in zip(signs, sorted(splits), strict=True):
        row[written[start:middle]], row[written[middle:end]] = 1, -1
    return signs


def check_partition(signs: Any, names: Sequence[str]) -> Ints:
    """The signs as integers, if their rows, in any order, are a full binary partition."""
    D = len(names)
    _check_count(D)
    layout = f"Give {D - 1} rows of +1, -1 and 0, with a column for each of {', '.join(names)}."
    try:
        matrix = np.atleast_2d(np.asarray(signs, dtype=float))
    except (TypeError, ValueError):
        raise ArgumentError(f"sbp is not a matrix of numbers. {layout}") from None
    if matrix.shape[1:] == (D,) and matrix.size:
        widest = matrix[np.count_nonzero(matrix, axis=1).argmax()]
        unused = ~matrix.any(axis=0)
        _check_each_once(np.flatnonzero(~unused if unused.any() else widest).tolist(), names)
    if matrix.shape != (D - 1, D):
        raise ArgumentError(f"sbp is {' x '.join(map(str, matrix.shape))}, not {D - 1} x {D}. {layout}")
    if not np.isin(matrix, (-1, 0, 1)).all():
        raise ArgumentError(f"sbp holds values other than signs. {layout}")
    unsplit = {np.ones(D, dtype=bool).tobytes()}
    for number in np.argsort(-np.count_nonzero(matrix, axis=1), kind="stable"):
        top, bottom = matrix[number] > 0, matrix[number] < 0
        if not (top.any() and bottom.any() and (top | bottom).tobytes() in unsplit):
            raise ArgumentError(
                f"sbp is not a sequential binary partition: row {number + 1} does not split in two a "
                "group that the other rows leave. Split all parts first, then each side of a split once."
            )
        unsplit ^= {(top | bottom).tobytes(), top.tobytes(), bottom.tobytes()}
    return matrix.astype(int)


def ward_signs(log_parts: Floats) -> Ints:
    """Ward's tree of the parts, whose distance is the standard deviation of their log-ratio."""
    from scipy.cluster.hierarchy import linkage

    D = log_parts.shape[1]
    _check_count(D)
    logs = log_parts[np.isfinite(log_parts).all(axis=1)]
    if len(logs) < 2:
        raise DataError('sbp="ward" needs at least two complete rows. Write the partition out instead.')
    covariance = np.cov(logs - logs.mean(axis=1, keepdims=True), rowvar=False)
    i, j = np.triu_indices(D, 1)
    variances = np.maximum(covariance[i, i] + covariance[j, j] - 2 * covariance[i, j], 0)
    members = [[part] for part in range(D)]
    signs = np.zeros((D - 1, D), dtype=int)
    for row, (top, bottom) in zip(signs, linkage(np.sqrt(variances), "ward")[:, :2].astype(int), strict=True):
        row[members[top]], row[members[bottom]] = 1, -1
        members.append(members[top] + members[bottom])
    return signs[::-1].copy()


def partition_signs(
    names: Sequence[str], sbp: Any = None, pivot: Any = None, log_parts: Floats | None = None
) -> Ints:
    """The partition that ``sbp=`` or ``pivot=`` asks for; only "ward" reads ``log_parts``."""
    if sbp is None:
        return pivot_signs(len(names), 0 if pivot is None else part_position("pivot", pivot, names))
    if pivot is not None:
        raise ArgumentError("sbp= and pivot= each choose the coordinates. Give only one of them.")
    if isinstance(sbp, str) and sbp == "ward":
        if log_parts is None:
            raise ArgumentError('sbp="ward" is learned from parts, and there are none here. Write it out.')
        return ward_signs(log_parts)
    if isinstance(sbp, str):
        return parse_partition(sbp, names)
    labels = [str(label) for label in getattr(sbp, "columns", ())]
    if set(labels) & set(names) and labels != list(names):
        order = [part_position("sbp", label, names) for label in labels]
        _check_each_once(order, names)
        sbp = np.asarray(sbp)[:, np.argsort(order)]
    return check_partition(sbp, names)


def balance_matrix(signs: Ints) -> Floats:
    """Orthonormal rows: r parts over s give sqrt(rs / (r + s)) times the difference in mean log."""
    top, bottom = np.asarray(signs) > 0, np.asarray(signs) < 0
    r, s = top.sum(axis=1, keepdims=True), bottom.sum(axis=1, keepdims=True)
    return np.sqrt(r * s / (r + s)) * (top / r - bottom / s)


def alr_matrix(D: int, ref: int) -> Floats:
    """Each other part, in order, over the part at position ``ref``."""
    _check_count(D)
    identity = np.eye(D)
    return np.delete(identity, ref, axis=0) - identity[ref]


def describe_balance(row: Any, names: Sequence[str]) -> str:
    """The parts on top and those below, as in "LIPA, MVPA / S, SB"."""
    sides = (np.flatnonzero(np.asarray(row) * sign > 0).tolist() for sign in (1, -1))
    return " / ".join(", ".join(names[part] for part in side) for side in sides)


def part_position(argument: str, part: Any, names: Sequence[str]) -> int:
    """Where the part that an argument names stands."""
    if str(part) not in names:
        advice = suggestion(str(part), names) or f"Use one of {', '.join(names)}."
        raise ArgumentError(f"{argument} names {part}, which is not one of the parts. {advice}")
    return list(names).index(str(part))


def _tokens(text: str, names: Sequence[str]) -> list[str]:
    # A part may itself hold brackets or commas, as I(a + b) does.
    awkward = sorted((name for name in names if set(name) & set("(),")), key=len, reverse=True)
    pattern = "|".join([*map(re.escape, awkward), r"`[^`]*`", r"[(),]", r"[^(),\s][^(),]*"])
    return [token.strip() for token in re.findall(pattern, text)]


def _check_each_once(positions: list[int], names: Sequence[str]) -> None:
    counts = Counter(positions)
    faults = {
        "leaves out": [name for part, name in enumerate(names) if not counts[part]],
        "repeats": [name for part, name in enumerate(names) if counts[part] > 1],
    }
    if found := " and ".join(f"{fault} {', '.join(parts)}" for fault, parts in faults.items() if parts):
        raise ArgumentError(f"sbp {found}. Its outermost split must hold every part once.")


def _check_count(D: int) -> None:
    if D < 2:
        raise DataError(f"Log-ratios need at least two parts, not {D}. Give every part of the whole.")
    if D > MAX_PARTS:
        raise DataError(f"{D} parts exceed the limit of {MAX_PARTS}. Merge parts, or check the orientation.")
