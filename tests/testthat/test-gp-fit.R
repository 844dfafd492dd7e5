# The latent function's distribution at new points, given one draw of a fit of y ~ x + z with ard
# and the mean ~ group.
reference_latent <- function(draw, data, new, kernel) {
  k <- function(a, b) {
    reference_covariance(kernel, a[c("x", "z")], draw[["magnitude"]], draw[4:5], b[c("x", "z")])
  }
  linear <- function(rows) draw[[1]] + draw[[2]] * (rows$group == 2)
  noisy <- k(data, data) + diag(draw[["sigma"]]^2, nrow(data))
  list(
    mean = c(linear(new) + k(new, data) %*% solve(noisy, data$y - linear(data))),
    covariance = k(new, new) - k(new, data) %*% solve(noisy, k(data, new))
  )
}

fit_wavy <- function(data, ...) {
  fit_gp(y ~ x + z, data, "matern52", ~group, ard = TRUE, seed = 1, refresh = 0, ...)
}

wavy <- withr::with_seed(1, wavy_data(75))
wavy_fit <- fit_wavy(wavy, device = cpu())
new_rows <- data.frame(x = c(0.5, 0.6, 0.6, 9), z = 50, group = c("1", "2", "2", "1"), y = 4:7)

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("the posterior matches quadrature on", name), {
    data <- wavy[1:30, ]
    fit <- fit_gp(y ~ x, data,
      prior_magnitude = constant(1), prior_lengthscale = inv_gamma(4, 3), prior_aux = normal(0, 1),
      prior_intercept = normal(4, 0.5), draws = 500, seed = 1, refresh = 0, device = device
    )
    grid <- expand.grid(lengthscale = seq(0.1, 3, 0.05), sigma = seq(0.2, 1.4, 0.03))
    found <- mapply(function(lengthscale, sigma) {
      k <- reference_covariance("exp_quad", data$x, 1, lengthscale) + diag(sigma^2, 30) + 0.25
      prior <- -5 * log(lengthscale) - 3 / lengthscale - sigma^2 / 2
      moments <- 0.25 * colSums(solve(k, cbind(data$y - 4, 0.25)))
      c(reference_normal(data$y - 4, k) + prior, 4 + moments[1], 0.25 - moments[2])
    }, grid$lengthscale, grid$sigma)
    weights <- proportions(exp(found[1, ] - max(found[1, ])))
    expected <- colSums(weights * cbind("(Intercept)" = found[2, ], grid))
    statistics <- fit$statistics[names(expected), ]
    expect_lt(max(abs(statistics[, "mean"] - expected) / statistics[, "mcse_mean"]), 4)
    spread <- sqrt(sum(weights * (found[3, ] + (found[2, ] - expected[[1]])^2)))
    expect_equal(statistics[[1, "sd"]], spread, tolerance = 0.1)
    expect_identical(fit$run$algorithm, "independence")
  })

  test_that(paste("predictions match their closed forms on", name), {
    draws <- chosen_draws(wavy_fit, 40, FALSE)$main
    latent <- apply(draws, 1, reference_latent, wavy, new_rows, "matern52")
    means <- vapply(latent, `[[`, numeric(4), "mean")
    variances <- vapply(latent, function(one) diag(one$covariance), numeric(4))
    noisy <- sqrt(variances + rep(draws[, "sigma"]^2, each = 4))
    found <- predict(wavy_fit, new_rows,
      se.fit = TRUE, interval = "credible", level = 0.8, ndraws = 40, device = device
    )
    expect_equal(unname(found$fit[, "fit"]), rowMeans(means))
    expect_equal(unname(found$se.fit), sqrt(rowMeans(variances + means^2) - rowMeans(means)^2))
    expect_equal(rowMeans(pnorm((found$fit[, "lwr"] - means) / sqrt(variances))), rep(0.1, 4))
    ends <- predictive_interval(wavy_fit, 0.9, new_rows, ndraws = 40, device = device)
    expect_equal(rowMeans(pnorm((ends[, "95%"] - means) / noisy)), rep(0.95, 4))
    expect_equal(
      unname(log_lik(wavy_fit, new_rows, ndraws = 40, device = device)),
      t(dnorm((new_rows$y - means) / noisy, log = TRUE) - log(noisy))
    )
  })

  test_that(paste("leave-one-out densities match refitting without each row on", name), {
    draws <- chosen_draws(wavy_fit, 20, FALSE)$main
    found <- log_lik(wavy_fit, ndraws = 20, device = device)
    for (row in c(1, 40, 75)) {
      expected <- apply(draws, 1, function(draw) {
        latent <- reference_latent(draw, wavy[-row, ], wavy[row, ], "matern52")
        dnorm(wavy$y[row], latent$mean, sqrt(c(latent$covariance) + draw[["sigma"]]^2), log = TRUE)
      })
      expect_equal(found[, row], unname(expected))
    }
  })

  test_that(paste("joint draws have the closed form's mean and covariance on", name), {
    fixed <- fit_wavy(wavy,
      prior_magnitude = constant(1), prior_lengthscale = constant(c(0.8, 200)),
      prior_aux = constant(0.3), prior_intercept = constant(5), prior = constant(1), device = device
    )
    latent <- reference_latent(as.matrix(fixed)[1, ], wavy, new_rows, "matern52")
    expect_equal(unname(predict(fixed, new_rows)), latent$mean)
    for (noise in c(0, 0.09)) {
      draw <- if (noise > 0) posterior_predict else posterior_epred
      draws <- draw(fixed, new_rows, seed = 2)
      expected <- latent$covariance + diag(noise, 4)
      scale <- sqrt(diag(expected))
      expect_lt(max(abs(colMeans(draws) - latent$mean) / scale), 4 / sqrt(4000))
      expect_lt(max(abs(cov(draws) - expected) / outer(scale, scale)), 0.09)
      expect_identical(draws, draw(fixed, new_rows, seed = 2))
    }
    expect_silent(result <- loo(fixed, ndraws = 50))
    expect_equal(unname(result$pointwise[, "elpd_loo"]), c(log_lik(fixed, ndraws = 1)))
    varying <- posterior_epred(wavy_fit, new_rows, ndraws = 100, device = device)
    expect_lt(max(abs(varying[, 2] - varying[, 3])), 1e-3)
  })
}

test_that("every width of vector gives the same results", {
  withr::defer(.Call(ffi_cpu_lanes, 8L))
  expected <- predict(wavy_fit, new_rows, se.fit = TRUE, ndraws = 9)
  for (lanes in c(2L, 4L)) {
    .Call(ffi_cpu_lanes, lanes)
    found <- predict(wavy_fit, new_rows, se.fit = TRUE, ndraws = 9)
    expect_equal(found, expected, tolerance = 1e-10)
  }
})

test_that("a seed fixes the draws whatever the threads, and the samplers agree", {
  expect_identical(as.array(fit_wavy(wavy, device = cpu(1))), as.array(wavy_fit))
  other <- fit_wavy(wavy, algorithm = "nuts", draws = 400, device = cpu())$statistics
  own <- wavy_fit$statistics
  error <- sqrt(other[, "mcse_mean"]^2 + own[, "mcse_mean"]^2)
  expect_lt(max(abs(other[, "mean"] - own[, "mean"]) / error), 4)
})

test_that("added draws continue the chains, coefficients included", {
  whole <- fit_gp(y ~ x, wavy, draws = 900, seed = 3, refresh = 0, device = cpu())
  first <- update(whole, draws = 600)
  expect_equal(as.array(add_draws(first, 300)), as.array(whole), tolerance = 1e-12)
})

test_that("coefficients that an older checkpoint lacks are drawn again, and are the same", {
  model <- wavy_fit$model
  basis <- mean_basis(model)
  inputs <- list(
    data = gp_data(model, basis$sides), priors = hyperparameter_priors(model),
    mean_prior = basis$prior, starts = gp_starts(model, basis$spread)
  )
  kept <- unname(as.matrix(wavy_fit)[1:30, ])
  drawn <- complete_coefficients(cbind(kept[, 3:6], NaN, NaN), inputs, wavy_fit$run)
  expect_equal(t(basis$centre + basis$map %*% drawn), kept[, 1:2])
})

test_that("flat priors on the mean give generalised least squares, far from zero too", {
  data <- transform(wavy, y = y + 1e7, z = z + 1e6)
  fit <- fit_gp(y ~ x, data,
    mean = ~ z + offset(2 * z), prior = NULL, prior_intercept = NULL, seed = 1, device = cpu(),
    prior_magnitude = constant(1), prior_lengthscale = constant(1), prior_aux = constant(0.5)
  )
  root <- chol(reference_covariance("exp_quad", data$x, 1, 1) + diag(0.25, 75))
  whiten <- function(x) backsolve(root, x, transpose = TRUE)
  factors <- qr(whiten(cbind(1, data$z)), tol = 0)
  errors <- sqrt(diag(chol2inv(qr.R(factors))))
  shift <- fit$statistics[1:2, "mean"] - qr.coef(factors, whiten(data$y - 2 * data$z))
  expect_lt(max(abs(shift) / errors), 4 / sqrt(4000))
  expect_equal(unname(fit$statistics[1:2, "sd"]), errors, tolerance = 0.05)
  expect_lt(sd(residuals(fit)), 1)
})

test_that("a fit has the usual methods", {
  expect_identical(dimnames(as.array(wavy_fit))[[3]], c(
    "(Intercept)", "group2", "magnitude", "lengthscale[x]", "lengthscale[z]", "sigma"
  ))
  expect_output(print(wavy_fit), "Gaussian process, matern52 kernel.*lengthscale\\[z\\]")
  expect_output(print(prior_summary(wavy_fit)), "Length scales\n  lengthscale.x. ~ inv_gamma")
  prior <- prior_summary(wavy_fit)$prior_lengthscale
  expect_equal(pgamma(prior$scale[1] / (2 * diff(range(wavy$x))), prior$shape), 0.01)
  expect_equal(c(nobs(wavy_fit), sigma(wavy_fit)), c(75, median(as.matrix(wavy_fit)[, "sigma"])))
  expect_named(coef(wavy_fit), c("(Intercept)", "group2"))
  expect_equal(fitted(wavy_fit) + residuals(wavy_fit), setNames(wavy$y, 1:75))
  expect_identical(dim(predictive_error(wavy_fit, new_rows, ndraws = 3)), c(3L, 4L))
  line <- fit_glm(y ~ x + group, wavy, seed = 1, device = cpu())
  expect_gt(loo(wavy_fit, ndraws = 1000)$estimates[1, 1], loo(line)$estimates[1, 1] + 20)

  close <- transform(wavy, z = z / 100)
  first <- fit_gp(y ~ x + z, close, seed = 1, refresh = 0, device = cpu())
  simple <- update(first, . ~ . - z, kernel = "matern32")
  expect_identical(deparse(formula(simple)), "y ~ x")
  saved <- unserialize(serialize(simple, NULL))
  expect_identical(predict(saved, new_rows, ndraws = 5), predict(simple, new_rows, ndraws = 5))
  withr::local_pdf(NULL)
  curve <- plot(simple, ndraws = 20)
  expect_true(with(curve, all(prediction.lwr < lwr & lwr < fit & fit < upr & upr < prediction.upr)))
  expect_equal(range(plot(wavy_fit, "effect", "z", ndraws = 20)$z), range(wavy$z))
  skip_if_not_installed("bayesplot")
  expect_s3_class(plot(wavy_fit), "ggplot")
  expect_s3_class(pp_check(simple, nreps = 3), "ggplot")
})

test_that("missing values, subsets and repeated points are handled", {
  data <- transform(wavy, x = replace(round(x), 3, NA))
  fit <- fit_gp(y ~ x, data,
    mean = ~0, subset = 1:60, na.action = na.exclude, seed = 1, refresh = 0, device = cpu()
  )
  expect_length(coef(fit), 0)
  expect_identical(nobs(fit), 59L)
  expect_identical(which(is.na(fitted(fit))), c(`3` = 3L))
  expect_identical(which(is.na(predict(fit, ndraws = 4))), c(`3` = 3L))
  new <- data.frame(x = c(1, NA))
  expect_identical(is.na(predict(fit, new, ndraws = 4)), c(`1` = FALSE, `2` = TRUE))
  expect_identical(unname(colSums(is.na(posterior_predict(fit, new, ndraws = 4)))), c(0, 4))
})

test_that("data without noise are interpolated, with a warning that states the jitter", {
  exact <- data.frame(x = c(1:40, 1:5) / 10, y = sin(c(1:40, 1:5) / 10))
  expect_warning(
    fit <- suppressWarnings(
      fit_gp(y ~ x, exact, seed = 1, refresh = 0, device = cpu()),
      # Below the floor only the prior speaks for sigma, which the sampler finds hard.
      classes = c("clbayes_stalled_chain", "clbayes_low_ess", "clbayes_high_rhat")
    ),
    "jitter of 1e-10",
    class = "clbayes_noise_free"
  )
  expect_equal(unname(predict(fit, data.frame(x = 2.05), ndraws = 50)), sin(2.05), tolerance = 1e-4)
  expect_error(
    fit_gp(y ~ x, exact, prior_magnitude = constant(1e200), device = cpu()),
    "not positive definite",
    class = "clbayes_numerical"
  )
})

test_that("a response that the mean fits exactly is refused, and a close fit is sampled", {
  fit <- function(...) fit_gp(..., data = wavy[1:30, ], seed = 1, refresh = 0, device = cpu())
  expect_error(fit(I(0 * y + 3) ~ x), "fits the response exactly", class = "clbayes_improper")
  expect_error(fit(I(1e6 + z / 3) ~ x, mean = ~z), class = "clbayes_improper")
  expect_equal(coef(fit(I(0 * y + 3) ~ x, prior_aux = constant(0.1)))[[1]], 3, tolerance = 0.01)
  close <- fit(I(z + 1e-9 * y) ~ x, mean = ~ z + group, prior_magnitude = normal(0, 2e-9))
  expect_equal(sigma(close) / 1e-9, sigma(fit(y ~ x, mean = ~ z + group)), tolerance = 0.1)
})

test_that("few rows, whose posterior is far from normal, give many effective draws", {
  noise <- withr::with_seed(2, data.frame(x = runif(40), y = rnorm(40)))
  for (seed in 1:3) {
    fit <- fit_gp(y ~ x, noise, seed = seed, refresh = 0, device = cpu())
    expect_gt(min(fit$statistics[, c("ess_bulk", "ess_tail")]), 1500)
  }
})

test_that("a fit gives up its parts, and one made by a wrapper can be continued", {
  draws <- as.matrix(wavy_fit)
  expect_identical(fixef(wavy_fit), coef(wavy_fit))
  expect_equal(vcov(wavy_fit), cov(draws[, 1:2]), ignore_attr = TRUE)
  expect_equal(tidy(wavy_fit)$estimate, unname(apply(draws, 2, median)))
  expect_identical(tidy(wavy_fit, "fixed")$term, colnames(draws)[1:2])
  expect_identical(glance(wavy_fit)$sigma, sigma(wavy_fit))
  expect_equal(model.frame(wavy_fit), wavy[c("y", "x", "z", "group")], ignore_attr = TRUE)
  expect_equal(model.matrix(wavy_fit), model.matrix(~group, wavy), ignore_attr = TRUE)
  wrapper <- function(...) fit_gp(..., seed = 1, refresh = 0, device = cpu())
  expect_identical(nsamples(add_draws(wrapper(dist ~ speed, cars, mean = ~speed), 10)), 4040L)
})

test_that("a process that cannot fit is refused with both sizes", {
  huge <- data.frame(x = seq_len(4e5), y = rep_len(0:1, 4e5))
  for (device in test_devices()) {
    expect_error(fit_gp(y ~ x, huge, device = device), "400,000 rows needs 3840 GB, but .* has")
  }
})

test_that("fit_gp() refuses bad input", {
  refused <- function(pattern, ..., class = "clbayes_bad_input") {
    expect_error(fit_gp(..., data = wavy, device = cpu()), pattern, class = class)
  }
  refused("no input", y ~ 1)
  refused("group. is not numeric", y ~ group)
  refused("x:z", y ~ x * z)
  refused("group terms", y ~ x + (1 | group))
  refused("does not vary", y ~ x + I(0 * z), ard = TRUE)
  refused("one-sided", y ~ x, mean = 0)
  refused("kernel", y ~ x, kernel = "periodic")
  refused("Unknown argument", y ~ x, family = poisson())
  refused("at least two rows", y ~ x, subset = 1)
  refused("infinite", y ~ I(x / 0))
  refused("Rescale", I(y * 1e200) ~ x)
  refused("needs 1 or 2", y ~ x + z, ard = TRUE, prior_lengthscale = normal(1:3))
  refused("must be `normal", y ~ x, prior_intercept = cauchy())
  refused("cannot be flat", y ~ x, prior_magnitude = NULL, class = "clbayes_improper")
  refused("combination", y ~ x, mean = ~ z + I(2 * z), prior = NULL, class = "clbayes_improper")
  expect_error(predict(wavy_fit, wavy["x"]), "lacks", class = "clbayes_bad_input")
  expect_error(predict(wavy_fit, re.form = NA), "Unknown argument", class = "clbayes_bad_input")
})
