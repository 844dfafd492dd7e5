long_jobs <- list(
  split = quote(fit_glm(am ~ wt, mtcars, binomial())),
  nuts = quote(fit_glm(mpg ~ wt + hp, mtcars, algorithm = "nuts")),
  groups = quote(fit_glm(weight ~ Time + (Time | Chick), ChickWeight, effect_draws = 31)),
  retaken = retaken_job
)

run_long <- function(call, ..., device = cpu(), seed = 1) {
  call[c(...names(), "device", "seed", "refresh")] <- list(..., device, seed, 0)
  suppressWarnings(eval(call), classes = "clbayes_warning")
}

sampled <- function(fit) c(fit[c("draws", "sampler", "effects")], fit$run[c("algorithm", "warmup")])

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("a stopped fit goes on to the draws of an unbroken one on", name), {
    for (job in long_jobs) {
      file <- withr::local_tempfile()
      stop_after(1, run_long(job, checkpoint = file, device = device, draws = 300))
      resumed <- run_long(job, checkpoint = file, device = device, draws = 300, seed = NULL)
      expect_identical(sampled(resumed), sampled(run_long(job, device = device, draws = 300)))
      again <- run_long(job, checkpoint = file, device = device, draws = 300)
      expect_identical(sampled(again), sampled(resumed))
    }
  })
}

test_that("a fit that is killed among its draws goes on to the same draws", {
  skip_if_not_installed("callr")
  file <- withr::local_tempfile()
  # Draws that are slow beside the writing of a checkpoint, so that one falls among them.
  rows <- withr::with_seed(1, data.frame(y = rbinom(2e4, 1, 0.5), x = rnorm(2e4), g = gl(20, 1000)))
  job <- quote(fit_glm(y ~ x + (1 | g), rows, binomial(), effect_draws = 31))
  job[c("draws", "chains", "seed", "refresh", "device")] <- list(2000, 2, 1, 0, cpu(1))
  saving <- job
  saving$checkpoint <- file
  killed <- function(job, rows) {
    package <- asNamespace("clbayes")
    die <- quote(if (contents$result$state$records[2] > 0) tools::pskill(Sys.getpid(), 9))
    trace("write_checkpoint", exit = die, print = FALSE, where = package)
    eval(job, list(rows = rows), package)
  }
  expect_error(callr::r(killed, list(saving, rows)), "crashed|killed")
  done <- readRDS(file)$result$state$records[2]
  expect_true(done > 0 && done < 2000)
  expect_identical(sampled(eval(saving)), sampled(eval(job)))
})

test_that("a checkpoint of another job, and any other file, is refused and left alone", {
  file <- withr::local_tempfile()
  fit <- function(formula = mpg ~ wt, data = mtcars, ...) {
    fit_glm(formula, data, ..., checkpoint = file, device = cpu(), refresh = 0)
  }
  first <- fit(seed = 1)
  before <- tools::md5sum(file)
  refused <- function(code, pattern) expect_error(code, pattern, class = "clbayes_checkpoint")
  refused(fit(data = transform(mtcars, wt = rev(wt))), "other data or another model")
  refused(fit(mpg ~ hp), "other data or another model")
  refused(fit(prior = normal(0, 1)), "other data or another model")
  refused(fit(seed = 2), "`seed`")
  refused(fit(draws = 2000), "add_draws")
  expect_equal(tools::md5sum(file), before)
  expect_s3_class(update(first, . ~ hp, data = mtcars), "clbayes_fit")
  writeLines("my notes", file)
  refused(fit(), "not a checkpoint")
  expect_equal(readLines(file), "my notes")
  file <- file.path(file, "below", "a", "file")
  expect_error(fit(), "must exist", class = "clbayes_bad_input")
})

test_that("a checkpoint whose tuning is of no use keeps its draws and warms up again", {
  file <- withr::local_tempfile()
  fit <- function() run_long(long_jobs$groups, checkpoint = file, warmup = 160)
  stop_after(1, fit())
  stored <- read_checkpoint(file)
  stored$result$state$records[2] <- 10
  stored$result$draws[1:10, , ] <- 7
  stored$result$state$tuning[1] <- 0
  write_checkpoint(file, stored)
  expect_error(fit(), "other data or another model")
  stored$origin <- "an earlier version"
  write_checkpoint(file, stored)
  draws <- fit()$draws
  expect_true(all(draws[1:10, , c("(Intercept)", "Time", "sigma")] == 7))
  expect_equal(mean(draws[-(1:10), , "Time"]), 8.45, tolerance = 0.02)
  stored$result$state$streams[] <- NA
  write_checkpoint(file, stored)
  expect_error(fit(), "damaged")
})

test_that("added draws are those of a longer run", {
  for (job in long_jobs[c("nuts", "groups")]) {
    job$effect_draws <- NULL
    whole <- run_long(job, draws = 700, warmup = 200)
    saved <- unserialize(serialize(run_long(job, draws = 300, warmup = 200), NULL))
    longer <- add_draws(add_draws(saved, 350), 50)
    expect_identical(as.array(longer), as.array(whole))
    expect_equal(sampled(longer), sampled(whole))
    expect_equal(longer$statistics, whole$statistics)
  }
})

test_that("draws are added on another device, and not to changed data", {
  rows <- mtcars
  fit <- fit_glm(am ~ wt, rows, binomial(), device = cpu(), seed = 1, refresh = 0)
  rows$am <- rev(rows$am)
  expect_equal(dim(add_draws(fit, 10)$draws)[1], 1010)
  x <- cbind(wt = mtcars$wt)
  y <- mtcars$mpg
  by_matrix <- fit_glm_matrix(x, y, device = cpu(), seed = 1, refresh = 0)
  unchanged <- add_draws(by_matrix, 10)
  y <- rev(y)
  expect_identical(add_draws(by_matrix, 10)$draws, unchanged$draws)
  longer <- add_draws(fit, device = test_opencl())
  expect_lt(max(longer$statistics[, "rhat"]), 1.01)
})

test_that("draws are added to a fit whose arguments are gone", {
  make <- function(fitter, scale, threads) {
    fitter(dist ~ speed, cars, prior_aux = cauchy(0, scale), cores = threads, seed = 1, refresh = 0)
  }
  for (fitter in list(fit_glm, fit_gp)) {
    expect_identical(dim(add_draws(make(fitter, 5, 1), 10)$draws)[1], 1010L)
  }
})

test_that("a fit that kept no data refuses other inputs, even where it would warm up again", {
  original <- list(rows = transform(warpbreaks, z = sin(1:54), w = 1, g = gl(6, 9)), prior = FALSE)
  given <- original
  fit <- fit_glm(breaks ~ z + (1 | g), given$rows, poisson(),
    weights = w, prior_PD = given$prior, keep_data = FALSE, device = cpu(), seed = 1, refresh = 0
  )
  fit$run$origin <- "another device"
  expect_identical(dim(add_draws(fit, 10)$draws)[1], 1010L)
  changes <- alist(
    given$rows$breaks[7] <- 0, given$rows$w[7] <- 2, given$rows$z <- rev(given$rows$z),
    given$rows$g[7] <- "2", given$prior <- TRUE
  )
  for (change in changes) {
    given <- original
    eval(change)
    expect_error(add_draws(fit, 10), "have changed", label = deparse(change))
  }
  centre <- 0
  density <- function(theta) list(value = -sum((theta - centre)^2) / 2, gradient = centre - theta)
  fit <- fit_density(density, c(a = 1), seed = 1, refresh = 0)
  fit$run$origin <- "another version"
  expect_identical(dim(add_draws(fit, 10)$draws)[1], 1010L)
  centre <- 0.1
  expect_error(add_draws(fit, 10), "have changed")
})

test_that("a fit that kept no data notices a change in any row, on the host or a device", {
  original <- withr::with_seed(1, cbind(a = sample(8, 4096, TRUE), b = sample(8, 4096, TRUE)))
  y <- original[, "a"] + sin(1:4096)
  for (place in list(identity, function(x) device_matrix(x, cpu(1)))) {
    x <- place(original)
    fit <- fit_glm_matrix(x, y, keep_data = FALSE, device = cpu(1), seed = 1, refresh = 0)
    fit$run$origin <- "another version"
    expect_identical(nrow(add_draws(fit, 10)$draws), 1010L)
    x <- place(original[c(1, 3, 2, 4:4096), ])
    expect_error(add_draws(fit, 10), "have changed")
  }
})

test_that("a fit that kept no data goes on under its stored priors", {
  scale <- 0.1
  fit <- function(draws) {
    quietly(fit_glm(dist ~ speed, cars,
      prior = normal(0, scale), keep_data = FALSE, draws = draws, warmup = 200, algorithm = "nuts",
      device = cpu(1), seed = 1, refresh = 0
    ))
  }
  short <- fit(100)
  whole <- fit(150)
  scale <- 10
  expect_identical(quietly(add_draws(short, 50))$draws, whole$draws)
})

test_that("a checkpoint notices other rows of a device matrix, and of dates", {
  x <- cbind(a = rep(1:4, 8), b = rep(1:8, 4))
  rows <- data.frame(y = sin(1:32), day = as.Date("2020-01-01") + x[, "b"])
  swapped <- c(2, 1, 3:32)
  jobs <- list(
    function(order, ...) fit_glm_matrix(device_matrix(x[order, ], cpu(1)), rows$y, ...),
    function(order, ...) fit_glm(y ~ day, transform(rows, day = day[order]), ...)
  )
  for (job in jobs) {
    path <- withr::local_tempfile()
    fit <- function(order) job(order, checkpoint = path, device = cpu(1), seed = 1, refresh = 0)
    expect_identical(fit(1:32)$draws, fit(1:32)$draws)
    expect_refused(fit(swapped), path, "other data")
  }
})

test_that("no two of these inputs have one fingerprint", {
  inputs <- list(
    NULL, list(), list(NULL), numeric(), "", NA_character_, "NA", c("a b", "c"), c("a", "b c"),
    "a b c", 1, "1", list(1), list(list(1)), list(a = 1), list(b = 1), list(1, 2), c(1, 2), c(2, 1),
    matrix(1:6, 2), matrix(1:6, 3), 1:6, as.Date("2020-01-01"), as.Date("2020-01-02"), NA_real_,
    NaN, 1i, 2i, as.raw(1), list(1, NULL), list(NULL, 1), 1 + 2^-52
  )
  expect_identical(anyDuplicated(vapply(inputs, fingerprint, "")), 0L)
  expect_identical(fingerprint(1:6), fingerprint(as.double(1:6)))
})

test_that("a stored layout does not depend on order or unused fields, and hides none in use", {
  data <- list(kernel = "exp_quad", ard = FALSE, points = 1:3, sides = 4:6)
  expect_identical(lay_out(c(rev(data), list(unused = NULL, search = 1)), "gp_data"), data)
  expect_identical(lay_out(c(period = 2, data), "gp_data"), c(data, period = 2))
})
