# The types of R's vectors. A class travels as attributes that the core keeps in the field's dtype.

carried_classes <- c("factor", "Date", "POSIXct", "difftime", "integer64")
plain_classes <- c("AsIs", "ts", "mts", "table", "xtabs", "matrix", "array", "noquote", "glue", "fs_path", "character")

type_attributes <- function(value) {
  if (is.object(value)) {
    attributes <- attributes(value)
    attributes$class <- setdiff(attributes$class, plain_classes)
    if (length(attributes$class)) attributes[intersect(c("class", "levels", "tzone", "units"), names(attributes))]
  }
}

# `values` holds the cells of vectors of the same type as `prototype`, whose lengths are `lengths`.
send_vector <- function(values, prototype, at, lengths) {
  attributes <- type_attributes(prototype)
  if (length(attributes) && !inherits(prototype, carried_classes)) {
    fail(
      "dtype",
      sprintf("%s would lose its class.", describe(prototype)),
      "Convert it to a plain vector, a factor, a date or a time.",
      at
    )
  }
  attributes(values) <- NULL
  type <- typeof(values)
  missing <- anyNA(values)
  if (type == "character") {
    values <- as_utf8(values, at, lengths)
  } else if (type == "logical" && missing) {
    values <- as.integer(values)
  }
  dim(values) <- length(values)
  attributes <- lapply(attributes, function(text) as.array(as_utf8(as.character(text), at)))
  list(type = type, values = values, missing = missing, attributes = if (length(attributes)) attributes)
}

# reticulate crashes on text that is not UTF-8.
as_utf8 <- function(text, at = NULL, lengths = length(text)) {
  encoding <- Encoding(text)
  if (!l10n_info()$`UTF-8`) {
    native <- which(encoding == "unknown")
    converted <- iconv(text[native], "", "UTF-8")
    converted[is.na(converted)] <- text[native][is.na(converted)] # The C locale has no opinion on other bytes.
    Encoding(converted) <- "UTF-8"
    text[native] <- converted
  }
  invalid <- encoding == "bytes" | encoding != "latin1" & !validUTF8(text)
  if (any(invalid)) {
    fail(
      "dtype",
      "a string is not valid in its encoding.",
      "Convert it with `iconv()`, or pass its bytes with `charToRaw()`.",
      at,
      row = findInterval(which.max(invalid) - 1L, cumsum(lengths)) + 1L
    )
  }
  enc2utf8(text)
}
