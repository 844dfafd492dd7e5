weighted_data <- withr::with_seed(1, {
  d <- data.frame(x = rnorm(60), g = gl(10, 6), w = 40 * exp(rnorm(60)))
  d$y <- rnorm(60, 1 + d$x + rnorm(10)[d$g], 5 / sqrt(d$w))
  d$size <- rgamma(60, 0.05 * d$w, 0.05 * d$w / exp(d$x))
  d
})

test_that("precisions give lm()'s fit, and their unit changes only sigma's", {
  d <- weighted_data
  best <- lm(y ~ x, d, weights = w)
  fit <- expect_no_warning(quick_fit(y ~ x, d, weights = w, weights_are = "precisions"))
  expect_near_estimates(fit, best)
  expect_within(c(se(fit), sigma(fit)) / c(sqrt(diag(vcov(best))), sigma(best)), rep(1, 3), 0.07)
  expect_output(print(fit), "Weights: +precisions")
  other <- update(fit, weights = w / 1e4)
  expect_equal(as.matrix(other) * rep(c(1, 1, 100), each = 4000), as.matrix(fit), tolerance = 1e-4)
  both <- quick_fit(cbind(y, size) ~ x, d, multi_normal(), weights = w, weights_are = "precisions")
  expect_within(sigma(both)[["y"]] / sigma(best), 1, 0.05)
})

test_that("spelt-out priors under precisions refer to a row of weight 1", {
  d <- transform(weighted_data, w = 25)
  # Every row then has a fifth of sigma.
  priors <- list(
    list(prior_aux = normal(0, 1), prior_covariance = decov(scale = 0.1)),
    list(prior_aux = normal(0, 0.2), prior_covariance = decov(scale = 0.5))
  )
  fit <- function(...) {
    arguments <- c(list(y ~ x + (1 | g), d, seed = 1, refresh = 0), ...)
    suppressWarnings(as.matrix(do.call(fit_glm, arguments)))
  }
  weighted <- fit(list(weights = d$w, weights_are = "precisions"), priors[[1]])
  weighted[, "sigma"] <- weighted[, "sigma"] / 5
  plain <- fit(priors[[2]])
  expect_within(colMeans(weighted), colMeans(plain), 0.15 * apply(plain, 2, sd))
})

for (device in test_devices()) {
  test_that(paste("precisions multiply a Gamma row's shape on", format(device)), {
    d <- weighted_data
    fit <- quick_fit(size ~ 0 + offset(x), d, Gamma("log"),
      weights = w, weights_are = "precisions", prior_aux = exponential(1), device = device
    )
    shapes <- seq(0.005, 0.2, length.out = 2000)
    density <- vapply(shapes, function(shape) {
      sum(dgamma(d$size, d$w * shape, d$w * shape / exp(d$x), log = TRUE)) - shape
    }, 0)
    density <- proportions(exp(density - max(density)))
    mean <- sum(shapes * density)
    sd <- sqrt(sum((shapes - mean)^2 * density))
    expect_within(c(mean(as.matrix(fit)), sd(as.matrix(fit))), c(mean, sd), 0.1 * sd)
  })
}

test_that("the short sum for Gamma precisions equals that over the rows", {
  fixed <- function(shape) shape * log(shape) - shape - lgamma(shape)
  withr::local_seed(1)
  for (spread in c(0, 0.3, 3)) {
    weights <- exp(rnorm(500, sd = spread))
    weights <- weights / mean(weights)
    short <- gamma_precisions(c(0, weights))
    for (shape in c(0.01, 1, 80)) {
      whole <- sum(fixed(weights * shape) - weights * fixed(shape))
      expect_within(sum(short$coefficients * fixed(short$nodes * shape)), whole, 1e-7)
    }
  }
})

test_that("sampling weights are counts that sum to the effective sample size", {
  d <- weighted_data
  rescaled <- d$w * sum(d$w) / sum(d$w^2)
  fit <- expect_no_warning(
    quick_fit(y > 1 ~ x, d, binomial(), weights = w, weights_are = "sampling")
  )
  counted <- quick_fit(y > 1 ~ x, d, binomial(), weights = rescaled, weights_are = "counts")
  expect_equal(as.matrix(fit), as.matrix(counted), tolerance = 1e-6)
  sds <- function(fit) apply(as.matrix(fit), 2, sd)
  expect_within(sds(add_draws(fit, 3000)) / sds(fit), c(1, 1), 0.1)
})

test_that("weights that are not whole are counts, with a warning where the reading matters", {
  d <- weighted_data
  ambiguous <- function(code) {
    expect_warning(code, "weights_are", class = "clbayes_ambiguous_weights")
  }
  ambiguous(fit <- quick_fit(y ~ x, d, weights = w))
  expect_identical(fit$draws, quick_fit(y ~ x, d, weights = w, weights_are = "counts")$draws)
  ambiguous(quick_fit(y > 1 ~ x, d, binomial(), weights = w / mean(w)))
  ambiguous(fit_glm_matrix(d$x, d$y, weights = d$w, refresh = 0, seed = 1))
  expect_no_warning(quick_fit(y ~ x, d, weights = round(w)))
  expect_no_warning(quick_fit(y ~ x, d, weights = w, prior_aux = constant(1)))
  expect_no_warning(quick_fit(y ~ x, d, weights = 1 + x / 1000))
})

test_that("a reading that cannot hold is refused", {
  d <- weighted_data
  expect_bad_input(quick_fit(y ~ x, d, weights = w, weights_are = "survey"), "must be one of")
  expect_bad_input(quick_fit(y ~ x, d, weights_are = "sampling"), "without `weights`")
  shares <- data.frame(p = c(0.2, 0.5), n = 10)
  expect_bad_input(
    quick_fit(p ~ 1, shares, binomial(), weights = n, weights_are = "sampling"), "trials"
  )
})
