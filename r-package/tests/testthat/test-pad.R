test_that("a bare list of vectors holds sequences", {
  expect_identical(pad(list(c(4, 5), 6)), rows(c(4, 5), c(6, 0)))
  expect_identical(pad(list(1, 2)), matrix(c(1, 2)))
  expect_identical(pad(list("a", c("b", "c"))), rows(c("a", ""), c("b", "c")))
})

test_that("one shape serves every vector field", {
  elements <- list(list(a = 1:2, b = 1L), list(a = 3L, b = 2:4))
  padded <- list(a = rows(1:2, c(3L, 0L)), b = rows(c(1L, 0L, 0L), 2:4))
  for (shapes in list(list(NULL), NA, shape(NA), -1, list(a = NA), list(list(NULL), shape(NA)))) {
    expect_identical(pad(elements, shapes), padded)
  }
})

test_that("a pad value takes its field's type", {
  expect_identical(pad(list(5:6), 3, 9), rows(c(5L, 6L, 9L)))
  elements <- list(list(n = 1:2, s = c("a", "b")), list(n = 1L, s = "a"))
  batch <- pad(elements, padding_values = list(n = -1, s = "-"))
  expect_identical(batch, list(n = rows(1:2, c(1L, -1L)), s = rows(c("a", "b"), c("a", "-"))))
})

test_that("every axis is padded", {
  batch <- pad(list(matrix(1:6, 2), matrix(1:4, 4)))
  expect_identical(dim(batch), c(2L, 4L, 3L))
  expect_identical(batch[1, , ], rbind(matrix(1:6, 2), 0L, 0L))
  expect_identical(batch[2, , ], cbind(1:4, 0L, 0L))
})

test_that("sides, cuts and multiples work", {
  expect_identical(pad(list(7, c(8, 9)), side = "left"), rows(c(0, 7), c(8, 9)))
  expect_identical(pad(list(1:3, 4L), 2, truncate = "right"), rows(1:2, c(4L, 0L)))
  expect_error(pad(list(1:3, 4L), 2), "3 long.*allows 2", class = "pybridge_shape_error")
  expect_identical(pad(list(1:3, 4L), max_length = 2, truncate = "left"), rows(2:3, c(4L, 0L)))
  expect_identical(ncol(pad(list(1:5, 1:11), multiple_of = 8)), 16L)
})

test_that("lengths and masks tell data from padding", {
  expect_identical(
    pad(list(c(3, 0), 3), return_lengths = TRUE, return_mask = TRUE),
    list(values = rows(c(3, 0), c(3, 0)), lengths = 2:1, mask = rows(c(TRUE, TRUE), c(TRUE, FALSE)))
  )
  elements <- list(list(x = 1:2, y = "a"), list(x = 3L, y = "b"))
  batch <- pad(elements, side = "left", return_lengths = TRUE)
  expect_identical(batch$lengths, list(x = 2:1, y = NULL))
  expect_identical(unpad(batch$values, batch$lengths, "left"), elements)
})

test_that("a field of length one is a scalar unless something says otherwise", {
  expect_identical(pad(list(list(x = 1), list(x = 2))), list(x = c(1, 2)))
  expect_identical(pad(list(list(x = as.array(1)), list(x = 2))), list(x = matrix(c(1, 2))))
  elements <- list(list(x = 1, y = 3), list(x = 2, y = 4))
  expected <- list(x = rows(c(1, 0), c(2, 0)), y = c(3, 4))
  expect_identical(pad(elements, list(x = 2)), expected)
  expect_identical(next_batch(dataset_padded_batch(elements, 2, list(shape(2), shape()))), expected)
  expect_error(dataset_padded_batch(data.frame(x = 1:2), 2, list(x = 2)), class = "pybridge_shape_error")
})

test_that("one pad value leaves the labels alone", {
  dataset <- list_dataset(list(list(1:2, 1L), list(3L, 0L)))
  batch <- next_batch(dataset_padded_batch(dataset, 64, output_shapes(dataset), padding_values = -1))
  expect_identical(batch, list(rows(1:2, c(3L, -1L)), 1:0))
})

test_that("a named list beside a label is padded with one shape and one value", {
  widths <- c(a = 3, b = 900, c = 5)
  load <- function(name, label) list(list(sgram = array(0.5, c(widths[[name]], 128, 1))), label)
  dataset <- tensor_slices_dataset(list(names(widths), 1:3)) |>
    dataset_shuffle(3) |>
    dataset_map(load) |>
    dataset_repeat(2)
  batch <- next_batch(dataset_padded_batch(dataset, 3, list(shape(NA, NA, NA), shape()), 0))
  expect_identical(dim(batch[[1]]$sgram), c(3L, 900L, 128L, 1L))
  expect_identical(sort(batch[[2]]), 1:3)
  expect_identical(rowSums(batch[[1]]$sgram), unname(widths[batch[[2]]]) * 64)

  fixed <- dataset_collect(dataset_padded_batch(dataset, 2, list(c(858, 128, 1), list()), 0, truncate = "right"))
  expect_identical(vapply(fixed, function(batch) ncol(batch[[1]]$sgram), 0L), rep(858L, 3))

  unlabelled <- dataset_map(dataset, function(x, label) list(x, NULL))
  expect_identical(next_batch(dataset_padded_batch(unlabelled, 3, list(shape(NA, NA, NA), shape()), 0))[2], list(NULL))
})

test_that("shape() takes every spelling", {
  for (same in list(shape(NULL, 6), shape(c(NA, 6)), shape(list(-1, 6L)), shape(dims = list(NA, 6)))) {
    expect_identical(same, shape(NA, 6))
  }
  expect_length(shape(), 0)
  expect_error(shape(1.5), class = "pybridge_argument_error")
  expect_error(shape("a"), class = "pybridge_argument_error")
})
