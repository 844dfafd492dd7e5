# What release 0.1.0 stored; see fixtures/make-release-0.1.0.R.
release <- readRDS(test_path("fixtures", "release-0.1.0.rds"))
scope <- list2env(release["make_rows"], parent = environment())
eval(release$objects, scope)

# The priors that each call leaves to the defaults of that release.
spelt_out <- local({
  slopes <- alist(prior = normal(0, 2.5, autoscale = TRUE))
  intercept <- function(at) list(prior_intercept = bquote(normal(.(at), 2.5, autoscale = TRUE)))
  aux <- alist(prior_aux = exponential(1, autoscale = TRUE))
  groups <- alist(prior_covariance = decov())
  linear <- c(slopes, intercept(quote(mean(rows$y))), aux)
  list(
    glm = linear, groups = c(slopes, intercept(0), groups), slopes = c(linear, groups),
    hs = c(alist(prior = hs(global_scale = 0.01, slab_scale = 2.5)), linear[-1]),
    ordinal = c(slopes, intercept(0)), matrix = c(slopes, intercept(0), aux),
    device_matrix = linear, gp = linear[-1], density = list(), no_data = c(slopes, aux),
    multi_normal = c(slopes, intercept(quote(colMeans(cbind(rows$y, rows$u)))), aux),
    no_data_multi_normal = c(slopes, aux)
  )
})

run_from <- function(name, path, priors = spelt_out[[name]]) {
  call <- release$jobs[[name]]$call
  call[c(names(priors), "checkpoint")] <- c(priors, list(path))
  quietly(eval(call, scope))
}

local_checkpoint <- function(bytes, env = parent.frame()) {
  path <- withr::local_tempfile(.local_envir = env)
  writeBin(bytes, path)
  path
}

# These hash what BLAS and LAPACK have computed, whose last bits are the platform's.
skip_if_rounded_otherwise <- function(name) {
  same <- identical(eval(release$arithmetic$call, scope), release$arithmetic$found)
  skip_if(!same && grepl("gp|multi_normal", name), "this BLAS rounds otherwise than the fixtures'")
}

for (name in names(release$jobs)) {
  job <- release$jobs[[name]]

  test_that(paste("a fit of 0.1.0 opens and predicts:", name), {
    fit <- job$fit
    expect_output(print(fit), rownames(fit$statistics)[2], fixed = TRUE)
    expect_equal(summary(fit)[1, "mean"], mean(fit$draws[, , 1]), ignore_attr = TRUE)
    expect_true(all(is.finite(unlist(coef(fit)))))
    if (name == "density") {
      return()
    }
    expect_output(print(prior_summary(fit)), "normal")
    arguments <- list(fit, if (grepl("matrix", name)) scope$x[1:3, ] else scope$rows[1:3, ])
    arguments$offset <- if (name == "matrix") 1:3
    expect_equal(do.call(posterior_epred, c(arguments, ndraws = 2, seed = 1)), job$epred)
    if (!is.null(fit$data)) expect_true(all(is.finite(fitted(fit))))
  })

  test_that(paste("a fit of 0.1.0 goes on under its stored priors:", name), {
    fit <- job$fit
    # Of this origin, the chains must find their stored log density at their stored positions.
    # A process's coordinates have changed since.
    fit$run$origin <- state_origin(resolve_device(cpu(1)))
    for (start in list(job$fit, fit)[c(TRUE, !grepl("gp|multi_normal", name))]) {
      longer <- quietly(eval(bquote(add_draws(.(start), 60, device = cpu(1))), scope))
      expect_identical(longer$draws[1:60, , ], fit$draws[, , ])
      expect_identical(longer$model$priors, fit$model$priors)
      added <- apply(longer$draws[-(1:60), , ], 3, median)
      expect_within(added, fit$statistics[, "median"], 1.5 * fit$statistics[, "sd"])
    }
  })

  test_that(paste("a checkpoint of 0.1.0 goes on when its priors are spelt out:", name), {
    skip_if_rounded_otherwise(name)
    path <- local_checkpoint(job$finished)
    expect_equal(run_from(name, path)$draws, job$fit$draws)
    expect_identical(file_bytes(path), job$finished)

    path <- local_checkpoint(job$unfinished)
    done <- seq_len(unserialize(job$unfinished)$result$state$records[2])
    resumed <- run_from(name, path)
    expect_equal(resumed$draws[done, , ], job$fit$draws[done, , ])
    old <- job$fit$statistics
    expect_within(resumed$statistics[, "median"], old[, "median"], 1.5 * old[, "sd"])
    expect_identical(run_from(name, path)$draws, resumed$draws)
  })
}

test_that("under other priors a checkpoint of 0.1.0 is refused with the arguments that it needs", {
  for (name in c("groups", "slopes", "hs", "ordinal", "matrix", "no_data")) {
    path <- local_checkpoint(release$jobs[[name]]$unfinished)
    other <- if (name == "hs") alist(prior = hs(slab_scale = 9)) else alist(prior = normal(0, 9))
    error <- expect_refused(run_from(name, path, other), path, "spell out the priors")
    lines <- grep("^ +prior", strsplit(conditionMessage(error), "\n")[[1]], value = TRUE)
    given <- as.list(str2lang(paste0("list(", toString(lines), ")")))[-1]
    scope$y <- scope$rows$y
    expect_named(given, names(spelt_out[[name]]))
    expect_s3_class(run_from(name, path, given), "clbayes_fit")
  }
})

test_that("what 0.1.0 stored is refused for other data, or a density with other tails", {
  changed <- new.env(parent = scope)
  changed$rows <- transform(scope$rows, y = rev(y))
  expect_error(eval(quote(add_draws(release$jobs$no_data$fit)), changed), "have changed")
  changed$fn <- function(p) {
    found <- scope$fn(p)
    list(value = found$value - max(p[[1]] - 5, 0)^2, gradient = found$gradient)
  }
  job <- release$jobs$density
  expect_error(eval(bquote(add_draws(.(job$fit))), changed), "have changed")
  for (bytes in job[c("finished", "unfinished")]) {
    job$call$checkpoint <- path <- local_checkpoint(bytes)
    expect_refused(eval(job$call, changed), path, "another `fn`")
  }
})

test_that("likelihoods and their gradients are those of 0.1.0", {
  for (density in release$densities) {
    expect_equal(eval(density$call, scope), density$found, tolerance = 1e-11)
  }
})
