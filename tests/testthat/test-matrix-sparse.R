# A matrix whose rows have the given numbers of entries.
with_row_lengths <- function(lengths, columns) {
  Matrix::sparseMatrix(
    i = rep(seq_along(lengths), lengths), j = unlist(lapply(lengths, sample.int, n = columns)),
    x = rnorm(sum(lengths)), dims = c(length(lengths), columns)
  )
}

for (device in test_devices()) {
  on <- function(text) paste(text, "on", device$kind)
  up <- function(x) device_matrix(x, device)

  test_that(on("sparse products agree with Matrix, however unequal the rows"), {
    set.seed(1)
    cases <- list(
      with_row_lengths(1, 1), with_row_lengths(c(0, 0, 0), 4), with_row_lengths(rpois(257, 9), 31),
      with_row_lengths(c(1023, 1024, 1025, 0, 2048, 1, 5003, 3), 5003),
      with_row_lengths(c(rep(0, 2100), 900, rep(1, 1500), 0), 997),
      with_row_lengths(c(2, 70001, 2), 70001), with_row_lengths(1, 3)[0, , drop = FALSE]
    )
    for (s in c(cases, lapply(cases, function(s) abs(sign(s))))) {
      x <- up(s)
      right <- normal_matrix(c(ncol(s), 3))
      left <- normal_matrix(c(2, nrow(s)))
      expect_equal(as.matrix(sparse_product(x, up(right))), as.matrix(s %*% right))
      expect_equal(as.matrix(sparse_product(up(left), x)), as.matrix(left %*% s))
      expect_equal(as_host_sparse(t(x)), Matrix::t(s))
      expect_equal(as.matrix(x), as.matrix(s))
      expect_equal(colSums(x), Matrix::colSums(s))
      expect_equal(rowMeans(x), rowMeans(as.matrix(s)))
      expect_equal(sum(x), sum(s))
    }
  })

  test_that(on("every class of sparse matrix keeps its meaning"), {
    set.seed(2)
    s <- with_row_lengths(c(2, 0, 3, 1), 4)
    dimnames(s) <- list(letters[1:4], LETTERS[1:4])
    forms <- list(
      as(s, "RsparseMatrix"), as(s, "TsparseMatrix"), s > 0, as(s, "nMatrix"), Matrix::crossprod(s),
      Matrix::diagN2U(Matrix::triu(s)), Matrix::Diagonal(4), as(s, "denseMatrix")
    )
    for (form in forms) expect_equal(as.matrix(up(form)), as.matrix(form))
    expect_equal(as.matrix(sparse_product(up(s), t(up(s)))), as.matrix(Matrix::tcrossprod(s)))
    expect_output(show(up(s)), "4 x 4 double.*entries: 6")
  })

  test_that(on("missing values reach only the rows that hold them"), {
    s <- Matrix::sparseMatrix(1:3, c(1, 2, 2), x = c(2, NA, 1))
    expect_same_values(as.vector(sparse_product(up(s), up(c(Inf, 1)))), c(Inf, NA, 1))
    expect_equal(colMeans(up(s), na.rm = TRUE), colMeans(as.matrix(s), na.rm = TRUE))
    expect_true(anyNA(up(s)))
  })

  test_that(on("a corrupt sparse matrix is refused"), {
    s <- Matrix::sparseMatrix(1:2, 1:2, x = 2)
    s@i[2] <- 99L
    expect_error(up(s), "not valid", class = "clbayes_bad_input")
    s <- Matrix::sparseMatrix(1:2, c(1, 1), x = 2)
    s@i <- 1:0
    expect_error(up(s), "not valid", class = "clbayes_bad_input")
    expect_error(as_host_sparse(up(1)), "must be a sparse", class = "clbayes_bad_input")
  })
}

test_that("the layout in tiles gives the same products", {
  device <- test_opencl()
  set.seed(4)
  cases <- list(
    with_row_lengths(1, 1), with_row_lengths(c(0, 0), 2), with_row_lengths(rpois(3585, 30), 3583),
    with_row_lengths(c(rep(0, 7200), 9000, rpois(500, 2)), 9001),
    with_row_lengths(c(2, 70001, 2), 70001), Matrix::bandSparse(700, 800, 0:100)
  )
  for (s in cases) {
    x <- upload_sparse(s, resolve_device(device), force_tiles = TRUE)
    right <- normal_matrix(c(ncol(s), 2))
    left <- normal_matrix(c(2, nrow(s)))
    expect_equal(as.matrix(x %*% right), as.matrix(s %*% right))
    expect_equal(as.matrix(left %*% x), as.matrix(left %*% s))
    expect_equal(sum(as_host_sparse(x) != s), 0)
  }
  expect_equal(as.matrix(x), as.matrix(s))
})

test_that("tiles give the same product whether or not PTX is asked for", {
  set.seed(7)
  s <- with_row_lengths(rpois(50, 30), 400)
  v <- rnorm(400)
  x <- upload_sparse(s, resolve_device(test_opencl()), force_tiles = TRUE)
  for (capability in c("0", "90")) {
    found <- withr::with_envvar(c(CLBAYES_PTX = capability), as.vector(x %*% v))
    expect_equal(found, as.vector(s %*% v))
  }
})

test_that("tiles span millions of columns, or give way to rows where they would be mostly gaps", {
  device <- resolve_device(test_opencl())
  set.seed(6)
  clumps <- Matrix::sparseMatrix(rep(1:6, each = 9000), rep(0:5 * 1.1e6, each = 9000) + 1:9000)
  for (s in list(with_row_lengths(c(3, 700, 0, 40), 4e6), 2 * clumps)) {
    v <- device_rnorm(ncol(s), device = device)
    found <- upload_sparse(s, device, force_tiles = TRUE) %*% v
    expect_equal(as.vector(found), as.vector(s %*% as.vector(v)))
  }
})

test_that("threads that share a transposition give Matrix's", {
  set.seed(5)
  s <- with_row_lengths(c(0, 900, rpois(3000, 80), 0), 1000)
  expect_identical(as_host_sparse(t(device_matrix(s, cpu(2)))), Matrix::t(s))
  expect_identical(as_host_sparse(device_matrix(as(s, "RsparseMatrix"), cpu(2))), s)
})

test_that("a matrix of zeros and ones uploads no values", {
  device <- test_opencl()
  set.seed(3)
  s <- with_row_lengths(rep(50, 100), 100)
  uploaded <- function(s) cost_of(device_matrix(s, device))[["bytes_uploaded"]]
  expect_equal(uploaded(s) - uploaded(abs(sign(s))), 2 * 8 * 5000)
})
