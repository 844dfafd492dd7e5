sample_density <- function(fn, init, ..., seed = 1) {
  fit_density(fn, init, ..., seed = seed, refresh = 0)
}

standard_normal <- function(x) list(value = -sum(x^2) / 2, gradient = -x)

scaled_normal <- function(mean, scales) {
  function(x) list(value = -sum(((x - mean) / scales)^2) / 2, gradient = -(x - mean) / scales^2)
}

# The shares of draws below some quantiles, within four standard errors at that effective size.
expect_distribution <- function(draws, quantile, size = 800) {
  probs <- c(0.05, 0.25, 0.5, 0.75, 0.95)
  shares <- vapply(quantile(probs), function(q) mean(draws < q), 0)
  expect_lt(max(abs(shares - probs) / sqrt(probs * (1 - probs) / size)), 4)
}

test_that("a correlated normal with scales from 1e-3 to 1e3 is recovered", {
  scales <- 10^(-3:3)
  mean <- scales * c(500, -3, 2, 0, 1, -2, 4)
  correlation <- 0.95^abs(outer(1:7, 1:7, "-"))
  precision <- solve(correlation) / outer(scales, scales)
  fit <- expect_no_warning(sample_density(function(x) {
    gradient <- -precision %*% (x - mean)
    list(value = crossprod(gradient, x - mean) / 2, gradient = gradient)
  }, stats::setNames(numeric(7), letters[1:7])))
  draws <- as.matrix(fit)
  expect_identical(colnames(draws), letters[1:7])
  expect_lt(max(abs(colMeans(draws) - mean) / scales), 0.08)
  expect_lt(max(abs(vcov(fit) / outer(scales, scales) - correlation)), 0.1)
  expect_identical(fit$run$algorithm, "split_hmc")
})

test_that("scales from 1e-3 to 1e3 are found among many parameters", {
  scales <- 10^seq(-3, 3, length.out = 600)
  fit <- expect_no_warning(sample_density(scaled_normal(1, scales), numeric(600), chains = 3))
  expect_lt(max(abs(fit$statistics[, "mean"] - 1) / scales), 0.1)
  expect_lt(max(abs(fit$statistics[, "sd"] / scales - 1)), 0.08)
  expect_identical(fit$run$algorithm, "split_hmc")
})

test_that("a Student t is recovered from a start in its tail", {
  fit <- sample_density(function(x) {
    list(value = sum(stats::dt(x, 5, log = TRUE)), gradient = -6 * x / (5 + x^2))
  }, c(a = 40, b = -1), draws = 2000)
  for (name in c("a", "b")) expect_distribution(as.matrix(fit)[, name], function(p) stats::qt(p, 5))
})

test_that("each kind of bound has its Jacobian", {
  fit <- expect_no_warning(sample_density(function(x) {
    list(
      value = 2 * log(x[["gamma"]]) - 2 * x[["gamma"]] + x[["below"]] + log(x[["beta"]] - 1),
      gradient = c(2 / x[["gamma"]] - 2, 1, 1 / (x[["beta"]] - 1))
    )
  }, c(gamma = 1, below = 0, beta = 2),
  lower = c(beta = 1, gamma = 0), upper = c(Inf, 3, 5), draws = 2000
  ))
  draws <- as.matrix(fit)
  expect_distribution(draws[, "gamma"], function(p) stats::qgamma(p, 3, 2))
  expect_distribution(3 - draws[, "below"], stats::qexp)
  expect_distribution((draws[, "beta"] - 1) / 4, function(p) stats::qbeta(p, 2, 1))
})

test_that("Neal's funnel is right or warns", {
  funnel <- function(x) {
    precision <- exp(-x[1])
    inner <- precision * sum(x[-1]^2) / 2
    list(
      value = -x[1]^2 / 18 - (length(x) - 1) * x[1] / 2 - inner,
      gradient = c(-x[1] / 9 - (length(x) - 1) / 2 + inner, -precision * x[-1])
    )
  }
  for (case in list(c(2, 1), c(2, 2), c(3, 3), c(10, 4))) {
    warnings <- capture_warnings(
      fit <- sample_density(funnel, numeric(case[1]), seed = case[2], chains = 2, draws = 500)
    )
    v <- as.matrix(fit)[, 1]
    expect_true(length(warnings) > 0 || (abs(mean(v)) < 0.6 && abs(stats::sd(v) - 3) < 0.4))
  }
})

test_that("a list gives shapes, names and sets", {
  init <- list(mu = 1, beta = c(0, 0), x = matrix(1:4, 2))
  fit <- sample_density(function(theta) {
    stopifnot(identical(lapply(theta, dim), lapply(init, dim)))
    list(
      value = -theta$mu - sum((theta$beta - 5)^2) / 2 - sum((theta$x - 1:4)^2) * 50,
      gradient = list(x = -100 * (theta$x - 1:4), beta = 5 - theta$beta, mu = -1L)
    )
  }, init, lower = list(mu = 0))
  expected <- c(log(2), 5, 5, 1:4)
  names(expected) <- c("mu", "beta[1]", "beta[2]", "x[1,1]", "x[2,1]", "x[1,2]", "x[2,2]")
  expect_equal(coef(fit), expected, tolerance = 0.03)
  expect_identical(rownames(summary(fit, pars = "beta")), c("beta[1]", "beta[2]"))
  expect_output(print(fit), "x\\[2,2\\]")
  expect_error(fitted(fit), class = "clbayes_no_data")
  expect_error(loo(fit), class = "clbayes_no_data")
})

test_that("a wrong derivative is named, whatever its scale and even from a stationary start", {
  scales <- c(small = 1e-3, middle = 1, large = 1e3)
  right <- scaled_normal(0, scales)
  for (name in names(scales)) {
    wrong <- function(x) {
      found <- right(x)
      found$gradient[name] <- 1.05 * found$gradient[name]
      found
    }
    expect_error(sample_density(wrong, 0 * scales), name, class = "clbayes_wrong_gradient")
  }
  expect_error(
    sample_density(function(x) list(value = -2 * x, gradient = 3), c(s = 1), lower = 0),
    "it is 3, but finite differences of the value give -2"
  )
  one_wrong <- function(x) list(value = -sum(x^2) / 2, gradient = -replace(x, 77, 0))
  expect_error(sample_density(one_wrong, numeric(6000)), "`theta[77]`", fixed = TRUE)
})

test_that("right gradients pass despite kinks, large constants and rounded values", {
  check <- function(fn, init) {
    layout <- parameter_layout(init)
    bounds <- parameter_bounds(layout, -Inf, Inf)
    target <- checked_density(fn, layout)
    expect_no_error(check_gradient(target, generic_point(target, init), bounds, layout$names))
  }
  check(function(x) list(-sum(abs(x)), -sign(x)), c(0, 1))
  check(function(x) list(1e12 - sum(x^2), -2 * x), c(0, 1e4))
  check(function(x) list(signif(-1000 - sum(x^2), 7), -2 * x), c(0, 1))
  check(function(x) list(-cosh(1e3 * x[1]), c(-1e3 * sinh(1e3 * x[1]), 0)), c(0, 0))
  check(scaled_normal(1e6, 10^seq(-3, 3, length.out = 2000)), rep(1e6, 2000))
})

test_that("malformed results and arguments are named", {
  refused <- function(pattern, fn = standard_normal, init = c(a = 0, b = 0), ...) {
    expect_error(sample_density(fn, init, ...), pattern, class = "clbayes_bad_input")
  }
  refused("must return `list", function(x) 1)
  refused("a list of \"value\", \"grad\"", function(x) list(value = 1, grad = x))
  refused("value from `fn` must be 1 number", function(x) list(value = x, gradient = x))
  refused("gradient from `fn` must be 2 numbers", function(x) list(value = 1, gradient = "a"))
  refused("gradient\\$b", function(x) list(value = 1, gradient = list(a = 1)))
  refused("is -Inf at `init`", function(x) list(value = -Inf))
  refused("derivative by `b` is NaN", function(x) list(value = 0, gradient = c(0, NaN)))
  refused("must be a function", fn = 1)
  refused("twice", init = c(a = 1, a = 2))
  refused("needs a name", init = list(1, b = 2))
  refused("`b` is NA", init = c(a = 1, b = NA))
  refused("strictly between", lower = c(b = 0))
  refused("\"c\", which `init` lacks", upper = c(c = 1))
  refused("one for each parameter", lower = c(-1, -1, -1))
  refused("Unknown argument", chians = 2)
})

test_that("values that are not finite reject the proposal", {
  half <- function(x) if (x > 0) standard_normal(x) else list(value = NA)
  expect_warning(fit <- sample_density(half, c(x = 1), draws = 3000), class = "clbayes_divergences")
  expect_distribution(as.matrix(fit), function(p) stats::qnorm((1 + p) / 2), 400)
})

test_that("a mode on the edge of the support does not keep the chains from starting", {
  half <- function(x) if (x < 0) list(value = -Inf) else standard_normal(x)
  expect_warning(fit <- sample_density(half, c(x = 1), draws = 3000), class = "clbayes_divergences")
  expect_distribution(as.matrix(fit), function(p) stats::qnorm((1 + p) / 2), 400)
})

test_that("a condition inside `fn` comes back as it is, and nothing leaks", {
  before <- held_resources(cpu())
  for (class in c("error", "interrupt")) {
    condition <- structure(list(message = "{oops}", call = NULL), class = c(class, "condition"))
    for (last in c(1, 8, 30, 300, 3000)) {
      calls <- 0
      failing <- function(x) {
        if ((calls <<- calls + 1) == last) stop(condition) else standard_normal(x)
      }
      expect_identical(tryCatch(sample_density(failing, c(0, 0)), condition = identity), condition)
    }
  }
  expect_identical(held_resources(cpu()), before)
})

test_that("allocation failures and interrupts leak nothing", {
  job <- function(device) {
    fit <- suppressWarnings(sample_density(standard_normal, 0, chains = 1, draws = 5, warmup = 5))
    as.array(fit)
  }
  expect_survives_faults(job, cpu(), fail_allocation)
  expect_survives_faults(job, cpu(), send_interrupt)
})

test_that("the fit keeps nothing of `fn`", {
  large <- stats::runif(1e6)
  fit <- do.call(fit_density, list(function(x) standard_normal(x + 0 * large[1]), c(x = 0)))
  expect_lt(length(serialize(fit, NULL)), 1e6)
})

test_that("a run goes on from a checkpoint or a fit, unless `fn` has changed", {
  rate <- 1
  fn <- function(x) list(value = -rate * x, gradient = -rate)
  path <- withr::local_tempfile()
  first <- fit_density(fn, c(x = 1), lower = 0, seed = 1, refresh = 0, checkpoint = path)
  whole <- fit_density(fn, c(x = 1), lower = 0, seed = 1, refresh = 0, draws = 1200)
  expect_identical(as.array(add_draws(first, 200)), as.array(whole))
  rate <- 2
  expect_error(update(first, checkpoint = path), class = "clbayes_checkpoint")
  expect_error(add_draws(first, 200), class = "clbayes_error")
})

for (device in test_devices()) {
  test_that(paste("`fn` may use the package, and recover from its errors, on", format(device)), {
    x <- device_matrix(cbind(cars$speed), device)
    calls <- 0
    inner <- function(x) if ((calls <<- calls + 1) > 230) stop("inner") else standard_normal(x)
    fit <- suppressWarnings(sample_density(function(theta) {
      if ((calls <<- calls + 1) == 200) expect_error(sample_density(inner, 0), "inner")
      glm_log_density(x, cars$dist, gaussian(), theta$intercept, theta$beta, 15, names(theta))
    }, list(intercept = 0, beta = 0), chains = 1, draws = 400, device = device))
    exact <- stats::lm(dist ~ speed, cars)
    expect_lt(max(abs(coef(fit) - coef(exact)) / sqrt(diag(vcov(exact)))), 0.3)
  })
}
