source("tests/r/common.R")
options(width = 10000, useFancyQuotes = FALSE)
set.seed(1)
repeats <- as.integer(Sys.getenv("REPEATS", 40))
awkward <- c(NA, Inf, -Inf, 0, 1e-300, 1e9, 1e5, 99996, 0.99996, 1, 100, 1e-4, 123456.7, 1e-15)
draw <- function(n) {
  x <- signif(rnorm(n) * 10^(sample(-5:5, 1) + sample(-1:1, n, TRUE)), sample(c(1, 9, 9), 1))
  ifelse(runif(n) < 0.12, sample(awkward, n, TRUE), x)
}
draw_p <- function(n) ifelse(runif(n) < 0.1, sample(c(NA, 0, 1, 0.05), n, TRUE), signif(runif(n)^sample(c(1, 5, 40), n, TRUE), 9))
# As text, since JSON has no infinity.
text <- function(x) I(sub("NA", "nan", sprintf("%.10g", x)))
shown <- function(expression) I(capture.output(expression))

cases <- lapply(seq_len(repeats), function(i) {
  digits <- sample(1:7, 1)
  n <- sample(1:3, 1)
  m <- cbind(coef = draw(n), se = abs(draw(n)), z = draw(n), "Pr(>|z|)" = draw_p(n))
  rownames(m) <- c("a", "bb", "long name")[1:n]
  deviance <- structure(
    setNames(data.frame(pmin(pmax(m[, 1], -1e9), 1e9), m[, 2], signif(runif(n) * 10^sample(0:2, 1), 9), m[, 4], row.names = rownames(m)),
             c("loglik", "Chisq", "Df", "Pr(>|Chi|)")),
    class = c("anova", "data.frame")
  )
  list(
    digits = digits, values = text(t(m)), df = text(deviance$Df),
    column = I(format(unname(m[, 1]), digits = digits)), p = I(format.pval(m[, 4], digits = digits)),
    matrix = shown(print(m, digits = digits)), coefficients = shown(printCoefmat(m, digits = max(3, digits))),
    anova = shown(print(deviance))
  )
})
formulas <- c(
  "Surv(time, status) ~ age + sex + wt.loss",
  "Surv(time, status) ~ sex + pspline(age, df = 4)",
  "Surv(time, status == 2) ~ age + sex + ph.ecog + ph.karno + pat.karno + meal.cal + wt.loss + log(bilirubin) + albumin * protime + ns(age, df = 4) + strata(institution, sex) + cut(age, c(10, 20, 30, 40, 50, 60, 70, 80, 90))"
)
calls <- lapply(formulas, function(formula) {
  list(formula = formula, lines = shown(dput(str2lang(sprintf("coxph(formula = %s, data = lung, ties = \"breslow\")", formula)))))
})
store("layout", list(cases = cases, calls = calls))
