one_value <- function(i) sparse_tensor(1, i, 1)
parts <- function(x) unclass(as_sparse_tensor(x))

test_that("sparse values are checked and sorted, and count from 1", {
  sparse <- sparse_tensor(rbind(c(2, 1), c(1, 3)), c("a", "b"), c(2, 3))
  expect_identical(unclass(sparse), list(indices = rows(c(1L, 3L), 2:1), values = c("b", "a"), dense_shape = 2:3))
  expect_identical(to_dense(sparse, NA), rows(c(NA, NA, "b"), c("a", NA, NA)))
  for (indices in list(c(1, 1), c(0, 1), c(1, 4))) {
    expect_error(sparse_tensor(indices, 1:2, 3), class = "pybridge_shape_error")
  }
  joined <- sparse_concat(1, list(sparse_tensor(1, 5L, 2), sparse_tensor(2, 6L, 2)))
  expect_identical(to_dense(joined), c(5L, 0L, 0L, 6L))
})

test_that("Matrix classes go in, and a dgCMatrix comes out", {
  general <- Matrix::sparseMatrix(c(1, 2, 3), c(2, 1, 3), x = c(4, 4, NA))
  for (matrix in list(general, Matrix::forceSymmetric(general), methods::as(general, "TsparseMatrix"))) {
    expect_identical(next_batch(tensors_dataset(matrix)), general)
  }
  expect_identical(to_dense(Matrix::Diagonal(2)), diag(2))
  expect_identical(to_dense(Matrix::sparseVector(5, 2, 3)), c(0, 5, 0))
  expect_identical(next_batch(dataset_batch(general, 3)), general)
})

test_that("ragged values convert to and from the others", {
  sparse <- sparse_tensor(rbind(c(1, 1), c(1, 2), c(1, 3), c(2, 1), c(4, 1)), 1:5, c(4, 3))
  rows <- ragged(list(1:3, 4L, integer(), 5L))
  expect_identical(ragged(sparse), rows)
  expect_identical(as_sparse_tensor(rows), sparse)
  expect_identical(ragged(as.array(rows), lengths(rows)), rows)
  expect_identical(ragged(1:5, lengths(rows)), rows)
  expect_error(ragged(sparse_tensor(rbind(c(1, 2)), 1, c(1, 2))), "gap", class = "pybridge_shape_error")
  expect_error(ragged(one_value(1)), class = "pybridge_shape_error")
  expect_error(ragged(list(1, "a")), class = "pybridge_dtype_error")
})

test_that("dense, sparse and ragged fields pass through together", {
  deep <- ragged(list(list(samples$date, samples$date[1]), list(), list(samples$date[0])))
  element <- list(dense = 1:3, sparse = sparse_tensor(2, "a", 4), ragged = deep)
  dataset <- tensors_dataset(element)
  expect_identical(as.list(dataset_map(dataset, identity)), list(element))
  expect_identical(vapply(element_spec(dataset), `[[`, "", "kind"), setNames(nm = names(element)))

  slices <- as.list(tensor_slices_dataset(list(Matrix::Diagonal(x = 1:3), 4:6, ragged(list(1, 2:3, numeric())))))
  expect_identical(slices[[2]], list(sparse_tensor(2, 2, 3), 5L, c(2, 3)))
})

test_that("a sparse batch has the largest shape, and unbatching keeps it", {
  batches <- range_dataset(10) |>
    dataset_map(function(i) sparse_tensor(seq_len(i), rep(i, i), i)) |>
    dataset_batch(5)
  expect_identical(lapply(as.list(batches), dim), list(5:4, c(5L, 9L)))
  expect_identical(parts(next_batch(batches))$indices[1:3, ], rows(2:1, c(3L, 1L), 3:2))
  expect_identical(head(dataset_unbatch(batches), 1), list(sparse_tensor(integer(), integer(), 4)))
  expect_identical(as.list(dataset_map_and_batch(1:4, one_value, 2)), as.list(dataset_batch(lapply(1:4, one_value), 2)))
})

test_that("sparse elements nest in batches and windows", {
  sparse <- dataset_map(range_dataset(10), one_value)
  expect_identical(next_batch(dataset_batch(dataset_batch(sparse, 5), 2))$dense_shape, c(2L, 5L, 1L))
  windows <- dataset_flat_map(dataset_window(sparse, 5, 3, drop_remainder = TRUE), ~ dataset_batch(.x, 5))
  for (dataset in list(windows, dataset_sliding_window_batch(sparse, 5, 3))) {
    expect_equal(lapply(as.list(dataset), function(window) parts(window)$values), list(0:4, 3:7))
  }
  twice <- dataset_sliding_window_batch(dataset_sliding_window_batch(sparse, 4, 2), 3, 1)
  expect_identical(lapply(as.list(twice), `[[`, "dense_shape"), rep(list(c(3L, 4L, 1L)), 2))
})

test_that("a sparse state may grow", {
  grow <- function(state, x) sparse_concat(1, list(state, one_value(x)))
  scanned <- dataset_scan(1:2, one_value(0L), function(state, x) rep(list(grow(state, x)), 2))
  expect_identical(lapply(as.list(scanned), to_dense), list(0:1, 0:2))
  groups <- dataset_group_by_reducer(1:4, ~ .x %% 2, reducer(one_value, grow, to_dense))
  expect_identical(as.list(groups), list(c(0L, 2L, 4L), c(1L, 1L, 3L)))
})

test_that("dense frames and sparse labels pad in one call", {
  elements <- list(list(matrix(1, 2, 3), sparse_tensor(1, 7, 1)), list(matrix(1, 1, 3), sparse_tensor(2, 8, 2)))
  batch <- next_batch(dataset_padded_batch(elements, 2))
  expect_identical(dim(batch[[1]]), c(2L, 2L, 3L))
  expect_identical(batch[[2]], Matrix::sparseMatrix(1:2, 1:2, x = c(7, 8)))
})

test_that("ragged and sparse batches are made from dense elements", {
  expect_identical(next_batch(dataset_ragged_batch(list(1:2, 3L), 2)), ragged(list(1:2, 3L)))
  expect_identical(to_dense(next_batch(dataset_sparse_batch(list(1:2, 3L), 2, 3))), rows(c(1, 2, 0), c(3, 0, 0)))
})

test_that("an optional holds a value, and is empty past the end again and again", {
  held <- optional(list(a = one_value("x")))
  it <- as_iterator(tensors_dataset(held))
  expect_identical(iterator_get_next_as_optional(it), optional(held))
  expect_identical(replicate(2, iterator_get_next_as_optional(it), simplify = FALSE), list(optional(), optional()))
})
