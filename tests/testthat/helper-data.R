# A fit of a few draws, for tests of what reaches the sampler. Only warnings about data get through.
brief_fit <- function(fitter, ...) {
  settings <- list(chains = 1, draws = 50, seed = 1, refresh = 0, device = cpu(1))
  call <- as.call(c(substitute(fitter), as.list(substitute(list(...)))[-1], settings))
  of_data <- paste0("clbayes_", c(
    "similar_levels", "numbers_as_text", "missing_as_level", "blank_cells", "invalid_text"
  ))
  withCallingHandlers(eval(call, parent.frame()), clbayes_warning = function(warning) {
    if (!inherits(warning, of_data)) invokeRestart("muffleWarning")
  })
}

expect_same_draws <- function(fit, reference) {
  testthat::expect_identical(as.array(fit), as.array(reference))
}
