"""The remaining terms and options of a fit, each beside the R package that has it."""

import numpy as np
from cohorts import cohort, formula, groups, subjects
from families import sized
from workloads.piecewise import LAGGED, even_cuts, exposed, split_in_r

import survformula as sf


def clinical(n):
    """As a real table is: integers, text, a weight and missing values."""
    data, rng = subjects(n), np.random.default_rng(6)
    return data.assign(
        age=(60 + 10 * data["x1"]).astype(int),
        sex=np.array(["female", "male"])[rng.integers(2, size=n)],
        bmi=(26 * np.exp(data["x2"] / 8)).where(rng.random(n) > 0.1),
        w=rng.uniform(0.5, 2, n),
        g=groups(n, n // 20),
    )


def cox(name, right, in_r="", tolerance=1e-6, sizes=(1_000, 20_000), **options):
    text = f"Surv(time, status) ~ {right}"

    def ours(d):
        fit = sf.coxph(text, d, **options)
        str(fit.summary())
        return fit.loglik

    r = f"fit <- coxph({text}, d{in_r}); capture.output(print(summary(fit))); fit$loglik[2]"
    return sized(f"terms: {name}", lambda n: {"d": clinical(n)}, ours, r, sizes, tolerance=tolerance)


def additive(name, right, sizes, levels=3):
    return sized(
        f"terms: coxph with {name}",
        lambda n: {"d": cohort(n, 3).assign(g=groups(n, levels))},
        lambda d: sf.coxph(f"Surv(time, status) ~ x3 + {right}", d, ties="breslow").coef["x3"],
        f'coef(gam(time ~ x3 + {right}, cox.ph, d, weights = status, method = "REML"))["x3"]',
        sizes,
        peer_name="mgcv",
        tolerance=2e-3,
        r_packages=("mgcv",),
    )


def beside_bam(name, terms, ours=None, n=5_000, levels=20):
    """By default the same formula on the rows of as_ped(); mgcv's fastest route is the peer."""

    def split_first(d):
        return sf.pamm(f"ped_status ~ x3 + {terms}", sf.as_ped(formula(3, " + g"), d, cut=even_cuts(20)))

    return sized(
        f"terms: {name}",
        lambda n: {"d": cohort(n, 3).assign(g=groups(n, levels), id=np.arange(n))},
        lambda d: (ours or split_first)(d).coef["x3"],
        split_in_r(3, "seq(0, 10, length = 21)")
        + f"""ped$g <- d$g[ped$id + 1]
        coef(bam(status ~ x3 + {terms}, poisson(), ped, offset = log_time, discrete = TRUE))["x3"]""",
        [n],
        tolerance=2e-3,
        r_packages=("mgcv",),
    )


def unsplit(terms):
    return lambda d: sf.pem(f"Surv(time, status) ~ x3 + {terms}", d, even_cuts(20), "s(tend)")


def lagged(name, fit, sizes=(400, 4_000, 40_000)):
    return sized(f"terms: {name}", exposed, lambda d, records, z: fit([d, records]) is None, sizes=sizes)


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
    *beside_bam("pamm, a baseline for each of 3 levels", "g + s(tend, by = g)", levels=3),
    *beside_bam("pamm, a baseline for each of 20 levels", "g + s(tend, by = g)"),
    *beside_bam("pem, a baseline for each of 20 levels", "g + s(tend, by = g)", unsplit("strata(g)")),
    *beside_bam("pamm, two effects that vary in time", "s(tend) + s(tend, by = x1) + s(tend, by = x2)"),
    *beside_bam("pamm, a surface in time", "te(tend, x1)"),
    *beside_bam("pamm, a smooth for each of 5 levels", "s(tend) + g + s(x1, by = g)", levels=5),
    *beside_bam("pamm, a random effect of 80 levels", 's(tend) + s(g, bs = "re")', levels=80),
    *beside_bam("pamm, a random effect of 500 levels", 's(tend) + s(g, bs = "re")', levels=500),
    *beside_bam(
        "pem, a random effect of 80 levels",
        's(tend) + s(g, bs = "re")',
        unsplit('s(g, bs = "re")'),
        levels=80,
    ),
    *lagged("coxph with a penalised cumulative()", lambda tables: sf.coxph(LAGGED, tables, id="id")),
    *lagged("gcm with a penalised cumulative()", lambda tables: sf.gcm(LAGGED, tables, id="id")),
    *lagged("as_ped with cumulative()", lambda tables: sf.as_ped(LAGGED, tables, even_cuts(20), id="id")),
    *lagged("as_ped with concurrent()", lambda tables: sf.as_ped(CURRENT, tables, even_cuts(20), id="id")),
    *lagged("coxph with concurrent()", lambda tables: sf.coxph(CURRENT, tables, id="id")),
]
