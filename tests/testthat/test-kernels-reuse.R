test_that("a pass gives the same bits every time", {
  case <- kernel_case(300, 9, 4, sparse = kernel_sparse(300, c(200, 7), TRUE))
  expect_identical(kernel_results(case, test_opencl()), kernel_results(case, test_opencl()))
})

test_that("a second pass over the same data uploads only its parameters", {
  device <- test_opencl()
  case <- kernel_case(400, 6, 1, sparse = kernel_sparse(400, c(300, 350), TRUE), weighted = TRUE)
  uploaded <- function() {
    before <- device_counters(device)[["bytes_uploaded"]]
    kernel_results(case, device)
    device_counters(device)[["bytes_uploaded"]] - before
  }
  expect_gt(uploaded(), 400 * 6 * 8)
  # Three calls each send a panel of auxiliaries, one of dense coefficients, and two sparse ones.
  expect_equal(uploaded(), 3 * (8 + 8 + 2) * 8)
})

test_that("changed data never finds a stale entry", {
  case <- kernel_case(50, 3, 1, sparse = kernel_sparse(50, c(20, 30), TRUE), weighted = TRUE)
  expect_kernels_agree(case)
  x <- case$data$dense[[1]]
  whole <- round(3 * x)
  changes <- list(
    list(dense = list(replace(x, 150, -x[150]))), list(dense = list(x[, c(2, 1, 3)])),
    list(dense = list(x[c(2, 1, 3:50), ])), list(dense = list(-x)), list(dense = list(whole)),
    list(dense = list(matrix(as.integer(whole), 50))), list(centre = c(0, 0, 1)),
    list(y = 1 - case$data$y), list(weights = rev(case$data$weights)),
    list(sparse = replace(case$data$sparse, "value", list(-case$data$sparse$value))),
    list(sparse = replace(case$data$sparse, "value", list(NULL))),
    list(sparse = kernel_sparse(50, c(30, 20), TRUE))
  )
  for (change in changes) {
    changed <- case
    changed$data[names(change)] <- change
    expect_kernels_agree(changed)
  }
})
