jobs <- small_jobs()

for (device in test_devices()) {
  for (job in names(jobs)) {
    is_fit <- job %in% names(fit_jobs())
    injectors <- c(
      "host allocation" = fail_allocation,
      "OpenCL call" = if (device$kind == "opencl") fail_opencl,
      "Ctrl-C" = if (is_fit && .Platform$OS.type == "unix") send_interrupt
    )
    most <- c("host allocation" = 300, "OpenCL call" = if (is_fit) 160 else 300, "Ctrl-C" = 32)
    test_that(sprintf("%s survives each %s on %s", job, toString(names(injectors)), device$kind), {
      expect_survives_faults(jobs[[job]], device, injectors, most = most[names(injectors)])
    })
  }
}

test_that("matrix work and predictions survive Ctrl-C while they wait for a device", {
  skip_on_os("windows")
  others <- jobs[!names(jobs) %in% names(fit_jobs())]
  job <- function(device) lapply(others, function(job) job(device))
  expect_survives_faults(job, test_opencl(), send_interrupt, most = 32)
})

test_that("an automatic device that fails at any stage hands the job to the CPU, with a warning", {
  device <- chosen(resolve_device(test_opencl()), "this is a test")
  # A density of the user's own says itself where its matrices are.
  tried <- setdiff(c(names(fit_jobs()), names(evaluation_jobs())), "a density's fit")
  for (job in jobs[tried]) job(device)
  before <- held_resources(device)
  withr::defer(fail_opencl(-1))
  for (name in tried) {
    expected <- jobs[[name]](cpu())
    run <- function(successes) {
      .Call(ffi_trim_devices, FALSE)
      fail_opencl(successes)
      jobs[[name]](device)
    }
    run(1e9)
    calls <- 1e9 - fail_opencl(-1)
    # A failed release is ignored and a failed allocation retried, so several calls are tried.
    for (first in floor(calls * c(0, 0.4, 0.8))) {
      for (successes in first + 0:9) {
        outcome <- evaluate_promise(run(successes))
        if (length(outcome$warnings) > 0) break
      }
      expect_match(outcome$warnings, "failed, so the job runs on the CPU", label = name)
      expect_equal(outcome$result, expected, tolerance = 1e-9, label = name)
    }
  }
  expect_identical(held_resources(device), before)
})

test_that("building a kernel survives each failure", {
  job <- function(device) .Call(ffi_probe_kernel, device_placement(device), c(1, 2), 2L)
  expect_survives_faults(job, test_opencl(), device_faults, cold = TRUE)
})

test_that("a program's trial survives each failure", {
  set.seed(1)
  gradient <- gradient_job(pass_problem("neg_binomial_2_log", 20, 2, 3))
  job <- function(device) list(sum(exp(device_matrix(1:3, device))), gradient(device))
  expect_survives_faults(job, test_opencl(), device_faults, cold = TRUE, most = 24)
})

test_that("a user's kernel survives each failure", {
  source <- "kernel void twice(global const double *x, global double *out) {
    out[get_global_id(0)] = 2 * x[get_global_id(0)];
  }"
  job <- function(device) {
    x <- device_matrix(c(1, 2), device)
    as.matrix(cl_kernel(source, device = device)(x, out = x))
  }
  expect_survives_faults(job, test_opencl(), device_faults)
})

test_that("large transfers survive each failure", {
  values <- as.double(seq_len(1.1e6)) + 0.5
  job <- function(device) sum(.Call(ffi_probe_transfers, device_placement(device), values, 7L))
  expect_survives_faults(job, test_opencl(), fail_opencl)
  skip_on_os("windows")
  expect_survives_faults(job, test_opencl(), send_interrupt, most = 32)
})

test_that("a failure of any call that finds or opens a device is survived", {
  seen <- in_new_process(function(ids) {
    device <- resolve_device(ids)
    attempt <- function(n) {
      state$inventory <- NULL
      .Call(ffi_close_devices)
      .Call(ffi_fail_opencl_after, n, -5L, FALSE)
      result <- tryCatch(class(device_memory(device)), clbayes_error = function(error) "refused")
      c(result, .Call(ffi_fail_opencl_after, -1, 0L, FALSE))
    }
    results <- vapply(seq_len(1e6 - as.numeric(attempt(1e6)[2]) + 1) - 1, attempt, c("", ""))
    .Call(ffi_close_devices)
    list(results = results[1, ], objects = .Call(ffi_live_opencl_objects))
  }, test_opencl()$ids)
  expect_gt(sum(seen$results == "refused"), 10)
  expect_identical(tail(seen$results, 1), "data.frame")
  expect_identical(seen$objects, 0)
})

test_that("a lost device refuses its old matrices, and is opened anew", {
  seen <- in_new_process(function(ids) {
    old <- device_matrix(diag(2), opencl(ids))
    .Call(ffi_fail_opencl_after, 0, -5L, TRUE)
    first <- tryCatch(as.matrix(old), clbayes_device_failed = conditionMessage)
    .Call(ffi_fail_opencl_after, -1, 0L, FALSE)
    second <- tryCatch(as.matrix(old), clbayes_device_failed = conditionMessage)
    list(first = first, second = second, new = as.matrix(device_matrix(diag(3), opencl(ids))))
  }, test_opencl()$ids)
  expect_match(seen$first, "OpenCL failed to .*CL_OUT_OF_RESOURCES")
  expect_match(seen$second, "was lost")
  expect_identical(seen$new, diag(3))
})
