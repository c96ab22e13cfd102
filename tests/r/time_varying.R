# Time-varying effects as R fits them: on data split at every event time, or by tt().
source("tests/r/common.R")

# Follow-up ends at 400 days: beyond, the risks grow so far apart that R's running sums lose digits.
d <- transform(veteran, time = pmin(time, 400), status = status * (time <= 400))
d$id <- seq_len(nrow(d))
d$w <- 1 + d$age %% 3 / 2
d$entry <- ifelse(d$id %% 3 == 0, floor(d$time / 3), 0)
events <- d$time[d$status == 1]
basis <- function(t) ns(t, knots = quantile(events, 1:2 / 3), Boundary.knots = range(events))
split <- survSplit(Surv(time, status) ~ ., d, cut = unique(events))
split$B <- basis(split$time)
late <- split[split$time > split$entry, ]
late$tstart <- pmax(late$tstart, late$entry)

model <- Surv(tstart, time, status) ~ trt + karno + karno:B
described <- function(fit, id) {
  summed <- function(type) residuals(fit, type, collapse = id)
  ranked <- concordance(fit, cluster = id)
  list(
    coef = unname(coef(fit)), se = sqrt(unname(diag(vcov(fit)))), loglik = fit$loglik[2],
    martingale = head(unname(summed("martingale")), 8), dfbeta = head(unname(summed("dfbeta")), 4),
    schoenfeld = unname(colSums(residuals(fit, "schoenfeld")^2)), concordance = ranked$concordance
  )
}
values <- list(
  efron = described(coxph(model, split, control = tight), split$id),
  breslow = described(coxph(model, split, ties = "breslow", control = tight), split$id),
  weights = described(coxph(model, split, weights = w, cluster = id, control = tight), split$id),
  entry = described(coxph(model, late, control = tight), late$id),
  strata_cluster = described(
    coxph(update(model, ~ . + strata(celltype)), split, cluster = id %% 20, control = tight), split$id
  )
)

# The exact likelihood of split data is a conditional logistic regression by event time.
at_risk <- split[split$time %in% events, ]
exact <- clogit(status ~ trt + karno + karno:B + strata(time), at_risk, control = tight)
values$exact <- list(coef = unname(coef(exact)), se = sqrt(unname(diag(vcov(exact)))), loglik = exact$loglik[2])

# One subject followed through every event time.
fit <- coxph(Surv(tstart, time, status) ~ trt + karno + I(karno * B), split, control = tight)
times <- sort(unique(events))
path <- data.frame(id = 1, tstart = c(0, head(times, -1)), time = times, status = 0, trt = 2, karno = 70)
path$B <- basis(path$time)
curve <- summary(survfit(fit, path, id = id), times = c(10, 100, 300))
values$curve <- list(surv = curve$surv, std_err = curve$std.err)

cuts <- c(0, 20, 50, 100, 200, 400)
pieces <- survSplit(Surv(time, status) ~ ., d, cut = cuts[2:5], episode = "piece")
pieces$B <- basis(cuts[pieces$piece + 1])
poisson <- glm(
  status ~ factor(piece) + trt + karno + karno:B, poisson, pieces,
  offset = log(time - tstart), control = list(epsilon = 1e-13)
)
values$pem <- list(
  coef = tail(unname(coef(poisson)), 5), se = tail(sqrt(unname(diag(vcov(poisson)))), 5),
  loglik = as.numeric(logLik(poisson))
)

by_tt <- function(formula, tt) {
  fit <- coxph(formula, d, tt = tt, control = tight)
  list(names = I(names(coef(fit))), coef = I(unname(coef(fit))), se = I(sqrt(unname(diag(vcov(fit))))))
}
values$tt_matrix <- by_tt(
  Surv(time, status) ~ karno + tt(karno), function(x, t, ...) cbind(a = x * log(t), b = x * sqrt(t))
)
values$tt_spline <- by_tt(
  Surv(time, status) ~ karno + tt(karno),
  function(x, t, ...) x * ns(t, knots = c(30, 100), Boundary.knots = c(1, 999))
)
values$tt_two <- by_tt(
  Surv(time, status) ~ tt(age) + tt(celltype) + strata(trt),
  list(function(x, t, ...) (x + t / 365)^2, function(x, t, ...) (x == "adeno") * log(t))
)

# The product b(t) r(x), by optimising the shape of b with r fitted for each.
split$R <- ns(split$karno, knots = 60, Boundary.knots = c(10, 99))
shaped <- function(b) {
  split$Z <- split$R * (1 + b * log(split$time))
  coxph(Surv(tstart, time, status) ~ trt + Z, split, control = tight)
}
best <- optimize(function(b) shaped(b)$loglik[2], c(-0.3, 0), maximum = TRUE, tol = 1e-10)
values$product <- list(loglik = best$objective, coef = unname(coef(shaped(best$maximum))), b = best$maximum)

store("time_varying", values)
