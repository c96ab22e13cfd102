from importlib.resources import files

import pytest
from helpers import assert_close, r_values

from survformula import datasets
from survformula.errors import ArgumentError


@pytest.mark.parametrize("name", datasets.names())
def test_a_data_set_is_the_one_in_r(name):
    frame, want = datasets.load(name), r_values("datasets")[name]
    assert (len(frame), list(frame)) == (want["rows"], want["columns"])
    assert frame.isna().sum().sum() == want["missing"]
    assert_close(frame[list(want["sums"])].sum(), list(want["sums"].values()), rtol=1e-10)
    levels = {column: list(frame[column].cat.categories[:15]) for column in frame.select_dtypes("category")}
    assert levels == want["first_levels"]


def test_every_data_set_has_its_credit():
    notice = (files(datasets) / "data" / "NOTICE.md").read_text(encoding="utf-8")
    assert [name for name in datasets.names() if name not in notice] == []


def test_each_load_is_a_fresh_copy():
    changed = datasets.load("aml")
    changed.loc[0, "time"] = -1
    assert datasets.load("aml").loc[0, "time"] == 9


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(ArgumentError, match="Did you mean veteran"):
        datasets.load("veterans")
