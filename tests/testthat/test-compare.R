pair <- list(first = cpu(1), second = cpu(2))

# A result that depends on the device, as that of a faulty one would.
on_second <- function(device, right, wrong) if (device$threads == 1) right else wrong

test_that("a matrix expression runs on each device with the same random data", {
  device <- test_opencl()
  held <- device_matrix(matrix(1:90000, 300), cpu())
  result <- compare_devices(t(device_matrix(matrix(rnorm(90000), 300))) * held, list(cpu(), device))
  expect_identical(result$agrees, c(NA, TRUE))
  expect_equal(result$total, result$transfer + result$compute)
  expect_equal(result$speedup, result$total[1] / result$total)
  expect_identical(result$transfer > 0, c(FALSE, TRUE))
  expect_output(print(result), "transfer.*Agrees: largest relative difference 0")
  expect_null(set_device(NULL))
})

test_that("an expression that ignores the device is pointed out", {
  expect_warning(
    compare_devices(sum(device_matrix(1, cpu())), list(cpu(), test_opencl())),
    class = "clbayes_device_unused"
  )
})

test_that("a device that runs out of memory gets a row that says so", {
  device <- test_opencl()
  withr::local_options(clbayes.memory_budget = device_memory(device)$used + 1e5)
  result <- compare_devices(device_matrix(numeric(1e7))[1], list(cpu(), device), repeats = 1)
  expect_identical(is.na(result$total), c(FALSE, TRUE))
  expect_output(print(result), "Not compared.*no room")
})

test_that("a numerical error on a later device is a disagreement, and a refusal is not", {
  factor <- function(value) chol(device_matrix(matrix(value)))
  expect_warning(
    result <- compare_devices(factor(on_second(device, 1, -1)), pair),
    class = "clbayes_devices_disagree"
  )
  expect_output(print(result), "DIFFERS.*positive")
  result <- compare_devices(factor(on_second(device, 1, "a")), pair)
  expect_identical(result$agrees, c(NA, NA))
  expect_output(print(result), "Not compared")
  expect_error(compare_devices(factor(-1), pair), class = "clbayes_numerical")
})

test_that("the first call is kept apart", {
  runs <- 0
  slow_once <- function() if ((runs <<- runs + 1) == 1) Sys.sleep(0.3)
  result <- compare_devices(slow_once(), cpu(), repeats = 5)
  expect_identical(runs, 6)
  expect_gt(result$first_call, result$total)
  expect_output(print(result), "Only one device")
})

test_that("wrong numbers are noticed, wherever they are", {
  right <- list(value = -1e9, gradient = list(beta = c(1:999, NA, Inf)))
  with_beta <- function(at, value) {
    right$gradient$beta[at] <- value
    right
  }
  faults <- list(
    with_beta(3, 3.001), with_beta(3, NaN), with_beta(1000, 0), with_beta(1001, -Inf),
    with_beta(1002, 1), right[1], NULL
  )
  for (wrong in faults) {
    expect_warning(
      result <- compare_devices(on_second(device, right, wrong), pair, repeats = 1),
      class = "clbayes_devices_disagree"
    )
    expect_output(print(result), "DIFFERS")
  }
  expect_true(compare_devices(on_second(device, right, with_beta(3, 3 + 1e-12)), pair)$agrees[2])
  expect_identical(compare_devices(sum, pair)$agrees, c(NA, NA))
})

test_that("a result that is wrong only in a later run is noticed", {
  runs <- 0
  flaky <- function(device) on_second(device, 1, if ((runs <<- runs + 1) == 3) 2 else 1)
  expect_warning(compare_devices(flaky(device), pair), class = "clbayes_devices_disagree")
})

test_that("a device whose kernels compute wrong numbers is noticed", {
  skip_on_cran()
  ids <- test_opencl()$ids
  folder <- withr::local_tempdir()
  file.copy(system.file("kernels", package = "clbayes"), folder, recursive = TRUE)
  # The CPU has these formulas compiled in, so only the device's are changed: for counts larger
  # than those of a program's trial, which would otherwise refuse it.
  formulas <- file.path(folder, "kernels", "glm", "families", "poisson.h")
  right <- readLines(formulas)
  wrong <- sub("eta - obs->extra", "eta - obs->extra + (y > 9) * 0.05f", right)
  expect_identical(sum(wrong != right), 1L)
  writeLines(wrong, formulas)
  compare <- function(folder, ids) {
    .Call(ffi_start_runtime, file.path(folder, "kernels"))
    devices <- list(cpu(), opencl(ids))
    x <- cbind(wool = as.numeric(warpbreaks$wool))
    y <- warpbreaks$breaks
    suppressWarnings(rbind(
      compare_devices(glm_log_density(x, y, poisson(), 3, 0.1), devices, repeats = 1),
      compare_devices(fit_glm_matrix(x, y, poisson(), draws = 200, seed = 1), devices, repeats = 1)
    ))
  }
  found <- in_new_process(compare, folder, ids, env = c(CLBAYES_CACHE_DIR = "none"))
  expect_identical(found$agrees, c(NA, FALSE, NA, FALSE))
  expect_match(found$note[4], "Monte Carlo errors")
})

test_that("single precision has a tolerance of its own, and a list of devices is one row", {
  double <- test_opencl()
  single <- opencl(double$ids, precision = "single")
  devices <- list(cpu(), double, single, list(double, cpu()))
  result <- suppressWarnings(compare_devices(if (device$kind == "cpu") 1 else 1 + 1e-6, devices))
  expect_identical(result$agrees[2:3], c(FALSE, TRUE))
  expect_match(result$device[3], "single precision")
  expect_match(result$device[4], " + CPU", fixed = TRUE)
})

test_that("the upload of data that stays in the cache counts as transfer", {
  devices <- list(cpu(), test_opencl())
  x <- matrix(seq_len(1e5) / 1e5)
  for (turn in 1:2) {
    result <- compare_devices(glm_log_density(x, numeric(1e5), binomial(), 0, 1), devices)
    expect_identical(result$transfer > 0, c(FALSE, TRUE))
  }
})

test_that("draws must agree within Monte Carlo error", {
  set.seed(1)
  draws <- function(mean = 0, sd = 1, fixed = 0.1) {
    values <- c(rnorm(4000 * 19), rnorm(4000, mean, sd), rep(fixed, 4000))
    array(values, c(1000, 4, 21), draws_dimnames(4, letters[1:21]))
  }
  worst <- function(other) draw_differences(draws(), other)[[1]]
  for (turn in 1:5) expect_lt(worst(draws())$excess, 1)
  for (wrong in list(draws(mean = 0.2), draws(sd = 1.2), draws(fixed = 0.11), draws(mean = 1e3))) {
    expect_gt(worst(wrong)$excess, 1)
  }
  expect_match(worst(draws(sd = 2))$note, "variance of t")
})

test_that("fits are compared by their draws", {
  fit <- function(data, seed) fit_glm(dist ~ speed, data, seed = seed, refresh = 0)
  expect_true(compare_devices(fit(cars, device$threads), pair, repeats = 1)$agrees[2])
  shifted <- transform(cars, dist = dist + 1)
  expect_warning(
    compare_devices(fit(on_second(device, cars, shifted), 1), pair, repeats = 1),
    class = "clbayes_devices_disagree"
  )
})

test_that("sizes give curves, and the size from which a device wins", {
  result <- compare_devices(sum(x), pair, sizes = c(100, 1, 10), prepare = x <- runif(size))
  expect_identical(result$size, c(1, 1, 10, 10, 100, 100))
  expect_identical(result$agrees, rep(c(NA, TRUE), 3))
  result$speedup <- c(1, 2, 1, 0.5, 1, 2)
  expect_equal(crossover_size(result[c(2, 4, 6), ]), sqrt(1000))
  expect_output(print(result), "faster than first from about size 32")
  expect_output(print(result[1:4, ]), "not faster")
  withr::local_pdf(NULL)
  plot(result)
  expect_true(par("xlog"))
  plot(result[1:2, ], main = "One size")
  expect_false(par("xlog"))
})

test_that("with no OpenCL device the CPU runs alone, and says so", {
  output <- in_new_process(env = c(CLBAYES_OPENCL_LIBRARY = "none-such"), function() {
    said <- utils::capture.output(result <- compare_devices(1 + 1), type = "message")
    list(said, nrow(result))
  })
  expect_match(output[[1]], "only the CPU runs")
  expect_identical(output[[2]], 1L)
})

test_that("bad arguments are refused, and an error leaves the default device alone", {
  mistakes <- expression(
    compare_devices(), compare_devices(1, list()), compare_devices(1, list(TRUE)),
    compare_devices(1, pair, sizes = 0), compare_devices(1, pair, sizes = numeric()),
    compare_devices(1, pair, repeats = 0), compare_devices(device_matrix("a"), pair)
  )
  for (code in mistakes) expect_error(eval(code), class = "clbayes_bad_input")
  expect_null(set_device(NULL))
})

test_that("the choice of auto can be one of the devices", {
  found <- devices_to_compare(list(cpu(1), chosen = "auto"))
  expect_true(found$chosen$automatic)
})
