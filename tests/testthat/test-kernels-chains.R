# A compiler that runs work-items in the lanes of a vector can mix up neighbours. With 3, 5, 6 or 7
# chains, those hold different chains in different vectors.
for (key in family_keys) {
  test_that(paste("each of 1 to 8 chains gets its own likelihood in", key), {
    set.seed(8)
    for (chains in 1:8) {
      problem <- pass_problem(key, 70, 3, chains, extras = chains > 4)
      found <- with_tuning("shaped=0", run_gradient(problem, test_opencl()))
      expect_equal(found, run_gradient(problem, cpu(1)), tolerance = 1e-12)
    }
  })

  test_that(paste("each of 2 to 8 chains gets its own remainder in single precision in", key), {
    set.seed(8)
    for (chains in 2:8) {
      problem <- around_reference(pass_problem(key, 70, 3), 0.08 * seq_len(chains - 1))
      with_tuning("shaped=0", expect_remainders(problem))
    }
  })
}

test_that("a fit with 3, 5, 6 or 7 chains finds its dispersion in each of them", {
  set.seed(8)
  data <- data.frame(x = rnorm(300))
  data$count <- rnbinom(300, size = 2, mu = exp(1 + data$x / 2))
  data$time <- rgamma(300, shape = 2, rate = 2 / exp(1 + data$x / 2))
  for (model in list(list(count ~ x, neg_binomial_2()), list(time ~ x, Gamma("log")))) {
    dispersions <- function(chains, device) {
      as.array(suppressWarnings(fit_glm(
        model[[1]], data, model[[2]],
        chains = chains, draws = 150, warmup = 100, seed = 1, refresh = 0, device = device
      )))[, , 3]
    }
    wanted <- dispersions(4, cpu(1))
    for (chains in c(3, 5, 6, 7)) {
      found <- colMeans(dispersions(chains, test_opencl()))
      expect_lt(max(abs(found - mean(wanted))), sd(wanted))
    }
  }
})
