source("tests/r/common.R")
set.seed(1)
n <- 80
d <- data.frame(
  stop = sample(2:25, n, TRUE), event = rbinom(n, 1, 0.7), risk = round(rnorm(n), 1),
  slope = sample(-2:2, n, TRUE), weights = sample(c(0.5, 1, 2.25), n, TRUE),
  strata = sample(0:2, n, TRUE), cluster = sample(0:29, n, TRUE)
)
d$start <- floor(d$stop * runif(n) * rbinom(n, 1, 0.5))
numbers <- function(fit) unname(c(fit$concordance, sqrt(fit$var), colSums(rbind(fit$count))))
cases <- list()
for (timewt in c("n", "S", "S/G", "n/G2", "I")) {
  for (uses in list(NULL, "weights", "strata", "start", "ymax", c("strata", "weights", "cluster", "ymax"),
                    c("start", "strata", "weights", "cluster"))) {
    if ("start" %in% uses && timewt %in% c("S/G", "n/G2")) next
    formula <- paste(if ("start" %in% uses) "Surv(start, stop, event)" else "Surv(stop, event)", "~ risk",
                     if ("strata" %in% uses) "+ strata(strata)")
    arguments <- list(as.formula(formula), d, timewt = timewt, reverse = TRUE)
    for (name in intersect(uses, c("weights", "cluster"))) arguments[[name]] <- d[[name]]
    if ("ymax" %in% uses) arguments$ymax <- 15
    cases[[length(cases) + 1]] <- list(
      timewt = timewt, uses = as.list(uses), want = numbers(do.call(concordance, arguments))
    )
  }
}
split <- survSplit(Surv(start, stop, event) ~ ., transform(d, row = 1:n), cut = 1:25)
varying <- concordance(Surv(start, stop, event) ~ I(round(10 * risk) + slope * stop) + strata(strata), split,
                       weights = weights, cluster = row, reverse = TRUE)
store("concordance", list(data = as.list(d), cases = cases, varying = numbers(varying)))
