# The words and the layout of what users read. Numbers, the spaces that align them and the sampler's
# choice of method depend on the processor, and so are masked.
masked <- function(lines) {
  lines <- gsub("(?<![[:alpha:]])-?[0-9]+([.][0-9]+)?(e[-+][0-9]+)?", "#", lines, perl = TRUE)
  trimws(gsub(" +", " ", sub("iterations, by .*", "iterations, by <method>", lines)))
}

# Each call, then its conditions with their classes. testthat's own layout differs between versions.
# `hidden` holds the texts that differ between machines, named by what they are.
conditions_of <- function(..., hidden = character()) {
  env <- parent.frame()
  calls <- eval(substitute(alist(...)))
  unlist(Map(function(call, label) {
    lines <- paste("##", label)
    note <- function(condition) {
      text <- conditionMessage(condition)
      for (name in names(hidden)) {
        text <- gsub(hidden[[name]], paste0("<", name, ">"), text, fixed = TRUE)
      }
      lines <<- c(lines, paste0("<", class(condition)[1], ">"), strsplit(text, "\n")[[1]])
      tryInvokeRestart(if (inherits(condition, "message")) "muffleMessage" else "muffleWarning")
    }
    tryCatch(
      withCallingHandlers(eval(call, env), clbayes_warning = note, clbayes_message = note),
      clbayes_error = note
    )
    if (length(lines) == 1) stop("There is no condition for ", label)
    c(masked(lines), "")
  }, calls, names(calls)), use.names = FALSE)
}

rows <- transform(family_data(), g = gl(3, 40, labels = c("A", "B", "C")), none = 0)
normal_density <- function(p) list(value = -sum(p^2) / 2, gradient = -p)
short <- function(fitter, ...) {
  quietly(fitter(..., chains = 2, draws = 50, seed = 1, refresh = 0, device = cpu(1)))
}

fits <- list(
  "regression" = small_fit(real ~ x + f, rows, weights = w - 1, weights_are = "precisions"),
  "multilevel model" = small_fit(count ~ x + (x | g), rows, neg_binomial_2(), draws = 50),
  "ordinal model" = small_fit(class ~ x, rows, ordered_logistic()),
  "categorical model" = small_fit(class ~ x, rows, categorical()),
  "model of two responses" = small_fit(cbind(real, positive) ~ x, rows, multi_normal()),
  "model of a matrix" = short(fit_glm_matrix, cbind(x = rows$x), rows$binary, binomial()),
  "Gaussian process" = short(fit_gp, dist ~ speed, cars),
  "density" = short(fit_density, normal_density, c(a = 1, b = 1))
)

for (name in names(fits)) {
  test_that(paste("the printed fit, summary and priors are stable:", name), {
    fit <- fits[[name]]
    lines <- masked(capture.output(fit, summary(fit), if (name != "density") prior_summary(fit)))
    expect_snapshot(writeLines(lines), cran = TRUE)
  })
}

test_that("the refusals of a model are stable", {
  lines <- conditions_of(
    "data and family swapped" = fit_glm(real ~ x, gaussian(), rows),
    "an unknown column" = fit_glm(real ~ absent, rows),
    "an unknown argument" = fit_glm(real ~ x, rows, chain_count = 2),
    "a response outside the family" = fit_glm(real ~ x, rows, poisson()),
    "a prior without a parameter" = fit_glm(real ~ 0 + x, rows, prior_intercept = normal()),
    "a prior's names" = fit_glm(real ~ x + n, rows, prior = normal(c(x = 0, z = 1))),
    "a reading without weights" = fit_glm(real ~ x, rows, weights_are = "sampling")
  )
  expect_snapshot(writeLines(lines), cran = TRUE)
})

test_that("the warnings of a model are stable", {
  # With so many draws the sampler has nothing to warn of.
  fit <- function(formula, data = rows, ...) {
    fit_glm(formula, data, ..., draws = 2000, seed = 1, refresh = 0, device = cpu(1))
  }
  lines <- conditions_of(
    "a constant column" = fit(real ~ x + none),
    "ambiguous weights" = quick_fit(real ~ x, rows, weights = w / 7, draws = 2000, device = cpu(1)),
    "a prior at odds with the data" = fit(I(10 * x + real) ~ x, prior = cauchy(0, 1e-6))
  )
  expect_snapshot(writeLines(lines), cran = TRUE)
})

test_that("the conditions of what is computed from a fit are stable", {
  fit <- fits$regression
  gapped <- small_fit(breaks ~ wool * tension, warpbreaks[-(1:9), ])
  halves <- lapply(list(1:20, 21:40), function(own) {
    quietly(waic(small_fit(y ~ 1, data.frame(y = rep(0:1, 20))[own, , drop = FALSE], binomial())))
  })
  lines <- conditions_of(
    "an empty cell" = predict(gapped, warpbreaks[c(1, 10), ]),
    "an unseen level" = predict(fit, data.frame(x = 0, f = "z")),
    "absent precisions" = posterior_predict(fit, data.frame(x = 0, f = "a")),
    "an unknown parameter" = summary(fit, "z"),
    "classes as numbers" = bayes_R2(fits[["ordinal model"]]),
    "no data" = predict(fits$density),
    "other rows" = loo_compare(halves[[1]], halves[[2]])
  )
  expect_snapshot(writeLines(lines), cran = TRUE)
})

test_that("the refusals of a checkpoint are stable", {
  path <- file.path(normalizePath(withr::local_tempdir()), "checkpoint")
  fit <- function(fn = normal_density, ...) short(fit_density, fn, c(a = 1), checkpoint = path, ...)
  rewritten <- function(bytes, code) {
    writeBin(bytes, path)
    code
  }
  old <- readRDS(test_path("fixtures", "release-0.1.0.rds"))$jobs$slopes$finished
  fit()
  lines <- conditions_of(
    "other settings" = fit(adapt_delta = 0.99),
    "another function" = fit(function(p) list(value = -sum(p^2) / 2 + 0, gradient = -p)),
    "damage" = rewritten(file_bytes(path)[-100], fit()),
    "an earlier release" = rewritten(old, small_fit(real ~ x + (1 | g), rows, checkpoint = path)),
    hidden = c(path = path)
  )
  expect_snapshot(writeLines(lines), cran = TRUE)
})

test_that("the other conditions of a checkpoint are stable", {
  folder <- normalizePath(withr::local_tempdir(), "/")
  path <- file.path(folder, "checkpoint")
  fit <- function(data = rows, draws = 200, checkpoint = path) {
    small_fit(real ~ x, data, draws = draws, checkpoint = checkpoint, refresh = 1)
  }
  stop_after(1, fit())
  lines <- conditions_of(
    "going on" = fit(),
    "other data" = fit(rows[-1, ]),
    "more draws" = fit(draws = 300),
    "an absent folder" = fit(checkpoint = file.path(folder, "absent", "checkpoint")),
    "a later release's fit" = summary(replace(fits$regression, "format", 99L)),
    hidden = c(folder = folder)
  )
  expect_snapshot(writeLines(lines), cran = TRUE)
})

test_that("the sampler's warnings and refusals are stable", {
  # Whether a real fit diverges or stalls depends on the processor.
  healthy <- quick_fit(real ~ x, rows, device = cpu(1))
  warn_with <- function(...) warn_of_sampling(utils::modifyList(healthy, list(...)))
  with_statistic <- function(name, values) {
    healthy$statistics[seq_along(values), name] <- values
    healthy$statistics
  }
  flat <- function(...) small_fit(..., data = rows, prior = NULL, prior_intercept = NULL)
  wrong_density <- function(p) list(value = -sum(p^2) / 2, gradient = -2 * p)
  lines <- conditions_of(
    "divergences" = warn_with(sampler = list(divergent = c(1, 0, 1))),
    "deep trees" = warn_with(sampler = list(depth = c(20, 20)), run = list(algorithm = "nuts")),
    "a stalled chain" = warn_with(run = list(longest_stall = 80)),
    "a second mode" = warn_with(run = list(second_mode = TRUE)),
    "rounding" = warn_with(run = list(precision = "single", rounding_error = 0.5)),
    "a high R-hat" = warn_with(statistics = with_statistic("rhat", c(1.2, 1.5))),
    "a low ESS" = warn_with(statistics = with_statistic("ess_tail", 30)),
    "collinear columns" = flat(real ~ x + I(2 * x)),
    "separation" = flat(I(x > 1) ~ x, family = binomial()),
    "a wrong gradient" = short(fit_density, wrong_density, c(a = 1)),
    "unused arguments" = small_fit(real ~ x, rows, thin = 2, init = 0, refresh = 1),
    "too many chains" = small_fit(real ~ x, rows, chains = 5000)
  )
  expect_snapshot(writeLines(lines), cran = TRUE)
})

test_that("the conditions of the data are stable", {
  fit <- function(z, formula = real ~ z) {
    data <- data.frame(real = rows$real, z = rep_len(z, nrow(rows)))
    brief_fit(fit_glm, formula, data)
  }
  lines <- conditions_of(
    "blank cells" = fit(c("a", "b", "")),
    "numbers as text" = fit(c(1:29 / 4, "n/a")),
    "a percentage" = fit(c(1:29 / 4, "45.5%"), z ~ real),
    "a marker among labels" = fit(c("north", "south", "n/a")),
    "similar labels" = fit(c("north", "North", "south")),
    "an infinite value" = fit(c(1, 2, Inf)),
    "only missing values" = fit(NA_real_),
    "a parameter's name" = small_fit(real ~ sigma, transform(rows, sigma = x)),
    "a bar outside parentheses" = small_fit(real ~ x | g, rows),
    "a term of all rows" = predict(small_fit(real ~ rank(x), rows), rows[1:2, ]),
    "no data kept" = loo(small_fit(real ~ x, rows, keep_data = FALSE))
  )
  expect_snapshot(writeLines(lines), cran = TRUE)
})

test_that("the conditions of device matrices are stable", {
  on_cpu <- function(...) device_matrix(matrix(c(...), 2), cpu(1))
  wide <- on_cpu(1:6 / 2)
  lines <- conditions_of(
    "text" = on_cpu("a", "b"),
    "a sum of other shapes" = wide + t(wide),
    "a product of other shapes" = wide %*% wide,
    "recycling" = wide + 1:4,
    "a subscript" = wide[3, 1],
    "not square" = chol(wide),
    "not definite" = chol(on_cpu(1, 3, 3, 1)),
    "singular" = solve(on_cpu(1, 2, 2, 4)),
    "a zero on the diagonal" = backsolve(on_cpu(1, 0, 2, 0), 1:2)
  )
  expect_snapshot(writeLines(lines), cran = TRUE)
})

test_that("the refusals of a device's description are stable", {
  lines <- conditions_of(
    "no threads" = cpu(0),
    "a negative index" = opencl(-1, 0),
    "an unknown precision" = opencl(precision = "half"),
    "not a device" = set_device(TRUE),
    "a kernel on the CPU" = cl_kernel("kernel void nothing() {}", device = cpu(1))
  )
  expect_snapshot(writeLines(lines), cran = TRUE)
})

test_that("the conditions of an OpenCL device are stable", {
  double <- resolve_device(test_opencl())
  single <- resolve_device(test_single(), single = TRUE)
  automatic <- chosen(double, "this is a test")
  fail_on_opencl <- function(device) if (device$kind == "opencl") abort("<cause>", "device_failed")
  lines <- conditions_of(
    "a failure of the automatic GPU" = with_device_fallback(automatic, fail_on_opencl),
    "a full device" = withr::with_options(
      list(clbayes.memory_budget = 1e4), device_matrix(diag(500), double)
    ),
    "work that needs double precision" = predict(fits$regression, device = single),
    "too large for a float" = device_matrix(1e300, single),
    "too small for a float" = device_matrix(1e-300, single),
    "two precisions" = device_matrix(1, single) + device_matrix(1, double),
    hidden = c(device = device_at(double$ids)$name)
  )
  expect_snapshot(writeLines(lines), cran = TRUE)
})
