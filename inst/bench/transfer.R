# Moving data between R's memory and an OpenCL device.
#   Rscript transfer.R [--device=NAME] [--megabytes=800] [--threads=1,16]
source(system.file("bench", "helpers.R", package = "clbayes"))

device <- bench_device()
if (device$kind != "opencl") stop("This benchmark needs an OpenCL device.")
bench_header("Transfers", device)
megabytes <- bench_option("megabytes", 800)
values <- matrix(stats::runif(megabytes * 1e6 / 8), ncol = 100)
rate <- function(seconds) megabytes / 1e3 / seconds

upload <- function() {
  gc()
  bench_once(function() {
    clbayes::device_matrix(values, device)
    clbayes::device_wait()
  })$seconds
}
invisible(clbayes::device_memory(device)) # opens it, which is not a part of any transfer
bench_report("device_matrix(), first call, which also pins memory", rate(upload()), "GB/s")
seconds <- stats::median(replicate(7, upload()))
bench_report(
  sprintf("device_matrix() of %g MB", megabytes), rate(seconds), "GB/s",
  must = 20, aim = 45, better = "higher"
)
on_device <- clbayes::device_matrix(values, device)
seconds <- bench_seconds(function() as.matrix(on_device), 3)
bench_report("as.matrix(), which also makes R's copy", rate(seconds), "GB/s")

for (threads in bench_option("threads", unique(c(1, device$threads)))) {
  device$threads <- threads
  seconds <- clbayes:::probe_speed(device, values, repeats = 7)
  label <- function(what) sprintf("%s, %d host threads", what, threads)
  bench_report(label("upload"), rate(seconds[["upload"]]), "GB/s")
  bench_report(label("download into memory in use"), rate(seconds[["download"]]), "GB/s")
}
bench_report("a write, a launch and a read of 4 KB", 1e6 * seconds[["round_trip"]], "us")
