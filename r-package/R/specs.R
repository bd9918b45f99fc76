#' The types and shapes of fields
#'
#' After one of your functions, finding these evaluates one element, which is not lost, and reports its sizes as `NA`.
#'
#' @param object,dataset A dataset, or anything that [as_dataset()] accepts.
#' @param value An element.
#' @param spec,other Specs, or lists of them nested like an element.
#' @return A list nested like an element. For each field, `output_shapes()` gives a [shape()], `output_types()` a name
#'   such as `"integer"` or `"float32"`, and `element_spec()` and `spec_of()` a spec: a list with its `kind`, `type` and
#'   `shape`. `common_spec()` gives the most specific spec that covers both, or `NULL`. `is_compatible_with()` says
#'   whether one value could have both.
#' @family results
#' @examplesIf pybridge_available()
#' dataset <- list_dataset(list(list(x = 1:3, y = "a"), list(x = 4:5, y = "b")))
#' output_shapes(dataset)
#' output_types(dataset)
#' is_compatible_with(element_spec(dataset), spec_of(list(x = 1:9, y = "c")))
#' common_spec(spec_of(1:2), spec_of(1:3))
#' @export
element_spec <- function(dataset) {
  dataset <- as_dataset(dataset)
  call_core("element_spec", dataset, .calls_r = calls_r(dataset))
}

#' @rdname element_spec
#' @export
output_shapes <- function(object) {
  spec_parts(element_spec(object), "shape")
}

#' @rdname element_spec
#' @export
output_types <- function(object) {
  spec_parts(element_spec(object), "type")
}

#' @rdname element_spec
#' @export
spec_of <- function(value) {
  call_core("spec_of", as_value(value), .calls_r = TRUE)
}

#' @rdname element_spec
#' @export
is_compatible_with <- function(spec, other) {
  call_core("is_compatible", spec, other)
}

#' @rdname element_spec
#' @export
common_spec <- function(spec, other) {
  call_core("common_spec", spec, other)
}

spec_parts <- function(spec, part) {
  if (inherits(spec, "pybridge_spec")) spec[[part]] else if (!is.null(spec)) lapply(spec, spec_parts, part)
}

new_spec <- function(parts) {
  if (!is.null(parts$shape)) {
    parts$shape <- shape(parts$shape)
  }
  structure(parts, class = "pybridge_spec")
}

send_spec <- function(spec) {
  if (is.null(spec$shape)) {
    name <- if (spec$kind == "dataset") "DatasetSpec" else "OptionalSpec"
    return(list(as = "holder", name = name, element_spec = send_argument(spec$element_spec)))
  }
  prototype <- if (is.list(spec$prototype)) raw() else spec$prototype
  list(
    as = "spec", kind = spec$kind, type = spec$type, shape = send_argument(spec$shape),
    ragged_rank = spec$ragged_rank, prototype = send_value(prototype)
  )
}

#' @export
format.pybridge_spec <- function(x, ...) {
  call_core("describe_spec", x)
}

#' @export
print.pybridge_spec <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}
