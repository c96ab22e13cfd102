source("tests/r/common.R")

samples <- list(
  skewed = round(exp(seq(0, 3, length.out = 23)) + sin(1:23), 3),
  tied_left = c(rep(0, 14), 8, 16, 17, 20, 30, 40),
  tied_right = c(1, 2, 8, 9, 12, rep(16, 7)),
  tied_both = c(rep(0, 10), 4, 4, 4, rep(8, 10))
)
at <- c(-2, 0, 1.9, 4, 7.5, 8, 16, 19, 45)

one <- function(kind, sample, ...) {
  arguments <- list(...)
  basis <- suppressWarnings(do.call(kind, c(list(samples[[sample]]), arguments)))
  names(arguments)[names(arguments) == "Boundary.knots"] <- "boundary"
  list(kind = kind, sample = sample, arguments = arguments, knots = I(unname(attr(basis, "knots"))),
       values = unclass(suppressWarnings(predict(basis, at)))[, , drop = FALSE])
}

cases <- list()
for (kind in c("bs", "ns")) {
  cases <- c(cases, list(
    one(kind, "skewed", df = 3), one(kind, "skewed", df = 4), one(kind, "skewed", df = 8),
    one(kind, "skewed", df = 4, intercept = TRUE), one(kind, "skewed", df = 7, intercept = TRUE),
    one(kind, "skewed", knots = c(9, 3)), one(kind, "skewed", df = 5, Boundary.knots = c(3, 15)),
    one(kind, "tied_left", df = 7), one(kind, "tied_right", df = 6), one(kind, "tied_both", df = 6),
    one(kind, "tied_left", knots = c(0, 10))
  ))
}
cases <- c(cases, list(
  one("ns", "skewed", df = 1), one("ns", "skewed", df = 2), one("ns", "skewed", df = 2, intercept = TRUE),
  one("bs", "skewed", df = 4, degree = 1), one("bs", "skewed", df = 5, degree = 2, intercept = TRUE)
))
store("splines", list(samples = samples, at = at, cases = cases))
