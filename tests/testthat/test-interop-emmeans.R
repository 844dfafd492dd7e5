estimates <- function(grid, ...) {
  table <- summary(grid, ...)
  table[[attr(table, "estName")]]
}

response_means <- function(...) estimates(emmeans::emmeans(..., type = "response"))

looms <- transform(warpbreaks, y = breaks + 0.25, hours = c(1, 2, 9), shift = sin(1:54) / 4)

test_that("emmeans gives glm()'s marginal means, with offsets and transformed terms", {
  skip_if_not_installed("emmeans")
  means <- function(model, ...) summary(emmeans::emmeans(model, ..., type = "response"))
  counts <- quick_fit(breaks ~ wool + tension, warpbreaks, poisson())
  chicks <- quick_fit(weight ~ Time + Diet + (1 | Chick), ChickWeight)
  ours <- means(counts, ~tension)
  theirs <- means(glm(breaks ~ wool + tension, poisson(), warpbreaks), ~tension)
  expect_equal(ours$rate, theirs$rate, tolerance = 0.01)
  expect_equal(ours$lower.HPD, theirs$asymp.LCL, tolerance = 0.02)
  expect_identical(nrow(summary(pairs(emmeans::emmeans(chicks, ~Diet)))), 6L)
  expect_named(means(update(counts, family = neg_binomial_2()), ~wool)[2], "response")
  degree <- 2
  formula <- carb ~ poly(wt, degree) + factor(am) + offset(log(hp))
  theirs <- means(glm(formula, poisson(), mtcars), ~am, params = "degree")$rate
  expect_equal(means(quick_fit(formula, mtcars, poisson()), ~am)$rate, theirs, tolerance = 0.04)
  by_argument <- quick_fit(carb ~ poly(wt, degree) + factor(am), mtcars, poisson(),
    offset = log(hp)
  )
  reference <- glm(formula, poisson(), mtcars)
  theirs <- means(reference, ~am, params = "degree", offset = mean(log(mtcars$hp)))$rate
  expect_equal(means(by_argument, ~am)$rate, theirs, tolerance = 0.04)
  logged <- means(quick_fit(log(breaks) ~ tension, warpbreaks), ~tension)$response
  theirs <- means(lm(log(breaks) ~ tension, warpbreaks), ~tension)$response
  expect_equal(logged, theirs, tolerance = 0.02)
})

test_that("emmeans summarises ordinal and categorical fits", {
  skip_if_not_installed("emmeans")
  skip_if_not_installed("MASS")
  fit <- quick_fit(Sat ~ Infl, MASS::housing, ordered_logistic(), weights = Freq)
  reference <- MASS::polr(Sat ~ Infl, MASS::housing, Freq, Hess = TRUE)
  means <- function(...) summary(emmeans::emmeans(...))
  expect_within(means(fit, ~Infl)$emmean, means(reference, ~Infl)$emmean, 0.02)
  wanted <- means(reference, ~ Sat | Infl, mode = "prob")$prob
  expect_within(means(fit, ~ Sat | Infl, mode = "prob")$emmean, wanted, 0.005)
  shares <- proportions(xtabs(Freq ~ Sat + Infl, MASS::housing), 2)
  expect_within(means(update(fit, family = categorical()), ~ Sat | Infl)$emmean, shares, 0.005)
})

test_that("emmeans takes dates, durations, frequency weights and an offset argument", {
  skip_if_not_installed("emmeans")
  d <- transform(family_data(),
    day = as.Date("2020-01-01") + n, time = as.POSIXct("2020-01-01", "UTC") + 1e5 * w,
    wait = as.difftime(x, units = "hours"), often = 1 + 20 * (g == "H")
  )
  means <- function(...) summary(emmeans::emmeans(...))$emmean
  formula <- real ~ f + day + time + wait
  expect_within(means(quick_fit(formula, d), ~f), means(lm(formula, d), ~f), 0.02)
  weighted <- means(quick_fit(real ~ g, d, weights = often), ~1, weights = "proportional")
  expect_within(weighted, weighted.mean(d$real, d$often), 0.01)
  shifted <- quick_fit(class ~ f, d, ordered_logistic(), offset = exposure + 2)
  chances <- predict(shifted, data.frame(f = "a"), "response", offset = mean(d$exposure) + 2)
  expect_within(means(shifted, ~ class | f, mode = "prob")[1:3], chances, 0.01)
})

test_that("emmeans counts an offset argument, alone or beside a term", {
  skip_if_not_installed("emmeans")
  fit <- quick_fit(breaks ~ tension, looms, poisson(), offset = log(hours))
  rates <- c(rowsum(looms$breaks, looms$tension) / rowsum(looms$hours, looms$tension))
  expect_within(response_means(fit, ~tension) / rates, rep(18^(1 / 3), 3), 0.03)
  expect_within(response_means(fit, ~tension, offset = 0) / rates, rep(1, 3), 0.01)
  long <- looms[looms$hours == 9, ]
  expect_within(response_means(fit, ~tension, data = long) / rates, rep(9, 3), 0.1)
  both <- quick_fit(breaks ~ tension + offset(shift + 1), looms, poisson(), offset = log(hours))
  new <- data.frame(tension = c("L", "M", "H"), shift = mean(looms$shift), hours = 18^(1 / 3))
  wanted <- apply(posterior_epred(both, new), 2, median)
  expect_equal(response_means(both, ~tension), unname(wanted), tolerance = 1e-5)
})

test_that("emmeans undoes only the link of an expression that defines an outcome", {
  skip_if_not_installed("emmeans")
  cases <- list(
    list(I(log(breaks) > 3.2) ~ tension, binomial()), list(factor(y > 26) ~ tension, binomial()),
    list(cbind(breaks, round(90 - y)) ~ tension, binomial()), list(round(y) ~ tension, poisson()),
    list(I(y / 10) ~ tension, Gamma("log")), list(pmax(y, 20) ~ tension, gaussian("log"))
  )
  for (case in cases) {
    wanted <- unique(round(fitted(glm(case[[1]], case[[2]], looms)), 6))
    found <- response_means(quick_fit(case[[1]], looms, case[[2]]), ~tension)
    expect_within(found, wanted, 0.05 * wanted)
  }
})

test_that("emmeans takes a transformed response back to its own units", {
  skip_if_not_installed("emmeans")
  margin <- 3
  responses <- alist(
    log(y + margin), log(y - 5), log(y, 10), -log2(y), I(2 * sqrt(y)), log1p(y) / 3, scale(y),
    scale(y, scale = FALSE), scale(log(y))
  )
  for (response in responses) {
    fit <- quick_fit(eval(bquote(.(response) ~ tension)), looms, chains = 2)
    means <- emmeans::emmeans(fit, ~tension)
    found <- estimates(means, type = "response")
    # The transformation of the answer is the linear predictor. scale() needs the data's constants.
    forward <- stats::makepredictcall(eval(response, looms), response)
    expect_equal(c(eval(forward, list(y = found))), estimates(means), tolerance = 1e-5)
    expect_equal(estimates(emmeans::regrid(means)), found)
  }
  means <- emmeans::emmeans(quick_fit(log(y) ~ tension, looms), ~tension, type = "response")
  expect_within(estimates(pairs(means))[1], estimates(means)[1] / estimates(means)[2], 0.02)
  twice <- emmeans::emmeans(quick_fit(sqrt(y) ~ tension, looms, Gamma("log")), ~tension)
  expect_equal(estimates(twice, type = "response"), exp(estimates(twice))^2, tolerance = 1e-5)
})

test_that("emmeans has no estimate for an empty cell, whatever the coding and the family", {
  skip_if_not_installed("emmeans")
  for (cell in c(1, 6)) {
    d <- transform(looms, price = 1e6 * (2 + shift), grade = cut(y, c(0, 20, 30, Inf)))
    d <- d[as.integer(interaction(d$wool, d$tension)) != cell, ]
    fit <- suppressWarnings(quick_fit(y ~ wool * tension + price, d))
    found <- estimates(emmeans::emmeans(fit, ~ wool * tension))
    expect_identical(is.na(found), 1:6 == cell)
    wanted <- estimates(emmeans::emmeans(lm(y ~ wool * tension + price, d), ~ wool * tension))
    expect_within(found[-cell], wanted[-cell], 1.5)
    expect_identical(is.na(estimates(emmeans::emmeans(fit, ~wool))), c(cell == 1, cell == 6))
    for (family in list(ordered_logistic(), categorical())) {
      fit <- suppressWarnings(quick_fit(grade ~ wool * tension, d, family, chains = 2))
      found <- estimates(emmeans::emmeans(fit, ~ wool * tension * grade, mode = "prob"))
      expect_identical(is.na(found), rep(1:6 == cell, 3))
    }
  }
})

test_that("rows of weight 0 have no say in emmeans's grid", {
  skip_if_not_installed("emmeans")
  d <- transform(cars, w = rep(1:0, c(45, 5)), speed = replace(speed, 46:50, -9999))
  grid <- emmeans::ref_grid(quick_fit(dist ~ speed, d, weights = w))
  expect_equal(summary(grid)$speed, mean(cars$speed[1:45]))
})

test_that("an offset that is given to emmeans is never added to a probability", {
  skip_if_not_installed("emmeans")
  fit <- family_fit("ordinal", FALSE)
  grid <- emmeans::ref_grid(fit, mode = "prob", at = list(x = 0, f = "a"), offset = 1.5)
  draws <- posterior_epred(fit, data.frame(x = 0, f = "a"), offset = 1.5)
  expect_equal(estimates(grid), unname(apply(draws, 3, median)))
  expect_bad_input(emmeans::emmeans(fit, ~class, mode = "prob", offset = 1.5), "ref_grid")
  expect_bad_input(emmeans::emmeans(family_fit("categorical", FALSE), ~f, mode = "latent"), "mode")
})
