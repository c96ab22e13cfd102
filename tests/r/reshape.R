# survSplit, tmerge and finegray on bundled data and on small simulated tables full of ties.
source("tests/r/common.R")
set.seed(1)
columns <- function(frame) lapply(as.list(frame), function(x) I(if (is.factor(x)) as.character(x) else x))
merged <- function(frame) list(frame = columns(frame), tcount = unname(attr(frame, "tcount")))
# Long tables are stored as their size and two sums a column, the second sensitive to row order.
digest <- function(frame) {
  numbers <- Filter(is.numeric, as.list(frame))
  sums <- function(x) c(sum(x, na.rm = TRUE), sum(x * sqrt(seq_along(x)), na.rm = TRUE), sum(is.na(x)))
  list(names = names(frame), rows = nrow(frame), sums = lapply(numbers, sums))
}

small <- data.frame(time = c(5, 10, 12, 7, 8), status = c(2, 1, NA, 2, 2), x = c(1, NA, 3, 4, 5))
split <- list(
  small = columns(small),
  dot = columns(survSplit(Surv(time, status) ~ ., small, cut = c(5, 8), episode = "period")),
  named = columns(survSplit(Surv(time, status == 2) ~ log(x), small, cut = c(8, -1, 0, 5), zero = -0.5,
                            id = "who", start = "a", end = "b", episode = "period")),
  veteran = digest(survSplit(Surv(time, status) ~ ., veteran, cut = c(60, 120), episode = "period")),
  heart = digest(survSplit(Surv(start, stop, event) ~ age + id, heart, cut = c(16, 50, 365)))
)

base <- data.frame(id = 1:8, x = 8:1)
spells <- data.frame(id = c(1:8, 1:4), from = c(0, 0, 2, 0, 1, 0, 3, 0, 6, 8, 7, 9),
                     to = c(6, 5, 7, 4, 9, 12, 10, 8, 11, 12, 10, 12))
visits <- data.frame(id = sample(1:9, 45, TRUE), day = sample(c(-1:13, NA), 45, TRUE),
                     z = sample(c(0:4, NA), 45, TRUE))
later <- data.frame(id = sample(1:8, 14, TRUE), day = sample(0:12, 14, TRUE), z = sample(1:9, 14, TRUE))
first <- tmerge(base, spells, id = id, tstart = from, tstop = to)
every_kind <- function(...) {
  tmerge(first, visits, id = id, value = tdc(day, z), seen = tdc(day), count = cumtdc(day),
         total = cumtdc(day, z, 10), mark = event(day, z), visit = event(day), number = cumevent(day),
         running = cumevent(day, z), ...)
}
subjects <- subset(pbc, id <= 312, select = c(id, time, status, age))
labs <- tmerge(subjects, subjects, id = id, death = event(time, status))
labs <- tmerge(labs, pbcseq, id = id, bili = tdc(day, bili), chol = tdc(day, chol), ascites = tdc(day, ascites))
ends <- aggregate(cbind(futime = tstop) ~ id, cgd, max)
infections <- tmerge(ends, ends, id = id, tstop = futime)
infections <- tmerge(infections, subset(cgd, status == 1), id = id, infect = event(tstop))
infections <- tmerge(infections, infections, id = id, enum = cumtdc(tstart))
merge <- list(
  base = columns(base), spells = columns(spells), visits = columns(visits), later = columns(later),
  plain = merged(every_kind()),
  delayed = merged(every_kind(options = list(delay = 2))),
  keep_missing = merged(tmerge(first, visits, id = id, value = tdc(day, z), total = cumtdc(day, z),
                               mark = event(day, z), options = list(na.rm = FALSE, tdcstart = -9))),
  updated = merged(tmerge(every_kind(), later, id = id, value = tdc(day, z), seen = tdc(day),
                          count = cumtdc(day), mark = event(day, z))),
  pbc = digest(labs), cgd = digest(infections)
)

n <- 30
risks <- data.frame(id = 1:n, entry = sample(0:5, n, TRUE), group = sample(1:2, n, TRUE), w = sample(1:3, n, TRUE),
                    cause = sample(c("none", "a", "b"), n, TRUE))
risks$exit <- risks$entry + sample(2:9, n, TRUE)
risks$cause <- factor(risks$cause, c("none", "a", "b"))
pieces <- survSplit(Surv(entry, exit, cause) ~ id, risks, cut = c(3, 6.5))
monoclonal <- transform(mgus2, etime = ifelse(pstat == 1, ptime, futime),
                        event = factor(ifelse(pstat == 1, 1, 2 * death), 0:2, c("censor", "pcm", "death")))
fine_gray <- list(
  risks = columns(risks),
  plain = columns(finegray(Surv(exit, cause) ~ id, risks, count = "count")),
  weighted = columns(finegray(Surv(exit, cause) ~ id, risks, weights = w, etype = "b", prefix = "b_")),
  strata = columns(finegray(Surv(exit, cause) ~ id + strata(group), risks)),
  late = columns(finegray(Surv(entry, exit, cause) ~ id, risks, id = id)),
  pieces = columns(finegray(Surv(entry, exit, cause) ~ id, pieces, id = id)),
  mgus2 = digest(finegray(Surv(etime, event) ~ age + hgb + strata(sex), monoclonal))
)
store("reshape", list(split = split, merge = merge, fine_gray = fine_gray))
