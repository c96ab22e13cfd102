import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_close

import survformula as sf

PARTS = ["S", "SB", "LIPA", "MVPA"]
DAYS = pd.DataFrame(np.random.default_rng(1).lognormal(size=(12, 4)), columns=PARTS, index=[7] * 12)
TRANSFORMS = [sf.closure, sf.clr, sf.alr, sf.ilr]


def test_closed_forms():
    x = np.exp([3.0, 1, 2])
    assert_close(sf.clr(x), [1, -1, 0])
    assert_close(sf.alr(x), [1, -1])
    assert_close(sf.alr(x, ref="x1"), [-2, -1])
    assert_close(sf.ilr(x), [np.sqrt(2 / 3) * 1.5, -np.sqrt(1 / 2)])
    assert_close(sf.closure([1, 0, 3], total=24), [6, 0, 18])


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_rows_scale_does_not_matter(transform):
    assert_close(transform(DAYS.mul(np.logspace(-30, 30, 12), axis=0)), transform(DAYS))


@pytest.mark.parametrize("basis", [{}, {"pivot": "LIPA"}, {"sbp": "((MVPA, LIPA), (S, SB))"}])
def test_any_basis_keeps_distances_and_inverts(basis):
    balances = sf.ilr(DAYS, **basis)
    assert_close(np.linalg.norm(balances, axis=1), np.linalg.norm(sf.clr(DAYS), axis=1))
    pd.testing.assert_frame_equal(sf.ilr_inverse(balances, parts=PARTS, **basis), sf.closure(DAYS))


def test_a_labelled_partition_is_matched_by_name():
    signs = pd.DataFrame([[1, 1, -1, -1], [1, -1, 0, 0], [0, 0, 1, -1]], columns=["MVPA", "LIPA", "S", "SB"])
    assert_close(sf.ilr(DAYS, sbp=signs), sf.ilr(DAYS, sbp="((MVPA, LIPA), (S, SB))"))


@pytest.mark.parametrize(
    ("pivot", "hazard_ratios"),
    [
        ("SB", [1.4211, 1.1864, 1.0339]),
        ("LIPA", [0.8432, 0.9865, 1.4233]),
        ("MVPA", [0.7986, 0.9677, 1.3766]),
    ],
)
def test_the_first_model_of_mcgregors_table_rotates_into_the_others(pivot, hazard_ratios):
    # McGregor et al. (2020), Table 1, printed to four decimals.
    direction = sf.ilr_inverse(pd.Series(np.log([1.0450, 1.4745, 1.0339])), parts=PARTS)
    assert_close(np.exp(sf.ilr(direction, pivot=pivot)), hazard_ratios, rtol=0, atol=1e-4)


@pytest.mark.parametrize("transform", [*TRANSFORMS, sf.lr_em, sf.mult_repl])
def test_the_result_comes_in_the_container_given(transform):
    gappy = DAYS.astype("Float64")
    gappy.iloc[2, 1] = pd.NA
    before, frame = gappy.copy(), transform(gappy)
    assert frame.index.equals(DAYS.index)
    assert frame.isna().all(axis=1).tolist() == [row == 2 for row in range(12)]
    values = gappy.to_numpy(dtype=float, na_value=np.nan)
    assert_close(transform(values), frame)
    polars = transform(pl.DataFrame(values, schema=PARTS).fill_nan(None))
    assert polars.columns == list(frame)
    assert_close(polars.to_numpy(), frame)
    pd.testing.assert_frame_equal(gappy, before)


@pytest.mark.parametrize("replace", [sf.lr_em, sf.mult_repl])
def test_replacement_keeps_the_length_of_the_day(replace):
    days = sf.closure(DAYS.assign(MVPA=[0, 0, *DAYS.MVPA.iloc[2:]]), 1440)
    filled = replace(days, 1)
    assert_close(filled.sum(axis=1), np.full(12, 1440))
    assert_close(sf.ilr(filled[PARTS[:3]]), sf.ilr(days[PARTS[:3]]))
    assert filled.MVPA.iloc[:2].between(0, 1, inclusive="neither").all()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sf.ilr(DAYS.assign(MVPA=0)), "MVPA is zero in 12 rows"),
        (lambda: sf.clr(DAYS.assign(SB=-1)), "SB is negative"),
        (lambda: sf.clr(DAYS.assign(sex="f")), "column sex"),
        (lambda: sf.ilr(DAYS[["S"]]), "two parts"),
        (lambda: sf.ilr(DAYS[["S", "S"]]), "share a name"),
        (lambda: sf.ilr(DAYS, pivot="mvpa"), "Did you mean MVPA"),
        (lambda: sf.ilr(DAYS, pivot="S", sbp="ward"), "only one"),
        (lambda: sf.ilr_inverse([1, 2], sbp="ward"), "ward"),
        (lambda: sf.ilr_inverse([1, 2], parts=PARTS), "3 different names"),
        (lambda: sf.closure(DAYS, total=0), "total"),
    ],
)
def test_bad_input_is_explained(call, words):
    with pytest.raises(sf.SurvFormulaError, match=words):
        call()
