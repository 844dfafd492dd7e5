test_that("contrasts keep their kind when a level is lost", {
  d <- data.frame(y = sin(1:40), f = gl(4, 10, labels = letters[1:4]))
  contrast_of <- function(contrast, lost = "b") {
    contrasts(d$f, ncol(contrast)) <- contrast
    by_argument <- brief_fit(fit_glm, y ~ f, d, subset = f != lost, contrasts = list(f = contrast))
    fit <- brief_fit(fit_glm, y ~ f, d, subset = f != lost)
    expect_equal(model.matrix(by_argument), model.matrix(fit), ignore_attr = TRUE)
    unname(unique(model.matrix(fit))[, -1, drop = FALSE])
  }
  halves <- function(n) contr.sum(n) / 2
  for (maker in list(contr.sum, contr.helmert, contr.poly, contr.SAS, halves)) {
    expect_equal(contrast_of(maker(4)), unname(maker(3)))
  }
  expect_equal(contrast_of(contr.treatment(4), "a"), unname(contr.treatment(3)))
  expect_equal(contrast_of(cbind(c(0, 1, 2, 8))), cbind(c(0, 2, 8)))
  expect_bad_input(contrast_of(cbind(1:4, (1:4)^2, (1:4)^3)), "contrasts of `f` are for 4 levels")
})

test_that("a user's function of all rows is refused for new ones, and one of each row is not", {
  d <- withr::with_seed(1, data.frame(y = rnorm(300), x = rexp(300)^3, g = gl(3, 100)))
  d$gaps <- replace(d$x, 7, NA)
  d$z <- sin(1:300)
  centre <- function(v) v - mean(v)
  above <- function(v) v > mean(v)
  capped <- function(v) pmin(v, quantile(v, 0.99))
  filled <- function(v) ifelse(is.na(v), mean(v, na.rm = TRUE), v)
  curve <- function(v) poly(v, 8)
  outlier <- function(v) abs(v - mean(v)) > 5 * sd(v)
  hinge <- function(v) pmax(v - 1, 0)
  rows <- c(7, which.max(d$x), order(d$x)[1:3])
  fit_with <- function(term) brief_fit(fit_glm, reformulate(term, "z", env = environment()), d)
  for (term in c(
    "centre(x)", "above(x)", "capped(x)", "filled(gaps)", "curve(y)", "outlier(x)", "ave(x, g)"
  )) {
    expect_bad_input(predict(fit_with(term), d[rows, ]), paste0("`", term, "` cannot be computed"))
  }
  for (term in c("hinge(x)", "hinge(x - mean(x))")) {
    fit <- fit_with(term)
    expect_equal(predict(fit, d[rows, ]), predict(fit)[rows])
  }
})

test_that("a double bar gives each column of the model matrix a variance of its own", {
  d <- withr::with_seed(2, data.frame(y = rnorm(72), x = rnorm(72), f = gl(3, 1), g = gl(6, 12)))
  for (inner in c("f", "0 + f + x", "x * f", "poly(x, 2)")) {
    fit <- brief_fit(fit_glm, as.formula(sprintf("y ~ (%s || g)", inner)), d)
    z <- model.matrix(reformulate(inner), d)
    expect_identical(unname(lapply(VarCorr(fit), rownames)), as.list(colnames(z)))
    draws <- as.matrix(fit)
    wanted <- draws[, "(Intercept)"] + Reduce(`+`, lapply(colnames(z), function(column) {
      draws[, sprintf("b[%s g:%s]", column, d$g)] * rep(z[, column], each = nrow(draws))
    }))
    asked <- as.formula(sprintf("~ (%s || g)", inner))
    expect_equal(posterior_linpred(fit, newdata = d, re.form = asked), wanted, ignore_attr = TRUE)
  }
})

test_that("a bar outside parentheses is refused", {
  said <- "bar outside parentheses"
  for (formula in list(mpg ~ wt + hp | am, mpg ~ wt || am, mpg ~ wt + (1 | cyl) | am)) {
    expect_bad_input(fit_glm(formula, mtcars), said)
  }
  expect_bad_input(fit_gp(mpg ~ wt, mtcars, mean = ~ hp | am), said)
  expect_bad_input(update(brief_fit(fit_glm, mpg ~ wt, mtcars), . ~ . | am), said)
  expect_bad_input(fit_glm(mpg ~ (wt + (1 | cyl) | am), mtcars), "cannot hold one another")
})
