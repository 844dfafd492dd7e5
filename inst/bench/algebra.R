# Dense products and factorisations with the data already on the device.
#   Rscript algebra.R [--device=H100] [--sizes=1024,4096,8192] [--only=square,thin] [--no-peers]
#     [--precision=single]
# The peers are cuBLAS, cuSOLVER and OpenBLAS, timed by algebra_peer.py if Python has PyTorch and
# SciPy. The targets are those for an H100 in double precision at n = 8192. Every result is checked.
source(system.file("bench", "helpers.R", package = "clbayes"))
source(system.file("bench", "peers.R", package = "clbayes"))
suppressPackageStartupMessages(library(clbayes))

device <- bench_device()
sizes <- bench_option("sizes", c(1024, 4096, 8192))
bench_header("Dense algebra", device)
set.seed(1)
single <- clbayes:::is_single(device)

#' Milliseconds of some work, once its result has proved right
#' @param work A function of no arguments.
#' @param sides A function from the result to a list of two numeric vectors that should agree.
checked_time <- function(work, sides) {
  both <- lapply(sides(work()), function(side) c(as.matrix(side)))
  stopifnot(isTRUE(all.equal(both[[1]], both[[2]], tolerance = if (single) 0.02 else 1e-8)))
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
  due <- function(target) if (size == 8192 && !single) target else NA
  bench_report("time", milliseconds, "ms", due(must), due(aim), work = work)
  for (row in which(peers$work == work & peers$size == size)) {
    name <- peers$library[row]
    bench_report("time", peers$milliseconds[row], "ms", work = work, device = name)
    bench_report(
      paste("speed against", name), peers$milliseconds[row] / milliseconds, "times",
      if (name == "OpenBLAS") due(ratio) else NA,
      better = "higher", work = work
    )
  }
}

bench_multiply <- function(a, v) {
  size <- nrow(a)
  rate <- function(label, must, aim) {
    time <- checked_time(function() a %*% a, function(c) list(c %*% v, a %*% (a %*% v)))
    due <- if (size == 8192 && !single) c(must, aim) else c(NA, NA)
    bench_report(label, 2 * size^3 / time / 1e9, "TFLOP/s", due[1], due[2], "higher",
      work = "multiply"
    )
    time
  }
  report("multiply", size, rate("the device's best kernel", 40, 62))
  Sys.setenv(CLBAYES_PTX = "0")
  on.exit(Sys.unsetenv("CLBAYES_PTX"))
  rate("the portable kernel", 20, 27)
}

bench_square <- function(size) {
  bench_section("Dense algebra", size)
  a <- device_runif(size, size, -1, 1, device = device)
  v <- rnorm(size)
  bench_multiply(a, v)
  time <- checked_time(function() crossprod(a), function(s) list(s %*% v, crossprod(a, a %*% v)))
  report("crossprod", size, time)
  s <- crossprod(a)
  diag(s) <- diag(s) + size
  time <- checked_time(function() chol(s), function(r) list(crossprod(r, r %*% v), s %*% v))
  report("Cholesky", size, time, 25, 9.7)
  r <- chol(s)
  l <- t(r)
  time <- checked_time(function() chol2inv(r), function(inverse) list(inverse %*% (s %*% v), v))
  report("inverse from Cholesky", size, time)
  time <- checked_time(function() forwardsolve(l, a), function(x) list(l %*% (x %*% v), a %*% v))
  report("triangular solve", size, time, 30, 17.5)
  time <- checked_time(function() solve(a, v, tol = 2^-52), function(x) list(a %*% x, v))
  report("LU solve", size, time, ratio = 15)
  time <- checked_time(function() qr(a, tol = 1e-7), function(qr) list(a %*% qr.coef(qr, v), v))
  report("QR", size, time, ratio = 15)
}

bench_thin <- function(rows, columns) {
  bench_section("Thin matrices", c(rows, columns))
  x <- device_runif(rows, columns, -1, 1, device = device)
  host <- as.matrix(x)
  v <- rnorm(columns)
  u <- rnorm(rows)
  across <- device_matrix(v, device)
  down <- device_matrix(u, device)
  show <- function(label, work, sides) {
    time <- checked_time(work, sides)
    bench_report("time", time, "ms", work = label)
    bytes <- (if (single) 4 else 8) * rows * columns
    bench_report("rate of reading x", bytes / time / 1e6, "GB/s", work = label)
  }
  show("x %*% v", function() x %*% across, function(y) list(y, host %*% v))
  show("crossprod(x, u)", function() crossprod(x, down), function(y) list(y, crossprod(host, u)))
  y <- host %*% v
  show("crossprod(x)", function() crossprod(x), function(s) list(s %*% v, crossprod(host, y)))
  show("qr(x)", function() qr(x), function(factors) list(qr.coef(factors, host %*% v), v))
}

peers <- if (bench_selected("square") && !single) algebra_peer_times(sizes)
if (bench_selected("square")) for (size in sizes) bench_square(size)
if (bench_selected("thin")) {
  values <- max(sizes)^2
  for (columns in c(10, 100)) bench_thin(max(values %/% columns, 2 * columns), columns)
}
