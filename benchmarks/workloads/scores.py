"""Judging a fit. R's survival package has the concordance; the other scores are timed on their own."""

from cohorts import cohort, formula
from harness import Workload

import survformula as sf

TIMES = [2, 5, 8]


def rows(n, p):
    return lambda: {"d": cohort(n, p)}


def figures(found):
    return found.concordance, found.se


def of_a_score(n):
    return Workload(
        f"scores: concordance of a variable, {n:,} rows",
        rows(n, 1),
        lambda d: figures(sf.concordance(formula(1), d, reverse=True)),
        f"found <- concordance({formula(1)}, d, reverse = TRUE); c(found$concordance, sqrt(found$var))",
    )


def on_new_data(n):
    return Workload(
        f"scores: coxph, then its concordance on {n:,} new rows",
        lambda: {"d": cohort(500, 5), "new": cohort(n, 5, seed=2)},
        lambda d, new: figures(sf.concordance(sf.coxph(formula(5), d), new)),
        f"found <- concordance(coxph({formula(5)}, d), newdata = new); c(found$concordance, sqrt(found$var))",
    )


def at_times(d):
    fit = sf.coxph(formula(5), d)
    return *sf.auc(fit, TIMES), *sf.brier(fit, TIMES)


WORKLOADS = [
    *map(of_a_score, (300, 200_000)),
    *map(on_new_data, (300, 200_000)),
    Workload("scores: coxph, auc and brier at 3 times, 200,000 rows", rows(200_000, 5), at_times),
    Workload(
        "scores: validate, 200 resamples of 2,000 rows",
        rows(2000, 5),
        lambda d: sf.validate(sf.coxph(formula(5), d), 200, TIMES, seed=1, progress=False).table["corrected"],
    ),
]
