#' Read TFRecord files
#'
#' `read_tfrecords()` gives parsed records, and is the quick way: a named list for an Example, and
#' `list(context, sequence)` for a SequenceExample. With no features given, it infers them. `tfrecord_dataset()` gives
#' each record as a raw vector. Files are streamed, both checksums are always checked, and GZIP and ZLIB are recognised
#' from the content.
#'
#' @param filenames Paths, patterns or folders, or a dataset of paths.
#' @param features,sequence_features Named lists of features such as [fixed_len_feature()], or of types, whose shapes
#'   are then inferred. `"byte"`, `"float"` and `"int"` are the three kinds that a file holds. `features` may also be a
#'   schema from [infer_schema()] or [write_tfrecords()].
#' @param on_error `"raise"`, or `"skip"` to go on after damage, with a warning.
#' @param compression_type,buffer_size,num_parallel_reads Accepted for tfdatasets scripts.
#' @return A dataset.
#' @family TFRecord functions
#' @examplesIf pybridge_available()
#' path <- tempfile()
#' write_tfrecords(list(list(id = "a", tokens = 1:3), list(id = "b", tokens = 4:5)), path)
#' read_tfrecords(path) |> dataset_padded_batch(2) |> next_batch()
#' next_batch(tfrecord_dataset(path))
#' @export
read_tfrecords <- function(filenames, features = NULL, sequence_features = NULL, on_error = "raise") {
  filenames <- as_paths(filenames, "filenames")
  make_dataset(
    "read_tfrecords", filenames, as_features(features), as_features(sequence_features),
    on_error = on_error, .calls_r = names_call_r(filenames)
  )
}

#' @rdname read_tfrecords
#' @export
tfrecord_dataset <- function(filenames, compression_type = NULL, buffer_size = NULL, num_parallel_reads = NULL,
                             on_error = "raise") {
  filenames <- as_paths(filenames, "filenames")
  make_dataset("records", filenames, compression_type, on_error, .calls_r = names_call_r(filenames))
}

names_call_r <- function(filenames) {
  is_dataset(filenames) && calls_r(filenames)
}

#' Parse records that are in memory
#'
#' [read_tfrecords()] does this for whole files, and far faster. A vector of length one in the result has a `dim`,
#' which tells it from a scalar when a function returns it.
#'
#' @param serialized A record from [tfrecord_dataset()], or for `parse_example()` and `parse_sequence_example()` a batch
#'   of them: a list of raw vectors.
#' @param features,context_features,sequence_features As in [read_tfrecords()].
#' @return For an Example, a named list. For a SequenceExample, `list(context, sequence)`, to which
#'   `parse_sequence_example()` adds the lengths of the padded feature lists.
#' @family TFRecord functions
#' @examplesIf pybridge_available()
#' path <- tempfile()
#' pairs <- list(list(list(id = "a"), list(x = 1:3)), list(list(id = "b"), list(x = 4:5)))
#' write_tfrecords(pairs, path)
#' records <- dataset_collect(tfrecord_dataset(path))
#' parse_single_example(records[[1]], list(id = "string"))
#' parse_example(records, list(id = "string"))
#' parse_single_sequence_example(records[[1]], list(id = "string"), list(x = "int"))
#' parse_sequence_example(records, list(id = "string"), list(x = "int"))
#' @export
parse_example <- function(serialized, features) {
  parse_records("parse_example", serialized, list(features))
}

#' @rdname parse_example
#' @export
parse_single_example <- function(serialized, features) {
  parse_records("parse_single_example", serialized, list(features))
}

#' @rdname parse_example
#' @export
parse_sequence_example <- function(serialized, context_features = NULL, sequence_features = NULL) {
  parse_records("parse_sequence_example", serialized, list(context_features, sequence_features))
}

#' @rdname parse_example
#' @export
parse_single_sequence_example <- function(serialized, context_features = NULL, sequence_features = NULL) {
  parse_records("parse_single_sequence_example", serialized, list(context_features, sequence_features))
}

# A function in a pipeline calls this with the same features for every record, so the last ones are kept.
parse_records <- function(name, serialized, groups) {
  send_options()
  if (!identical(groups, the$feature_groups)) {
    the$held_features <- core("hold", send_list(lapply(groups, as_features)))
    the$feature_groups <- groups
  }
  records <- if (is.raw(serialized)) {
    as.vector(serialized)
  } else {
    send_value(serialized, place(like = list(rank = 1L, bytes = TRUE), label = "`serialized`"))
  }
  core("parse", name, records, the$held_features)
}

#' Find out what TFRecord files hold
#'
#' It reads a small input whole, and samples a large one across its files.
#'
#' @inheritParams read_tfrecords
#' @param scan_all Whether to read everything, however large.
#' @return A schema, which prints as a table and as code to paste, and can be given to [read_tfrecords()] as
#'   `features`. It is a list with the `features` and `sequence_features`; a `summary` data frame of each feature's
#'   type, shape, range of lengths and number of records that lack it; how many `records` were read; and whether that
#'   was `complete`.
#' @family TFRecord functions
#' @examplesIf pybridge_available()
#' path <- tempfile()
#' write_tfrecords(list(list(id = "a", tokens = 1:3), list(id = "b", tokens = 4:5)), path)
#' infer_schema(path)
#' @export
infer_schema <- function(filenames, scan_all = FALSE, on_error = "raise") {
  filenames <- as_paths(filenames, "filenames")
  calls_r <- names_call_r(filenames)
  new_schema(call_core("infer", filenames, scan_all = scan_all, on_error = on_error, .calls_r = calls_r))
}

new_schema <- function(parts) {
  for (group in c("features", "sequence_features")) {
    if (!is.null(parts[[group]])) {
      parts[[group]] <- lapply(parts[[group]], function(feature) new_feature(feature[[1L]], feature[[2L]]))
    }
  }
  parts$summary <- list2DF(parts$summary)
  structure(parts, class = "pybridge_schema")
}

#' @export
print.pybridge_schema <- function(x, ...) {
  writeLines(c(x$table, "", x$code))
  invisible(x)
}

#' Write TFRecord files
#'
#' A file appears whole or not at all. The format holds only float32, int64 and bytes, so anything that would not come
#' back equal is refused: convert factors and dates first, and declare doubles that float32 would change as
#' `"float32"` (to round them) or `"float64"` (to keep them). A scalar that is `NA` is left out of its record.
#'
#' @param elements A dataset, a data frame (a record for each row) or a list. An element is a named list for an
#'   Example, `list(context, sequence)` of two named lists for a SequenceExample, or a raw vector to write as it is.
#' @param path Where to write. A name that ends in `.gz` is compressed.
#' @param features,sequence_features Types or features, for the fields that need them. `features` may also
#'   be just `"float32"` or `"float64"`, which covers every field of doubles.
#' @param compression_type `"GZIP"`, `"ZLIB"` or `""`, if the name should not decide.
#' @param shards How many files to spread the records over.
#' @param overwrite Whether to replace a file that exists.
#' @return Invisibly, the schema that reads the data back equal (see [infer_schema()]).
#' @family TFRecord functions
#' @examplesIf pybridge_available()
#' path <- tempfile(fileext = ".tfrecord.gz")
#' schema <- write_tfrecords(data.frame(x = c(0.1, NA), y = c("a", "b")), path, list(x = "float64"))
#' read_tfrecords(path, schema) |> dataset_batch(2) |> next_batch()
#' @export
write_tfrecords <- function(elements, path, features = NULL, sequence_features = NULL, compression_type = NULL,
                            shards = NULL, overwrite = FALSE) {
  dataset <- if (is.data.frame(elements)) {
    make_dataset("from_slices", as_slices(elements, bytes = TRUE))
  } else if (is.list(elements)) {
    make_dataset("from_chunk", as_chunk(elements, bytes = TRUE))
  } else {
    as_dataset(elements)
  }
  for_all_doubles <- rlang::is_string(features) && is.null(names(features))
  progress <- as_function(progress_bar("Writing", length(dataset)), "progress", "progress")
  schema <- call_core(
    "write", dataset, progress,
    path = as_paths(path, "path"), features = if (for_all_doubles) features else as_features(features),
    sequence_features = as_features(sequence_features), compression_type = compression_type, shards = shards,
    overwrite = overwrite, .calls_r = TRUE
  )
  invisible(if (!is.null(schema)) new_schema(schema))
}

#' Random access to TFRecord files
#'
#' `dataset_indexed()` gives the same records with a `length()`, `dataset[[i]]`, and shuffles and shards that read only
#' what they need. It uses the index files that `write_index()` puts beside the data, and otherwise makes an index in
#' memory. Files must not be compressed.
#'
#' @inheritParams read_tfrecords
#' @param dataset A dataset straight from [read_tfrecords()] or [tfrecord_dataset()].
#' @param index_files The paths of the index files, if they are not beside the data.
#' @param overwrite Whether to replace an index file that exists.
#' @return `dataset_indexed()` gives a dataset, and `write_index()` the paths that it wrote, invisibly.
#' @family TFRecord functions
#' @examplesIf pybridge_available()
#' path <- tempfile()
#' write_tfrecords(data.frame(x = 1:7), path)
#' write_index(path)
#' records <- dataset_indexed(read_tfrecords(path))
#' length(records)
#' records[[5]]
#' @export
dataset_indexed <- function(dataset, index_files = NULL) {
  add_stage(dataset, "indexed", if (!is.null(index_files)) as_paths(index_files, "index_files"))
}

#' @rdname dataset_indexed
#' @export
write_index <- function(filenames, index_files = NULL, overwrite = FALSE) {
  index_files <- if (!is.null(index_files)) as_paths(index_files, "index_files")
  invisible(call_core("index", as_paths(filenames, "filenames"), index_files, overwrite = overwrite))
}
