"""Effects that vary in time: 9 covariates, three of them tv(), untied times and 30% events."""

from cohorts import cohort, formula
from harness import Workload

import survformula as sf

FORMULA = formula(9, " + tv(x1) + tv(x2) + tv(x3)")
R_TT = f"""
events <- d$time[d$status == 1]
basis <- function(x, t, ...) x * ns(t, knots = quantile(events, 1:2 / 3), Boundary.knots = range(events))
coxph({formula(9, " + tt(x1) + tt(x2) + tt(x3)")}, d, tt = basis)$loglik[2]
"""


def rows(n):
    return lambda: {"d": cohort(n, 9, events=0.3)}


def cox(d):
    return sf.coxph(FORMULA, d).loglik


WORKLOADS = [
    Workload(
        "tv: coxph, 3,000 rows", rows(3000), cox, R_TT, peer_name="R tt()", target=300, most_megabytes=300
    ),
    Workload(
        "tv: coxph, 1,000,000 rows",
        rows(1_000_000),
        cox,
        peer=cox,
        peer_data=rows(100_000),
        peer_name="ours, 100,000 rows",
        target=1 / 20,
        tolerance=None,
        most_megabytes=2000,
    ),
    Workload(
        "tv: gcm, 12,000 rows",
        rows(12_000),
        lambda d: sf.gcm(FORMULA, d).loglik,
        peer=cox,
        peer_name="our coxph",
        target=1 / 3,
        tolerance=None,
    ),
    Workload(
        "tv: select_effects, 12,000 rows, 9 predictors",
        rows(12_000),
        lambda d: sf.select_effects(formula(9), d).fit.loglik,
        R_TT,
        peer_data=rows(3000),
        peer_name="R tt(), 3,000 rows",
        target=1,
        tolerance=None,
    ),
]
