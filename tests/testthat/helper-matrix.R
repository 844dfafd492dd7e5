# Empty, single, prime, and one off the sizes of tiles, groups and blocks.
awkward_shapes <- list(
  c(0, 0), c(0, 4), c(3, 0), c(1, 1), c(1, 257), c(257, 1), c(2, 3), c(15, 17), c(31, 33),
  c(129, 255), c(1025, 7), c(3, 2311), c(40009, 2)
)

special_values <- c(
  NA, NaN, Inf, -Inf, 0, 1, -1, 2, -2, 3, 0.5, -0.5, 2.5, -1.5, 0.1, 0.25, 0.15, 17.3, -7.75,
  1e-300, 1234.5678, 700
)

normal_matrix <- function(shape) matrix(stats::rnorm(prod(shape)), shape[1], shape[2])

# Stricter than expect_equal(): each element is close in its own right, and NA is not NaN.
expect_same_values <- function(actual, expected, tolerance = 1e-12, label = "the result") {
  actual <- host_value(actual)
  close <- actual == expected | abs(actual - expected) <= tolerance * pmax(abs(expected), 1) &
    is.finite(expected)
  same <- ifelse(is.na(expected), is.na(actual) & is.nan(actual) == is.nan(expected), close)
  wrong <- which(!same %in% TRUE)
  testthat::expect(
    length(wrong) == 0 && length(actual) == length(expected) &&
      identical(attributes(actual), attributes(expected)),
    paste(label, "differs at", wrong[1], "with", actual[wrong[1]], "for", expected[wrong[1]])
  )
}

# The change in device_counters() while `code` runs.
cost_of <- function(code) {
  before <- device_counters()
  force(code)
  device_counters() - before
}

# Applies each function to its own column, all in one expression, since each kernel takes a while
# to build.
apply_by_column <- function(functions, device, ...) {
  spread <- function(x) device_matrix(matrix(x, length(x), length(functions)), device)
  operands <- lapply(list(...), spread)
  column <- device_matrix(col(as.matrix(operands[[1]])), device)
  result <- NA
  for (k in seq_along(functions)) {
    result <- ifelse(column == k, do.call(functions[[k]], operands), result)
  }
  as.matrix(result)
}

# The nearest floats, as doubles.
as_floats <- function(x) {
  known <- !is.na(x)
  x[known] <- readBin(writeBin(as.double(x[known]), raw(), size = 4), "double", sum(known), 4)
  x
}
