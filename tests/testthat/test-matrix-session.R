test_that("a loop that drops large matrices runs in bounded memory on the CPU", {
  x <- device_matrix(matrix(1, 2000, 2000), cpu())
  start <- .Call(ffi_host_live_bytes)
  held <- vapply(1:45, function(turn) {
    matrix_handle(x + turn)
    .Call(ffi_host_live_bytes)
  }, 0)
  expect_lt(max(held) - start, 0.6 * 45 * 32e6)
})

test_that("a loop stays within a device's budget, and work goes on after it ran out", {
  device <- test_opencl()
  gc()
  withr::local_options(clbayes.memory_budget = device_memory(device)$used + 10e6)
  x <- device_matrix(matrix(1, 500, 500), device)
  for (turn in 1:8) matrix_handle(y <- t(x))
  expect_error(device_rnorm(2000, 2000, device = device), class = "clbayes_no_device_memory")
  expect_identical(y[1, 1], 1)
})

test_that("a failed allocation gives an error and leaks nothing", {
  s <- Matrix::sparseMatrix(1:3, 1:3, x = 2)
  work <- function() {
    x <- device_matrix(diag(3), cpu(1))
    sum(sparse_product(device_matrix(s, cpu(1)), cbind(t(x) + 1, x[, 3:1])))
  }
  gc()
  start <- .Call(ffi_host_live_bytes)
  for (successes in 0:200) {
    .Call(ffi_fail_allocation_after, successes)
    result <- tryCatch(work(), clbayes_no_host_memory = function(error) NULL)
    .Call(ffi_fail_allocation_after, -1)
    if (!is.null(result)) break
  }
  expect_identical(result, 30)
  expect_gt(successes, 20)
  gc()
  expect_lte(.Call(ffi_host_live_bytes), start)
})

test_that("base R's and Matrix's methods survive in either order of attaching", {
  skip_if_not_installed("callr")
  skip_on_cran()
  for (order in list(c("clbayes", "Matrix"), c("Matrix", "clbayes"))) {
    results <- callr::r(args = list(order), function(order) {
      for (package in order) library(package, character.only = TRUE)
      m <- matrix(c(4, 1, 1, 3), 2)
      s <- as(Matrix::Matrix(m, sparse = TRUE), "generalMatrix")
      d <- clbayes::device_matrix(m, clbayes::cpu())
      verbs <- function(x) {
        diag(x) <- diag(x) + 1
        results <- list(
          colSums(x), rowSums(x), colMeans(x), rowMeans(x), t(x), mean(x), sum(x), log(x), x * s,
          s - x, s > x, round(x), cbind(x, s), rbind(s, x), x %*% s, s %*% x, crossprod(x),
          tcrossprod(x), crossprod(s, x), tcrossprod(x, s), chol(x), solve(x)
        )
        lapply(results, function(result) as.vector(as.matrix(result)))
      }
      plain <- list(
        diag(2), diag(3, 1), diag(nrow = 1), colSums(cars), plogis(0), ifelse(TRUE, 1, stop())
      )
      list(base = verbs(m), sparse = verbs(s), device = verbs(d), plain = plain)
    })
    expect_equal(results$sparse, results$base)
    expect_equal(results$device, results$base)
    expect_equal(results$plain, list(
      base::diag(2), matrix(3), matrix(1), base::colSums(cars), 0.5, 1
    ))
  }
})
