#' How much of each batch would be padding
#'
#' It reads the data once, and compares plain, bucketed and token-budget batching on it.
#'
#' @param data A dataset, or anything that [as_dataset()] accepts.
#' @param batch_size The batch size to compare at.
#' @param length Which length counts, as `element_length_func` in [dataset_bucket_by_sequence_length()].
#' @param buckets How many buckets to suggest.
#' @param x A report.
#' @param ... Ignored.
#' @return A report, which prints and plots. It is a list with each element's `lengths`, the suggested `boundaries` and
#'   `max_tokens`, and the `shares` of cells that are padding under each way of batching.
#' @family batching
#' @examplesIf pybridge_available()
#' sentences <- lapply(rpois(500, 10)^2, seq_len)
#' report <- padding_report(sentences, 32)
#' report
#' plot(report)
#' @export
padding_report <- function(data, batch_size, length = NULL, buckets = 5) {
  dataset <- as_dataset(data)
  length <- as_length(length, "length")
  report <- call_core("report", dataset, batch_size = batch_size, length = length, buckets = buckets, .calls_r = TRUE)
  report$shares <- unlist(report$shares)
  structure(report, class = "pybridge_padding_report")
}

#' @export
print.pybridge_padding_report <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

#' @rdname padding_report
#' @export
plot.pybridge_padding_report <- function(x, ...) {
  blue <- "#4477AA"
  saved <- graphics::par(mfrow = c(1L, 2L), mar = c(4.5, 4.5, 3, 1), las = 1L, cex.main = 1)
  on.exit(graphics::par(saved))
  # Bins hold whole lengths, so that none looks fuller for spanning one more.
  step <- ceiling((diff(range(x$lengths)) + 1) / 50)
  breaks <- seq(min(x$lengths) - 0.5, max(x$lengths) + step, by = step)
  graphics::hist(
    x$lengths, breaks,
    col = blue, border = "white", main = "Lengths, and suggested boundaries", xlab = "Length", ylab = "Elements"
  )
  graphics::abline(v = x$boundaries - 0.5, lty = "dashed")
  percent <- 100 * x$shares
  centres <- graphics::barplot(
    percent,
    names.arg = c("Plain", "Buckets", "Tokens"), col = blue, border = NA, ylim = c(0, max(1, 1.15 * percent)),
    main = sprintf("Padding, at a batch size of %d", x$batch_size), ylab = "% of cells"
  )
  graphics::text(centres, percent, sprintf("%.1f%%", percent), pos = 3L)
  invisible(x)
}
