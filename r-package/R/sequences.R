#' A dataset with an element for each group of a long table
#'
#' Groups come in the order in which they first appear. The `by` columns are scalars, and the others are vectors.
#'
#' @param data A data frame, tibble or data.table.
#' @param by The names of the columns that identify a group. `NA` is a value like any other.
#' @param order_by The names of columns to sort each group by. By default, rows keep their order.
#' @param features The names of numeric columns to put side by side as one matrix, in a field called `features`. In a
#'   batch that is the array `[batch, time, features]` which a model wants. A named list makes several such fields.
#' @return A dataset.
#' @family sources
#' @examplesIf pybridge_available()
#' chicks <- sequence_dataset(ChickWeight, by = c("Chick", "Diet"), features = c("Time", "weight"))
#' chicks
#' dim(next_batch(dataset_padded_batch(chicks, 8))$features)
#' @export
sequence_dataset <- function(data, by, order_by = NULL, features = NULL) {
  if (!is.data.frame(data)) {
    fail("argument", sprintf("`data` must be a data frame, not %s.", describe(data)))
  }
  columns <- mark_list_columns(data)
  field_names(columns, NULL)
  check_columns(by, "by", columns)
  if (!is.null(order_by)) {
    check_columns(order_by, "order_by", columns)
  }
  keys <- columns[unique(by)]
  sorters <- columns[order_by]
  others <- with_feature_matrices(columns, features)
  others <- others[setdiff(names(others), by)]
  make_dataset("from_slices", as_groups(keys, sorters, others), "sequence_dataset")
}

check_columns <- function(chosen, name, columns) {
  if (!is.character(chosen) || !length(chosen)) {
    fail("argument", sprintf("`%s` must be the names of one or more columns, not %s.", name, describe(chosen)))
  }
  for (column in chosen) {
    if (!column %in% names(columns)) {
      known <- toString(vapply(names(columns), format_name, ""), width = 200L)
      fail("argument", sprintf("`%s` names %s, but the columns are %s.", name, format_name(column), known))
    }
    if (is_list_column(columns[[column]]) || !is.null(dim(columns[[column]]))) {
      fail("argument", sprintf("`%s` names %s, which is not a plain column.", name, format_name(column)))
    }
  }
}

with_feature_matrices <- function(columns, features) {
  if (is.null(features)) {
    return(columns)
  }
  groups <- if (is.list(features)) features else list(features = features)
  matrices <- lapply(groups, function(chosen) {
    check_columns(chosen, "features", columns)
    is_number <- vapply(columns[chosen], \(x) (is.numeric(x) || is.logical(x)) && is.null(type_attributes(x)), NA)
    if (!all(is_number)) {
      problem <- sprintf("`features` names %s, which is not numeric.", format_name(chosen[!is_number][1L]))
      fail("dtype", problem, "Convert it to numbers first, or leave it as a field of its own.")
    }
    do.call(cbind, lapply(columns[chosen], as.vector))
  })
  fields <- c(columns[setdiff(names(columns), unlist(groups))], matrices)
  field_names(fields, NULL)
  fields
}

as_groups <- function(keys, sorters, others) {
  force(list(keys, sorters, others))
  deferred(function() {
    group <- group_numbers(keys)
    rows <- do.call(order, c(list(group), unname(lapply(sorters, sortable)), method = "radix"))
    lengths <- tabulate(group, max(group, 0L))
    firsts <- rows[cumsum(lengths) - lengths + 1L]
    fields <- c(keys, others)
    list(as = "slices", node = fields_node(fields, place(), function(position, at) {
      column <- fields[[position]]
      if (position <= length(keys)) send_slices(column[firsts], at) else send_groups(column, rows, lengths, at)
    }))
  })
}

# 1 for the rows of the first group to appear, and so on.
group_numbers <- function(keys) {
  numbers <- lapply(keys, function(key) {
    key <- unclass(sortable(key))
    match(key, unique(key))
  })
  Reduce(function(first, second) {
    pairs <- first + (second - 1) * max(first, 0L)
    match(pairs, unique(pairs))
  }, numbers)
}

sortable <- function(column) {
  if (inherits(column, "integer64")) {
    as.double(bit64::rank.integer64(column))
  } else if (inherits(column, "POSIXlt")) {
    as.POSIXct(column)
  } else {
    column
  }
}

send_groups <- function(column, rows, lengths, at) {
  if (is.data.frame(column)) {
    columns <- mark_list_columns(column)
    return(fields_node(columns, at, function(position, at) send_groups(columns[[position]], rows, lengths, at)))
  }
  if (is_ragged(column)) {
    return(list(kind = "items", items = send_ragged(column[rows], lengths, at)))
  }
  at$like <- like_sequence
  sorted <- rlang::exec(`[`, column, rows, !!!rep(list(TRUE), max(length(dim(column)) - 1L, 0L)), drop = FALSE)
  list(kind = "groups", value = send_value(sorted, at), lengths = as.array(lengths))
}
