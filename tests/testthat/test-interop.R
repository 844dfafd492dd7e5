counts <- quick_fit(breaks ~ wool + tension, warpbreaks, poisson())
chicks <- quick_fit(weight ~ Time + Diet + (1 | Chick), ChickWeight)

test_that("posterior reads a fit, and agrees on its diagnostics", {
  skip_if_not_installed("posterior")
  expect_equal(c(posterior::as_draws_matrix(chicks)), c(as.matrix(chicks)))
  expect_identical(posterior::variables(chicks), colnames(as.matrix(chicks)))
  expect_identical(c(posterior::ndraws(chicks), posterior::nchains(chicks)), c(4000L, 4L))
  expect_s3_class(posterior::as_draws_df(counts), "draws_df")
  expect_s3_class(posterior::as_draws_list(counts), "draws_list")
  expect_s3_class(posterior::as_draws_rvars(counts), "draws_rvars")
  for (format in c("array", "df", "list", "matrix", "rvars")) {
    convert <- getExportedValue("posterior", paste0("as_draws_", format))
    expect_identical(posterior::variables(convert(counts, pars = "woolB")), "woolB")
    expect_bad_input(convert(counts, variable = "woolB"), "`variable`")
  }
  table <- posterior::summarise_draws(counts)
  expect_equal(unname(posterior::rhat(counts)), as.double(table$rhat))
  expect_equal(unname(summary(counts)[, "n_eff"]), round(as.double(table$ess_bulk)))
})

test_that("bayesplot reads the draws and the sampler's records", {
  skip_if_not_installed("bayesplot")
  records <- bayesplot::nuts_params(counts)
  expect_named(records, c("Chain", "Iteration", "Parameter", "Value"))
  expect_identical(levels(records$Parameter), paste0(
    c("accept_stat", "stepsize", "treedepth", "n_leapfrog", "divergent", "energy"), "__"
  ))
  expect_named(bayesplot::log_posterior(counts), c("Chain", "Iteration", "Value"))
  expect_identical(bayesplot::rhat(counts), summary(counts)[, "Rhat"])
  expect_identical(bayesplot::neff_ratio(counts), summary(counts)[, "n_eff"] / 4000)
  expect_equal(bayesplot::mcmc_intervals_data(counts)$m, unname(coef(counts)))
})

expect_drawable <- function(plot) {
  # Older bayesplot uses forms that ggplot2 and dplyr have deprecated.
  layers <- suppressMessages(suppressWarnings(ggplot2::ggplot_build(plot)))$data
  expect_gt(sum(vapply(layers, nrow, 0L)), 0)
}

test_that("the plots of the parameters can be drawn", {
  skip_if_not_installed("bayesplot")
  withr::local_options(lifecycle_verbosity = "quiet")
  withr::local_pdf(NULL)
  for (kind in c("intervals", "trace", "dens", "mcmc_areas", "rhat", "neff", "nuts_energy")) {
    expect_drawable(plot(chicks, kind))
  }
  expect_s3_class(pairs(counts, pars = c("woolB", "tensionM")), "bayesplot_grid")
  expect_bad_input(plot(counts, "tarce"), "trace")
})

test_that("the effect plot shows the expected response at typical values", {
  skip_if_not_installed("ggplot2")
  curves <- plot(chicks, "effect", c("Time", "Diet"), prob = 0.5)$data
  last <- curves[curves$x == 21 & curves$by == "3", ]
  draws <- posterior_epred(chicks, data.frame(Time = 21, Diet = "3"), re.form = NA)
  expect_equal(c(last$fit, last$upr), c(mean(draws), unname(quantile(draws, 0.75))))
  for (name in c("probit_trials", "ordinal", "categorical")) {
    fit <- family_fit(name, TRUE)
    for (pars in list("x", "f", c("f", "x"))) expect_drawable(plot(fit, "effect", pars))
  }
  expect_bad_input(plot(chicks, "effect", "Chick"), "\"Time\", \"Diet\"")
})

test_that("pp_check() works for every family, with rstanarm's and brms's arguments", {
  skip_if_not_installed("bayesplot")
  withr::local_options(lifecycle_verbosity = "quiet")
  for (name in c("gaussian", "bernoulli", "probit_trials", "neg_binomial_2", "categorical")) {
    expect_drawable(pp_check(family_fit(name, TRUE)))
  }
  expect_identical(nrow(pp_check(counts)$data), 51L * 54L)
  expect_identical(nrow(bayesplot::pp_check(counts, type = "hist", ndraws = 2)$data), 3L * 54L)
  expect_drawable(pp_check(counts, "stat_grouped", group = "wool", stat = "sd"))
  expect_drawable(pp_check(family_fit("gaussian", FALSE), "intervals", x = "x"))
  expect_drawable(pp_check(family_fit("bernoulli", FALSE), "error_binned"))
  expect_drawable(suppressMessages(pp_check(family_fit("gaussian", FALSE), "loo_intervals")))
  expect_bad_input(pp_check(counts, "stat_grouped", group = "loom"), "`loom`")
})

test_that("pp_check() keeps large data within bounds", {
  skip_if_not_installed("bayesplot")
  d <- withr::with_seed(1, data.frame(y = rnorm(21000, 5)))
  fit <- quick_fit(y ~ 1, d)
  expect_message(plot <- pp_check(fit, "stat", stat = "sd"), "200 replicates of the 21000")
  expect_within(mean(plot$data$value), sd(d$y), 0.005)
  expect_message(size <- replicate_size("ppc_dens_overlay", 400, fit), "5000 of the 21000")
  expect_length(size$rows, 5000)
})

test_that("tidy(), glance() and augment() have broom's columns", {
  table <- tidy(counts, conf.int = TRUE, exponentiate = TRUE)
  expect_named(table, c("term", "estimate", "std.error", "conf.low", "conf.high", "conf.level"))
  expect_equal(table$estimate, unname(exp(coef(counts))), tolerance = 1e-6)
  expect_identical(nrow(tidy(counts, "auxiliary")), 0L)
  expect_identical(tidy(chicks, c("fixed", "ran_pars"))$group, c(rep(NA, 5), "Chick", "Residual"))
  expect_identical(glance(counts)[-1], data.frame(pss = 4000L, nobs = 54L, sigma = 1))
  expect_named(augment(counts), c(names(warpbreaks), ".fitted", ".se.fit", ".resid"))
  expect_equal(augment(counts, newdata = warpbreaks[1:2, ])$.fitted, unname(predict(counts)[1:2]))
})

test_that("insight sees a Bayesian model and its own data", {
  skip_if_not_installed("insight")
  expect_true(insight::model_info(chicks)$is_bayesian)
  expect_true(insight::model_info(counts)$is_poisson)
  expect_identical(insight::find_predictors(chicks)$conditional, c("Time", "Diet"))
  expect_identical(insight::find_random(chicks, flatten = TRUE), "Chick")
  expect_equal(insight::get_data(counts), warpbreaks)
  expect_equal(insight::get_parameters(counts), as.data.frame(counts))
})

test_that("marginaleffects computes from the draws", {
  skip_if_not_installed("marginaleffects")
  skip_if_not_installed("collapse")
  # marginaleffects 1.0.0 takes this operator from base R, which has it only since 4.4.
  if (getRversion() < "4.4") withr::local_environment(list2env(list(`%||%` = `%||%`)))
  slopes <- marginaleffects::avg_slopes(chicks, variables = "Time")
  expect_equal(slopes$estimate, fixef(chicks)[["Time"]], tolerance = 1e-6)
  predicted <- marginaleffects::predictions(counts, newdata = warpbreaks[c(1, 54), ])
  draws <- posterior_epred(counts, warpbreaks[c(1, 54), ])
  expect_equal(predicted$conf.low, unname(apply(draws, 2, quantile, 0.025)))
  new <- data.frame(Time = 1, Diet = factor(1, 1:4), Chick = "new")
  contrast <- marginaleffects::comparisons(chicks, variables = "Time", newdata = new)
  expect_equal(contrast$conf.high, confint(chicks, "Time")[[2]])
  levels <- marginaleffects::avg_predictions(family_fit("ordinal", TRUE))
  expect_identical(as.character(levels$group), c("low", "mid", "high"))
  expect_within(sum(levels$estimate), 1, 0.02)
})

test_that("tidybayes reads draws and predictions", {
  skip_if_not_installed("tidybayes")
  new <- data.frame(Time = 1:2, Diet = "1", Chick = "1")
  draws <- tidybayes::add_epred_draws(new, chicks, ndraws = 10, re_formula = NA)
  expect_equal(draws$.epred, c(posterior_epred(chicks, new, ndraws = 10, re.form = NA)))
  expect_identical(nrow(tidybayes::add_predicted_draws(new, chicks)), 8000L)
  expect_identical(nrow(tidybayes::add_linpred_rvars(new, chicks)), 2L)
  effects <- eval(quote(tidybayes::spread_draws(chicks, b[term, group])))
  expect_identical(nrow(effects), 50L * 4000L)
})

test_that("augment() gives no residuals of another prediction than its own", {
  expect_false(".resid" %in% names(augment(chicks, re.form = NA)))
  expect_true(".resid" %in% names(augment(chicks, ndraws = 10)))
})

test_that("rstanarm, brms and lme4 work with clbayes attached before or after them", {
  skip_on_cran()
  for (package in c("rstanarm", "brms", "lme4")) skip_if_not_installed(package)
  results <- callr::r(function() {
    use_all <- function() {
      fit <- fit_glm(weight ~ Time + (1 | Chick), ChickWeight,
        prior = normal(0, 10), prior_aux = exponential(0.1), seed = 1, refresh = 0, device = cpu()
      )
      mixed <- lme4::lmer(weight ~ Time + (1 | Chick), ChickWeight)
      unit <- exponential()
      classes <- fit_glm(Species ~ 1, iris, categorical(), seed = 1, refresh = 0, device = cpu())
      code <- function(...) as.character(make_stancode(..., data = iris))
      list(
        ngrps(fit), fixef(fit), se(fit), dim(ranef(fit)$Chick), class(VarCorr(fit)), nsamples(fit),
        class(pp_check(fit)), dim(posterior_predict(fit, ndraws = 2)), fixef(mixed),
        clbayes::ngrps(mixed), dim(ranef(mixed)$Chick), fixef(classes),
        prior_summary(update(fit, prior_aux = unit))$prior_aux, clbayes::exponential(),
        code(Petal.Width ~ 1, family = exponential(), prior = prior(exponential(1), "Intercept")),
        code(Petal.Width ~ 1, family = exponential), exponential(link = "identity")$link,
        exponential(inverse)$link, code(Species ~ 1, family = categorical()),
        categorical(refcat = "virginica")$refcat, neg_binomial_2("sqrt")$link,
        tryCatch(fit_glm(Species ~ 1, iris, categorical(refcat = "virginica")), error = class)
      )
    }
    environment(use_all) <- globalenv()
    lapply(c("clbayes", "lme4", "rstanarm", "brms"), library, character.only = TRUE)
    before <- use_all()
    detach("package:clbayes")
    library(clbayes)
    list(before, use_all())
  })
  expect_identical(results[[1]], results[[2]])
  expect_identical(results[[1]][[1]], c(Chick = 50))
  expect_true("clbayes_bad_input" %in% results[[2]][[22]])
})

test_that("the arguments of brms's families are errors where brms is not attached", {
  expect_bad_input(clbayes::exponential(link = "log"), "`link`")
  expect_bad_input(clbayes::categorical(refcat = "a"), "`refcat`")
})

test_that("pp_check() weighs a process's rows, and one of several responses, by leave-one-out", {
  skip_if_not_installed("bayesplot")
  process <- quietly(fit_gp(dist ~ speed, cars, draws = 100, seed = 1, refresh = 0, device = cpu()))
  pair <- small_fit(cbind(dist, speed) ~ 1, cars, multi_normal())
  shown <- function(...) suppressMessages(pp_check(..., "loo_intervals", seed = 1))$data
  for (data in list(shown(process), shown(pair, resp = "dist"))) {
    expect_equal(data$y_obs, cars$dist)
    expect_gt(mean(data$ll < cars$dist & cars$dist < data$hh), 0.75)
  }
  expect_bad_input(pp_check(pair), "`resp`")
  expect_bad_input(pp_check(process, resp = "dist"), "one response")
})
