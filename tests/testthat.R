library(testthat)
library(clbayes)

# CRAN has little time, so it runs these files. NOT_CRAN=true runs all.
on_cran <- c(
  "device", "diagnostics", "families", "fit-saved", "improper", "priors", "random-models",
  "size-limits", "smoke", "user-text"
)
only <- if (Sys.getenv("NOT_CRAN") != "true") paste0("^(", paste(on_cran, collapse = "|"), ")$")
test_check("clbayes", filter = only)
