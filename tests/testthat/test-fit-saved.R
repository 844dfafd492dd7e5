holds_environment <- function(x) {
  found <- FALSE
  serialize(x, NULL, refhook = function(reference) {
    found <<- TRUE
    NULL
  })
  found
}

# nolint start: object_usage_linter. The formula uses these, or must leave them behind.
fit_in_function <- function(...) {
  ballast <- numeric(1e6)
  shift <- 3
  inner <- function(x) log(x + shift)
  outer <- function(x) {
    ballast <- inner(x)
    ballast * 2
  }
  ns <- splines::ns
  formula <- weight ~ outer(Time) + ns(Time, 2) + (1 | Diet)
  arguments <- list(formula, ChickWeight, gaussian(log), seed = 1, refresh = 0, device = cpu(), ...)
  suppressWarnings(do.call(fit_glm, arguments))
}
# nolint end

test_that("a fit carries no environment, only the values that its formula needs", {
  expect_true(holds_environment(list(local(y ~ x))))
  fit <- fit_in_function()
  expect_false(holds_environment(fit))
  expect_lt(length(serialize(fit, NULL)), 1e6)
  expect_equal(predict(fit, ChickWeight[1:3, ]), predict(fit)[1:3])
})

test_that("without its data a fit predicts on new rows, and otherwise says why not", {
  fit <- fit_in_function(keep_data = FALSE)
  expect_equal(posterior_epred(fit, ChickWeight), posterior_epred(fit_in_function()))
  expect_output(print(fit), "Observations: 578")
  for (method in list(fitted, predict, loo, log_lik, model.frame, bayes_R2, augment, kfold)) {
    expect_error(method(fit), "keep_data = FALSE", class = "clbayes_no_data")
  }
  size <- function(rows) {
    d <- withr::with_seed(1, data.frame(y = rnorm(rows), x = rnorm(rows) * c(1, NA)))
    length(serialize(quick_fit(y ~ scale(x), d, keep_data = FALSE), NULL))
  }
  expect_lt(size(20000), size(200) + 1000)
})

test_that("a saved fit prints and predicts in a new process with no OpenCL platform", {
  fits <- list(fit_in_function(), quick_fit(dist ~ speed, cars, device = rev(test_devices())[[1]]))
  path <- withr::local_tempfile()
  saveRDS(fits, path)
  found <- in_new_process(function(path) {
    lapply(readRDS(path), function(fit) list(utils::capture.output(fit), stats::predict(fit)))
  }, path, env = c(OCL_ICD_VENDORS = withr::local_tempdir(), CLBAYES_DEVICE = "auto"))
  expect_equal(found, lapply(fits, function(fit) list(capture.output(fit), predict(fit))))
})

test_that("a fit of a later format is refused", {
  fit <- quick_fit(dist ~ speed, cars)
  fit$format <- 99L
  for (method in list(print, summary, as.array, predict, coef)) {
    expect_error(method(fit), "Update", class = "clbayes_fit_format")
  }
})

test_that("fits that were saved in format 1 still give the results that they gave then", {
  for (saved in readRDS(test_path("fixtures", "fits-format-1.rds"))) {
    fit <- saved$fit
    expect_identical(fit$format, 1L)
    expect_output(print(fit), "Median")
    expect_output(print(prior_summary(fit)), "Slopes")
    expect_equal(summary(fit)[, "mean"], saved$means)
    expect_equal(posterior_epred(fit, saved$newdata, ndraws = 3), saved$epred)
    expect_equal(colSums(log_lik(fit)), saved$log_lik)
    # Those were at the medians of a few draws, and these are means.
    expect_equal(fitted(fit), saved$fitted, tolerance = 0.2)
  }
})

test_that("a fit of format 1 is converted once, and remembers data that had changed in place", {
  fit <- small_fit(dist ~ speed, cars)
  old <- replace(fit, "format", 1L)
  old$data$signatures <- NULL
  old$data$fingerprint <- as.list(cars)
  expect_identical(check_fit(check_fit(old)), check_fit(old))
  expect_identical(fitted(old), fitted(fit))
  old$data$columns$speed <- rev(cars$speed)
  expect_error(fitted(old), "in place: `speed`.", fixed = TRUE, class = "clbayes_no_data")
  expect_identical(predict(old, cars), predict(fit, cars))
})
