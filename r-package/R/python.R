# Starting Python and loading the core, on first use.

the <- new.env(parent = emptyenv())
the$callback_depth <- 0L
the$threads <- FALSE

oldest_python <- "3.11"
requirements <- c(numpy = "2.0", numba = "0.61", cloudpickle = "3.0", isal = "1.7", psutil = "5.9")

.onLoad <- function(libname, pkgname) {
  reticulate::py_require(paste0(names(requirements), ">=", requirements), paste0(">=", oldest_python))
}

#' Whether pybridge can run
#'
#' Loading the package does not start Python; the first use does, and so does this. reticulate then makes an
#' environment with what the package needs, unless you have chosen a Python, for instance with the environment variable
#' `RETICULATE_PYTHON`.
#'
#' @return `TRUE`, or `FALSE` where using the package would give an error that says what to install.
#' @examplesIf interactive()
#' pybridge_available()
#' @export
pybridge_available <- function() {
  !is.null(the$dispatch) || !is.null(tryCatch(load_core(), pybridge_setup_error = function(error) NULL))
}

load_core <- function() {
  start_python()
  check_requirements()
  core <- reticulate::import_from_path("pybridge", system.file("python", package = "pybridge"))
  check_core(core)
  bridge <- reticulate::import("pybridge.rbridge")
  probe <- array(0L)
  bridge$connect(serve_reticulate, probe)
  if (probe != 1L) {
    fail("setup", "This version of reticulate does not share R's arrays with Python.", "Install reticulate 1.46.")
  }
  the$fill <- reticulate::py_get_attr(bridge, "fill")
  the$dispatch <- reticulate::py_get_attr(bridge, "dispatch")
}

start_python <- function() {
  config <- tryCatch(reticulate::py_config(), error = identity)
  remedy <- sprintf(
    "Install Python %s or newer, set the environment variable RETICULATE_PYTHON to its path, and restart R.",
    oldest_python
  )
  if (inherits(config, "error")) {
    reason <- strsplit(trimws(conditionMessage(config)), "\n", fixed = TRUE)[[1]][1]
    fail("setup", paste("Python could not be started:", reason), remedy)
  }
  if (reticulate::py_version() < oldest_python) {
    fail("setup", sprintf("%s is Python %s, which is too old.", config$python, reticulate::py_version()), remedy)
  }
}

# reticulate meets the requirements only in an environment of its own making.
check_requirements <- function() {
  metadata <- reticulate::import("importlib.metadata")
  met <- vapply(names(requirements), function(name) {
    version <- tryCatch(metadata$version(name), error = function(error) "0")
    numeric_version(regmatches(version, regexpr("^[0-9]+(\\.[0-9]+)*", version))) >= requirements[[name]]
  }, NA)
  if (!all(met)) {
    unmet <- paste0(names(requirements), ">=", requirements)[!met]
    python <- reticulate::py_exe()
    fail(
      "setup",
      sprintf("The Python in use, %s, lacks %s.", python, toString(unmet)),
      sprintf("Run `%s -m pip install %s` and restart R.", shQuote(python), paste(shQuote(unmet), collapse = " "))
    )
  }
}

# A module named pybridge that Python has imported already wins over the bundled one.
check_core <- function(core) {
  version <- if (reticulate::py_has_attr(core, "__version__")) core$`__version__` else "unknown"
  wanted <- unname(getNamespaceVersion("pybridge"))
  if (!identical(version, wanted) || !reticulate::py_has_attr(core, "Dataset")) {
    fail(
      "setup",
      sprintf("Python has already imported another pybridge (version %s), but this package needs %s.", version, wanted),
      "Restart R and use this package before importing pybridge in Python, or install both from the same checkout."
    )
  }
}
