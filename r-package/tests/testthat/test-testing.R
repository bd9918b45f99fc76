test_that("equal datasets pass, through R functions too", {
  data <- data.frame(x = c(1L, NA), kind = factor(c("a", "b")), day = as.Date("2020-01-01") + 0:1)
  expect_null(assert_datasets_equal(dataset_map(data, identity), data))
})

test_that("a difference names its element and field", {
  error <- expect_error(
    assert_datasets_equal(data.frame(x = c(1L, NA)), data.frame(x = 1:2)),
    "element 2, field $x: NA, but 2 is expected.",
    fixed = TRUE, class = "pybridge_datasets_differ"
  )
  expect_equal(error$index, 2)
  expect_error(assert_datasets_equal(list(1:2), list(c(1, 2))), "integer, but double is expected")
  expect_error(assert_datasets_equal(range_dataset(0, 2), list(0L, 1L)), "element 1: shape")
})
