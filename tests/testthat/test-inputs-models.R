test_that("a Gaussian weight counts the row that many times", {
  fit <- quick_fit(mpg ~ wt, mtcars, weights = carb)
  expect_within(coef(fit), c(34.154, -4.612), c(0.2, 0.05))
  expect_within(sigma(fit), 2.76, 0.05)
})

test_that("an offset is evaluated in the new rows, however it was given", {
  new <- data.frame(wt = 3, hp = c(100, 200), gear = 4)
  fits <- list(
    quick_fit(carb ~ wt + offset(log(hp)), mtcars, poisson()),
    quick_fit(carb ~ wt, mtcars, poisson(), offset = log(hp)),
    quick_fit(carb ~ wt + offset(log(hp) / 2), mtcars, poisson(), offset = log(hp) / 2)
  )
  for (fit in fits) expect_within(predict(fit, new, "response"), c(1.980, 3.961), c(0.05, 0.1))
  grouped <- suppressWarnings(update(fits[[2]], . ~ . + (1 | gear)))
  means <- posterior_epred(grouped, new)
  expect_equal(means[, 2], 2 * means[, 1])
  expect_bad_input(predict(fits[[1]], new["wt"]), "`hp`")
  outside <- log(mtcars$hp)
  for (fit in list(
    quick_fit(carb ~ wt, mtcars, poisson(), offset = log(mtcars$hp)),
    quick_fit(carb ~ wt, mtcars, poisson(), offset = outside),
    do.call(fit_glm, list(carb ~ wt, mtcars, poisson(), offset = outside, seed = 1, device = cpu()))
  )) {
    expect_bad_input(predict(fit, mtcars), "offset cannot be found")
    expect_equal(predict(fit, new, offset = log(new$hp)), predict(fits[[2]], new))
    expect_equal(fitted(fit), fitted(fits[[2]]))
  }
})

test_that("each distinct new level gets one draw", {
  fit <- quick_fit(weight ~ Time + (1 | Chick), ChickWeight)
  new <- data.frame(Time = 0, Chick = c("n1", "n1", "n2"))
  eta <- posterior_linpred(fit, newdata = new, seed = 1)
  expect_identical(eta[, 1], eta[, 2])
  expect_within(sd(eta[, 1] - eta[, 3]), 38, 3)
  expect_equal(predict(fit, data.frame(Time = 0, Chick = 1)), predict(fit)[1])
})

test_that("terms that depend on the data keep the fitted data's constants", {
  rows <- c(1, 10, 20, 30)
  for (formula in c(dist ~ poly(speed, 2), dist ~ scale(poly(speed, 2)))) {
    fit <- quick_fit(formula, cars)
    expect_within(predict(fit, cars[rows, ]), c(7.72, 24.61, 34.85, 46.88), 0.6)
  }
  cars$f <- gl(2, 25, labels = c("slow", "fast"))
  for (formula in c(
    dist ~ I(speed - mean(speed)), dist ~ I(scale(speed)^2), dist ~ base::scale(speed),
    dist ~ splines::ns(log(speed), 3), dist ~ I(speed > median(speed)), dist ~ as.numeric(f),
    dist ~ cut(speed, quantile(speed), include.lowest = TRUE), dist ~ relevel(f, "fast"),
    dist ~ poly(speed, as.numeric(f), degree = 1), dist ~ relevel(factor(speed > 12), "TRUE"),
    dist ~ factor(speed %/% 15, labels = c("town", "road"))
  )) {
    fit <- quick_fit(formula, cars)
    expect_equal(predict(fit, droplevels(cars[c(30, 40), ])), predict(fit)[c(30, 40)])
    expect_equal(predict(fit, cars[10, ]), predict(fit)[10])
  }
})

test_that("a term that depends on other rows is refused for new rows, by name", {
  centre <- function(x) x - mean(x)
  for (term in c("rank(speed)", "centre(speed)", "cut(speed, 3)", "as.numeric(factor(speed))")) {
    fit <- quick_fit(reformulate(term, "dist"), cars)
    expect_bad_input(predict(fit, cars[1:3, ]), term)
    expect_within(fitted(fit), fitted(lm(reformulate(term, "dist"), cars)), 1)
  }
})

test_that("a new row that a term does not cover gets a warning", {
  fit <- quick_fit(mpg ~ factor(am, labels = c("automatic", "manual")), mtcars)
  expect_warning(found <- predict(fit, list(am = 1:2)), "row 2", class = "clbayes_lost_values")
  expect_identical(is.na(unname(found)), c(FALSE, TRUE))
  expect_silent(predict(fit, data.frame(am = c(1, NA))))
})

test_that("no argument is swallowed", {
  fit <- quick_fit(dist ~ speed, cars)
  for (method in list(posterior_predict, posterior_epred, posterior_linpred, log_lik)) {
    expect_identical(dim(method(fit, ndraws = 7)), c(7L, 50L))
    expect_bad_input(method(fit, ndrows = 7), "`ndrows`")
    expect_bad_input(method(fit, ndraws = 4001), "`ndraws` is 4001")
  }
  for (method in list(predict, summary, loo, waic, kfold, tidy, coef, as.array, bayes_R2)) {
    expect_bad_input(method(fit, nowdata = cars), "`nowdata`")
  }
})

test_that("na.exclude pads, and so do missing values in new rows", {
  fit <- quick_fit(Ozone ~ Wind, airquality, na.action = na.exclude)
  expect_identical(nobs(fit), 116L)
  for (values in list(fitted(fit), residuals(fit), predict(fit))) {
    expect_identical(is.na(values), setNames(is.na(airquality$Ozone), 1:153))
  }
  new <- data.frame(Wind = c(5, NA, 10))
  expect_identical(is.na(unname(predict(fit, new))), c(FALSE, TRUE, FALSE))
  expect_identical(posterior_epred(fit, new)[, -2], posterior_epred(fit, new[-2, , drop = FALSE]))
  expect_true(all(is.na(predictive_interval(fit, newdata = new)[2, ])))
  expect_identical(nrow(augment(fit, airquality)), 116L)
})

test_that("a predictor named like a parameter is kept apart or refused", {
  d <- transform(mtcars, sigma = wt, b = wt)
  expect_bad_input(quick_fit(mpg ~ sigma, d), "`sigma`")
  expect_identical(sigma(quick_fit(carb ~ sigma, d, poisson())), 1)
  fit <- suppressWarnings(quick_fit(mpg ~ b + (1 | carb), d))
  expect_identical(colnames(as.matrix(fit, pars = "b")), "b")
  expect_identical(log_lik(fit), log_lik(suppressWarnings(update(fit, . ~ wt + (1 | carb)))))
})

test_that("non-syntactic names work", {
  d <- setNames(cars, c("speed (mph)", "2nd dist"))
  fit <- quick_fit(`2nd dist` ~ `speed (mph)`, d)
  expect_near_estimates(fit, lm(`2nd dist` ~ `speed (mph)`, d))
  expect_equal(predict(fit, d[1:2, ]), predict(fit)[1:2])
  expect_output(print(summary(fit)), "`speed (mph)`", fixed = TRUE)
  d$`the group` <- gl(5, 1, 50)
  grouped <- suppressWarnings(quick_fit(`2nd dist` ~ (1 | `the group`), d))
  expect_equal(predict(grouped, d[1:2, ]), predict(grouped)[1:2])
})

test_that("unused levels are dropped, and unseen ones are named", {
  fit <- quick_fit(Sepal.Length ~ Species, iris[51:150, ])
  expect_within(coef(fit), c(5.936, 0.652), 0.02)
  expect_within(predict(fit, data.frame(Species = "virginica")), 6.588, 0.02)
  expect_error(predict(fit, iris[1, ]), "`Species`.*\"setosa\"", class = "clbayes_bad_input")
  formula <- Species ~ Sepal.Length
  two <- iris[51:150, ]
  expect_near_estimates(quick_fit(formula, two, binomial()), glm(formula, binomial(), two))
})

test_that("dimensions of one are kept", {
  fit <- quick_fit(am ~ 1, mtcars, binomial(), prior_intercept = NULL, chains = 1, draws = 8000)
  expect_identical(dim(as.array(fit)), c(8000L, 1L, 1L))
  expect_within(mean(as.matrix(fit)), -0.3919, 0.025)
  expect_identical(dim(vcov(fit)), c(1L, 1L))
  expect_identical(dim(posterior_interval(fit)), c(1L, 2L))
  expect_identical(dim(posterior_predict(fit, mtcars[1, 0], ndraws = 1)), c(1L, 1L))
  slope <- quick_fit(dist ~ 0 + speed, cars)
  expect_within(coef(slope), 2.909, 0.03)
  expect_identical(dim(posterior_epred(slope, cars[1, ])), c(4000L, 1L))
  expect_identical(dim(predictive_interval(slope, newdata = cars[1, ])), c(1L, 2L))
  expect_output(print(quick_fit(dist ~ speed, cars, chains = 1, draws = 1)), "speed")
})

test_that("a row of zero trials adds nothing", {
  d <- data.frame(s = c(1, 0, 3, 4), f = c(4, 0, 2, 1), x = 1:4)
  fit <- quick_fit(cbind(s, f) ~ x, d, binomial(),
    prior = NULL, prior_intercept = NULL, draws = 4000
  )
  expect_within(coef(fit), coef(update(fit, data = d[-2, ])), c(0.15, 0.05))
  expect_true(all(log_lik(fit)[, 2] == 0) && all(posterior_predict(fit)[, 2] == 0))
  expect_false(anyNA(residuals(fit)))
  expect_true(all(is.finite(suppressWarnings(loo(fit))$estimates)))
})
