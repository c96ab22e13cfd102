"""Columns of every dtype, the caller's scope, and new data."""

import datetime
import decimal
import pickle
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import assert_close

from survformula.errors import DataError, FormulaError, SurvFormulaError, SurvFormulaWarning
from survformula.formula.contrasts import code_factor
from survformula.formula.evaluator import Evaluator
from survformula.formula.parser import parse_expression as parse
from survformula.formula.scope import Scope
from survformula.formula.table import Table
from survformula.formula.values import Factor, Logical

DATA = pd.DataFrame(
    {
        "age": [61.0, 48, 75, 52, 66, 70, 59, 81],
        "sex": [1, 2, 1, 1, 2, 2, 1, 2],
        "arm": pd.Categorical(list("cabcabca"), categories=list("cba")),
        "site": list("xyxyyxxz"),
        "dose": pd.Categorical([0, 5, 5, 0, 10, 10, 0, 5]),
    }
)
DAY = datetime.date(1970, 1, 1)


def on(data=DATA, **variables):
    return Evaluator(Table(data), Scope(variables), extra_names=["ilr"])


def columns(evaluator, text):
    value = evaluator.covariate(parse(text))
    value = code_factor(value, contrasts=True) if isinstance(value, Factor) else value
    return getattr(value, "values", value)


def frames(values, *dtypes):
    return [pd.DataFrame({"x": pd.Series(values, dtype=dtype)}) for dtype in dtypes]


@pytest.mark.parametrize(
    "frame",
    [
        *frames([1, None, 3], "float32", "Int8", "Float64", "int64[pyarrow]", object, "Sparse[float]"),
        *frames([decimal.Decimal(1), None, decimal.Decimal(3)], object),
        *frames([1, pd.NA, 3.0], object),
        *frames(["1970-01-02", None, "1970-01-04"], "datetime64[s]", "datetime64[ns, UTC]"),
        *frames([DAY.replace(day=2), None, DAY.replace(day=4)], object, "date32[pyarrow]"),
        *frames(
            [datetime.timedelta(1), None, datetime.timedelta(3)], object, "m8[ns]", "duration[s][pyarrow]"
        ),
        pl.DataFrame({"x": [1, None, 3]}),
        pl.DataFrame({"x": [DAY.replace(day=2), None, DAY.replace(day=4)]}),
        {"x": pd.Series([1, None, 3], index=[5, 5, 0])},
    ],
)
def test_numbers_dates_and_durations_of_any_dtype(frame):
    assert_close(Table(frame).column("x"), [1, None, 3])


@pytest.mark.parametrize(
    "frame",
    [
        *frames([True, None, False], object, "boolean", "bool[pyarrow]"),
        pl.DataFrame({"x": [True, None, False]}),
    ],
)
def test_logicals_of_any_dtype(frame):
    value = Table(frame).column("x")
    assert isinstance(value, Logical)
    assert_close(value.values, [1, None, 0])


@pytest.mark.parametrize(
    "frame",
    [
        *frames(["b", None, "a"], object, "string[python]", "string[pyarrow]", "category"),
        *frames(["b", None, "a"], pd.ArrowDtype(pa.string())),
        *frames(
            pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays([1, None, 0], ["a", "b"])), None
        ),
        *(
            pl.DataFrame({"x": ["b", None, "a"]}, {"x": kind})
            for kind in (str, pl.Categorical, pl.Enum(["a", "b"]))
        ),
    ],
)
def test_text_of_any_dtype(frame):
    factor = on(frame).covariate(parse("x"))
    assert (factor.codes.tolist(), factor.levels) == ([1, -1, 0], ("a", "b"))


@pytest.mark.parametrize(
    "frame",
    [
        *frames([np.array([1, 2]), None, [3, 4]], object),
        *frames([[1, 2], None, [3, 4]], pd.ArrowDtype(pa.list_(pa.int64()))),
        *(
            pl.DataFrame({"x": [[1, 2], None, [3, 4]]}, {"x": kind})
            for kind in (pl.List(int), pl.Array(int, 2))
        ),
        {"x": np.array([[1, 2], [np.nan, np.nan], [3, 4]])},
    ],
)
def test_cells_of_arrays_are_a_matrix(frame):
    assert_close(Table(frame).column("x").values, [[1, 2], [None, None], [3, 4]])


def test_matrix_variables_bind_with_their_names():
    evaluator = on({"a1": [1, 2], "a2": [3, 4], "b": [5, 6]}, X=np.eye(2), frame=pd.DataFrame({"p": [7, 8]}))
    matrix = evaluator.matrix(
        [parse(text) for text in ("starts_with('a')", "-b", "X", "frame", "matches('2$')")]
    )
    assert matrix.names == ("a1", "a2", "-b", "X1", "X2", "p", "a2")
    assert matrix.values[1].tolist() == [2, 4, -6, 0, 1, 8, 4]


def test_a_float_column_is_a_read_only_view_of_a_snapshot():
    data = DATA.copy()
    table = Table(data)
    data.loc[0, "age"] = 0
    age = table.column("age")
    assert age[0] == 61
    assert not age.flags.writeable
    assert np.shares_memory(age, table.frame["age"].to_numpy())


def test_the_scope_keeps_copies_of_what_was_used_and_nothing_else():
    def fit():
        spots, unused, double = [55, 65], np.zeros(3), lambda x: 2 * x  # noqa: F841
        evaluator = Evaluator(Table(DATA), Scope.of_caller())
        evaluator.covariate(parse("double(age - spots[1])"))
        evaluator.scope.close()
        spots[0] = 0
        return evaluator, weakref.ref(unused)

    evaluator, unused = fit()
    assert unused() is None
    new = pickle.loads(pickle.dumps(evaluator)).for_table(Table({"age": [60]}))
    assert columns(new, "double(age - spots[1])").tolist() == [10]
    spots, later = [0], 3  # noqa: F841
    scope = evaluator.scope.reopened()
    assert (scope["spots"], scope["later"]) == ([55, 65], 3)


def test_a_comprehension_sees_the_function_around_it():
    limit = 60  # noqa: F841
    assert [Scope.of_caller()["limit"] for _ in range(1)] == [60]


@pytest.mark.parametrize(
    "text",
    [
        "ns(age) ",
        "bs(age, knots = quantile(age, 0.5))",
        "poly(log(age), 3)",
        "scale(age)",
        "cut(age, 3)",
        "I(age > median(age))",
        "rank(age)",
        "factor(sex, labels = c('m', 'f'))",
        "arm",
        "dose",
        "site",
        "as.numeric(arm)",
        "relevel(site, 'z')",
        "I(as.ordered(arm) > 'c')",
        "interaction(sex, site, drop = TRUE)",
        "strata(sex, dose)",
        "d$age",
    ],
)
def test_one_new_row_of_plain_values_gets_the_columns_it_had_in_the_fit(text):
    fitted = on(d=DATA)
    want = columns(fitted, text)[4]
    memory = dict(fitted.memory)
    new = fitted.for_table(
        Table({"age": 66, "sex": 2.0, "arm": "a", "site": pd.Categorical(["y"]), "dose": 10})
    )
    assert_close(columns(new, text), want, rtol=1e-12)
    assert fitted.memory.keys() == memory.keys()


@pytest.mark.parametrize(
    ("text", "new", "message"),
    [
        ("arm", {"arm": ["mixed"]}, 'arm has the level "mixed"'),
        ("site", {"site": [3]}, 'site has the level "3"'),
        ("factor(sex)", {"sex": [3]}, r'factor\(sex\) has the level "3"'),
        ("as.numeric(arm)", {"arm": ["mixed"]}, '"mixed"'),
        ("age", {"age": ["old"]}, "age was numeric"),
        ("age", {"sex": [1]}, "no column age"),
        ("starts_with('ag')", {"sex": [1]}, "no column age"),
        ("I(extra * sex)", {"sex": [1, 2]}, "a column called extra"),
        ("X", {"X": [[1, 2, 3]]}, "had 2"),
    ],
)
def test_new_data_that_does_not_fit_says_why(text, new, message):
    fitted = on(age=np.array([50.0]), extra=np.arange(8), X=np.ones((8, 2)))
    columns(fitted, text)
    with pytest.raises(DataError, match=message):
        columns(fitted.for_table(Table(new)), text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agee", "Did you mean age"),
        ("time", "neither a column"),
        ("np.log(age)", "Did you mean log"),
        ("ilrr(age)", "Did you mean ilr"),
        ("log(ilr(age))", "inside an expression"),
        ("log(site)", "site is text"),
        ("I(arm > 'a')", "without an order"),
        ("I(sex == c(1, 2))", "%in%"),
        ("I(age %in% 1:1e12)", "limit"),
        ("I(age - mean(c(1, NA)))", "na.rm"),
        ("poly(sex, 2)", "too few distinct"),
        ("cut(age, c(1, 1, 2))", "unique"),
        ("relevel(arm, 'q')", "not a level"),
        ("factor(sex, levels = c('m', 'f'))", "labels"),
        ("ns(age, df = 1e9)", "up to 1,000"),
        ("broken(age)", "ZeroDivisionError"),
    ],
)
def test_a_bad_expression_says_why(text, message):
    with pytest.raises(SurvFormulaError, match=message):
        columns(on(time=datetime, broken=lambda x: 1 / 0), text)


@pytest.mark.parametrize("values", [["1,5", "2", "3,25"], ["10", ".", "12"]])
def test_misread_numbers_are_refused_unless_wrapped_in_factor(values):
    with pytest.raises(DataError, match="looks like numbers"):
        columns(on({"x": values}), "x")
    assert columns(on({"x": values}), "factor(x)").shape == (3, 2)


def test_unusable_tables_and_columns_say_why():
    with pytest.raises(DataError, match="unequal length"):
        Table({"x": [[1, 2], [3]]}).column("x")
    with pytest.raises(DataError, match="several columns"):
        Table(pd.DataFrame([[1, 2]], columns=["x", "x"])).column("x")
    with pytest.raises(DataError, match="collect"):
        Table(pl.LazyFrame({"x": [1]}))


def test_text_that_is_no_number_warns_as_it_goes_missing():
    with pytest.warns(SurvFormulaWarning, match='"<5"'):
        assert_close(columns(on({"x": ["1", "<5"]}), "as.numeric(x)"), [1, None])


def test_dates_compare_and_subtract_in_days():
    evaluator = on({"day": pd.to_datetime(["2020-01-15", "2019-12-25"])})
    assert columns(evaluator, "I(day > '2020-01-01')").ravel().tolist() == [1, 0]
    assert columns(evaluator, "difftime(day, as.Date('2020-01-01'), units = 'weeks')").tolist() == [2, -1]


def test_options():
    evaluator = on(signs=[[1, -1, 0], [1, 1, -1]], parts=["a", "b"])
    assert evaluator.constant(parse("signs")).tolist() == [[1, -1, 0], [1, 1, -1]]
    assert evaluator.constant(parse("parts")) == ["a", "b"]
    assert evaluator.choice(parse("'gauss'"), ["gamma", "gaussian"]) == "gaussian"
    with pytest.raises(FormulaError, match="ambiguous"):
        evaluator.choice(parse("'ga'"), ["gamma", "gaussian"])
    with pytest.raises(FormulaError, match="whole number"):
        evaluator.integer(parse("2.5"), 1, 5)


@pytest.mark.parametrize(
    "text",
    ["function(t, tz) t >= tz + lag", r"\(t, tz, k = lag) { findInterval(t - k, 0:9) > tz }", "window"],
)
def test_functions_broadcast_and_pickle(text):
    evaluator = on(lag=1, window=lambda t, tz: t >= tz + 1)
    function = evaluator.function(parse(text))
    evaluator.scope.close()
    function = pickle.loads(pickle.dumps(function))
    assert function(np.arange(3)[:, None], np.arange(3)).tolist() == np.tri(3, k=-1).tolist()
    assert on().function(parse("log2"))(8).tolist() == 3
