grouped_data <- function(rows, levels, seed = 1) {
  withr::local_seed(seed)
  data <- data.frame(x = rnorm(rows), v = rnorm(rows))
  data$g <- factor(sample(rep_len(seq_len(levels[1]), rows)))
  data$h <- factor(sample(rep_len(seq_len(levels[2]), rows)))
  data$eta <- 0.5 * data$x + rnorm(levels[1])[data$g] + rnorm(levels[2], sd = 0.5)[data$h]
  data$y <- data$eta + rnorm(rows)
  data
}

indicators <- function(group) outer(as.integer(group), seq_len(nlevels(group)), "==") + 0

log_normal <- function(y, covariance) {
  root <- chol(covariance)
  -sum(log(diag(root))) - sum(backsolve(root, y, transpose = TRUE)^2) / 2
}

unit_priors <- list(prior = normal(0, 1), prior_intercept = normal(0, 1), refresh = 0, seed = 1)
unit_fit <- function(formula, data, ...) do.call(fit_glm, c(list(formula, data, ...), unit_priors))

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("crossed terms have the marginal posterior of their scales on", name), {
    data <- grouped_data(40, c(8, 5))
    fit <- unit_fit(y ~ x + (1 | g) + (1 | h), data,
      prior_aux = exponential(1), prior_covariance = decov(), device = device
    )
    fixed <- 1 + tcrossprod(data$x - mean(data$x))
    by_g <- tcrossprod(indicators(data$g))
    by_h <- tcrossprod(indicators(data$h))
    draws <- free_draws(fit, c("sigma", fit$sets$Sigma))
    draws[, , 2:3] <- sqrt(draws[, , 2:3])
    expect_posterior(draws, function(s) {
      if (min(s) <= 0) {
        return(-Inf)
      }
      covariance <- fixed + diag(s[1]^2, 40) + s[2]^2 * by_g + s[3]^2 * by_h
      log_normal(data$y, covariance) - s[1] + sum(dexp(s[2:3], 1 / s[1], log = TRUE))
    }, proposals = 3000)
  })

  test_that(paste("a binary model matches quadrature over its effects on", name), {
    data <- grouped_data(120, c(30, 2))
    data$y <- withr::with_seed(2, rbinom(120, 1, plogis(data$eta)))
    fit <- unit_fit(y ~ x + (1 | g), data, binomial(),
      prior_covariance = normal(0, 2), device = device
    )
    nodes <- seq(-5, 5, by = 0.4)
    members <- indicators(data$g)
    draws <- free_draws(fit, c("(Intercept)", "x", fit$sets$Sigma))
    draws[, , 3] <- sqrt(draws[, , 3])
    expect_posterior(draws, function(theta) {
      if (theta[3] <= 0) {
        return(-Inf)
      }
      eta <- outer(theta[1] + theta[2] * data$x, theta[3] * nodes, "+")
      by_level <- exp(crossprod(members, plogis((2 * data$y - 1) * eta, log.p = TRUE)))
      sum(log(by_level %*% dnorm(nodes))) -
        ((theta[1] + theta[2] * mean(data$x))^2 + theta[2]^2 + theta[3]^2 / 4) / 2
    }, proposals = 3000)
  })
}

test_that("correlated slopes have the marginal posterior of their covariance", {
  data <- grouped_data(48, c(8, 2))
  fit <- unit_fit(y ~ x + (x | g), data,
    prior_aux = constant(1), prior_covariance = decov(2, 3, 2, 0.5), device = cpu()
  )
  fixed <- 1 + tcrossprod(data$x - mean(data$x)) + diag(48)
  same <- tcrossprod(indicators(data$g))
  z <- cbind(1, data$x)
  draws <- free_draws(fit, fit$sets$Sigma)
  draws[, , 2] <- atanh(draws[, , 2] / sqrt(draws[, , 1] * draws[, , 3]))
  draws[, , -2] <- log(draws[, , -2])
  expect_posterior(draws, function(theta) {
    variances <- exp(theta[-2])
    covariance <- diag(variances)
    covariance[2:3] <- tanh(theta[2]) * sqrt(prod(variances))
    spread <- sqrt(mean(variances))
    log_normal(data$y, fixed + same * (z %*% covariance %*% t(z))) +
      dgamma(spread, 2, 2, log = TRUE) + log(spread) + 3 * sum(log(variances / sum(variances))) +
      2 * log1p(-tanh(theta[2])^2)
  }, proposals = 3000)
})

test_that("decov() with three coefficients is the documented prior", {
  fit <- unit_fit(y ~ x + (x + v | g), grouped_data(40, c(4, 2)),
    prior_aux = constant(2), prior_covariance = decov(1.5, 2, 3, 0.5), prior_PD = TRUE,
    device = cpu(), draws = 2000
  )
  entry <- function(k) as.array(fit)[, , fit$sets$Sigma[k]]
  total <- entry(1) + entry(4) + entry(6)
  expect_quantiles(sqrt(total / 3), function(p) qgamma(p, 3, scale = 2 * 0.5))
  for (k in c(1, 4, 6)) expect_quantiles(entry(k) / total, function(p) qbeta(p, 2, 4))
  for (at in list(c(2, 1, 4), c(3, 1, 6), c(5, 4, 6))) {
    correlation <- entry(at[1]) / sqrt(entry(at[2]) * entry(at[3]))
    expect_quantiles(correlation, function(p) 2 * qbeta(p, 2, 2) - 1)
  }
  effect <- as.array(fit)[, , "b[v g:3]"]
  expect_quantiles(effect / sqrt(entry(6)), qnorm)
})

test_that("ordinal and categorical models with groups recover their parameters", {
  withr::local_seed(3)
  data <- data.frame(x = rnorm(3000), g = gl(60, 50))
  effects <- scale(matrix(rnorm(120), 60)) %*% diag(c(1, 0.5))
  expect_covers <- function(fit, truth) {
    found <- fit$statistics[seq_along(truth), ]
    expect_lt(max(abs(found[, "mean"] - truth) / found[, "sd"]), 3.5)
    expect_lt(max(found[, "rhat"]), 1.02)
  }
  data$o <- cut(0.7 * data$x + effects[data$g, 1] + rlogis(3000), c(-Inf, -1, 0.5, Inf))
  ordinal <- quiet_fit(o ~ x + (1 | g), data, ordered_logistic(), draws = 500)
  expect_covers(ordinal, c(0.7, -1, 0.5, 1))
  eta <- cbind(0, 0.5 + data$x + effects[data$g, 1], -0.5 * data$x + effects[data$g, 2])
  data$k <- factor(max.col(eta - log(rexp(9000))))
  categorical <- quiet_fit(k ~ x + (1 | g), data, categorical(), draws = 500)
  expect_covers(categorical, c(0.5, 1, 0, -0.5, 1, 0.25))
})

test_that("crossed factors that keep to clusters mix well, whether or not they share a factor", {
  withr::local_seed(4)
  for (size in list(c(6000, 400, 100), c(6000, 1000, 400))) {
    cluster <- sample(20, size[1], TRUE)
    visited <- ifelse(runif(size[1]) < 0.98, cluster, sample(20, size[1], TRUE))
    a <- cluster + 20 * sample(0:(size[2] / 20 - 1), size[1], TRUE)
    b <- visited + 20 * sample(0:(size[3] / 20 - 1), size[1], TRUE)
    data <- data.frame(a, b, y = rnorm(size[2])[a] + rnorm(size[3])[b] + rnorm(size[1]))
    fit <- quiet_fit(y ~ (1 | a) + (1 | b), data, draws = 500)
    effects <- draw_statistics(fit$effects$draws)
    expect_gt(min(fit$statistics[, c("ess_bulk", "ess_tail")], effects[, "ess_bulk"]), 400)
  }
})

test_that("a map stretched along many directions keeps the exact gradient", {
  withr::local_seed(12)
  x <- Matrix::rsparsematrix(900, 410, 0.02, rand.x = runif)
  y <- rnorm(900)
  fit <- suppressWarnings(classes = "clbayes_warning", fit_glm_matrix(
    x, y,
    prior = normal(0, 3), chains = 2, draws = 5, seed = 1, refresh = 0, device = cpu(1)
  ))
  expect_lt(energy_error(fit, 100), 0.005)
})

test_that("sparse designs, narrow and wide, have the normal posterior of the dense algebra", {
  withr::local_seed(5)
  rows <- 1500
  designs <- list(
    narrow = Matrix::rsparsematrix(rows, 30, 0.1, rand.x = runif),
    overlapping = Matrix::rsparsematrix(rows, 450, 0.02, rand.x = runif),
    factors = Matrix::Matrix(cbind(
      indicators(factor(sample(rep_len(1:300, rows)))), indicators(gl(150, 10))
    ), sparse = TRUE)
  )
  for (name in names(designs)) {
    x <- designs[[name]]
    y <- as.vector(x %*% rnorm(ncol(x))) + rnorm(rows, 3)
    fit <- suppressWarnings(classes = "clbayes_warning", fit_glm_matrix(x, y,
      prior = normal(0.5, 1), prior_intercept = normal(0, 0.05), prior_aux = constant(1),
      device = cpu(), seed = 1, refresh = 0, draws = 500
    ))
    dense <- cbind(1, as.matrix(x))
    prior <- diag(c(0, rep(1, ncol(x)))) + tcrossprod(colMeans(dense)) / 0.05^2
    covariance <- solve(crossprod(dense) + prior)
    mean <- covariance %*% (crossprod(dense, y) + c(0, rep(0.5, ncol(x))))
    found <- fit$statistics[seq_along(mean), ]
    expect_lt(max(abs(found[, "mean"] - mean) / found[, "mcse_mean"]), 5, label = name)
    expect_lt(max(abs(found[, "sd"] / sqrt(diag(covariance)) - 1)), 0.15, label = name)
    expect_gt(min(found[, "ess_bulk"]), 400, label = name)
  }
})

test_that("the effects' summaries and thinned draws are those of all the draws", {
  data <- grouped_data(60, c(6, 4))
  all <- quiet_fit(y ~ (x | g), data, draws = 500)$effects
  few <- quiet_fit(y ~ (x | g), data, draws = 500, effect_draws = 7)$effects
  expect_equal(few$mean, apply(all$draws, 3, mean))
  expect_equal(few$sd, apply(all$draws, 3, sd))
  expect_identical(few$draws, all$draws[few$iterations, , ])
})

test_that("correlations within rounding of 1 do not trap a chain", {
  data <- grouped_data(200, c(7, 5))
  data$x <- data$x + 3
  for (seed in 1:3) {
    fit <- suppressWarnings(
      quiet_fit(v ~ x + (x | g), data, prior_covariance = decov(0.2, 0.2), seed = seed)
    )
    expect_lt(max(fit$statistics[c("(Intercept)", "x", "sigma"), "rhat"]), 1.05)
  }
})

test_that("fixed standard deviations are exact beside a free correlation", {
  fit <- quiet_fit(y ~ (x | g), grouped_data(60, c(6, 5)), prior_covariance = constant(0.7))
  expect_identical(unique(as.matrix(fit)[, "Sigma[g:x,x]"]), 0.7 * 0.7)
})
