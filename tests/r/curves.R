source("tests/r/common.R")
options(width = 10000)
set.seed(2)

# Simulated: one row for each subject, with ties, late entry and two causes.
n <- 40
d <- data.frame(
  id = 1:n, time = sample(2:16, n, TRUE), cause = sample(0:2, n, TRUE), arm = sample(c("a", "b", "c"), n, TRUE),
  site = sample(1:2, n, TRUE), family = sample(1:9, n, TRUE), count = sample(1:3, n, TRUE),
  w = sample(c(0.5, 1, 1.75), n, TRUE)
)
d$status <- as.integer(d$cause > 0)
d$entry <- floor(d$time * runif(n) * rbinom(n, 1, 0.4)) + 0.5
d$gappy <- replace(d$site, 3:4, NA)

# Simulated: paths back and forth between states.
paths <- do.call(rbind, lapply(1:25, function(id) {
  k <- sample(1:4, 1)
  ends <- cumsum(c(sample(c(0, 0, 1, 3), 1), sample(1:4, k, TRUE)))
  state <- first <- sample(c("well", "ill"), 1)
  to <- from <- character(k)
  for (i in 1:k) {
    from[i] <- state
    to[i] <- sample(c("alive", setdiff(c("ill", "well"), state), if (i == k) "dead"), 1)
    if (to[i] != "alive") state <- to[i]
  }
  data.frame(id, start = ends[1:k], stop = ends[-1], from, to, arm = id %% 2, w = runif(1, 0.5, 2), family = id %% 6,
             early = ends[1] == 0)
}))
paths$w <- round(paths$w, 2)

# Each call is written once, in R's syntax; the tests pass the same arguments.
run <- function(name, formula, data, options) {
  code <- options
  for (key in intersect(names(code), c("weights", "id", "cluster", "subset", "istate"))) code[[key]] <- str2lang(code[[key]])
  eval(as.call(c(as.name(name), formula = str2lang(formula), data = as.name(data), code)))
}
shown <- function(x) I(capture.output(print(x)))
curve <- function(formula, data = "d", ...) {
  fit <- run("survfit", formula, data, list(...))
  all <- summary(fit, censored = TRUE)
  result <- list(formula = formula, data = data, options = list(...), printed = shown(fit),
                 time = all$time, std_err = all$std.err, lower = all$lower, upper = all$upper)
  table <- rbind(summary(fit)$table)
  if (inherits(fit, "survfitms")) {
    return(c(result, list(states = fit$states, pstate = all$pstate, rmean = unname(table[, "rmean"]),
                          se_rmean = unname(table[, "se(rmean)"]))))
  }
  c(result, list(surv = all$surv, n_risk = all$n.risk, n_event = all$n.event, n_censor = all$n.censor,
                 cumhaz = fit$cumhaz, std_chaz = fit$std.chaz, table = unname(table[, 4:9]),
                 quantiles = lapply(quantile(fit), function(x) c(t(x)))))
}
test <- function(formula, ...) {
  fit <- run("survdiff", formula, "d", list(...))
  list(formula = formula, options = list(...), printed = shown(fit), statistic = fit$chisq, p = fit$pvalue,
       observed = rowSums(cbind(fit$obs)), expected = rowSums(cbind(fit$exp)), var = fit$var)
}
simple <- "Surv(time, status) ~ arm"
late <- "Surv(entry, time, status) ~ site"
causes <- "Surv(time, factor(cause)) ~ 1"
states <- "Surv(start, stop, factor(to)) ~ 1"
recurrent <- 'Surv(start, stop, to != "alive") ~ arm'
store("curves", list(
  d = as.list(d), paths = as.list(paths),
  survival = list(
    curve("Surv(time, status) ~ 1"), curve(simple), curve("Surv(time, status) ~ arm + gappy"),
    curve("Surv(time - 5, status) ~ site"),
    curve(simple, conf.type = "log-log", conf.int = 0.9), curve(simple, conf.type = "plain"),
    curve(simple, conf.type = "logit"), curve(simple, weights = "count"), curve(simple, weights = "w"),
    curve(simple, weights = "w", conf.type = "log-log"), curve(simple, weights = "w", robust = FALSE),
    curve(simple, cluster = "family"), curve(simple, subset = "site == 1"), curve(simple, start.time = 6),
    curve(simple, stype = 2), curve(simple, stype = 2, ctype = 2, weights = "count"),
    curve(late), curve(late, weights = "w"), curve(late, weights = "w", id = "id"),
    curve(recurrent, "paths", cluster = "id"), curve(recurrent, "paths", cluster = "family", weights = "w"),
    curve('Surv(start, stop, to == "dead") ~ arm', "paths", id = "id", weights = "w")
  ),
  states = list(
    curve(causes), curve("Surv(time, factor(cause)) ~ arm", weights = "w", conf.type = "log-log"),
    curve(causes, cluster = "family"), curve(causes, start.time = 6),
    curve("Surv(entry, time, factor(cause)) ~ 1", id = "id", weights = "w"),
    curve(states, "paths", id = "id"), curve("Surv(start, stop, factor(to)) ~ arm", "paths", id = "id", weights = "w"),
    curve(states, "paths", id = "id", cluster = "family"),
    curve(states, "paths", id = "id", istate = "from", subset = "early"),
    curve(states, "paths", id = "id", istate = "from")
  ),
  tests = list(
    test(simple), test(simple, rho = 1), test("Surv(time, status) ~ arm + strata(gappy)", rho = 0.5),
    test("Surv(time, status) ~ arm + site"), test("Surv(time, status) ~ site + strata(family)", subset = "count < 3")
  ),
  summaries = list(
    events = shown(summary(survfit(Surv(time, status) ~ arm, data = d))),
    times = shown(summary(survfit(Surv(time, status) ~ gappy, data = d), times = c(0, 5.5, 10, 99))),
    states = shown(summary(survfit(Surv(time, factor(cause)) ~ site, data = d), times = c(0, 5.5, 10)))
  )
))
