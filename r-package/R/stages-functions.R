#' Apply a function to each element
#'
#' The function is ordinary R: it may use closures, `if`, random numbers and conditions. It runs in this process, on
#' the elements in order, and only on those that are asked for. See [pybridge-package] for how lists are unpacked into
#' arguments.
#'
#' @param dataset A dataset, or anything that [as_dataset()] accepts.
#' @param map_func A function or a `~` formula.
#' @param num_parallel_calls,deterministic Only a Python function runs on several threads, and the order is always kept.
#' @param batch_size,drop_remainder As in [dataset_batch()].
#' @param num_parallel_batches Accepted for tfdatasets scripts.
#' @return A dataset.
#' @family stages
#' @examplesIf pybridge_available()
#' list(1:3, 4:5) |> dataset_map(rev) |> dataset_collect()
#' tensor_slices_dataset(list(1:3, 4:6)) |> dataset_map_and_batch(~ .x * .y, 3) |> next_batch()
#' @export
dataset_map <- function(dataset, map_func, num_parallel_calls = NULL, deterministic = NULL) {
  add_stage(dataset, "map", as_function(map_func, "map_func", "element"), num_parallel_calls, deterministic)
}

#' @rdname dataset_map
#' @export
dataset_map_and_batch <- function(dataset, map_func, batch_size, num_parallel_batches = NULL, drop_remainder = FALSE,
                                  num_parallel_calls = NULL) {
  dataset_batch(dataset_map(dataset, map_func, num_parallel_calls), batch_size, drop_remainder)
}

#' Keep the elements that pass a test
#'
#' `dataset_filter()` keeps all that pass, and `dataset_take_while()` those before the first that fails.
#'
#' @inheritParams dataset_map
#' @param predicate A function or a `~` formula that returns `TRUE` or `FALSE`.
#' @param name Accepted for tfdatasets scripts.
#' @return A dataset.
#' @family stages
#' @examplesIf pybridge_available()
#' list(1:3, 4L, 5:6) |> dataset_filter(~ length(.x) > 1) |> dataset_collect()
#' list(1:3, 4L, 5:6) |> dataset_take_while(~ length(.x) > 1) |> dataset_collect()
#' @export
dataset_filter <- function(dataset, predicate) {
  add_stage(dataset, "filter", as_function(predicate, "predicate", "predicate"))
}

#' @rdname dataset_filter
#' @export
dataset_take_while <- function(dataset, predicate, name = NULL) {
  add_stage(dataset, "take_while", as_function(predicate, "predicate", "condition"))
}

#' Make many elements from each
#'
#' `dataset_flat_map()` gives the elements of the datasets that the function returns, one dataset after another.
#' `dataset_interleave()` takes from several of them in turn.
#'
#' @inheritParams dataset_filter
#' @inheritParams dataset_map
#' @param map_func A function or a `~` formula that returns a dataset, or anything that [as_dataset()] accepts.
#' @param cycle_length How many datasets are open at a time; by default 4.
#' @param block_length How many elements to take from each in its turn.
#' @return A dataset.
#' @family stages
#' @examplesIf pybridge_available()
#' 1:3 |> dataset_flat_map(~ rep(.x, .x)) |> dataset_batch(6) |> next_batch()
#' 1:3 |> dataset_interleave(~ rep(.x, 2), cycle_length = 3) |> dataset_batch(6) |> next_batch()
#' @export
dataset_flat_map <- function(dataset, map_func) {
  add_nesting_stage(dataset, "flat_map", map_func = as_function(map_func, "map_func", "dataset"))
}

#' @rdname dataset_flat_map
#' @export
dataset_interleave <- function(dataset, map_func, cycle_length = NULL, block_length = 1, num_parallel_calls = NULL,
                               deterministic = NULL, name = NULL) {
  add_nesting_stage(
    dataset, "interleave",
    map_func = as_function(map_func, "map_func", "dataset"), cycle_length = cycle_length, block_length = block_length,
    num_parallel_calls = num_parallel_calls, deterministic = deterministic
  )
}

add_nesting_stage <- function(.dataset, .method, ...) {
  make_dataset("nesting", .method, as_dataset(.dataset), as_seed(NULL), ...)
}

#' Carry a state through the elements
#'
#' The state may change shape, but keeps the structure and the types of `initial_state`.
#'
#' @inheritParams dataset_map
#' @param initial_state The first state.
#' @param scan_func A function of the state and an element that returns `list(new_state, output)`.
#' @param reduce_func A function of the state and an element that returns the new state.
#' @return `dataset_scan()` gives a dataset of the outputs. `dataset_reduce()` reads the dataset now, and gives the last
#'   state.
#' @family stages
#' @examplesIf pybridge_available()
#' totals <- dataset_scan(1:4, 0, function(total, x) list(total + x, total + x))
#' totals |> dataset_batch(4) |> next_batch()
#' dataset_reduce(1:4, 0, `+`)
#' @export
dataset_scan <- function(dataset, initial_state, scan_func) {
  add_stage(dataset, "scan", as_value(initial_state), as_function(scan_func, "scan_func", "scan"))
}

#' @rdname dataset_scan
#' @export
dataset_reduce <- function(dataset, initial_state, reduce_func) {
  dataset <- as_dataset(dataset)
  reduce_func <- as_function(reduce_func, "reduce_func", "state")
  call_core("method", "reduce", dataset, as_value(initial_state), reduce_func, .calls_r = TRUE)
}

#' Group elements by a key
#'
#' `dataset_group_by_reducer()` folds the elements of each key into one, and gives the results in ascending order of
#' key. `dataset_group_by_window()` gathers up to `window_size` elements of a key at a time.
#'
#' @inheritParams dataset_filter
#' @param key_func A function of an element that returns one whole number or string.
#' @param reducer A `reducer()`.
#' @param init_func A function of a key that returns the first state.
#' @param reduce_func For `reducer()`, a function of the state and an element that returns the new state. For
#'   `dataset_group_by_window()`, a function of a key and a dataset of its elements that returns a dataset.
#' @param finalize_func A function of the last state that returns the result.
#' @param window_size,window_size_func The size of a window, or a function of a key that returns it.
#' @return A dataset.
#' @family stages
#' @examplesIf pybridge_available()
#' 1:5 |> dataset_group_by_reducer(~ .x %% 2, reducer(function(key) 0, `+`)) |> dataset_collect()
#' 1:5 |>
#'   dataset_group_by_window(~ .x %% 2, ~ dataset_batch(.y, 2), window_size = 2) |>
#'   dataset_collect()
#' @export
dataset_group_by_reducer <- function(dataset, key_func, reducer) {
  add_stage(dataset, "group_by_reducer", as_function(key_func, "key_func"), reducer)
}

#' @rdname dataset_group_by_reducer
#' @export
reducer <- function(init_func, reduce_func, finalize_func = identity) {
  as_call(
    "Reducer",
    as_function(init_func, "init_func"),
    as_function(reduce_func, "reduce_func", "state"),
    as_function(finalize_func, "finalize_func", "element")
  )
}

#' @rdname dataset_group_by_reducer
#' @export
dataset_group_by_window <- function(dataset, key_func, reduce_func, window_size = NULL, window_size_func = NULL,
                                    name = NULL) {
  add_nesting_stage(
    dataset, "group_by_window",
    key_func = as_function(key_func, "key_func"), reduce_func = as_function(reduce_func, "reduce_func", "dataset"),
    window_size = window_size,
    window_size_func = if (!is.null(window_size_func)) as_function(window_size_func, "window_size_func")
  )
}

#' Apply a function to a whole dataset
#'
#' @inheritParams dataset_map
#' @param transformation_func A function or a `~` formula that takes a dataset and returns one.
#' @return A dataset.
#' @family stages
#' @examplesIf pybridge_available()
#' dataset_apply(1:6, ~ dataset_batch(.x, 2))
#' @export
dataset_apply <- function(dataset, transformation_func) {
  as_dataset(rlang::as_function(transformation_func)(as_dataset(dataset)))
}
