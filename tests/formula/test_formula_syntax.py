import pickle

import pytest

from survformula.errors import FormulaError
from survformula.formula.algebra import parse_formula, term_label, update_formula, uses_contrasts
from survformula.formula.arguments import match_arguments
from survformula.formula.evaluator import Evaluator
from survformula.formula.parser import parse_expression
from survformula.formula.scope import Scope
from survformula.formula.table import Table


def test_an_error_underlines_the_guilty_part_of_its_line():
    node = parse_formula("y ~ a +  # first\n    log(b) + c").terms[1][0].args[0].value
    assert str(node.error("Wrong.", "Mend it.")) == "Wrong.\n    log(b) + c\n        ^\nMend it."


def test_variables_leave_out_functions_and_parameters():
    node = parse_expression(r"f(b, log(a), g = \(t, u = k) t + u + b + d$x)")
    assert node.variables == ("b", "a", "k", "d")
    assert node.label == "f(b, log(a), g = function(t, u = k) t + u + b + d$x)"


def test_specials_are_set_apart_whatever_their_package():
    formula = parse_formula("y ~ a:survival::strata(s) + offset(log(w)) + cluster(id) + b - b")
    assert [term_label(term) for term in formula.terms] == ["a:survival::strata(s)"]
    parts = formula.strata + formula.offsets + formula.clusters + formula.removed
    assert [node.label for node in parts] == ["survival::strata(s)", "log(w)", "id", "b"]


def test_without_an_intercept_the_first_factor_gets_full_dummies():
    terms = parse_formula("y ~ x + f + g").terms
    assert uses_contrasts(terms, False, lambda node: node.label != "x") == [(True,), (False,), (True,)]


def test_update_expands_the_old_dot_and_keeps_comparisons_whole():
    assert (
        update_formula("y ~ . + (a > 1) + cluster(i)", ". ~ . - b", "yab") == "y ~ a + (a > 1) + cluster(i)"
    )


def test_a_sum_of_5000_terms_expands_evaluates_and_pickles():
    text = " + ".join(f"x{number}" for number in range(5000))
    assert len(pickle.loads(pickle.dumps(parse_formula(f"y ~ {text}"))).terms) == 5000
    node = pickle.loads(pickle.dumps(parse_expression(f"I({' + '.join(['x'] * 5000)})")))
    assert Evaluator(Table({"x": [2]}), Scope()).numeric(node).tolist() == [10000]


def test_the_deepest_nesting_allowed_evaluates_and_pickles():
    node = pickle.loads(pickle.dumps(parse_expression("scale(" * 59 + "x" + ")" * 59)))
    assert Evaluator(Table({"x": [1, 2, 3]}), Scope()).numeric(node).tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y + x", "needs a ~"),
        ("y ~ x ~ z", "only one ~"),
        ("y ~ log(x", r"Expected \)"),
        ("y ~ x +", "ends too early"),
        ("y ~ body mass", "backquotes"),
        ("y ~ I(x == 'a)", "never closed"),
        ("y ~ I((x = 1))", "=="),
        ("y ~ I(x<-1)", "< -"),
        ("y ~ I(1 < x < 2)", "chained"),
        ("y ~ ns(x, knots=[1, 2])", r"c\(1, 2, 3\)"),
        ("y ~ 2 * x", r"I\("),
        ("y ~ x^0.5", "whole number"),
        ("y ~ x + (1 | id)", "frailty"),
        ("y ~ x:offset(z)", "interaction"),
        ("y ~ (.)^10", "10,000 interactions"),
        pytest.param("y ~ " + "*".join(f"x{n}" for n in range(40)), "10,000 interactions", id="product"),
        pytest.param("y ~ " + "(" * 999 + "x" + ")" * 999, "nested", id="deep"),
        pytest.param("y ~ x" + "[1]" * 999, "nested", id="indices"),
        pytest.param("y ~ " + "x + " * 200_000, "characters", id="long"),
    ],
)
def test_a_bad_formula_says_why(text, message):
    with pytest.raises(FormulaError, match=message):
        parse_formula(text, [f"x{number}" for number in range(30)])


def matched(text, parameters):
    arguments = match_arguments(parse_expression(text), parameters.split())
    return {name: node.label for name, node in arguments.items()}, [node.label for node in arguments.dots]


def test_arguments_match_by_name_then_prefix_then_position():
    assert matched("f(1, d = 2, df = 3, B.k = 4, 5)", "x df degree knots B_knots") == (
        {"x": "1", "df": "3", "degree": "2", "B_knots": "4", "knots": "5"},
        [],
    )
    assert matched("f(a, b, piv = c, sbp = NULL)", "... sbp pivot") == ({"pivot": "c"}, ["a", "b"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f(1, degre3 = 2)", "Did you mean degree"),
        ("f(1, d = 2)", "df or degree"),
        ("f(1, df = 2, df = 3)", "twice"),
        ("f(df = 2)", "needs its argument x"),
        ("f(1, 2, 3, 4)", "too many"),
    ],
)
def test_bad_arguments_say_why(text, message):
    with pytest.raises(FormulaError, match=message):
        matched(text, "x df degree")
