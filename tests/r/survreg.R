source("tests/r/common.R")
options(width = 80)
control <- survreg.control(rel.tolerance = 1e-13, maxiter = 100)

lung$w <- 0.5 + lung$age %% 4 / 2
# Seen every 100 days, but a quarter of the deaths are dated.
died <- lung$status == 2
dated <- died & lung$age %% 4 == 0
lung$right <- ifelse(dated, lung$time, ifelse(died, 100 * ceiling(lung$time / 100), NA))
lung$left <- ifelse(dated | !died, lung$time, ifelse(lung$right > 100, lung$right - 100, NA))
new <- data.frame(age = c(50, 70), sex = c(2, 1))

numbers <- function(fit) list(coef = unname(coef(fit)), vcov = unname(vcov(fit)), loglik = fit$loglik, df = sum(fit$df))
dists <- c("weibull", "exponential", "rayleigh", "lognormal", "loglogistic", "extreme", "gaussian", "logistic", "t")
by_dist <- sapply(dists, simplify = FALSE, function(dist) {
  fit <- survreg(Surv(left, right, type = "interval2") ~ age + sex, lung, dist = dist, control = control)
  quantiles <- predict(fit, new, type = "quantile", p = c(0.2, 0.7), se.fit = TRUE)
  c(numbers(fit), lapply(quantiles, unname))
})

types <- c("response", "deviance", "working", "dfbeta", "dfbetas", "ldcase", "ldresp", "ldshape", "matrix")
first_residuals <- function(fit) sapply(types, function(type) unname(head(residuals(fit, type), 6)), simplify = FALSE)
plain <- survreg(Surv(time, status) ~ age + sex, lung, control = control)

printed <- function(fit) list(fit = capture.output(print(fit)), summary = capture.output(print(summary(fit))))
store("survreg", list(
  dists = by_dist,
  weighted_clusters = numbers(survreg(Surv(time, status) ~ age + strata(sex) + cluster(inst), lung, weights = w, control = control)),
  offset = numbers(survreg(Surv(time, status) ~ age + offset(sex / 2), lung, subset = age > 50, control = control)),
  no_intercept = numbers(survreg(Surv(time, status) ~ factor(sex) + age - 1, lung, control = control)),
  fixed_scale = numbers(survreg(Surv(time, status) ~ age, lung, dist = "lognormal", scale = 2, control = control)),
  ridge = numbers(survreg(Surv(time, status) ~ ridge(age, sex, theta = 20), lung, control = control)),
  pspline = numbers(survreg(Surv(time, status) ~ pspline(age, theta = 0.8) + sex, lung, control = control)),
  bic = BIC(plain),
  terms = unname(head(predict(plain, type = "terms"))),
  residuals = list(
    weibull = first_residuals(plain),
    lognormal = first_residuals(survreg(Surv(time, status) ~ age + strata(sex), lung, dist = "lognormal", control = control))
  ),
  printed = list(
    missing = printed(survreg(Surv(time, status) ~ age + sex + ph.ecog, lung)),
    strata = printed(survreg(Surv(time, status) ~ age + strata(sex), lung, dist = "lognormal", cluster = inst)),
    null = printed(survreg(Surv(time, status) ~ 1, lung, dist = "exponential")),
    wide = printed(survreg(Surv(time, status) ~ celltype + trt, veteran)),
    ridge = printed(survreg(Surv(time, status) ~ ridge(age, sex, theta = 1), lung))
  )
))
