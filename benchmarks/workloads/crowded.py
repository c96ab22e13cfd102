"""Methods and fitters on crowded data: thousands of strata, a 200-level factor, many rows a subject."""

import numpy as np
import pandas as pd
from cohorts import causes, cohort, formula, groups
from families import Fitter, methods_of, sized

import survformula as sf

SIZES = (2_000, 20_000)
YEARS = [2, 5, 8]
STRATIFIED, FACTOR = formula(3, " + strata(g)"), formula(3, " + g")
VISITS = formula(3, " + cluster(id)", "Surv(start, time, status)")


def in_tens(n, seed=1):
    return cohort(n, 3, seed=seed).assign(g=groups(n, n // 10))


def in_200(n, seed=1):
    return cohort(n, 3, seed=seed).assign(g=groups(n, 200))


def in_visits(n, seed=1):
    """About n rows, a year of one subject each, with a fresh x1."""
    rows = sf.surv_split(
        "Surv(time, status) ~ .", cohort(n // 6, 3, seed=seed), np.arange(1, 10), id="id", start="start"
    )
    return rows.assign(x1=rows["x1"] + np.random.default_rng(seed).normal(size=len(rows)))


def in_states(n, seed=7, count=5):
    """Four moves each among some states, the last of them censored."""
    rng, people = np.random.default_rng(seed), n // 4
    stop = np.ceil(rng.exponential(200, (people, 4))).cumsum(axis=1)
    state = 1 + rng.integers(1, count, (people, 4)).cumsum(axis=1) % count
    state[:, -1] = 0
    return pd.DataFrame(
        {
            "id": np.arange(people).repeat(4),
            "start": np.column_stack([np.zeros(people), stop[:, :-1]]).ravel(),
            "time": stop.ravel(),
            "event": pd.Categorical.from_codes(state.ravel(), ["censor", *"abcdefghij"[:count]]),
            "x1": rng.normal(size=people).repeat(4),
        }
    )


def tools(shape, text, data, predicts=True):
    of = methods_of("crowded", Fitter(lambda d: sf.coxph(text, d), f"coxph({text}, d)", data))
    found = [
        *of(
            f"{shape}, cox_zph",
            lambda fit: sf.cox_zph(fit).table["chisq"],
            "cox.zph(fit)$table[, 1]",
            sizes=SIZES,
        ),
        *of(
            f"{shape}, dfbeta and Schoenfeld residuals",
            lambda fit: [np.abs(fit.residuals(kind).to_numpy()).sum() for kind in ("dfbeta", "schoenfeld")],
            'sapply(c("dfbeta", "schoenfeld"), function(type) sum(abs(residuals(fit, type))))',
            sizes=SIZES,
        ),
        *of(
            f"{shape}, basehaz",
            lambda fit: sf.basehaz(fit)["hazard"].sum(),
            "sum(basehaz(fit)$hazard)",
            sizes=SIZES,
        ),
        *of(
            f"{shape}, concordance",
            lambda fit: sf.concordance(fit).se,
            "sqrt(concordance(fit)$var)",
            sizes=SIZES,
        ),
        *of(
            f"{shape}, expected events of as many new rows",
            lambda fit, new: fit.predict(new, "expected").sum(),
            'sum(predict(fit, new, "expected"))',
            int,
            SIZES,
        ),
    ]
    return found


def fits(name, function, text, data, in_r="", sizes=SIZES, tolerance=1e-6, **options):
    def ours(d):
        fit = getattr(sf, function)(text, d, **options)
        str(fit.summary())
        return fit.loglik

    r = f"fit <- {function}({text}, d{in_r}); capture.output(print(summary(fit))); fit$loglik[2]"
    return sized(f"crowded: {name}", lambda n: {"d": data(n)}, ours, r, sizes, tolerance=tolerance)


def of_rows(name, data, ours, r, sizes=SIZES, **options):
    return sized(f"crowded: {name}", lambda n: {"d": data(n)}, ours, r, sizes, **options)


def net(name, text, data, response):
    return of_rows(
        f"coxnet, {name}",
        data,
        lambda d: (fit := sf.coxnet(text, d)).coef_at(fit.lambda_[9]),
        f"""x <- as.matrix(d[c("x1", "x2", "x3")])
        glmnet(x, with(d, {response}), family = "cox", cox.ties = "efron")$beta[, 10]""",
        tolerance=0.02,
        r_packages=("glmnet",),
    )


def at_every_event(d):
    return len(sf.surv_split("Surv(time, status) ~ .", d, d["time"][d["status"] == 1].sort_values()))


MOVES = "Surv(start, time, event)"

of_moves = methods_of(
    "crowded",
    Fitter(lambda d: sf.coxph(f"{MOVES} ~ x1", d, id="id"), f"coxph({MOVES} ~ x1, d, id = id)", in_states),
)

WORKLOADS = [
    *of_moves(
        "25 transitions, survfit of {rows} new rows",
        lambda fit, new: sf.survfit(fit, new).summary([300, 600])["pstate"].pow(2).sum(),
        "sum(summary(survfit(fit, new), times = c(300, 600))$pstate^2)",
        lambda n: 20,
        SIZES,
    ),
    *tools("a stratum for every 10 rows", STRATIFIED, in_tens),
    *tools("a 200-level factor", FACTOR, in_200),
    *tools("six rows a subject", VISITS, in_visits),
    *fits("a frailty for every 10 rows", "coxph", formula(3, " + frailty(g)"), in_tens, tolerance=1e-2),
    *fits("survreg, a 200-level factor", "survreg", FACTOR, in_200),
    *fits("survreg, 200 scales", "survreg", STRATIFIED, in_200, sizes=[20_000]),
    *fits("survreg, a cluster for every 10 rows", "survreg", formula(3, " + cluster(g)"), in_tens),
    *fits("coxph, 25 transitions", "coxph", f"{MOVES} ~ x1", in_states, ", id = id", id="id"),
    *net("a stratum for every 10 rows", STRATIFIED, in_tens, "stratifySurv(Surv(time, status), g)"),
    *net(
        "six rows a subject",
        formula(3, "", "Surv(start, time, status)"),
        in_visits,
        "Surv(start, time, status)",
    ),
    *of_rows(
        "Aalen-Johansen, six states",
        in_states,
        lambda d: sf.survfit(f"{MOVES} ~ 1", d, id="id").std_err[100],
        f"survfit({MOVES} ~ 1, d, id = id)$std.err[101, ]",
        tolerance=None,
    ),
    *of_rows(
        "Kaplan-Meier with robust errors, six rows a subject",
        in_visits,
        lambda d: sf.survfit("Surv(start, time, status) ~ 1", d, id="id", robust=True).summary(YEARS)[
            "std_err"
        ],
        """fit <- survfit(Surv(start, time, status) ~ 1, d, id = id, robust = TRUE)
        summary(fit, times = c(2, 5, 8))$std.err""",
    ),
    *of_rows(
        "a curve for every 10 rows, printed",
        in_tens,
        lambda d: str(sf.survfit("Surv(time, status) ~ g", d)) and None,
        "capture.output(survfit(Surv(time, status) ~ g, d)); NULL",
        tolerance=None,
    ),
    *of_rows(
        "Kaplan-Meier, every event printed",
        in_tens,
        lambda d: str(sf.survfit("Surv(time, status) ~ 1", d).summary()) and None,
        "capture.output(summary(survfit(Surv(time, status) ~ 1, d))); NULL",
        (1_500, 15_000),
        tolerance=None,
    ),
    *of_rows(
        "surv_split at every event time",
        in_tens,
        at_every_event,
        "nrow(survSplit(Surv(time, status) ~ ., d, cut = sort(d$time[d$status == 1])))",
        (300, 3_000),
    ),
    *of_rows(
        "finegray, 50 strata",
        lambda n: causes(n).assign(g=groups(n, 50)),
        lambda d: sf.finegray("Surv(time, event) ~ x1 + strata(g)", d)["fgwt"].sum(),
        "sum(finegray(Surv(time, event) ~ x1 + strata(g), d)$fgwt)",
    ),
    *of_rows(
        "pem, 200 strata, beside coxph",
        in_200,
        lambda d: sf.pem(STRATIFIED, d, np.linspace(0, 10, 11)).coef,
        f"coef(coxph({STRATIFIED}, d))",
        tolerance=0.05,
    ),
]
