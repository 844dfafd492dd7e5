# For each distribution, R's log density in Stan's arguments, and the values at which to try it.
places <- c(-30, -0.75, 0.5, 4)
sizes <- c(0.0625, 1, 2.5, 40)
distributions <- list(
  normal = list(function(y, mu, sigma) dnorm(y, mu, sigma, TRUE), places, c(-2, 1), sizes),
  student_t = list(
    function(y, nu, mu, sigma) dt((y - mu) / sigma, nu, log = TRUE) - log(sigma),
    places, c(sizes, 19.5, 999, 1001), c(-2, 1), sizes
  ),
  double_exponential = list(
    function(y, mu, sigma) dexp(abs(y - mu), 1 / sigma, TRUE) - log(2), places, c(-2, 1), sizes
  ),
  exponential = list(function(y, beta) dexp(y, beta, TRUE), sizes, sizes),
  gamma = list(function(y, alpha, beta) dgamma(y, alpha, beta, log = TRUE), sizes, sizes, sizes),
  inv_gamma = list(
    function(y, alpha, beta) dgamma(1 / y, alpha, beta, log = TRUE) - 2 * log(y),
    sizes, sizes, sizes
  )
)

# For each transform, its arguments after u, and then its value and its derivative.
transforms <- list(
  identity = list(NULL, identity, function(u) u^0),
  lower = list(2, function(u) 2 + exp(u), exp),
  upper = list(2, function(u) 2 - exp(u), function(u) -exp(u)),
  interval = list(c(-1, 3), function(u) 4 * plogis(u) - 1, function(u) 4 * dlogis(u)),
  softplus = list(2, function(u) 2 + log1p(exp(u)), plogis),
  correlation = list(NULL, tanh, function(u) cosh(u)^-2),
  sinh = list(c(2, 3), function(u) 2 + 3 * sinh(u), function(u) 3 * cosh(u))
)

arguments <- function(counts) vapply(counts, function(n) toString(sprintf("x[%d]", 1:n - 1)), "")
cases <- c(
  sprintf(
    "r[0] = clb_%s_lpdf(%s, wanted, r + 1);",
    names(distributions), arguments(lengths(distributions) - 1)
  ),
  sprintf(
    "const clb_constrained c = clb_%s_constrain(%s);
     r[0] = c.value, r[1] = c.derivative, r[2] = c.log_jacobian, r[3] = c.d_log_jacobian;",
    names(transforms), arguments(1 + lengths(lapply(transforms, `[[`, 1)))
  ),
  "r[0] = clb_digamma_error(x[0]), r[1] = clb_trigamma(x[0]), r[2] = clb_stirling_error(x[0]);",
  "r[0] = clb_student_t_rng(clb_key_child((clb_bits){0} + 1, i), x[0], x[1], x[2]);"
)
names(cases) <- c(names(distributions), names(transforms), "special", "student_t_rng")

# A difference of fourth order, by column `j` of a data frame of arguments.
differenced <- function(f, x, j, step) {
  at <- function(steps) do.call(f, unname(replace(x, j, list(x[[j]] + steps * step))))
  (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step)
}

expect_close <- function(found, wanted, tolerance, label, floor = 1) {
  expect_lt(max(abs(found - wanted) / (floor + abs(wanted))), tolerance, label = label)
}

test_that("every distribution in the library's list has a reference here", {
  lines <- readLines(system.file("kernels", "math", "prior.h", package = "clbayes"))
  listed <- sub(".* clb_(\\w+)_lpdf.*", "\\1", grep("^ +X\\(", lines, value = TRUE))
  expect_setequal(listed, names(distributions))
})

for (dialect in math_dialects) {
  test_that(paste("the mathematics agrees with R in", dialect), {
    run <- compile_math(cases, dialect)
    single <- grepl("single", dialect)
    tolerance <- if (single) 2e-5 else 1e-13

    for (name in names(distributions)) {
      density <- distributions[[name]][[1]]
      x <- expand.grid(distributions[[name]][-1])
      found <- run(name, x)
      expect_close(found[, 1], do.call(density, unname(x)), tolerance, name)
      for (j in seq_along(x)) {
        wanted <- differenced(density, x, j, 1e-3 * abs(x[[j]]))
        expect_close(found[, j + 1], wanted, max(5 * tolerance, 1e-7), paste(name, j))
        alone <- run(name, x, 2^(j - 1))
        expect_close(alone[, j + 1], found[, j + 1], tolerance, paste(name, j, "alone"))
        expect_true(all(alone[, -c(1, j + 1)] == 0))
      }
      expect_close(run(name, x, 16)[, 1], found[, 1], tolerance, paste(name, "complete"))
      # What `~` leaves out is the same for every y.
      left_out <- matrix(found[, 1] - run(name, x, 1)[, 1], length(unique(x[[1]])))
      change <- sweep(left_out, 2, left_out[1, ])
      expect_lt(max(abs(change)) / max(abs(found[, 1])), tolerance, label = name)
      expect_gt(max(abs(left_out)), 1)
    }

    # Far out the square of y overflows.
    y <- c(-1, 1) * rep(if (single) c(1e10, 1e30) else c(1e10, 1e100, 1e300), each = 2)
    found <- run("student_t", cbind(y, 3, 0, 1))
    expect_close(found[, 1], dt(y, 3, log = TRUE), tolerance, "tails")
    expect_close(found[, c(2, 5)], cbind(-4 / y, 3), tolerance, "tails' derivatives", floor = 0)
    d_nu <- (digamma(2) - digamma(1.5) + log(3)) / 2 - log(abs(y)) + 0.5
    expect_close(found[, 3], d_nu, tolerance, "tails' derivative by nu")

    # Near the normal limit the density exceeds the normal's by (y^4 - 2 y^2 - 1) / (4 nu).
    x <- expand.grid(y = c(0, 0.5, 3), nu = c(1e8, 1e15), 0, 1)
    found <- run("student_t", x)
    expect_close(found[, 1], dt(x$y, x$nu, log = TRUE), tolerance, "large nu")
    d_nu <- -(x$y^4 - 2 * x$y^2 - 1) / (4 * x$nu^2)
    expect_close(found[, 3], d_nu, max(tolerance, 1e-6), "derivative by a large nu", floor = 0)

    u <- c(-30, -2, -2^-20, 0, 0.25, 5, 30)
    for (name in names(transforms)) {
      own <- transforms[[name]]
      found <- run(name, do.call(cbind, c(list(u), own[[1]])))
      log_jacobian <- function(u) log(abs(own[[3]](u)))
      expect_close(found[, 1:2], cbind(own[[2]](u), own[[3]](u)), tolerance, name, floor = 1e-300)
      expect_close(found[, 3], log_jacobian(u), tolerance, name)
      expect_close(found[, 4], differenced(log_jacobian, list(u), 1, 1e-3), 1e-9 + tolerance, name)
    }

    x <- c(2^-20, 0.5, 1, 9.75, 10, 30)
    stirling <- lgamma(x) - ((x - 0.5) * log(x) - x + log(2 * pi) / 2)
    wanted <- cbind(digamma(x) - log(x), trigamma(x), stirling)
    expect_close(run("special", x)[, 1:3], wanted, tolerance, "special functions")

    for (nu in c(0.5, 3, 1e6)) {
      draws <- run("student_t_rng", cbind(rep(nu, 20000), 1, 2))[, 1]
      counts <- tabulate(findInterval(draws, 1 + 2 * qt(1:49 / 50, nu)) + 1, 50)
      expect_gt(chisq.test(counts)$p.value, 1e-4, label = paste("draws with nu", nu))
    }
  })
}

test_that("fit_density()'s bounds have inverses, and keep the digits next to a bound", {
  bounds <- list(lower = c(-Inf, 2, -Inf, 0, -1), upper = c(Inf, Inf, 2, 1, 0))
  u <- c(-3, 1, 0.5, -100, 100)
  x <- constrain(u, bounds)$value
  expect_equal(x / c(-3, 2 + exp(1), 2 - exp(0.5), exp(-100), -exp(-100)), rep(1, 5))
  expect_equal(unconstrain(x, bounds), u)
})

test_that("the library's macros do not capture a user's declarations", {
  kernel <- cl_kernel(device = test_opencl(), "
    kernel void corner(global clb_real *out) {
      clb_real real[2][2] = {{1, 2}, {3, 4}};
      clb_real (*rows)[2] = real;
      out[0] = rows[1][0];
    }")
  expect_identical(as.vector(kernel(0)), 3)
})
