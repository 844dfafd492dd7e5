d <- family_data()

for (name in names(family_cases)) {
  for (grouped in c(FALSE, TRUE)) {
    test_that(paste("every prediction is right for", name, if (grouped) "with groups"), {
      fit <- family_fit(name, grouped)
      response <- family_cases[[name]][[1]]
      mu <- reference_epred(fit, d, grouped)
      classes <- response == "class"
      expect_equal(posterior_epred(fit), mu, ignore_attr = "dimnames")
      expect_equal(unname(log_lik(fit)), reference_log_lik(fit, d, grouped, response))
      rows <- c(100, 3, 50)
      new <- transform(d[rows, ], f = as.character(f), g = as.character(g))
      expect_equal(log_lik(fit, new), log_lik(fit)[, rows])
      without <- reference_epred(fit, d, FALSE)
      if (name == "gamma_inverse") without[without < 0] <- NaN
      expect_equal(quietly(posterior_epred(fit, re.form = NA)), without, ignore_attr = "dimnames")

      eta <- posterior_linpred(fit)
      expect_equal(predict(fit), colMeans(eta))
      bands <- predict(fit, type = "response", interval = "credible", level = 0.8, se.fit = TRUE)
      margins <- seq_along(dim(mu))[-1]
      expect_equal(c(bands$se.fit), c(apply(mu, margins, sd)), ignore_attr = TRUE)
      upper <- if (classes) bands$fit[, "upr", ] else bands$fit[, "upr"]
      expect_equal(c(upper), c(apply(mu, margins, quantile, 0.9)), ignore_attr = TRUE)
      expect_equal(c(fitted(fit)), c(colMeans(mu)), ignore_attr = TRUE)
      expect_false(anyNA(residuals(fit)))
      expect_identical(nrow(augment(fit)), 120L)

      replicates <- posterior_predict(fit, seed = 1)
      means <- if (classes) mu[, , 1] + 2 * mu[, , 2] + 3 * mu[, , 3] else mu
      if (name == "probit_trials") means <- mu * rep(d$n, each = 300)
      errors <- replicates - means
      expect_lt(max(abs(colMeans(errors)) / apply(errors, 2, sd) * sqrt(300)), 5)
      if (name != "categorical") {
        wanted <- t(apply(replicates, 2, quantile, c(0.05, 0.95)))
        attr(wanted, "levels") <- attr(replicates, "levels")
        expect_equal(predictive_interval(fit, seed = 1), wanted)
      }
      if (!classes) {
        y <- cbind(eval(str2lang(response), d))[, 1]
        expect_equal(predictive_error(fit, seed = 1), rep(y, each = 300) - replicates)
        expect_true(all(bayes_R2(fit) > 0 & bayes_R2(fit) < 1))
      }
    })
  }
}

for (name in names(test_devices())) {
  test_that(paste("predictions on", name, "are those of the CPU"), {
    fit <- family_fit("bernoulli", TRUE)
    device <- test_devices()[[name]]
    expect_equal(unname(posterior_epred(fit, device = device)), reference_epred(fit, d, TRUE))
    expect_equal(predict(fit, se.fit = TRUE, device = device), predict(fit, se.fit = TRUE))
  })
}

test_that("new levels are drawn from each draw's covariance", {
  fit <- quick_fit(weight ~ Time + (Time | Chick), ChickWeight)
  new <- data.frame(Time = c(0, 1, 0), Chick = c("n1", "n1", "n2"))
  effects <- posterior_linpred(fit, newdata = new, seed = 1) -
    posterior_linpred(fit, newdata = new, re.form = ~0)
  found <- cov(cbind(effects[, 1], effects[, 2] - effects[, 1]))
  wanted <- colMeans(as.matrix(fit, pars = "Sigma"))
  expect_equal(found[-3], unname(wanted), tolerance = 0.1)
  expect_lt(abs(cor(effects[, 1], effects[, 3])), 0.08)
  expect_bad_input(posterior_epred(fit, new, allow_new_levels = FALSE), "`Chick`")
})

test_that("Cholesky factors of all draws at once are base R's", {
  withr::local_seed(1)
  matrices <- replicate(3, crossprod(matrix(rnorm(40), 10)), simplify = FALSE)
  lower <- t(sapply(matrices, function(x) x[lower.tri(x, diag = TRUE)]))
  for (i in 1:3) expect_equal(cholesky_by_row(lower, 4)[i, , ], t(chol(matrices[[i]])))
})

test_that("re.form picks terms, and needs only their columns", {
  fit <- suppressWarnings(quick_fit(real ~ x + (1 | g) + (0 + x | f), d, draws = 100))
  draws <- as.matrix(fit)
  wanted <- draws[, 1] + 2 * (draws[, "x"] + draws[, "b[x f:c]"])
  found <- posterior_linpred(fit, newdata = data.frame(x = 2, f = "c"), re_formula = ~ (x - 1 | f))
  expect_equal(c(found), wanted)
  expect_bad_input(predict(fit, re.form = ~ (1 | f)), "(1 | f)")
  expect_bad_input(predict(fit, data.frame(x = 2)), "lacks the columns `g` and `f`")
})

test_that("a seed fixes predictions and leaves R's generator alone", {
  fit <- family_fit("poisson", FALSE)
  withr::local_seed(1)
  before <- .Random.seed
  expect_identical(posterior_predict(fit, seed = 4), posterior_predict(fit, seed = 4))
  expect_identical(.Random.seed, before)
  expect_false(identical(posterior_predict(fit), posterior_predict(fit)))
  expect_identical(posterior_epred(fit, ndraws = 9), posterior_epred(fit, draws = 9))
})

test_that("binomial trials come from the new rows", {
  new <- data.frame(x = 1, f = "a", exposure = 0, n = c(0, 1000))
  counts <- posterior_predict(family_fit("probit_trials", FALSE), new)
  expect_true(all(counts[, 1] == 0) && all(counts[, 2] > 300))
  proportion <- quick_fit(successes / n ~ x, d, binomial(), weights = n)
  pairs <- quick_fit(cbind(successes, n - successes) ~ x, d, binomial())
  wanted <- posterior_predict(pairs, new, seed = 1)
  expect_identical(posterior_predict(proportion, new, seed = 1), wanted)
  extreme <- d[d$successes == d$n, ]
  expect_equal(log_lik(proportion, extreme), log_lik(pairs, extreme))
  expect_bad_input(posterior_predict(proportion, new["x"]), "`n`")
})

test_that("R-squared follows its definitions", {
  fit <- quick_fit(mpg ~ wt, mtcars)
  explained <- apply(posterior_epred(fit), 1, var)
  expect_equal(bayes_R2(fit), explained / (explained + as.matrix(fit)[, "sigma"]^2))
  line <- lm(mpg ~ wt, mtcars)
  errors <- residuals(line) / (1 - hatvalues(line))
  expect_within(median(loo_R2(fit, seed = 1)), 1 - var(errors) / var(mtcars$mpg), 0.03)
  expect_bad_input(bayes_R2(family_fit("ordinal", FALSE)), "numeric response")
})

test_that("a matrix that memory cannot hold is refused, and the summaries still work", {
  fit <- family_fit("gaussian", FALSE)
  withr::local_options(clbayes.matrix_limit = 1e5)
  expect_error(log_lik(fit), "`ndraws`.*`predict\\(\\)`", class = "clbayes_too_large")
  expect_identical(dim(log_lik(fit, ndraws = 10)), c(10L, 120L))
  expect_identical(dim(predictive_interval(fit)), c(120L, 2L))
  withr::local_options(clbayes.matrix_limit = NULL)
  expect_error(check_matrix_fits(1e13, "it"), class = "clbayes_too_large")
})

test_that("bad new data is named", {
  fit <- quick_fit(real ~ log(n) + I(x > 1) + f, d)
  new <- d[1:2, ]
  expect_bad_input(predict(fit, new[c("x", "f")]), "lacks the column `n`")
  expect_bad_input(predict(fit, transform(new, x = "2")), "`x` is a factor or text in `newdata`")
  expect_bad_input(predict(fit, transform(new, f = 1)), "`f` is numeric in `newdata`")
  expect_bad_input(predict(fit, transform(new, n = 1:0)), "`log(n)` is infinite in row 2")
  expect_bad_input(predict(fit, new[0, ]), "no rows")
  expect_bad_input(predict(fit, as.matrix(new)), "must be a data frame")
  expect_bad_input(log_lik(fit, new[c("n", "x", "f")]), "`real`")
  expect_bad_input(predict(fit, new, offset = 1), "no offset")
  expect_bad_input(posterior_linpred(fit, new), "Name `newdata`")
})

test_that("a formula may call S4 generics, such as the ones that this package makes of base R's", {
  fit <- quick_fit(mpg ~ ifelse(wt > 3, wt, 0) + plogis(qsec - 18) + rowSums(cbind(am, vs)), mtcars)
  x <- model.matrix(formula(fit), mtcars)
  wanted <- drop(x %*% colMeans(as.matrix(fit))[colnames(x)])
  expect_equal(predict(fit), wanted)
  expect_equal(predict(unserialize(serialize(fit, NULL)), mtcars[2:3, ]), wanted[2:3])
})

test_that("predictions say when they are not what was most likely meant", {
  d <- family_data()
  grouped <- family_fit("gaussian", TRUE)
  expect_bad_input(predict(grouped, re.form = ~g), "no group term")
  expect_identical(predict(grouped, re.form = ~1), predict(grouped, re.form = NA))
  expect_warning(predict(grouped, transform(d, g = "a ")), "\"a \".*\"A\"")
  expect_no_warning(predict(grouped, transform(d, g = "new")))
  expect_message(log_lik(grouped, d[names(d) != "w"]), "lacks `w`")
  expect_no_message(log_lik(grouped, d))
  inverse <- family_fit("gamma_inverse", FALSE)
  far <- transform(d[1:2, ], x = c(-1e3, 1e3))
  expect_warning(posterior_predict(inverse, far), class = "clbayes_outside_link")
  expect_warning(predict(inverse, far, "response"), class = "clbayes_outside_link")
})
