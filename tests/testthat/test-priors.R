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
  expect_equal(logged$prior_intercept$location, 0)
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
