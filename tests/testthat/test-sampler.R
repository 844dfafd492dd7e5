logistic_data <- function(rows, columns) {
  withr::local_seed(1)
  x <- matrix(rnorm(rows * columns), rows)
  data.frame(y = rbinom(rows, 1, plogis(x[, 1] - 0.5)), x, g = gl(rows / 5, 5))
}

test_that("a seed fixes the draws whatever the number of threads", {
  data <- logistic_data(10000, 3)
  for (formula in c(y ~ . - g, y ~ X1 + (1 | g))) {
    draws <- function(threads, seed = 3) {
      fit <- suppressWarnings(classes = "clbayes_warning", fit_glm(formula, data, binomial(),
        device = cpu(threads), seed = seed, draws = 10, warmup = 20, refresh = 0
      ))
      as.array(fit)
    }
    first <- draws(1)
    expect_identical(draws(2), first)
    expect_false(any(draws(1, seed = 4) == first))
    expect_false(any(first[, 1, ] == first[, 2, ]))
  }
})

test_that("a nearly normal posterior takes a short warm-up and one pass a draw", {
  fit <- quiet_fit(y ~ . - g, logistic_data(10000, 8), binomial())
  expect_equal(fit$run$algorithm, "split_hmc")
  expect_equal(fit$run$passes[["sampling"]], 1000)
  expect_lt(sum(fit$run$passes), 1150)
  expect_gt(min(fit$statistics[, c("ess_bulk", "ess_tail")]), 2500)
})

test_that("NUTS takes over from split HMC on heavy tails, unless split HMC was asked for", {
  fit <- function(algorithm) {
    suppressWarnings(classes = "clbayes_warning", quiet_fit(
      I(Species == "setosa") ~ Petal.Length + Sepal.Width, iris, binomial(),
      prior = cauchy(0, 2.5), algorithm = algorithm, draws = 200
    ))$run
  }
  automatic <- fit("auto")
  expect_equal(automatic$algorithm, "nuts")
  expect_match(automatic$switch_reason, "split HMC")
  expect_equal(fit("split_hmc")$algorithm, "split_hmc")
})

test_that("draws that diverge are taken again, unless the warm-up's length was given", {
  job <- retaken_job
  job[c("device", "seed", "refresh", "draws")] <- list(cpu(), 1, 0, 300)
  fit <- suppressWarnings(eval(job), classes = c("clbayes_low_ess", "clbayes_high_rhat"))
  expect_gt(fit$run$warmup, 400)
  expect_equal(sum(fit$sampler$divergent), 0)
  job$warmup <- 160
  expect_warning(
    suppressWarnings(eval(job), classes = c("clbayes_low_ess", "clbayes_high_rhat")),
    class = "clbayes_divergences"
  )
})

test_that("any warm-up length, chain count and draw count runs as asked", {
  for (algorithm in c("split_hmc", "nuts")) {
    for (size in list(c(1, 1, 1), c(2, 3, 2), c(7, 2, 5), c(33, 9, 3), c(400, 1, 20))) {
      for (formula in c(mpg ~ wt, mpg ~ wt + (1 | cyl))) {
        fit <- suppressWarnings(classes = "clbayes_warning", quiet_fit(formula, mtcars,
          warmup = size[1], chains = size[2], draws = size[3], algorithm = algorithm
        ))
        expect_equal(c(fit$run$warmup, dim(fit$draws)[2:1]), size)
        expect_true(all(is.finite(as.array(fit))))
      }
    }
  }
})

test_that("adapt_delta raises the acceptance and max_treedepth caps the tree", {
  for (algorithm in c("split_hmc", "nuts")) {
    accept <- function(delta) {
      fit <- quiet_fit(am ~ wt, mtcars, binomial(), algorithm = algorithm, adapt_delta = delta)
      mean(fit$sampler$accept)
    }
    expect_gt(accept(0.99), 0.98)
    expect_lt(suppressWarnings(accept(0.6), classes = "clbayes_warning"), 0.97)
  }
  fit <- suppressWarnings(classes = "clbayes_warning", quiet_fit(mpg ~ wt, mtcars,
    algorithm = "nuts", max_treedepth = 2, adapt_delta = 0.99
  ))
  expect_equal(c(max(fit$sampler$depth), max(fit$sampler$steps)), c(2, 3))
})

test_that("the sampler's normal deviates are normal into the tails", {
  fit <- fit_glm_matrix(matrix(as.double(1:150), 3), 1:3,
    prior = normal(0, 1), prior_aux = constant(1), prior_PD = TRUE, draws = 5000, device = cpu(),
    seed = 1, refresh = 0
  )
  z <- as.array(fit)[c(TRUE, FALSE), , 2:51]
  breaks <- c(-Inf, -3.7, seq(-3, 3, by = 0.25), 3.7, Inf)
  expect_gt(chisq.test(table(cut(z, breaks)), p = diff(pnorm(breaks)))$p.value, 1e-3)
})

test_that("chains start at their own inits, under a dense or a diagonal mass matrix", {
  for (size in c(3, 501)) {
    spread <- seq(0.5, 2, length.out = size)
    inits <- matrix(7 * sin(seq_len(2 * size)), size)
    gap <- Inf
    inputs <- list(start = inits, target = function(theta) {
      gap <<- min(gap, max(abs(theta - inits[, 2])))
      z <- (theta - 1) / spread + sum(theta - 1) / size
      c(-sum(z^2) / 2, -z / spread - sum(z) / size)
    })
    options <- sampling_options(chains = 2, draws = 2, warmup = 4, seed = 1, device = cpu(1))
    call_fit_density(inputs, options$control, device_placement(resolve_device(cpu(1), 0, 1)))
    expect_lt(gap, 1e-9)
  }
})
