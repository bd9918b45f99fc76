test_that("every kind of table has an element for each row", {
  columns <- list(id = c("a", "b"), tokens = list(1L, 2L), day = samples$date[1:2])
  expected <- list(id = c("a", "b"), tokens = matrix(1:2), day = samples$date[1:2])
  for (table in list(list2DF(columns), tibble::as_tibble(columns), data.table::as.data.table(columns))) {
    expect_identical(next_batch(dataset_padded_batch(table, 2)), expected)
    expect_identical(pad(table), expected)
    expect_identical(dataset_collect(dataset_padded_batch(table[0, ], 2)), list())
  }
})

test_that("columns may be matrices, tables, nested lists, or hold NULL", {
  table <- tibble::tibble(
    m = matrix(1:4, 2), inner = data.frame(z = 5:6), nested = list(list(1:2, 3L), list(4L)), gaps = list(NULL, "a"),
    frames = list(data.frame(t = 1), data.frame(t = 2))
  )
  expect_identical(pad(table), list(
    m = matrix(1:4, 2), inner = list(z = 5:6), nested = array(c(1L, 4L, 3L, 0L, 2L, 0L, 0L, 0L), c(2, 2, 2)),
    gaps = matrix(c("", "a")), frames = list(t = matrix(c(1, 2)))
  ))
})

test_that("in tensor slices a plain list is structure", {
  expect_identical(head(tensor_slices_dataset(list(1:2, 3:4)), 1), list(list(1L, 3L)))
  for (mark in list(ragged, I)) {
    expect_identical(as.list(tensor_slices_dataset(mark(list(1:2, 3L)))), list(1:2, 3L))
  }
  expect_error(tensor_slices_dataset(list(1:2, 3L)), "ragged", class = "pybridge_shape_error")
})

test_that("a long table becomes an element for each group", {
  long <- data.frame(id = c("b", NA, "b", "b", NA), part = c(1, 1, 1, 2, 1), t = c(2, 9, 1, 5, 3), x = 1:5)
  expect_identical(as.list(sequence_dataset(long, c("id", "part"), "t")), list(
    list(id = "b", part = 1, t = c(1, 2), x = c(3L, 1L)),
    list(id = NA_character_, part = 1, t = c(3, 9), x = c(5L, 2L)),
    list(id = "b", part = 2, t = 5, x = 4L)
  ))
  expect_identical(head(sequence_dataset(data.table::as.data.table(long), "id"), 1)[[1]]$x, c(1L, 3L, 4L))
  expect_identical(dataset_collect(sequence_dataset(long[0, ], "id")), list())
  expect_error(sequence_dataset(long, "ID"), class = "pybridge_argument_error")
})

test_that("groups are told apart and sorted by integer64 too", {
  long <- data.frame(id = bit64::as.integer64(c(-1, -2, -1, 0, NA)), t = bit64::as.integer64(c(-1, 0, -5, 0, 0)))
  groups <- as.list(sequence_dataset(long, "id", "t"))
  expect_length(groups, 4)
  expect_identical(groups[[1]]$t, long$t[c(3, 1)])
})

test_that("features come as one array of batch, time and features", {
  batch <- sequence_dataset(ChickWeight, "Chick", features = c("Time", "weight")) |>
    dataset_padded_batch(50, padding_values = NA) |>
    next_batch()
  expect_identical(dim(batch$features), c(50L, 12L, 2L))
  expect_identical(batch$features[18, , "weight"], c(39, 35, rep(NA, 10)))
  expect_identical(batch$Chick, unique(ChickWeight$Chick))
  expect_error(sequence_dataset(ChickWeight, "Chick", features = "Diet"), class = "pybridge_dtype_error")
})
