# Posteriors with several modes, and their exact marginals by quadrature. A case is a list: `fit`, a
# function of further arguments, and `truth`, with a list of `grid` and `below` for some parameters.

log_total <- function(x) max(x) + log(sum(exp(x - max(x))))

# The distribution function at the upper edges of the cells about the points of `grid`.
marginal <- function(grid, log_mass) {
  below <- cumsum(exp(log_mass - log_total(log_mass)))
  list(grid = grid[-1] - diff(grid) / 2, below = below[-length(grid)])
}

# The largest gap between the distribution functions of a fit's draws and of the truth.
mode_gap <- function(case, fit = case$fit()) {
  draws <- as.matrix(fit)
  max(vapply(names(case$truth), function(name) {
    max(abs(stats::ecdf(draws[, name])(case$truth[[name]]$grid) - case$truth[[name]]$below))
  }, 0))
}

# The case, between two values of its one argument, in which 30% of a parameter is below `cut`.
split_case <- function(make, range, name, cut) {
  excess <- function(value) {
    truth <- make(value)$truth[[name]]
    stats::approx(truth$grid, truth$below, cut)$y - 0.3
  }
  make(stats::uniroot(excess, range, tol = diff(range) / 1000)$root)
}

prior_density <- function(prior, x) {
  switch(prior$dist,
    normal = dnorm(x, prior$location, prior$scale, log = TRUE),
    t = dt((x - prior$location) / prior$scale, prior$df, log = TRUE),
    laplace = -abs(x - prior$location) / prior$scale,
    exponential = ifelse(x > 0, -x / prior$scale, -Inf),
    inv_gamma = -(prior$shape + 1) * log(x) - prior$scale / x
  )
}

# The density of `slopes` (rows) for each unit of the global scale (columns), with 1 degree of
# freedom in the local and the global scale. The log of their product has the density u / sinh(u).
horseshoe_density <- function(prior, slopes, units = 1) {
  product <- seq(-12.05, 40, by = 0.1)
  slab <- log(prior$slab_scale) + seq(-2, 30, by = 0.1)
  weights <- outer(product / sinh(product), exp(
    -prior$slab_df * (slab - slab[1] + prior$slab_scale^2 / exp(2 * slab) / 2)
  ))
  logs <- seq(-30, 32, by = 0.1)
  mixing <- vapply(units, function(unit) {
    scale <- -log(outer((prior$global_scale * unit * exp(product))^-2, exp(-2 * slab), "+")) / 2
    sums <- rowsum(c(weights), pmax(round((c(scale) - logs[1]) / 0.1) + 1, 1))
    replace(0 * logs, as.integer(rownames(sums)), sums)
  }, logs)
  log(outer(slopes, exp(logs), dnorm, mean = 0) %*% mixing)
}

# Points that resolve a spike at zero and the likelihood's peak, with their cells' log widths.
slope_grid <- function(estimate, se) {
  spike <- exp(seq(-24, log(3 * abs(estimate) + 50 * se), by = 0.04))
  points <- sort(c(-spike, spike, estimate + 2 * se * sinh(seq(-6, 6, by = 0.04))))
  list(points = points, log_width = log(c(0, diff(points)) + c(diff(points), 0)))
}

mode_fit <- function(formula, data, settings) {
  function(..., seed = 1, device = cpu(1)) {
    arguments <- list(formula, data, ..., seed = seed, device = device, refresh = 0)
    do.call(fit_glm, c(arguments, settings))
  }
}

standard_normals <- function(count, seed) withr::with_seed(seed, c(scale(rnorm(count))))

# y = slope x + noise, where x has the spread `unit`.
linear_case <- function(prior, slope, rows = 50, noise = 1, unit = 1,
                        prior_aux = cauchy(0, 5 * noise)) {
  x <- unit * standard_normals(rows, 1)
  y <- slope * x + noise * standard_normals(rows, 2)
  estimate <- sum(x * y) / sum(x^2)
  b <- slope_grid(estimate, noise / sqrt(sum(x^2)))
  sigmas <- exp(seq(log(noise / 8), log(8 * sd(y) + 2 * prior_aux$location), by = 0.2 / sqrt(rows)))
  squares <- sum((y - estimate * x)^2) + (b$points - estimate)^2 * sum(x^2)
  density <- outer(squares, -0.5 / sigmas^2) + b$log_width +
    rep((1 - rows) * log(sigmas) + prior_density(prior_aux, sigmas), each = length(squares)) +
    if (prior$dist == "hs") {
      knots <- seq(log(min(sigmas)), log(max(sigmas)) + 0.2, by = 0.2)
      horseshoe_density(prior, b$points, exp(knots))[, 1 + round((log(sigmas) - knots[1]) / 0.2)]
    } else {
      prior_density(prior, b$points)
    }
  mass <- exp(density - max(density))
  list(
    fit = mode_fit(y ~ 0 + x, data.frame(x, y), list(prior = prior, prior_aux = prior_aux)),
    truth = list(
      x = marginal(b$points, log(rowSums(mass))), sigma = marginal(sigmas, log(colSums(mass)))
    )
  )
}

# y = level + noise, with or without a slope under a flat prior.
intercept_case <- function(prior, level, rows = 8, formula = y ~ 1) {
  data <- data.frame(x = standard_normals(rows, 1), y = level + qnorm(ppoints(rows)))
  least <- lm(formula, data)
  b <- slope_grid(level, 1 / sqrt(rows))
  sigmas <- exp(seq(-3, log(20 * level), by = 0.03))
  density <- outer(deviance(least) + rows * (b$points - level)^2, -0.5 / sigmas^2) + outer(
    b$log_width + prior_density(prior, b$points), -least$df.residual * log(sigmas) - sigmas / level,
    "+"
  )
  settings <- list(prior = NULL, prior_intercept = prior, prior_aux = exponential(1 / level))
  list(
    fit = mode_fit(formula, data, settings),
    truth = list("(Intercept)" = marginal(b$points, log(rowSums(exp(density - max(density))))))
  )
}

# A few Poisson events in a short exposure, whose log rate is `level`.
rare_case <- function(prior, level, events = 3) {
  logs <- seq(-5, level + 4, by = 0.005)
  data <- data.frame(y = rep(0:1, c(10, events)), exposure = events / (10 + events) / exp(level))
  density <- events * (logs - exp(logs - level)) + prior_density(prior, logs)
  settings <- list(family = poisson(), prior_intercept = prior)
  list(
    fit = mode_fit(y ~ offset(log(exposure)), data, settings),
    truth = list("(Intercept)" = marginal(logs, density))
  )
}

# Three ordered classes with these `counts`, whose cutpoints an offset moves to about `level`.
cutpoint_case <- function(prior, level, counts = c(2, 1, 2)) {
  cuts <- seq(-4, level + 8, by = 0.02)
  below <- plogis(cuts - level)
  own <- prior_density(prior, cuts)
  density <- counts[2] * log(pmax(-outer(below, below, "-"), 0)) +
    outer(own + counts[1] * log(below), own + counts[3] * log1p(-below), "+")
  mass <- exp(density - max(density))
  data <- data.frame(y = ordered(rep(1:3, counts)), level)
  settings <- list(family = ordered_logistic(), prior_intercept = prior)
  list(
    fit = mode_fit(y ~ offset(level), data, settings),
    truth = list(
      "1|2" = marginal(cuts, log(rowSums(mass))), "2|3" = marginal(cuts, log(colSums(mass)))
    )
  )
}

# Student's t about one location, where `far` of the rows lie in a cluster at `distance`.
cluster_case <- function(far, distance, rows = 40, prior = normal(0, 100)) {
  y <- c(qnorm(ppoints(rows - far)), distance + qnorm(ppoints(far)))
  locations <- sort(unique(c(seq(-2, 3, by = 0.04), distance * seq(-0.3, 1, by = 0.01))))
  sigmas <- exp(seq(-1.5, log(distance) + 1, by = 0.06))
  widths <- c(0, diff(locations)) + c(diff(locations), 0)
  mass <- 0
  for (nu in 1 + exp(seq(-7, 5, by = 0.5))) {
    density <- outer(
      log(widths) + prior_density(prior, locations), (1 - rows) * log(sigmas) - sigmas / 50, "+"
    ) + rows * dt(0, nu, log = TRUE) + dgamma(nu, 2, 0.1, log = TRUE) + log(nu - 1)
    for (value in y) {
      density <- density - (nu + 1) / 2 * log1p(outer((value - locations)^2 / nu, sigmas^-2))
    }
    mass <- mass + exp(density + rows * log(distance))
  }
  settings <- list(
    family = "student", prior_intercept = prior, prior_aux = list(sigma = exponential(1 / 50))
  )
  list(
    fit = mode_fit(y ~ 1, data.frame(y), settings),
    truth = list(
      "(Intercept)" = marginal(locations, log(rowSums(mass))),
      sigma = marginal(sigmas, log(colSums(mass)))
    )
  )
}

logistic_case <- function(prior, effect, rows = 200, unit = 1) {
  x <- unit * standard_normals(rows, 1)
  y <- as.numeric(effect * x / unit > qlogis(withr::with_seed(2, sample(ppoints(rows)))))
  estimate <- coef(summary(glm(y ~ 0 + x, binomial)))
  b <- slope_grid(estimate[1], estimate[2])
  density <- colSums(plogis(outer((2 * y - 1) * x, b$points), log.p = TRUE)) + b$log_width +
    (if (prior$dist == "hs") horseshoe_density else prior_density)(prior, b$points)
  list(
    fit = mode_fit(y ~ 0 + x, data.frame(x, y), list(family = binomial(), prior = prior)),
    truth = list(x = marginal(b$points, c(density)))
  )
}

# Negative binomial counts about `level`, whose dispersion can explain a mean that is far off.
count_case <- function(prior, level, rows = 30) {
  y <- qnbinom(ppoints(rows), size = 20, mu = level)
  logs <- seq(-4, log(level) + 3, by = 0.01)
  sizes <- exp(seq(-10, 6, by = 0.04))
  density <- outer(prior_density(prior, logs), log(sizes) - sizes / 10, "+")
  for (count in y) {
    density <- density + outer(exp(logs), sizes, function(mu, size) {
      dnbinom(count, size = size, mu = mu, log = TRUE)
    })
  }
  settings <- list(family = neg_binomial_2(), prior_intercept = prior, prior_aux = exponential(0.1))
  list(
    fit = mode_fit(y ~ 1, data.frame(y), settings),
    truth = list("(Intercept)" = marginal(logs, log(rowSums(exp(density - max(density))))))
  )
}

group_variance <- "Sigma[g:(Intercept),(Intercept)]"

# The log density of a normal `mean` with these `variances`, about a parameter with a normal or a
# Student t prior. The t is a mixture of normals over their log precision.
mean_density <- function(prior, mean, variances) {
  logs <- if (prior$dist == "t") seq(-24, 3, by = 0.25) else 0
  weights <- if (prior$dist == "t") prior$df / 2 * (logs - exp(logs)) else 0
  knots <- seq(log(min(variances)), log(max(variances)), length.out = 2000)
  density <- vapply(knots, function(knot) {
    log_total(weights + dnorm(mean, 0, sqrt(prior$scale^2 / exp(logs) + exp(knot)), log = TRUE))
  }, 0)
  stats::spline(knots, density, xout = log(variances))$y
}

# Balanced groups, whose means have the spread `spread` about `level`, with noise of sd 1.
group_case <- function(prior_sd, spread, level = 0, groups = 10, each = 5,
                       prior_intercept = normal(0, 10), prior_aux = cauchy(0, 5)) {
  g <- gl(groups, each)
  y <- level + spread * standard_normals(groups, 1)[g] + standard_normals(groups * each, 2)
  means <- tapply(y, g, mean)
  top <- log(30 * (spread + abs(level) + max(prior_sd$location, 1, na.rm = TRUE)))
  sds <- exp(seq(min(log(prior_sd$scale), 0) - 8, top, by = 0.02))
  sigmas <- exp(seq(-2, top, by = 0.02))
  between <- outer(sds^2, sigmas^2 / each, "+")
  within <- -groups * (each - 1) * log(sigmas) - sum((y - means[g])^2) / (2 * sigmas^2)
  density <- -(groups - 1) * (log(between) + var(c(means)) / between) / 2 +
    mean_density(prior_intercept, mean(y), between / groups) +
    outer(
      log(sds) + prior_density(prior_sd, sds),
      log(sigmas) + prior_density(prior_aux, sigmas) + within, "+"
    )
  mass <- exp(density - max(density))
  truth <- list(marginal(sds^2, log(rowSums(mass))), marginal(sigmas, log(colSums(mass))))
  settings <- list(
    prior_covariance = prior_sd, prior_intercept = prior_intercept, prior_aux = prior_aux
  )
  list(
    fit = mode_fit(y ~ (1 | g), data.frame(y, g), settings),
    truth = stats::setNames(truth, c(group_variance, "sigma"))
  )
}

# Binomial groups with no intercept, whose log odds have the spread `spread`.
binomial_group_case <- function(prior_sd, spread, groups = 10, trials = 20) {
  y <- round(trials * plogis(spread * standard_normals(groups, 1)))
  sds <- exp(seq(log(prior_sd$scale) - 8, 4, by = 0.02))
  z <- seq(-7, 7, by = 0.02)
  density <- log(sds) + prior_density(prior_sd, sds)
  chances <- plogis(outer(sds, z))
  for (count in y) density <- density + log(dbinom(count, trials, chances) %*% dnorm(z))
  data <- data.frame(y, failures = trials - y, g = gl(groups, 1))
  settings <- list(family = binomial(), prior_covariance = prior_sd, prior_intercept = constant(0))
  list(
    fit = mode_fit(cbind(y, failures) ~ (1 | g), data, settings),
    truth = stats::setNames(list(marginal(sds^2, c(density))), group_variance)
  )
}

# Two responses, of which only the first has a slope and a prior that holds it. The second is a
# regression on the first one's residuals, with the sd `left` and the correlation tanh(angle).
responses_case <- function(slope, rows = 50) {
  x <- standard_normals(rows, 1)
  data <- data.frame(x, a = slope * x + standard_normals(rows, 2), b = standard_normals(rows, 3))
  least <- lm(cbind(a, b) ~ 0 + x, data)
  squares <- crossprod(residuals(least))
  cells <- expand.grid(left = exp(seq(-1, 1, by = 0.04)), angle = seq(-6, 6, by = 0.05))
  sigmas <- exp(seq(-1, log(8 * slope), by = 0.03))
  second <- vapply(sigmas, function(sigma) {
    share <- cells$left * sinh(cells$angle) / sigma
    left_over <- squares[2, 2] - 2 * share * squares[1, 2] + share^2 * squares[1, 1]
    log_total(
      (2 - rows) * log(cells$left) - left_over / (2 * cells$left^2) - log(cosh(cells$angle)) +
        dcauchy(cells$left * cosh(cells$angle), 0, 5, log = TRUE)
    )
  }, 0)
  first <- (2 - rows) * log(sigmas) - squares[1, 1] / (2 * sigmas^2) +
    dnorm(coef(least)[1], 0, sqrt(1 + sigmas^2 / sum(x^2)), log = TRUE) +
    dcauchy(sigmas, 0, 5, log = TRUE)
  settings <- list(family = multi_normal(), prior = normal(0, c(1, 1e3)), prior_aux = cauchy(0, 5))
  list(
    fit = mode_fit(cbind(a, b) ~ 0 + x, data, settings),
    truth = list("sigma[a]" = marginal(sigmas, first + second))
  )
}

# Under the default priors.
gp_case <- function(data, kernel = "exp_quad") {
  fit <- function(..., seed = 1, device = cpu(1)) {
    fit_gp(y ~ x, data, kernel = kernel, ..., seed = seed, refresh = 0, device = device)
  }
  tables <- suppressWarnings(fit(chains = 1, draws = 4, warmup = 4))$model$priors$tables
  log_prior <- function(table, logs) {
    logs + prior_density(c(table, list(dist = table$kind, shape = table$df)), exp(logs))
  }
  lengths <- log(diff(range(data$x))) + seq(-log(8 * nrow(data)), 3.5, by = 0.05)
  magnitudes <- log(sd(data$y)) + seq(-7, 2.8, by = 0.2)
  sigmas <- log(sd(data$y)) + seq(-6, 1, by = 0.04)
  cells <- expand.grid(magnitude = magnitudes, sigma = sigmas)
  prior <- log_prior(tables$prior_magnitude, cells$magnitude) +
    log_prior(tables$prior_aux, cells$sigma)
  # The magnitude scales a spectrum, so each ratio to sigma needs only one sum over it.
  ratios <- round(cells$sigma - cells$magnitude, 6)
  distinct <- unique(ratios)
  which_ratio <- match(ratios, distinct)
  intercept <- tables$prior_intercept
  density <- vapply(lengths, function(log_length) {
    spectrum <- eigen(reference_covariance(kernel, data$x, 1, exp(log_length)), symmetric = TRUE)
    y <- crossprod(spectrum$vectors, data$y - intercept$location)
    one <- colSums(spectrum$vectors) * intercept$scale
    variances <- outer(pmax(spectrum$values, 0), exp(2 * distinct), "+")
    sums <- crossprod(1 / variances, cbind(y^2, y * one, one^2))[which_ratio, ] /
      exp(2 * cells$magnitude)
    joint <- prior - nrow(data) * cells$magnitude - colSums(log(variances))[which_ratio] / 2 -
      (log1p(sums[, 3]) + sums[, 1] - sums[, 2]^2 / (1 + sums[, 3])) / 2
    apply(matrix(joint, length(magnitudes)), 2, log_total) +
      log_prior(tables$prior_lengthscale, log_length)
  }, sigmas)
  list(fit = fit, truth = list(
    sigma = marginal(exp(sigmas), apply(density, 1, log_total)),
    lengthscale = marginal(exp(lengths), apply(density, 2, log_total))
  ))
}

# A slow wave and a fast one, which can be read as signal or as noise.
two_waves <- function(rows, amplitude, frequency, seed) {
  withr::local_seed(seed)
  x <- sort(runif(rows, 0, 10))
  data.frame(x, y = sin(x / 1.5) + amplitude * sin(frequency * x) + rnorm(rows, 0, 0.1))
}
