# Lints all R code: the package with its tests, the vignettes, the examples, the benchmarks and this folder.
folders <- c("r-package/R", "r-package/tests", "vignettes", "examples", "benchmarks", "scripts", "tests")
found <- lapply(list.files(folders, "[.](R|Rmd)$", recursive = TRUE, full.names = TRUE), lintr::lint)
for (lints in found[lengths(found) > 0]) print(lints)
quit(status = as.integer(any(lengths(found) > 0)))
