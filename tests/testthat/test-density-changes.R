fit_saving <- function(fn, path, ...) {
  quietly(fit_density(fn, c(a = 0), chains = 2, draws = 150, refresh = 0, checkpoint = path, ...))
}

# A standard normal that is cut off beyond `edge()`, or there falls faster by `rate`.
walled <- function(edge, rate = Inf) {
  function(p) {
    beyond <- max(abs(p) - edge(), 0)
    extra <- if (beyond > 0) rate else 0
    list(value = -p^2 / 2 - extra * beyond^2, gradient = -p - 2 * extra * beyond * sign(p))
  }
}

test_that("a finished run refuses another definition, even where no draw would show it", {
  changes <- alist(
    far = far <- 60, settings = settings$far <- 60, store = store$far <- 60, cap = cap <- 70,
    helper = helper <- function() 51, on_device = on_device <- device_matrix(60, cpu(1)),
    edge = fn <- walled(function() 50), rate = fn <- walled(edge, 2), `...` = dots <- passing(60)
  )
  for (name in names(changes)) {
    far <- 50
    cap <- NULL
    settings <- list(far = 50)
    store <- list2env(settings)
    helper <- function() 50
    passing <- function(...) function() min(...)
    dots <- passing(50)
    on_device <- device_matrix(50, cpu(1))
    limit <- function() min(far, cap, settings$far, store$far, helper(), dots())
    edge <- function() if (is.null(on_device)) 0 else limit()
    fn <- walled(edge)
    path <- withr::local_tempfile()
    fit <- quietly(fit_density(fn, c(a = 0), draws = 5, seed = 1, refresh = 0, checkpoint = path))
    expect_identical(quietly(update(fit, checkpoint = path))$draws, fit$draws)
    eval(changes[[name]])
    error <- expect_refused(update(fit, checkpoint = path), path, "another `fn`")
    expect_match(conditionMessage(error), paste0("`", name), fixed = TRUE)
    expect_error(add_draws(fit, 10), "have changed", class = "clbayes_bad_input")
  }
})

test_that("a change in the tails that the definition does not show is refused", {
  withr::local_options(edge = 1.5)
  for (rate in c(Inf, 1)) {
    fn <- walled(function() getOption("edge"), rate)
    paths <- c(withr::local_tempfile(), withr::local_tempfile())
    options(edge = 1.5)
    fit <- quietly(
      fit_density(fn, c(a = 0), draws = 50, seed = 1, refresh = 0, checkpoint = paths[1])
    )
    stop_after(1, update(fit, checkpoint = paths[2]))
    for (edge in c(1, 20)) {
      options(edge = edge)
      for (path in paths) expect_refused(update(fit, checkpoint = path), path, "log density was")
      if (is.finite(rate)) expect_error(add_draws(fit, 10), "log density was")
    }
  }
})

test_that("an unfinished run goes on under an edited `fn` only if it is the same density", {
  calls <- 0
  until <- function(last, edge) {
    density <- walled(function() edge)
    function(p) if ((calls <<- calls + 1) > last) stop("out of time") else density(p)
  }
  whole <- fit_saving(until(Inf, 2), NULL, seed = 1)
  last <- calls - 10
  calls <- 0
  path <- withr::local_tempfile()
  expect_error(fit_saving(until(last, 2), path, seed = 1), "out of time")
  expect_refused(fit_saving(until(Inf, 20), path), path, "another `fn`")
  expect_identical(fit_saving(until(Inf, 2), path)$draws, whole$draws)
})

test_that("counters, caches and variables of the same name as local ones are no change", {
  calls <- 0
  cache <- new.env()
  cache$self <- cache
  z <- p <- 1
  fn <- function(p) {
    calls <<- calls + 1
    z <- cache$last <- p
    list(value = -z^2 / 2, gradient = -z)
  }
  path <- withr::local_tempfile()
  fit <- fit_density(fn, c(a = 0), seed = 1, refresh = 0, checkpoint = path)
  whole <- calls
  z <- p <- 2
  calls <- 0
  expect_identical(update(fit, checkpoint = path)$draws, fit$draws)
  expect_lt(calls, whole / 10)
  expect_identical(nrow(add_draws(add_draws(fit, 10), 10)$draws), 1020L)
})

test_that("draws are added to a density whose draws crowd its bounds", {
  fn <- function(p) list(value = -0.9 * log(1e3 - p), gradient = 0.9 / (1e3 - p))
  fit <- quietly(
    fit_density(fn, c(a = 999.5), lower = 999, upper = 1e3, draws = 100, seed = 1, refresh = 0)
  )
  expect_identical(nrow(quietly(add_draws(fit, 10))$draws), 110L)
})

test_that("the same `fn` goes on in a new process", {
  job <- function(path, source) {
    text <- "
      rows <- data.frame(y = sin(1:20), label = letters[1:20])
      residuals <- Vectorize(function(y, a) y - a) # a comment
      function(p) list(value = -sum(residuals(rows$y, p)^2) / 2, gradient = sum(rows$y - p))
    "
    fn <- eval(parse(text = text, keep.source = source), new.env(parent = globalenv()))
    fit <- suppressWarnings(
      fit_density(fn, c(a = 0), chains = 1, draws = 50, refresh = 0, checkpoint = path)
    )
    fit$draws
  }
  path <- withr::local_tempfile()
  expect_identical(in_new_process(job, path, FALSE), job(path, TRUE))
})
