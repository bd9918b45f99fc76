test_that("a function has ordinary R semantics", {
  elements <- list(1:3, 4:5, 6L)
  noisy <- function(x) rev(x) * 0.5 + runif(1)
  expected <- withr::with_seed(1, lapply(elements, noisy))
  expect_identical(withr::with_seed(1, dataset_collect(dataset_map(elements, noisy))), expected)
  expect_identical(dataset_collect(dataset_map(1:3, function(x) if (x == 2) 0.5 else x)), list(1L, 0.5, 3L))
})

test_that("a function runs only on what is asked for", {
  calls <- 0
  counted <- dataset_map(1:100, function(x) calls <<- calls + 1)
  expect_output(print(dataset_padded_batch(counted, 2)), "dataset_map")
  expect_identical(calls, 0)
  head(counted, 3)
  expect_identical(calls, 3)
  next_batch(dataset_batch(counted, 5))
  expect_identical(calls, 8)
})

test_that("take_while calls nothing after its first false result", {
  for (truth in list(identity, as.integer)) {
    seen <- integer()
    below_70 <- function(x) {
      seen <<- c(seen, x)
      truth(x < 70)
    }
    expect_identical(values_of(dataset_batch(dataset_take_while(1:500, below_70), 64)), 1:69)
    expect_identical(seen, 1:70)
  }
  made <- 0L
  counted <- dataset_map(1:500, function(x) made <<- made + 1L)
  expect_identical(values_of(dataset_batch(dataset_take_while(counted, ~ .x < 70), 64)), 1:69)
  expect_identical(made, 70L)
})

test_that("take_while delivers what came before a failure", {
  batches <- dataset_take_while(1:9, function(x) if (x < 6) TRUE else "no") |> dataset_batch(4)
  expect_identical(next_batch(batches), 1:4)
  expect_identical(expect_error(next_batch(batches), class = "pybridge_dtype_error")$index, 6)
})

test_that("a reducer sees each key's elements in order", {
  groups <- dataset_group_by_reducer(1:1000, ~ .x %% 3L, reducer(~ integer(), c))
  expect_identical(as.list(groups), unname(split(1:1000, 1:1000 %% 3L)))
})

test_that("lists are unpacked for a function of several arguments", {
  pairs <- tensor_slices_dataset(list(1:2, 3:4))
  for (f in list(function(x, y) x + y, function(pair) pair[[1]] + pair[[2]], ~ .x + .y, ~ .x[[1]] + .x[[2]])) {
    expect_identical(values_of(dataset_map(pairs, f)), c(4L, 6L))
  }
  table <- data.frame(a = 1:2, b = 3:4)
  expect_identical(values_of(dataset_map(table, function(b, a) b - a)), c(2L, 2L))
  expect_identical(values_of(dataset_map(table, function(row, scale = 2L) row$a * scale)), c(2L, 4L))
})

test_that("a result of length one keeps the rank of its input", {
  elements <- list(list(x = 1L, y = 1), list(x = 2L, y = 2), list(x = 3:4, y = 3))
  batches <- dataset_collect(dataset_padded_batch(dataset_map(elements, identity), 2))
  expect_identical(batches, dataset_collect(dataset_padded_batch(elements, 2)))
  expect_identical(dim(batches[[1]]$x), 2:1)
})

test_that("the first batch decides the rank of a new field", {
  growing <- dataset_map(c(1, 2, 1, 1), function(n) list(x = seq_len(n)))
  expect_identical(
    dataset_collect(dataset_padded_batch(growing, 2)),
    list(list(x = rows(c(1L, 0L), 1:2)), list(x = matrix(c(1L, 1L))))
  )
  expect_identical(dim(next_batch(dataset_padded_batch(dataset_shuffle(growing, 2), 4))$x), c(4L, 2L))
  expect_error(dataset_collect(dataset_padded_batch(growing, 1)), "as.array", class = "pybridge_shape_error")
  expect_length(dataset_collect(dataset_padded_batch(growing, 1, list(x = shape(NA)))), 4)
  expect_identical(lengths(iterate(growing, ~ .x$x)), c(1L, 2L, 1L, 1L))
})

test_that("the user's error keeps its class, after what was complete", {
  failing <- dataset_map(1:6, function(x) if (x == 5) rlang::abort("five", class = "mine", detail = 7) else x)
  it <- as_iterator(dataset_batch(failing, 2))
  expect_identical(list(iter_next(it), iter_next(it)), list(1:2, 3:4))
  expect_identical(tryCatch(iter_next(it), mine = function(error) error$detail), 7)
  expect_error(iter_next(it), class = "mine")
})

test_that("any jump out of a function is safe", {
  custom <- structure(class = c("custom", "condition"), list())
  stages <- list(
    function(f) dataset_map(1:3, f),
    function(f) dataset_prefetch(dataset_filter(1:3, f)),
    function(f) dataset_flat_map(1:3, function(x) dataset_map(1:2, f)),
    function(f) dataset_scan(1:3, 0, function(state, x) f(x)),
    function(f) generator_dataset(function() f(1))
  )
  for (stage in stages) {
    run <- function(f) dataset_collect(stage(f))
    expect_identical(tryCatch(run(function(x) warning("w")), warning = conditionMessage), "w")
    expect_identical(tryCatch(run(function(x) message("m")), message = conditionMessage), "m\n")
    expect_identical(tryCatch(run(function(x) signalCondition(custom)), custom = identity), custom)
    expect_identical(tryCatch(run(function(x) rlang::interrupt()), interrupt = function(c) "stopped"), "stopped")
    expect_equal(callCC(function(exit) run(exit)), 1)
  }
  expect_identical(reticulate::py_to_r(python("__import__('threading').active_count()")), 1L)
})

test_that("calling handlers run in turn, and the pass goes on", {
  seen <- character()
  result <- withCallingHandlers(
    values_of(dataset_map(1:2, function(x) nchar(warning("at ", x)))),
    warning = function(warning) {
      seen <<- c(seen, conditionMessage(warning))
      invokeRestart("muffleWarning")
    }
  )
  expect_identical(list(result, seen), list(c(4L, 4L), c("at 1", "at 2")))
})

test_that("an iterator that was jumped out of does not go on with elements missing", {
  it <- as_iterator(dataset_map(1:3, function(x) warning("w")))
  tryCatch(iter_next(it), warning = identity)
  expect_error(iter_next(it), "interrupted", class = "pybridge_pipeline_error")
})

test_that("a function may use pybridge itself", {
  inner <- function(x) sum(values_of(dataset_map(seq_len(x), ~ .x * 2L)))
  expect_identical(values_of(dataset_map(1:3, inner)), c(2L, 6L, 12L))
  nested <- dataset_flat_map(1:2, function(x) dataset_map(1:2, function(y) x * 10L + y + 0L * length(gc())))
  expect_identical(values_of(nested), c(11L, 12L, 21L, 22L))
})

test_that("a dataset and its function are freed together", {
  freed <- FALSE
  note <- function(frame) freed <<- TRUE
  local({
    reg.finalizer(environment(), note)
    dataset <- dataset_map(1:3, function(x) x)
    it <- as_iterator(dataset)
    list(next_batch(dataset), iter_next(it))
    NULL
  })
  for (round in 1:3) gc()
  expect_true(freed)
})

test_that("generators are not read ahead", {
  made <- 0
  endless <- generator_dataset(function() function() seq_len(made <<- made + 1))
  expect_identical(next_batch(dataset_padded_batch(endless, 2)), rows(c(1L, 0L), 1:2))
  expect_identical(made, 2)

  counting <- generator_dataset(coro::generator(function(n) for (i in 1:n) coro::yield(i)), args = list(3))
  expect_identical(c(values_of(counting), values_of(counting)), c(1:3, 1:3))
  typed <- generator_dataset(coro::generator(function() coro::yield(1)), "integer", shape(NA))
  expect_identical(next_batch(dataset_batch(typed, 1)), matrix(1L))
})

test_that("an iterator is read once, and asking for its spec loses nothing", {
  once <- generator_dataset(coro::as_iterator(1:3))
  expect_identical(output_types(once), "integer")
  expect_identical(values_of(once), 1:3)
  expect_error(values_of(once), "only once", class = "pybridge_pipeline_error")
})

test_that("set.seed() decides unseeded randomness", {
  pipelines <- list(
    function() dataset_shuffle(1:50),
    function() dataset_take(random_integer_dataset(), 5),
    function() sample_from_datasets(list(1:25, 26:50)),
    function() dataset_flat_map(1:2, function(x) dataset_shuffle(1:25))
  )
  for (pipeline in pipelines) {
    orders <- lapply(c(1, 1, 2), function(seed) withr::with_seed(seed, values_of(pipeline())))
    expect_identical(orders[[1]], orders[[2]])
    expect_false(identical(orders[[1]], orders[[3]]))
    dataset <- pipeline()
    expect_false(identical(values_of(dataset), values_of(dataset)))
  }
})
