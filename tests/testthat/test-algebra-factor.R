up <- function(x) device_matrix(x, device)

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("chol() is backward stable on", name), {
    withr::local_seed(1)
    for (size in algebra_sizes) {
      a <- conditioned_matrix(size, size, sample(c(10, 1e13), 1), symmetric = TRUE)
      r <- as.matrix(chol(up(replace(a, lower.tri(a), NA))))
      expect_rounding(crossprod(r) - a, crossprod(abs(r)), size)
      expect_true(all(r[lower.tri(r)] == 0) && all(diag(r) > 0))
    }
    named <- matrix(c(2, 1, 1, 2), 2, dimnames = list(c("a", "b"), c("c", "d")))
    for (scale in c(1, 1e-310, 1e300)) {
      expect_equal(as.matrix(chol(up(named * scale))) / sqrt(scale), chol(named))
    }
    expect_identical(dim(chol(up(matrix(0, 0, 0)))), c(0L, 0L))
  })

  test_that(paste("chol() names the minor that fails on", name), {
    for (order in c(1, 17, 64, 65, 150)) {
      for (value in c(-1, 0, NA)) {
        a <- diag(replace(rep(1, 150), order, value))
        expect_error(chol(up(a)), sprintf("minor of order %d is not positive definite", order),
          class = "clbayes_numerical"
        )
      }
    }
    expect_error(chol(up(matrix(1, 3, 3))), "minor of order 2 ")
  })

  test_that(paste("chol2inv() inverts on", name), {
    withr::local_seed(2)
    for (size in c(1, 33, 64, 65, 257)) {
      r <- chol(conditioned_matrix(size, size, 100, symmetric = TRUE))
      found <- as.matrix(chol2inv(up(replace(r, lower.tri(r), NA))))
      expect_equal(found, chol2inv(r), tolerance = 1e-12)
      expect_identical(found, t(found))
    }
    expect_equal(as.matrix(chol2inv(up(r), size = 70)), chol2inv(r, 70), tolerance = 1e-12)
    expect_error(chol2inv(up(diag(c(1, 0)))), "at \\(2, 2\\)", class = "clbayes_numerical")
  })
}

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("triangular solves are backward stable on", name), {
    withr::local_seed(3)
    for (size in algebra_sizes) {
      # A random triangle's condition number grows exponentially with its size.
      full <- gaussian_matrix(size)
      b <- gaussian_matrix(size, sample(c(1, 3, 33, 70), 1))
      for (upper in c(TRUE, FALSE)) {
        unread <- if (upper) lower.tri(full) else upper.tri(full)
        for (transpose in c(TRUE, FALSE)) {
          x <- as.matrix(backsolve(up(replace(full, unread, NA)), b, size, upper, transpose))
          triangle <- if (transpose) t(full * !unread) else full * !unread
          expect_rounding(triangle %*% x - b, abs(triangle) %*% abs(x), size)
        }
      }
    }
  })

  test_that(paste("every form of triangular solve agrees with base R on", name), {
    withr::local_seed(4)
    a <- conditioned_matrix(150, 150, 10, symmetric = TRUE)
    l <- t(chol(a))
    b <- gaussian_matrix(150, 7)
    expect_equal(forwardsolve(up(l), b[, 1]), forwardsolve(l, b[, 1]))
    expect_equal(as.matrix(forwardsolve(l, up(b), k = 70)), forwardsolve(l, b, k = 70))
    expect_equal(as.matrix(backsolve(chol(up(a)), chol(up(a)))), diag(150))
    expect_equal(as.matrix(mdivide_left_tri(up(l), up(b))), solve(l, b))
    expect_equal(as.matrix(mdivide_left_tri(up(l))), solve(l))
    expect_equal(as.matrix(mdivide_right_tri(up(t(b)), l)), t(b) %*% solve(l))
    expect_equal(mdivide_right_tri(b[, 1], up(l)), c(b[, 1] %*% solve(l)))
    expect_identical(dim(backsolve(up(l), matrix(0, 150, 0))), c(150L, 0L))
    expect_identical(is.na(forwardsolve(up(l), replace(b[, 1], 80, NA))), seq_len(150) >= 80)
    l[99, 99] <- 0
    expect_error(forwardsolve(up(l), b), "singular.*\\(99, 99\\)", class = "clbayes_numerical")
  })
}

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("LU pivots, and is backward stable on", name), {
    withr::local_seed(5)
    for (size in c(algebra_sizes, 530)) {
      a <- if (size > 300) gaussian_matrix(size) else conditioned_matrix(size, size, 1e12)
      factors <- factor_lu(up(a))
      packed <- as.matrix(factors$packed)
      l <- packed * lower.tri(packed) + diag(size)
      u <- packed * !lower.tri(packed)
      expect_setequal(factors$order, seq_len(size))
      expect_lte(max(abs(l)), 1)
      expect_rounding(l %*% u - a[factors$order, ], abs(l) %*% abs(u), size)
    }
  })

  test_that(paste("solve() and determinant() agree with base R on", name), {
    withr::local_seed(6)
    for (size in c(1, 2, 33, 130)) {
      a <- conditioned_matrix(size, size, 100)
      dimnames(a) <- list(paste0("r", seq_len(size)), paste0("c", seq_len(size)))
      b <- cbind(u = rnorm(size), v = rnorm(size))
      expect_equal(as.matrix(solve(up(a), b)), solve(a, b), tolerance = 1e-12)
      expect_equal(as.matrix(solve(t(a), up(b))), solve(t(a), b), tolerance = 1e-12)
      expect_equal(solve(t(up(a)), b[, 1]), solve(t(a), b[, 1]), tolerance = 1e-12)
      expect_equal(as.matrix(solve(up(a))), solve(a), tolerance = 1e-12)
      expect_equal(determinant(up(a)), determinant(a), tolerance = 1e-12)
      expect_equal(determinant(up(-a), FALSE)$sign, determinant(-a, FALSE)$sign)
      r <- chol(crossprod(up(a)))
      expect_equal(as.matrix(solve(r)), solve(as.matrix(r)))
      expect_equal(as.matrix(solve(t(r), b)), solve(t(as.matrix(r)), b))
      expect_equal(determinant(r), determinant(as.matrix(r)))
    }
    for (i in 1:10) {
      shuffle <- diag(40)[sample(40), ]
      expect_identical(det(up(shuffle)), det(shuffle))
    }
    expect_identical(det(up(matrix(0, 0, 0))), 1)
    expect_identical(dim(solve(up(matrix(0, 0, 0)))), c(0L, 0L))
    for (value in c(NA, NaN, Inf)) {
      holed <- up(replace(diag(40), 45, value))
      expect_error(solve(holed, 1:40), "singular.*NA, NaN or Inf", class = "clbayes_numerical")
    }
    expect_true(anyNA(solve(up(replace(diag(40), 45, NA)), 1:40, tol = 0)))
    expect_true(anyNA(solve(up(diag(2) + 1), c(NA, 1))))
    expect_true(is.na(det(up(replace(diag(40) + 1, 45, NaN)))))
  })

  test_that(paste("solve() refuses singular matrices on", name), {
    withr::local_seed(7)
    a <- gaussian_matrix(70)
    a[, 40] <- 0
    expect_error(solve(up(a)), "exactly singular: U\\[40,40\\] = 0", class = "clbayes_numerical")
    expect_identical(det(up(a)), 0)
    hilbert <- 1 / (outer(1:14, 1:14, "+") - 1)
    expect_error(solve(up(hilbert), 1:14), "computationally singular", class = "clbayes_numerical")
    expect_length(solve(up(hilbert), 1:14, tol = 0), 14)
    for (scale in c(1, 1e-200, 1e200)) {
      a <- scale * conditioned_matrix(90, 90, 1e9)
      estimate <- estimate_condition(factor_lu(up(a)), norm(a, "1"))
      exact <- norm(a, "1") * norm(solve(a), "1")
      expect_true(estimate > exact / 3 && estimate < exact * 1.001)
    }
  })
}

for (name in names(test_devices())) {
  device <- test_devices()[[name]]

  test_that(paste("qr() is backward stable on", name), {
    withr::local_seed(8)
    shapes <- list(
      c(1, 1), c(1, 4), c(5, 1), c(31, 33), c(33, 32), c(65, 65), c(40, 130), c(300, 270),
      c(1031, 35), c(70001, 3)
    )
    for (shape in shapes) {
      a <- conditioned_matrix(shape[1], shape[2], 1e14)
      factors <- qr(up(a), tol = 0)
      q <- as.matrix(qr.Q(factors))
      r <- as.matrix(qr.R(factors))
      expect_rounding(crossprod(q) - diag(min(shape)), 1, max(shape))
      expect_rounding(q %*% r - a, rep(sqrt(colSums(a^2)), each = shape[1]), max(shape))
      expect_true(all(r[lower.tri(r)] == 0))
    }
  })

  test_that(paste("qr() has base R's factors, rank and coefficients on", name), {
    withr::local_seed(9)
    tall <- gaussian_matrix(90, 40)
    colnames(tall) <- paste0("x", 1:40)
    aliased <- cbind(tall[, 1:3], sum = tall[, 1] + tall[, 2], zero = 0, tall[, 4:9])
    extreme <- tall[, 1:3] * rep(c(1e-250, 1, 1e250), each = 90)
    for (a in list(tall, t(tall), diag(c(2, -3, 4)), extreme, aliased)) {
      found <- qr(up(a))
      expected <- qr(a)
      y <- cbind(u = rnorm(nrow(a)), v = rnorm(nrow(a)))
      expect_identical(unclass(found)[c("rank", "pivot")], unclass(expected)[c("rank", "pivot")])
      expect_equal(as.matrix(qr.coef(found, up(y))), qr.coef(expected, y))
      expect_equal(qr.coef(found, y[, 1]), qr.coef(expected, y[, 1]))
      if (expected$rank < min(dim(a))) next
      expect_equal(as.matrix(solve(found, up(y))), solve(expected, y))
      expect_equal(solve(found, y[, 1]), solve(expected, y[, 1]))
      for (complete in c(FALSE, TRUE)) {
        expect_equal(as.matrix(qr.R(found, complete)), qr.R(expected, complete))
        expect_equal(as.matrix(qr.Q(found, complete)), qr.Q(expected, complete))
      }
    }
    expect_equal(as.matrix(qr.Q(found) %*% qr.R(found)), aliased[, found$pivot])
    expect_equal(as.matrix(qr.Q(qr(up(tall)), Dvec = 1:40)), qr.Q(qr(tall), Dvec = 1:40))
    expect_identical(dim(qr.Q(qr(up(matrix(0, 3, 0))))), c(3L, 0L))
    expect_equal(as.matrix(solve(qr(t(up(tall[1:40, ]))))), solve(t(tall[1:40, ])))
    expect_error(solve(found, y), "singular.*rank 9", class = "clbayes_numerical")
    expect_error(solve(qr(up(tall))), "square", class = "clbayes_bad_input")
    expect_output(print(found), "90 x 11 matrix of rank 9")
  })
}

test_that("base R's generics reach the methods, so results stay on the device", {
  a <- device_matrix(diag(2) + 1, test_opencl())
  outside <- list2env(list(a = a), parent = baseenv())
  for (call in expression(solve(a), solve(a, a), chol(a), det(a), qr(a))) {
    expect_gt(cost_of(eval(call, outside))[["kernels_launched"]], 0)
  }
  expect_s4_class(solve(diag(2), a), "device_matrix")
  expect_equal(as.matrix(solve(Matrix::Matrix(diag(2) + 1), a)), diag(2))
})

test_that("the mdivide functions take ordinary matrices too", {
  l <- matrix(c(2, 1, NA, 4), 2)
  expect_equal(mdivide_left_tri(l, c(2, 9)), c(1, 2))
  expect_equal(mdivide_right_tri(matrix(c(4, 8), 1), l), matrix(c(1, 2), 1))
})

test_that("factorisations refuse bad shapes and arguments", {
  wide <- device_matrix(matrix(1:6, 2), cpu())
  square <- device_matrix(diag(2), cpu())
  refused <- function(code, pattern) expect_error(code, pattern, class = "clbayes_bad_input")
  refused(chol(wide), "square matrix, not 2 x 3")
  refused(solve(wide), "square matrix")
  refused(det(wide), "square matrix")
  refused(mdivide_left_tri(wide, 1:2), "square matrix")
  refused(mdivide_right_tri(NULL, square), "not NULL")
  refused(chol(square, pivot = TRUE), "Pivoting")
  refused(chol(square, tolerance = 1), "Unknown argument")
  refused(chol2inv(square, size = 3), "size")
  refused(solve(square, 1:3), "must be compatible")
  refused(solve(square, tol = NA), "tol")
  refused(backsolve(square, 1), "non-conformable")
  refused(backsolve(square, 1:2, k = 1.5), "whole number")
  refused(forwardsolve(square, 1:2, transpose = NA), "transpose")
  refused(mdivide_right_tri(wide, square), "needs 2 columns, not 3")
  refused(qr(device_matrix(cbind(1:2, c(1, Inf)), cpu())), "Column 2")
  refused(qr.coef(qr(square), 1:3), "same number of rows")
})
