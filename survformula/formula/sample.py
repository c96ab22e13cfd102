"""The rows that a fit uses, with everything about them but the covariates."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survformula.arrays import Bools, Floats, Ints, all_true, any_true
from survformula.caching import cached_property
from survformula.errors import ArgumentError, DataError
from survformula.formula.algebra import Formula
from survformula.formula.columns import holds_arrays, read_column
from survformula.formula.evaluator import Evaluator
from survformula.formula.labels import listing
from survformula.formula.nodes import Name, Node
from survformula.formula.parser import parse_expression
from survformula.formula.request import Request
from survformula.formula.response import Response, read_response
from survformula.formula.values import Coded, Factor, Logical, Value, cross, kind_of, missing_rows


@dataclass(eq=False)
class Sample:
    """The rows left after ``subset`` and the dropping of incomplete ones.

    ``rows`` are their positions in the table, or ``slice(None)`` for all. ``cluster`` and ``id`` number
    the groups from 0 as they first appear, and ``id_values[id]`` gives each row's id as the user wrote it.
    """

    rows: Ints | slice
    n: int
    n_missing: int
    table_index: pd.Index
    response: Response
    weights: Floats | None = None
    offset: Floats | None = None
    strata: Factor | None = None
    cluster: Ints | None = None
    id: Ints | None = None
    id_values: Any = None

    @cached_property
    def index(self) -> pd.Index:
        """The data's labels of the rows used."""
        return self.table_index[self.rows]

    def require_events(self) -> None:
        """Refuse data in which every row that counts is censored."""
        event = self.response.event
        if not any_true((event if self.weights is None else event * self.weights) != 0):
            counted = "rows used" if self.weights is None else "rows used, counting their weights"
            raise DataError(
                f"There are no events: {self.response.names.get('event', 'the status')} marks none among the "
                f"{self.n:,} {counted}. Check its coding (0/1, 1/2 or FALSE/TRUE) and any subset."
            )


class _Grouping(NamedTuple):
    """Each row's position among the `labels`, which stand as they first appear; -1 if it is missing."""

    codes: Ints
    labels: Any

    def take(self, rows: Ints | slice) -> _Grouping:
        codes, kept = pd.factorize(self.codes[rows])
        return _Grouping(codes, self.labels.take(kept))


def draw_sample(
    request: Request,
    formula: Formula,
    evaluator: Evaluator,
    missing: Iterable[Bools | None] = (),
    response: Response | None = None,
    timefix: bool = True,
) -> Sample:
    """Read the response, strata, offset, weights and groups, and keep the complete rows of the subset.

    ``missing`` marks the rows that the covariates lack. A formula without ``Surv()`` needs a ``response``.
    """
    table = evaluator.table
    if not table.n:
        raise DataError("The data has no rows.")
    if response is None:
        response = read_response(left_side(formula), evaluator)
    strata, offset = _crossed_strata(formula, evaluator), read_offset(formula, evaluator)
    weights = None if request.weights is None else _weights(request, evaluator)
    cluster, ids = _cluster(request, formula, evaluator), _groups(request, "id", evaluator)
    # As in R, a column that was only subtracted (. - x) still counts towards a complete row.
    removed = [evaluator.per_row(node) for node in formula.removed if isinstance(node, Name)]
    masks = [missing_rows(value) for value in (strata, offset, weights, *removed) if value is not None]
    masks += [groups.codes < 0 for groups in (cluster, ids) if groups is not None]
    incomplete = response.missing
    for mask in (*missing, *masks):
        if mask is not None:
            incomplete = incomplete | mask
    chosen = None if request.subset is None else _subset(request, evaluator)
    keep = ~incomplete if chosen is None else chosen & ~incomplete
    n = table.n if all_true(keep) else int(np.count_nonzero(keep))
    if not n:
        raise _nothing_left(request, formula, evaluator, chosen)
    rows = slice(None) if n == table.n else keep.nonzero()[0]
    if n < table.n:
        response = response.take(rows)
        cluster, ids = (None if groups is None else groups.take(rows) for groups in (cluster, ids))
    sample = Sample(
        rows=rows,
        n=n,
        n_missing=(table.n if chosen is None else int(np.count_nonzero(chosen))) - n,
        table_index=table.index,
        response=response.with_ties_merged() if timefix else response,
        weights=None if weights is None else weights[rows],
        offset=None if offset is None else offset[rows],
        strata=None if strata is None else strata.take(rows).without_unused(),
        cluster=None if cluster is None else cluster.codes,
        id=None if ids is None else ids.codes,
        id_values=None if ids is None else ids.labels.to_numpy(),
    )
    _check_values(sample, request, formula)
    return sample


def left_side(formula: Formula) -> Node:
    """The response, which the formula must have."""
    if formula.response is None:
        message, remedy = "The formula has no left-hand side.", "Write Surv(time, status) before the ~."
        raise parse_expression(formula.text).error(message, remedy)
    return formula.response


def needs_robust_errors(event: Floats, cluster: Ints | None, id: Ints | None, weights: Floats | None) -> bool:
    """R's rule: clusters, a subject with several events, or fractional weights."""
    return (
        cluster is not None
        or (id is not None and bool(np.bincount(id[event > 0]).max(initial=0) > 1))
        or (weights is not None and any_true(weights != np.rint(weights)))
    )


def read_strata(formula: Formula, evaluator: Evaluator, levels: Sequence[str]) -> Ints:
    """Each new row's position in the fit's strata, -1 if it is missing; 0 if there are no strata."""
    strata = _crossed_strata(formula, evaluator)
    if strata is None:
        return np.zeros(evaluator.table.n, dtype=np.intp)
    return evaluator.codes_among(formula.strata[0], strata, levels)


def read_offset(formula: Formula, evaluator: Evaluator) -> Floats | None:
    """The sum of the ``offset()`` terms on every row, or None if there are none."""
    if not formula.offsets:
        return None
    with np.errstate(all="ignore"):
        return reduce(np.add, map(evaluator.numeric, formula.offsets))


def _crossed_strata(formula: Formula, evaluator: Evaluator) -> Factor | None:
    factors = [value for value in map(evaluator.value, formula.strata) if isinstance(value, Factor)]
    return cross(factors, ", ") if factors else None


def _along_rows(request: Request, name: str, evaluator: Evaluator) -> Value:
    given = getattr(request, name)
    return (
        evaluator.vector(request.node(given))
        if isinstance(given, str)
        else read_column(pd.Series(given), name)
    )


def _described(request: Request, name: str) -> str:
    given = getattr(request, name)
    return f'{name}="{given}"' if isinstance(given, str) else f"{name}="


def _weights(request: Request, evaluator: Evaluator) -> Floats:
    value = _along_rows(request, "weights", evaluator)
    if isinstance(value, Logical):
        return value.values
    if not isinstance(value, np.ndarray):
        raise DataError(f"{_described(request, 'weights')} must be numeric, but is {kind_of(value)}.")
    return value


def _subset(request: Request, evaluator: Evaluator) -> Bools:
    value = _along_rows(request, "subset", evaluator)
    if not isinstance(value, Logical):
        raise ArgumentError(
            f"{_described(request, 'subset')} must be true or false for each row, but is {kind_of(value)}. "
            'Write a comparison, such as "sex == 1".'
        )
    return value.values == 1


def _cluster(request: Request, formula: Formula, evaluator: Evaluator) -> _Grouping | None:
    if len(formula.clusters) + (request.cluster is not None) > 1:
        remedy = "Keep one cluster() term or cluster=; interaction() crosses several variables."
        raise formula.clusters[-1].error("The clusters are given more than once.", remedy)
    if formula.clusters:
        return _checked_groups(group_labels(formula.clusters[0], evaluator), formula.clusters[0].label)
    return _groups(request, "cluster", evaluator)


def _groups(request: Request, name: str, evaluator: Evaluator) -> _Grouping | None:
    given = getattr(request, name)
    if given is None:
        return None
    labels = group_labels(request.node(given), evaluator) if isinstance(given, str) else pd.Series(given)
    return _checked_groups(labels, _described(request, name))


def group_labels(node: Node, evaluator: Evaluator) -> pd.Series:
    """Group labels, read from the frame where possible: large integer ids do not survive as floats."""
    if isinstance(node, Name) and node.name in evaluator.table:
        return evaluator.table.series(node.name)
    value = evaluator.vector(node)
    if isinstance(value, Coded):
        return pd.Series(value.as_objects())
    return pd.Series(evaluator.numeric(node))


def _checked_groups(labels: pd.Series, described: str) -> _Grouping:
    if holds_arrays(labels):
        raise DataError(f"{described} holds arrays, which cannot name groups. Use numbers or text.")
    return _Grouping(*labels.array.factorize())


def _check_values(sample: Sample, request: Request, formula: Formula) -> None:
    def refuse(bad: Bools, subject: str, problem: str) -> None:
        if any_true(bad):
            raise DataError(
                f"{subject} is {problem} in {bad.sum():,} of the rows "
                f"(first: row {sample.index[bad.argmax()]}). Correct those rows, or drop them."
            )

    response = sample.response
    refuse(np.isinf(response.stop), f"The time {response.names.get('stop', '')}", "infinite")
    if response.start is not None:
        refuse(np.isinf(response.start), f"The time {response.names.get('start', '')}", "infinite")
    if sample.offset is not None:
        refuse(
            np.isinf(sample.offset), f"The offset {' + '.join(n.label for n in formula.offsets)}", "infinite"
        )
    if sample.weights is not None:
        refuse(
            (sample.weights < 0) | np.isinf(sample.weights),
            _described(request, "weights"),
            "negative or infinite",
        )


def _nothing_left(
    request: Request, formula: Formula, evaluator: Evaluator, chosen: Bools | None
) -> DataError:
    if chosen is not None and not chosen.any():
        return DataError(
            f"No rows are left: {_described(request, 'subset')} is true in none. Check the condition."
        )
    rows = slice(None) if chosen is None else chosen
    nodes = [*(node for term in formula.terms for node in term), *formula.offsets, *formula.clusters]
    nodes += [request.node(x) for x in (request.weights, request.cluster, request.id) if isinstance(x, str)]
    nodes += [*formula.removed, *([formula.response] if formula.response else [])]
    table = evaluator.table
    names = dict.fromkeys(name for node in nodes for name in node.variables if name in table)
    counts = {name: int(table.series(name).isna().to_numpy()[rows].sum()) for name in names}
    counts |= {node.label: int(mask[rows].sum()) for node, mask in evaluator.made_missing(nodes)}
    worst = [f"{name} in {count:,}" for name, count in sorted(counts.items(), key=lambda c: -c[1]) if count]
    total = table.n if chosen is None else int(chosen.sum())
    return DataError(
        f"No rows are left: each of the {total:,} has a missing value"
        + (f" ({listing(worst)})" if worst else f" in {formula.text} or its arguments")
        + ". Leave out the variables that are mostly missing."
    )
