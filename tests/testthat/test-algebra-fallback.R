is_nvidia <- function(device) {
  devices <- opencl_devices()
  any(grepl("NVIDIA", devices$vendor[devices$name == device$name]))
}

# Large enough for several work-groups in a panel, and for the large tiles of a GPU.
expect_algebra_works <- function(device, size) {
  a <- gaussian_matrix(size)
  v <- rnorm(size)
  on_device <- device_matrix(a, device)
  testthat::expect_equal(as.matrix(on_device %*% on_device) %*% v, a %*% (a %*% v))
  thin <- a[, 1:9]
  testthat::expect_equal(as.matrix(crossprod(on_device, thin)), crossprod(a, thin))
  testthat::expect_equal(c(a %*% solve(on_device, v)), v)
  testthat::expect_equal(c(a %*% qr.coef(qr(on_device), v)), v)
}

test_that("the portable kernels, and those of older cards, work on a card with tensor cores", {
  device <- resolve_device(test_opencl())
  skip_if_not(is_nvidia(device), "not an NVIDIA card")
  withr::local_seed(1)
  for (capability in c("0", "80")) {
    withr::with_envvar(c(CLBAYES_PTX = capability), expect_algebra_works(device, 2051))
  }
})

test_that("a compiler that refuses PTX gets the portable kernels", {
  device <- resolve_device(test_opencl())
  skip_if(is_nvidia(device), "this compiler takes PTX")
  withr::local_seed(1)
  withr::with_envvar(c(CLBAYES_PTX = "90"), expect_algebra_works(device, 270))
})
