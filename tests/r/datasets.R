# Needs pammtools as well as survival.
source("tests/r/common.R")

describe <- function(frame) {
  list(rows = nrow(frame), columns = names(frame),
       sums = lapply(Filter(is.numeric, frame), sum, na.rm = TRUE),
       first_levels = lapply(Filter(is.factor, frame), function(x) head(levels(x), 15)),
       missing = sum(is.na(frame)))
}
from <- function(package, names) sapply(names, function(name) describe(getExportedValue(package, name)),
                                        simplify = FALSE)
store("datasets", c(
  from("survival", c("aml", "bladder2", "cgd", "colon", "gbsg", "heart", "kidney", "lung", "mgus2", "ovarian",
                     "pbc", "pbcseq", "rats", "rotterdam", "veteran")),
  from("pammtools", c("tumor", "patient", "daily"))
))
