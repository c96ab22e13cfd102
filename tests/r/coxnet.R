source("tests/r/common.R")
library(glmnet)

d <- veteran
d$w <- 1 + d$age %% 4 / 2
d$entry <- ifelse(d$age %% 2 == 0, floor(d$time / 3), 0)
x <- model.matrix(~ trt + celltype + karno + diagtime + age + prior, d)[, -1]
# glmnet stops early on columns far from 0, and centring changes no coefficient.
centred <- scale(x, scale = FALSE)
y <- Surv(d$time, d$status)
exact <- list(thresh = 1e-15, maxit = 1e7)
steps <- c(3, 12, 25)

path <- function(x, y, ties = "efron", ...) {
  fit <- glmnet(x, y, family = "cox", cox.ties = ties, control = exact, ...)
  list(lambda = fit$lambda[steps], beta = unname(as.matrix(fit$beta[, steps])), dev = fit$dev.ratio[steps],
       count = length(fit$lambda))
}

validated <- function(...) {
  fit <- cv.glmnet(centred, y, family = "cox", foldid = seq_len(nrow(d)) %% 4 + 1, control = exact, ...)
  list(cvm = fit$cvm[2:20], cvsd = fit$cvsd[2:20], chosen = c(fit$lambda.min, fit$lambda.1se))
}

logs <- log(as.matrix(d[c("karno", "diagtime", "age", "prior")]) + 1)
pairs <- combn(4, 2)
held <- glmnet(x, y, family = "cox", cox.ties = "breslow", lambda = c(0.2, 0.05), control = exact)
beta <- held$beta[, 2]
fixed <- coxph(Surv(time, status) ~ trt + celltype + karno + diagtime + age + prior, d,
               init = beta, iter.max = 0, ties = "breslow")

store("coxnet", list(
  lasso = path(centred, y),
  breslow = path(centred, y, "breslow", alpha = 0.5),
  ridge = path(centred, y, alpha = 0),
  weights = path(centred, y, alpha = 0.5, weights = d$w),
  offset = path(centred, y, offset = d$age / 50),
  strata = path(centred, stratifySurv(y, d$age > 60)),
  start_stop = path(centred, Surv(d$entry, d$time, d$status)),
  factors = path(centred, y, alpha = 0.5, penalty.factor = c(0, 1, 1, 1, 3, 1, Inf, 0.5)),
  unstandardised = path(centred, y, alpha = 0.5, standardize = FALSE),
  short = path(centred, y, nlambda = 30, lambda.min.ratio = 0.1),
  pairs = path(scale(logs[, pairs[1, ]] - logs[, pairs[2, ]], scale = FALSE), y, alpha = 0.5),
  deviance = validated(cox.ties = "breslow", weights = d$w, offset = d$age / 50),
  efron_deviance = validated(cox.ties = "efron"),
  C = validated(cox.ties = "efron", type.measure = "C", weights = d$w, offset = d$age / 50),
  held = list(beta = unname(beta), lp = unname(predict(held, x[1:3, ], s = 0.05)[, 1]),
              between = unname(coef(held, s = 0.1)[, 1]),
              survival = unname(t(summary(survfit(fixed, d[1:3, ]), c(30, 100))$surv)))
))
