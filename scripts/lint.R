# Lints all R code: the package with its tests, the vignettes, the examples, the benchmarks and this folder.
folders <- c("vignettes", "examples", "benchmarks", "scripts", "tests")
found <- c(list(lintr::lint_package("r-package")), lapply(folders, lintr::lint_dir))
for (lints in found[lengths(found) > 0]) print(lints)
quit(status = as.integer(any(lengths(found) > 0)))
