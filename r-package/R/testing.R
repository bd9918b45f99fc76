#' Require two datasets to be equal
#'
#' For tests of pipelines: the elements must be equal, types included, and in the same order. The error names the first
#' element and field that differ.
#'
#' @param actual,expected Datasets, or anything that [as_dataset()] accepts.
#' @return `NULL`, invisibly.
#' @family results
#' @examplesIf pybridge_available()
#' assert_datasets_equal(dataset_take(list(1:2, 3:5), 1), list(1:2))
#' try(assert_datasets_equal(data.frame(x = 1:2), data.frame(x = c(1L, 3L))))
#' @export
assert_datasets_equal <- function(actual, expected) {
  actual <- as_dataset(actual)
  expected <- as_dataset(expected)
  call_core("testing.assert_datasets_equal", actual, expected, .calls_r = calls_r(actual) || calls_r(expected))
  invisible()
}
