# The sampler is calibrated on the CPU, and a device is held to the CPU's density and gradient.
bench <- new.env()
sys.source(system.file("bench", "calibration-cases.R", package = "clbayes"), bench)
cases <- bench$calibration_cases
models <- setdiff(names(cases), c("jacobian", "wrong_jacobian"))
replications <- 60
level <- 1e-5

# For each quantity: Pearson's test of five bins, and the tests of location and of width.
p_values <- function(case) {
  ranks <- withr::with_preserve_seed(bench$calibration_ranks(case, replications, cpu()))
  pearson <- bench$uniformity_p_values(bench$rank_counts(ranks, bins = 5))
  cbind(pearson, bench$moment_p_values(bench$rank_counts(ranks, bins = 100)))
}

for (name in models) {
  test_that(paste("true values rank uniformly among the draws:", name), {
    found <- p_values(cases[[name]])
    expect_gt(min(found[, "pearson"]), 1e-4)
    expect_gt(min(found[, c("location", "width")]), level)
  })
}

test_that("calibration has the power that its vignette states", {
  power <- function(test, shift, width) {
    bench$calibration_power(test, shift, width, replications, level)
  }
  expect_gt(power("width", 0, 0.5), 0.99)
  expect_gt(power("width", 0, 2), 0.98)
  expect_gt(power("location", 1, 1), 0.99)
  for (test in c("location", "width")) expect_within(power(test, 0, 1), level, level / 4)
})

test_that("calibration catches a posterior of half the right width, in every parameter", {
  narrowed <- function(...) {
    run <- cases$poisson(...)
    draws <- as.matrix(run$fit)
    run$fit <- sweep(draws, 2, colMeans(draws), "+") / 2
    run
  }
  expect_lt(max(p_values(narrowed)[c("(Intercept)", "a", "b"), "width"]), level)
})

test_that("calibration catches a wrong Jacobian", {
  expect_gt(min(p_values(cases$jacobian)), 1e-3)
  found <- p_values(cases$wrong_jacobian)
  expect_lt(min(found[, "pearson"]), 1e-4)
  expect_lt(min(found[, "location"]), level)
})

# The log densities and the energy errors along short chains. Each position follows from the
# gradients before it, so under one seed two devices differ by rounding unless one is wrong.
chains_job <- function(case, seeds = 1:3) {
  portable_job(case = case, seeds = seeds, {
    unlist(lapply(seeds, function(seed) {
      run <- withr::with_seed(seed, suppressWarnings(
        case(chains = 3, draws = 20, warmup = 10, refresh = 0, device = device), # nolint
        classes = "clbayes_warning"
      ))
      run$fit$sampler[c("log_density", "energy_error")]
    }))
  })
}

gap_from_cpu <- function(found, job) {
  wanted <- job(cpu(1))
  max(ifelse(found == wanted, 0, abs(found - wanted) / pmax(1, abs(wanted))))
}

agreement <- 1e-5

# With fewer rows the CPU makes more moves for a draw than a device, and without NUTS neither needs
# a gradient.
cases$gaussian_process <- function(...) {
  x <- stats::runif(150, 0, 6)
  data <- data.frame(x, y = stats::rnorm(150, sin(x), 0.3))
  list(fit = fit_gp(y ~ x, data, algorithm = "nuts", ...))
}

for (name in models) {
  test_that(paste("a device's chains meet the CPU's densities and gradients:", name), {
    job <- chains_job(cases[[name]], if (name == "gaussian_process") 1 else 1:3)
    expect_lt(gap_from_cpu(job(test_opencl()), job), agreement)
  })
}

test_that("that comparison catches a wrong density, or only a wrong gradient, that trials miss", {
  job <- chains_job(cases$poisson)
  # No count in a program's trial is above 5.
  planted <- function(text) c(QUIRK_FROM = text, QUIRK_TO = paste(text, "* (y > 5 ? 1.001 : 1)"))
  density <- planted("y * clb_exp_gap(log_ratio, ratio)")
  gradient <- planted("y * clb_exp_less_one(log_ratio, ratio)")
  for (run in under_quirks(job, density, gradient)) {
    expect_identical(run$rejected, 0)
    expect_gt(gap_from_cpu(run$value, job), 10 * agreement)
  }
})
