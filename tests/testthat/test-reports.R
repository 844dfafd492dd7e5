test_that("fitted values are the posterior means, however correlated the coefficients", {
  fit <- small_fit(Employed ~ ., longley)
  expect_within(fitted(fit), fitted(lm(Employed ~ ., longley)), 0.2)
  table <- augment(fit)
  expect_equal(table$.fitted + table$.resid, longley$Employed)
  several <- small_fit(cbind(Employed, GNP) ~ ., longley, multi_normal())
  expect_equal(fitted(several), colMeans(posterior_epred(several)))
  process <- suppressWarnings(fit_gp(Employed ~ Year, longley,
    mean = ~ GNP + Population, chains = 1, draws = 100, seed = 1, refresh = 0, device = cpu(1)
  ))
  expect_equal(fitted(process), predict(process))
  expect_equal(augment(process)$.resid, unname(longley$Employed - predict(process)))
})

test_that("a process that has nothing to add to its mean reports what the regression does", {
  process <- quietly(fit_gp(dist ~ speed, cars,
    mean = ~speed, prior_magnitude = constant(1e-3), chains = 2, draws = 300, seed = 1, refresh = 0,
    device = cpu(1)
  ))
  line <- small_fit(dist ~ speed, cars, draws = 300)
  for (r2 in c(bayes_R2, loo_R2)) {
    quartiles <- function(fit) quantile(quietly(r2(fit, seed = 1)), 1:3 / 4)
    expect_within(quartiles(process), quartiles(line), 0.02)
  }
  expect_identical(weights(process), weights(line))
  expect_equal(residuals(process, "pearson"), residuals(line, "pearson"), tolerance = 0.03)
})

test_that("thinning the effects' draws leaves the fitted values as they were", {
  d <- family_data()
  for (case in family_cases[c("gaussian", "poisson")]) {
    fit <- function(kept) {
      small_fit(reformulate("x + (1 | g)", case[[1]]), d, case[[2]], effect_draws = kept)
    }
    wanted <- fitted(fit("all"))
    tolerance <- if (case[[1]] == "real") 1e-10 else 0.02
    for (thinned in list(fit(3), fit(0))) {
      expect_equal(fitted(thinned), wanted, tolerance = tolerance)
      expect_equal(augment(thinned, type.predict = "response")$.fitted, unname(fitted(thinned)))
    }
  }
})

test_that("the fitted values of many rows, from fewer draws, are those of all draws", {
  d <- withr::with_seed(1, data.frame(x = rnorm(3000), y = rpois(3000, 2)))
  fit <- small_fit(y ~ x, d, poisson())
  new <- data.frame(x = rep(-2:2, 6e4))
  wanted <- colMeans(posterior_epred(fit, new[1:5, , drop = FALSE]))
  expect_equal(predict(fit, new, "response")[1:5], wanted, tolerance = 1e-4)
})

test_that("classes are predicted as the response's own scores or codes", {
  d <- data.frame(x = sin(1:90), score = c(-10, 0, 5))
  d$answer <- factor(c("b", "c", "e"), letters[1:5])
  for (family in list(ordered_logistic(), categorical())) {
    scored <- small_fit(score ~ x, d, family)
    expect_setequal(posterior_predict(scored, seed = 1), d$score)
    expect_null(attr(posterior_predict(scored), "levels"))
    by_matrix <- suppressWarnings(fit_glm_matrix(d$x, d$answer, family, chains = 1, draws = 100))
    for (fit in list(small_fit(answer ~ x, d, family), by_matrix)) {
      draws <- posterior_predict(fit, seed = 1)
      expect_setequal(attr(draws, "levels")[draws], c("b", "c", "e"))
      expect_setequal(draws, c(2, 3, 5))
    }
  }
  scored <- small_fit(score ~ x, d, ordered_logistic())
  draws <- posterior_predict(scored, seed = 1)
  expect_equal(predictive_error(scored, seed = 1), rep(d$score, each = 400) - draws)
  expect_setequal(predictive_interval(scored), c(-10, 5))
  bands <- predict(scored, interval = "prediction", se.fit = TRUE)
  expect_within(c(mean(bands$fit[, "fit"]), mean(bands$se.fit)), c(mean(d$score), sd(d$score)), 0.4)
  skip_if_not_installed("bayesplot")
  expect_equal(pp_check(scored, nreps = 5)$data$x, c(-10, 0, 5))
})

chicks <- small_fit(weight ~ Time + (Time | Chick), ChickWeight)

test_that("a group term has one standard deviation and correlation in every report", {
  table <- tidy(chicks, "ran_pars")
  expect_equal(as.data.frame(VarCorr(chicks))$sdcor, table$estimate)
  expect_equal(unname(attr(summary(chicks), "groups")[, "50%"]), table$estimate[1:3])
  variances <- summary(chicks, "Sigma")[c(1, 3), "50%"]
  expect_equal(unname(diag(VarCorr(chicks)$Chick)), unname(variances), tolerance = 1e-5)
  printed <- capture.output(summary(chicks))
  for (name in c("Time ", "sigma ", "Sigma[Chick:Time,Time]", table$term[1:3])) {
    expect_true(any(startsWith(printed, name)), label = name)
  }
})

test_that("asking for thinned effects leaves the other parameters' summaries as they were", {
  fit <- small_fit(weight ~ Time + (1 | Chick), ChickWeight, effect_draws = 10)
  both <- c("varying", "sigma")
  expect_identical(
    posterior_interval(fit, pars = both)["sigma", ], posterior_interval(fit, pars = "sigma")[1, ]
  )
  expect_equal(unname(summary(fit, both)[1:50, "mean"]), ranef(fit)$Chick[[1]])
})

test_that("every interval says its level", {
  effects <- c("fixed", "ran_pars", "ran_vals")
  expect_setequal(tidy(chicks, effects, conf.int = TRUE, conf.level = 0.8)$conf.level, 0.8)
  expect_identical(attr(predict(chicks, interval = "prediction"), "level"), 0.95)
  skip_if_not_installed("bayesplot")
  expect_identical(plot(chicks, prob_outer = 0.8)$labels$caption, "50% and 80% intervals")
  expect_identical(plot(chicks, "effect")$labels$caption, "90% intervals")
})

test_that("coef() joins an interaction's effects to its coefficient, however it is spelt", {
  fit <- small_fit(real ~ x * f + (0 + f:x | g) + (0 + w:x | g) + x:w, family_data())
  table <- coef(fit)$g
  expect_equal(table[["x:w"]], fixef(fit)[["x:w"]] + ranef(fit)$g[["w:x"]])
  expect_equal(table[["x:fb"]], fixef(fit)[["x:fb"]] + ranef(fit)$g[["fb:x"]])
  expect_false(any(c("w:x", "fb:x") %in% names(table)))
})

test_that("a group whose label is NA has its row in every table", {
  d <- data.frame(g = addNA(factor(rep(c("a", "b", "c", NA), each = 10))), y = sin(1:40))
  fit <- small_fit(I(y + 5 * is.na(as.character(g))) ~ (1 | g), d)
  expect_identical(rownames(coef(fit)$g), c("a", "b", "c", "<NA>"))
  expect_within(coef(fit)$g[4, 1], 5, 0.5)
  expect_equal(as.data.frame(ranef(fit))$condval, tidy(fit, "ran_vals")$estimate)
})

test_that("a factor whose labels are numbers is predicted as those numbers", {
  d <- data.frame(x = sin(1:80), score = 0:3)
  ordinal <- function(formula, ...) small_fit(formula, d, ordered_logistic(), ...)
  numbers <- ordinal(score ~ x)
  for (fit in list(ordinal(factor(score) ~ x), ordinal(ordered(score) ~ x, keep_data = FALSE))) {
    expect_identical(posterior_predict(fit, d, seed = 1), posterior_predict(numbers, d, seed = 1))
    expect_identical(predictive_error(fit, d, seed = 1), predictive_error(numbers, d, seed = 1))
    expect_setequal(predictive_interval(fit, newdata = d, seed = 1), c(0, 3))
    expect_null(attr(predictive_interval(fit, newdata = d), "levels"))
  }
  expect_setequal(posterior_predict(small_fit(factor(score, 3:0) ~ x, d, categorical())), 0:3)
  for (labels in list(c("3", "2", "1", "0"), c("0", "1", "1.0", "2"), c("0", "1", "2", "3+"))) {
    d$answer <- factor(d$score, labels = labels)
    ends <- predictive_interval(ordinal(answer ~ x), seed = 1)
    expect_identical(attr(ends, "levels")[ends[1, ]], labels[c(1, 4)])
  }
})
