test_that("random formulas with flat priors give glm()'s estimates and errors", {
  withr::local_seed(1)
  families <- list(gaussian(), binomial(), binomial("probit"), poisson())
  atoms <- c("x", "i", "l", "f", "s", "o", "poly(z, 2)", "log(i)")
  for (trial in 1:16) {
    rows <- sample(1500:2500, 1)
    d <- data.frame(
      x = rnorm(rows, sample(c(0, 50), 1)), z = runif(rows), i = sample(9L, rows, TRUE),
      l = runif(rows) < 0.4, f = factor(sample(c("p", "q", "r"), rows, TRUE)),
      s = sample(c("u", "v"), rows, TRUE), o = ordered(sample(3, rows, TRUE)),
      shift = runif(rows, -0.2, 0.2)
    )
    family <- families[[1 + trial %% 4]]
    mean <- family$linkinv(0.5 * d$z - 0.3 * d$l + d$shift)
    d$y <- switch(family$family,
      gaussian = rnorm(rows, mean),
      binomial = rbinom(rows, 1, mean),
      poisson = rpois(rows, mean)
    )
    d$x[sample(rows, 5)] <- NA
    chosen <- sample(atoms, 3)
    terms <- c(paste(chosen[1:2], collapse = sample(c("+", "*", "/"), 1)), chosen[3])
    if (runif(1) < 0.5) terms <- c(terms, "offset(shift)")
    formula <- reformulate(terms, "y", intercept = runif(1) < 0.7)
    reference <- glm(formula, family, d)
    flat_fit <- function() {
      quick_fit(formula, d, family, prior = NULL, prior_intercept = NULL, prior_aux = NULL)
    }
    if (anyNA(coef(reference))) {
      expect_error(flat_fit(), "collinear", class = "clbayes_improper")
      next
    }
    fit <- flat_fit()
    expect_near_estimates(fit, reference)
    expect_within(sqrt(diag(vcov(fit)) / diag(vcov(reference))), rep(1, reference$rank), 0.12)
    expect_equal(nobs(fit), nobs(reference))
  }
})
