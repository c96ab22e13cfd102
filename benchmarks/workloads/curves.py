"""Observed curves with weights, late entry or many groups, and what is read off them."""

import numpy as np
from cohorts import causes, formula, subjects
from families import Fitter, methods_of, sized

import survformula as sf

YEARS = 365 * np.arange(1, 6)
BY_ARM, STATES = "Surv(time, status) ~ arm", "Surv(time, event) ~ arm"
BY_CAUSE = formula(5, response="Surv(time, event)")


def sampled(n, seed=1):
    data, rng = subjects(n, seed), np.random.default_rng(5)
    return data.assign(
        w=rng.uniform(0.5, 2, n),
        entry=np.floor(data["time"] * rng.uniform(0, 0.5, n)) * rng.integers(2, size=n),
        site=rng.permutation(n) % (n // 20),
    )


def of_rows(name, ours, r):
    return sized(f"curves: {name}", lambda n: {"d": sampled(n)}, ours, r)


def errors_of(text, in_r="", **options):
    return (
        lambda d: np.nansum(sf.survfit(text, d, **options).summary(YEARS)["std_err"]),
        f"sum(summary(survfit({text}, d{in_r}), times = 365 * 1:5)$std.err, na.rm = TRUE)",
    )


def log_rank(text, rho=0):
    return lambda d: sf.survdiff(text, d, rho).statistic, f"survdiff({text}, d, rho = {rho})$chisq"


of_curves = methods_of("curves", Fitter(lambda d: sf.survfit(BY_ARM, d), f"survfit({BY_ARM}, d)"))
of_states = methods_of("curves", Fitter(lambda d: sf.survfit(STATES, d), f"survfit({STATES}, d)", causes))
of_causes = methods_of(
    "curves", Fitter(lambda d: sf.coxph(BY_CAUSE, d, id="id"), f"coxph({BY_CAUSE}, d, id = id)", causes)
)

WORKLOADS = [
    *of_rows("weighted, at five times", *errors_of(BY_ARM, ", weights = w", weights="w")),
    *of_rows("late entry, at five times", *errors_of("Surv(entry, time, status) ~ arm")),
    *of_rows("a curve for every 20 rows, at five times", *errors_of("Surv(time, status) ~ site")),
    *of_rows("survdiff, a stratum for every 20 rows, rho 1", *log_rank(f"{BY_ARM} + strata(site)", 1)),
    *of_rows("survdiff, a group for every 20 rows", *log_rank("Surv(time, status) ~ site")),
    *of_curves("print", lambda fit: str(fit) and None, "capture.output(fit); NULL", tolerance=None),
    *of_curves("summary of every event", lambda fit: fit.summary()["surv"].sum(), "sum(summary(fit)$surv)"),
    *of_curves(
        "quantiles",
        lambda fit: fit.quantile([0.1, 0.25]) is None,
        "quantile(fit, c(0.1, 0.25)); NULL",
        tolerance=None,
    ),
    *of_states(
        "Aalen-Johansen, then its summary and table",
        lambda fit: (fit.table, fit.summary(YEARS))[1]["std_err"].sum(),
        "sum(summary(fit, times = 365 * 1:5)$std.err)",
        with_fit=True,
    ),
    *of_causes(
        "cause-specific Cox, survfit of {rows} new rows",
        lambda fit, new: sf.survfit(fit, new).summary(YEARS)["pstate"].pow(2).sum(),
        "sum(summary(survfit(fit, new), times = 365 * 1:5)$pstate^2)",
        lambda n: 5,
    ),
    *of_causes(
        "cause-specific Cox, with the summary printed",
        lambda fit: str(fit.summary()) and None,
        "capture.output(summary(fit)); NULL",
        tolerance=None,
        with_fit=True,
    ),
]
