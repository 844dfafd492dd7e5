# Six groups, far apart, in two blocks.
level_data <- function(labels) {
  k <- rep(1:6, each = 4)
  data.frame(y = 10 * k + sin(1:24), g = labels[k], block = c("a", "b"))
}

# What release 0.1.0 did not store.
as_released <- function(fit) {
  fit$model$groups <- lapply(fit$model$groups, function(term) term[names(term) != "parts"])
  fit$model$recipe[c("readings", "na_levels")] <- NULL
  fit$data$signatures <- NULL
  fit$format <- 1L
  fit
}

expect_found_again <- function(labels, spellings, formulas) {
  d <- level_data(labels)
  for (formula in formulas) {
    fit <- brief_fit(fit_glm, formula, d)
    wanted <- unname(posterior_linpred(fit))
    for (spelling in spellings) {
      for (rows in list(1:24, c(1, 17))) {
        found <- expect_silent(posterior_linpred(fit, newdata = level_data(spelling)[rows, ]))
        expect_equal(unname(found), wanted[, rows])
      }
    }
  }
}

group_formulas <- list(y ~ (1 | g), y ~ (1 | block:g), y ~ (1 | factor(g)), y ~ factor(g))

test_that("times and durations are found in any zone and unit", {
  times <- as.POSIXct("2021-03-01", tz = "UTC") + 43200 * (0:5)
  elsewhere <- list(structure(times, tzone = "Etc/GMT-12"), as.POSIXlt(times, "Asia/Tokyo"))
  expect_found_again(times, c(list(times), elsewhere), group_formulas)
  minutes <- as.difftime(6 * (1:6), units = "mins")
  expect_found_again(as.difftime(1:6 / 10, units = "hours"), list(minutes), group_formulas)
  days <- as.Date("2021-03-01") + 0:5
  midnights <- as.POSIXct(format(days), tz = "Asia/Tokyo")
  expect_found_again(days, list(midnights, format(days)), group_formulas)
  expect_found_again(format(days), list(days), list(y ~ g, y ~ (1 | g)))
})

test_that("times that print alike stay apart, and local times outlast the session's zone", {
  clocks_back <- as.POSIXct("2021-10-31 00:00", tz = "UTC") + c(0, 0.25, 1800, 3600, 5400, 9000)
  d <- level_data(structure(clocks_back, tzone = "Europe/London"))
  fit <- brief_fit(fit_glm, y ~ (1 | g), d, keep_data = FALSE)
  expect_within(predict(fit, level_data(clocks_back)), d$y, 3)
  withr::local_timezone("America/New_York")
  d <- level_data(.POSIXct(1e9 + 3600 * 1:6))
  fits <- lapply(group_formulas, function(formula) brief_fit(fit_glm, formula, d))
  before <- lapply(fits, predict)
  withr::local_timezone("America/Chicago")
  expect_identical(lapply(fits, predict), before)
  expect_identical(lapply(fits, predict, d), before)
})

test_that("labels are found whatever their padding or Unicode form", {
  formulas <- c(group_formulas, y ~ g)
  expect_found_again(sprintf("%03d", 1:6), list(1:6, format(1:6, width = 4)), formulas)
  expect_found_again(1:6, list(sprintf("%02d", 1:6), sprintf("%.1f", 1:6)), group_formulas)
  expect_found_again(sprintf("%.2f", 1:6 / 2), list(1:6 / 2), formulas[1:2])
  towns <- c("Z\u00fcrich", "St Gallen", "S01", "Sion", "Thun", "Zug")
  others <- c("Zu\u0308rich", "St\u00a0Gallen", "S1", " Sion", "Thun\u200b", "\uff3aug")
  expect_found_again(towns, list(others, factor(others), iconv(towns, "UTF-8", "latin1")), formulas)
})

test_that("a label that may or may not be a fitted one is reported", {
  fit <- brief_fit(fit_glm, y ~ (1 | g:block), level_data(c("01", "001", "Z\u00fcrich", 4:6)))
  predict_for <- function(g) predict(fit, data.frame(g = g, block = "a"))
  for (g in list(1, "z\u00fcrich", "Z\xfcrich", "n/a")) {
    expect_warning(predict_for(g), "`g` has", class = "clbayes_similar_levels")
  }
  expect_within(expect_silent(predict_for(c("001", "01"))), c(20, 10), 4)
  new <- data.frame(g = c("7", "7 ", "8"), block = "a")
  draws <- expect_silent(posterior_linpred(fit, newdata = new))
  expect_identical(draws[, 1], draws[, 2])
  expect_false(identical(draws[, 1], draws[, 3]))
})

test_that("a fit of release 0.1.0 finds a time in another zone, or says that it cannot", {
  new <- data.frame(g = .POSIXct(1, "Asia/Tokyo"))
  d <- level_data(.POSIXct(1:6, "UTC"))
  old <- as_released(brief_fit(fit_glm, y ~ (1 | g), d))
  expect_equal(predict(old, new), predict(old)[1])
  old <- as_released(brief_fit(fit_glm, y ~ (1 | g), d, keep_data = FALSE))
  expect_warning(predict(old, new), "`g` has")
})

test_that("NA is found again where it is a level", {
  labels <- c(letters[1:5], NA)
  d <- level_data(addNA(factor(labels)))
  for (formula in list(y ~ (1 | g), y ~ g, y ~ (1 | g:block), y ~ relevel(g, "b"))) {
    fit <- brief_fit(fit_glm, formula, d)
    expect_within(predict(fit), d$y, 4)
    expect_identical(predict(fit, d), predict(fit))
    expect_identical(predict(fit, level_data(labels)), predict(fit))
  }
  fit <- brief_fit(fit_glm, y ~ (1 | g), d)
  expect_within(coef(fit)$g[, 1], 10 * (1:6), 4)
  expect_identical(dim(ranef(fit)$g), c(6L, 1L))
})
