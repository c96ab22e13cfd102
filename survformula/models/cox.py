"""The Cox model."""

from dataclasses import dataclass
from typing import Any

from survformula.design.reading import open_data, read_design, survival_response
from survformula.engine.exact import ExactLikelihood
from survformula.engine.likelihood import Evaluation
from survformula.engine.partial import PartialEvaluation, PartialLikelihood
from survformula.engine.risk_sets import at_event_times, event_nodes
from survformula.engine.solve import Estimate
from survformula.engine.sweep import Sweep
from survformula.errors import ArgumentError, choose
from survformula.formula.request import Request
from survformula.models.baselines import JumpBaseline
from survformula.models.model import Model, check_robust, require_one_event_type

TIES = ("efron", "breslow", "exact")


@dataclass(frozen=True, eq=False)
class CoxModel(Model):
    ties: str

    name = "coxph"
    profiled = True
    has_full_likelihood = False

    def __post_init__(self) -> None:
        choose("ties", self.ties, TIES)
        self.design.sample.require_events()
        weights = self.design.sample.weights
        if self.ties == "exact" and weights is not None and (weights != 1).any():
            raise ArgumentError('The exact likelihood has no weighted form. Drop weights=, or use "efron".')

    @property
    def kind(self) -> tuple[Any, ...]:
        return "coxph", self.ties

    @property
    def is_exact(self) -> bool:
        return self.ties == "exact"

    def likelihood(self) -> PartialLikelihood:
        rows, order = self.design.episodes.follow_up.sorted()
        sets = at_event_times(rows)
        sweep, nodes = Sweep(self.predictor(order), sets), event_nodes(rows, sets)
        if self.is_exact:
            return ExactLikelihood(sweep, rows, nodes)
        return PartialLikelihood(sweep, rows, nodes, efron=self.ties == "efron")

    def baseline(self, estimate: Estimate, evaluation: Evaluation) -> JumpBaseline:
        assert isinstance(evaluation, PartialEvaluation)
        return JumpBaseline(evaluation.jumps())


def cox_model(
    request: Request,
    ties: str | None = None,
    robust: bool | None = None,
    tt: Any = None,
    timefix: bool = True,
) -> CoxModel:
    data = open_data(request)
    response = survival_response(request, data)
    require_one_event_type(request, response, "coxph")
    design = read_design(request, data, response, timefix=timefix, tt=tt)
    return CoxModel(design, check_robust(request, robust), "efron" if ties is None else ties)
