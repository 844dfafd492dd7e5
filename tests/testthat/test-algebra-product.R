up <- function(x) device_matrix(x, device)

expect_product <- function(found, a, b) {
  expect_identical(dim(found), c(nrow(a), ncol(b)))
  expect_rounding(as.matrix(found) - a %*% b, abs(a) %*% abs(b), ncol(a))
}

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("products of any shape and orientation are right on", name), {
    withr::local_seed(1)
    shapes <- c(
      replicate(25, sample(c(0, 3, 4, algebra_sizes), 3, replace = TRUE), simplify = FALSE),
      list(c(1, 20011, 1), c(7, 20011, 9), c(3001, 37, 1), c(2, 5003, 301), c(66, 4100, 130)),
      list(c(3, 0, 6), c(0, 3, 6), c(900, 17, 8), c(128, 64, 128)),
      list(c(32, 3000, 100), c(3000, 64, 32))
    )
    for (shape in shapes) {
      a <- gaussian_matrix(shape[1], shape[2])
      b <- gaussian_matrix(shape[2], shape[3])
      expect_product(up(a) %*% up(b), a, b)
      expect_product(crossprod(up(t(a)), b), a, b)
      expect_product(tcrossprod(a, up(t(b))), a, b)
      expect_product(t(up(t(a))) %*% t(up(t(b))), a, b)
    }
  })

  test_that(paste("products with a matrix's own transpose are exactly symmetric on", name), {
    withr::local_seed(2)
    for (shape in list(c(1, 1), c(3, 70), c(65, 129), c(300, 131), c(9001, 6), c(0, 5))) {
      x <- gaussian_matrix(shape[1], shape[2])
      on_device <- up(x)
      expect_product(crossprod(on_device), t(x), x)
      expect_product(tcrossprod(up(t(x))), t(x), x)
      square <- t(on_device) %*% on_device
      expect_identical(as.matrix(square), t(as.matrix(square)))
      expect_product(square %*% square, as.matrix(square), as.matrix(square))
    }
  })

  test_that(paste("products with triangular factors are right on", name), {
    withr::local_seed(3)
    for (size in c(3, 65, 300)) {
      upper <- chol(up(crossprod(gaussian_matrix(size + 9, size))))
      other <- chol(up(crossprod(gaussian_matrix(size + 9, size))))
      operands <- list(upper, t(upper), other, t(other), up(gaussian_matrix(size)))
      for (a in operands[c(1, 2, 5)]) {
        for (b in operands) expect_product(a %*% b, as.matrix(a), as.matrix(b))
        v <- gaussian_matrix(size, 2)
        expect_product(a %*% v, as.matrix(a), v)
        expect_product(crossprod(v, a), t(v), as.matrix(a))
      }
    }
  })
}

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("vectors and names in products follow base R on", name), {
    named <- matrix(1:6, 2, dimnames = list(row = c("a", "b"), column = c("x", "y", "z")))
    others <- list(c(p = 1, q = 2), 1:3, 5, c(TRUE, FALSE), named, t(named), diag(2), array(1:2))
    for (x in list(named, t(named), named[1, , drop = FALSE], matrix(1:2))) {
      for (y in others) {
        for (product in list(`%*%`, crossprod, tcrossprod)) {
          expected <- tryCatch(product(x, y), error = function(e) NULL)
          if (!is.null(expected)) expect_equal(as.matrix(product(up(x), y)), expected)
          expected <- tryCatch(product(y, x), error = function(e) NULL)
          if (!is.null(expected)) expect_equal(as.matrix(product(y, up(x))), expected)
        }
      }
    }
  })

  test_that(paste("NA, NaN and Inf propagate through products on", name), {
    withr::local_seed(4)
    a <- gaussian_matrix(70, 9)
    a[cbind(c(2, 40, 70), c(1, 5, 9))] <- c(NA, NaN, Inf)
    for (b in list(gaussian_matrix(9, 11), matrix(0, 9, 11), matrix(0, 9, 1))) {
      found <- as.matrix(up(a) %*% b)
      expect_identical(is.na(found), is.na(a %*% b))
      expect_identical(is.infinite(found), is.infinite(a %*% b))
    }
    expect_identical(is.na(as.matrix(crossprod(up(a)))), is.na(crossprod(a)))
  })

  test_that(paste("a split product gives the same bits every time on", name), {
    withr::local_seed(5)
    x <- up(gaussian_matrix(30011, 7))
    expect_identical(as.matrix(crossprod(x)), as.matrix(crossprod(x)))
  })
}

test_that("products refuse operands that do not conform", {
  x <- device_matrix(matrix(1, 2, 3), cpu())
  expect_error(x %*% x, "non-conformable arguments: 2 x 3 times 2 x 3", class = "clbayes_bad_input")
  expect_error(x %*% 1:2, "non-conformable", class = "clbayes_bad_input")
  expect_error(crossprod(x, diag(3)), "3 x 2 times 3 x 3", class = "clbayes_bad_input")
  expect_error(x %*% letters[1:3], class = "clbayes_bad_input")
  expect_error(crossprod(x, x, 1), class = "clbayes_bad_input")
  elsewhere <- device_matrix(diag(3), test_opencl())
  expect_error(x %*% elsewhere, "different devices")
})
