# R values on their way to Python. Many elements cross at once, field by field, as a tree of nodes that
# pybridge.rbridge.inbound reads. reticulate's own conversion loses data, so a node holds only typed arrays.

deepest_nesting <- 32L

# Where in the user's data we are, for messages, and what is known of the values there:
# `like` describes the field that they stand in for, and `bytes` makes raw vectors in new fields byte strings.
place <- function(indices = NULL, like = NULL, bytes = FALSE, label = NULL) {
  list(indices = indices, path = list(), like = like, bytes = bytes, label = label, depth = 0L)
}

like_sequence <- list(rank = 1L)
like_batch <- list(rank = 1L, throughout = TRUE)

deeper <- function(at) {
  at$depth <- at$depth + 1L
  if (at$depth > deepest_nesting) {
    at$path <- NULL
    fail("limit", sprintf("lists are nested more than %d deep.", deepest_nesting), "Flatten them.", at)
  }
  at
}

enter <- function(at, step) {
  at$path <- c(at$path, list(step))
  if (is.null(at$like$throughout)) {
    fields <- at$like$fields
    known <- if (is.character(step)) step %in% names(fields) else step <= length(fields) && is.null(names(fields))
    at["like"] <- list(if (known) fields[[step]])
  }
  deeper(at)
}

send_value <- function(value, at = place()) {
  send_alike(list(value), at)
}

send_column <- function(values, at) {
  if (!length(values)) {
    return(list(kind = "mixed", groups = list(), count = 0L))
  }
  groups <- if (length(values) == 1L) list(1L) else group_alike(values)
  if (length(groups) == 1L) {
    return(send_alike(values, at))
  }
  groups <- lapply(groups, function(rows) {
    at["indices"] <- list(at$indices[rows])
    list(rows = as.array(rows - 1L), node = send_alike(values[rows], at))
  })
  list(kind = "mixed", groups = groups, count = length(values))
}

# The positions of values that `unlist()` can join without changing any.
group_alike <- function(values) {
  count <- length(values)
  types <- vapply(values, typeof, "")
  attributes <- lapply(values, attributes)
  same <- all(types == types[1L]) && identical(attributes, rep(attributes[1L], count))
  if (same && (types[1L] != "list" || all(lengths(values) == length(values[[1L]])))) {
    return(list(seq_len(count)))
  }
  seen <- utils::hashtab()
  group <- vapply(values, function(value) {
    rank <- length(attr(value, "dim"))
    key <- list(typeof(value), rank, type_attributes(value), list_layout(value))
    utils::gethash(seen, key) %||% utils::sethash(seen, key, utils::numhash(seen) + 1L)
  }, 0L)
  unname(split(seq_len(count), group))
}

list_layout <- function(value) {
  if (is_marked_ragged(value)) "ragged" else if (is.list(value)) list(names(value), length(unclass(value)))
}

send_alike <- function(values, at) {
  first <- values[[1L]]
  if (is.null(first)) {
    list(kind = "null", count = length(values))
  } else if (is.atomic(first)) {
    send_leaves(values, at)
  } else if (is_sparse(first)) {
    list(kind = "sparse", values = lapply(values, send_sparse, at), count = length(values))
  } else if (inherits(first, "python.builtin.tuple")) {
    send_column(lapply(values, reticulate::py_to_r), at)
  } else if (inherits(first, "python.builtin.object")) {
    list(kind = "python", values = lapply(values, python_object), count = length(values))
  } else if (inherits(first, "pybridge_optional")) {
    list(kind = "optional", values = lapply(values, lapply, send_value, at), count = length(values))
  } else if (inherits(first, "POSIXlt")) {
    send_column(lapply(values, as.POSIXct), at)
  } else if (inherits(first, "denseMatrix")) {
    send_column(lapply(values, Matrix::as.matrix), at)
  } else {
    send_lists(values, at)
  }
}

send_lists <- function(values, at) {
  first <- values[[1L]]
  if (is_marked_ragged(first)) {
    return(send_ragged(unlist(lapply(values, unclass), FALSE, FALSE), lengths(values, FALSE), at))
  }
  if (is.data.frame(first)) {
    at$like <- like_batch
    return(send_fields(lapply(values, mark_list_columns), at))
  }
  check_plain_list(first, at)
  if (!is.null(dim(first)) || isTRUE(at$like$bytes) && at$like$rank > 0L && all(vapply(first, is.raw, NA))) {
    return(send_byte_arrays(values, at))
  }
  send_fields(values, at)
}

check_plain_list <- function(value, at) {
  if (typeof(value) != "list" || is.object(value) && !inherits(value, c("list", "listof"))) {
    fail(
      "dtype",
      sprintf("%s cannot be data.", describe(value)),
      "Use vectors, arrays, data frames, sparse matrices, and plain lists of those.",
      at
    )
  }
}

mark_list_columns <- function(frame) {
  lapply(frame, function(column) if (is_list_column(column)) new_ragged(column) else column)
}

is_list_column <- function(column) {
  is.list(column) && !inherits(column, c("data.frame", "POSIXlt"))
}

is_marked_ragged <- function(value) {
  inherits(value, c("pybridge_ragged", "AsIs")) && is_list_column(value)
}

send_fields <- function(values, at) {
  node <- fields_node(values[[1L]], at, function(position, at) send_column(lapply(values, .subset2, position), at))
  c(node, count = length(values))
}

fields_node <- function(list, at, send_field) {
  names <- field_names(list, at)
  fields <- lapply(seq_along(list), function(position) {
    send_field(position, enter(at, names[position] %||% position))
  })
  list(kind = "list", names = if (!is.null(names)) as.array(names), fields = fields)
}

field_names <- function(list, at) {
  names <- names(list)
  if (is.null(names)) {
    return(NULL)
  }
  if (anyNA(names) || !all(nzchar(names))) {
    fail("structure", "only some items of this list have names.", "Name all of them, or none.", at)
  }
  if (anyDuplicated(names)) {
    repeated <- format_name(names[anyDuplicated(names)])
    fail("structure", sprintf("the name %s is used twice.", repeated), "Give each item its own name.", at)
  }
  as_utf8(names, at)
}

send_leaves <- function(values, at) {
  first <- values[[1L]]
  rank <- length(dim(first))
  lengths <- lengths(values, FALSE)
  cells <- if (is.factor(first)) lapply(values, unclass) else values # `unlist()` would work on the levels.
  flat <- if (length(values) == 1L) first else unlist(cells, FALSE, FALSE)
  node <- send_vector(flat, first, at, lengths)
  node$columns <- send_column_names(values, rank, at)
  c(node, list(
    kind = "leaf",
    count = length(values),
    lengths = as.array(lengths),
    dims = if (rank > 1L) vapply(values, dim, integer(rank)),
    sequence = rank > 0L || identical(at$like$rank, 1L),
    bytes = rank == 0L && is.raw(first) && (at$like$bytes %||% at$bytes)
  ))
}

# Names on the last axis cross when every element has the same: then that axis is never padded.
send_column_names <- function(values, rank, at) {
  if (rank < 2L && is.null(at$like$columns)) {
    return(NULL)
  }
  last_names <- if (rank < 2L) names else function(value) dimnames(value)[[rank]]
  columns <- last_names(values[[1L]])
  if (length(columns) && all(vapply(values, function(value) identical(last_names(value), columns), NA))) {
    as.array(as_utf8(unname(columns), at))
  }
}

# The items of a list-column or of a ragged value: vectors even at length one, and ragged where they are lists.
send_sequences <- function(items, at) {
  attributes(items) <- NULL
  types <- vapply(items, typeof, "")
  items[types == "NULL"] <- list(logical())
  nested <- types == "list"
  at$like <- c(like_sequence, bytes = at$like$bytes)
  items[nested] <- lapply(items[nested], function(item) {
    is_data <- !is.null(attributes(item)) || isTRUE(at$like$bytes) && all(vapply(item, is.raw, NA))
    if (is_data) item else new_ragged(item)
  })
  send_column(items, at)
}

send_ragged <- function(items, lengths, at) {
  at["indices"] <- list(rep(at$indices, lengths))
  items <- send_sequences(as.list(items), deeper(at))
  list(kind = "ragged", items = items, lengths = as.array(lengths), count = length(lengths))
}

send_byte_arrays <- function(values, at) {
  arrays <- lapply(seq_along(values), function(row) {
    value <- values[[row]]
    if (!all(vapply(value, is.raw, NA))) {
      fail("dtype", "a list that stands for byte strings holds something else.", "Use only raw vectors.", at, row)
    }
    list(values = lapply(unname(c(value)), as.vector), dim = as.list(dim(value) %||% length(value)))
  })
  list(kind = "byte_arrays", values = arrays, count = length(values))
}

send_sparse <- function(value, at) {
  value <- sparse_parts(value)
  at$like <- like_sequence
  list(
    indices = send_value(value$indices - 1L, at),
    values = send_value(value$values, at),
    dense_shape = send_value(value$dense_shape, at)
  )
}

# A structure whose leaves are cut along their first axis.
send_slices <- function(value, at) {
  if (is.null(value)) {
    list(kind = "null")
  } else if (is_marked_ragged(value)) {
    at$indices <- seq_along(value)
    list(kind = "items", items = send_sequences(value, at))
  } else if (is.data.frame(value)) {
    send_slices(mark_list_columns(value), at)
  } else if (is_list_column(value) && !is_sparse(value) && is.null(dim(value))) {
    check_plain_list(value, at)
    fields_node(value, at, function(position, at) send_slices(value[[position]], at))
  } else {
    at$like <- like_sequence
    list(kind = "slices", value = send_value(value, at))
  }
}
