source("tests/r/common.R")
library(mgcv)

additive <- function(fit) {
  table <- summary(fit)$s.table
  list(df = sum(fit$edf), coef = as.list(summary(fit)$p.coeff), se = as.list(summary(fit)$se[names(summary(fit)$p.coeff)]),
       labels = I(rownames(table)), edf = table[, 1], ref_df = table[, 2], chisq = table[, 3], p = table[, 4])
}
split <- function(data, time, status, cuts) {
  rows <- survSplit(as.formula(sprintf("Surv(%s, %s) ~ .", time, status)), data, cut = cuts, episode = "k")
  rows$tend <- c(0, cuts)[rows$k + 1]
  rows$exposure <- log(rows[[time]] - rows$tstart)
  rows$ped_status <- rows[[status]]
  rows[!is.na(rows$tend), ]
}
poisson_gam <- function(formula, rows) additive(gam(formula, poisson, rows, offset = exposure, method = "REML"))
cox_gam <- function(formula) additive(gam(formula, cox.ph, gbsg, weights = status, method = "REML"))

breast <- split(transform(gbsg, grade = factor(grade)), "rfstime", "status", seq(300, 2400, 300))
bowel <- split(transform(subset(colon, etype == 2 & id <= 400), centre = factor(id %/% 3)), "time", "status", seq(500, 2500, 500))
litters <- split(transform(rats, litter = factor(litter)), "time", "status", c(60, 80, 104))

penalised <- function(fit) {
  list(coef = as.list(coef(fit)), se = sqrt(diag(fit$var)), df = fit$df, loglik = fit$loglik[2],
       table = summary(fit)$coefficients, theta = fit$history[[1]]$theta)
}
strict <- coxph.control(eps = 1e-11, toler.chol = 1e-13, iter.max = 500, outer.max = 50)
cox <- function(formula, data, ...) penalised(coxph(formula, data, control = strict, ...))
few <- function(distribution) {
  fit <- coxph(Surv(time, status) ~ age + frailty(ph.ecog, dist = distribution, theta = 0.5) + sex, lung, control = strict)
  list(coef = as.list(coef(fit)), var = fit$var, conf_int = summary(fit)$conf.int, table = summary(fit)$coefficients)
}
# The printout wants the call as typed, and R's default control.
printed <- coxph(Surv(time, status) ~ sex + pspline(age, theta = 0.8), data = lung)

store("penalties", list(
  gam = list(
    three = poisson_gam(ped_status ~ s(tend, k = 6) + s(age) + s(nodes, bs = "cr") + hormon, breast),
    by_factor = poisson_gam(ped_status ~ grade + s(tend, k = 5) + s(age, by = grade, k = 6), breast),
    by_number = poisson_gam(ped_status ~ s(tend, k = 5, bs = "ps") + s(tend, by = nodes, k = 5), breast),
    tensor = poisson_gam(ped_status ~ te(tend, age, k = c(4, 6)) + hormon, breast),
    three_way = poisson_gam(ped_status ~ te(tend, age, nodes, k = 3), breast),
    fixed = poisson_gam(ped_status ~ s(tend, k = 4, fx = TRUE) + s(age), breast),
    few_levels = poisson_gam(ped_status ~ tend + rx + s(litter, bs = "re"), litters),
    many_levels = poisson_gam(ped_status ~ s(tend, k = 4) + node4 + s(centre, bs = "re"), bowel)
  ),
  cox_gam = list(
    two = cox_gam(rfstime ~ s(age) + s(nodes, k = 6) + hormon),
    tensor = cox_gam(rfstime ~ te(age, size, k = 4) + hormon)
  ),
  cox = list(
    pspline = cox(Surv(time, status) ~ sex + pspline(age, theta = 0.8), lung),
    pspline_df = cox(Surv(rfstime, status) ~ hormon + pspline(age, df = 4, eps = 1e-5), gbsg),
    pspline_strata = cox(Surv(start, stop, event) ~ pspline(age, theta = 0.5, nterm = 6) + strata(surgery), heart),
    ridge = cox(Surv(time, status) ~ sex + ridge(age, ph.karno, wt.loss, theta = 30), lung),
    ridge_df = cox(Surv(futime, fustat) ~ rx + ridge(age, ecog.ps, df = 1.2, eps = 1e-5), ovarian),
    gamma = cox(Surv(time, status) ~ age + sex + frailty(id, theta = 0.5), kidney),
    gamma_exact = cox(Surv(time, status) ~ age + sex + frailty(id, theta = 0.5, sparse = FALSE), kidney),
    gamma_estimated = cox(Surv(time, status) ~ rx + frailty(litter, eps = 1e-9), rats),
    gaussian = cox(Surv(tstart, tstop, status) ~ treat + frailty.gaussian(id, theta = 0.6), cgd, ties = "breslow"),
    gaussian_estimated = cox(Surv(time, status) ~ rx + frailty(litter, dist = "gauss", eps = 1e-6), rats)
  ),
  few = list(gamma = few("gamma"), gaussian = few("gaussian")),
  printed = list(fit = capture.output(print(printed)), summary = capture.output(print(summary(printed))))
))
