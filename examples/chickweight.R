# Writes the growth curves of 50 chicks to a TFRecord file, and reads them back in padded batches.
# Usage: Rscript chickweight.R [path]
library(pybridge)

path <- c(commandArgs(trailingOnly = TRUE), tempfile(fileext = ".tfrecord"))[1]

weighings <- with(ChickWeight, data.frame(chick = as.character(Chick), diet = as.integer(Diet), time = Time, weight))

# One SequenceExample for each chick: its context, and its feature lists.
sequence_dataset(weighings, by = c("chick", "diet"), order_by = "time") |>
  dataset_map(function(chick) list(chick[c("chick", "diet")], chick[c("time", "weight")])) |>
  write_tfrecords(path, overwrite = TRUE)

batches <- read_tfrecords(path) |> dataset_padded_batch(10, padding_values = NA)
print(batches)

coro::loop(for (batch in batches) {
  weights <- batch[[2]]$weight
  rownames(weights) <- sprintf("chick %2s, diet %d", batch[[1]]$chick, batch[[1]]$diet)
  cat("\n")
  print(weights)
})
