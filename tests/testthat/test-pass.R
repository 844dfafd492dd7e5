for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("every family has R's density and its gradient on", name), {
    set.seed(1)
    for_each_width(device, function(device) {
      for (key in family_keys) {
        expect_reference_gradient(pass_problem(key, 1001, 7, 3), device)
        expect_reference_gradient(pass_problem(key, 301, 7, 3, extras = TRUE), device)
      }
    })
  })

  test_that(paste("sizes that fit no tile are right on", name), {
    set.seed(2)
    sizes <- expand.grid(rows = c(1, 31, 33, 1001), columns = c(0, 1, 7, 130), chains = c(1, 3, 9))
    # Each family and shape costs a device one kernel build, so it gets one family.
    keys <- if (name == "cpu") rep_len(family_keys, nrow(sizes)) else "neg_binomial_2_log"
    problems <- Map(pass_problem, keys, sizes$rows, sizes$columns, sizes$chains)
    for_each_width(device, function(device) lapply(problems, expect_reference_gradient, device))
  })

  test_that(paste("long, wide and many-class problems are right on", name), {
    set.seed(3)
    problems <- list(
      pass_problem("binomial_logit", 20011, 3, 2), pass_problem("binomial_logit", 150, 2100, 4),
      pass_problem("categorical", 70, 2, 2, classes = 2),
      pass_problem("categorical", 300, 2, 3, classes = 23),
      pass_problem("ordered_logistic", 70, 2, 2, classes = 2),
      pass_problem("ordered_logistic", 300, 2, 3, classes = 12)
    )
    for_each_width(device, function(device) lapply(problems, expect_reference_gradient, device))
  })

  test_that(paste("integer and logical columns are read as numbers on", name), {
    set.seed(4)
    problem <- pass_problem("poisson_log", 1001, 4, 3)
    columns <- list(matrix(sample(-2:2, 2002, TRUE), 1001), runif(1001) < 0.3, runif(1001))
    problem$data$dense <- columns
    problem$design <- cbind(1, sweep(do.call(cbind, columns), 2, problem$data$centre))
    for_each_width(device, function(device) expect_reference_gradient(problem, device))
  })

  test_that(paste("the sparse part agrees with dense products on", name), {
    set.seed(5)
    for (rows in c(3, 1001, 9000)) {
      problems <- Map(
        pass_problem, c("gaussian_identity", "categorical", "binomial_logit"), rows, c(1, 7, 0),
        c(4, 3, 1), sparse_designs(rows), c(FALSE, TRUE, TRUE)
      )
      for_each_width(device, function(device) lapply(problems, expect_reference_gradient, device))
    }
  })
}

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("values per row are right on", name), {
    set.seed(6)
    for (key in family_keys) {
      problem <- pass_problem(key, 301, 7, sparse = sparse_designs(301)$ragged, extras = TRUE)
      at <- split_parameters(problem, problem$parameters)
      found <- run_gradient(problem, device, rows = TRUE)
      expect_each_near(found$eta, at$eta, 1e-13, 1, key)
      expect_each_near(found$d_eta, reference_d_eta(problem$data, at$eta, at$aux), 1e-8, 1, key)
      if (family_table()[[key]]$support %in% c("real", "positive")) {
        y <- problem$data$y
        d_y <- slope_at_zero(function(h) reference_rows(problem$data, at$eta, at$aux, y + h * y))
        expect_each_near(found$d_y * y, d_y, 1e-8, 1, key)
      }
    }
  })

  test_that(paste("information is the slope of the gradient on", name), {
    set.seed(7)
    for (key in family_keys) {
      problem <- pass_problem(key, 301, 7, sparse = sparse_designs(301)$ragged, extras = TRUE)
      at <- split_parameters(problem, problem$parameters)
      # Observed and expected information agree where the residuals are zero.
      if (key == "gaussian_log") problem$data$y <- c(exp(at$eta))
      if (key == "student_identity") { # and here at this residual
        problem$data$y <- c(at$eta) + at$aux[1] * sqrt(at$aux[2] / (at$aux[2] + 2))
      }
      pairs <- which(upper.tri(diag(ncol(at$eta)), diag = TRUE), arr.ind = TRUE)
      weights <- apply(pairs, 1, function(pair) {
        -slope_at_zero(step = 2e-3, function(h) {
          reference_d_eta(problem$data, nudge(at$eta, pair[1], h), at$aux)[, pair[2]]
        })
      })
      found <- run_information(problem, device, count = nrow(pairs))
      expect_each_near(found$weights, weights, 1e-6, 1, key)
      dense <- problem$design[, 1:8]
      grams <- apply(weights, 2, function(w) crossprod(dense, w * dense))
      expect_each_near(found$gram, grams, 1e-6, max(abs(grams)), key)
      last <- run_information(problem, device, nrow(pairs) - 1, gram = FALSE)
      expect_equal(last$weights, tail(found$weights, 301))
    }
  })

  test_that(paste("a dispersion's information is its second derivative, or its mean, on", name), {
    set.seed(15)
    for (key in c("gaussian_identity", "gamma_log", "neg_binomial_2_log")) {
      problem <- pass_problem(key, 3001, 7, extras = TRUE)
      at <- split_parameters(problem, problem$parameters)
      # At these responses the observed information is the expected.
      if (key == "gaussian_identity") problem$data$y <- c(at$eta) + at$aux
      total <- function(aux) sum(reference_rows(problem$data, at$eta, aux))
      derivative <- function(aux) slope_at_zero(function(h) total(aux + h), at$aux / 200)
      wanted <- -slope_at_zero(function(h) derivative(at$aux + h), at$aux / 200)
      for (gram in c(TRUE, FALSE)) {
        expect_equal(run_information(problem, device, gram = gram)$dpars, wanted, tolerance = 1e-6)
      }
    }
  })

  test_that(paste("the Gram matrix agrees with crossprod() on", name), {
    set.seed(8)
    for (size in list(c(1, 0), c(33, 1), c(31, 7), c(1001, 130), c(20011, 12), c(90, 300))) {
      problem <- pass_problem("binomial_logit", size[1], size[2])
      weights <- c(dlogis(split_parameters(problem, problem$parameters)$eta))
      wanted <- crossprod(problem$design * sqrt(weights))
      for_each_width(device, function(device) {
        gram <- run_information(problem, device)$gram
        expect_each_near(gram, wanted, 1e-12, max(wanted))
        expect_identical(gram, t(gram))
      })
    }
  })
}

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("a vector's bits depend on neither its place nor the others on", name), {
    set.seed(14)
    placement <- device_placement(resolve_device(device))
    problems <- list(
      pass_problem("binomial_logit", 5001, 7, 9), pass_problem("ordered_logistic", 1001, 7, 9),
      pass_problem("categorical", 1001, 7, 9, extras = TRUE),
      pass_problem("neg_binomial_2_log", 5001, 7, 9, sparse_designs(5001)$ragged)
    )
    for (problem in problems) {
      # The second call on a pass is the first that the CPU makes on its packed copy.
      evaluate <- function(chains, calls) {
        repeats <- list(batch = 9, gradients = calls, curvatures = 0)
        parameters <- problem$parameters[, chains, drop = FALSE]
        found <- .Call(ffi_time_pass, problem$data, parameters, repeats, placement)
        rbind(found$value, matrix(found$gradient, ncol = length(chains)))
      }
      for_each_width(device, function(device) {
        together <- evaluate(1:9, 1)
        for (chains in list(7, c(9, 2), c(3, 8, 1), 9:4)) {
          expect_identical(evaluate(chains, 3), together[, chains, drop = FALSE])
        }
      })
    }
  })

  test_that(paste("a vector outside the support leaves the others alone on", name), {
    set.seed(9)
    faults <- list(
      gaussian_identity = c(9, -1), neg_binomial_2_log = c(9, 0), gamma_inverse = c(1, -50),
      ordered_logistic = c(9, 50), binomial_logit = c(3, NaN), binomial_probit = c(2, Inf),
      categorical = c(11, NaN), poisson_log = c(1, 800)
    )
    for (key in names(faults)) {
      problem <- pass_problem(key, 1001, 7, 3)
      before <- run_gradient(problem, device)
      problem$parameters[faults[[key]][1], 2] <- faults[[key]][2]
      after <- run_gradient(problem, device)
      expect_false(is.finite(after$value[2]), label = key)
      expect_identical(after$value[-2], before$value[-2])
      expect_identical(after$gradient[, -2], before$gradient[, -2])
    }
  })

  test_that(paste("a row of weight zero adds nothing, whatever its density, on", name), {
    set.seed(10)
    for (key in c("gamma_inverse", "poisson_log")) {
      problem <- pass_problem(key, 301, 7, 3, extras = TRUE)
      before <- run_gradient(problem, device)
      problem$data$offset[problem$data$weights == 0] <- if (key == "poisson_log") 800 else -50
      expect_identical(run_gradient(problem, device), before)
    }
  })
}

test_that("the CPU gives the same bits with any number of threads", {
  set.seed(11)
  for (key in c("neg_binomial_2_log", "categorical")) {
    problem <- pass_problem(key, 30000, 20, 4, sparse_designs(30000)$ragged)
    if (key != "categorical") problem$data$y <- as.double(sample(1e7, 30000))
    for (threads in c(2, 5)) {
      expect_identical(run_gradient(problem, cpu(threads)), run_gradient(problem, cpu(1)))
      expect_identical(run_information(problem, cpu(threads)), run_information(problem, cpu(1)))
    }
  }
})

test_that("the CPU pass leaks nothing when an allocation fails", {
  set.seed(12)
  problem <- pass_problem("neg_binomial_2_log", 300, 3, 1, sparse_designs(300)$ragged)
  gc()
  before <- .Call(ffi_host_live_bytes)
  for (successes in 0:100) {
    .Call(ffi_fail_allocation_after, successes)
    result <- tryCatch(run_information(problem, cpu(1)), clbayes_no_host_memory = identity)
    failed <- .Call(ffi_fail_allocation_after, -1) < 0
    expect_identical(inherits(result, "error"), failed)
    expect_identical(.Call(ffi_host_live_bytes), before)
    if (!failed) break
  }
  expect_true(successes > 10 && !failed)
})

test_that("data that would be unsafe to read is refused", {
  set.seed(13)
  good <- pass_problem("ordered_logistic", 20, 2, 1, sparse_designs(20)$crossed)
  changes <- list(
    list(y = rep(4, 20)), list(y = rep(NaN, 20)), list(y = 1), list(centre = 0), list(classes = 1),
    list(sparse = list(row = good$data$sparse$row + 1L)), list(family = "none"), list(rows = 21),
    list(sparse = list(start = rev(good$data$sparse$start)))
  )
  for (change in changes) {
    bad <- modifyList(good, list(data = change))
    expect_error(run_gradient(bad, cpu()), class = "clbayes_bad_input")
  }
})
