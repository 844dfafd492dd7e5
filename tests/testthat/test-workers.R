local_workers <- function(count, env = parent.frame()) {
  skip_if_not_installed("future")
  before <- future::plan(future::multisession, workers = count)
  withr::defer(future::plan(before), env)
}

test_that("chains on workers give the draws of a local run", {
  local_workers(2)
  jobs <- list(
    quote(fit_glm(weight ~ Time + (Time | Chick), ChickWeight, chains = 3)),
    retaken_job,
    quote(fit_glm(am ~ wt, mtcars, binomial(), algorithm = "nuts"))
  )
  for (device in test_devices()) {
    for (job in jobs) {
      job[c("device", "seed", "refresh", "draws")] <- list(device, 1, 0, 300)
      run <- function() suppressWarnings(eval(job), classes = "clbayes_warning")
      launched <- device_counters()
      remote <- run()
      expect_equal(device_counters(), launched)
      local <- withr::with_options(list(clbayes.future = FALSE), run())
      expect_identical(as.array(remote), as.array(local))
      expect_identical(remote$sampler, local$sampler)
      expect_identical(remote$run$state, local$run$state)
      expect_equal(remote$effects, local$effects)
    }
  }
})

test_that("a fit from workers on different devices names both, and can be lengthened", {
  skip_if_not_installed("future")
  devices <- c("cpu", paste(test_opencl()$ids, collapse = ","))
  cluster <- parallel::makeCluster(2)
  withr::defer(parallel::stopCluster(cluster))
  choose <- function(device) Sys.setenv(CLBAYES_DEVICE = device)
  environment(choose) <- globalenv()
  parallel::clusterApply(cluster, devices, choose)
  before <- future::plan(future::cluster, workers = cluster)
  withr::defer(future::plan(before))
  fit <- fit_glm(am ~ wt, mtcars, binomial(), chains = 2, seed = 1, refresh = 0)
  expect_match(fit$run$device_label, resolve_device(devices[2])$name, fixed = TRUE)
  expect_match(fit$run$device_label, "^CPU")
  expect_identical(dim(add_draws(fit, 10, device = cpu())$draws)[1], 1010L)
})

test_that("a model's own error comes back from the workers with its class", {
  local_workers(2)
  separated <- I(Species == "setosa") ~ Petal.Length
  expect_error(
    quiet_fit(separated, iris, binomial(), prior = NULL, prior_intercept = NULL),
    class = "clbayes_improper"
  )
})

test_that("a worker that dies gives an error, and the finished chains are kept", {
  local_workers(2)
  local <- withr::with_options(
    list(clbayes.future = FALSE), quiet_fit(mpg ~ wt, mtcars, chains = 2)
  )
  doom <- function() {
    suppressMessages(trace("run_one_chain",
      quote(if (chain == 1) tools::pskill(Sys.getpid(), tools::SIGKILL)),
      print = FALSE, where = asNamespace("clbayes")
    ))
  }
  doom()
  withr::defer(suppressMessages(untrace("run_one_chain", where = asNamespace("clbayes"))))
  error <- expect_error(
    quiet_fit(mpg ~ wt, mtcars, chains = 2), "lost: 1.*finished_chains",
    class = "clbayes_worker_failed"
  )
  expect_identical(error$fit, finished_chains())
  expect_identical(as.array(error$fit)[, 1, ], as.array(local)[, 2, ])
})
