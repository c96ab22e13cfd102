"""The Cox model under an elastic-net penalty."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import prod
from numbers import Real
from operator import iadd
from typing import Any

import cloudpickle
import numpy as np

from survformula.arrays import Floats, Ints
from survformula.bases.checks import finite_numbers, whole_number
from survformula.design.design import Design
from survformula.design.model_terms import ModelTerm, parts_of
from survformula.design.reading import open_data, read_design, survival_response
from survformula.engine.blocks import Block, Fixed, column_slices
from survformula.engine.linalg import row_chunks
from survformula.engine.net_path import Grid, Path, Solution, fit_path, one_blas_thread, solve_at
from survformula.engine.net_problem import NetProblem
from survformula.errors import ArgumentError, DataError, choose, suggestion, warn
from survformula.formula.request import Request
from survformula.models.model import require_one_event_type
from survformula.terms.logratios import LogRatios

MAX_LAMBDAS = 10_000
MAX_FEATURES = 15_000_000


@dataclass(frozen=True, eq=False)
class NetSettings:
    """The fitters' arguments, checked."""

    alpha: float
    ties: str
    grid: Grid
    standardize: bool = True
    penalty_factor: Any = None

    def __post_init__(self) -> None:
        if not (isinstance(self.alpha, Real) and 0 <= float(self.alpha) <= 1):
            raise ArgumentError(
                f"alpha={self.alpha!r} cannot be used. Give a number from 0 (ridge) to 1 (lasso)."
            )
        choose("ties", self.ties, ("efron", "breslow"))
        if self.standardize not in (True, False):
            raise ArgumentError(f"standardize={self.standardize!r} is not known. Use True or False.")


def read_lambdas(lambda_: Any) -> Floats:
    values = finite_numbers("lambda_", lambda_)
    if not 0 < len(values) <= MAX_LAMBDAS or values.min() < 0:
        raise ArgumentError(f"lambda_= must hold 1 to {MAX_LAMBDAS:,} numbers, none of them negative.")
    return values


def read_grid(lambda_: Any, nlambda: Any, ratio: Any) -> Grid:
    if lambda_ is not None:
        if nlambda != Grid.count or ratio is not None:
            raise ArgumentError(
                "nlambda= and lambda_min_ratio= shape the default path. Drop them, or lambda_=."
            )
        return Grid(np.unique(read_lambdas(lambda_))[::-1].copy())
    if ratio is not None and not (isinstance(ratio, Real) and 0 < float(ratio) < 1):
        raise ArgumentError(f"lambda_min_ratio={ratio!r} cannot be used. Give a number between 0 and 1.")
    return Grid(
        None, whole_number("nlambda", nlambda, 1, MAX_LAMBDAS), None if ratio is None else float(ratio)
    )


def read_wide_design(request: Request, function: str) -> Design:
    """A time-fixed design of any width, in which ``logratios()`` holds only the logs of its parts."""
    data = replace(open_data(request), wide=True)
    response = survival_response(request, data)
    require_one_event_type(request, response, function)
    if request.parsed.clusters:
        message = f"{function}() has no standard errors for cluster() to change."
        raise request.parsed.clusters[0].error(message, "Drop it; id= keeps a subject's rows in one fold.")
    design = read_design(request, data, response)
    design.sample.require_events()
    for part in parts_of(design.terms):
        if part.varies_in_time:
            raise part.node.error(
                f"{part.label} varies over follow-up, and {function}() fits time-fixed columns only.",
                "Use coxph(), or split the rows in time with surv_split().",
            )
        inner = part.inner
        while inner is not None and not isinstance(inner, LogRatios):
            inner = inner.inner
        if inner is not None:
            raise part.node.error(f"In {function}(), logratios() cannot stand inside another term.")
    return design


def _require_plain(design: Design) -> None:
    if not design.names:
        raise ArgumentError("The formula has no column to penalise. Add terms, or use coxph().")
    for term, columns in zip(design.terms, design.columns, strict=True):
        node = term.node
        if columns.penalties or columns.groups:
            raise node.error(
                f"{term.label} has a penalty of its own, which the elastic net cannot add to its own.",
                "Use its unpenalised form, such as ns() for a spline or a factor for groups; or use coxph().",
            )
        if any(part.candidates() for part in term.parts):
            raise node.error(f"{term.label} is sized by AIC, which a path does not have.", "Give its size.")


def _term_features(design: Design, number: int) -> tuple[Ints, Ints]:
    """The two columns of the design whose difference is each feature; past the last one stands 0."""
    term, run = design.terms[number], design.slices[number]
    columns = np.arange(run.start, run.stop)
    found = [(place, part) for place, part in enumerate(term.parts) if isinstance(part, LogRatios)]
    if not found:
        return columns, np.full_like(columns, len(design.names))
    place, ratios = found[0]
    if len(found) > 1 or len(columns) * (len(ratios.parts) - 1) // 2 > MAX_FEATURES:
        message = f"{term.label} crosses two logratios(), or has over {MAX_FEATURES:,} columns."
        raise ratios.node.error(message, "Give the log-ratios a term of their own.")
    # A log-ratio times z is the difference of its logs times z. Earlier variables vary faster.
    earlier = zip(term.parts[:place], term.contrasts, strict=False)
    faster = prod(part.columns(design.fitting.rows, contrasts).block.size for part, contrasts in earlier)
    upper, lower = (
        columns.reshape(-1, len(ratios.parts), faster)[:, side].ravel() for side in ratios.pairs()
    )
    return upper, lower


def _pair_name(upper: str, lower: str) -> str:
    """``log(a/b):x`` from ``log(a):x`` and ``log(b):x``."""
    if ":" not in upper + lower:
        return f"{upper[:-1]}/{lower[4:]}"
    same = next(
        j for j, pair in enumerate(zip(upper + "\0", lower + "\1", strict=False)) if pair[0] != pair[1]
    )
    opens = upper.rindex("log(", 0, same)
    return f"{upper[: (upper + ':').index('):', opens)]}/{lower[opens + 4 :]}"


def stacked(blocks: list[Block], coef: Floats) -> Floats:
    """Fixed blocks side by side, times coefficients that have a row for each column."""
    runs = zip(blocks, column_slices(block.size for block in blocks), strict=True)
    shares = (_values(block).dot(coef[run]) for block, run in runs if block.size)
    return reduce(iadd, shares, next(shares, np.zeros(())))


def _values(block: Block) -> Floats:
    assert isinstance(block, Fixed)
    return block.values


def _factor_values(values: Any) -> Floats:
    try:
        factors = np.array(values, dtype=float).ravel()
    except (TypeError, ValueError):
        raise ArgumentError("penalty_factor= is not numeric. Give it numbers.") from None
    if not (factors >= 0).all():
        raise ArgumentError("penalty_factor= has a negative or missing value. Give numbers from 0.")
    return factors


@dataclass(frozen=True, eq=False)
class NetModel:
    """`offset` has a value for each episode."""

    design: Design
    settings: NetSettings
    offset: Floats | None

    @cached_property
    def _features(self) -> tuple[Ints, Ints, Ints]:
        """Each feature's two columns, and how many features each term has."""
        plus, minus = zip(
            *(_term_features(self.design, j) for j in range(len(self.design.terms))), strict=True
        )
        return np.concatenate(plus), np.concatenate(minus), np.array([len(one) for one in plus])

    def names_of(self, features: Ints | slice) -> list[str]:
        names, (plus, minus, _) = self.design.names, self._features
        pairs = zip(plus[features].tolist(), minus[features].tolist(), strict=True)
        return [names[a] if b == len(names) else _pair_name(names[a], names[b]) for a, b in pairs]

    def _named_factors(self, given: Mapping[Any, Any], terms: list[ModelTerm]) -> Floats:
        """Factors by term and by coefficient; the latter prevail."""
        labels, sizes = [term.label.replace(" ", "") for term in terms], self._features[2]
        by_term, by_name = np.ones(len(terms)), {}
        for name, factor in zip(map(str, given), _factor_values(list(given.values())), strict=True):
            if (label := name.replace(" ", "")) in labels:
                by_term[labels.index(label)] = factor
            else:
                by_name[name] = factor
        factors = by_term.repeat(sizes)
        places = {name: j for j, name in enumerate(self.names_of(slice(None)))} if by_name else {}
        for name, factor in by_name.items():
            if name not in places:
                hint = suggestion(name, [*labels, *list(places)[:1000]])
                raise ArgumentError(f"penalty_factor= names {name}, which is no term or coefficient. {hint}")
            factors[places[name]] = factor
        return factors

    def _penalty_factors(self) -> Floats:
        given, count = self.settings.penalty_factor, len(self._features[0])
        if given is None:
            return np.ones(count)
        factors = (
            self._named_factors(dict(given), self.design.terms)
            if hasattr(given, "keys")
            else _factor_values(given)
        )
        if len(factors) != count:
            raise ArgumentError(
                f"penalty_factor= has {len(factors):,} values, but there are {count:,} coefficients. "
                "Give one each, or a dict by term or coefficient."
            )
        if not ((factors > 0) & (factors < np.inf)).any():
            raise ArgumentError("penalty_factor= leaves nothing to penalise. Use coxph().")
        return factors

    @cached_property
    def order(self) -> Ints:
        """The episodes of positive weight, as the problem holds them."""
        rows, order = self.design.episodes.follow_up.sorted()
        return order if rows.weights is None else order[rows.weights > 0]

    @cached_property
    def _centred(self) -> tuple[Floats, Floats]:
        base = np.zeros((len(self.design.names) + 1, len(self.order)))
        for block, run in zip(self.design.blocks, self.design.slices, strict=True):
            for chunk in row_chunks(len(self.order), block.size, max(1 << 16, 32 * block.size)):
                base[run, chunk] = _values(block)[self.order[chunk]].T
        centre = base.mean(axis=1)
        base -= centre[:, None]
        return base, centre[:-1]

    @property
    def centre(self) -> Floats:
        return self._centred[1]

    @cached_property
    def problem(self) -> NetProblem:
        settings, order, (plus, minus, _) = self.settings, self.order, self._features
        rows = self.design.episodes.follow_up.take(order)
        offset = np.zeros(rows.n) if self.offset is None else self.offset[order]
        options = float(settings.alpha), settings.ties == "efron", settings.standardize
        return NetProblem(rows, offset, self._centred[0], plus, minus, self._penalty_factors(), *options)

    def __reduce__(self) -> tuple[Any, ...]:
        # The engine's arrays are rebuilt on demand, and a user's lambdas need cloudpickle.
        return _restore, (cloudpickle.dumps((self.design, self.settings, self.offset)),)


def _restore(state: bytes) -> NetModel:
    return NetModel(*cloudpickle.loads(state))


@dataclass(frozen=True, eq=False)
class NetFit:
    model: NetModel
    path: Path

    def at(self, lam: float) -> Solution:
        """The minimiser, whether or not lambda is a step of the path."""
        with one_blas_thread():
            solution = solve_at(self.model.problem, self.path, lam)
        if solution is None:
            raise ArgumentError(_no_solution(lam) + " Give a larger lambda_.")
        return solution

    def coefficients(self, solution: Solution) -> Floats:
        """One for each feature."""
        return np.bincount(solution.chosen, solution.coef, len(self.model.problem.plus)).astype(float)

    def interpolated(self, lam: float) -> Floats:
        """The coefficients on the line between the two nearest steps."""
        steps = zip(self.path.mixture(np.array([lam]))[0], self.path.solutions, strict=True)
        return np.sum([share * self.coefficients(one) for share, one in steps if share], axis=0)

    def last_within(self, count: int) -> Solution:
        """The last step with at most `count` non-zero coefficients."""
        within = (self.path.df <= count).nonzero()[0]
        if not len(within):
            raise ArgumentError(f"No step of the path has as few as nvar={count} log-ratios. Raise alpha.")
        return self.path.solutions[within[-1]]

    def by_column(self, solution: Solution) -> Floats:
        """The coefficients of the design's own columns; for log-ratios, of the logs of the parts."""
        return self.model.problem.on_base(solution.chosen, solution.coef)[:-1]


def _no_solution(lam: float) -> str:
    return f"No solution was reached at lambda = {lam:.4g}, where the coefficients grow without bound."


def fit_net(model: NetModel) -> NetFit:
    with one_blas_thread():
        path = fit_path(model.problem, model.settings.grid)
    if path.failed == np.inf:
        raise DataError("The offset is so large that the hazards overflow. It belongs on the log scale.")
    if path.failed is not None and not path.solutions:
        raise DataError(_no_solution(path.failed) + " Give larger lambda_.")
    if path.failed is not None:
        warn(_no_solution(path.failed) + " The path ends before it.")
    return NetFit(model, path)


def net_model(request: Request, settings: NetSettings, function: str) -> NetModel:
    try:
        design = read_wide_design(request, function)
    finally:
        request.scope.close()
    _require_plain(design)
    return NetModel(design, settings, design.offset)
