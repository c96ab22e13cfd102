source("tests/r/common.R")
options(width = 200, useFancyQuotes = FALSE)

d <- mgus2
d$etime <- ifelse(d$pstat == 1, d$ptime - 0.5 * (d$ptime == d$futime), d$futime)
d$event <- factor(ifelse(d$pstat == 1, 1, 2 * d$death), 0:2, c("censor", "pcm", "death"))
d$w <- 0.5 + d$id %% 3 / 2
ill <- transform(d[d$pstat == 1, ], tstart = etime, tstop = futime, event = factor(2 * death, 0:2, levels(d$event)))
paths <- rbind(transform(d, tstart = 0, tstop = etime), ill)
new <- data.frame(age = c(60, 80), sex = c("F", "M"))

numbers <- function(fit) {
  s <- summary(fit)
  curves <- survfit(fit, new["age"])
  list(
    names = names(coef(fit)), coef = unname(coef(fit)), vcov = unname(vcov(fit)), loglik = fit$loglik,
    tests = unname(c(s$logtest[1], fit$wald.test, s$sctest[1], s$robscore[1])),
    concordance = unname(s$concordance),
    pstate = summary(curves, times = c(12, 60, 200))$pstate
  )
}
mgus <- d
fit <- coxph(Surv(etime, event) ~ age + sex + mspike, mgus, id = id)
store("transitions", list(
  weighted_strata = numbers(coxph(Surv(etime, event) ~ age + strata(sex), d, id = id, weights = w, control = tight)),
  efron = numbers(coxph(Surv(etime, event) ~ age, d, id = id, ties = "efron", control = tight)),
  efron_by_cause = lapply(c("pcm", "death"), function(cause) {
    summary(survfit(coxph(Surv(etime, event == cause) ~ age, d, control = tight), new[1, ]), times = c(12, 60, 200))$surv
  }),
  illness_death = numbers(coxph(Surv(tstart, tstop, event) ~ age, paths, id = id, control = tight)),
  martingale = unname(head(residuals(fit))),
  dfbeta = unname(head(residuals(fit, "dfbeta"))),
  lp = unname(head(predict(fit))),
  zph = unname(cox.zph(fit, "identity")$table),
  printed = list(fit = capture.output(print(fit)), summary = capture.output(print(summary(fit))))
))
