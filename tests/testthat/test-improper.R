flat_fit <- function(formula, data, family = binomial(), ...) {
  fit_glm(formula, data, family,
    prior = NULL, prior_intercept = NULL, ..., device = cpu(), seed = 1, refresh = 0
  )
}

expect_refusal <- function(fit, pattern) expect_error(fit, pattern, class = "clbayes_improper")

flowers <- transform(iris,
  setosa = Species == "setosa", virginica = Species == "virginica",
  total = Sepal.Length + Petal.Width
)

test_that("separated data with flat priors are refused, in every family that can be separated", {
  for (link in c("logit", "probit", "cloglog")) {
    family <- binomial(link)
    expect_refusal(flat_fit(setosa ~ Petal.Length, flowers, family), "separated.*Petal.Length")
  }
  expect_refusal(flat_fit(virginica ~ setosa + Sepal.Width, flowers), "separated.*setosaTRUE")
  expect_refusal(flat_fit(Species ~ Petal.Length, flowers, categorical()), "separated")
  ordered <- cut(Petal.Length, 3) ~ Petal.Length
  expect_refusal(flat_fit(ordered, flowers, ordered_logistic()), "separated")
  counts <- data.frame(g = gl(3, 6), y = c(1:6, rep(0, 6), 6:1))
  expect_refusal(flat_fit(y ~ g, counts, poisson()), "separated.*`g2`")
  expect_refusal(flat_fit(y ~ g, counts, neg_binomial_2()), "separated.*`g2`")
  expect_refusal(flat_fit(y ~ 1, data.frame(y = rep(1, 5))), "separated.*Intercept")
  expect_refusal(flat_fit(setosa ~ Petal.Length + (1 | round(Sepal.Width)), flowers), "separated")
})

test_that("three separated rows among many are found", {
  withr::local_seed(1)
  data <- data.frame(x = rnorm(2e4), rare = rep(1:0, c(3, 2e4 - 3)))
  data$y <- pmax(data$rare, rbinom(2e4, 1, plogis(data$x)))
  expect_refusal(flat_fit(y ~ x + rare, data), "coefficients of `rare` go")
})

test_that("separation names the intercept only if it moves in the data's own units", {
  counts <- data.frame(g = gl(3, 6), y = c(1:6, rep(0, 6), 6:1))
  expect_refusal(flat_fit(y ~ g, counts, poisson()), "coefficients of `g2` go")
  expect_refusal(flat_fit(y ~ relevel(g, 2), counts, poisson()), "coefficients of `.Intercept.`, ")
})

test_that("a Gaussian log link with flat priors needs means that are clearly above zero", {
  data <- data.frame(g = gl(3, 6), y = c(11:16, -2:3 - 1, 26:21), noise = sin(1:18) + 0.2)
  family <- gaussian("log")
  expect_refusal(flat_fit(y ~ g, data, family), "mean of zero")
  expect_refusal(flat_fit(y ~ relevel(g, 2), data, family), "mean of zero")
  expect_refusal(flat_fit(noise ~ 1, data, family), "mean of zero")
  decay <- data.frame(time = 0:30, y = 100 * exp(-(0:30)) + sin(1:31) / 10)
  expect_equal(unname(coef(flat_fit(y ~ time, decay, family))), c(log(100), -1), tolerance = 0.01)
})

test_that("a huge response in a row of weight zero does not make the fit look exact", {
  data <- rbind(cbind(cars, w = 1), data.frame(speed = 10, dist = 1e18, w = 0))
  fit <- quiet_fit(dist ~ speed, data,
    weights = w, prior = NULL, prior_intercept = NULL, prior_aux = NULL
  )
  expect_equal(coef(fit), coef(lm(dist ~ speed, cars)), tolerance = 0.03)
})

test_that("fixed cutpoints must increase", {
  expect_error(
    quiet_fit(Species ~ Sepal.Width, iris, ordered_logistic(),
      prior_intercept = constant(c(1, 0)), prior_PD = TRUE
    ),
    "increasing",
    class = "clbayes_bad_input"
  )
})

test_that("data that are only nearly separated are fitted", {
  fit <- flat_fit(virginica ~ Petal.Length + Petal.Width + Sepal.Width + Sepal.Length, flowers)
  expect_gt(min(fit$statistics[, "ess_bulk"]), 400)
  expect_equal(sum(fit$sampler$divergent), 0)
})

test_that("collinear columns with flat priors are refused by name, and proper priors fit them", {
  message <- "`total` is a combination of `Sepal.Length`, `Petal.Width`"
  columns <- c("Sepal.Length", "Petal.Length", "Petal.Width", "total")
  expect_refusal(flat_fit(reformulate(columns, "Sepal.Width"), flowers, gaussian()), message)
  expect_refusal(flat_fit(reformulate(columns, "virginica"), flowers), message)
  expect_refusal(flat_fit(reformulate(columns, "Species"), flowers, ordered_logistic()), message)
  fit <- quiet_fit(reformulate(columns, "Sepal.Width"), flowers)
  expect_lt(max(fit$statistics[, "rhat"]), 1.01)
})

test_that("rows of weight zero do not rescue a column", {
  expect_refusal(
    fit_glm(Sepal.Width ~ setosa, flowers,
      weights = as.double(!setosa), prior = NULL, prior_intercept = NULL, device = cpu()
    ),
    "collinear: `setosaTRUE`"
  )
})

test_that("a Gaussian model needs residuals, and enough rows for flat priors", {
  exact <- data.frame(x = 0:20, y = 1 + 0.1 * (0:20) + 0.01 * (0:20)^2)
  expect_refusal(flat_fit(y ~ x + I(x^2), exact, gaussian(), prior_aux = NULL), "exactly")
  expect_refusal(quiet_fit(y ~ x + I(x^2), exact), "exactly")
  fixed <- quiet_fit(y ~ x + I(x^2), exact, prior_aux = constant(1e-3))
  expect_equal(unname(coef(fixed)), c(1, 0.1, 0.01), tolerance = 1e-3)
  expect_refusal(flat_fit(dist ~ speed, cars[1:5, ], gaussian(), prior_aux = NULL), "too few rows")
})

test_that("Student's t is refused if so many rows lie on a plane that sigma collapses", {
  withr::local_seed(1)
  data <- data.frame(x = rnorm(200), g = gl(10, 1, 200), noise = rnorm(200))
  data$rating <- sample(1:5, 200, TRUE, c(0.05, 0.1, 0.6, 0.2, 0.05))
  on_line <- function(count) 1 + 2 * data$x + data$noise * (1:200 > count)
  for (formula in c(rating ~ x, rating ~ x + (1 | g), on_line(110) ~ x, on_line(190) ~ x)) {
    expect_refusal(quiet_fit(formula, data, "student"), "fits most rows exactly")
  }
  # Lighter tails need more such rows, and a little noise leaves none.
  fixed <- quiet_fit(rating ~ x, data, "student", prior_aux = list(nu = constant(4)))
  expect_gt(fixed$statistics["sigma", "mean"], 0.3)
  for (formula in c(on_line(80) ~ x, I(on_line(150) + 1e-4 * rev(noise)) ~ x)) {
    expect_within(coef(quiet_fit(formula, data, "student")), c(1, 2), 0.05)
  }
})

test_that("a flat prior on the dispersion is refused unless the data rule out the Poisson", {
  withr::local_seed(2)
  data <- data.frame(even = rpois(200, 5), spread = rnbinom(200, 1, mu = 5))
  expect_refusal(quiet_fit(even ~ 1, data, neg_binomial_2(), prior_aux = NULL), "dispersion")
  fit <- quiet_fit(spread ~ 1, data, neg_binomial_2(), prior_aux = NULL)
  expect_lt(abs(fit$statistics["reciprocal_dispersion", "mean"] - 1), 0.4)
})

test_that("flat priors are refused on group scales and with no likelihood", {
  expect_refusal(quiet_fit(mpg ~ (1 | cyl), mtcars, prior_covariance = NULL), "`cyl`")
  expect_refusal(quiet_fit(mpg ~ wt, mtcars, prior = NULL, prior_PD = TRUE), "proper prior")
})
