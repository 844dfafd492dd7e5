for (name in names(test_devices())) {
  device <- test_devices()[[name]]
  test_that(paste("a fit agrees with glm(), says where it ran and is repeatable on", name), {
    formula <- case ~ spontaneous + factor(induced)
    fit <- quick_fit(formula, infert, binomial(), device = device)
    expect_near_estimates(fit, glm(formula, binomial(), infert))
    expect_output(print(fit), format(resolve_device(device)), fixed = TRUE)
    expect_identical(as.array(update(fit)), as.array(fit))
  })

  test_that(paste("dense, sparse and device matrices give the formula's posterior on", name), {
    x <- model.matrix(~ wool + tension, warpbreaks)[, -1]
    y <- warpbreaks$breaks
    reference <- glm(breaks ~ wool + tension, poisson(), warpbreaks)
    for (form in list(x, Matrix::Matrix(x, sparse = TRUE), device_matrix(x, device))) {
      fit <- fit_glm_matrix(form, y, poisson(), seed = 1, refresh = 0, device = device)
      expect_near_estimates(fit, reference)
      expect_equal(predict(fit, x[1:3, 3:1]), predict(fit)[1:3])
    }
  })
}

test_that("set.seed() and seed fix the draws, whatever the number of threads", {
  fit <- function(...) as.array(fit_glm(dist ~ speed, cars, refresh = 0, ...))
  expect_identical(fit(seed = 5, device = cpu(1)), fit(seed = 5, device = cpu(3)))
  expect_false(identical(fit(seed = 5, device = cpu()), fit(seed = 6, device = cpu())))
  seeded <- function() withr::with_seed(2, fit(device = cpu()))
  expect_identical(seeded(), seeded())
})

test_that("the arguments of stan_glm() scripts work", {
  expect_silent(fit <- quick_fit(dist ~ speed, cars,
    iter = 1200, QR = TRUE, algorithm = "sampling", control = list(adapt_delta = 0.9), cores = 1
  ))
  expect_identical(dim(as.array(fit)), c(600L, 4L, 3L))
  expect_identical(nsamples(update(fit, iter = 1000, warmup = 300)), 2800L)
  expect_identical(nsamples(update(fit, draws = 700)), 2800L)
  expect_message(update(fit, thin = 2, refresh = 1), class = "clbayes_unused")
  expect_bad_input(update(fit, algorithm = "meanfield"), "no approximate algorithm")
  expect_bad_input(update(fit, control = list(metric = "dense_e")), "`control`")
  expect_bad_input(fit_glm(vs ~ wt, binomial(), mtcars), "the reverse of `stan_glm()`")
})

test_that("bad arguments are named", {
  bad <- list(
    chains = 0, draws = 1.5, warmup = "long", seed = NA, cores = -1, adapt_delta = 1,
    refresh = "no", algorithm = "gibbs", prior_PD = NA, keep_data = 1, effect_draws = -1,
    na.action = mean, chian = 2, subset = 99, offset = 1:3, data = 7, formula = ~speed
  )
  for (name in names(bad)) {
    arguments <- modifyList(list(formula = dist ~ speed, data = cars, device = cpu()), bad[name])
    expect_bad_input(do.call(fit_glm, arguments), paste0("`", name, "`"))
  }
  expect_bad_input(quick_fit(dist ~ sped, cars), "`sped`")
  expect_bad_input(quick_fit(dist ~ speed + time, cars), "`time` is not a column")
  expect_bad_input(quick_fit(dist ~ speed, cars[0, ]), "no rows")
  expect_bad_input(quick_fit(dist ~ speed, cars, subset = speed > 99), "leaves no rows")
  expect_bad_input(quick_fit(am ~ 0, mtcars, binomial()), "no parameters")
  expect_bad_input(quick_fit(dist ~ speed, cars, weights = 0 * speed), "All weights are 0")
})

test_that("bad values name the column and the row of the user's data", {
  d <- transform(mtcars, w = replace(carb, 5, -1), wt = replace(wt, 2, NA))
  expect_error(quick_fit(mpg ~ wt, d, weights = w), "`w`.*Hornet Sportabout")
  expect_error(quick_fit(mpg ~ wt, d, poisson()), "`mpg`.*Datsun 710")
  expect_error(quick_fit(mpg ~ wt, d, na.action = na.fail), "`wt`.*Mazda RX4 Wag")
  expect_bad_input(quick_fit(mpg ~ I(wt * 1e200), d), "Rescale")
  expect_bad_input(quick_fit(y ~ x, data.frame(y = 1:3, x = "{1 + 1}")), "\"{1 + 1}\"")
})

test_that("a design matrix is checked", {
  x <- as.matrix(mtcars[c("wt", "hp")])
  fit <- function(x, y = mtcars$mpg, ...) fit_glm_matrix(x, y, refresh = 0, device = cpu(), ...)
  for (convert in list(identity, function(x) Matrix::Matrix(x, sparse = TRUE))) {
    expect_bad_input(fit(convert(replace(x, 35, NA))), "`hp` of `x` is missing in row 3")
    expect_bad_input(fit(convert(replace(x, 4, Inf))), "`wt` of `x` is infinite in row 4")
    expect_warning(ones <- fit(convert(cbind(1, x))), "\"x1\"", class = "clbayes_constant_columns")
    expect_named(coef(ones), c("(Intercept)", "wt", "hp"))
  }
  expect_bad_input(fit(x, 1:3), "`y` has 3 values for 32 rows")
  expect_bad_input(fit(x, replace(mtcars$mpg, 7, NA)), "`y` is missing in row 7")
  expect_bad_input(fit(mtcars), "fit_glm")
  expect_named(coef(fit(x[, 0])), "(Intercept)")
  expect_named(coef(fit(cbind(one = 1, x), intercept = FALSE)), c("one", "wt", "hp"))
  shifted <- fit(x, offset = mtcars$qsec)
  expect_bad_input(predict(shifted, x), "`offset`")
  expect_equal(log_lik(shifted, list(x = x, y = mtcars$mpg), mtcars$qsec), log_lik(shifted))
})

test_that("flat priors without a posterior are refused, and proper ones fit", {
  d <- transform(mtcars, twice = 2 * wt)
  expect_error(quick_fit(mpg ~ wt + twice, d, prior = NULL), "twice", class = "clbayes_improper")
  expect_s3_class(quick_fit(mpg ~ wt + twice, d), "clbayes_glm")
})

test_that("each sampling problem has a classed warning with a remedy", {
  fit <- quick_fit(dist ~ speed, cars, algorithm = "nuts")
  expect_silent(warn_of_sampling(fit))
  harm <- list(
    divergences = list(c("sampler", "divergent"), "adapt_delta", 1),
    tree_depth = list(c("sampler", "depth"), "max_treedepth = 12", 10),
    stalled_chain = list(c("run", "longest_stall"), "adapt_delta", 51)
  )
  for (kind in names(harm)) {
    harmed <- fit
    harmed[[harm[[kind]][[1]]]][1] <- harm[[kind]][[3]]
    expect_warning(warn_of_sampling(harmed), harm[[kind]][[2]], class = paste0("clbayes_", kind))
  }
  fit$statistics["speed", "rhat"] <- 1.02
  expect_warning(warn_of_sampling(fit), "1.02 (`speed`)", fixed = TRUE, class = "clbayes_high_rhat")
  expect_warning(quick_fit(dist ~ speed, cars, draws = 30), "`draws`", class = "clbayes_low_ess") |>
    suppressWarnings()
})

test_that("summaries are those of the draws", {
  fit <- quick_fit(mpg ~ wt + hp, mtcars)
  draws <- as.matrix(fit)
  expect_identical(dimnames(as.array(fit)), list(
    iterations = NULL, chains = paste0("chain:", 1:4),
    parameters = c("(Intercept)", "wt", "hp", "sigma")
  ))
  expect_equal(coef(fit), apply(draws, 2, median)[1:3])
  expect_equal(se(fit), apply(draws, 2, mad)[1:3])
  expect_equal(vcov(fit), cov(draws[, 1:3]))
  expect_equal(sigma(fit), median(draws[, "sigma"]))
  ends <- t(apply(draws, 2, quantile, c(0.05, 0.95)))
  expect_equal(posterior_interval(fit), ends, ignore_attr = "dimnames")
  expect_equal(confint(fit, 2)[1, ], quantile(draws[, "wt"], c(0.025, 0.975)))
  table <- summary(fit, regex_pars = "^(wt|hp)$")
  expect_identical(colnames(table), c("mean", "mcse", "sd", "10%", "50%", "90%", "n_eff", "Rhat"))
  expect_equal(table[, "mean"], colMeans(draws)[2:3])
  expect_named(as.data.frame(fit, pars = c("beta", "sigma")), c("wt", "hp", "sigma"))
  expect_bad_input(as.matrix(fit, pars = "wtt"), "\"wtt\"")
  expect_bad_input(summary(fit, regex_pars = "("), "regular expression")
  expect_output(print(fit), sprintf("hp +%.4f +%.4f", coef(fit)[["hp"]], se(fit)[["hp"]]))
})

test_that("the accessors agree with glm()'s", {
  formula <- log(Ozone) ~ poly(Wind, 2) + factor(Month)
  fit <- quick_fit(formula, airquality, subset = Day > 3, weights = Day %% 2 + 1)
  reference <- glm(formula, data = airquality, subset = Day > 3, weights = Day %% 2 + 1)
  expect_equal(model.matrix(fit), model.matrix(reference), ignore_attr = c("assign", "contrasts"))
  expect_equal(model.frame(fit), model.frame(reference), ignore_attr = "terms")
  expect_equal(attr(terms(fit), "predvars"), attr(terms(reference), "predvars"))
  expect_equal(formula(fit), formula, ignore_attr = TRUE)
  expect_identical(nobs(fit), nobs(reference))
  expect_equal(weights(fit), unname(weights(reference)))
  expect_identical(family(fit)$family, "gaussian")
})

test_that("update() changes the call, and falls back on the kept columns", {
  fit <- local({
    d <- mtcars[c("mpg", "wt", "hp")]
    quick_fit(mpg ~ ., d)
  })
  smaller <- update(fit, . ~ . - hp, prior = NULL)
  expect_named(coef(smaller), c("(Intercept)", "wt"))
  expect_identical(prior_summary(smaller)$prior$dist, NA)
  expect_identical(nobs(update(fit, data = mtcars[1:20, ])), 20L)
  wrapper <- function(...) fit_glm(..., device = cpu())
  wrapped <- wrapper(mpg ~ wt, mtcars, weights = carb, seed = 1, iter = 1000, prior = NULL)
  expect_identical(as.array(update(wrapped)), as.array(wrapped))
  inlined <- do.call(fit_glm, list(mpg ~ wt, mtcars, gaussian(), seed = 1, device = cpu()))
  expect_identical(as.array(update(inlined)), as.array(inlined))
})

test_that("se() serves fits of several responses too", {
  fit <- quick_fit(cbind(mpg, qsec) ~ wt, mtcars, multi_normal())
  expect_equal(se(fit), apply(as.matrix(fit)[, 1:4], 2, mad))
  expect_bad_input(ngrps(fit), "no group terms")
})
