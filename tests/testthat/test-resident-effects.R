with_effects_on <- function(place, code, more = "") {
  tuning <- paste0("resident=", as.integer(place == "device"), more)
  withr::local_envvar(CLBAYES_TUNING = tuning)
  suppressWarnings(code, classes = "clbayes_warning")
}

resident_data <- withr::with_seed(11, {
  rows <- 900
  d <- data.frame(x = rnorm(rows), z = rnorm(rows), a = gl(60, 15), few = gl(4, 1, rows))
  d$within <- gl(6, 150)
  eta <- 0.5 * d$x + rnorm(60, sd = 0.5)[d$a] + rnorm(6, sd = 0.5)[d$within]
  d$binary <- rbinom(rows, 1, plogis(eta))
  d$real <- rnorm(rows, exp(1 + eta / 3), 0.5)
  d$class <- cut(eta + rlogis(rows), c(-Inf, -0.5, 0.7, Inf))
  d
})
# A factor stays sparse only in a large design.
resident_long <- resident_data[rep_len(1:900, 2500), ]
resident_long$many <- factor(rep_len(1:419, 2500))
resident_x <- withr::with_seed(12, Matrix::rsparsematrix(900, 410, 0.02, rand.x = runif))

# Between them they have every kind of block, of prior on the effects, and of hyperparameter.
resident_cases <- alist(
  "slopes in a nest" = fit_glm(binary ~ x + (x + z | a) + (1 | within), resident_data, binomial()),
  "a dense corner" = fit_glm(real ~ x + (1 | a) + (1 | few), resident_data, gaussian("log")),
  "several predictors" = fit_glm(class ~ x + (x | a), resident_data, categorical()),
  "a wide factor" = fit_glm(
    class ~ x + many + (1 | within), resident_long, ordered_logistic(),
    prior = student_t(5, 0.1, 0.5)
  ),
  "overlapping columns" = fit_glm_matrix(
    resident_x, resident_data$binary, binomial(),
    prior = normal(0.2, 0.7)
  ),
  "a free sigma" = fit_glm_matrix(resident_x, resident_data$real, prior = normal(0, 3))
)

resident_fit <- function(name, ...) {
  usual <- list(
    chains = 2, warmup = 32, draws = 5, algorithm = "split_hmc", seed = 1, refresh = 0,
    device = test_opencl()
  )
  settings <- utils::modifyList(usual, list(...))
  call <- resident_cases[[name]]
  call[names(settings)] <- settings
  eval(call)
}

test_that("resident effects have the host's log density, and its gradient", {
  skip_on_cran()
  test_opencl()
  for (name in names(resident_cases)) {
    with_effects_on("device", more = ",group_size=16", {
      fit <- resident_fit(name)
      before <- device_counters()
      expect_lt(energy_error(fit, 40), 0.01, label = name)
      # The pass alone has under half as many launches.
      expect_gt((device_counters() - before)[["kernels_launched"]], 3 * 40 * 12)
    })
    # This is refused unless the host finds the stored log density at each stored point.
    expect_s3_class(with_effects_on("host", add_draws(fit, 1)), "clbayes_fit")
  }
})

test_that("resident effects give the CPU's posterior", {
  skip_on_cran()
  test_opencl()
  statistics <- function(...) {
    fit <- with_effects_on("device", resident_fit("slopes in a nest", ...))
    draw_statistics(as.array(fit))
  }
  host <- statistics(device = cpu(1), warmup = "auto", draws = 2000)
  device <- statistics(warmup = 64, draws = 250)
  errors <- sqrt(host[, "mcse_mean"]^2 + device[, "mcse_mean"]^2)
  expect_within(device[, "mean"], host[, "mean"], 5 * errors)
  expect_equal(mean(device[, "sd"] / host[, "sd"]), 1, tolerance = 0.05)
})

test_that("a step moves only a few sums between the host and the device", {
  skip_on_cran()
  test_opencl()
  with_effects_on("device", more = ",group_size=16", {
    fit <- resident_fit("a wide factor")
    moved <- vapply(c(2, 22), function(steps) {
      before <- device_counters()
      energy_error(fit, steps)
      sum((device_counters() - before)[c("bytes_uploaded", "bytes_downloaded")])
    }, 0)
  })
  one_way <- 8 * 2 * 424
  expect_lt(diff(moved) / (3 * 20), one_way / 4)
})

test_that("resident chains do not depend on threads, on each other or on a pause", {
  skip_on_cran()
  test_opencl()
  case <- "a dense corner"
  with_effects_on("device", {
    whole <- resident_fit(case, draws = 55, cores = 2)
    resumed <- add_draws(resident_fit(case, draws = 50, cores = 1), 5)
    expect_identical(as.array(resumed), as.array(whole))
    skip_if_not_installed("future")
    before <- future::plan(future::multisession, workers = 2)
    withr::defer(future::plan(before))
    expect_identical(as.array(resident_fit(case, draws = 55)), as.array(whole))
  })
})
