data <- response_data(150)
data$b[7] <- NA
fit <- fit_responses(cbind(a, b, log(c + 1)) ~ x + z + offset(x / 9), data,
  weights = w, na.action = na.exclude
)
names <- c("a", "b", "log(c + 1)")
draws <- as.matrix(fit)
used <- data[-7, ]
repeated <- rep(1:149, used$w)
y <- cbind(used$a, used$b, log(used$c + 1))

means_at <- function(draw, rows) cbind(1, rows$x, rows$z) %*% matrix(draw[1:9], 3) + rows$x / 9

covariance_at <- function(draw) {
  tcrossprod(draw[10:12]) * matrix(c(1, draw[c(13, 14, 13)], 1, draw[c(15, 14, 15)], 1), 3)
}

test_that("the accessors describe the fit", {
  medians <- apply(draws, 2, stats::median)
  expect_equal(coef(fit), medians[1:9])
  expect_equal(vcov(fit), stats::cov(draws[, 1:9]))
  expect_equal(sigma(fit), stats::setNames(medians[10:12], names))
  expect_equal(c(VarCorr(fit)$Residual), c(covariance_at(medians)))
  expect_identical(nobs(fit), sum(used$w > 0))
  expect_identical(family(fit)$family, "multi_normal")
  expect_identical(all.vars(formula(fit)), c("a", "b", "c", "x", "z"))
  expect_identical(nrow(summary(fit, pars = "cor")), 3L)
  expect_output(print(fit), "cor[log(c + 1),b]", fixed = TRUE)
  expect_output(print(prior_summary(fit)), "decov(regularization = 1)", fixed = TRUE)
  spreads <- apply((y - used$x / 9)[repeated, ], 2, stats::sd)
  expect_equal(unname(prior_summary(fit)$prior_aux$adjusted_scale), spreads)
  expect_named(coef(update(fit, cbind(a, b) ~ 1)), c("a:(Intercept)", "b:(Intercept)"))

  expected <- means_at(colMeans(draws), data)
  expected[7, ] <- NA
  dimnames(expected) <- list(1:150, names)
  expect_equal(fitted(fit), expected)
  expect_equal(residuals(fit)[-7, ], y - expected[-7, ])
  expect_equal(augment(fit)$.resid.b, unname(y[, 2] - expected[-7, 2]))
})

for (device in test_devices()) {
  test_that(paste("predictions follow the draws on", format(device)), {
    new <- data.frame(x = c(0, NA, 5), z = 1:3)
    expected <- aperm(array(apply(draws, 1, means_at, new), c(3, 3, 4000)), c(3, 1, 2))
    dimnames(expected) <- list(NULL, 1:3, names)
    expect_equal(posterior_epred(fit, new, device = device), expected)
    expect_equal(posterior_linpred(fit, newdata = new, device = device), expected)
    predicted <- predict(fit, new, se.fit = TRUE, device = device)
    expect_equal(predicted$fit, colMeans(expected))
    expect_equal(predicted$se.fit, apply(expected, 2:3, stats::sd))

    replicates <- posterior_predict(fit, new, seed = 1, device = device)
    noise <- (replicates - expected)[, 3, ]
    expect_lt(max(abs(stats::cor(noise) - attr(VarCorr(fit)$Residual, "correlation"))), 0.05)
    expect_lt(max(abs(apply(noise, 2, stats::sd) / sigma(fit) - 1)), 0.05)
    ends <- predictive_interval(fit, newdata = new, seed = 1, device = device)[3, , ]
    simulated <- apply(replicates[, 3, ], 2, stats::quantile, c(0.05, 0.95))
    expect_lt(max(abs(t(ends - simulated)) / sigma(fit)), 0.2)
  })
}

test_that("errors and R-squared are by response", {
  errors <- predictive_error(fit, ndraws = 5, seed = 1)
  expect_equal(unname(errors + posterior_predict(fit, ndraws = 5, seed = 1))[4, , ], y)
  explained <- apply(means_at(draws[1, ], used[repeated, ]), 2, stats::var)
  expect_equal(unname(bayes_R2(fit)[1, ]), unname(explained / (explained + draws[1, 10:12]^2)))
  withr::local_options(clbayes.matrix_limit = 1e7)
  expect_error(posterior_predict(fit), class = "clbayes_too_large")
})

test_that("log_lik() is each row's weighted joint density, and the criteria are loo's", {
  values <- log_lik(fit)
  for (s in c(1, 2500)) {
    covariance <- covariance_at(draws[s, ])
    squares <- stats::mahalanobis(y - means_at(draws[s, ], used), FALSE, covariance)
    expect_equal(unname(values[s, ]), -used$w * (squares + log(det(2 * pi * covariance))) / 2)
  }
  padded <- cbind("6" = values[, "6"], "7" = NA, "8" = values[, "8"])
  expect_equal(log_lik(fit, data[6:8, ]), padded)
  ours <- suppressWarnings(list(loo(fit), waic(fit)))
  single <- log_lik(fit, weights = 1)[, repeated]
  theirs <- suppressWarnings(list(loo::loo(single, r_eff = 1 + 0 * repeated), loo::waic(single)))
  for (i in 1:2) expect_equal(ours[[i]]$estimates, theirs[[i]]$estimates, tolerance = 1e-8)
  expect_equal(ours[[1]]$diagnostics$pareto_k, theirs[[1]]$diagnostics$pareto_k, tolerance = 1e-6)
})

test_that("refits agree with importance sampling", {
  small <- fit_responses(cbind(a, c) ~ x, response_data(30))
  smoothed <- loo(small)
  k <- smoothed$diagnostics$pareto_k
  exact <- suppressWarnings(loo(small, k_threshold = sort(k)[28]))
  expect_identical(which(exact$diagnostics$pareto_k != k), sort(order(k)[29:30]))
  expect_equal(exact$pointwise[, "elpd_loo"], smoothed$pointwise[, "elpd_loo"], tolerance = 0.1)
  folded <- kfold(small, folds = c(1, 2, rep(3:4, 14)))
  expect_lt(max(abs(folded$pointwise[1:2, 1] - smoothed$pointwise[1:2, 1])), 0.1)
})

test_that("a sparse term is fitted and predicted in the model matrix's order", {
  large <- response_data(12000)
  large$f <- factor(rep(1:100, 120))
  sparse <- fit_responses(cbind(a, c) ~ f + x, large, prior = NULL, chains = 2)
  least <- stats::lm(cbind(a, c) ~ f + x, large)
  expect_lt(max(abs(coef(sparse) - c(coef(least))) / sqrt(diag(vcov(least)))), 0.15)
  first <- as.matrix(sparse)[evenly_spaced(2000, 1), ]
  errors <- cbind(large$a, large$c) - stats::model.matrix(least) %*% matrix(first[1:202], 101)
  covariance <- tcrossprod(first[203:204]) * (first[205] + (1 - first[205]) * diag(2))
  expected <- -(stats::mahalanobis(errors, FALSE, covariance) + log(det(2 * pi * covariance))) / 2
  expect_equal(log_lik(sparse, ndraws = 1)[1, ], expected)
})

for (device in test_devices()) {
  test_that(paste("each kind of design matrix gives the formula's fit on", format(device)), {
    formula_fit <- fit_responses(cbind(a, c) ~ x + z, used)
    x <- as.matrix(used[c("x", "z")], rownames.force = FALSE)
    y <- as.matrix(used[c("a", "c")], rownames.force = FALSE)
    for (form in list(x, Matrix::Matrix(x, sparse = TRUE), device_matrix(x, device))) {
      own <- fit_glm_matrix(form, y, multi_normal(), seed = 1, refresh = 0, device = device)
      gaps <- own$statistics[, "mean"] - formula_fit$statistics[, "mean"]
      expect_lt(max(abs(gaps) / own$statistics[, "sd"]), 0.1)
      own[c("draws", "statistics")] <- formula_fit[c("draws", "statistics")]
      expect_equal(unname(residuals(own)), unname(residuals(formula_fit)))
      values <- unname(log_lik(formula_fit, ndraws = 5))
      expect_equal(unname(log_lik(own, ndraws = 5)), values)
      expect_equal(unname(log_lik(own, list(x = x, y = y[, 2:1]), ndraws = 5)), values)
    }
  })
}
