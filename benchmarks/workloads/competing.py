"""Competing risks, parametric models and matched sets."""

import numpy as np
import pandas as pd
from cohorts import causes, cohort, formula, names
from families import THREE_SIZES, sized
from harness import Workload

import survformula as sf


def aalen_johansen(n):
    def ours(d):
        curves = sf.survfit("Surv(time, event) ~ arm", d)
        return *curves.pstate[-1], *curves.std_err[-1]

    return Workload(
        f"competing: Aalen-Johansen, {n:,} rows, two groups",
        lambda: {"d": causes(n)},
        ours,
        "s <- survfit(Surv(time, event) ~ arm, d); k <- nrow(s$pstate); c(s$pstate[k, ], s$std.err[k, ])",
    )


def regression(name, data, function, text, options="", **keywords):
    def ours(d):
        fit = getattr(sf, function)(text, d, **keywords)
        return fit.loglik, *fit.coef, *fit.se

    peer = f"""fit <- {function}({text}, d{options}); b <- coef(fit)
    c(fit$loglik[2], b, sqrt(diag(vcov(fit)))[seq_along(b)])"""
    return Workload(f"competing: {name}", lambda: {"d": data()}, ours, peer)


def cause_specific(n):
    name, text = f"cause-specific Cox, {n:,} x 5", formula(5, response="Surv(time, event)")
    return regression(name, lambda: causes(n), "coxph", text, ", id = id", id="id")


def fine_gray(n):
    """Its rows grow as subjects x distinct times, so the times are in months."""
    long, fitted = (
        formula(5, response="Surv(time, event)"),
        formula(5, response="Surv(fgstart, fgstop, fgstatus)"),
    )

    def data():
        d = causes(n)
        return {"d": d.assign(time=np.ceil(d["time"] / 30))}

    return Workload(
        f"competing: finegray and its fit, {n:,} x 5, times in months",
        data,
        lambda d: sf.coxph(fitted, sf.finegray(long, d, etype="relapse"), weights="fgwt").coef,
        f'coef(coxph({fitted}, finegray({long}, d, etype = "relapse"), weights = fgwt))',
    )


def visited(n):
    """Events are known only to the year."""
    data = cohort(n, 5)
    year, event = np.ceil(data["time"]), data["status"] == 1
    return data.assign(left=(year - 1).where(year > 1).where(event, data["time"]), right=year.where(event))


def summarised(n):
    """The summary also needs the null model, which R fits whether or not it is wanted."""

    def ours(d):
        fit = sf.survreg(formula(5), d)
        str(fit.summary())
        return fit.loglik_null, fit.loglik

    peer = f"fit <- survreg({formula(5)}, d); capture.output(print(summary(fit))); fit$loglik"
    name = f"competing: survreg, {n:,} x 5, with the summary printed"
    return Workload(name, lambda: {"d": cohort(n, 5)}, ours, peer)


def parametric(n):
    between = formula(5, response='Surv(left, right, type = "interval2")')
    name = f"survreg, log-normal, interval-censored, {n:,} x 5"
    return [
        summarised(n),
        regression(f"survreg, Weibull, {n:,} x 5", lambda: cohort(n, 5), "survreg", formula(5)),
        regression(name, lambda: visited(n), "survreg", between, ', dist = "lognormal"', dist="lognormal"),
    ]


def matched(sets, size, cases):
    rng = np.random.default_rng(4)
    data = pd.DataFrame(rng.normal(size=(sets * size, 5)), columns=names(5))
    data["set"] = np.arange(len(data)) // size
    rank = (data["x1"] / 2 + rng.gumbel(size=len(data))).groupby(data["set"]).rank(ascending=False)
    return data.assign(case=(rank <= cases).astype(int))


def conditional(sets, size, cases):
    name, text = (
        f"clogit, {sets:,} sets of {size} with {cases} in each a case",
        formula(5, " + strata(set)", "case"),
    )
    return regression(name, lambda: matched(sets, size, cases), "clogit", text)


WORKLOADS = [
    *(make(n) for make in (aalen_johansen, cause_specific, fine_gray) for n in (1_000, 100_000)),
    *sized(
        "competing: gcm, interval-censored",
        lambda n: {"d": visited(n)},
        lambda d: sf.gcm(formula(5, response='Surv(left, right, type = "interval2")'), d).loglik,
        sizes=THREE_SIZES,
    ),
    *parametric(1_000),
    *parametric(100_000),
    *(conditional(sets, *shape) for shape in ((4, 1), (10, 3)) for sets in (50, 50_000)),
    regression(
        "coxph, exact ties, 1,000 x 5, times in months",
        lambda: cohort(1_000, 5).assign(time=lambda d: np.ceil(d["time"] * 12)),
        "coxph",
        formula(5),
        ', ties = "exact"',
        ties="exact",
    ),
]
