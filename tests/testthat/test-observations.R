counted <- withr::with_seed(2, {
  d <- data.frame(x = c(rnorm(20, 0, 0.3), rnorm(10, 0, 3)), w = rep(c(20, 0, 1), c(18, 2, 10)))
  transform(d, z = rnorm(30), y = x + rnorm(30), hit = rbinom(30, 1, plogis(x)))
})
repeated <- counted[rep(1:30, counted$w), ]

test_that("under counts, the criteria and R-squared are those of the rows repeated", {
  cases <- list(list(y ~ x, gaussian()), list(hit ~ x, binomial()))
  for (case in c(cases, list(list(cbind(y, z) ~ x, multi_normal())))) {
    weighted <- small_fit(case[[1]], counted, case[[2]], weights = w)
    long <- small_fit(case[[1]], repeated, case[[2]])
    long[c("draws", "statistics")] <- weighted[c("draws", "statistics")]
    expect_equal(bayes_R2(weighted), bayes_R2(long))
    for (criterion in c(loo, waic)) {
      results <- quietly(list(criterion(weighted), criterion(long)))
      expect_equal(results[[1]]$estimates, results[[2]]$estimates, tolerance = 1e-6)
      expect_equal(results[[1]]$pointwise, results[[2]]$pointwise, tolerance = 1e-6)
      expect_silent(loo_compare(results[[1]], results[[2]]))
    }
    r2 <- quietly(list(loo_R2(weighted, seed = 1), loo_R2(long, seed = 1)))
    expect_within(colMeans(cbind(r2[[1]])), colMeans(cbind(r2[[2]])), 0.02)
    expect_within(sd(r2[[1]]) / sd(r2[[2]]), 1, 0.2)
  }
})

test_that("kfold() and k_threshold leave out single observations of a counted row", {
  withr::local_seed(1)
  table <- data.frame(arm = gl(2, 2), hit = c(0, 1), n = c(300, 100, 100, 300))
  fit <- small_fit(hit ~ arm, table, binomial(), weights = n)
  exact <- with(table, rep(log((n - 1) / 399), n))
  expect_within(quietly(kfold(fit, K = 5))$pointwise[, 1], exact, 0.2)
  expect_within(quietly(loo(fit, k_threshold = 0))$pointwise[, 1], exact, 0.03)
  expect_identical(dim(loo(fit, save_psis = TRUE)$psis_object), c(400L, 800L))
})

test_that("counts that are too many to lay out give the same totals and errors", {
  fits <- list(small_fit(y ~ x, counted, weights = w), small_fit(y ~ z, counted, weights = w))
  compare <- function() do.call(loo_compare, quietly(lapply(fits, loo)))
  whole <- compare()
  fits[[1]]$model$weight_scale <- fits[[2]]$model$weight_scale <- 1 + 1e-8
  expect_identical(nrow(quietly(loo(fits[[1]]))$pointwise), 28L)
  expect_equal(compare(), whole, tolerance = 1e-6)
  folded <- withr::with_seed(1, quietly(kfold(fits[[1]], K = 4)))
  expect_within(folded$estimates[1, ], quietly(loo(fits[[1]]))$estimates[1, ], c(10, 2))
})

test_that("R-squared of binomial trials is that of single trials", {
  table <- data.frame(x = 1:6, dead = c(1, 30, 2, 60, 4, 90), n = c(5, 100, 5, 100, 5, 100))
  long <- with(table, data.frame(x = rep(x, n), dead = sequence(n) <= rep(dead, n)))
  single <- small_fit(dead ~ x, long, binomial())
  for (fit in list(
    small_fit(cbind(dead, n - dead) ~ x, table, binomial()),
    small_fit(dead / n ~ x, table, binomial(), weights = n)
  )) {
    single$draws <- fit$draws
    expect_equal(bayes_R2(fit), bayes_R2(single))
    expect_within(mean(loo_R2(fit, seed = 1)), mean(loo_R2(single, seed = 1)), 0.01)
  }
})

test_that("nobs(), weights(), sigma() and Pearson residuals are those of glm()", {
  d <- transform(family_data(), w = replace(w, 1:5, 0), x = replace(x, 7, NA))
  d[9, c("successes", "n")] <- 0
  cases <- family_cases[c("gaussian", "probit_trials", "poisson", "gamma_log")]
  for (case in cases) {
    formula <- reformulate("x", str2lang(case[[1]]))
    fit <- small_fit(formula, d, case[[2]], weights = w, na.action = na.exclude)
    reference <- glm(formula, case[[2]], d, weights = w, na.action = na.exclude)
    expect_equal(c(nobs(fit), glance(fit)$nobs), rep(nobs(reference), 2))
    expect_output(print(fit), paste("Observations:", nobs(reference)))
    expect_equal(weights(fit), unname(weights(reference)))
    expect_equal(residuals(fit, "pearson"), residuals(reference, "pearson"), tolerance = 0.03)
  }
  fit <- small_fit(positive ~ x, d, Gamma("log"))
  expect_identical(weights(fit), rep(1, 119))
  expect_within(sigma(fit), sqrt(summary(glm(positive ~ x, Gamma("log"), d))$dispersion), 0.05)
})

for (name in names(test_devices())) {
  test_that(paste("precisions enter each row's density and spread on", name), {
    device <- test_devices()[[name]]
    d <- transform(family_data(), w = rep(c(0, 0.25, 1, 30), 30))
    each <- function(x) rep(x, each = 400)
    for (case in family_cases[c("gaussian", "gamma_log")]) {
      y <- d[[case[[1]]]]
      formula <- reformulate("x", case[[1]])
      fit <- small_fit(formula, d, case[[2]], weights = w, weights_are = "precisions")
      mu <- posterior_epred(fit)
      aux <- as.matrix(fit)[, 3]
      is_normal <- case[[1]] == "real"
      variance <- (if (is_normal) aux^2 + 0 * mu else mu^2 / aux) / each(d$w)
      used <- d$w > 0
      wanted <- if (is_normal) {
        dnorm(each(y), mu, sqrt(variance), log = TRUE)
      } else {
        dgamma(each(y), aux * each(d$w), aux * each(d$w) / mu, log = TRUE)
      }
      wanted <- replace(matrix(wanted, 400), each(!used), 0)
      expect_equal(unname(log_lik(fit, device = device)), wanted)
      expect_equal(unname(log_lik(fit, d[5:8, ], device = device)), wanted[, 5:8])
      theirs <- suppressWarnings(loo::loo(wanted[, used], r_eff = rep(1, 90)))
      expect_equal(quietly(loo(fit, device = device))$estimates, theirs$estimates)

      scores <- (posterior_predict(fit, seed = 1, device = device) - mu) / sqrt(variance)
      expect_identical(unname(is.na(scores[1, ])), !used)
      expect_within(tapply(scores[, used], each(d$w[used]), sd), rep(1, 3), 0.06)
      explained <- apply(mu, 1, function(x) sum(d$w * (x - weighted.mean(x, d$w))^2)) / 89
      residual <- rowMeans((variance * each(d$w))[, used])
      expect_equal(bayes_R2(fit, device = device), explained / (explained + residual))
    }
  })
}

test_that("new rows take their precisions from their columns or from `weights`", {
  fit <- small_fit(y ~ x, counted, weights = w, weights_are = "precisions")
  new <- data.frame(x = c(0, NA, 0, 0), w = c(1, 1, NA, 0.01))
  widths <- function(...) unname(apply(predictive_interval(fit, seed = 1, ...), 1, diff))
  found <- widths(newdata = new)
  expect_identical(is.na(found), c(FALSE, TRUE, TRUE, FALSE))
  expect_within(found[4] / found[1], 10, 2)
  expect_identical(widths(newdata = new["x"], weights = c(1, 1, 1, 0.01))[c(1, 4)], found[c(1, 4)])
  expect_warning(widths(newdata = new["x"]), "lacks `w`", class = "clbayes_weights")
  expect_warning(bayes_R2(fit, newdata = counted["x"]), "lacks `w`", class = "clbayes_weights")
  expect_silent(predict(fit, new["x"], interval = "credible"))
  expect_bad_input(widths(newdata = new, weights = 1:2), "`weights`")
  expect_bad_input(widths(newdata = transform(new, w = -1)), "negative")
})

test_that("under precisions of any size, what follows the fit is that of lm()", {
  withr::local_seed(1)
  d <- data.frame(x = rnorm(200), w = exp(rnorm(200)))
  d$y <- d$x + rnorm(200) / sqrt(d$w)
  for (size in c(1e-6, 1e6)) {
    rows <- transform(d, w = w * size)
    fit <- small_fit(y ~ x, rows, weights = w, weights_are = "precisions", draws = 1000)
    reference <- lm(y ~ x, rows, weights = w)
    expect_equal(sigma(fit) / sigma(reference), 1, tolerance = 0.02)
    expect_equal(residuals(fit, "pearson"), residuals(reference, "pearson"), tolerance = 0.02)
    r2 <- c(median(bayes_R2(fit)), median(loo_R2(fit, seed = 1)))
    expect_within(r2, rep(summary(reference)$r.squared, 2), 0.02)
    new <- rows[1:20, ]
    expect_equal(
      c(predict(fit, new, interval = "prediction", seed = 1)),
      c(predict(reference, new, interval = "prediction", weights = new$w)),
      tolerance = 0.05
    )
    criteria <- quietly(list(loo(fit), waic(fit), kfold(fit, K = 4)))
    elpd <- vapply(criteria, function(x) x$estimates[1, 1], 0)
    expect_within(elpd, rep(-AIC(reference) / 2, 3), c(1, 1, 5))
  }
})

test_that("sampling weights of any size give the results of their rescaled values", {
  d <- transform(family_data(), w = rep(c(0, 1, 2, 9), 30))
  scaled <- d$w * sum(d$w) / sum(d$w^2)
  for (case in family_cases[c("gaussian", "probit_trials", "ordinal")]) {
    formula <- reformulate("x", str2lang(case[[1]]))
    fits <- lapply(c(1, 1024), function(size) {
      d$w <- d$w * size
      small_fit(formula, d, case[[2]], weights = w, weights_are = "sampling")
    })
    results <- function(fit) {
      quietly(list(
        log_lik(fit), loo(fit)$estimates, kfold(fit, folds = rep(1:2, each = 60))$estimates,
        residuals(fit, "pearson"), posterior_predict(fit, seed = 1), nobs(fit)
      ))
    }
    found <- results(fits[[1]])
    expect_equal(results(fits[[2]]), found)
    unit <- log_lik(fits[[1]], weights = sum(d$w^2) / sum(d$w))
    expect_equal(found[[1]], unit * rep(scaled, each = 400))
    expect_equal(log_lik(fits[[1]], d[1:4, ]), found[[1]][, 1:4])
    expect_within(found[[3]][1, 1], found[[2]][1, 1], 0.1 * abs(found[[2]][1, 1]))
  }
})

test_that("the R-squared of a small table does not depend on whether its counts are whole", {
  table <- data.frame(arm = gl(2, 2), hit = c(0, 1), n = c(300, 100, 100, 300))
  trials <- data.frame(arm = gl(2, 1), k = c(100, 300), w = c(1, 1.01))
  fits <- list(
    small_fit(hit ~ arm, table, binomial(), weights = n + 0.5, weights_are = "counts"),
    small_fit(cbind(k, 400 - k) ~ arm, trials, binomial(), weights = w, weights_are = "sampling")
  )
  for (fit in fits) expect_within(median(bayes_R2(fit)), 0.25, 0.01)
})

test_that("counts that are whole but for rounding are laid out in full", {
  fit <- small_fit(y ~ x, counted, weights = w * (1 - 1e-13))
  expect_identical(nrow(quietly(kfold(fit, K = 2))$pointwise), nrow(repeated))
})

test_that("weights that a constant sigma left unread warn where their reading matters", {
  fit <- small_fit(y ~ x, counted, weights = 0.3 + w, prior_aux = constant(1))
  for (method in c(log_lik, posterior_predict, bayes_R2)) {
    expect_warning(method(fit), "weights_are", class = "clbayes_ambiguous_weights")
  }
  expect_match(capture_warnings(loo(fit)), "weights_are", all = FALSE)
  expect_silent(residuals(fit))
  expect_silent(log_lik(quietly(update(fit, weights_are = "precisions"))))
})

test_that("precisions scale the covariance of several responses", {
  d <- transform(counted, w = replace(w, 1:9, 0.1))
  fit <- small_fit(cbind(y, z) ~ x, d, multi_normal(), weights = w)
  unit <- log_lik(fit, weights = 1)
  errors <- function(fit) posterior_predict(fit, seed = 1) - posterior_epred(fit)
  plain <- errors(fit)
  fit$model$weights_are <- "precisions"
  draws <- as.matrix(fit)
  constant <- -log(2 * pi * draws[, 5] * draws[, 6] * sqrt(1 - draws[, 7]^2))
  w <- rep(d$w, each = 400)
  expect_equal(c(log_lik(fit)), ifelse(w > 0, constant + log(w) + w * (unit - constant), 0))
  expect_equal(errors(fit), plain / sqrt(replace(w, w == 0, NA)))
})

test_that("pp_check() shows the rows repeated", {
  skip_if_not_installed("bayesplot")
  fit <- small_fit(hit ~ x, counted, binomial(), weights = w)
  expect_equal(pp_check(fit, nreps = 20)$data$y_obs, as.vector(table(repeated$hit)))
  expect_identical(representative_rows(counted$w, fit$model), rep(1:30, counted$w))
  expect_identical(representative_rows(c(2, 0, 0.1), list(weights_are = "precisions")), c(1L, 3L))
})

test_that("loo_compare() refuses other rows with the same responses, and only those", {
  d <- withr::with_seed(1, data.frame(y = rep(0:1, each = 20), a = rnorm(40), b = rnorm(40)))
  d$a[1:3] <- d$b[4:6] <- NA
  for (criterion in c(loo, waic, function(fit) kfold(fit, K = 2))) {
    result <- function(formula, data, w = 1) {
      data$w <- w
      quietly(criterion(small_fit(formula, data, binomial(), weights = w)))
    }
    first <- result(y ~ a, d)
    others <- list(
      result(y ~ b, d), result(y ~ 1, d[-(7:9), ]), result(y ~ 1, d, 1 - (1:40 %in% 7:9))
    )
    for (other in others) {
      expect_error(loo_compare(first, other), "different rows", class = "clbayes_different_rows")
      expect_warning(loo_compare(list(first, other)), "yhash")
    }
    renumbered <- result(y ~ a, data.frame(y = d$y[-(1:3)], a = d$a[-(1:3)]))
    expect_silent(loo_compare(first, result(y ~ 1, d[-(1:3), ]), renumbered))
    expect_silent(loo_compare(renumbered, first))
  }
})
