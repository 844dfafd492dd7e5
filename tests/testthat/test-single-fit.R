single_fit <- function(..., device = test_single(), draws = 150) {
  call <- match.call(fit_glm)
  call[[1]] <- quote(quick_fit)
  call[c("device", "draws")] <- list(device, draws)
  few_draws <- c("clbayes_low_ess", "clbayes_high_rhat")
  suppressWarnings(eval(call, parent.frame()), classes = few_draws)
}

# A mean curve that is known to `noise`, which no float can follow if that is small.
quiet_curve <- function(noise) {
  withr::local_seed(1)
  x <- rep(0:3, 50)
  data.frame(x = x, y = exp(0.3 + 0.7 * x) + rnorm(200, sd = noise))
}

test_that("a fit matches double precision's, and says how it ran", {
  skip_on_cran()
  data <- family_data()
  fit <- single_fit(binary ~ x + f, data, binomial(), weights = w, draws = 1000)
  exact <- quick_fit(binary ~ x + f, data, binomial(), weights = w)
  wanted <- exact$statistics
  expect_within(fit$statistics[, "mean"], wanted[, "mean"], 0.1 * wanted[, "sd"])
  expect_identical(c(fit$run$precision, exact$run$precision), c("single", "double"))
  expect_true(fit$run$rounding_error > 1e-9 && fit$run$rounding_error < 1e-4)
  expect_output(print(fit), "Single precision; the log likelihood's rounding error is [0-9]e-0")
  expect_no_match(capture_output(print(exact)), "precision")

  expect_message(found <- predict(fit), "runs on the CPU", class = "clbayes_needs_double")
  expect_identical(found, predict(fit, device = cpu()))
  expect_message(expect_s3_class(loo(fit), "loo"), class = "clbayes_needs_double")
})

test_that("the reference follows group terms, the horseshoe and wide posteriors", {
  skip_on_cran()
  data <- family_data()
  data$separated <- as.numeric(data$x > 1)
  fits <- suppressWarnings(classes = "clbayes_warning", list(
    single_fit(count ~ x + offset(exposure) + (x | g), data, neg_binomial_2(), draws = 30),
    single_fit(class ~ x + (1 | g), data, ordered_logistic(), draws = 30),
    single_fit(class ~ x + f, data, categorical(), prior = hs(), draws = 30, warmup = 30),
    single_fit(separated ~ x, data, binomial(), prior = normal(0, 100), draws = 30, warmup = 30)
  ))
  for (fit in fits) expect_lt(fit$run$rounding_error, 1e-3)
})

test_that("a model that needs no pass says that it ran in double precision", {
  for (fit in list(
    single_fit(dist ~ speed, cars),
    single_fit(am ~ wt, mtcars, binomial(), prior_PD = TRUE)
  )) {
    expect_identical(fit$run$precision, "double")
    expect_output(print(fit), "ran on the CPU in double precision")
  }
})

test_that("too much rounding is a warning, and hopeless rounding an error", {
  skip_on_cran()
  curve <- function(noise) single_fit(y ~ x, quiet_curve(noise), gaussian("log"), draws = 50)
  expect_no_warning(curve(0.1), class = "clbayes_rounding")
  expect_warning(fit <- curve(3e-5), "\"double\".*checkpoint", class = "clbayes_rounding")
  expect_output(print(fit), "which is too large")
  expect_error(curve(1e-7), "cannot fit this model", class = "clbayes_rounding")
})

test_that("add_draws() meets the same target", {
  skip_on_cran()
  data <- family_data()
  first <- single_fit(binary ~ x + (1 | g), data, binomial(), warmup = 40, draws = 25)
  longer <- suppressWarnings(add_draws(first, 15), classes = "clbayes_warning")
  whole <- suppressWarnings(update(first, draws = 40), classes = "clbayes_warning")
  expect_identical(longer$draws, whole$draws)
  expect_gte(longer$run$rounding_error, first$run$rounding_error)

  moved <- suppressWarnings(add_draws(first, 15, device = cpu()), classes = "clbayes_warning")
  expect_identical(moved$run$precision, "single")
})

test_that("a checkpoint and a worker give the draws of a plain run", {
  skip_on_cran()
  skip_if_not_installed("future")
  model <- function(checkpoint = NULL, device = test_single()) {
    single_fit(
      am ~ wt, mtcars, binomial(),
      chains = 2, draws = 50, checkpoint = checkpoint, device = device
    )
  }
  plain <- model()
  file <- withr::local_tempfile()
  write <- write_checkpoint
  stopped <- function() {
    local_replacement("write_checkpoint", function(...) {
      write(...)
      stop("stopped")
    })
    model(checkpoint = file)
  }
  expect_error(stopped(), "stopped")
  expect_null(readRDS(file)$result$device)
  copy <- withr::local_tempfile()
  file.copy(file, copy)
  moved <- model(checkpoint = copy, device = cpu(1))
  expect_identical(moved$run$precision, "single")
  expect_true(moved$run$rounding_error > 1e-10 && moved$run$rounding_error < 1e-4)
  resumed <- model(checkpoint = file)
  before <- future::plan(future::multisession, workers = I(1))
  withr::defer(future::plan(before))
  for (fit in list(resumed, model())) {
    expect_identical(fit$draws, plain$draws)
    expect_lt(fit$run$rounding_error, 1e-4)
  }
})

test_that("rows are shared with the CPU, and a device matrix serves as x", {
  skip_on_cran()
  withr::local_seed(2)
  x <- matrix(rnorm(4e4 * 6), ncol = 6)
  y <- rbinom(4e4, 1, plogis(x[, 1]))
  fit_to <- function(x, ...) {
    short_fit(fit_glm_matrix, ..., x = x, y = y[seq_len(nrow(x))], family = binomial(), draws = 40)
  }
  fit <- fit_to(device_matrix(x[1:500, ], test_single()), device = NULL)
  expect_lt(fit$run$rounding_error, 1e-4)
  expect_length(suppressMessages(predict(fit, newdata = device_matrix(x[1:7, ], test_single()))), 7)

  clear_cache()
  gc()
  withr::local_options(clbayes.memory_budget = device_memory(test_single())$used + 8e5)
  data <- list(rows = 4e4, dense = list(x), centre = double(6), family = "binomial_logit")
  capacity <- function(device) row_capacity(device, data, 2, 0, 4e4)
  expect_gt(capacity(test_single()), 1.8 * capacity(test_opencl()))
  expect_message(fit <- fit_to(x, device = test_single()), class = "clbayes_rows_on_cpu")
  expect_true(all(fit$run$device$split$rows > 0))
  expect_lt(fit$run$rounding_error, 1e-4)
})

test_that("a fit survives each failure", {
  skip_on_cran()
  data <- transform(job_data(), twin = x + 1e-5 * z)
  job <- function(device) as.array(short_fit(fit_glm, device, y ~ x + twin, data, binomial()))
  device <- resolve_device(test_single(), single = TRUE)
  expect_survives_faults(job, device, list(host = fail_allocation, device = fail_opencl), most = 40)
})

test_that("work with no form in single precision goes to the CPU, and says so", {
  data <- job_data()[1:12, ]
  for (job in list(
    function(device) short_fit(fit_gp, device, height ~ x, data),
    function(device) short_fit(fit_glm, device, cbind(height, z) ~ x, data, multi_normal())
  )) {
    expect_message(fit <- job(test_single()), class = "clbayes_needs_double")
    expect_identical(fit$draws, job(cpu())$draws)
    expect_output(print(fit), "CPU .* because the work has no form in single precision")
  }
})

test_that("\"auto\" takes single precision where double is measured to be slow", {
  found <- list(platform = 0, device = 0, name = "card", type = "GPU", double = TRUE)
  choice <- function(slowdown, may_round = TRUE) {
    local_replacement("product_rate", function(found, precision) {
      if (precision == "single") slowdown else 1
    })
    chosen_gpu(found, may_round, "it is a GPU")
  }
  expect_identical(choice(2)$precision, "double")
  expect_identical(choice(32, may_round = FALSE)$precision, "double")
  expect_identical(choice(32)$precision, "single")
  expect_match(choice(32)$reason, "double precision is slow")
})

test_that("a device without double precision does everything, in programs that hold none", {
  folder <- withr::local_tempdir()
  settings <- c(
    CLBAYES_OPENCL_LIBRARY = single_loader(), MOCK_PROGRAMS = folder, CLBAYES_CACHE_DIR = "none",
    CLBAYES_TUNING = "cpu=1,shaped=0"
  )
  seen <- in_new_process(env = settings, function(ids, data, curve) {
    options(clbayes.threads = 1)
    fit <- function(...) suppressWarnings(fit_glm(..., draws = 30, warmup = 30, refresh = 0))
    device <- opencl(ids)
    explicit <- fit(class ~ x + (1 | g), data, ordered_logistic(), device = device)
    # Any job now counts as long enough for a GPU.
    choose <- choose_device
    endless <- function(cost, ...) choose(job_cost(Inf), ...)
    utils::assignInNamespace("choose_device", endless, "clbayes")
    list(
      devices = opencl_devices(), report = check_setup(device), explicit = explicit$run,
      automatic = fit(class ~ x, data, categorical(), device = "auto")$run,
      fallen = fit(y ~ x, curve, gaussian("log"), device = "auto")$run,
      loo = suppressWarnings(suppressMessages(loo(explicit)))$estimates,
      density = glm_log_density(cbind(data$x), data$count, poisson(), 1, 0.1, device = device),
      refusal = tryCatch(set_device(opencl(ids, precision = "double")), error = conditionMessage)
    )
  }, test_opencl()$ids, family_data(), quiet_curve(3e-5))
  expect_false(any(seen$devices$double_precision))
  expect_true(all(seen$report$ok))
  expect_lt(max(seen$explicit$rounding_error, seen$automatic$rounding_error), 1e-3)
  expect_identical(c(seen$explicit$precision, seen$automatic$precision), c("single", "single"))
  expect_match(seen$automatic$device$reason, "double precision is absent")
  expect_identical(c(seen$fallen$device$kind, seen$fallen$precision), c("cpu", "double"))
  expect_true(all(is.finite(c(seen$loo, seen$density$value))))
  expect_match(seen$refusal, "no double precision.*precision = \"single\"")

  skip_if(!nzchar(Sys.which("clang")), "no clang")
  programs <- list.files(folder, full.names = TRUE)
  expect_gte(length(programs), 5)
  for (file in programs) expect_identical(doubles_in_program(file), character())
  cat("kernel void k(global float *x) { *x = as_double(1L); }", file = programs[1], append = TRUE)
  expect_gt(length(doubles_in_program(programs[1])), 0)
})
