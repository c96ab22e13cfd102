"""The response, and the choice of rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

from survformula.errors import DataError, SurvFormulaError, SurvFormulaWarning
from survformula.formula.evaluator import Evaluator
from survformula.formula.parser import parse_expression
from survformula.formula.request import Request
from survformula.formula.response import Response, read_response
from survformula.formula.sample import draw_sample, read_offset, read_strata
from survformula.formula.scope import Scope
from survformula.formula.table import Table
from survformula.formula.values import missing_rows

INF = np.inf
DATA = pd.DataFrame(
    {
        "t": [5, 3, 8, 2, 9, 4],
        "status": [2, 1, 2, 2, 1, None],
        "x": [1, None, 3, 4, 5, 6],
        "sex": [1, 1, 2, 2, 1, 2],
        "cause": pd.Categorical(
            ["death", "none", "relapse", "none", "none", None], ["none", "relapse", "death"]
        ),
        "subject id": 2**60 + np.array([7, 1, 7, 2, 3, 3]),
    },
    index=list("aabcde"),
)


def drawn(request):
    evaluator = Evaluator(request.tables[0], request.scope)
    variables = [node for term in request.parsed.terms for node in term]
    masks = [missing_rows(evaluator.covariate(node)) for node in variables]
    return draw_sample(request, request.parsed, evaluator, masks), evaluator


def sample(formula, data=DATA, **arguments):
    return drawn(Request.of(formula, data, **arguments))[0]


def response(text, data=DATA):
    return read_response(parse_expression(text), Evaluator(Table(data), Scope()))


@pytest.mark.parametrize("event", ["status", "status - 1", "status == 2", "event = status"])
def test_each_coding_of_events(event):
    assert_close(response(f"Surv(t, {event})").event, [1, 0, 1, 1, 0, None])


def test_a_factor_event_names_states():
    read = response("Surv(t, cause)")
    assert read.states == ("relapse", "death")
    assert_close(read.event, [2, 0, 1, 0, 0, None])


def test_the_coding_of_events_holds_for_new_data():
    request = Request.of("Surv(t, status) ~ 1", DATA)
    new = drawn(request)[1].for_table(Table({"t": [1], "status": [1]}))
    assert read_response(request.parsed.response, new).event.tolist() == [0]


def test_interval_censoring():
    data = {
        "l": [1, 2, None, 3, None],
        "r": [2, 2, 3, None, None],
        "t": [1, 2, 3, 3, 1],
        "k": [3, 1, 2, 0, None],
    }
    for text in ("Surv(l, r, type = 'interval2')", "Surv(t, r, k, type = 'interval')"):
        read = response(text, data)
        assert_close([read.lower, read.upper], [[1, 2, -INF, 3, None], [2, 2, 3, INF, None]])
        assert_close([read.stop, read.event], [[2, 2, 3, 3, None], [1, 1, 1, 0, None]])
    read = response("Surv(t, d, type = 'left')", {"t": [1, 2], "d": [0, 1]})
    assert_close([read.lower, read.upper], [[-INF, 2], [1, 2]])


def test_intervals_of_no_length_go_missing_with_a_warning():
    with pytest.warns(SurvFormulaWarning, match="t is not after x in 2"):
        assert response("Surv(x, t, sex)").missing.tolist() == [False, True, False, True, False, True]


def test_times_on_a_tiny_scale_are_not_tied():
    times = np.array([1e-10, 2e-10, 3e-10])
    assert Response(None, times, np.ones(3)).with_ties_merged().stop.tolist() == times.tolist()


def test_a_stop_and_the_next_start_are_tied_together():
    merged = Response(np.array([0, 0.3]), np.array([0.1 + 0.2, 1]), np.ones(2)).with_ties_merged()
    assert merged.stop[0] == merged.start[1] == 0.3


def test_subset_and_missing_rows_go_by_position():
    weights = pd.Series([1, 2, 3, 4, 5, 6], index=range(6, 0, -1))
    got = sample(
        "Surv(t, status) ~ x + offset(t) + offset(1)", weights=weights, subset="t > 2", id="subject id"
    )
    got = pickle.loads(pickle.dumps(got))
    assert (got.rows.tolist(), got.n, got.n_missing, list(got.index)) == ([0, 2, 4], 3, 2, ["a", "b", "d"])
    assert (got.weights.tolist(), got.offset.tolist()) == ([1, 3, 5], [6, 9, 10])
    assert (got.id.tolist(), (got.id_values - 2**60).tolist()) == ([0, 0, 1], [7, 3])


def test_complete_data_is_not_copied():
    got = sample("Surv(t, sex) ~ cluster(`subject id`)")
    assert (got.rows, got.cluster.tolist()) == (slice(None), [0, 1, 0, 2, 3, 3])


def test_dot_leaves_out_the_id_and_list_columns_and_a_subtracted_column_still_counts():
    request = Request.of("Surv(t, sex) ~ . - x - status - cause", DATA.assign(z=[[1]] * 6), id="subject id")
    assert request.parsed.terms == ()
    assert drawn(request)[0].n == 4


def test_resampling_moves_arrays_and_the_callers_vectors_with_the_rows():
    shift = np.arange(6.0)
    request = Request.of("Surv(t, sex) ~ offset(shift)", DATA, weights=list(shift + 1))
    drawn(request)
    got = drawn(request.resampled(np.array([5, 5, 0])))[0]
    assert (got.response.stop.tolist(), got.offset.tolist(), got.weights.tolist()) == (
        [4, 4, 5],
        [5, 5, 0],
        [6, 6, 1],
    )


def test_strata_and_offset_of_new_data():
    request = Request.of("Surv(t, sex) ~ strata(sex, t > 4) + offset(log(t))", DATA, subset="t != 3")
    got, evaluator = drawn(request)
    new = evaluator.for_table(Table({"sex": [2, None], "t": [1, 9]}))
    assert read_strata(request.parsed, new, got.strata.levels).tolist() == [1, -1]
    assert_close(read_offset(request.parsed, new), np.log([1, 9]))
    with pytest.raises(DataError, match="sex=1, t > 4=FALSE"):
        read_strata(request.parsed, evaluator.for_table(Table({"sex": [1], "t": [1]})), got.strata.levels)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("~ x", {}, "no left-hand side"),
        ("t ~ x", {}, r"Surv\(\)"),
        ("Surv(t, 2 * (sex - 1)) ~ 1", {}, "status codes 0, 2"),
        ("Surv(t, as.numeric(cause) - 1) ~ 1", {}, "status codes 0, 1, 2"),
        ("Surv(t, as.character(cause)) ~ 1", {}, "is text"),
        ("Surv(t + 1, t, sex) ~ 1", {}, "in any row"),
        ("Surv(t/0, sex) ~ 1", {}, "t/0 is infinite"),
        ("Surv(t, sex > 2) ~ 1", {}, "no events"),
        ("Surv(t, sex) ~ 1", {"weights": "sex == 1"}, "no events"),
        ("Surv(t, sex) ~ offset(log(t - 2))", {}, r"infinite in 1 of the rows \(first: row c\)"),
        ("Surv(t, sex) ~ x", {"subset": "t == 3"}, "No rows are left.*x in 1"),
        ("Surv(t, sex) ~ log(-t)", {}, r"log\(-t\) in 6"),
        ("Surv(t, sex) ~ 1", {"subset": "t > 99"}, "true in none"),
        ("Surv(t, sex) ~ 1", {"subset": "sex"}, "true or false"),
        ("Surv(t, sex) ~ 1", {"weights": "-t"}, "negative"),
        ("Surv(t, sex) ~ 1", {"weights": [1, 2]}, "2 values"),
        ("Surv(t, sex) ~ 1", {"id": 3}, "id= must be"),
        ("Surv(t, sex) ~ cluster(x)", {"cluster": "t"}, "more than once"),
    ],
)
def test_an_unusable_sample_says_why(formula, arguments, message):
    with pytest.raises(SurvFormulaError, match=message):
        sample(formula, **arguments).require_events()
