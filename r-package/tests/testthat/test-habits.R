test_that("next_batch() gives NULL at the end and starts over", {
  dataset <- 1:3 %>% dataset_batch(2)
  expect_identical(replicate(4, next_batch(dataset), simplify = FALSE), list(1:2, 3L, NULL, 1:2))
})

test_that("length(), head() and as.list() work", {
  dataset <- range_dataset(0, 10)
  expect_identical(length(dataset), 10L)
  expect_identical(length(dataset_repeat(dataset)), Inf)
  expect_identical(length(dataset_filter(dataset, ~TRUE)), NA_integer_)
  expect_identical(head(dataset_repeat(dataset), 2), list(0L, 1L))
  expect_identical(as.list(dataset), as.list(0:9))
  expect_error(as.list(dataset_repeat(dataset)), "never ends", class = "pybridge_pipeline_error")
})

test_that("a batch can be destructured", {
  `%<-%` <- zeallot::`%<-%`
  values <- lengths <- NULL
  c(values, lengths) %<-% pad(list(1:2, 3L), return_lengths = TRUE)
  expect_identical(list(dim(values), lengths), list(c(2L, 2L), 2:1))
})

test_that("the iterator functions of pybridge, reticulate and coro work together", {
  elements <- list(samples$factor, samples$factor[2])
  for (dataset in list(list_dataset(elements), dataset_map(elements, identity))) {
    for (start in list(as_iterator, reticulate::as_iterator, coro::as_iterator, as_array_iterator)) {
      for (step in list(iter_next, reticulate::iter_next)) {
        it <- start(dataset)
        gc()
        expect_identical(list(step(it), step(it), step(it, "end")), c(elements, "end"))
      }
      for (drain in list(iterate, reticulate::iterate, coro::collect)) {
        expect_identical(drain(start(dataset)), elements)
      }
    }
    expect_identical(reticulate::iterate(dataset), elements)
    seen <- list()
    coro::loop(for (element in dataset) seen <- c(seen, list(element)))
    expect_identical(seen, elements)
  }
})

test_that("conditions pass through reticulate's iterator functions", {
  first <- function(f) reticulate::iter_next(reticulate::as_iterator(dataset_map(1:2, f)))
  expect_identical(tryCatch(first(function(x) warning("w")), warning = conditionMessage), "w")
  expect_error(first(function(x) rlang::abort("e", class = "mine")), class = "mine")
  expect_identical(suppressWarnings(first(function(x) as.integer("a"))), NA_integer_)
})

test_that("our iterator functions pass on what is not ours", {
  expect_identical(iterate(reticulate::r_to_py(list(1, 2), convert = TRUE)), c(1, 2))
  expect_identical(iter_next(as_iterator(list("a"))), "a")
})

test_that("print() shows the stages, fields, types and shapes", {
  chicks <- sequence_dataset(ChickWeight, c("Chick", "Diet"), features = c("Time", "weight"))
  expect_snapshot({
    dataset_padded_batch(dataset_shuffle(chicks), 8, return_lengths = TRUE)
    dataset_repeat(dataset_map(1:3, identity))
    element_spec(list(list(ragged(list(1, 2:3)), sparse_tensor(1, "a", 3))))
    sparse_tensor(rbind(c(2, 1), c(1, 2)), c("a", "b"), c(2, 2))
    ragged(list(1:2, 3L))
    fixed_len_feature(shape(6), "float32", NA)
  })
})

test_that("long collects and writes show progress", {
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE)
  shown <- function(code) paste(cli::ansi_strip(capture_messages(code)), collapse = "")
  expect_match(shown(dataset_collect(1:1000)), "Collecting")
  path <- withr::local_tempfile()
  messages <- shown(write_tfrecords(data.frame(x = 1:50000), path))
  expect_match(messages, "Writing")
})

test_that("a dataset restored by readRDS() works", {
  scale <- 2L
  path <- records_file(data.frame(x = 1:3))
  datasets <- list(
    zip_datasets(list(1:2, 3L), samples$factor) |> dataset_map(function(x, y) list(x * scale, y)),
    dataset_padded_batch(dataset_shuffle(sequence_dataset(ChickWeight, "Chick")), 7, padding_values = NA),
    read_tfrecords(path, infer_schema(path)),
    dataset_split(1:20, c(0.5, 0.5))[[2]]
  )
  for (dataset in datasets) {
    expect_identical(as.list(unserialize(serialize(dataset, NULL))), as.list(dataset))
  }
  restored <- function(x) unserialize(serialize(x, NULL))
  expect_error(iter_next(restored(as_iterator(datasets[[1]]))), "another R process", class = "pybridge_pipeline_error")
  expect_error(as.list(restored(as_dataset(python("pb.Dataset.range(2)")))), class = "pybridge_pipeline_error")
})

test_that("a dataset works under mclapply(), or says why not", {
  skip_on_os("windows")
  in_children <- function(f) parallel::mclapply(1:2, function(i) tryCatch(f(i), error = conditionMessage), mc.cores = 2)
  dataset <- dataset_map(1:4, ~ .x * 2L)
  it <- as_iterator(dataset)
  expect_identical(in_children(function(i) values_of(dataset_shard(dataset, 2, i - 1))), list(c(2L, 6L), c(4L, 8L)))
  expect_match(in_children(function(i) iter_next(it))[[1]], "another R process")

  ahead <- as_iterator(dataset_prefetch(dataset_repeat(1:4), 2))
  iter_next(ahead)
  expect_match(in_children(function(i) values_of(dataset))[[1]], "forked")
  ahead(close = TRUE)
  expect_identical(in_children(function(i) values_of(dataset))[[1]], c(2L, 4L, 6L, 8L))
})

test_that("an iterator resumes exactly", {
  pipeline <- function(size = 3) {
    dataset_shuffle(1:20, 5) |>
      dataset_map(~ seq_len(.x %% 4)) |>
      dataset_padded_batch(size)
  }
  first <- as_iterator(pipeline())
  iter_next(first)
  state <- iterator_get_state(first)
  expect_identical(iterate(iterator_set_state(as_iterator(pipeline()), state)), iterate(first))
  expect_error(iterator_set_state(as_iterator(pipeline(4)), state), class = "pybridge_pipeline_error")
  expect_error(iterator_set_state(first, "{"), class = "pybridge_argument_error")
})

test_that("Python reads an R dataset as an ordinary one", {
  lengths_in_python <- python("lambda dataset: [len(element) for element in dataset]")
  expect_identical(reticulate::py_to_r(lengths_in_python(list_dataset(list(1:2, 3L)))), 2:1)
  expect_error(lengths_in_python(dataset_map(1:2, identity)), "only R can read it")
  expect_error(python("__import__('pickle').dumps")(dataset_map(1:2, identity)), "holds an R function")
  expect_identical(values_of(dataset_map(1:2, python("lambda x: x * 2"))), c(2L, 4L))
})
