#' @section Values:
#' An unnamed list is a tuple of fields, and a named list a record. Logical, integer, double, character, raw and
#' complex vectors, factors, dates, times, durations and `integer64` come back identical, `NA` included. Names on a
#' vector are dropped, and so are dimnames, except column names that every element shares.
#'
#' R has no scalars, so a field is a vector if it is a list-column, if `padded_shapes` says so, if a value has a `dim`,
#' or if any value's length is not one. A function's result of length one keeps the rank of the input field in the
#' same place. For its other fields the first batch decides; return `as.array(x)` to say that `x` is a vector.
#'
#' @section Functions:
#' A stage takes an ordinary function or a `~` formula. One with several arguments gets a list unpacked, by position
#' or, if its arguments have the names of the fields, by name. Any other gets the element whole.
#'
#' @section Options:
#' * `pybridge.int64`: 64-bit integers from a file or from Python are `integer` where they fit, `double` up to 2^53,
#'   and `integer64` above. Set it to `"integer64"` to get that always.
#' * `pybridge.bytes`: bytes of undeclared kind are `character` where they are UTF-8, and otherwise `raw`. Set it to
#'   `"raw"` to get that always.
#'
#' @section Errors:
#' Errors have the class `pybridge_error` and one such as `pybridge_shape_error`, with the fields `index` and `path`
#' and, for a file, `file`, `record` and `offset`. An error in your own function reaches you unchanged.
#' @keywords internal
#' @importFrom rlang %||%
#' @importFrom utils head str
"_PACKAGE"

#' @importFrom magrittr %>%
#' @export
magrittr::`%>%`

# Loading these takes a second, so it waits until a value needs them.
lazily_imported <- function() {
  bit64::as.integer64
}
