without_default_device <- function(frame = parent.frame()) {
  previous <- set_device(NULL)
  withr::defer(set_device(previous), frame)
  withr::local_options(list(clbayes.device = NULL, clbayes.threads = NULL), .local_envir = frame)
  unset <- c(CLBAYES_DEVICE = NA, OMP_THREAD_LIMIT = NA, `_R_CHECK_LIMIT_CORES_` = NA)
  withr::local_envvar(unset, .local_envir = frame)
}

test_that("opencl() takes indexes in both forms, and is brms's object too", {
  expect_identical(opencl(0, 1), opencl(c(0, 1)))
  expect_identical(opencl(ids = c(2, 3))$ids, 2:3)
  expect_s3_class(opencl(0, 1), "brmsopencl")
  expect_identical(as_device(structure(list(ids = c(0, 1)), class = "brmsopencl")), opencl(0, 1))
  expect_output(print(opencl(0, 1)), "OpenCL platform 0, device 1")
})

test_that("malformed devices are refused", {
  for (ids in list(0, c(0, -1), c(0.5, 1), c(0, NA), c(0, Inf), 1:3, TRUE, NA_character_, list())) {
    expect_error(opencl(ids), "two whole numbers", class = "clbayes_bad_input")
  }
  expect_error(opencl("H100", 1), "two whole numbers", class = "clbayes_bad_input")
  expect_error(opencl(index = 1), "two whole numbers", class = "clbayes_bad_input")
  expect_error(opencl(0, 0, precision = "half"), "precision", class = "clbayes_bad_input")
  expect_match(format(opencl(0, 0, precision = "single")), "device 0, single precision")
  expect_identical(as_device("0,1:Single"), opencl(0, 1, precision = "single"))
  expect_error(as_device("cpu:single"), "precision", class = "clbayes_bad_input")
  for (threads in list(0, 1.5, NA, "2", 1:2)) {
    expect_error(cpu(threads), "threads", class = "clbayes_bad_input")
  }
  expect_error(resolve_device(cpu), "must be", class = "clbayes_bad_input")
  expect_error(resolve_device(cpu(), cores = 0), "cores", class = "clbayes_bad_input")
})

test_that("strings name devices", {
  expect_identical(as_device(" CPU "), cpu())
  expect_identical(as_device("cpu:3"), cpu(3))
  expect_identical(as_device("Auto"), "auto")
  for (text in c("1,2", "1:2", "opencl:1,2", "opencl(1, 2)")) {
    expect_identical(as_device(text), opencl(1, 2))
  }
})

test_that("the default is set_device()'s, then the option's, then the variable's, then auto", {
  without_default_device()
  expect_true(resolve_device()$automatic)
  withr::local_envvar(CLBAYES_DEVICE = "cpu:3")
  expect_identical(resolve_device()$threads, 3L)
  expect_false(resolve_device()$automatic)
  options(clbayes.device = cpu(4))
  expect_identical(resolve_device()$threads, 4L)
  expect_null(set_device(cpu(5)))
  expect_identical(resolve_device()$threads, 5L)
  expect_true(resolve_device("auto")$automatic)
  expect_error(set_device(opencl(99, 0)), class = "clbayes_no_device")
  expect_identical(set_device(NULL), cpu(5))
})

test_that("threads follow the device, then cores, then the option, within the limits", {
  without_default_device()
  options(clbayes.threads = 5)
  expect_identical(resolve_device(cpu(3), cores = 4)$threads, 3L)
  expect_identical(resolve_device(cpu(), cores = 4)$threads, 4L)
  expect_identical(resolve_device(cpu())$threads, 5L)
  expect_identical(thread_count(1e6), 256L)
  withr::with_envvar(c(OMP_THREAD_LIMIT = "3"), expect_identical(thread_count(8), 3L))
  withr::with_envvar(c(OMP_THREAD_LIMIT = "many"), expect_identical(thread_count(8), 8L))
  withr::with_envvar(c(`_R_CHECK_LIMIT_CORES_` = "TRUE"), expect_identical(thread_count(8), 2L))
})

test_that("a container's quota of cores is read", {
  root <- withr::local_tempdir()
  expect_identical(core_quota(root), Inf)
  dir.create(file.path(root, "cpu"))
  writeLines("400000", file.path(root, "cpu", "cpu.cfs_quota_us"))
  writeLines("100000", file.path(root, "cpu", "cpu.cfs_period_us"))
  expect_identical(core_quota(root), 4)
  writeLines("250000 100000", file.path(root, "cpu.max"))
  expect_identical(core_quota(root), 3)
  writeLines("max 100000", file.path(root, "cpu.max"))
  expect_identical(core_quota(root), Inf)
})

test_that("the best device is a GPU, with memory of its own, and then with double precision", {
  record <- function(name, type, double, shared, memory) as.list(environment())
  devices <- list(
    record("emulator", "accelerator", TRUE, TRUE, 1e13), record("driver", "CPU", TRUE, TRUE, 1e12),
    record("laptop", "GPU", FALSE, TRUE, 1e12), record("integrated", "GPU", TRUE, TRUE, 1e11),
    record("single", "GPU", FALSE, FALSE, 1e11), record("small", "GPU", TRUE, FALSE, 1e9),
    record("large", "GPU", TRUE, FALSE, 1e10)
  )
  best <- vapply(2:7, function(count) best_device(devices[seq_len(count)])$name, "")
  expect_identical(best, c("driver", "laptop", "integrated", "single", "small", "large"))
})

test_that("a device is found by its own or its platform's name, and a wrong one lists the rest", {
  device <- test_opencl()
  devices <- opencl_devices()
  row <- devices[devices$platform == device$ids[1] & devices$device == device$ids[2], ]
  expect_identical(opencl(toupper(row$name))$name, row$name)
  expect_identical(opencl(row$platform_name)$ids[1], row$platform)
  expect_identical(resolve_device(device$ids)$name, row$name)
  listing <- sprintf("opencl(%d, %d): %s", row$platform, row$device, row$name)
  for (wrong in list(opencl(99, 0), opencl(0, 99), "{stop('x')} .*")) {
    expect_error(resolve_device(wrong), listing, fixed = TRUE, class = "clbayes_no_device")
  }
})

test_that("only an automatic device falls back, and only for a fault of the device", {
  job <- function(kind) function(device) if (device$kind == "cpu") device else abort("No.", kind)
  automatic <- chosen(opencl(0, 0), "it is a test")
  for (kind in c("no_device", "no_device_memory", "device_failed", "build_failed")) {
    expect_warning(
      used <- with_device_fallback(automatic, job(kind)), "runs on the CPU",
      class = "clbayes_device_fallback"
    )
    expect_match(used$reason, "failed")
    expect_error(with_device_fallback(opencl(0, 0), job(kind)), class = paste0("clbayes_", kind))
  }
  expect_error(with_device_fallback(automatic, job("bad_input")), class = "clbayes_bad_input")
})

test_that("an override that does not exist is refused", {
  withr::local_envvar(CLBAYES_TUNING = ",groups=3,group=4,shaped=0")
  expect_bad_input(device_matrix(diag(2), cpu()), 'cannot hold "group=4"')
})
