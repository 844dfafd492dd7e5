# Made-up regressions of any shape, and the time of single passes over them.

pass_families <- c(
  "gaussian_identity", "gaussian_log", "binomial_logit", "binomial_probit", "binomial_cloglog",
  "poisson_log", "neg_binomial_2_log", "gamma_log", "gamma_inverse", "ordered_logistic",
  "categorical"
)

#' The models and shapes that --only, --columns and --scale select
#' @returns A data frame of `name`, `family`, `classes`, `rows`, `columns` and `factors`.
pass_grid <- function() {
  shapes <- data.frame(rows = c(1e7, 1e6, 2e5, 2e4), columns = c(5, 100, 500, 2000), factors = 0)
  shapes <- shapes[shapes$columns %in% bench_option("columns", shapes$columns), ]
  models <- data.frame(
    name = c(setdiff(pass_families, "categorical"), "categorical_3", "categorical_20"),
    classes = c(rep(5, length(pass_families) - 1), 3, 20)
  )
  models$family <- sub("^categorical.*", "categorical", models$name)
  cells <- merge(models[vapply(models$name, bench_selected, NA), ], shapes, by = NULL)
  if (bench_selected("factors")) {
    cells <- rbind(cells, data.frame(
      rows = 1e6, columns = 5, name = c("3 factors", "10 factors"), classes = 5,
      family = "binomial_logit", factors = c(3, 10)
    ))
  }
  cells$rows <- ceiling(cells$rows * bench_option("scale", 1))
  cells
}

#' A family's key without its link
family_stem <- function(family) sub("_(identity|log|logit|probit|cloglog|inverse)$", "", family)

#' Columns of uniform noise, which cost the same to read as any others
#'
#' Wide designs reuse a few vectors, as a back end stores each column apart in any case.
#' @param rows,columns Whole numbers.
#' @returns A list of double vectors.
noise_columns <- function(rows, columns) {
  rep_len(replicate(min(columns, 7), stats::runif(rows, -1, 1), simplify = FALSE), columns)
}

#' The sparse part of a data list for factors, one column for each level
#' @param codes A list of integer vectors, in which every level occurs.
factor_columns <- function(codes) {
  sizes <- unlist(lapply(codes, tabulate))
  row <- unlist(lapply(codes, order, method = "radix"), use.names = FALSE) - 1L
  list(columns = length(sizes), start = c(0L, cumsum(unname(sizes))), row = row, value = NULL)
}

#' A regression as the back ends take it, with parameters at which it is finite
#' @param family One of `pass_families`.
#' @param dense A list of columns.
#' @param chains,classes,rows Whole numbers.
#' @param sparse NULL, or the sparse part of a data list.
#' @returns A list: `data`, and `parameters` with a column for each chain.
pass_problem <- function(family, dense, chains, classes = 5, sparse = NULL,
                         rows = length(dense[[1]])) {
  stem <- family_stem(family)
  if (!stem %in% c("ordered_logistic", "categorical")) classes <- 0
  values <- switch(stem,
    gaussian = ,
    gamma = stats::runif(min(rows, 1e5), 0.5, 2),
    binomial = stats::rbinom(min(rows, 1e5), 1, 0.4),
    poisson = ,
    neg_binomial_2 = stats::rpois(min(rows, 1e5), 3),
    sample.int(classes, min(rows, 1e5), TRUE) - 1
  )
  auxiliaries <- switch(stem,
    gaussian = ,
    gamma = ,
    neg_binomial_2 = 1.5,
    ordered_logistic = seq(-1, 2, length.out = classes - 1)
  )
  slopes <- length(dense) + if (is.null(sparse)) 0 else sparse$columns
  predictors <- if (stem == "categorical") classes - 1 else 1
  one_chain <- function() {
    bound <- 0.4 / max(length(dense), 10)
    coefficients <- replicate(predictors, c(1, stats::runif(slopes, -bound, bound)))
    c(coefficients, auxiliaries * stats::runif(1, 0.9, 1.1))
  }
  data <- list(
    rows = rows, dense = dense, centre = rep(0.01, length(dense)), sparse = sparse, family = family,
    classes = classes, y = rep_len(as.double(values), rows)
  )
  list(data = data, parameters = matrix(replicate(chains, one_chain()), ncol = chains))
}

#' Opens a pass and calls it again and again
#' @param problem The result of `pass_problem()`.
#' @param device A concrete device.
#' @param gradients,curvatures Whole numbers of calls.
#' @returns A list: `open_seconds`, each call's `gradient_seconds` and `curvature_seconds`, and the
#'   last `value`, `gradient` and `gram`.
time_pass <- function(problem, device, gradients = 30, curvatures = 0) {
  repeats <- list(batch = ncol(problem$parameters), gradients = gradients, curvatures = curvatures)
  .Call(
    clbayes:::ffi_time_pass, problem$data, problem$parameters, repeats,
    clbayes:::device_placement(device)
  )
}

last_design <- new.env()

#' The regression of a cell in a grid of shapes
#'
#' Successive cells of one shape share their design, which a device then uploads once.
#' @param cell A list: `family`, `classes`, `rows`, `columns`, `factors` and `chains`.
#' @returns As `pass_problem()`.
cell_problem <- function(cell) {
  shape <- c(cell$rows, cell$columns, cell$factors)
  if (!identical(last_design$shape, shape)) {
    levels <- pmin(rep_len(c(1000, 30, 200), cell$factors), cell$rows)
    codes <- lapply(levels, function(count) sample(rep_len(seq_len(count), cell$rows)))
    last_design$sparse <- if (cell$factors > 0) factor_columns(codes)
    last_design$dense <- noise_columns(cell$rows, cell$columns)
    last_design$shape <- shape
  }
  pass_problem(cell$family, last_design$dense, cell$chains, cell$classes, last_design$sparse)
}

#' Builds a cell's program, and stops unless it agrees with the CPU on a few rows
#' @param cell As for `cell_problem()`.
#' @param device A concrete OpenCL device.
check_cell <- function(cell, device) {
  tuning <- Sys.getenv("CLBAYES_TUNING")
  on.exit(Sys.setenv(CLBAYES_TUNING = tuning))
  # Few rows then take the form that many would, and each work-group takes several tiles.
  Sys.setenv(CLBAYES_TUNING = paste0(tuning, ",shaped=2,groups=3"))
  problem <- cell_problem(replace(cell, "rows", 2003))
  results <- lapply(list(device, clbayes:::resolve_device(clbayes::cpu(1))), function(where) {
    time_pass(problem, where, gradients = 1)[c("value", "gradient")]
  })
  agreement <- all.equal(results[[1]], results[[2]], tolerance = 1e-10)
  if (isTRUE(agreement)) {
    return(TRUE)
  }
  stop("The device and the CPU differ at ", toString(cell), ": ", toString(agreement))
}
