# Runs `code` with the kernels' shapes overridden, as docs/internals/base.md describes.
with_tuning <- function(tuning, code) {
  before <- Sys.getenv("CLBAYES_TUNING")
  on.exit(Sys.setenv(CLBAYES_TUNING = before))
  # The first mention counts. The last makes small data take the forms that are built for one shape.
  Sys.setenv(CLBAYES_TUNING = paste0(tuning, ",shaped=2"))
  # A safer build must not hide a fault of the one under test.
  rejected <- device_counters()[["programs_rejected"]]
  force(code)
  stopifnot(device_counters()[["programs_rejected"]] == rejected)
  code
}

# A data list with distinct columns, and parameters at which its likelihood is finite.
kernel_case <- function(rows, columns, chains, family = "binomial_logit", classes = 0,
                        sparse = NULL, weighted = FALSE) {
  set.seed(rows + columns + chains)
  predictors <- if (family == "categorical") classes - 1 else 1
  auxiliaries <- switch(family,
    ordered_logistic = seq(-2, 2, length.out = classes - 1),
    neg_binomial_2_log = 1.3
  )
  data <- list(
    rows = rows, dense = if (columns > 0) list(matrix(rnorm(rows * columns), rows)) else list(),
    centre = runif(columns), family = family, classes = classes,
    y = sample.int(max(classes, 2), rows, TRUE) - 1, sparse = sparse,
    weights = if (weighted) as.double(rpois(rows, 2)), offset = if (weighted) rnorm(rows)
  )
  count <- predictors * (1 + columns + (sparse$columns %||% 0))
  one_chain <- function() c(rnorm(count, sd = 1 / sqrt(columns + 4)), auxiliaries * runif(1, 1, 2))
  list(data = data, parameters = matrix(replicate(chains, one_chain()), ncol = chains))
}

# Columns with the given numbers of entries, in random rows.
kernel_sparse <- function(rows, lengths, valued) {
  set.seed(rows)
  row <- as.integer(unlist(lapply(lengths, function(count) sort(sample.int(rows, count))))) - 1L
  list(
    columns = length(lengths), start = as.integer(c(0, cumsum(lengths))), row = row,
    value = if (valued) rnorm(length(row))
  )
}

# Everything that a pass gives. The Gram matrix has a kernel of its own, which is slow on Oclgrind.
kernel_results <- function(case, device, gram = TRUE) {
  placement <- device_placement(resolve_device(device))
  last <- if (case$data$family == "categorical") case$data$classes - 2 else 0
  request <- list(first = last * (last + 1) / 2, count = min(last + 1, 2), gram = TRUE)
  c(
    .Call(ffi_pass_gradient, case$data, case$parameters, TRUE, placement),
    if (gram) .Call(ffi_pass_information, case$data, case$parameters, request, placement)
  )
}

# The CPU back end shares no loops with the kernels, and is itself tested against base R.
expect_kernels_agree <- function(case, tuning = "", gram = TRUE) {
  found <- with_tuning(tuning, kernel_results(case, test_opencl(), gram))
  shape <- c(case$data$family, case$data$rows, length(case$data$centre), ncol(case$parameters))
  testthat::expect_true(all(is.finite(unlist(found))))
  testthat::expect_equal(
    found, kernel_results(case, cpu(), gram),
    tolerance = 1e-10, label = paste(c(shape, tuning), collapse = " ")
  )
}

# A case and a smaller device, both drawn from the seed. Even seeds are in single precision.
expect_random_shape_agrees <- function(seed) {
  set.seed(seed)
  pick <- function(...) c(...)[[sample.int(length(c(...)), 1)]]
  family <- pick("binomial_logit", "neg_binomial_2_log", "ordered_logistic", rep("categorical", 2))
  classes <- if (family %in% c("ordered_logistic", "categorical")) pick(2:5, 9, 14, 20, 33) else 0
  rows <- sample.int(700, 1)
  columns <- sample.int(pick(9, 40, 130, 600, 2200), 1) - 1
  chains <- pick(1:5, 8, 16, 19)
  limits <- paste0(
    "cpu=0,groups=", pick(1, 3, 8), ",local_bytes=", pick(16384, 32768),
    pick("", "", ",group_size=32", ",group_size=64")
  )
  weighted <- pick(FALSE, TRUE)
  sparse <- if (pick(FALSE, FALSE, TRUE)) kernel_sparse(rows, c(1, rows), TRUE)
  case <- kernel_case(rows, columns, chains, family, classes, sparse, weighted)
  if (seed %% 2 == 1) {
    return(expect_kernels_agree(case, limits))
  }
  found <- with_tuning(limits, run_single(case, reference = NULL))
  wanted <- .Call(
    ffi_pass_gradient, case$data, case$parameters, FALSE, device_placement(resolve_device(cpu()))
  )
  testthat::expect_equal(found, wanted, tolerance = 1e-5, label = paste("seed", seed))
}
