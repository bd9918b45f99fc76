#' Pad a list of elements into one batch
#'
#' Each of the first six options is one value for all fields, or a list nested like the elements, in which a named
#' list may leave fields out.
#'
#' @param elements A list of elements: vectors, arrays, or lists of those. A data frame has an element in each row.
#' @param padded_shapes The sizes to pad to, leaving out the batch axis, as in `shape(NA, 6)`, `c(NA, 6)` or
#'   `list(NULL, 6)`. `NA`, `NULL` and -1 mean the longest in the batch.
#' @param padding_values What to pad with; it takes the field's type. The defaults are 0, `FALSE` and `""`, and `NA`
#'   for factors, dates and times.
#' @param side Where the padding goes: `"right"`, `"left"` or `"center"`.
#' @param max_length Cuts the first axis to this length, without padding up to it.
#' @param truncate The end to drop from what is too long, `"right"` or `"left"`. Without it or `max_length`, an element
#'   that is too long is an error.
#' @param multiple_of Rounds the first axis up to a multiple of this.
#' @param return_lengths,return_mask Return a list of `values` and, as asked, `lengths` and `mask`, each nested like
#'   the elements, with `NULL` for scalar fields.
#' @param mask_axes How many axes the lengths and the mask cover.
#' @return Arrays with the batch axis first, nested like the elements.
#' @seealso [dataset_padded_batch()], [unpad()]
#' @examplesIf pybridge_available()
#' pad(list(1:3, 4L))
#' pad(list(c("a", "b"), "c"), padding_values = NA, side = "left")
#' pad(list(list(x = 1:3, y = "a"), list(x = 4:5, y = "b")), return_lengths = TRUE)
#' @export
pad <- function(elements, padded_shapes = NULL, padding_values = NULL, side = "right", max_length = NULL,
                truncate = NULL, multiple_of = 1, return_lengths = FALSE, return_mask = FALSE, mask_axes = 1) {
  if (is_dataset(elements)) {
    elements <- dataset_collect(elements)
  }
  chunk <- if (is.data.frame(elements)) as_slices(elements) else as_chunk(elements)
  if (nargs() == 1L) { # Sending the options takes as long as padding a small batch.
    return(call_core("pad_chunk", chunk))
  }
  call_core(
    "pad_chunk", chunk, padded_shapes, as_fill(padding_values), side, max_length, truncate, multiple_of,
    return_lengths, return_mask, mask_axes
  )
}

#' Cut a padded batch back into its elements
#'
#' @param values The batch.
#' @param lengths Its lengths, as `return_lengths = TRUE` gives them.
#' @param side The side that it was padded on.
#' @return A list of elements.
#' @seealso [pad()]
#' @examplesIf pybridge_available()
#' batch <- pad(list(1:3, 4L), return_lengths = TRUE)
#' unpad(batch$values, batch$lengths)
#' @export
unpad <- function(values, lengths, side = "right") {
  at <- place(like = like_batch)
  call_core("unpad_batch", as_value(values, at), as_value(lengths, at), side)
}

#' The shape of a field
#'
#' @param ... Sizes, or vectors or lists of them. `NA`, `NULL` and -1 stand for a size that is not fixed.
#' @param dims The sizes as one list, instead of `...`.
#' @return An integer vector of class `pybridge_shape`.
#' @examples
#' shape(NA, 6)
#' shape()
#' @export
shape <- function(..., dims = list(...)) {
  sizes <- flat_sizes(as.list(dims))
  known <- sizes[!is.na(sizes)]
  if (length(known) && (!is.numeric(known) || any(known < -1 | known %% 1 != 0 | known > .Machine$integer.max))) {
    fail("argument", sprintf("%s is not a shape.", deparse1(sizes)), "Use whole numbers, and `NA` for any size.")
  }
  sizes <- as.integer(sizes)
  sizes[sizes %in% -1L] <- NA
  class(sizes) <- "pybridge_shape"
  sizes
}

flat_sizes <- function(sizes) {
  if (is.list(sizes)) unlist(lapply(sizes, flat_sizes), use.names = FALSE) else unclass(sizes %||% NA)
}

#' @export
format.pybridge_shape <- function(x, ...) {
  sprintf("shape(%s)", toString(unclass(x)))
}

#' @export
print.pybridge_shape <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}

# For a shape inside `reticulate::tuple()`.
#' @exportS3Method reticulate::r_to_py
r_to_py.pybridge_shape <- function(x, convert = FALSE) { # nolint: object_name_linter.
  reticulate::r_to_py(lapply(unclass(x), function(size) if (!is.na(size)) size), convert)
}
