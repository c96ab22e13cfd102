"""Shapes of data that no other workload has, each small, usual and ten times larger."""

import io

import numpy as np
import pandas as pd
from cohorts import cohort, formula
from harness import Workload

import survformula as sf

SIZES = (1_000, 10_000, 100_000)


def grouped(n, groups, p=5, **options):
    codes = np.random.default_rng(3).permutation(n) % groups
    return cohort(n, p, **options).assign(
        g=pd.Categorical.from_codes(codes, [f"g{j}" for j in range(groups)])
    )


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


def drawn(plot):
    def ours(d):
        import matplotlib

        matplotlib.use("Agg")
        from matplotlib import pyplot

        plot(d)
        pyplot.gcf().savefig(io.BytesIO(), format="png")
        pyplot.close("all")

    return ours


def plots(n):
    spline = "Surv(time, status) ~ ns(x1, df = 4)"
    jobs = {
        "Kaplan-Meier": (
            lambda d: sf.survfit("Surv(time, status) ~ g", d).plot(),
            "plot(survfit(Surv(time, status) ~ g, d), conf.int = TRUE, mark.time = TRUE)",
        ),
        "cox_zph": (
            lambda d: sf.cox_zph(sf.coxph(formula(1), d)).plot(),
            f"plot(cox.zph(coxph({formula(1)}, d)))",
        ),
        "a spline's effect": (
            lambda d: sf.coxph(spline, d).plot(),
            f"termplot(coxph({spline}, d, model = TRUE), se = TRUE, rug = TRUE)",
        ),
    }
    return [
        Workload(
            f"plots: {name}, fitted and saved as PNG, {n:,} rows",
            lambda: {"d": grouped(n, 3)},
            drawn(plot),
            f"png(tempfile(), 640, 420); {r}; dev.off()",
            tolerance=None,
        )
        for name, (plot, r) in jobs.items()
    ]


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
    *plots(1_000),
    *plots(100_000),
]
