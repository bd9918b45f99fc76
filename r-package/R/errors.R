# Conditions. Those that R raises itself are worded like those of the core.

fail <- function(kind, problem, remedy = NULL, at = NULL, row = 1L) {
  index <- at$indices[row]
  where <- c(
    at$label,
    if (length(index)) paste("element", index),
    if (length(at$path)) paste("field", format_path(at$path))
  )
  if (length(where)) {
    problem <- paste0(toString(where), ": ", problem)
  }
  signal_error(sprintf("pybridge_%s_error", kind), problem, remedy, list(index = index, path = at$path))
}

throw <- function(error) {
  if (!is.null(error$original)) {
    stop(unbox(error$original))
  }
  signal_error(error$classes, error$problem, error$remedy, error$fields)
}

signal_error <- function(classes, problem, remedy, fields) {
  rlang::abort(c(problem, i = remedy), c(classes, "pybridge_error"), !!!fields, call = user_call())
}

# The call by which the user entered this package.
user_call <- function() {
  parents <- sys.parents()
  frame <- sys.nframe()
  call <- NULL
  while (frame > 0L) {
    home <- topenv(environment(sys.function(frame)) %||% baseenv())
    if (identical(home, topenv())) {
      call <- sys.call(frame)
    } else if (!identical(home, .BaseNamespaceEnv) && !identical(home, baseenv())) {
      break
    }
    frame <- if (parents[frame] < frame) parents[frame] else frame - 1L
  }
  call
}

format_path <- function(path) {
  steps <- vapply(path, function(step) {
    if (is.character(step)) paste0("$", format_name(step)) else sprintf("[[%d]]", step)
  }, "")
  paste(steps, collapse = "")
}

format_name <- function(name) {
  encodeString(name, quote = if (identical(make.names(name), name)) "" else "`")
}

describe <- function(value) {
  if (is.object(value)) {
    sprintf("an object of class <%s>", encodeString(class(value)[1]))
  } else if (is.atomic(value) && length(value) == 1L || is.null(value)) {
    deparse1(value)
  } else if (is.atomic(value) || is.list(value)) {
    sprintf("a %s of length %d", if (is.list(value)) "list" else paste(mode(value), "vector"), length(value))
  } else {
    sprintf("an object of class <%s>", class(value)[1])
  }
}
