# Options that everyday scripts use: parts of results, product-form curves, offsets and units of time.
source("tests/r/common.R")

rows <- function(s) cbind(s$time, s$n.risk, s$n.event, s$surv, s$std.err, s$lower, s$upper)
curves <- survfit(Surv(time, status) ~ sex + ph.ecog, lung)
new <- veteran[c(8, 20, 100), ]
product_form <- function(fit, ...) c(summary(survfit(fit, new, stype = 1, ...), times = c(2, 3, 6))$surv)
monthly <- transform(veteran, time = ceiling(time / 30))
new$time <- 1
with_offset <- coxph(Surv(time, status) ~ karno + offset(log(age)) + strata(trt), veteran, weights = trt + prior)
transplants <- coxph(Surv(start, stop, event) ~ age + year, heart, control = tight)
zph <- cox.zph(coxph(Surv(time, status) ~ age + sex + wt.loss, lung, control = tight))[2]
nearly_tied <- transform(lung, time = time + seq_along(time) * 1e-10)
splines <- sprintf("nsk(age%s)", c("", ", df = 3", ", df = 4, intercept = TRUE", ", df = 3, b = 0.2",
  ", knots = c(55, 65)", ", knots = c(42, 60, 70)", ", knots = c(50, 60, 70), Boundary.knots = FALSE",
  ", df = 3, Boundary.knots = TRUE", ", df = 2, Boundary.knots = c(50, 70)"))

store("porting", list(
  nsk = sapply(splines, function(term) unname(eval(str2lang(term), lung)[1:4, ]), simplify = FALSE),
  frailty_dfbeta = unname(resid(coxph(Surv(time, status) ~ age + sex + frailty(id, theta = 0.5), kidney), "dfbeta")[1:4, ]),
  some_curves = rows(summary(curves[c(5, 2)], times = c(100, 400), scale = 365)),
  some_table = unname(summary(curves[1:3])$table[, 4:9]),
  quantiles = unname(quantile(curves[1], scale = 30)$quantile),
  product_form = list(
    plain = product_form(coxph(Surv(time, status) ~ karno, monthly, control = tight)),
    crossed = product_form(coxph(Surv(time, status) ~ karno + offset(age / 50) + strata(trt), monthly,
                                 weights = 1 + prior / 4, control = tight)),
    later = product_form(coxph(Surv(time, status) ~ karno, monthly, control = tight), start.time = 2)
  ),
  stratified_offset = unname(predict(with_offset, new)),
  expected_se = unname(predict(transplants, heart[1:6, ], "expected", se.fit = TRUE)$se.fit),
  zph = list(table = c(zph$table), y = c(head(zph$y)), var = c(zph$var)),
  aliased_p = anova(coxph(Surv(time, status) ~ age + I(2 * age) + sex, lung))[[4]],
  untied = coxph(Surv(time, status) ~ age, nearly_tied, control = modifyList(tight, list(timefix = FALSE)))$loglik
))
