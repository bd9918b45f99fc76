# The jobs that have targets. `argument` names one.

# Names come from the contestant's package and from run.R, where lintr cannot see them.
# nolint start: object_usage_linter.

series_file <- file.path(folder, "series.tfrecord")

read_integers <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "integer", file.size(path) / 4)
}

tokens <- function() {
  lengths <- read_integers("lengths")
  unname(split(read_integers("tokens"), rep(seq_along(lengths), lengths)))
}

tf_features <- function() {
  list(
    list(id = tf$io$FixedLenFeature(list(), tf$string)),
    list(time_series = tf$io$FixedLenSequenceFeature(list(6L), tf$float32))
  )
}

contests <- list(
  series = list(
    pybridge = function() dataset_padded_batch(read_tfrecords(series_file), 64),
    tfdatasets = function() {
      features <- tf_features()
      parse <- function(records) tf$io$parse_sequence_example(records, features[[1]], features[[2]])[1:2]
      tfrecord_dataset(series_file) |>
        dataset_batch(64) |>
        dataset_map(parse, num_parallel_calls = tf$data$AUTOTUNE) |>
        dataset_prefetch()
    }
  ),
  records = list(
    pybridge = function() {
      context <- list(id = fixed_len_feature(shape(), "string"))
      lists <- list(time_series = fixed_len_sequence_feature(shape(6), "float32"))
      tfrecord_dataset(series_file) |>
        dataset_map(function(record) parse_single_sequence_example(record, context, lists)) |>
        dataset_padded_batch(64)
    },
    tfdatasets = function() {
      features <- tf_features()
      tfrecord_dataset(series_file) |>
        dataset_map(function(record) tf$io$parse_single_sequence_example(record, features[[1]], features[[2]])) |>
        dataset_padded_batch(64)
    }
  ),
  tokens = list(
    pybridge = function() {
      rows <- tokens()
      columns <- list(label = (seq_along(rows) - 1L) %% 2L, tokens = I(rows))
      dataset_padded_batch(tensor_slices_dataset(columns), 64)
    },
    tfdatasets = function() {
      lengths <- read_integers("lengths")
      rows <- tf$RaggedTensor$from_row_lengths(as.array(read_integers("tokens")), as.array(lengths))
      tensor_slices_dataset(list(label = as.array((seq_along(lengths) - 1L) %% 2L), tokens = rows)) |>
        dataset_map(function(element) list(label = element$label, tokens = element$tokens)) |>
        dataset_cache() |>
        dataset_padded_batch(64) |>
        dataset_prefetch()
    },
    `R loop` = function() {
      rows <- tokens()
      labels <- (seq_along(rows) - 1L) %% 2L
      function(visit) {
        for (first in seq(1L, length(rows), 64L)) {
          chosen <- first:min(first + 63L, length(rows))
          part <- rows[chosen]
          batch <- matrix(0L, length(part), max(lengths(part)))
          for (row in seq_along(part)) batch[row, seq_along(part[[row]])] <- part[[row]]
          visit(list(label = labels[chosen], tokens = batch))
        }
      }
    }
  ),
  identity = list(
    pybridge = function() {
      dataset <- dataset_map(lapply(rep_len(3:40, 100000), seq_len), identity)
      dataset_padded_batch(dataset, 256)
    }
  ),
  groups = list(
    pybridge = function() {
      set.seed(1)
      long <- data.frame(id = sample(paste0("id", 1:100000), 1e6, TRUE), time = runif(1e6), value = rnorm(1e6))
      function(visit) visit(length(sequence_dataset(long, "id", "time")))
    }
  )
)

lapply(contests[argument], `[[`, contestant)
# nolint end
