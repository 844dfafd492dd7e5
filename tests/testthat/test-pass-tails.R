# One row, with one parameter vector for each linear predictor.
one_row <- function(device, key, y, eta, aux = NULL, trials = NULL, classes = 0) {
  data <- list(
    rows = 1, centre = double(), family = key, classes = classes, y = y, trials = trials
  )
  parameters <- unname(rbind(eta, aux))
  chunks <- split(seq_len(ncol(parameters)), (seq_len(ncol(parameters)) - 1) %/% 32)
  found <- lapply(unname(chunks), function(k) {
    run_gradient(list(data = data, parameters = parameters[, k, drop = FALSE]), device)
  })
  gradient <- do.call(cbind, lapply(found, `[[`, "gradient"))
  list(
    value = unlist(lapply(found, `[[`, "value")), d_eta = gradient[1, ], d_aux = gradient[-1, ]
  )
}

sizes <- c(1e-9, 0.01, 0.3, 0.4, 1, 2.5, 5, 8, 13, 19, 21, 25, 33, 37, 40, 100, 500, 700)
both_sides <- c(-rev(sizes), 0, sizes)

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("binomial tails are right by relative error on", name), {
    for_each_width(device, function(device) {
      eta <- c(-1e5, -800, -720, both_sides, 800, 1e5)
      for (sign in c(-1, 1)) {
        found <- one_row(device, "binomial_logit", (sign + 1) / 2, eta)
        expect_each_near(found$value, plogis(sign * eta, log.p = TRUE), 1e-14, 1e-300)
        expect_each_near(found$d_eta, sign * plogis(-sign * eta), 1e-14, 1e-290)

        found <- one_row(device, "binomial_probit", (sign + 1) / 2, both_sides)
        wanted <- pnorm(sign * both_sides, log.p = TRUE)
        expect_each_near(found$value, wanted, 1e-12, 1e-300)
        slope <- sign * exp(dnorm(both_sides, log = TRUE) - wanted)
        expect_each_near(found$d_eta, slope, 1e-10, 1e-300)
      }
      rate <- exp(both_sides)
      found <- one_row(device, "binomial_cloglog", 1, both_sides)
      expect_each_near(found$value, pexp(rate, log.p = TRUE), 1e-13, 1e-300)
      expect_each_near(found$d_eta, rate / expm1(rate), 1e-13, 1e-300)
      found <- one_row(device, "binomial_cloglog", 1, c(-800, 800))
      expect_identical(c(found$value, found$d_eta), c(-800, 0, 1, 0))
      expect_each_near(one_row(device, "binomial_cloglog", 0, both_sides)$value, -rate, 1e-15)
    })
  })

  test_that(paste("published tail values hold on", name), {
    found <- one_row(device, "binomial_logit", 1, 25)
    expect_each_near(c(found$value, found$d_eta), c(-1.388794e-11, 1.388794e-11), 1e-6)
    found <- one_row(device, "binomial_probit", 1, -40)
    expect_each_near(c(found$value, found$d_eta), c(-804.6084, 40.02497), 1e-6)
    expect_each_near(one_row(device, "neg_binomial_2_log", 3, log(2), 1e15)$value, -1.712318, 1e-6)
  })

  test_that(paste("the negative binomial has no jump at any dispersion on", name), {
    phi <- c(1e-12, 10^seq(-3, 15, 0.5), 9.999, 10.001, 1e100)
    for_each_width(device, function(device) {
      for (y in c(0, 3, 40)) {
        # For a whole y, the gamma functions are a short product.
        steps <- outer(seq_len(y) - 1, phi, "/")
        shrink <- log1p(2 / phi)
        value <- colSums(log1p(steps)) + y * log(2) - (y + phi) * shrink - lfactorial(y)
        d_log <- colSums(-steps / (1 + steps)) - phi * shrink + 2 * (y + phi) / (2 + phi)
        found <- one_row(device, "neg_binomial_2_log", y, rep(log(2), length(phi)), phi)
        expect_each_near(found$value, value, 1e-12, 1)
        expect_each_near(found$d_aux * phi, d_log, 1e-12, 1)
        expect_each_near(found$d_eta, (y - 2) * phi / (2 + phi), 1e-13)
      }
    })
  })

  test_that(paste("large counts and shapes lose no digits on", name), {
    for_each_width(device, function(device) {
      for (y in c(0, 1, 1e3, 1e9)) {
        eta <- c(-700, -40, log(y + 1) + c(-1, -1e-4, 0, 1e-4, 0.5), 300)
        found <- one_row(device, "poisson_log", y, eta)
        expect_each_near(found$value, dpois(y, exp(eta), log = TRUE), 1e-10)
        found <- one_row(device, "neg_binomial_2_log", y, eta, 2.5)
        expect_each_near(found$value, dnbinom(y, 2.5, mu = exp(eta), log = TRUE), 1e-12)
      }
      shape <- 10^seq(-8, 12)
      found <- one_row(device, "gamma_log", 1, rep(1e-6, length(shape)), shape)
      expect_each_near(found$value, dgamma(1, shape, shape / exp(1e-6), log = TRUE), 1e-9, 1)
      shape <- 10^seq(-8, 3, 0.5)
      found <- one_row(device, "gamma_log", 1, rep(0, length(shape)), shape)
      expect_each_near(found$d_aux, log(shape) - digamma(shape), 1e-11)
      found <- one_row(device, "binomial_logit", 4e5, qlogis(0.4), trials = 1e6)
      expect_each_near(found$value, dbinom(4e5, 1e6, 0.4, log = TRUE), 1e-10)
    })
  })

  test_that(paste("classes that are nearly certain or impossible keep their digits on", name), {
    for_each_width(device, function(device) {
      eta <- c(-800, both_sides, 800)
      cuts <- matrix(c(-1, 2), 2, length(eta))
      found <- one_row(device, "ordered_logistic", 0, eta, cuts, classes = 3)
      expect_each_near(found$value, plogis(-1 - eta, log.p = TRUE), 1e-13, 1e-300)
      found <- one_row(device, "ordered_logistic", 2, eta, cuts, classes = 3)
      expect_each_near(found$d_eta, plogis(2 - eta), 1e-13, 1e-300)
      found <- one_row(device, "ordered_logistic", 1, c(-800, 800), cuts[, 1:2], classes = 3)
      expect_each_near(found$value, c(-799, -798) + log1p(-exp(-3)), 1e-14)
      found <- one_row(device, "ordered_logistic", 1, 0, rbind(0, 1e-12), classes = 3)
      expect_each_near(found$value, log(0.25e-12), 1e-12)

      found <- one_row(device, "categorical", 1, eta, 0, classes = 3)
      expect_each_near(found$value, plogis(eta - log(2), log.p = TRUE), 1e-12, 1e-300)
      expect_each_near(found$d_eta, plogis(log(2) - eta), 1e-12, 1e-300)
    })
  })
}
