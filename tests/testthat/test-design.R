inputs_of <- function(formula, data, ...) {
  formula_inputs(formula, data, resolve_family("gaussian"), list(na_action = na.omit, ...), 2)
}

expect_model_matrix <- function(formula, data, contrasts = NULL) {
  inputs <- inputs_of(formula, data, contrasts = contrasts)
  wanted <- model.matrix(formula, data, contrasts.arg = contrasts)
  wanted <- wanted[, colnames(wanted) != "(Intercept)", drop = FALSE]
  label <- deparse1(formula)
  expect_identical(inputs$model$columns$names, as.character(colnames(wanted)), label = label)
  expect_equal(design_matrix(inputs$design), wanted, ignore_attr = TRUE, label = label)
  expect_equal(inputs$moments[, "mean"], colMeans(wanted), ignore_attr = TRUE, label = label)
  expect_equal(inputs$moments[, "sd"], apply(wanted, 2, sd), ignore_attr = TRUE, label = label)
  inputs
}

mixed_data <- function(rows) {
  data.frame(
    y = rnorm(rows), x = rnorm(rows), i = sample(9L, rows, TRUE), l = runif(rows) < 0.4,
    f = factor(sample(c("p", "q", "r"), rows, TRUE)), s = sample(c("u", "v"), rows, TRUE),
    o = ordered(sample(4, rows, TRUE)), m = I(matrix(rnorm(2 * rows), rows))
  )
}

test_that("random formulas give model.matrix()'s names, values and moments", {
  withr::local_seed(1)
  d <- mixed_data(80)
  atoms <- c("x", "i", "l", "f", "s", "o", "m", "poly(x, 2)", "factor(i > 3)", "I(l | x > 0)")
  for (trial in 1:60) {
    terms <- replicate(sample(3, 1), {
      paste(sample(atoms, sample(3, 1)), collapse = sample(c(":", "*", "/"), 1))
    })
    expect_model_matrix(reformulate(terms, "y", intercept = runif(1) < 0.6), d)
  }
})

test_that("contrasts come from the argument, the factor and the option", {
  withr::local_seed(2)
  d <- mixed_data(60)
  expect_model_matrix(y ~ f * x + o, d, list(f = "contr.sum", o = contr.treatment))
  expect_model_matrix(y ~ f, d, list(f = cbind(trend = c(-1, 0, 1), bend = c(1, -2, 1))))
  expect_model_matrix(y ~ C(f, helmert), d)
  contrasts(d$f) <- contr.SAS(3)
  expect_model_matrix(y ~ f, d)
  withr::local_options(contrasts = c("contr.sum", "contr.helmert"))
  expect_model_matrix(y ~ s + l + o, d)
  expect_bad_input(inputs_of(y ~ f, d, contrasts = list(h = "contr.sum")), "`h`")
})

test_that("a factor of many levels is sparse, and its indicators are only indexes", {
  withr::local_seed(3)
  d <- mixed_data(6000)
  d$many <- factor(sample(200, 6000, TRUE))
  design <- expect_model_matrix(y ~ x + many + f, d)$design
  expect_identical(design$sparse$columns, 199L)
  expect_null(design$sparse$value)
  expect_length(design$dense, 3)
  expect_length(expect_model_matrix(y ~ 0 + many + many:x + s, d)$design$dense, 1)
})

test_that("numeric columns are not copied", {
  skip_if_not(capabilities("profmem"))
  d <- data.frame(y = rnorm(100), a = rnorm(100), b = sample(100))
  address <- function(x) {
    on.exit(untracemem(x))
    tracemem(x)
  }
  inputs <- inputs_of(y ~ ., d)
  expect_identical(lapply(inputs$design$dense, address), list(address(d$a), address(d$b)))
  expect_identical(address(inputs$data$columns$a), address(d$a))
})

test_that("the scan is exact for constants, stable far from zero, and finds the first bad row", {
  withr::local_seed(4)
  for (rows in c(2, 511, 513, 70001)) {
    x <- list(rnorm(rows) + 1e9, rep(0.1, rows), sample(rows), matrix(rnorm(3 * rows), rows))
    scans <- scan_columns(x, rows, 2)
    expect_equal(scans[, "sd"], apply(do.call(cbind, x), 2, sd), tolerance = 1e-7)
    expect_equal(scans[, "mean"], colMeans(do.call(cbind, x)))
    expect_identical(scans[[2, "sd"]], 0)
    expect_identical(scans, scan_columns(x, rows, 1))
  }
  bad <- list(replace(numeric(2000), c(700, 1500, 1999), c(-Inf, NaN, NA)), c(1:1999, NA))
  expect_equal(scan_columns(bad, 2000)[, 3:4], cbind(missing = c(1500, 2000), infinite = c(700, 0)))
})

test_that("group terms have lme4's order, levels and columns", {
  withr::local_seed(5)
  d <- mixed_data(300)
  formulas <- list(
    y ~ (1 | f) + (x | i), y ~ (x || o), y ~ (1 | s / f / i), y ~ (0 + s | f:o) + (1 | l),
    y ~ (x * s | i) + (1 | f) + (1 | s) + (1 | l)
  )
  for (formula in formulas) {
    inputs <- inputs_of(formula, d)
    wanted <- reformulas::mkReTrms(reformulas::findbars(formula), d)
    terms <- inputs$model$groups
    expect_identical(vapply(terms, `[[`, "", "name"), names(wanted$cnms))
    expect_identical(lapply(terms, `[[`, "coefficients"), unname(wanted$cnms))
    levels <- lapply(terms, function(term) rep(term$levels, each = length(term$coefficients)))
    expect_identical(unlist(levels), rownames(wanted$Zt))
    z <- list(rows = 300, sparse = inputs$effects, order = seq_len(inputs$effects$columns))
    expect_equal(design_matrix(z), t(as.matrix(wanted$Zt)), ignore_attr = TRUE)
  }
})

test_that("group terms are told from the rest of the formula", {
  d <- withr::with_seed(6, mixed_data(50))
  expect_false(inputs_of(y ~ (1 | f) - 1, d)$model$intercept)
  expect_true(inputs_of(y ~ (1 | f), d)$model$intercept)
  expect_identical(inputs_of(y ~ I(l | x > 0) + (1 | f), d)$model$columns$names, "I(l | x > 0)TRUE")
  expect_identical(inputs_of(y ~ . - f + (1 | f), d[c("y", "x", "f")])$model$columns$names, "x")
  expect_bad_input(inputs_of(y ~ x * (1 | f), d), "can only be added")
  expect_bad_input(inputs_of(y ~ (0 | f), d), "(0 | f)")
})

test_that("medians and MAD SDs agree with base R", {
  withr::local_seed(7)
  for (shape in list(c(1, 1, 2), c(2, 1, 3), c(51, 3, 1100), c(50, 4, 5))) {
    draws <- array(round(rnorm(prod(shape)), 1), shape)
    wanted <- cbind(apply(draws, 3, median), apply(draws, 3, mad))
    expect_equal(.Call(ffi_median_and_mad, draws, 2), wanted)
  }
})

test_that("counts give the moments of the rows repeated, in dense and sparse columns", {
  withr::local_seed(1)
  counts <- c(numeric(600), rpois(700, 1))
  x <- cbind(1e9 + rnorm(1300), ifelse(counts > 0, 0.1, 7), rbinom(1300, 1, 0.3))
  repeated <- x[rep(1:1300, counts), ]
  wanted <- cbind(mean = colMeans(repeated), sd = apply(repeated, 2, sd))
  sparse <- function(x) sparse_part(methods::as(x, "CsparseMatrix"))
  for (found in list(
    scan_columns(list(x), 1300, counts = counts), scan_columns(NULL, 1300, 1, sparse(x), counts),
    scan_columns(list(x[, 1:2]), 1300, 2, sparse(x[, 3, drop = FALSE]), counts)
  )) {
    expect_each_near(found[, 1:2], wanted, 1e-6)
  }
})
