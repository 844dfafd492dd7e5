# What other vendors' drivers answer, imitated by opencl/quirks-loader.c.
split_form <- "cpu=0,narrow=0,held=0,sliced=0,capability=0,local_bytes=32768,shaped=2"

test_that("a kernel that allows only its required group keeps the split form", {
  job <- gradient_job(kernel_case(40, 70, 4))
  seen <- under_quirks(job, c(
    CLBAYES_TUNING = split_form, QUIRK_GROUP = "required", QUIRK_KERNEL = "glm_backward"
  ))[[1]]
  expect_match(seen$launched, "-DGROUP_SIZE=256 .*-DFUSED_SIZE=128 ")
  expect_equal(seen$value, job(cpu(1)), tolerance = 1e-12)
})

test_that("a form whose kernels the driver refuses gives way to the portable one", {
  job <- gradient_job(kernel_case(2^17, 1, 1))
  tuning <- c(CLBAYES_TUNING = "cpu=0,group_size=64,local_bytes=16384")
  seen <- under_quirks(
    job, c(tuning, QUIRK_REFUSE = "-DCOLUMNS=", QUIRK_KERNEL = "glm_gradient"),
    c(tuning, QUIRK_REFUSE = "-DLPDF=")
  )
  expect_match(seen[[1]]$launched, "-DCOLUMN_SLICES=sizes")
  expect_identical(seen[[1]]$built, 2)
  expect_equal(seen[[1]]$value, job(cpu(1)), tolerance = 1e-10)
  expect_s3_class(seen[[2]]$value, "clbayes_build_failed")
  expect_match(conditionMessage(seen[[2]]$value), "-48, CL_INVALID_KERNEL")
})

test_that("a full device is known by each code that drivers give for it", {
  job <- portable_job({
    for (i in 1:12) last <- device_matrix(rep(i, 1e6 + i), device)
    tryCatch(device_matrix(double(5e6), device), clbayes_error = function(error) class(error)[1])
  })
  full <- function(code) c(QUIRK_BYTES = "30000000", QUIRK_FULL = code)
  seen <- under_quirks(job, full("-4"), full("-5"), full("-6"))
  expect_identical(
    lapply(seen, `[[`, "value"),
    as.list(paste0("clbayes_no_", c("device", "device", "host"), "_memory"))
  )
})

test_that("dense algebra keeps within each kernel's own limit on its work-group", {
  a <- 0.5^abs(outer(1:70, 1:70, "-"))
  job <- portable_job(a = a, {
    x <- device_matrix(a, device)
    results <- list(
      x %*% x, chol(x), solve(x, a[, 1]), qr.R(qr(x)), gp_matern32_cov(1:70, 2, 3, device = device)
    )
    lapply(results, as.matrix)
  })
  seen <- under_quirks(job, c(QUIRK_GROUP = "128"))[[1]]
  expect_equal(seen$value, job(cpu(1)), tolerance = 1e-12)
  expect_identical(seen$rejected, 0)
})

test_that("a user's kernel may divide an integer by zero", {
  job <- portable_job({
    source <- "kernel void divide(global const double *x, global double *out) {
      out[get_global_id(0)] = 12 / (int)x[get_global_id(0)];
    }"
    x <- device_matrix(c(4, 0), device)
    as.vector(cl_kernel(source, device = device)(x, out = x))[1]
  })
  expect_identical(under_quirks(job, NULL)[[1]]$value, 3)
})

test_that("an emulator is not a GPU, and Intel's execution units are not compute units", {
  job <- portable_job({
    state$inventory <- NULL
    kind <- resolve_device("auto", job_cost(Inf))$kind
    list(units = device_at(device$ids)$compute_units, kind = kind)
  })
  arc <- c(QUIRK_TYPE = "4", QUIRK_UNITS = "512", QUIRK_PLATFORM = "Intel(R) OpenCL Graphics")
  seen <- lapply(FUN = `[[`, "value", X = under_quirks(
    job, c(arc, QUIRK_SUB_SLICE = "16"), replace(arc, "QUIRK_PLATFORM", "Other"),
    replace(arc, "QUIRK_TYPE", "8")
  ))
  expect_identical(vapply(seen, `[[`, 0, "units"), c(32, 512, 512))
  expect_identical(vapply(seen, `[[`, "", "kind"), c("opencl", "opencl", "cpu"))
})

test_that("a precision that is asked for decides between devices", {
  record <- function(device, type, double) {
    c(as.list(environment()), platform = 0, name = type, shared = type == "CPU", memory = 1e9)
  }
  devices <- list(record(0, "CPU", TRUE), record(1, "GPU", FALSE))
  devices <- lapply(devices, c, vendor = "", version = "", platform_name = "")
  local_replacement("inventory", function() list(devices = devices))
  expect_identical(opencl()$name, "GPU")
  expect_identical(opencl(precision = "double")$name, "CPU")
  withr::local_envvar(CLBAYES_TEST_DEVICE = "")
  expect_identical(find_test_opencl()$name, "CPU")
})

test_that("a new version of the platform finds no old binary", {
  job <- portable_job({
    state$inventory <- NULL
    .Call(ffi_probe_kernel, device_placement(device), 1, 1L)
  })
  cache <- c(CLBAYES_CACHE_DIR = withr::local_tempdir())
  built <- function(version) under_quirks(job, c(QUIRK_VERSION = version), env = cache)[[1]]$built
  versions <- paste("OpenCL 1.2", c("a", "a", "b"))
  expect_identical(vapply(versions, built, 0, USE.NAMES = FALSE), c(1, 0, 1))
})

test_that("launches are bounded by their arithmetic", {
  device <- test_opencl()
  launches <- function(products, job) {
    with_tuning(sprintf("shaped=0,launch_products=%.0f", products), {
      before <- device_counters(device)
      expect_equal(job(device), job(cpu(1)), tolerance = 1e-11)
      (device_counters(device) - before)[["kernels_launched"]]
    })
  }
  classes <- gradient_job(kernel_case(320, 4, 4, "categorical", 20))
  # A block of 16 rows takes 16 x 76 x (2 x 4 + 64) products.
  expect_identical(launches(16 * 76 * 72 * 5, classes) - launches(1e9, classes), 3)
  process <- long_jobs()[["a process's slopes"]]
  expect_identical(launches(1, process) - launches(1e9, process), 4) # one for each of 5 points
  covariance <- function(device) as.matrix(gp_matern32_cov(1:40, 2, 3, device = device))
  expect_gt(launches(1, covariance), launches(1e9, covariance) + 3)
})

test_that("narrow vectors make the CPU's arithmetic count for more", {
  withr::defer(.Call(ffi_cpu_lanes, 8))
  widest <- min(.Call(ffi_cpu_lanes, 8), 4)
  seconds <- cpu_seconds(job_cost(6e10), 1)
  .Call(ffi_cpu_lanes, 2)
  expect_identical(c(seconds, cpu_seconds(job_cost(6e10), 1)), c(4 / widest, 2))
})
