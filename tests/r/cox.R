# coxph and the tools around it. Each case stores its own formula and arguments, which the tests reuse.
source("tests/r/common.R")
options(width = 200, useFancyQuotes = FALSE)

# A long result as its first rows and a sum in which every row counts, each with a weight of its own.
digest <- function(x) {
  x <- unname(as.matrix(x))
  known <- ifelse(is.na(x), 0, x)
  rbind(head(x, 2), colSums(known * (2 + cos(seq_len(nrow(x))))), colSums(is.na(x)), nrow(x))
}

fit_of <- function(case) {
  text <- sprintf("coxph(%s, %s%s, control = tight, model = TRUE)", case$formula, case$data,
                  paste0(sprintf(", %s = %s", names(case$rows), unlist(case$rows)), collapse = ""))
  call <- as.call(c(as.list(str2lang(text)), case$settings))
  suppressWarnings(eval(call, globalenv()))
}
case <- function(data, formula, rows = NULL, ...) {
  list(data = data, formula = formula, rows = rows, settings = list(...))
}

# predict() takes this from the offset whenever it has the model frame.
mean_offset <- function(fit) sum(model.offset(fit$model)) / fit$n

estimates <- function(case) {
  fit <- fit_of(case)
  s <- summary(fit)
  new <- get(case$data)[c(3, 11, 20), ]
  c(case, list(
    names = I(names(coef(fit))), coef = I(unname(coef(fit))),
    se = I(unname(ifelse(is.na(coef(fit)), NA, sqrt(diag(fit$var))))),
    loglik = fit$loglik, counts = c(fit$n, fit$nevent), criteria = c(AIC(fit), BIC(fit)),
    tests = unname(c(s$logtest[1], s$sctest[1], fit$wald.test, s$robscore[1])),
    concordance = unname(s$concordance), rsq = unname(s$rsq), means = I(unname(fit$means)),
    lp = unname(suppressWarnings(predict(fit, new, reference = "zero"))) + mean_offset(fit)
  ))
}

on_lung <- function(side, ...) case("lung", paste("Surv(time, status) ~", side), ...)
on_veteran <- function(side, ...) case("veteran", paste("Surv(time, status) ~", side), ...)
on_gbsg <- function(side, ...) case("gbsg", paste("Surv(rfstime, status) ~", side), ...)
on_heart <- function(side, ...) case("heart", paste("Surv(start, stop, event) ~", side), ...)
on_cgd <- function(side, ...) case("cgd", paste("Surv(tstart, tstop, status) ~", side), ...)
in_months <- "Surv(ceiling(time / 60), status) ~ diagtime + karno + factor(prior)"

fits <- list(
  efron = case("veteran", in_months), breslow = case("veteran", in_months, ties = "breslow"),
  exact = case("veteran", in_months, ties = "exact"),
  exact_strata = case("kidney", "Surv(time, status) ~ age + strata(disease)", ties = "exact"),
  start_stop = on_heart("age * transplant + year"),
  late_entry = case("gbsg", "Surv(age, age + rfstime / 365, status) ~ nodes + hormon"),
  crossed_strata = on_gbsg("age + nodes + strata(meno, grade)"),
  two_strata = on_gbsg("strata(meno) + nodes + strata(hormon)"),
  by_stratum = on_gbsg("nodes * strata(meno) + size"),
  within_stratum = on_gbsg("size + nodes:strata(hormon)"),
  whole_weights = on_gbsg("age + nodes", list(weights = "grade")),
  fractional_weights = on_gbsg("age + nodes", list(weights = "size / 20")),
  not_robust = on_gbsg("age + nodes", list(weights = "size / 20"), robust = FALSE),
  robust = on_gbsg("age + nodes", robust = TRUE),
  cluster_term = on_cgd("treat + age + cluster(id)"),
  cluster_argument = case("rats", "Surv(time, status) ~ rx + sex", list(cluster = "litter")),
  recurrent_id = on_cgd("treat + sex", list(id = "id")),
  single_event_id = on_heart("age + transplant", list(id = "id")),
  subset = on_gbsg("ns(age, df = 2) + nodes", list(subset = "size > 15 & grade != 1")),
  aliased = on_veteran("karno + age + I(karno - age) + trt"),
  aliased_with_strata = on_veteran("trt + karno + strata(trt)"),
  near_ties = case("veteran", "Surv((age + time / 7) - age, status) ~ karno"),
  time_zero = case("lung", "Surv(time %/% 30, status) ~ age + sex"),
  offset = on_gbsg("age + offset(log(nodes) / 2) + offset(-hormon)"),
  missing_values = on_lung("meal.cal + wt.loss + pat.karno"),
  event_expression = case("pbc", "Surv(time / 365.25, status > 0) ~ log(bili) + sqrt(copper) + sex"),
  powers = on_gbsg("I(size^2 / 100) + I(nodes^-0.5) + I(-age^2 / 100)"),
  functions = on_gbsg("log1p(pgr) + pmin(nodes, 10) + abs(age - 55) + exp(-size / 30)"),
  labels = on_gbsg('factor(grade, levels = 3:1, labels = c("high", "mid", "low")) + as.factor(meno)'),
  relevel = on_veteran('relevel(celltype, "adeno") + as.numeric(karno > 50)'),
  cut = on_gbsg("cut(size, c(0, 20, 50, Inf)) + cut(age, seq(30, 70, by = 20), right = FALSE)"),
  logic = on_lung("ifelse(is.na(wt.loss), 0, wt.loss) + I(ph.ecog %in% 2:3) + I(sex == 2 | !age > 70)"),
  dot = case("ovarian", "Surv(futime, fustat) ~ . - rx"),
  crossing = on_gbsg("(age + factor(grade) + hormon)^2 - age:hormon"),
  nesting = on_veteran("celltype / karno"),
  no_main_effects = on_veteran("age:celltype + factor(trt):factor(prior)"),
  no_intercept = on_veteran("0 + celltype + age"),
  ordered = on_gbsg("ordered(grade) + poly(size, 2) + scale(nodes)"),
  splines = on_gbsg("ns(age, knots = c(45, 55), Boundary.knots = c(35, 70)) + bs(size, df = 4) * hormon"),
  knots_before_dropping = on_lung("ns(age, df = 3) + meal.cal")
)

# Eight runs in which every two of the six options meet in all four ways.
runs <- with(expand.grid(a = 0:1, b = 0:1, c = 0:1), cbind(a, b, c, a + b, a + c, b + c) %% 2 == 1)
crossed <- function(on) {
  case("cgd",
       paste0(if (on[1]) "Surv(tstart, ceiling(tstop / 20) * 20" else "Surv(ceiling((tstop - tstart) / 20)",
              ", status) ~ treat + age + hos.cat", if (on[2]) " + strata(inherit)",
              if (on[3]) " + offset(weight / 100)"),
       c(if (on[4]) list(weights = "height / 100"), if (on[5]) list(cluster = "id")),
       ties = if (on[6]) "breslow" else "efron")
}

curve_values <- function(curves) {
  columns <- length(curves$surv) / length(curves$time)
  counts <- sapply(unclass(curves)[c("time", "n.risk", "n.event", "n.censor")], rep, columns)
  digest(cbind(counts, c(curves$surv), c(curves$surv * curves$std.err), c(curves$lower), c(curves$upper)))
}
# Tied events come in no set order, so their residuals are summed.
zph_values <- function(test) {
  list(labels = rownames(test$table), table = unname(test$table), x = digest(cbind(test$time, test$x)),
       y = digest(rowsum(test$y, cumsum(c(1, diff(test$time) != 0)))), var = unname(test$var))
}
with_errors <- function(p, shift = 0) digest(cbind(p$fit + shift, p$se.fit))

# From survfit(), since predict() goes wrong with an offset. As in predict(), variances add over time.
expected_events <- function(fit, row) {
  y <- eval(formula(fit)[[2]], row)
  curve <- survfit(fit, row)
  ends <- 1 + findInterval(c(if (ncol(y) == 3) y[, 1] else -Inf, y[, ncol(y) - 1]), curve$time)
  c(diff(c(0, curve$cumhaz)[ends]), sqrt(diff(c(0, curve$std.err^2)[ends])))
}

tools <- function(case) {
  fit <- fit_of(case)
  new <- cgd[c(2, 30, 77, 150), ]
  types <- c("martingale", "deviance", "score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas", "partial")
  c(case, list(
    residuals = sapply(types, function(type) digest(residuals(fit, type)), simplify = FALSE),
    weighted = digest(residuals(fit, "martingale", weighted = TRUE)),
    collapsed = digest(residuals(fit, "dfbeta", collapse = cgd$id)),
    lp = sapply(c("strata", "sample", "zero"), simplify = FALSE,
                function(r) with_errors(predict(fit, new, se.fit = TRUE, reference = r),
                                        if (r == "strata" && length(attr(terms(fit), "specials")$strata)) 0 else mean_offset(fit))),
    linear_predictors = digest(fit$linear.predictors),
    terms = with_errors(predict(fit, new, "terms", se.fit = TRUE)),
    expected = digest(predict(fit, type = "expected")),
    new_expected = digest(t(sapply(1:4, function(i) expected_events(fit, new[i, ])))),
    naive_var = unname(if (is.null(fit$naive.var)) fit$var else fit$naive.var),
    mean_curve = curve_values(survfit(fit)), curves = curve_values(survfit(fit, new, conf.type = "log-log")),
    basehaz = digest(basehaz(fit, centered = FALSE)[1:2]),
    zph = zph_values(cox.zph(fit))
  ))
}

zph <- function(case, ...) c(case, list(options = list(...)), zph_values(cox.zph(fit_of(case), ...)))
several <- on_veteran("celltype + ns(age, df = 2) + karno")
tests <- list(
  rank = zph(several, transform = "rank"), identity = zph(several, transform = "identity"),
  log = zph(on_heart("age + surgery"), transform = "log"), columns = zph(several, terms = FALSE),
  start_stop_rank = zph(on_heart("age + transplant"), transform = "rank"),
  by_stratum = zph(on_veteran("age + karno:strata(trt)"), terms = FALSE),
  exact = zph(case("veteran", in_months, ties = "exact")),
  aliased = zph(on_veteran("karno + I(2 * karno) + celltype")),
  pspline = zph(on_veteran("karno + pspline(age, theta = 0.7) + celltype")),
  ridge = zph(on_veteran("ridge(karno, theta = 20)")),
  frailty = zph(case("kidney", "Surv(time, status) ~ age + sex + frailty(id, theta = 0.4)"))
)
smooth <- plot(cox.zph(fit_of(several))[3], plot = FALSE)

strata_fit <- coxph(Surv(time, status) ~ karno + age + strata(trt), veteran, control = tight)
rows <- data.frame(karno = c(40, 80), age = c(70, 50))
path_fit <- coxph(Surv(start, stop, event) ~ age + transplant + strata(surgery), heart, control = tight)
paths <- data.frame(who = c(1, 1, 2, 2, 2), start = c(0, 30, 0, 50, 300), stop = c(30, 400, 50, 200, 1000),
                    event = 0, age = c(-5, -5, 3, 3, 4), surgery = c(0, 0, 0, 1, 1),
                    transplant = factor(c(0, 1, 0, 0, 1)))
curves <- list(
  every_stratum = curve_values(survfit(strata_fit, rows)),
  start_time = curve_values(survfit(strata_fit, rows, start.time = 100, conf.type = "plain", conf.int = 0.9)),
  ctype = curve_values(survfit(strata_fit, rows, ctype = 1)),
  table = unname(summary(survfit(strata_fit, rows))$table[, 4:9]),
  paths = curve_values(survfit(path_fit, paths, id = who)), path_rows = paths
)

printed <- function(x) I(capture.output(print(x)))
plain <- coxph(Surv(time, status) ~ trt + celltype + karno, data = veteran)
smaller <- coxph(Surv(time, status) ~ trt + karno, data = veteran)
gaps <- coxph(Surv(time, status) ~ age + meal.cal + strata(sex), data = lung)
clustered <- coxph(Surv(tstart, tstop, status) ~ treat + age, data = cgd, cluster = id)
null <- coxph(Surv(time, status) ~ 1, data = veteran)
rownames(rows) <- c("frail", "well")
printouts <- sapply(c(
  "plain", "summary(plain)", "gaps", "summary(gaps)", "clustered", "summary(clustered)", "null",
  "cox.zph(plain)", "cox.zph(gaps)", "anova(plain)", "anova(gaps)", "anova(smaller, plain)",
  "drop1(plain, test = 'Chisq')", "survfit(plain)", "survfit(strata_fit, newdata = rows)", "survfit(clustered)",
  "summary(survfit(smaller), times = c(30, 90))"
), function(code) printed(eval(str2lang(code))), simplify = FALSE)

larger <- coxph(Surv(rfstime, status) ~ age * hormon + factor(grade) + log(nodes) + strata(meno), gbsg,
                weights = 1 + pid %% 2, control = tight)
# anova() of one fit drops the weights of the smaller fits.
sides <- c("1", "age", "age + hormon", "age + hormon + factor(grade)", ". - age:hormon - strata(meno)")
steps <- lapply(sides, function(side) update(larger, paste(". ~", side, "+ strata(meno)")))
loglik <- sapply(c(steps, list(larger)), function(fit) tail(fit$loglik, 1))
store("cox", list(
  fits = lapply(fits, estimates), options = lapply(seq_len(nrow(runs)), function(i) tools(crossed(runs[i, ]))),
  zph = tests, smooth = cbind(smooth$x, matrix(smooth$y, 40))[c(1, 14, 27, 40), ], curves = curves,
  printouts = printouts, loglik = loglik,
  drop1 = unname(as.matrix(drop1(larger, ~ factor(grade) + log(nodes) + age:hormon, test = "Chisq"))),
  confint = unname(confint(plain, level = 0.8))
))
