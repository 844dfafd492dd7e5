chicks <- quick_fit(weight ~ Time + (Time | Chick), ChickWeight)

test_that("parameters have rstanarm's names and order", {
  d <- transform(warpbreaks, tension = factor(tension, labels = c("lo w", "mid", "hi")), x = 1:54)
  fit <- suppressWarnings(quick_fit(breaks ~ x + (1 | wool) + (x | tension), d, draws = 20))
  expect_identical(colnames(as.matrix(fit)), c(
    "(Intercept)", "x",
    sprintf("b[%s tension:%s]", c("(Intercept)", "x"), rep(c("lo_w", "mid", "hi"), each = 2)),
    "b[(Intercept) wool:A]", "b[(Intercept) wool:B]", "sigma",
    "Sigma[tension:(Intercept),(Intercept)]", "Sigma[tension:x,(Intercept)]", "Sigma[tension:x,x]",
    "Sigma[wool:(Intercept),(Intercept)]"
  ))
})

test_that("the estimates have lme4's shapes and nearly its values", {
  skip_if_not_installed("lme4")
  reference <- lme4::lmer(weight ~ Time + (Time | Chick), ChickWeight)
  expect_within(fixef(chicks), fixef(reference), c(0.6, 0.2))
  expect_identical(dimnames(ranef(chicks)$Chick), dimnames(ranef(reference)$Chick))
  expect_within(ranef(chicks)$Chick$Time, ranef(reference)$Chick$Time, 0.4)
  expect_within(coef(chicks)$Chick$Time, coef(reference)$Chick$Time, 0.4)
  expect_named(as.data.frame(ranef(chicks)), names(as.data.frame(ranef(reference))))
  ours <- as.data.frame(VarCorr(chicks))
  theirs <- as.data.frame(VarCorr(reference))
  expect_equal(ours[1:3], theirs[1:3])
  expect_within(ours$sdcor, theirs$sdcor, c(1, 0.3, 0.05, 0.3))
  expect_identical(ngrps(chicks), ngrps(reference))
  expect_identical(lme4::ngrps(chicks), c(Chick = 50))
})

test_that("ranef() and tidy() give the medians of the draws", {
  draws <- as.matrix(chicks)
  expect_equal(ranef(chicks)$Chick["7", "Time"], median(draws[, "b[Time Chick:7]"]))
  values <- tidy(chicks, "ran_vals", conf.int = TRUE)
  row <- values[values$level == "7" & values$term == "Time", ]
  expect_equal(row$conf.low, unname(quantile(draws[, "b[Time Chick:7]"], 0.05)))
  covariance <- as.matrix(chicks, pars = "Sigma")
  table <- tidy(chicks, "ran_pars")
  expect_identical(table$term, c(
    "sd_(Intercept).Chick", "sd_Time.Chick", "cor_(Intercept).Time.Chick", "sd_Observation.Residual"
  ))
  expect_equal(table$estimate[3], median(covariance[, 2] / sqrt(covariance[, 1] * covariance[, 3])))
})

test_that("thinned effects stay paired with their iterations", {
  thin <- update(chicks, effect_draws = 40)
  kept <- 25 * (1:40)
  names <- c("Time", "b[Time Chick:7]")
  expect_identical(as.array(thin, pars = names), as.array(chicks, pars = names)[kept, , ])
  expect_identical(dim(as.array(thin)), c(1000L, 4L, 6L))
  expect_equal(ranef(thin)$Chick["7", "Time"], mean(as.matrix(chicks, pars = names[2])))
  expect_equal(posterior_epred(thin), posterior_epred(chicks)[kept + rep(1000 * 0:3, each = 40), ])
  expect_identical(nrow(posterior_epred(thin, re.form = NA)), 4000L)
  expect_output(print(thin), "40 draws per chain")
  expect_bad_input(posterior_epred(thin, ndraws = 161), "`effect_draws`")
})

test_that("a fit with only summaries of the effects says what it cannot do", {
  bare <- update(chicks, effect_draws = 0)
  expect_equal(predict(bare), predict(chicks))
  expect_length(fitted(bare), 578)
  expect_error(loo(bare), "effect_draws", class = "clbayes_no_effect_draws")
  expect_error(as.array(bare, pars = "varying"), class = "clbayes_no_effect_draws")
  expect_identical(ncol(posterior_predict(bare, re.form = NA, ndraws = 2)), 578L)
})

test_that("by default many effects are thinned, with a message, and print briefly", {
  options <- sampling_options()
  expect_identical(choose_effect_draws("auto", 5000, options), 1000)
  expect_message(kept <- choose_effect_draws("auto", 60000, options), "100 of 1000")
  expect_identical(kept, 100)
  d <- withr::with_seed(1, data.frame(g = rep(1:1500, 3), y = rnorm(4500) + rnorm(1500)))
  fit <- suppressWarnings(quick_fit(y ~ (1 | g), d, chains = 2, draws = 50))
  for (shown in list(fit, summary(fit), ranef(fit))) expect_lt(length(capture.output(shown)), 70)
})

test_that("missing labels follow na.action, and unused levels are dropped", {
  d <- transform(ChickWeight, Chick = replace(Chick, Chick == "1", NA))
  fit <- quick_fit(weight ~ Time + (1 | Chick), d, na.action = na.exclude)
  expect_identical(ngrps(fit), c(Chick = 49))
  expect_identical(which(is.na(unname(fitted(fit)))), 1:12)
  expect_bad_input(update(fit, na.action = na.fail), "`Chick` is missing in row 1")
})

test_that("terms that cannot be estimated are named", {
  d <- transform(cars, one = "a", id = 1:50)
  expect_bad_input(quick_fit(dist ~ speed + (1 | one), d), "`(1 | one)` has only the level")
  expect_bad_input(quick_fit(dist ~ speed + (1 | id), d), "`(1 | id)` has one row per level")
  expect_s3_class(quick_fit(dist ~ speed + (1 | id), d, poisson()), "clbayes_glm")
  expect_bad_input(quick_fit(dist ~ (1 | speed) + (id | speed), d), "`(Intercept) | speed`")
  expect_bad_input(quick_fit(dist ~ (offset(id) | speed), d), "Move the offset")
  expect_bad_input(ranef(quick_fit(dist ~ speed, d)), "no group terms")
})

test_that("a direct prior applies to each standard deviation", {
  fit <- update(chicks, prior_covariance = normal(0, c(10, 0.5)), prior_PD = TRUE, prior = normal())
  variances <- colMeans(as.matrix(fit, pars = "Sigma"))[c(1, 3)]
  expect_within(variances / c(100, 0.25), c(1, 1), 0.2)
  expect_output(print(prior_summary(fit)), "Chick:Time +~ normal\\(location = 0, scale = 0.5\\)")
})
