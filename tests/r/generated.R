# Cox fits of randomly generated formulas, on simulated data.
source("tests/r/common.R")
set.seed(1)
n <- 70
d <- data.frame(
  t = sample(40, n, TRUE), d = rbinom(n, 1, 0.85), x = round(rnorm(n), 2), u = round(runif(n, 1, 5), 1),
  k = sample(0:2, n, TRUE), g = sample(c("a", "B", "c"), n, TRUE), h = sample(c("no", "yes"), n, TRUE),
  b = runif(n) < 0.5, m = ifelse(runif(n) < 0.1, NA, round(rnorm(n), 2))
)
atoms <- c(
  "x", "u", "m", "k", "g", "h", "b", "x", "g", "factor(k)", "ordered(k)", "log(u)", "I(x^2)", "I(m > 0)",
  "scale(m)", "pmin(x, 1)", "cut(u, 3)", "ns(u, df = 2)", "poly(x, 2)", "poly(x, u, degree = 2)",
  'I(x + 0/(g != "a"))', 'relevel(factor(g), "c")', "interaction(h, b)"
)
pick <- function(x) x[sample.int(length(x), 1)]
term <- function(depth = 0) {
  if (depth > 1 || runif(1) < 0.55) return(pick(atoms))
  shape <- pick(c("%s:%s", "%s * %s", "(%s + %s)^2", "%s/%s", "%s %%in%% %s"))
  sprintf(shape, term(depth + 1), term(depth + 1))
}
extras <- c("", "", " - 1", " + strata(k > 0)", " + cluster(t %% 20)", " + offset(x/2)")
fits <- list()
while (length(fits) < 100) {
  formula <- paste0("Surv(t, d) ~ ", term(), " + ", term(), pick(extras))
  fit <- tryCatch(coxph(as.formula(formula), d, x = TRUE), warning = function(w) NULL, error = function(e) NULL)
  if (is.null(fit) || length(coef(fit)) > 9) next
  fits[[formula]] <- list(
    names = I(names(coef(fit))), coef = I(signif(unname(coef(fit)), 8)), loglik = fit$loglik[2],
    design = I(signif(drop(sin(seq_len(fit$n)) %*% unname(fit$x)), 8))
  )
}
store("generated", list(data = as.list(d), fits = fits))
