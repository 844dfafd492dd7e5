# Small pieces of work that between them reach every part of the C code. Each is a function of a
# device that returns plain R values, the same on every run. The tests of faults use them, and so do
# CI's runs under Oclgrind and gctorture. Those do not see the package's internals.
# Calls are not nested in S4 generics, because R drops the class of an error in their arguments.
small_jobs <- function() c(matrix_jobs(), fit_jobs(), evaluation_jobs())

matrix_jobs <- function() {
  a <- matrix(sin(seq_len(37 * 5)^2), 37)
  square <- 0.5^abs(outer(1:37, 1:37, "-"))
  sparse <- Matrix::sparseMatrix(c(1:37, 1:37), c(rep(1, 37), 2 + 1:37 %% 4), x = cos(1:74))
  plain <- function(...) lapply(list(...), as.matrix)
  list(
    products = function(device) {
      x <- device_matrix(a, device)
      plain(x %*% t(a), crossprod(x), t(x), x %*% a[1, ], crossprod(x, a[, 1]))
    },
    cholesky = function(device) {
      root <- chol(device_matrix(square, device))
      plain(chol2inv(root), backsolve(root, a))
    },
    lu = function(device) {
      x <- device_matrix(square[37:1, ], device)
      plain(solve(x, a))
    },
    qr = function(device) {
      factors <- qr(device_matrix(a, device))
      plain(qr.coef(factors, square[, 1:2]), qr.Q(factors))
    },
    expressions = function(device) {
      x <- device_matrix(a, device)
      noise <- device_rnorm(37, 5, seed = 1, device = device)
      plain(sum(exp(-x^2) * a), rowSums(x), colMeans(x), x + noise)
    },
    indexing = function(device) {
      x <- device_matrix(a, device)
      x[c(3, 1), 2:3] <- 7
      plain(x[37:30, -1], cbind(x, 1), diag(x))
    },
    sparse = function(device) {
      x <- device_matrix(sparse, device)
      plain(x %*% t(a), crossprod(x, a), as_host_sparse(x))
    }
  )
}

# Shapes that take kernels of their own. They are too large for each fault to be tried.
long_jobs <- function() {
  long <- Matrix::sparseMatrix(c(rep(1, 1100), 2), c(1:1100, 7), x = cos(1:1101))
  list(
    "long sparse rows" = function(device) as.matrix(device_matrix(long, device) %*% sin(1:1100)),
    "sparse tiles" = function(device) {
      package <- asNamespace("clbayes")
      tiled <- package$upload_sparse(long, package$resolve_device(device), force_tiles = TRUE)
      as.matrix(tiled %*% sin(1:1100))
    },
    "a process's slopes" = function(device) {
      package <- asNamespace("clbayes")
      .Call(
        package$ffi_gp_density,
        list(kernel = "matern32", ard = TRUE, points = matrix(sin(1:10), 5), sides = diag(1, 5, 2)),
        list(mean_prior = diag(c(1, 0)), hyperparameters = c(1, 2, 3, 0.5)),
        package$device_placement(package$resolve_device(device))
      )
    },
    "single precision" = function(device) {
      if (device$kind == "opencl") device$precision <- "single"
      x <- device_matrix(matrix(c(2, 1, 1, 3, 0, 1, 1, 0, 4), 3), device)
      results <- list(colSums(x[3:1, ] * 2), sum(x), solve(x, 1:3), x %*% x)
      round(unlist(lapply(results, as.vector)), 3)
    },
    "a fit in single precision" = function(device) {
      if (device$kind == "opencl") device$precision <- "single"
      fit <- function(model, family) short_fit(fit_glm, device, model, job_data(), family)
      fits <- list(fit(kind ~ x + (1 | group), ordered_logistic()), fit(kind ~ x, categorical()))
      vapply(fits, function(fit) max(0, fit$run$rounding_error) < 1e-3, NA)
    },
    "long sums" = function(device) rowSums(device_matrix(matrix(sin(1:6e4), 2), device))
  )
}

job_data <- function() {
  data <- data.frame(x = sin((1:45)^2), z = cos(1:45), group = gl(5, 9), kind = gl(3, 1, 45))
  data$y <- as.numeric(data$x + sin(7 * (1:45)) > 0)
  data$height <- data$x + cos(as.numeric(data$group)) + sin(11 * (1:45))
  data
}

# Short runs draw warnings about their diagnostics.
without_diagnostics <- function(code) {
  withCallingHandlers(code, clbayes_warning = function(warning) {
    if (!inherits(warning, "clbayes_device_fallback")) invokeRestart("muffleWarning")
  })
}

short_fit <- function(fitter, device, ..., draws = 4) {
  without_diagnostics(fitter(
    ...,
    chains = 2, draws = draws, warmup = 5, max_treedepth = 2, seed = 1, refresh = 0, device = device
  ))
}

fit_jobs <- function() {
  data <- job_data()
  draws_of <- function(...) function(device) as.array(short_fit(device = device, ...))
  list(
    "a logistic fit" = draws_of(fit_glm, y ~ x + z, data, binomial()),
    "a multilevel fit" = draws_of(fit_glm, height ~ z + (x | group), data),
    "a fit with resident effects" = function(device) {
      withr::local_envvar(CLBAYES_TUNING = "resident=1,group_size=4")
      as.array(short_fit(
        fit_glm, device, y ~ (x | kind), data[1:12, ], binomial(),
        algorithm = "split_hmc", draws = 1
      ))
    },
    "a fit with two modes" = draws_of(
      fit_glm, far ~ 0 + x, cbind(data, far = 14.5 * data$x + data$z),
      prior = normal(0, 1), prior_aux = cauchy(0, 5)
    ),
    "a process's fit" = draws_of(fit_gp, height ~ x + z, data[1:12, ], ard = TRUE),
    "a multivariate fit" = draws_of(fit_glm, cbind(height, z) ~ x, data, multi_normal()),
    "a density's fit" = function(device) {
      density <- function(theta) {
        on_device <- device_matrix(theta, device)
        list(value = -sum(theta^2) / 2, gradient = -as.vector(on_device))
      }
      as.array(short_fit(fit_density, device, density, c(a = 0, b = 1), lower = c(b = -9)))
    },
    "a fit by NUTS" = draws_of(
      fit_glm, kind ~ x, data, categorical(),
      prior = hs(), algorithm = "nuts"
    )
  )
}

evaluation_jobs <- function() {
  data <- job_data()
  delayedAssign("fit", short_fit(fit_glm, cpu(1), height ~ z + (1 | group), data, draws = 20))
  delayedAssign("process", short_fit(fit_gp, cpu(1), height ~ x + z, data[1:12, ], ard = TRUE))
  list(
    "a process's predictions" = function(device) {
      posterior_epred(process, data[13:15, ], ndraws = 2, seed = 1, device = device)
    },
    "a process's cross-validation" = function(device) {
      without_diagnostics(loo(process, ndraws = 3, device = device))$pointwise
    },
    density = function(device) {
      glm_log_density(
        as.matrix(data[c("x", "z")]), data$height, gaussian(), 0.5, c(1, -1), 2,
        wrt = c("intercept", "beta", "aux", "x", "y"), device = device
      )
    },
    predictions = function(device) {
      list(
        posterior_predict(fit, seed = 1, device = device), log_lik(fit, device = device),
        without_diagnostics(loo(fit, device = device))$pointwise
      )
    }
  )
}

# For gctorture: also the entry points that users reach and the small jobs do not.
tortured_jobs <- function() {
  data <- job_data()
  sparse <- Matrix::sparseMatrix(1:45, as.integer(data$group), x = data$z)
  twice <- "kernel void twice(global const double *x, global double *out) {
    out[get_global_id(0)] = 2 * x[get_global_id(0)];
  }"
  c(small_jobs(), long_jobs()["single precision"], list(
    "a user's kernel" = function(device) {
      x <- device_matrix(c(1, 2), device)
      if (device$kind == "opencl") as.matrix(cl_kernel(twice, device = device)(x, out = x))
    },
    "a covariance and its factors" = function(device) {
      covariance <- gp_matern32_cov(1:5, 2, 1.5, device = device)
      list(as.matrix(covariance), as.matrix(qr.R(qr(covariance))))
    },
    "a sparse design" = function(device) {
      fit <- short_fit(fit_glm_matrix, device, sparse, data$height)
      list(as.array(fit), utils::capture.output(device_matrix(sparse, device)))
    },
    "precision weights" = function(device) {
      data$w <- rep(0:2, 15)
      as.array(short_fit(fit_glm, device, exp(height) ~ x, data, Gamma("log"),
        weights = data$w, weights_are = "precisions"
      ))
    },
    "the effects' medians" = function(device) {
      ranef(short_fit(fit_glm, device, height ~ (1 | group), data))
    },
    "nearly collinear columns" = function(device) {
      formula <- cbind(height, y) ~ x + I(x + 1e-7 * z)
      as.array(short_fit(fit_glm, device, formula, data, multi_normal()))
    },
    "a process of known scales" = function(device) {
      as.array(short_fit(fit_gp, device, height ~ x, data[1:12, ],
        prior_magnitude = constant(1), prior_lengthscale = constant(1), prior_aux = constant(1)
      ))
    }
  ))
}
