# The words and the layout of what users read. Numbers, the spaces that align them and the sampler's
# choice of method depend on the processor, and so are masked.
masked <- function(lines) {
  lines <- gsub("(?<![[:alpha:]])-?[0-9]+([.][0-9]+)?(e[-+][0-9]+)?", "#", lines, perl = TRUE)
  trimws(gsub(" +", " ", sub("iterations, by .*", "iterations, by <method>", lines)))
}

# Each call, then its conditions with their classes. testthat's own layout differs between versions.
conditions_of <- function(..., path = "<path>") {
  env <- parent.frame()
  calls <- eval(substitute(alist(...)))
  unlist(Map(function(call, label) {
    lines <- paste("##", label)
    note <- function(condition) {
      text <- gsub(path, "<path>", conditionMessage(condition), fixed = TRUE)
      lines <<- c(lines, paste0("<", class(condition)[1], ">"), strsplit(text, "\n")[[1]])
      tryInvokeRestart("muffleWarning")
    }
    tryCatch(withCallingHandlers(eval(call, env), clbayes_warning = note), clbayes_error = note)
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
    path = path
  )
  expect_snapshot(writeLines(lines), cran = TRUE)
})
