# Needs mgcv and pammtools.
source("tests/r/common.R")
suppressMessages({library(mgcv); library(pammtools); library(dplyr)})

cuts <- c(0, 30, 100, 200, 365, 730, 1100, 1500, 2000, 3000)
ped <- as_ped(tumor, Surv(days, status) ~ age + sex + complications + charlson_score, cut = cuts)
exact <- glm.control(epsilon = 1e-13, maxit = 50)
described <- function(fit, names) {
  list(coef = coef(fit)[names], se = sqrt(diag(vcov(fit)))[names], loglik = c(logLik(fit)), df = fit$rank)
}
poisson_fit <- function(formula, ...) glm(formula, poisson(), ped, offset = offset, control = exact)

plain <- gam(ped_status ~ log(tend) + age + complications, poisson(), ped, offset = offset)
new <- ped %>% make_newdata(tend = unique(tend), age = c(60), complications = c("yes"))
columns <- function(frame, pattern) as.list(frame[frame$tend > 0, grep(pattern, names(frame))])
no_intercept <- poisson_fit(ped_status ~ interval + age - 1)

# The first 300 patients' calories, as matrices built here: t is the start of each interval.
few <- patient[1:300, ]
fed <- daily[daily$CombinedID %in% few$CombinedID, ]
z <- matrix(0, 300, 12)
z[cbind(match(fed$CombinedID, few$CombinedID), fed$Study_Day)] <- fed$caloriesPercentage
few$row <- 1:300
days <- seq(0, 30, 2)
icu <- survSplit(Surv(survhosp, PatientDied) ~ Age + row, few, cut = days[-1])
icu <- icu[icu$tstart < 30, ]
icu$tend <- icu$tstart + 2
icu$t <- matrix(icu$tstart, nrow(icu), 12)
icu$tz <- matrix(1:12, nrow(icu), 12, byrow = TRUE)
icu$latency <- pmax(icu$t - icu$tz, 0)
icu$LL <- (icu$t >= icu$tz) * 1
icu$z <- z[icu$row, ]
lagged <- function(term) {
  fit <- gam(reformulate(c("log(tend)", "Age", term), "PatientDied"), poisson(), icu,
             offset = log(survhosp - tstart), method = "REML")
  list(age = coef(fit)[["Age"]], df = sum(fit$edf), loglik = c(logLik(fit)))
}

store("piecewise", list(
  strata = described(poisson_fit(ped_status ~ sex * interval + age), "age"),
  curves = described(poisson_fit(ped_status ~ sex * ns(tend, df = 3) + age + offset(charlson_score / 10)), "age"),
  no_intercept = c(described(no_intercept, TRUE), list(names = names(coef(no_intercept)))),
  hazard = columns(add_hazard(new, plain), "^hazard|^se$|^ci_"),
  cumulative = columns(add_cumu_hazard(new, plain), "^cumu_"),
  survival = columns(add_surv_prob(new, plain), "^surv_"),
  term = columns(add_term(new, plain, "tend"), "^fit|^ci_"),
  weight = lagged("s(latency, by = z * LL)"),
  surface = lagged("te(latency, z, by = LL, k = 4)"),
  by_time = lagged("te(t, tz, by = z * LL, k = 3)")
))
