# Builds R values from the nodes that pybridge.rbridge.outbound sends. What is not a list needs no more work.

receive <- function(node) {
  if (typeof(node) != "list") {
    return(node)
  }
  switch(node$kind,
    array = receive_array(node),
    coded = decorate(array(node$values[c(node$codes)], dim(node$codes)), node),
    list = receive_list(node),
    split = receive_split(node),
    rows = receive_rows(node),
    filled = receive_filled(node),
    filled_one = receive_filled(node)[[1L]],
    ragged = new_ragged(receive(node$rows)),
    optional = new_optional(receive_list(node)),
    spec = new_spec(receive(node$parts)),
    sparse = receive_sparse(node),
    dataset = new_dataset(node$handle, calls_r = node$calls_r)
  )
}

receive_list <- function(node) {
  items <- lapply(node$items, receive)
  if (!is.null(node$names)) {
    names(items) <- as.character(node$names)
  }
  if (!is.null(node$dim)) {
    dim(items) <- node$dim
  }
  items
}

receive_array <- function(node) {
  values <- node$values
  if (node$type == "logical") {
    storage.mode(values) <- "logical"
  }
  decorate(values, node)
}

# reticulate shows Python these in place, and Python fills them.
receive_filled <- function(node) {
  type <- node$type
  arrays <- lapply(node$dims, function(dim) `dim<-`(vector(type, prod(dim)), dim))
  reticulate::py_call(the$fill, node$ticket, arrays)
  if (node$flat || !is.null(node$attributes) || !is.null(node$columns)) lapply(arrays, decorate, node) else arrays
}

decorate <- function(values, node) {
  if (node$flat) {
    dim(values) <- NULL
  }
  if (!is.null(node$attributes)) {
    attributes(values) <- c(attributes(values), receive_attributes(node$attributes))
  }
  if (!is.null(node$columns)) {
    columns <- as.character(node$columns)
    if (node$flat) {
      names(values) <- columns
    } else {
      dimnames(values) <- c(vector("list", length(dim(values)) - 1L), list(columns))
    }
  }
  values
}

receive_attributes <- function(attributes) {
  attributes <- lapply(attributes, as.character)
  if ("integer64" %in% attributes$class) {
    loadNamespace("bit64")
  }
  attributes
}

# Vectors or scalars that crossed end to end.
receive_split <- function(node) {
  values <- receive(node$values)
  if (is.null(node$lengths)) {
    items <- as.list(values)
  } else {
    rows <- seq_along(node$lengths)
    groups <- rep.int(rows, node$lengths)
    attributes(groups) <- list(levels = as.character(rows), class = "factor")
    items <- split.default(values, groups)
    names(items) <- NULL
  }
  if (is.null(node$attributes)) items else lapply(items, `attributes<-`, receive_attributes(node$attributes))
}

# Lists that crossed field by field.
receive_rows <- function(node) {
  .mapply(list, receive_list(node), NULL)
}

receive_sparse <- function(node) {
  indices <- receive(node$indices) + 1L
  values <- receive(node$values)
  shape <- receive(node$dense_shape)
  if (node$matrix) {
    Matrix::sparseMatrix(indices[, 1L], indices[, 2L], x = values, dims = shape)
  } else {
    new_sparse_tensor(indices, values, shape)
  }
}
