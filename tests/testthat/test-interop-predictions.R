chicks <- quick_fit(weight ~ Time + Diet + (Time | Chick), ChickWeight, chains = 2)
pair <- small_fit(cbind(mpg, hp) ~ wt, mtcars, multi_normal())
process <- suppressWarnings(classes = "clbayes_warning", {
  fit_gp(log(mpg) ~ wt, mtcars,
    mean = ~ factor(cyl), chains = 2, draws = 100, seed = 1, refresh = 0, device = cpu()
  )
})

# ggeffects renamed its argument for the level.
effect_table <- function(..., level = 0.95) {
  name <- intersect(c("ci_level", "ci.lvl"), names(formals(ggeffects::ggpredict)))[1]
  arguments <- c(list(...), stats::setNames(list(level), name))
  table <- suppressMessages(do.call(ggeffects::ggpredict, arguments))
  unname(cbind(table$predicted, table$conf.low, table$conf.high))
}

test_that("ggeffects gives the population's curve, or those of the groups that are named", {
  skip_if_not_installed("ggeffects")
  new <- data.frame(Time = c(5, 20), Diet = "1", Chick = "7")
  wanted <- function(...) unname(predict(chicks, new, interval = "credible", ...)[, ])
  expect_equal(effect_table(chicks, "Time [5,20]"), wanted(re.form = NA))
  expect_equal(effect_table(chicks, "Time [5,20]", level = 0.5), wanted(re.form = NA, level = 0.5))
  expect_equal(effect_table(chicks, "Time [5,20]", type = "random"), wanted(re.form = NA))
  expect_equal(effect_table(chicks, c("Time [5,20]", "Chick [7]"), type = "random"), wanted())
  wide <- unname(predict(chicks, new, interval = "prediction", re.form = NA, seed = 1)[, ])
  expect_equal(effect_table(chicks, "Time [5,20]", interval = "prediction", seed = 1), wide)
  expect_bad_input(effect_table(chicks, "Time", type = "simulate"), "`type`")
})

test_that("ggeffects undoes links and a log response, and keeps offsets", {
  skip_if_not_installed("ggeffects")
  skip_if_not_installed("emmeans")
  logged <- quick_fit(log(breaks) ~ tension, warpbreaks)
  wanted <- exp(tapply(log(warpbreaks$breaks), warpbreaks$tension, mean))
  expect_within(effect_table(logged, "tension")[, 1], wanted, 0.5)
  expect_within(suppressMessages(ggeffects::ggemmeans(logged, "tension"))$predicted, wanted, 0.5)
  d <- transform(warpbreaks, hours = 2)
  rates <- quick_fit(breaks ~ tension + offset(hours), d, neg_binomial_2())
  wanted <- tapply(d$breaks, d$tension, mean)
  expect_within(effect_table(rates, "tension")[, 1], wanted, 1)
  expect_within(ggeffects::ggemmeans(rates, "tension")$predicted, wanted, 1)
})

test_that("ggeffects gives each level's probability", {
  skip_if_not_installed("ggeffects", "2.0.0")
  fit <- family_fit("ordinal", TRUE)
  table <- ggeffects::predict_response(fit, "f", condition = c(x = 1, exposure = 0))
  new <- data.frame(f = c("a", "b", "c"), x = 1, exposure = 0)
  wanted <- predict(fit, new, "response", re.form = NA)
  layers <- match(table$response.level, colnames(wanted))
  expect_equal(table$predicted, wanted[cbind(as.integer(table$x), layers)])
  expect_length(table$predicted, 9)
  table <- ggeffects::predict_response(pair, "wt [3]")
  wanted <- predict(pair, data.frame(wt = 3))
  expect_equal(table$predicted, unname(wanted[1, as.character(table$response.level)]))
})

test_that("ggeffects holds a factor that is made in the formula at its first level", {
  skip_if_not_installed("ggeffects")
  new <- data.frame(wt = 2:3, cyl = 4)
  fit <- small_fit(mpg ~ wt + factor(cyl), mtcars)
  expect_equal(effect_table(fit, "wt [2,3]")[, 1], unname(predict(fit, new)))
  wanted <- exp(predict(process, new, interval = "credible")[, ])
  expect_equal(effect_table(process, "wt [2,3]"), unname(wanted))
})

test_that("insight's predictions come from the posterior, in every class of fit", {
  skip_if_not_installed("insight")
  table <- function(...) as.data.frame(insight::get_predicted(...))
  columns <- c("Predicted", "CI_low", "CI_high")
  ends <- function(...) unname(as.matrix(table(..., ci = 0.8)[columns]))
  wanted <- function(...) {
    found <- predict(..., type = "response", interval = "credible", level = 0.8)
    array(found, dim(found))
  }
  new <- data.frame(Time = 9, Diet = "2", Chick = "21")
  expect_equal(ends(chicks, new), wanted(chicks, new))
  expect_equal(ends(chicks, new[1:2]), wanted(chicks, new, re.form = NA))
  expect_equal(ends(chicks, new, include_random = FALSE), wanted(chicks, new, re.form = NA))
  expect_equal(ends(process, mtcars[1:2, ]), wanted(process, mtcars[1:2, ]))
  expect_equal(ends(pair, mtcars[1:2, ])[3:4, ], wanted(pair, mtcars[1:2, ])[, , 2])
  ordinal <- family_fit("ordinal", FALSE)
  expect_equal(table(ordinal)$Predicted, c(predict(ordinal, type = "response")))
  expect_bad_input(table(chicks, ci = 0.9, vcov = "HC3"), "`vcov`")
})

test_that("insight's deviance, Pearson residuals and intercept are those of glm()", {
  skip_if_not_installed("insight")
  d <- transform(family_data(), x = replace(x, 5, NA))
  formula <- cbind(successes, n - successes) ~ x
  fit <- quick_fit(formula, d, binomial(), weights = w, na.action = na.exclude)
  reference <- glm(formula, binomial(), d, weights = w, na.action = na.exclude)
  expect_within(insight::get_deviance(fit), deviance(reference), 0.5)
  expect_equal(insight::get_residuals(fit, type = "pearson"), residuals(reference, "pearson"),
    tolerance = 0.02
  )
  expect_identical(insight::get_intercept(fit), fixef(fit)[[1]])
  expect_bad_input(insight::get_deviance(family_fit("ordinal", FALSE)), "deviance")
  expect_false(insight::model_info(family_fit("neg_binomial_2", FALSE))$is_zero_inflated)
})

test_that("performance's R2 is the Bayesian one", {
  skip_if_not_installed("performance")
  found <- performance::r2(chicks)
  expect_equal(unname(found$R2_Bayes), median(bayes_R2(chicks)))
  share <- var(predict(chicks, re.form = NA)) / var(ChickWeight$weight)
  expect_within(found$R2_Bayes_marginal, share, 0.05)
  logged <- performance::r2(quick_fit(log(dist) ~ speed, cars))
  expect_within(logged$R2_Bayes, summary(lm(log(dist) ~ speed, cars))$r.squared, 0.03)
  expect_bad_input(performance::r2(family_fit("ordinal", FALSE)), "numeric response")
})

test_that("performance's errors and variance inflation are those of the model", {
  skip_if_not_installed("performance")
  expect_equal(performance::rmse(process), sqrt(mean((log(mtcars$mpg) - fitted(process))^2)))
  formula <- mpg ~ factor(cyl) + poly(hp, 2) + wt
  wanted <- performance::check_collinearity(lm(formula, mtcars))$VIF
  found <- performance::check_collinearity(quick_fit(formula, mtcars))$VIF
  expect_within(found, wanted, 0.2 * wanted)
  expect_bad_input(performance::check_collinearity(family_fit("ordinal", FALSE)), "one intercept")
})

test_that("insight's parameters are draws, in every class of fit", {
  skip_if_not_installed("insight")
  for (fit in list(process, pair)) {
    expect_true(insight::model_info(fit)$is_bayesian)
    expect_equal(insight::get_parameters(fit), as.data.frame(fit)[names(coef(fit))])
  }
})

test_that("marginaleffects does not average over only the cells that have data", {
  skip_if_not_installed("marginaleffects")
  if (getRversion() < "4.4") withr::local_environment(list2env(list(`%||%` = `%||%`)))
  d <- subset(warpbreaks, wool != "B" | tension != "H")
  fit <- small_fit(breaks ~ wool * tension, d)
  expect_error(marginaleffects::avg_predictions(fit, variables = "wool"), "cannot estimate")
  found <- marginaleffects::avg_predictions(fit, by = "wool")
  expect_within(found$estimate, tapply(d$breaks, d$wool, mean), 1)
})

test_that("marginaleffects tests hypotheses about the coefficients", {
  skip_if_not_installed("marginaleffects")
  skip_if_not_installed("collapse")
  withr::local_options(marginaleffects_safe = FALSE)
  if (getRversion() < "4.4") withr::local_environment(list2env(list(`%||%` = `%||%`)))
  for (fit in list(chicks, family_fit("ordinal", FALSE), family_fit("categorical", FALSE))) {
    draws <- as.matrix(fit)[, names(fixef(fit))]
    found <- marginaleffects::hypotheses(fit, "b2 = b3")
    expect_equal(as.vector(found$estimate), mean(draws[, 2] - draws[, 3]))
    expect_equal(found$std.error, sd(draws[, 2] - draws[, 3]), tolerance = 1e-4)
    expect_identical(marginaleffects::hypotheses(fit)$term, colnames(draws))
  }
  found <- marginaleffects::hypotheses(chicks, "Diet3 - Diet2 = 0")
  draws <- as.data.frame(chicks)
  expect_equal(as.vector(found$estimate), mean(draws$Diet3 - draws$Diet2))
  expect_error(marginaleffects::avg_slopes(chicks, vcov = "HC3"), "`vcov`")
})
