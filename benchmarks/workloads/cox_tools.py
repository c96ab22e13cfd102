"""The tools around a Cox fit, and those for observed curves and for reshaping data."""

import numpy as np
import pandas as pd
from cohorts import formula, subjects
from families import Fitter, methods_of, sized

import survformula as sf

MODEL = formula(6, " + arm")
WIDER = "ns(x1, df = 4) + x2 * arm + poly(x3, 2) + cut(x4, c(-Inf, 0, 1, Inf))"
of_fit = methods_of("cox tools", Fitter(lambda d: sf.coxph(MODEL, d), f"coxph({MODEL}, d)"))


def of_data(name, ours, r, data=lambda n: {"d": subjects(n)}):
    return sized(f"cox tools: {name}", data, ours, r)


def absolute_sums(fit, *kinds):
    return [np.abs(fit.residuals(kind).to_numpy()).sum() for kind in kinds]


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
        lambda fit: absolute_sums(fit, "deviance", "dfbetas", "scaledsch"),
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
    *of_fit(
        "survival of {rows:,} new rows at five times",
        lambda fit, new: fit.survival(new, 365 * np.arange(1, 6)).to_numpy().sum(),
        "sum(summary(survfit(fit, new, se.fit = FALSE), times = 365 * 1:5)$surv)",
        lambda n: n // 10,
    ),
    *of_fit(
        "terms of {rows:,} new rows with errors",
        lambda fit, new: fit.predict(new, "terms", se_fit=True).se_fit.to_numpy().sum(),
        'sum(predict(fit, new, "terms", se.fit = TRUE)$se.fit)',
        lambda n: 5 * n,
    ),
    *of_fit(
        "score, Schoenfeld and partial residuals",
        lambda fit: absolute_sums(fit, "score", "schoenfeld", "partial"),
        'sapply(c("score", "schoenfeld", "partial"), function(type) sum(abs(residuals(fit, type))))',
    ),
    *of_fit(
        "update",
        lambda fit: fit.update(". ~ . + x1:arm - x6").loglik,
        "update(fit, . ~ . + x1:arm - x6)$loglik[2]",
    ),
    *of_fit(
        "coxph, then tidy, glance and confint",
        lambda fit: (fit.tidy(), fit.glance(), fit.confint())[2].to_numpy().sum(),
        "s <- summary(fit); as.data.frame(s$coefficients); data.frame(t(unlist(s[c('n', 'logtest', "
        "'sctest', 'waldtest', 'rsq', 'concordance')])), AIC(fit), BIC(fit)); sum(confint(fit))",
        with_fit=True,
    ),
    *of_fit(
        "brier at three times",
        lambda fit: sf.brier(fit, [700.5, 1500.5, 2500.5]),
        "brier(fit, c(700.5, 1500.5, 2500.5))$brier",
        tolerance=1e-3,
    ),
    *of_data(
        "model_matrix with a spline and an interaction",
        lambda d: np.abs(sf.model_matrix(f"~ {WIDER}", d).to_numpy()).sum(),
        f"sum(abs(model.matrix(~ {WIDER}, d)[, -1]))",
    ),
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
