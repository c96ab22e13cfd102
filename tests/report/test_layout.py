import io

import numpy as np
import pytest
from helpers import r_values

from survformula.report import style
from survformula.report.document import Document, Printable, call_lines
from survformula.report.numbers import format_column, format_number, format_p
from survformula.report.tables import TextTable, anova_table, coefficient_table, number_table

R = r_values("layout")
COLUMNS = ["coef", "se", "z", "Pr(>|z|)"]


@pytest.mark.parametrize("case", R["cases"])
def test_awkward_numbers_print_as_in_r(case):
    values, digits = np.array(case["values"], dtype=float).reshape(-1, 4), case["digits"]
    rows = ["a", "bb", "long name"][: len(values)]
    assert format_column(values[:, 0], digits) == case["column"]
    assert format_p(values[:, 3], digits) == case["p"]
    assert number_table(rows, COLUMNS, values, digits).lines() == case["matrix"]
    assert coefficient_table(rows, COLUMNS, values, max(3, digits)).lines() == case["coefficients"]
    values[:, 0] = values[:, 0].clip(-1e9, 1e9)
    values[:, 2] = np.array(case["df"], dtype=float)
    assert anova_table(rows, ["loglik", "Chisq", "Df", "Pr(>|Chi|)"], values).lines() == case["anova"]


@pytest.mark.parametrize("call", R["calls"])
def test_calls_break_where_r_breaks_them(call):
    arguments = {"formula": call["formula"], "data": "lung", "ties": '"breslow"'}
    assert call_lines("coxph", arguments) == ["Call:", *call["lines"]]


def test_negative_zero_has_no_sign():
    assert format_number(-0.0) == "0"


def test_text_cells_can_align_left():
    assert TextTable(["a"], ["x", "long"], [["1.5", "2"]], left=True).lines() == ["  x   long", "a 1.5 2   "]


def test_html_escapes_all_text():
    class Result(Printable):
        def _document(self):
            return Document("<b>", TextTable(["<i>"], ["<u>"], [["<2e-16"]], stars=["***"]))

    html = Result()._repr_html_()
    assert all(text in html for text in ("&lt;b&gt;", "&lt;i&gt;", "&lt;u&gt;", "&lt;2e-16"))
    assert repr(Result()).startswith("<b>\n")


def test_labels_stay_text_in_plots():
    ax = style.axes()
    ax.plot([0, 1], label=style.plain(r"_cost $\bad$"))
    assert len(ax.legend().get_texts()) == 1
    ax.figure.savefig(io.BytesIO())
