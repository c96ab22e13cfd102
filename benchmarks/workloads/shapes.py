"""Shapes of data that no other workload has, each small, usual and ten times larger."""

import numpy as np
from cohorts import cohort, formula, groups
from harness import Workload

import survformula as sf

SIZES = (1_000, 10_000, 100_000)


def grouped(n, count):
    return cohort(n, 5).assign(g=groups(n, count))


def in_years(n):
    data = cohort(n, 5)
    return data.assign(time=np.ceil(data["time"]))


def printed(shape, text, data, sizes=SIZES, tolerance=1e-6):
    def ours(d):
        fit = sf.coxph(text, d)
        str(fit.summary())
        return fit.loglik

    r = f"fit <- coxph({text}, d); capture.output(print(summary(fit))); fit$loglik[2]"
    return [
        Workload(f"shapes: {shape}, {n:,} rows", lambda n=n: {"d": data(n)}, ours, r, tolerance=tolerance)
        for n in sizes
    ]


def additive(n):
    return Workload(
        f"shapes: coxph with two smooths, {n:,} rows",
        lambda: {"d": cohort(n, 3)},
        lambda d: sf.coxph("Surv(time, status) ~ s(x1) + s(x2) + x3", d, ties="breslow").coef["x3"],
        'coef(gam(time ~ s(x1) + s(x2) + x3, cox.ph, d, weights = status, method = "REML"))["x3"]',
        peer_name="mgcv",
        tolerance=1e-3,
        r_packages=("mgcv",),
    )


WORKLOADS = [
    *printed("ten distinct times", formula(5), in_years),
    *printed("no ties", formula(5), lambda n: cohort(n, 5)),
    *printed("a stratum for every 20 rows", formula(5, " + strata(g)"), lambda n: grouped(n, n // 20)),
    *printed("a 200-level factor", formula(5, " + g"), lambda n: grouped(n, 200), (5_000, 50_000)),
    *printed("500 columns", "Surv(time, status) ~ .", lambda n: cohort(n, 500), (2_000, 20_000)),
    *printed("pspline", formula(4, " + pspline(x5, theta = 0.9)"), lambda n: cohort(n, 5)),
    *printed(
        "a frailty for every 20 rows",
        formula(5, " + frailty(g, theta = 0.3)"),
        lambda n: grouped(n, n // 20),
        SIZES[:2],
        tolerance=1e-4,
    ),
    additive(1_000),
    additive(10_000),
]
