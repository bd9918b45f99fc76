for (type in names(samples)) {
  test_that(paste("values come back identical:", type), {
    x <- samples[[type]]
    elements <- list(x, x[2], x[0], rev(x), rep(x, 2000))
    expect_identical(dataset_collect(elements), elements)
    expect_identical(iterate(list_dataset(elements), simplify = FALSE), elements)
    expect_identical(dataset_collect(dataset_map(elements, identity)), elements)

    batch <- pad(elements, return_lengths = TRUE)
    expect_identical(unpad(batch$values, batch$lengths), elements)

    shuffled <- dataset_collect(dataset_shuffle(dataset_enumerate(elements)))
    expect_identical(lapply(shuffled, `[[`, 2)[order(vapply(shuffled, `[[`, 0, 1))], elements)

    scalars <- tensor_slices_dataset(list(x = x))
    expect_identical(next_batch(dataset_batch(scalars, 3)), list(x = x))
    expect_identical(next_batch(dataset_batch(dataset_map(scalars, identity), 3)), list(x = x))
  })
}

test_that("NA pads every type that has one, and is the default for factors, dates and times", {
  for (type in setdiff(names(samples), "raw")) {
    x <- samples[[type]][c(1, 1)]
    expect_identical(as.vector(is.na(pad(list(x, x[1]), padding_values = NA))), c(FALSE, FALSE, FALSE, TRUE))
    by_default <- type %in% c("factor", "ordered", "date", "whole_date", "time", "duration")
    expect_identical(anyNA(pad(list(x, x[1]))), by_default, label = type)
  }
  expect_false(is.nan(pad(list(c(1, 2), 1), padding_values = NA)[2, 2]))
  expect_true(is.nan(pad(list(c(1, 2), 1), padding_values = NaN)[2, 2]))
  expect_error(pad(list(raw(2), raw(1)), padding_values = NA), class = "pybridge_dtype_error")
})

test_that("a pad value of a class pads that class", {
  expect_identical(as.character(pad(list(samples$factor, samples$factor[1]), padding_values = "c")[2, 3]), "c")
  day <- as.Date("2000-01-01")
  expect_identical(pad(list(samples$date, day + 1), padding_values = day)[6], day)
})

test_that("arrays keep their orientation, small and large", {
  for (dims in list(c(2, 3), c(2, 3, 4), c(70, 90), c(20, 30, 11), c(0, 2), c(1, 1))) {
    for (cells in list(seq_len(prod(dims)), as.character(seq_len(prod(dims))), seq_len(prod(dims)) %% 3 == 0)) {
      x <- array(cells, dims)
      expect_identical(dataset_collect(dataset_map(list(x, x), identity)), list(x, x))
      expect_identical(pad(list(x, x)), aperm(array(c(x, x), c(dims, 2)), c(length(dims) + 1, seq_along(dims))))
    }
  }
})

test_that("shared column names survive, and other names are dropped", {
  x <- matrix(1:4, 2, dimnames = list(c("r", "s"), c("a", "b")))
  expect_identical(dimnames(pad(list(x, x[1, , drop = FALSE]))), list(NULL, NULL, c("a", "b")))
  expect_null(dimnames(pad(list(x, x[, 1, drop = FALSE]))))
  expect_null(dimnames(pad(list(x), c(2, 3))))
  expect_identical(dataset_collect(list(c(a = 1, b = 2))), list(c(1, 2)))
  batch <- tensor_slices_dataset(x) |>
    dataset_map(identity) |>
    dataset_batch(2) |>
    next_batch()
  expect_identical(batch, `rownames<-`(x, NULL))
})

test_that("nested lists keep their form", {
  element <- list(a = list(1:2, list(b = NULL, `c d` = "x")), e = list(), f = setNames(list(), character()))
  expect_identical(dataset_collect(dataset_map(list(element, element), identity)), list(element, element))
  expect_identical(pad(list(list(a = 1, b = 2), list(b = 3, a = 4))), list(a = c(1, 4), b = c(2, 3)))
})

test_that("types unify over a list, and a bare NA fits any", {
  expect_identical(pad(list(1:2, 0.5)), rows(c(1, 2), c(0.5, 0)))
  expect_identical(pad(list(c("a", "b"), NA)), rows(c("a", "b"), c(NA, "")))
  expect_identical(pad(list(list(d = NA), list(d = samples$date[1])))$d, samples$date[2:1])
  expect_error(pad(list(1, "a")), class = "pybridge_dtype_error")
  expect_error(pad(list(factor("a"), factor("b"))), class = "pybridge_dtype_error")
})

test_that("what cannot be carried is refused", {
  expect_error(pad(list(list(a = 1, 2))), class = "pybridge_structure_error")
  expect_error(pad(list(list(a = 1, a = 2))), class = "pybridge_structure_error")
  for (value in list(sum, globalenv(), quote(a), y ~ x, as.roman(1), as.numeric_version("1.0"), "\xff")) {
    expect_error(pad(list(list(x = value))), class = "pybridge_dtype_error")
  }
  expect_error(pad(list(Reduce(function(x, level) list(x), 1:1000, 1))), class = "pybridge_limit_error")
  expect_error(next_batch(python("pb.Dataset.from_list(['a\\0b'])")), class = "pybridge_dtype_error")
})

test_that("text crosses in any encoding and locale", {
  latin <- iconv("\u00e9", "UTF-8", "latin1")
  expect_identical(pad(list(latin)), matrix("\u00e9"))
  withr::local_locale(c(LC_CTYPE = "C"))
  expect_identical(charToRaw(pad(list(rawToChar(as.raw(c(0xc3, 0xa9)))))), as.raw(c(0xc3, 0xa9)))
  expect_error(pad(list(rawToChar(as.raw(255)))), class = "pybridge_dtype_error")
})

test_that("int64 is never rounded", {
  read <- function(numbers) next_batch(python(sprintf("pb.Dataset.from_tensors(np.array([%s]))", numbers)))
  expect_identical(read("1, 2**31 - 1"), c(1L, .Machine$integer.max))
  expect_identical(read("-2**31, 2**53"), c(-2^31, 2^53))
  expect_identical(read("2**53 + 1, 0"), bit64::as.integer64(c("9007199254740993", "0")))
  expect_identical(read("np.int32(-2**31)"), -2^31)
  expect_error(read("-2**63"), class = "pybridge_dtype_error")
  expect_identical(dataset_collect(python("pb.Dataset.from_list([1, 2**40])")), list(1L, 2^40))
})

test_that("a field never switches to integer64 or raw within a pass", {
  numbers <- dataset_batch(python("pb.Dataset.from_list([1, 2**53 + 1])"), 1)
  expect_error(dataset_collect(numbers), "pybridge.int64", class = "pybridge_dtype_error")
  texts <- dataset_batch(python("pb.Dataset.from_list([b'a', b'\\xff'])"), 1)
  expect_identical(next_batch(texts), "a")
  expect_error(next_batch(texts), "pybridge.bytes", class = "pybridge_dtype_error")

  withr::local_options(pybridge.int64 = "integer64", pybridge.bytes = "raw")
  expect_identical(as.character(values_of(numbers)), c("1", "9007199254740993"))
  expect_identical(values_of(texts), list(charToRaw("a"), as.raw(255)))
})

test_that("numpy's times, NaT and masks arrive as R's", {
  element <- next_batch(python("pb.Dataset.from_tensors((
    np.array(['2020-01-02', 'NaT'], 'M8[D]'), np.array(['1970-01-01T00:00:01.5'], 'M8[ms]'),
    np.array([2], 'm8[m]'), np.ma.array([1, 2], mask=[0, 1]), np.float32([0.5])))"))
  expect_identical(element, list(
    as.Date(c("2020-01-02", NA)), .POSIXct(1.5, "UTC"), as.difftime(120, units = "secs"), c(1L, NA), 0.5
  ))
})

test_that("a batch belongs to the caller, and the source is copied", {
  table <- data.table::data.table(x = c(1, 2))
  dataset <- dataset_batch(table, 2)
  data.table::set(table, 1L, "x", 9)
  expect_identical(next_batch(dataset), list(x = c(1, 2)))
  large <- dataset_padded_batch(list(numeric(5000)), 1)
  first <- dataset_collect(large)[[1]]
  first[] <- 1
  expect_identical(sum(dataset_collect(large)[[1]]), 0)
})

test_that("a missing string is NA wherever it stands alone", {
  texts <- c(NA, "a", NA)
  stages <- list(
    identity, dataset_cache, dataset_prefetch,
    function(x) dataset_map(x, identity),
    function(x) dataset_cache(dataset_map(x, identity)),
    function(x) dataset_filter(x, is.character),
    function(x) dataset_flat_map(x, identity),
    function(x) dataset_scan(x, NA_character_, function(state, x) list(state, x)),
    function(x) dataset_shuffle(x, 1),
    function(x) dataset_unbatch(dataset_batch(x, 2))
  )
  for (stage in stages) {
    expect_identical(as.list(stage(as_dataset(texts))), as.list(texts))
    expect_identical(iterate(stage(as_dataset(texts))), texts)
  }
  expect_identical(as.list(generator_dataset(coro::as_iterator(texts))), as.list(texts))
  expect_identical(dataset_reduce(texts, NA_character_, c), c(NA, texts))
  expect_identical(next_batch(tensors_dataset(list(x = NA_character_))), list(x = NA_character_))
  expect_identical(unpad(list(texts), list(NULL)), lapply(texts, list))
  expect_identical(as.list(dataset_group_by_reducer(texts, is.na, reducer(~ character(), c))), list("a", texts[-2]))
})

test_that("large arrays of text keep their values, orientation and column names", {
  words <- c("a", "", NA, "NA", "\u00e9t\u00e9", "b", "c")
  named <- matrix(rep_len(words, 400), 200, 2, dimnames = list(NULL, c("left", "right")))
  cube <- array(rep_len(words, 600), c(10, 20, 3))
  for (value in list(named, cube, matrix(NA_character_, 200, 1), matrix(as.character(1:300), 1))) {
    expect_identical(next_batch(tensors_dataset(value)), value)
  }
})
