"""Values, labels and term order, against tests/r/formula.R."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, r_values

from survformula.formula.algebra import parse_formula, term_label, update_formula, uses_contrasts
from survformula.formula.contrasts import code_factor
from survformula.formula.evaluator import Evaluator
from survformula.formula.labels import collation_key
from survformula.formula.parser import parse_expression
from survformula.formula.request import Request
from survformula.formula.response import Response
from survformula.formula.sample import draw_sample
from survformula.formula.scope import Scope
from survformula.formula.table import Table
from survformula.formula.values import Coded, Factor, Logical, Matrix, Text, number_label

R = r_values("formula")
DATA = pd.DataFrame(R["data"]).astype({"f": pd.CategoricalDtype(["lo", "mid", "none", "hi"])})
KINDS = {"numeric": np.ndarray, "logical": Logical, "character": Text, "matrix": Matrix}


@pytest.mark.parametrize("text", R["expressions"])
def test_an_expression_has_rs_label_kind_and_values(text):
    want = R["expressions"][text]
    node = parse_expression(text)
    value = Evaluator(Table(DATA), Scope()).value(node)
    assert node.label == want["label"]
    assert type(value) is KINDS.get(want["kind"], Factor)
    if isinstance(value, Factor):
        assert (list(value.levels), value.ordered) == (want["levels"], want["kind"] == "ordered")
    if isinstance(value, Coded):
        assert [[*value.levels, None][code] for code in value.codes] == want["values"]
    else:
        assert_close(getattr(value, "values", value), want["values"], rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("text", R["formulas"])
def test_terms_come_in_rs_order_with_rs_coding(text):
    want = R["formulas"][text]
    formula = parse_formula(text, dot=list("yabcd"))
    assert formula.text == want["text"]
    assert [term_label(term) for term in formula.terms] == want["labels"]
    assert formula.intercept == want["intercept"]
    assert [list(flags) for flags in uses_contrasts(formula.terms)] == want["contrasts"]


@pytest.mark.parametrize(("old", "new", "want"), R["updates"])
def test_update(old, new, want):
    assert update_formula(old, new) == want


def test_numbers_are_written_as_r_writes_them():
    assert [number_label(float(x)) for x in R["numbers"]["values"]] == R["numbers"]["labels"]
    assert parse_expression("I(z+2L)").label == R["integer_label"]


def test_text_sorts_as_in_an_english_locale():
    assert sorted(sorted(R["words"]), key=collation_key) == R["words"]


def test_ordered_factors_get_polynomial_contrasts():
    coded = code_factor(Factor(np.array([0, 1, 2, 3, 4, 5, -1]), tuple("abcdef"), True), contrasts=True)
    assert list(coded.names) == R["polynomial"]["names"]
    assert_close(coded.values, [*R["polynomial"]["values"], [None] * 5])


def test_near_ties_are_merged():
    times, merged = (np.array(R["near_ties"][name], dtype=float) for name in ("times", "merged"))
    assert Response(None, times, np.ones(len(times))).with_ties_merged().stop.tolist() == merged.tolist()


def test_several_strata_terms_are_crossed():
    request = Request.of("Surv(z) ~ strata(k) + strata(b, g)", DATA)
    strata = draw_sample(request, request.parsed, Evaluator(request.tables[0], request.scope)).strata
    assert list(strata.levels) == R["crossed_strata"]["levels"]
    assert [strata.levels[code] for code in strata.codes] == R["crossed_strata"]["rows"]
