expect_lost <- function(fit, new, lost, pattern = NULL) {
  testthat::expect_warning(found <- predict(fit, new), pattern, class = "clbayes_unestimable")
  testthat::expect_identical(unname(is.na(as.matrix(found)[, 1])), lost)
  testthat::expect_silent(predict(fit, new[!lost, , drop = FALSE]))
}

cells <- expand.grid(wool = c("A", "B"), tension = c("L", "M", "H"))

test_that("any empty cell is NA, under any coding", {
  for (empty in 1:6) {
    d <- subset(warpbreaks, wool != cells$wool[empty] | tension != cells$tension[empty])
    lost <- seq_len(6) == empty
    expect_lost(small_fit(breaks ~ wool * tension, d), cells, lost, "tension")
    sums <- list(wool = "contr.sum", tension = "contr.helmert")
    expect_lost(small_fit(breaks ~ wool * tension, d, poisson(), contrasts = sums), cells, lost)
    expect_lost(small_fit(breaks ~ 0 + wool:tension, d), cells, lost)
    prior <- list(normal(0, 20), hs())[[1 + empty %% 2]]
    expect_lost(small_fit(breaks ~ wool * tension, d, prior = prior), cells, lost)
    expect_false(anyNA(predict(small_fit(breaks ~ wool + tension, d), cells)))
  }
})

test_that("the null space is that of the model matrix", {
  d <- transform(warpbreaks[-(1:9), ], year = 2020)
  formulas <- c(breaks ~ wool * tension + year, breaks ~ 0 + year + wool:tension + I(2 * year))
  for (formula in formulas) {
    fit <- small_fit(formula, d)
    x <- full_model_matrix(fit, d)
    basis <- null_space(fit)
    expect_identical(rownames(basis), colnames(model.matrix(formula, d)))
    expect_identical(ncol(basis), ncol(x) - qr(x)$rank)
    expect_lt(max(abs(x %*% basis)), 1e-8)
    expect_equal(crossprod(basis), diag(ncol(basis)))
  }
  expect_null(null_space(small_fit(breaks ~ wool + tension, d)))
})

test_that("a constant or aliased number predicts only where the data were, in any unit", {
  for (unit in c(1e-9, 1, 1e9)) {
    d <- transform(cars, year = 2020 * unit, none = 0, double = unit * (2 * speed + 1000))
    new <- d[c(1, 20, 50), ]
    moved <- transform(new, year = year + c(0, unit, 0), none = c(0, 0, unit))
    expect_lost(small_fit(dist ~ speed + year + none, d), moved, c(FALSE, TRUE, TRUE), "year")
    moved <- transform(new, speed = c(100, 1, 1), double = unit * c(1200, 1002, 1003))
    expect_lost(small_fit(dist ~ speed + double, d), moved, c(FALSE, FALSE, TRUE), "double")
  }
})

test_that("a chosen prior, and a wide model, predict off the fitted rows' span", {
  d <- transform(cars, double = 2 * speed)
  new <- data.frame(speed = 10, double = 10)
  expect_false(is.na(predict(small_fit(dist ~ speed + double, d, prior = normal(0, 5)), new)))
  expect_false(is.na(predict(small_fit(dist ~ speed + double, d, prior = hs()), new)))
  x <- withr::with_seed(1, matrix(rnorm(600), 20))
  wide <- suppressWarnings(fit_glm_matrix(x[1:15, ], x[1:15, 1] + sin(1:15),
    chains = 1, draws = 100, seed = 1, refresh = 0, device = cpu(1)
  ))
  expect_false(anyNA(predict(wide, x)))
  table <- transform(cells, dead = 3:8)[-1, ]
  saturated <- small_fit(cbind(dead, 10 - dead) ~ wool * tension, table, binomial())
  expect_lost(saturated, cells, 1:6 == 1)
})

test_that("correlated columns that the data do tell apart are estimable", {
  fit <- small_fit(Employed ~ Year + I(Year^2) + GNP + Population, longley)
  expect_false(anyNA(expect_silent(predict(fit, transform(longley, GNP = rev(GNP))))))
})

test_that("aliases are found under priors on centred variables, and none is made up", {
  d <- transform(warpbreaks[-(1:9), ], x = 1e4 + sin(1:45), year = 1971:2015)
  new <- transform(cells, x = 1e4)
  expect_lost(small_fit(breaks ~ wool * tension + x * wool, d), new, 1:6 == 1)
  expect_lost(small_fit(breaks ~ 0 + wool * tension, d, keep_data = FALSE), new, 1:6 == 1)
  d$x[d$wool == "A"] <- 1e4
  expect_lost(small_fit(breaks ~ x * wool, d), data.frame(x = 1e4 + 0:1, wool = "A"), 1:2 == 2)
  quartic <- small_fit(breaks ~ poly(year, 4, raw = TRUE), d)
  expect_null(null_space(quartic))
  expect_false(is.na(predict(quartic, data.frame(year = 2200))))
})

test_that("a process's mean has its empty cells found, with or without an intercept", {
  d <- transform(warpbreaks[-(46:54), ], x = sin(1:45))
  for (mean in c(~ wool * tension, ~ 0 + wool:tension, ~ wool * tension + x * wool)) {
    process <- quietly(fit_gp(breaks ~ x, d,
      mean = mean, chains = 1, draws = 20, seed = 1, refresh = 0, device = cpu(1)
    ))
    expect_lost(process, transform(cells, x = 0), 1:6 == 6)
  }
})

test_that("a level seen only at weight 0 is NA", {
  for (level in c("L", "H")) {
    fit <- small_fit(breaks ~ tension, warpbreaks, weights = as.numeric(tension != level))
    expect_lost(fit, cells, cells$tension == level)
    expect_identical(unname(is.na(expect_silent(predict(fit)))), warpbreaks$tension == level)
  }
})

test_that("sparse and device matrices have their aliases found", {
  x <- cbind(a = rep(0:1, 25), b = rep(1:0, 25), speed = cars$speed, none = 0)
  new <- rbind(c(1, 0, 5, 0), c(1, 1, 5, 0), c(0, 1, 5, 1))
  forms <- list(identity, function(x) Matrix::Matrix(x, sparse = TRUE), function(x) {
    device_matrix(x, rev(test_devices())[[1]])
  })
  for (form in forms) {
    fit <- suppressWarnings(fit_glm_matrix(form(x), cars$dist, chains = 2, draws = 200, seed = 1))
    expect_warning(found <- predict(fit, form(new)), class = "clbayes_unestimable")
    expect_identical(unname(is.na(found)), c(FALSE, TRUE, TRUE))
  }
})

test_that("every class of fit and every prediction gives NA for an empty cell", {
  d <- transform(warpbreaks[-(1:9), ], x = sin(1:45), grade = 1:3)
  new <- transform(cells, x = 0, breaks = 20, grade = 1)
  lost <- 1:6 == 1
  expect_lost(small_fit(grade ~ wool * tension, d, ordered_logistic()), new, lost)
  expect_lost(small_fit(grade ~ wool * tension, d, categorical()), new, lost)
  process <- suppressWarnings(fit_gp(breaks ~ x, d,
    mean = ~ wool * tension, chains = 1, draws = 100, seed = 1, refresh = 0, device = cpu(1)
  ))
  several <- small_fit(cbind(breaks, x) ~ wool * tension, d, multi_normal())
  for (fit in list(small_fit(breaks ~ wool * tension, d), process, several)) {
    expect_lost(fit, new, lost)
    for (method in c(posterior_epred, posterior_predict, predictive_error, log_lik)) {
      expect_length(capture_warnings(values <- method(fit, new, ndraws = 3)), 1)
      expect_identical(unname(apply(is.na(values), 2, all)), lost)
    }
  }
})
