#' A dataset with an element for each item of a list
#'
#' Items may differ in length, but not in structure or rank. They are copied now. Items that are bare vectors are
#' sequences even at length one.
#'
#' @param elements A list of vectors, arrays, data frames, sparse or ragged values, or lists of those.
#' @return A dataset.
#' @family sources
#' @examplesIf pybridge_available()
#' list_dataset(list(list(x = 1:3, y = "a"), list(x = 4:5, y = "b")))
#' @export
list_dataset <- function(elements) {
  if (is.data.frame(elements)) tensor_slices_dataset(elements) else make_dataset("from_chunk", as_chunk(elements))
}

#' A dataset of one element, or of an element for each row
#'
#' `tensors_dataset()` has `tensors` as its only element. `tensor_slices_dataset()` cuts every field along its first
#' axis. There every plain list is structure, and sequences come as a list-column of a data frame (where `NULL` is an
#' empty one) or marked with [ragged()] or [I()].
#'
#' @param tensors A vector, array, data frame, sparse or ragged value, or a list of those.
#' @return A dataset.
#' @family sources
#' @examplesIf pybridge_available()
#' tensors_dataset(list(1:3, "a"))
#' tensor_slices_dataset(list(x = matrix(1:6, 3), y = c("a", "b", "c")))
#' tensor_slices_dataset(data.frame(id = 1:2, tokens = I(list(1:3, 4L))))
#' @export
tensor_slices_dataset <- function(tensors) {
  make_dataset("from_slices", as_slices(tensors))
}

#' @rdname tensor_slices_dataset
#' @export
tensors_dataset <- function(tensors) {
  make_dataset("Dataset.from_tensors", as_value(tensors))
}

#' A dataset of what a function generates
#'
#' It is never read ahead.
#'
#' @param generator A function that returns an iterator, such as one from [coro::generator()]. An iterator is a
#'   function that gives the next element on each call, and `NULL` or [coro::exhausted()] at the end. `generator` may
#'   also be an iterator itself, and the dataset can then be read only once.
#' @param output_types,output_shapes Optional names of types, and shapes, to which each element is cast and held.
#' @param args A list of arguments for `generator`.
#' @param output_signature Optional specs from [element_spec()] or [spec_of()], instead of types and shapes.
#' @return A dataset.
#' @family sources
#' @examplesIf pybridge_available()
#' counting <- coro::generator(function() for (n in 1:3) coro::yield(seq_len(n)))
#' generator_dataset(counting) |> dataset_padded_batch(3) |> next_batch()
#' @export
generator_dataset <- function(generator, output_types = NULL, output_shapes = NULL, args = NULL,
                              output_signature = NULL) {
  start <- if (is.function(generator) && length(args)) function() call_with(generator, as.list(args)) else generator
  make_dataset(
    "from_generator", as_function(start, "generator", "generator"),
    output_types = as_dtype(output_types), output_shapes = as_shapes(output_shapes, output_types),
    output_signature = output_signature
  )
}

as_shapes <- function(shapes, types) {
  if (is.null(shapes)) NULL else if (rlang::is_string(types)) shape(shapes) else Map(as_shapes, shapes, types)
}

#' A dataset of whole numbers
#'
#' @param from,to,by As in Python and tfdatasets, `to` is left out. With `from` alone, it is the end and the start is 0.
#' @param ... Must be empty.
#' @param dtype The name of the numbers' type.
#' @param seed A seed. Without one, [set.seed()] decides.
#' @param rerandomize_each_iteration Whether each pass gives new numbers. By default it does unless there is a `seed`.
#' @return A dataset. That of `random_integer_dataset()` is endless, with values from 0 to 2^32 - 1.
#' @family sources
#' @examplesIf pybridge_available()
#' range_dataset(0, 10, 3) |> dataset_batch(4) |> next_batch()
#' head(random_integer_dataset(seed = 1), 2)
#' @export
range_dataset <- function(from = 0, to = 0, by = 1, ..., dtype = "int64") {
  rlang::check_dots_empty()
  if (missing(to)) {
    to <- from
    from <- 0
  }
  make_dataset("Dataset.range", from, to, by, output_type = as_dtype(dtype))
}

#' @rdname range_dataset
#' @export
random_integer_dataset <- function(seed = NULL, rerandomize_each_iteration = NULL) {
  make_dataset("Dataset.random", as_seed(seed), rerandomize_each_iteration %||% is.null(seed))
}

#' A dataset of file names
#'
#' @param file_pattern One or more patterns, such as `"data/*.tfrecord"`. One that matches nothing is an error.
#' @param shuffle Whether to shuffle the names on each pass. By default they are sorted.
#' @param seed A seed. Without one, [set.seed()] decides.
#' @return A dataset.
#' @family sources
#' @examplesIf pybridge_available()
#' length(file_list_dataset(file.path(R.home("bin"), "*")))
#' @export
file_list_dataset <- function(file_pattern, shuffle = NULL, seed = NULL) {
  patterns <- as_paths(file_pattern, "file_pattern")
  make_dataset("Dataset.list_files", patterns, shuffle, if (isTRUE(shuffle)) as_seed(seed) else seed)
}

#' Combine datasets
#'
#' `zip_datasets()` reads them in step until one ends. `dataset_concatenate()` reads one after another.
#' `sample_from_datasets()` draws each element from one of them at random.
#'
#' @param ... Datasets, or anything that [as_dataset()] accepts. For `zip_datasets()`, their names name the fields, and
#'   they may come in lists, which the elements then mirror.
#' @param dataset The first dataset.
#' @param datasets A list of datasets.
#' @param weights How likely each dataset is. By default, equally.
#' @param seed A seed. Without one, [set.seed()] decides.
#' @param stop_on_empty_dataset Whether to stop when any dataset ends, as tfdatasets does, or only when all have.
#' @param rerandomize_each_iteration Whether each pass draws anew. By default it does unless there is a `seed`.
#' @return A dataset.
#' @family sources
#' @examplesIf pybridge_available()
#' zip_datasets(x = list(1:3, 4:5), y = c("a", "b")) |> dataset_padded_batch(2) |> next_batch()
#' dataset_concatenate(1:2, 3:4) |> dataset_batch(4) |> next_batch()
#' sample_from_datasets(list(1:3, 4:6), seed = 1, stop_on_empty_dataset = FALSE) |>
#'   dataset_batch(6) |>
#'   next_batch()
#' @export
zip_datasets <- function(...) {
  datasets <- lapply(list(...), nested_datasets)
  if (length(datasets) == 1L && is.null(names(datasets)) && !is_dataset(datasets[[1L]])) {
    datasets <- datasets[[1L]]
  }
  make_dataset("zip_nested", datasets)
}

nested_datasets <- function(x) {
  holds_datasets <- function(x) is_dataset(x) || is.list(x) && !is.object(x) && any(vapply(x, holds_datasets, NA))
  if (is.null(x) || is_dataset(x)) x else if (holds_datasets(x)) lapply(x, nested_datasets) else as_dataset(x)
}

#' @rdname zip_datasets
#' @export
dataset_concatenate <- function(dataset, ...) {
  make_dataset("concatenate", unname(lapply(list(dataset, ...), as_dataset)))
}

#' @rdname zip_datasets
#' @export
sample_from_datasets <- function(datasets, weights = NULL, seed = NULL, stop_on_empty_dataset = TRUE,
                                 rerandomize_each_iteration = NULL) {
  make_dataset(
    "sample", unname(lapply(datasets, as_dataset)),
    weights = if (!is.null(weights)) unname(as.list(weights)), seed = as_seed(seed),
    stop_on_empty_dataset = stop_on_empty_dataset,
    rerandomize_each_iteration = rerandomize_each_iteration %||% is.null(seed)
  )
}

#' Read Parquet files
#'
#' They are streamed, with an element for each row and list columns as sequences. This needs the Python package
#' pyarrow, which reticulate installs unless you have chosen a Python yourself.
#'
#' @param filenames Paths, patterns or folders.
#' @param columns The names of the columns to read. By default, all.
#' @return A dataset.
#' @family sources
#' @examplesIf pybridge_available() && reticulate::py_module_available("pyarrow")
#' path <- tempfile(fileext = ".parquet")
#' table <- reticulate::import("pyarrow", convert = FALSE)$table(list(x = list(1:3, 4:5)))
#' reticulate::import("pyarrow.parquet")$write_table(table, path)
#' read_parquet(path) |> dataset_padded_batch(2) |> next_batch()
#' @export
read_parquet <- function(filenames, columns = NULL) {
  reticulate::py_require("pyarrow>=17")
  make_dataset("read_parquet", as_paths(filenames, "filenames"), columns)
}
