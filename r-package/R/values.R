#' Rows of uneven length
#'
#' `ragged()` marks a list as data, where a plain list would be structure. It stays a list, so `[[`, `lengths()` and
#' `lapply()` work on it.
#'
#' @param x A list of vectors, of matrices, or of such lists to any depth. Or a matrix, a sparse matrix whose rows are
#'   filled from the left, or (with `lengths`) a vector or ragged value to cut into rows.
#' @param lengths The length of each row.
#' @return A list of class `pybridge_ragged`. `is_ragged()` gives `TRUE` or `FALSE`.
#' @family values
#' @examplesIf pybridge_available()
#' ragged(list(1:3, 4L))
#' is_ragged(ragged(1:5, lengths = c(2, 0, 3)))
#' dataset_collect(tensor_slices_dataset(list(x = ragged(list(1:3, 4L)), y = c("a", "b"))))
#' @export
ragged <- function(x, lengths = NULL) {
  is_rows <- is_list_column(x) && !is_sparse(x)
  value <- if (is_rows) new_ragged(x) else x
  at <- place(like = like_sequence)
  if (!is_rows || !is.null(lengths)) {
    return(call_core("to_ragged", as_value(value, at), as_value(lengths, at)))
  }
  call_core("check", as_value(value, at))
  value
}

new_ragged <- function(rows) {
  attributes(rows) <- list(class = "pybridge_ragged")
  rows
}

#' @rdname ragged
#' @export
is_ragged <- function(x) {
  inherits(x, "pybridge_ragged")
}

#' @export
`[.pybridge_ragged` <- function(x, i) {
  new_ragged(unclass(x)[i])
}

#' @export
as.list.pybridge_ragged <- function(x, ...) {
  unclass(x)
}

#' @export
print.pybridge_ragged <- function(x, ...) {
  writeLines(sprintf("<ragged: %d %s>", length(x), ngettext(length(x), "row", "rows")))
  str(unclass(x), no.list = TRUE, list.len = 20L)
  invisible(x)
}

#' Sparse values of any rank
#'
#' Sparse matrices and vectors of the Matrix package are accepted wherever these are. A sparse result of rank 2 is a
#' `dgCMatrix` if it holds numbers, and an `lgCMatrix` if it is logical; `as_sparse_tensor()` takes it apart.
#'
#' @param indices A matrix with a row for each value and a column for each axis, counting from 1. They are sorted for
#'   you. A repeated or out-of-range index is an error.
#' @param values A vector of any type.
#' @param dense_shape The size of each axis.
#' @param x A sparse, ragged or dense value.
#' @return A list of class `pybridge_sparse`, with `indices`, `values` and `dense_shape`. `is_sparse()` gives `TRUE` or
#'   `FALSE`.
#' @family values
#' @examplesIf pybridge_available()
#' sparse_tensor(c(4, 2), c("a", "b"), 5)
#' as_sparse_tensor(diag(2))
#' is_sparse(Matrix::Diagonal(2))
#' @export
sparse_tensor <- function(indices, values, dense_shape) {
  if (!is.numeric(indices)) {
    fail("argument", sprintf("`indices` must be a numeric matrix, not %s.", describe(indices)))
  }
  if (is.null(dim(indices))) {
    indices <- matrix(indices, ncol = max(length(dense_shape), 1L), byrow = TRUE)
  }
  call_core("to_sparse", as_value(new_sparse_tensor(unname(indices), values, unclass(dense_shape))))
}

new_sparse_tensor <- function(indices, values, dense_shape) {
  structure(list(indices = indices, values = values, dense_shape = dense_shape), class = "pybridge_sparse")
}

#' @rdname sparse_tensor
#' @export
as_sparse_tensor <- function(x) {
  call_core("to_sparse", as_value(x, place(like = like_sequence)))
}

#' @rdname sparse_tensor
#' @export
is_sparse <- function(x) {
  inherits(x, "pybridge_sparse") || isS4(x) && (methods::is(x, "sparseMatrix") || methods::is(x, "sparseVector"))
}

sparse_parts <- function(x) {
  if (!isS4(x)) {
    return(x)
  }
  values_of <- function(x) if (methods::.hasSlot(x, "x")) x@x else rep(TRUE, length(x@i))
  if (methods::is(x, "sparseVector")) {
    return(new_sparse_tensor(matrix(x@i), values_of(x), x@length))
  }
  # The compressed form adds up repeated entries, and the general one spells out those that symmetry implies.
  x <- methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix")
  new_sparse_tensor(cbind(x@i + 1L, rep.int(seq_len(ncol(x)), diff(x@p))), values_of(x), dim(x))
}

#' @export
print.pybridge_sparse <- function(x, ...) {
  count <- nrow(x$indices)
  writeLines(sprintf("<sparse [%s]: %d %s>", toString(x$dense_shape), count, ngettext(count, "value", "values")))
  shown <- seq_len(min(count, 20L))
  indices <- apply(x$indices[shown, , drop = FALSE], 1L, toString)
  writeLines(c(sprintf("[%s] %s", indices, encodeString(format(x$values[shown]))), if (count > 20L) "..."))
  invisible(x)
}

#' Join sparse values
#'
#' @param axis The axis to join along, counting from 1.
#' @param sp_inputs A list of sparse values.
#' @param expand_nonconcat_dims Whether the other axes may differ in size, and take the largest.
#' @return A sparse value.
#' @family values
#' @examplesIf pybridge_available()
#' sparse_concat(1, list(sparse_tensor(1, "a", 2), sparse_tensor(2, "b", 2)))
#' @export
sparse_concat <- function(axis, sp_inputs, expand_nonconcat_dims = FALSE) {
  call_core("concat_sparse", axis, as_chunk(sp_inputs), expand_nonconcat_dims)
}

#' Make a sparse or ragged value dense
#'
#' `as.array()` does the same.
#'
#' @param x A sparse or ragged value.
#' @param default_value What the other cells hold. The default is the one that padding uses.
#' @return A vector or array.
#' @family values
#' @examplesIf pybridge_available()
#' to_dense(ragged(list(1:3, 4L)), NA)
#' @export
to_dense <- function(x, default_value = NULL) {
  call_core("to_dense", as_value(x), as_fill(default_value))
}

#' @export
as.array.pybridge_ragged <- function(x, ...) {
  as.array(to_dense(x, ...))
}

#' @export
as.array.pybridge_sparse <- as.array.pybridge_ragged

#' A value that may be absent
#'
#' An optional is a list of length one, or of length zero when it is empty. It tells an element that is `NULL` from
#' the end of the data.
#'
#' @param value The value. Leave it out for an empty optional.
#' @param iterator An iterator from [as_iterator()].
#' @return A list of class `pybridge_optional`.
#' @family values
#' @examplesIf pybridge_available()
#' optional(1:3)[[1]]
#' it <- as_iterator(range_dataset(0, 1))
#' length(iterator_get_next_as_optional(it))
#' length(iterator_get_next_as_optional(it))
#' @export
optional <- function(value) {
  new_optional(if (missing(value)) list() else list(value))
}

#' @rdname optional
#' @export
iterator_get_next_as_optional <- function(iterator) {
  element <- advance(pass_of(iterator))
  if (identical(element, exhausted)) optional() else optional(element)
}

new_optional <- function(held) {
  structure(held, class = "pybridge_optional")
}

#' @export
print.pybridge_optional <- function(x, ...) {
  writeLines(if (length(x)) "<optional>" else "<optional: empty>")
  lapply(x, print)
  invisible(x)
}
