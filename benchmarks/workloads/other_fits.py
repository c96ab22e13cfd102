"""The methods of parametric, additive, penalised and compositional fits."""

import pickle

import numpy as np
from cohorts import causes, formula, subjects, time_use
from families import THREE_SIZES, Fitter, methods_of, sized, unmatched

import survformula as sf

MODEL = formula(6, " + arm")
CUTS = np.linspace(0, 3650, 21)
PARTS = ["S", "SB", "LIPA", "MVPA"]
ADDITIVE = "s(tend) + s(x1) + x2"
BAM = f"""cuts <- seq(0, 3650, length = 21)
ped <- survSplit(Surv(time, status) ~ x1 + x2, d, cut = cuts[2:20], episode = "j")
ped$tend <- cuts[ped$j + 1]
bam(status ~ {ADDITIVE}, poisson(), ped, offset = log(time - tstart), discrete = TRUE)"""
# pammtools' functions each call predict.gam and then dplyr, so these calls alone are the faster peer.
BANDS_IN_R = """grid <- expand.grid(tend = cuts[-1], x1 = seq(-2, 2, length = {profiles}), x2 = 0)
p <- predict(fit, grid, se.fit = TRUE)
for (k in c(-2, 2, 0)) grid$hazard <- exp(p$fit + k * p$se.fit)
p <- predict(fit, grid, se.fit = TRUE)
for (k in c(-2, 2, 0)) grid$surv <- exp(-ave(exp(p$fit + k * p$se.fit) * 182.5, grid$x1, FUN = cumsum))
mean(grid$surv)"""
NET = 'glmnet(as.matrix(d[1:6]), Surv(d$time, d$status), family = "cox", cox.ties = "efron")'


def additive(d):
    ped = sf.as_ped("Surv(time, status) ~ x1 + x2", d, cut=CUTS)
    return ped, sf.pamm(f"ped_status ~ {ADDITIVE}", ped)


def banded(profiles):
    def ours(made):
        ped, fit = made
        grid = sf.make_newdata(ped, tend=CUTS[1:], x1=np.linspace(-2, 2, profiles), x2=[0])
        for add in (sf.add_hazard, sf.add_surv_prob):
            grid = add(grid, fit)
        return grid["surv_prob"].mean()

    name = f"make_newdata, add_hazard and add_surv_prob of {profiles:,} profiles"
    return of_pamm(name, ours, BANDS_IN_R.format(profiles=profiles), sizes=[2_000], tolerance=1e-3)


def summed(made):
    ped, fit = made
    return sf.int_info(ped), sf.add_term(sf.add_cumu_hazard(ped, fit), fit, "s(x1)")


def in_patsy(d):
    import patsy

    from survformula.transforms import ilr, ns

    return patsy.dmatrix("ilr(S, SB, LIPA, MVPA) + ns(age, df=4)", {**d, "ilr": ilr, "ns": ns})


def stacked(d):
    ped = sf.as_ped("Surv(time, event) ~ x1", d, cut=CUTS)
    return ped, sf.pamm("ped_status ~ cause + s(tend, by = cause) + x1:cause", ped)


def incidence(made):
    ped, fit = made
    grid = sf.make_newdata(ped, tend=CUTS[1:], cause=["relapse", "death"], x1=np.linspace(-2, 2, 10))
    return sf.add_cif(grid, fit)["cif"].mean()


def with_zeros(n):
    parts = time_use(n)[PARTS]
    return {"d": parts.where(parts > parts["MVPA"].quantile(0.1), 0)}


def transforms(d):
    return sf.ilr_inverse(sf.ilr(d)), sf.alr(d), sf.clr(d), sf.closure(d)


of_survreg = methods_of("other fits", Fitter(lambda d: sf.survreg(MODEL, d), f"survreg({MODEL}, d)"))
of_pamm = methods_of("other fits", Fitter(additive, BAM, r_packages=("mgcv",)))
of_stacked = methods_of("other fits", Fitter(stacked, data=causes))
of_net = methods_of("other fits", Fitter(lambda d: sf.coxnet(formula(6), d), NET, r_packages=("glmnet",)))
of_tv = methods_of("other fits", Fitter(lambda d: sf.coxph(f"{MODEL} + tv(x1)", d)))
of_gcm = methods_of("other fits", Fitter(lambda d: sf.gcm(f"{MODEL} + tv(x1)", d)))
of_pem = methods_of("other fits", Fitter(lambda d: sf.pem(MODEL, d, CUTS)))
of_causes = methods_of(
    "other fits", Fitter(lambda d: sf.coxph("Surv(time, event) ~ x1 + x2", d), data=causes)
)
of_parts = methods_of(
    "other fits", Fitter(lambda d: sf.coxph("Surv(t, d) ~ ilr(S, SB, LIPA, MVPA) + age", d), data=time_use)
)


def around(of, kind):
    times = [500, 1500, 2500]
    return [
        *unmatched(
            of, f"{kind}, survival of as many new rows", lambda fit, new: fit.survival(new, times), int
        ),
        *unmatched(of, f"{kind}, dfbeta", lambda fit: fit.residuals("dfbeta")),
        *unmatched(of, f"{kind}, concordance", sf.concordance),
        *unmatched(of, f"{kind}, auc", lambda fit: sf.auc(fit, times)),
        *unmatched(of, f"{kind}, effect", lambda fit: fit.effect("x1", simultaneous=True)),
        *unmatched(
            of, f"{kind}, survfit of 20 rows", lambda fit, new: sf.survfit(fit, new).lower, lambda n: 20
        ),
    ]


WORKLOADS = [
    *of_survreg(
        "survreg, three quantiles of {rows:,} new rows with errors",
        lambda fit, new: fit.predict(new, "quantile", True, [0.1, 0.5, 0.9]).se_fit.to_numpy().sum(),
        'sum(predict(fit, new, "quantile", se.fit = TRUE, p = c(0.1, 0.5, 0.9))$se.fit)',
        lambda n: 5 * n,
    ),
    *of_survreg(
        "survreg, deviance and dfbeta residuals",
        lambda fit: [np.abs(fit.residuals(kind).to_numpy()).sum() for kind in ("deviance", "dfbeta")],
        'sapply(c("deviance", "dfbeta"), function(type) sum(abs(residuals(fit, type))))',
    ),
    *of_survreg("survreg, anova", lambda fit: sf.anova(fit)["loglik"], 'anova(fit)[["-2*LL"]] / -2'),
    *banded(3),
    *banded(5_000),
    *of_pamm(
        "as_ped and pamm, with the summary printed",
        lambda made: str(made[1].summary()) and None,
        "capture.output(summary(fit)); NULL",
        tolerance=None,
        with_fit=True,
    ),
    *of_net(
        "coxnet, predict {rows:,} new rows",
        lambda fit, new: fit.predict(new, lambda_=fit.lambda_[14]).abs().mean(),
        "mean(abs(predict(fit, as.matrix(new[1:6]), s = fit$lambda[15])))",
        lambda n: 5 * n,
        tolerance=0.02,
    ),
    *of_net(
        "coxnet, survival of {rows:,} new rows",
        lambda fit, new: fit.survival(new, [1000], lambda_=0.01).mean(),
        "mean(summary(survfit(fit, s = 0.01, x = as.matrix(d[1:6]), y = Surv(d$time, d$status), "
        "newx = as.matrix(new[1:6])), times = 1000)$surv)",
        lambda n: n // 10,
        tolerance=0.02,
    ),
    *unmatched(of_pamm, "int_info, add_cumu_hazard and add_term of every split row", summed),
    *unmatched(of_tv, "coxph with tv(), pickled and loaded", lambda fit: pickle.loads(pickle.dumps(fit))),
    *unmatched(of_tv, "coxph with tv(), summary as HTML", lambda fit: fit.summary()._repr_html_()),
    *unmatched(
        of_causes,
        "cause-specific Cox, pstate of as many new rows",
        lambda fit, new: fit.pstate(new, [1000]),
        int,
    ),
    *unmatched(of_stacked, "add_cif of ten profiles", incidence),
    *unmatched(of_pem, "pem, to_statsmodels", lambda fit: fit.to_statsmodels()),
    *around(of_tv, "coxph with tv()"),
    *unmatched(of_tv, "coxph with tv(), cox_zph", sf.cox_zph),
    *around(of_gcm, "gcm with tv()"),
    *unmatched(
        of_parts,
        "composition, hazard ratios of as many new rows",
        lambda fit, new: sf.composition(fit).hazard_ratio(new[PARTS]),
        int,
    ),
    *unmatched(
        of_parts,
        "composition, substitute",
        lambda fit: sf.composition(fit).substitute("SB", "MVPA", range(60), total=1440),
    ),
    *sized(
        "other fits: ilr, ilr_inverse, alr, clr and closure",
        lambda n: {"d": time_use(n)[PARTS]},
        lambda d: transforms(d) is None,
        sizes=THREE_SIZES,
    ),
    *sized(
        "other fits: ilr and ns in a patsy formula",
        lambda n: {"d": time_use(n)},
        lambda d: len(in_patsy(d)),
        sizes=THREE_SIZES,
    ),
    *sized(
        "other fits: lr_em and mult_repl",
        with_zeros,
        lambda d: (sf.lr_em(d), sf.mult_repl(d)) is None,
        sizes=THREE_SIZES,
    ),
    *sized(
        "other fits: simulate a time-varying effect",
        lambda n: {"d": subjects(n)[["x1"]]},
        lambda d: len(sf.simulate("-2 + x1 * exp(-t / 3)", d, max_time=10, seed=1)),
        sizes=THREE_SIZES,
    ),
]
