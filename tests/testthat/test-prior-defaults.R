# Each family's response as a function of a linear predictor near 0, its maximum likelihood fit,
# and what a change of the response's unit does to the linear predictor.
default_cases <- list(
  gaussian = list(gaussian(), function(eta) rnorm(length(eta), eta, 0.5), unit = "scales"),
  gaussian_log = list(
    gaussian("log"), function(eta) rnorm(length(eta), exp(eta), 0.03),
    unit = "shifts"
  ),
  logit = list(binomial(), function(eta) rbinom(length(eta), 1, plogis(eta))),
  probit = list(binomial("probit"), function(eta) rbinom(length(eta), 1, pnorm(eta))),
  cloglog = list(binomial("cloglog"), function(eta) rbinom(length(eta), 1, -expm1(-exp(eta)))),
  poisson = list(poisson(), function(eta) rpois(length(eta), exp(eta + 1))),
  neg_binomial_2 = list(neg_binomial_2(), function(eta) rnbinom(length(eta), 60, mu = exp(eta + 12))),
  gamma_log = list(
    Gamma("log"), function(eta) rgamma(length(eta), 300, 300 / exp(eta)),
    unit = "shifts"
  ),
  gamma_inverse = list(
    Gamma(), function(eta) rgamma(length(eta), 50, 50 * (eta + 5)),
    unit = "divides"
  ),
  ordinal = list(ordered_logistic(), function(eta) cut(eta + rlogis(length(eta)), c(-99, -1, 1, 99))),
  categorical = list(categorical(), function(eta) {
    factor(max.col(cbind(0, eta, -eta) - log(rexp(3 * length(eta)))))
  })
)

default_data <- function(case, rows, group_sd = 0) {
  d <- data.frame(
    x = rnorm(rows), z = runif(rows, -1, 1), f = gl(3, 1, rows), g = gl(8, rows / 8),
    o = runif(rows, -0.3, 0.3)
  )
  effects <- group_sd * (rnorm(8)[d$g] + 0.5 * rnorm(8)[d$g] * d$x)
  d$y <- case[[2]](0.4 * d$x - 0.3 * d$z + 0.2 * d$x * (d$f == 2) + d$o + effects)
  d
}

# The draws of the linear predictor in a few rows, less the first cutpoint if there is one.
linear_draws <- function(fit, d) {
  eta <- posterior_linpred(fit, newdata = d[c(1, 2, 3, 20, 40), ])
  eta <- matrix(eta, nrow(eta))
  if (is_ordinal(fit$model)) eta - as.matrix(fit)[, fit$sets$aux[1]] else eta
}

# Two sets of 4000 draws of one posterior agree to within about five Monte Carlo errors.
expect_same_posterior <- function(found, wanted, label) {
  quartiles <- function(draws) apply(draws, 2, quantile, c(0.25, 0.5, 0.75))
  spread <- rep(apply(wanted, 2, IQR) / 1.35, each = 3)
  varies <- spread > 0
  gaps <- (quartiles(found) - quartiles(wanted))[varies] / spread[varies]
  expect_lt(max(abs(gaps)), 0.25, label = label)
}

quiet_fit <- function(formula, d, case, ...) {
  expect_no_condition(fit <- fit_glm(formula, d, case[[1]], ..., seed = 1, refresh = 0, device = cpu()))
  fit
}

for (name in names(default_cases)) {
  case <- default_cases[[name]]

  test_that(paste("units and origins change nothing else in the posterior:", name), {
    withr::local_seed(match(name, names(default_cases)))
    # So few rows that a prior which did not follow would show.
    d <- default_data(case, 64, 0.4)
    formulas <- list(
      y ~ x * f + z + I(z^2) + offset(o), y ~ 0 + f + x * z + offset(o), y ~ x + offset(o) + (x | g)
    )
    for (formula in formulas) {
      unit <- if (is.null(case$unit)) 1 else 10^sample(c(-5, 4), 1)
      scale <- switch(case$unit %||% "none",
        scales = unit,
        divides = 1 / unit,
        1
      )
      origin <- if (name == "gaussian") 700 * unit else 0
      moved <- transform(d, x = (x + 2000) * 10^runif(1, -4, 4), z = (z - 300) / 50, o = scale * (o - 25))
      if (!is.null(case$unit)) moved$y <- unit * d$y + origin
      shift <- origin + if (identical(case$unit, "shifts")) log(unit) else 0
      fits <- suppressWarnings(classes = c("clbayes_low_ess", "clbayes_high_rhat"), list(
        quick_fit(formula, d, case[[1]]), quick_fit(formula, moved, case[[1]])
      ))
      eta <- (linear_draws(fits[[2]], moved) - shift) / scale
      expect_same_posterior(eta, linear_draws(fits[[1]], d), deparse1(formula))
      if (!is.null(fits[[1]]$model$family$aux_name)) {
        aux <- lapply(fits, function(fit) log(as.matrix(fit, pars = fit$sets$aux)))
        change <- if (case[[1]]$family == "gaussian") log(unit) else 0
        expect_same_posterior(aux[[2]] - change, aux[[1]], paste("aux of", deparse1(formula)))
      }
    }
  })

  test_that(paste("informative data give the maximum likelihood fit:", name), {
    skip_if_not_installed("MASS")
    withr::local_seed(match(name, names(default_cases)))
    d <- transform(default_data(case, 1600), x = 2000 + 10 * x)
    if (!is.null(case$unit)) d$y <- d$y * 1e-4 + (name == "gaussian")
    d$o <- switch(name,
      gaussian = 1e-4 * d$o + 3,
      gamma_inverse = 1e4 * d$o,
      d$o - 9
    )
    formulas <- list(y ~ x * f + z + offset(o), y ~ 0 + f + x + z + offset(o))
    for (formula in formulas[c(TRUE, name != "ordinal")]) {
      fit <- quiet_fit(formula, d, case)
      draws <- as.matrix(fit)
      # The score is zero at the maximum, so one Newton step from the posterior mean finds it.
      found <- suppressWarnings(classes = "clbayes_warning", {
        as.matrix(quick_fit(formula, d, case[[1]], prior = NULL, prior_intercept = NULL))
      })
      expect_within(colMeans(draws), colMeans(found), 0.2 * apply(found, 2, sd))
      expect_within(apply(draws, 2, sd) / apply(found, 2, sd), rep(1, ncol(draws)), 0.1)
    }
  })
}
