named <- matrix(1:20 / 3, 4, dimnames = list(row = letters[1:4], column = LETTERS[1:5]))

for (device in test_devices()) {
  on <- function(text) paste(text, "on", device$kind)
  up <- function(x) device_matrix(x, device)
  # Runs the same code on an ordinary `x` and on a device matrix.
  expect_like_base <- function(code, x = named) {
    code <- substitute(code)
    run <- function(x) eval(code, list(x = x), parent.frame(2))
    actual <- run(up(x))
    expected <- run(x)
    expect_identical(is_device_matrix(actual), is.matrix(expected))
    expect_identical(host_value(actual), expected, label = deparse1(code))
  }

  test_that(on("matrices come back as they went, and transpose"), {
    set.seed(1)
    others <- list(named, matrix(c(1L, NA), 2), matrix(c(TRUE, NA), 1), matrix(special_values, 2))
    for (x in c(lapply(awkward_shapes, normal_matrix), others)) {
      expect_like_base(x, x)
      expect_like_base(t(x), x)
      expect_like_base(t(t(x)), x)
      expect_like_base(list(dim(x), length(x), dimnames(x), as.vector(x), c(x), diag(x)), x)
    }
    expect_identical(as.matrix(up(c(a = 1, b = 2))), as.matrix(c(a = 1, b = 2)))
    expect_identical(as.matrix(up(mtcars)), as.matrix(mtcars))
  })

  test_that(on("subscripts of every kind pick what base R picks"), {
    subscripts <- list(
      2, 2:3, c(3, 1, 3), -2, c(0, 1), c(1, NA), NULL, c(TRUE, FALSE), c(TRUE, NA), 2.9, factor(7:8)
    )
    for (i in subscripts) {
      expect_like_base(x[i, ])
      expect_like_base(x[, i, drop = FALSE])
      expect_like_base(x[i, i])
      expect_like_base(x[i])
    }
    expect_like_base(x[c("d", "a"), "C"])
    expect_like_base(x[c(20, 21)])
    expect_like_base(x[cbind(c(4, 0, NA, 1), c(5, 1, 2, 2))])
    expect_like_base(x[cbind("b", "E")])
    expect_like_base(x[is.na(x)], replace(named, 3, NA))
    expect_like_base(c(x[[2, 3]], x[[7]]))
    expect_like_base(x[])
    expect_like_base(list(drop(x[, 2, drop = FALSE]), sort(x), summary(x), format(x)))
    expect_identical(as.matrix(na.omit(up(replace(named, 3, NA)))), named[-3, ])
    expect_like_base(head(x, 2))
  })

  test_that(on("replacement is base R's, and leaves copies alone"), {
    for (i in list(2, c(3, 1, 3), -2, c(TRUE, FALSE), NULL)) {
      expect_like_base(`[<-`(x, i, 4:5, value = seq_len(2 * length((1:4)[i]))))
      expect_like_base(`[<-`(x, i, value = NA))
    }
    expect_like_base(`[<-`(x, c(1, NA), "B", value = 0))
    expect_like_base(`[<-`(x, 1:2, 1:2, value = x[3:4, 4:5]))
    expect_like_base(`[<-`(x, cbind(1:2, 2:3), value = c(8, 9)))
    expect_like_base(`[<-`(x, 1, 1, value = 0.5), matrix(TRUE, 2, 2))
    expect_like_base(`[<-`(x, x > 2, value = 0), replace(named, 3, NA))
    expect_like_base(`[[<-`(x, 2, 3, value = 0))
    expect_like_base(`diag<-`(x, 4:1))
    expect_like_base(`dim<-`(x, c(2, 10)))
    expect_like_base(`rownames<-`(x, 4:1))
    expect_like_base(unname(x))
    x <- up(named)
    y <- x
    lazy <- x > 2
    y[, 1] <- 9
    y[] <- y[, 1]
    expect_identical(as.matrix(x), named)
    expect_identical(as.matrix(lazy), named > 2)
    expect_identical(as.vector(y), rep(9, 20))
  })

  test_that(on("cbind() and rbind() are base R's"), {
    v <- c(p = 1, q = 2, r = 3, s = 4)
    expect_like_base(cbind(x, v, one = 1, NULL, unname(x), 1:2))
    expect_like_base(cbind(v, x), unname(named))
    expect_like_base(cbind(named, x, v, deparse.level = 0))
    expect_like_base(rbind(1:5, x, x[0, ], last = TRUE))
    expect_like_base(rbind(x, x, NA), matrix(TRUE, 2, 1))
    expect_warning(cbind(up(named), 1:3), class = "clbayes_recycling")
    expect_error(rbind(up(named), t(named)), "columns.*must match", class = "clbayes_bad_input")
  })

  test_that(on("diagonal products equal their definitions"), {
    set.seed(2)
    for (shape in list(c(0, 3), c(1, 1), c(33, 17), c(17, 17))) {
      x <- normal_matrix(shape)
      y <- normal_matrix(shape)
      u <- rnorm(shape[1])
      v <- rnorm(shape[2])
      expect_equal(as.matrix(diag_pre_multiply(u, up(x))), diag(u, shape[1]) %*% x)
      expect_equal(as.matrix(diag_post_multiply(x, t(up(v)))), x %*% diag(v, shape[2]))
      expect_equal(columns_dot_product(up(x), y), diag(crossprod(x, y)))
      expect_equal(rows_dot_product(x, up(y)), diag(tcrossprod(x, y)))
    }
    expect_equal(diag_post_multiply(x, v), x %*% diag(v))
    expect_equal(rows_dot_product(x, y), rowSums(x * y))
    expect_like_base(diag(x), cov(mtcars))
    expect_error(diag_pre_multiply(1:3, up(x)), "non-conformable", class = "clbayes_bad_input")
    expect_error(rows_dot_product(up(x), u), "non-conformable", class = "clbayes_bad_input")
  })

  test_that(on("bad subscripts and shapes are refused"), {
    x <- up(named)
    mistakes <- expression(
      x[5, 1], x[, "Z"], x[rep(TRUE, 5), ], x[c(-1, 1), ], x[1, 1, 1], x[list(1), ], x[[21]],
      x[cbind(5, 1)], x[cbind(-1, 1)], x[21] <- 1, x[1, ] <- 1:2, x[1, 1] <- numeric(),
      x[c(1, NA), 1] <- 1:2, x[1, 1] <- "a", diag(x) <- 1:3, diag(x, 2), dim(x) <- c(3, 7),
      dimnames(x) <- list(1:3, NULL), up(letters), up(iris), up(NULL), up(array(0, c(1, 1, 1)))
    )
    for (code in mistakes) expect_error(eval(code), class = "clbayes_bad_input")
  })

  test_that(on("a matrix that lost its memory says what to do"), {
    x <- up(named)
    for (saved in list(x, x + 1, t(x), up(Matrix::Diagonal(2)))) {
      dead <- unserialize(serialize(saved, NULL))
      for (use in list(as.matrix, sum, function(x) as.matrix(x * 2), function(x) x[1, 1])) {
        expect_error(use(dead), "lost its memory.*as.matrix", class = "clbayes_bad_input")
      }
      expect_output(show(dead), "lost its memory")
    }
  })
}

test_that("printing downloads only a corner", {
  x <- device_matrix(matrix(1:6000, 200), test_opencl())
  cost <- cost_of(expect_output(show(x), "200 x 30 integer.*1010.*190 more rows and 24 more"))
  expect_equal(cost[["bytes_downloaded"]], 60 * 8)
})

test_that("base functions that download the matrix give base R's results", {
  m <- matrix(c(4, 1, 2, -7, 3, 0.5), 3, dimnames = list(letters[1:3], c("p", "q")))
  wanted <- "q"
  calls <- expression(
    outer(x, x), outer(x, 1:2, "+"), 1:2 %o% x, kronecker(x, diag(2)), c(x, 1), order(x), xtfrm(x),
    lengths(x), subset(x, c(TRUE, NA, TRUE)), subset(x, select = wanted), subset(x, select = -p),
    apply(x, 1, sum), quantile(x), isTRUE(x > -9), isTRUE(x[1, 1, drop = FALSE] > 0),
    isTRUE(x[1, 1, drop = FALSE]), isFALSE(x[1, 1, drop = FALSE] < 0),
    isFALSE(x[1, 1, drop = FALSE] < NA), diff(x, 2), unique(x > 0), isSymmetric(x),
    isSymmetric(crossprod(x))
  )
  for (call in calls) {
    found <- eval(call, list(x = device_matrix(m, cpu())))
    expect_identical(found, eval(call, list(x = m)), label = deparse1(call))
  }
})
