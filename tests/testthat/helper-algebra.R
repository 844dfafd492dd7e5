gaussian_matrix <- function(rows, columns = rows) matrix(rnorm(rows * columns), rows, columns)

# Singular values fall evenly on the log scale from 1 to 1 / condition.
conditioned_matrix <- function(rows, columns, condition, symmetric = FALSE) {
  rank <- min(rows, columns)
  left <- qr.Q(qr(gaussian_matrix(rows, rank)))
  right <- if (symmetric) left else qr.Q(qr(gaussian_matrix(columns, rank)))
  x <- left %*% (condition^-seq(0, 1, length.out = rank) * t(right))
  if (symmetric) (x + t(x)) / 2 else x
}

# Rounding analysis bounds each entry of a residual by `terms` roundoffs times `scale`.
expect_rounding <- function(residual, scale, terms, roundoff = 2^-52) {
  worst <- max(0, abs(residual) / pmax(scale, .Machine$double.xmin))
  testthat::expect_lte(worst, (terms + 4) * roundoff)
}

# One off each block, panel and tile size, and primes.
algebra_sizes <- c(1, 2, 5, 16, 31, 32, 33, 63, 64, 65, 127, 129, 211, 257)
