# Each family's response as a function of a linear predictor near 0, and
# what a change of the response's unit does to the linear predictor.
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
  neg_binomial_2 = list(neg_binomial_2(), function(eta) {
    rnbinom(length(eta), 60, mu = exp(eta + 12))
  }),
  gamma_log = list(
    Gamma("log"), function(eta) rgamma(length(eta), 300, 300 / exp(eta)),
    unit = "shifts"
  ),
  gamma_inverse = list(
    Gamma(), function(eta) rgamma(length(eta), 50, 50 * (eta + 5)),
    unit = "divides"
  ),
  ordinal = list(ordered_logistic(), function(eta) {
    cut(eta + rlogis(length(eta)), c(-99, -1, 1, 99))
  }),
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

# Estimates and standard errors, from base R and the recommended packages.
maximum_likelihood <- function(formula, d, family) {
  if (family$family %in% c("ordered_logistic", "categorical")) {
    return(class_likelihood(formula, d, family))
  }
  x <- model.matrix(formula, d)
  start <- if (family$family != "binomial") qr.coef(qr(x), family$linkfun(d$y + (d$y == 0)) - d$o)
  if (family$link == "inverse") start <- qr.coef(qr(x), rep(1 / mean(d$y), nrow(d)))
  best <- if (family$family == "neg_binomial_2") {
    MASS::glm.nb(formula, d)
  } else {
    glm(formula, family, d, start = start)
  }
  list(estimate = coef(best), se = sqrt(diag(vcov(best))))
}

# By MASS::polr() or by Newton's method, on orthonormal columns.
class_likelihood <- function(formula, d, family) {
  ordinal <- family$family == "ordered_logistic"
  x <- model.matrix(formula, d)
  back <- solve(qr.R(qr(x))) * sqrt(nrow(d))
  d$q <- x %*% back
  if (ordinal) {
    best <- MASS::polr(y ~ q[, -1] + offset(o - mean(o)), d,
      Hess = TRUE, control = list(reltol = 1e-12)
    )
    own <- seq_along(coef(best))
    back <- back[-1, -1]
    covariance <- back %*% vcov(best)[own, own] %*% t(back)
    estimate <- setNames(c(back %*% coef(best)), colnames(x)[-1])
    return(list(estimate = estimate, se = sqrt(diag(covariance))))
  }
  beta <- numeric(2 * ncol(x))
  beta[] <- -qr.coef(qr(d$q), d$o)
  for (step in 1:8) {
    odds <- exp(d$q %*% matrix(beta, ncol = 2) + d$o)
    p <- odds / (1 + rowSums(odds))
    block <- function(a, b) crossprod(d$q, d$q * p[, a] * ((a == b) - p[, b]))
    information <- rbind(cbind(block(1, 1), block(1, 2)), cbind(block(2, 1), block(2, 2)))
    beta <- beta + solve(information, c(crossprod(d$q, outer(as.integer(d$y), 2:3, "==") - p)))
  }
  back <- diag(2) %x% back
  names <- paste0(rep(2:3, each = ncol(x)), ":", colnames(x))
  covariance <- back %*% solve(information, t(back))
  list(estimate = setNames(c(back %*% beta), names), se = sqrt(diag(covariance)))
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
      moved <- transform(d,
        x = (x + 2000) * 10^runif(1, -4, 4), z = (z - 300) / 50, o = scale * (o - 25)
      )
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
      expect_no_warning(fit <- quick_fit(formula, d, case[[1]]))
      best <- suppressWarnings(maximum_likelihood(formula, d, case[[1]]))
      draws <- as.matrix(fit)[, names(best$estimate)]
      expect_within(apply(draws, 2, median), best$estimate, 0.3 * best$se)
      expect_within(apply(draws, 2, sd) / best$se, rep(1, ncol(draws)), 0.12)
    }
  })
}

test_that("cell means, offsets and rare events are left to the data", {
  lake <- data.frame(level = c(LakeHuron), late = time(LakeHuron) > 1920, year = c(time(LakeHuron)))
  for (formula in list(level ~ 0 + late, level ~ late * year, level ~ 0 + year)) {
    expect_near_estimates(expect_no_warning(quick_fit(formula, lake)), lm(formula, lake))
  }
  x <- model.matrix(~ 0 + late + year, lake)
  forms <- list(x, Matrix::Matrix(x[, 1:2], sparse = TRUE), cbind(seven = 7, year = lake$year))
  for (x in c(forms, device_matrix(x, cpu()))) {
    fit <- fit_glm_matrix(x, lake$level, intercept = FALSE, seed = 1, refresh = 0, device = cpu())
    best <- summary(lm(lake$level ~ 0 + as.matrix(x)))$coefficients
    expect_within(coef(fit), best[, 1], 0.2 * best[, 2])
  }
  rare <- data.frame(events = c(1, 0, 2, 1, 0, 2), size = 1e9)
  counted <- quick_fit(events ~ offset(log(size)), rare, poisson())
  tried <- quick_fit(cbind(events, size - events) ~ 1, rare, binomial())
  for (fit in list(counted, tried)) expect_within(6e9 * mean(exp(as.matrix(fit))), 6, 1)
})

test_that("several responses and a process's mean follow units and origins too", {
  withr::local_seed(1)
  d <- default_data(default_cases$gaussian, 24)
  d$v <- d$y + rnorm(24)
  moved <- transform(d, x = 1e3 * (x + 500), y = y / 100 + 40, v = 30 * v - 1e4, z = 7 * z + 90)
  formula <- cbind(y, v) ~ 0 + f + x * z
  means <- lapply(list(d, moved), function(d) {
    posterior_epred(quick_fit(formula, d, multi_normal()), d[1:4, ])
  })
  expect_same_posterior((means[[2]][, , 1] - 40) * 100, means[[1]][, , 1], "first response")
  expect_same_posterior((means[[2]][, , 2] + 1e4) / 30, means[[1]][, , 2], "second response")
  for (mean in list(~ 0 + f * x, ~ x + I(x^2))) {
    means <- lapply(list(d, moved), function(d) {
      fit <- fit_gp(y ~ z, d, mean = mean, seed = 1, refresh = 0, device = cpu())
      draws <- as.matrix(fit)
      x <- model.matrix(mean, d)[1:4, ]
      cbind(draws[, colnames(x)] %*% t(x), draws[, c("magnitude", "sigma")])
    })
    origins <- rep(c(40, 0), c(4, 2) * nrow(means[[2]]))
    expect_same_posterior((means[[2]] - origins) * 100, means[[1]], deparse1(mean))
  }
})

test_that("hs() with no scales follows units, and with scales means them", {
  withr::local_seed(2)
  d <- default_data(default_cases$gaussian, 64)
  moved <- transform(d, y = 1e4 * y + 1e6, x = x / 1e3 + 5, z = 200 * z)
  fits <- lapply(list(d, moved), function(d) quick_fit(y ~ x * f + z, d, prior = hs()))
  eta <- (linear_draws(fits[[2]], moved) - 1e6) / 1e4
  expect_same_posterior(eta, linear_draws(fits[[1]], d), "the horseshoe")
  spelt <- hs(global_scale = 0.01, slab_scale = 2.5)
  expect_null(prior_summary(quick_fit(y ~ x, d, prior = spelt))$prior$adjusted_scale)
  skip_if_not_installed("rstanarm")
  theirs <- quick_fit(y ~ x, d, prior = rstanarm::hs(slab_scale = 2.5))
  expect_null(prior_summary(theirs)$prior$adjusted_scale)
})

test_that("centred terms give back the coefficients of the formula as written", {
  withr::local_seed(3)
  d <- data.frame(x = rnorm(200, 3), z = rnorm(200, -2), f = gl(3, 1, 200))
  d$h <- gl(4, 50, ordered = TRUE)
  d$m <- cbind(a = rnorm(200, 1), b = rnorm(200, 2))
  d$y <- rnorm(200)
  closed <- list(
    y ~ x * z * f, y ~ f / x, y ~ 0 + f * h * x, y ~ (f * h) / (x + z), y ~ m * h + z,
    y ~ poly(x, 3, raw = TRUE) * f, y ~ I(x / 10) + I(x^2 / 100) + z + I(2 * x * z),
    y ~ h + f + f:h + f:h:x, y ~ x + x:z
  )
  for (formula in c(closed, y ~ x:z, y ~ I(x^2))) {
    inputs <- formula_inputs(formula, d, resolve_family(gaussian), list(na_action = na.omit), 1)
    model <- inputs$model
    at <- centring_points(model$fixed, model, inputs$frame, NULL, alone = FALSE)
    expect_identical(length(at) > 0, list(formula) %in% closed, label = deparse1(formula))
    frame <- centre_frame(inputs$frame, model$fixed, model, at)
    design <- block_design(model$fixed, model$codings, frame)
    centred <- cbind(if (model$intercept) 1, design_matrix(design))
    basis <- t(uncentre_block(diag(ncol(centred)), model$fixed, model, at))
    expect_equal(unname(model.matrix(formula, d) %*% basis), centred, label = deparse1(formula))
  }
})

test_that("dispersions and group standard deviations are left to the data", {
  skip_if_not_installed("MASS")
  formula <- Volume ~ log(Girth) + log(Height)
  expect_within(se(quick_fit(formula, trees, Gamma("log")))[2] / 0.074, 1.03, 0.08)
  formula <- Claims ~ District + Group + Age + offset(log(Holders))
  fit <- expect_no_warning(quick_fit(formula, MASS::Insurance, neg_binomial_2()))
  expect_within(se(fit)[["District2"]] / 0.043, 1.1, 0.15)
  withr::local_seed(4)
  d <- data.frame(g = gl(40, 4))
  effects <- c(scale(rnorm(40)))[d$g]
  cases <- list(
    list(500 + 85 * effects + rnorm(160), gaussian(), 85),
    list(rpois(160, exp(12 + 4 * effects)), poisson(), 4),
    list(rgamma(160, 400, 400 * (5 + effects)) * 1e6, Gamma(), 1e-6),
    list(exp(-9 + effects) * rnorm(160, 1, 0.001), gaussian("log"), 1)
  )
  for (case in cases) {
    d$y <- case[[1]]
    fit <- expect_no_warning(quick_fit(y ~ (1 | g), d, case[[2]]))
    expect_within(sqrt(median(as.matrix(fit, pars = "Sigma"))) / case[[3]], 1.02, 0.06)
  }
})

test_that("rows of weight 0 have no say, and whole counts are rows repeated", {
  withr::local_seed(5)
  for (case in default_cases[c("gaussian", "poisson", "gamma_inverse", "ordinal")]) {
    d <- default_data(case, 40, 0.3)
    d$w <- rep(c(1, 0, 3, 1, 9), 8)
    d[d$w == 0, c("x", "o")] <- -9999
    if (is.numeric(d$y)) d$y[d$w == 0] <- 99999
    formula <- y ~ x * f + offset(o) + (x | g)
    repeated <- d[rep(1:40, d$w), ]
    fits <- list(
      quick_fit(formula, d, case[[1]], weights = w), quick_fit(formula, repeated, case[[1]])
    )
    tables <- lapply(fits, function(fit) fit$model$priors[-1])
    expect_equal(tables[[1]], tables[[2]])
    expect_same_posterior(as.matrix(fits[[1]]), as.matrix(fits[[2]]), case[[1]]$family)
  }
})

test_that("small and separated data sample cleanly", {
  withr::local_seed(6)
  for (case in default_cases[names(default_cases) != "gamma_inverse"]) {
    for (rows in c(8, 16)) {
      expect_no_warning(quick_fit(y ~ x, default_data(case, rows), case[[1]], draws = 2000))
    }
  }
  d <- data.frame(x = rnorm(24), f = gl(2, 12), g = gl(3, 8), count = rpois(24, 4))
  expect_no_warning(quick_fit(x > 0 ~ x * f, d, binomial()))
  expect_no_warning(quick_fit(g == 1 ~ 0 + g, d, binomial()))
  expect_no_warning(quick_fit(count ~ x, d, neg_binomial_2()))
  expect_no_warning(quick_fit(count ~ x + (x | g), d))
  expect_no_warning(quick_fit(count + 1 ~ x, d[1:3, ], Gamma("log")))
})

test_that("few rows' coefficients and their dispersion have the posterior that quadrature gives", {
  d <- data.frame(y = c(31, 52, 40, 9))
  grid <- expand.grid(mean = seq(-2, 9, by = 0.02), aux = seq(-6, 5, by = 0.04))
  cases <- list(
    list(Gamma("log"), function(y, mu, aux) dgamma(y, aux, aux / mu, log = TRUE)),
    list(neg_binomial_2(), function(y, mu, aux) dnbinom(y, aux, mu = mu, log = TRUE))
  )
  for (case in cases) {
    density <- dnorm(grid$mean, 3, 1, log = TRUE) + dexp(exp(grid$aux), 0.2, log = TRUE) + grid$aux
    for (y in d$y) density <- density + case[[2]](y, exp(grid$mean), exp(grid$aux))
    wanted <- cov.wt(grid, exp(density - max(density)), method = "ML")
    fit <- quick_fit(y ~ 1, d, case[[1]],
      prior_intercept = normal(3, 1), prior_aux = exponential(0.2), draws = 4000
    )
    draws <- cbind(as.matrix(fit)[, 1], log(as.matrix(fit)[, 2]))
    sds <- sqrt(diag(wanted$cov))
    expect_within(colMeans(draws), wanted$center, 0.05 * sds)
    expect_within(apply(draws, 2, sd), sds, 0.05 * sds)
  }
})

test_that("default priors widen where informative data contradict them", {
  withr::local_seed(7)
  agrees <- function(formula, d, family = gaussian(), within = 0.35, ...) {
    d$w <- d$w %||% 1
    best <- suppressWarnings(glm(formula, family, d, weights = w, ...))
    reading <- if (family$family == "gaussian") "precisions"
    fit <- expect_no_warning(quick_fit(formula, d, family, weights = w, weights_are = reading))
    expect_within(coef(fit), coef(best), within * sqrt(diag(vcov(best))))
  }
  years <- data.frame(year = 1990:2019, square = (1990:2019)^2, a = rep(0:1, 15))
  years$y <- (years$year - 2005)^2 / 20 + rnorm(30)
  agrees(y ~ year + square, years)
  agrees(y ~ year + log(year), years)
  years$count <- rpois(30, exp(3 + 0.1 * (years$year - 2000) + years$a))
  agrees(count ~ 0 + a + year + I(1 - a), years, poisson())
  decay <- data.frame(x = rep(c(0, 1, 2, 4, 8, 24, 48, 168), 3))
  decay$y <- exp(4 - 0.6 * decay$x) + rnorm(24, 0, 3)
  agrees(y ~ x, decay, gaussian("log"), start = c(4, -0.6))
  agrees(y ~ x, transform(decay, y = rpois(24, exp(4 - 0.6 * x))), poisson())
  doses <- data.frame(x = c(0, 1, 100), s = c(100, 160, 1), n = c(400, 400, 1))
  agrees(cbind(s, n - s) ~ x, doses, binomial())
  stray <- data.frame(x = c(rnorm(30), 1e4), w = c(rep(1, 30), 1e-12))
  agrees(y ~ x, transform(stray, y = c(2 * x[1:30] + rnorm(30), 0)))
  skewed <- data.frame(x = rlnorm(800, 0, 2.5))
  skewed$y <- cut(skewed$x + rlogis(800), c(-Inf, 0.5, 2, Inf))
  expect_within(coef(quick_fit(y ~ x, skewed, ordered_logistic()))[["x"]], 1, 0.25)

  formula <- y ~ year + square
  kept <- quick_fit(formula, years, checkpoint = withr::local_tempfile())
  expect_identical(kept$draws, quick_fit(formula, years)$draws)
  expect_identical(prior_summary(quick_fit(formula, years, prior_PD = TRUE)), prior_summary(kept))
  separated <- quick_fit(year > 2004 ~ year, years, binomial())
  expect_equal(prior_summary(separated)$prior$adjusted_scale, 2.5 / sd(years$year))
})

test_that("studies that agree by chance keep the width that their errors give", {
  studies <- data.frame(y = c(0.3, 0.35, 0.32), v = c(0.04, 0.05, 0.06), study = gl(3, 1))
  fit <- function(formula) {
    quick_fit(formula, studies,
      weights = 1 / v, weights_are = "precisions", prior_aux = constant(1)
    )
  }
  exact <- 1 / sqrt(sum(1 / studies$v))
  expect_within(sd(as.matrix(fit(y ~ 1))[, 1]) / exact, 1, 0.06)
  expect_gt(sd(as.matrix(fit(y ~ (1 | study)))[, 1]), 1.2 * exact)
})

test_that("a slab far narrower than the data's slope is named", {
  d <- transform(cars[1:25, ], dist = 1e4 * dist + 3e4 * speed)
  expect_warning(
    suppressWarnings(quick_fit(dist ~ speed, d, prior = hs(global_scale = 0.1)), "clbayes_low_ess"),
    "speed",
    class = "clbayes_prior_tail"
  )
})
