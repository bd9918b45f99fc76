template:
  bootstrap: 5

reference:
  - title: Padding in one call
    contents: [pad, unpad, shape]
  - title: Sources
    contents: [has_concept("sources")]
  - title: Stages
    contents: [has_concept("stages")]
  - title: Batching
    contents: [has_concept("batching")]
  - title: Results
    contents: [has_concept("results"), dataset-methods]
  - title: TFRecord files
    contents: [has_concept("TFRecord functions")]
  - title: Sparse, ragged and optional values
    contents: [has_concept("values")]
  - title: The package
    contents: [pybridge-package, pybridge_available]

articles:
  - title: Guides
    navbar: ~
    contents: [pybridge, data-frames, tfdatasets, both-languages]
