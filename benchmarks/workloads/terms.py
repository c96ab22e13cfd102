"""The remaining terms and options of a fit, each beside the R package that has it."""

import numpy as np
import pandas as pd
from cohorts import cohort, formula, subjects
from families import sized

import survformula as sf
from workloads.piecewise import LAGGED, exposed


def centres(n, count):
    codes = np.random.default_rng(3).permutation(n) % count
    return pd.Categorical.from_codes(codes, [f"g{j}" for j in range(count)])


def clinical(n):
    """As a real table is: integers, text, a weight and missing values."""
    data, rng = subjects(n), np.random.default_rng(6)
    return data.assign(
        age=(60 + 10 * data["x1"]).astype(int),
        sex=np.array(["female", "male"])[rng.integers(2, size=n)],
        bmi=(26 * np.exp(data["x2"] / 8)).where(rng.random(n) > 0.1),
        w=rng.uniform(0.5, 2, n),
        g=centres(n, n // 20),
    )


def cox(name, right, in_r="", tolerance=1e-6, sizes=(1_000, 20_000), **options):
    text = f"Surv(time, status) ~ {right}"

    def ours(d):
        fit = sf.coxph(text, d, **options)
        str(fit.summary())
        return fit.loglik

    r = f"fit <- coxph({text}, d{in_r}); capture.output(print(summary(fit))); fit$loglik[2]"
    return sized(f"terms: {name}", lambda n: {"d": clinical(n)}, ours, r, sizes, tolerance=tolerance)


def additive(name, right, sizes, groups=3):
    return sized(
        f"terms: coxph with {name}",
        lambda n: {"d": cohort(n, 3).assign(g=centres(n, groups))},
        lambda d: sf.coxph(f"Surv(time, status) ~ x3 + {right}", d, ties="breslow").coef["x3"],
        f'coef(gam(time ~ x3 + {right}, cox.ph, d, weights = status, method = "REML"))["x3"]',
        sizes,
        peer_name="mgcv",
        tolerance=2e-3,
        r_packages=("mgcv",),
    )


def lagged(name, fit, sizes=(400, 4_000, 40_000)):
    return sized(f"terms: {name}", exposed, lambda d, records, z: fit([d, records]).loglik, sizes=sizes)


CURRENT = formula(2, ' + concurrent(z, tz_var = "tz")')

WORKLOADS = [
    *cox("text, integers and missing values", "age + sex + log(bmi) + arm"),
    *cox("ns, bs and an interaction", "ns(age, df = 4) + bs(x3, df = 5) + sex * arm"),
    *cox("weights and clusters", "age + sex + x3 + cluster(g)", ", weights = w", weights="w"),
    *cox("ridge", "age + ridge(x2, x3, x4, theta = 5)"),
    *cox("pspline of 4 df", "sex + pspline(age)", tolerance=1e-4),
    *cox("a gamma frailty, estimated", "age + sex + frailty(g)", tolerance=1e-2),
    *cox("a Gaussian frailty, estimated", 'age + sex + frailty(g, dist = "gaussian")', tolerance=1e-2),
    *additive("te", "te(x1, x2)", (500, 5_000)),
    *additive("a smooth for each of 3 levels", "g + s(x1, by = g)", (500, 5_000)),
    *additive("a smooth for each of 20 levels", "g + s(x1, by = g)", (2_000,), 20),
    *additive("a smooth of k = 100", "s(x1, k = 100)", (2_000,)),
    *additive("a random effect of 50 levels", 's(g, bs = "re")', (500, 5_000), 50),
    *lagged("coxph with a penalised cumulative()", lambda tables: sf.coxph(LAGGED, tables, id="id")),
    *lagged("gcm with a penalised cumulative()", lambda tables: sf.gcm(LAGGED, tables, id="id")),
    *lagged("coxph with concurrent()", lambda tables: sf.coxph(CURRENT, tables, id="id")),
]
