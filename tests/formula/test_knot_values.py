import pytest
from helpers import assert_close, r_values

import survformula as sf

R = r_values("porting")
lung = sf.datasets.load("lung")


@pytest.mark.parametrize("term", R["nsk"])
def test_nsk_matches_r(term):
    assert_close(sf.model_matrix(f"~ {term}", lung)[:4], R["nsk"][term])


def test_nsk_coefficients_are_differences_between_knots():
    fit = sf.coxph("Surv(time, status) ~ nsk(age, knots = c(50, 60, 70), Boundary.knots = FALSE)", lung)
    assert_close(fit.effect("age", at=[60, 70], ref=50)["estimate"], fit.coef)


@pytest.mark.parametrize("arguments", ["b = 0.7", "Boundary.knots = FALSE", "df = 60"])
def test_nsk_refuses_knots_that_it_cannot_place(arguments):
    with pytest.raises(sf.SurvFormulaError, match="nsk"):
        sf.model_matrix(f"~ nsk(age, {arguments})", lung)
