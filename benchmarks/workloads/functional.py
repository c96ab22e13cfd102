"""Functional and varying-coefficient terms, tt(), and tv() on start-stop data and in strata."""

import numpy as np
from cohorts import cohort, formula
from harness import Workload

import survformula as sf

R_FPC = """
w <- c(0.5, rep(1, ncol(X) - 2), 0.5) / (ncol(X) - 1)
parts <- svd(sweep(scale(X, scale = FALSE), 2, sqrt(w), "*"), nu = 10, nv = 10)
scores <- parts$u %*% diag(parts$d[1:10])
"""
R_VC = """
B <- bs(d$x1, knots = seq(min(d$x1), max(d$x1), length.out = 4)[2:3], intercept = TRUE)
coxph(Surv(time, status) ~ x1 + x2 + x3 + x4:B + x5:B, d)$loglik[2]
"""
R_TIME_BASIS = """
events <- d$time[d$status == 1]
basis <- function(x, t, ...) x * ns(t, knots = quantile(events, 1:2 / 3), Boundary.knots = range(events))
"""
LATE = "Surv(entry, time, status)"


def curves(n, points):
    rng = np.random.default_rng(1)
    orders = np.arange(1, 31)
    scores, data = rng.normal(size=(n, 30)) / orders, cohort(n, 3).drop(columns=["time", "status"])
    X = scores @ np.cos(np.outer(orders * np.pi, np.linspace(0, 1, points))) + rng.normal(0, 0.1, (n, points))
    data["lp"] = 0.3 * data["x1"] + scores[:, :3] @ [0.5, -0.7, 1]
    return {"d": sf.simulate("lp - 2", data, max_time=5, censoring=0.2, seed=1), "X": X}


def grouped(n):
    data, rng = cohort(n, 5, events=0.3), np.random.default_rng(2)
    return {"d": data.assign(entry=data["time"] * rng.uniform(0, 0.8, n), g=rng.integers(0, 10, n))}


def varying_coefficients(n):
    return Workload(
        f"functional: two vc() terms, {n:,} rows",
        lambda: {"d": cohort(n, 5)},
        lambda d: sf.coxph(formula(3, " + vc(x4, by = x1) + vc(x5, by = x1)"), d).loglik,
        R_VC,
    )


def transformed(n):
    model = formula(5, " + tt(x1)")
    return Workload(
        f"functional: tt(), {n:,} rows",
        lambda: {"d": cohort(n, 5, events=0.3)},
        lambda d: sf.coxph(model, d, tt=lambda x, t: x * np.log(t + 1)).loglik,
        f"coxph({model}, d, tt = function(x, t, ...) x * log(t + 1))$loglik[2]",
    )


def time_varying(name, n, extra="", response="Surv(time, status)"):
    return Workload(
        f"functional: tv(), {name}, {n:,} rows",
        lambda: grouped(n),
        lambda d: sf.coxph(formula(5, f" + tv(x1){extra}", response), d).loglik,
        f"{R_TIME_BASIS}coxph({formula(5, f' + tt(x1){extra}', response)}, d, tt = basis)$loglik[2]",
        peer_name="R tt()",
    )


WORKLOADS = [
    Workload(
        "functional: fpc(), 373 curves of 2,000 points, m by AIC",
        lambda: curves(373, 2000),
        lambda d, X: sf.coxph(formula(3, ' + fpc(X, m = "aic")'), d).aic,
        f"{R_FPC}min(sapply(1:10, function(m) AIC(coxph({formula(3, ' + scores[, 1:m]')}, d))))",
        peer_name="R svd() and coxph()",
        target=3,
    ),
    Workload(
        "functional: fpc(), 50,000 curves of 100 points",
        lambda: curves(50_000, 100),
        lambda d, X: sf.coxph(formula(3, " + fpc(X, m = 5)"), d).loglik,
        f"{R_FPC}coxph({formula(3, ' + scores[, 1:5]')}, d)$loglik[2]",
        peer_name="R svd() and coxph()",
    ),
    *map(varying_coefficients, (500, 100_000)),
    *map(transformed, (200, 3000)),
    *(time_varying("start-stop", n, response=LATE) for n in (200, 3000)),
    *(time_varying("10 strata", n, " + strata(g)") for n in (200, 3000)),
]
