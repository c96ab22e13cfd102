"""Piecewise-exponential models, beside survSplit() and mgcv's fastest route."""

import numpy as np
import pandas as pd
from cohorts import cohort, formula, names
from harness import Workload

import survformula as sf


def split_in_r(p, cuts):
    """R code that leaves the rows of as_ped() in `ped`."""
    return f"""cuts <- {cuts}
    ped <- survSplit(Surv(time, status) ~ {" + ".join(["id", *names(p)])}, d, cut = cuts[-c(1, length(cuts))],
                     episode = "j")
    ped$tend <- cuts[ped$j + 1]; ped$log_time <- log(ped$time - ped$tstart)
    """


def bam(terms, p):
    return f"""fit <- bam(status ~ {terms}, poisson(), ped, offset = log_time, discrete = TRUE)
    coef(fit)[paste0("x", 1:{p})]"""


def even_cuts(count):
    return np.linspace(0, 10, count + 1)


def numbered(n, p):
    return {"d": cohort(n, p).assign(id=np.arange(1, n + 1))}


def exposed(n, points=20):
    """Doses at the times 0, 0.5, ..., whose effect wanes; long for us, and as a matrix for R."""
    rng, grid = np.random.default_rng(3), np.arange(points) * 10 / points
    z = rng.gamma(2, 0.5, (n, points))
    records = pd.DataFrame({"id": np.arange(1, n + 1).repeat(points), "tz": np.tile(grid, n), "z": z.ravel()})
    subjects = pd.DataFrame({"id": np.arange(1, n + 1), "x1": rng.normal(size=n), "x2": rng.normal(size=n)})
    effect = sf.cumulative_effect(records, weight=lambda latency: 0.5 * np.exp(-latency / 2))
    d = sf.simulate("-3 + 0.3 * x1 - 0.2 * x2", subjects, max_time=10, cumulative=effect, id="id", seed=3)
    return {"d": d, "records": records, "z": z}


LAGGED = formula(2, ' + cumulative(latency(tz), z, tz_var = "tz")')
LAGGED_IN_R = """grid <- (0:19) / 2; lag <- outer(cuts[-length(cuts)] + 1e-12, grid, "-")
    ped$latency <- pmax(round(lag, 10), 0)[ped$j, ]; ped$dose <- z[ped$id, ] * (lag >= 0)[ped$j, ] / 2
    """
SMOOTHS = "x1 + x2 + s(tend) + s(x3) + s(x4)"


def split_then_smooth(d):
    ped = sf.as_ped(formula(4), d, cut=even_cuts(50))
    return sf.pamm(f"ped_status ~ {SMOOTHS}", ped).coef[names(2)]


def splitting(n, count):
    def ours(d):
        ped = sf.as_ped(formula(4), d, cut=even_cuts(count))
        return len(ped), ped["offset"].sum()

    return Workload(
        f"piecewise: as_ped, {n:,} subjects, {count} intervals",
        lambda: numbered(n, 4),
        ours,
        split_in_r(4, f"seq(0, 10, length = {count + 1})")
        + """ped$interval <- factor(ped$j, seq_along(cuts[-1]), sprintf("(%g,%g]", head(cuts, -1), cuts[-1]))
        c(nrow(ped), sum(ped$log_time))""",
    )


def beside_glm(name, n, cuts_in_r, ours):
    fit = f"""fit <- glm(status ~ factor(j) + {" + ".join(names(4))}, poisson(), ped, offset = log_time)
    coef(fit)[paste0("x", 1:4)]"""
    return Workload(
        f"piecewise: {name}, beside glm",
        lambda: numbered(n, 4),
        lambda d: ours(d).coef.to_numpy()[-4:],
        split_in_r(4, cuts_in_r) + fit,
        tolerance=1e-5,
    )


def interval_pamm(d):
    ped = sf.as_ped(formula(4), d)
    return sf.pamm(f"ped_status ~ interval + {' + '.join(names(4))}", ped)


EVERY_EVENT = "c(0, sort(d$time[d$status == 1])); d$time <- pmin(d$time, max(cuts))"

WORKLOADS = [
    Workload(
        "piecewise: pem, 12,000 subjects, 50 intervals, 9 covariates, s(tend)",
        lambda: numbered(12_000, 9),
        lambda d: sf.pem(formula(9), d, cut=even_cuts(50), baseline="s(tend)").coef,
        split_in_r(9, "seq(0, 10, length = 51)") + bam(" + ".join(["s(tend)", *names(9)]), 9),
        target=20,
        tolerance=1e-3,
        r_packages=("mgcv",),
    ),
    Workload(
        "piecewise: pem, 4,000 subjects, 30 intervals, a penalised cumulative() of 20 times",
        lambda: exposed(4_000),
        lambda d, records, z: sf.pem(LAGGED, [d, records], even_cuts(30), "s(tend)", id="id").coef[names(2)],
        split_in_r(2, "seq(0, 10, length = 31)")
        + LAGGED_IN_R
        + bam("s(tend) + x1 + x2 + s(latency, by = dose)", 2),
        target=10,
        tolerance=1e-3,
        r_packages=("mgcv",),
    ),
    Workload(
        "piecewise: as_ped then pamm, 6,000 subjects, 50 intervals, three smooths",
        lambda: numbered(6_000, 4),
        split_then_smooth,
        split_in_r(4, "seq(0, 10, length = 51)") + bam(SMOOTHS, 2),
        tolerance=1e-3,
        r_packages=("mgcv",),
    ),
    splitting(200, 10),
    splitting(50_000, 50),
    beside_glm(
        "pem, 200 subjects, 5 intervals",
        200,
        "seq(0, 10, length = 6)",
        lambda d: sf.pem(formula(4), d, cut=even_cuts(5)),
    ),
    beside_glm(
        "pem, 20,000 subjects, 20 intervals",
        20_000,
        "seq(0, 10, length = 21)",
        lambda d: sf.pem(formula(4), d, cut=even_cuts(20)),
    ),
    beside_glm(
        "pem, 150 subjects, every event time a cut",
        150,
        EVERY_EVENT,
        lambda d: sf.pem(formula(4), d),
    ),
    beside_glm(
        "as_ped then pamm, 300 subjects, a level for every event time", 300, EVERY_EVENT, interval_pamm
    ),
]
