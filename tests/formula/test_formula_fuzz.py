"""Whatever the text, the outcome is a result or one of our own errors."""

import contextlib
import warnings

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from survformula.errors import SurvFormulaError, SurvFormulaWarning
from survformula.formula.algebra import parse_formula, update_formula
from survformula.formula.evaluator import Evaluator
from survformula.formula.functions.registry import FUNCTIONS
from survformula.formula.parser import parse_expression
from survformula.formula.request import Request
from survformula.formula.sample import draw_sample
from survformula.formula.table import Table

DATA = pd.DataFrame(
    {
        "x": [0.5, -2, np.nan, 7, np.inf],
        "z": [3, 1, 4, 1, 5],
        "e": [0, 1, 1, 0, 1],
        "g": ["a", "B", None, "a", "c"],
        "f": pd.Categorical(["u", "v", "u", None, "v"], ["v", "u", "w"], ordered=True),
        "b": [True, False, True, None, False],
        "M": list(np.arange(10.0).reshape(5, 2)),
    }
)
ATOMS = [
    *DATA,
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e300",
    "Inf",
    "NA",
    "NULL",
    "TRUE",
    '"a"',
    '""',
    "1:3",
    ".",
    "nope",
]
OPERATORS = ["+", "-", "*", "/", "^", ":", "%in%", "%%", "%*%", "==", "<", "&", "||", "~"]
NAMES = ["", "", "", "", "", "", "na.rm=", "labels=", "levels=", "df=", "by=", "length.out=", "type=", "sep="]
CALLED = [*sorted(name for name in FUNCTIONS if name[0].isalpha() and name != "if"), "offset", "cluster"]
QUICK = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def compound(inner):
    arguments = st.lists(st.builds(str.__add__, st.sampled_from(NAMES), inner), max_size=3).map(", ".join)
    return st.one_of(
        st.builds("{}({})".format, st.sampled_from(CALLED), arguments),
        st.builds("({} {} {})".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds(str.format, st.sampled_from(["-{}", "!{}", "z[{}]", "M[, {}]", "{}[1]", "{}$a"]), inner),
    )


EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), compound, max_leaves=6)


def build(formula):
    with contextlib.suppress(SurvFormulaError), warnings.catch_warnings():
        warnings.simplefilter("ignore", SurvFormulaWarning)
        request = Request.of(formula, DATA)
        evaluator = Evaluator(request.tables[0], request.scope)
        variables = [node for term in request.parsed.terms for node in term]
        assert all(len(evaluator.covariate(node)) == 5 for node in variables)
        assert 0 < draw_sample(request, request.parsed, evaluator).n <= 5
        for rows in (1, 0):
            new = evaluator.for_table(Table(DATA[:rows]))
            assert all(len(new.covariate(node)) == rows for node in variables)


@QUICK
@given(st.text("xz.1eL~+-*/^:%in()[]{},='\"`\\#$!<&| \n", max_size=16))
def test_any_text_parses_to_a_label_that_parses_to_itself(text):
    with contextlib.suppress(SurvFormulaError):
        parse_formula(f"y ~ {text}", "xz")
        update_formula("y ~ x", f". ~ {text}")
    try:
        label = parse_expression(text).label
    except SurvFormulaError:
        return
    assert parse_expression(label).label == label


@QUICK
@given(EXPRESSIONS)
def test_any_right_hand_side(expression):
    build(f"Surv(z, e) ~ I({expression})")
    build(f"Surv(z, e) ~ {expression}")


@QUICK
@given(
    st.lists(st.sampled_from(ATOMS), max_size=3), st.sampled_from(["", "left", "interval", "interval2", "m"])
)
def test_any_response(arguments, kind):
    build(f"Surv({', '.join(arguments + [f'type={kind!r}'] * bool(kind))}) ~ 1")
