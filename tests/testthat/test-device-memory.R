test_placement <- function() device_placement(resolve_device(test_opencl(), cores = 2))

test_that("transfers keep every value, at sizes and grains that fit no stage", {
  placement <- test_placement()
  withr::local_seed(1)
  small <- 2^16
  stage <- 2^20
  for (count in c(0, 1, 1001, small, small + 1, stage, stage + 1, 4 * stage + 77)) {
    values <- runif(count)
    expected <- replace(values, seq_len(count %/% 2), 0)
    for (grain in c(1L, 3001L, 1100003L)) {
      expect_true(identical(.Call(ffi_probe_transfers, placement, values, grain), expected))
    }
  }
})

test_that("the counters show what moved and what ran", {
  placement <- test_placement()
  .Call(ffi_probe_kernel, placement, 1, 1L)
  before <- device_counters(test_opencl())
  expect_equal(c(.Call(ffi_probe_kernel, placement, c(1, 2, 3), 1L)), log1p(exp(1:3)))
  expect_null(device_wait())
  cost <- device_counters(test_opencl()) - before
  expect_identical(
    cost[1:4],
    c(bytes_uploaded = 24, bytes_downloaded = 24, kernels_launched = 1, programs_built = 0)
  )
  expect_true(all(device_counters(cpu()) == 0))
})

test_that("waiting for a lazy matrix computes it, and downloads nothing", {
  lazy <- device_matrix(diag(3), test_opencl()) + 1
  before <- device_counters()
  device_wait(lazy)
  cost <- device_counters() - before
  expect_identical(c(cost[["kernels_launched"]], cost[["bytes_downloaded"]]), c(1, 0))
})

test_that("a short budget drops cached data and dead matrices, but no live one", {
  device <- test_opencl()
  gc()
  clear_cache(disk = FALSE)
  x <- matrix(sin(seq_len(1e5)), ncol = 10)
  glm_log_density(x, rep(0:1, 5e3), binomial(), 0, double(10), device = device)
  expect_gt(device_memory(device)$cached, 8e5)
  # Set only now, because a pass's work space grows with the device and may not fit in it.
  withr::local_options(clbayes.memory_budget = device_memory(device)$used + 3e6)
  kept <- device_matrix(x, device)
  for (turn in 1:5) device_matrix(cbind(x, x), device)
  memory <- device_memory(device)
  expect_lt(memory$cached, 8e5)
  expect_lte(memory$used + memory$cached + memory$pooled, memory$budget)
  expect_identical(as.matrix(kept), x)
})

test_that("freed buffers are reused until the cache is cleared", {
  placement <- test_placement()
  gc()
  clear_cache(disk = FALSE)
  used <- device_memory(test_opencl())$used
  for (turn in 1:3) .Call(ffi_probe_transfers, placement, runif(1000), 1L)
  memory <- device_memory(test_opencl())
  expect_identical(c(memory$used, memory$pooled), c(used, 16000))
  clear_cache(disk = FALSE)
  expect_identical(device_memory(test_opencl())$pooled, 0)
})

test_that("the budget is kept, and a refusal gives both sizes", {
  gc()
  withr::local_options(clbayes.memory_budget = device_memory(test_opencl())$used + 1e6)
  expect_error(
    .Call(ffi_probe_transfers, test_placement(), double(1e5), 1L), "1.6 MB: 1 MB of its budget",
    class = "clbayes_no_device_memory"
  )
  expect_length(.Call(ffi_probe_transfers, test_placement(), double(6e4), 1L), 6e4)
  options(clbayes.memory_budget = "1 GB")
  expect_error(test_placement(), "clbayes.memory_budget", class = "clbayes_bad_input")
})

# Builds the probe kernel once after each change to the cache, and says how many builds were needed.
builds_after <- function(changes, folder, ids) {
  placement <- device_placement(resolve_device(ids))
  vapply(changes, function(change) {
    change(kernel_cache_files(folder))
    clear_cache(disk = FALSE)
    before <- device_counters()[["programs_built"]]
    stopifnot(abs(.Call(ffi_probe_kernel, placement, 0, 1L) - log(2)) < 1e-15)
    device_counters()[["programs_built"]] - before
  }, 0)
}

test_that("the disk cache is used, and a damaged or unwritable one only costs a build", {
  folder <- withr::local_tempdir()
  rewrite <- function(edit) function(file) writeBin(edit(readBin(file, "raw", 1e8)), file)
  flip <- function(at) rewrite(function(bytes) replace(bytes, at(bytes), !bytes[at(bytes)]))
  changes <- list(
    empty = identity, filled = identity, header = flip(function(bytes) 10),
    source = flip(function(bytes) 200), binary = flip(function(bytes) length(bytes) - 9),
    cut = rewrite(function(bytes) head(bytes, -1)), no_bytes = rewrite(function(bytes) raw()),
    mended = identity, cleared = function(file) clbayes::clear_cache(),
    # Permissions would not stop root, but these do.
    blocked = function(file) unlink(file) + dir.create(file),
    no_folder = function(file) unlink(dirname(file), TRUE) + file.create(dirname(file))
  )
  builds <- in_new_process(
    builds_after, changes, folder, test_opencl()$ids,
    env = c(CLBAYES_CACHE_DIR = folder)
  )
  expect_identical(names(builds)[builds == 0], c("filled", "mended"))
  expect_identical(max(builds), 1)
})

test_that("processes share a disk cache", {
  skip_if_not_installed("callr")
  folder <- withr::local_tempdir()
  arguments <- list(detached(builds_after), list(rep(list(identity), 3), folder, test_opencl()$ids))
  start <- function() {
    callr::r_bg(in_namespace, arguments, env = process_env(c(CLBAYES_CACHE_DIR = folder)))
  }
  for (process in list(start(), start())) {
    process$wait(240e3)
    expect_identical(process$get_result()[2:3], c(0, 0))
  }
  expect_length(list.files(folder), 1)
})

test_that("pruning removes the longest unused kernels, and no other file", {
  folder <- withr::local_tempdir()
  files <- file.path(folder, c("notes.txt", sprintf("%016x.clbin", 1:3)))
  for (i in 1:4) writeBin(raw(100), files[i])
  Sys.setFileTime(files, Sys.time() - c(400, 100, 300, 200))
  prune_kernel_cache(folder, limit = 250)
  expect_identical(file.exists(files), c(TRUE, TRUE, FALSE, TRUE))
})
