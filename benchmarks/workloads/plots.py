"""Every kind of plot, from the data to a saved PNG."""

import io

import numpy as np
from cohorts import causes, cohort, formula, groups, time_use
from families import sized
from workloads.elastic_net import microbiome

import survformula as sf

SIZES = (1_000, 100_000)
SPLINE = "Surv(time, status) ~ ns(x1, df = 4)"
KAPLAN_MEIER = "plot(survfit(Surv(time, status) ~ g, d), conf.int = TRUE, mark.time = TRUE)"
NET = 'glmnet(as.matrix(d[1:5]), Surv(d$time, d$status), family = "cox", cox.ties = "efron")'


def in_arms(n):
    return cohort(n, 5).assign(g=groups(n, 3))


def pyplot():
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    return pyplot


def saved(name, plot, r=None, data=in_arms, sizes=SIZES, **options):
    def ours(d):
        figures = pyplot()
        plot(d)
        figures.gcf().savefig(io.BytesIO(), format="png")
        figures.close("all")

    in_r = r and f"png(tempfile(), 640, 420); {r}; dev.off()"
    return sized(f"plots: {name}", lambda n: {"d": data(n)}, ours, in_r, sizes, tolerance=None, **options)


def day(d):
    return sf.composition(sf.coxph("Surv(t, d) ~ ilr(S, SB, LIPA, MVPA) + age", d))


def signature(d):
    return sf.coda_coxnet('Surv(time, status) ~ logratios(starts_with("g_"))', d, foldid="fold")


WORKLOADS = [
    *saved(
        "the floor: empty matplotlib axes, beside R's Kaplan-Meier",
        lambda d: pyplot().subplots(figsize=(6.4, 4.2)),
        KAPLAN_MEIER,
        sizes=SIZES[:1],
        target=0,
    ),
    *saved("Kaplan-Meier", lambda d: sf.survfit("Surv(time, status) ~ g", d).plot(), KAPLAN_MEIER),
    *saved(
        "Aalen-Johansen",
        lambda d: sf.survfit("Surv(time, event) ~ arm", d).plot(),
        "plot(survfit(Surv(time, event) ~ arm, d), conf.int = TRUE)",
        causes,
    ),
    *saved(
        "cox_zph",
        lambda d: sf.cox_zph(sf.coxph(formula(1), d)).plot(),
        f"plot(cox.zph(coxph({formula(1)}, d)))",
    ),
    *saved(
        "a spline's effect",
        lambda d: sf.coxph(SPLINE, d).plot(),
        f"termplot(coxph({SPLINE}, d, model = TRUE), se = TRUE, rug = TRUE)",
    ),
    *saved(
        "residuals",
        lambda d: sf.coxph(formula(5), d).plot_residuals(),
        f"""fit <- coxph({formula(5)}, d); x <- predict(fit); y <- residuals(fit, "deviance")
        plot(x, y); lines(lowess(x, y, iter = 0))""",
    ),
    *saved(
        "a coxnet path", lambda d: sf.coxnet(formula(5), d).plot(), f"plot({NET})", r_packages=("glmnet",)
    ),
    *saved("forest", lambda d: sf.coxph(formula(5, " + g"), d).plot_forest()),
    *saved("calibration", lambda d: sf.plot_calibration(sf.coxph(formula(5), d), 5)),
    *saved("a time-varying effect", lambda d: sf.coxph(formula(0, "tv(x1)"), d).plot()),
    *saved("ternary", lambda d: day(d).plot_ternary(["SB", "LIPA", "MVPA"]), data=time_use),
    *saved("substitution", lambda d: day(d).plot_substitution(total=1440), data=time_use),
    *saved(
        "a signature's scores",
        lambda d: signature(d).plot_scores(),
        data=lambda n: microbiome(n, 30)["d"],
        sizes=(200, 2_000),
    ),
    *saved(
        "lag-lead windows",
        lambda d: sf.gg_laglead(d["t"], d["t"]),
        data=lambda n: time_use(n).assign(t=np.arange(n)),
        sizes=(30, 300),
    ),
]
