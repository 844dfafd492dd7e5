quietly <- function(code) suppressWarnings(code)

for (name in names(family_cases)) {
  test_that(paste("loo() and waic() match the loo package for", name), {
    for (grouped in c(FALSE, TRUE)) {
      fit <- family_fit(name, grouped)
      values <- log_lik(fit, weights = 1)[, rep(1:120, family_data()$w)]
      ours <- quietly(loo(fit))
      theirs <- quietly(loo::loo(values, r_eff = rep(1, ncol(values))))
      same <- c("elpd_loo", "p_loo", "looic", "influence_pareto_k")
      expect_equal(c(ours$pointwise[, same]), c(theirs$pointwise[, same]), tolerance = 1e-6)
      expect_equal(ours$estimates, theirs$estimates, tolerance = 1e-6)
      expect_identical(class(ours), class(theirs))
      expect_equal(quietly(waic(fit))$estimates, quietly(loo::waic(values))$estimates)
    }
  })
}

test_that("the loo package prints, plots, compares and weighs the results", {
  line <- quick_fit(dist ~ speed, cars)
  flat <- quick_fit(dist ~ 1, cars)
  results <- list(loo(line), loo(flat))
  expect_output(print(results[[1]]), "4000 by 50")
  expect_silent(comparison <- loo_compare(results[[2]], results[[1]]))
  expect_output(print(comparison), "line.*flat")
  expect_gt(loo::loo_model_weights(results)[1], 0.8)
  expect_warning(loo_compare(loo(line), loo(quick_fit(sqrt(dist) ~ 1, cars))), "same y")
  withr::local_pdf(NULL)
  expect_silent(plot(results[[1]]))
  expect_identical(dim(weights(loo(line, save_psis = TRUE)$psis_object)), c(4000L, 50L))
  expect_bad_input(loo_compare(line, flat), "loo(fit1)")
  expect_bad_input(loo(line, r_eff = 1:2), "`r_eff`")
  expect_bad_input(loo(update(line, prior_PD = TRUE)), "prior_PD")
})

# With flat priors and a known sigma, left-out rows have a normal predictive distribution.
exact_elpd <- function(d, left_out) {
  predicted <- predict(lm(y ~ x, d[-left_out, ]), d[left_out, ], se.fit = TRUE, scale = 1)
  unname(dnorm(d$y[left_out], predicted$fit, sqrt(1 + predicted$se.fit^2), log = TRUE))
}
lever <- withr::with_seed(1, data.frame(x = c(rnorm(19), 60), y = c(rnorm(19), 10)))
lever_fit <- quick_fit(y ~ x, lever, prior = NULL, prior_intercept = NULL, prior_aux = constant(1))

test_that("an influential row gets a warning, and k_threshold refits without it", {
  outlier <- update(lever_fit, data = transform(lever, y = replace(y, 20, 80)))
  expect_warning(loo(outlier), "k_threshold", class = "clbayes_pareto_k")
  expect_silent(loo(outlier, k_threshold = 0.7))
  result <- loo(lever_fit, k_threshold = 0.4)
  expect_within(result$pointwise[20, "elpd_loo"], exact_elpd(lever, 20), 0.15)
})

test_that("kfold() gives the exact held-out densities", {
  folds <- rep(1:4, 5)
  result <- kfold(lever_fit, folds = folds, save_fits = TRUE)
  wanted <- unsplit(lapply(split(1:20, folds), exact_elpd, d = lever), folds)
  expect_within(result$pointwise[, "elpd_kfold"], wanted, 0.15)
  expect_identical(result$fits[[2, "omitted"]], which(folds == 2))
  expect_output(print(result), "4-fold")
  expect_identical(nrow(loo_compare(result, kfold(update(lever_fit, . ~ 1), K = 4))), 2L)
  expect_bad_input(kfold(lever_fit, K = 21), "`K`")
  expect_bad_input(kfold(lever_fit, folds = 1:3), "`folds`")
})

test_that("kfold() can leave out whole groups", {
  fit <- family_fit("poisson", TRUE)
  by_group <- quietly(kfold(fit, folds = as.integer(family_data()$g) %% 2))
  expect_true(all(is.finite(by_group$pointwise)))
  expect_lt(by_group$estimates[1, 1], quietly(loo(fit))$estimates[1, 1])
})

test_that("folds on workers give the results of a local run", {
  skip_on_cran()
  skip_if_not_installed("future")
  folds <- rep(c(2, 1, 3, 1), 5)
  here <- kfold(lever_fit, folds = folds)
  before <- future::plan(future::multisession, workers = 2)
  withr::defer(future::plan(before))
  there <- kfold(lever_fit, folds = folds, save_fits = TRUE)
  expect_identical(there$pointwise, here$pointwise)
  expect_false(there$fits[[1, "fit"]]$run$session == lever_fit$run$session)
})

test_that("one draw is too few for any criterion", {
  fit <- suppressWarnings(quick_fit(dist ~ speed, cars, chains = 1, draws = 1))
  for (criterion in c(loo, waic, kfold)) expect_bad_input(criterion(fit), "one draw")
})

test_that("kfold() keeps the refits of several responses", {
  fit <- quick_fit(cbind(mpg, qsec) ~ wt, mtcars, multi_normal())
  result <- kfold(fit, folds = rep(1:2, 16), save_fits = TRUE)
  rows <- result$fits[[1, "omitted"]]
  held_out <- log_lik(result$fits[[1, "fit"]], mtcars[rows, ])
  expect_equal(result$pointwise[rows, "elpd_kfold"], unname(log(colMeans(exp(held_out)))))
})

test_that("the results have every element of the loo package's", {
  fit <- quick_fit(I(Sepal.Width > 3) ~ Sepal.Length, iris, binomial())
  values <- log_lik(fit)
  ours <- c(unclass(loo(fit)), unclass(waic(fit)))
  theirs <- c(unclass(loo(values, r_eff = rep(1, 150))), unclass(waic(values)))
  totals <- c("elpd_loo", "p_loo", "looic", "elpd_waic", "p_waic", "waic")
  totals <- intersect(c(totals, paste0("se_", totals)), names(theirs))
  expect_identical(setdiff(names(theirs), names(ours)), character())
  expect_equal(ours[totals], theirs[totals])
})

test_that("a response is the same one as labels and as numbers, and no other is", {
  d <- data.frame(x = sin(1:40), y = rep(c(0, 1, 1, 0, 1), 8), score = 0:3)
  result <- function(formula, family = binomial()) quietly(waic(small_fit(formula, d, family)))
  labelled <- result(factor(y) ~ x)
  for (other in list(result(y ~ 1), result(as.integer(y) ~ 1), result(y > 0 ~ 1))) {
    expect_silent(loo_compare(labelled, other))
    expect_silent(loo_compare(other, labelled))
  }
  expect_warning(loo_compare(labelled, result(rev(y) ~ 1)), "same y")
  expect_warning(loo_compare(result(rev(y) ~ 1), labelled), "same y")
  ordinal <- lapply(c(factor(score) ~ x, score ~ 1), result, ordered_logistic())
  expect_silent(loo_compare(ordinal[[1]], ordinal[[2]]))
})

test_that("a process has the loo package's criteria, and what cannot be had is refused", {
  short <- function(fitter, ...) {
    quietly(fitter(..., draws = 100, seed = 1, refresh = 0, device = cpu()))
  }
  process <- short(fit_gp, dist ~ speed, cars)
  values <- log_lik(process)
  r_eff <- seq(0.5, 1, length.out = 50)
  ours <- quietly(list(loo(process, r_eff = r_eff), waic(process)))
  theirs <- quietly(list(loo::loo(values, r_eff = r_eff), loo::waic(values)))
  for (i in 1:2) expect_equal(ours[[i]]$estimates, theirs[[i]]$estimates)
  expect_equal(ours[[1]]$diagnostics$pareto_k, theirs[[1]]$diagnostics$pareto_k)
  expect_bad_input(kfold(process), "Only a regression")
  expect_bad_input(loo(process, k_threshold = 0.7), "Only a regression")
  expect_bad_input(loo(process, ndraws = 1), "`ndraws`")
  density <- short(fit_density, function(p) list(value = -p^2, gradient = -2 * p), c(a = 0))
  methods <- c(
    predict, fitted, residuals, predictive_interval, predictive_error, posterior_linpred,
    posterior_epred, posterior_predict, log_lik, loo, waic, kfold, bayes_R2, loo_R2
  )
  for (method in methods) expect_error(method(density), "fit_density", class = "clbayes_no_data")
})
