covariance_functions <- list(
  exp_quad = gp_exp_quad_cov, matern32 = gp_matern32_cov, matern52 = gp_matern52_cov
)

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("covariance matrices follow their formulas on", name), {
    withr::local_seed(1)
    for (kernel in names(covariance_functions)) {
      covariance <- covariance_functions[[kernel]]
      for (shape in list(c(1, 1), c(9, 3), c(263, 2))) {
        x <- gaussian_matrix(shape[1], shape[2])
        x2 <- gaussian_matrix(11, shape[2])
        scales <- runif(shape[2], 0.5, 2)
        found <- as.matrix(covariance(x, 1.5, scales, device = device))
        expect_equal(found, reference_covariance(kernel, x, 1.5, scales), tolerance = 1e-13)
        expect_identical(found, t(found))
        found <- as.matrix(covariance(t(device_matrix(t(x), device)), 2, 0.7, x2))
        expect_equal(found, reference_covariance(kernel, x, 2, 0.7, x2), tolerance = 1e-13)
      }
      found <- as.matrix(covariance(c(0, 1e200, NA), 1, 1, device = device))
      expect_identical(c(found[1:2, 1:2]), c(1, 0, 0, 1))
      expect_true(all(is.na(found[3, ])))
      expect_identical(dim(covariance(numeric(), 1, 1, 1:3, device)), c(0L, 3L))
    }
  })

  test_that(paste("gp_exp_quad_cholesky() factors without moving the matrix on", name), {
    x <- seq(0, 10, length.out = 130)
    cost <- cost_of(lower <- gp_exp_quad_cholesky(x, 2, 1, jitter = 0.01, device = device))
    expected <- t(chol(reference_covariance("exp_quad", x, 2, 1) + diag(0.01, 130)))
    expect_equal(as.matrix(lower), expected, tolerance = 1e-10)
    expect_lt(cost[["bytes_uploaded"]] + cost[["bytes_downloaded"]], 8 * 130 * 3)
    expect_error(gp_exp_quad_cholesky(c(1, 1), 1, 1, device = device), "order 2.*jitter",
      class = "clbayes_numerical"
    )
  })

  test_that(paste("a Gaussian process's density and gradient are right on", name), {
    withr::local_seed(2)
    cases <- list(
      list("exp_quad", 70, 2, FALSE), list("matern32", 131, 10, TRUE), list("matern52", 5, 1, TRUE)
    )
    for (case in cases) {
      size <- case[[2]]
      points <- gaussian_matrix(size, case[[3]])
      points[2, ] <- points[1, ]
      sides <- gaussian_matrix(size, 3)
      # The two coefficients have standard normal priors, so they add X X' to the covariance.
      expected <- function(logs) {
        scales <- exp(logs[-c(1, length(logs))])
        k <- reference_covariance(case[[1]], points, exp(logs[1]), scales)
        k <- k + tcrossprod(sides[, 1:2])
        reference_normal(sides[, 3], k + diag(exp(2 * logs[length(logs)]), size))
      }
      logs <- c(0.2, runif(if (case[[4]]) case[[3]] else 1), -0.7)
      density <- function(logs) {
        .Call(
          ffi_gp_density, list(kernel = case[[1]], ard = case[[4]], points = points, sides = sides),
          list(mean_prior = diag(c(1, 1, 0)), hyperparameters = exp(logs)),
          device_placement(resolve_device(device))
        )
      }
      found <- density(logs)
      expect_equal(found[1] - size * log(2 * pi) / 2, expected(logs), tolerance = 1e-11)
      expect_equal(found[-1], central_slopes(expected, logs), tolerance = 1e-6)
      # A covariance of zeros has no factor, which rejects the proposal.
      expect_identical(density(logs - 400)[1], -Inf)
      at_floor <- replace(logs, length(logs), -11.3)
      slopes <- central_slopes(function(logs) density(logs)[1], at_floor, 1e-2)
      expect_equal(density(at_floor)[-1], slopes, tolerance = 1e-2)
    }
  })

  test_that(paste("multi_normal_log_density() has the right value and gradients on", name), {
    withr::local_seed(3)
    y <- gaussian_matrix(7, 4)
    mean <- c(a = 1, b = 0, c = -1, d = 2)
    covariance <- conditioned_matrix(4, 4, 10, symmetric = TRUE)
    expected <- function(y, mean, covariance) reference_normal(t(y) - mean, covariance)
    found <- multi_normal_log_density(y, mean, covariance, device = device)
    expect_equal(found$value, expected(y, mean, covariance))
    expect_equal(found$gradient, tolerance = 1e-6, list(
      y = central_slopes(function(y) expected(y, mean, covariance), y),
      mean = central_slopes(function(mean) expected(y, mean, covariance), mean),
      covariance = central_slopes(function(k) expected(y, mean, (k + t(k)) / 2), covariance)
    ))

    upper <- chol(covariance)
    slopes <- central_slopes(function(r) expected(y, mean, crossprod(r)), upper) * !lower.tri(upper)
    from_upper <- multi_normal_log_density(y, mean, cholesky = upper, device = device)
    expect_equal(from_upper$value, found$value)
    expect_equal(from_upper$gradient$cholesky, slopes, tolerance = 1e-6)
    means <- matrix(mean, 7, 4, byrow = TRUE)
    from_lower <- multi_normal_log_density(y, means, cholesky = device_matrix(t(upper), device))
    expect_equal(as.matrix(from_lower$gradient$cholesky), t(slopes), tolerance = 1e-6)
    expect_equal(from_lower$gradient$mean, -found$gradient$y)

    one <- multi_normal_log_density(y[1, ], 0, covariance, device = device)
    expect_equal(one$gradient$y, -solve(covariance, y[1, ]))
    expect_equal(one$gradient$mean, -sum(one$gradient$y))
    none <- multi_normal_log_density(y[0, ], mean, covariance, wrt = character(), device = device)
    expect_identical(c(none$value, length(none$gradient)), c(0, 0))
    expect_true(is.na(multi_normal_log_density(c(NA, 1), 0, diag(2), device = device)$value))
  })

  test_that(paste("a single column stands for a vector on", name), {
    expected <- multi_normal_log_density(1:3, c(2, 0, 1), diag(3) + 1, device = device)
    found <- multi_normal_log_density(cbind(1:3), device_matrix(c(2, 0, 1), device), diag(3) + 1)
    expect_equal(found$value, expected$value)
    expect_equal(found$gradient$y, cbind(expected$gradient$y))
    expect_equal(as.matrix(found$gradient$mean), cbind(expected$gradient$mean))
  })

  test_that(paste("a diagonal factor may be meant as upper or as lower on", name), {
    factor <- diag(c(2, 3))
    density <- function(l) multi_normal_log_density(1:2, cholesky = l, device = device)
    slopes <- central_slopes(function(l) density(l)$value, factor)
    expect_equal(density(factor)$gradient$cholesky, slopes, tolerance = 1e-6)
    # The factor's element off the diagonal is the matrix's over 2, which the gradient splits.
    below <- matrix(c(0, 1, 0, 0), 2)
    expect_equal(cholesky_adjoint(factor, below, device), (below + t(below)) / 4)
    expect_equal(cholesky_adjoint(factor, t(below), device), (below + t(below)) / 4)
  })

  test_that(paste("cholesky_adjoint() differentiates the factorisation on", name), {
    withr::local_seed(4)
    a <- conditioned_matrix(150, 150, 10, symmetric = TRUE)
    adjoint <- gaussian_matrix(150)
    change <- crossprod(gaussian_matrix(150)) / 150
    slope <- central_slopes(function(step) sum(adjoint * chol(a + step * change)), 0, 1e-6)
    found <- as.matrix(cholesky_adjoint(chol(device_matrix(a, device)), adjoint))
    expect_equal(sum(found * change), slope, tolerance = 1e-6)
    expect_identical(found, t(found))
    expect_equal(cholesky_adjoint(t(chol(a)), t(adjoint), device), found)
  })
}

test_that("the building blocks refuse bad input", {
  withr::local_options(clbayes.device = cpu())
  refused <- function(code, pattern) expect_error(code, pattern, class = "clbayes_bad_input")
  refused(gp_exp_quad_cov(1:3, -1, 1), "magnitude")
  refused(gp_exp_quad_cov(1:3, 1, 0), "lengthscale")
  refused(gp_exp_quad_cov(diag(3), 1, 1:2), "lengthscale")
  refused(gp_matern32_cov(diag(3), 1, 1, x2 = diag(2)), "same number of columns")
  refused(gp_matern52_cov(letters, 1, 1), "numeric")
  refused(gp_exp_quad_cov(NULL, 1, 1), "numeric")
  refused(gp_exp_quad_cholesky(1:3, 1, 1, jitter = -1), "jitter")
  refused(multi_normal_log_density(1:2), "either")
  refused(multi_normal_log_density(1:3, 0, diag(2)), "3 values")
  refused(multi_normal_log_density(1:2, 1:3, diag(2)), "mean")
  refused(multi_normal_log_density(1:2, 0, diag(2), wrt = "x"), "wrt")
  refused(multi_normal_log_density(1:2, cholesky = diag(2) + 1), "triangular")
  refused(cholesky_adjoint(diag(2), diag(3)), "must be 2 x 2")
  expect_error(multi_normal_log_density(1:2, 0, -diag(2)), "order 1", class = "clbayes_numerical")
  expect_error(multi_normal_log_density(1:2, cholesky = diag(0:1)), class = "clbayes_numerical")
})
