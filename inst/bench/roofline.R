# What an OpenCL device does at best, measured by kernels that do one thing each.

#' Seconds for each of a kernel's rounds, from the difference between a short and a long run
#' @param source A character vector: a kernel with the parameters `rounds`, `out` and `...`.
#' @param device A concrete OpenCL device.
#' @param items A whole number of work-items.
#' @param ... Further arguments of the kernel.
round_seconds <- function(source, device, items, ...) {
  kernel <- clbayes::cl_kernel(source, device = device)
  out <- clbayes::device_matrix(matrix(stats::runif(items)), device)
  run <- function(rounds) {
    launch <- function() {
      kernel(rounds = rounds, out = out, ..., .group = 256)
      clbayes::device_wait(device)
    }
    bench_seconds(launch, 3) # nolint: object_usage_linter.
  }
  rounds <- 1
  while (run(rounds) < 0.004) rounds <- 4 * rounds
  (run(3 * rounds) - run(rounds)) / (2 * rounds)
}

roofline_items <- function(device) if (clbayes:::device_at(device$ids)$type == "GPU") 2^21 else 2^12

#' Bytes per second
#' @param device A concrete OpenCL device.
read_rate <- function(device) {
  items <- roofline_items(device)
  values <- 2^27
  source <- "
    kernel void read_all(int rounds, global double *out, global const double *x, long pairs) {
      double2 sum = 0;
      for (int round = 0; round < rounds; round++) {
        for (long i = get_global_id(0); i < pairs; i += get_global_size(0)) {
          sum += ((global const double2 *)x)[i];
        }
      }
      out[get_global_id(0)] = sum.x + sum.y;
    }"
  x <- clbayes::device_runif(values, 1, device = device)
  8 * values / round_seconds(source, device, min(items, 2^19), x = x, pairs = values / 2)
}

#' Operations per second, a multiply-add being two
#' @param device A concrete OpenCL device.
#' @returns Two numbers: `plain`, and the `best` with or without tensor cores.
product_rates <- function(device) {
  items <- roofline_items(device)
  plain <- "
    kernel void multiply(int rounds, global double *out) {
      const double a = out[get_global_id(0)];
      double8 low = a * (double8)(1, 2, 3, 4, 5, 6, 7, 8), high = -low;
      for (int i = 0; i < 16 * rounds; i++) low = low * a + a, high = high * a + a;
      low *= high;
      out[get_global_id(0)] = dot(low.lo, low.hi);
    }"
  tensor <- '
    kernel void multiply(int rounds, global double *out) {
      double a = out[get_global_id(0)], sum[4][4] = {{0}, {1}, {2}, {3}};
      for (int i = 0; i < 4 * rounds; i++) {
        _Pragma("unroll") for (int j = 0; j < 4; j++) {
          asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
                       "{%0,%1,%2,%3},{%4,%4},{%4},{%0,%1,%2,%3};"
                       : "+d"(sum[j][0]), "+d"(sum[j][1]), "+d"(sum[j][2]), "+d"(sum[j][3])
                       : "d"(a));
        }
      }
      out[get_global_id(0)] = sum[0][0] + sum[1][0] + sum[2][0] + sum[3][0];
    }'
  rate <- function(source) 512 * items / round_seconds(source, device, items)
  is_nvidia <- grepl("NVIDIA", clbayes:::device_at(device$ids)$vendor)
  fast <- if (is_nvidia) tryCatch(rate(tensor), clbayes_build_failed = function(error) 0) else 0
  rates <- c(rate(plain), fast)
  c(plain = rates[[1]], best = max(rates))
}

#' Kernels that evaluate a family's value and derivatives again and again
#' @param family One of `pass_families`.
#' @param classes A whole number, for the categorical family.
#' @returns A list of two sources: with the driver's exponential function, and with the package's.
term_sources <- function(family, classes) {
  stem <- family_stem(family) # nolint: object_usage_linter.
  files <- c("math/special.h", "math/distributions.h", "glm/launch.h", "glm/protocol.h")
  files <- c(files, paste0("glm/families/", stem, ".h"))
  paths <- system.file("kernels", files, package = "clbayes")
  evaluate <- sprintf(
    "const clb_obs obs = {y, 1, {{first, first, first}, {first + 1.5, first, first}}, %1$d, 1};
     double all[%1$d];
     CLB_CLASS_LOOP for (int a = 0; a < %1$d; a++) all[a] = eta - a;
     const clb_term term = %2$s_lpdf(&obs, all, all);
     CLB_CLASS_LOOP for (int a = 0; a < %1$d; a++) sum += all[a];",
    if (family == "categorical") classes - 1 else 1, family
  )
  # These families share logarithms between rows.
  folds <- family %in% c("binomial_logit", "ordered_logistic", "categorical")
  source <- c(
    "#define real double",
    "#define clb_real(x) ((real)(x))",
    '#define CLB_CLASS_LOOP _Pragma("unroll")',
    unlist(lapply(paths, readLines)),
    # All work-items take the same branches. The steps of `eta` and the sum of its derivatives stand
    # for the intercept's share of the products.
    "kernel void terms(int rounds, global double *out, double y, double first) {
       double eta = 1 + 1e-9 * get_global_id(0), sum = 0, excess = 0;
       for (int i = 0; i < rounds; i++, eta += 1e-9) {", evaluate,
    if (folds) "sum += term.linear; excess = clb_fold(excess, term.excess);",
    if (!folds) "sum += term.value;",
    if (!stem %in% c("binomial", "poisson", "categorical")) "sum += term.d_dpar[0];",
    if (stem == "ordered_logistic") "sum += term.d_dpar[1];",
    "}
     out[get_global_id(0)] = sum + excess; }"
  )
  list(source, c("#define CLB_STRAIGHT_EXP", source))
}

#' Seconds for a family's value and derivatives at one row of one chain, with the faster kernel
#' @param family,classes As for `term_sources()`.
#' @param device A concrete OpenCL device.
term_seconds <- function(family, classes, device) {
  items <- roofline_items(device)
  seconds <- vapply(term_sources(family, classes), function(source) {
    round_seconds(source, device, items, y = 1, first = 0.5)
  }, 0)
  min(seconds) / items
}
