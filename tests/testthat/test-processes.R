# Forks, signals and unloading can harm a process, so each test has its own.

test_that("a fork of a fresh parent uses the device, and one of a started parent is refused", {
  skip_on_os("windows")
  seen <- in_new_process(function(ids) {
    product <- function(device) {
      tryCatch(
        c(as.matrix(device_matrix(t(1:3), device) %*% 1:3)),
        clbayes_no_device = conditionMessage
      )
    }
    in_forks <- function(job) parallel::mclapply(1:2, function(i) job(), mc.cores = 2)
    before <- in_forks(function() product(opencl(ids)))
    kept <- device_matrix(1:3, opencl(ids))
    parent <- product(opencl(ids))
    after <- in_forks(function() {
      inherited <- tryCatch(as.matrix(kept), clbayes_no_device = conditionMessage)
      kept <<- NULL
      gc()
      clear_cache(disk = FALSE)
      list(
        opencl = product(opencl(ids)), inherited = inherited, cpu = product(cpu(2)),
        auto = resolve_device("auto", job_cost(Inf)), setup = check_setup()$check
      )
    })
    list(before = before, parent = parent, after = after[[2]], kept = c(as.matrix(kept)))
  }, test_opencl()$ids)
  expect_identical(c(seen$before, seen$parent, seen$after$cpu), list(14, 14, 14, 14))
  expect_match(c(seen$after$opencl, seen$after$inherited), "forked process.*socket cluster")
  expect_identical(seen$after$auto[c("kind", "threads")], list(kind = "cpu", threads = 1L))
  expect_identical(seen$after$setup, "process")
  expect_identical(seen$kept, 1:3)
})

test_that("drivers leave R's signal handlers in place", {
  skip_if_not(file.exists("/proc/self/status"))
  seen <- in_new_process(function(ids) {
    # Signals above 32 belong to the C library's threads.
    caught <- function() {
      substring(grep("^SigCgt", readLines("/proc/self/status"), value = TRUE), 17)
    }
    before <- caught()
    check_setup(ids)
    interrupted <- tryCatch(
      {
        tools::pskill(Sys.getpid(), tools::SIGINT)
        Sys.sleep(20)
      },
      interrupt = function(condition) TRUE
    )
    list(before = before, after = caught(), interrupted = interrupted)
  }, test_opencl()$ids, env = c(POCL_CACHE_DIR = withr::local_tempdir()))
  expect_identical(seen$after, seen$before)
  expect_true(seen$interrupted)
})

test_that("fits work in forks, after the parent used threads and the device", {
  skip_on_os("windows")
  seen <- in_new_process(function(devices) {
    fit <- function(device) {
      as.array(fit_glm(am ~ wt, mtcars, binomial(), seed = 1, refresh = 0, device = device))
    }
    parent <- lapply(c(list(cpu(2)), devices), fit)[[1]]
    list(parent = parent, forks = parallel::mclapply(list(cpu(2), "auto"), fit, mc.cores = 2))
  }, test_devices())
  expect_identical(seen$forks, list(seen$parent, seen$parent))
})

test_that("threads and a device work beside a threaded BLAS and data.table", {
  skip_if_not_installed("data.table")
  seen <- in_new_process(function(ids) {
    data.table::setDTthreads(2)
    set.seed(1)
    x <- matrix(rnorm(4e5), ncol = 8)
    y <- rbinom(nrow(x), 1, plogis(x[, 1]))
    lapply(1:3, function(cores) {
      queued <- crossprod(device_matrix(x, resolve_device(ids, cores = cores)))
      sorted <- data.table::setorder(data.table::data.table(value = c(x)), value)
      gram <- crossprod(x)
      clear_cache(disk = FALSE)
      fit <- suppressWarnings(fit_glm_matrix(
        x, y, binomial(),
        draws = 10, warmup = 10, seed = 1, refresh = 0, cores = cores, device = ids
      ))
      list(all.equal(as.matrix(queued), gram), !is.unsorted(sorted$value), as.array(fit))
    })
  }, test_opencl()$ids, env = c(OPENBLAS_NUM_THREADS = "2"))
  expect_identical(seen, rep(list(list(TRUE, TRUE, seen[[1]][[3]])), 3))
})

test_that("an automatic GPU that fails hands a fit to the CPU; an explicit one does not", {
  seen <- in_new_process(function() {
    fit <- function(device) fit_glm(mpg ~ wt, mtcars, seed = 1, refresh = 0, device = device)
    warned <- NULL
    automatic <- withCallingHandlers(
      fit(resolve_device("auto", job_cost(Inf))),
      clbayes_device_fallback = function(warning) {
        warned <<- conditionMessage(warning)
        invokeRestart("muffleWarning")
      }
    )
    list(
      warned = warned, same = identical(as.array(automatic), as.array(fit(cpu()))),
      explicit = tryCatch(fit(opencl()), clbayes_device_failed = conditionMessage)
    )
  }, env = c(OCL_ICD_VENDORS = vendors_folder(mock_driver()), OCL_ICD_FILENAMES = NA))
  expect_match(seen$warned, "Mock {card} (OpenCL platform 0, device 0) failed", fixed = TRUE)
  expect_true(seen$same)
  expect_match(seen$explicit, "failed to open the device")
})

test_that("new matrices go to the CPU if the GPU that is chosen for them fails", {
  seen <- in_new_process(function() {
    warnings <- 0
    made <- withCallingHandlers(
      c(
        list(device_matrix(diag(2)), device_rnorm(2, 2, seed = 1)),
        operands_on(NULL, Inf, diag(2), diag(3))
      ),
      clbayes_device_fallback = function(warning) warnings <<- warnings + 1
    )
    earlier <- resolve_device("auto", job_cost(Inf))
    list(
      warnings = warnings, kinds = vapply(made, function(x) x@device$kind, ""),
      earlier = tryCatch(device_matrix(1, earlier), clbayes_device_failed = conditionMessage)
    )
  }, env = c(OCL_ICD_VENDORS = vendors_folder(mock_driver()), OCL_ICD_FILENAMES = NA))
  expect_identical(seen[c("warnings", "kinds")], list(warnings = 3, kinds = rep("cpu", 4)))
  expect_match(seen$earlier, "failed to open the device")
})

test_that("Ctrl-C from outside ends a fit that would take hours, and leaks nothing", {
  skip_on_os("windows")
  skip_if_not_installed("callr")
  job <- detached(function(device) {
    set.seed(1)
    x <- matrix(rnorm(4e5), ncol = 2)
    y <- rbinom(nrow(x), 1, plogis(x[, 1]))
    fit <- function(warmup) {
      as.array(suppressWarnings(fit_glm_matrix(
        x, y, binomial(),
        draws = 4, warmup = warmup, seed = 1, refresh = 0, device = device
      )))
    }
    first <- fit(5)
    bytes <- .Call(ffi_host_live_bytes)
    outcome <- tryCatch(
      {
        cat("started\n")
        fit(1e8)
      },
      interrupt = function(condition) "interrupted"
    )
    list(outcome, identical(fit(5), first), .Call(ffi_host_live_bytes) - bytes)
  })
  for (device in test_devices()) {
    process <- callr::r_bg(in_namespace, list(job, list(device)), stderr = NULL)
    withr::defer(process$kill())
    process$poll_io(240e3)
    Sys.sleep(0.5)
    process$interrupt()
    process$wait(120e3)
    expect_identical(process$get_result(), list("interrupted", TRUE, 0))
  }
})

test_that("the package unloads and loads again, with matrices alive", {
  for (device in test_devices()) {
    seen <- in_new_process(function(device) {
      dropped <- device_matrix(diag(2), device)
      kept <- device_matrix(diag(3), device)
      as.matrix(kept %*% kept)
      # This function's own environment is the namespace that goes.
      evalq(envir = list2env(as.list(environment()), parent = globalenv()), {
        path <- system.file(package = "clbayes")
        unloadNamespace("clbayes")
        library.dynam.unload("clbayes", path)
      })
      rm(dropped)
      gc()
      library(clbayes)
      evalq(as.matrix(kept %*% device_matrix(1:3, device)), as.list(environment()), globalenv())
    }, device)
    expect_identical(seen, matrix(c(1, 2, 3)))
  }
})
