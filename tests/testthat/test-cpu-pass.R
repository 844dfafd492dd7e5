# The CPU back end cuts a pass into panels of columns, chunks of vectors and groups of outputs, and
# stores a lone output differently. None of this may show in the result.

# A factor whose rows are sorted, one that is not, and a varying slope on the first.
grouped_design <- function(rows, levels) {
  sorted <- sort(sample(5, rows, TRUE))
  Matrix::sparseMatrix(
    i = rep(seq_len(rows), 3), j = c(sorted, 5 + sorted, 10 + sample(levels, rows, TRUE)),
    x = c(rep(1, rows), rnorm(rows), rep(1, rows)), dims = c(rows, 10 + levels)
  )
}

test_that("every way of cutting a pass gives the right value and the same bits", {
  set.seed(21)
  problems <- list(
    pass_problem("binomial_logit", 700, 1, 21),
    pass_problem("poisson_log", 300, 47, 21, extras = TRUE),
    pass_problem("gaussian_identity", 150, 530, 38),
    pass_problem("ordered_logistic", 531, 11, 17, classes = 7),
    pass_problem("poisson_log", 110, 1400, 6),
    pass_problem("categorical", 270, 260, 5, classes = 11),
    pass_problem("categorical", 600, 4, 7, classes = 3),
    pass_problem("binomial_logit", 1100, 2, 10, grouped_design(1100, 300)),
    pass_problem("categorical", 600, 19, 6, grouped_design(600, 8), extras = TRUE)
  )
  for (problem in problems) {
    chains <- ncol(problem$parameters)
    evaluate <- function(which, threads) {
      repeats <- list(batch = length(which), gradients = 2, curvatures = 0)
      parameters <- problem$parameters[, which, drop = FALSE]
      found <- .Call(ffi_time_pass, problem$data, parameters, repeats, list(threads = threads))
      rbind(found$value, matrix(found$gradient, ncol = length(which)))
    }
    for_each_width(cpu(), function(device) {
      together <- evaluate(seq_len(chains), 1)
      for (which in list(chains, c(chains, 2), 5:1, rev(seq_len(chains)))) {
        expect_identical(evaluate(which, 2), together[, which, drop = FALSE])
      }
      problem$parameters <- problem$parameters[, chains, drop = FALSE]
      expect_reference_gradient(problem, device)
    })
  }
})

test_that("cutpoints are looked up and summed rightly for few classes and for many", {
  set.seed(22)
  for (classes in c(2, 6, 7, 8, 9, 12, 13)) {
    problem <- pass_problem("ordered_logistic", 301, 2, 1, NULL, classes %% 3 == 0, classes)
    for_each_width(cpu(), function(device) expect_reference_gradient(problem, device))
  }
})

test_that("the Gram matrix of short tiles is right, with the same bits on any threads", {
  set.seed(23)
  problem <- pass_problem("binomial_logit", 150, 1400)
  chance <- c(plogis(problem$design %*% problem$parameters))
  expected <- crossprod(problem$design * sqrt(chance * (1 - chance)))
  gram <- function(threads) {
    repeats <- list(batch = 1, gradients = 0, curvatures = 1)
    .Call(ffi_time_pass, problem$data, problem$parameters, repeats, list(threads = threads))$gram
  }
  for_each_width(cpu(), function(device) {
    found <- gram(1)
    expect_lt(max(abs(found - expected)), 1e-11)
    expect_true(identical(gram(2), found))
  })
})

test_that("the processor's limits are times, and bad requests for them are refused", {
  request <- list(threads = 2, seconds = 0, bytes = 1e5, family = "categorical", predictors = 3)
  entries <- list(ffi_cpu_read_seconds, ffi_cpu_multiply_add_seconds, ffi_cpu_formula_seconds)
  before <- .Call(ffi_host_live_bytes)
  for (entry in entries) {
    for_each_width(cpu(), function(device) {
      seconds <- .Call(entry, request)
      expect_true(is.finite(seconds) && seconds > 0)
    })
    expect_error(.Call(entry, modifyList(request, list(threads = 0))), class = "clbayes_bad_input")
  }
  expect_identical(.Call(ffi_host_live_bytes), before)
  request$family <- "none"
  expect_error(.Call(ffi_cpu_formula_seconds, request), class = "clbayes_bad_input")
})
