# Arguments on their way to pybridge.rbridge.arguments. A vector or list becomes a list, and a named one a dict.

send_argument <- function(value, na = NULL) {
  if (is.object(value)) {
    return(send_object(value, na))
  }
  if (is.null(value)) {
    NULL
  } else if (is.list(value) || is.atomic(value) && (length(value) != 1L || !is.null(names(value)))) {
    field_names(value, NULL)
    send_list(as.list(value), na)
  } else if (is.raw(value)) {
    list(as = "value", node = send_value(value))
  } else if (!is.atomic(value)) {
    fail("argument", sprintf("%s cannot be used as this argument.", describe(value)))
  } else if (is.na(value) && !is.nan(value)) {
    na
  } else if (is.character(value)) {
    as_utf8(as.vector(value))
  } else {
    as.vector(value)
  }
}

send_list <- function(items, na = NULL) {
  names <- names(items)
  list(
    as = "list",
    items = lapply(unname(items), send_argument, na),
    names = if (!is.null(names)) as.array(as_utf8(names))
  )
}

send_object <- function(value, na) {
  if (inherits(value, "pybridge_deferred")) {
    value$send()
  } else if (inherits(value, "python.builtin.tuple")) {
    send_argument(reticulate::py_to_r(value), na)
  } else if (inherits(value, "python.builtin.object")) {
    python_object(value)
  } else if (inherits(value, "pybridge_shape")) {
    list(as = "shape", sizes = as.array(replace(unclass(value), is.na(value), -1L)))
  } else if (inherits(value, "pybridge_spec")) {
    send_spec(value)
  } else if (inherits(value, "pybridge_feature")) {
    send_feature(value)
  } else if (is.atomic(value) && is.null(type_attributes(value))) {
    send_argument(unclass(value), na)
  } else {
    list(as = "value", node = send_value(value))
  }
}

# An argument that is converted in its own way, and again whenever a restored dataset is rebuilt.
deferred <- function(send) {
  structure(list(send = send), class = "pybridge_deferred")
}

as_value <- function(value, at = place()) {
  force(value)
  force(at)
  deferred(function() list(as = "value", node = send_value(value, at)))
}

as_chunk <- function(elements, like = like_sequence, bytes = FALSE) {
  if (!is.list(elements) || is.data.frame(elements) || is_sparse(elements)) {
    fail(
      "argument",
      sprintf("`elements` must be a list with an item for each element, not %s.", describe(elements)),
      "For an element per row or per value, use `tensor_slices_dataset()`."
    )
  }
  force(like)
  force(bytes)
  deferred(function() {
    items <- elements
    attributes(items) <- NULL
    list(as = "chunk", node = send_column(items, place(seq_along(items), like, bytes)))
  })
}

as_slices <- function(value, bytes = FALSE) {
  force(value)
  force(bytes)
  deferred(function() list(as = "slices", node = send_slices(value, place(bytes = bytes))))
}

# Here NA is a value, where elsewhere it asks for the default.
as_fill <- function(value) {
  force(value)
  deferred(function() send_argument(value, na = list(as = "missing")))
}

# Drawing from R's generator lets `set.seed()` decide.
as_seed <- function(seed) {
  if (!is.null(seed)) {
    return(seed)
  }
  drawn <- sample.int(.Machine$integer.max, 1L)
  deferred(function() list(as = "drawn", seed = drawn))
}

as_dtype <- function(dtype) {
  if (is.list(dtype)) {
    return(lapply(dtype, as_dtype))
  }
  if (!rlang::is_string(dtype)) {
    return(if (is.character(dtype) && !anyNA(dtype)) as_dtype(as.list(dtype)) else dtype)
  }
  switch(dtype,
    logical = "bool",
    integer = "int32",
    double = ,
    numeric = "float64",
    character = "string",
    raw = ,
    integer64 = ,
    bytes = deferred(function() list(as = "dtype", name = dtype)),
    dtype
  )
}

as_paths <- function(paths, name) {
  if (is.list(paths) && all(vapply(paths, is.character, NA))) {
    paths <- unlist(paths)
  }
  if (is_dataset(paths)) {
    return(paths)
  }
  if (!is.character(paths) || anyNA(paths)) {
    fail("argument", sprintf("`%s` must be a character vector of paths, not %s.", name, describe(paths)))
  }
  path.expand(as.character(paths)) # On Windows, Python has another idea of `~`.
}

# An object that the core makes by calling its function `.name`.
as_call <- function(.name, ...) {
  force(.name)
  arguments <- list(...)
  deferred(function() list(as = "call", name = .name, arguments = send_list(arguments)))
}
