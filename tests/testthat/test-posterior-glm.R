# Small data, so that the priors and the Jacobians matter.
small_data <- function(rows = 30) {
  withr::local_seed(4)
  data <- data.frame(a = rnorm(rows, 2), b = runif(rows), w = runif(rows, 0.5, 2))
  data$o <- rnorm(rows, sd = 0.2)
  eta <- 0.5 * (data$a - 2) - data$b + 1
  data$real <- exp(eta) + rnorm(rows)
  data$count <- rnbinom(rows, 3, mu = exp(eta))
  data$size <- rgamma(rows, 4, 4 / exp(eta))
  data$hits <- rbinom(rows, 3, plogis(eta))
  data$class <- cut(eta + rlogis(rows), c(-Inf, 0, 1.2, Inf), c("p", "q", "r"))
  data
}

data <- small_data()
x <- cbind(data$a, data$b)
at_means <- function(theta) theta[1] + sum(colMeans(x) * theta[2:3])
coefficient_prior <- function(theta) {
  dnorm(at_means(theta), 0.5, 2, log = TRUE) + log_student(theta[2:3], 4, c(0, -0.5), c(1, 2))
}
successes <- function(inverse) function(eta, aux) dbinom(data$hits, 3, inverse(eta), log = TRUE)
gamma_rows <- function(mean, shape) dgamma(data$size, shape, shape / mean, log = TRUE)

cases <- list(
  list(quote(real), gaussian(), function(eta, aux) dnorm(data$real, eta, aux, log = TRUE)),
  list(quote(real), gaussian("log"), function(eta, aux) dnorm(data$real, exp(eta), aux, TRUE)),
  list(quote(cbind(hits, 3 - hits)), binomial(), successes(plogis)),
  list(quote(cbind(hits, 3 - hits)), binomial("probit"), successes(pnorm)),
  list(quote(cbind(hits, 3 - hits)), binomial("cloglog"), successes(function(e) -expm1(-exp(e)))),
  list(quote(count), poisson(), function(eta, aux) dpois(data$count, exp(eta), log = TRUE)),
  list(quote(count), neg_binomial_2(), function(eta, aux) {
    dnbinom(data$count, aux, mu = exp(eta), log = TRUE)
  }),
  list(quote(size), Gamma("log"), function(eta, aux) gamma_rows(exp(eta), aux)),
  list(quote(size), Gamma(), function(eta, aux) {
    if (min(eta) > 0) gamma_rows(1 / eta, aux) else -Inf
  })
)

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("each family and link has the stated posterior on", name), {
    for (case in cases) {
      fit <- quiet_fit(
        eval(bquote(.(case[[1]]) ~ a + b + offset(o))), data, case[[2]],
        weights = w, prior = student_t(4, c(0, -0.5), c(1, 2)), prior_intercept = normal(0.5, 2),
        prior_aux = if (!case[[2]]$family %in% c("binomial", "poisson")) exponential(1, TRUE),
        weights_are = "counts", device = device, draws = 500
      )
      aux <- fit$sets$aux
      scale <- if (case[[2]]$family == "gaussian") sd(data$real) else 1
      log_density <- function(theta) {
        rows <- case[[3]](theta[1] + drop(x %*% theta[2:3]) + data$o, exp(theta[4]))
        by_aux <- if (length(aux) > 0) theta[4] - exp(theta[4]) / scale else 0
        sum(data$w * rows) + coefficient_prior(theta) + by_aux
      }
      label <- paste(case[[2]]$family, case[[2]]$link)
      expect_posterior(free_draws(fit, logged = aux), log_density, label, proposals = 3000)
    }
  })

  test_that(paste("ordinal and categorical responses have the stated posterior on", name), {
    y <- as.integer(data$class)
    fit <- quiet_fit(class ~ a + b, data, ordered_logistic(), prior = normal(0, 1), device = device)
    expect_posterior(free_draws(fit), function(theta) {
      if (theta[4] <= theta[3]) {
        return(-Inf)
      }
      cuts <- c(-Inf, theta[3:4], Inf)
      eta <- drop(x %*% theta[1:2])
      sum(log(plogis(cuts[y + 1] - eta) - plogis(cuts[y] - eta))) - sum(theta[1:2]^2) / 2 +
        sum(dnorm(theta[3:4] - mean(eta), 0, 2.5, log = TRUE))
    })
    fit <- quiet_fit(class ~ a + b, data, categorical(), prior = normal(0, 1), device = device)
    expect_posterior(free_draws(fit), function(theta) {
      beta <- matrix(theta, 3)
      eta <- cbind(0, cbind(1, x) %*% beta)
      sum(eta[cbind(seq_along(y), y)] - log(rowSums(exp(eta)))) - sum(beta[-1, ]^2) / 2 +
        sum(dnorm(colMeans(eta)[-1], 0, 2.5, log = TRUE))
    })
  })
}

test_that("every kind of prior has its stated density, under either algorithm", {
  rows <- function(theta, sigma) {
    sum(dnorm(data$real, theta[1] + x %*% theta[2:3], sigma, log = TRUE))
  }
  for (algorithm in c("split_hmc", "nuts")) {
    fit <- quiet_fit(real ~ a + b, data,
      prior = laplace(0.2, 0.3), prior_intercept = cauchy(0, 0.5), prior_aux = inv_gamma(8, 3),
      algorithm = algorithm
    )
    expect_equal(fit$run$algorithm, algorithm)
    expect_posterior(free_draws(fit, logged = "sigma"), function(theta) {
      rows(theta, exp(theta[4])) - sum(abs(theta[2:3] - 0.2)) / 0.3 +
        log_student(at_means(theta), 1, 0, 0.5) - 8 * theta[4] - 3 / exp(theta[4])
    })
  }
  fit <- quiet_fit(real ~ a + b, data, prior = exponential(2), prior_aux = constant(1.5))
  expect_true(all(as.array(fit)[, , "sigma"] == 1.5))
  expect_posterior(free_draws(fit, 1:3, logged = c("a", "b")), function(theta) {
    natural <- c(theta[1], exp(theta[2:3]))
    rows(natural, 1.5) + sum(theta[2:3] - 2 * natural[2:3]) +
      dnorm(at_means(natural), mean(data$real), 2.5 * sd(data$real), log = TRUE)
  })
})

test_that("the horseshoe has the posterior of its documented prior", {
  fit <- quiet_fit(real ~ a + b, data,
    prior = hs(global_scale = 0.5, slab_scale = 2), prior_intercept = NULL,
    prior_aux = exponential(1), draws = 2000
  )
  withr::local_seed(5)
  count <- 1e6
  sigma <- exp(rnorm(count, log(median(as.array(fit)[, , "sigma"])), 0.25))
  scales <- abs(rcauchy(count)) * 0.5 * sigma * matrix(abs(rcauchy(2 * count)), count)
  beta <- rnorm(2 * count) / sqrt(1 / scales^2 + rgamma(count, 2, 8))
  centred <- scale(cbind(data$real, x), scale = FALSE)
  squares <- rowSums((cbind(1, -beta) %*% t(chol(crossprod(centred))))^2)
  log_weights <- -(nrow(data) - 1) * log(sigma) - squares / (2 * sigma^2) - sigma -
    dlnorm(sigma, mean(log(sigma)), 0.25, log = TRUE)
  weights <- exp(log_weights - max(log_weights))
  expect_gt(sum(weights)^2 / sum(weights^2), 3000)
  exact <- colSums(weights * cbind(beta, sigma)) / sum(weights)
  found <- fit$statistics[c("a", "b", "sigma"), ]
  expect_lt(max(abs(found[, "mean"] - exact) / found[, "sd"]), 0.1)
})

test_that("draws from the prior have its quantiles", {
  fit <- quiet_fit(real ~ a + b, data,
    prior = cauchy(1, 2), prior_aux = normal(1, 2), prior_PD = TRUE
  )
  expect_quantiles(as.array(fit)[, , "a"], function(p) qcauchy(p, 1, 2))
  below_zero <- pnorm(0, 1, 2)
  truncated <- function(p) qnorm(below_zero + p * (1 - below_zero), 1, 2)
  expect_quantiles(as.array(fit)[, , "sigma"], truncated)
})

test_that("flat priors give the least-squares t posterior however bad the conditioning", {
  withr::local_seed(6)
  wide <- data.frame(x = seq(3, 9, length.out = 60), y = rnorm(60))
  fit <- quiet_fit(y ~ poly(x, 10, raw = TRUE), wide,
    prior = NULL, prior_intercept = NULL, prior_aux = NULL
  )
  # The highest power's coefficient is the highest orthogonal polynomial's, rescaled.
  orthogonal <- poly(wide$x, 10)
  leading <- 1 / sqrt(attr(orthogonal, "coefs")$norm2[12])
  exact <- coef(summary(lm(wide$y ~ orthogonal)))[11, 1:2] * leading
  expect_quantiles(as.array(fit)[, , 11], function(p) {
    exact[1] + exact[2] * sqrt(49 / 48) * qt(p, 48)
  })
})

test_that("a linear model with more columns than rows has the right sigma", {
  withr::local_seed(7)
  x <- matrix(rnorm(25 * 40), 25)
  y <- rnorm(25, x[, 1], 2)
  fit <- fit_glm_matrix(x, y,
    prior = normal(0, 0.3), prior_intercept = normal(0, 1), prior_aux = exponential(1),
    device = cpu(), seed = 1, refresh = 0
  )
  explained <- 1 + 0.09 * tcrossprod(scale(x, scale = FALSE))
  expect_posterior(free_draws(fit, "sigma"), function(sigma) {
    if (sigma <= 0) {
      return(-Inf)
    }
    root <- chol(explained + diag(sigma^2, 25))
    -sum(log(diag(root))) - sum(backsolve(root, y, transpose = TRUE)^2) / 2 - sigma
  }, proposals = 3000)
})
