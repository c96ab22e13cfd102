"""The tools around a Cox fit, and those for observed curves and for reshaping data.

Both sides fit their model once, outside the timing. Ours then starts each run from the bare
estimates, so that nothing computed by one run serves the next.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from cohorts import cohort, formula
from harness import Workload

import survformula as sf

MODEL = formula(6, " + arm")
SIZES = (300, 20_000)
_fits = []


def subjects(n, seed=1):
    data = cohort(n, 6, days=True, seed=seed)
    data["arm"] = pd.Categorical.from_codes(np.random.default_rng(seed).integers(3, size=n), list("abc"))
    return data.assign(id=np.arange(n))


def fitted(d):
    if not _fits:
        _fits.append(sf.coxph(MODEL, d))
    state = replace(_fits[0]._fitted)
    state.likelihood = _fits[0]._fitted.likelihood
    return sf.Fit(state, {})


def of_fit(name, ours, r, new_rows=None):
    def workload(n):
        rows = None if new_rows is None else new_rows(n)
        return Workload(
            f"cox tools: {name.format(rows=rows)}, {n:,} rows",
            lambda: {"d": subjects(n)} | ({} if rows is None else {"new": subjects(rows, seed=2)}),
            lambda d, **others: ours(fitted(d), **others),
            f'if (!exists("fit")) fit <- coxph({MODEL}, d); {r}',
            tolerance=1e-5,
        )

    return [workload(n) for n in SIZES]


def of_data(name, ours, r, data=lambda n: {"d": subjects(n)}):
    return [Workload(f"cox tools: {name}, {n:,} rows", lambda n=n: data(n), ours, r) for n in SIZES]


def all_residuals(fit):
    return [np.abs(fit.residuals(kind).to_numpy()).sum() for kind in ("deviance", "dfbetas", "scaledsch")]


def with_visits(n):
    rng = np.random.default_rng(3)
    visits = pd.DataFrame({"id": np.arange(4 * n) // 4, "value": rng.normal(size=4 * n)})
    visits["day"] = np.arange(4 * n) % 4 * 500 + rng.integers(500, size=4 * n)
    return {"d": subjects(n), "visits": visits}


def merged(d, visits):
    rows = sf.tmerge(d, d, id="id", death="event(time, status)")
    rows = sf.tmerge(rows, visits, id="id", value="tdc(day, value)")
    return len(rows), rows["value"].sum()


WORKLOADS = [
    *of_fit(
        "deviance, dfbetas and scaled Schoenfeld residuals",
        all_residuals,
        'sapply(c("deviance", "dfbetas", "scaledsch"), function(type) sum(abs(residuals(fit, type))))',
    ),
    *of_fit(
        "predict {rows:,} new rows with errors",
        lambda fit, new: [part.sum() for part in fit.predict(new, se_fit=True)],
        "sapply(predict(fit, new, se.fit = TRUE), sum)",
        lambda n: 5 * n,
    ),
    *of_fit(
        "expected events of {rows:,} new rows with errors",
        lambda fit, new: [part.sum() for part in fit.predict(new, "expected", se_fit=True)],
        'sapply(predict(fit, new, "expected", se.fit = TRUE), sum)',
        lambda n: 5 * n,
    ),
    *of_fit(
        "survfit of {rows} new rows",
        lambda fit, new: sf.survfit(fit, new).lower.sum(),
        "sum(survfit(fit, new)$lower)",
        lambda n: 20,
    ),
    *of_fit("basehaz", lambda fit: sf.basehaz(fit)["hazard"].sum(), "sum(basehaz(fit)$hazard)"),
    *of_fit("cox_zph", lambda fit: sf.cox_zph(fit).table["chisq"], "cox.zph(fit)$table[, 1]"),
    *of_fit("anova", lambda fit: sf.anova(fit)["loglik"], "anova(fit)$loglik"),
    *of_fit("drop1", lambda fit: sf.drop1(fit)["aic"], 'drop1(fit, test = "Chisq")$AIC'),
    *of_fit("concordance", lambda fit: sf.concordance(fit).concordance, "concordance(fit)$concordance"),
    *of_data(
        "Kaplan-Meier with its table",
        lambda d: sf.survfit("Surv(time, status) ~ arm", d).table["rmean"],
        'summary(survfit(Surv(time, status) ~ arm, d))$table[, "rmean"]',
    ),
    *of_data(
        "survdiff",
        lambda d: sf.survdiff("Surv(time, status) ~ arm", d).statistic,
        "survdiff(Surv(time, status) ~ arm, d)$chisq",
    ),
    *of_data(
        "surv_split by year",
        lambda d: len(sf.surv_split("Surv(time, status) ~ .", d, cut=365 * np.arange(1, 10))),
        "nrow(survSplit(Surv(time, status) ~ ., d, cut = 365 * 1:9))",
    ),
    *of_data(
        "tmerge of four visits each",
        merged,
        """rows <- tmerge(d, d, id = id, death = event(time, status))
        rows <- tmerge(rows, visits, id = id, value = tdc(day, value))
        c(nrow(rows), sum(rows$value, na.rm = TRUE))""",
        with_visits,
    ),
]
