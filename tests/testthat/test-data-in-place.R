expect_noticed <- function(code, name) {
  expect_error(code, paste0("in place: .*", name), class = "clbayes_no_data")
}

test_that("the hash sees every cell and every swap, and is the one that saved fits hold", {
  withr::local_seed(1)
  x <- sample(c(-1, 0, 1), 1031, TRUE)
  bumped <- vapply(seq_along(x), function(i) replace(x, i, x[i] + 2^-52), x)
  swapped <- vapply(which(x != x[1]), function(i) replace(x, c(1, i), x[c(i, 1)]), x)
  hashes <- hash_numbers(cbind(x, -x, bumped, swapped), 2)
  expect_identical(anyDuplicated(hashes), 0L)
  expect_identical(hash_numbers(as.integer(x)), hashes[1])
  expect_identical(hash_numbers(c(1:600 / 8, NA)), 5750101809913126)
})

test_that("any change in place is noticed, or does not reach the fit", {
  skip_if_not_installed("data.table")
  withr::local_seed(2)
  original <- data.frame(
    y = rnorm(200), x = c(NA, rnorm(199)), z = runif(200), w = sample(3L, 200, TRUE),
    f = gl(2, 100), day = as.Date("2020-01-01") + 1:200, text = c("a", "b"), o = rnorm(200)
  )
  formula <- y ~ x + log(z) + day + text + (1 | f) + offset(o)
  for (name in names(original)) {
    d <- data.table::copy(original)
    fit <- brief_fit(fit_glm, formula, d, weights = w)
    before <- log_lik(fit)
    other <- which(d[[name]] != d[[name]][77])[1]
    data.table::set(d, 77L, name, d[[name]][other])
    if (name == "text") expect_identical(log_lik(fit), before)
    if (name != "text") expect_noticed(fitted(fit), name)
    data.table::set(d, 77L, name, original[[name]][77])
    expect_identical(log_lik(fit), before)
  }
  data.table::setattr(d$x, "label", "harmless")
  expect_identical(log_lik(unserialize(serialize(fit, NULL))), before)
  data.table::setattr(d$f, "levels", c("2", "1"))
  expect_noticed(add_draws(fit), "f")
  d <- data.table::copy(original)
  fit <- brief_fit(fit_glm, y ~ z, d, subset = w > 1)
  data.table::setorderv(data.table::setDT(d), "o")
  expect_noticed(residuals(fit), "z")
  expect_length(predict(fit, d), 200)
})

test_that("constants and a Gaussian process's rows are the fit's own", {
  skip_if_not_installed("data.table")
  d <- data.table::copy(cars)
  lookup <- data.frame(rate = c(1, 2))
  fit <- brief_fit(fit_glm, dist ~ I(speed * lookup$rate[1 + (speed > 15)]), d)
  process <- brief_fit(fit_gp, dist ~ 0 + speed + offset(speed), d)
  before <- list(predict(fit, cars), fitted(process), residuals(process))
  data.table::set(lookup, 1L, "rate", 9)
  data.table::set(d, 3L, c("speed", "dist"), list(99, 99))
  expect_identical(list(predict(fit, cars), fitted(process), residuals(process)), before)
})
