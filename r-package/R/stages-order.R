#' Shuffle the elements
#'
#' @inheritParams dataset_map
#' @param buffer_size How many elements to draw from at a time. By default, all of the dataset.
#' @param seed A seed. Without one, the state of R's generator at this call decides, so [set.seed()] works.
#' @param reshuffle_each_iteration Whether each pass has a new order, which by default it does.
#' @return A dataset.
#' @family stages
#' @examplesIf pybridge_available()
#' set.seed(1)
#' 1:10 |> dataset_shuffle() |> dataset_batch(10) |> next_batch()
#' @export
dataset_shuffle <- function(dataset, buffer_size = NULL, seed = NULL, reshuffle_each_iteration = NULL) {
  add_stage(dataset, "shuffle", buffer_size, as_seed(seed), reshuffle_each_iteration %||% TRUE)
}

#' Repeat, take, skip or number the elements
#'
#' Skipping after a shuffle that reshuffles is refused, since it would leak validation data into training: use
#' [dataset_split()].
#'
#' @inheritParams dataset_map
#' @param count How many times to repeat (by default, for ever), or how many elements to take or skip (-1 is all).
#' @param start The number of the first element.
#' @return A dataset. The elements of `dataset_enumerate()` are `list(number, element)`.
#' @family stages
#' @examplesIf pybridge_available()
#' 1:3 |> dataset_repeat() |> dataset_skip(1) |> dataset_take(4) |> dataset_batch(4) |> next_batch()
#' c("a", "b") |> dataset_enumerate(1) |> dataset_batch(2) |> next_batch()
#' @export
dataset_repeat <- function(dataset, count = NULL) {
  add_stage(dataset, "repeat", as_count(count))
}

#' @rdname dataset_repeat
#' @export
dataset_take <- function(dataset, count) {
  add_stage(dataset, "take", as_count(count))
}

#' @rdname dataset_repeat
#' @export
dataset_skip <- function(dataset, count) {
  add_stage(dataset, "skip", as_count(count))
}

#' @rdname dataset_repeat
#' @export
dataset_enumerate <- function(dataset, start = 0) {
  add_stage(dataset, "enumerate", start)
}

as_count <- function(count) {
  if (identical(count, Inf)) -1L else count
}

#' Divide a dataset into disjoint parts
#'
#' `dataset_split()` makes random parts that are the same on every pass and in every session. `dataset_shard()` keeps
#' every `num_shards`-th element; after a shuffle, that needs the shuffle to have a `seed`.
#'
#' @inheritParams dataset_map
#' @param fractions Each part's share. Their names name the parts.
#' @param seed Decides which elements go where.
#' @param num_shards How many shards there are.
#' @param index Which shard to keep, from 0 to `num_shards - 1` as in tfdatasets.
#' @return `dataset_split()` gives a list of datasets, and `dataset_shard()` a dataset.
#' @family stages
#' @examplesIf pybridge_available()
#' parts <- dataset_split(iris, c(train = 0.8, test = 0.2))
#' length(dataset_collect(parts$test))
#' 1:6 |> dataset_shard(2, 0) |> dataset_batch(3) |> next_batch()
#' @export
dataset_split <- function(dataset, fractions, seed = 0) {
  dataset <- as_dataset(dataset)
  shares <- unname(as.list(fractions))
  parts <- lapply(seq_len(max(length(shares), 1L)), function(part) {
    make_dataset("split_part", dataset, shares, seed, part)
  })
  names(parts) <- names(fractions)
  parts
}

#' @rdname dataset_split
#' @export
dataset_shard <- function(dataset, num_shards, index) {
  add_stage(dataset, "shard", num_shards, index)
}

#' Keep elements in memory, or prepare them ahead
#'
#' `dataset_cache()` keeps the elements after the first whole pass, so that the stages before it run once.
#' `dataset_prefetch()` prepares elements on another thread while R works. R functions cannot run there, so it does
#' nothing after one.
#'
#' @inheritParams dataset_map
#' @param filename Must be `NULL`: the cache is in memory.
#' @param buffer_size How many elements to prepare. By default, a few.
#' @return A dataset.
#' @family stages
#' @examplesIf pybridge_available()
#' noisy <- 1:2 |> dataset_map(~ .x + runif(1)) |> dataset_cache()
#' identical(as.list(noisy), as.list(noisy))
#' list(1:3, 4:5) |> dataset_padded_batch(2) |> dataset_prefetch() |> dataset_collect()
#' @export
dataset_cache <- function(dataset, filename = NULL) {
  add_stage(dataset, "cache", filename %||% "")
}

#' @rdname dataset_cache
#' @export
dataset_prefetch <- function(dataset, buffer_size = NULL) {
  add_stage(dataset, "prefetch", buffer_size)
}
