# Concordances of fits and formulas, and the Weibull fits that gcm() must equal.
source("tests/r/common.R")

d <- transform(lung, w = 1 + age %% 3, pair = seq_along(age) %/% 2)
figures <- function(x) c(x$concordance, sqrt(if (is.matrix(x$var)) diag(x$var) else x$var), x$n, t(x$count))
printed <- function(x) { lines <- capture.output(print(x)); lines[-seq_len(match("", lines))] }
plain <- coxph(Surv(time, status) ~ age + sex + ph.ecog, d)
grouped <- coxph(Surv(time, status) ~ age + strata(sex), d, weights = w, cluster = pair)
found <- list(
  plain = concordance(plain),
  limited = concordance(plain, timewt = "S", ymax = 365),
  new = concordance(plain, newdata = d[d$age > 60, ]),
  grouped = concordance(grouped),
  grouped_new = concordance(grouped, newdata = d),
  survreg = concordance(survreg(Surv(time, status) ~ age + sex, d)),
  formula = concordance(Surv(time, status) ~ age, d),
  reversed = concordance(Surv(time, status) ~ age + strata(sex), d, reverse = TRUE, weights = w, cluster = pair),
  several = concordance(Surv(time, status) ~ age + ph.ecog, d)
)

weibull <- function(...) {
  fit <- survreg(Surv(time, status) ~ age + sex, d, control = survreg.control(rel.tolerance = 1e-13), ...)
  # The log hazard ratios are -coef / scale; their variance follows by the delta method.
  slope <- cbind(0, -diag(2), coef(fit)[-1]) / fit$scale
  list(coef = unname(-coef(fit)[-1] / fit$scale), se = sqrt(diag(slope %*% vcov(fit) %*% t(slope))), loglik = fit$loglik)
}

store("scores", list(
  concordance = lapply(found, figures),
  printed = lapply(found, printed),
  weibull = list(plain = weibull(), weights = weibull(weights = d$w), cluster = weibull(cluster = d$pair))
))
