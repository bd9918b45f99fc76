# Reading a dataset. A pass is an environment around the core's iterator, with the elements that last crossed.

exhausted <- as.symbol(".__exhausted__.") # `coro::exhausted()`, without loading coro.

open_pass <- function(dataset) {
  pass <- new.env(parent = emptyenv())
  pass$handle <- call_core("open_pass", dataset)
  pass$dataset <- dataset
  pass$calls_r <- calls_r(dataset)
  pass$pid <- Sys.getpid()
  pass$elements <- NULL
  pass$read <- 0L
  pass
}

is_ours <- function(pass) {
  !is.null(pass) && pass$pid == Sys.getpid() && !reticulate::py_is_null_xptr(pass$handle)
}

pass_handle <- function(pass) {
  if (!is_ours(pass)) {
    fail(
      "pipeline",
      "This iterator belongs to another R process.",
      "Make a new one from its dataset. To continue where it stopped, use `iterator_get_state()`."
    )
  }
  pass$handle
}

advance <- function(pass) {
  if (pass$read == length(pass$elements) || pass$pid != Sys.getpid()) {
    handle <- pass_handle(pass)
    forget_elements(pass)
    pass$elements <- core("read", handle, FALSE, calls_r = pass$calls_r)
    if (is.null(pass$elements)) {
      return(exhausted)
    }
  }
  pass$read <- pass$read + 1L
  pass$elements[[pass$read]]
}

forget_elements <- function(pass) {
  pass$elements <- NULL
  pass$read <- 0L
}

close_pass <- function(pass) {
  forget_elements(pass)
  if (is_ours(pass)) core("close", pass$handle)
}

#' Get the next batch
#'
#' A dataset has a cursor of its own, which this advances. At the end it gives `NULL`, and then starts over. It also
#' starts over after an error.
#'
#' @param dataset A dataset, or an iterator from [as_iterator()].
#' @return The next element as plain R values, or `NULL`.
#' @family results
#' @examplesIf pybridge_available()
#' batches <- dataset_padded_batch(list(1:3, 4:5, 6L), 2)
#' while (!is.null(batch <- next_batch(batches))) print(batch)
#' @export
next_batch <- function(dataset) {
  if (inherits(dataset, "pybridge_iterator")) {
    return(iter_next(dataset))
  }
  dataset <- as_dataset(dataset)
  state <- attr(dataset, "state")
  pass <- if (is_ours(state$pass)) state$pass else open_pass(dataset)
  state$pass <- NULL
  element <- advance(pass)
  if (identical(element, exhausted)) {
    return(NULL)
  }
  state$pass <- pass
  element
}

#' Iterate over a dataset
#'
#' An iterator is one pass over a dataset. These functions, reticulate's of the same names and those of coro all work
#' on datasets and on each other's iterators, so it does not matter which package was attached last. Anything else is
#' passed on to reticulate or coro.
#'
#' @param x,dataset A dataset.
#' @param it An iterator. `iterate()` also takes a dataset.
#' @param completed What to return at the end.
#' @param f A function to apply to each element.
#' @param simplify Whether results that are all single values of one type become a vector.
#' @return `as_iterator()` and `as_array_iterator()` give an iterator, and `iter_next()` its next element.
#'   `iterate()` gives the results of `f`, invisibly.
#' @family results
#' @examplesIf pybridge_available()
#' batches <- dataset_padded_batch(list(1:3, 4:5, 6L), 2)
#' it <- as_iterator(batches)
#' iter_next(it)
#' iter_next(as_array_iterator(batches))
#' print(iterate(batches, sum))
#' coro::loop(for (batch in batches) print(dim(batch)))
#' @export
as_iterator <- function(x) {
  if (inherits(x, "pybridge_iterator")) {
    x
  } else if (is_dataset(x) || inherits(x, "pybridge.Dataset")) {
    as_array_iterator(x)
  } else if (inherits(x, "python.builtin.object")) {
    reticulate::as_iterator(x)
  } else {
    coro::as_iterator(x)
  }
}

#' @rdname as_iterator
#' @export
as_array_iterator <- function(dataset) {
  new_iterator(open_pass(as_dataset(dataset)))
}

# A function, which is what coro takes for an iterator, and a Python iterator to reticulate.
new_iterator <- function(pass) {
  structure(
    function(close = FALSE) if (close) close_pass(pass) %||% exhausted else advance(pass),
    class = c("pybridge_iterator", "python.builtin.iterator", "python.builtin.object"),
    py_object = core("stand_in", weak_box(pass)),
    pass = pass
  )
}

#' @rdname as_iterator
#' @export
iter_next <- function(it, completed = NULL) {
  element <- if (inherits(it, "pybridge_iterator")) {
    advance(attr(it, "pass"))
  } else if (is_dataset(it)) {
    fail("argument", "`it` is a dataset, not an iterator.", "Call `as_iterator()` on it first, or use `next_batch()`.")
  } else if (inherits(it, "python.builtin.object")) {
    reticulate::iter_next(it, completed)
  } else {
    it()
  }
  if (identical(element, exhausted)) completed else element
}

#' @rdname as_iterator
#' @export
iterate <- function(it, f = base::identity, simplify = TRUE) {
  f <- rlang::as_function(f)
  iterator <- as_iterator(it)
  if (inherits(iterator, "python.builtin.object") && !inherits(iterator, "pybridge_iterator")) {
    return(reticulate::iterate(iterator, f, simplify))
  }
  if (is_dataset(it)) {
    on.exit(iterator(close = TRUE))
  }
  results <- list()
  while (!identical(element <- iterator(), exhausted)) {
    results[length(results) + 1L] <- list(f(element))
  }
  invisible(if (simplify && are_scalars(results)) do.call(c, results) else results)
}

are_scalars <- function(values) {
  first <- if (length(values)) values[[1L]]
  is.atomic(first) && !is.null(first) && is.null(dim(first)) &&
    all(lengths(values) == 1L) && length(group_alike(values)) == 1L
}

#' Collect a dataset's elements into a list
#'
#' It shows a progress bar if that takes long. Collecting all of a dataset that is known to be endless is an error.
#'
#' @param dataset A dataset, or anything that [as_dataset()] accepts.
#' @param iter_max The most elements to collect.
#' @return A list of elements.
#' @family results
#' @examplesIf pybridge_available()
#' dataset_collect(dataset_padded_batch(list(1:3, 4:5, 6L), 2))
#' @export
dataset_collect <- function(dataset, iter_max = Inf) {
  dataset <- as_dataset(dataset)
  if (!identical(iter_max, Inf)) {
    dataset <- make_dataset("first", dataset, iter_max)
  }
  total <- dataset_cardinality(dataset)
  if (identical(total, Inf)) {
    fail("pipeline", "This dataset never ends, so it cannot be collected.", "Give `iter_max`, or use `dataset_take()`.")
  }
  pass <- open_pass(dataset)
  on.exit(close_pass(pass))
  progress <- progress_bar("Collecting", total)
  chunks <- list(list())
  while (!is.null(chunk <- core("read", pass$handle, TRUE, calls_r = pass$calls_r))) {
    chunks[[length(chunks) + 1L]] <- chunk
    progress(length(chunk))
  }
  unlist(chunks, FALSE, FALSE)
}

# A function that counts elements. It starts a cli bar only once the work proves long, since a bar is slow to make.
progress_bar <- function(name, total, frame = parent.frame()) {
  force(frame)
  show_at <- proc.time()[[3L]] + getOption("cli.progress_show_after", 2)
  done <- 0
  bar <- NULL
  function(count) {
    done <<- done + count
    if (is.null(bar) && proc.time()[[3L]] >= show_at) {
      bar <<- cli::cli_progress_bar(name, total = total, current = FALSE, .envir = frame)
    }
    if (!is.null(bar) && !isTRUE(done >= total)) {
      cli::cli_progress_update(set = done, id = bar, force = TRUE)
    }
    NULL
  }
}

#' Save and restore the place of an iterator
#'
#' An iterator over the same pipeline, in this session or a later one, continues with exactly the elements that would
#' have come next, provided that your functions give the same results again. A state from other stages, options or
#' files is refused.
#'
#' @param iterator An iterator from [as_iterator()].
#' @param state A state from `iterator_get_state()`, or from `get_state()` in Python as JSON text.
#' @return `iterator_get_state()` gives one string of JSON. `iterator_set_state()` gives the iterator, invisibly.
#' @family results
#' @examplesIf pybridge_available()
#' pipeline <- function() range_dataset(0, 10) |> dataset_shuffle(seed = 1) |> dataset_batch(4)
#' first <- as_iterator(pipeline())
#' iter_next(first)
#' state <- iterator_get_state(first)
#'
#' second <- iterator_set_state(as_iterator(pipeline()), state)
#' identical(iter_next(second), iter_next(first))
#' @export
iterator_get_state <- function(iterator) {
  pass <- pass_of(iterator)
  call_core("get_state", pass_handle(pass), length(pass$elements) - pass$read)
}

#' @rdname iterator_get_state
#' @export
iterator_set_state <- function(iterator, state) {
  pass <- pass_of(iterator)
  call_core("set_state", pass_handle(pass), state, .calls_r = pass$calls_r)
  forget_elements(pass)
  invisible(iterator)
}

pass_of <- function(iterator) {
  if (inherits(iterator, "pybridge_iterator")) {
    attr(iterator, "pass")
  } else if (inherits(iterator, "pybridge.rbridge.handles.RIterator")) {
    unbox(reticulate::py_to_r(reticulate::py_get_attr(iterator, "box")))
  } else {
    fail("argument", sprintf("`iterator` must come from `as_iterator()`, not be %s.", describe(iterator)))
  }
}

#' @export
print.pybridge_iterator <- function(x, ...) {
  writeLines("<pybridge iterator>")
  invisible(x)
}
