# Each padding option, and data that nothing was tuned to, against an R loop that is written for just that job.

# Names come from the contestant's package and from run.R, where lintr cannot see them.
# nolint start: object_usage_linter.

set.seed(7)
vectors <- function(count, longest = 40L) lapply(sample(longest, count, TRUE), sample.int, n = 99L, replace = TRUE)

pad_vectors <- function(rows, fill = 0L, left = 0, cap = Inf, multiple = 1, width = NULL) {
  sizes <- pmin(lengths(rows), cap)
  width <- width %||% (ceiling(max(sizes) / multiple) * multiple)
  starts <- floor((width - sizes) * left)
  batch <- matrix(fill, length(rows), width)
  for (row in seq_along(rows)) batch[row, starts[row] + seq_len(sizes[row])] <- rows[[row]][seq_len(sizes[row])]
  batch
}

pad_plainly <- function(rows, fill = 0L) {
  batch <- matrix(fill, length(rows), max(lengths(rows)))
  for (row in seq_along(rows)) batch[row, seq_along(rows[[row]])] <- rows[[row]]
  batch
}

pad_arrays <- function(rows) {
  batch <- array(0, c(length(rows), max(vapply(rows, nrow, 0L)), 8, 3))
  for (row in seq_along(rows)) batch[row, seq_len(nrow(rows[[row]])), , ] <- rows[[row]]
  batch
}

pad_nested <- function(rows) {
  first <- rows[[1]]
  if (!is.list(first)) {
    return(pad_plainly(rows))
  }
  stats::setNames(lapply(seq_along(first), function(field) pad_nested(lapply(rows, `[[`, field))), names(first))
}

with_mask <- function(rows) {
  values <- pad_plainly(rows)
  list(values = values, lengths = lengths(rows), mask = col(values) <= lengths(rows))
}

each_slice <- function(rows, size, pad_rows) {
  force(rows)
  function(visit) for (at in seq(1L, length(rows), size)) visit(pad_rows(rows[at:min(at + size - 1L, length(rows))]))
}

job <- function(make_rows, size = 64L, loop = pad_plainly, ...) {
  function() if (ours) dataset_padded_batch(make_rows(), size, ...) else each_slice(make_rows(), size, loop)
}

one_call <- function(make_rows) function() each_slice(make_rows(), 64L, if (ours) pad else pad_plainly)
long <- function() vectors(10000, 600L)
cuboid <- function(rows) array(runif(rows * 24), c(rows, 8, 3))
wide <- function() stats::setNames(vectors(200), paste0("f", 1:200))
words <- paste0("word", 1:99)
nest <- function(value) Reduce(function(inner, level) list(a = list(inner)), 1:8, value)

list(
  `10 elements` = job(function() vectors(10), 4L),
  `batches of 1` = job(function() vectors(10000), 1L),
  `batches of 4,096` = job(function() vectors(50000), 4096L),
  strings = job(function() lapply(vectors(20000), \(row) words[row]), loop = function(rows) pad_plainly(rows, "")),
  `rank 3` = job(function() lapply(lengths(vectors(20000)), cuboid), loop = pad_arrays),
  `200 fields` = job(function() replicate(500, wide(), FALSE), 32L, pad_nested),
  `16 levels deep` = job(function() lapply(vectors(20000), nest), loop = pad_nested),
  `one huge element` = job(function() c(vectors(10000), list(rep(1L, 200000)), vectors(10000))),
  `pad(), 10 elements` = one_call(function() vectors(10)),
  `pad(), short rows` = one_call(function() vectors(20000)),
  `pad(), long rows` = one_call(long),
  padding_values = job(long, loop = function(rows) pad_plainly(rows, 7L), padding_values = 7),
  `side left` = job(long, loop = function(rows) pad_vectors(rows, left = 1), side = "left"),
  `side center` = job(long, loop = function(rows) pad_vectors(rows, left = 0.5), side = "center"),
  max_length = job(long, loop = function(rows) pad_vectors(rows, cap = 256), max_length = 256),
  multiple_of = job(long, loop = function(rows) pad_vectors(rows, multiple = 64), multiple_of = 64),
  `padded_shapes, truncate` = job(
    long,
    loop = function(rows) pad_vectors(rows, cap = 512, width = 512), padded_shapes = 512, truncate = "right"
  ),
  `lengths and mask` = job(long, loop = with_mask, return_lengths = TRUE, return_mask = TRUE)
)
# nolint end
