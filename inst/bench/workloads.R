# The data sets of the benchmarks. Each sets its own seed, so every run and every peer sees the
# same numbers.

#' Standard normal columns, each correlated 0.7 with the one before it
#' @param rows,columns Whole numbers.
#' @returns A named list of double vectors.
correlated_columns <- function(rows, columns) {
  follow <- function(previous, position) 0.7 * previous + sqrt(0.51) * stats::rnorm(rows)
  first <- list(stats::rnorm(rows))
  result <- if (columns == 1) first else Reduce(follow, 2:columns, first[[1]], accumulate = TRUE)
  stats::setNames(result, paste0("x", seq_len(columns)))
}

#' A linear predictor with random slopes, whose variance is about 1
#' @param columns A list of double vectors.
random_predictor <- function(columns) {
  slopes <- stats::rnorm(length(columns), sd = 1 / sqrt(length(columns)))
  total <- 0
  for (j in seq_along(columns)) total <- total + slopes[[j]] * columns[[j]]
  total - 0.5
}

#' @param eta A double vector of log odds.
random_outcomes <- function(eta) stats::rbinom(length(eta), 1, stats::plogis(eta))

#' A logistic regression, for `y ~ .`
#' @param rows,columns Whole numbers. "Large" is 1e6 x 100, "medium" 2e4 x 50, "small" 1000 x 10.
#' @returns A data frame.
logit_workload <- function(rows, columns) {
  set.seed(1)
  x <- correlated_columns(rows, columns)
  data.frame(y = random_outcomes(random_predictor(x)), x)
}

#' Group numbers in which every level occurs, with log-normal group sizes
#' @param rows,levels Whole numbers.
unequal_groups <- function(rows, levels) {
  sample(c(seq_len(levels), sample.int(levels, rows - levels, TRUE, stats::rlnorm(levels))))
}

#' A logistic regression with two crossed factors, `a` and `b`
#' @param rows,columns Whole numbers.
#' @param levels Two whole numbers.
#' @returns A data frame.
crossed_workload <- function(rows = 1e6, columns = 20, levels = c(50000, 10000)) {
  set.seed(2)
  x <- correlated_columns(rows, columns)
  groups <- list(a = unequal_groups(rows, levels[[1]]), b = unequal_groups(rows, levels[[2]]))
  eta <- random_predictor(x)
  eta <- eta + stats::rnorm(levels[[1]], sd = 0.5)[groups$a]
  eta <- eta + stats::rnorm(levels[[2]], sd = 1)[groups$b]
  data.frame(y = random_outcomes(eta), x, lapply(groups, factor))
}

#' A sparse design whose entries fall at random, with a response of each kind
#' @param rows,columns,entries Whole numbers.
#' @returns A list: `x`, a dgCMatrix, and the responses `gaussian` and `binomial`.
sparse_workload <- function(rows = 1e6, columns = 20000, entries = 1e7) {
  set.seed(3)
  cells <- sort(sample.int(rows * columns, entries), method = "radix") - 1
  x <- Matrix::sparseMatrix(
    i = cells %% rows, p = c(0, cumsum(tabulate(cells %/% rows + 1, columns))),
    x = stats::rnorm(entries), dims = c(rows, columns), index1 = FALSE,
    dimnames = list(NULL, paste0("x", seq_len(columns)))
  )
  eta <- as.vector(x %*% stats::rnorm(columns, sd = sqrt(rows / entries))) - 0.5
  list(x = x, gaussian = eta + stats::rnorm(rows), binomial = random_outcomes(eta))
}

classic_glms <- c("normal", "Bernoulli", "Poisson", "negative binomial", "ordinal", "categorical")

#' @param name One of `classic_glms`.
classic_family <- function(name) {
  switch(name,
    normal = stats::gaussian(),
    Bernoulli = stats::binomial(),
    Poisson = stats::poisson(),
    `negative binomial` = clbayes::neg_binomial_2(),
    ordinal = clbayes::ordered_logistic(),
    categorical = clbayes::categorical()
  )
}

#' One of the six classic regressions, for `y ~ .`, with 5 ordered or 3 unordered classes
#' @param name One of `classic_glms`.
#' @param x A result of `correlated_columns()`.
#' @returns A data frame.
classic_workload <- function(name, x) {
  set.seed(4)
  rows <- length(x[[1]])
  eta <- random_predictor(x)
  y <- switch(name,
    normal = eta + stats::rnorm(rows),
    Bernoulli = random_outcomes(eta),
    Poisson = stats::rpois(rows, exp(eta / 2 + 1)),
    `negative binomial` = stats::rnbinom(rows, size = 2, mu = exp(eta / 2 + 1)),
    ordinal = ordered(findInterval(eta + stats::rlogis(rows), c(-2, -1, 0, 1))),
    categorical = factor(max.col(cbind(0, eta, random_predictor(x)) - log(stats::rexp(3 * rows))))
  )
  data.frame(y = y, x)
}

#' A smooth surface `y` over `a` and `b`, with noise
#' @param rows A whole number.
#' @returns A data frame.
surface_workload <- function(rows) {
  set.seed(1)
  data <- data.frame(a = stats::runif(rows), b = stats::runif(rows))
  data$y <- sin(6 * data$a) * cos(4 * data$b) + stats::rnorm(rows, sd = 0.3)
  data
}
