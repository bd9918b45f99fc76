# R, and the Python that rpy2 is built against. `make env` installs these; no conda tool is needed.
name: pybridge
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - rpy2>=3.6
  - r-base=4.5
  - r-reticulate>=1.41
  - r-bit64
  - r-cli
  - r-coro
  - r-magrittr
  - r-matrix
  - r-rlang
  - r-data.table
  - r-knitr
  - r-lintr
  - r-pkgdown
  - r-remotes
  - r-rmarkdown
  - r-roxygen2
  - r-testthat
  - r-tibble
  - r-withr
  - r-zeallot
  - pandoc
  - qpdf
