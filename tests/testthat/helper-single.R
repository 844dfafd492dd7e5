test_single <- function() opencl(test_opencl(double = FALSE)$ids, precision = "single")

# A pass in single precision about the problem's first vector, or without any reference.
run_single <- function(problem, reference = problem$parameters[, 1], rows = FALSE) {
  placement <- device_placement(resolve_device(test_single(), single = TRUE))
  placement$reference <- reference
  .Call(ffi_pass_gradient, problem$data, problem$parameters, rows, placement)
}

# Each value is right to a small share of what lies beyond the tangent plane at the first vector,
# which near it is far below a float's last digit of the whole value.
expect_remainders <- function(problem, tolerance = 1e-4) {
  found <- run_single(problem)
  wanted <- run_gradient(problem, cpu(1))
  steps <- problem$parameters - problem$parameters[, 1]
  bend <- abs(colSums((wanted$gradient - wanted$gradient[, 1]) * steps))
  label <- problem$data$family
  expect_lte(max(abs(found$value - wanted$value) / (bend + 1)), tolerance, label = label)
  by_step <- abs(colSums((found$gradient - wanted$gradient) * steps))
  expect_lte(max(by_step / (bend + 1)), tolerance, label = label)
  expect_each_near(found$gradient, wanted$gradient, tolerance, max(abs(wanted$gradient)), label)
}

# A problem whose vectors lie at several distances from its first.
around_reference <- function(problem, distances) {
  reference <- problem$parameters[, 1]
  positive <- seq_along(reference) > length(reference) - auxiliary_count(problem$data)
  if (problem$data$family == "gamma_inverse") reference[1] <- reference[1] + 10 * max(distances)
  problem$parameters <- vapply(c(0, distances), function(distance) {
    step <- distance * runif(length(reference), -1, 1) / sqrt(ncol(problem$design))
    moved <- reference + step
    moved[positive] <- if (problem$data$family == "ordered_logistic") {
      sort(moved[positive])
    } else {
      reference[positive] * exp(step[positive])
    }
    moved
  }, reference)
  problem
}

auxiliary_count <- function(data) {
  family <- family_table()[[data$family]]
  if (family$support == "ordered") data$classes - 1 else length(family$dpars)
}

# Replaces one of the package's functions until the caller returns.
local_replacement <- function(name, replacement, envir = parent.frame()) {
  original <- get(name, asNamespace("clbayes"))
  utils::assignInNamespace(name, replacement, "clbayes")
  withr::defer(utils::assignInNamespace(name, original, "clbayes"), envir)
}

single_loader <- function() built_loader("single-loader")

# What clang finds of double precision in a program that the loader kept, on a target without it:
# its complaints, or the instructions that use it.
doubles_in_program <- function(file) {
  options <- strsplit(trimws(sub("^//", "", readLines(file, 1))), " +")[[1]]
  output <- suppressWarnings(system2("clang", stdout = TRUE, stderr = TRUE, shQuote(c(
    "-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-Xclang", "-cl-ext=-cl_khr_fp64", "-O0",
    "-D__OPENCL_VERSION__=120",
    grep("^-D|^-cl-single", options, value = TRUE), "-w", "-S", "-emit-llvm", "-o", "-", file
  ))))
  if (is.null(attr(output, "status"))) grep("\\bdouble\\b", output, value = TRUE) else output
}
