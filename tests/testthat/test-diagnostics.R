summarise_array <- function(x, probs = c(0, 0.1, 0.77, 1), threads = 2) {
  .Call(ffi_summarise_draws, x, probs, threads)
}

by_posterior <- function(x, probs = c(0, 0.1, 0.77, 1)) {
  suppressWarnings(unname(c(
    mean(x), sd(x), median(x), mad(x), posterior::rhat(x), posterior::ess_bulk(x),
    posterior::ess_tail(x), posterior::mcse_mean(x), quantile(x, probs)
  )))
}

test_that("summaries and diagnostics agree with the posterior package", {
  skip_if_not_installed("posterior")
  withr::local_seed(1)
  for (iterations in c(14, 101, 1500)) {
    for (chains in c(1, 4)) {
      series <- function(rho) {
        as.vector(stats::filter(rnorm(iterations * chains), rho, method = "recursive"))
      }
      x <- c(
        series(0), series(-0.5), series(0.9), exp(series(0.3) * 3), round(series(0.5) * 4),
        series(0.999) + rep(seq_len(chains), each = iterations) * 30
      )
      x <- array(x, c(iterations, chains, 6))
      expected <- t(vapply(1:6, function(j) by_posterior(matrix(x[, , j], iterations)), 0 * 1:12))
      expect_equal(summarise_array(x), expected, tolerance = 1e-9)
    }
  }
})

test_that("diagnostics are NA where they have no meaning", {
  constant <- summarise_array(array(3, c(20, 2, 1)), 0.5)
  expect_equal(drop(constant), c(3, 0, 3, 0, NA, NA, NA, NA, 3))
  expect_true(all(is.na(summarise_array(array(c(1:39, Inf), c(20, 2, 1))))))
  expect_equal(drop(summarise_array(array(2, c(1, 1, 1)), 0.5)), c(2, NA, 2, 0, NA, NA, NA, NA, 2))
  expect_equal(dim(summarise_array(array(0, c(5, 2, 0)))), c(0, 12))
  expect_error(summarise_array(array(0, c(5, 2, 1)), 2), "probs", class = "clbayes_bad_input")
})

test_that("diagnostics do not depend on a parameter's scale", {
  withr::local_seed(2)
  x <- rnorm(400)
  both <- summarise_array(array(c(x, x * 2^-80), c(100, 4, 2)))
  expect_equal(both[1, 5:7], both[2, 5:7])
})
