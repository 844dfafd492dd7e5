# Too large for Oclgrind. On a card with tensor cores, each case takes another path of that kernel.
test_that("wide designs agree with the CPU", {
  for (shape in list(c(3001, 100, 4), c(700, 500, 16), c(300, 1100, 4), c(150, 1100, 16))) {
    expect_kernels_agree(kernel_case(shape[1], shape[2], shape[3], "neg_binomial_2_log"))
  }
  expect_kernels_agree(kernel_case(600, 130, 5, "categorical", 20), "buffer_bytes=300000")
})

test_that("each work-group takes several tiles", {
  expect_kernels_agree(kernel_case(5003, 5, 4), "groups=2")
  expect_kernels_agree(kernel_case(5003, 40, 4), "groups=2")
  expect_kernels_agree(kernel_case(1203, 300, 40), "groups=3,held=0")
})

test_that("parameters and data that need several transfers arrive whole", {
  lengths <- rep(c(1, 0, 2), 10000)
  expect_kernels_agree(kernel_case(40001, 30, 3, sparse = kernel_sparse(40001, lengths, FALSE)))
})

test_that("a change in any block of a long column is noticed", {
  case <- kernel_case(70001, 1, 1)
  for (row in c(1, 32768, 32769, 70001)) {
    case$data$dense[[1]][row] <- 3
    expect_kernels_agree(case)
  }
})
