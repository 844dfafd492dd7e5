# tools/mode-grid.R runs the whole grid of which these cases are a sample.
horseshoe <- hs(global_scale = 0.01, slab_scale = 2.5)

expect_matches_quadrature <- function(case, ...) {
  label <- deparse1(substitute(case))
  expect_warning(fit <- suppressWarnings(case$fit(...), "clbayes_prior_tail"), NA, label = label)
  expect_lt(mode_gap(case, fit), 0.05, label = label)
}

# In each of these, both modes have over a fifth of the mass.
split_slope <- linear_case(normal(0, 1), 16.4)
split_groups <- group_case(normal(0, 1), 57.4)
split_process <- gp_case(two_waves(60, 0.215, 6, 1))

crossings <- function(fit, name, cut) colSums(abs(diff(cbind(as.array(fit)[, , name]) < cut)))

test_that("the horseshoe finds a slope far beyond its slab, and leaves a weak one at zero", {
  expect_matches_quadrature(linear_case(horseshoe, 1e4, 1000, 1e4))
  expect_matches_quadrature(linear_case(horseshoe, 1e3, 1000, 1e4))
  expect_matches_quadrature(linear_case(horseshoe, 5e6, 200, unit = 1e-6))
  expect_matches_quadrature(logistic_case(horseshoe, 2, 200, 1e-3))
})

test_that("the horseshoe finds several large slopes among null ones", {
  x <- matrix(standard_normals(300 * 6, 1), 300)
  data <- data.frame(x, g = gl(10, 30))
  data$y <- 1e4 * (x[, 1] - x[, 2] + standard_normals(300, 2))
  for (formula in c(y ~ . - g, y ~ X1 + X2 + X3 + (1 | g))) {
    fit <- small_fit(formula, data, prior = horseshoe)
    expect_within(fixef(fit)[c("X1", "X2", "X3")], c(1e4, -1e4, 0), 1500)
  }
})

test_that("a coefficient's prior at odds with the data gives the mode with the mass", {
  expect_matches_quadrature(linear_case(normal(0, 1), 5))
  expect_matches_quadrature(linear_case(normal(0, 1), 100))
  expect_matches_quadrature(linear_case(laplace(0, 0.3), 20))
  expect_matches_quadrature(linear_case(laplace(0, 0.3), 100))
  expect_matches_quadrature(linear_case(cauchy(0, 0.001), 100))
  expect_matches_quadrature(logistic_case(cauchy(0, 0.001), 1.5))
  expect_matches_quadrature(count_case(normal(0, 0.3), 5000))
})

test_that("a heavy-tailed prior wins back an intercept or cutpoints when that has the mass", {
  heavy <- student_t(15, 0, 0.5)
  expect_matches_quadrature(intercept_case(heavy, 200))
  expect_matches_quadrature(intercept_case(heavy, 200, formula = y ~ x))
  expect_matches_quadrature(intercept_case(student_t(7, 0, 0.5), 20))
  expect_matches_quadrature(rare_case(student_t(7, 0, 0.1), 10))
  expect_matches_quadrature(cutpoint_case(student_t(15, 0, 0.1), 12, c(4, 3, 4)))
  expect_matches_quadrature(cutpoint_case(heavy, 16, c(2, 2, 2)))
  expect_matches_quadrature(group_case(cauchy(0, 1), 1, 200, groups = 14, prior_intercept = heavy))
})

test_that("Student's t reads a distant cluster as outliers or as spread, by their masses", {
  expect_matches_quadrature(cluster_case(13, 15))
  expect_matches_quadrature(cluster_case(15, 200))
})

test_that("Student's t disowns rows of high leverage that would hold its slopes", {
  data <- data.frame(x = standard_normals(100, 1), z = standard_normals(100, 2), g = gl(10, 1, 100))
  data$y <- 1 + 2 * data$x - data$z + 0.5 * standard_normals(100, 3)
  slopes <- function(formula, rows, x, z = data$z[rows + 10], kept = 1:100) {
    data$x[rows] <- x
    data$z[rows + 10] <- z
    fit <- quiet_fit(formula, data[kept, ], "student",
      prior = normal(0, 10), prior_intercept = NULL, adapt_delta = 0.95, device = cpu(1)
    )
    fixef(fit)[c("x", "z")]
  }
  expect_within(slopes(y ~ x + z, 1, 99), c(2, -1), 0.25)
  expect_within(slopes(y ~ x + z, 1, 50, kept = 1:30), c(2, -1), 0.3)
  expect_within(slopes(y ~ x + z, 1:3, c(99, 99, 1e6), -99), c(2, -1), 0.25)
  expect_within(slopes(y ~ x + z + (x | g), 1:2, 99), c(2, -1), 0.25)
})

test_that("Student's t with light tails measures group and horseshoe scales as the normal does", {
  data <- data.frame(x = standard_normals(60, 1), z = standard_normals(60, 2), g = gl(6, 10))
  data$y <- 1e4 * (data$x + standard_normals(6, 3)[data$g] + standard_normals(60, 4))
  quartiles <- function(...) {
    fit <- quiet_fit(y ~ x + z + (1 | g), data, ..., prior = hs(slab_scale = 1e4), device = cpu(1))
    apply(as.matrix(fit)[, c("x", "sigma", group_variance)], 2, quantile, 1:3 / 4)
  }
  light <- quartiles("student", prior_aux = list(nu = constant(1e4)))
  expect_within(c(light / quartiles(gaussian())), rep(1, 9), 0.12)
})

test_that("a scale's prior at odds with the data gives the mode with the mass", {
  expect_matches_quadrature(group_case(normal(0, 1), 30))
  expect_matches_quadrature(group_case(normal(0, 1), 100))
  expect_matches_quadrature(group_case(exponential(1), 1e4))
  expect_matches_quadrature(group_case(normal(100, 10), 1, groups = 8))
  expect_matches_quadrature(binomial_group_case(normal(0, 0.05), 4))
  expect_matches_quadrature(linear_case(normal(0, 9), 1, 14, prior_aux = normal(100, 10)))
})

test_that("group effects take the intercept's place exactly when that has more mass", {
  for (level in c(10, 100)) {
    expect_matches_quadrature(
      group_case(cauchy(0, 1), 1, level, groups = 20, prior_intercept = normal(0, 2))
    )
  }
})

test_that("a process finds the seasons that a smooth trend would call noise", {
  expect_matches_quadrature(gp_case(data.frame(x = c(time(UKgas)), y = c(UKgas))))
})

test_that("modes that both have mass get their shares of the draws", {
  expect_matches_quadrature(split_slope)
  expect_matches_quadrature(split_slope, algorithm = "nuts")
  expect_matches_quadrature(split_groups)
  expect_matches_quadrature(split_process)
  expect_matches_quadrature(linear_case(horseshoe, 6325, 200, 1e4))
  expect_matches_quadrature(count_case(normal(0, 0.3), 200))
})

test_that("every chain passes between the modes, alone or with others", {
  expect_gt(min(crossings(quietly(split_groups$fit(draws = 300)), "sigma", 4)), 50)
  expect_gt(crossings(quietly(split_groups$fit(draws = 300, chains = 1)), "sigma", 4), 50)
})

test_that("the shares hold on a device, in either precision", {
  for (precision in c("double", "single")) {
    device <- test_opencl()
    device$precision <- precision
    expect_matches_quadrature(count_case(normal(0, 0.3), 190), device = device, adapt_delta = 0.95)
  }
})

test_that("a fit of several responses gives each mode its share", {
  case <- split_case(responses_case, c(10, 30), "sigma[a]", 4)
  expect_matches_quadrature(case)
  expect_gt(min(crossings(quietly(case$fit(draws = 300)), names(case$truth), 4)), 50)
})

test_that("checkpoints and add_draws() go on exactly across jumps", {
  for (case in list(split_slope, split_groups, split_process)) {
    fit <- function(...) quietly(case$fit(chains = 2, ...))
    whole <- fit(draws = 120)
    longer <- quietly(add_draws(fit(draws = 60), 60))
    expect_identical(as.array(longer), as.array(whole))
    path <- withr::local_tempfile()
    stop_after(1, fit(draws = 120, checkpoint = path))
    expect_identical(as.array(fit(draws = 120, checkpoint = path)), as.array(whole))
  }
})

test_that("more modes with mass than can be sampled give a warning", {
  # Each slope is as likely to be at its prior's spike as at its estimate: 32 modes.
  x <- qr.Q(qr(matrix(standard_normals(200 * 5, 1), 200)))
  data <- data.frame(x, y = 5.2 * rowSums(x))
  warnings <- capture_warnings(quick_fit(y ~ 0 + ., data,
    prior = cauchy(0, 2e-5), prior_aux = constant(1), draws = 20, warmup = 20, device = cpu(1)
  ))
  expect_match(warnings, "several distant modes", all = FALSE)
})

test_that("a fit with no conflict spends no pass on other modes", {
  data <- family_data()
  for (formula in c(binary ~ x + f, binary ~ x + f + (1 | g))) {
    expect_lt(small_fit(formula, data, binomial())$run$passes[[1]], 25)
  }
})
