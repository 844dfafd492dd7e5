# The cases are small enough for Oclgrind. The portable kernels take their shapes at run time, so
# these tunings build few programs.
small_gpu <- "shaped=0,cpu=0,group_size=64,local_bytes=16384"

test_that("rows that end inside a panel, a block or a tile are summed once", {
  for (rows in c(1, 7, 8, 9, 16, 17, 65, 270)) {
    case <- kernel_case(rows, 5, 3)
    expect_kernels_agree(case)
    expect_kernels_agree(case, paste0(small_gpu, ",tile_blocks=2"))
  }
})

test_that("any number of columns and chains fits the work-groups", {
  for (shape in list(c(0, 1), c(1, 2), c(15, 4), c(16, 5), c(33, 17), c(70, 9))) {
    case <- kernel_case(41, shape[1], shape[2], weighted = shape[2] > 4)
    expect_kernels_agree(case, gram = shape[1] < 70)
    expect_kernels_agree(case, small_gpu)
  }
})

test_that("a work-group of one work-item is enough", {
  case <- kernel_case(37, 3, 3, sparse = kernel_sparse(37, c(9, 30), TRUE))
  expect_kernels_agree(case, "shaped=0,group_size=1")
})

test_that("X may be split over buffers", {
  case <- kernel_case(203, 6, 4, sparse = kernel_sparse(203, c(3, 100), TRUE), weighted = TRUE)
  # The second size also leaves room for only one chain's derivatives by row.
  for (bytes in c(8000, 2000)) {
    expect_kernels_agree(case, paste0("buffer_bytes=", bytes))
    expect_kernels_agree(case, paste0(small_gpu, ",buffer_bytes=", bytes))
  }
})

test_that("sparse columns of any length are summed by levels of segments", {
  lengths <- c(0, 1, 150, 2, 0, 64, 65, 3, 0)
  for (valued in c(FALSE, TRUE)) {
    case <- kernel_case(150, 2, 3, sparse = kernel_sparse(150, lengths, valued))
    expect_kernels_agree(case)
    expect_kernels_agree(case, paste0(small_gpu, ",segment_length=3"))
  }
  expect_kernels_agree(kernel_case(20, 0, 2, sparse = kernel_sparse(20, c(20, 20), TRUE)))
  expect_kernels_agree(kernel_case(20, 1, 2, sparse = kernel_sparse(20, c(0, 0), FALSE)))
})

test_that("many classes fit, in global memory if need be", {
  sparse <- kernel_sparse(45, c(5, 40), TRUE)
  for (classes in c(3, 20)) {
    expect_kernels_agree(kernel_case(45, 4, 5, "categorical", classes, sparse, weighted = TRUE))
  }
  expect_kernels_agree(kernel_case(45, 2, 2, "categorical", 70, weighted = TRUE), small_gpu)
  for (classes in c(2, 15, 16, 90)) {
    expect_kernels_agree(kernel_case(130, 3, 3, "ordered_logistic", classes))
  }
})

test_that("a long product of folded terms does not overflow", {
  case <- kernel_case(1100, 0, 4)
  case$parameters[] <- 0
  placement <- device_placement(resolve_device(test_opencl()))
  found <- with_tuning(
    "shaped=0,cpu=0,group_size=4,groups=1",
    .Call(ffi_pass_gradient, case$data, case$parameters, FALSE, placement)
  )
  expect_equal(found$value, rep(1100 * log(0.5), 4))
})

test_that("a matrix that is on the device is used without a transfer", {
  device <- test_opencl()
  case <- kernel_case(205, 7, 2)
  expected <- kernel_results(case, device)
  x <- device_matrix(case$data$dense[[1]], device)
  case$data$device_dense <- matrix_handle(x)
  case$data$dense <- list()
  before <- device_counters(device)[["bytes_uploaded"]]
  expect_identical(kernel_results(case, device), expected)
  expect_lt(device_counters(device)[["bytes_uploaded"]] - before, 205 * 8)
  expect_equal(with_tuning("buffer_bytes=4000", kernel_results(case, device)), expected)
})

test_that("the form for few columns agrees, whatever the rows", {
  narrow <- "cpu=0,group_size=64,narrow=1,groups=2"
  for (rows in c(1, 2, 17, 43, 301)) expect_kernels_agree(kernel_case(rows, 3, 3), narrow)
  sparse <- kernel_sparse(75, c(5, 60), TRUE)
  case <- kernel_case(75, 2, 5, "categorical", 3, sparse, weighted = TRUE)
  expect_kernels_agree(case, paste0(narrow, ",group_chains=2"))
  case <- kernel_case(75, 4, 2, "ordered_logistic", 4)
  expect_kernels_agree(case, paste0(narrow, ",buffer_bytes=1100"))
})

test_that("the form for many columns agrees, whatever the rows", {
  wide <- "cpu=0,group_size=32,narrow=0,groups=2"
  for (rows in c(1, 5, 8, 43)) expect_kernels_agree(kernel_case(rows, 40, 3), wide, gram = FALSE)
  case <- kernel_case(37, 32, 1, "categorical", 3, kernel_sparse(37, c(5, 30), TRUE), TRUE)
  expect_kernels_agree(case, paste0(wide, ",buffer_bytes=5000"))
})

test_that("the form in two products agrees, whatever the rows", {
  split <- "cpu=0,group_size=64,narrow=0,held=0,sliced=0,groups=4"
  for (rows in c(1, 17, 150)) expect_kernels_agree(kernel_case(rows, 70, 3), split, gram = FALSE)
  case <- kernel_case(75, 16, 9, "categorical", 6, kernel_sparse(75, c(5, 30), TRUE), TRUE)
  expect_kernels_agree(case, paste0(split, ",buffer_bytes=27000,groups=8"))
})

test_that("the kernels' own exponential is right over its whole range", {
  eta <- c(-1e300, -769, -746, -745, -720, seq(-708, 36, length.out = 299), 709, 710, 769, 1e300)
  case <- kernel_case(length(eta), 1, 1, "categorical", 2)
  case$data[c("dense", "centre", "y")] <- list(list(eta), 0, as.double(eta > 0))
  placement <- device_placement(resolve_device(test_opencl()))
  slope <- cbind(c(0, 1))
  found <- with_tuning(small_gpu, .Call(ffi_pass_gradient, case$data, slope, TRUE, placement))
  expected <- exp(-abs(eta)) / (1 + exp(-abs(eta)))
  expect_lt(max(abs(abs(found$d_eta) - expected) / pmax(expected, 2^-1022)), 1e-15)
})
