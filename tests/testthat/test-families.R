test_that("a family may be an object, a function or a name", {
  for (family in list(poisson(), poisson, "poisson", poisson(log))) {
    expect_identical(resolve_family(family)$key, "poisson_log")
  }
  expect_identical(resolve_family("neg_binomial_2")$aux_name, "reciprocal_dispersion")
  expect_identical(resolve_family(Gamma)$key, "gamma_inverse")
  expect_identical(neg_binomial_2(log)$linkinv(0), 1)
  link <- "logit"
  expect_identical(ordered_logistic(link)$link, "logit")
})

test_that("an unknown family or link lists what there is", {
  expect_error(resolve_family(quasipoisson()), "neg_binomial_2\\(\\)", class = "clbayes_bad_input")
  expect_error(resolve_family(binomial("cauchit")), "cloglog", class = "clbayes_bad_input")
  expect_error(resolve_family("{stop()}"), "{stop()}", fixed = TRUE, class = "clbayes_bad_input")
  expect_error(categorical("probit"), "logit", class = "clbayes_bad_input")
  for (family in list(NULL, 1, mean, NA_character_, c("poisson", "gaussian"))) {
    expect_error(resolve_family(family), class = "clbayes_bad_input")
  }
})

test_that("every form of binomial response is read as glm() reads it", {
  encode <- function(y, ...) encode_response(y, resolve_family(binomial()), ...)[1:3]
  binary <- list(y = c(0, 1, 1), trials = NULL, weights = NULL)
  forms <- list(c(0L, 1L, 1L), c(FALSE, TRUE, TRUE), factor(c("a", "b", "c")), c("n", "y", "y"))
  for (y in forms) expect_identical(encode(y), binary)
  counted <- list(y = c(1, 0, 7), trials = c(3, 0, 10), weights = NULL)
  expect_identical(encode(cbind(c(1, 0, 7), c(2, 0, 3))), counted)
  expect_identical(encode(c(1 / 3, 0, 0.7), c(3, 0, 10)), counted)
  expect_identical(encode(c(0, 1, 1), c(0.5, 2, 1))$weights, c(0.5, 2, 1))
})

test_that("classes of new data are matched by label", {
  family <- resolve_family(categorical())
  expect_identical(encode_response(factor(c("c", "a")), family, levels = letters[1:3])$y, c(2, 0))
  expect_error(encode_response("d", family, levels = letters[1:3]), "row 1 is d")
})

test_that("a response outside the support names the column and the row", {
  refuse <- function(y, family, pattern, ...) {
    expect_error(
      encode_response(y, resolve_family(family), ..., label = "n{1}", row_names = c("p", "q")),
      pattern,
      class = "clbayes_bad_input"
    )
  }
  refuse(c(1, -1), poisson, "`n\\{1\\}` must be a count.*row q is -1")
  refuse(c(1, 2.5), neg_binomial_2, "row q is 2.5")
  refuse(c(0, 1), Gamma, "positive.*row p is 0")
  refuse(c(1, Inf), gaussian, "infinite, but row q")
  refuse(c(1, NA), gaussian, "missing, but row q")
  refuse(c(1, 2), binomial, "row q is 2")
  refuse(c(1, 0.5), binomial, "whole numbers, but row q", weights = c(1, 3))
  refuse(cbind(1:2, c(1, -1)), binomial, "row q is -1")
  refuse(1:2, gaussian, "`weights` must be finite and not negative.*row q", weights = c(1, -1))
  refuse(c("1,5", "2"), gaussian, "is text")
  refuse(c("low", "high"), ordered_logistic, "no order")
  refuse(c("a", "a"), categorical, "two levels")
  refuse(cbind(1:2, 1:2), poisson, "2 columns")
})

test_that("`prior_aux` may be a list named by parameter, and a gamma prior", {
  y <- c(1.2, -0.4, 2.9, 0.3, 1.1)
  fit <- quiet_fit(y ~ 1, data.frame(y), prior_intercept = constant(1), prior_aux = gamma(3, 2))
  expect_posterior(free_draws(fit, "sigma", "sigma"), function(u) {
    sum(dnorm(y, 1, exp(u), log = TRUE)) + dgamma(exp(u), 3, 2, log = TRUE) + u
  })
  expect_output(print(prior_summary(fit)), "gamma(shape = 3, rate = 2)", fixed = TRUE)
  named <- update(fit, prior_aux = list(sigma = gamma(3, 2)))
  expect_identical(as.array(named), as.array(fit))
  expect_error(
    update(fit, prior_aux = list(sigma = NULL, shape = NULL)), "may name `sigma` once",
    class = "clbayes_bad_input"
  )
})
