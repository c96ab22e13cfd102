source("tests/r/common.R")
library(mgcv)

set.seed(1)
n <- 150
data <- data.frame(x = round(rgamma(n, 3), 4), z = round(runif(n, 2, 5), 1))
data$y <- round(sin(data$x) + data$x * data$z / 10 + rnorm(n, sd = 0.3), 4)
new <- data.frame(x = c(-2, 0.5, 1, 2.2, 4, 7, 15), z = c(3, 1, 2.5, 4.44, 5, 7, 3.3))

# A penalised fit that no parametrisation can change: each penalty is scaled so that
# trace((X'X)^-1 S) is `strength`.
penalised <- function(term, strength) {
  smooth <- smoothCon(term, data)[[1]]
  gram <- crossprod(smooth$X)
  scaled <- Map(function(S, a) a * S / sum(diag(solve(gram, S))), smooth$S, strength)
  coef <- solve(gram + Reduce(`+`, scaled), crossprod(smooth$X, data$y))
  drop(PredictMat(smooth, new) %*% coef)
}
kinds <- c(tp = "tp", cr = "cr", ps = "ps")
full <- function(...) unclass(pspline(new$x, df = 2, intercept = TRUE, ...))[, ]

store("smooths", list(
  data = as.list(data), new = as.list(new),
  x = lapply(kinds, function(kind) penalised(s(x, bs = kind, k = 10), 50)),
  z = lapply(kinds, function(kind) penalised(s(z, bs = kind, k = 6), 50)),
  te = lapply(kinds, function(kind) penalised(te(x, z, bs = kind, k = c(5, 4)), c(300, 2000))),
  pspline = list(
    plain = full(nterm = 5),
    narrow = full(nterm = 4, Boundary.knots = c(0, 8)),
    quadratic = full(nterm = 6, degree = 2, Boundary.knots = c(0, 8)),
    linear = full(nterm = 4, degree = 1)
  )
))
