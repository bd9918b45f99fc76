# The one door to Python. `core()` runs an operation of pybridge.rbridge and returns its result as R values.
#
# An operation that may call the user's R functions runs on a Python thread, which hands each request back to the loop
# here. So no Python frame lies below an R function, and any jump out of one is safe.

core <- function(operation, ..., calls_r = FALSE) {
  reply <- dispatch(operation, list(...), calls_r)
  warnings <- reply$warnings
  if (!is.null(reply$request)) {
    job <- reply$job
    on.exit(if (!is.null(reply$request)) dispatch("abandon", list(job)))
    while (!is.null(reply$request)) {
      reply <- dispatch("resume", list(job, serve(reply$request)))
      warnings <- c(warnings, reply$warnings)
    }
  }
  value <- receive(reply$value)
  for (warning in warnings) {
    rlang::warn(warning, class = "pybridge_warning")
  }
  if (is.null(reply$error)) value else throw(reply$error)
}

dispatch <- function(operation, arguments, calls_r = FALSE) {
  if (is.null(the$dispatch)) {
    load_core()
  }
  if (the$threads && the$pid != Sys.getpid()) {
    fail(
      "pipeline",
      "R was forked while a dataset was being read in the background, so Python cannot be used in this process.",
      "Read that dataset to its end before forking, or use `parallel::makeCluster()`."
    )
  }
  reply <- reticulate::py_to_r(reticulate::py_call(the$dispatch, operation, arguments, calls_r))
  the$threads <- reply$threads
  if (the$threads) {
    the$pid <- Sys.getpid()
  }
  reply
}

# Calls a function of the core by its name, such as "Dataset.range", with arguments as the user gave them.
call_core <- function(.name, ..., .calls_r = FALSE) {
  send_options()
  core("call", .name, send_list(list(...)), calls_r = .calls_r)
}

send_options <- function() {
  options <- list(getOption("pybridge.int64", "auto"), getOption("pybridge.bytes", "auto"))
  if (!identical(options, the$options)) {
    core("call", "configure", send_list(options))
    the$options <- options
  }
}

# reticulate hands an environment to Python unconverted, and hands the same one back.
box <- function(value) {
  list2env(list(value = value), parent = emptyenv())
}

# Neither garbage collector sees a cycle that runs through both languages, so Python holds R's objects weakly.
weak_box <- function(environment) {
  box(rlang::new_weakref(environment))
}

unbox <- function(box) {
  if (!rlang::is_weakref(box$value)) {
    return(box$value)
  }
  rlang::wref_key(box$value) %||% fail(
    "pipeline",
    "This dataset holds an R function that is gone, because the R dataset that it came from was removed.",
    "Keep that dataset in a variable for as long as this one is used."
  )
}
