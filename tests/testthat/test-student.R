# A line with heavy-tailed noise, and one row that is far off.
outlying_data <- function(outlier = 40, rows = 48) {
  withr::local_seed(1)
  data <- data.frame(x = seq(-1, 1, length.out = rows), g = gl(4, 1, rows))
  data$y <- 1 + 2 * data$x + c(-1, 0, 0.4, 1)[data$g] + 0.5 * rt(rows, 3)
  data$y[7] <- outlier
  data
}

# The likelihood and the default priors at (intercept, slope, log(sigma), log(nu - 1)).
student_density <- function(data, theta, effects = 0, weights = 1) {
  sigma <- exp(theta[3])
  nu <- 1 + exp(theta[4])
  z <- (data$y - theta[1] - theta[2] * data$x - effects) / sigma
  y <- rep(data$y, weights)
  x <- rep(data$x, weights)
  sum(weights * (dt(z, nu, log = TRUE) - theta[3])) + theta[3] + theta[4] +
    dnorm(theta[1] + theta[2] * mean(data$x), mean(y), 2.5 * sd(y), log = TRUE) +
    dnorm(theta[2], 0, 2.5 * sd(y) / sd(x), log = TRUE) + dexp(sigma, 1 / sd(y), log = TRUE) +
    dgamma(nu, 2, 0.1, log = TRUE)
}

student_draws <- function(fit, more = NULL, logged = NULL) {
  draws <- free_draws(fit, c("(Intercept)", "x", "sigma", "nu", more), c("sigma", logged))
  draws[, , "nu"] <- log(draws[, , "nu"] - 1)
  draws
}

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("Student's t has the posterior of dt(), outliers and weights too, on", name), {
    for (outlier in c(3, 1e7)) {
      data <- outlying_data(outlier)
      data$w <- if (outlier > 3) 1 else rep(1:2, 24)
      fit <- expect_no_warning(quiet_fit(y ~ x, data, "student", weights = w, device = device))
      density <- function(theta) student_density(data, theta, weights = data$w)
      expect_posterior(student_draws(fit), density, paste("an outlier at", outlier))
    }
  })

  test_that(paste("Student's t has that posterior with a group term too, on", name), {
    data <- outlying_data(8)
    fit <- quiet_fit(y ~ x + (1 | g), data, "student",
      prior_covariance = constant(0.8), device = device
    )
    effects <- sprintf("b[(Intercept) g:%d]", 1:4)
    expect_posterior(student_draws(fit, effects), function(theta) {
      student_density(data, theta, theta[4 + as.integer(data$g)]) +
        sum(dnorm(theta[5:8], 0, 0.8, log = TRUE))
    })
  })

  test_that(paste("a Student fit's likelihoods and predictions are dt()'s and rt()'s on", name), {
    data <- outlying_data(4)
    fit <- quiet_fit(y ~ x + (1 | g), data, "student", prior_aux = list(nu = gamma(20, 4)))
    draws <- as.matrix(fit)
    means <- posterior_epred(fit, device = device)
    standard <- function(y) (y - means) / draws[, "sigma"]
    wanted <- dt(standard(rep(data$y, each = nrow(draws))), draws[, "nu"], log = TRUE)
    expect_equal(c(log_lik(fit, device = device)), c(wanted - log(draws[, "sigma"])))
    uniform <- pt(standard(posterior_predict(fit, seed = 1, device = device)), draws[, "nu"])
    expect_gt(ks.test(c(uniform), "punif")$p.value, 1e-3)
    explained <- unname(apply(means, 1, var))
    noise <- unname(draws[, "sigma"]^2 * draws[, "nu"] / pmax(draws[, "nu"] - 2, 0))
    expect_equal(bayes_R2(fit, device = device), explained / (explained + noise))
    normal <- suppressWarnings(loo(quiet_fit(y ~ x + (1 | g), data)))
    expect_gt(loo(fit, device = device)$estimates[1], normal$estimates[1])
  })
}

test_that("the information of sigma and nu is the variance of their scores", {
  data <- list(rows = 1, centre = double(), family = "student_identity", y = 0)
  for (nu in c(1.2, 6, 900, 1100)) {
    score <- function(y, k) {
      moved <- function(h) c(2, nu) * (1 + h * (1:2 == k))
      density <- function(aux) dt(y / aux[1], aux[2], log = TRUE) - log(aux[1])
      slope_at_zero(function(h) density(moved(h)), 1e-2) / c(2, nu)[k]
    }
    wanted <- Map(c(1, 2, 2), c(1, 1, 2), f = function(a, b) {
      product <- function(y) score(y, a) * score(y, b) * dt(y / 2, nu) / 2
      integrate(product, -Inf, Inf, rel.tol = 1e-6, abs.tol = 0)$value
    })
    found <- run_information(list(data = data, parameters = cbind(c(0, 2, nu))), cpu())$dpars
    expect_each_near(found, unlist(wanted), if (nu < 1000) 1e-4 else 1e-2)
  }
})

test_that("a Student fit follows the response's unit and origin", {
  data <- outlying_data()
  fit <- function(data) {
    summary(quiet_fit(y ~ x + (1 | g), data, "student"), pars = c("x", "sigma", "nu"))
  }
  plain <- fit(data)
  moved <- fit(transform(data, y = 1e5 + 1000 * y))
  gaps <- moved[, "mean"] / c(1000, 1000, 1) - plain[, "mean"]
  expect_lt(max(abs(gaps) / plain[, "sd"]), 0.15)
})

test_that("each of Student's parameters has a prior of its own", {
  data <- outlying_data(4)
  fit <- quiet_fit(y ~ x, data, "student", prior_aux = normal(0, 3))
  expect_identical(prior_summary(fit)$prior_aux$scale, 3)
  expect_identical(prior_summary(fit)$prior_aux$dist, "normal")
  expect_output(print(prior_summary(fit)), "nu\\)\n  ~ gamma\\(shape = 2, rate = 0.1\\)")
  fixed <- update(fit, prior_aux = list(nu = constant(4)))
  expect_true(all(as.matrix(fixed)[, "nu"] == 4))
  expect_identical(prior_summary(fixed)$prior_aux$dist, "exponential")
  expect_identical(sigma(fixed), median(as.matrix(fixed)[, "sigma"]))
  expect_error(update(fit, prior_aux = list(df = constant(4))), "`sigma` and `nu`")
  expect_error(
    update(fit, weights = x^2, weights_are = "precisions"), "counts or sampling",
    class = "clbayes_bad_input"
  )
})

test_that("a Student fit can be checkpointed and lengthened", {
  data <- outlying_data(4)
  path <- withr::local_tempfile()
  fit <- quiet_fit(y ~ x + (1 | g), data, "student")
  expect_identical(as.array(update(fit, checkpoint = path)), as.array(fit))
  longer <- as.array(add_draws(fit, 100, refresh = 0))
  expect_identical(dim(longer)[1], dim(as.array(fit))[1] + 100L)
  expect_identical(c(longer[seq_len(nrow(longer) - 100), , "nu"]), c(as.array(fit)[, , "nu"]))
  expect_identical(family(fit)$family, "student")
})

test_that("the family may be called, and its two parameters cannot be mixed up", {
  fit <- quick_fit(dist ~ speed, cars, "student")
  expect_identical(quick_fit(dist ~ speed, cars, student())$draws, fit$draws)
  expect_identical(quick_fit(dist ~ speed, cars, student)$draws, fit$draws)
  expect_bad_input(quick_fit(dist ~ speed, cars, student(log)), "no link")
  expect_bad_input(quick_fit(dist ~ speed, cars, student_t()), "holds a prior")
  expect_bad_input(update(fit, prior_aux = list(nu = constant(0.5))), "below 1")
  density <- function(aux) glm_log_density(cbind(cars$speed), cars$dist, student(), 0, 3, aux)$value
  expect_identical(density(c(sigma = 9, nu = 3)), density(c(9, 3)))
  expect_bad_input(density(c(nu = 3, sigma = 9)), "in that order")
})
