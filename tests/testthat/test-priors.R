test_that("priors are the same lists as rstanarm's", {
  skip_if_not_installed("rstanarm")
  calls <- alist(
    normal(), normal(1:2, c(3, 4), TRUE), student_t(3, 0, 2), cauchy(0, 5), laplace(scale = 2),
    exponential(4, autoscale = TRUE), hs(), hs(3, global_scale = 0.1), decov(2, 3, 4, 5)
  )
  for (call in calls) expect_identical(eval(call), eval(call, asNamespace("rstanarm")))
  theirs <- quick_fit(mpg ~ wt, mtcars,
    prior = rstanarm::default_prior_coef(gaussian()),
    prior_intercept = rstanarm::default_prior_intercept(gaussian())
  )
  expect_identical(as.array(theirs), as.array(quick_fit(mpg ~ wt, mtcars)))
})

test_that("default priors are scaled by the data", {
  priors <- prior_summary(quick_fit(mpg ~ wt + am, mtcars))
  spread <- sd(mtcars$mpg)
  expect_equal(priors$prior$adjusted_scale, 2.5 * spread / c(sd(mtcars$wt), sd(mtcars$am)))
  expect_equal(priors$prior_intercept$location, mean(mtcars$mpg))
  expect_equal(priors$prior_intercept$adjusted_scale, 2.5 * spread)
  expect_equal(priors$prior_aux$adjusted_scale, spread)
  expect_output(print(priors), "adjusted to exponential(rate = 0.166)", fixed = TRUE)
  logged <- prior_summary(quick_fit(mpg ~ wt, mtcars, gaussian("log")))
  expect_equal(logged$prior_intercept$location, log(mean(mtcars$mpg)))
})

test_that("the probit factor applies to default and autoscaled priors only", {
  priors <- prior_summary(quick_fit(vs ~ wt, mtcars, binomial("probit"), prior = normal(0, 1)))
  expect_equal(priors$prior$scale, 1)
  expect_null(priors$prior$adjusted_scale)
  expect_equal(priors$prior_intercept$adjusted_scale, 3.989, tolerance = 1e-3)
})

test_that("prior draws follow each parameter's own prior, with the intercept at the means", {
  fit <- quick_fit(mpg ~ wt + hp, mtcars,
    prior = normal(c(-3, 1), c(2, 0.1)), prior_intercept = normal(20, 5),
    prior_aux = inv_gamma(6, 10), prior_PD = TRUE
  )
  draws <- as.matrix(fit)
  centred <- draws[, 1:3] %*% c(1, mean(mtcars$wt), mean(mtcars$hp))
  expect_within(colMeans(cbind(centred, draws[, 2:4])), c(20, -3, 1, 2), 0.12 * c(5, 2, 0.1, 1))
  expect_within(apply(cbind(centred, draws[, 2:3]), 2, sd) / c(5, 2, 0.1), rep(1, 3), 0.1)
  expect_output(print(fit), "from the prior")
})

test_that("a prior's vector follows the model matrix, past sparse and dropped columns", {
  withr::local_seed(1)
  d <- data.frame(y = rnorm(6000), f = factor(sample(200, 6000, TRUE)), k = 2, x = rnorm(6000))
  locations <- c(1:199, 0, -5)
  expect_warning(
    fit <- quick_fit(y ~ f + k + x, d, prior = normal(locations, 1e-4), chains = 1, draws = 1000),
    class = "clbayes_constant_columns"
  ) |> suppressWarnings()
  expect_within(fixef(fit)[c(paste0("f", 2:200), "x")], locations[-200], 0.01)
})

test_that("constant() fixes a parameter", {
  fit <- quick_fit(mpg ~ wt, mtcars, prior_aux = constant(3))
  expect_equal(range(as.matrix(fit, pars = "sigma")), c(3, 3))
  expect_output(print(prior_summary(fit)), "constant(value = 3)", fixed = TRUE)
  expect_output(print(summary(fit)), "sigma")
})

test_that("bad priors are refused by name", {
  expect_bad_input(normal(0, -1), "`scale` must be positive")
  expect_bad_input(student_t(NA), "`df` must hold finite numbers")
  expect_bad_input(quick_fit(mpg ~ wt + hp, mtcars, prior = normal(0, 1:3)), "needs 1 or 2")
  expect_bad_input(quick_fit(mpg ~ wt, mtcars, prior = normal), "`prior` must be a prior")
  expect_bad_input(quick_fit(mpg ~ wt, mtcars, prior_aux = hs()), "`prior_aux` cannot be")
  expect_bad_input(quick_fit(mpg ~ wt, mtcars, prior = list(dist = "R2")), "\"R2\"")
  expect_bad_input(quick_fit(mpg ~ wt, mtcars, prior_aux = constant(0)), "above 0")
})

test_that("the names of a prior's values are matched, or refused", {
  tight <- function(...) normal(c(...), 1e-3)
  cars <- transform(mtcars, k = 1, gear = factor(gear))
  fit <- quick_fit(mpg ~ wt + hp, cars, prior = tight(hp = -0.03, wt = -4))
  expect_within(coef(fit)[-1], c(-4, -0.03), 0.01)
  scales <- normal(0, c(hp = 1, k = 2, wt = 3))
  fit <- suppressWarnings(quick_fit(mpg ~ wt + k + hp, cars, prior = scales))
  expect_equal(
    prior_summary(fit)$prior[c("scale", "parameters")],
    list(scale = c(3, 1), parameters = c("wt", "hp"))
  )
  expect_output(print(prior_summary(fit)), "wt ~ normal(location = 0, scale = 3)", fixed = TRUE)
  fit <- quick_fit(gear ~ wt + qsec, cars, categorical(), prior = normal(0, c(qsec = 1, wt = 2)))
  expect_equal(prior_summary(fit)$prior$scale, c(2, 1, 2, 1))
  fit <- quick_fit(cbind(mpg, qsec) ~ wt, cars, multi_normal(),
    prior_aux = constant(c(qsec = 2, mpg = 3))
  )
  expect_equal(unname(sigma(fit)), c(3, 2))
  fit <- quick_fit(mpg ~ (1 | gear) + (1 | carb), cars,
    prior_covariance = constant(c(gear = 2, carb = 3))
  )
  expect_equal(VarCorr(fit)$gear[1], 4)
  fit <- fit_gp(mpg ~ wt + hp, cars,
    ard = TRUE, prior_lengthscale = constant(c(hp = 90, wt = 2)),
    refresh = 0, seed = 1, device = cpu()
  )
  expect_equal(mean(as.matrix(fit)[, "lengthscale[wt]"]), 2)
  refused <- function(prior, pattern) {
    expect_bad_input(quick_fit(mpg ~ wt + hp, cars, prior = prior), pattern)
  }
  refused(tight(wt = 1, HP = 2), "Unknown or repeated: \"HP\"")
  refused(tight(wt = 1), "Without a value: \"hp\"")
  refused(c(normal(), normal()), "several priors")
  expect_no_error(quick_fit(mpg ~ wt + hp, cars, prior = normal(0, quantile(cars$mpg, 0.5))))
})

test_that("a prior with nothing to apply to is an error", {
  refused <- function(code, arg) expect_bad_input(code, paste0(arg, "` has nothing to apply to"))
  refused(quick_fit(dist ~ 0 + speed, cars, prior_intercept = normal(5, 1)), "prior_intercept")
  refused(quick_fit(dist ~ 1, cars, prior = hs()), "prior")
  refused(quick_fit(dist ~ speed, cars, poisson(), prior_aux = exponential(1)), "prior_aux")
  refused(quick_fit(gear ~ wt, mtcars, ordered_logistic(), prior_aux = normal()), "prior_aux")
  refused(quick_fit(dist ~ speed, cars, prior_covariance = decov()), "prior_covariance")
  refused(fit_gp(dist ~ speed, cars, prior = normal()), "prior")
  refused(fit_gp(dist ~ speed, cars, mean = ~0, prior_intercept = normal()), "prior_intercept")
  expect_no_error(quick_fit(dist ~ 0 + speed, cars, prior_intercept = NULL))
})

test_that("a posterior far out in a prior's tail gets a warning that names both", {
  far <- function(code, pattern) {
    expect_warning(
      suppressWarnings(code, paste0("clbayes_", c("low_ess", "high_rhat", "second_mode"))),
      pattern,
      fixed = TRUE, class = "clbayes_prior_tail"
    )
  }
  far(quick_fit(dist ~ speed, cars, poisson(), prior = normal(0, 0.01)), "`prior` for \"speed\"")
  far(quick_fit(dist ~ 1, cars, poisson(), prior_intercept = laplace(0, 0.1)), "`prior_intercept`")
  far(quick_fit(dist ~ speed, cars, prior_aux = exponential(2)), "`prior_aux` for \"sigma\"")
  far(quick_fit(cbind(mpg, hp) ~ wt, mtcars, multi_normal(), prior_aux = normal(0, 3)), "sigma[hp]")
  for (prior in list(normal(0, 0.02), decov(scale = 0.005))) {
    far(
      quick_fit(weight ~ (1 | Chick), ChickWeight, poisson(), prior_covariance = prior),
      "(1 | Chick)"
    )
  }
  far(
    fit_gp(dist ~ speed, cars, prior_aux = normal(0, 1), seed = 1, refresh = 0, device = cpu()),
    "`prior_aux` for \"sigma\""
  )
  expect_no_warning(quick_fit(dist ~ speed, cars, prior_aux = exponential(1e-9)))
})

test_that("a tapered inverse gamma is that density times an exponential", {
  fit <- quick_fit(dist ~ 1, cars, prior_aux = inv_gamma(0.5, 2, taper = 5), prior_PD = TRUE)
  # That is the inverse Gaussian distribution with the mean sqrt(10) and the shape 4.
  expect_within(mean(as.matrix(fit, pars = "sigma")), sqrt(10), 0.25)
})

test_that("update() drops what it inherits and the new model cannot use, and nothing else", {
  fit <- quick_fit(weight ~ Time + (1 | Chick), ChickWeight,
    prior = normal(0, 20), prior_covariance = decov(), weights = rep(2, 578), weights_are = "counts"
  )
  simpler <- update(fit, . ~ 1, weights = NULL)
  expect_false(any(c("prior", "prior_covariance", "weights_are") %in% names(simpler$call)))
  expect_identical(simpler$draws, quick_fit(weight ~ 1, ChickWeight)$draws)
  expect_identical(update(fit, . ~ Time)$model$priors$given$prior, normal(0, 20))
  expect_bad_input(update(fit, . ~ 1, prior = normal(0, 1)), "nothing to apply to")
})
