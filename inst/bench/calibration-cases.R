# The models that calibration.R and the tests calibrate. A case is a function of the sampling
# options. It simulates from its prior and gives the `truth`, the `fit`, and `score`: a function of
# the parameters that depends on the data, so that a sampler which ignored them would fail too.

#' A design of two centred columns, so that the intercept is that at the means
#' @param rows A whole number.
calibration_design <- function(rows) {
  x <- scale(matrix(stats::rnorm(2 * rows), rows), scale = FALSE)
  data.frame(a = x[, 1], b = x[, 2], g = factor(rep_len(1:6, rows)), h = gl(4, rows / 4))
}

#' Simulated group effects
#' @param data A result of `calibration_design()`.
#' @param kind "none", "crossed", "nested" or "slopes".
#' @param unit A number: sigma, or 1.
#' @returns A list: formula `terms`, the `truth` by name, and the effects' part of `eta`.
calibration_groups <- function(data, kind, unit) {
  if (kind == "none") {
    return(list(eta = 0))
  }
  spread <- stats::rgamma(2, 3, scale = 0.25 * unit)
  if (kind != "slopes") {
    g <- stats::rnorm(nlevels(data$g), sd = spread[1])
    h <- stats::rnorm(4, sd = spread[2])
    truth <- c(
      `Sigma[g:(Intercept),(Intercept)]` = spread[1]^2, `b[(Intercept) g:1]` = g[1],
      `Sigma[h:(Intercept),(Intercept)]` = spread[2]^2, `b[(Intercept) h:1]` = h[1]
    )
    return(list(terms = c("(1 | g)", "(1 | h)"), truth = truth, eta = g[data$g] + h[data$h]))
  }
  share <- stats::runif(1)
  covariance <- diag(2 * spread[1]^2 * c(share, 1 - share))
  covariance[2:3] <- stats::runif(1, -1, 1) * sqrt(prod(diag(covariance)))
  effects <- matrix(stats::rnorm(12), 6) %*% chol(covariance)
  truth <- c(
    `Sigma[g:(Intercept),(Intercept)]` = covariance[1], `Sigma[g:a,(Intercept)]` = covariance[2],
    `Sigma[g:a,a]` = covariance[4], `b[a g:1]` = effects[1, 2]
  )
  list(terms = "(a | g)", truth = truth, eta = effects[data$g, 1] + effects[data$g, 2] * data$a)
}

#' A case with one linear predictor
#' @param family A family.
#' @param respond A function of the linear predictor and the auxiliary parameter that draws y.
#' @param aux A string: the auxiliary parameter's name, if any.
#' @param groups As `kind` in `calibration_groups()`.
#' @param intercept,slope Numbers: the intercept's prior mean, and the priors' scale.
#' @param horseshoe A flag.
regression_case <- function(family, respond, aux = NULL, groups = "none", intercept = 0.5,
                            slope = 0.7, horseshoe = FALSE) {
  function(...) {
    data <- calibration_design(32)
    if (groups == "nested") data$g <- gl(8, 4)
    scale <- 4 / stats::rgamma(1, 4)
    unit <- if (family$family == "gaussian") scale else 1
    sd <- slope
    if (horseshoe) {
      local <- abs(stats::rcauchy(2) * stats::rcauchy(1)) * 0.3 * unit
      sd <- 1 / sqrt(1 / local^2 + stats::rgamma(1, 2, 2))
    }
    beta <- c(stats::rnorm(1, intercept, slope), stats::rnorm(2, sd = sd))
    names(beta) <- c("(Intercept)", "a", "b")
    effects <- calibration_groups(data, groups, unit)
    x <- cbind(1, data$a, data$b)
    data$y <- respond(drop(x %*% beta) + effects$eta, scale)
    priors <- list(
      prior = if (horseshoe) clbayes::hs(1, 1, 0.3, 4, 1) else clbayes::normal(0, slope),
      prior_intercept = clbayes::normal(intercept, slope)
    )
    if (!is.null(aux)) priors$prior_aux <- clbayes::inv_gamma(4, 4)
    if (groups != "none") priors$prior_covariance <- clbayes::decov(shape = 3, scale = 0.25)
    formula <- stats::reformulate(c("a", "b", effects$terms), "y")
    list(
      truth = c(beta, stats::setNames(scale[length(aux)], aux), effects$truth),
      fit = do.call(clbayes::fit_glm, c(list(formula, data, family, ...), priors)),
      score = function(theta) sum(as.matrix(data$y)[, 1] * x %*% theta[1:3])
    )
  }
}

# A case with Student's t errors, and crossed group terms.
robust_case <- function(...) { # nolint: object_usage_linter. fit_glm() reads gamma() as a prior.
  data <- calibration_design(32)
  sigma <- 4 / stats::rgamma(1, 4)
  nu <- stats::qgamma(stats::runif(1, stats::pgamma(1, 3, 0.5), 1), 3, 0.5)
  beta <- stats::setNames(stats::rnorm(3), c("(Intercept)", "a", "b"))
  effects <- calibration_groups(data, "crossed", sigma)
  x <- cbind(1, data$a, data$b)
  data$y <- drop(x %*% beta) + effects$eta + sigma * stats::rt(32, nu)
  fit <- clbayes::fit_glm(y ~ a + b + (1 | g) + (1 | h), data, "student", ...,
    prior = clbayes::normal(0, 1), prior_intercept = clbayes::normal(0, 1),
    prior_aux = list(sigma = clbayes::inv_gamma(4, 4), nu = gamma(shape = 3, rate = 0.5)),
    prior_covariance = clbayes::decov(shape = 3, scale = 0.25)
  )
  list(
    truth = c(beta, sigma = sigma, nu = nu, effects$truth), fit = fit,
    score = function(theta) sum(data$y * x %*% theta[1:3])
  )
}

#' A case with a response in three classes
#' @param ordered A flag.
#' @param groups As `kind` in `calibration_groups()`. Only for an ordered response.
class_case <- function(ordered, groups = "none") {
  function(...) {
    # A class that does not occur would change the model, and redrawing everything keeps the ranks
    # uniform, since the condition is on the data alone.
    repeat {
      data <- calibration_design(40)
      x <- cbind(1, data$a, data$b)
      beta <- matrix(stats::rnorm(6), 3)
      effects <- calibration_groups(data, groups, 1)
      y <- if (ordered) {
        1 + findInterval(x[, -1] %*% beta[-1, 1] + effects$eta + stats::rlogis(40), sort(beta[1, ]))
      } else {
        max.col(cbind(0, x %*% beta) - log(stats::rexp(120)))
      }
      if (length(unique(y)) == 3) break
    }
    data$y <- factor(y)
    truth <- if (ordered) {
      stats::setNames(c(beta[-1, 1], sort(beta[1, ])), c("a", "b", "1|2", "2|3"))
    } else {
      stats::setNames(c(beta), paste0(rep(2:3, each = 3), ":", c("(Intercept)", "a", "b")))
    }
    family <- if (ordered) clbayes::ordered_logistic() else clbayes::categorical()
    priors <- list(prior = clbayes::normal(0, 1), prior_intercept = clbayes::normal(0, 1))
    if (groups != "none") priors$prior_covariance <- clbayes::decov(shape = 3, scale = 0.25)
    formula <- stats::reformulate(c("a", "b", effects$terms), "y")
    list(
      truth = c(truth, effects$truth),
      fit = do.call(clbayes::fit_glm, c(list(formula, data, family, ...), priors)),
      score = function(theta) sum((y == 2 + ordered) * x[, -1] %*% theta[2:3 - ordered])
    )
  }
}

#' Three normal responses with correlated errors
#' @param ... Sampling options.
responses_case <- function(...) {
  # The density of LKJ(2) is proportional to the determinant, which is at most 1.
  repeat {
    correlation <- diag(3)
    correlation[c(2, 3, 6)] <- correlation[c(4, 7, 8)] <- stats::runif(3, -1, 1)
    if (stats::runif(1) < det(correlation)) break
  }
  sigma <- 4 / stats::rgamma(3, 4)
  beta <- matrix(stats::rnorm(9), 3)
  data <- calibration_design(16)
  x <- cbind(1, data$a, data$b)
  y <- x %*% beta + matrix(stats::rnorm(48), 16) %*% chol(correlation) %*% diag(sigma)
  data[c("u", "v", "w")] <- y
  truth <- c(beta[, 1], beta[2, 3], sigma, correlation[c(2, 3, 6)])
  names(truth) <- c(
    "u:(Intercept)", "u:a", "u:b", "w:a", "sigma[u]", "sigma[v]", "sigma[w]",
    "cor[v,u]", "cor[w,u]", "cor[w,v]"
  )
  fit <- clbayes::fit_glm(cbind(u, v, w) ~ a + b, data, clbayes::multi_normal(), ...,
    prior = clbayes::normal(0, 1), prior_intercept = clbayes::normal(0, 1),
    prior_aux = clbayes::inv_gamma(4, 4), prior_covariance = clbayes::decov(regularization = 2)
  )
  list(truth = truth, fit = fit, score = function(theta) sum(y[, 1] * x %*% theta[1:3]))
}

#' A Gaussian process with a constant mean
#' @param ... Sampling options.
process_case <- function(...) {
  truth <- c(stats::rnorm(1), 4 / stats::rgamma(3, 5) * c(1, 1, 0.4))
  names(truth) <- c("(Intercept)", "magnitude", "lengthscale", "sigma")
  x <- stats::runif(20, 0, 6)
  covariance <- function(theta) {
    theta[2]^2 * exp(-outer(x, x, "-")^2 / (2 * theta[3]^2)) + diag(theta[4]^2, 20)
  }
  y <- truth[1] + drop(stats::rnorm(20) %*% chol(covariance(truth)))
  fit <- clbayes::fit_gp(y ~ x, data.frame(x, y), ...,
    prior_intercept = clbayes::normal(0, 1), prior_magnitude = clbayes::inv_gamma(5, 4),
    prior_lengthscale = clbayes::inv_gamma(5, 4), prior_aux = clbayes::inv_gamma(5, 1.6)
  )
  score <- function(theta) sum((y - theta[1]) * solve(covariance(theta), y - theta[1]))
  list(truth = truth, fit = fit, score = score)
}

#' A positive mean of normal data, sampled as its log through `fit_density()`
#' @param jacobian A number: 1 is right, and counting it twice is a mistake that must be caught.
log_scale_case <- function(jacobian) {
  function(..., device) {
    mean <- stats::rexp(1)
    y <- stats::rnorm(1, mean, 3)
    density <- function(theta) {
      mean <- exp(theta[[1]])
      list(
        value = jacobian * theta[[1]] - mean - (y - mean)^2 / 18,
        gradient = jacobian + mean * ((y - mean) / 9 - 1)
      )
    }
    fit <- clbayes::fit_density(density, c(log_mean = 0), ...)
    list(truth = c(log_mean = log(mean)), fit = fit, score = function(theta) y * theta[[1]])
  }
}

calibration_cases <- local({
  normal_noise <- function(inverse) function(eta, aux) stats::rnorm(length(eta), inverse(eta), aux)
  binary <- function(link, ...) {
    family <- stats::binomial(link)
    respond <- function(eta, aux) stats::rbinom(length(eta), 1, family$linkinv(eta))
    regression_case(family, respond, ...)
  }
  sizes <- function(link, ...) {
    family <- stats::Gamma(link)
    respond <- function(eta, aux) stats::rgamma(length(eta), aux, aux / family$linkinv(eta))
    regression_case(family, respond, "shape", ...)
  }
  linear <- function(...) regression_case(stats::gaussian(), normal_noise(identity), "sigma", ...)
  counts <- function(...) {
    regression_case(stats::poisson(), function(eta, aux) stats::rpois(length(eta), exp(eta)), ...)
  }
  dispersed <- function(eta, aux) stats::rnbinom(length(eta), aux, mu = exp(eta))
  overdispersed <- function(...) {
    regression_case(clbayes::neg_binomial_2(), dispersed, "reciprocal_dispersion", ...)
  }
  of_five <- function(eta, aux) {
    successes <- stats::rbinom(length(eta), 5, stats::plogis(eta))
    cbind(successes, 5 - successes)
  }
  list(
    gaussian = linear(), student = robust_case,
    gaussian_log = regression_case(stats::gaussian("log"), normal_noise(exp), "sigma", slope = 0.4),
    logit = binary("logit"), probit = binary("probit"), cloglog = binary("cloglog"),
    binomial_trials = regression_case(stats::binomial(), of_five),
    poisson = counts(), neg_binomial_2 = overdispersed(),
    gamma_log = sizes("log"), gamma_inverse = sizes("inverse", intercept = 3, slope = 0.15),
    ordered_logistic = class_case(TRUE), categorical = class_case(FALSE),
    multi_normal = responses_case,
    gaussian_slopes = linear(groups = "slopes"),
    logit_crossed = binary("logit", groups = "crossed"),
    poisson_slopes = counts(groups = "slopes"), ordered_crossed = class_case(TRUE, "crossed"),
    neg_binomial_2_nested = overdispersed(groups = "nested"),
    horseshoe = linear(horseshoe = TRUE), horseshoe_logit = binary("logit", horseshoe = TRUE),
    gaussian_process = process_case,
    jacobian = log_scale_case(1), wrong_jacobian = log_scale_case(2)
  )
})

#' The ranks, from 0 to 99, of the true values among thinned draws
#' @param case One of `calibration_cases`.
#' @param replications A whole number.
#' @param device A device.
#' @param seed A whole number, which is added to each replication's number to give its seed.
#' @param chains A divisor of 99. The chains share 594 draws, of which every sixth is kept.
#' @returns A matrix with a row for each quantity and a column for each replication.
calibration_ranks <- function(case, replications, device, seed = 0, chains = 3) {
  stopifnot("`chains` must be a divisor of 99" = 99 %% chains == 0)
  sapply(seq_len(replications), function(replication) {
    set.seed(seed + replication)
    run <- suppressWarnings(
      case(chains = chains, draws = 594 / chains, refresh = 0, device = device),
      classes = "clbayes_warning"
    )
    draws <- as.matrix(run$fit)[seq(6, 594, by = 6), names(run$truth), drop = FALSE]
    c(rowSums(t(draws) < run$truth), score = sum(apply(draws, 1, run$score) < run$score(run$truth)))
  })
}

#' How many ranks fall in each of `bins` equal bins
#' @param ranks A result of `calibration_ranks()`.
#' @param bins A divisor of 100.
rank_counts <- function(ranks, bins = 20) {
  t(apply(ranks, 1, function(rank) tabulate(1 + rank %/% (100 / bins), bins)))
}

#' Pearson's test of each quantity's counts against the uniform
#' @param counts A result of `rank_counts()`.
uniformity_p_values <- function(counts) {
  expected <- rowMeans(counts)
  stats::pchisq(rowSums((counts - expected)^2 / expected), ncol(counts) - 1, lower.tail = FALSE)
}

#' Each bin's normal score and its square, in whole tenths so that their sums have exact laws
#' @param bins A whole number.
bin_scores <- function(bins) {
  z <- stats::qnorm((seq_len(bins) - 0.5) / bins)
  list(location = round(10 * (z - z[1])), width = round(10 * z^2))
}

#' The probabilities that the ranks' scores sum to 0, 1, 2 and so on
#' @param scores An element of `bin_scores()`.
#' @param probabilities Those of the bins.
#' @param replications A whole number.
score_sum_law <- function(scores, probabilities, replications) {
  one <- double(stats::nextn(replications * max(scores) + 1))
  one[sort(unique(scores)) + 1] <- rowsum(probabilities, scores)
  pmax(Re(stats::fft(stats::fft(one)^replications, inverse = TRUE)) / length(one), 0)
}

#' The two-sided p-value of each such sum, if the ranks are uniform
#' @inheritParams score_sum_law
score_sum_p_values <- function(scores, replications) {
  law <- score_sum_law(scores, rep(1 / length(scores), length(scores)), replications)
  pmin(1, 2 * pmin(cumsum(law), rev(cumsum(rev(law)))))
}

#' Test each quantity for a bias and for a wrong width, which Pearson's test is slow to see
#' @inheritParams uniformity_p_values
#' @returns A matrix of p-values with the columns `location` and `width`.
moment_p_values <- function(counts) {
  do.call(cbind, lapply(bin_scores(ncol(counts)), function(scores) {
    score_sum_p_values(scores, sum(counts[1, ]))[1 + counts %*% scores]
  }))
}

#' The probability that one of those tests rejects independent draws from a wrong normal posterior
#' @param test "location" or "width".
#' @param shift,width Numbers: the draws' error in location, and their sd, in the posterior's sds.
#' @param replications A whole number.
#' @param level A number: the p-value below which the test rejects.
calibration_power <- function(test, shift, width, replications, level) {
  truth <- stats::qnorm(stats::ppoints(2000))
  ranks <- rowMeans(outer(0:99, stats::pnorm(truth, shift, width), stats::dbinom, size = 99))
  scores <- bin_scores(100)[[test]]
  sum(score_sum_law(scores, ranks, replications)[score_sum_p_values(scores, replications) < level])
}
