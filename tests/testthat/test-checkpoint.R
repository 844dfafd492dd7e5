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

# Runs `code`, which is stopped by an error after its next `writes` checkpoints.
stop_after <- function(writes, code) {
  stopper <- function() {
    writes <<- writes - 1
    if (writes == 0) stop("stopped")
  }
  suppressMessages(trace("write_checkpoint",
    exit = as.call(list(stopper)), print = FALSE, where = asNamespace("clbayes")
  ))
  on.exit(suppressMessages(untrace("write_checkpoint", where = asNamespace("clbayes"))))
  expect_error(code, "stopped")
}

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
  stored <- readRDS(file)
  stored$result$state$records[2] <- 10
  stored$result$draws[1:10, , ] <- 7
  stored$result$state$tuning[1] <- 0
  saveRDS(stored, file)
  expect_error(fit(), "other data or another model")
  stored$origin <- "an earlier version"
  saveRDS(stored, file)
  draws <- fit()$draws
  expect_true(all(draws[1:10, , ] == 7))
  expect_equal(mean(draws[-(1:10), , "Time"]), 8.45, tolerance = 0.02)
  stored$result$state$streams[] <- NA
  saveRDS(stored, file)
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
    fitter(dist ~ speed, cars, prior = normal(0, scale), cores = threads, seed = 1, refresh = 0)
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
