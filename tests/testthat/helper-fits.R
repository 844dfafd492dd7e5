# A silent, seeded fit on the CPU. The call is evaluated where it was written, as a user's is.
quick_fit <- function(...) {
  call <- match.call(fit_glm)
  call[[1]] <- quote(fit_glm)
  defaults <- list(seed = 1, refresh = 0, device = quote(cpu()))
  for (name in setdiff(names(defaults), names(call))) call[[name]] <- defaults[[name]]
  eval(call, parent.frame())
}

# As quick_fit(), but short, and quiet about that.
small_fit <- function(...) {
  call <- match.call(quick_fit)
  call[[1]] <- quote(quick_fit)
  defaults <- list(chains = 2, draws = 200, device = quote(cpu(1)))
  for (name in setdiff(names(defaults), names(call))) call[[name]] <- defaults[[name]]
  suppressWarnings(eval(call, parent.frame()), "clbayes_warning")
}

expect_bad_input <- function(code, pattern, class = "clbayes_bad_input") {
  testthat::expect_error(code, pattern, fixed = TRUE, class = class)
}

expect_within <- function(found, wanted, distance) {
  testthat::expect_length(found, length(wanted))
  testthat::expect_lt(max(abs(as.vector(found) - as.vector(wanted)) / distance), 1)
}

# Under weak priors the posterior median is a small part of a standard error from the estimate.
expect_near_estimates <- function(fit, reference, errors = 0.25) {
  testthat::expect_named(fixef(fit), names(coef(reference)))
  expect_within(fixef(fit), coef(reference), errors * sqrt(diag(vcov(reference))))
}

# Small data with a response for every family, an offset, weights and a grouping factor.
family_data <- function(rows = 120) {
  withr::local_seed(3)
  d <- data.frame(
    x = rnorm(rows, 1), f = gl(3, 1, rows, c("a", "b", "c")),
    g = gl(8, rows / 8, labels = LETTERS[1:8]),
    exposure = runif(rows, -0.2, 0.2), w = sample(3, rows, TRUE), n = sample(2:9, rows, TRUE)
  )
  eta <- 0.4 * d$x - 0.2 * (d$f == "b") + rnorm(8, sd = 0.5)[d$g] + d$exposure
  d$real <- rnorm(rows, eta + 3, 0.7)
  d$binary <- rbinom(rows, 1, plogis(eta))
  d$successes <- rbinom(rows, d$n, plogis(eta))
  d$count <- rnbinom(rows, mu = exp(eta + 1), size = 4)
  d$positive <- rgamma(rows, 5, 5 * (eta + 3))
  d$class <- cut(eta + rlogis(rows), c(-Inf, -0.3, 1, Inf), c("low", "mid", "high"))
  d
}

family_cases <- list(
  gaussian = list("real", gaussian()), gaussian_log = list("real", gaussian("log")),
  bernoulli = list("binary", binomial()), cloglog = list("binary", binomial("cloglog")),
  probit_trials = list("cbind(successes, n - successes)", binomial("probit")),
  poisson = list("count", poisson()), neg_binomial_2 = list("count", neg_binomial_2()),
  gamma_log = list("positive", Gamma("log")), gamma_inverse = list("positive", Gamma()),
  ordinal = list("class", ordered_logistic()), categorical = list("class", categorical())
)

# One fit per family, with or without a group term, made once for all test files.
family_fit <- local({
  fits <- list()
  function(name, grouped) {
    key <- paste(name, grouped)
    if (is.null(fits[[key]])) {
      case <- family_cases[[name]]
      formula <- paste(case[[1]], "~ x + f + offset(exposure)", if (grouped) "+ (x | g)")
      fits[[key]] <<- suppressWarnings(classes = "clbayes_warning", do.call(fit_glm, list(
        formula, family_data(), case[[2]],
        weights = quote(w), chains = 2, draws = 150, seed = 1, refresh = 0, device = cpu()
      )))
    }
    fits[[key]]
  }
})

# The linear predictor of family_fit(), from the draws' names alone.
reference_linpred <- function(fit, d, grouped, prefix = "") {
  draws <- as.matrix(fit)
  x <- model.matrix(~ x + f, d)
  x <- x[, paste0(prefix, colnames(x)) %in% colnames(draws), drop = FALSE]
  eta <- draws[, paste0(prefix, colnames(x))] %*% t(x) + rep(d$exposure, each = nrow(draws))
  if (grouped) {
    effect <- function(term) draws[, sprintf("b[%s%s g:%s]", prefix, term, d$g)]
    eta <- eta + effect("(Intercept)") + effect("x") * rep(d$x, each = nrow(draws))
  }
  unname(eta)
}

reference_epred <- function(fit, d, grouped) {
  name <- family(fit)$family
  if (name == "categorical") {
    odds <- lapply(c("mid:", "high:"), function(p) exp(reference_linpred(fit, d, grouped, p)))
    total <- 1 + odds[[1]] + odds[[2]]
    return(simplify2array(list(1 / total, odds[[1]] / total, odds[[2]] / total)))
  }
  eta <- reference_linpred(fit, d, grouped)
  if (name != "ordered_logistic") {
    return(matrix(family(fit)$linkinv(eta), nrow(eta)))
  }
  below <- lapply(c("low|mid", "mid|high"), function(cut) plogis(c(as.matrix(fit)[, cut]) - eta))
  simplify2array(list(below[[1]], below[[2]] - below[[1]], 1 - below[[2]]))
}

reference_log_lik <- function(fit, d, grouped, response) {
  mu <- reference_epred(fit, d, grouped)
  each <- function(x) rep(x, each = nrow(mu))
  aux <- function(name) c(as.matrix(fit, pars = name))
  y <- eval(str2lang(response), d)
  values <- switch(family(fit)$family,
    gaussian = dnorm(each(y), mu, aux("sigma"), log = TRUE),
    binomial = dbinom(each(cbind(y)[, 1]), each(if (is.matrix(y)) d$n else 1), mu, log = TRUE),
    poisson = dpois(each(y), mu, log = TRUE),
    neg_binomial_2 = dnbinom(each(y), aux("reciprocal_dispersion"), mu = mu, log = TRUE),
    Gamma = dgamma(each(y), aux("shape"), aux("shape") / mu, log = TRUE),
    log(mu[cbind(seq_len(nrow(mu)), each(seq_along(y)), each(as.integer(y)))])
  )
  matrix(values * each(d$w), nrow(mu))
}

# The mean size of the energy errors in further draws that take so many steps. With a wrong gradient
# it would not fall with the square of the step.
energy_error <- function(fit, steps) {
  fit$run$state$tuning[6] <- steps
  caller <- parent.frame()
  more <- suppressWarnings(do.call(add_draws, list(fit, 3), envir = caller), "clbayes_warning")
  expect_equal(utils::tail(more$sampler$steps[, 1], 1), steps)
  mean(abs(utils::tail(more$sampler$energy_error, 3)))
}
