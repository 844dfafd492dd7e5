# The dialects of inst/kernels/math. Vector C needs the package's sources.
math_dialects <- c("C", "vector C", "OpenCL C", "OpenCL C in single precision")

# Compiles `cases`, a named character vector of statements that read x[0] to x[3] and the mask
# `wanted`, and write r[0] to r[4]. The result is a function of a case's name, a matrix or data
# frame with a row for each x, and the mask; it gives a matrix with a row for each r.
compile_math <- function(cases, dialect) {
  body <- c(
    "real x[4], r[5];",
    "for (int k = 0; k < 4; k++) x[k] = clb_real(in[4 * i + k]);",
    "for (int k = 0; k < 5; k++) r[k] = clb_real(0);",
    sprintf("if (which == %d) { %s }", seq_along(cases), cases),
    "for (int k = 0; k < 5; k++) out[5 * i + k] = r[k] LANE;"
  )
  files <- paste0(c("special", "distributions", "transforms", "rng"), ".h")
  paths <- system.file("kernels", "math", files, package = "clbayes")
  run <- (if (startsWith(dialect, "OpenCL")) math_kernel else math_function)(paths, body, dialect)
  function(name, x, wanted = 31) {
    x <- t(cbind(as.matrix(x), 0, 0, 0)[, 1:4, drop = FALSE])
    t(matrix(run(match(name, names(cases)), wanted, x), 5))
  }
}

math_kernel <- function(paths, body, dialect) {
  kernel <- cl_kernel(device = if (grepl("single", dialect)) test_single() else test_opencl(), c(
    "#define LANE", "#define real clb_real", "#define clb_real(x) ((real)(x))",
    unlist(lapply(paths, readLines)),
    "kernel void run(int which, uint wanted, global const real *in, global real *out) {",
    "const size_t i = get_global_id(0);", body, "}"
  ))
  function(which, wanted, x) {
    as.matrix(kernel(which, wanted, x, double(5 * ncol(x)), .size = ncol(x), .group = 1))
  }
}

math_function <- function(paths, body, dialect) {
  skip_on_cran()
  skip_on_os("windows")
  vectors <- test_path("..", "..", "src", "simd", "vectors.h")
  skip_if(dialect == "vector C" && !file.exists(vectors), "no sources")
  source <- withr::local_tempfile(fileext = ".c", lines = c(
    if (dialect == "C") "#define LANE" else c("#define LANE [1]", "#include <simd/vectors.h>"),
    sprintf('#include "%s"', paths),
    "void run(const int *sizes, const double *in, double *out) {",
    "const int which = sizes[0], wanted = sizes[1];",
    "for (int i = 0; i < sizes[2]; i++) {", body, "} }"
  ))
  path <- tempfile(fileext = ".so")
  folders <- paste0("-I", c(dirname(dirname(vectors)), dirname(dirname(dirname(paths[1])))))
  output <- run_compiler("-shared", "-fPIC", folders, source, "-o", path, "-lm")
  if (!file.exists(path)) stop(paste(output, collapse = "\n"))
  run <- getNativeSymbolInfo("run", dyn.load(path))
  function(which, wanted, x) {
    .C(run, as.integer(c(which, wanted, ncol(x))), x, out = double(5 * ncol(x)))$out
  }
}
