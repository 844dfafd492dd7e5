gp_kernels <- c("exp_quad", "matern32", "matern52")

#' Fit a Gaussian-process regression
#'
#' Draws from the exact posterior of `y = mean + f(x) + noise`, where `f` is a Gaussian process, the
#' mean is linear, and the noise is normal with standard deviation `sigma`. `f` is integrated out,
#' so each step of the sampler factors an n x n matrix: time grows as n^3 and memory as n^2.
#'
#' @section Kernels:
#' The covariance of `f` at two points is `magnitude^2` times a function of `r`, their distance once
#' each input is divided by its length scale. All parameters are in the data's own units.
#'
#' | `kernel` | correlation |
#' |---|---|
#' | `"exp_quad"` | `exp(-r^2 / 2)` |
#' | `"matern32"` | `(1 + s) exp(-s)`, with `s = sqrt(3) r` |
#' | `"matern52"` | `(1 + s + s^2 / 3) exp(-s)`, with `s = sqrt(5) r` |
#'
#' @section Default priors:
#' `spread` is the response's standard deviation, or its root mean square if the mean has no
#' intercept. `extent` is an input's range, or without `ard` the diagonal of all the ranges. A prior
#' with `autoscale = TRUE` has its scale multiplied by the same numbers.
#'
#' | parameter | prior |
#' |---|---|
#' | `magnitude` | `normal(0, 2 * spread)`, truncated at 0 |
#' | `lengthscale` | inverse gamma, with 1% above `2 * extent` and 1% below the points' spacing |
#' | `sigma` | `exponential(1 / spread)` |
#' | intercept, slopes | as in [fit_glm()] |
#'
#' The spacing is taken to be `extent / max(10, m^(1 / d))`, for `m` distinct points of `d` inputs.
#'
#' @section Several modes:
#' The data may support more than one reading, such as seasons with little noise or a smooth trend
#' with much. The fit searches over the length scales and the noise for all such modes, and the
#' chains jump between them, so each has its share of the draws. A length scale's median and
#' interval then summarise a mixture; a histogram of its draws shows the parts.
#'
#' @section Other processes:
#' The response is Gaussian, with no weights, and there is one stationary kernel: no sums, products
#' or periodic kernels. `kfold()` does not apply. For another response, write the latent model
#' with [gp_exp_quad_cholesky()], [cholesky_adjoint()] and [fit_density()].
#'
#' @section Numerical limits:
#' Repeated points are fine. So that data without noise are too, the noise variance has a smooth
#' floor: it is `sqrt(sigma^4 + jitter^2)`, with a jitter of `1e-10 * magnitude^2`. That changes it
#' by less than 1e-8 of itself if `sigma` is above `magnitude / 1000`. Where the floor matters, a
#' warning of class `clbayes_noise_free` says so. A proposal whose covariance is still not positive
#' definite in double precision is rejected. A response that the mean alone fits exactly leaves no
#' posterior, and is refused unless a prior keeps `magnitude` or `sigma` away from zero.
#'
#' A fit keeps at most three n x n matrices on its device, or up to 340 MB where several chains'
#' small matrices are factored at once. If that cannot fit, the call fails before any work.
#'
#' @param formula A formula such as `y ~ x1 + x2`, whose terms are the process's numeric inputs.
#' @param kernel `"exp_quad"`, `"matern32"` or `"matern52"`.
#' @param mean A one-sided formula for the linear mean, which may hold factors and offsets. `~0`
#'   gives a mean of zero.
#' @param ard A flag: give each input a length scale of its own, named `lengthscale[input]`?
#' @param prior_magnitude,prior_lengthscale,prior_aux [Priors][priors] for `magnitude`, the length
#'   scales and `sigma`. `constant()` fixes a parameter. Only `prior_aux` may be flat.
#' @param prior,prior_intercept Priors for the mean's slopes, and for its intercept at the
#'   predictors' means: `normal()`, `constant()` or `NULL` (flat). The coefficients are integrated
#'   out too, and drawn from their conditional distribution.
#' @param ... The [sampling options][sampling_options], such as `draws`, `seed` and `device`. With
#'   `algorithm = "auto"` the sampler is independence Metropolis, which needs no gradients, or
#'   Hamiltonian Monte Carlo where that accepts too little.
#' @param subset As for [stats::glm()].
#' @inheritParams fit_glm
#' @returns A [fit][clbayes_fit] of class `clbayes_gp`.
#' @seealso [predict.clbayes_gp()], [loo.clbayes_gp()] and [plot.clbayes_gp()] for what to do next;
#'   [gp_exp_quad_cov()] for the building blocks.
#' @examples
#' fit <- fit_gp(dist ~ speed, cars, kernel = "matern52", device = cpu())
#' fit
#' prior_summary(fit)
#' predict(fit, data.frame(speed = c(10, 30)), interval = "credible")
#' @export
fit_gp <- function(formula, data = NULL, kernel = "exp_quad", mean = ~1, ard = FALSE,
                   prior_magnitude = "default", prior_lengthscale = "default",
                   prior_aux = "default", ..., prior = "default", prior_intercept = "default",
                   subset = NULL, na.action = getOption("na.action", "na.omit")) {
  started <- now()
  env <- parent.frame()
  if (missing(formula)) abort("{.arg formula} is missing. Give one such as {.code y ~ x}.")
  options <- sampling_options(...)
  options$control$effect_draws <- 0
  call <- spelled_out_call(match.call(), environment())
  arguments <- c("prior_magnitude", "prior_lengthscale", "prior_aux", "prior", "prior_intercept")
  priors <- Map(unmasked_prior, mget(arguments), as.list(call)[arguments], list(env))
  inputs <- gp_inputs(
    check_model_formula(formula, env), mean, check_model_data(data), substitute(subset), na.action
  )
  model <- c(inputs$model, kernel = check_choice(kernel, gp_kernels), ard = check_flag(ard))
  hyperparameters <- gp_hyperparameter_names(model)
  names <- check_parameter_names(c(colnames(model$x), hyperparameters))
  model$priors <- gp_priors(priors, model, inputs$frame)
  result <- sample_gp(model, options)
  warn_of_prior_tails(gp_tails(result$draws, model))
  sets <- list(
    coefficients = colnames(model$x), aux = hyperparameters,
    lengthscale = hyperparameters[-c(1, length(hyperparameters))]
  )
  description <- c(
    Model = sprintf("Gaussian process, %s kernel", model$kernel), Formula = deparse1(model$formula),
    Mean = deparse1(model$mean), Rows = format(model$rows, big.mark = ",")
  )
  new_fit(result, names, options, result$device, call, description, started,
    class = "clbayes_gp", model = model, data = inputs$data, sets = sets
  )
}

#' From the formulas and data to a Gaussian process's matrices
#'
#' @inheritParams fit_gp
#' @param subset An expression or `NULL`.
#' @returns `list(model, data)`, as the fit keeps them, and the `frame`.
#' @noRd
gp_inputs <- function(formula, mean, data, subset, na.action) {
  if (!is_call_to(mean, "~") || length(mean) != 2) {
    abort("{.arg mean} must be a one-sided formula such as {.code ~1} or {.code ~ x}.")
  }
  process <- read_formula(formula, data)
  linear <- read_formula(call("~", formula[[2]], mean[[2]]), data)
  if (length(process$groups) + length(linear$groups) > 0) {
    abort("A Gaussian process takes no group terms. Put the factor in {.arg mean} instead.")
  }
  variables <- c(process$variables, linear$variables)
  training <- training_frame(
    variables[!duplicated(names(variables))], data, environment(formula), subset, na.action, 1
  )
  frame <- training$frame
  check_gp_terms(process$fixed, frame)
  codings <- variable_codings(list(process$fixed, linear$fixed), frame, training$recipe$kinds)
  fixed <- linear$fixed
  if (length(fixed$terms) > 0) fixed <- span_intercept(fixed, codings)
  model <- list(
    formula = full_formula(formula, process), mean = linear$fixed_formula[-2],
    recipe = training$recipe, process = process$fixed, fixed = fixed,
    codings = codings, offsets = union(process$offsets, linear$offsets), rows = frame$size,
    na_action = frame$na_action, row_names = frame_row_names(frame)
  )
  y <- frame_response(frame, resolve_family("gaussian"))$y
  rows <- own_copy(c(gp_rows(model, frame), list(y = y)))
  list(model = c(model, rows), data = training$data, frame = frame)
}

check_gp_terms <- function(block, frame) {
  if (length(block$terms) == 0) {
    abort("{.arg formula} names no input. Give at least one, as in {.code y ~ x}.")
  }
  for (term in block$terms) {
    if (length(term$variables) > 1) {
      abort(c(
        "The inputs of a Gaussian process interact by themselves. Join them with {.code +},",
        "and leave out {.var {paste(frame$labels[term$variables], collapse = ':')}}."
      ))
    }
    values <- frame$values[[term$variables]]
    if (is_labels(values) || is.logical(values)) {
      note <- non_number_note(values, frame$labels[[term$variables]], frame_row_names(frame))
      abort(c(
        "{.var {frame$labels[[term$variables]]}} is not numeric, so it gives no distances.",
        if (!is.null(note)) "{note}",
        "Put it in {.arg mean}, or turn it into numbers."
      ))
    }
  }
}

#' The matrices of some rows
#'
#' @param model A Gaussian process's model list.
#' @param frame A frame.
#' @returns A list: the matrices `points` and `x` (the mean's columns), and the numbers `offset`.
#' @noRd
gp_rows <- function(model, frame) {
  columns <- function(block) {
    x <- design_matrix(block_design(block, model$codings, frame, sparse = FALSE))
    colnames(x) <- block_column_names(block, model$codings)
    x
  }
  x <- columns(model$fixed)
  if (model$fixed$intercept) x <- cbind("(Intercept)" = 1, x)
  offset <- frame_offset(frame, model$offsets) %||% numeric(frame$size)
  list(points = columns(model$process), x = x, offset = offset)
}

gp_hyperparameter_names <- function(model) {
  scales <- if (model$ard) sprintf("lengthscale[%s]", colnames(model$points)) else "lengthscale"
  c("magnitude", scales, "sigma")
}
