rows <- function(...) {
  unname(rbind(...))
}

# All the elements of a dataset of scalars, as one vector.
values_of <- function(dataset) {
  do.call(c, dataset_collect(dataset))
}

# Evaluates a Python expression, with `np` and `pb`, and returns a reference.
python <- function(code) {
  pybridge_available()
  reticulate::py_run_string("import numpy as np, pybridge as pb")
  reticulate::py_eval(code, convert = FALSE)
}

records_file <- function(elements, ..., fileext = ".tfrecord", frame = parent.frame()) {
  path <- withr::local_tempfile(fileext = fileext, .local_envir = frame)
  write_tfrecords(elements, path, ...)
  path
}

samples <- list(
  logical = c(TRUE, NA, FALSE),
  integer = c(1L, NA, -.Machine$integer.max),
  double = c(-Inf, NA, NaN),
  character = c("NA", NA, "\u00e9"),
  raw = as.raw(c(0, 7, 255)),
  complex = c(1i, NA, complex(real = NaN, imaginary = 2)),
  factor = factor(c("b", NA, "a"), c("c", "b", "a")),
  ordered = ordered(c("low", NA, "high"), c("low", "high")),
  date = as.Date(c("2020-02-29", NA, "1900-01-01")),
  whole_date = structure(c(1L, NA, 3L), class = "Date"),
  time = as.POSIXct(c("2020-02-29 01:02:03.25", NA, "1950-01-01 00:00:00"), tz = "Asia/Tokyo"),
  duration = as.difftime(c(1.5, NA, -2), units = "weeks"),
  integer64 = bit64::as.integer64(c("9007199254740993", NA, "-1"))
)
