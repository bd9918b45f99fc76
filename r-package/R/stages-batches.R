add_batching_stage <- function(.dataset, .method, ...) {
  make_dataset("batching", .method, as_dataset(.dataset), ...)
}

#' Pad neighbouring elements into batches
#'
#' Ragged fields become dense, and sparse fields stay sparse. The options are those of [pad()].
#'
#' @inheritParams dataset_batch
#' @inheritParams pad
#' @return A dataset of batches: arrays with the batch axis first, nested like the elements.
#' @family batching
#' @examplesIf pybridge_available()
#' list(1:3, 4:5, 6L) |> dataset_padded_batch(2, padding_values = -1) |> dataset_collect()
#' list(1:3, 4:5) |> dataset_padded_batch(2, return_mask = TRUE) |> next_batch()
#' @export
dataset_padded_batch <- function(dataset, batch_size, padded_shapes = NULL, padding_values = NULL,
                                 drop_remainder = FALSE, name = NULL, side = "right", max_length = NULL,
                                 truncate = NULL, multiple_of = 1, return_lengths = FALSE, return_mask = FALSE,
                                 mask_axes = 1) {
  add_batching_stage(
    dataset, "padded_batch",
    batch_size = batch_size, padded_shapes = padded_shapes, padding_values = as_fill(padding_values),
    drop_remainder = drop_remainder, side = side, max_length = max_length, truncate = truncate,
    multiple_of = multiple_of, return_lengths = return_lengths, return_mask = return_mask, mask_axes = mask_axes
  )
}

#' Batch without padding
#'
#' `dataset_batch()` stacks elements of one shape. `dataset_ragged_batch()` makes each field of varying shape
#' [ragged()], and `dataset_sparse_batch()` makes each field that has axes sparse. `dataset_unbatch()` gives an element
#' for each row of each batch.
#'
#' @inheritParams dataset_filter
#' @param batch_size How many elements go into a batch.
#' @param drop_remainder Whether to leave out a last batch that is not full.
#' @param num_parallel_calls,deterministic Accepted for tfdatasets scripts.
#' @param row_shape The shape of one row. By default, the longest on each axis.
#' @return A dataset.
#' @family batching
#' @examplesIf pybridge_available()
#' 1:5 |> dataset_batch(2) |> dataset_collect()
#' list(1:3, 4L) |> dataset_ragged_batch(2) |> next_batch()
#' list(c("a", "b"), "c") |> dataset_sparse_batch(2) |> next_batch()
#' list(1:3, 4L) |> dataset_unbatch() |> dataset_batch(4) |> next_batch()
#' @export
dataset_batch <- function(dataset, batch_size, drop_remainder = FALSE, num_parallel_calls = NULL, deterministic = NULL,
                          name = NULL) {
  add_batching_stage(dataset, "batch", batch_size = batch_size, drop_remainder = drop_remainder)
}

#' @rdname dataset_batch
#' @export
dataset_ragged_batch <- function(dataset, batch_size, drop_remainder = FALSE) {
  add_batching_stage(dataset, "ragged_batch", batch_size = batch_size, drop_remainder = drop_remainder)
}

#' @rdname dataset_batch
#' @export
dataset_sparse_batch <- function(dataset, batch_size, row_shape = NULL) {
  row_shape <- if (!is.null(row_shape)) shape(row_shape)
  add_batching_stage(dataset, "sparse_batch", batch_size = batch_size, row_shape = row_shape)
}

#' @rdname dataset_batch
#' @export
dataset_unbatch <- function(dataset, name = NULL) {
  add_stage(dataset, "unbatch")
}

#' Windows over the elements
#'
#' `dataset_window()` gives each window as a dataset for each field. `dataset_sliding_window_batch()` gives the full
#' windows as arrays, and is much quicker.
#'
#' @inheritParams dataset_batch
#' @param size,window_size How many elements a window has.
#' @param shift,window_shift How far each window starts after the last. `shift` is `size` by default.
#' @param stride,window_stride The step between the elements of a window.
#' @param drop_remainder Whether to leave out windows that are not full.
#' @return A dataset.
#' @family batching
#' @examplesIf pybridge_available()
#' c(10, 20, 30) |> dataset_sliding_window_batch(2) |> dataset_collect()
#' 1:5 |> dataset_window(2) |> dataset_flat_map(~ dataset_batch(.x, 2)) |> dataset_collect()
#' @export
dataset_window <- function(dataset, size, shift = NULL, stride = 1, drop_remainder = FALSE) {
  add_batching_stage(dataset, "window", size = size, shift = shift, stride = stride, drop_remainder = drop_remainder)
}

#' @rdname dataset_window
#' @export
dataset_sliding_window_batch <- function(dataset, window_size, window_shift = 1, window_stride = 1) {
  add_batching_stage(
    dataset, "sliding_window_batch",
    window_size = window_size, window_shift = window_shift, window_stride = window_stride
  )
}

#' Pad elements of similar length together
#'
#' [padding_report()] suggests boundaries.
#'
#' @inheritParams dataset_padded_batch
#' @param element_length_func `NULL` for the longest first axis; a field's name or position, or a list of those as its
#'   path; or a function of an element, which is slower.
#' @param bucket_boundaries Ascending lengths. A length equal to one of them goes to the higher bucket.
#' @param bucket_batch_sizes One size for all buckets, or one for each, which is one more than the boundaries.
#' @param pad_to_bucket_boundary Whether to pad to the bucket's boundary less one. It may be given for each field.
#' @param no_padding Whether to stack, as [dataset_batch()] does.
#' @param drop_remainder Whether to leave out batches that are not full.
#' @return A dataset of batches.
#' @family batching
#' @examplesIf pybridge_available()
#' list(1:2, 1:9, 1:3, 1:8) |> dataset_bucket_by_sequence_length(NULL, 5, 2) |> dataset_collect()
#' @export
dataset_bucket_by_sequence_length <- function(dataset, element_length_func = NULL, bucket_boundaries,
                                              bucket_batch_sizes, padded_shapes = NULL, padding_values = NULL,
                                              pad_to_bucket_boundary = FALSE, no_padding = FALSE,
                                              drop_remainder = FALSE, name = NULL, side = "right", max_length = NULL,
                                              truncate = NULL, multiple_of = 1, return_lengths = FALSE,
                                              return_mask = FALSE, mask_axes = 1) {
  add_batching_stage(
    dataset, "bucket_by_sequence_length",
    element_length_func = as_length(element_length_func, "element_length_func"),
    bucket_boundaries = unname(as.list(bucket_boundaries)), bucket_batch_sizes = unname(bucket_batch_sizes),
    padded_shapes = padded_shapes, padding_values = as_fill(padding_values),
    pad_to_bucket_boundary = pad_to_bucket_boundary, no_padding = no_padding, drop_remainder = drop_remainder,
    side = side, max_length = max_length, truncate = truncate, multiple_of = multiple_of,
    return_lengths = return_lengths, return_mask = return_mask, mask_axes = mask_axes
  )
}

as_length <- function(length, name) {
  if (is.null(length)) {
    NULL
  } else if (is.atomic(length) || is.list(length)) {
    lapply(unname(length), function(step) if (rlang::is_scalar_integerish(step, TRUE)) as.integer(step) - 1L else step)
  } else {
    as_function(length, name)
  }
}

#' Padded batches within a budget of cells
#'
#' A batch's rows times its width never exceeds `max_tokens`. An element over the budget is an error, unless
#' `truncate` is given.
#'
#' @inheritParams dataset_padded_batch
#' @param max_tokens The budget.
#' @param sort_window Sort this many elements at a time by length, which leaves little padding. Their batches come in a
#'   new random order on each pass.
#' @param seed A seed for that order. Without one, [set.seed()] decides.
#' @return A dataset of batches.
#' @family batching
#' @examplesIf pybridge_available()
#' list(1:2, 1:2, 1:2, 1:6) |> dataset_batch_by_tokens(6) |> dataset_collect()
#' @export
dataset_batch_by_tokens <- function(dataset, max_tokens, padded_shapes = NULL, padding_values = NULL,
                                    sort_window = NULL, seed = NULL, side = "right", max_length = NULL,
                                    truncate = NULL, multiple_of = 1, return_lengths = FALSE, return_mask = FALSE,
                                    mask_axes = 1) {
  add_batching_stage(
    dataset, "batch_by_tokens",
    max_tokens = max_tokens, padded_shapes = padded_shapes, padding_values = as_fill(padding_values),
    sort_window = sort_window, seed = if (is.null(sort_window)) seed else as_seed(seed), side = side,
    max_length = max_length, truncate = truncate, multiple_of = multiple_of, return_lengths = return_lengths,
    return_mask = return_mask, mask_axes = mask_axes
  )
}

#' Pack several elements into each row
#'
#' @inheritParams dataset_padded_batch
#' @param length The length of a row.
#' @param truncate The end to drop from an element that is longer than a row, which is otherwise an error.
#' @param window How many elements at a time the rows are filled from.
#' @return A dataset whose elements have `values`, `segment_ids` (from 1, and 0 for padding) and `positions` (from 0,
#'   as an embedding layer wants them). A scalar field is repeated along its segment.
#' @family batching
#' @examplesIf pybridge_available()
#' list(1:2, 3:5) |> dataset_pack(6) |> next_batch()
#' @export
dataset_pack <- function(dataset, length, padding_values = NULL, truncate = NULL, window = 1000) {
  add_batching_stage(
    dataset, "pack",
    length = length, padding_values = as_fill(padding_values), truncate = truncate, window = window
  )
}
