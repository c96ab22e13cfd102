import pickle

import numpy as np
import pandas as pd
import pytest

from survformula.errors import ArgumentError, DataError, FormulaError, SurvFormulaWarning
from survformula.formula.evaluator import Evaluator
from survformula.formula.exposure import (
    LagWindow,
    parse_concurrent,
    parse_cumulative,
    read_records,
    unrecorded_share,
)
from survformula.formula.parser import parse_expression
from survformula.formula.scope import Scope
from survformula.formula.table import Table, as_tables

SUBJECTS = pd.DataFrame({"id": [7, 3, 7, 5]})
VISITS = pd.DataFrame({"id": [3, 7, 7, 3, 7], "day": [6, 4, 0, 2, 6], "z": [1.0, 2, 3, 4, 5]})
TERM = parse_expression('concurrent(z, tz_var = "day")')


def read(visits=VISITS, subjects=SUBJECTS, id="id", **options):
    return read_records(as_tables([subjects, visits]), id, "day", TERM, **options)


def evaluator(**names):
    return Evaluator(Table(SUBJECTS), Scope(names))


@pytest.mark.parametrize("dtype", [int, float, "Int64", "category", object])
def test_values_are_placed_by_id_and_time(dtype):
    records = read(VISITS.astype({"id": dtype}))
    z = records.table.column("z")
    assert records.grid.tolist() == [0, 2, 4, 6]
    assert records.on_grid(z, records.grid).tolist() == [[3, 0, 2, 5], [0, 4, 0, 1], [3, 0, 2, 5], [0] * 4]
    assert records.on_grid(z, records.grid, "locf")[:2].tolist() == [[3, 3, 2, 5], [0, 4, 4, 1]]
    assert records.recorded(np.arange(7.0))[1].nonzero()[0].tolist() == [2, 6]


def test_a_missing_value_warns_and_a_time_off_the_grid_is_refused():
    records = read()
    with pytest.warns(SurvFormulaWarning, match="dose is missing in 1 of 5"):
        matrix = records.on_grid(np.array([1, np.nan, 3, 4, 5]), records.grid, "locf", "dose")
    assert matrix[0].tolist() == [3, 3, 3, 5]
    with pytest.raises(DataError, match=r"day has times .* such as 4"):
        records.recorded(np.array([0.0, 2, 6]))


def test_a_value_acts_strictly_after_its_time_plus_lag_but_baseline_at_once():
    records = read()
    latest = records.latest(np.arange(4)[:, None], np.array([0, 3, 3.5, 5, 5.5, 8]), lag=1)
    assert latest.tolist() == [[2, 2, 2, 2, 1, 4], [-1, -1, 3, 3, 3, 0], [2, 2, 2, 2, 1, 4], [-1] * 6]
    assert records.change_times(1).tolist() == [0, 3, 5, 7]
    assert read(VISITS[VISITS["day"] > 0]).change_times(1).tolist() == [3, 5, 7]


def test_rounding_error_does_not_bring_a_value_forward():
    records = read(VISITS.assign(day=VISITS["day"] / 20))
    assert records.latest(np.array([0]), np.array([0.1 + 0.2])).tolist() == [1]


def test_changes_of_each_row():
    assert np.array_equal(read().changes(1), [[0, 0, 0, 1, 1, 2, 2, 2], [0, 5, 7, 3, 7, 0, 5, 7]])
    inside = read().changes(1, start=np.array([0.0, 0, 5, 0]), stop=np.array([5.0, 4, 9, 9]))
    assert np.array_equal(inside, [[1, 2], [3, 7]])


def test_new_data_may_lack_subjects_or_records():
    records = read(subjects=SUBJECTS.iloc[[1]], known_only=False)
    assert records.on_grid(records.table.column("z"), np.array([0.0, 2, 6])).tolist() == [[0, 4, 1]]
    nobody = read(subjects=SUBJECTS.iloc[[3]], known_only=False)
    assert nobody.on_grid(np.empty(0), np.array([0.0, 2])).tolist() == [[0, 0]]
    assert nobody.latest(np.array([0]), np.array([5.0])).tolist() == [-1]
    assert not len(nobody.changes()[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": SUBJECTS.iloc[[0]]}, "2 of the records have an unknown id.*: 3"),
        ({"visits": VISITS.iloc[[0, 1, 1]]}, "repeat a subject's day, such as id 7 at 4"),
        ({"visits": VISITS.astype({"id": str})}, "id is text in one table"),
        ({"visits": VISITS.assign(day=[1, 2, 3, 4, None])}, "day is missing"),
        ({"visits": VISITS.rename(columns={"day": "Day"})}, "(?s)has day.*Did you mean Day"),
        ({"id": None}, "needs id="),
        ({"id": "who"}, "not a column of the subjects' table"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((DataError, ArgumentError), match=message):
        read(**options)


def test_tables_that_share_a_time_column_are_told_apart_by_the_variables():
    other = VISITS.rename(columns={"z": "y"})
    assert "z" in read_records(as_tables([SUBJECTS, other, VISITS]), "id", "day", TERM).table
    with pytest.raises(DataError, match="Several tables"):
        read_records(as_tables([SUBJECTS, VISITS, VISITS]), "id", "day", TERM)


def test_window_weights_by_hand():
    grid, t = np.array([0.0, 1, 4]), np.array([0.0, 4])
    assert LagWindow(grid).weights(t).tolist() == [[2, 0, 0], [2, 1, 3]]
    assert LagWindow(grid).latency(t).tolist() == [[0, 0, 0], [4, 3, 0]]
    assert LagWindow(grid[:1]).weights(t).tolist() == [[1], [1]]
    recorded = np.array([[True, False, False]])
    assert unrecorded_share(recorded, LagWindow(grid).weights(t), np.array([0]), np.array([2])) == 2 / 4


@pytest.mark.parametrize("rule", ["late", "function(t, tz) t >= tz + 2"])
def test_cumulative_arguments_and_pickling(rule):
    call = parse_expression(f'cumulative(time, latency(day), day, log(z), tz_var="day", ll_fun={rule}, k=4)')
    parsed = parse_cumulative(call, evaluator(late=lambda t, tz: t >= tz + 2), ["time"], ["k"])
    assert [axis.kind for axis in parsed.axes] == ["time", "latency", "tz", "exposure"]
    assert (parsed.suffix, parsed.fill, parsed.arguments["k"].label) == (None, None, "4")
    window = pickle.loads(pickle.dumps(LagWindow(np.arange(3.0), parsed.ll_fun)))
    assert window.weights(np.array([3.0])).tolist() == [[1, 1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("concurrent(z)", "needs its argument tz_var"),
        ("concurrent(z, tz_var = day)", "in quotes"),
        ('concurrent(z, tz_var = "day", lag = -1)', "before it was measured"),
    ],
)
def test_bad_calls(text, message):
    with pytest.raises(FormulaError, match=message):
        parse_concurrent(parse_expression(text), evaluator())
