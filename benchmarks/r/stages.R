# Each source and stage over `argument` elements. The same code runs in pybridge and in tfdatasets, but for a few names.

# Names come from the contestant's package and from run.R, where lintr cannot see them.
# nolint start: object_usage_linter.

count <- as.integer(argument)
set.seed(1)
rows <- matrix(runif(count * 16), count)
numbers <- function(from = 0L, to = count) range_dataset(from, to)
zero <- if (ours) 0L else tensorflow::as_tensor(0L, "int64")
starts <- function() numbers(to = count %/% 100L + 1L)
hundred <- function(start) (if (ours) numbers else tf$data$Dataset$range)(start, start + 100L)

batched <- function(build) function() dataset_batch(build(), 64)
in_any_order <- function(build) structure(batched(build), summary = length)

shared <- list(
  range = numbers,
  tensor_slices = batched(function() tensor_slices_dataset(rows)),
  `tensors, repeat` = batched(function() dataset_repeat(tensors_dataset(as.array(rows[1, ])), count)),
  random = in_any_order(function() dataset_take(random_integer_dataset(1L), count)),
  shuffle = in_any_order(function() dataset_shuffle(numbers(), count)),
  map = batched(function() dataset_map(tensor_slices_dataset(rows), function(x) x * 2)),
  filter = batched(function() dataset_filter(numbers(), function(x) x %% 3L != 0L)),
  take_while = batched(function() dataset_take_while(numbers(), function(x) x < count - 1L)),
  scan = batched(function() dataset_scan(numbers(), zero, function(state, x) list(state + x, state))),
  `skip, take, shard` = batched(function() dataset_shard(dataset_take(dataset_skip(numbers(), 1), count - 2L), 2, 1)),
  `enumerate, zip` = batched(function() zip_datasets(dataset_enumerate(numbers()), numbers())),
  `concatenate, repeat` = batched(function() dataset_repeat(dataset_concatenate(numbers(), numbers()), 2)),
  unbatch = batched(function() dataset_unbatch(dataset_batch(numbers(), 100))),
  flat_map = batched(function() dataset_flat_map(starts(), hundred)),
  interleave = batched(function() dataset_interleave(starts(), hundred, 4)),
  sample_from_datasets = in_any_order(function() sample_from_datasets(list(numbers(), numbers()), NULL, 1L, FALSE)),
  group_by_window = function() {
    dataset_group_by_window(numbers(), function(x) x %% 7L, function(key, window) dataset_batch(window, 64), 64)
  },
  `window, flat_map` = function() {
    dataset_flat_map(dataset_window(numbers(), 8, 4, drop_remainder = TRUE), function(window) dataset_batch(window, 8))
  },
  cache = batched(function() dataset_cache(dataset_map(numbers(), function(x) x * 2L))),
  prefetch = function() dataset_prefetch(dataset_batch(numbers(), 64), 2)
)

# tfdatasets has no function for these, or cannot give R their results.
uneven <- lapply(rep_len(1:30, count), seq_len)
counter <- function(done = 0L) function() if (done < count) done <<- done + 1L
pybridge_only <- list(
  list_dataset = function() list_dataset(uneven),
  generator = batched(function() generator_dataset(function() counter())),
  bucket_by_sequence_length = function() dataset_bucket_by_sequence_length(uneven, NULL, c(10, 20), 64),
  batch_by_tokens = function() dataset_batch_by_tokens(uneven, 1024, sort_window = 1000),
  pack = function() dataset_pack(uneven, 1024),
  ragged_batch = function() dataset_ragged_batch(uneven, 64),
  sparse_batch = function() dataset_sparse_batch(uneven, 64),
  sliding_window_batch = function() dataset_sliding_window_batch(rows, 8, 4),
  split = batched(function() dataset_split(rows, c(0.8, 0.2))[[1]]),
  group_by_reducer = function() dataset_group_by_reducer(numbers(), function(x) x %% 7L, reducer(~0L, `+`)),
  read_parquet = function() dataset_padded_batch(read_parquet(file.path(folder, paste0(count, ".parquet"))), 64),
  write_tfrecords = function() {
    table <- data.frame(id = seq_len(count), values = I(uneven))
    function(visit) write_tfrecords(table, tempfile())
  }
)

if (ours) c(shared, pybridge_only) else shared
# nolint end
