"""A day's time use in a Cox model: every part's pivot coordinate, and the tests of the whole."""

from harness import Workload

import survformula as sf

PARTS = ["S", "SB", "LIPA", "MVPA"]
# R gets the same shortcut as ours: one fit, rotated to each pivot.
IN_R = """
V <- contr.helmert(4); V <- sweep(V, 2, sqrt(colSums(V^2)), "/")
d$z <- log(as.matrix(d[c("S", "SB", "LIPA", "MVPA")])) %*% V
fit <- coxph(Surv(t, d) ~ z + age + bmi, d)
without <- coxph(Surv(t, d) ~ age + bmi, d)
c(sqrt(4 / 3) * V %*% coef(fit)[1:3], sqrt(4 / 3 * diag(V %*% vcov(fit)[1:3, 1:3] %*% t(V))),
  2 * (fit$loglik[2] - without$loglik[2]), cox.zph(fit)$table[1, 1])
"""


def analysis(d):
    day = sf.composition(sf.coxph("Surv(t, d) ~ ilr(S, SB, LIPA, MVPA) + age + bmi", d))
    pivots = day.pivots()
    return *pivots["estimate"], *pivots["se"], day.test().statistic, day.ph_test().statistic


def time_use(n):
    def data():
        subjects = sf.datasets.simulated_cohort(n)[0]
        return {"d": subjects[["d", *PARTS, "age", "bmi"]].assign(t=(365 * subjects["t"]) // 1 + 1)}

    return Workload(f"compositions: {n:,} x 4 parts, pivots and both tests", data, analysis, IN_R)


WORKLOADS = [time_use(1200), time_use(100_000)]
