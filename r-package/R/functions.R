# The user's functions: how they are handed to the core, and how its requests to run them are served.

# `role` tells pybridge.rbridge.functions what the results stand in for.
as_function <- function(f, name, role = "value") {
  if (inherits(f, "python.builtin.object")) {
    return(f)
  }
  if (!is.function(f) && !rlang::is_formula(f, lhs = FALSE)) {
    fail("argument", sprintf("`%s` must be a function or a `~` formula, not %s.", name, describe(f)))
  }
  holder <- list2env(list(f = rlang::as_function(f), arguments = argument_names(f), name = name, role = role))
  parent.env(holder) <- emptyenv()
  deferred(function() {
    # A dataset made inside another's function is dropped by R as soon as it is returned.
    held <- if (the$callback_depth > 0L) box(holder) else weak_box(holder)
    list(as = if (role == "generator") "generator" else "function", box = held, role = role)
  })
}

# The names of the arguments into which an element may be unpacked; NULL if it takes the element whole.
argument_names <- function(f) {
  if (!is.function(f)) {
    return(if (any(grepl("^(\\.y|\\.\\.[2-9])$", all.vars(f)))) "...")
  }
  names <- names(formals(f))
  if (identical(names, "...") || sum(names != "...") > 1L) names
}

serve <- function(request) {
  holder <- unbox(request$`function`)
  elements <- receive(request$elements)
  the$callback_depth <- the$callback_depth + 1L
  on.exit(the$callback_depth <- the$callback_depth - 1L)
  caller <- element_caller(holder)
  outcome <- switch(request$kind,
    each = switch(holder$role,
      predicate = run_each(elements, refusing_na(caller)),
      condition = run_each(elements, refusing_na(caller), while_true = TRUE),
      run_each(elements, caller)
    ),
    spread = run_each(elements, function(arguments) call_with(holder$f, arguments)),
    scan = run_scan(holder$f, elements, receive(request$state)),
    fold = run_fold(holder$f, elements, receive(request$state)),
    draw = run_draw(holder$f, request$iterator, request$limit)
  )
  if (holder$role == "dataset") {
    outcome$results <- lapply(outcome$results, as_dataset)
  }
  label <- sprintf("the result of `%s`", holder$name)
  outcome$results <- send_column(outcome$results, place(NULL, request$like, holds_bytes(request$input), label))
  outcome["error"] <- list(if (!is.null(outcome$error)) box(outcome$error))
  outcome
}

holds_bytes <- function(like) {
  isTRUE(like$bytes) || any(vapply(like$fields, holds_bytes, NA))
}

# The core would call this NULL.
refusing_na <- function(predicate) {
  force(predicate)
  function(element) {
    result <- predicate(element)
    if (identical(result, NA)) {
      fail("dtype", "`predicate` returned NA.", "Return `TRUE` or `FALSE`, for instance with `isTRUE()`.")
    }
    result
  }
}

element_caller <- function(holder) {
  f <- holder$f
  arguments <- holder$arguments
  if (is.null(arguments)) {
    return(f)
  }
  function(element) {
    unpacks <- is.list(element) && !is.object(element) && all(names(element) %in% arguments)
    if (unpacks) call_with(f, element) else f(element)
  }
}

# Unlike `do.call()`, this keeps the data out of the call that an error or a traceback shows.
call_with <- function(f, element) {
  items <- lapply(seq_along(element), function(position) call("[[", quote(element), position))
  names(items) <- names(element)
  eval(as.call(c(quote(f), items)))
}

# An error waits until the results before it have been delivered. Every other condition goes its usual way.
run_each <- function(elements, f, while_true = FALSE) {
  results <- vector("list", length(elements))
  done <- 0L
  error <- tryCatch(
    for (element in elements) {
      results[done + 1L] <- list(f(element))
      done <- done + 1L
      if (while_true && !isTRUE(results[[done]])) break
    },
    error = identity
  )
  list(results = results[seq_len(done)], error = error)
}

# It stops early where the state changes its form, for the core to judge that.
run_fold <- function(f, elements, state) {
  form <- form_of(state)
  done <- 0L
  error <- tryCatch(
    for (element in elements) {
      state <- f(state, element)
      done <- done + 1L
      if (!identical(form_of(state), form)) break
    },
    error = identity
  )
  list(results = list(state), done = done, error = error)
}

form_of <- function(value) {
  if (is.list(value) && !is.object(value)) lapply(value, form_of) else c(typeof(value), oldClass(value))
}

run_scan <- function(f, elements, state) {
  force(state)
  run_each(elements, function(element) {
    result <- f(state, element)
    if (!is.list(result) || is.object(result) || length(result) != 2L) {
      fail("structure", sprintf("`scan_func` must return `list(state, output)`, not %s.", describe(result)))
    }
    state <<- result[[1L]]
    unname(result)
  })
}

# The first call tells a function that makes iterators from one that is an iterator.
run_draw <- function(generator, boxed, limit) {
  iterator <- boxed$value
  results <- list()
  ended <- one_shot <- FALSE
  error <- tryCatch(
    while (!ended && length(results) < limit) {
      value <- (iterator %||% generator)()
      if (is.null(iterator)) {
        one_shot <- !is.function(value)
        iterator <- if (one_shot) generator else value
        if (!one_shot) next
      }
      ended <- is.null(value) || coro::is_exhausted(value)
      if (!ended) results[[length(results) + 1L]] <- value
    },
    error = identity
  )
  list(results = results, error = error, iterator = box(iterator), ended = ended, one_shot = one_shot)
}
