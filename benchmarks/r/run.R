# Times one contestant at the jobs of one table, and prints each job's name, seconds and a digest of its output.
# Usage, from this folder: Rscript run.R table contestant folder argument
# Each contestant has a process of its own, as it has for a user, so that none sets up the allocator for another.

# Names come from the contestant's package, where lintr cannot see them.
# nolint start: object_usage_linter.

arguments <- commandArgs(trailingOnly = TRUE)
contestant <- arguments[2]
folder <- arguments[3]
argument <- arguments[4]
ours <- contestant == "pybridge"

if (contestant != "R loop") {
  library(contestant, character.only = TRUE)
}

# TensorFlow's strings arrive as a list of Python bytes, and its vectors with a `dim`.
comparable <- function(value) {
  if (is.list(value) && !inherits(value[[1]], "python.builtin.bytes")) {
    return(lapply(value, comparable))
  }
  if (is.list(value)) {
    value <- vapply(value, function(bytes) bytes$decode(), "")
  }
  list(if (length(dim(value)) > 1) dim(value), if (is.numeric(value)) as.double(value) else as.vector(value))
}

# An epoch is a function that calls `visit` on each batch, as plain R arrays.
epoch_of <- function(dataset) {
  if (is.function(dataset)) {
    return(dataset)
  }
  function(visit) {
    iterator <- as_array_iterator(dataset)
    while (!is.null(batch <- iter_next(iterator))) visit(batch)
  }
}

best_time <- function(epoch) {
  times <- numeric()
  while (length(times) < 2 || length(times) < 9 && sum(times) < 2) {
    started <- Sys.time()
    epoch(identity)
    times <- c(times, as.double(Sys.time() - started, units = "secs"))
  }
  min(times)
}

# A table is a named list of functions, each of which makes a dataset or an epoch. A job's `summary` attribute is what
# must agree between contestants, where that is less than all of the output.
jobs <- source(paste0(arguments[1], ".R"))$value
for (name in names(jobs)) {
  epoch <- epoch_of(jobs[[name]]())
  summary <- attr(jobs[[name]], "summary") %||% comparable
  digest <- ""
  epoch(function(batch) digest <<- rlang::hash(list(digest, summary(batch))))
  cat("result", name, best_time(epoch), paste0(digest, "\n"), sep = "\t")
}
# nolint end
