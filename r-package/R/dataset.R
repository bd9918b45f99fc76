# A dataset is a reticulate reference, so that Python code and reticulate's own iterator functions accept it.
# Its state remembers the call that made it, from which it is rebuilt after `readRDS()`.

new_dataset <- function(handle, calls_r) {
  state <- list2env(list(handle = handle, calls_r = calls_r), parent = emptyenv())
  reticulate::py_set_attr(handle, "owner", weak_box(state))
  attr(handle, "state") <- state
  class(handle) <- c("pybridge_dataset", "python.builtin.object")
  handle
}

make_dataset <- function(.name, ...) {
  dataset <- call_core(.name, ...)
  state <- attr(dataset, "state")
  state$recipe <- list(.name, ...)
  dataset
}

add_stage <- function(.dataset, .method, ...) {
  make_dataset("method", .method, as_dataset(.dataset), ...)
}

is_dataset <- function(x) {
  inherits(x, "pybridge_dataset")
}

calls_r <- function(dataset) {
  attr(dataset, "state")$calls_r
}

python_object <- function(object) {
  if (!is_dataset(object)) {
    return(object)
  }
  state <- attr(object, "state")
  if (reticulate::py_is_null_xptr(state$handle)) {
    if (is.null(state$recipe)) {
      fail(
        "pipeline",
        "This dataset was saved in another session, and cannot be rebuilt because it was not made by R code.",
        "Make it again, or save `dataset_collect()` of it instead."
      )
    }
    state$handle <- do.call(call_core, state$recipe)
  }
  state$handle
}

#' Make a dataset of a list, a data frame or a Python dataset
#'
#' Every function that takes a dataset calls this on its argument.
#'
#' @param x A list (an element per item, see [list_dataset()]), a data frame, vector or array (an element per row, see
#'   [tensor_slices_dataset()]), a `pybridge.Dataset` from Python, or a dataset.
#' @return A dataset.
#' @family sources
#' @examplesIf pybridge_available()
#' as_dataset(list(1:3, 4:5))
#' as_dataset(iris)
#' @export
as_dataset <- function(x) {
  if (is_dataset(x)) {
    x
  } else if (inherits(x, "python.builtin.object")) {
    dataset <- call_core("adopt", x)
    attr(dataset, "state")$origin <- x
    dataset
  } else if (is.data.frame(x) || is.atomic(x) && !is.null(x) || is_sparse(x) || is_marked_ragged(x)) {
    tensor_slices_dataset(x)
  } else if (is.list(x)) {
    list_dataset(x)
  } else {
    fail("argument", sprintf("`dataset` must be a dataset, a list or a data frame, not %s.", describe(x)))
  }
}

#' Datasets as R objects
#'
#' Printing a dataset shows its stages and its fields, and never runs your functions.
#'
#' A dataset can be saved with [saveRDS()] or sent to a cluster: it holds its data and functions, and is rebuilt on
#' first use. One that reads files needs them at the same paths.
#'
#' @param x,object A dataset.
#' @param n How many elements.
#' @param i The position of an element of [dataset_indexed()], from 1.
#' @param ... Ignored.
#' @return `length()` and `dataset_cardinality()` give the number of elements: `Inf` if there is no end, and `NA` if
#'   only reading would tell. `head()` and `as.list()` give a list of elements, and `[[` gives one.
#' @examplesIf pybridge_available()
#' dataset <- list_dataset(list(1:3, 4:5, 6L))
#' dataset
#' length(dataset)
#' dataset_cardinality(dataset_repeat(dataset))
#' head(dataset, 2)
#' @name dataset-methods
NULL

#' @rdname dataset-methods
#' @export
dataset_cardinality <- function(x) {
  count <- call_core("cardinality", as_dataset(x))
  if (count == -1) Inf else if (count < 0) NA_integer_ else if (count < 2^31) as.integer(count) else count
}

#' @rdname dataset-methods
#' @export
length.pybridge_dataset <- function(x) {
  dataset_cardinality(x)
}

#' @rdname dataset-methods
#' @export
head.pybridge_dataset <- function(x, n = 6, ...) {
  dataset_collect(x, n)
}

#' @rdname dataset-methods
#' @export
as.list.pybridge_dataset <- function(x, ...) {
  dataset_collect(x)
}

#' @rdname dataset-methods
#' @export
`[[.pybridge_dataset` <- function(x, i) {
  call_core("element_at", x, i)
}

#' @rdname dataset-methods
#' @export
format.pybridge_dataset <- function(x, ...) {
  call_core("describe", x)
}

#' @rdname dataset-methods
#' @export
print.pybridge_dataset <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}

#' @rdname dataset-methods
#' @export
str.pybridge_dataset <- function(object, ...) {
  cat("", format(object)[1L], "\n")
}
