# Shared by the scripts that store R's values. Run each from the repository's root:
#   Rscript tests/r/NAME.R
library(survival)
library(splines)

tight <- coxph.control(eps = 1e-12, toler.chol = 1e-14, iter.max = 100)

store <- function(name, values) {
  path <- file.path("tests", "r", paste0(name, ".json"))
  jsonlite::write_json(values, path, digits = I(12), auto_unbox = TRUE, na = "null", null = "null")
}
