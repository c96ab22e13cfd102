# Time one job written by harness.py, and print its time and answer as JSON.
folder <- commandArgs(TRUE)[1]
job <- jsonlite::read_json(file.path(folder, "job.json"))
for (package in c("survival", "splines", unlist(job$packages))) {
  suppressPackageStartupMessages(library(package, character.only = TRUE))
}

input <- file(file.path(folder, "data.bin"), "rb")
read_values <- function(layout) {
  if (!is.null(layout$columns)) return(list2DF(lapply(layout$columns, read_values)))
  shape <- unlist(layout$shape)
  values <- readBin(input, "double", prod(shape), endian = "little")
  values[is.nan(values)] <- NA
  if (!is.null(layout$levels)) return(factor(values, seq_along(layout$levels), unlist(layout$levels)))
  if (length(shape) > 1) array(values, shape) else values
}
invisible(list2env(lapply(job$data, read_values), globalenv()))
close(input)

local({
  code <- parse(text = job$code)
  before <- parse(text = job$before)
  times <- c()
  while (length(times) == 0 || (Sys.time() < deadline && times[1] < 3 && length(times) < 500)) {
    assign("fit", suppressWarnings(eval(before, globalenv())), globalenv())
    start <- Sys.time()
    answer <- suppressWarnings(eval(code, globalenv()))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
    if (length(times) == 1) deadline <- Sys.time() + job$budget
  }
  seconds <- median(if (length(times) > 1) times[-1] else times)
  result <- list(seconds = seconds, answer = as.numeric(unlist(answer)))
  cat("\n", jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA, na = "null"), "\n", sep = "")
})
