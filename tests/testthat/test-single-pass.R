test_that("each family's remainder keeps its digits, near the reference and far from it", {
  skip_on_cran()
  withr::local_seed(1)
  for (key in family_keys) {
    for (extras in c(FALSE, TRUE)) {
      sparse <- if (extras) sparse_designs(701)$ragged
      problem <- pass_problem(key, 701, 3, sparse = sparse, extras = extras)
      expect_remainders(around_reference(problem, c(1e-3, 0.05, 0.3, 1.5)))
    }
  }
})

test_that("the forms for a GPU give the remainder too", {
  skip_on_cran()
  withr::local_seed(7)
  forms <- c("narrow=1", "narrow=0", "narrow=0,sliced=0")
  keys <- c("ordered_logistic", "categorical", "neg_binomial_2_log")
  for (k in 1:3) {
    problem <- pass_problem(keys[k], 150, c(4, 20, 70)[k], extras = TRUE)
    problem <- around_reference(problem, c(0.05, 1.5))
    tuning <- paste0(forms[k], ",cpu=0,group_size=64,groups=2")
    with_tuning(tuning, expect_remainders(problem))
  }
})

test_that("the logit's series holds to a float's last digits up to the end of its range", {
  withr::local_seed(8)
  problem <- pass_problem("binomial_logit", 1, 1, chains = 5)
  problem$data$y <- 0
  for (anchor in c(-8, -1.3, 0, 0.5, 2.4)) {
    steps <- c(0, -0.199, -0.01, 0.07, 0.199)
    problem$parameters[] <- rbind(anchor + steps, 0)
    found <- run_single(problem)
    rise <- plogis(anchor + steps) - plogis(anchor)
    bend <- log1p(plogis(anchor) * expm1(steps)) - plogis(anchor) * steps
    found_bend <- found$value[1] - found$value - plogis(anchor) * steps
    expect_within(found_bend[-1] / bend[-1], rep(1, 4), 1.5e-6)
    expect_within((found$gradient[1, 1] - found$gradient[1, -1]) / rise[-1], rep(1, 4), 1.5e-6)
  }
})

test_that("many rows lose nothing that the plain formulas in floats would", {
  skip_on_cran()
  withr::local_seed(2)
  problem <- around_reference(pass_problem("binomial_logit", 3e5, 3), c(0.003, 0.01, 0.003))
  wanted <- run_gradient(problem, cpu(1))$value
  expect_within(run_single(problem)$value, wanted, 2e-5)
  expect_gt(max(abs(run_single(problem, NULL)$value - wanted)), 1e-3)
})

test_that("chances that underflow in a float come back when a wide posterior moves far", {
  skip_on_cran()
  withr::local_seed(3)
  for (key in c("binomial_logit", "poisson_log", "ordered_logistic", "categorical")) {
    problem <- pass_problem(key, 90, 2, chains = 3)
    problem$parameters[1, 1] <- -150
    problem$parameters[1, 3] <- -400
    found <- run_single(problem)
    wanted <- run_gradient(problem, cpu(1))
    expect_within(found$value, wanted$value, 5e-3)
    expect_within(found$gradient, wanted$gradient, 1e-4 * max(abs(wanted$gradient)))
  }
})

test_that("a weakly determined dispersion can move all rows at once", {
  skip_on_cran()
  withr::local_seed(4)
  problem <- pass_problem("neg_binomial_2_log", 1e5, 1, chains = 4)
  problem$data$y <- as.double(rpois(1e5, exp(problem$design %*% c(1, 0.3))))
  problem$parameters[] <- rbind(1 + 0:3 * 1e-3, 0.3, 2000 * exp(c(0, 0.5, -1, 3)))
  # Under half a float's last digit for each row; drivers' logarithms differ by more than that.
  expect_within(run_single(problem)$value, run_gradient(problem, cpu(1))$value, 5e-3)
})

test_that("large means, nearly collinear columns and extreme scales cost no digits", {
  skip_on_cran()
  withr::local_seed(5)
  year <- runif(500, 1990, 2020)
  for (x in list(outer(year, 1:3, `^`), cbind(year * 1e50, rnorm(500) * 1e-50, 0))) {
    problem <- pass_problem("gaussian_identity", 500, 3, chains = 3)
    problem$data[c("dense", "centre", "y")] <- list(list(x), colMeans(x), 1e9 + rnorm(500))
    design <- cbind(1, sweep(x, 2, colMeans(x)))
    design[1, 4] <- design[1, 4] + all(design[, 4] == 0)
    steps <- backsolve(qr.R(qr(design, tol = 0)), matrix(c(double(4), rnorm(8)), 4))
    problem$parameters[] <- rbind(steps + c(1e9, 0, 0, 0), 1)
    expect_within(run_single(problem)$value, run_gradient(problem, cpu(1))$value, 1e-4)
  }
})

test_that("a vector outside the support spoils no other", {
  skip_on_cran()
  withr::local_seed(6)
  problem <- around_reference(pass_problem("gamma_inverse", 50, 2), rep(0.01, 4))
  wanted <- run_single(problem)$value
  problem$parameters[cbind(c(1, 2, 4), 2:4)] <- c(-50, NaN, -1)
  found <- run_single(problem)$value
  expect_identical(is.finite(found), c(TRUE, FALSE, FALSE, FALSE, TRUE))
  expect_identical(found[c(1, 5)], wanted[c(1, 5)])
  expect_error(run_single(problem, problem$parameters[, 2]), class = "clbayes_numerical")
})

test_that("glm_log_density() has about six digits, from a matrix on the host or the device", {
  skip_on_cran()
  data <- family_data()
  x <- cbind(data$x, data$exposure)
  density <- function(x, device) {
    found <- glm_log_density(x, data$positive, Gamma("log"), 0.1, c(-0.4, 0.3), 3,
      wrt = c("intercept", "beta", "aux", "x", "y"), device = device, weights = data$w
    )
    c(found$value, unlist(lapply(found$gradient, as.vector)))
  }
  wanted <- density(x, cpu(1))
  on_device <- device_matrix(x, test_single())
  for (found in list(density(x, test_single()), density(on_device, NULL))) {
    expect_each_near(found, wanted, 1e-5, 1)
    expect_gt(max(abs(found - wanted)), 1e-9)
  }
})
