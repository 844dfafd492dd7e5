# The loader reads its settings once, so each set-up is tried in a process of its own.
examine <- function(...) {
  in_new_process(function() {
    list(
      report = check_setup(), devices = opencl_devices(),
      auto = resolve_device("auto", job_cost(Inf)),
      explicit = tryCatch(
        resolve_device(opencl(precision = "double")),
        clbayes_no_device = conditionMessage
      ),
      vendors = Sys.getenv("OCL_ICD_VENDORS")
    )
  }, env = c(..., OCL_ICD_FILENAMES = NA))
}

failed_checks <- function(seen) seen$report$check[!seen$report$ok]

test_that("the package's declarations agree with Khronos's headers", {
  skip_without_khronos_headers()
  sources <- Filter(dir.exists, test_path("..", "..", c("src", "00_pkg_src/clbayes/src")))
  skip_if(length(sources) == 0, "the package's sources are absent")
  file <- test_path("opencl", "declarations.c")
  expect_identical(run_compiler("-fsyntax-only", "-Werror", "-I", sources[1], file), character())
})

test_that("a working device passes every check", {
  report <- check_setup(test_opencl())
  report <- report[!is.na(report$device), ]
  steps <- c("build", "self-test", "bandwidth", "arithmetic")
  expect_identical(report$check, c("double precision", steps))
  expect_true(all(report$ok))
  expect_output(print(report), "results agree with R's")
  expect_error(check_setup(cpu()), "OpenCL device", class = "clbayes_bad_input")
})

test_that("without a loader there are no devices, and the CPU is chosen", {
  seen <- examine(CLBAYES_OPENCL_LIBRARY = tempfile())
  expect_identical(failed_checks(seen), "loader")
  expect_output(print(seen$report), "ocl-icd-libopencl1.*Everything still runs")
  expect_identical(dim(seen$devices), c(0L, 9L))
  expect_identical(seen$auto$kind, "cpu")
  expect_match(seen$explicit, "loader could not be opened")
})

test_that("a library that is not a loader is refused", {
  seen <- examine(CLBAYES_OPENCL_LIBRARY = mock_driver())
  expect_identical(failed_checks(seen), "loader")
  expect_match(seen$report$detail, "is not an OpenCL 1.2 loader")
})

test_that("no platform is told from a broken .icd file", {
  skip_on_os(c("windows", "mac"))
  test_opencl()
  expect_identical(failed_checks(examine(OCL_ICD_VENDORS = vendors_folder())), "platforms")
  seen <- examine(OCL_ICD_VENDORS = vendors_folder(c("libabsent.so.1", "", "\xff\xfe")))
  expect_identical(failed_checks(seen), c("driver", "driver", "driver", "platforms"))
  expect_match(seen$report$detail[2], "1.icd names \"libabsent.so.1\"", fixed = TRUE)
})

test_that("a platform with no device is told from a device with no double precision", {
  vendors <- vendors_folder(mock_driver())
  seen <- examine(OCL_ICD_VENDORS = vendors, MOCK_DRIVER = "no device")
  expect_identical(failed_checks(seen), "devices")
  expect_identical(nrow(seen$devices), 0L)

  seen <- examine(OCL_ICD_VENDORS = vendors, MOCK_DRIVER = "no double")
  expect_match(seen$report$detail, "works in single precision", all = FALSE)
  expect_identical(failed_checks(seen), "build") # the mock makes no context
  expect_false(seen$devices$double_precision)
  expect_identical(seen$auto$kind, "cpu")
  expect_match(seen$explicit, "Mock {card} has no double precision", fixed = TRUE)
})

test_that("NVIDIA's driver is found without its .icd file, unless the user steers the loader", {
  settings <- c(LD_LIBRARY_PATH = dirname(mock_driver()), OPENCL_VENDOR_PATH = vendors_folder())
  seen <- examine(settings, OCL_ICD_VENDORS = NA)
  expect_identical(seen$devices$name, "Mock {card}")
  expect_identical(seen$auto$name, "Mock {card}")
  expect_identical(seen$vendors, "")
  expect_match(seen$report$remedy[seen$report$check == "platforms"], "nvidia.icd", fixed = TRUE)
  expect_identical(failed_checks(seen), "build")

  count <- function(...) nrow(examine(settings, ...)$devices)
  expect_identical(count(OCL_ICD_VENDORS = vendors_folder()), 0L)
  expect_identical(count(OCL_ICD_VENDORS = NA, OCL_ICD_FILENAMES = nvidia_library), 1L)
})

test_that("loading and short jobs start no driver, and auto takes no CPU driver", {
  seen <- in_new_process(function() {
    short <- resolve_device("auto", cost = job_cost(3e10))
    device_wait()
    clear_cache(disk = FALSE)
    list(
      short = short, memory = device_memory(), counters = device_counters(),
      started = !is.null(state$inventory), long = resolve_device("auto", cost = job_cost(Inf))
    )
  }, env = c(CLBAYES_CACHE_DIR = "none"))
  expect_false(seen$started)
  expect_match(seen$short$reason, "too short")
  expect_identical(nrow(seen$memory), 0L)
  expect_true(all(seen$counters == 0))
  expect_false(identical(seen$long$type, "CPU"))
})

test_that("under R CMD check the drivers take two threads and write only to the temporary folder", {
  test_opencl()
  home <- withr::local_tempdir()
  seen <- in_new_process(function() {
    check_setup()
    list(threads = thread_count(8), pocl = Sys.getenv("POCL_MAX_PTHREAD_COUNT"))
  }, env = c(
    `_R_CHECK_LIMIT_CORES_` = "TRUE", HOME = home, XDG_CACHE_HOME = NA, R_USER_CACHE_DIR = NA,
    POCL_CACHE_DIR = NA, POCL_MAX_PTHREAD_COUNT = NA, CLBAYES_CACHE_DIR = NA
  ))
  expect_identical(seen, list(threads = 2L, pocl = "2"))
  expect_identical(list.files(home, all.files = TRUE, recursive = TRUE), character())
})
