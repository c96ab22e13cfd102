source("tests/r/common.R")

numbers <- function(fit) list(coef = unname(coef(fit)), vcov = unname(vcov(fit)), loglik = fit$loglik)
lung$died <- lung$status == 2
lung$month <- ceiling(lung$time / 60)
methods <- c("exact", "efron", "approximate")
store("clogit", c(
  sapply(methods, simplify = FALSE, function(method) numbers(clogit(died ~ age + sex + strata(inst), lung, method = method))),
  list(tied_times = numbers(coxph(Surv(month, died) ~ age + ph.ecog + strata(sex), lung, ties = "exact", control = tight)))
))
