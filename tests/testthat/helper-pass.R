# Regressions in the form that the back ends read, and what base R says about them.

family_keys <- setdiff(names(family_table()), "multi_normal")

# A problem holds the data list, its whole design matrix and one parameter vector a column.
pass_problem <- function(key, rows, columns, chains = 1, sparse = NULL, extras = FALSE,
                         classes = 4) {
  x <- matrix(runif(rows * columns, -1, 3), rows, columns)
  centre <- runif(columns, 0.5, 1.5)
  design <- cbind(1, sweep(x, 2, centre), if (!is.null(sparse)) as.matrix(sparse))
  trials <- if (extras && startsWith(key, "binomial")) as.double(sample(0:9, rows, TRUE))
  data <- list(
    rows = rows, dense = list(x), centre = centre, sparse = sparse_part(sparse), family = key,
    classes = classes, y = random_response(key, rows, trials, classes), trials = trials,
    weights = if (extras) sample(c(0, 0.5, 1, 3), rows, TRUE),
    offset = if (extras) runif(rows, -0.2, 0.2)
  )
  parameters <- replicate(chains, random_parameters(key, design, classes))
  list(data = data, design = design, parameters = matrix(parameters, ncol = chains))
}

sparse_part <- function(x) {
  if (!is.null(x)) {
    list(columns = ncol(x), start = x@p, row = x@i, value = if (any(x@x != 1)) x@x)
  }
}

random_response <- function(key, rows, trials, classes) {
  as.double(switch(sub("_.*", "", key),
    gaussian = rnorm(rows, 1, 2),
    student = 1 + 2 * rt(rows, 2),
    binomial = rbinom(rows, trials %||% 1, 0.4),
    poisson = ,
    neg = rnbinom(rows, mu = 6, size = 0.7),
    gamma = rgamma(rows, 2),
    sample(classes, rows, TRUE) - 1
  ))
}

random_parameters <- function(key, design, classes) {
  coefficients <- replicate(if (key == "categorical") classes - 1 else 1, {
    slopes <- rnorm(ncol(design) - 1, sd = 1 / sqrt(ncol(design)))
    lowest <- min(design[, -1, drop = FALSE] %*% slopes)
    c(if (key == "gamma_inverse") 0.5 - lowest else rnorm(1, sd = 0.5), slopes)
  })
  c(coefficients, switch(sub("_.*", "", key),
    gaussian = ,
    neg = ,
    gamma = exp(runif(1, -1, 3)),
    student = exp(runif(2, 0.1, 3)),
    ordered = cumsum(runif(classes - 1, 0.2, 1.5)) - 1.5
  ))
}

split_parameters <- function(problem, parameters) {
  predictors <- if (problem$data$family == "categorical") problem$data$classes - 1 else 1
  used <- seq_len(ncol(problem$design) * predictors)
  eta <- problem$design %*% matrix(parameters[used], ncol = predictors)
  list(eta = unname(eta) + (problem$data[["offset"]] %||% 0), aux = parameters[-used])
}

# Each row's weighted log likelihood, from R's own densities.
reference_rows <- function(data, eta, aux, y = data$y) {
  trials <- data$trials %||% 1
  both <- function(success, failure) lchoose(trials, y) + y * success + (trials - y) * failure
  cuts <- c(-Inf, aux, Inf)
  (data$weights %||% 1) * c(switch(data$family,
    gaussian_identity = dnorm(y, eta, aux, log = TRUE),
    gaussian_log = dnorm(y, exp(eta), aux, log = TRUE),
    student_identity = dt((y - eta) / aux[1], aux[2], log = TRUE) - log(aux[1]),
    binomial_logit = both(plogis(eta, log.p = TRUE), plogis(-eta, log.p = TRUE)),
    binomial_probit = both(pnorm(eta, log.p = TRUE), pnorm(-eta, log.p = TRUE)),
    binomial_cloglog = both(pexp(exp(eta), log.p = TRUE), -exp(eta)),
    poisson_log = dpois(y, exp(eta), log = TRUE),
    neg_binomial_2_log = dnbinom(y, size = aux, mu = exp(eta), log = TRUE),
    gamma_log = dgamma(y, aux, aux / exp(eta), log = TRUE),
    gamma_inverse = dgamma(y, aux, aux * eta, log = TRUE),
    ordered_logistic = log(plogis(cuts[y + 2] - eta) - plogis(cuts[y + 1] - eta)),
    categorical = cbind(0, eta)[cbind(seq_along(y), y + 1)] - log1p(rowSums(exp(eta)))
  ))
}

# The derivative of f at 0, to fourth order.
slope_at_zero <- function(f, step = 5e-4) {
  (8 * (f(step) - f(-step)) - (f(2 * step) - f(-2 * step))) / (12 * step)
}

nudge <- function(x, column, by) {
  x[, column] <- x[, column] + by
  x
}

reference_d_eta <- function(data, eta, aux) {
  matrix(ncol = ncol(eta), vapply(seq_len(ncol(eta)), function(a) {
    slope_at_zero(function(h) reference_rows(data, nudge(eta, a, h), aux))
  }, data$y))
}

reference_gradient <- function(problem) {
  data <- problem$data
  results <- apply(problem$parameters, 2, function(parameters) {
    at <- split_parameters(problem, parameters)
    d_aux <- vapply(seq_along(at$aux), function(k) {
      sum(slope_at_zero(function(h) reference_rows(data, at$eta, c(nudge(t(at$aux), k, h)))))
    }, 0)
    d_coefficients <- crossprod(problem$design, reference_d_eta(data, at$eta, at$aux))
    c(sum(reference_rows(data, at$eta, at$aux)), d_coefficients, d_aux)
  })
  list(value = results[1, ], gradient = results[-1, , drop = FALSE])
}

run_gradient <- function(problem, device, rows = FALSE) {
  placement <- device_placement(resolve_device(device))
  .Call(ffi_pass_gradient, problem$data, problem$parameters, rows, placement)
}

run_information <- function(problem, device, first = 0, count = 1, gram = TRUE) {
  request <- list(first = first, count = count, gram = gram)
  placement <- device_placement(resolve_device(device))
  .Call(ffi_pass_information, problem$data, problem$parameters[, 1], request, placement)
}

# By the worst element, which a mean would hide. Below `floor`, errors are absolute.
expect_each_near <- function(found, wanted, tolerance, floor = 0, label = "the result") {
  testthat::expect_length(found, length(wanted))
  error <- ifelse(c(found) == c(wanted), 0, abs(c(found) - c(wanted)) / pmax(abs(c(wanted)), floor))
  testthat::expect_lte(max(error, 0), tolerance, label = paste("the error in", label))
}

expect_reference_gradient <- function(problem, device) {
  found <- run_gradient(problem, device)
  wanted <- reference_gradient(problem)
  label <- paste(problem$data$family, toString(c(dim(problem$design), ncol(problem$parameters))))
  expect_each_near(found$value, wanted$value, 1e-11, 1, paste("the value of", label))
  size <- max(1, abs(wanted$gradient), abs(wanted$value) / 100)
  expect_each_near(found$gradient, wanted$gradient, 1e-8, size, paste("the gradient of", label))
}

# Runs `code(device)` once; on the CPU, once for each width of vector that the processor has.
for_each_width <- function(device, code) {
  on.exit(.Call(ffi_cpu_lanes, 8))
  widths <- if (device$kind == "cpu") c(8, 4, 2) else 8
  for (lanes in unique(vapply(widths, function(most) .Call(ffi_cpu_lanes, most), 0L))) {
    .Call(ffi_cpu_lanes, lanes)
    code(device)
  }
}

# Indicators of crossed groups, random slopes and scattered values, with an empty and a full column.
sparse_designs <- function(rows) {
  indicators <- function(levels, count, x = 1) {
    Matrix::sparseMatrix(seq_len(rows), levels, x = x, dims = c(rows, count))
  }
  sorted <- sort(sample(40, rows, TRUE))
  skewed <- sample(30, rows, TRUE, prob = 0.5^(1:30))
  scattered <- Matrix::rsparsematrix(rows, 25, 0.1)
  list(
    crossed = cbind(indicators(sorted, 40), indicators(skewed, 30)),
    slopes = cbind(indicators(sorted, 40), indicators(sorted, 40, runif(rows))),
    ragged = Matrix::drop0(cbind(scattered, 0, 1, indicators(skewed, 30)[, -1], runif(rows)))
  )
}
