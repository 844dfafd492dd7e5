pointwise_matrix <- function(data, draws, what, device, seed = 0) {
  run_pointwise(data, draws, what, "none", device, seed)
}

pointwise_summary <- function(data, draws, what, device, probs = NULL, seed = 0) {
  run_pointwise(data, draws, what, "summary", device, seed, probs)
}

pointwise_loo <- function(data, draws, device, r_eff = 1, expected = FALSE) {
  run_pointwise(data, draws, if (expected) "epred" else "log_lik", "loo", device, r_eff = r_eff)
}

pointwise_waic <- function(data, draws, device) {
  run_pointwise(data, draws, "log_lik", "waic", device)
}

pointwise_variances <- function(data, draws, device) {
  run_pointwise(data, draws, "epred", "variances", device)
}

# A pass problem whose parameter vectors are draws around one point.
draws_problem <- function(key, rows, count, spread = 0.1, columns = 3, ...) {
  problem <- pass_problem(key, rows, columns, ...)
  centre <- problem$parameters[, 1]
  factors <- matrix(exp(rnorm(count * length(centre), 0, spread)), count)
  problem$draws <- rep(centre, each = count) * factors
  if (key == "gamma_inverse") problem$draws[, 1] <- problem$draws[, 1] + 3
  if (key == "ordered_logistic") {
    cuts <- ncol(problem$draws) - seq(problem$data$classes - 2, 0)
    problem$draws[, cuts] <- rep(centre[cuts], each = count) * exp(rnorm(count, 0, spread))
  }
  problem
}

# A model of one row for each intercept, at which every draw stands.
fixed_problem <- function(key, eta, count, aux = NULL, ...) {
  list(
    data = list(rows = length(eta), centre = double(), family = key, offset = eta, ...),
    draws = matrix(rep(c(0, aux), each = count), count)
  )
}

# A Gaussian problem whose linear predictor in row i is column i of `values`.
series_problem <- function(values) {
  rows <- ncol(values)
  list(
    data = list(
      rows = rows, centre = double(), family = "gaussian_identity", y = double(rows),
      sparse = list(columns = rows, start = 0:rows, row = seq_len(rows) - 1L)
    ),
    draws = cbind(0, values, 1)
  )
}

reference_expected <- function(data, eta, aux) {
  switch(data$family,
    gaussian_identity = ,
    student_identity = eta,
    binomial_logit = plogis(eta),
    binomial_probit = pnorm(eta),
    binomial_cloglog = pexp(exp(eta)),
    gamma_inverse = 1 / eta,
    ordered_logistic = t(diff(plogis(outer(c(-Inf, aux, Inf), c(eta), "-")))),
    categorical = proportions(exp(cbind(0, eta)), 1),
    exp(eta)
  )
}

# Draws x rows (x components), from base R.
reference_matrix <- function(problem, what) {
  values <- t(apply(problem$draws, 1, function(draw) {
    at <- split_parameters(problem, draw)
    switch(what,
      linpred = at$eta,
      epred = reference_expected(problem$data, at$eta, at$aux),
      log_lik = reference_rows(problem$data, at$eta, at$aux)
    )
  }))
  shape <- c(nrow(problem$draws), problem$data$rows)
  array(values, c(shape, if (length(values) > prod(shape)) length(values) / prod(shape)))
}

reference_summary <- function(values, probs) {
  summary <- apply(values, seq_along(dim(values))[-1], function(x) {
    c(mean(x), sd(x), quantile(x, probs, names = FALSE))
  })
  aperm(summary, c(seq_along(dim(summary))[-1], 1))
}

expect_matches_loo <- function(problem, device, r_eff = 1, with_mean = TRUE) {
  log_lik <- pointwise_matrix(problem$data, problem$draws, "log_lik", device)
  found <- pointwise_loo(problem$data, problem$draws, device, r_eff, with_mean)
  r_eff <- rep_len(r_eff, ncol(log_lik))
  wanted <- suppressWarnings(loo::loo(log_lik, r_eff = r_eff, save_psis = TRUE, cores = 1))
  for (name in c("elpd_loo", "p_loo")) {
    expect_each_near(found[, name], wanted$pointwise[, name], 1e-9, 1, name)
  }
  expect_each_near(found[, "pareto_k"], wanted$diagnostics$pareto_k, 1e-8, 1, "k")
  expect_each_near(found[, "n_eff"], wanted$diagnostics$n_eff, 1e-8, 1, "n_eff")
  # Versions of loo differ in their Monte Carlo error, so it is worked out from the weights.
  log_weights <- weights(wanted$psis_object)
  shifted <- exp(log_weights + sweep(log_lik, 2, wanted$pointwise[, "elpd_loo"]))
  mcse <- sqrt(log1p(colSums((shifted - exp(log_weights))^2) / r_eff))
  expect_each_near(found[, "mcse_elpd_loo"], mcse, 1e-8, 1e-3, "the Monte Carlo error")
  if (with_mean) {
    expected <- pointwise_matrix(problem$data, problem$draws, "epred", device)
    expect_each_near(found[, "epred"], colSums(exp(log_weights) * expected), 1e-8, 1, "the mean")
  }
}
