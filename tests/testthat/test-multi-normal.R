data <- response_data(40)
y <- as.matrix(data[c("a", "b", "c")])
x <- cbind(1, data$x, data$z)

for (device in test_devices()) {
  test_that(paste("weights and an offset give the known posterior on", format(device)), {
    fit <- expect_no_warning(fit_responses(cbind(a, b, c) ~ x + z + offset(x^2 / 9), data,
      weights = w, prior = NULL, prior_intercept = NULL, prior_aux = NULL, device = device
    ))
    exact <- conjugate_draws(x, y - data$x^2 / 9, data$w, count = 8000)
    expect_weighted_moments(fit, exact$draws, exact$log_ratio)
    expect_identical(rownames(fit$statistics)[c(1, 5, 10, 13, 15)], c(
      "a:(Intercept)", "b:x", "sigma[a]", "cor[b,a]", "cor[c,b]"
    ))
  })

  test_that(paste("dense, sparse and device matrices give the same root on", format(device)), {
    design <- cbind(u = data$x * (data$w > 1), v = data$z)
    centred <- cbind(1, scale(cbind(design, y), scale = FALSE))
    forms <- list(design, Matrix::Matrix(design, sparse = TRUE), device_matrix(design, device))
    for (form in forms) {
      values <- list("(response)" = y, "(weights)" = data$w)
      inputs <- matrix_inputs(form, values, resolve_family(multi_normal()), TRUE, 1)
      model <- c(complete_model(inputs), list(prior_only = FALSE))
      model$columns$mean <- unname(colMeans(design))
      root <- summarise_responses(model, inputs, list(device = device))$root
      expect_equal(root, unname(chol(crossprod(sqrt(data$w) * centred))), tolerance = 1e-10)
    }
  })
}

test_that("informative priors on every part match importance sampling", {
  fit <- fit_responses(cbind(a, b, c) ~ x + z, data,
    prior = student_t(4, c(1, 0, 0, -80, 0, 0), c(0.3, 0.3, 30, 30, 0.05, 0.05)),
    prior_intercept = normal(c(4.3, -300, 0), c(0.3, 50, 1)),
    prior_aux = normal(0, c(0.5, 100, 0.1)), prior_covariance = decov(3), draws = 2000
  )
  exact <- conjugate_draws(x, y, regularization = 3, count = 30000)
  draws <- t(exact$draws)
  slopes <- (draws[c(2, 3, 5, 6, 8, 9), ] - c(1, 0, 0, -80, 0, 0)) / c(0.3, 0.3, 30, 30, 0.05, 0.05)
  centres <- (diag(3) %x% t(colMeans(x))) %*% draws[1:9, ]
  prior <- colSums(rbind(
    stats::dt(slopes, 4, log = TRUE),
    stats::dnorm(centres, c(4.3, -300, 0), c(0.3, 50, 1), log = TRUE),
    stats::dnorm(draws[10:12, ], 0, c(0.5, 100, 0.1), log = TRUE)
  ))
  expect_weighted_moments(fit, exact$draws, exact$log_ratio + prior)
})

test_that("a model of over 100 parameters matches the known posterior", {
  withr::local_seed(1)
  wide <- list(x = matrix(stats::rnorm(3000 * 30), 3000), y = matrix(stats::rnorm(3000 * 4), 3000))
  fit <- fit_responses(y ~ 0 + x, wide, prior = NULL, prior_aux = NULL)
  exact <- conjugate_draws(wide$x, wide$y, count = 4000)
  expect_weighted_moments(fit, exact$draws, exact$log_ratio)
  expect_identical(names(sigma(fit)), paste0("y", 1:4))
})

test_that("few rows match a sum over a grid", {
  few <- data.frame(a = c(0.5, -1, 2), b = c(1, -0.3, 0.8))
  grid <- expand.grid(a = (1:100 - 0.5) / 20, b = (1:100 - 0.5) / 20, r = (1:100 - 50.5) / 50)
  log_posterior <- function(grid) {
    squares <- crossprod(as.matrix(few))
    with(grid, -3 * log(a * b) - log(1 - r^2) / 2 - (
      squares[1] / a^2 - 2 * r * squares[2] / (a * b) + squares[4] / b^2
    ) / (2 - 2 * r^2))
  }
  fit <- fit_responses(cbind(a, b) ~ 0, few, prior_aux = normal(0, 1), prior_covariance = decov(2))
  expect_weighted_moments(fit, grid, log_posterior(grid) - (grid$a^2 + grid$b^2) / 2)

  fixed <- fit_responses(cbind(a, b) ~ 1, few + 2,
    prior_intercept = constant(2), prior_aux = constant(c(1, 2)), prior_covariance = decov(2)
  )
  expect_identical(unname(apply(as.matrix(fixed)[, 1:4], 2, unique)), c(2, 2, 1, 2))
  line <- data.frame(a = 1, b = 2, r = (1:2000 - 1000.5) / 1000)
  fixed$statistics <- fixed$statistics[5, , drop = FALSE]
  expect_weighted_moments(fixed, line["r"], log_posterior(line))
})

test_that("constant slopes are an offset", {
  fit <- fit_responses(cbind(a, b, c) ~ x, data,
    prior = constant(1:3), prior_intercept = NULL, prior_aux = NULL
  )
  expect_identical(unname(coef(fit)[c(2, 4, 6)]), c(1, 2, 3))
  exact <- conjugate_draws(x[, 1, drop = FALSE], y - outer(data$x, 1:3), count = 8000)
  fit$statistics <- fit$statistics[-c(2, 4, 6), ]
  expect_weighted_moments(fit, exact$draws, exact$log_ratio)
})

test_that("prior_PD gives each response's default priors and the LKJ marginals", {
  fit <- expect_no_warning(fit_responses(cbind(a, b, c) ~ x, data,
    prior_PD = TRUE, prior_covariance = list(dist = "lkj", regularization = 2, scale = 10, df = 1)
  ))
  draws <- t(as.matrix(fit))
  sd <- apply(y, 2, stats::sd)
  uniforms <- rbind(
    stats::pnorm(draws[c(1, 3, 5), ] + mean(data$x) * draws[c(2, 4, 6), ], colMeans(y), 2.5 * sd),
    stats::pnorm(draws[c(2, 4, 6), ], 0, 2.5 * sd / stats::sd(data$x)),
    stats::pexp(draws[7:9, ], 1 / sd), stats::pbeta((draws[10:12, ] + 1) / 2, 2.5, 2.5)
  )
  distances <- apply(uniforms, 1, function(u) max(abs(sort(u) - stats::ppoints(length(u)))))
  expect_lt(max(distances), 0.05)
  expect_error(loo(fit), "prior_PD")
})

test_that("an ill-conditioned design and tiny residuals keep their digits", {
  hard <- transform(response_data(300), z = x + 1e-7 * z, a = 1e3 * x + 1e-6 * a)
  fit <- expect_no_warning(fit_responses(cbind(a, c) ~ x + z, hard,
    prior = NULL, prior_intercept = NULL, prior_aux = NULL
  ))
  exact <- conjugate_draws(cbind(1, hard$x, hard$z - hard$x), cbind(hard$a, hard$c), count = 4000)
  exact$draws[, c(2, 5)] <- exact$draws[, c(2, 5)] - exact$draws[, c(3, 6)]
  expect_weighted_moments(fit, exact$draws, exact$log_ratio)
})

test_that("proper priors settle collinear columns", {
  fit <- expect_no_warning(fit_responses(cbind(a, c) ~ x + I(-x), data, prior = normal(0, 2)))
  draws <- as.matrix(fit)
  expect_equal(stats::sd(draws[, 2] + draws[, 3]), sqrt(8), tolerance = 0.07)
  expect_equal(mean(draws[, 2] - draws[, 3]), coef(stats::lm(a ~ x, data))[[2]], tolerance = 0.03)
})

test_that("posteriors that do not exist are refused", {
  improper <- function(code, pattern) expect_error(code, pattern, class = "clbayes_improper")
  improper(fit_responses(cbind(a, b, sum = a + b + x) ~ x, data), "determine \"sum\" exactly")
  improper(fit_responses(cbind(a, line = 2 * x) ~ x, data), "fit \"line\" exactly")
  improper(fit_responses(cbind(a, one = 0 * x + 0.1) ~ x, data), "fit \"one\" exactly")
  improper(fit_responses(cbind(a, b) ~ x + I(-x), data, prior = NULL), "determine \"I\\(-x\\)\"")
  improper(fit_responses(cbind(a, b) ~ x, data, prior = NULL, prior_PD = TRUE), "flat prior")
  improper(fit_responses(cbind(a, b) ~ x, data[1:2, ], prior = NULL, prior_aux = NULL), "little")
})

test_that("what is not supported is refused", {
  refused <- function(code, pattern) expect_error(code, pattern, class = "clbayes_bad_input")
  refused(fit_responses(a ~ x, data), "two or more columns")
  refused(fit_responses(cbind(a, b) ~ (1 | w), data), "no group terms")
  refused(fit_responses(cbind(a, b) ~ x, data, prior = hs()), "hs")
  refused(fit_responses(cbind(a, b) ~ x, data, prior = exponential()), "exponential")
  refused(fit_responses(cbind(a, b) ~ x, data, prior_covariance = cauchy()), "regularization")
  refused(fit_responses(cbind(a, b) ~ x, data, prior_covariance = decov(shape = 2)), "prior_aux")
  refused(fit_responses(cbind(a, b) ~ x, data, prior_aux = normal(0, 1:3)), "1 or 2")
  refused(fit_responses(cbind(a, a) ~ x, data), "Two responses")
  refused(fit_responses(cbind(Petal.Width, Species) ~ 1, iris), "`Species` is a factor")
  refused(fit_responses(cbind(a, b / 0) ~ x, data), "infinite in row 1")
  refused(multi_normal("log"), "no link")
})

test_that("failures leak nothing", {
  job <- function(device) {
    as.array(suppressWarnings(fit_responses(cbind(a, b) ~ x + I(-x), data,
      chains = 1, draws = 5, warmup = 5, device = device
    )))
  }
  expect_survives_faults(job, cpu(), fail_allocation)
})

test_that("added draws and a checkpoint's are those of one run", {
  path <- withr::local_tempfile()
  first <- fit_glm(cbind(a, b) ~ x, data, multi_normal(),
    seed = 1, refresh = 0, checkpoint = path, device = cpu()
  )
  expect_equal(as.array(add_draws(first, 200)), as.array(update(first, draws = 1200)))
  expect_identical(as.array(update(first, checkpoint = path)), as.array(first))
  expect_error(update(first, cbind(a, c) ~ x, checkpoint = path), class = "clbayes_checkpoint")
})
