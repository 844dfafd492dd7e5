for (name in names(test_devices())) {
  device <- resolve_device(test_devices()[[name]])

  test_that(paste("every family's matrices agree with base R on", name), {
    set.seed(1)
    for (key in family_keys) {
      problem <- draws_problem(key, 70, 37, sparse = sparse_designs(70)$ragged, extras = TRUE)
      for (what in c("linpred", "epred", "log_lik")) {
        wanted <- reference_matrix(problem, what)
        for_each_width(device, function(device) {
          found <- pointwise_matrix(problem$data, problem$draws, what, device)
          expect_identical(dim(found), dim(wanted))
          expect_each_near(found, wanted, 1e-11, 1, paste(key, what))
        })
      }
    }
  })

  test_that(paste("sizes that fit no block are right on", name), {
    set.seed(2)
    withr::local_envvar(CLBAYES_TUNING = "block_rows=32")
    for (size in list(c(1, 1, 0), c(1, 300, 130), c(33, 1, 1), c(33, 531, 7), c(101, 17, 1100))) {
      sparse <- if (size[1] > 1) sparse_designs(size[1])$slopes
      problem <- draws_problem("categorical", size[1], size[2], 0.1, size[3], sparse = sparse)
      for_each_width(device, function(device) {
        found <- pointwise_matrix(problem$data, problem$draws, "epred", device)
        expect_each_near(found, reference_matrix(problem, "epred"), 1e-11)
        summary <- pointwise_summary(problem$data, problem$draws, "epred", device, 0.3)
        expect_equal(summary, reference_summary(found, 0.3))
      })
    }
    empty <- fixed_problem("poisson_log", double(), 5)
    expect_identical(pointwise_matrix(empty$data, empty$draws, "predict", device), matrix(0, 5, 0))
  })

  test_that(paste("a device matrix gives the same predictors on", name), {
    set.seed(3)
    problem <- draws_problem("poisson_log", 45, 9)
    x <- device_matrix(problem$data$dense[[1]], device)
    data <- replace(problem$data, c("dense", "device_dense"), list(list(), matrix_handle(x)))
    found <- pointwise_matrix(data, problem$draws, "linpred", device)
    expect_equal(found, reference_matrix(problem, "linpred"))
  })

  test_that(paste("quantiles are R's for awkward series on", name), {
    set.seed(4)
    probs <- c(0, 0.05, 0.5, 0.5, 0.5001, 0.95, 1)
    for (count in c(2, 13, 1000, 5001)) {
      values <- cbind(
        rnorm(count), 1e6 + rnorm(count) * 1e-9, rcauchy(count)^9, rbinom(count, 1, 0.05), 3,
        rpois(count, 2) - 2, seq_len(count), -seq_len(count), c(Inf, rnorm(count - 1))
      )
      problem <- series_problem(values)
      for_each_width(device, function(device) {
        found <- pointwise_summary(problem$data, problem$draws, "linpred", device, probs)
        wanted <- reference_summary(values, probs)
        expect_each_near(found[, -(1:2)], wanted[, -(1:2)], 1e-9, 1)
        expect_each_near(found[-9, 1:2], wanted[-9, 1:2], 1e-6, 1)
      })
    }
    problem <- series_problem(cbind(c(1, NaN, 3), 1:3))
    found <- pointwise_summary(problem$data, problem$draws, "linpred", device, 0.5)
    expect_identical(is.na(found), rbind(rep(TRUE, 3), FALSE))
  })

  test_that(paste("variances over rows agree with base R on", name), {
    set.seed(5)
    withr::local_envvar(CLBAYES_TUNING = "block_rows=160")
    for (key in c("gaussian_identity", "binomial_logit", "neg_binomial_2_log", "gamma_log")) {
      problem <- draws_problem(key, 3001, 21, extras = TRUE)
      if (key == "gaussian_identity") problem$draws[, 1] <- 1e7
      mean <- reference_matrix(problem, "epred")
      aux <- problem$draws[, ncol(problem$draws)]
      trials <- rep(problem$data$trials %||% 1, each = 21)
      variance <- switch(key,
        gaussian_identity = aux^2 + 0 * mean,
        binomial_logit = trials * mean * (1 - mean),
        neg_binomial_2_log = mean + mean^2 / aux,
        gamma_log = mean^2 / aux
      )
      expect_equal(
        pointwise_variances(problem$data, problem$draws, device),
        cbind(explained = apply(mean * trials, 1, var), residual = rowMeans(variance))
      )
    }
  })

  test_that(paste("PSIS-LOO and WAIC agree with the loo package on", name), {
    set.seed(6)
    for (key in c("binomial_logit", "neg_binomial_2_log", "ordered_logistic")) {
      problem <- draws_problem(key, 41, 1001, 0.4, sparse = sparse_designs(41)$crossed)
      for_each_width(device, function(device) {
        expect_matches_loo(problem, device, runif(41, 0.1, 2), key != "ordered_logistic")
      })
      log_lik <- pointwise_matrix(problem$data, problem$draws, "log_lik", device)
      wanted <- suppressWarnings(loo::waic(log_lik))$pointwise
      expect_equal(
        pointwise_waic(problem$data, problem$draws, device),
        cbind(lpd = wanted[, "elpd_waic"] + wanted[, "p_waic"], variance = wanted[, "p_waic"])
      )
    }
  })

  test_that(paste("PSIS-LOO agrees with it on heavy tails, ties and few draws on", name), {
    set.seed(7)
    for (count in c(10, 25, 100, 4000)) {
      repeated <- function(times) rep(rnorm(count), each = times)[seq_len(count)]
      values <- cbind(
        outer(rnorm(count), c(0.01, 0.5, 1, 3, 8, 30)), rt(count, 2), 1 + 1e-4 * rnorm(count),
        repeated(3), repeated(7), 2, rbinom(count, 1, 0.02), sort(rexp(count)),
        rep_len(c(5, double(15)), count) + runif(count)
      )
      for_each_width(device, function(device) expect_matches_loo(series_problem(values), device))
    }
    problem <- series_problem(cbind(c(Inf, 1:29), c(NaN, 1:29), rnorm(30)))
    expect_identical(
      is.na(pointwise_loo(problem$data, problem$draws, device)[, "elpd_loo"]), c(TRUE, TRUE, FALSE)
    )
  })
}

test_that("a GPU's programs and work-groups are right on any OpenCL device", {
  device <- resolve_device(test_opencl())
  withr::local_envvar(CLBAYES_TUNING = "cpu=0")
  set.seed(11)
  expect_matches_loo(draws_problem("poisson_log", 19, 700, 0.3), device)
})

test_that("after a pass over the same data, X is not uploaded again", {
  device <- resolve_device(test_opencl())
  set.seed(12)
  problem <- draws_problem("binomial_logit", 2000, 3, columns = 100)
  run_gradient(problem, device)
  before <- device_counters(device)[["bytes_uploaded"]]
  pointwise_waic(problem$data, problem$draws, device)
  expect_lt(device_counters(device)[["bytes_uploaded"]] - before, 2000 * 100 * 8 / 4)
})

test_that("the CPU's results do not depend on its threads", {
  set.seed(8)
  problem <- draws_problem("poisson_log", 3000, 200, sparse = sparse_designs(3000)$ragged)
  results <- lapply(c(1, 3), function(threads) {
    device <- resolve_device(cpu(threads))
    list(
      pointwise_matrix(problem$data, problem$draws, "predict", device, 5),
      pointwise_variances(problem$data, problem$draws, device),
      pointwise_loo(problem$data, problem$draws, device)
    )
  })
  expect_identical(results[[1]], results[[2]])
})

test_that("requests that make no sense are refused", {
  set.seed(9)
  problem <- draws_problem("ordered_logistic", 5, 30)
  device <- resolve_device(cpu())
  refuse <- function(code, pattern) expect_error(code, pattern, class = "clbayes_bad_input")
  refuse(pointwise_variances(problem$data, problem$draws, device), "no mean")
  refuse(pointwise_loo(problem$data, problem$draws, device, r_eff = 0), "r_eff")
  refuse(pointwise_loo(problem$data, problem$draws, device, r_eff = 1:2), "r_eff")
  refuse(pointwise_summary(problem$data, problem$draws, "epred", device, c(0.5, NA)), "between")
  refuse(pointwise_waic(problem$data, problem$draws[, -1], device), "7 columns")
  refuse(pointwise_waic(replace(problem$data, "y", list(NULL)), problem$draws, device), "response")
})

test_that("nothing leaks when an allocation fails", {
  set.seed(10)
  problem <- draws_problem("poisson_log", 40, 30, sparse = sparse_designs(40)$ragged)
  device <- resolve_device(cpu(1))
  gc()
  before <- .Call(ffi_host_live_bytes)
  for (successes in 0:100) {
    .Call(ffi_fail_allocation_after, successes)
    result <- tryCatch(
      pointwise_loo(problem$data, problem$draws, device),
      clbayes_no_host_memory = identity
    )
    failed <- .Call(ffi_fail_allocation_after, -1) < 0
    expect_identical(c(inherits(result, "error"), .Call(ffi_host_live_bytes)), c(failed, before))
    if (!failed) break
  }
  expect_true(successes > 10 && !failed)
})
