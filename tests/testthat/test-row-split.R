# The device under test and the CPU, with given numbers of rows each.
split_over <- function(rows, devices = list(test_opencl(), cpu(), test_opencl())) {
  split_placement(list(devices = lapply(devices[seq_along(rows)], resolve_device), rows = rows))
}

pass_results <- function(problem, placement) {
  count <- if (problem$data$family == "categorical") 4 else 1
  request <- list(first = 0, count = count, gram = TRUE)
  c(
    .Call(ffi_pass_gradient, problem$data, problem$parameters, TRUE, placement),
    .Call(ffi_pass_information, problem$data, problem$parameters, request, placement)
  )
}

on_cpu <- device_placement(cpu(1))

local_capacity <- function(bytes, env = parent.frame()) {
  gc()
  clear_cache(disk = FALSE)
  budget <- device_memory(test_opencl())$used + bytes
  withr::local_options(clbayes.memory_budget = budget, .local_envir = env)
}

logistic_rows <- function(rows, columns) {
  withr::local_seed(1)
  x <- matrix(rnorm(rows * columns), rows)
  data.frame(y = rbinom(rows, 1, plogis(x[, 1] - 0.5 * x[, 2])), x)
}

test_that("every family's sharded pass gives the whole pass's results", {
  withr::local_seed(1)
  sparse <- sparse_designs(211)
  for (key in family_keys) {
    problem <- pass_problem(key, 211, 3, 3, sample(sparse, 1)[[1]], extras = TRUE)
    problem$data$dense <- c(problem$data$dense, list(sample(0:1, 211, TRUE)))
    problem$data$centre <- c(problem$data$centre, 0.5)
    predictors <- if (key == "categorical") 3 else 1
    places <- 4 + (seq_len(predictors) - 1) * ncol(problem$design)
    problem$parameters <- apply(problem$parameters, 2, function(x) {
      c(x, rep(0.01, predictors))[order(c(seq_along(x), places + 0.5))]
    })
    placement <- split_over(c(1, 143, 67), list(cpu(), cpu(), cpu()))
    expect_equal(pass_results(problem, placement), pass_results(problem, on_cpu), tolerance = 1e-11)
  }
})

test_that("a device's parts join the CPU's, also when the chains need several launches", {
  withr::local_seed(2)
  for (key in c("binomial_logit", "categorical")) {
    problem <- pass_problem(key, 211, 3, 5, sparse_designs(211)$ragged, extras = TRUE)
    for (tuning in c("", "buffer_bytes=2000")) {
      withr::local_envvar(CLBAYES_TUNING = tuning)
      found <- pass_results(problem, split_over(c(101, 77, 33)))
      expect_equal(found, pass_results(problem, on_cpu), tolerance = 1e-10)
    }
  }
})

test_that("a vector's bits do not depend on the others in its call, even on one with NaN", {
  withr::local_seed(3)
  problem <- pass_problem("binomial_logit", 300, 4, 4)
  run <- function(parameters) {
    repeats <- list(batch = 4, gradients = 2, curvatures = 0)
    .Call(ffi_time_pass, problem$data, parameters, repeats, split_over(c(170, 130)))
  }
  all <- run(replace(problem$parameters, 1, NaN))
  one <- run(problem$parameters[, 3, drop = FALSE])
  expect_false(is.finite(all$value[1]))
  expect_identical(c(one$value, one$gradient), c(all$value[3], all$gradient[11:15]))
})

test_that("a sharded pass survives each failure, and refuses shards that do not add up", {
  withr::local_seed(4)
  problem <- pass_problem("binomial_logit", 90, 2, 2, sparse_designs(90)$slopes)
  job <- function(device) pass_results(problem, split_over(c(50, 40), list(device, cpu())))
  expect_survives_faults(job, test_opencl(), device_faults)
  expect_bad_input(pass_results(problem, split_over(c(50, 41))), "do not add up")
})

test_that("shares are whole 64ths, and the fastest device takes the remainder", {
  expect_identical(coarse_shares(c(1, 2, 1)), c(0.25, 0.5, 0.25))
  expect_identical(coarse_shares(c(100, 4, 1)), c(62, 2, 0) / 64)
  expect_identical(coarse_shares(c(0, 0)), c(1, 0))
})

test_that("a list holds distinct devices, and other work takes its best member", {
  expect_bad_input(resolve_device(list()), "one or more")
  expect_bad_input(resolve_device(list(cpu(), "auto")), "cannot hold")
  expect_bad_input(resolve_device(list(cpu(), list(cpu()))), "cannot hold")
  expect_bad_input(resolve_device(list(cpu(1), cpu(2))), "twice")
  expect_identical(resolve_device(list(cpu(1))), resolve_device(cpu(1)))
  device <- resolve_device(test_opencl())
  best <- if (device$type == "CPU") resolve_device(cpu()) else device
  expect_identical(device_matrix(diag(2), list(cpu(), device))@device, best)
})

test_that("a fit on a list says how it split the rows, repeats itself, and predicts", {
  d <- logistic_rows(3000, 3)
  devices <- list(cpu(), test_opencl())
  withr::defer(state$shares <- NULL)
  measured <- quick_fit(y ~ ., d, binomial(), device = devices)
  expect_equal(sum(measured$run$device$split$rows), 3000)
  expect_identical(as.array(update(measured)), as.array(measured))

  state$shares[[measured$run$device$split$key]] <- c(0.25, 0.75)
  path <- withr::local_tempfile()
  fit <- quick_fit(y ~ ., d, binomial(), device = devices, checkpoint = path)
  expect_output(print(fit), "750 rows on .*OpenCL.*, 2250 rows on CPU")
  expect_near_estimates(fit, glm(y ~ ., binomial(), d))
  expect_equal(predict(fit), predict(fit, device = cpu()))
  expect_equal(loo(fit)$estimates, loo(fit, device = cpu())$estimates)
  expect_identical(dim(as.array(add_draws(fit, 100)))[1], 1100L)

  # A run that starts from the checkpoint takes its shares, and not those of the process.
  state$shares[[1]] <- c(0.5, 0.5)
  write_checkpoint(path, replace(unclass(read_checkpoint(path)), "result", list(NULL)))
  again <- quick_fit(y ~ ., d, binomial(), device = devices, checkpoint = path)
  expect_identical(as.array(again), as.array(fit))
})

test_that("two OpenCL devices and the CPU share a fit", {
  skip_if_not(any(grepl("Portable", opencl_devices()$platform_name)) && !is.null(test_opencl()))
  d <- logistic_rows(2000, 2)
  found <- in_new_process(function(d) {
    listed <- opencl_devices()
    platform <- listed$platform[grepl("Portable", listed$platform_name)][1]
    devices <- list(opencl(platform, 0), opencl(platform, 1), cpu(1))
    run <- function() {
      fit_glm(y ~ ., d, binomial(), chains = 2, seed = 1, refresh = 0, device = devices)
    }
    split <- run()$run$device$split
    state$shares[[split$key]] <- c(0.5, 0.25, 0.25)
    launches <- function() sapply(devices[1:2], device_counters)["kernels_launched", ]
    before <- launches()
    list(measured = split$rows, fit = run(), launches = launches() - before)
  }, d, env = c(POCL_DEVICES = "pthread pthread"))
  expect_equal(sum(found$measured), 2000)
  expect_identical(found$fit$run$device$split$rows, c(1000, 500, 500))
  expect_gt(min(found$launches), 1000)
  expect_near_estimates(found$fit, glm(y ~ ., binomial(), d))
})

test_that("two devices of PoCL run one kernel at once, on grids of different sizes", {
  skip_if_not(any(grepl("Portable", opencl_devices()$platform_name)) && !is.null(test_opencl()))
  found <- in_new_process(function() {
    source <- "kernel void count(int steps, global double *out) {
      double sum = 0;
      for (int i = 0; get_global_id(0) == 0 && i < steps; i++) sum += 1;
      out[get_global_id(0)] = sum;
    }"
    platform <- opencl("pocl")$ids[1]
    kernels <- lapply(0:1, function(index) cl_kernel(source, device = opencl(platform, index)))
    # The driver's record of a kernel is renewed for each wider grid.
    sapply(1:3, function(round) {
      launch <- function(k) kernels[[k]](5e7, numeric(64 * (2 * round + k)), .group = 64)
      queued <- lapply(1:2, launch)
      vapply(queued, function(out) as.matrix(out)[1], 0)
    })
  }, env = c(POCL_DEVICES = "pthread pthread"))
  expect_identical(found, matrix(5e7, 2, 3))
})

test_that("the rows that are said to fit do fit, and take most of the room", {
  withr::local_seed(5)
  device <- resolve_device(test_opencl())
  cases <- list(
    kernel_case(20000, 40, 4), kernel_case(20000, 3, 5, "categorical", 4, weighted = TRUE),
    kernel_case(30000, 2, 4, sparse = kernel_sparse(30000, c(30000, 9000, rep(500, 90)), TRUE))
  )
  for (case in cases) {
    for (capacity in c(1e6, 1.7e6)) {
      local_capacity(capacity)
      expect_message(
        split <- split_rows(device, case$data, ncol(case$parameters)),
        class = "clbayes_rows_on_cpu"
      )
      repeats <- list(batch = ncol(case$parameters), gradients = 1, curvatures = 1)
      run <- function(placement) {
        .Call(ffi_time_pass, case$data, case$parameters, repeats, placement)[4:6]
      }
      expect_equal(run(device_placement(split)), run(on_cpu), tolerance = 1e-10)
      rows <- split$split$rows + c(1, -1) * split$split$rows[1]
      if (device$type == "CPU" && rows[2] > 0) {
        expect_error(run(split_over(rows)), class = "clbayes_no_device_memory")
      }
    }
  }
})

test_that("data beyond the budget is fitted, predicted and cross-validated", {
  d <- logistic_rows(8000, 40)
  device <- test_opencl()
  local_capacity(2e6)
  expect_message(
    fit <- suppressWarnings(quick_fit(y ~ ., d, binomial(), draws = 150, device = device)),
    "rows on .*OpenCL.* rows on CPU",
    class = "clbayes_rows_on_cpu"
  )
  expect_output(print(fit), "rows on .*OpenCL.* rows on CPU")
  expect_near_estimates(fit, glm(y ~ ., binomial(), d), errors = 0.4)
  before <- device_counters(device)[["kernels_launched"]]
  expect_equal(predict(fit), predict(fit, device = cpu()))
  expect_gt(device_counters(device)[["kernels_launched"]], before)
  expect_equal(loo(fit)$pointwise, loo(fit, device = cpu())$pointwise)

  density <- function(device) {
    glm_log_density(as.matrix(d[-1]), d$y, binomial(), 0.1, rep(0.1, 40), device = device)
  }
  expect_message(found <- density(device), class = "clbayes_rows_on_cpu")
  expect_equal(found, density(cpu()), tolerance = 1e-12)

  local_capacity(1000)
  expect_error(density(device), class = "clbayes_no_device_memory")
})

test_that("several responses are fitted to data beyond the budget", {
  d <- response_data(40000)
  d$group <- gl(4, 1, nrow(d))
  model <- cbind(a, b, c) ~ x + z + group
  device <- test_opencl()
  local_capacity(1.5e6)
  expect_message(
    fit <- fit_responses(model, d, device = device),
    class = "clbayes_rows_on_cpu"
  )
  expect_output(print(fit), "rows on .*OpenCL.* rows on CPU")
  least_squares <- lm(model, d)
  expect_within(coef(fit), coef(least_squares), 0.15 * sqrt(diag(vcov(least_squares))))
  for (method in list(posterior_epred, log_lik)) {
    values <- function(device) method(fit, ndraws = 5, seed = 1, device = device)
    expect_equal(values(device), values(cpu()))
  }
})

test_that("sparse columns beyond the budget go through the device in pieces", {
  sparse <- kernel_sparse(9000, c(9000, 3000, rep(700, 40)), TRUE)
  case <- kernel_case(9000, 2, 12, sparse = sparse, weighted = TRUE)
  results <- function(device) {
    device <- resolve_device(device)
    draws <- t(case$parameters)
    list(
      pointwise_matrix(case$data, draws, "predict", device, seed = 1),
      pointwise_waic(case$data, draws, device), pointwise_variances(case$data, draws, device)
    )
  }
  local_capacity(8e5)
  expect_equal(results(test_opencl()), results(cpu()), tolerance = 1e-10)
})
