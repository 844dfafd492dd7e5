cars_x <- as.matrix(mtcars[c("wt", "drat")])

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("glm_log_density() gives every derivative of a Gaussian model on", name), {
    beta <- c(wt = -5, drat = 1)
    found <- glm_log_density(
      cars_x, mtcars$mpg, gaussian(), 30, beta, 2.5, c("y", "x", "aux", "beta", "intercept"),
      device,
      weights = mtcars$carb, offset = mtcars$am
    )
    residual <- unname(mtcars$mpg - 30 - mtcars$am - drop(cars_x %*% beta))
    slope <- mtcars$carb * residual / 2.5^2
    expect_equal(found$value, sum(mtcars$carb * dnorm(residual, 0, 2.5, log = TRUE)))
    expect_equal(found$gradient, list(
      y = -slope, x = array(outer(slope, beta), dim(cars_x), dimnames(cars_x)),
      aux = sum(slope * residual - mtcars$carb) / 2.5, beta = drop(crossprod(cars_x, slope)),
      intercept = sum(slope)
    ))
  })

  test_that(paste("the gradient vanishes at the estimates of other packages on", name), {
    expect_maximum <- function(model, ...) {
      found <- glm_log_density(..., device = device)
      expect_equal(found$value, c(logLik(model)))
      expect_lt(max(abs(unlist(found$gradient))), 2e-3)
    }
    model <- glm(cbind(carb, gear) ~ cars_x, binomial("probit"), mtcars)
    counts <- cbind(mtcars$carb, mtcars$gear)
    expect_maximum(model, cars_x, counts, binomial("probit"), coef(model)[1], coef(model)[-1])
    expect_maximum(
      model, cars_x, counts[, 1] / rowSums(counts), binomial("probit"), coef(model)[1],
      coef(model)[-1],
      weights = rowSums(counts)
    )
    skip_if_not_installed("MASS")
    model <- MASS::glm.nb(hp ~ cars_x, mtcars)
    expect_maximum(
      model, cars_x, mtcars$hp, neg_binomial_2(), coef(model)[1], coef(model)[-1], model$theta
    )
    model <- MASS::polr(factor(gear) ~ cars_x, mtcars, control = list(reltol = 1e-14))
    for (y in list(factor(mtcars$gear), mtcars$gear - 2, mtcars$gear - 3)) {
      expect_maximum(model, cars_x, y, ordered_logistic(), beta = coef(model), aux = model$zeta)
    }
  })

  test_that(paste("categorical parameters keep their shapes on", name), {
    beta <- matrix(c(0.3, -0.2, 0.1, 0.4), 2, dimnames = list(colnames(cars_x), c("6", "8")))
    found <- glm_log_density(
      cars_x, factor(mtcars$cyl), categorical(), c(1, -1), beta,
      wrt = c("intercept", "beta", "x"), device = device
    )
    chance <- proportions(exp(cbind(0, cars_x %*% beta + rep(c(1, -1), each = 32))), 1)
    observed <- outer(mtcars$cyl, c(4, 6, 8), "==")
    slope <- (-chance + observed)[, -1]
    expect_equal(found$value, sum(log(chance[observed])))
    expect_equal(found$gradient, list(
      intercept = unname(colSums(slope)), beta = crossprod(cars_x, slope), x = slope %*% t(beta)
    ))
  })

  test_that(paste("every kind of matrix gives the same result on", name), {
    x <- cbind(mtcars$am, mtcars$vs, mtcars$gear)
    evaluate <- function(x, ...) {
      wrt <- c("beta", "x")
      glm_log_density(x, mtcars$carb, poisson(), 0.1, c(0.2, -0.5, 0.3), wrt = wrt, ...)
    }
    wanted <- evaluate(x, device = cpu())
    expect_equal(evaluate(array(as.integer(x), dim(x)), device = device), wanted)

    found <- evaluate(Matrix::Matrix(x, sparse = TRUE), device = device)
    expect_equal(found$gradient$beta, wanted$gradient$beta)
    expect_equal(as.matrix(found$gradient$x), wanted$gradient$x * (x != 0), ignore_attr = TRUE)

    found <- evaluate(device_matrix(x, device))
    expect_s4_class(found$gradient$x, "device_matrix")
    found$gradient$x <- as.matrix(found$gradient$x)
    expect_equal(found, wanted)
  })

  test_that(paste("intercepts by row and a matrix without columns work on", name), {
    found <- glm_log_density(cars_x[, 0], mtcars$am, binomial(), mtcars$wt, device = device)
    expect_equal(found, list(
      value = sum(dbinom(mtcars$am, 1, plogis(mtcars$wt), log = TRUE)),
      gradient = list(intercept = mtcars$am - plogis(mtcars$wt), beta = double(), aux = double())
    ))
  })

  test_that(paste("a likelihood of zero is -Inf, and bad predictors are errors, on", name), {
    found <- glm_log_density(cars_x, mtcars$mpg, Gamma(), -9, c(1, 1), 2, device = device)
    expect_identical(found$value, -Inf)
    expect_true(all(is.nan(unlist(found$gradient))))
    for (x in Map(replace, list(cars_x, cars_x, cars_x > 3), 37, list(Inf, NA, NA))) {
      expect_error(
        glm_log_density(x, mtcars$am, binomial(), 0, c(1, 1), device = device), "drat.*5",
        class = "clbayes_bad_input"
      )
    }
  })
}

test_that("a device matrix is not transferred", {
  device <- test_opencl()
  x <- device_matrix(matrix(seq(0, 1, length.out = 4e4), 1000), device)
  evaluate <- function() glm_log_density(x, rep(0:1, 500), binomial(), 0, rep(0.1, 40))
  moved <- function() sum(device_counters(device)[c("bytes_uploaded", "bytes_downloaded")])
  before <- moved()
  evaluate()
  expect_lt(moved() - before, 4e4 * 8 / 4)
})

test_that("glm_log_density() says what is wrong with its arguments", {
  refuse <- function(pattern, y = mtcars$mpg, family = gaussian(), beta = 1:2, ...) {
    expect_error(
      glm_log_density(cars_x, y, family, beta = beta, ..., device = cpu()), pattern,
      class = "clbayes_bad_input"
    )
  }
  refuse("`aux` must be one number, `sigma`")
  refuse("must be positive, not -1", aux = -1)
  refuse("`beta` must be 2 number", beta = 1:3, aux = 1)
  refuse("`beta` is missing in place 2", beta = c(1, NA), aux = 1)
  refuse("`y` has 3 values, but `x` has 32 rows", y = 1:3, aux = 1)
  refuse("`offset` must be finite, but row 1", aux = 1, offset = rep(Inf, 32))
  refuse("`wrt` must be one of", aux = 1, wrt = "sigma")
  refuse("left out in the poisson family", mtcars$carb, poisson(), aux = 1)
  refuse("multi_normal_log_density", family = new_family("multi_normal", "identity"))
  refuse("discrete", mtcars$carb, poisson(), wrt = "y")
  refuse("must increase", mtcars$gear - 2, ordered_logistic(), aux = 2:1)
  refuse("3 levels, but the parameters are for 2", factor(mtcars$gear), ordered_logistic(), aux = 1)
  refuse("row 1 is 4", mtcars$gear, ordered_logistic(), aux = 1:2)
})
