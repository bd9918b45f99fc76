library(testthat)
library(pybridge)

# CRAN's machines need not have Python. Anywhere else, its absence is a failure.
if (identical(Sys.getenv("NOT_CRAN"), "true") || pybridge_available()) {
  test_check("pybridge")
}
