draw_from <- function(problem, device, seed = 1) {
  pointwise_matrix(problem$data, problem$draws, "predict", device, seed)
}

# Pearson's test over cells of about equal chance, at a level that leaves room for many tests.
expect_distribution <- function(x, quantile, cdf, label) {
  cuts <- unique(quantile(c(0.001, 0.01, 1:19 / 20, 0.99, 0.999)))
  cuts <- cuts[cdf(cuts) < 1 - 5e-4]
  counts <- tabulate(findInterval(x, cuts, left.open = TRUE) + 1, length(cuts) + 1)
  expect_gt(chisq.test(counts, p = diff(c(0, cdf(cuts), 1)))$p.value, 1e-5, label = label)
}

for (name in names(test_devices())) {
  device <- resolve_device(test_devices()[[name]])
  count <- 50000

  test_that(paste("continuous draws have their distributions on", name), {
    x <- draw_from(fixed_problem("gaussian_identity", 2, count, 3), device)
    expect_distribution(x, function(p) qnorm(p, 2, 3), function(q) pnorm(q, 2, 3), "normal")
    for (shape in c(0.05, 0.9, 1, 7, 1e9)) {
      x <- draw_from(fixed_problem("gamma_log", log(4), count, shape), device) * shape / 4
      expect_distribution(x, function(p) qgamma(p, shape), function(q) pgamma(q, shape), shape)
    }
  })

  test_that(paste("counts have their distributions on", name), {
    means <- c(0.02, 1, 9.9, 10.1, 70, 1e5, 1e12)
    x <- draw_from(fixed_problem("poisson_log", log(means), count), device)
    Map(function(k, mean) {
      expect_distribution(x[, k], function(p) qpois(p, mean), function(q) ppois(q, mean), mean)
    }, seq_along(means), means)

    for (size in c(0.3, 20)) {
      x <- draw_from(fixed_problem("neg_binomial_2_log", log(12), count, size), device)
      cdf <- function(q) pnbinom(q, size, mu = 12)
      expect_distribution(x, function(p) qnbinom(p, size, mu = 12), cdf, size)
    }

    trials <- c(1, 2, 19, 21, 40, 1000, 1000, 1e9)
    chance <- c(0.3, 0.9, 0.5, 0.5, 0.7, 0.995, 0.02, 0.4)
    x <- draw_from(fixed_problem("binomial_logit", qlogis(chance), count, trials = trials), device)
    Map(function(k, n, chance) {
      cdf <- function(q) pbinom(q, n, chance)
      expect_distribution(x[, k], function(p) qbinom(p, n, chance), cdf, paste(n, chance))
    }, seq_along(trials), trials, chance)
  })

  test_that(paste("classes are drawn with their chances on", name), {
    for (key in c("ordered_logistic", "categorical")) {
      others <- c(-1, 0.5, if (key == "ordered_logistic") 2)
      problem <- fixed_problem(key, 0.4, count, others, classes = 4)
      chances <- pointwise_matrix(problem$data, problem$draws, "epred", device)[1, 1, ]
      expect_gt(chisq.test(tabulate(draw_from(problem, device), 4), p = chances)$p.value, 1e-5)
    }
  })

  test_that(paste("draws are independent across rows, draws and seeds on", name), {
    problem <- fixed_problem("gaussian_identity", double(300), 300, 1)
    x <- draw_from(problem, device)
    pairs <- list(
      cbind(c(x[-1, ]), c(x[-300, ])), cbind(c(x[, -1]), c(x[, -300])),
      cbind(c(x), c(draw_from(problem, device, 2)))
    )
    for (pair in pairs) expect_lt(max(abs(c(cor(pair)[2], cor(pair^2)[2]))), 4.5 / 300)
    expect_identical(anyDuplicated(c(x)), 0L)
  })

  test_that(paste("extreme predictors give limits or NaN, and never hang, on", name), {
    draw <- function(...) c(draw_from(fixed_problem(..., count = 1), device))
    eta <- c(-800, 800, NaN)
    expect_identical(draw("poisson_log", eta), c(0, Inf, NaN))
    expect_identical(draw("neg_binomial_2_log", eta, aux = 2), c(0, Inf, NaN))
    expect_identical(draw("binomial_logit", c(eta, 0), trials = c(50, 50, 50, 0)), c(0, 50, NaN, 0))
    expect_identical(draw("ordered_logistic", eta, aux = 0:1, classes = 3), c(1, 3, NaN))
    expect_identical(draw("categorical", eta, classes = 2), c(1, 2, NaN))
    expect_identical(draw("gamma_inverse", -1, aux = 2), NaN)
    expect_identical(draw("gamma_log", 0, aux = NaN), NaN)
  })

  test_that(paste("a seed gives the same draws at every width, and their summaries, on", name), {
    set.seed(1)
    for (key in c("gamma_log", "neg_binomial_2_log", "binomial_logit")) {
      problem <- draws_problem(key, 50, 301, 0.5, extras = TRUE)
      problem$data$trials <- problem$data$trials * 9
      wanted <- draw_from(problem, resolve_device(cpu()), 2^53)
      for_each_width(device, function(device) {
        expect_equal(draw_from(problem, device, 2^53), wanted)
      })
      expect_equal(
        pointwise_summary(problem$data, problem$draws, "predict", device, c(0.05, 0.95), 2^53),
        reference_summary(wanted, c(0.05, 0.95))
      )
    }
  })
}
