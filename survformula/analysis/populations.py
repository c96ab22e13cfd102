"""Who is resampled: clusters, or else subjects, or else rows."""

from dataclasses import replace

import numpy as np

from survformula.analysis.outcomes import Cohort, fitted_cohort, id_column, new_cohort
from survformula.arrays import Ints
from survformula.errors import ArgumentError
from survformula.formula.evaluator import Evaluator
from survformula.formula.nodes import Name, Node
from survformula.formula.request import Request
from survformula.formula.resampling import Population, restricted
from survformula.formula.response import Response
from survformula.formula.sample import draw_sample
from survformula.models.clogit import ClogitModel
from survformula.models.fitted import Fitted


def _is_matched(fitted: Fitted) -> bool:
    """Whether the strata are matched sets, which were sampled whole."""
    return isinstance(fitted.model, ClogitModel) and bool(fitted.design.formula.strata)


def _cluster_column(fitted: Fitted) -> str | None:
    given, nodes = fitted.design.request.cluster, fitted.design.formula.clusters
    if not nodes and given is None and _is_matched(fitted):
        return next(iter(fitted.design.formula.strata[0].variables), None)
    if nodes and isinstance(nodes[0], Name):
        return nodes[0].name
    return given if isinstance(given, str) else None


def _units(cohort: Cohort) -> Ints:
    units, rows = cohort.id if cohort.cluster is None else cohort.cluster, cohort.follow_up
    if units is not None:
        return units
    if rows.start is not None and np.isin(rows.start, rows.stop).any():
        raise ArgumentError(
            "Some rows start where others stop, so they may be one subject's, and subjects are resampled "
            "whole. Give id=: the column of subjects or, if each row is a subject, range(len(data))."
        )
    return np.arange(rows.n)


def _population(fitted: Fitted, request: Request, rows: Ints, cohort: Cohort) -> Population:
    """Copies of a cluster need labels of their own only where it is also a stratum or has a frailty."""
    design, cluster = fitted.design, _cluster_column(fitted)
    if cohort.cluster is None and cohort.id is None and _is_matched(fitted):
        cohort = replace(cohort, cluster=cohort.follow_up.strata)
    grouping: list[Node] = list(design.formula.strata)
    if design.grouped_term is not None:
        grouping.append(design.terms[design.grouped_term].parts[0].node)
    names = [request.id if isinstance(request.id, str) else id_column(fitted)]
    names += [cluster] if any(cluster in node.variables for node in grouping) else []
    labels = {name for name in names if name is not None and name in request.tables[0]}
    return Population(restricted(request, rows), _units(cohort), labels, cohort.id)


def fitted_population(fitted: Fitted, id: object = None) -> Population:
    """The rows that were fitted; `id` names their subjects if the fitter was not told."""
    design, cohort = fitted.design, fitted_cohort(fitted)
    request, rows = design.request, np.arange(design.data.n)[design.sample.rows]
    if id is not None and not (isinstance(id, str) and id == id_column(fitted)):
        if cohort.id is not None:
            raise ArgumentError("The fit has its own id=, which names the subjects. Drop id= here.")
        request = request.with_id(id)
        asked = Request("~ 1", request.tables, request.scope, id=request.id)
        unused = ~np.isin(np.arange(design.data.n), rows)
        everyone = Response(None, np.ones(design.data.n), np.ones(design.data.n))
        sample = draw_sample(asked, asked.parsed, Evaluator(asked.tables[0], asked.scope), [unused], everyone)
        if sample.n < len(rows):
            raise ArgumentError("id= is missing in some of the fitted rows. Give each row its subject.")
        cohort = replace(cohort, id=sample.id)
    return _population(fitted, request, rows, cohort)


def new_population(fitted: Fitted, request: Request) -> Population:
    """The complete rows of new data, in the fit's clusters if it has their column."""
    cluster = _cluster_column(fitted)
    cohort = new_cohort(
        fitted, replace(request, cluster=cluster) if cluster in request.tables[0] else request
    )
    rows = np.arange(request.tables[0].n)[cohort.rows.complete][cohort.known]
    population = _population(fitted, request, rows, cohort)
    return replace(population, labels={name for name in population.labels if name == request.id})
