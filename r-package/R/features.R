#' What to read from a TFRecord file
#'
#' These describe one feature each, as their namesakes in TensorFlow do. [infer_schema()] writes them for you.
#'
#' * `fixed_len_feature()`: values of one shape in every record.
#' * `fixed_len_sequence_feature()`: any number of steps of one shape, as an array `[steps, ...]`.
#' * `var_len_feature()`: any number of values, as a sparse value.
#' * `ragged_feature()`: values cut into rows.
#' * `sparse_feature()`: a sparse value from one feature of values and one of indices for each axis.
#'
#' @param shape A [shape()], or sizes. `shape()` is a scalar.
#' @param dtype `"float32"`, `"int64"`, `"string"` (character) or `"bytes"` (raw vectors); a narrower integer type such
#'   as `"integer"`, which is range-checked; `"logical"`; or `"float64"`, which is stored as bytes.
#' @param default_value What a record that lacks the feature gets, which may be `NA`. For a sequence, what
#'   [parse_example()] pads with.
#' @param allow_missing Whether a record may lack this feature list.
#' @param value_key The name of the feature that holds the values.
#' @param partitions A list that describes the rows, outermost first. Each item is the name of a feature, and is named
#'   for what that holds: `row_lengths`, `row_splits`, `row_starts`, `row_limits` or `value_rowids`. Or it is
#'   `uniform_row_length = n`.
#' @param index_key The names of the features that hold the indices, which count from 0 in the file.
#' @param size The dense shape, or the name of a feature that holds each record's.
#' @param already_sorted Accepted for TensorFlow scripts: indices are always checked and sorted.
#' @return A feature, for the `features` or `sequence_features` of [read_tfrecords()] and [parse_example()].
#' @family TFRecord functions
#' @examplesIf pybridge_available()
#' path <- tempfile()
#' write_tfrecords(list(list(x = 4:6, n = 1:2)), path)
#' next_batch(read_tfrecords(path, list(
#'   x = fixed_len_sequence_feature(shape(), "int64"),
#'   n = var_len_feature("int64"),
#'   label = fixed_len_feature(shape(), "string", default_value = NA)
#' )))
#' next_batch(read_tfrecords(path, list(
#'   rows = ragged_feature("int64", "x", list(row_lengths = "n"))
#' )))
#' next_batch(read_tfrecords(path, list(pairs = sparse_feature("x", "x", "int64", 10))))
#' @export
fixed_len_feature <- function(shape, dtype, default_value = NULL) {
  new_feature("FixedLenFeature", list(shape = shape, dtype = dtype, default_value = default_value))
}

#' @rdname fixed_len_feature
#' @export
fixed_len_sequence_feature <- function(shape, dtype, allow_missing = FALSE, default_value = NULL) {
  arguments <- list(shape = shape, dtype = dtype, allow_missing = allow_missing, default_value = default_value)
  new_feature("FixedLenSequenceFeature", arguments)
}

#' @rdname fixed_len_feature
#' @export
var_len_feature <- function(dtype) {
  new_feature("VarLenFeature", list(dtype = dtype))
}

#' @rdname fixed_len_feature
#' @export
ragged_feature <- function(dtype, value_key = NULL, partitions = list()) {
  if (!is.null(names(partitions))) {
    partitions <- unname(Map(list, names(partitions), partitions))
  }
  new_feature("RaggedFeature", list(dtype = dtype, value_key = value_key, partitions = as.list(partitions)))
}

#' @rdname fixed_len_feature
#' @export
sparse_feature <- function(index_key, value_key, dtype, size, already_sorted = FALSE) {
  new_feature("SparseFeature", list(index_key = index_key, value_key = value_key, dtype = dtype, size = size))
}

# The core checks a feature when it is used, since one may be made anew for each record.
new_feature <- function(kind, arguments) {
  attr(arguments, "kind") <- kind
  class(arguments) <- "pybridge_feature"
  arguments
}

send_feature <- function(feature) {
  arguments <- unclass(feature)
  arguments$dtype <- as_dtype(arguments$dtype)
  if ("shape" %in% names(arguments)) {
    arguments["shape"] <- list(arguments$shape %||% list())
  }
  default <- arguments$default_value
  if (!is.null(default)) {
    is_array <- is.raw(default) || !is.null(dim(default))
    arguments$default_value <- if (is_array) as_value(default, place(bytes = TRUE)) else as_fill(default)
  }
  list(as = "call", name = attr(feature, "kind"), arguments = send_list(arguments))
}

as_features <- function(features) {
  if (inherits(features, "pybridge_schema")) {
    groups <- lapply(features[c("features", "sequence_features")], as_features)
    as_call("Schema", groups[[1L]], groups[[2L]], complete = features$complete)
  } else if (is.character(features) || is.list(features) && !is.object(features)) {
    features <- lapply(features, function(feature) if (is.character(feature)) as_dtype(feature) else feature)
    if (length(features)) features else rlang::set_names(list(), character())
  } else {
    features
  }
}

#' @export
print.pybridge_feature <- function(x, ...) {
  given <- Filter(Negate(is.null), unclass(x))
  values <- vapply(given, function(value) if (inherits(value, "pybridge_shape")) format(value) else deparse1(value), "")
  name <- tolower(gsub("(?<=.)([A-Z])", "_\\1", attr(x, "kind"), perl = TRUE))
  writeLines(sprintf("%s(%s)", name, toString(paste(names(values), "=", values))))
  invisible(x)
}
