# Fits posteriors with several modes over a grid of scales and conflicts, and holds each against
# quadrature. From the root of the repository: Rscript tools/mode-grid.R [pattern of the cases]
library(clbayes)
for (topic in c("gp", "modes")) source(sprintf("tests/testthat/helper-%s.R", topic))

#' One call for each combination of the values that stand in for the names in `written`
#' @param written A call, unevaluated.
#' @param ... Vectors, or lists of calls.
over <- function(written, ...) {
  written <- substitute(written)
  values <- list(...)
  grid <- expand.grid(lapply(values, seq_along))
  lapply(seq_len(nrow(grid)), function(i) {
    do.call(substitute, list(written, Map(`[[`, values, grid[i, ])))
  })
}

horseshoe <- hs(global_scale = 0.01, slab_scale = 2.5)
series <- function(x) data.frame(x = c(stats::time(x)), y = c(x))
tight <- alist(normal(0, 1), laplace(0, 0.3), student_t(7, 0, 0.1), cauchy(0, 0.001))
sd_priors <- alist(normal(0, 1), exponential(1), student_t(7, 0, 0.1), cauchy(0, 0.001))

heavy <- alist(student_t(7, 0, 0.5), student_t(15, 0, 0.5), student_t(7, 0, 0.1))

cases <- c(
  over(linear_case(horseshoe, t * s, n, s),
    t = c(0.15, 0.5, 1), s = c(1, 1e2, 1e4, 1e7), n = c(60, 1000)
  ),
  over(linear_case(horseshoe, t / u, 200, unit = u), t = c(0.3, 0.6, 5), u = c(1e-6, 1e-3, 1e3)),
  over(linear_case(horseshoe, b, n), b = c(1e2, 1e4), n = c(5, 8, 20)),
  over(logistic_case(horseshoe, b, 500, u), b = c(0.5, 0.8, 2), u = c(1e-5, 1e-3, 1, 1e3)),
  over(linear_case(p, b, n), p = tight, b = c(5, 20, 100), n = c(10, 50)),
  over(linear_case(exponential(5), b, n), b = c(5, 20, 100), n = c(10, 50)),
  over(linear_case(normal(0, 9), 1, n, prior_aux = normal(100, 10)), n = c(8, 14, 30)),
  over(logistic_case(p, b, 200, u), p = tight[3:4], b = c(0.7, 1.5), u = c(1e-3, 1)),
  over(count_case(p, m), p = alist(normal(0, 0.3), laplace(0, 0.05)), m = c(20, 200, 5000)),
  over(intercept_case(p, m, n, f),
    p = heavy, m = c(20, 200), n = c(5, 8, 12), f = alist(y ~ 1, y ~ x)
  ),
  over(count_case(p, m, n), p = heavy, m = c(200, 5000), n = c(4, 8)),
  over(cluster_case(n, d), n = c(6, 10, 13, 15), d = c(15, 40, 200)),
  over(rare_case(p, m, n), p = heavy, m = c(6, 10), n = 2:4),
  over(cutpoint_case(p, m, c(2, 2, 2)), p = heavy, m = c(4, 8, 12, 16)),
  over(group_case(cauchy(0, 1), 1, m, groups = n, prior_intercept = p),
    p = heavy, m = c(20, 200), n = c(4, 8, 14)
  ),
  over(group_case(p, s, each = n), p = sd_priors, s = c(1, 10, 30, 100, 1e4), n = c(2, 5)),
  over(group_case(normal(100, 10), 1, groups = n), n = c(8, 14, 30)),
  over(group_case(cauchy(0, 1), 1, m, groups = n, prior_intercept = normal(0, 2)),
    m = c(10, 20, 100), n = c(4, 20)
  ),
  over(binomial_group_case(p, s),
    p = alist(normal(0, 0.05), exponential(100), cauchy(0, 1e-4)), s = c(1, 2, 4)
  ),
  over(responses_case(b), b = c(5, 14, 20, 100)),
  over(gp_case(series(x), k),
    x = alist(UKgas, AirPassengers, Nile, lynx, USAccDeaths, JohnsonJohnson),
    k = c("exp_quad", "matern32", "matern52")
  ),
  over(gp_case(two_waves(n, a, f, 1)), n = c(30, 60), a = c(0.15, 0.2, 0.3), f = c(6, 10)),
  alist(
    split_case(function(b) linear_case(horseshoe, b, 200, 1e4), c(3e3, 1e4), "x", 2e3),
    split_case(function(b) linear_case(horseshoe, b, 200, unit = 1e-4), c(3e3, 1e4), "x", 2e3),
    split_case(function(b) logistic_case(horseshoe, b, 2000, 1e-3), c(0.2, 0.8), "x", 100),
    split_case(function(b) linear_case(normal(0, 1), b), c(10, 40), "sigma", 4),
    split_case(function(b) linear_case(laplace(0, 0.3), b), c(20, 200), "sigma", 6),
    split_case(function(b) linear_case(cauchy(0, 1e-4), b, 200), c(0.2, 1), "x", 0.1),
    split_case(function(m) count_case(normal(0, 0.3), m), c(150, 250), "(Intercept)", 4),
    split_case(function(s) group_case(normal(0, 1), s), c(20, 200), "sigma", 4),
    split_case(function(s) group_case(exponential(1), s), c(100, 1e4), "sigma", 4),
    split_case(function(s) group_case(cauchy(0, 1e-4), s), c(0.5, 3), group_variance, 1e-3),
    split_case(function(m) {
      group_case(cauchy(0, 1), 1, m, prior_intercept = normal(0, 2))
    }, c(8, 30), group_variance, 25),
    split_case(responses_case, c(10, 30), "sigma[a]", 4),
    split_case(function(a) gp_case(two_waves(60, a, 6, 1)), c(0.2, 0.3), "lengthscale", 1),
    split_case(function(a) gp_case(two_waves(220, a, 8, 1)), c(0.09, 0.13), "lengthscale", 0.9)
  )
)
labels <- gsub(" +", " ", vapply(cases, deparse1, ""))
chosen <- which(grepl(c(commandArgs(TRUE), "")[1], labels))
verdicts <- vapply(chosen, function(i) {
  case <- eval(cases[[i]])
  warned <- character()
  fit <- withCallingHandlers(case$fit(), clbayes_warning = function(warning) {
    # A conflict is the point of each case, so being told of it excuses nothing.
    warned <<- setdiff(c(warned, class(warning)[1]), "clbayes_prior_tail")
    invokeRestart("muffleWarning")
  })
  gap <- mode_gap(case, fit)
  verdict <- if (gap < 0.06) "right" else "WRONG"
  cat(sprintf(
    "%s gap %.3f, ESS %4.0f, %5.0f passes  %s %s\n", verdict, gap,
    min(fit$statistics[, "ess_bulk"], na.rm = TRUE), sum(fit$run$passes), labels[i],
    toString(warned)
  ))
  paste(verdict, if (length(warned) > 0) "and warned" else "and silent")
}, "")
print(table(verdicts))
