# What makes coro's and reticulate's iterator functions work on our objects. See pybridge.rbridge.handles.

#' @exportS3Method coro::as_iterator
as_iterator.pybridge_dataset <- function(x) { # nolint: object_name_linter.
  as_array_iterator(x)
}

#' @exportS3Method coro::as_iterator
as_iterator.pybridge_iterator <- function(x) { # nolint: object_name_linter.
  x
}

#' @exportS3Method coro::as_iterator
as_iterator.pybridge.rbridge.handles.RIterator <- function(x) { # nolint: object_name_linter.
  new_iterator(pass_of(x))
}

# Python calls this one, so it must return whatever happens.
serve_reticulate <- function(action, held) {
  outcome <- without_jumps(switch(action,
    open = open_pass(unbox(held)$handle),
    `next` = if (is.null(held$replay)) advance(unbox(held)) else held$replay()
  ))
  if (is.null(outcome$replay) && identical(outcome$value, exhausted)) NULL else outcome
}

# A jump over Python's frames crashes R. This stops one, and notes how to start it again from safer ground.
without_jumps <- function(expression) {
  outcome <- new.env(parent = emptyenv())
  signalled <- NULL
  outcome$replay <- function() {
    if (inherits(signalled, "error")) stop(signalled)
    if (inherits(signalled, "condition")) signalCondition(signalled)
    fail("pipeline", "A jump out of reticulate's iterator was cancelled.", "Use `pybridge::as_iterator()`.")
  }
  on.exit(return(outcome))
  tryCatch(
    withCallingHandlers(
      {
        outcome$value <- expression
        outcome$replay <- NULL
      },
      condition = function(condition) signalled <<- condition
    ),
    error = identity
  )
}

#' @exportS3Method reticulate::py_to_r
py_to_r.pybridge.rbridge.handles.Delivery <- function(x) { # nolint: object_name_linter.
  outcome <- reticulate::py_to_r(reticulate::py_get_attr(x, "box"))
  if (is.null(outcome$replay)) outcome$value else outcome$replay()
}
