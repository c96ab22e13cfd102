"""The weighted rows of a Fine-Gray model, with the columns of R's ``finegray``."""

import numpy as np
import pandas as pd

from survformula.arrays import Bools, Floats
from survformula.engine.subdistribution import CompetingRows, extend_rows
from survformula.errors import ArgumentError, DataError, choose
from survformula.formula.algebra import parse_formula
from survformula.formula.evaluator import Evaluator
from survformula.formula.exposure_tables import some_ids
from survformula.formula.labels import number_label
from survformula.formula.request import Request
from survformula.formula.sample import Sample
from survformula.ped import frames


def finegray_frame(
    request: Request, etype: object, prefix: str, count: str | None, timefix: bool
) -> pd.DataFrame:
    """Keep those with a competing event at risk, on rows weighted by their chance of being observed."""
    table = frames.one_table(request, "finegray")
    formula, evaluator = parse_formula(request.formula, table.names), Evaluator(table, request.scope)
    if formula.clusters:
        raise formula.clusters[0].error(
            "finegray() has no use for cluster().", "Keep the column, and give it to coxph() as cluster=."
        )
    response = frames.read_follow_up(formula, evaluator)
    cause = _cause(etype, response.states, response.names.get("event", "status"))
    sample = frames.usable_rows(request, formula, evaluator, response, timefix)
    follow_up = _follow_up(sample, cause)

    variables = [node for node in frames.formula_variables(formula) if node not in formula.strata]
    old = frames.columns_of(variables, evaluator)
    new_names = [f"{prefix}{part}" for part in ("start", "stop", "status", "wt")]
    new_names += [] if count is None else [count]
    frames.refuse_clashes([*old, *new_names], "Choose another prefix= or count=.")
    strata = np.zeros(sample.n, dtype=np.intp) if sample.strata is None else sample.strata.codes
    new = extend_rows(follow_up, strata, len(old) + len(new_names))

    rows = new.row if sample.n == table.n else np.arange(table.n)[sample.rows][new.row]
    weight = new.weight if sample.weights is None else new.weight * sample.weights[new.row]
    values = (new.start, new.stop, follow_up.of_interest.astype(np.int64)[new.row], weight, new.repeat)
    return frames.assemble(frames.repeat_rows(old, rows) | dict(zip(new_names, values, strict=False)))


def _cause(etype: object, states: tuple[str, ...], name: str) -> int:
    if len(states) < 2:
        raise DataError(
            f"finegray() needs competing events: {name} must be a factor whose first level is censoring and "
            f"whose others are at least two causes. Make it a Categorical, or write factor({name})."
        )
    if etype is None:
        return 1
    label = number_label(float(etype)) if isinstance(etype, int | float | np.number) else etype
    return states.index(choose("etype", label, states)) + 1


def _follow_up(sample: Sample, cause: int) -> CompetingRows:
    start, stop, event = sample.response.start, sample.response.stop, sample.response.event
    if not (event == cause).any():
        raise DataError(f"There are no events of type {sample.response.states[cause - 1]}. Check etype=.")
    if start is None:
        earliest = stop.min()
        start = np.full(sample.n, 0.0 if earliest > 0 else 2 * earliest - 1)
        is_first = is_last = np.ones(sample.n, dtype=bool)
    else:
        is_first, is_last = _ends_of_subjects(sample, start)
    competing = (event != 0) & (event != cause)
    return CompetingRows(start, stop, is_first, is_last & (event == 0), event == cause, competing)


def _ends_of_subjects(sample: Sample, start: Floats) -> tuple[Bools, Bools]:
    """Which rows are a subject's first, and which its last; each subject's rows must form one spell."""
    if sample.id is None:
        raise ArgumentError("Start-stop data needs id=, to tell a subject's entry from its later rows.")
    ids, order = sample.id, np.lexsort((start, sample.id))
    same = ids[order[:-1]] == ids[order[1:]]
    earlier, later = order[:-1][same], order[1:][same]
    problems = {
        "overlapping rows": start[later] < sample.response.stop[earlier],
        "a gap between rows": start[later] > sample.response.stop[earlier],
        "an event before their last row": sample.response.event[earlier] != 0,
    }
    for problem, found in problems.items():
        if found.any():
            shown = some_ids(pd.Series(sample.id_values[ids[later[found]]]))
            raise DataError(
                f"Some subjects have {problem}: id {shown}. "
                "A Fine-Gray model follows each subject without a break, up to the first event."
            )
    is_first, is_last = np.ones((2, sample.n), dtype=bool)
    is_first[later], is_last[earlier] = False, False
    return is_first, is_last
