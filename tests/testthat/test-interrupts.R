# Ctrl-C inside calls that do not poll. test-faults.R and test-processes.R cover the fits.

test_that("the CPU's long factorisations go in pieces, with base R's results", {
  withr::local_seed(1)
  tall <- gaussian_matrix(83, 61)
  square <- gaussian_matrix(61)
  gram <- crossprod(tall)
  root <- chol(gram)
  work <- alist(
    up(tall) %*% square, up(square) %*% t(tall), crossprod(up(tall)), tcrossprod(up(tall)),
    crossprod(up(matrix(sin(1:3300), 1100))), chol(up(gram)), chol2inv(up(root)),
    backsolve(up(root), t(tall)), backsolve(up(root), square[, 1:9], transpose = TRUE),
    solve(up(square), gram), qr.R(qr(up(tall))), qr.R(qr(up(t(tall)))), qr.Q(qr(up(tall))),
    qr.coef(qr(up(tall)), tcrossprod(tall))
  )
  withr::defer(send_interrupt(-1))
  run <- function(code, piece) {
    withr::local_envvar(CLBAYES_TUNING = paste0("blas_piece=", piece))
    send_interrupt(1e9)
    value <- as.matrix(eval(code, list(up = function(x) device_matrix(x, cpu(1)))))
    list(value = value, polls = 1e9 - send_interrupt(-1))
  }
  for (code in work) {
    pieces <- run(code, 700)
    expect_equal(pieces$value, eval(code, list(up = identity)), label = deparse1(code))
    expect_gt(pieces$polls, run(code, 2^32)$polls + 5, label = deparse1(code))
  }
  withr::local_envvar(CLBAYES_TUNING = "blas_piece=700")
  indefinite <- device_matrix(replace(gram, cbind(40, 40), 0), cpu(1))
  expect_error(chol(indefinite), "minor of order 40 ", class = "clbayes_numerical")
})

test_that("Ctrl-C between such pieces leaks nothing", {
  skip_on_os("windows")
  withr::local_envvar(CLBAYES_TUNING = "blas_piece=2000")
  jobs <- matrix_jobs()[c("cholesky", "lu", "qr")]
  job <- function(device) lapply(jobs, function(job) job(device))
  expect_survives_faults(job, cpu(1), send_interrupt, most = 64)
})

test_that("Ctrl-C during a kernel's build is answered, and the kernel can then be built", {
  skip_on_os("windows")
  skip_if_not_installed("callr")
  job <- detached(function(ids) {
    source <- c(
      "kernel void waves(global double *out) { double x = out[0];",
      sprintf("x = x * %d.5 - out[%d];", 1:3000, 1:3000 %% 7), "out[0] = x; }"
    )
    device_memory(opencl(ids))
    outcome <- tryCatch(
      {
        cat("started\n")
        cl_kernel(source, device = opencl(ids))
        Sys.sleep(100)
      },
      interrupt = function(condition) "interrupted"
    )
    c(outcome, class(cl_kernel(source, device = opencl(ids)))[1])
  })
  # With an empty cache, this is the build in which the driver's compiler sets signal handlers.
  env <- process_env(c(POCL_CACHE_DIR = withr::local_tempdir()))
  process <- callr::r_bg(in_namespace, list(job, list(test_opencl()$ids)), env = env, stderr = NULL)
  withr::defer(process$kill())
  process$poll_io(240e3)
  Sys.sleep(0.15)
  process$interrupt()
  process$wait(60e3)
  expect_identical(process$get_result(), c("interrupted", "cl_kernel"))
})
