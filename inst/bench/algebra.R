# Dense products and factorisations in double precision, with the data already on the device.
#   Rscript algebra.R [--device=H100] [--sizes=1024,4096,8192] [--only=square,thin] [--no-peers]
# The peers are cuBLAS, cuSOLVER and OpenBLAS, timed by algebra_peer.py if Python has PyTorch and
# SciPy. The targets are those for an H100 at n = 8192. Every result is checked.
source(system.file("bench", "helpers.R", package = "clbayes"))
suppressPackageStartupMessages(library(clbayes))

device <- bench_device()
sizes <- bench_option("sizes", c(1024, 4096, 8192))
bench_header("Dense algebra", device)
set.seed(1)

#' The peers' times
#' @returns A data frame of `library`, `work`, `size` and `milliseconds`, or NULL.
peer_times <- function() {
  python <- Sys.which("python3")
  probe <- c("-c", shQuote("import scipy, torch"))
  if (!bench_peer("python", nzchar(python) && system2(python, probe, stderr = FALSE) == 0)) {
    return(NULL)
  }
  script <- system.file("bench", "algebra_peer.py", package = "clbayes")
  utils::read.csv(text = system2(python, c(shQuote(script), sizes), stdout = TRUE))
}

#' Milliseconds of some work, once its result has proved right
#' @param work A function of no arguments.
#' @param sides A function from the result to a list of two numeric vectors that should agree.
checked_time <- function(work, sides) {
  both <- lapply(sides(work()), function(side) c(as.matrix(side)))
  stopifnot(isTRUE(all.equal(both[[1]], both[[2]], tolerance = 1e-8)))
  invisible(gc())
  1000 * bench_seconds(function() {
    work()
    device_wait()
  })
}

#' Prints a time, and the peers' for the same work
#' @param work A string, as algebra_peer.py names it.
#' @param size,milliseconds Numbers.
#' @param must,aim Milliseconds at n = 8192.
#' @param ratio The speed-up over OpenBLAS that is due at n = 8192.
report <- function(work, size, milliseconds, must = NA, aim = NA, ratio = NA) {
  due <- function(target) if (size == 8192) target else NA
  bench_report(sprintf("%s, n = %d", work, size), milliseconds, "ms", due(must), due(aim))
  for (row in which(peers$work == work & peers$size == size)) {
    name <- peers$library[row]
    bench_report(
      sprintf("  speed over %s (%.4g ms)", name, peers$milliseconds[row]),
      peers$milliseconds[row] / milliseconds, "times", if (name == "OpenBLAS") due(ratio) else NA,
      better = "higher"
    )
  }
}

random_square <- function(size) device_matrix(matrix(runif(size^2, -1, 1), size), device)

bench_multiply <- function(a, v) {
  size <- nrow(a)
  rate <- function(label, must, aim) {
    time <- checked_time(function() a %*% a, function(c) list(c %*% v, a %*% (a %*% v)))
    due <- if (size == 8192) c(must, aim) else c(NA, NA)
    bench_report(label, 2 * size^3 / time / 1e9, "TFLOP/s", due[1], due[2], "higher")
    time
  }
  report("multiply", size, rate("multiply, the device's best kernel", 40, 62))
  Sys.setenv(CLBAYES_PTX = "0")
  on.exit(Sys.unsetenv("CLBAYES_PTX"))
  rate("multiply, the portable kernel", 20, 27)
}

bench_square <- function(size) {
  a <- random_square(size)
  v <- rnorm(size)
  bench_multiply(a, v)
  time <- checked_time(function() crossprod(a), function(s) list(s %*% v, crossprod(a, a %*% v)))
  report("crossprod", size, time)
  s <- crossprod(a) + device_matrix(diag(size, size), device)
  time <- checked_time(function() chol(s), function(r) list(crossprod(r, r %*% v), s %*% v))
  report("Cholesky", size, time, 25, 9.7)
  r <- chol(s)
  l <- t(r)
  time <- checked_time(function() chol2inv(r), function(inverse) list(inverse %*% (s %*% v), v))
  report("inverse from Cholesky", size, time)
  time <- checked_time(function() forwardsolve(l, a), function(x) list(l %*% (x %*% v), a %*% v))
  report("triangular solve", size, time, 30, 17.5)
  time <- checked_time(function() solve(a, v), function(x) list(a %*% x, v))
  report("LU solve", size, time, ratio = 15)
  time <- checked_time(function() qr(a), function(factors) list(a %*% qr.coef(factors, v), v))
  report("QR", size, time, ratio = 15)
}

bench_thin <- function(rows, columns) {
  host <- matrix(runif(rows * columns, -1, 1), rows)
  x <- device_matrix(host, device)
  v <- rnorm(columns)
  u <- rnorm(rows)
  across <- device_matrix(v, device)
  down <- device_matrix(u, device)
  show <- function(label, work, sides) {
    time <- checked_time(work, sides)
    label <- sprintf("%s, %.0f x %.0f: %.3g ms", label, rows, columns, time)
    bench_report(label, 8 * rows * columns / time / 1e6, "GB/s")
  }
  show("x %*% v", function() x %*% across, function(y) list(y, host %*% v))
  show("crossprod(x, u)", function() crossprod(x, down), function(y) list(y, crossprod(host, u)))
  y <- host %*% v
  show("crossprod(x)", function() crossprod(x), function(s) list(s %*% v, crossprod(host, y)))
  show("qr(x)", function() qr(x), function(factors) list(qr.coef(factors, host %*% v), v))
}

peers <- if (bench_selected("square")) peer_times()
if (bench_selected("square")) for (size in sizes) bench_square(size)
if (bench_selected("thin")) {
  values <- max(sizes)^2
  for (columns in c(10, 100)) bench_thin(values %/% columns, columns)
}
