series <- list(matrix(1:18 / 2, 3), matrix(1:6 / 2, 1))
series_records <- Map(function(id, steps) list(list(id = id), list(time_series = steps)), list("a", "b"), series)

parse_series <- function(record) {
  parse_single_sequence_example(
    serialized = record,
    context_features = list(id = fixed_len_feature(shape(1), "string")),
    sequence_features = list(time_series = fixed_len_sequence_feature(shape(list(6)), "float32"))
  )
}

test_that("sequence records are parsed and padded, however the shapes are spelled", {
  path <- records_file(series_records)
  pairs <- tfrecord_dataset(path) %>% dataset_map(function(record) {
    parsed <- parse_series(record)
    list(parsed[[1]]$id, parsed[[2]]$time_series)
  })
  spellings <- list(
    list(list(1), list(NULL, 6)), reticulate::tuple(list(1), list(NULL, 6)), reticulate::tuple(shape(1), shape(NA, 6)),
    list(shape(1), shape(NA, 6)), list(1, c(NA, 6)), list(id = 1, time_series = c(NA, 6)), NULL
  )
  for (shapes in spellings) {
    batch <- next_batch(dataset_padded_batch(pairs, batch_size = 2, padded_shapes = shapes, padding_values = NULL))
    expect_identical(batch, list(matrix(c("a", "b")), pad(series)))
    whole <- next_batch(dataset_padded_batch(dataset_map(tfrecord_dataset(path), parse_series), 2, shapes))
    expect_identical(whole, list(list(id = batch[[1]]), list(time_series = batch[[2]])))
  }
  batch <- next_batch(dataset_padded_batch(read_tfrecords(path), 2))
  expect_identical(batch, list(list(id = c("a", "b")), list(time_series = pad(series))))
})

test_that("one word declares every column of doubles", {
  path <- withr::local_tempfile()
  schema <- write_tfrecords(airquality, path, "float64")
  expect_identical(next_batch(dataset_batch(read_tfrecords(path, schema), 200)), as.list(airquality))
})

test_that("ids of different lengths make one batch", {
  ids <- rep(c(strrep("a", 16), strrep("b", 14)), 16)
  path <- records_file(data.frame(`scenario/id` = ids, check.names = FALSE))
  read <- function(dtype) next_batch(dataset_batch(read_tfrecords(path, list(`scenario/id` = dtype)), 32))[[1]]
  expect_identical(read("byte"), ids)
  expect_identical(read("bytes"), lapply(ids, charToRaw))
  parsed <- dataset_map(tfrecord_dataset(path), ~ parse_single_example(.x, list(`scenario/id` = "bytes")))
  expect_identical(next_batch(dataset_padded_batch(parsed, 32))[[1]], lapply(ids, charToRaw))
})

test_that("records stay raw, alone and in batches", {
  records <- list(charToRaw("abc"), raw(), as.raw(0:1))
  dataset <- tfrecord_dataset(records_file(records))
  expect_identical(as.list(dataset_map(dataset, identity)), records)
  expect_identical(as.list(dataset_unbatch(dataset_map(dataset_batch(dataset, 2), identity))), records)
})

test_that("a batch of records is parsed at once", {
  records <- dataset_batch(tfrecord_dataset(records_file(series_records)), 2)
  features <- list(time_series = fixed_len_sequence_feature(6, "float32"))
  batch <- next_batch(dataset_map(records, ~ parse_sequence_example(.x, list(id = "string"), features)))
  expect_identical(batch, list(list(id = c("a", "b")), list(time_series = pad(series)), list(time_series = c(3L, 1L))))
  expect_identical(parse_example(next_batch(records), c(id = "string")), list(id = c("a", "b")))
})

test_that("uneven steps are ragged, and pad", {
  path <- records_file(list(list(list(id = 1L), list(x = ragged(list(4L, 5:6))))))
  batch <- next_batch(dataset_padded_batch(read_tfrecords(path), 1, padding_values = -1))
  expect_identical(batch[[2]]$x[1, , ], rows(c(4L, -1L), 5:6))
})

test_that("the writer's schema, and its code, read a table back equal", {
  table <- tibble::tibble(
    int = c(1L, NA), flag = c(NA, TRUE), real = c(0.1, NA), text = c(NA, "\u00e9"), big = samples$integer64[1:2],
    blob = list(as.raw(0:2), raw()), tokens = list(1:3, integer()), nested = list(list(1:2, 3L), list(4L))
  )
  path <- withr::local_tempfile()
  schema <- write_tfrecords(table, path, list(real = "float64"))
  for (features in list(schema, eval(str2lang(schema$code)))) {
    batch <- next_batch(dataset_ragged_batch(read_tfrecords(path, features), 2))
    expect_identical(lapply(batch, function(x) if (is_ragged(x)) unclass(x) else x)[names(table)], as.list(table))
  }
})

test_that("sparse fields come back", {
  elements <- list(list(s = sparse_tensor(c(1, 4), 5:6, 9)))
  path <- withr::local_tempfile()
  expect_identical(as.list(read_tfrecords(path, write_tfrecords(elements, path))), elements)
})

test_that("what would not come back is refused, and nothing is replaced", {
  path <- withr::local_tempfile()
  expect_error(write_tfrecords(data.frame(x = 0.1), path), "float32.*float64", class = "pybridge_dtype_error")
  expect_error(write_tfrecords(iris[5], path), "Species", class = "pybridge_dtype_error")
  stopping <- dataset_map(1:5000, function(x) if (x == 4000) warning("stop") else list(x = x))
  tryCatch(write_tfrecords(stopping, path), warning = identity)
  expect_identical(list.files(dirname(path), basename(path), all.files = TRUE), character())
  write_tfrecords(data.frame(x = 1L), path)
  expect_error(write_tfrecords(data.frame(x = 2L), path), "overwrite = TRUE", class = "pybridge_file_error")
  write_tfrecords(data.frame(x = 2L), path, overwrite = TRUE)
  expect_identical(as.list(read_tfrecords(path)), list(list(x = 2L)))
})

test_that("int64 from a file is exact", {
  path <- records_file(data.frame(x = samples$integer64[1]))
  expect_identical(as.character(next_batch(read_tfrecords(path))$x), "9007199254740993")
})

test_that("damage is an error with its place, or is skipped with a warning", {
  path <- records_file(data.frame(x = 1:4))
  bytes <- readBin(path, "raw", 1000)
  size <- length(bytes) / 4
  bytes[size + 15] <- !bytes[size + 15]
  writeBin(bytes, path)
  features <- list(x = fixed_len_feature(shape(), "int64"))
  error <- expect_error(as.list(read_tfrecords(path, features)), "record 2", class = "pybridge_corrupt_record_error")
  expect_identical(error[c("record", "offset")], list(record = 2, offset = size))
  for (pass in 1:2) {
    expect_warning(kept <- as.list(read_tfrecords(path, features, on_error = "skip")), class = "pybridge_warning")
  }
  expect_identical(unlist(kept, use.names = FALSE), c(1L, 3L, 4L))
})

test_that("gzip needs no option, and names may come from a dataset", {
  path <- records_file(data.frame(x = 1:3), fileext = ".gz")
  expect_identical(readBin(path, "raw", 2), as.raw(c(0x1f, 0x8b)))
  expect_identical(next_batch(dataset_batch(read_tfrecords(path), 3)), list(x = 1:3))
  expect_length(as.list(tfrecord_dataset(dataset_map(file_list_dataset(path), identity))), 3)
  expect_length(as.list(dataset_interleave(file_list_dataset(path), tfrecord_dataset)), 3)
})

test_that("an indexed file has a length and random access", {
  path <- records_file(data.frame(x = 1:7))
  withr::local_file(write_index(path))
  records <- dataset_indexed(read_tfrecords(path))
  expect_identical(length(records), 7L)
  expect_identical(records[[5]], list(x = 5L))
  expect_identical(dataset_shard(records, 2, 1)[[2]], list(x = 4L))
  expect_setequal(unlist(as.list(dataset_shuffle(records))), 1:7)
  expect_error(records[[8]], class = "pybridge_argument_error")
})

test_that("a schema prints as a table and as code", {
  schema <- infer_schema(records_file(series_records))
  expect_identical(schema$summary$longest, c(1L, 3L))
  expect_snapshot(schema)
})

test_that("Parquet list columns are sequences", {
  skip_on_cran() # It needs pyarrow.
  path <- withr::local_tempfile(fileext = ".parquet")
  table <- python("__import__('pyarrow').table({'x': [[1, None], [3]], 'y': ['a', None]})")
  reticulate::import("pyarrow.parquet")$write_table(table, path)
  batch <- next_batch(dataset_padded_batch(read_parquet(path), 2))
  expect_identical(batch, list(x = rows(c(1L, NA), c(3L, 0L)), y = c("a", NA)))
  expect_named(next_batch(read_parquet(path, "y")), "y")
})
