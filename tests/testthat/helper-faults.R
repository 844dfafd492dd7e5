# Each injector makes one event fail after `n` successes, or disarms if `n` is negative. It returns
# the successes that were left of the previous call's: negative if that failure happened.
fail_allocation <- function(n) .Call(ffi_fail_allocation_after, n)

# The codes stand for no device memory, no resources and no host memory.
fail_opencl <- function(n) .Call(ffi_fail_opencl_after, n, -4L - as.integer(n %% 3), FALSE)

send_interrupt <- function(n) .Call(ffi_interrupt_after, n)

device_faults <- list("host allocation" = fail_allocation, "OpenCL call" = fail_opencl)

held_resources <- function(device) {
  # What an object with a finalizer holds is freed one collection after it.
  for (turn in 1:2) gc()
  if (device$kind == "cpu") {
    return(c(host = .Call(ffi_host_live_bytes)))
  }
  fail_opencl(-1) # starts the count of objects
  .Call(ffi_trim_devices, FALSE)
  c(
    host = .Call(ffi_host_live_bytes), device = device_memory(device)$used,
    objects = .Call(ffi_live_opencl_objects)
  )
}

# The middle of a long job repeats itself, so it is sampled unless CLBAYES_ALL_FAULTS is "true".
fault_points <- function(count, most) {
  points <- seq_len(count) - 1
  if (count <= most || Sys.getenv("CLBAYES_ALL_FAULTS") == "true") {
    return(points)
  }
  middle <- round(seq(0, count - 1, length.out = most / 4))
  unique(c(head(points, most / 2), middle, tail(points, most / 4)))
}

# Makes each event of `job(device)` fail in turn. Every run must give the right result or a worded,
# classed error; nothing may leak; and the job must work afterwards. Built programs are kept between
# runs unless `cold`. `inject` is an injector, or a named list of them, which spares collections. At
# most `most` events of each are tried.
expect_survives_faults <- function(job, device, inject, cold = FALSE, most = 300, retries = 1) {
  .Call(ffi_trim_devices, cold)
  expected <- job(device)
  before <- held_resources(device)
  run <- function() tryCatch(job(device), error = identity, interrupt = identity)
  injectors <- if (is.list(inject)) inject else list(event = inject)
  most <- rep_len(most, length(injectors))
  for (k in seq_along(injectors)) {
    verdicts <- sweep_faults(run, expected, injectors[[k]], cold, most[[k]])
    wrong <- verdicts[!verdicts %in% c("right", "refused")]
    places <- sprintf("%s %s: %s", names(injectors)[k], names(wrong), wrong)
    expect_identical(head(places), character())
    expect_true(any(verdicts == "refused"))
    expect_identical(job(device), expected)
  }
  after <- held_resources(device)
  # An earlier test's object was let go meanwhile, which could hide a leak of this job's.
  if (any(after < before) && retries > 0) {
    return(expect_survives_faults(job, device, inject, cold, most, retries - 1))
  }
  expect_identical(after, before)
}

# A verdict for each point that is tried, named by the number of events before it.
sweep_faults <- function(run, expected, inject, cold, most) {
  on.exit(inject(-1))
  attempt <- function(n) {
    .Call(ffi_trim_devices, cold)
    inject(n)
    value <- run()
    list(value = value, left = inject(-1))
  }
  plenty <- 1e9
  points <- fault_points(plenty - attempt(plenty)$left, most)
  setNames(vapply(points, function(n) judge_outcome(attempt(n)$value, expected), ""), points)
}

judge_outcome <- function(value, expected) {
  if (!inherits(value, "condition")) {
    return(if (isTRUE(all.equal(value, expected, tolerance = 1e-10))) "right" else "a wrong result")
  }
  classes <- paste0("clbayes_", c("no_host_memory", "no_device_memory", "device_failed"))
  if (inherits(value, "interrupt")) {
    return("refused")
  }
  # A cause and a remedy make at least two sentences.
  message <- conditionMessage(value)
  if (inherits(value, classes) && grepl("\\. [A-Z]", message)) "refused" else message
}
