test_that("stages that select and order elements follow tfdatasets", {
  numbers <- range_dataset(0, 10)
  expect_identical(values_of(dataset_take(dataset_skip(numbers, 2), 3)), 2:4)
  expect_identical(values_of(dataset_take_while(numbers, ~ .x < 3)), 0:2)
  expect_identical(values_of(dataset_shard(numbers, 4, 1)), c(1L, 5L, 9L))
  expect_identical(values_of(dataset_concatenate(1:2, 3:4, 5L)), 1:5)
  expect_identical(values_of(dataset_concatenate(range_dataset(2), 2:3)), 0:3)
  expect_identical(values_of(dataset_repeat(1:2, 2)), c(1:2, 1:2))
  expect_identical(values_of(dataset_prefetch(dataset_cache(numbers))), 0:9)
  expect_identical(values_of(dataset_apply(numbers, ~ dataset_take(.x, 1))), 0L)
  expect_identical(values_of(dataset_interleave(1:2, ~ rep(.x, 3), 2, 2)), c(1L, 1L, 2L, 2L, 1L, 2L))
  expect_identical(head(dataset_enumerate(c("a", "b")), 1), list(list(0L, "a")))
  expect_identical(head(zip_datasets(a = numbers, b = list(numbers, "x")), 1), list(list(a = 0L, b = list(0L, "x"))))
  expect_identical(head(zip_datasets(numbers), 1), list(list(0L)))
})

test_that("a split is disjoint and the same on every pass", {
  parts <- dataset_split(1:100, c(train = 0.8, test = 0.2), seed = 3)
  expect_identical(sort(c(values_of(parts$train), values_of(parts$test))), 1:100)
  expect_identical(values_of(parts$test), values_of(parts$test))
  expect_error(dataset_shard(dataset_shuffle(1:9), 2, 0), class = "pybridge_pipeline_error")
})

test_that("file names are listed in order", {
  folder <- withr::local_tempdir()
  file.create(file.path(folder, c("b.txt", "a.txt")))
  expect_identical(basename(values_of(file_list_dataset(file.path(folder, "*.txt")))), c("a.txt", "b.txt"))
})

test_that("buckets take a function, a name, a position or nothing", {
  elements <- lapply(c(1, 5, 2, 6), function(n) list(y = "a", x = seq_len(n)))
  for (measure in list(NULL, "x", function(element) length(element$x), ~ as.double(length(.x$x)))) {
    batches <- dataset_collect(dataset_bucket_by_sequence_length(elements, measure, 5, c(2, 2)))
    expect_identical(lapply(batches, function(batch) dim(batch$x)), list(c(2L, 2L), c(2L, 6L)))
  }
  batch <- next_batch(dataset_bucket_by_sequence_length(lapply(elements, unname), 2, c(5, 9), 2, NULL, NULL, TRUE))
  expect_identical(dim(batch[[2]]), c(2L, 4L))
})

test_that("token budgets, packing and sliding windows work", {
  batches <- dataset_collect(dataset_batch_by_tokens(lapply(c(2, 2, 2, 6), seq_len), 6))
  expect_identical(vapply(batches, nrow, 0L), c(3L, 1L))
  expect_identical(next_batch(dataset_pack(list(1:2, 3:5), 6)), list(
    values = c(1:5, 0L), segment_ids = c(1L, 1L, 2L, 2L, 2L, 0L), positions = c(0L, 1L, 0L, 1L, 2L, 0L)
  ))
  expect_identical(as.list(dataset_sliding_window_batch(c(10, 20, 30), 2, 1)), list(c(10, 20), c(20, 30)))
})

test_that("windows are datasets, and groups come in order of key", {
  window <- next_batch(dataset_window(data.frame(x = 1:5, y = letters[1:5]), 2, stride = 2))
  expect_identical(lapply(window, values_of), list(x = c(1L, 3L), y = c("a", "c")))
  total <- reducer(\(key) list(key = key, sum = 0), \(state, x) list(key = state$key, sum = state$sum + x))
  groups <- dataset_group_by_reducer(1:5, ~ if (.x %% 2) "odd" else "even", total)
  expect_identical(as.list(groups), list(list(key = "even", sum = 6), list(key = "odd", sum = 9)))
  windows <- dataset_group_by_window(1:5, ~ .x %% 2, ~ dataset_batch(.y, 2), window_size_func = ~2)
  expect_identical(as.list(windows), list(c(1L, 3L), c(2L, 4L), 5L))
})

test_that("a state may change shape, but not structure or type", {
  expect_identical(dataset_reduce(1:600, integer(), c), 1:600)
  expect_identical(dataset_reduce(1:600, 0L, c), 0:600)
  expect_identical(dataset_reduce(integer(), list(n = 1), stop), list(n = 1))
  growing <- dataset_scan(1:3, list(all = integer()), function(state, x) list(list(all = c(state$all, x)), state$all))
  expect_identical(as.list(growing), list(integer(), 1L, 1:2))
  expect_error(as.list(dataset_scan(1:3, 0, ~ list(list(.x), .y))), "began as", class = "pybridge_structure_error")
  expect_error(as.list(dataset_scan(1:3, 0L, ~ list(0.5, .y))), "began as", class = "pybridge_dtype_error")
})

test_that("specs describe, compare and join", {
  dataset <- dataset_padded_batch(list(list(x = matrix(0, 2, 3), y = "a")), 4, drop_remainder = TRUE)
  expect_identical(output_shapes(dataset), list(x = shape(4, NA, 3), y = shape(4)))
  expect_identical(output_types(dataset), list(x = "double", y = "character"))
  common <- common_spec(spec_of(samples$factor), spec_of(samples$factor[1:2]))
  expect_identical(common$shape, shape(NA))
  expect_true(is_compatible_with(common, spec_of(samples$factor)))
  expect_false(is_compatible_with(common, spec_of(letters)))
  expect_null(common_spec(spec_of(1), spec_of("a")))
})

test_that("the padding report prints and plots", {
  report <- padding_report(lapply(rep(c(1, 9), 8), seq_len), 2)
  expect_identical(report$lengths, rep(c(1L, 9L), 8))
  expect_equal(report$shares[["padded_batch"]], 8 / 18)
  calls <- sub(".*%  ", "", utils::capture.output(print(report))[3:5])
  expect_identical(calls, c(
    "dataset_padded_batch(2)", "dataset_bucket_by_sequence_length(NULL, 2, 2)",
    "dataset_batch_by_tokens(10, sort_window = 200)"
  ))
  path <- withr::local_tempfile(fileext = ".pdf")
  withr::with_pdf(path, plot(report), compress = FALSE)
  expect_true(any(grepl("44.4%", readLines(path, warn = FALSE), fixed = TRUE, useBytes = TRUE)))
})
