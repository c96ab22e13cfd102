"""The Cox model with fixed covariates."""

import numpy as np
import pandas as pd
from cohorts import cohort, formula, names
from harness import Workload

import survformula as sf


def summarised(n, p, target):
    def ours(d):
        fit = sf.coxph(formula(p), d)
        summary = fit.summary()
        str(summary)
        return fit.loglik, *summary.concordance

    return Workload(
        f"cox: {n:,} x {p}, times in days, with the summary printed",
        lambda: {"d": cohort(n, p, days=True)},
        ours,
        f"fit <- coxph({formula(p)}, d); s <- summary(fit); capture.output(print(s)); "
        "c(fit$loglik[2], s$concordance)",
        target=target,
    )


def visits(n, p=8, strata=50):
    """About n start-stop rows, five to a subject, whose covariates change at each visit."""
    rng, subjects = np.random.default_rng(2), n // 5
    data = cohort(n, p, days=True, events=0.15)
    data["id"] = np.arange(n) // 5
    data["time"] = np.ceil(data["time"] / 5 * rng.uniform(0.3, 1, n))
    data["stop"] = data.groupby("id")["time"].cumsum()
    data["start"] = data["stop"] - data["time"]
    data["site"] = rng.integers(strata, size=subjects)[data["id"]]
    data["arm"] = pd.Categorical.from_codes(rng.integers(4, size=subjects)[data["id"]], list("abcd"))
    return data


CLUSTERED = formula(8, " + arm + strata(site) + cluster(id)", "Surv(start, stop, status)")


def clustered(d):
    fit = sf.coxph(CLUSTERED, d)
    return fit.loglik, *fit.se


def workflow(d):
    fit = sf.coxph(formula(10), d)
    influence, curves, test = fit.residuals("dfbeta"), sf.survfit(fit, d.head(5)), sf.cox_zph(fit)
    return (
        fit.loglik,
        1e4 * influence.iloc[0, 0],
        curves.surv[-1],
        curves.std_err[-1],
        test.table["chisq"].iloc[-1],
    )


def rust_survival(d):
    import survival

    fit = survival.coxph(formula(20), data=d)
    return np.ravel(survival.coef(fit))


WORKLOADS = [
    summarised(250, 4, target=2),
    summarised(5_000, 10, target=2),
    summarised(500_000, 20, target=10),
    Workload(
        "cox: 200,000 start-stop rows, 8 covariates and a factor, 50 strata, cluster(id)",
        lambda: {"d": visits(200_000)},
        clustered,
        f"fit <- coxph({CLUSTERED}, d); c(fit$loglik[2], sqrt(diag(vcov(fit))))",
        target=5,
    ),
    Workload(
        "cox: 100,000 x 10, fit, dfbeta, five curves, cox_zph",
        lambda: {"d": cohort(100_000, 10)},
        workflow,
        f"""fit <- coxph({formula(10)}, d); influence <- residuals(fit, "dfbeta")
        curves <- survfit(fit, d[1:5, ]); test <- cox.zph(fit); last <- nrow(curves$surv)
        c(fit$loglik[2], 1e4 * influence[1, 1], curves$surv[last, 5],
          curves$surv[last, 5] * curves$std.err[last, 5], test$table[11, 1])""",
        target=5,
        tolerance=1e-5,
    ),
    Workload(
        "cox: 1,000,000 x 20",
        lambda: {"d": cohort(1_000_000, 20)},
        lambda d: sf.coxph(formula(20), d).coef[names(20)],
        peer=rust_survival,
        peer_name="survival (Rust)",
        most_copies=3,
    ),
]
