# Sets what "auto" knows for the rest of a test, with a cache folder of its own.
local_knowledge <- function(..., frame = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = frame)
  withr::local_envvar(CLBAYES_CACHE_DIR = folder, .local_envir = frame)
  names <- c("inventory", "history", "product_rates", "cpu_passes")
  before <- mget(names, state, ifnotfound = list(NULL))
  withr::defer(list2env(before, state), frame)
  list2env(sapply(names, function(name) list(...)[[name]], simplify = FALSE), state)
  folder
}

# A machine whose drivers have started and show one device, with these multiply-adds a second.
local_card <- function(double, single, type = "GPU", kernels = "known", frame = parent.frame()) {
  found <- list(
    platform = 9, device = 0, name = "Card", type = type, double = TRUE, shared = FALSE,
    memory = 8e9, compute_units = 40, nvidia_capability = 0
  )
  keys <- vapply(c("double", "single"), function(p) format(new_opencl_device(found, p)), "")
  local_knowledge(
    inventory = list(devices = list(found), seconds = 0.1),
    history = list(start = 0, build = 1, has_gpu = TRUE, kernels = kernels),
    product_rates = stats::setNames(list(double, single), keys), frame = frame
  )
}

logistic_cost <- function(rows, columns = 10) {
  data <- list(rows = rows, centre = double(columns), family = "binomial_logit", classes = 0)
  model <- list(prior_only = FALSE, columns = list(names = character(columns)))
  replace(sampling_cost(data, model, sampling_options()), "kernels", "known")
}

choice <- function(cost, threads = 2) choose_device(cost, threads, may_round = TRUE)

test_that("auto weighs the job, the threads and the card", {
  local_card(5e12, 1e13)
  kinds <- vapply(10^c(2, 3, 5, 7), function(rows) choice(logistic_cost(rows))$kind, "")
  expect_identical(kinds, c("cpu", "cpu", "opencl", "opencl"))
  expect_identical(choice(logistic_cost(2e4), 1)$precision, "double")
  expect_identical(choice(logistic_cost(2e4), 64)$kind, "cpu")

  local_card(1e11, 6e12)
  expect_identical(choice(logistic_cost(1e6))$precision, "single")

  local_card(2e10, 4e10)
  expect_identical(choice(logistic_cost(1e6))$reason, "Card would be no faster")
})

test_that("a single pass over the host's data does not repay its upload", {
  local_card(5e12, 1e13)
  once <- replace(logistic_cost(1e8), c("launches", "setup", "flops"), list(1, 0, 1e10))
  expect_identical(choice(once)$kind, "cpu")
  expect_identical(choice(replace(once, "launches", 10))$kind, "opencl")
})

test_that("a job must repay building its kernels", {
  local_card(5e12, 1e13, kernels = character())
  expect_match(choice(logistic_cost(1e5))$reason, "too short")
  expect_identical(choice(logistic_cost(1e6))$kind, "opencl")
})

test_that("a linear model's cost does not grow with its draws", {
  cost <- function(family, draws) {
    data <- list(rows = 1e6, centre = double(10), family = family, classes = 0)
    model <- list(prior_only = FALSE, columns = list(names = character(10)))
    cpu_seconds(sampling_cost(data, model, sampling_options(draws = draws)), 2)
  }
  expect_identical(cost("gaussian_identity", 1e4), cost("gaussian_identity", 100))
  expect_gt(cost("poisson_log", 1e4), 10 * cost("poisson_log", 100))
})

test_that("a doubtful case is settled by timing the pass, once, for any family", {
  local_knowledge()
  set.seed(1)
  sparse <- Matrix::rsparsematrix(50, 4, 0.3)
  for (key in family_keys) {
    problem <- pass_problem(key, 50, 3, chains = 2, sparse = sparse)
    request <- list(first = 0, rows = 50, batch = 2, seconds = 0)
    run <- .Call(ffi_time_rows, problem$data, request, list(threads = 1))
    expect_identical(is.finite(run$value), c(TRUE, TRUE))
    expect_length(run$seconds, 5)
  }
  cost <- job_cost(6e7, launches = 1000, kernels = "small", data = problem$data, chains = 2)
  expect_true(cpu_takes_longer(cost, 1, 0.5))
  expect_false(cpu_takes_longer(cost, 1, 100))
  expect_null(state$cpu_passes)
  cpu_takes_longer(cost, 1, 4)
  expect_length(state$cpu_passes, 1)
  state$cpu_passes[[1]] <- 5e-3
  expect_true(cpu_takes_longer(cost, 1, 4))
  expect_false(cpu_takes_longer(cost, 1, 6))
})

test_that("where there was no GPU, only a long job starts the drivers again", {
  local_card(1, 1, type = "CPU")
  expect_identical(choice(logistic_cost(1e7))$reason, "no GPU was found")
  state$inventory <- state$history <- NULL # as in the next process
  expect_false(may_have_gpu(job_cost(1.9 * 6e10), 1, TRUE))
  expect_true(may_have_gpu(job_cost(2.1 * 6e10), 1, TRUE))
})

test_that("the history learns from a job's counters, and one slow start counts for little", {
  counters <- function(seconds, built) c(setup_seconds = seconds, programs_built = built)
  first <- learn_history(usual_history, "a", counters(0.1, 0), counters(1.1, 2), discovery = 0.4)
  expect_equal(first, list(start = 0.5, build = 1, has_gpu = TRUE, kernels = "a"))
  second <- learn_history(first, "b", counters(1.1, 2), counters(1.4, 3), NULL)
  expect_equal(second, list(start = 0.5, build = 0.3, has_gpu = TRUE, kernels = c("b", "a")))
  expect_identical(learn_history(second, "a", counters(1.4, 3), counters(1.4, 3), 0.4), second)
  expect_equal(learn_history(second, "a", counters(0.1, 0), counters(0.1, 0), 40)$start, 2)
})

test_that("a fit on a GPU leaves the time of its start and its kernels for the next process", {
  seen <- in_new_process(function(ids) {
    state$inventory <- replace(inventory(), "seconds", 0)
    state$inventory$devices <- lapply(inventory()$devices, replace, "type", "GPU")
    state$history <- replace(usual_history, "start", 50)
    fit_glm(am ~ wt, mtcars, binomial(), seed = 1, refresh = 0, device = ids)
    list(stored = read_history(history_file()), setup = device_counters(ids)[["setup_seconds"]])
  }, test_opencl()$ids, env = c(CLBAYES_CACHE_DIR = withr::local_tempdir()))
  expect_lte(seen$stored$start, seen$setup + 1e-9)
  expect_match(seen$stored$kernels, "binomial_logit")
})

test_that("the history is shared between processes, stays small, and goes with the cache", {
  folder <- local_knowledge()
  update_history(list(start = 0.25, kernels = "theirs"))
  state$history <- usual_history # a process that read the file earlier
  update_history(list(build = 2, kernels = "ours"))
  expect_identical(read_history(history_file())[-1], list(
    build = 2, has_gpu = TRUE, kernels = c("ours", "theirs")
  ))
  update_history(list(kernels = as.character(1:1000)))
  expect_length(read_history(history_file())$kernels, most_signatures)
  writeLines("mine", file.path(folder, "history.txt"))
  clear_cache()
  expect_identical(list.files(folder), "history.txt")
  expect_identical(gpu_history(), usual_history)
})

test_that("a damaged history is ignored and replaced", {
  local_knowledge()
  set.seed(1)
  texts <- c("", "1\n1", "1\nNaN\n1", "-1\n1\n1", "Inf\n1\n1", "a\nb\nc")
  noise <- as.raw(sample(0:255, 500, TRUE))
  for (bytes in c(lapply(texts, charToRaw), list(noise, c(as.raw(c(0x1f, 0x8b, 8, 0)), noise)))) {
    writeBin(bytes, history_file())
    state$history <- NULL
    expect_identical(expect_silent(gpu_history()), usual_history)
    expect_silent(update_history(list(start = 0.25)))
    expect_identical(read_history(history_file())$start, 0.25)
  }
})

test_that("without a cache that can be written, the history lasts for the process", {
  folder <- local_knowledge()
  withr::local_dir(folder)
  dir.create(history_file())
  for (cache in c("none", file.path(folder, "absent"), folder)) {
    withr::local_envvar(CLBAYES_CACHE_DIR = cache)
    state$history <- NULL
    expect_silent(update_history(list(start = 0.25)))
    expect_identical(gpu_history()$start, 0.25)
    expect_length(list.files(folder, recursive = TRUE), 0)
  }
})
