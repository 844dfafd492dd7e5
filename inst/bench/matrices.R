# Fused elementwise work, reductions and sparse products, as a share of the memory's bandwidth.
# Each time is that of the whole R call, with the download of a result that is an R vector.
#   Rscript matrices.R [--device=H100] [--values=1e8] [--rows=1e4,1e6] [--only=dense,random]
#     [--precision=single]
# The parts are dense, random, and the sparse tall, square, unequal and thin.
# Without --bandwidth=GB/s, the reference is the fastest of several plain kernels that only read.
library(clbayes)
source(system.file("bench", "helpers.R", package = "clbayes"))

device <- bench_device()
values <- bench_option("values", 1e8)
bench_header("Device matrices", device)

element_bytes <- if (clbayes:::is_single(device)) 4 else 8

seconds_of <- function(work) bench_seconds(work, repeats = 41)

# The time of one call among many in the queue. Asking for its handle computes a lazy matrix. There
# are enough calls for R's collector to run among them.
queued_seconds <- function(work, calls = 50) {
  bench_seconds(repeats = 3, function() {
    for (call in seq_len(calls)) clbayes:::matrix_handle(work())
    device_wait()
  }) / calls
}

read_bandwidth <- function() {
  x <- device_runif(values, device = device)
  if (device$kind == "cpu") {
    return(element_bytes * values / seconds_of(function() sum(x)) / 1e9)
  }
  read <- cl_kernel(device = device, "
    kernel void read_all(ulong pairs, global const clb_real *x, global clb_real *out) {
      clb_real2 sum = 0;
      #pragma unroll 4
      for (ulong k = get_global_id(0); k < pairs; k += get_global_size(0)) {
        sum += ((global const clb_real2 *)x)[k];
      }
      if (sum.x + sum.y < 0) out[0] = 1;
    }")
  out <- device_matrix(0, device)
  seconds <- vapply(c(4, 16, 64), function(share) {
    queued_seconds(function() read(values %/% 2, x, out, .size = values %/% share, .group = 256))
  }, 0)
  element_bytes * values / min(seconds) / 1e9
}

bandwidth <- bench_option("bandwidth", NA_real_)
if (is.na(bandwidth)) bandwidth <- read_bandwidth()
bench_report("memory bandwidth", bandwidth, "GB/s")

report <- function(label, bytes, seconds, must = 80, aim = 90) {
  bench_report(paste0(label, ": time"), 1e3 * seconds, "ms")
  if (element_bytes == 4) must <- aim <- NA # the targets are for double precision
  bench_report(label, 100 * bytes / seconds / (1e9 * bandwidth), "%", must, aim, "higher")
}

bench_dense <- function(rows) {
  x <- device_rnorm(rows, values %/% rows, device = device)
  w <- device_runif(rows, values %/% rows, device = device)
  bytes <- element_bytes * length(x)
  bench_section("Elementwise work and reductions", dim(x))
  report("x * w + 1, stored", 3 * bytes, queued_seconds(function() x * w + 1))
  report("exp(-x^2 / 2) * w, stored", 3 * bytes, queued_seconds(function() exp(-x^2 / 2) * w))
  report("t(x), stored", 2 * bytes, queued_seconds(function() t(x)), NA, NA)
  report("sum(exp(-x^2 / 2) * w)", 2 * bytes, seconds_of(function() sum(exp(-x^2 / 2) * w)))
  for (name in c("sum", "max", "log_sum_exp", "rowSums", "colSums")) {
    reduce <- get(name)
    report(paste0(name, "(x)"), bytes, seconds_of(function() reduce(x)))
  }
}

# A row's entries lie one in each of as many equal stretches of the columns, at random.
sparse_matrix <- function(lengths, columns) {
  stretch <- as.integer(columns %/% lengths)
  entries <- sum(lengths)
  offset <- as.integer(as.double(device_runif(entries, device = device)) * rep(stretch, lengths))
  methods::new(
    methods::getClass("dgRMatrix", where = asNamespace("Matrix")),
    j = sequence(lengths, 0L, stretch) + offset, p = c(0L, cumsum(lengths)),
    x = as.double(device_rnorm(entries, device = device)),
    Dim = as.integer(c(length(lengths), columns))
  )
}

# The host's own products would take ten times as long as the rest. So it checks some rows, and
# u'(Sv) = (S'u)'v, which one wrong entry in either layout would break in double precision.
check_sparse <- function(host, v, u, product, transposed) {
  tolerance <- if (element_bytes == 4) 1e-5 else 1e-12
  rows <- c(1, nrow(host), sample(nrow(host), 1000, replace = TRUE))
  expected <- vapply(rows, function(row) {
    entries <- host@p[row] + seq_len(host@p[row + 1] - host@p[row])
    sum(host@x[entries] * v[host@j[entries] + 1])
  }, 0)
  stopifnot(
    all.equal(product[rows], expected, tolerance),
    abs(sum(u * product) - sum(transposed * v)) < tolerance * sqrt(length(host@x))
  )
}

bench_sparse <- function(label, lengths, columns) {
  lengths <- as.integer(pmin(ceiling(lengths * values / sum(lengths)), columns))
  host <- sparse_matrix(lengths, columns)
  upload <- bench_once(function() device_matrix(host, device))
  s <- upload$value
  bench_section(sprintf("Sparse, %.0e entries, %s", values, label), dim(s))
  bench_report("device_matrix(), which lays it out twice", upload$seconds, "s")
  v <- device_rnorm(ncol(s), device = device)
  u <- device_rnorm(nrow(s), device = device)
  bytes <- (4 + element_bytes) * sum(lengths) + element_bytes * (nrow(s) + ncol(s))
  report("s %*% v", bytes + 4 * nrow(s), queued_seconds(function() s %*% v), 50, 80)
  report("t(s) %*% u", bytes + 4 * ncol(s), queued_seconds(function() t(s) %*% u), 50, 80)
  check_sparse(host, as.vector(v), as.vector(u), as.vector(s %*% v), as.vector(t(s) %*% u))
}

set.seed(1)
if (bench_selected("dense")) {
  for (rows in bench_option("rows", round(c(sqrt(values), values / 100)))) bench_dense(rows)
}
rows <- values / 100
if (bench_selected("tall")) bench_sparse("equal rows", rep(1, rows), rows / 100)
if (bench_selected("square")) bench_sparse("equal rows", rep(1, rows), rows)
if (bench_selected("unequal")) bench_sparse("lengths as 1 / rank", sample(1 / seq_len(rows)), rows)
if (bench_selected("thin")) bench_sparse("equal rows", rep(1, 10 * rows), rows)
if (bench_selected("random")) {
  bench_section("Random numbers", values)
  for (name in c("device_runif", "device_rnorm")) {
    seconds <- queued_seconds(function() get(name)(values, device = device))
    bench_report(name, values / seconds / 1e9, "1e9/s")
  }
}
