# Each program's trial against the CPU, with compilers that opencl/quirks-loader.c makes faulty.
mistake <- function(from, to, unless = "-cl-opt-disable") {
  c(QUIRK_FROM = from, QUIRK_TO = to, QUIRK_UNLESS = unless)
}

# The last chain reads the first one's dispersion.
mixed_chains <- function(...) {
  mistake("min(sums->chain, tile.chains - 1)", "sums->chain < 2 ? sums->chain : 0", ...)
}

expect_recovers <- function(job, ..., tolerance = 1e-10) {
  for (run in under_quirks(job, ...)) {
    expect_gt(run$rejected, 0)
    expect_equal(run$value, job(cpu(1)), tolerance = tolerance)
  }
}

test_that("a regression that is miscompiled for one chain gets a safer build", {
  set.seed(1)
  problem <- pass_problem("neg_binomial_2_log", 50, 2, 3)
  expect_recovers(gradient_job(problem), mixed_chains())
  near <- around_reference(problem, c(0.1, 0.3))
  job <- gradient_job(near, "single", near$parameters[, 1])
  expect_recovers(job, mixed_chains(), tolerance = 1e-5)
})

test_that("a miscompiled form for one shape gives way to the portable one", {
  job <- gradient_job(kernel_case(2^17, 1, 1))
  seen <- under_quirks(job, c(
    CLBAYES_TUNING = "cpu=0,group_size=64,local_bytes=16384", QUIRK_KERNEL = "glm_gradient",
    mistake("eta[a] = b[COLUMNS];", "eta[a] = b[COLUMNS] * 1.00001;", NA)
  ))[[1]]
  expect_identical(seen$rejected, 1)
  expect_match(tail(seen$launched, 1), "^-w +-DGROUP_SIZE.*-DCOLUMN_SLICES=sizes")
  expect_equal(seen$value, job(cpu(1)), tolerance = 1e-10)
})

test_that("with no safe build a named device fails, and an automatic one yields to the CPU", {
  fit <- portable_job({
    fit_on <- function(device) {
      as.array(fit_glm(
        breaks ~ wool, datasets::warpbreaks, neg_binomial_2(),
        chains = 3, draws = 300, seed = 1, refresh = 0, device = device
      ))
    }
    moved <- testthat::evaluate_promise(fit_on(chosen(device, "this is a test")))
    list(
      error = tryCatch(fit_on(device), error = identity), warnings = moved$warnings,
      same = identical(moved$result, fit_on(cpu())), report = check_setup(device)
    )
  })
  seen <- under_quirks(fit, mixed_chains(NA))[[1]]$value
  expect_s3_class(seen$error, "clbayes_device_failed")
  expect_match(conditionMessage(seen$error), "wrong results for this regression.*cpu\\(\\)")
  expect_match(seen$warnings, "failed, so the job runs on the CPU", all = FALSE)
  expect_true(seen$same)
  expect_identical(seen$report$check[!seen$report$ok], "self-test")
})

test_that("a wrong program is caught again when it comes from the disk", {
  set.seed(1)
  job <- gradient_job(pass_problem("neg_binomial_2_log", 50, 2, 3))
  seen <- under_quirks(
    job, mixed_chains(), mixed_chains(),
    env = c(CLBAYES_CACHE_DIR = withr::local_tempdir())
  )
  expect_identical(seen[[2]][c("built", "rejected")], list(built = 0, rejected = 1))
  expect_equal(seen[[2]]$value, job(cpu(1)), tolerance = 1e-10)
})

test_that("a miscompiled curvature is caught", {
  job <- portable_job(case = kernel_case(50, 3, 1), {
    placement <- device_placement(resolve_device(device))
    wanted <- list(first = 0, count = 1, gram = TRUE)
    .Call(ffi_pass_information, case$data, case$parameters, wanted, placement)
  })
  expect_recovers(job, mistake("gram[b * order + a] = sum;", "gram[b * order + a] = -sum;"))
})

test_that("miscompiled covariances, factors and products get a safer build", {
  job <- portable_job({
    covariance <- gp_matern32_cov(1:9, 2, 1.5, device = device)
    lapply(list(covariance, chol(covariance), covariance %*% covariance), as.matrix)
  })
  expect_recovers(
    job, mistake("squares[j] += step * step;", "squares[j] += step * step * (j != 5);"),
    mistake("row == column ? root :", "row == column ? inverse :"),
    mistake("w.step] = sum;", "w.step] = sum * 1.00001;")
  )
})

test_that("miscompiled predictions get a safer build", {
  fit <- short_fit(fit_glm, cpu(1), height ~ z, job_data(), draws = 20)
  job <- portable_job(fit = fit, log_lik(fit, device = device))
  expect_recovers(job, mistake("to[i * stride] = lanes[i];", "to[i * stride] = lanes[i & 3];"))
})

test_that("miscompiled kernels of device matrices get a safer build", {
  skip_if_not_installed("Matrix")
  a <- matrix(sin(1:60), 12)
  job <- portable_job(a = a, sparse = Matrix::Matrix(t(a) * (t(a) > 0), sparse = TRUE), {
    x <- device_matrix(a, device)
    results <- list(x * 2, colSums(x), t(x), device_matrix(sparse, device) %*% x)
    lapply(results, as.matrix)
  })
  expect_recovers(
    job, mistake("] = compute(&in, x[u]);", "] = compute(&in, x[0]);"),
    mistake("out[at] = accumulator_value(KIND, total);", "out[at] = total.second;"),
    mistake("= tile[k % TILE][k / TILE];", "= tile[k / TILE][k % TILE];"),
    mistake("row + column * rows] = sum;", "row + column * rows] = -sum;")
  )
})

test_that("an expression that no build gets right fails, unless rounding could explain it", {
  job <- portable_job(as.vector(exp(device_matrix(1:3, device))))
  seen <- under_quirks(job, mistake("] = compute(&in, x[u]);", "] = 0;", NA))[[1]]
  expect_s3_class(seen$value, "clbayes_device_failed")
  expect_match(conditionMessage(seen$value), "wrong results for an operation on a device matrix")

  x <- device_matrix(c(3, NA), test_single())
  expect_equal(as.numeric(as.vector((x + 3) / 3 * 3 - 3 == x)), c(1, NA))
})

test_that("miscompiled resident effects are left to the host", {
  job <- portable_job(data = job_data(), {
    as.array(suppressWarnings(fit_glm(
      y ~ x + (1 | group), data, binomial(),
      chains = 2, draws = 5, warmup = 10, algorithm = "split_hmc", seed = 1, refresh = 0,
      device = device
    )))
  })
  resident <- c(CLBAYES_TUNING = "resident=1")
  seen <- under_quirks(
    job, c(CLBAYES_TUNING = "resident=0"),
    c(resident, mistake("log(pivot) / 2", "log(pivot)")),
    c(resident, mistake("kicked * move.cosine - z", "kicked * move.cosine + z"))
  )
  for (run in seen[-1]) {
    expect_identical(run$rejected, 1)
    expect_identical(run$value, seen[[1]]$value)
  }
})

test_that("a trial changes no draw, and is not counted as the job's work", {
  device <- test_opencl()
  work <- c("bytes_uploaded", "bytes_downloaded", "kernels_launched")
  for (job in fit_jobs()[c("a logistic fit", "a fit with resident effects")]) {
    runs <- lapply(c(TRUE, FALSE), function(programs) {
      .Call(ffi_trim_devices, programs)
      before <- device_counters(device)
      list(job(device), (device_counters(device) - before)[work])
    })
    expect_identical(runs[[1]], runs[[2]])
  }
})

test_that("ill-scaled data and extreme parameters raise no alarm", {
  set.seed(2)
  problem <- pass_problem("gamma_log", 90, 3, 3, extras = TRUE)
  problem$data$dense[[1]] <- problem$data$dense[[1]] %*% diag(c(1e-12, 1e12, 1)) + 1e9
  problem$parameters[, 2:3] <- c(700, 1, 1, 1, 1e-300, NaN, 0, 0, 0, 1e300)
  .Call(ffi_trim_devices, TRUE)
  found <- with_tuning("shaped=0", run_gradient(problem, test_opencl()))
  expect_equal(found$value, run_gradient(problem, cpu(1))$value)
})

test_that("the driver under test has needed no safer build", {
  device <- test_opencl()
  expect_match(check_setup(device)$detail, "models' kernels with the CPU$", all = FALSE)
  expect_identical(device_counters(device)[["programs_rejected"]], 0)
})
